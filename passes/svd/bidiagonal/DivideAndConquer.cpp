// Divide and conquer in several launches. Blocks merge the first levels by
// themselves, and each further level ends in a matrix product.
#include "dialect/Elements.h"
#include "passes/dense/Dense.h"
#include "passes/emit/Launch.h"
#include "passes/svd/Stages.h"
#include "passes/svd/bidiagonal/Merges.h"

using namespace mlir;
using namespace gems;

/// One block merges so many columns by itself.
constexpr int blockColumns = 32;

/// Each node's vectors, in the basis of its children's, for one side or both.
/// `vectors` is indexed by side, matrix, row and column. Only the first `count`
/// columns of the whole get theirs.
static void findVectors(const Merges &merges, Value half, Value firstSide,
                        Value count, const Array &vectors) {
  auto findColumn = [&](const Node &node) {
    const MergedVectors merged(node);
    const Values scales = merged.findScales();
    share(toI64(node.size), [&](Value source) {
      const Values both = merged.getElements(toI32(source));
      const Value left = scales[0] * both[0], right = scales[1] * both[1];
      const Value row = toI64(node.first) + source, column = toI64(node.local);
      vectors.set({0, node.b, row, column}, select(firstSide > 0, right, left));
      ifThen(vectors.sizes[0] > 1,
             [&] { vectors.set({1, node.b, row, column}, right); });
    });
  };
  // With fewer lanes, a store would not fill a sector.
  merges.forEachColumn("vectors", half, findColumn, 8, count);
}

/// Finds the nodes of `span` columns in shared memory, and their vectors in
/// `to`.
static void mergeInBlocks(BidiagonalSvdOp op, const Array &entries,
                          const Array &values, Value span, const Array &to) {
  // This pitch puts the columns that a warp reads at once on different banks.
  constexpr int pitch = blockColumns + 8, side = pitch * blockColumns;
  const Value n = values.sizes[1];
  const int64_t bytes =
      getByteSize(values.element) * blockColumns * (Secular::arrays + 2) +
      getByteSize(to.element) * 4 * side;
  const BlockTeam team;
  auto mergeSpan = [&](const Values &block) {
    const Value b = block[0], first = block[1] * span;
    const Value count = min(n - first, span);
    Arena shared;
    auto place = [&](Type element, int elements) {
      return getShared(shared.reserve(elements * getByteSize(element)));
    };
    // The arrays are indexed as if they were whole.
    auto reserve = [&](Type element) {
      return Array({element,
                    advance(place(element, blockColumns), element, -first),
                    values.sizes,
                    {i64(0), i64(1)}});
    };
    auto placeVectors = [&]() -> BlockVectors {
      return {to.element, place(to.element, 2 * side), i32(side), i32(pitch)};
    };
    const BlockVectors last = placeVectors(), spare = placeVectors();
    const Merges merges(
        op.getPrecision(), entries, values, reserve,
        {{b, first, count, i64(parallelThreads / blockColumns)}});
    mergeInBlock(merges, team, last, spare, reserve);
    parallelWithLanes(
        "copy", {2 * count}, i64(warpSize / 4), [&](const Values &at) {
          const Value which = at[0] & 1, column = at[0] >> 1;
          share(count, [&](Value row) {
            to.set({which, b, first + row, column},
                   load(to.element,
                        last.locate(toI32(which), toI32(row), toI32(column))));
          });
        });
  };
  eachBlock("merges", {values.sizes[0], ceilDiv(n, span)}, i64(bytes),
            mergeSpan);
}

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
  const Merges merges(op.getPrecision(), entries, values, [&](Type element) {
    return Array::reserve(element, values.sizes);
  });
  forEach({0, levels}, [&](Value level) {
    const Value half = span << level, children = ceilDiv(n, half);
    const Array from = getVectors(level), to = getVectors(level + 1);
    merges.findValues(half, [&](Value b, Value row, Value column) {
      return from({1, b, toI64(row), toI64(column % toI32(half))});
    });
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
      const Value count = select(level + 1 < levels, n, op.getRank());
      const Value columns = min(2 * half, count);
      findVectors(merges, half, side, count, merged);
      product(byChild(from, side, half), byChild(merged, i64(0), columns),
              byChild(to, side, columns));
    });
  });
}
