// A warp's product of tiles, on the f64 tensor cores. Lane 4·g + t holds these
// elements of the fragments of one gems.mma:
//
//   of A (16×4)   (g, t) and (g + 8, t)
//   of B (4×8)    (t, g)
//   of C (16×8)   (g, 2·t) and (g, 2·t + 1), then the same in row g + 8
#include "dialect/Elements.h"
#include "passes/Passes.h"
#include "passes/dense/Array.h"
#include "passes/emit/Launch.h"

#include "llvm/ADT/TypeSwitch.h"

namespace gems {
#define GEN_PASS_DEF_EXPANDPRODUCTS
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

constexpr int fragmentRows = TileMmaOp::fragmentRows;
constexpr int fragmentColumns = TileMmaOp::fragmentColumns;
constexpr int fragmentDepth = TileMmaOp::fragmentDepth;
/// The elements of a fragment of C in each lane.
constexpr int laneSums = fragmentRows * fragmentColumns / warpSize;

using Numbers = SmallVector<Number>;

static Numbers getFragments(ValueRange values, Type element) {
  const size_t parts = isa<ComplexType>(element) ? 2 : 1;
  Numbers fragments;
  for (size_t first = 0; first < values.size(); first += parts)
    fragments.push_back(Number::fromParts(values.slice(first, parts)));
  return fragments;
}

static Number mma(Number a, Number b, Number c) {
  auto one = [](Value x, Value y, Value z) -> Value {
    return make<MmaOp>(x, y, z);
  };
  if (!a.im)
    return {one(a.re, b.re, c.re), {}};
  return {one(a.im, -b.im, one(a.re, b.re, c.re)),
          one(a.im, b.re, one(a.re, b.im, c.im))};
}

namespace {

/// A or B in shared memory. A place is a row of A or a column of B.
struct Image {
  /// This lane's element of the 8 places and 4 levels that start there.
  Number read(int place, int level) const {
    const Value mine = advance(data, element,
                               (laneId() & 3) * levelStride +
                                   ((laneId() >> 2) + first) * placeStride);
    Number x = Number::unpack(
        load(element, advance(mine, element,
                              level * levelStride + place * placeStride)));
    x = convert(x, getWideType(element));
    if (x.im)
      x.im = bitcast(bitcast(x.im, intType(64)) ^ (toI64(conjugate) << 63),
                     x.im.getType());
    return x;
  }

  Type element;
  Value data, first, placeStride, levelStride, conjugate;
};

/// The fragments of A and of B at one level.
struct Level {
  Numbers rows, columns;
};

/// This lane's sums in global memory.
class LaneSums {
public:
  template <typename Op>
  explicit LaneSums(Op op)
      : element(op.getElement()), rows(op.getRows()), columns(op.getColumns()),
        rowStride(op.getStrides().drop_back().back()),
        columnStride(op.getStrides().back()) {
    const ValueRange at = op.getAt();
    const Value row = at.drop_back().back() + toI64(laneId() >> 2);
    const Value column = at.back() + toI64(2 * (laneId() & 3));
    corner = View{element, op.getArray(), {}, op.getStrides()}.getElement(
        concat(at.drop_back(2), {row, column}));
    rowsLeft = toI32(clamp(op.getHeight() - row, 0, rows));
    columnsLeft = toI32(clamp(op.getWidth() - column, 0, columns));
  }

  /// Calls `visit` for each pair of adjacent columns, in the fragments' order,
  /// with its address and how many of the two lie inside the array.
  void forEachPair(function_ref<void(Value, Value)> visit) const {
    for (int row = 0; row < rows; row += fragmentRows)
      for (int j = 0; j < columns; j += fragmentColumns)
        for (const int i : {row, row + fragmentRows / 2})
          visit(advance(corner, element, i * rowStride + j * columnStride),
                select(i < rowsLeft, columnsLeft - j, 0));
  }

  Value getColumn(Value pair, int j) const {
    return advance(pair, element, j * columnStride);
  }

private:
  Type element;
  int rows, columns;
  Value rowStride, columnStride, corner, rowsLeft, columnsLeft;
};

} // namespace

static Values expand(LoadFragmentsOp op) {
  const LaneSums lane(op);
  auto read = [&] {
    // A load under a condition would hold up the next.
    Values loaded;
    lane.forEachPair([&](Value pair, Value inside) {
      for (const int j : {0, 1})
        loaded.push_back(
            load(op.getElement(),
                 select(j < inside, lane.getColumn(pair, j), op.getArray())));
    });
    const Type wide = getWideType(op.getElement());
    Values sums;
    for (size_t first = 0; first < loaded.size(); first += laneSums)
      for (const int part : llvm::seq(isa<ComplexType>(wide) ? 2 : 1))
        sums.push_back(makeVector(llvm::map_to_vector(
            ArrayRef(loaded).slice(first, laneSums), [&](Value x) {
              return op.getScale() *
                     convert(Number::unpack(x), wide).getParts()[part];
            })));
    return sums;
  };
  return ifElse(op.getEnable(), read,
                Values(op.getNumResults(), constant(op.getType(0), 0)));
}

static Values expand(StoreFragmentsOp op) {
  const LaneSums lane(op);
  Values results;
  for (const Number fragment : getFragments(op.getSums(), op.getElement()))
    for (const int index : llvm::seq(laneSums)) {
      const Number sum = fragment.map(
          [&](Value part) { return op.getScale() * extract(part, index); });
      results.push_back(convert(sum, op.getElement()).pack());
    }
  auto writeAll = [&](function_ref<void(ValueRange, Value, Value)> write) {
    ValueRange rest = results;
    lane.forEachPair([&](Value pair, Value inside) {
      write(rest.take_front(2), pair, inside);
      rest = rest.drop_front(2);
    });
  };
  auto together = [](ValueRange two, Value pair, Value inside) {
    ifThen(inside > 0, [&] { store(makeVector(two), pair); });
  };
  auto apart = [&](ValueRange two, Value pair, Value inside) {
    for (const int j : {0, 1})
      ifThen(j < inside, [&] { store(two[j], lane.getColumn(pair, j)); });
  };
  ifThen(
      isa<ComplexType>(op.getElement()) ? i1(false) : op.getPaired(),
      [&] { writeAll(together); }, [&] { writeAll(apart); });
  return {};
}

static Level readLevel(TileMmaOp op, int level) {
  const Image a{op.getElementA(),     op.getA(),
                op.getRow(),          op.getRowStride(),
                op.getDepthStrideA(), op.getConjugateA()};
  const Image b{op.getElementB(),     op.getB(),
                op.getColumn(),       op.getColumnStride(),
                op.getDepthStrideB(), op.getConjugateB()};
  const int rows = op.getRows(), columns = op.getColumns();
  Level fragments;
  for (int column = 0; column < columns; column += fragmentColumns)
    fragments.columns.push_back(b.read(column, level));
  for (int row = 0; row < rows; row += fragmentRows) {
    const Number upper = a.read(row, level);
    const Number lower = a.read(row + fragmentRows / 2, level);
    fragments.rows.push_back(
        {makeVector({upper.re, lower.re}),
         upper.im ? makeVector({upper.im, lower.im}) : Value()});
  }
  return fragments;
}

/// Each level is read while the one before is multiplied. After each row of
/// fragments, with the tensor cores busy, comes a part of every copy.
static Values expand(TileMmaOp op) {
  const int depth = op.getDepth();
  const int turns = depth / fragmentDepth * (op.getRows() / fragmentRows);
  int turn = 0;
  Numbers sums = getFragments(op.getAddends(), op.getElementA());
  Level ahead = readLevel(op, 0);
  for (int next = fragmentDepth; next <= depth; next += fragmentDepth) {
    const Level level = ahead;
    if (next < depth)
      ahead = readLevel(op, next);
    Number *sum = sums.begin();
    for (const Number row : level.rows) {
      for (const Number column : level.columns) {
        *sum = mma(row, column, *sum);
        ++sum;
      }
      for (Operation &copy : op.getMeanwhile().getOps())
        cast<TileCopyOp>(builder().clone(copy)).setPart({{turn, turns}});
      ++turn;
    }
  }
  Values results;
  for (const Number sum : sums)
    results.append(sum.getParts());
  return results;
}

namespace {
struct ExpandProducts : gems::impl::ExpandProductsBase<ExpandProducts> {
  void runOnOperation() override {
    getOperation().walk([](Operation *any) {
      TypeSwitch<Operation *>(any)
          .Case<LoadFragmentsOp, TileMmaOp, StoreFragmentsOp>([](auto op) {
            const Emitter emitter(op);
            op->replaceAllUsesWith(expand(op));
            op.erase();
          });
    });
  }
};
} // namespace
