// Copies a box of a strided array between global and shared memory.
#ifndef GEMS_PASSES_SCAN_BOX_H
#define GEMS_PASSES_SCAN_BOX_H

#include "passes/emit/Memory.h"

namespace gems {

/// The image in shared memory keeps the array's own order of dimensions, as
/// runs of adjacent elements. Each run is as far from a 16-byte boundary as in
/// global memory, so it moves in aligned vectors whatever the pointer and the
/// strides.
///
/// A box has three dimensions: the last three of a view of rank four.
class Box {
public:
  /// On the host. `extents` are those of a full box, as i64. Unless `skewed`,
  /// the array starts on a 16-byte boundary. Unless `packed`, runs are padded
  /// for threads that each walk along their own. An image that is `written`
  /// goes to global memory.
  Box(const View &view, const Values &extents, int threads, Value skewed,
      Value packed, Value written);

  /// For each dimension of a box, how many of the others have a smaller stride.
  /// One that is broadcast or has no `extents` to speak of comes last.
  static Values rankDimensions(const View &view, const Values &extents);

  /// The image's size, as i64; with padding, less than twice its elements'.
  Value getBytes() const { return bytes; }
  /// The distance in bytes along each dimension of the image, as i32.
  const Values &getStrides() const { return imageStrides; }
  /// Where in `buffer` the first element of the box at `origin` lies.
  Value getImage(Value buffer, Value origin) const;
  Value getSkew(Value origin) const;

  /// Copies the box of these i32 `extents`, as a whole block. `read` only
  /// starts the copy.
  void read(Value buffer, Value origin, const Values &extents) const;
  void prefetch(Value origin, const Values &extents) const;
  /// The image lies `shift` bytes from where getImage says.
  void write(Value buffer, Value shift, Value origin,
             const Values &extents) const;

private:
  using Move = llvm::function_ref<void(Type, Value global, Value shared)>;
  struct Loop {
    void run(Value global, Value shared, int unroll,
             llvm::function_ref<void(Value, Value)> body) const;
    Value count, globalStep, sharedStep;
  };
  Value getRun(Value origin, Value inner, Value outer) const;
  Loop getRunLoop(Value run, Value end) const;
  Loop getVectorLoop(Value vectors) const;
  void moveGrid(Type type, Value global, Value shared, const Loop &along,
                const Loop &across, int unroll, Move move) const;
  void planSpan(const View &view, const Values &extents);
  /// The elements in a run, and the runs at levels 1 and 2.
  Values getCounts(const Values &extents) const;
  void copy(Value buffer, Value origin, const Values &extents,
            llvm::function_ref<Value()> getOverhang, Move move) const;
  void copyRegular(Value buffer, Value origin, Value runBytes, Value count,
                   Move move) const;
  void copyRuns(Value buffer, Value origin, const Values &counts,
                Value overhang, Move move) const;

  Type element;
  int size, threads;
  /// For each dimension: 0 if it is part of a run, else 1 or 2.
  Values levels;
  Values imageStrides;
  Value vectorized, bytes;
  /// In bytes: between the elements of a run, and for levels 1 and 2.
  Value elementStep;
  Values globalPitches, imagePitches;
  Value runLaneBits;
  /// Whether a thread's runs are evenly spaced and equally misaligned. Only its
  /// first then counts as distinct, and the others follow by steps.
  Value alike, distinctRuns;
  /// Whether a full box is aligned vectors in one level of runs, and whether a
  /// thread then has more runs than vectors in each.
  Value regular, runsAreInner;
  Divider byFirstLevel, byRunLines;
  /// How many to prefetch for a full box.
  Value cacheLines;
  /// The origins between these addresses have 16 bytes of the array around
  /// their box.
  Value safeFrom, safeTo;
};

} // namespace gems

#endif
