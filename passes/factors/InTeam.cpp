#include "passes/factors/InTeam.h"

#include "dialect/Elements.h"
#include "passes/dense/Numbers.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace gems;

/// The columns of one gems.mma. A tile is two of them side by side.
constexpr int mmaColumns = 8, across = InTeam::tileSide / mmaColumns;

Value InTeam::fold(Reduction kind, Value length, Term term) {
  const Values mine =
      forEach({threadId() & (lanes - 1), toI32(length), lanes},
              {constant(real, kind == Reduction::Product)},
              [&](Value index, const Values &sofar) {
                return Values{joinTerm(kind, sofar[0], term(toI64(index)))};
              });
  return reduceLanes(kind, mine, lanes - 1)[0];
}

void InTeam::put(const Array &batch, Value i, Value j, Number x) const {
  store(convert(x, batch.element).pack(),
        batch.getElement(Values{current, i, j}));
}

void InTeam::multiplyTile(const Matrix &a, const Matrix &b,
                          const Matrix *addend, Value top, Value left,
                          int paddedSide, Store output) const {
  auto pad = [&](Value size) {
    return paddedSide ? padToSteps(size) : toI32(size);
  };
  const Value rows = pad(a.rows), columns = pad(b.columns);
  const Value depth = toI32(a.columns), whole = depth & -tileDepth;
  const Value group = laneId() / tileDepth, inGroup = laneId() % tileDepth;
  // Each gems.mma has four places.
  const Value firstRow = top + group, firstColumn = left + 2 * inGroup;
  auto down = [](int place) { return place % 4 / 2 * 8; };
  auto along = [](int place) { return place / 4 * mmaColumns + place % 2; };
  auto getRow = [&](int place) { return firstRow + down(place); };
  auto getColumn = [&](int place) { return firstColumn + along(place); };
  auto limit = [](Value index, Value size) {
    return toI64(min(index, size - 1));
  };
  auto getSums = [&](function_ref<Number(int)> get) {
    Numbers sums;
    for (const int first : llvm::seq(across))
      sums.push_back(makeVector(
          llvm::map_to_vector(llvm::seq(4 * first, 4 * first + 4), get)));
    return flatten(sums);
  };
  const Number zero = Number::of(a.element, 0);
  const Type wide = getWideType(a.element);
  auto convertAll = [](Values fragments, Type type) {
    for (Value &fragment : fragments)
      fragment = makeVector(llvm::map_to_vector(llvm::seq(4), [&](int place) {
        return convert(extract(fragment, place), getRealType(type));
      }));
    return fragments;
  };
  auto addLevels = [&](Value level, Value isInside, const Values &sofar) {
    auto fromA = [&](int place) {
      return convert(
          select(isInside, a(limit(getRow(place), rows), toI64(level)), zero),
          wide);
    };
    const Number ofA = makeVector(Numbers{fromA(0), fromA(2)});
    Numbers sums = unflatten(sofar, a.element);
    for (auto [number, sum] : llvm::enumerate(sums)) {
      const Value column = left + number * mmaColumns + group;
      const Number ofB = b(toI64(level), limit(column, columns));
      sum = mma(ofA, convert(select(isInside, ofB, zero), wide), sum);
    }
    return flatten(sums);
  };

  Values sums = getSums([&](int) { return zero; });
  if (addend) {
    auto getStart = [&] {
      return getSums([&](int place) {
        return (*addend)(limit(getRow(place), rows),
                         limit(getColumn(place), columns));
      });
    };
    sums = ifElse(addend->counts, getStart, sums);
  }
  // Written out, so that every address is a register and a constant.
  std::function<Values(int, const Values &)> addSteps =
      [&](int first, const Values &sofar) {
        const Values next = addLevels(first + inGroup, i1(true), sofar);
        const int end = first + tileDepth;
        return ifElse(
            end < paddedSide ? end < depth : i1(false),
            [&] { return addSteps(end, next); }, next);
      };
  auto onTensorCores = [&] {
    if (paddedSide)
      return convertAll(addSteps(0, convertAll(sums, wide)), a.element);
    const Values most =
        forEach({0, whole, tileDepth, 2}, convertAll(sums, wide),
                [&](Value start, const Values &sofar) {
                  return addLevels(start + inGroup, i1(true), sofar);
                });
    auto addRest = [&] {
      const Value level = whole + inGroup;
      return addLevels(min(level, depth - 1), level < depth, most);
    };
    return convertAll(ifElse(whole < depth, addRest, most), a.element);
  };
  auto addLevel = [&](Value level, const Values &sofar) {
    const Numbers before = unflatten(sofar, a.element);
    return getSums([&](int place) {
      return fma(a(limit(getRow(place), rows), toI64(level)),
                 b(toI64(level), limit(getColumn(place), columns)),
                 extract(before[place / 4], place % 4));
    });
  };
  auto addProduct = [&] {
    return ifElse(a.element == wide ? i1(true) : isFast, getTypes(sums),
                  onTensorCores,
                  [&] { return forEach({0, depth, 1, 2}, sums, addLevel); });
  };
  // Within the branch, LLVM drops the same test from each element.
  const Numbers totals =
      unflatten(ifElse(a.counts & b.counts, addProduct, sums), a.element);
  // As sums of i64, the places share their products with the strides.
  for (const int place : llvm::seq(4 * across))
    ifThen((getRow(place) < rows) &
               (paddedSide ? i1(true) : getColumn(place) < columns),
           [&] {
             output(toI64(firstRow) + down(place),
                    toI64(firstColumn) + along(place),
                    extract(totals[place / 4], place % 4));
           });
}

/// Moves the arithmetic on sizes and strides to the host, since each warp would
/// spend a third of its instructions on it.
static void hoistGeometry(gpu::LaunchOp launch) {
  launch.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
        isPure(op) && op->getResult(0).getType().isIntOrIndexOrFloat() &&
        !op->getResult(0).getType().isF64() &&
        llvm::none_of(op->getOperands(), [&](Value operand) {
          return launch.getBody().isAncestor(operand.getParentRegion());
        }))
      op->moveBefore(launch);
  });
}

void gems::launchTeams(LaunchShape shape, function_ref<void(Value)> body) {
  shape.betterArchitecture = 90;
  const Value isFast = hasFastF64();
  launch(shape, [&] { body(isFast); });
  hoistGeometry(cast<gpu::LaunchOp>(*std::prev(builder().getInsertionPoint())));
}
