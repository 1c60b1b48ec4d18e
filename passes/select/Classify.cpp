#include "passes/Interfaces.h"
#include "passes/Passes.h"

namespace gems {
#define GEN_PASS_DEF_CLASSIFY
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

static LogicalResult classify(Operation *op) {
  ShapeClassAttr shapes = getShapeClass(op);
  if (failed(checkFeatures(op, shapes, [&] { return op->emitOpError(); })))
    return failure();

  // The features are built only to see which of them fold.
  Block scratch;
  const Emitter atOp(op);
  const Emitter aside(scratch);
  for (const Feature &feature : cast<ClassifiedOp>(op).emitFeatures()) {
    const std::optional<int64_t> exact = getConstant(feature.value);
    shapes = shapes.narrow(feature.name,
                           exact ? Bounds{*exact, *exact} : feature.known);
    if (!shapes)
      return op->emitOpError("has a type that contradicts its class on ")
             << feature.name;
  }
  op->setAttr(shapeClassName, shapes);
  return success();
}

namespace {
struct Classify : gems::impl::ClassifyBase<Classify> {
  void runOnOperation() override {
    getOperation().walk([&](TunedOp op) {
      if (failed(classify(op)))
        signalPassFailure();
    });
  }
};
} // namespace
