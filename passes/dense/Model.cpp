// What the dense ops tell the generic passes.
#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/dense/Dense.h"
#include "passes/dense/Loops.h"

using namespace mlir;
using namespace gems;

static void distributeCast(CastOp op) {
  const View from = View::of(op.getInput()), to = View::of(op.getOutput());
  launchOverIndices(to.sizes, [&](const Values &indices) {
    const Value x = load(from.element, from.getElement(indices));
    store(castElement(x, from.element, to.element), to.getElement(indices));
  });
}

void gems::attachDenseModels(MLIRContext &context) {
  CastOp::attachInterface<Guarded<CastOp>, Distributed<CastOp, distributeCast>>(
      context);
  ApplyQOp::attachInterface<Expanded<ApplyQOp, expand>>(context);
  ParallelOp::attachInterface<Distributed<ParallelOp, distributeStage>>(
      context);
  EachBlockOp::attachInterface<Distributed<EachBlockOp, distributeStage>>(
      context);
  ReflectColumnsOp::attachInterface<
      Distributed<ReflectColumnsOp, distributeStage>>(context);
  MatmulOp::attachInterface<Distributed<MatmulOp, distributeStage>>(context);
  CholeskyPanelOp::attachInterface<
      Distributed<CholeskyPanelOp, distributeStage>>(context);
  MapRowsOp::attachInterface<Distributed<MapRowsOp, distributeStage>>(context);
}
