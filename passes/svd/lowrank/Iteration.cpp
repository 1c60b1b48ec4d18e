// Subspace iteration: Q becomes an orthonormal basis of Aᴴ · A · Q.
//
// After some steps (AᴴA)ˢ · Ω = Q · T, with T the product of their triangles.
// The last diagonal elements of T, over those at the rank, are about the angle
// by which Q misses the wanted vectors. That decides when to stop. It is only
// an estimate: a wrong one costs the certificate, and so time.
//
// For a narrow block a pass over A costs far more than a triangle, so its first
// step is only the second half of one.
//
// A basis needs few digits, so in f32 the steps round A to f16 for as long as
// the angle that this leaves is small enough.
#include "dialect/Elements.h"
#include "passes/dense/BlockedCholesky.h"
#include "passes/dense/Pieces.h"
#include "passes/svd/lowrank/Search.h"
#include "passes/svd/tall/Tall.h"

using namespace mlir;
using namespace gems;

namespace {

/// The host launches them all, so each costs an easy matrix some time too.
constexpr int mostSteps = 8;
constexpr int mostHalfwayWidth = 128;
/// Until then, the diagonal may say more of rounding errors than of A.
constexpr int leastStepsToFail = 3;
/// The angle to stop at, and that at which a certificate is still likely, in
/// units of the one that would use up all the slack.
constexpr double safeAngle = 0.9, riskyAngle = 1.75;
/// A little over the typical relative error of rounding to f16.
constexpr double coarseError = 0x1p-12;

/// One way to be certified, as a step leaves it.
struct Outlook {
  Value angle, rate, allowed;

  Value isReachable(Value steps) const {
    Value last = angle;
    for (const int step : llvm::seq(mostSteps))
      last = last * select(step < steps, rate, 1);
    return last <= riskyAngle * allowed;
  }
  Value isReached(Value stepsLeft) const {
    return angle <=
           select(stepsLeft > 0, safeAngle * allowed, riskyAngle * allowed);
  }
};

class Iteration {
public:
  explicit Iteration(const Search &search);
  void emit(const Array &basis) const;

private:
  void orthonormalize(const Array &from, const Array &to, Value shift) const;
  Value getDiagonal(Value matrix, Value j, Value isHalf) const;
  void judge(Value step, AskForMore askForMore) const;
  void keep(Value step, const Array &basis) const;
  void repair(const Array &basis) const;

  const Search &search;
  const Value batch, n, width, startsHalfway;
  const Type f64, real;
  const Array q, z;
  const Value shift;
  const BlockedCholesky cholesky;
  /// Of the first of a step's two triangles, where it takes two.
  const Array diagonal;
  /// Without a gap and with one, and the last step that a matrix took.
  const Array angles, steps;
  /// Whether a matrix's next step is coarse, and whether its basis is skew.
  const Array areCoarse, areSkew;
};

Iteration::Iteration(const Search &search)
    : search(search), batch(search.batch), n(search.n), width(search.width),
      startsHalfway(width <= mostHalfwayWidth), f64(builder().getF64Type()),
      real(getRealType(getWorkType(search.a.element))),
      q(search.reserveBlock(n, width)), z(search.reserveBlock(n, width)),
      shift(getShift(real, q)), cholesky(getWorkType(q.element), batch, width),
      diagonal(Array::reserve(f64, {batch, width})),
      angles(Array::reserve(f64, {batch, i64(2)})),
      steps(Array::reserve(intType(32), {batch})),
      areCoarse(Array::reserve(intType(32), {batch})),
      areSkew(Array::reserve(intType(32), {batch})) {}

/// The shift is relative to each column, so graded ones lose nothing.
void Iteration::orthonormalize(const Array &from, const Array &to,
                               Value shift) const {
  const double forZeroColumns = real.isF32() ? 0x1p-110 : 0x1p-400;
  const Array gram = cholesky.getInput(), inverse = cholesky.getInverse();
  const Matmul product;
  multiplyInPieces(product, from, from, gram, getPieceRows(from));
  parallel("shift_diagonal", gram.sizes, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2];
    ifThen(eq(i, j), [&] {
      const Value square = gram.get({b, j, j}).re;
      gram.set({b, j, j}, fma(square, shift, square) + forZeroColumns);
    });
    inverse.set({b, i, j}, convert(eq(i, j), real));
  });
  cholesky.factorize(product);
  product(from, inverse, to);
}

/// Tends to the square of singular value j.
Value Iteration::getDiagonal(Value matrix, Value j, Value isHalf) const {
  const Value last = convert(cholesky.getFactor(matrix, j, j).re, f64);
  const Value gain =
      search.hasSpareBits() ? last : last * diagonal({matrix, j});
  return select(isHalf, gain * gain, gain);
}

/// NaN reaches nothing, so a matrix that is not finite fails.
void Iteration::judge(Value step, AskForMore askForMore) const {
  parallel("settle", {batch}, 1, [&](const Values &at) {
    const Value b = at[0], isFirst = eq(step, 0);
    const Value isHalf = isFirst & startsHalfway;
    // A single element varies too much with the start.
    auto estimateValue = [&](Value from, int count) {
      const Value squares = reduce(Reduction::Sum, i64(count), [&](Value j) {
        const Value element = getDiagonal(b, from + j, isHalf);
        return element * element;
      });
      return sqrt(sqrt(squares / count));
    };
    const Value tail = estimateValue(width - 8, 8);
    const Value next = estimateValue(search.rank, 4);
    const Value last = sqrt(getDiagonal(b, search.rank - 1, isHalf));
    const Value first = sqrt(getDiagonal(b, i64(0), isHalf));
    const Value slack = search.getSlack(first, next);
    const Value blur = coarseError * first, wasCoarse = ne(areCoarse({b}), 0);
    auto foresee = [&](int way, Value value, Value room) {
      const Value ratio = tail / maximum(value, tail), rate = ratio * ratio;
      const Value angle =
          select(isFirst, 1, angles({b, way})) * select(isHalf, ratio, rate);
      return Outlook{maximum(angle, select(wasCoarse, blur / value, 0)), rate,
                     sqrt(room) / value};
    };
    const Outlook plain = foresee(0, next + slack, slack * (next + slack));
    const Outlook atGap = foresee(1, last, getRoomAtGap(last, next, slack));

    const Value left = mostSteps - 1 - step, hasGap = last >= 2 * next;
    const Value hasHope = (step + 1 < leastStepsToFail) |
                          plain.isReachable(left) |
                          (hasGap & atGap.isReachable(left));
    const Value state =
        select(plain.isReached(left), int{Settled},
               select(hasGap & atGap.isReached(left), int{SettledAtGap},
                      select(hasHope, i32(Iterating), int{Failed})));
    ifThen(isFirst | search.has(b, Iterating), [&] {
      angles.set({b, 0}, plain.angle);
      angles.set({b, 1}, atGap.angle);
      steps.set({b}, toI32(step));
      const Value room =
          select(hasGap, last * atGap.allowed, (next + slack) * plain.allowed);
      areCoarse.set({b}, toI32(wasCoarse & (blur <= safeAngle * room)));
      search.progress.set({b}, state);
      ifThen(eq(state, int{Iterating}), askForMore);
    });
  });
}

/// A matrix that has stopped goes through its neighbours' steps in vain.
/// Without a `step`, each has taken the last.
void Iteration::keep(Value step, const Array &basis) const {
  parallel("keep_basis", q.sizes, 1, [&](const Values &at) {
    const Value b = at[0], i = at[1], j = at[2];
    ifThen(step ? eq(steps({b}), toI32(step)) : i1(true),
           [&] { basis.set({b, i, j}, q.get({b, i, j})); });
  });
}

/// Past A's rank the shift has left short columns. Noise makes them
/// independent, and further shifted passes bring that to full length.
void Iteration::repair(const Array &basis) const {
  const double eps = FloatFormat(getRealType(q.element)).epsilon;
  const Value noise = 6 * eps / sqrt(toReal(n));
  parallel("add_noise", q.sizes, 1, [&](const Values &at) {
    const Value b = at[0], i = at[1], j = at[2];
    z.set({b, i, j}, convert(basis.get({b, i, j}), f64) +
                         noise * search.draw(Stream::Noise, i, j));
  });
  const int last = search.hasSpareBits() ? 1 : getMostPasses(real) - 2;
  forEach({0, i64(last + 1)}, [&](Value pass) {
    const Value isEven = eq(pass % 2, 0);
    orthonormalize(select(isEven, z, q), select(isEven, q, z),
                   select(eq(pass, last), 0, shift));
  });
  parallel("repair_basis", q.sizes, 1, [&](const Values &at) {
    const Value b = at[0], i = at[1], j = at[2];
    ifThen(ne(areSkew({b}), 0),
           [&] { basis.set({b, i, j}, (last % 2 ? z : q).get({b, i, j})); });
  });
  measureGram(basis, 1, [&](Value b, Value, Value error) {
    ifThen(~(error <= search.getHalfBound()),
           [&] { search.progress.set({b}, i32(Failed)); });
  });
}

void Iteration::emit(const Array &basis) const {
  const Array isAnySkew = Array::reserve(intType(32), {i64(1)});
  const Array y = search.reserveBlock(search.m, width);
  const Array start = select(startsHalfway, y, q);
  const Value scale = 1 / sqrt(toReal(start.sizes[1]));
  parallel("start_basis", start.sizes, 1, [&](const Values &at) {
    start.set({at[0], at[1], at[2]},
              scale * search.draw(Stream::Start, at[1], at[2]));
    ifThen(eq(at[1] | at[2], 0), [&] {
      areCoarse.set({at[0]}, i32(search.isReadInPlace()));
      areSkew.set({at[0]}, i32(!search.hasSpareBits()));
      isAnySkew.set({0}, i32(0));
    });
  });
  Search::Input ofQ = Search::getUnitInput();
  ofQ.areCoarse = areCoarse.address;
  Search::Input ofY = ofQ;
  ofY.most = 2 * sqrt(toReal(n));
  repeat(mostSteps, [&](Value step, AskForMore askForMore) {
    ifThen((step > 0) | ~startsHalfway, [&] { search.apply(q, y, ofQ); });
    // Without spare bits, one pass would resolve values only down to the
    // shift's root.
    search.applyAdjoint(y, search.hasSpareBits() ? z : q, ofY);
    if (!search.hasSpareBits()) {
      orthonormalize(q, z, shift);
      parallel("diagonal", diagonal.sizes, 1, [&](const Values &at) {
        diagonal.set({at[0], at[1]},
                     cholesky.getFactor(at[0], at[1], at[1]).re);
      });
    }
    orthonormalize(z, q, shift);
    judge(step, askForMore);
    ifThen(batch > 1, [&] { keep(step, basis); });
  });
  ifThen(batch <= 1, [&] { keep(Value(), basis); });

  // Without spare bits the shift is always too large a share of a column.
  if (!search.hasSpareBits())
    return repair(basis);
  const double allowed = 16 * FloatFormat(getRealType(q.element)).epsilon;
  measureGram(basis, 1, [&](Value b, Value, Value error) {
    ifThen(~(error <= allowed), [&] {
      areSkew.set({b}, i32(1));
      isAnySkew.set({0}, i32(1));
    });
  });
  phase(isAnySkew.address, [&] { repair(basis); });
}

} // namespace

void gems::iterate(const Search &search, const Array &basis) {
  phase([&] { Iteration(search).emit(basis); });
}
