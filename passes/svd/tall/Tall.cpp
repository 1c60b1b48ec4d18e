#include "passes/svd/tall/Tall.h"

#include "dialect/Elements.h"

using namespace mlir;
using namespace gems;

Value gems::toReal(Value count) {
  return convert(count, builder().getF64Type());
}

PassGuard::PassGuard(Value batch)
    : rejected(Array::reserve(intType(32), {batch})),
      flags(Array::reserve(intType(32), {i64(Flags)})) {
  parallel("start", {i64(1)}, 1,
           [&](const Values &) { flags.set({int{Always}}, i32(1)); });
}

void PassGuard::judge(Operand work, function_ref<Value(Value)> rejects) const {
  parallel("judge", rejected.sizes, work, [&](const Values &at) {
    rejected.set({at[0]}, toI32(rejects(at[0])));
  });
  parallel("guard", {i64(1)}, rejected.sizes[0], [&](const Values &) {
    const Value any = reduce(Reduction::Max, rejected.sizes[0],
                             [&](Value b) { return rejected({b}); });
    flags.set({int{IfAny}}, any);
    flags.set({int{IfNone}}, 1 - any);
  });
}

void gems::requireReducible(const TallSvd &svd, int aspect) {
  make<RequireOp>(svd.m / aspect >= svd.n);
  if (!svd.factors.empty())
    make<RequireOp>(svd.factors[0].vectors.sizes[2] <= svd.n);
}

Value gems::getChipShare(const TallSvd &svd) {
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value shared = make<DeviceLimitOp>(Limit::SharedBytes);
  const int64_t size = getByteSize(getComputeType(svd.a.element));
  return toReal(svd.batch * svd.m * svd.n * size) / toReal(processors * shared);
}

Array gems::copyInOrder(StringRef name, const Array &a, Type element,
                        function_ref<Number(Value, Value, Value)> get) {
  const Value byColumns = abs(a.strides[1]) < abs(a.strides[2]);
  const Array copy =
      Array::reserve(element, select(byColumns, a.transpose(), a).sizes);
  parallel(name, copy.sizes, 1, [&](const Values &at) {
    copy.set({at[0], at[1], at[2]}, get(at[0], select(byColumns, at[2], at[1]),
                                        select(byColumns, at[1], at[2])));
  });
  return select(byColumns, copy.transpose(), copy);
}

Value gems::getPieceRows(const Array &a) {
  // Pieces of the rows fill the GPU. Where f64 has no bits to spare, they keep
  // each sum within √m terms. At least k rows keep them within A's bytes.
  constexpr int blocksPerMultiprocessor = 16, leastRows = 128, tile = 32;
  const Value m = a.sizes[1], k = a.sizes[2];
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value tiles = ceilDiv(k, tile) * ceilDiv(k, tile);
  const Value filling =
      ceilDiv(m, ceilDiv(blocksPerMultiprocessor * processors, tiles));
  const Value root = 1 << floorLog2(m) / 2;
  const Value wanted = a.element == getWideType(a.element)
                           ? root
                           : max(min(filling, 8 * root), leastRows);
  return roundUp(max(wanted, k), 16);
}

Value gems::getShift(const Array &a) {
  const double eps = FloatFormat(builder().getF64Type()).epsilon;
  return eps * toReal(a.sizes[2]) * toReal(8 + getPieceRows(a) / 4);
}

Value gems::getNoise(const Array &a, Value row, Value column) {
  const Value m = a.sizes[1];
  const Value uniform = toReal(scramble(column * m + row + 1)) * 0x1p-63;
  return uniform * FloatFormat(getRealType(a.element)).epsilon *
         sqrt(0.75 / toReal(m));
}
