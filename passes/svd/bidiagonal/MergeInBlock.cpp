// Divide and conquer by one team. A merge's vectors are never stored: each lane
// makes the elements that it feeds to the tensor cores.
//
// A level's vectors are block-diagonal. They lie in the rows of their blocks
// and the first columns of an array, with blocks of at least `tileRows`.
#include "passes/dense/Numbers.h"
#include "passes/emit/Launch.h"
#include "passes/svd/bidiagonal/Merges.h"

using namespace mlir;
using namespace gems;

/// A warp finds a tile of both sides, as the transposes of gems.mma's sums.
constexpr int tileRows = 32, tileColumns = 16, mmaRows = 8, mmaDepth = 4;
constexpr int sides = 2, parts = tileRows / mmaRows;

Value BlockVectors::countSpareColumns(Value count) {
  return min(max(ceilPowerOfTwo(count) / 2, tileRows), countLastColumns(count));
}

Value BlockVectors::locate(Operand side, Operand row, Value column) const {
  return advance(address, element,
                 add(multiply(side, sideStride) + column * pitch, row));
}

namespace {

/// The vectors of a level whose nodes are `width` wide.
struct Level {
  Level(const BlockVectors &array, Value width)
      : array(array), span(max(width, tileRows)) {}

  Value locate(Operand side, Operand row, Value column) const {
    return array.locate(side, row, column & (span - 1));
  }

  BlockVectors array;
  Value span;
};

class BlockMerges {
public:
  BlockMerges(const Merges &merges, const BlockTeam &team, Reserve reserve)
      : merges(merges), team(team), matrix(merges.share->matrix),
        first(toI32(merges.share->first)), count(toI32(merges.share->count)),
        columns(BlockVectors::countLastColumns(count)),
        rows(roundUp(count, mmaRows)), work(merges.getWorkType()),
        scales{reserve(work), reserve(work)} {}

  void setLeaves(const Level &to) const;
  void merge(Value half, const Level &from, const Level &to) const;

private:
  void multiplyTile(Value half, Value row, Value column, const Level &from,
                    const Level &to) const;

  const Merges &merges;
  const BlockTeam &team;
  const Value matrix, first, count;
  /// With their padding.
  const Value columns, rows;
  const Type work;
  const std::array<Array, sides> scales;
};

void BlockMerges::setLeaves(const Level &to) const {
  forEach({team.getWarp(), columns, team.warps}, [&](Value column) {
    const Value row = (column & -tileRows) + laneId();
    const Value isOwn = eq(row, column) & (column < count);
    const Values both{merges.getLeaf(matrix, first + column),
                      constant(work, 1)};
    ifThen(row < rows, [&] {
      for (const int side : llvm::seq(sides))
        store(convert(select(isOwn, both[side], 0), to.array.element),
              to.locate(side, row, column));
    });
  });
  merges.setLeaves();
}

void BlockMerges::multiplyTile(Value half, Value row, Value column,
                               const Level &from, const Level &to) const {
  const Value g = laneId() / mmaDepth, t = laneId() % mmaDepth;
  const Type element = to.array.element;
  SmallVector<Node, 2> nodes;
  SmallVector<MergedVectors, 2> vectors;
  for (const int upper : {0, 1}) {
    nodes.push_back(
        merges.getNode(min(column + g + upper * mmaRows, count - 1), half));
    vectors.emplace_back(nodes.back());
  }

  // The rows lie in one child, or else the columns in a few whole nodes.
  const Value isWide = half >= tileRows;
  const Value depth = select(isWide, half, max(2 * half, tileColumns));
  const Value start = select(isWide, row, column) & -depth;
  auto addProducts = [&](Value level, Values sums) {
    const Value source = first + min(level + t, count - 1);
    SmallVector<Values, 2> merged;
    for (auto [node, vector] : llvm::zip_equal(nodes, vectors))
      merged.push_back(vector.getElements(source - node.first, true));
    for (auto [index, sum] : llvm::enumerate(sums)) {
      const size_t side = index / parts;
      const Value x =
          load(element, advance(from.locate(side, row + g, level + t), element,
                                index % parts * mmaRows));
      sum = make<MmaOp>(makeVector({merged[0][side], merged[1][side]}),
                        convert(x, work), sum);
    }
    return sums;
  };
  const Values sums = forEach(
      {start, min(start + depth, columns), mmaDepth},
      Values(size_t{sides} * parts, constant(VectorType::get({4}, work), 0)),
      addProducts);

  for (const int64_t upper : {0, 1}) {
    const Value j = column + g + upper * mmaRows;
    const Node &node = nodes[upper];
    for (const int side : llvm::seq(sides)) {
      const Value scale =
          select(j < count, node.read(scales[side], node.local), 0);
      const Value top = to.locate(side, row + 2 * t, j);
      for (const int part : llvm::seq(parts)) {
        const Value i = row + part * mmaRows, sum = sums[side * parts + part];
        auto get = [&](int64_t next) {
          return convert(scale * extract(sum, 2 * upper + next), element);
        };
        const Value pair = makeVector({get(0), get(1)});
        ifThen((j < columns) & (i < rows),
               [&] { store(pair, advance(top, element, part * mmaRows)); });
      }
    }
  }
}

void BlockMerges::merge(Value half, const Level &from, const Level &to) const {
  merges.findValues(toI64(half), [&](Value, Value row, Value column) {
    return load(from.array.element,
                from.locate(1, row - first, column - first));
  });
  merges.forEachColumn("scales", toI64(half), [&](const Node &node) {
    for (auto [array, scale] :
         llvm::zip_equal(scales, MergedVectors(node).findScales()))
      node.write(array, node.local, scale);
  });
  const Value across = ceilDiv(count, tileColumns);
  const Value tiles = across * (to.span / tileRows);
  forEach({team.getWarp(), tiles, team.warps}, [&](Value tile) {
    const Value column = tile % across * tileColumns;
    const Value row = (column & -to.span) + tile / across * tileRows;
    ifThen(row < count, [&] { multiplyTile(half, row, column, from, to); });
  });
  team.sync();
}

} // namespace

void gems::mergeInBlock(const Merges &merges, const BlockTeam &team,
                        const BlockVectors &last, const BlockVectors &spare,
                        Reserve reserve) {
  const Value levels = toI32(floorLog2(ceilPowerOfTwo(merges.share->count)));
  auto getLevel = [&](Value level) {
    const Value isLast = eq((levels - level) & 1, 0);
    return Level({last.element, select(isLast, last.address, spare.address),
                  select(isLast, last.sideStride, spare.sideStride),
                  last.pitch},
                 1 << level);
  };
  const BlockMerges block(merges, team, reserve);
  block.setLeaves(getLevel(i32(0)));
  forEach({0, levels}, [&](Value level) {
    block.merge(1 << level, getLevel(level), getLevel(level + 1));
  });
}
