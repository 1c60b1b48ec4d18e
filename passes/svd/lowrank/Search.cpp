#include "passes/svd/lowrank/Search.h"

#include "dialect/Elements.h"
#include "passes/dense/Pieces.h"
#include "passes/svd/tall/Tall.h"

using namespace mlir;
using namespace gems;

Value Search::getWidth(Value rank) { return roundUp(2 * rank, 64); }

Search::Search(const TallSvd &svd, const Scaling &scaling,
               const Array &progress)
    : batch(svd.batch), m(svd.m), n(svd.n), rank(svd.values.sizes[1]),
      width(getWidth(rank)),
      tolerance(svd.tolerance ? select(svd.tolerance > 0, svd.tolerance, 0)
                              : constant(builder().getF64Type(), 0)),
      a(reserveInOrder(getComputeType(svd.a.element), svd.a)),
      progress(progress) {
  fillInOrder("normalize", a, [&](Value b, Value i, Value j) {
    return scaling.getScaled(b, i, j);
  });
}

Matmul Search::getProduct() const {
  Matmul product;
  product.split = !isWide();
  product.steady = isWide();
  return product;
}

/// A block has too few tiles to fill the GPU, so the depth is cut too.
static void multiplyBlock(Matmul product, const Array &a, const Array &b,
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

void Search::apply(const Array &x, const Array &y) const {
  Matmul product = getProduct();
  product.conjugateA = i1(false);
  multiplyBlock(product, a.transpose(), x, y);
}

void Search::applyAdjoint(const Array &y, const Array &x) const {
  multiplyBlock(getProduct(), a, y, x);
}

Value Search::getHalfBound() const {
  return FloatFormat(getRealType(a.element)).epsilon / 2 * getBoundInEps(m, n);
}

Value Search::getSlack(Value first, Value next) const {
  return tolerance * next + getHalfBound() * first + negligibleValue;
}

Number Search::draw(Stream stream, Value row, Value column) const {
  constexpr int streams = 4;
  const Value place = 2 * (streams * (column * n + row) + int(stream));
  auto get = [&](int part) { return toReal(scramble(place + part)) * 0x1p-63; };
  return {get(1), isa<ComplexType>(a.element) ? get(2) : Value()};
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
