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
#include "dialect/Elements.h"
#include "passes/emit/Launch.h"
#include "passes/svd/Stages.h"
#include "passes/svd/bidiagonal/Secular.h"

using namespace mlir;
using namespace gems;

/// The least pole and weight, for a matrix whose largest entry is about 1.
constexpr double leastMagnitude = 0x1p-70;
/// The relative distance at which equal poles are held.
constexpr double tieGap = 0x1p-130;
/// One block merges so many columns by itself, with so many lanes for each.
constexpr int blockColumns = 32, blockLanes = 4;
/// A multiprocessor holds so many times fewer threads of these kernels than
/// usual.
constexpr int crowding = 4;

namespace {

/// Makes an array whose last index is a column.
using Reserve = function_ref<Array(Type)>;

/// What a merge knows of each column. Poles, weights and roots ascend.
struct Secular {
  Secular(Type f64, Reserve reserve)
      : sources(reserve(intType(32))), origins(reserve(intType(32))),
        poles(reserve(f64)), weights(reserve(f64)), offsets(reserve(f64)),
        exact(reserve(f64)), cosines(reserve(f64)), sines(reserve(f64)) {}
  static constexpr int columnBytes = 2 * sizeof(int32_t) + 6 * sizeof(double);

  /// The children's column that each pole is of, and the pole nearest each
  /// root.
  Array sources, origins;
  /// A squared root is its origin's squared pole plus its offset. The `exact`
  /// weights are those that have just these roots.
  Array poles, weights, offsets, exact;
  /// The rotation that joins the children's null vectors.
  Array cosines, sines;
};

/// The node that holds a column, on the device. Its children are `half` wide.
struct Node {
  /// The nodes of the level share out the columns from `from` below `to`.
  Node(const Secular &all, Value matrix, Value column, Value half, Value from,
       Value to)
      : all(all), b(matrix), column(column),
        local(toI64(toI32(column - from) % toI32(2 * half))),
        first(column - local), size(min(2 * half, to - first)),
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
  /// False for a node with one child, which passes through unchanged.
  Value merges;
  /// The left child's null vector, whose pole is 0; and the number of poles.
  Value joint, count;
};

/// The steps of a level, for all columns or for those of one block.
class Merges {
public:
  struct Share {
    Value matrix, first, count;
  };
  Merges(BidiagonalSvdOp op, const Array &entries, const Array &values,
         Reserve reserve, std::optional<Share> ofBlock)
      : precision(op.getPrecision()), entries(entries), values(values),
        n(values.sizes[1]), all(values.element, reserve), ofBlock(ofBlock) {}

  /// Arrays of vectors are indexed by side, matrix, row and column.
  void setLeaves(const Array &vectors) const;
  void findValues(Value half, const Array &right) const {
    findPoles(half, right);
    findRoots(half);
    findExactWeights(half);
  }
  void findVectors(Value half, Value firstSide, const Array &vectors) const;

private:
  void forEachColumn(StringRef name, Value half,
                     function_ref<void(const Node &)> body,
                     int leastLanes = 1) const;
  void findPoles(Value half, const Array &right) const;
  void findRoots(Value half) const;
  void findExactWeights(Value half) const;

  const Type precision;
  const Array entries, values;
  const Value n;
  const Secular all;
  const std::optional<Share> ofBlock;
};

void Merges::forEachColumn(StringRef name, Value half,
                           function_ref<void(const Node &)> body,
                           int leastLanes) const {
  if (!ofBlock)
    return parallelWithLanes(
        name, values.sizes,
        max(chooseLanes(crowding * getProduct(values.sizes), half / 2),
            floorPowerOfTwo(clamp(half / 32, leastLanes, warpSize))),
        [&](const Values &at) {
          body(Node(all, at[0], at[1], half, i64(0), n));
        });
  const Share share = *ofBlock;
  parallelWithLanes(name, {share.count}, i64(blockLanes),
                    [&](const Values &at) {
                      body(Node(all, share.matrix, share.first + at[0], half,
                                share.first, share.first + share.count));
                    });
}

void Merges::setLeaves(const Array &vectors) const {
  forEachColumn("leaves", i64(1), [&](const Node &node) {
    const Value b = node.b, i = node.column;
    const Value entry = select(eq(i, n - 1), entries({b, 2 * i}), 0);
    values.set({b, i}, abs(entry));
    vectors.set({0, b, i, 0}, copysign(1, entry));
    vectors.set({1, b, i, 0}, constant(vectors.element, 1));
  });
}

void Merges::findPoles(Value half, const Array &right) const {
  forEachColumn("poles", half, [&](const Node &node) {
    const Value b = node.b, local = node.local;
    // The joining row, times the last row of one V and the first of the other.
    auto getWeight = [&](Value i) {
      const Value row = min(node.first + node.joint, n - 1);
      const Value child = toI64(i >= half);
      return entries({b, 2 * row + child}) *
             convert(right({b, row + child, i - child * half}), values.element);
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
    all.sources.set({b, node.first + rank}, local);
    all.poles.set({b, node.first + rank}, pole);
    all.weights.set(
        {b, node.first + rank},
        select(eq(local, node.joint), joined, lift(getWeight(local))));
  });
}

void Merges::findRoots(Value half) const {
  forEachColumn("roots", half, [&](const Node &node) {
    const Value r = node.limit(node.local);
    const auto [origin, offset] =
        solve({node.count, [&](Value i) { return node.read(all.weights, i); },
               [&](Value i, Value j) { return node.getGap(i, j); }},
              r, node.limit(r + 1), precision);
    all.origins.set({node.b, node.column}, origin);
    all.offsets.set({node.b, node.column}, offset);
    // The values descend, and the null vector's 0 is already in its place.
    ifThen(node.local < node.count, [&, origin = origin, offset = offset] {
      const Value pole = node.read(all.poles, origin);
      values.set({node.b, node.first + node.count - 1 - r},
                 sqrt(fma(pole, pole, offset)));
    });
  });
}

/// Löwner's formula. Vectors made from these weights are orthogonal however
/// close the roots lie.
void Merges::findExactWeights(Value half) const {
  forEachColumn("weights", half, [&](const Node &node) {
    const Value i = node.limit(node.local);
    const Value square = reduce(Reduction::Product, node.count, [&](Value r) {
      // Each ratio but the last lies between 0 and 1.
      const Value partner = node.limit(r + toI64(r >= i));
      return node.getDistance(i, r) *
             invert(select(r + 1 < node.count, node.getGap(i, partner), -1));
    });
    all.exact.set({node.b, node.column},
                  copysign(sqrt(square), node.read(all.weights, i)));
  });
}

/// Each node's vectors, in the basis of its children's, for one side or both.
void Merges::findVectors(Value half, Value firstSide,
                         const Array &vectors) const {
  auto findColumn = [&](const Node &node) {
    const Value c = node.local, r = node.limit(node.count - 1 - c),
                hasRoot = c < node.count;
    // Of the left and the right vector. Pole 0 is the joint's.
    auto getParts = [&](Value i) {
      const Value x = node.read(all.exact, i) * invert(node.getDistance(i, r));
      return Values{node.read(all.poles, i) * x, x};
    };
    auto set = [&](Value row, const Values &both) {
      const Value isRight = firstSide > 0;
      vectors.set({0, node.b, node.first + row, c},
                  select(isRight, both[1], both[0]));
      ifThen(vectors.sizes[0] > 1,
             [&] { vectors.set({1, node.b, node.first + row, c}, both[1]); });
    };
    const Value others = max(node.count - 1, 0), joint = getParts(i64(0))[1];
    const Values squares = reduceAll(Reduction::Sum, others, [&](Value i) {
      const Values parts = getParts(i + 1);
      return Values{parts[0] * parts[0], parts[1] * parts[1]};
    });
    const Value left = select(hasRoot, invert(findRoot(1 + squares[0])), 0);
    const Value right =
        select(hasRoot, invert(findRoot(fma(joint, joint, squares[1]))), 0);
    share(others, [&](Value i) {
      const Values parts = getParts(i + 1);
      set(toI64(node.read(all.sources, i + 1)),
          {left * parts[0], right * parts[1]});
    });
    const Value cosine = node.read(all.cosines, c),
                sine = node.read(all.sines, c);
    const Value zero = constant(values.element, 0);
    ifThen(node.merges, [&] {
      set(node.joint, {-left, select(hasRoot, right * joint * cosine, -sine)});
    });
    ifThen(node.isNull(node.size - 1), [&] {
      set(node.size - 1, {select(hasRoot, zero, 1),
                          select(hasRoot, right * joint * sine, cosine)});
    });
    share(select(node.merges, 0, node.size),
          [&](Value row) { set(row, Values(2, select(eq(row, c), 1, zero))); });
  };
  // With fewer lanes, a store would not fill a sector.
  forEachColumn("vectors", half, findColumn, 8);
}

/// Finds the nodes of `span` columns in shared memory, and their vectors in
/// `to`.
void mergeInBlocks(BidiagonalSvdOp op, const Array &entries,
                   const Array &values, Value span, const Array &to) {
  constexpr int pitch = blockColumns + 1;
  const Value n = values.sizes[1], levels = floorLog2(ceilPowerOfTwo(span));
  // Two sides each of the vectors, of narrower ones, and of a merge's.
  const int64_t bytes = int64_t{blockColumns} * Secular::columnBytes +
                        getByteSize(to.element) * pitch * blockColumns * 5;
  eachBlock(
      "merges", {values.sizes[0], ceilDiv(n, span)}, i64(bytes),
      [&](const Values &block) {
        const Value b = block[0], first = block[1] * span;
        const Value count = min(n - first, span);
        // The arrays are indexed as if they were whole.
        Arena shared;
        auto place = [&](Type element, int elements) {
          return advance(
              getShared(shared.reserve(elements * getByteSize(element))),
              element, -first);
        };
        const Merges merges(op, entries, values,
                            [&](Type element) {
                              return Array({element,
                                            place(element, blockColumns),
                                            values.sizes,
                                            {i64(0), i64(1)}});
                            },
                            {{b, first, count}});
        auto placeVectors = [&](int width) {
          return Array(
              {to.element,
               place(to.element, 2 * width * pitch),
               to.sizes,
               {i64(int64_t{width} * pitch), i64(0), i64(1), i64(pitch)}});
        };
        const Array last = placeVectors(blockColumns),
                    spare = placeVectors(blockColumns / 2);
        const Array merged = placeVectors(blockColumns);
        auto getVectors = [&](Value level) {
          return select(eq((levels - level) & 1, 0), last, spare);
        };
        // Each point takes a run of columns.
        constexpr int run = 4;
        auto forEachRun = [&](StringRef name, Value width,
                              function_ref<void(Value, Value, Value)> body) {
          parallelWithLanes(
              name,
              {ceilDiv(min(width, count), run), i64(2), i64(blockColumns)},
              i64(1), [&](const Values &at) {
                ifThen(at[2] < count, [&] { body(at[1], at[2], at[0] * run); });
              });
        };

        merges.setLeaves(getVectors(i64(0)));
        forEach({0, levels}, [&](Value level) {
          const Value half = 1 << level;
          const Array from = getVectors(level), next = getVectors(level + 1);
          merges.findValues(half, from.pick(0, 1));
          merges.findVectors(half, i64(0), merged);
          forEachRun(
              "product", 2 * half, [&](Value side, Value row, Value column) {
                const Value child = row & -half;
                const Values sums = forEach(
                    {0, toI32(min(half, count - child)), 1, 2},
                    Values(run, constant(to.element, 0)),
                    [&](Value l, Values sofar) {
                      const Value x = from({side, b, first + row, toI64(l)});
                      for (auto [j, sum] : llvm::enumerate(sofar))
                        sum = fma(x,
                                  merged({side, b, first + child + toI64(l),
                                          column + j}),
                                  sum);
                      return sofar;
                    });
                for (auto [j, sum] : llvm::enumerate(sums))
                  next.set({side, b, first + row, column + j}, sum);
              });
        });
        forEachRun("copy", span, [&](Value side, Value row, Value column) {
          for (const int j : llvm::seq(run))
            ifThen(column + j < count, [&] {
              to.set({side, b, first + row, column + j},
                     last({side, b, first + row, column + j}));
            });
        });
      });
}

} // namespace

/// A node's vectors lie in its own rows and the first columns of an array, so
/// that all products of a level are evenly spaced.
void gems::divideAndConquer(BidiagonalSvdOp op) {
  const Array entries = Array::of(op.getEntries()),
              values = Array::of(op.getValues());
  const Array result = Array::of(op.getVectors());
  const Value batch = values.sizes[0], n = values.sizes[1];
  // The tree is balanced, as far as children that start at whole cells allow.
  const Value levels = floorLog2(ceilPowerOfTwo(ceilDiv(n, blockColumns)));
  const Value span = min(roundUp(ceilDiv(n, 1 << levels), 4), n);
  const Value width = select(levels > 0, n, 0);
  const Array spare = Array::reserveColumns(
      result.element, {i64(2), batch, width, (span << levels) / 2});
  auto getVectors = [&](Value level) {
    return select(eq((levels - level) & 1, 0), result, spare);
  };
  mergeInBlocks(op, entries, values, span, getVectors(i64(0)));

  // Large matrices gain little from both sides at once, and lack the workspace.
  const Value sides = select(n <= 2048, i64(2), 1);
  const Array merged =
      Array::reserveColumns(result.element, {sides, batch, width, n});
  const Merges merges(
      op, entries, values,
      [&](Type element) { return Array::reserve(element, values.sizes); },
      std::nullopt);
  forEach({0, levels}, [&](Value level) {
    const Value half = span << level, children = ceilDiv(n, half);
    const Array from = getVectors(level), to = getVectors(level + 1);
    merges.findValues(half, from.pick(0, 1));
    Matmul product{op.getStrategy().getTile()};
    product.split = true;
    product.lastRows = product.lastDepth = n - (children - 1) * half;
    forEach({0, i64(2), sides}, [&](Value side) {
      // A second side follows the first as further matrices would.
      auto byChild = [&](const Array &array, Value first, Value columns) {
        return array.pick(0, first)
            .slice(0, 0, sides * batch)
            .slice(1, 0, half)
            .slice(2, 0, columns)
            .insert(1, children, half * array.strides[2]);
      };
      const Value columns = min(2 * half, n);
      merges.findVectors(half, side, merged);
      product(byChild(from, side, half), byChild(merged, i64(0), columns),
              byChild(to, side, columns));
    });
  });
}
