// A thread's few rows and columns of a matrix, between global memory and its
// registers.
#ifndef GEMS_PASSES_DENSE_PATCH_H
#define GEMS_PASSES_DENSE_PATCH_H

#include "passes/emit/Memory.h"

namespace gems {

/// How a team of 8 threads shares 8 · `count` indices along one dimension:
///
///   blocked, for vectors          0 0 0 0 1 1 1 1 2 2 2 2 ...
///   interleaved, for elements     0 1 2 3 4 5 6 7 0 1 2 3 ...
struct Sharing {
  static constexpr int team = 8;
  /// The first index of a thread, counting on through the following teams.
  Value getFirst(Value thread) const;
  int getStep() const { return isBlocked ? 1 : team; }

  int count;
  bool isBlocked;
};

/// The indices that a matrix has along one dimension, counted from a patch's
/// first, as i32.
struct Span {
  /// Of `size` indices, from `first`, which may be negative.
  static Span of(Value size, Value first);
  Value has(int index) const { return (from <= index) & (index < to); }

  Value from, to;
};

/// What the host knows of the patches in the last two dimensions of an array.
class Patches {
public:
  /// Whether the array's last dimension has the smaller stride.
  static Value runsAcross(const View &array);

  /// A patch is runs along the last dimension if `across` is set, and else
  /// along the one before. Unless it is square, `across` is a constant.
  Patches(const View &array, Sharing rows, Sharing columns, Value across);

  /// One patch, from the address of its first element.
  struct Place {
    Value address;
    Span rows, columns;
  };

  /// Whether a run moves as one vector wherever it starts on a boundary.
  Value hasVectors() const { return vectorized; }

  /// The parts of the elements in the order of memory, with 0 for any outside.
  /// Nothing waits for them until they are used.
  Values read(const Place &place) const;
  /// An element of what `read` gave.
  Number get(const Values &parts, int row, int column) const;
  /// Takes parts as `read` gives them.
  void write(const Place &place, const Values &parts) const;
  /// Brings each line of a patch into the L2 cache.
  void prefetch(const Place &place) const;

private:
  Value isVector(const Place &place) const;
  void forEachElement(const Place &place,
                      llvm::function_ref<void(Value, Value)> visit) const;

  Type element;
  /// Those of the runs of a patch, and of the elements of a run.
  Sharing runs, elements;
  Value across, vectorized;
  /// The threads for which `across` holds: all or none.
  Value threadsAcross;
  Value runStride, elementStride;
};

} // namespace gems

#endif
