#include "passes/scan/FuseSum.h"

#include "dialect/Elements.h"
#include "passes/dense/Buffers.h"
#include "passes/dense/Loops.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using linalg::LinalgOp;

namespace gems {

constexpr int64_t mostChannels = 8;

/// Whether a block that has a line has all of it.
static bool keepsLines(Attribute strategy) {
  if (auto tiles = dyn_cast<TileScanAttr>(strategy))
    return !tiles.getLookback() && tiles.getCluster() == 1;
  auto columns = dyn_cast<ColumnScanAttr>(strategy);
  return !columns || (!columns.getSplit() && columns.getCluster() == 1);
}

static bool isSum(LinalgOp op) {
  return op.getNumReductionLoops() == 1 && op.getNumDpsInits() == 1 &&
         !op.hasIndexSemantics() &&
         isa_and_present<arith::AddFOp>(findJoin(op, 0)) &&
         llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
           return !op.isScalar(&operand) &&
                  op.getMatchingIndexingMap(&operand).isProjectedPermutation();
         });
}

std::optional<LineSum> LineSum::match(ScanOp scan, LinalgOp op) {
  if (!op || !scan->isBeforeInBlock(op) || !isSum(op) || scan.getOffsets() ||
      !llvm::all_of(getAlternatives(scan.getStrategy()), keepsLines))
    return std::nullopt;
  AffineMap loops;
  for (OpOperand *input : op.getDpsInputOperands())
    if (llvm::is_contained(scan.getOutputs(), input->get()))
      loops = op.getMatchingIndexingMap(input);
  if (!loops || loops.getNumResults() == 0 ||
      op.getNumLoops() > loops.getNumResults() + 1 ||
      op.getIteratorTypesArray()[loops.getDimPosition(scan.getDim())] !=
          utils::IteratorType::reduction)
    return std::nullopt;
  LineSum sum(scan, op, loops);
  for (auto [loop, size] : llvm::enumerate(getLoopSizes(op)))
    if (!loops.isFunctionOfDim(loop))
      sum.channelCount = getConstant(size).value_or(0);
  if (sum.channelCount < 1 || sum.channelCount > mostChannels)
    return std::nullopt;
  return sum;
}

Values LineSum::align(OpOperand &operand) const {
  const AffineMap map = op.getMatchingIndexingMap(&operand);
  if (map == loops)
    return {operand.get()};
  const Strided given = Strided::of(operand.get());
  Strided aligned{given.base, given.offset,
                  applyPermutationMap<Value>(loops, getLoopSizes(op)),
                  Values(loops.getNumResults(), i64(0))};
  if (op.isDpsInit(&operand))
    aligned.sizes[scan.getDim()] = i64(1);
  Value channelStride;
  for (auto [loop, stride] : llvm::zip_equal(map.getResults(), given.strides)) {
    const std::optional<unsigned> dim = loops.getResultPosition(loop);
    (dim ? aligned.strides[*dim] : channelStride) = stride;
  }
  Values views{aligned.makeView()};
  for (int64_t channel = 1; channelStride && channel < channelCount;
       ++channel) {
    aligned.offset = aligned.offset + channelStride;
    views.push_back(aligned.makeView());
  }
  return views;
}

Operation *LineSum::findZeroFill() const {
  const Value output = op.getDpsInits()[0];
  const SmallVector<Operation *> users = getAccessors(getRoots(output)[0]);
  const auto *place = llvm::find(users, op);
  auto fill = place == users.begin() ? nullptr : dyn_cast<LinalgOp>(place[-1]);
  if (!fill || fill.getNumReductionLoops() > 0 ||
      !llvm::equal(fill.getDpsInits(), ValueRange(output)))
    return nullptr;
  return matchPattern(fill.getBlock()->back().getOperand(0), m_PosZeroFloat())
             ? fill.getOperation()
             : nullptr;
}

Attribute LineSum::getStrategy(ValueRange inputs) const {
  // Of a thread's step; it holds two.
  constexpr int64_t mostStepBytes = 128;
  int64_t bytes = 0;
  for (const Value input : inputs)
    bytes += getByteSize(getElementTypeOrSelf(input));
  const auto items = llvm::bit_floor<unsigned>(
      std::clamp<int64_t>(mostStepBytes / bytes, 1, 8));
  return ColumnScanAttr::get(
      scan.getContext(), static_cast<int>(items), /*warps=*/4,
      /*run_bytes=*/256, /*resident=*/4, /*blocks=*/8, /*split=*/false,
      /*whole_lines=*/false, /*vectors=*/true, /*cluster=*/1);
}

} // namespace gems
