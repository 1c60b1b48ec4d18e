// What all distributions of the step ops share.
#ifndef GEMS_PASSES_SVD_JACOBI_DISTRIBUTION_H
#define GEMS_PASSES_SVD_JACOBI_DISTRIBUTION_H

#include "dialect/Gems.h"
#include "passes/emit/Memory.h"

#include "mlir/IR/IRMapping.h"

namespace gems {

/// Threads that work on one thing together: adjacent lanes of one warp or, with
/// `warps`, the same lanes of every warp in the block. Values are i32.
struct Group {
  /// Of all threads that reach a collective op together.
  Scope scope;
  Value index, size;
  Value firstLane, lanes;
  Value warps = {};
  Values scratch = {};

  static Group wholeWarp();
  static Group wholeBlock(Value warps, const Values &scratch);
  Values reduce(Reduction kind, const Values &values) const;
  void synchronize() const;
};

/// Pair number `pair` of round `round` in the round-robin ordering of `count`
/// columns. An even count takes count − 1 rounds. An odd one takes count, and
/// one pair of each round holds column number `count`, which sits it out.
std::pair<Value, Value> getRoundRobinPair(Value count, Value round, Value pair);

/// A thread's part of a column, from its elements.
Number makeColumn(int64_t slots, llvm::function_ref<Number(int64_t)> atSlot);

/// Rebuilds the body of a gems.each_matrix as one thread's code. Scalars are
/// copied; a subclass says which values stand for a tensor, and what each op on
/// tensors becomes.
class Distribution {
public:
  /// Builds host code, so it comes before the launch.
  explicit Distribution(EachMatrixOp loop);
  virtual ~Distribution() = default;

protected:
  /// Inside the launch. Reports an op that it cannot distribute.
  mlir::LogicalResult emitBody();

  virtual Values emit(LoadOp op) = 0;
  virtual Values emit(IdentityOp op) = 0;
  virtual Values emit(SortOrderOp op) = 0;
  virtual Values emit(AgreeOp op) = 0;
  virtual void emit(StoreOp op) = 0;
  virtual llvm::SmallVector<Values> emit(EachColumnOp op) = 0;
  virtual llvm::SmallVector<Values> emit(SweepOp op) = 0;

  /// Any other op on arrays, such as a linalg op that fusion has moved here.
  virtual mlir::LogicalResult emitOther(mlir::Operation *op) {
    return op->emitOpError("cannot be distributed");
  }

  /// This thread's share of a magnitude, pair_gram, scale or rotate.
  virtual Values emitOnColumns(mlir::Operation *op, const Values &operands) = 0;
  /// The threads that share a column.
  virtual Group getColumnGroup() = 0;

  /// Builds the region once for each list of arguments, and returns what each
  /// yields. The copies are interleaved, so that they share their reductions.
  llvm::SmallVector<Values> emitTogether(mlir::Region &region,
                                         llvm::ArrayRef<Values> arguments);

  /// A copy of a column op on vectors.
  static Values cloneOnVectors(mlir::Operation *op, const Values &operands);
  /// The least value of a scalar result of each_column or sweep.
  static Value getLeast(Type type);

  /// Whether the class is of one square size, so that thin is the same as full.
  bool isSquare() const;
  Value getScalar(Value original) const;
  Values getParts(Value original) const;
  void bind(mlir::ValueRange originals, llvm::ArrayRef<Values> values);
  /// The whole batch that a slice belongs to, as (batch, rows, columns).
  const View &getView(Value slice) const;

  EachMatrixOp loop;
  /// The input's sizes, and the most columns of any matrix written; i64.
  Value batch, rows, columns, width;
  /// The type that is computed in.
  Type element;

private:
  mlir::LogicalResult emitBlock(mlir::Block &block);
  mlir::LogicalResult emitLoop(mlir::Operation *op);
  Values flatten(mlir::ValueRange originals) const;

  mlir::IRMapping scalars;
  llvm::DenseMap<Value, Values> tensors;
  llvm::DenseMap<Value, View> views;
};

} // namespace gems

#endif
