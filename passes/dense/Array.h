// Builds the stage ops, on arrays that index and slice as in a formula.
#ifndef GEMS_PASSES_DENSE_ARRAY_H
#define GEMS_PASSES_DENSE_ARRAY_H

#include "dialect/Gems.h"
#include "passes/emit/Control.h"
#include "passes/emit/Memory.h"
#include "passes/emit/Number.h"

namespace gems {

/// A view and its memref. Arrays are made in host code, and only their elements
/// are touched in a gems.parallel. Indices are i64.
struct Array : View {
  explicit Array(const View &view);
  static Array of(Value memref) { return Array(View::of(memref)); }
  /// In the workspace, the last dimension running fastest.
  static Array reserve(Type element, Values sizes);
  /// The same, but column-major in its last two dimensions, with every column
  /// aligned for vectors.
  static Array reserveColumns(Type element, Values sizes);

  /// The same array, hidden from folding, so that the kernels of different
  /// routes come out equal and are shared.
  Array hide() const;
  /// Swaps the last two dimensions.
  Array transpose() const;
  Array slice(size_t dim, Operand from, Operand size) const;
  /// Fixes the index along `dim`, which then goes.
  Array pick(size_t dim, Operand index) const;
  Array insert(size_t dim, Operand size, Operand stride) const;

  Value operator()(mlir::ArrayRef<Operand> indices) const;
  Number get(mlir::ArrayRef<Operand> indices) const;
  /// Rounds to the element type.
  void set(mlir::ArrayRef<Operand> indices, Number value) const;
  void set(mlir::ArrayRef<Operand> indices, Value value) const;

  Value memref;
};

Array select(Value condition, const Array &a, const Array &b);

/// f64, or its complex.
Type getWideType(Type element);

/// Whether the entry that is being built is only for GPUs whose f64 is slow.
bool avoidsF64();
/// On the host: an i1 that says whether this GPU's f64 is fast.
Value hasFastF64();
/// What long sums and solvers work in: the wide type, or if the entry avoids
/// f64 the type that `element` is computed in.
Type getWorkType(Type element);

void phase(llvm::function_ref<void()> body);
/// `flag` is the address of an i32.
void phase(Value flag, llvm::function_ref<void()> body);

/// Those of the phases that `op` lies in.
Values getFlags(mlir::Operation *op);
/// A flag that skips nothing.
Value getNullFlag();

/// `work` is about how long a point's folds are, which decides its lanes.
void parallel(llvm::StringRef name, const Values &sizes, Operand work,
              llvm::function_ref<void(const Values &)> body);
void parallelWithLanes(llvm::StringRef name, const Values &sizes, Value lanes,
                       llvm::function_ref<void(const Values &)> body);
/// `body` may build gems.parallel ops only with given lanes.
void eachBlock(llvm::StringRef name, const Values &sizes, Value sharedBytes,
               llvm::function_ref<void(const Values &)> body,
               Value threads = {}, Value blocks = {});
/// The lanes that `parallel` gives each of so many points.
Value chooseLanes(Value points, Operand work);

// In a gems.parallel, over the indices from 0 below `count`.
Values reduceAll(Reduction kind, Value count,
                 llvm::function_ref<Values(Value)> terms);
Value reduce(Reduction kind, Value count,
             llvm::function_ref<Value(Value)> term);
/// A step of such a fold. The terms of a maximum are magnitudes.
Value joinTerm(Reduction kind, Value sofar, Value term);
Number sum(Value count, llvm::function_ref<Number(Value)> term);
void share(Value count, llvm::function_ref<void(Value)> body);

/// The options of gems.matmul; a null value means none.
struct Matmul {
  /// The side of the tiles, or 0 to leave the choice to the host.
  int tile = 0;
  /// A bound on the shorter side of C, which spares the kernels of larger
  /// tiles.
  int64_t mostSide = Bounds::unbounded;
  Value conjugateA, conjugateB;
  bool negate = false, accumulate = false;
  Value lastRows, lastColumns, lastDepth;
  /// An i1: C is square, and only its lower triangle is wanted.
  Value lowerOnly;
  /// Allows the faster product whose terms gems.matmul states, if the arrays
  /// are all f32 or all complex f32.
  bool split = false;
  bool steady = false;
  /// Allows sums in f32 where f64 is slow, if no array has f64.
  bool single = avoidsF64();

  /// The arrays have one batch dimension or two.
  MatmulOp operator()(const Array &a, const Array &b, const Array &c) const;
};

} // namespace gems

#endif
