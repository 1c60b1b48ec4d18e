#include "passes/emit/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

Value gems::makeEmptyLike(Value like, std::optional<int64_t> emptied) {
  auto type = cast<RankedTensorType>(like.getType());
  SmallVector<int64_t> shape(type.getShape());
  Values sizes;
  for (const int64_t dim : llvm::seq(type.getRank())) {
    if (dim == emptied) {
      shape[dim] = ShapedType::kDynamic;
      sizes.push_back(constant(builder().getIndexType(), 0));
    } else if (type.isDynamicDim(dim)) {
      sizes.push_back(fold<tensor::DimOp>(like, dim));
    }
  }
  return make<tensor::EmptyOp>(shape, type.getElementType(), sizes);
}
