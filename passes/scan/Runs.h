// Moves a thread's consecutive elements between memory and its registers.
#ifndef GEMS_PASSES_SCAN_RUNS_H
#define GEMS_PASSES_SCAN_RUNS_H

#include "passes/emit/Memory.h"

namespace gems {

/// Some consecutive positions of a line, in one array or in several `channels`
/// of one type. They move in vectors if all are there, adjacent and aligned.
class VectorRun {
public:
  struct Channel {
    /// The address of the position that is scanned first, and the array's
    /// stride, whichever way the scan goes.
    Value first, stride;
  };

  /// Holds `count` of its `items` positions. If it `isDense`, the channels are
  /// interleaved in their order, with no gaps.
  VectorRun(Type element, llvm::ArrayRef<Channel> channels, Value isDense,
            Value count, int items, Value reverse);

  /// Loads, and computes nothing from a vector, so that loads overlap.
  Values fetch() const;
  /// From what `fetch` gave to the elements of each position, in the scan's
  /// order. Those past `count` are arbitrary.
  llvm::SmallVector<Values> unpack(llvm::ArrayRef<Value> fetched) const;
  size_t getFetchedCount() const;
  /// For a run of one channel.
  void write(const Values &elements) const;

private:
  Value isWhole() const;
  /// Visits the positions from the lowest index to the highest.
  void visit(llvm::function_ref<void(Value address, Value exists)> each) const;
  Values toPieces(const Values &elements) const;
  Values orient(const Values &values) const;

  Type element;
  /// With `first` at the lowest index.
  llvm::SmallVector<Channel, 1> channels;
  Value isDense, count;
  int items;
  Value reverse;
  /// What one access moves, and how it is held.
  mlir::VectorType piece, held;
};

/// `fetch` and `unpack` for the runs of several arrays.
Values fetchAll(llvm::ArrayRef<VectorRun> runs);
llvm::SmallVector<Values> unpackAll(llvm::ArrayRef<VectorRun> runs,
                                    llvm::ArrayRef<Value> fetched);

/// From the items of each array to the arrays' elements at each item, or back.
llvm::SmallVector<Values> transpose(llvm::ArrayRef<Values> lists);

} // namespace gems

#endif
