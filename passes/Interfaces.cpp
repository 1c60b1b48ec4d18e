#include "passes/Interfaces.h"

#include "passes/Passes.h"
#include "passes/emit/Memory.h"

#include "gems/PassOpInterfaces.cpp.inc"
#include "gems/StrategyInterface.cpp.inc"

using namespace mlir;

namespace gems {

ShapeClassAttr getShapeClass(Operation *op) {
  if (auto known = op->getAttrOfType<ShapeClassAttr>(shapeClassName))
    return known;
  return ShapeClassAttr::getAll(op->getContext());
}

Strategy getStrategy(Operation *op) {
  return op->getAttrOfType<Strategy>(strategyName);
}

Value isInClass(ArrayRef<Feature> features, ShapeClassAttr shapes) {
  Value inside = i1(true);
  for (const Feature &feature : features) {
    const Bounds bounds = shapes.lookup(feature.name);
    if (bounds.low > 0)
      inside = inside & (feature.value >= bounds.low);
    if (bounds.high != Bounds::unbounded)
      inside = inside & (feature.value <= bounds.high);
  }
  return inside;
}

LogicalResult checkFeatures(Operation *op, ShapeClassAttr shapes,
                            Diagnose diagnose) {
  Block scratch;
  const Emitter atOp(op);
  const Emitter aside(scratch);
  const Features features = cast<ClassifiedOp>(op).emitFeatures();
  for (const NamedAttribute bound : shapes.getBounds())
    if (llvm::none_of(features, [&](const Feature &feature) {
          return bound.getName() == feature.name;
        }))
      return diagnose() << "has no shape feature " << bound.getName();
  return success();
}

Value haveEqualSizes(Value a, Value b, int64_t dims) {
  Value equal = i1(true);
  for (const int64_t dim : llvm::seq(dims))
    equal = equal & eq(getSize(a, dim), getSize(b, dim));
  return equal;
}

Value haveOneShape(Operation *op) {
  Value equal = i1(true);
  for (const Value other : op->getOperands().drop_front())
    if (auto array = dyn_cast<ShapedType>(other.getType()))
      equal = equal & haveEqualSizes(op->getOperand(0), other, array.getRank());
  return equal;
}

func::FuncOp makeEntry(StringRef name, Type input, TypeRange outputs,
                       TypeRange scalars) {
  SmallVector<Type> arguments{input};
  llvm::append_range(arguments, outputs);
  llvm::append_range(arguments, scalars);
  auto function = func::FuncOp::create(
      here(), name, builder().getFunctionType(arguments, outputs));
  function->setAttr(overloadName, builder().getStringAttr(name));
  function.addEntryBlock();
  return function;
}

} // namespace gems
