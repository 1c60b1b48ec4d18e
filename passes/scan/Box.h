// Lays a box of a strided array out in shared memory.
#ifndef GEMS_PASSES_SCAN_BOX_H
#define GEMS_PASSES_SCAN_BOX_H

#include "passes/emit/Memory.h"
#include "passes/emit/TileCopy.h"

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
  /// Where in `area` the first element of the box at `origin` lies.
  Value getImage(Value area, Value origin) const;
  Value getSkew(Value origin) const;

  /// Copies the box of these i32 `extents`, as a whole block. `read` only
  /// starts the copy.
  void read(Value area, Value origin, const Values &extents) const;
  void prefetch(Value origin, const Values &extents) const;
  /// The image lies `shift` bytes from where getImage says.
  void write(Value area, Value shift, Value origin,
             const Values &extents) const;

private:
  void planSpan(const View &view, const Values &extents);
  /// The box at `origin` as planes of runs.
  TilePlace getTile(Value origin, const Values &extents) const;

  /// For each dimension: 0 if it is part of a run, 1 if it counts the runs of a
  /// plane, and 2 if it counts the planes.
  Values levels;
  Values imageStrides;
  Value bytes;
  TileCopy copy;
};

} // namespace gems

#endif
