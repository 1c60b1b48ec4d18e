#include "passes/Passes.h"
#include "passes/select/Features.h"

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
  SmallVector<std::pair<StringRef, Bounds>> known;
  for (auto [name, value] : emitFeatures(op))
    if (const std::optional<int64_t> exact = getConstant(value))
      known.push_back({name, {*exact, *exact}});
  // One static side bounds both the longer and the shorter side.
  if (auto svd = dyn_cast<SvdOp>(op))
    for (const int64_t side : svd.getInput().getType().getShape().take_back(2))
      if (ShapedType::isStatic(side))
        known.append({{"rows", {side}}, {"columns", {0, side}}});
  for (auto [name, bounds] : known) {
    shapes = shapes.narrow(name, bounds);
    if (!shapes)
      return op->emitOpError("has a type that contradicts its class on ")
             << name;
  }
  op->setAttr(shapeClassName, shapes);
  return success();
}

namespace {
struct Classify : gems::impl::ClassifyBase<Classify> {
  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (isPublic(op) && failed(classify(op)))
        signalPassFailure();
    });
  }
};
} // namespace
