#include "passes/frontend/Scalars.h"

#include "passes/dense/Loops.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/RegionUtils.h"

#include <cfloat>
#include <cmath>

using namespace mlir;

namespace gems {

void sinkScalars(linalg::GenericOp op) {
  for (OpOperand *input : op.getDpsInputOperands())
    if (op.isScalar(input))
      op.getMatchingBlockArgument(input).replaceAllUsesWith(input->get());
  SetVector<Value> needed;
  getUsedValuesDefinedAbove(op.getRegion(), needed);
  SmallVector<Operation *> sources;
  for (size_t next = 0; next < needed.size(); ++next) {
    Operation *source = needed[next].getDefiningOp();
    if (!source || isa<tensor::DimOp>(source) ||
        source->hasTrait<OpTrait::ConstantLike>())
      continue;
    sources.push_back(source);
    needed.insert_range(source->getOperands());
  }
  llvm::sort(sources,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  OpBuilder inside = OpBuilder::atBlockBegin(op.getBody());
  IRMapping copies;
  for (Operation *source : sources)
    inside.clone(*source, copies);
  op.getRegion().walk([&](Operation *inner) {
    for (OpOperand &operand : inner->getOpOperands())
      operand.set(copies.lookupOrDefault(operand.get()));
  });
}

void coverSubnormals(Operation *op) {
  if (!isa<math::ExpOp, math::LogOp, math::Log2Op>(op))
    return;
  const Type type = op->getResult(0).getType();
  // The numbers of f16 are all normal in f32, which does its arithmetic.
  if (!type.isF32() && !type.isBF16())
    return;
  const Emitter emitter(op);
  const Value x = convert(op->getOperand(0), builder().getF32Type());
  Value y;
  if (isa<math::ExpOp>(op)) {
    // The sum is exact, since it is smaller than x.
    const Value isSmall = x < -80.0;
    y = make<math::ExpOp>(select(isSmall, x + 32.0, x));
    y = select(isSmall, y * std::exp(-32.0), y);
  } else {
    const Value isSmall = x < FLT_MIN;
    const Value scaled = select(isSmall, x * 0x1p24, x);
    const bool isBinary = isa<math::Log2Op>(op);
    y = isBinary ? fold<math::Log2Op>(scaled) : fold<math::LogOp>(scaled);
    y = select(isSmall, y - (isBinary ? 24.0 : std::log(0x1p24)), y);
  }
  op->getResult(0).replaceAllUsesWith(convert(y, type));
  op->erase();
}

void addScalarExpansions(RewritePatternSet &patterns) {
  auto isApproximated = [](StringRef name) {
    name.consume_front("math.");
    return llvm::is_contained(llvm::split(approximatedFunctions, ' '), name);
  };
  populateMathF32ExpansionPatterns(patterns, isApproximated);
  populateMathPolynomialApproximationPatterns(patterns, isApproximated);
  math::populateExpansionPatterns(patterns, {"rsqrt"});
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  populateAffineToStdConversionPatterns(patterns);
}

} // namespace gems
