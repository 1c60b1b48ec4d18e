#include "passes/svd/lowrank/Search.h"

#include "dialect/Elements.h"
#include "passes/dense/Pieces.h"
#include "passes/svd/lowrank/ThinProduct.h"
#include "passes/svd/tall/Tall.h"

using namespace mlir;
using namespace gems;

Value Search::getWidth(Value rank) { return roundUp(2 * rank, leastWidth); }

static Array getOperand(const Array &given, const Scaling &scaling) {
  const Type element = getComputeType(given.element);
  if (element.isF32())
    return widen(given, element);
  const Array copy = reserveInOrder(element, given);
  fillInOrder("normalize", copy, [&](Value b, Value i, Value j) {
    return scaling.getScaled(b, i, j);
  });
  return copy;
}

Search::Search(const TallSvd &svd, const Scaling &scaling,
               const Array &progress)
    : batch(svd.batch), m(svd.m), n(svd.n), rank(svd.values.sizes[1]),
      width(getWidth(rank)),
      tolerance(svd.tolerance ? select(svd.tolerance > 0, svd.tolerance, 0)
                              : constant(builder().getF64Type(), 0)),
      a(getOperand(svd.a, scaling)), gains(scaling.getReciprocals()),
      progress(progress) {}

void gems::multiplyBlock(Matmul product, const Array &a, const Array &b,
                         const Array &c) {
  constexpr int tile = 128, leastDepth = 256, slab = 32;
  const Value depth = a.sizes[1], columns = c.sizes[2];
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value tiles = ceilDiv(c.sizes[1], tile) * ceilDiv(columns, tile);
  const Value wanted = select(columns < tile, 2 * processors, processors);
  const Value pieces = max(min(wanted / tiles, depth / leastDepth), 1);
  multiplyInPieces(product, a, b, c,
                   min(roundUp(ceilDiv(depth, pieces), slab), depth));
}

static void applyEither(const Search &search, bool isAdjoint, const Array &x,
                        const Array &y, const Search::Input &input) {
  const Array &a = search.a;
  if (search.isReadInPlace())
    return ThinProduct{search.gains.address, input.most, input.factors,
                       input.areCoarse}(isAdjoint ? a.transpose() : a, x, y);
  Matmul product;
  product.steady = a.element == getWideType(a.element);
  product.split = !product.steady;
  product.conjugateA = i1(isAdjoint);
  multiplyBlock(product, isAdjoint ? a : a.transpose(), x, y);
}

void Search::apply(const Array &x, const Array &y, const Input &input) const {
  applyEither(*this, false, x, y, input);
}

void Search::applyAdjoint(const Array &y, const Array &x,
                          const Input &input) const {
  applyEither(*this, true, y, x, input);
}

Search::Input Search::getUnitInput() {
  return {constant(builder().getF64Type(), 1)};
}

Value Search::getHalfBound() const {
  return FloatFormat(getRealType(a.element)).epsilon / 2 * getBoundInEps(m, n);
}

Value Search::getSlack(Value first, Value next) const {
  return tolerance * next + getHalfBound() * first +
         getNegligibleValue(first.getType(), n);
}

Number Search::draw(Stream stream, Value row, Value column) const {
  constexpr int streams = 4;
  const Value place = 2 * (streams * (column * m + row) + int(stream));
  auto get = [&](int part) { return toReal(scramble(place + part)) * 0x1p-63; };
  return {get(1), isa<ComplexType>(a.element) ? get(2) : Value()};
}

void gems::measureGram(const Array &x, double shift,
                       function_ref<void(Value, Value, Value)> visit) {
  const Value batch = x.sizes[0], width = x.sizes[2];
  phase([&] {
    const Array gram =
        Array::reserveColumns(getWorkType(x.element), {batch, width, width});
    multiplyInPieces(Matmul(), x, x, gram, getPieceRows(x));
    parallel("gram_norms", {batch, width}, width, [&](const Values &at) {
      const Value norm = reduce(Reduction::Sum, width, [&](Value i) {
        Number g = gram.get({at[0], i, at[1]});
        g.re = select(eq(i, at[1]), g.re - shift, g.re);
        return g.im ? abs(g.re) + abs(g.im) : abs(g.re);
      });
      visit(at[0], at[1], convert(norm, builder().getF64Type()));
    });
  });
}

void gems::repeat(int most, function_ref<void(Value, AskForMore)> body) {
  const Array flags = Array::reserve(intType(32), {i64(most + 1)});
  parallel("rounds", flags.sizes, 1,
           [&](const Values &at) { flags.set({at[0]}, toI32(eq(at[0], 0))); });
  forEach({0, i64(most)}, [&](Value round) {
    phase(flags.pick(0, round).address,
          [&] { body(round, [&] { flags.set({round + 1}, i32(1)); }); });
  });
}
