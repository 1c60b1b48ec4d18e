// The distribution of gems.reflect_gram: one block eliminates in the Gram
// matrix G and in the top square H side by side (after Ballard et al., 2015).
//
// Row k of G gives row k of R, as in Cholesky's method. The reflector that
// leaves this row takes from every other row a multiple of U's, which is H's
// less R's. So in both squares a step adds multiples of column k to the later
// columns. The rows and columns that are done hold the inverses meanwhile:
//
//   G   rows up to k     U · R⁻¹, times the diagonal of R
//   H   rows up to k     U⁻¹, times the diagonal of U
//       columns up to k  V₁⁻¹
//
// The panel's columns are scaled to length 1. The rows are dealt round the
// warps.
#include "dialect/Elements.h"
#include "passes/dense/Reflector.h"
#include "passes/emit/Launch.h"
#include "passes/svd/band/Band.h"
#include "passes/svd/band/Rows.h"

using namespace mlir;
using namespace gems;

namespace {

constexpr int mostWarps = 8;

/// The rows of shared memory. `Heads` are H's row of two steps in turn. From
/// `Square` on, R's rows lie beside V₁'s, before either is divided by its
/// pivot.
enum SharedRow : uint8_t {
  Scales,
  Betas,
  PerLeads,
  Sums,
  Heads,
  Square = Heads + 2
};

/// A thread's elements, by its rows and then its columns.
struct Squares {
  Numbers g, h;
  /// The determinant of G so far.
  Value volume;
};

class GramReflection {
public:
  explicit GramReflection(ReflectGramOp op);
  void emitLaunch();

private:
  NumberArray getRow(Operand row) const {
    return {wide, getShared(row.as(intType(32)) * rowBytes)};
  }
  Value getScale(Value j) const { return getRow(int{Scales}).get(j).re; }
  /// Gives `visit` the place in a square's list, the row and the column.
  void forEachElement(function_ref<void(int, Value, Value)> visit) const;
  Squares start() const;
  Squares eliminate(Squares all, int slot, Value owner) const;
  Value judge(const Squares &all) const;
  void writeSquares(const Squares &all) const;
  void writeTop() const;

  const View gram, top, reflectors, taus, squares, done;
  const Type element, wide;
  const Number zero, one;
  const int width, warps, slots, rowBytes;
  const RowLanes layout;
  // On the device.
  Value matrix, warp;
};

GramReflection::GramReflection(ReflectGramOp op)
    : gram(View::of(op.getGram())), top(View::of(op.getTop())),
      reflectors(View::of(op.getReflectors())), taus(View::of(op.getTaus())),
      squares(View::of(op.getSquares())), done(View::of(op.getDone())),
      element(top.element), wide(gram.element), zero(Number::of(wide, 0)),
      one(Number::of(wide, 1)), width(static_cast<int>(op.getWidth())),
      warps(std::min(width / 2, mostWarps)), slots(width / warps),
      rowBytes(width * static_cast<int>(getByteSize(wide))), layout(width) {}

void GramReflection::forEachElement(
    function_ref<void(int, Value, Value)> visit) const {
  for (const int slot : llvm::seq(slots))
    for (const int q : llvm::seq(layout.perLane))
      visit(slot * layout.perLane + q, slot * warps + warp,
            layout.getColumn(q));
}

Squares GramReflection::start() const {
  auto read = [&](const View &array, Value i, Value j) {
    return convert(
        Number::unpack(load(array.element, array.getElement({matrix, i, j}))),
        wide);
  };
  Squares all{{}, {}, one.re};
  forEachElement([&](int, Value i, Value j) {
    all.g.push_back(read(gram, i, j));
    all.h.push_back(read(top, i, j));
  });
  ifThen(threadId() < width, [&] {
    const Value square = read(gram, threadId(), threadId()).re;
    const Value scale = select(square > Reflector::getLeastSquare(element),
                               rsqrt(square, 2), NAN);
    getRow(int{Scales}).set(threadId(), Number::of(wide, scale));
  });
  make<BarrierOp>(Scope::Block);
  forEachElement([&](int place, Value i, Value j) {
    all.g[place] = getScale(i) * getScale(j) * all.g[place];
    all.h[place] = getScale(j) * all.h[place];
  });
  return all;
}

/// The step whose row the warp `owner` has in `slot`.
Squares GramReflection::eliminate(Squares all, int slot, Value owner) const {
  const int perLane = layout.perLane, pivotQ = slot * warps / layout.lanes;
  const Value k = slot * warps + owner, owns = eq(warp, owner);
  const NumberArray ofG = getRow(int{Square} + k);
  const NumberArray ofH = getRow(int{Heads} + (k & 1));
  ifThen(owns & layout.writes(), [&] {
    for (const int q : llvm::seq(perLane)) {
      const Value j = layout.getColumn(q);
      ifThen(j >= k, [&] { ofG.set(j, all.g[slot * perLane + q]); });
      ofH.set(j, all.h[slot * perLane + q]);
    }
  });
  Numbers columnG, columnH;
  for (const int row : llvm::seq(slots)) {
    columnG.push_back(exchange(all.g[row * perLane + pivotQ], k));
    columnH.push_back(exchange(all.h[row * perLane + pivotQ], k));
  }
  make<BarrierOp>(Scope::Block);

  const Value square = ofG.get(k).re;
  const Number head = ofH.get(k);
  const Value perBeta = -copysign(rsqrt(square, 2), head.re);
  const Number lead{fma(-square, perBeta, head.re), head.im};
  const Number perLead = lead.im ? invert(squaredAbs(lead)) * conj(lead)
                                 : Number{invert(lead.re), {}};
  all.volume = all.volume * square;
  ifThen(eq(laneId(), 0), [&] {
    for (const int row : llvm::seq(slot, slots))
      ifThen(row > slot ? i1(true) : warp > owner, [&] {
        getRow(int{Square} + row * warps + warp).set(k, columnH[row]);
      });
    ifThen(owns, [&] {
      getRow(int{Betas}).set(k, Number::of(wide, square * perBeta));
      getRow(int{PerLeads}).set(k, perLead);
    });
  });

  for (const int q : llvm::seq(perLane)) {
    const Value j = layout.getColumn(q), isLater = j > k;
    const Number r = select(isLater, perBeta * ofG.get(max(j, k)), zero);
    const Number u = ofH.get(j) + -r;
    // Adding 1 makes column k's elements their negated quotients by the pivot.
    const Number fromG = -perBeta * r;
    const Number fromH = -select(eq(j, k), one + perLead, perLead * u);
    const Number fromDone = select(isLater, fromH, zero);
    for (const int row : llvm::seq(slots)) {
      Number &g = all.g[row * perLane + q], &h = all.h[row * perLane + q];
      if (q >= pivotQ)
        g = fma(columnG[row], fromG, g);
      const Value isAhead = row == slot ? warp > owner : i1(row > slot);
      if (q >= pivotQ || row >= slot)
        h = fma(columnH[row], select(isAhead, fromH, fromDone), h);
      if (row != slot)
        continue;
      const Number entering =
          select(isLater, fma(lead, fromG, u), select(eq(j, k), lead, zero));
      g = select(owns, entering, g);
      h = select(owns & (j >= k), select(isLater, fromH, one), h);
    }
  }
  return all;
}

/// The errors of the inverses grow with their norms. That of G grows with 1 / λ
/// for its least eigenvalue, which is at least its determinant over e.
Value GramReflection::judge(const Squares &all) const {
  Value sum = zero.re;
  forEachElement([&](int place, Value i, Value j) {
    const Number factor = select(j >= i, getRow(int{PerLeads}).get(j), one);
    sum = sum + squaredAbs(factor * all.h[place]);
  });
  sum = layout.sum({{sum, {}}})[0].re;
  ifThen(eq(laneId(), 0),
         [&] { getRow(int{Sums}).set(warp, Number::of(wide, sum)); });
  make<BarrierOp>(Scope::Block);
  const Number total =
      addUp(llvm::map_to_vector(llvm::seq(warps), [&](int other) {
        return getRow(int{Sums}).get(other);
      }));
  return (total.re < 2 * width) &
         (all.volume > (element == wide ? 0x1p-4 : 0x1p-20));
}

void GramReflection::writeSquares(const Squares &all) const {
  forEachElement([&](int place, Value i, Value j) {
    auto write = [&](int which, Value row, Value column, Number x) {
      store(convert(x, element).pack(),
            squares.getElement({i64(which), matrix, row, column}));
    };
    const Number h = all.h[place];
    const Value perBeta = invert(getRow(int{Betas}).get(j).re);
    write(0, i, j,
          select(j >= i, getScale(i) * getRow(int{PerLeads}).get(j) * h, zero));
    write(1, i, j, select(j >= i, -perBeta * all.g[place], zero));
    write(2, j, i, select(j < i, conj(h), select(eq(i, j), one, zero)));
  });
}

void GramReflection::writeTop() const {
  forEachElement([&](int, Value i, Value j) {
    const Number x = getRow(int{Square} + i).get(j);
    const Value beta = getRow(int{Betas}).get(i).re;
    const Number v = select(j < i, getRow(int{PerLeads}).get(j) * x,
                            select(eq(i, j), one, zero));
    const Number r = invert(getScale(j)) *
                     select(eq(i, j), Number::of(wide, beta), invert(beta) * x);
    store(convert(v, element).pack(), reflectors.getElement({matrix, i, j}));
    store(convert(select(j < i, v, r), element).pack(),
          top.getElement({matrix, i, j}));
  });
  ifThen(threadId() < width, [&] {
    const Number inverse = getRow(int{Betas}).get(threadId()).re *
                           getRow(int{PerLeads}).get(threadId());
    const Number tau = divideQuickly(-conj(inverse), squaredAbs(inverse));
    store(convert(tau, element).pack(), taus.getElement({matrix, threadId()}));
  });
}

void GramReflection::emitLaunch() {
  const int threads = warps * warpSize;
  LaunchShape shape{gram.sizes[0], i64(threads),
                    i64(int64_t{Square + width} * rowBytes), threads};
  shape.name = "reflect_gram";
  launch(shape, [&] {
    matrix = toI64(blockId());
    warp = threadId() / warpSize;
    auto pack = [](const Squares &all) {
      return concat(concat(flatten(all.g), flatten(all.h)), all.volume);
    };
    auto unpack = [&](ValueRange state) {
      const auto [g, h] = halve(state.drop_back());
      return Squares{unflatten(g, wide), unflatten(h, wide), state.back()};
    };
    Squares all = start();
    for (const int slot : llvm::seq(slots))
      all = unpack(forEach({0, i32(warps)}, pack(all),
                           [&](Value owner, const Values &state) {
                             return pack(eliminate(unpack(state), slot, owner));
                           }));
    make<BarrierOp>(Scope::Block);
    const Value isGood = judge(all);
    ifThen(eq(threadId(), 0),
           [&] { store(toI32(isGood), done.getElement(matrix)); });
    ifThen(layout.writes(), [&] { writeSquares(all); });
    ifThen(isGood & layout.writes(), [&] { writeTop(); });
  });
}

} // namespace

void gems::distributeStage(ReflectGramOp op) {
  GramReflection(op).emitLaunch();
}
