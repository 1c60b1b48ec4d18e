// What the SVD's ops tell the generic passes.
#include "dialect/Elements.h"
#include "dialect/FactorOps.h"
#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/emit/Tensors.h"
#include "passes/factors/Factors.h"
#include "passes/svd/Stages.h"
#include "passes/svd/Svd.h"
#include "passes/svd/band/Band.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

constexpr int64_t unknown = ShapedType::kDynamic;

static Features describeMatrices(Value a) {
  const ArrayRef<int64_t> shape = cast<ShapedType>(a.getType()).getShape();
  const auto dims = static_cast<int64_t>(shape.size()) - 2;
  Value batch = i64(1);
  for (const int64_t dim : llvm::seq(dims))
    batch = batch * getSize(a, dim);
  const Value m = getSize(a, dims), n = getSize(a, dims + 1);
  Feature rows{"rows", max(m, n)}, columns{"columns", min(m, n)};
  // One static side bounds both the longer and the shorter side.
  for (const int64_t side : shape.take_back(2))
    if (ShapedType::isStatic(side))
      rows.known.low = columns.known.high = side;
  return {{"batch", batch, Feature::OfBatch}, rows, columns};
}

static Features emitFeatures(SvdOp op) {
  Features features = describeMatrices(op.getInput());
  features.push_back({"vectors", i64(op.hasVectors())});
  Value extra = i64(0);
  if (op.hasVectors()) {
    const int64_t dims = op.getInput().getType().getRank() - 2;
    extra = max(getSize(op.getU(), dims + 1), getSize(op.getVh(), dims));
    extra = max(extra - getSize(op.getS(), dims), 0);
  }
  features.push_back({"extra", extra});
  return features;
}

static Features emitFeatures(EachMatrixOp op) {
  return describeMatrices(op.getBatches()[0]);
}

/// Whether a strategy can give the leading triplets alone.
static bool canTruncate(Attribute strategy) {
  if (auto tall = dyn_cast_if_present<CholeskyQrAttr>(strategy))
    return canTruncate(tall.getInner());
  return isa_and_present<BidiagonalAttr, GramAttr, SubspaceAttr>(strategy);
}

static Value haveSvdSizes(SvdOp op) {
  const Value a = op.getInput();
  const int64_t dims = op.getInput().getType().getRank() - 2;
  const Value m = getSize(a, dims), n = getSize(a, dims + 1), k = min(m, n);
  Value infoFits = haveEqualSizes(a, op.getInfo(), dims);
  if (dims > 0)
    infoFits = infoFits | eq(getSize(op.getInfo(), 0), 0);
  const Value count = getSize(op.getS(), dims), isAll = eq(count, k);
  const Value isLeading =
      canTruncate(op.getStrategyAttr()) ? (count > 0) & (count < k) : i1(false);
  const Value valuesFit =
      infoFits & haveEqualSizes(a, op.getS(), dims) & (isAll | isLeading);
  if (!op.hasVectors())
    return valuesFit;
  auto fits = [&](Value factor, int64_t along, int64_t across, Value side) {
    const Value vectors = getSize(factor, across);
    return eq(vectors, 0) |
           (haveEqualSizes(a, factor, dims) & eq(getSize(factor, along), side) &
            (eq(vectors, count) | (isAll & eq(vectors, side))));
  };
  return valuesFit & fits(op.getU(), dims, dims + 1, m) &
         fits(op.getVh(), dims + 1, dims, n);
}

/// The op's class, less what its outputs say of the job.
static ShapeClassAttr forAnyJob(SvdOp op) {
  const ShapeClassAttr shapes = getShapeClass(op);
  NamedAttrList bounds(shapes.getBounds());
  if (op.hasVectors())
    bounds.erase("extra");
  return ShapeClassAttr::get(op.getContext(),
                             bounds.getDictionary(op.getContext()));
}

/// svd(a, u, s, vh, info, conjugate_u, conjugate_vh, tolerance, max_sweeps), or
/// svdvals(a, s, info, tolerance, max_sweeps), with one batch dimension.
/// svd_lowrank has the parameters of svd.
static func::FuncOp buildSvdEntry(SvdOp op) {
  const ShapedType input = op.getInput().getType();
  const Type element = input.getElementType();
  const ArrayRef<int64_t> sides = input.getShape().take_back(2);
  const Type factor =
      RankedTensorType::get({unknown, unknown, unknown}, element);
  const Type values =
      RankedTensorType::get({unknown, unknown}, getRealType(element));
  const Type info = RankedTensorType::get({unknown}, intType(32));
  SmallVector<Type> outputs{values, info};
  SmallVector<Type> scalars{builder().getF64Type(), intType(32)};
  if (op.hasVectors()) {
    outputs = {factor, values, factor, info};
    scalars.insert(scalars.begin(), 2, intType(1));
  }
  const StringRef name = op.isLowRank()    ? "svd_lowrank"
                         : op.hasVectors() ? "svd"
                                           : "svdvals";
  func::FuncOp function = makeEntry(
      name, RankedTensorType::get({unknown, sides[0], sides[1]}, element),
      outputs, scalars);
  const Emitter inside(function.front());
  const ValueRange all = function.getArguments();
  const ValueRange options = all.take_back(scalars.size());
  auto copy = make<SvdOp>(outputs, all[0], all.slice(1, outputs.size()),
                          op.hasVectors() ? options[0] : Value(),
                          op.hasVectors() ? options[1] : Value(),
                          options.take_back(2)[0], options.back(),
                          forAnyJob(op), op.getStrategyAttr());
  make<func::ReturnOp>(copy.getResults());
  return function;
}

/// Leaves out the factors that nothing uses, as gems.svd allows.
static void dropUnusedOutputs(SvdOp op) {
  const int64_t batchRank = op.getInput().getType().getRank() - 2;
  auto dropIfUnused = [&](unsigned number, int64_t dim) {
    if (!op.getResult(number).use_empty())
      return;
    OpOperand &output = op.getOutputMutable()[number];
    output.set(makeEmptyLike(output.get(), dim));
    op.getResult(number).setType(
        cast<RankedTensorType>(output.get().getType()));
  };
  if (batchRank > 0)
    dropIfUnused(op.getNumResults() - 1, 0);
  if (!op.hasVectors())
    return;
  if (!op.getResult(0).use_empty() || !op.getResult(2).use_empty()) {
    dropIfUnused(0, batchRank + 1);
    dropIfUnused(2, batchRank);
    return;
  }
  const Values kept{op.getS(), op.getInfo()};
  const Value noFlag;
  auto values =
      make<SvdOp>(ValueRange(kept).getTypes(), op.getInput(), kept, noFlag,
                  noFlag, op.getTolerance(), op.getMaxSweeps(),
                  op.getShapeClassAttr(), op.getStrategyAttr());
  op.getResult(1).replaceAllUsesWith(values.getResult(0));
  op.getResult(3).replaceAllUsesWith(values.getResult(1));
  op.erase();
}

static LogicalResult decomposeLowRank(SvdLowRankOp op) {
  const Value noFlag;
  op->replaceAllUsesWith(make<SvdOp>(
      op.getResultTypes(), op.getInput(), op.getOutput(), noFlag, noFlag,
      op.getTolerance(), /*maxSweeps=*/i32(0), ShapeClassAttr(),
      builder().getAttr<SubspaceAttr>(/*by_cost=*/false)));
  return success();
}

static void expandBidiagonalSvd(BidiagonalSvdOp op) {
  if (op.getVectors())
    divideAndConquer(op);
  else
    multisect(op);
}

namespace {
struct TunedSvd : TunedOp::ExternalModel<TunedSvd, SvdOp> {
  Type getRuleType(Operation *op) const {
    return getElementTypeOrSelf(cast<SvdOp>(op).getInput());
  }
  size_t getMostIndependentDims(Operation *) const { return 1; }
  bool hasExactShape(Operation *op) const {
    const ShapeClassAttr shapes = getShapeClass(op);
    return !cast<SvdOp>(op).isLowRank() && shapes.lookup("rows").isExact() &&
           shapes.lookup("columns").isExact();
  }
  func::FuncOp buildEntry(Operation *op) const {
    return buildSvdEntry(cast<SvdOp>(op));
  }
  void dropUnusedResults(Operation *op) const {
    dropUnusedOutputs(cast<SvdOp>(op));
  }
};
} // namespace

void gems::attachSvdModels(MLIRContext &context) {
  SvdOp::attachInterface<TunedSvd, Classified<SvdOp, emitFeatures>,
                         Guarded<SvdOp, haveSvdSizes>,
                         Decomposed<SvdOp, decompose>>(context);
  SvdLowRankOp::attachInterface<Decomposed<SvdLowRankOp, decomposeLowRank>>(
      context);
  EachMatrixOp::attachInterface<Classified<EachMatrixOp, emitFeatures>>(
      context);
  BidiagonalizeOp::attachInterface<
      Distributed<BidiagonalizeOp, distributeStage>>(context);
  BidiagonalSvdOp::attachInterface<
      Expanded<BidiagonalSvdOp, expandBidiagonalSvd>>(context);
  PanelQrOp::attachInterface<Distributed<PanelQrOp, distributeStage>>(context);
  ReflectGramOp::attachInterface<Distributed<ReflectGramOp, distributeStage>>(
      context);
  ChaseBulgesOp::attachInterface<Distributed<ChaseBulgesOp, distributeStage>>(
      context);
  ApplySweepsOp::attachInterface<Distributed<ApplySweepsOp, distributeStage>>(
      context);
  attachSvdStrategies(context);
  attachFactorModels(context);
}
