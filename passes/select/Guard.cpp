#include "passes/Passes.h"
#include "passes/dense/Buffers.h"
#include "passes/dense/Loops.h"
#include "passes/emit/Control.h"
#include "passes/emit/Memory.h"
#include "passes/select/Features.h"

namespace gems {
#define GEN_PASS_DEF_GUARD
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

static Value isInClass(Operation *op) {
  const ShapeClassAttr shapes = getShapeClass(op);
  Value inside = i1(true);
  for (auto [name, value] : emitFeatures(op)) {
    const Bounds bounds = shapes.lookup(name);
    if (bounds.low > 0)
      inside = inside & (value >= bounds.low);
    if (bounds.high != Bounds::unbounded)
      inside = inside & (value <= bounds.high);
  }
  return inside;
}

static Value haveEqualSizes(Value a, Value b, int64_t dims) {
  Value equal = i1(true);
  for (const int64_t dim : llvm::seq(dims))
    equal = equal & eq(getSize(a, dim), getSize(b, dim));
  return equal;
}

static Value haveOneShape(Operation *op) {
  Value equal = i1(true);
  for (const Value other : op->getOperands().drop_front())
    if (auto array = dyn_cast<ShapedType>(other.getType()))
      equal = equal & haveEqualSizes(op->getOperand(0), other, array.getRank());
  return equal;
}

static Value haveSvdSizes(SvdOp op) {
  const Value a = op.getInput();
  const int64_t dims = op.getInput().getType().getRank() - 2;
  const Value m = getSize(a, dims), n = getSize(a, dims + 1), k = min(m, n);
  Value infoFits = haveEqualSizes(a, op.getInfo(), dims);
  if (dims > 0)
    infoFits = infoFits | eq(getSize(op.getInfo(), 0), 0);
  const Value valuesFit = infoFits & haveEqualSizes(a, op.getS(), dims) &
                          eq(getSize(op.getS(), dims), k);
  if (!op.hasVectors())
    return valuesFit;
  auto fits = [&](Value factor, int64_t along, int64_t across, Value side) {
    const Value vectors = getSize(factor, across);
    return eq(vectors, 0) |
           (haveEqualSizes(a, factor, dims) & eq(getSize(factor, along), side) &
            (eq(vectors, k) | eq(vectors, side)));
  };
  return valuesFit & fits(op.getU(), dims, dims + 1, m) &
         fits(op.getVh(), dims + 1, dims, n);
}

/// Kernels work on strided arrays, and the host on their sizes.
static LogicalResult checkOperands(DestinationStyleOpInterface op,
                                   func::FuncOp entry) {
  if (op->getParentOp() != entry)
    return op->emitOpError("must lie directly in its function");
  if (!op.hasPureBufferSemantics())
    return op->emitOpError("must be bufferized to be guarded");
  for (const Type type : op->getOperandTypes())
    if (auto array = dyn_cast<MemRefType>(type);
        array && (!array.isStrided() || array.getMemorySpace()))
      return op->emitOpError(
                 "needs strided arrays in the default memory space, not ")
             << type;
  return success();
}

static void markWritten(ValueRange outputs, func::FuncOp entry) {
  for (const Value output : outputs)
    for (const Value root : getRoots(output))
      if (auto argument = dyn_cast<BlockArgument>(root))
        entry.setArgAttr(argument.getArgNumber(), writtenName,
                         UnitAttr::get(entry.getContext()));
}

static LogicalResult guard(linalg::LinalgOp op, func::FuncOp entry) {
  if (failed(checkOperands(cast<DestinationStyleOpInterface>(*op), entry)) ||
      failed(checkLoops(op)))
    return failure();
  markWritten(op.getDpsInits(), entry);
  const Emitter emitter(op);
  make<RequireOp>(haveLoopSizes(op));
  return success();
}

namespace {
struct Guard : gems::impl::GuardBase<Guard> {
  void runOnOperation() override {
    func::FuncOp entry = getOperation();
    for (ScanOp op : entry.getOps<ScanOp>()) {
      const Emitter emitter(op);
      const Value first = op.getInputs()[0];
      for (const Value array : concat(op.getInputs(), op.getOutputs()))
        make<RequireOp>(haveEqualSizes(
            first, array, cast<ShapedType>(first.getType()).getRank()));
      markWritten(op.getOutputs(), entry);
    }
    for (const linalg::LinalgOp op : entry.getOps<linalg::LinalgOp>())
      if (failed(guard(op, entry)))
        return signalPassFailure();
    entry.walk([&](DestinationStyleOpInterface op) {
      if (!isPublic(op) && !isa<CastOp>(op))
        return;
      if (failed(checkOperands(op, entry)))
        return signalPassFailure();
      markWritten(op.getDpsInits(), entry);
      const Emitter emitter(op);
      auto svd = dyn_cast<SvdOp>(*op);
      make<RequireOp>(svd ? haveSvdSizes(svd) : haveOneShape(op));
      if (isPublic(op))
        make<RequireOp>(isInClass(op));
    });
  }
};
} // namespace
