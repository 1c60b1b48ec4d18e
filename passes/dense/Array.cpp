#include "passes/dense/Array.h"

#include "dialect/Elements.h"
#include "passes/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace gems {

Array::Array(const View &view) : View(view) {
  const SmallVector<int64_t> unknown(sizes.size(), ShapedType::kDynamic);
  memref = make<ViewOp>(getStridedType(unknown, element), address, i64(0),
                        sizes, strides);
}

Array Array::reserve(Type element, Values sizes) {
  Values strides(sizes.size());
  Value count = i64(1);
  for (auto [size, stride] : llvm::reverse(llvm::zip(sizes, strides)))
    stride = std::exchange(count, count * size);
  return Array({element, make<WorkspaceOp>(count * getByteSize(element)),
                std::move(sizes), strides});
}

Array Array::reserveColumns(Type element, Values sizes) {
  const size_t last = sizes.size() - 1;
  const Value rows = std::exchange(sizes[last - 1], sizes[last]);
  sizes[last] = roundUp(rows, vectorBytes / getByteSize(element));
  return reserve(element, sizes).slice(last, 0, rows).transpose();
}

Array Array::hide() const {
  View view = *this;
  view.address = make<OpaqueOp>(address);
  for (Value &value : llvm::concat<Value>(view.sizes, view.strides))
    value = make<OpaqueOp>(value);
  return Array(view);
}

Array Array::transpose() const {
  View view = *this;
  const size_t last = sizes.size() - 1;
  std::swap(view.sizes[last - 1], view.sizes[last]);
  std::swap(view.strides[last - 1], view.strides[last]);
  return Array(view);
}

Array Array::slice(size_t dim, Operand from, Operand size) const {
  View view = *this;
  view.address = advance(address, element, multiply(from, strides[dim]));
  view.sizes[dim] = size.as(intType(64));
  return Array(view);
}

Array Array::pick(size_t dim, Operand index) const {
  View view = slice(dim, index, 1);
  view.sizes.erase(view.sizes.begin() + dim);
  view.strides.erase(view.strides.begin() + dim);
  return Array(view);
}

Array Array::insert(size_t dim, Operand size, Operand stride) const {
  View view = *this;
  view.sizes.insert(view.sizes.begin() + dim, size.as(intType(64)));
  view.strides.insert(view.strides.begin() + dim, stride.as(intType(64)));
  return Array(view);
}

static Values toIndices(ArrayRef<Operand> indices) {
  return llvm::map_to_vector(indices, [](Operand index) {
    return convert(index.as(intType(64)), builder().getIndexType());
  });
}

Value Array::operator()(ArrayRef<Operand> indices) const {
  return make<memref::LoadOp>(memref, toIndices(indices));
}

Number Array::get(ArrayRef<Operand> indices) const {
  return Number::unpack((*this)(indices));
}

void Array::set(ArrayRef<Operand> indices, Number value) const {
  value = convert(value, element);
  make<memref::StoreOp>(
      (value.im ? value : Number::of(element, value.re)).pack(), memref,
      toIndices(indices));
}

void Array::set(ArrayRef<Operand> indices, Value value) const {
  set(indices, Number::unpack(value));
}

Array select(Value condition, const Array &a, const Array &b) {
  return Array(select(condition, static_cast<const View &>(a), b));
}

Type getWideType(Type element) {
  const Type real = Float64Type::get(element.getContext());
  return isa<ComplexType>(element) ? ComplexType::get(real) : real;
}

bool avoidsF64() {
  auto entry = cast_if_present<func::FuncOp>(getEntry());
  return entry && getTarget(entry).getF64() == Rate::Slow;
}

Value hasFastF64() {
  return avoidsF64() ? i1(false)
                     : ne(make<DeviceLimitOp>(Limit::FastF64).getValue(), 0);
}

Type getWorkType(Type element) {
  return avoidsF64() ? getComputeType(element) : getWideType(element);
}

void phase(Value flag, function_ref<void()> body) {
  const Emitter inside(make<PhaseOp>(flag).getRegion().emplaceBlock());
  body();
}

void phase(function_ref<void()> body) { phase(Value(), body); }

Values getFlags(Operation *op) {
  Values flags;
  for (auto around = op->getParentOfType<PhaseOp>(); around;
       around = around->getParentOfType<PhaseOp>())
    if (around.getFlag())
      flags.push_back(around.getFlag());
  return flags;
}

Value getNullFlag() {
  return make<LLVM::IntToPtrOp>(
      builder().getType<LLVM::LLVMPointerType>(/*addressSpace=*/1), i64(0));
}

Value chooseLanes(Value points, Operand work) {
  // Lanes cost shuffles, so a point gets no more than it takes to fill the GPU.
  constexpr int threadsPerMultiprocessor = 2048;
  const Value length = work.as(intType(64));
  if (getConstant(length) == 1)
    return i64(1);
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value spare = processors * threadsPerMultiprocessor / max(points, 1);
  return floorPowerOfTwo(clamp(min(spare, length), 1, warpSize));
}

template <typename Op>
static void fillGrid(Op op, function_ref<void(const Values &)> body) {
  Block &block = op.getRegion().emplaceBlock();
  Values indices;
  for (const Value size : op.getSizes())
    indices.push_back(block.addArgument(size.getType(), here()));
  const Emitter inside(block);
  body(indices);
}

void parallel(StringRef name, const Values &sizes, Operand work,
              function_ref<void(const Values &)> body) {
  parallelWithLanes(name, sizes, chooseLanes(getProduct(sizes), work), body);
}

void parallelWithLanes(StringRef name, const Values &sizes, Value lanes,
                       function_ref<void(const Values &)> body) {
  fillGrid(make<ParallelOp>(name, sizes, lanes), body);
}

void eachBlock(StringRef name, const Values &sizes, Value sharedBytes,
               function_ref<void(const Values &)> body, Value threads,
               Value blocks) {
  fillGrid(make<EachBlockOp>(name, sizes, sharedBytes, threads, blocks), body);
}

Values reduceAll(Reduction kind, Value count,
                 function_ref<Values(Value)> terms) {
  // The body decides the types of the results, so it comes first.
  Region body;
  fillRegion(body, intType(64),
             [&](const Values &index) { return terms(index[0]); });
  auto op = make<FoldOp>(body.front().getTerminator()->getOperandTypes(), kind,
                         count);
  op.getRegion().takeBody(body);
  return op.getResults();
}

Value reduce(Reduction kind, Value count, function_ref<Value(Value)> term) {
  return reduceAll(kind, count,
                   [&](Value index) { return Values{term(index)}; })[0];
}

Number sum(Value count, function_ref<Number(Value)> term) {
  return Number::fromParts(reduceAll(Reduction::Sum, count, [&](Value index) {
    return term(index).getParts();
  }));
}

void share(Value count, function_ref<void(Value)> body) {
  reduceAll(Reduction::Sum, count, [&](Value index) {
    body(index);
    return Values();
  });
}

MatmulOp Matmul::operator()(const Array &a, const Array &b,
                            const Array &c) const {
  auto toGrid = [](const Array &array) {
    return array.sizes.size() == 4 ? array : array.insert(1, 1, 0);
  };
  auto given = [](Value value, Value otherwise) {
    return value ? value : otherwise;
  };
  const Array left = toGrid(a), right = toGrid(b), result = toGrid(c);
  const int most = mostSide <= 32 ? 32 : mostSide <= 64 ? 64 : 128;
  const bool isSingle =
      single && !MatmulOp::hasF64(a.element, b.element, c.element);
  // Such sums are always steady, so the flag would only tell like products
  // apart.
  const bool isSteady = steady && !(isSingle && avoidsF64());
  return make<MatmulOp>(
      left.memref, right.memref, result.memref,
      given(lastRows, result.sizes[2]), given(lastColumns, result.sizes[3]),
      given(lastDepth, left.sizes[3]), given(conjugateA, i1(false)),
      given(conjugateB, i1(false)), i1(negate), i1(accumulate), lowerOnly,
      split && MatmulOp::canSplit(a.element, b.element, c.element), isSteady,
      isSingle, tile ? tile : 32, tile ? tile : most);
}

} // namespace gems
