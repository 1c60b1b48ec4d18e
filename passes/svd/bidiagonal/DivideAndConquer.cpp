// The SVD of a bidiagonal matrix by divide and conquer (Gu and Eisenstat,
// 1995).
//
// A node is the columns [first, first + size) and all but the last of the same
// rows, so it has one null vector, which it keeps last. Only the final node has
// its last row too. Leaves are single columns. Two nodes and the row between
// them make a diagonal matrix of poles with one full row of weights, whose
// singular values are the roots of 1 + Σ weight² / (pole² − σ²).
//
// Nothing is deflated, so every matrix takes the same steps. Floors far below
// the rounding errors keep the weights from zero and the poles apart.
#include "passes/svd/Stages.h"

#include "llvm/ADT/bit.h"

using namespace mlir;
using namespace gems;

/// The least pole and weight, for a matrix whose largest entry is about 1.
constexpr double leastMagnitude = 0x1p-70;
/// The relative distance at which equal poles are held.
constexpr double tieGap = 0x1p-130;
/// These bound a squared root's distance from the nearer pole, given the
/// floors.
constexpr double leastOffset = 0x1p-600, mostOffset = 0x1p200;

/// 1/x to a rounding error, for a normal x. DivideAndConquer has a branch,
/// which would keep the terms of a sum from overlapping.
static Value invert(Value x) {
  const Value root = rsqrt(abs(x), 0), guess = copysign(root, x) * root;
  const Value error = fma(-x, guess, 1);
  return fma(guess, fma(error, error, error), guess);
}

namespace {

/// What a merge knows of each column. Poles, weights and roots ascend.
struct Secular {
  Secular(Type f64, const Values &sizes)
      : ranks(Array::reserve(intType(32), sizes)),
        origins(Array::reserve(intType(32), sizes)),
        poles(Array::reserve(f64, sizes)), weights(Array::reserve(f64, sizes)),
        offsets(Array::reserve(f64, sizes)), exact(Array::reserve(f64, sizes)),
        cosines(Array::reserve(f64, sizes)), sines(Array::reserve(f64, sizes)) {
  }

  /// A column's place among the poles, and the pole nearest each root.
  Array ranks, origins;
  /// A squared root is its origin's squared pole plus its offset. The `exact`
  /// weights are those that have just these roots.
  Array poles, weights, offsets, exact;
  /// The rotation that joins the children's null vectors.
  Array cosines, sines;
};

/// The node that holds a column, on the device. Its children are `half` wide.
struct Node {
  Node(const Secular &all, const Values &at, Value half)
      : all(all), b(at[0]), column(at[1]), local(column & (2 * half - 1)),
        first(column - local), size(min(2 * half, all.poles.sizes[1] - first)),
        merges(size > half), joint(half - 1),
        count(select(merges, size - toI64(first + size < all.poles.sizes[1]),
                     0)) {}

  Value read(const Array &array, Value i) const {
    return array({b, first + i});
  }
  /// The null vector that is left lies past the poles.
  Value isNull(Value i) const { return merges & eq(i, count); }
  /// An index that is safe to read at, for a column that has no pole.
  Value limit(Value i) const { return clamp(i, 0, max(count - 1, 0)); }

  /// Squared pole i less squared pole j, to high relative accuracy.
  Value getGap(Value i, Value j) const {
    const Value a = read(all.poles, i), b = read(all.poles, j);
    const Value places = convert(toI32(i - j), a.getType());
    return fma(a - b, a + b, places * (b * b * tieGap));
  }
  /// Squared pole i less squared root r, likewise.
  Value getDistance(Value i, Value r) const {
    return getGap(i, toI64(read(all.origins, r))) - read(all.offsets, r);
  }

  const Secular &all;
  Value b, column, local, first, size;
  /// False for a final node with one child, which passes through unchanged.
  Value merges;
  /// The left child's null vector, whose pole is 0; and the number of poles.
  Value joint, count;
};

class DivideAndConquer {
public:
  explicit DivideAndConquer(BidiagonalSvdOp op)
      : op(op), entries(Array::of(op.getEntries())),
        values(Array::of(op.getValues())), n(values.sizes[1]),
        all(values.element, values.sizes) {}

  void emit();

private:
  void forEachColumn(StringRef name, Value half,
                     function_ref<void(const Node &)> body) const;
  void setLeaves(const Array &vectors) const;
  void findPoles(Value half, const Array &right) const;
  void findRoots(Value half) const;
  void findExactWeights(Value half) const;
  void findVectors(Value half, Value isLeft, const Array &vectors) const;

  mutable BidiagonalSvdOp op;
  const Array entries, values;
  const Value n;
  const Secular all;
};

void DivideAndConquer::forEachColumn(
    StringRef name, Value half, function_ref<void(const Node &)> body) const {
  parallel(name, values.sizes, 2 * half,
           [&](const Values &at) { body(Node(all, at, half)); });
}

void DivideAndConquer::setLeaves(const Array &vectors) const {
  parallel("leaves", values.sizes, 1, [&](const Values &at) {
    const Value b = at[0], i = at[1];
    const Value entry = select(eq(i, n - 1), entries({b, 2 * i}), 0);
    values.set({b, i}, abs(entry));
    vectors.set({0, b, i, 0}, copysign(1, entry));
    vectors.set({1, b, i, 0}, constant(vectors.element, 1));
  });
}

void DivideAndConquer::findPoles(Value half, const Array &right) const {
  forEachColumn("poles", half, [&](const Node &node) {
    const Value b = node.b, local = node.local;
    // The joining row, times the last row of one V and the first of the other.
    auto getWeight = [&](Value i) {
      const Value row = min(node.first + node.joint, n - 1);
      const Value child = toI64(i >= half);
      return entries({b, 2 * row + child}) *
             convert(right({b, row + child, i & (half - 1)}), values.element);
    };
    auto lift = [](Value x) {
      return copysign(max(abs(x), leastMagnitude), x);
    };
    auto getPole = [&](Value i) {
      return select(eq(i, node.joint), 0, lift(node.read(values, i)));
    };
    const Value last = node.size - 1;
    const Value x = lift(getWeight(min(node.joint, last)));
    const Value y = select(node.isNull(last), getWeight(last), 0);
    const Value joined = sqrt(fma(x, x, y * y));
    all.cosines.set({b, node.column}, x / joined);
    all.sines.set({b, node.column}, y / joined);

    const Value pole = getPole(local);
    const Value before = reduce(Reduction::Sum, node.count, [&](Value i) {
      const Value other = getPole(i);
      return toI32((other < pole) | (eq(other, pole) & (i < local)));
    });
    const Value rank = select(local < node.count, toI64(before), local);
    all.ranks.set({b, node.column}, rank);
    all.poles.set({b, node.first + rank}, pole);
    all.weights.set(
        {b, node.first + rank},
        select(eq(local, node.joint), joined, lift(getWeight(local))));
  });
}

/// Bisects the bits of each offset, which takes as long for one of any size.
void DivideAndConquer::findRoots(Value half) const {
  // The exponent's 10 bits, then the fraction's, with 5 to spare if there are.
  const int steps =
      10 + std::min(FloatFormat(op.getPrecision()).fractionBits + 5, 52);
  forEachColumn("roots", half, [&](const Node &node) {
    auto evaluate = [&](Value origin, Value offset) {
      return 1 + reduce(Reduction::Sum, node.count, [&](Value i) {
               const Value weight = node.read(all.weights, i);
               return weight * weight * invert(node.getGap(i, origin) - offset);
             });
    };
    const Value r = node.limit(node.local), next = node.limit(r + 1);
    const Value reach =
        select(next > r, 0.5 * node.getGap(next, r), mostOffset);
    const Value fromBelow = evaluate(r, reach) > 0;
    const Value origin = select(fromBelow, r, next);
    auto getOffset = [&](Value bits) {
      const Value distance = bitcast(bits, values.element);
      return select(fromBelow, distance, -distance);
    };
    const Values bracket = forEach(
        {0, i32(steps)},
        {i64(llvm::bit_cast<int64_t>(leastOffset)),
         bitcast(reach, intType(64))},
        [&](Value, const Values &ends) {
          const Value middle = (ends[0] + ends[1]) >> 1;
          const Value beyond =
              eq(evaluate(origin, getOffset(middle)) > 0, fromBelow);
          return select(beyond, Values{ends[0], middle}, {middle, ends[1]});
        });
    const Value offset = getOffset(bracket[1]);
    all.origins.set({node.b, node.column}, origin);
    all.offsets.set({node.b, node.column}, offset);
    // The values descend, and the null vector's 0 is already in its place.
    ifThen(node.local < node.count, [&] {
      const Value pole = node.read(all.poles, origin);
      values.set({node.b, node.first + node.count - 1 - r},
                 sqrt(fma(pole, pole, offset)));
    });
  });
}

/// Löwner's formula. Vectors made from these weights are orthogonal however
/// close the roots lie.
void DivideAndConquer::findExactWeights(Value half) const {
  forEachColumn("weights", half, [&](const Node &node) {
    const Value i = node.limit(node.local);
    const Value square = reduce(Reduction::Product, node.count, [&](Value r) {
      // Each ratio but the last lies between 0 and 1.
      const Value partner = node.limit(r + toI64(r >= i));
      return node.getDistance(i, r) /
             select(r + 1 < node.count, node.getGap(i, partner), -1);
    });
    all.exact.set({node.b, node.column},
                  copysign(sqrt(square), node.read(all.weights, i)));
  });
}

/// Each node's left or right vectors, in the basis of its children's.
void DivideAndConquer::findVectors(Value half, Value isLeft,
                                   const Array &vectors) const {
  forEachColumn("vectors", half, [&](const Node &node) {
    const Value c = node.local, r = node.limit(node.count - 1 - c);
    auto getPart = [&](Value i) {
      const Value x = node.read(all.exact, i) * invert(node.getDistance(i, r));
      return select(isLeft, select(eq(i, 0), -1, node.read(all.poles, i) * x),
                    x);
    };
    const Value scale =
        1 / sqrt(reduce(Reduction::Sum, node.count, [&](Value i) {
          const Value part = getPart(i);
          return part * part;
        }));
    const Value cosine = select(isLeft, 1, node.read(all.cosines, c));
    const Value sine = select(isLeft, 0, node.read(all.sines, c));
    share(node.size, [&](Value p) {
      const Value isJoint = eq(p, node.joint), isNull = node.isNull(p);
      const Value i = select(isNull, 0, toI64(node.read(all.ranks, p)));
      const Value ofRoot =
          getPart(i) * scale * select(isJoint, cosine, select(isNull, sine, 1));
      const Value ofNull = select(isJoint, -sine, select(isNull, cosine, 0));
      vectors.set({node.b, node.first + p, c},
                  select(c < node.count, ofRoot,
                         select(node.merges, ofNull,
                                convert(eq(p, c), values.element))));
    });
  });
}

/// A node's vectors lie in its own rows and the first columns of an array, so
/// that all products of a level are evenly spaced.
void DivideAndConquer::emit() {
  const Array result = Array::of(op.getVectors());
  const Value batch = values.sizes[0], levels = floorLog2(ceilPowerOfTwo(n));
  const Array spare = Array::reserveColumns(
      result.element, {i64(2), batch, n, ceilDiv(1 << levels, 2)});
  const Array merged = Array::reserveColumns(result.element, {batch, n, n});
  auto getVectors = [&](Value level) {
    return select(eq((levels - level) & 1, 0), result, spare);
  };
  setLeaves(getVectors(i64(0)));
  forEach({0, levels}, [&](Value level) {
    const Value half = 1 << level, children = ceilDiv(n, half);
    const Array from = getVectors(level), to = getVectors(level + 1);
    findPoles(half, from.pick(0, 1));
    findRoots(half);
    findExactWeights(half);
    auto byChild = [&](const Array &array, Value width) {
      return array.slice(1, 0, half)
          .slice(2, 0, width)
          .insert(1, children, half * array.strides[1]);
    };
    Matmul product{op.getStrategy().getTile()};
    product.lastRows = product.lastDepth = n - (children - 1) * half;
    forEach({0, i64(2)}, [&](Value side) {
      const Value width = min(2 * half, n);
      findVectors(half, eq(side, 0), merged);
      product(byChild(from.pick(0, side), half), byChild(merged, width),
              byChild(to.pick(0, side), width));
    });
  });
}

} // namespace

void gems::divideAndConquer(BidiagonalSvdOp op) { DivideAndConquer(op).emit(); }
