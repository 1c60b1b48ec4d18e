#include "passes/gpu/LowerTileCopies.h"

#include "dialect/Elements.h"
#include "passes/Passes.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Number.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace gems {
#define GEN_PASS_DEF_LOWERTILECOPIES
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

void Walk::run(Addresses first, int unroll,
               function_ref<void(Value, Addresses)> visit) const {
  forEach({0, count, 1, unroll}, {first.array, first.image},
          [&](Value step, const Values &state) {
            const Addresses at{state.front(), state.back()};
            visit(step, at);
            return Values{advance(at.array, arrayUnit, arrayStep),
                          advance(at.image, imageUnit, imageStep)};
          });
}

Value gems::getCopier(TileCopyOp op) {
  return op.getScope() == Scope::Warp ? laneId() : threadId();
}

void gems::moveElement(TileCopyOp op, Addresses at) {
  const Type element = getStorageType(op.getElement());
  const Type held = getStorageType(op.getImageElement());
  if (!op.isStore() && element == held)
    return fetch(element, at.image, at.array);
  if (!op.isStore())
    return store(convert(load(element, at.array), held), at.image);
  store(narrowForStore(Number::unpack(load(held, at.image)), element,
                       op.getConjugate()),
        at.array);
}

void gems::moveVector(TileCopyOp op, Addresses at) {
  if (op.isStore())
    store(load(getCopyType(), at.image), at.array);
  else
    fetch(getCopyType(), at.image, at.array);
}

/// Checks that the host can know the layout, and moves its constants there.
static LogicalResult bringLayoutToHost(TileCopyOp op, gpu::LaunchOp launch) {
  Values layout = concat(op.getShape(), op.getStrides());
  layout = concat(layout, concat(op.getImageStrides(), op.getThreads()));
  if (op.getVectorized())
    layout.append({op.getVectorized(), op.getAligned()});
  for (Value value : layout) {
    if (!launch.getBody().isAncestor(value.getParentRegion()))
      continue;
    if (!getConstant(value))
      return op.emitOpError("needs its layout from host code");
    value.getDefiningOp()->moveBefore(launch);
  }
  return success();
}

static LogicalResult lower(TileCopyOp op) {
  auto launch = op->getParentOfType<gpu::LaunchOp>();
  if (!launch)
    return op.emitOpError("must lie in a launch to be lowered");
  if (isa<TileMmaOp>(op->getParentOp()))
    return op.emitOpError("must leave its product to be lowered");
  if (failed(bringLayoutToHost(op, launch)))
    return failure();
  const Emitter emitter(op);
  if (op.getVectorized())
    copyRuns(op, launch);
  else
    copyElements(op, launch);
  op.erase();
  return success();
}

namespace {
struct LowerTileCopies : gems::impl::LowerTileCopiesBase<LowerTileCopies> {
  void runOnOperation() override {
    getOperation().walk([&](TileCopyOp op) {
      if (failed(lower(op)))
        signalPassFailure();
    });
  }
};
} // namespace
