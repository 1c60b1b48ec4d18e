#include "passes/dense/SplitFactor.h"

#include "passes/emit/Control.h"

using namespace mlir;
using namespace gems;
using namespace gems::splitting;

static Halves split(Value x, Value y) {
  const Value high = make<PackHalvesOp>(x, y);
  auto getLow = [&](Value whole, Value bits) {
    const Value half =
        bitcast(convert(bits, intType(16)), builder().getF16Type());
    return (whole - convert(half, whole.getType())) * lowScale;
  };
  return {high, make<PackHalvesOp>(getLow(x, high), getLow(y, high >> 16))};
}

SplitFactor::SplitFactor(const View &array, Sharing places, Sharing levels,
                         Value conjugate, bool isLeft)
    : array(array), places(places), levels(levels),
      isDeep(Patches::runsAcross(array)),
      patches(array, places, levels,
              array.element.isF32() ? isDeep : i1(false)),
      sign(select(conjugate, -1, constant(builder().getF32Type(), 1))),
      isLeft(isLeft) {}

/// Adjacent threads take patches that are near in memory.
Value SplitFactor::getSlot() const {
  const Value thread = threadId();
  return select(isDeep, thread / team,
                thread / (team * team) * team + thread % team);
}

/// A lane sums two adjacent slots of B. Their patches are 4 apart, so that
/// adjacent lanes write adjacent patches of C.
Value SplitFactor::getPatch() const {
  const Value slot = getSlot();
  return isLeft ? slot : slot / team * team + slot % team / 2 + slot % 2 * quad;
}

Value SplitFactor::getPart() const {
  return select(isDeep, threadId(), threadId() / team) % team;
}

Patches::Place SplitFactor::locate(const ProductTile &tile) const {
  const Value place =
      (isLeft ? tile.row : tile.column) + toI64(places.getFirst(getPatch()));
  const Value level = levels.getFirst(getPart());
  return {array.getElement(concat(tile.batch, {place, toI64(level)})),
          Span::of(isLeft ? tile.sizes.rows : tile.sizes.columns, place),
          {i32(0), toI32(tile.sizes.depth) - level}};
}

Values SplitFactor::read(Patches::Place first, Value slab) const {
  const Value level = slab * (team * levels.count);
  return patches.read(
      {advance(first.address, array.element, toI64(level) * array.strides[3]),
       first.rows,
       {i32(0), first.columns.to - level}});
}

Value SplitFactor::getReal(const Values &parts, int place, int level) const {
  if (array.element.isF32())
    return patches.get(parts, place, level).re;
  const Number x = patches.get(parts, isLeft ? place / 2 : place, level / 2);
  const int row = isLeft ? place % 2 : level % 2,
            column = isLeft ? level % 2 : 0;
  return row == column ? x.re : row > column ? sign * x.im : -(sign * x.im);
}

void SplitFactor::writeImages(const Values &parts, Images images) const {
  const Value slot = getSlot();
  const Images first = images.locate(slot / team * groupSide + slot % team,
                                     getPart() * (2 * patchSide));
  for (const int place : llvm::seq(patchSide)) {
    const Halves front =
        split(getReal(parts, place, 0), getReal(parts, place, 1));
    const Halves back =
        split(getReal(parts, place, 2), getReal(parts, place, 3));
    const Images to = first.skipRows(place * team);
    store(makeVector({front.high, back.high}), to.high);
    store(makeVector({front.low, back.low}), to.low);
  }
}
