// A warp's product of tiles: on the f64 tensor cores, or by plain arithmetic in
// f32. Lane 4·g + t holds these elements of the fragments of one gems.mma:
//
//   of A (16×4)   (g, t) and (g + 8, t)
//   of B (4×8)    (t, g)
//   of C (16×8)   (g, 2·t) and (g, 2·t + 1), then the same in row g + 8
#include "dialect/Elements.h"
#include "passes/Passes.h"
#include "passes/dense/Array.h"
#include "passes/dense/Numbers.h"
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

namespace {

/// A or B in shared memory. A place is a row of A or a column of B.
struct Image {
  /// This lane's element of the 8 places and 4 levels that start there.
  Number read(int place, int level) const {
    const Value mine = advance(data, element,
                               (laneId() & 3) * levelStride +
                                   ((laneId() >> 2) + first) * placeStride);
    const Number x = Number::unpack(
        load(element, advance(mine, element,
                              level * levelStride + place * placeStride)));
    return widen(x);
  }

  Number widen(Number x) const {
    x = convert(x, sum);
    if (x.im) {
      const unsigned width = sum.getIntOrFloatBitWidth();
      const Value sign = convert(conjugate, intType(width)) << (width - 1);
      x.im = bitcast(bitcast(x.im, sign.getType()) ^ sign, sum);
    }
    return x;
  }

  /// The parts of so many adjacent elements, by aligned vectors.
  Values readRun(Value from, int count) const {
    const Type part = getRealType(element);
    const int64_t parts = int64_t{count} * countParts(element);
    const auto type = VectorType::get(
        {std::min(parts, vectorBytes / getByteSize(part))}, part);
    Values all;
    for (const int64_t number : llvm::seq(parts / type.getNumElements())) {
      const Value vector = load(type, advance(from, type, number));
      for (const int64_t index : llvm::seq(type.getNumElements()))
        all.push_back(extract(vector, index));
    }
    return all;
  }

  /// 4 levels of each of this lane's places in turn. Of every 8 of the warp's
  /// `places`, the lane has `adjacent` from `own` on.
  Numbers readPlaces(Value own, int adjacent, int places, int level) const {
    const int parts = countParts(element);
    const Value start = advance(
        data, element, (first + own) * placeStride + level * levelStride);
    auto alongDepth = [&] {
      Values all;
      for (int place = 0; place < places; place += fragmentColumns)
        for (const int next : llvm::seq(adjacent))
          all.append(
              readRun(advance(start, element, (place + next) * placeStride),
                      fragmentDepth));
      return all;
    };
    auto alongPlaces = [&] {
      Values all;
      for (int place = 0; place < places; place += fragmentColumns) {
        const auto runs =
            llvm::map_to_vector(llvm::seq(fragmentDepth), [&](int step) {
              return readRun(
                  advance(advance(start, element, step * levelStride), element,
                          place),
                  adjacent);
            });
        for (const int next : llvm::seq(adjacent))
          for (const Values &run : runs)
            llvm::append_range(
                all, ArrayRef(run).slice(size_t{1} * next * parts, parts));
      }
      return all;
    };
    const SmallVector<Type> types(size_t{1} * places / fragmentColumns *
                                      adjacent * fragmentDepth * parts,
                                  getRealType(element));
    return llvm::map_to_vector(
        unflatten(ifElse(eq(levelStride, 1), types, alongDepth, alongPlaces),
                  element),
        [&](Number x) { return widen(x); });
  }

  /// `sum` is real.
  Type element, sum;
  Value data, first, placeStride, levelStride, conjugate;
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
    const Type sum = op.getScale().getType();
    Values sums;
    for (size_t first = 0; first < loaded.size(); first += laneSums)
      for (const int part : llvm::seq(countParts(op.getElement())))
        sums.push_back(makeVector(llvm::map_to_vector(
            ArrayRef(loaded).slice(first, laneSums), [&](Value x) {
              return op.getScale() *
                     convert(Number::unpack(x), sum).getParts()[part];
            })));
    return sums;
  };
  return ifElse(op.getEnable(), read,
                Values(op.getNumResults(), constant(op.getType(0), 0)));
}

static Values expand(StoreFragmentsOp op) {
  const LaneSums lane(op);
  Values results;
  for (const Number fragment : unflatten(op.getSums(), op.getElement()))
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

static Type getSumType(TileMmaOp op) {
  return op.getOwed().getType().getElementType();
}

static std::pair<Image, Image> getImages(TileMmaOp op) {
  return {{op.getElementA(), getSumType(op), op.getA(), op.getRow(),
           op.getRowStride(), op.getDepthStrideA(), op.getConjugateA()},
          {op.getElementB(), getSumType(op), op.getB(), op.getColumn(),
           op.getColumnStride(), op.getDepthStrideB(), op.getConjugateB()}};
}

static void copyMeanwhile(TileMmaOp op, int part, int parts) {
  for (Operation &copy : op.getMeanwhile().getOps())
    cast<TileCopyOp>(builder().clone(copy)).setPart({{part, parts}});
}

/// Each lane reads all that its own sums need.
static Values expandInF32(TileMmaOp op) {
  const auto [a, b] = getImages(op);
  const int rows = op.getRows(), columns = op.getColumns();
  const int rounds = static_cast<int>(op.getDepth()) / fragmentDepth;
  Numbers sums = unflatten(op.getAddends(), op.getElementA());
  for (const int round : llvm::seq(rounds)) {
    const int level = round * fragmentDepth;
    const Numbers ofA = a.readPlaces(laneId() >> 2, 1, rows, level);
    const Numbers ofB = b.readPlaces(2 * (laneId() & 3), 2, columns, level);
    copyMeanwhile(op, round, rounds);
    for (auto [number, fragment] : llvm::enumerate(sums)) {
      const size_t across = columns / fragmentColumns;
      Numbers own;
      for (const int place : llvm::seq(laneSums)) {
        const size_t i = number / across * 2 + place / 2,
                     j = number % across * 2 + place % 2;
        own.push_back(extract(fragment, place));
        for (const int step : llvm::seq(fragmentDepth))
          own.back() = fma(ofA[i * fragmentDepth + step],
                           ofB[j * fragmentDepth + step], own.back());
      }
      fragment = makeVector(own);
    }
  }
  return concat(flatten(sums), op.getOwed());
}

/// The lane's elements of so many levels from `first` on. For every 4 levels,
/// they are those of each 8 rows of A, and then of each 8 columns of B.
static Numbers readLevels(TileMmaOp op, int first, int count) {
  const auto [a, b] = getImages(op);
  const int rows = op.getRows(), columns = op.getColumns();
  Numbers elements;
  for (int level = first; level < first + count; level += fragmentDepth) {
    for (int row = 0; row < rows; row += fragmentColumns)
      elements.push_back(a.read(row, level));
    for (int column = 0; column < columns; column += fragmentColumns)
      elements.push_back(b.read(column, level));
  }
  return elements;
}

/// Levels are read while those before are multiplied. After each row of
/// fragments, with the tensor cores busy, comes a part of every copy.
static Values expand(TileMmaOp op) {
  if (getSumType(op).isF32())
    return expandInF32(op);
  const Type element = op.getElementA();
  const int rows = op.getRows() / fragmentRows;
  const int columns = op.getColumns() / fragmentColumns;
  const int perLevel = 2 * rows + columns, depth = op.getDepth();
  Numbers owed = unflatten(
      llvm::map_to_vector(llvm::seq(op.getOwed().getType().getNumElements()),
                          [&](int64_t i) { return extract(op.getOwed(), i); }),
      element);
  const int step = static_cast<int>(owed.size()) / perLevel * fragmentDepth;
  const int rounds = std::max(depth / step, 1);
  Numbers sums = unflatten(op.getAddends(), element);
  for (const int round : llvm::seq(rounds)) {
    Numbers ahead = depth > 0 ? readLevels(op, round * step, step) : owed;
    for (const int row : llvm::seq(rows)) {
      for (const int column : llvm::seq(columns))
        for (ArrayRef level = owed; !level.empty();
             level = level.drop_front(perLevel)) {
          Number &sum = sums[row * columns + column];
          sum = mma(makeVector(level.slice(size_t{2} * row, 2)),
                    level[2 * rows + column], sum);
        }
      copyMeanwhile(op, round * rows + row, rounds * rows);
    }
    owed = std::move(ahead);
  }
  return concat(flatten(sums), makeVector(flatten(owed)));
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
