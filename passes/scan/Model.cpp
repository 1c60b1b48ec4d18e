#include "passes/scan/Model.h"

#include "dialect/Elements.h"
#include "passes/Passes.h"

using namespace mlir;
using namespace gems;

Features gems::describeLines(Value input, Value output, int64_t axis) {
  const int64_t rank = cast<ShapedType>(input.getType()).getRank();
  const int64_t size = std::max(getByteSize(getElementTypeOrSelf(input)),
                                getByteSize(getElementTypeOrSelf(output)));
  auto hasUnitStride = [](Value array, int64_t dim) {
    return eq(getStride(array, dim), 1);
  };
  Value length = i64(1), unit = i1(true);
  Value lines = i64(1), strips = i64(1), fewestStrips = i64(1);
  for (const int64_t dim : llvm::seq(rank)) {
    const Value extent = getSize(input, dim);
    if (dim == axis) {
      length = extent;
      unit = hasUnitStride(input, dim) & hasUnitStride(output, dim);
      continue;
    }
    const Value adjacent =
        hasUnitStride(input, dim) | hasUnitStride(output, dim);
    const Value cacheLines = ceilDiv(extent, cacheLineBytes / size);
    lines = lines * extent;
    strips = strips * select(adjacent, cacheLines, extent);
    fewestStrips = fewestStrips * cacheLines;
  }
  const Bounds anyStrides{getConstant(fewestStrips).value_or(0),
                          getConstant(lines).value_or(Bounds::unbounded)};
  return {{"length", length},
          {"bytes", lines * length * size, Feature::OfBatch},
          {"unit_stride", toI64(unit)},
          {"strips", strips, Feature::OfBatch, anyStrides}};
}

static Features emitFeatures(ScanOp op) {
  return describeLines(op.getInputs()[0], op.getOutputs()[0],
                       static_cast<int64_t>(op.getDim()));
}

func::FuncOp gems::buildAxisEntry(Operation *op) {
  const Bounds length = getShapeClass(op).lookup("length");
  SmallVector<int64_t> shape(Lines::rank, ShapedType::kDynamic);
  if (length.isExact())
    shape.back() = length.low;
  auto getType = [&](unsigned operand) -> Type {
    return RankedTensorType::get(shape,
                                 getElementTypeOrSelf(op->getOperand(operand)));
  };
  func::FuncOp function = makeEntry(op->getName().stripDialect(), getType(0),
                                    getType(1), {intType(1), intType(1)});
  const Emitter inside(function.front());
  NamedAttrList attributes(op->getAttrDictionary());
  attributes.set("dim", builder().getI64IntegerAttr(Lines::rank - 1));
  attributes.set("operandSegmentSizes",
                 builder().getDenseI32ArrayAttr({1, 1, 1, 1}));
  Operation *copy =
      builder().create(here(), op->getName().getIdentifier(),
                       function.getArguments(), getType(1), attributes);
  make<func::ReturnOp>(copy->getResults());
  return function;
}

void gems::attachScanModels(MLIRContext &context) {
  attachScanModel<CumprodOp, emitScan>(context);
  attachScanModel<CumprodSplitOp, emitScan>(context);
  attachScanModel<CumprodBackwardOp, emitScan>(context);
  ScanOp::attachInterface<Guarded<ScanOp>, Classified<ScanOp, emitFeatures>>(
      context);
  GroupScanOp::attachInterface<Lowered<GroupScanOp, lowerCooperative>>(context);
  LookbackOp::attachInterface<Lowered<LookbackOp, lowerCooperative>>(context);
  ClaimTileOp::attachInterface<Lowered<ClaimTileOp, lowerCooperative>>(context);
  attachScanStrategies(context);
}
