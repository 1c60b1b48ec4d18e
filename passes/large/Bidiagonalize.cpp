// The distribution of gems.bidiagonalize: one kernel, in which a team of blocks
// takes a matrix and meets at a barrier after each reflector.
//
// Step p reflects the columns of A if p is even, and of Aᵀ if it is odd.
// Holding both makes the two kinds of step one, with every access along a
// column. A warp takes a column c and in one pass
//  - subtracts what the two steps before owe it, u₂ · y₂[c] + y₁ · u₁[c];
//  - takes its product with this step's vector u, and u's own norm;
//  - gives y[c], which is what this step owes it, and element c of the next u.
// Each u is a column as it stands, so no step waits for a norm before it
// starts.
#include "dialect/Elements.h"
#include "passes/emit/Launch.h"
#include "passes/large/Large.h"

using namespace mlir;
using namespace gems;

namespace {

/// The u and y of this many steps are kept.
constexpr int history = 4;
/// A team's counter has a cache line to itself.
constexpr int counterWords = 32;
/// Up to here one block is done before several could meet.
constexpr int64_t mostLoneBytes = int64_t{48} * 1024;

/// I − τ·v·vᴴ with v = (1, scale · tail), whose adjoint takes (head, tail) to
/// (beta, 0) with beta real.
struct Reflector {
  Reflector(Number head, Value tailSquare) {
    const Value square = squaredAbs(head) + tailSquare;
    // A column this far below the rounding errors counts as zero, which keeps
    // all squares normal.
    const Value acts = square > (square.getType().isF32() ? 0x1p-80 : 0x1p-400);
    beta = select(acts, -copysign(sqrt(square), head.re), 0);
    const Number lead{head.re - beta, head.im};
    tau = lead.map([&](Value x) { return select(acts, -x / beta, 0); });
    if (!head.im) {
      scale = {select(acts, 1 / lead.re, 0), {}};
      return;
    }
    const Value size = squaredAbs(lead);
    scale = conj(lead).map([&](Value x) { return select(acts, x / size, 0); });
  }

  Value beta;
  Number tau, scale;
};

/// What all columns of a step share, on the device. Counts are i32.
struct Step {
  Value number, pivot, head, length;
  /// The vectors of this step and of the two before, and the next u.
  Value u, y, u1, y1, u2, y2, next;
};

using Vector = SmallVector<Number>;

class Bidiagonalization {
public:
  explicit Bidiagonalization(BidiagonalizeOp op);
  void emitLaunch();

private:
  Value at(Value array, Value index) const {
    return advance(array, element, index);
  }
  Number loadOne(Value array, Value index) const {
    return Number::unpack(load(element, at(array, index)));
  }
  VectorType getVectorType() const {
    return VectorType::get({vectorBytes / getByteSize(real)}, real);
  }
  Vector split(Value parts) const;
  void storeVector(const Vector &numbers, Value array, Value index) const;

  Values sweepColumn(const Step &step, Value column, Value c) const;
  void reflectColumn(const Step &step, Value b, Value column, Value c) const;
  void reduceMatrix(Value b, Value team, Value rank) const;

  BidiagonalAttr strategy;
  const View left, right, entries, taus;
  const Type element, real;
  const int perVector, threads;
  Value m, n, teams, members;
  std::optional<View> vectors;
  Value counters;
};

Bidiagonalization::Bidiagonalization(BidiagonalizeOp op)
    : strategy(op.getStrategy()), left(View::of(op.getLeft())),
      right(View::of(op.getRight())), entries(View::of(op.getEntries())),
      taus(View::of(op.getTaus())), element(left.element),
      real(getRealType(element)),
      perVector(static_cast<int>(vectorBytes / getByteSize(element))),
      threads(strategy.getWarps() * warpSize) {
  const Value batch = left.sizes[0], rows = left.sizes[1];
  make<RequireOp>(rows <= mostBlocks / 2);
  m = toI32(rows), n = toI32(left.sizes[2]);
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value useful =
      select(rows * left.sizes[2] * getByteSize(element) <= mostLoneBytes, 1,
             ceilDiv(rows, strategy.getBlockColumns()));
  members = clamp(processors / max(batch, 1), 1, useful);
  // Lone blocks wait for no other, but each team needs vectors of its own.
  teams = min(batch, processors);
  vectors = Array::reserveColumns(element, {teams, rows, i64(2 * history)});
  const Value counterBytes = teams * (counterWords * sizeof(int32_t));
  counters = make<WorkspaceOp>(counterBytes);
  make<ClearOp>(counters, counterBytes);
}

Vector Bidiagonalization::split(Value parts) const {
  const bool isComplex = element != real;
  return llvm::map_to_vector(llvm::seq(perVector), [&](int64_t i) {
    return isComplex ? Number{extract(parts, 2 * i), extract(parts, 2 * i + 1)}
                     : Number{extract(parts, i), {}};
  });
}

void Bidiagonalization::storeVector(const Vector &numbers, Value array,
                                    Value index) const {
  Values parts;
  for (const Number &number : numbers)
    parts.append(number.getParts());
  store(makeVector(parts), at(array, index));
}

/// Brings a column up to date. Returns this lane's share of |tail of u|², then
/// of (tail of u)ᴴ · column, then in lane 0 the column's head.
///
/// The vectors that hold the head and the end stick out, over anything at all.
Values Bidiagonalization::sweepColumn(const Step &step, Value column,
                                      Value c) const {
  const Number y2 = -loadOne(step.y2, c), u1 = -loadOne(step.u1, c);
  const Number zero = Number::of(element, 0);
  const int reach = warpSize * perVector, loads = strategy.getLoads();
  const Value start = step.head & -perVector;
  const Value last = (step.length - 1) & -perVector;
  return forEach(
      {start + laneId() * perVector, step.length, reach * loads},
      concat(zero.re, concat(zero.getParts(), zero.getParts())),
      [&](Value first, const Values &sofar) {
        const auto [dotParts, headParts] = halve(ArrayRef(sofar).drop_front());
        Number head = Number::fromParts(headParts), dot = zero;
        Value square = zero.re;
        SmallVector<Vector> updated;
        for (const int next : llvm::seq(loads)) {
          const Value from = first + next * reach;
          auto read = [&](Value array) {
            return split(load(getVectorType(), at(array, min(from, last))));
          };
          Vector a = read(column);
          const Vector u = read(step.u), u2 = read(step.u2), y1 = read(step.y1);
          for (const int i : llvm::seq(perVector)) {
            a[i] = fma(y1[i], u1, fma(u2[i], y2, a[i]));
            Value inTail = from + i < step.length;
            if (next == 0) {
              head = select(eq(from + i, step.head), a[i], head);
              inTail = inTail & (from + i > step.head);
            }
            square = select(inTail, square + squaredAbs(u[i]), square);
            dot = select(inTail, fma(conj(u[i]), a[i], dot), dot);
          }
          updated.push_back(a);
        }
        // After all the loads, which could not pass a store.
        for (const int next : llvm::seq(loads))
          ifThen((first + next * reach < step.length) & (c > step.pivot), [&] {
            storeVector(updated[next], column, first + next * reach);
          });
        return concat(sofar[0] + square,
                      concat((Number::fromParts(dotParts) + dot).getParts(),
                             head.getParts()));
      });
}

void Bidiagonalization::reflectColumn(const Step &step, Value b, Value column,
                                      Value c) const {
  const Number zero = Number::of(element, 0), one = Number::of(element, 1);
  const Number alpha =
      select(step.head < step.length,
             loadOne(step.u, min(step.head, step.length - 1)), zero);
  const Values mine = sweepColumn(step, column, c);
  const size_t parts = zero.getParts().size();
  const ArrayRef<Value> shares = ArrayRef(mine).drop_back(parts);
  const Values sums =
      make<ReduceOp>(getTypes(shares), Reduction::Sum, shares, i32(0),
                     i32(warpSize), 1, Value(), ValueRange())
          .getResults();
  const Reflector reflector(alpha, sums[0]);

  auto passOn = [&] {
    const Number head = Number::fromParts(ArrayRef(mine).take_back(parts));
    const Number dot = Number::fromParts(ArrayRef(sums).drop_front());
    const Number t =
        conj(reflector.tau) * fma(conj(reflector.scale), dot, head);
    ifThen(eq(laneId(), 0), [&] {
      store((head + -t).pack(), at(step.next, c));
      store((reflector.scale * t).pack(), at(step.y, c));
    });
  };
  auto keepReflector = [&] {
    ifThen(eq(laneId(), 0), [&] {
      store(convert(reflector.beta, entries.element),
            entries.getElement({b, step.number}));
      store(reflector.tau.pack(), taus.getElement({b, step.number}));
    });
    forEach({laneId() * perVector, step.length, warpSize * perVector},
            [&](Value first) {
              Vector v = split(load(getVectorType(), at(step.u, first)));
              for (const int i : llvm::seq(perVector))
                v[i] = select(first + i > step.head, reflector.scale * v[i],
                              select(eq(first + i, step.head), one, zero));
              storeVector(v, column, first);
            });
  };
  ifThen(c > step.pivot, passOn, keepReflector);
}

void Bidiagonalization::reduceMatrix(Value b, Value team, Value rank) const {
  const Value size = toI32(members);
  auto getU = [&](Value p) {
    return vectors->getElement({team, i32(0), p & (history - 1)});
  };
  auto getY = [&](Value p) {
    return vectors->getElement({team, i32(0), history + (p & (history - 1))});
  };
  // A team of several blocks has only this matrix, so its count starts here.
  auto meet = [&](Value meetings) {
    ifThen(
        size > 1,
        [&] {
          make<GridBarrierOp>(
              advance(counters, intType(32), team * counterWords),
              meetings * size);
        },
        [] { make<BarrierOp>(Scope::Block); });
  };

  forEach({rank * threads + threadId(), m, size * threads}, [&](Value i) {
    store(load(element, left.getElement({b, i, i32(0)})), at(getU(i32(0)), i));
    for (const int p : {-1, -2})
      for (const Value vector : {getU(i32(p)), getY(i32(p))})
        store(Number::of(element, 0).pack(), at(vector, i));
  });
  forEach({0, 2 * n}, [&](Value p) {
    meet(p + 1);
    const Value side = p & 1, isLeft = eq(side, 0), pivot = p >> 1;
    const Step step{
        p,           pivot,       pivot + side, select(isLeft, m, n),
        getU(p),     getY(p),     getU(p - 1),  getY(p - 1),
        getU(p - 2), getY(p - 2), getU(p + 1)};
    // Adjacent columns go to different blocks, so that all stay busy.
    forEach({pivot + threadId() / warpSize * size + rank, select(isLeft, n, m),
             size * strategy.getWarps()},
            [&](Value c) {
              reflectColumn(step, b,
                            select(isLeft, left.getElement({b, i32(0), c}),
                                   right.getElement({b, i32(0), c})),
                            c);
            });
  });
  make<BarrierOp>(Scope::Block);
}

void Bidiagonalization::emitLaunch() {
  LaunchShape shape{teams * members, i64(threads), i64(0), threads};
  shape.name = "bidiagonalize";
  shape.cooperative = true;
  launch(shape, [&] {
    const Value team = blockId() / toI32(members);
    forEach({toI64(team), left.sizes[0], teams}, [&](Value b) {
      reduceMatrix(b, team, blockId() % toI32(members));
    });
  });
}

} // namespace

void gems::distributeStage(BidiagonalizeOp op) {
  Bidiagonalization(op).emitLaunch();
}
