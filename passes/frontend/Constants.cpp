#include "passes/frontend/Constants.h"

#include "passes/emit/Expr.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace gems {

DenseElementsAttr getElements(arith::ConstantOp op) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue());
  if (!resource)
    return dyn_cast<DenseElementsAttr>(op.getValue());
  const ShapedType type = resource.getType();
  const ArrayRef<char> bytes = resource.getData();
  const auto pair = dyn_cast<ComplexType>(type.getElementType());
  const unsigned bits = pair ? 2 * pair.getElementType().getIntOrFloatBitWidth()
                             : type.getElementTypeBitWidth();
  const size_t each = llvm::divideCeil(bits, 8);
  if (bytes.size() % each != 0 ||
      static_cast<int64_t>(bytes.size() / each) != type.getNumElements())
    return {};
  if (bits > 1)
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  return DenseElementsAttr::get(
      type, llvm::map_to_vector(bytes, [](char byte) { return byte != 0; }));
}

void expandFlags(FlaggedOp op) {
  const Emitter emitter(op);
  for (const size_t index : llvm::seq(op.getFlags().size())) {
    Flag flag = op.getFlags()[index];
    if (const auto value = op->getAttrOfType<BoolAttr>(flag.constant)) {
      op->removeAttr(flag.constant);
      flag.operand.assign(i1(value.getValue()));
    }
  }
}

} // namespace gems
