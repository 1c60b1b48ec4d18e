// The reflectors of gems.chase_bulges, as gems.apply_sweeps reads them.
//
// A pack joins the reflectors of one station in 8 successive sweeps into
// I − V · T · Vᴴ. Rows come in tiles of 8. Pack p of station j has the sweeps
// from 8·p − 1 on, so its V starts at tile p + j·width/8 and has width/8 + 1
// tiles. −T follows as one more. A tile is 64 real parts, and then any
// imaginary ones.
//
// Packs of f32 are applied a reflector at a time. So their tiles are
// transposed, and of T only the diagonal is set.
#ifndef GEMS_PASSES_SVD_BAND_PACKS_H
#define GEMS_PASSES_SVD_BAND_PACKS_H

#include "passes/dense/Array.h"

namespace gems {

/// Offsets and sizes count parts, and all values but those of a tile are i64.
struct PackLayout {
  static constexpr int side = 8, tileSize = side * side;

  PackLayout(Type element, Value n, int width);

  /// A station has a pack for every tile from its first on.
  Value countPacks(Value station) const { return tiles - station * reach; }
  Value getOffset(Value station, Value pack) const;
  /// The place of an element in its tile. Lanes meet different banks whether
  /// they read the tile or its transpose.
  static Value locate(Value row, Value column);

  /// `reach` is the width in tiles.
  int parts, reach, packSize;
  Value tiles, stations;
};

/// For `count` matrices like those of `sweeps`.
Array reservePacks(const Array &sweeps, Value count, int width);
void packSweeps(const Array &sweeps, const Array &packs, int width);

} // namespace gems

#endif
