// The arrays of a bufferized entry: its arguments, its temporaries, which are
// memref.alloc ops, and views of both.
#ifndef GEMS_PASSES_DENSE_BUFFERS_H
#define GEMS_PASSES_DENSE_BUFFERS_H

#include "passes/emit/Expr.h"

namespace gems {

/// On a function's result: the number of the argument that it is written to.
constexpr llvm::StringLiteral destinationName = "gems.destination";

/// The operands of a gems.view. Sizes and strides are i64.
struct Strided {
  /// Looks through a gems.view.
  static Strided of(Value memref);
  /// The sizes that are constants are static in its type.
  Value makeView() const;

  Value base, offset;
  Values sizes, strides;
};

/// The arguments and temporaries in whose memory `memref` may lie.
Values getRoots(Value memref);

bool isTemporary(Value memref);

/// The roots that an op reads and writes. An op that it does not know does both
/// to every array that it is given.
struct Accesses {
  explicit Accesses(mlir::Operation *op);
  bool touches(Value root) const;
  /// Whether the two ops must keep their order.
  bool conflictsWith(const Accesses &other) const;

  Values read, written;
};

/// The ops of the entry that read or write `root`, in order.
llvm::SmallVector<mlir::Operation *> getAccessors(Value root);

/// Whether `op` could run just before `last` instead, were the ops of `moving`
/// out of the way.
bool canSink(mlir::Operation *op, mlir::Operation *last,
             llvm::ArrayRef<mlir::Operation *> moving = {});

/// Erases the ops of `block` that have neither uses nor effects.
void eraseDeadOps(mlir::Block &block);

} // namespace gems

#endif
