#include "passes/scan/Model.h"

#include "dialect/Elements.h"
#include "passes/Passes.h"
#include "passes/emit/Control.h"

using namespace mlir;
using namespace gems;

Features gems::describeLines(Value input, Value output, int64_t axis) {
  const int64_t rank = cast<ShapedType>(input.getType()).getRank();
  const int64_t size = std::max(getByteSize(getElementTypeOrSelf(input)),
                                getByteSize(getElementTypeOrSelf(output)));
  auto hasUnitStride = [](Value array, int64_t dim) {
    return eq(getStride(array, dim), 1);
  };
  Value length = i64(1), unit = i1(true);
  Value side = i64(0), pitches = i64(0);
  Value lines = i64(1), strips = i64(1), fewestStrips = i64(1);
  for (const int64_t dim : llvm::seq(rank)) {
    const Value extent = getSize(input, dim);
    const Value pitch = getStride(input, dim);
    pitches = pitches | select((extent > 1) & ne(pitch, 1), pitch, 0);
    if (dim == axis) {
      length = extent;
      unit = hasUnitStride(input, dim) & hasUnitStride(output, dim);
      continue;
    }
    const Value adjacent =
        hasUnitStride(input, dim) | hasUnitStride(output, dim);
    const Value cacheLines = ceilDiv(extent, cacheLineBytes / size);
    const Value inBoth = hasUnitStride(input, dim) & hasUnitStride(output, dim);
    side = select(extent > 1, select(inBoth, extent * size, 0), side);
    lines = lines * extent;
    strips = strips * select(adjacent, cacheLines, extent);
    fewestStrips = fewestStrips * cacheLines;
  }
  const Bounds anyStrides{getConstant(fewestStrips).value_or(0),
                          getConstant(lines).value_or(Bounds::unbounded)};
  const Bounds anyMerging{
      0, getConstant(lines * size).value_or(Bounds::unbounded)};
  return {{"length", length},
          {"bytes", lines * length * size, Feature::OfBatch},
          {"unit_stride", toI64(unit)},
          {"strips", strips, Feature::OfBatch, anyStrides},
          {"adjacent", side, Feature::OfBatch, anyMerging},
          {"aligned", toI64(eq(pitches * size & 31, 0)), Feature::OfBatch}};
}

static Features emitFeatures(ScanOp op) {
  return describeLines(op.getInputs()[0], op.getOutputs()[0],
                       static_cast<int64_t>(op.getDim()));
}

/// The factors are often broadcast.
static Features emitFeatures(LinearRecurrenceOp op) {
  return describeLines(op.getTerms(), op.getOutput(), op.getAxis());
}

/// Whether `seed` has an element for each line of `array`, or none.
static Value fitsLines(Value seed, Value array, int64_t axis) {
  Value agrees = eq(getSize(seed, axis), 1);
  for (const int64_t dim :
       llvm::seq(cast<ShapedType>(array.getType()).getRank()))
    if (dim != axis)
      agrees = agrees & eq(getSize(seed, dim), getSize(array, dim));
  return agrees | eq(getSize(seed, axis), 0);
}

static Value haveLineSizes(ValueRange arrays, Value seed, int64_t axis) {
  Value agree = seed ? fitsLines(seed, arrays[0], axis) : i1(true);
  for (const Value array : arrays.drop_front())
    agree = agree & haveEqualSizes(arrays[0], array,
                                   cast<ShapedType>(array.getType()).getRank());
  return agree;
}

static Value checkScan(ScanOp op) {
  const auto axis = static_cast<int64_t>(op.getDim());
  Value agree = haveLineSizes(concat(op.getInputs(), op.getOutputs()),
                              op.getSeed(), axis);
  for (const Value sum : op.getSums())
    agree = agree & fitsLines(sum, op.getInputs()[0], axis) &
            eq(getSize(sum, axis), 1);
  return op.getOffsets() ? agree & (getSize(op.getOffsets(), 0) > 0) : agree;
}

/// The offsets follow the op's other arrays.
template <typename Op>
static Value checkSegments(Op op) {
  const unsigned arrays = op.getOffsetsMutable().getOperandNumber();
  return haveLineSizes(op->getOperands().take_front(arrays), {}, op.getAxis()) &
         (getSize(op.getOffsets(), 0) > 0);
}

static Value checkRecurrence(LinearRecurrenceOp op) {
  return haveLineSizes({op.getInput(), op.getTerms(), op.getOutput()},
                       op.getInitial(), op.getAxis());
}

/// An empty line has no thread to write the gradient of its initial value.
static Value checkBackward(LinearRecurrenceBackwardOp op) {
  const int64_t axis = op.getAxis();
  const Value initial = op.getInitial();
  return haveLineSizes({op.getInput(), op.getTerms(), op.getGradient(),
                        op.getOutput(), op.getTermsOutput()},
                       initial, axis) &
         haveEqualSizes(initial, op.getInitialOutput(), axis + 1) &
         (getSize(initial, axis) <= getSize(op.getInput(), axis));
}

/// The type of operand `number` in the entry for `op`.
static Type getEntryType(Operation *op, unsigned number, Bounds length) {
  SmallVector<int64_t> shape(Lines::rank, ShapedType::kDynamic);
  if (length.isExact())
    shape.back() = length.low;
  return RankedTensorType::get(shape,
                               getElementTypeOrSelf(op->getOperand(number)));
}

/// Gives `function` a copy of `op` with its arguments, one for each operand.
static func::FuncOp fillEntry(func::FuncOp function, Operation *op) {
  const Emitter inside(function.front());
  NamedAttrList attributes(op->getAttrDictionary());
  attributes.set("dim", builder().getI64IntegerAttr(Lines::rank - 1));
  attributes.set("operandSegmentSizes",
                 builder().getDenseI32ArrayAttr(
                     SmallVector<int32_t>(function.getNumArguments(), 1)));
  Operation *copy = builder().create(here(), op->getName().getIdentifier(),
                                     function.getArguments(),
                                     function.getResultTypes(), attributes);
  make<func::ReturnOp>(copy->getResults());
  return function;
}

func::FuncOp gems::buildAxisEntry(Operation *op) {
  const Bounds length = getShapeClass(op).lookup("length");
  return fillEntry(
      makeEntry(op->getName().stripDialect(), getEntryType(op, 0, length),
                getEntryType(op, 1, length), {intType(1), intType(1)}),
      op);
}

func::FuncOp gems::buildAxisEntry(LinearRecurrenceOp op) {
  const Type array = getEntryType(op, 0, getShapeClass(op).lookup("length"));
  func::FuncOp function =
      makeEntry(op->getName().stripDialect(), array, array, intType(1));
  const Type more[] = {array, getEntryType(op, 0, Bounds())};
  (void)function.insertArguments({1, 1}, more, {}, {here(), here()});
  return fillEntry(function, op);
}

func::FuncOp gems::buildAxisEntry(SegmentedCumprodOp op) {
  const Bounds length = getShapeClass(op).lookup("length");
  const Type offsets = RankedTensorType::get(
      ShapedType::kDynamic, getElementTypeOrSelf(op.getOffsets()));
  return fillEntry(
      makeEntry(op->getName().stripDialect(), getEntryType(op, 0, length),
                getEntryType(op, 1, length), {offsets, intType(1), intType(1)}),
      op);
}

namespace {
/// A backward pass goes both ways along a line, which no gems.scan does.
template <typename Op>
struct TwoWays : DistributableOp::ExternalModel<TwoWays<Op>, Op> {
  LogicalResult distribute(Operation *op) const {
    return failure(failed(checkLineRank(op)) ||
                   failed(distributeBackward(cast<Op>(op))));
  }
};
} // namespace

LogicalResult gems::checkLineRank(Operation *op) {
  if (cast<MemRefType>(op->getOperand(0).getType()).getRank() <= Lines::rank)
    return success();
  return op->emitOpError("can be compiled with at most ")
         << Lines::rank << " dimensions";
}

template <typename Op, auto CheckSizes>
static void attachBackwardModel(MLIRContext &context) {
  Op::template attachInterface<TunedScan<Op>, Guarded<Op, CheckSizes>,
                               Classified<Op, emitScanFeatures<Op>>,
                               TwoWays<Op>>(context);
}

void gems::attachScanModels(MLIRContext &context) {
  attachScanModel<CumprodOp, emitScan>(context);
  attachScanModel<CumprodSplitOp, emitScan>(context);
  attachScanModel<LinearRecurrenceOp, emitScan, checkRecurrence, emitFeatures>(
      context);
  attachScanModel<SegmentedCumprodOp, emitScan,
                  checkSegments<SegmentedCumprodOp>>(context);
  attachBackwardModel<SegmentedCumprodBackwardOp,
                      checkSegments<SegmentedCumprodBackwardOp>>(context);
  attachBackwardModel<CumprodBackwardOp, haveOneShape>(context);
  attachBackwardModel<LinearRecurrenceBackwardOp, checkBackward>(context);
  ScanOp::attachInterface<Guarded<ScanOp, checkScan>,
                          Classified<ScanOp, emitFeatures>>(context);
  GroupScanOp::attachInterface<Lowered<GroupScanOp, lowerCooperative>>(context);
  LookbackOp::attachInterface<Lowered<LookbackOp, lowerCooperative>>(context);
  ClaimTileOp::attachInterface<Lowered<ClaimTileOp, lowerCooperative>>(context);
  attachScanStrategies(context);
}
