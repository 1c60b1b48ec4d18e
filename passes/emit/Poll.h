// Waits for what another running block writes to global memory.
#ifndef GEMS_PASSES_EMIT_POLL_H
#define GEMS_PASSES_EMIT_POLL_H

#include "passes/emit/Expr.h"

namespace gems {

/// An aligned vector of at most 16 bytes, which is written and read whole.
struct Awaited {
  Value address, wanted;
  /// The result unless it is `wanted`. It must not count as missing.
  Value standIn;
};

/// Loads all at once, and each again while it `isMissing`. The whole warp must
/// take part, and leaves together: after a loop that its lanes leave one by
/// one, every shuffle would take a slow path.
Values poll(llvm::ArrayRef<Awaited> cells, int pauseNanoseconds,
            llvm::function_ref<Value(Value)> isMissing);

/// Stores such a vector.
void post(Value cell, Value address);

} // namespace gems

#endif
