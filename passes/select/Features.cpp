#include "passes/select/Features.h"

#include "dialect/Elements.h"
#include "passes/emit/Memory.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gems {

using Features = SmallVector<std::pair<StringRef, Value>>;

bool isPublic(Operation *op) {
  return isa<SvdOp, CumprodOp, CumprodSplitOp, CumprodBackwardOp>(op);
}

ShapeClassAttr getShapeClass(Operation *op) {
  if (auto known = op->getAttrOfType<ShapeClassAttr>(shapeClassName))
    return known;
  return ShapeClassAttr::get(op->getContext(),
                             DictionaryAttr::get(op->getContext()));
}

static Features emitSvdFeatures(SvdOp op) {
  const int64_t rank = op.getInput().getType().getRank();
  Value batch = i64(1);
  for (const int64_t dim : llvm::seq(rank - 2))
    batch = batch * getSize(op.getInput(), dim);
  const Value m = getSize(op.getInput(), rank - 2);
  const Value n = getSize(op.getInput(), rank - 1);
  return {{"batch", batch},
          {"rows", max(m, n)},
          {"columns", min(m, n)},
          {"vectors", i64(op.hasVectors())}};
}

static Features emitScanFeatures(Operation *op) {
  const Value input = op->getOperand(0), output = op->getOperand(1);
  const int64_t rank = cast<ShapedType>(input.getType()).getRank();
  auto cumprod = dyn_cast<CumprodOp>(op);
  const int64_t axis = cumprod ? cumprod.getAxis() : rank - 1;
  const int64_t size = std::max(getByteSize(getElementTypeOrSelf(input)),
                                getByteSize(getElementTypeOrSelf(output)));
  auto hasUnitStride = [](Value array, int64_t dim) {
    return eq(make<StrideOp>(array, dim).getStride(), 1);
  };
  Value length = i64(1), lines = i64(1), strips = i64(1), unit = i1(true);
  for (const int64_t dim : llvm::seq(rank)) {
    const Value extent = getSize(input, dim);
    if (dim == axis) {
      length = extent;
      unit = hasUnitStride(input, dim) & hasUnitStride(output, dim);
      continue;
    }
    lines = lines * extent;
    strips =
        strips * select(hasUnitStride(input, dim) | hasUnitStride(output, dim),
                        ceilDiv(extent, cacheLineBytes / size), extent);
  }
  return {{"length", length},
          {"bytes", lines * length * size},
          {"unit_stride", toI64(unit)},
          {"strips", strips}};
}

Features emitFeatures(Operation *op) {
  if (auto svd = dyn_cast<SvdOp>(op))
    return emitSvdFeatures(svd);
  return emitScanFeatures(op);
}

LogicalResult checkFeatures(Operation *op, ShapeClassAttr shapes,
                            function_ref<InFlightDiagnostic()> diagnose) {
  Block scratch;
  const Emitter atOp(op);
  const Emitter aside(scratch);
  const Features features = emitFeatures(op);
  for (const NamedAttribute bound : shapes.getBounds())
    if (!llvm::is_contained(llvm::make_first_range(features),
                            bound.getName().getValue()))
      return diagnose() << "has no shape feature " << bound.getName();
  return success();
}

} // namespace gems
