// The strategy that chooses among others at each call, as a gems.first_fit.
#include "passes/Interfaces.h"
#include "passes/Passes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace gems;

/// Whether a requirement holds on every supported GPU, or on none.
static std::optional<bool> getOutcome(RequireOp op) {
  if (const std::optional<int64_t> known = getConstant(op.getCondition()))
    return *known != 0;
  auto test = op.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test || test.getPredicate() != arith::CmpIPredicate::sge)
    return std::nullopt;
  auto limit = test.getLhs().getDefiningOp<DeviceLimitOp>();
  const std::optional<int64_t> bytes = getConstant(test.getRhs());
  if (limit && limit.getLimit() == Limit::SharedBytes && bytes &&
      *bytes <= leastSharedBytes)
    return true;
  return std::nullopt;
}

/// The calls that host code accepts, as far as its constants tell.
static Fit getFit(Block &code) {
  Fit fit = Fit::All;
  code.walk([&](RequireOp op) {
    const std::optional<bool> outcome = getOutcome(op);
    if (outcome == false && op->getBlock() == &code)
      fit = Fit::None;
    else if (outcome != true)
      fit = std::min(fit, Fit::Some);
  });
  return fit;
}

/// Builds a region for each choice that static sizes and strides leave open,
/// with a copy of `op` that has the choice's strategy. `finish` may replace
/// that copy, and then says so.
static LogicalResult split(Operation *op, FirstOfAttr strategy,
                           function_ref<FailureOr<bool>(Operation *)> finish) {
  Features fixed, ofBatch;
  for (const Feature &feature : cast<ClassifiedOp>(op).emitFeatures())
    (feature.kind == Feature::Fixed ? fixed : ofBatch).push_back(feature);

  Values flags;
  SmallVector<std::unique_ptr<Block>> blocks;
  for (const ChoiceAttr choice : strategy.getChoices()) {
    const ShapeClassAttr shapes =
        getShapeClass(op).intersect(choice.getShapes());
    const Value preferred = isInClass(ofBatch, choice.getShapes());
    const Value inside = isInClass(fixed, choice.getShapes());
    if (!shapes || getConstant(preferred) == 0 || getConstant(inside) == 0)
      continue;
    Region detached;
    const Emitter emitter(detached.emplaceBlock());
    make<RequireOp>(inside);
    Operation *copy = builder().clone(*op);
    copy->setAttr(strategyName, choice.getStrategy());
    if (copy->hasAttr(shapeClassName))
      copy->setAttr(shapeClassName, shapes);
    const Emitter atCopy(copy);
    const FailureOr<bool> isReplaced = finish(copy);
    if (failed(isReplaced))
      return failure();
    if (*isReplaced)
      copy->erase();
    const Fit fit = getFit(detached.front());
    if (fit == Fit::None)
      continue;
    flags.push_back(preferred);
    blocks.emplace_back(detached.getBlocks().remove(detached.front()));
    if (*isReplaced && fit == Fit::All && getConstant(preferred))
      break;
  }
  auto choice = make<FirstFitOp>(flags, flags.size());
  for (auto [region, block] : llvm::zip_equal(choice->getRegions(), blocks))
    region.push_back(block.release());
  return success();
}

static SmallVector<Strategy> getMembers(Attribute strategy) {
  return llvm::map_to_vector(getAlternatives(strategy), llvm::CastTo<Strategy>);
}

namespace {
struct FirstOf : Strategy::ExternalModel<FirstOf, FirstOfAttr> {
  bool serves(Attribute self, Operation *op) const {
    return getMembers(self).front().serves(op);
  }

  FailureOr<Fit> checkFit(Attribute self, const Workload &workload,
                          Diagnose diagnose) const {
    for (const ChoiceAttr choice : cast<FirstOfAttr>(self).getChoices()) {
      Workload part = workload;
      part.shapes = workload.shapes.intersect(choice.getShapes());
      if (part.shapes &&
          failed(cast<Strategy>(choice.getStrategy()).checkFit(part, diagnose)))
        return failure();
    }
    return Fit::Some;
  }

  // Without stages the choice waits until the op has fused with its neighbours.
  bool isStaged(Attribute self) const {
    return llvm::any_of(getMembers(self), std::mem_fn(&Strategy::isStaged));
  }

  LogicalResult stage(Attribute self, Operation *op) const {
    return split(op, cast<FirstOfAttr>(self),
                 [](Operation *) { return false; });
  }

  LogicalResult distribute(Attribute self, Operation *op) const {
    return split(op, cast<FirstOfAttr>(self),
                 [](Operation *copy) -> FailureOr<bool> {
                   if (failed(getStrategy(copy).distribute(copy)))
                     return failure();
                   return true;
                 });
  }
};
} // namespace

void gems::attachFirstOfModel(MLIRContext &context) {
  FirstOfAttr::attachInterface<FirstOf>(context);
}
