// The kernels of a long reduction, in which many threads share an output.
//
// A step is an index of all reduction loops. A block has some outputs, and
// `width` threads for each, which take every width-th step of the block's
// chunk. If that leaves the device idle there are several chunks, and a second
// kernel joins their results. The order of the joins depends on the plan alone.
#include "dialect/Elements.h"
#include "passes/dense/Loops.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Memory.h"

using namespace mlir;
using namespace gems;
using linalg::LinalgOp;

constexpr int threads = 256;
/// A thread takes at least about this many steps, and loads that many at once.
constexpr int leastSteps = 8;
/// The blocks for each multiprocessor that fill the device.
constexpr int residentBlocks = 8;
/// Each output has a word of this size in every slot.
constexpr int wordBytes = 8;

Operation *gems::findJoin(LinalgOp op, unsigned output) {
  const BlockArgument sofar = op.getRegionOutputArgs()[output];
  Operation *join = op.getBlock()->back().getOperand(output).getDefiningOp();
  return join && join->hasOneUse() && sofar.hasOneUse() &&
                 *sofar.user_begin() == join && join->getNumOperands() == 2 &&
                 arith::getNeutralElement(join)
             ? join
             : nullptr;
}

namespace {

class SharedReduction {
public:
  explicit SharedReduction(LinalgOp op);
  /// Whether a thread for each output would be slower.
  Value isWorthwhile() const;
  void emitLaunches() const;

private:
  /// The device's work, as i64.
  struct Shape {
    Value width, chunks, chunkSteps;
  };
  using Read = function_ref<Values(Value output, Value step)>;
  using Write = function_ref<void(Value output, Value chunk, const Values &)>;

  Values getNeutral() const;
  Values join(const Values &a, const Values &b) const;
  Values readSlot(Value slots, Value number) const;
  void writeSlot(const Values &words, Value slots, Value number) const;
  Values getLoops(Value output, Value step) const;
  Value locate(OpOperand &operand, const Values &loops) const;
  Values readTerms(Value output, Value step) const;
  void finish(Value output, const Values &totals) const;
  void launchJoins(Shape shape, Value steps, Value across, Read read,
                   Write write) const;

  mutable LinalgOp op;
  SmallVector<Operation *> joins;
  /// Of the running results: half types take f32.
  SmallVector<Type> types;
  SmallVector<View, 2> views;
  SmallVector<unsigned> parallel, reduced;
  Values parallelSizes, reducedSizes;
  Value outputCount, stepCount, fullGrid;
};

} // namespace

SharedReduction::SharedReduction(LinalgOp op) : op(op) {
  for (const unsigned output : llvm::seq<unsigned>(op.getNumDpsInits())) {
    joins.push_back(findJoin(op, output));
    types.push_back(getComputeType(joins.back()->getResult(0).getType()));
  }
  for (OpOperand &operand : op->getOpOperands())
    views.push_back(op.isScalar(&operand) ? View() : View::of(operand.get()));
  op.getParallelDims(parallel);
  op.getReductionDims(reduced);
  const Values sizes = getLoopSizes(op);
  for (const unsigned loop : parallel)
    parallelSizes.push_back(sizes[loop]);
  for (const unsigned loop : reduced)
    reducedSizes.push_back(sizes[loop]);
  outputCount = getProduct(parallelSizes);
  stepCount = getProduct(reducedSizes);
  fullGrid =
      make<DeviceLimitOp>(Limit::Multiprocessors).getValue() * residentBlocks;
}

Value SharedReduction::isWorthwhile() const {
  return stepCount >= leastSteps * leastSteps;
}

Values SharedReduction::getNeutral() const {
  return llvm::map_to_vector(joins, [](Operation *join) -> Value {
    // x + −0 is x, even for a zero.
    if (isa<arith::AddFOp>(join))
      return constant(getComputeType(join->getResult(0).getType()), -0.0);
    const Value unit = make<arith::ConstantOp>(*arith::getNeutralElement(join));
    return convert(unit, getComputeType(unit.getType()));
  });
}

Values SharedReduction::join(const Values &a, const Values &b) const {
  Values joined;
  for (auto [model, left, right] : llvm::zip_equal(joins, a, b)) {
    Operation *copy = builder().clone(*model);
    copy->setOperands({left, right});
    copy->getResult(0).setType(left.getType());
    joined.push_back(copy->getResult(0));
  }
  return joined;
}

Values SharedReduction::readSlot(Value slots, Value number) const {
  Values words;
  for (auto [word, type] : llvm::enumerate(types))
    words.push_back(convert(
        load(type,
             advanceBytes(slots, (number * types.size() + word) * wordBytes)),
        type));
  return words;
}

void SharedReduction::writeSlot(const Values &words, Value slots,
                                Value number) const {
  for (auto [word, value] : llvm::enumerate(words))
    store(convert(value, getStorageType(value.getType())),
          advanceBytes(slots, (number * types.size() + word) * wordBytes));
}

/// The outermost index needs no division.
static Values split(Value number, const Values &sizes) {
  Values indices(sizes.size(), number);
  for (size_t dim = sizes.size(); dim-- > 1;) {
    indices[dim - 1] = indices[dim] / max(sizes[dim], 1);
    indices[dim] = indices[dim] - indices[dim - 1] * sizes[dim];
  }
  return indices;
}

Values SharedReduction::getLoops(Value output, Value step) const {
  Values loops(op.getNumLoops());
  for (auto [loop, index] : llvm::zip(parallel, split(output, parallelSizes)))
    loops[loop] = index;
  for (auto [loop, index] : llvm::zip(reduced, split(step, reducedSizes)))
    loops[loop] = index;
  return loops;
}

Value SharedReduction::locate(OpOperand &operand, const Values &loops) const {
  return views[operand.getOperandNumber()].getElement(
      getIndices(op, operand, loops));
}

/// The body gives a step's own terms when it joins them to neutral elements.
Values SharedReduction::readTerms(Value output, Value step) const {
  const Values loops = getLoops(output, step);
  Values elements;
  for (OpOperand *input : op.getDpsInputOperands())
    elements.push_back(op.isScalar(input)
                           ? input->get()
                           : load(views[input->getOperandNumber()].element,
                                  locate(*input, loops)));
  for (auto [unit, sofar] :
       llvm::zip_equal(getNeutral(), op.getRegionOutputArgs()))
    elements.push_back(convert(unit, getStorageType(sofar.getType())));
  Values terms = inlineBody(op, elements, loops);
  for (auto [term, type] : llvm::zip_equal(terms, types))
    term = convert(term, type);
  return terms;
}

void SharedReduction::finish(Value output, const Values &totals) const {
  const Values loops = getLoops(output, i64(0));
  Values addresses, before;
  for (auto [operand, type] : llvm::zip_equal(op.getDpsInitsMutable(), types)) {
    const Value held = load(views[operand.getOperandNumber()].element,
                            addresses.emplace_back(locate(operand, loops)));
    before.push_back(type.isInteger(1) ? ne(held, 0) : convert(held, type));
  }
  for (auto [address, value, sofar] : llvm::zip_equal(
           addresses, join(before, totals), op.getRegionOutputArgs()))
    store(convert(value, getStorageType(sofar.getType())), address);
}

/// Adjacent threads take adjacent steps, or go `across` the outputs.
void SharedReduction::launchJoins(Shape shape, Value steps, Value across,
                                  Read read, Write write) const {
  const Value width = toI32(shape.width), together = threads / width;
  const Value strips = ceilDiv(outputCount, toI64(together));
  const Divider byStrips(strips);
  auto emitThread = [&] {
    const Value thread = threadId();
    const Value place =
        select(across, thread >> floorLog2(together), thread & (width - 1));
    const Value inBlock =
        select(across, thread & (together - 1), thread >> floorLog2(width));
    auto [chunk, strip] = byStrips(blockId());
    const Value output = toI64(strip) * toI64(together) + toI64(inBlock);
    const Value exists = output < outputCount;
    const Value from = toI64(chunk) * shape.chunkSteps;
    const Value to = select(exists, min(from + shape.chunkSteps, steps), 0);
    const Value first = from + toI64(place);
    // Only a loop of a known count is unrolled, so that its loads overlap.
    const Value count =
        max(to - first + shape.width - 1, 0) >> toI64(floorLog2(width));
    Values mine = forEach(
        {0, count, 1, leastSteps}, getNeutral(),
        [&](Value number, const Values &sofar) {
          return join(sofar, read(output, first + number * shape.width));
        });
    const Value slots = getShared(i32(0));
    const Value spacing = select(across, together, 1);
    // In each round the upper half of the threads hand over, and are done.
    mine = forEach(
        {0, floorLog2(width)}, mine, [&](Value round, const Values &sofar) {
          const Value half = width >> (round + 1);
          ifThen((place >= half) & (place < 2 * half),
                 [&] { writeSlot(sofar, slots, thread); });
          make<BarrierOp>(Scope::Block);
          return ifElse(
              place < half,
              [&] {
                return join(sofar, readSlot(slots, thread + half * spacing));
              },
              sofar);
        });
    ifThen(exists & eq(place, 0),
           [&, chunk = chunk] { write(output, toI64(chunk), mine); });
  };
  const auto slotBytes = static_cast<int64_t>(types.size()) * wordBytes;
  launch(
      {strips * shape.chunks, i64(threads), i64(threads * slotBytes), threads},
      emitThread);
}

void SharedReduction::emitLaunches() const {
  // The largest step in memory of any input, along the last loop of each kind.
  auto getPitch = [&](ArrayRef<unsigned> kind) {
    Values zero(op.getNumLoops(), i64(0)), one = zero;
    one[kind.back()] = i64(1);
    Value pitch = i64(0);
    for (OpOperand *input : op.getDpsInputOperands())
      for (auto [first, second, stride] :
           llvm::zip(getIndices(op, *input, zero), getIndices(op, *input, one),
                     views[input->getOperandNumber()].strides))
        pitch = max(pitch, abs((second - first) * stride));
    return pitch;
  };
  const Value across =
      parallel.empty() ? i1(false) : getPitch(parallel) < getPitch(reduced);
  const Value adjacent =
      parallel.empty() ? i64(1) : clamp(parallelSizes.back(), 1, warpSize);
  const Value shares = max(stepCount / leastSteps, 1);
  const Value width = floorPowerOfTwo(
      min(shares, threads / select(across, ceilPowerOfTwo(adjacent), 1)));
  const Value strips = max(ceilDiv(outputCount * width, threads), 1);
  const Value chunks = clamp(fullGrid / strips, 1, shares / width);
  const Value isSplit = chunks > 1;

  // Chunks times strips stays within the grid.
  const Value slots =
      min(outputCount * (shares / width), fullGrid * (threads / width));
  const Value records = make<WorkspaceOp>(slots * (types.size() * wordBytes));
  launchJoins(
      {width, chunks, roundUp(ceilDiv(stepCount, chunks), width)}, stepCount,
      across, [&](Value output, Value step) { return readTerms(output, step); },
      [&](Value output, Value chunk, const Values &totals) {
        ifThen(
            isSplit,
            [&] { writeSlot(totals, records, output * chunks + chunk); },
            [&] { finish(output, totals); });
      });
  ifThen(isSplit, [&] {
    launchJoins(
        {floorPowerOfTwo(min(chunks, threads)), i64(1), chunks}, chunks,
        i1(false),
        [&](Value output, Value chunk) {
          return readSlot(records, output * chunks + chunk);
        },
        [&](Value output, Value, const Values &totals) {
          finish(output, totals);
        });
  });
}

void gems::distributeLoops(LinalgOp op) {
  const bool mayShare =
      op.getNumReductionLoops() > 0 &&
      llvm::all_of(llvm::seq<unsigned>(op.getNumDpsInits()),
                   [&](unsigned output) { return findJoin(op, output); });
  if (!mayShare)
    return distributePoints(op);
  const SharedReduction reduction(op);
  ifThen(
      reduction.isWorthwhile(), [&] { reduction.emitLaunches(); },
      [&] { distributePoints(op); });
}
