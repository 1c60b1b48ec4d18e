#include "passes/emit/Memory.h"

#include "dialect/Elements.h"
#include "dialect/Gems.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace gems {

/// A complex number moves as a vector of its parts, in one access.
static Type getAccessType(Type type) {
  return isa<ComplexType>(type) ? VectorType::get({2}, getRealType(type))
                                : getStorageType(type);
}

Type getCopyType() { return VectorType::get({vectorBytes / 4}, intType(32)); }

MemRefType getStridedType(ArrayRef<int64_t> shape, Type element) {
  const SmallVector<int64_t> unknown(shape.size(), ShapedType::kDynamic);
  return MemRefType::get(shape, element,
                         StridedLayoutAttr::get(element.getContext(),
                                                ShapedType::kDynamic, unknown));
}

Value advance(Value pointer, Type element, Operand count) {
  const Value index = count.as(count.getType() ? count.getType() : intType(32));
  return fold<LLVM::GEPOp>(pointer.getType(), getAccessType(element), pointer,
                           ValueRange(index));
}

Value advanceBytes(Value pointer, Operand count) {
  return advance(pointer, intType(8), count);
}

Value getAddress(Value pointer) {
  return make<LLVM::PtrToIntOp>(intType(64), pointer);
}

Value load(Type type, Value pointer) {
  const Value value =
      make<LLVM::LoadOp>(getAccessType(type), pointer, getByteSize(type));
  if (!isa<ComplexType>(type))
    return value;
  return Number{extract(value, 0), extract(value, 1)}.pack();
}

void store(Value value, Value pointer) {
  if (isa<ComplexType>(value.getType()))
    value = makeVector(Number::unpack(value).getParts());
  make<LLVM::StoreOp>(value, pointer, getByteSize(value.getType()));
}

Value narrowForStore(Number value, Type stored, Value conjugate) {
  if (value.im && conjugate)
    value = select(conjugate, conj(value), value);
  return value
      .map([&](Value part) { return convert(part, getRealType(stored)); })
      .pack();
}

void fetch(Type type, Value to, Value from) {
  if (getByteSize(type) >= 4)
    make<CopyAsyncOp>(to, from, getByteSize(type), /*exists=*/Value());
  else
    store(load(type, from), to);
}

View select(Value condition, const View &a, const View &b) {
  return {a.element, select(condition, a.address, b.address),
          select(condition, a.sizes, b.sizes),
          select(condition, a.strides, b.strides)};
}

Value getSize(Value array, int64_t dim) {
  return toI64(isa<TensorType>(array.getType())
                   ? fold<tensor::DimOp>(array, dim)
                   : fold<memref::DimOp>(array, dim));
}

Value getStride(Value array, int64_t dim) {
  auto temporary = array.getDefiningOp<memref::AllocOp>();
  if (!temporary)
    return make<StrideOp>(array, dim);
  Value count = i64(1);
  for (const int64_t inner : llvm::seq(dim + 1, temporary.getType().getRank()))
    count = count * getSize(array, inner);
  return count;
}

View View::of(Value memref) {
  auto type = cast<MemRefType>(memref.getType());
  if (auto op = memref.getDefiningOp<memref::CastOp>())
    return of(op.getSource());
  if (auto op = memref.getDefiningOp<ViewOp>()) {
    const Value base = isa<MemRefType>(op.getBase().getType())
                           ? of(op.getBase()).address
                           : op.getBase();
    return {type.getElementType(),
            advance(base, type.getElementType(), op.getOffset()), op.getSizes(),
            op.getStrides()};
  }
  if (auto op = memref.getDefiningOp<memref::ExpandShapeOp>())
    return of(op.getSrc()).padTo(type.getRank());
  if (auto op = memref.getDefiningOp<memref::TransposeOp>())
    return of(op.getIn())
        .permute(llvm::map_to_vector(
            llvm::seq<unsigned>(type.getRank()),
            [&](unsigned result) -> int64_t {
              return op.getPermutation().getDimPosition(result);
            }));
  if (auto op = memref.getDefiningOp<arith::SelectOp>()) {
    const View a = of(op.getTrueValue()), b = of(op.getFalseValue());
    return select(op.getCondition(), a, b);
  }
  View view{type.getElementType(), make<AddressOp>(memref), {}, {}};
  for (const int64_t dim : llvm::seq(type.getRank())) {
    view.sizes.push_back(getSize(memref, dim));
    view.strides.push_back(getStride(memref, dim));
  }
  return view;
}

View View::permute(ArrayRef<int64_t> dims) const {
  return {element, address, applyPermutation(sizes, dims),
          applyPermutation(strides, dims)};
}

View View::padTo(size_t rank) const {
  View view = *this;
  view.sizes.insert(view.sizes.begin(), rank - sizes.size(), i64(1));
  view.strides.insert(view.strides.begin(), rank - sizes.size(), i64(0));
  return view;
}

Value View::getElement(ValueRange indices) const {
  Value offset = i64(0);
  for (auto [index, stride] : llvm::zip_first(indices, strides))
    offset = offset + toI64(index) * stride;
  return advance(address, element, offset);
}

Value Arena::reserve(Operand bytes) {
  const Value start = end;
  end = roundUp(add(start, bytes), vectorBytes);
  return start;
}

} // namespace gems
