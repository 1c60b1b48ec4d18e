#include "passes/svd/bidiagonal/Merges.h"

#include "passes/dense/Reflector.h"
#include "passes/svd/Stages.h"
#include "passes/svd/bidiagonal/Secular.h"

using namespace mlir;

namespace gems {

namespace {
/// For a matrix whose largest entry is at least about 1, and whose norm is
/// below 2¹³ if the type is f32.
struct Floors {
  explicit Floors(Type work)
      : magnitude(work.isF32() ? 0x1p-30 : 0x1p-70),
        tieGap(work.isF32() ? 0x1p-34 : 0x1p-130),
        gain(work.isF32() ? 0x1p40 : 1) {}

  /// The least pole and weight.
  double magnitude;
  /// The relative distance at which equal poles are held.
  double tieGap;
  /// A merge multiplies its poles and weights by this. In f32 the terms of its
  /// equation reach 2¹²¹, and the offsets would else go down to 2⁻¹⁸⁰.
  double gain;
};
} // namespace

Value getNegligibleValue(Type real, Value n) {
  const Value root =
      real.isF32() ? 4 * sqrt(convert(n, real)) : constant(real, 0x1p10);
  return Floors(real).magnitude * root;
}

/// A multiprocessor holds so many times fewer threads of these kernels than
/// usual.
constexpr int crowding = 4;

/// a² − b², for poles whose ranks differ by `places`.
static Value subtractSquares(Value a, Value b, Value places) {
  return fma(a - b, a + b,
             convert(places, a.getType()) *
                 (b * b * Floors(a.getType()).tieGap));
}

/// A fold whose count and index are i32.
static Value reduceOver(Reduction kind, Value count,
                        function_ref<Value(Value)> term) {
  return reduce(kind, toI64(count), [&](Value i) { return term(toI32(i)); });
}

Secular::Secular(Type work, Reserve reserve)
    : poles(reserve(work)), weights(reserve(work)),
      origins(reserve(intType(32))), offsets(reserve(work)),
      ranks(reserve(intType(32))), given(reserve(work)), exact(reserve(work)),
      kept(reserve(work)), spare(reserve(work)) {}

Node::Node(const Secular &all, Value matrix, Value column, Value local,
           Value half, Value to)
    : all(all), b(matrix), local(local), first(column - local),
      size(min(2 * half, to - first)), merges(size > half), joint(half - 1),
      count(select(merges,
                   size - toI32(first + size < toI32(all.poles.sizes[1])), 0)) {
}

Value Node::read(const Array &array, Value i) const {
  return array({b, toI64(first + i)});
}

void Node::write(const Array &array, Value i, Value value) const {
  array.set({b, toI64(first + i)}, value);
}

Value Node::getGap(Value i, Value j) const {
  return subtractSquares(read(all.poles, i), read(all.poles, j), i - j);
}

MergedVectors::MergedVectors(const Node &node)
    : node(node), hasRoot(node.local < node.count) {
  // The values descend.
  const Value root = node.limit(node.count - 1 - node.local);
  origin = node.read(node.all.origins, root);
  originPole = node.read(node.all.poles, origin);
  offset = node.read(node.all.offsets, root);
}

Values MergedVectors::getElements(Value source, bool mayBeForeign) const {
  const Secular &all = node.all;
  const Value pole = node.read(all.given, source);
  const Value gap =
      subtractSquares(pole, originPole, node.read(all.ranks, source) - origin);
  const Value x = node.read(all.exact, source) * invert(gap - offset);
  const Value isInside =
      mayBeForeign ? (source >= 0) & (source < node.size) : i1(true);
  const Value same =
      select(eq(source, node.local), constant(x.getType(), 1), 0);
  const Value null = select(node.isNull(node.local) & isInside,
                            node.read(all.spare, source), same);
  return {select(hasRoot & isInside,
                 select(eq(source, node.joint), -1, pole * x), same),
          select(hasRoot & isInside, x, null)};
}

Values MergedVectors::findScales() const {
  // In f32 the squares need these factors, which leave both vectors about as
  // long as a weight.
  Values units(2, constant(offset.getType(), 1));
  if (offset.getType().isF32())
    units = {abs(offset) * rsqrt(fma(originPole, originPole, offset), 0),
             abs(offset)};
  Values scales = reduceAll(
      Reduction::Sum, toI64(select(hasRoot, node.size, 0)), [&](Value source) {
        const Values both = getElements(toI32(source));
        const Value left = units[0] * both[0], right = units[1] * both[1];
        return Values{left * left, right * right};
      });
  for (auto [scale, unit] : llvm::zip_equal(scales, units))
    scale = select(hasRoot, unit * invert(findRoot(scale)), 1);
  return scales;
}

Merges::Merges(Type precision, const Array &entries, const Array &values,
               Reserve reserve, std::optional<Share> share)
    : share(share), precision(precision), entries(entries), values(values),
      n(values.sizes[1]), all(values.element, reserve) {}

Node Merges::getNode(Value column, Value half) const {
  const Value first = toI32(share->first);
  // In a share, the widths are powers of two.
  return {all,
          share->matrix,
          first + column,
          column & (2 * toI32(half) - 1),
          toI32(half),
          first + toI32(share->count)};
}

void Merges::forEachColumn(StringRef name, Value half,
                           function_ref<void(const Node &)> body,
                           int leastLanes, Value count) const {
  if (share)
    return parallelWithLanes(
        name, {share->count}, clamp(half / 2, 1, share->mostLanes),
        [&](const Values &at) { body(getNode(toI32(at[0]), half)); });
  parallelWithLanes(
      name, {values.sizes[0], count ? count : n},
      max(chooseLanes(crowding * getProduct(values.sizes), half / 2),
          floorPowerOfTwo(clamp(half / 32, leastLanes, warpSize))),
      [&](const Values &at) {
        const Value column = toI32(at[1]);
        body(Node(all, at[0], column, column % toI32(2 * half), toI32(half),
                  toI32(n)));
      });
}

Value Merges::getEntry(Value matrix, Value i) const {
  return convert(entries({matrix, i}), values.element);
}

/// Only the last leaf has a row.
void Merges::setLeaves() const {
  forEachColumn("leaves", i64(1), [&](const Node &node) {
    const Value i = toI64(node.first + node.local);
    values.set({node.b, i},
               select(eq(i, n - 1), abs(getEntry(node.b, 2 * i)), 0));
  });
}

Value Merges::getLeaf(Value matrix, Value column) const {
  return copysign(
      1, select(eq(toI64(column), n - 1), getEntry(matrix, 2 * n - 2), 0));
}

void Merges::findValues(Value half, GetRight getRight) const {
  findPoles(half, getRight);
  findRoots(half);
  findExactWeights(half);
}

void Merges::findPoles(Value half, GetRight getRight) const {
  forEachColumn("poles", half, [&](const Node &node) {
    const Value local = node.local, last = node.size - 1;
    // The joining row, times the last row of one V and the first of the other.
    auto getWeight = [&](Value i) {
      const Value row = node.first + min(node.joint, last);
      const Value child = toI32(i > node.joint);
      return getEntry(node.b, toI64(2 * row + child)) *
             convert(getRight(node.b, row + child, node.first + i),
                     values.element);
    };
    const Floors floors(values.element);
    auto lift = [&](Value x) {
      return floors.gain * copysign(max(abs(x), floors.magnitude), x);
    };
    auto getPole = [&](Value i) {
      return select(eq(i, node.joint), 0, lift(node.read(values, i)));
    };
    const Value x = lift(getWeight(min(node.joint, last)));
    const Value y = select(node.isNull(last), floors.gain * getWeight(last), 0);
    const Value weight = lift(getWeight(local)), pole = getPole(local);
    const Value before = reduceOver(Reduction::Sum, node.count, [&](Value i) {
      const Value other = getPole(i);
      return toI32((other < pole) | (eq(other, pole) & (i < local)));
    });

    const Value joined = findRoot(fma(x, x, y * y));
    const Value cosine = divideQuickly({x, {}}, joined).re;
    const Value sine = divideQuickly({y, {}}, joined).re;
    const Value isJoint = eq(local, node.joint), isNull = node.isNull(local);
    const Value hasPole = local < node.count;
    const Value place = select(hasPole, before, local);
    node.write(all.poles, place, pole);
    node.write(all.weights, place, select(isJoint, joined, weight));
    node.write(all.ranks, local, select(hasPole, before, 0));
    node.write(all.given, local, select(hasPole, pole, 0));
    node.write(all.kept, local,
               select(isJoint, cosine, select(isNull, sine, 1)));
    node.write(all.spare, local,
               select(isJoint, -sine, select(isNull, cosine, 0)));
  });
}

void Merges::findRoots(Value half) const {
  forEachColumn("roots", half, [&](const Node &node) {
    const Value r = node.limit(node.local);
    const SecularRoot root =
        solve({toI64(node.count),
               [&](Value i) { return node.read(all.weights, toI32(i)); },
               [&](Value i, Value j) { return node.getGap(toI32(i), j); }},
              r, node.limit(r + 1), precision);
    node.write(all.origins, node.local, root.origin);
    node.write(all.offsets, node.local, root.offset);
    // The values descend, and the null vector's 0 is already in its place.
    ifThen(node.local < node.count, [&] {
      const Value pole = node.read(all.poles, root.origin);
      node.write(values, node.count - 1 - r,
                 findRoot(fma(pole, pole, root.offset)) *
                     (1 / Floors(values.element).gain));
    });
  });
}

/// Löwner's formula. Vectors made from these weights are orthogonal however
/// close the roots lie.
void Merges::findExactWeights(Value half) const {
  forEachColumn("weights", half, [&](const Node &node) {
    const Value i = node.read(all.ranks, node.local);
    auto getRatio = [&](Value r) {
      const Value distance =
          node.getGap(i, node.read(all.origins, r)) - node.read(all.offsets, r);
      // Each ratio but the last lies between 0 and 1.
      const Value partner = node.limit(r + toI32(r >= i));
      const Value gap = select(r + 1 < node.count, node.getGap(i, partner), -1);
      // Most ratios are about 1, where a product with the inverse rounds down.
      return gap.getType().isF32() ? divideQuickly({distance, {}}, gap).re
                                   : distance * invert(gap);
    };
    const Value square = reduceOver(Reduction::Product, node.count, getRatio);
    node.write(all.exact, node.local,
               copysign(findRoot(square), node.read(all.weights, i)) *
                   node.read(all.kept, node.local));
  });
}

} // namespace gems
