// The SVD of a tall matrix through its Gram matrix.
//
// A pass factorises QᴴQ = V · D² · Vᴴ in f64, and rewrites A = Q · B as
// (Q · V / D) · (D · Vᴴ · B) (Stathopoulos and Wu, 2002). For a
// well-conditioned A the first pass is already its SVD. Otherwise passes go on
// until Q is orthonormal, and the SVD of B follows.
//
// Jacobi takes many sweeps on the graded matrices of those further passes, so
// beside it they take QᴴQ = Rᴴ · R, and (Q · R⁻¹) · (R · B). The first pass has
// confined the ill-conditioning to columns whose rows of B are tiny, which
// makes the errors of an explicit inverse harmless.
#include "dialect/Elements.h"
#include "passes/dense/Pieces.h"
#include "passes/svd/Stages.h"

using namespace mlir;
using namespace gems;

namespace {

struct Guard {
  /// The squared condition number up to which one pass is accurate.
  double mostRatio;
  /// D² is held above this share of its largest, so rounding errors stay small.
  double leastShare;
  /// Enough to bring a column from the size of a rounding error to 1, and then
  /// one more.
  int passes;
};
constexpr Guard forSingle{0x1p25, 0x1p-46, 2}, forDouble{4, 0x1p-46, 4};

/// The words that tell phases whether to run.
enum Flag : uint8_t { Always, Accepted, Rejected, Flags };

class Gram {
public:
  Gram(const TallSvd &svd, GramAttr strategy);
  void emit();

private:
  Array reserveSquares() const { return Array::reserve(wide, {batch, k, k}); }
  Array getInput() const;
  void findGram(const Array &q, const Array &gram) const;
  void factorize(const Array &squares, const Values &outputs) const;
  Value getScale(Value b, Value j) const;
  Value getShift() const;
  void whiten(const Array &vh, const Array &r, const Array &inverse) const;
  void addNoise(const Array &q) const;
  void judge(const Array &flags) const;
  void writeValues(function_ref<Value()> isSquared) const;
  void emitPasses(const Array &a) const;

  const TallSvd &svd;
  GramAttr strategy;
  const Value batch, m, k;
  const Type compute, wide;
  const bool single;
  const Guard guard;
  Matmul product;
  /// Absent where f64 holds any product of two elements.
  std::optional<Scaling> scaling;
  /// Of the latest small SVD.
  const Array values, info;
};

Gram::Gram(const TallSvd &svd, GramAttr strategy)
    : svd(svd), strategy(strategy), batch(svd.batch), m(svd.m), k(svd.n),
      compute(getComputeType(svd.a.element)), wide(getWideType(compute)),
      single(compute != wide), guard(single ? forSingle : forDouble),
      product{strategy.getTile(), svd.shapes.lookup("columns").high},
      values(Array::reserve(builder().getF64Type(), {batch, k})),
      info(Array::reserve(intType(32), {batch})) {
  if (!single || compute != svd.a.element)
    scaling.emplace(svd.a);
}

/// A itself, or a scaled copy in the same order.
Array Gram::getInput() const {
  if (!scaling)
    return svd.a;
  const Value byColumns = abs(svd.a.strides[1]) < abs(svd.a.strides[2]);
  const Array copy = Array::reserve(
      compute, {batch, select(byColumns, k, m), select(byColumns, m, k)});
  parallel("scale", copy.sizes, 1, [&](const Values &at) {
    copy.set({at[0], at[1], at[2]},
             scaling->getScaled(at[0], select(byColumns, at[2], at[1]),
                                select(byColumns, at[1], at[2])));
  });
  return select(byColumns, copy.transpose(), copy);
}

void Gram::findGram(const Array &q, const Array &gram) const {
  // Pieces of the rows fill the GPU. Where f64 has no bits to spare, they keep
  // each sum within √m terms.
  constexpr int blocksPerMultiprocessor = 16, leastRows = 128, tile = 32;
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value tiles = ceilDiv(k, tile) * ceilDiv(k, tile);
  const Value filling =
      ceilDiv(m, ceilDiv(blocksPerMultiprocessor * processors, tiles));
  const Value root = 1 << floorLog2(m) / 2;
  const Value wanted = single ? max(min(filling, 8 * root), leastRows) : root;
  multiplyInPieces(product, q, q, gram, roundUp(max(wanted, k), 16));
}

void Gram::factorize(const Array &squares, const Values &outputs) const {
  make<SvdOp>(TypeRange(), squares.memref, outputs, /*conjugateU=*/Value(),
              /*conjugateVh=*/Value(), /*tolerance=*/Value(),
              /*maxSweeps=*/Value(), getGramClass(svd.shapes),
              strategy.getInner());
}

/// Element j of D; never 0.
Value Gram::getScale(Value b, Value j) const {
  const Value top = values({b, 0});
  return sqrt(
      select(eq(top, 0), 1, max(values({b, j}), guard.leastShare * top)));
}

/// Outweighs the worst rounding errors of a Gram matrix and of its Cholesky
/// factor (after Fukaya, Kannan, Nakatsukasa, Yamamoto and Yanagisawa, 2020).
Value Gram::getShift() const {
  const Value rows = convert(m, values.element),
              columns = convert(k, values.element);
  return 4 * FloatFormat(values.element).epsilon * columns *
         (sqrt(rows) + columns);
}

/// Writes D · Vᴴ and its inverse.
void Gram::whiten(const Array &vh, const Array &r, const Array &inverse) const {
  parallel("whiten", vh.sizes, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2], scale = getScale(b, j);
    const Number v = vh.get({b, j, i});
    inverse.set({b, i, j},
                conj(v).map([&](Value part) { return part / scale; }));
    r.set({b, j, i}, select(eq(values({b, 0}), 0), 0, scale) * v);
  });
}

/// For small squares.
static void multiplySmall(StringRef name, const Array &a, const Array &b,
                          const Array &c) {
  parallel(name, c.sizes, a.sizes[2], [&](const Values &at) {
    c.set({at[0], at[1], at[2]}, sum(a.sizes[2], [&](Value l) {
            return a.get({at[0], at[1], l}) * b.get({at[0], l, at[2]});
          }));
  });
}

/// Changes A by a rounding error in a random direction. The columns of Q that
/// belong to its null space are then independent, and complete the basis.
void Gram::addNoise(const Array &q) const {
  const Type f64 = values.element;
  // Uniform on (−1, 1), these make a column of length eps / 2.
  const Value amplitude =
      FloatFormat(getRealType(compute)).epsilon * sqrt(0.75 / convert(m, f64));
  parallel("noise", {batch, k, m}, 1, [&](const Values &at) {
    const Value b = at[0], j = at[1], i = at[2];
    const Value bits = scramble(j * m + i + 1);
    Number x = convert(q.get({b, i, j}), wide);
    x.re = fma(convert(bits, f64) * 0x1p-63,
               amplitude * getScale(b, i64(0)) / getScale(b, j), x.re);
    q.set({b, i, j}, x);
  });
}

/// A matrix that is not finite has NaN values, and so rejects nothing.
void Gram::judge(const Array &flags) const {
  parallel("guard", {i64(1)}, batch, [&](const Values &) {
    const Value rejected = reduce(Reduction::Max, batch, [&](Value b) {
      return toI32(values({b, 0}) >= guard.mostRatio * values({b, k - 1}));
    });
    flags.set({int{Rejected}}, rejected);
    flags.set({int{Accepted}}, 1 - rejected);
  });
}

void Gram::writeValues(function_ref<Value()> isSquared) const {
  parallel("values", values.sizes, 1, [&](const Values &at) {
    const Value b = at[0], x = values({b, at[1]});
    const Value value = select(isSquared(), sqrt(x), x);
    svd.values.set({b, at[1]}, scaling ? value * scaling->getUnit(b) : value);
    ifThen(eq(at[1], 0) & (b < svd.info.sizes[0]),
           [&] { svd.info.set({b}, info({b})); });
  });
}

void Gram::emitPasses(const Array &a) const {
  const Array flags = Array::reserve(intType(32), {i64(Flags)});
  auto getFlag = [&](Operand flag) { return flags.pick(0, flag).address; };
  parallel("start", {i64(1)}, 1,
           [&](const Values &) { flags.set({int{Always}}, i32(1)); });

  // Q alternates between two arrays, as does B. Two passes never write A.
  const Array other = Array::reserveColumns(compute, {batch, m, k});
  const Array bothB = Array::reserve(wide, {i64(2), batch, k, k});
  auto getQ = [&](Value pass) { return select(eq(pass & 1, 0), a, other); };
  auto getB = [&](Value pass) { return bothB.pick(0, pass & 1); };
  const Array gram = reserveSquares(), u = reserveSquares(),
              vh = reserveSquares(), x = reserveSquares();
  const Value last = i64(guard.passes - 1);

  // The round after the last pass factorises B, with the same kernels.
  auto emitSvd = [&](Value pass) {
    // B has graded rows, and Jacobi is quick on graded columns.
    const Value ends = pass > last;
    factorize(select(ends, getB(last).transpose(), gram),
              {select(ends, vh.transpose(), u).memref, values.memref,
               select(ends, u.transpose(), vh).memref, info.memref});
    ifThen(~ends, [&] { whiten(vh, select(pass > 0, u, getB(pass)), x); });
  };
  auto emitCholesky = [&](Value pass) {
    make<CholeskyOp>(gram.memref, select(pass < last, getShift(), 0), u.memref,
                     x.memref);
  };
  forEach({0, i64(guard.passes + 1)}, [&](Value pass) {
    const Value isFurther = (pass > 0) & (pass <= last);
    phase(getFlag(select(pass > 0, i64(Rejected), int{Always})), [&] {
      ifThen(isFurther, [&] { product(getQ(pass - 1), x, getQ(pass)); });
      ifThen(eq(pass, 1), [&] { addNoise(other); });
      ifThen(pass <= last, [&] { findGram(getQ(pass), gram); });
      if (isa<RegisterJacobiAttr>(strategy.getInner()))
        ifThen(isFurther, [&] { emitCholesky(pass); }, [&] { emitSvd(pass); });
      else
        emitSvd(pass);
      ifThen(isFurther,
             [&] { multiplySmall("absorb", u, getB(pass - 1), getB(pass)); });
      ifThen(eq(pass, 0), [&] { judge(flags); });
    });
  });

  writeValues([&] { return ne(flags({int{Accepted}}), 0); });
  if (svd.factors.empty())
    return;
  const TallSvd::Factor &left = svd.factors[0], &right = svd.factors[1];
  parallel("factor", {batch, right.vectors.sizes[2], k}, 1,
           [&](const Values &at) {
             const Number v = vh.get({at[0], at[1], at[2]});
             right.vectors.set({at[0], at[2], at[1]},
                               select(right.conjugate, conj(v), v));
           });
  phase(getFlag(int{Rejected}), [&] { multiplySmall("rotate", x, u, gram); });
  Matmul toOutput = product;
  toOutput.conjugateA = toOutput.conjugateB = left.conjugate;
  forEach({i64(Accepted), int{Flags}}, [&](Value flag) {
    const Value accepted = eq(flag, int{Accepted});
    phase(getFlag(flag), [&] {
      toOutput(select(accepted, a, getQ(last)), select(accepted, x, gram),
               left.vectors);
    });
  });
}

void Gram::emit() {
  const Array a = getInput();
  if (!single || !svd.factors.empty())
    return emitPasses(a);
  // The root of an f64 rounding error is below an f32 one, so these values need
  // no guard.
  const Array gram = reserveSquares();
  findGram(a, gram);
  factorize(gram, {values.memref, info.memref});
  writeValues([] { return i1(true); });
}

} // namespace

ShapeClassAttr gems::getGramClass(ShapeClassAttr shapes) {
  const Bounds side{0, shapes.lookup("columns").high};
  return ShapeClassAttr::getAll(shapes.getContext())
      .narrow("rows", side)
      .narrow("columns", side);
}

void gems::stage(const TallSvd &svd, GramAttr strategy) {
  Value serves = svd.m / strategy.getAspect() >= svd.n;
  if (!svd.factors.empty())
    serves = serves & (svd.factors[0].vectors.sizes[2] <= svd.n);
  make<RequireOp>(serves);
  Gram(svd, strategy).emit();
}
