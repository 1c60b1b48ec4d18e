// The factors of a split product, from global memory to images of f16.
#ifndef GEMS_PASSES_DENSE_SPLITFACTOR_H
#define GEMS_PASSES_DENSE_SPLITFACTOR_H

#include "passes/dense/Patch.h"
#include "passes/dense/ProductGrid.h"

namespace gems::splitting {

constexpr int patchSide = 4, team = Sharing::team;
/// A group of 32 places, and a slab of 32 levels, is a team's patches.
constexpr int groupSide = team * patchSide;
/// The lanes that share a row of a fragment.
constexpr int quad = 4;
constexpr double lowScale = 2048;

/// The high and the low parts of some numbers, as words of two f16.
struct Halves {
  Value high, low;
};

/// A slab of A or B in shared memory: the images of its high and of its low
/// parts, as gems.group_mma takes them.
struct Images {
  static constexpr int rowBytes = groupSide * 2, alignment = team * rowBytes;

  Images skipRows(Operand rows) const {
    const Value bytes = rows.as(intType(32)) * rowBytes;
    return {advanceBytes(high, bytes), advanceBytes(low, bytes)};
  }
  /// To the place of what would lie `byte` bytes into a row.
  Images locate(Value row, Value byte) const {
    const Value bytes = row * rowBytes + (byte ^ row / 2 % 4 * vectorBytes);
    return {advanceBytes(high, bytes), advanceBytes(low, bytes)};
  }

  Value high, low;
};

/// A or B, on its way from global memory to its images.
class SplitFactor {
public:
  /// On the host.
  SplitFactor(const View &array, Sharing places, Sharing levels,
              Value conjugate, bool isLeft);

  /// Whether it moves in vectors along the places.
  Value hasVectorsOfPlaces() const { return patches.hasVectors() & ~isDeep; }
  /// This thread's patch in the first slab of a tile.
  Patches::Place locate(const ProductTile &tile) const;
  /// The same patch in another slab.
  Values read(Patches::Place first, Value slab) const;
  void writeImages(const Values &parts, Images images) const;

private:
  /// Which rows of the images this thread writes, and from which patch of the
  /// tile's places.
  Value getSlot() const;
  Value getPatch() const;
  /// The number of this thread's levels among those of a slab.
  Value getPart() const;
  Value getReal(const Values &parts, int place, int level) const;

  View array;
  Sharing places, levels;
  Value isDeep;
  Patches patches;
  /// Of the imaginary parts.
  Value sign;
  bool isLeft;
};

} // namespace gems::splitting

#endif
