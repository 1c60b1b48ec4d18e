// Runs the loops and the body of a linalg op on memrefs.
#ifndef GEMS_PASSES_DENSE_LOOPS_H
#define GEMS_PASSES_DENSE_LOOPS_H

#include "passes/emit/Expr.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace gems {

/// The math ops that become polynomials, since a GPU has no C library.
constexpr llvm::StringLiteral approximatedFunctions =
    "erf exp expm1 log log1p log2 tanh";
/// A constant tensor becomes code, with a choice for each element.
constexpr int64_t mostConstantElements = 256;
/// With a shorter side than this, most of a product's tile would be padding.
constexpr int leastProductSide = 16;

/// Reports indexing maps that could not be kept in bounds, or whose outputs
/// two threads would write.
mlir::LogicalResult checkLoops(mlir::linalg::LinalgOp op);

/// The length of each loop, as i64.
Values getLoopSizes(mlir::linalg::LinalgOp op);

/// The indices into an operand at these i64 indices of the loops.
Values getIndices(mlir::linalg::LinalgOp op, mlir::OpOperand &operand,
                  const Values &loops);

/// Whether the operands' sizes agree with the loops, as an i1.
Value haveLoopSizes(mlir::linalg::LinalgOp op);

/// Copies the body to here. It takes an element of each operand and gives one
/// of each output, all in their storage types. `loops` are the i64 indices.
Values inlineBody(mlir::linalg::LinalgOp op, const Values &elements,
                  const Values &loops);

/// Where the operands of a linalg op lie. Indices are i64.
struct Elements {
  llvm::function_ref<Value(mlir::OpOperand &, const Values &indices)> read;
  llvm::function_ref<void(mlir::OpOperand &, const Values &indices, Value)>
      write;
};

/// Computes the outputs at `indices` of the first, going through the reduction
/// loops in order. `sizes` are those of all loops.
void emitPoint(mlir::linalg::LinalgOp op, const Values &sizes,
               const Values &indices, const Elements &elements);

/// Launches a kernel that runs `body` for all indices below `sizes`, a thread
/// for each and the last running fastest.
void launchOverIndices(const Values &sizes,
                       llvm::function_ref<void(const Values &)> body);

/// Builds a launch with a thread for each output element, and leaves `op`.
void distributePoints(mlir::linalg::LinalgOp op);

/// The op that joins a term to output number `output`, if the body does nothing
/// else with that output and the terms may come in any order; otherwise null.
mlir::Operation *findJoin(mlir::linalg::LinalgOp op, unsigned output);

/// As distributePoints, but threads share a long reduction of such joins.
void distributeLoops(mlir::linalg::LinalgOp op);

} // namespace gems

#endif
