#include "passes/svd/tall/Tall.h"

#include "dialect/Elements.h"

using namespace mlir;
using namespace gems;

Value gems::toReal(Value count) {
  return convert(count, builder().getF64Type());
}

Value gems::getBoundInEps(Value m, Value n) {
  return 10 * sqrt(toReal(n)) + sqrt(toReal(m));
}

PassGuard::PassGuard(Value batch)
    : rejected(Array::reserve(intType(32), {batch})),
      flags(Array::reserve(intType(32), {i64(Flags)})) {}

void PassGuard::start() const {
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

static Value isByColumns(const Array &a) {
  return abs(a.strides[1]) < abs(a.strides[2]);
}

Array gems::reserveInOrder(Type element, const Array &a) {
  const Value byColumns = isByColumns(a);
  const Array copy =
      Array::reserve(element, select(byColumns, a.transpose(), a).sizes);
  return select(byColumns, copy.transpose(), copy);
}

void gems::fillInOrder(StringRef name, const Array &array,
                       function_ref<Number(Value, Value, Value)> get) {
  const Value byColumns = isByColumns(array);
  const Array dense = select(byColumns, array.transpose(), array);
  parallel(name, dense.sizes, 1, [&](const Values &at) {
    dense.set({at[0], at[1], at[2]}, get(at[0], select(byColumns, at[2], at[1]),
                                         select(byColumns, at[1], at[2])));
  });
}

Array gems::widen(const Array &a, Type element) {
  if (element == a.element)
    return a;
  const Array copy = reserveInOrder(element, a);
  fillInOrder("widen", copy, [&](Value b, Value i, Value j) {
    return convert(a.get({b, i, j}), getComputeType(a.element));
  });
  return copy;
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

Value gems::getShift(Type real, Value k, Value terms) {
  return convert(FloatFormat(real).epsilon * toReal(k) * toReal(8 + terms / 4),
                 real);
}

Value gems::getShift(Type real, const Array &a) {
  // A product in f32 sums each 32 rows apart.
  const Value rows = getPieceRows(a);
  return getShift(real, a.sizes[2], real.isF32() ? 16 + rows / 32 : rows);
}

Value gems::isTooShifted(Type element, Value k, Value loss) {
  // A share of the accuracy bound's 10·√k·eps.
  const double allowed = 3 * FloatFormat(getRealType(element)).epsilon;
  return loss > allowed * sqrt(toReal(k));
}

Value gems::getDivisor(Value unit) { return select(eq(unit, 0), 1, unit); }

Whitened::Whitened(Number ofVh, Value square, Value top) {
  // D² is held above this share of its largest, so rounding errors stay small.
  const double leastShare = 64 * FloatFormat(top.getType()).epsilon;
  const Value scale =
      sqrt(select(eq(top, 0), 1, max(square, leastShare * top)));
  ofB = select(eq(top, 0), 0, scale) * ofVh;
  ofX = conj(ofVh).map([&](Value part) { return part / scale; });
}

void gems::factorizeSquares(const TallSvd &svd, const Array &squares,
                            const Values &outputs, Attribute strategy,
                            Value conjugateVh) {
  make<SvdOp>(TypeRange(), squares.memref, outputs,
              /*conjugateU=*/conjugateVh ? i1(false) : Value(), conjugateVh,
              /*tolerance=*/Value(), /*maxSweeps=*/Value(),
              getGramClass(svd.shapes), strategy);
}

Value gems::getNoiseBound(Type real, Type element, Value rows) {
  return convert(FloatFormat(getRealType(element)).epsilon *
                     sqrt(0.75 / toReal(rows)),
                 real);
}

Value gems::getNoise(Value bound, Value rows, Value row, Value column) {
  return convert(scramble(column * rows + row + 1), bound.getType()) * 0x1p-63 *
         bound;
}

ShapeClassAttr gems::getGramClass(ShapeClassAttr shapes) {
  const Bounds side{0, shapes.lookup("columns").high};
  return ShapeClassAttr::getAll(shapes.getContext())
      .narrow("rows", side)
      .narrow("columns", side);
}
