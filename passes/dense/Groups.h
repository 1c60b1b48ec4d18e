// Long vectors in the registers of groups of threads.
//
// A cell is 16 bytes of a vector. Each thread of a group holds a cell in each
// of its slots, and adjacent threads hold adjacent cells.
#ifndef GEMS_PASSES_DENSE_GROUPS_H
#define GEMS_PASSES_DENSE_GROUPS_H

#include "passes/dense/Numbers.h"

namespace gems {

/// How the elements of a type lie in cells.
struct Cells {
  explicit Cells(Type element);

  Value locate(Value vector, Operand cell) const;
  Value load(Value vector, Operand cell) const;
  Value getZeros() const { return constant(type, 0); }
  Numbers split(mlir::ValueRange cells) const;
  Values merge(llvm::ArrayRef<Number> numbers) const;

  Number loadElement(Value vector, Operand index) const;

  Type element, real;
  /// The elements of a cell.
  int size;
  mlir::VectorType type;
};

/// The groups of a block, each of which holds `held` vectors at once. They are
/// chosen on the host, and counts are i32.
class Groups {
public:
  /// The shared memory that sums need, in a block of up to 16 warps.
  static int getScratchBytes(Type element, int held);

  /// The threads of a group whose threads hold `slots` of so many cells: a
  /// power of two, or whole warps. Both are i64.
  static Value getSize(Value cells, int slots, int held);
  /// `wanted` is rounded up to whole warps, and down to `mostThreads`.
  Groups(Value size, int held, Value wanted, Value mostThreads);

  /// Promises that no group spans warps, which spares a kernel that code.
  void keepInWarps();

  /// On the device, before anything below. A barrier must follow.
  void start(Value scratch, int scratchBytes);

  // These add over the group, and give the same bits wherever they give one
  // sum. If groups span warps, the whole block must take part.
  Number sum(Number term) const;
  /// Takes a term for each held vector, and gives the sum for `getMine()`
  /// alone, which takes far fewer shuffles than all.
  Number sumApart(llvm::ArrayRef<Number> terms) const;
  Value getMine() const;

  int held;
  Value size, count, threads, spansWarps;
  /// On the device: this thread's group, and its place in that.
  Value group, member;

private:
  Number finishSum(Number sum, Value row, int lanesDone) const;

  Divider bySize;
  Value laneMask, quads;
  Value scratch, turn;
};

} // namespace gems

#endif
