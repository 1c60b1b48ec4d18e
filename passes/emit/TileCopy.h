// Builds gems.tile_copy.
#ifndef GEMS_PASSES_EMIT_TILECOPY_H
#define GEMS_PASSES_EMIT_TILECOPY_H

#include "dialect/Gems.h"
#include "passes/emit/Expr.h"

namespace gems {

/// One tile of an array, on the device.
struct TilePlace {
  Value array;
  Values at = {}, extents = {};
};

/// What the host knows of the copies between an array and its images. The
/// fields are the op's operands.
struct TileCopy {
  /// Only starts the copy.
  void fetch(const TilePlace &tile, Value image) const;
  void prefetch(const TilePlace &tile) const;
  void write(Value image, const TilePlace &tile, Value conjugate = {}) const;
  void writeShifted(Value image, Value shift, const TilePlace &tile) const;

  Type element, imageElement;
  Values shape, strides, imageStrides;
  Scope scope;
  Value threads;
  bool padded = false, dense = false;
  struct {
    Value vectorized, aligned, safeFrom, safeTo;
  } vectors = {};
  int unroll = 0;
};

/// The most 16-byte vectors that a run touches, whose elements have `size`
/// bytes.
Value countVectors(Value runBytes, Value aligned, int size);
/// How many bytes past its pointer the image of the tile at `origin` starts.
Value getSkew(Value origin, Value vectorized);

} // namespace gems

#endif
