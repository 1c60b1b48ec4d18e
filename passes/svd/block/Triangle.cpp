// Cholesky QR, repeated for as long as each matrix needs it.
//
// A pass finds QᴴQ + shift = Rᴴ · R and X = R⁻¹, and rewrites A = Q · B as
// (Q · X) · (R · B). The last Q · X is never formed: X joins B's left factor.
//
// Types narrower than f64 take the guard and the two passes of CholeskyQr.cpp.
// f64 goes on until Q is nearly orthonormal. It has no bits to spare for the
// errors of an ill-conditioned X, so the product is then corrected once by its
// residual: the shift keeps the condition number so far under 1/√eps that the
// second errors vanish.
#include "passes/svd/block/Triangle.h"

#include "dialect/Elements.h"
#include "passes/dense/BlockCholesky.h"
#include "passes/dense/Numbers.h"
#include "passes/emit/Launch.h"
#include "passes/svd/tall/Tall.h"

using namespace mlir;

namespace gems {

constexpr int tile = Padded::tile, cell = Padded::cell;
/// Each shifted pass gains about 6 decades, and the noise lies 16 down.
constexpr int mostPasses = 6;
/// In f64, X needs no correction while ‖R‖ · ‖X‖ / n, in the Frobenius norm,
/// is below this.
constexpr double mostPlainCondition = 3;
/// A matrix whose largest element has an exponent within this is not scaled.
constexpr int mostPlainExponent = 20;

namespace {
/// The f64 that the threads share.
enum Fact : uint8_t { Top, Trace, Deviation, InverseSquares, Facts };
} // namespace

BlockTriangle::BlockTriangle(const TallSvd &svd, const BlockTeam &team)
    : svd(svd), team(team), compute(getComputeType(svd.a.element)),
      wide(getWideType(compute)), m(toI32(svd.m)), n(toI32(svd.n)),
      height(roundUp(m, tile)), width(roundUp(n, tile)), byCells(width / cell),
      repeats(compute == wide || !svd.factors.empty()),
      bases(Array::reserve(
          compute, {svd.batch, i64(1 + repeats), toI64(height * width)})),
      factors(Array::reserve(wide, {svd.batch, i64(2), toI64(width * width)})),
      squares(Array::reserve(compute, {svd.batch, toI64(width), toI64(width)})
                  .slice(1, 0, svd.n)
                  .slice(2, 0, svd.n)),
      shift(getShift(builder().getF64Type(), svd.n,
                     ProductTerms::piece + svd.m / ProductTerms::piece)) {
  requireReducible(svd, 2);
  make<RequireOp>(svd.m <= mostRows);
}

TallSvd::Factor BlockTriangle::getLeft() const {
  return {squares.slice(2, 0, svd.factors[0].vectors.sizes[2]), i1(false)};
}

Value BlockTriangle::getSharedBytes() const {
  return Facts * sizeof(double) + BlockCholesky::countBytes(wide, svd.n);
}

Value BlockTriangle::getWorkspaceBytes() const {
  Value bytes = i64(0);
  for (const Array *array : {&bases, &factors, &squares})
    bytes = bytes + svd.batch * array->strides[0] * getByteSize(array->element);
  return bytes;
}

Value BlockTriangle::Reduced::restore(Value value) const {
  return unit * (excess ? sqrt(maximum(fma(value, value, -excess), 0)) : value);
}

/// The arrays of one matrix.
class TrianglePasses {
public:
  TrianglePasses(const BlockTriangle &host, Value number);
  BlockTriangle::Reduced reduce() const;
  void writeLeft(Value last) const;

private:
  Padded getQ(Value pass) const;
  Value get(Fact fact) const { return facts({int{fact}}); }
  /// Replaces each element of the first Q. `read` takes a row and a column, and
  /// may give any number for the padding. Gives the thread's largest exponent.
  Value fillFirst(function_ref<Number(Value, Value)> read) const;
  Value copyIn() const;
  void addUp(Fact fact, function_ref<Value(Value, Value)> term) const;
  void findGram(Value pass) const;
  void addShift(Value pass) const;
  void absorb(Value pass) const;
  void whiten(Value pass, Value corrects) const;
  Value takePass(Value pass) const;

  const BlockTriangle &host;
  const BlockTeam &team;
  const Value number, m, n, width, columns;
  const Type f64;
  const bool isWide, repeats;
  const Padded r, inverse, b;
  /// In shared memory. `scratch` has room for an f64 for each column or warp.
  const Array facts;
  const Value scratch;
};

static Padded getInCells(const View &all, const Values &at, Value width) {
  return Padded::inCells(all.element, all.getElement(at), width);
}

static Array getList(Type element, Value address, Value length) {
  return Array({element, address, {length}, {i64(1)}});
}

TrianglePasses::TrianglePasses(const BlockTriangle &host, Value number)
    : host(host), team(host.team), number(number), m(host.m), n(host.n),
      width(host.width), columns(host.svd.n), f64(builder().getF64Type()),
      isWide(host.compute == host.wide), repeats(host.repeats),
      r(getInCells(host.factors, {number, i64(0)}, width)),
      inverse(getInCells(host.factors, {number, i64(1)}, width)),
      b(Padded::inRows(host.compute, host.squares.getElement(number), width)),
      facts(getList(f64, getShared(i32(0)), i64(Facts))),
      scratch(getShared(i32(Facts * sizeof(double)))) {}

Padded TrianglePasses::getQ(Value pass) const {
  return getInCells(host.bases, {number, toI64(pass & 1)}, width);
}

Value TrianglePasses::fillFirst(function_ref<Number(Value, Value)> read) const {
  constexpr int inFlight = 8;
  const FloatFormat format(getRealType(host.compute));
  const Value count = host.height * width, threads = team.threads;
  const Value first = getQ(i32(0)).address;
  auto fillSome = [&](Value start, Values top) {
    const Numbers all = llvm::map_to_vector(llvm::seq(inFlight), [&](int next) {
      const auto [down, across] =
          host.byCells((start + next * threads) / (cell * cell));
      const Value i = down * cell + laneId() / cell % cell,
                  j = across * cell + laneId() % cell;
      return select((i < m) & (j < n),
                    convert(read(min(i, m - 1), min(j, n - 1)), host.compute),
                    Number::of(host.compute, 0));
    });
    for (auto [next, x] : llvm::enumerate(all)) {
      const Value at = start + next * threads;
      ifThen(at < count,
             [&, x = x] { store(x.pack(), advance(first, host.compute, at)); });
      for (const Value part : x.getParts())
        top[0] = max(top[0], format.getExponent(part));
    }
    return top;
  };
  const Value top =
      forEach({threadId(), count, inFlight * threads}, {i32(0)}, fillSome)[0];
  team.sync();
  return top;
}

/// Gives the power of two that A was divided by. Zeros stand in for a matrix
/// that is not finite.
Value TrianglePasses::copyIn() const {
  const View a = host.svd.a.pick(0, number);
  const Value own = fillFirst([&](Value i, Value j) {
    return Number::unpack(load(a.element, a.getElement({i, j})));
  });
  const Type word = intType(32);
  const Value ofWarp = reduceLanes(Reduction::Max, {own}, i32(warpSize - 1))[0];
  ifThen(eq(laneId(), 0),
         [&] { store(ofWarp, advance(scratch, word, team.getWarp())); });
  team.sync();
  const Value field = forEach(
      {0, team.warps, 1, 4}, {i32(0)}, [&](Value warp, const Values &top) {
        return Values{max(top[0], load(word, advance(scratch, word, warp)))};
      })[0];

  const FloatFormat format(getRealType(host.compute));
  const Unit unit(format, field);
  const Value isFar = abs(field - format.bias) > mostPlainExponent;
  ifThen(isFar, [&] {
    const Padded q = getQ(i32(0));
    fillFirst([&](Value i, Value j) {
      return select(eq(unit.unit, unit.unit),
                    convert(unit.reciprocal, f64) * q.get(i, j),
                    Number::of(host.wide, 0));
    });
  });
  return convert(select(isFar, unit.unit, 1), f64);
}

/// Over the rows i ≤ j of each column j.
void TrianglePasses::addUp(Fact fact,
                           function_ref<Value(Value, Value)> term) const {
  const Array sums = getList(f64, scratch, columns);
  parallelWithLanes("columns", {columns}, i64(4), [&](const Values &at) {
    sums.set({at[0]}, gems::reduce(Reduction::Sum, at[0] + 1, [&](Value i) {
               return term(toI32(i), toI32(at[0]));
             }));
  });
  parallelWithLanes("total", {i64(1)}, i64(warpSize), [&](const Values &) {
    facts.set({int{fact}}, gems::reduce(Reduction::Sum, columns,
                                        [&](Value j) { return sums({j}); }));
  });
}

void TrianglePasses::findGram(Value pass) const {
  const Padded q = getQ(pass);
  multiplyInBlock(
      team, n, n,
      [&](Value row, Value column) -> ProductTerms {
        return {q.from(0, row).adjoint(), q.from(0, column),
                select(row <= column, host.height, 0)};
      },
      [&](Value i, Value j, Number sum) { r.set(i, j, sum); });
  parallelWithLanes("diagonal", {i64(1)}, i64(warpSize), [&](const Values &) {
    auto getSquare = [&](Value j) { return r.get(toI32(j), toI32(j)).re; };
    ifThen(eq(pass, 0), [&] {
      facts.set({int{Top}}, gems::reduce(Reduction::Max, columns, getSquare));
    });
    if (isWide)
      facts.set({int{Trace}}, gems::reduce(Reduction::Sum, columns, getSquare));
  });
}

/// The first shift follows the longest column, and later ones each column.
void TrianglePasses::addShift(Value pass) const {
  const Value j = threadId();
  ifThen(j < n, [&] {
    Number square = r.get(j, j);
    square.re = fma(select(eq(pass, 0), getDivisor(get(Top)), square.re),
                    host.shift, square.re);
    r.set(j, j, square);
  });
}

/// Sets B to R · B. The product waits where the next Q will go.
void TrianglePasses::absorb(Value pass) const {
  const Padded spare = getQ(pass + 1);
  const Value isLater = repeats ? pass > 0 : i1(false);
  ifThen(isLater, [&] {
    multiplyInBlock(
        team, n, n,
        [&](Value row, Value column) -> ProductTerms {
          return {r.from(row, row), b.from(row, column), column + tile - row};
        },
        [&](Value i, Value j, Number sum) { spare.set(i, j, sum); });
  });
  const Number zero = Number::of(host.wide, 0);
  auto copy = [&](const Padded &from) {
    const Value thread = threadId();
    forEach({thread, width * width / tile, team.threads}, [&](Value at) {
      const Value j = at % width, top = at / width * tile;
      const Padded strip = from.from(top, j);
      const Numbers all = llvm::map_to_vector(
          llvm::seq(tile), [&](int i) { return strip.get(i, 0); });
      for (auto [i, x] : llvm::enumerate(all))
        b.from(top, j).set(i32(i), i32(0), select(top + i <= j, x, zero));
    });
  };
  if (isWide)
    copy(select(isLater, spare, r));
  else
    ifThen(isLater, [&] { copy(spare); }, [&] { copy(r); });
  team.sync();
}

/// Writes the next Q. A correction leaves the residual in this one, and adds
/// its product with X to the next.
void TrianglePasses::whiten(Value pass, Value corrects) const {
  forEach({0, select(corrects, i32(3), 1)}, [&](Value step) {
    const Value isResidual = isWide ? eq(step, 1) : i1(false);
    const Padded from = getQ(pass + toI32(isResidual)),
                 to = getQ(pass + toI32(~isResidual));
    multiplyInBlock(
        team, m, n,
        [&](Value row, Value column) -> ProductTerms {
          const Padded by = select(isResidual, r, inverse.adjoint());
          return {from.from(row, 0), by.from(0, column), column + tile};
        },
        [&](Value i, Value j, Number sum) {
          if (isWide)
            sum = Number::fromParts(ifElse(
                step > 0,
                [&] {
                  return (to.get(i, j) + select(isResidual, -sum, sum))
                      .getParts();
                },
                sum.getParts()));
          to.set(i, j, sum);
        });
  });
}

/// Gives whether another must follow.
Value TrianglePasses::takePass(Value pass) const {
  findGram(pass);
  Value isLast = pass > 0;
  if (isWide) {
    // This keeps the squared condition number below mostWideRatio.
    constexpr double mostDeviation = (mostWideRatio - 1) / (mostWideRatio + 1);
    addUp(Deviation, [&](Value i, Value j) {
      Number x = r.get(i, j);
      x.re = x.re - convert(eq(i, j), f64);
      return select(eq(i, j), 1, constant(f64, 2)) * squaredAbs(x);
    });
    isLast = (get(Deviation) < mostDeviation * mostDeviation) |
             eq(pass, mostPasses - 1);
  }
  ifThen(~isLast, [&] { addShift(pass); });
  team.sync();
  BlockCholesky{team, n, r, inverse, scratch}.factorize();
  absorb(pass);
  if (!repeats)
    return i1(false);

  auto goOn = [&] {
    addUp(InverseSquares,
          [&](Value i, Value j) { return squaredAbs(inverse.get(j, i)); });
    const Value top = getDivisor(get(Top)), squares = get(InverseSquares);
    const Value most = mostPlainCondition * toReal(columns);
    const Value isHard = isWide ? getDivisor(get(Trace)) * squares > most * most
                                : isTooShifted(host.compute, columns,
                                               host.shift * top * squares);
    ifThen(isHard & eq(pass, 0), [&] {
      const Padded q = getQ(pass);
      const Value length = findRoot(top);
      fillFirst([&](Value i, Value j) {
        Number x = q.get(i, j);
        x.re = fma(
            getNoise(getNoiseBound(x.re.getType(), host.compute, host.svd.m),
                     host.svd.m, toI64(i), toI64(j)),
            length, x.re);
        return x;
      });
    });
    const Value goesOn = isWide ? i1(true) : isHard;
    ifThen(goesOn, [&] { whiten(pass, isWide ? isHard : i1(false)); });
    return Values{goesOn};
  };
  return ifElse(~isLast, goOn, {i1(false)})[0];
}

BlockTriangle::Reduced TrianglePasses::reduce() const {
  const Value unit = copyIn();
  const Value last = doWhile({i32(0)}, [&](const Values &pass) {
    // The vote tells ptxas that this loop keeps a warp together.
    const Value again = make<AnyOp>(takePass(pass[0]));
    return std::pair(again, Values{pass[0] + toI32(again)});
  })[0];
  const Value top = get(Top);
  team.sync();
  // The shift adds to each squared value, so values alone need no guard.
  return {select(eq(top, 0), 0 * unit, unit),
          repeats ? Value() : host.shift * getDivisor(top), last};
}

void TrianglePasses::writeLeft(Value last) const {
  // X · U takes the place of R.
  multiplyInBlock(
      team, n, n,
      [&](Value row, Value column) -> ProductTerms {
        return {inverse.adjoint().from(row, row), b.from(row, column),
                width - row};
      },
      [&](Value i, Value j, Number sum) { r.set(i, j, sum); });
  const TallSvd::Factor &left = host.svd.factors[0];
  const View u = left.vectors.pick(0, number);
  const Padded q = getQ(last);
  multiplyInBlock(
      team, m, n,
      [&](Value row, Value column) -> ProductTerms {
        return {q.from(row, 0), r.from(0, column), width};
      },
      [&](Value i, Value j, Number sum) {
        ifThen((i < m) & (j < n), [&] {
          store(narrowForStore(sum, u.element, left.conjugate),
                u.getElement({i, j}));
        });
      });
}

BlockTriangle::Reduced BlockTriangle::reduce(Value number) const {
  return TrianglePasses(*this, number).reduce();
}

void BlockTriangle::writeLeft(Value number, Value last) const {
  ifThen(svd.factors[0].vectors.sizes[2] > 0, [&] {
    team.sync();
    TrianglePasses(*this, number).writeLeft(last);
  });
}

} // namespace gems
