// The scan across blocks in which each tile waits for the one before it.
#ifndef GEMS_PASSES_SCAN_CHAIN_H
#define GEMS_PASSES_SCAN_CHAIN_H

#include "passes/scan/Scan.h"

namespace gems {

/// A tile's place in the chain of a line.
struct Link {
  /// The line's one record, which is cleared before the kernel.
  Value record;
  /// Whether the line exists; and as i32 the tile's number, and their count.
  Value isActive, tile, tiles;
};

/// Of a line's record; a multiple of 16.
int64_t getLinkBytes(const Combiner &combiner);

/// Returns the state before the tile, and leaves the one after it for the next.
/// The whole block takes part, with `width` adjacent threads for each line.
/// `scratch` is shared memory for a state of each warp.
Values passOn(const Combiner &combiner, const Values &total, const Link &link,
              Value width, Value scratch);

} // namespace gems

#endif
