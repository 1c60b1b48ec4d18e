#include "passes/svd/bidiagonal/Merges.h"

#include "passes/dense/Reflector.h"
#include "passes/svd/bidiagonal/Secular.h"

using namespace mlir;

namespace gems {

/// The least pole and weight, for a matrix whose largest entry is about 1.
constexpr double leastMagnitude = 0x1p-70;
/// The relative distance at which equal poles are held.
constexpr double tieGap = 0x1p-130;
/// A multiprocessor holds so many times fewer threads of these kernels than
/// usual.
constexpr int crowding = 4;

/// a² − b², for poles whose ranks differ by `places`.
static Value subtractSquares(Value a, Value b, Value places) {
  return fma(a - b, a + b, convert(places, a.getType()) * (b * b * tieGap));
}

/// A fold whose count and index are i32.
static Value reduceOver(Reduction kind, Value count,
                        function_ref<Value(Value)> term) {
  return reduce(kind, toI64(count), [&](Value i) { return term(toI32(i)); });
}

Secular::Secular(Type f64, Reserve reserve)
    : poles(reserve(f64)), weights(reserve(f64)), origins(reserve(intType(32))),
      offsets(reserve(f64)), ranks(reserve(intType(32))), given(reserve(f64)),
      exact(reserve(f64)), kept(reserve(f64)), spare(reserve(f64)) {}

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
  const Values squares = reduceAll(
      Reduction::Sum, toI64(select(hasRoot, node.size, 0)), [&](Value source) {
        const Values both = getElements(toI32(source));
        return Values{both[0] * both[0], both[1] * both[1]};
      });
  return llvm::map_to_vector(squares, [&](Value square) {
    return select(hasRoot, invert(findRoot(square)), 1);
  });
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

/// Only the last leaf has a row.
void Merges::setLeaves() const {
  forEachColumn("leaves", i64(1), [&](const Node &node) {
    const Value i = toI64(node.first + node.local);
    values.set({node.b, i},
               select(eq(i, n - 1), abs(entries({node.b, 2 * i})), 0));
  });
}

Value Merges::getLeaf(Value matrix, Value column) const {
  return copysign(
      1, select(eq(toI64(column), n - 1), entries({matrix, 2 * n - 2}), 0));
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
      return entries({node.b, toI64(2 * row + child)}) *
             convert(getRight(node.b, row + child, node.first + i),
                     values.element);
    };
    auto lift = [](Value x) {
      return copysign(max(abs(x), leastMagnitude), x);
    };
    auto getPole = [&](Value i) {
      return select(eq(i, node.joint), 0, lift(node.read(values, i)));
    };
    const Value x = lift(getWeight(min(node.joint, last)));
    const Value y = select(node.isNull(last), getWeight(last), 0);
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
                 findRoot(fma(pole, pole, root.offset)));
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
      return distance *
             invert(select(r + 1 < node.count, node.getGap(i, partner), -1));
    };
    const Value square = reduceOver(Reduction::Product, node.count, getRatio);
    node.write(all.exact, node.local,
               copysign(findRoot(square), node.read(all.weights, i)) *
                   node.read(all.kept, node.local));
  });
}

} // namespace gems
