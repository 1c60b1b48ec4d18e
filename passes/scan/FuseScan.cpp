// Moves the elementwise neighbours of a gems.scan into its regions, and then
// the sums along its dimension.
#include "dialect/Elements.h"
#include "passes/Passes.h"
#include "passes/dense/Buffers.h"
#include "passes/dense/Loops.h"
#include "passes/emit/Control.h"
#include "passes/scan/FuseSum.h"

#include "mlir/IR/TypeUtilities.h"

namespace gems {
#define GEN_PASS_DEF_FUSESCAN
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;
using linalg::LinalgOp;

/// What one position may take in all arrays; the smallest tile then holds it.
constexpr int64_t mostPositionBytes = 64;
/// A scan's kernel repeats its regions for each item of a thread. Past this
/// many ops, arithmetic and not memory sets the time, so fusing gains little.
constexpr int64_t mostFusedOps = 512;

static int64_t countOps(Block &block) {
  return llvm::count_if(block, [](Operation &op) {
    return !op.hasTrait<OpTrait::ConstantLike>();
  });
}

/// Whether `op` computes each element of its outputs on its own, from inputs
/// that views can bring to the outputs' shape.
static bool isElementwise(LinalgOp op) {
  if (!op || op.getNumReductionLoops() > 0 || op.hasIndexSemantics())
    return false;
  return llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
    const AffineMap map = op.getMatchingIndexingMap(&operand);
    return op.isDpsInit(&operand)
               ? map.isIdentity() && !op.payloadUsesValueFromOperand(&operand)
               : !op.isScalar(&operand) && map.isProjectedPermutation();
  });
}

/// The input, transposed and broadcast to the shape of the loops.
static Value align(LinalgOp op, OpOperand &input) {
  const AffineMap map = op.getMatchingIndexingMap(&input);
  if (map.isIdentity())
    return input.get();
  const Strided given = Strided::of(input.get());
  Strided aligned{given.base, given.offset, getLoopSizes(op),
                  Values(op.getNumLoops(), i64(0))};
  for (auto [dim, stride] : llvm::enumerate(given.strides))
    aligned.strides[map.getDimPosition(dim)] = stride;
  return aligned.makeView();
}

static SmallVector<Type> getStorageTypes(ArrayRef<Value> arrays) {
  return llvm::map_to_vector(arrays, [](Value array) {
    return getStorageType(getElementTypeOrSelf(array));
  });
}

namespace {
/// A scan and one neighbour, as a new scan before the later of the two.
class Fusion {
public:
  /// The neighbour is elementwise, unless it is a `sum`.
  Fusion(ScanOp scan, LinalgOp other, std::optional<LineSum> sum = {})
      : scan(scan), other(other), sum(sum),
        isProducer(other->isBeforeInBlock(scan)),
        first(isProducer ? &*other : &*scan),
        last(isProducer ? &*scan : &*other) {}

  /// Returns the new scan, or null if the two must stay apart.
  ScanOp run() {
    const Emitter emitter(last);
    Operation *zeroFill = sum ? sum->findZeroFill() : nullptr;
    const bool accumulates = sum && !zeroFill;
    if (!scan.getSums().empty() &&
        (!sum || accumulates != scan.getAccumulate()))
      return {};
    if (!(sum || isLinked()) || !isShort() || !canSink(first, last) ||
        !findArrays())
      return {};
    const Emitter atScan(builder(), scan.getLoc());
    auto fused = make<ScanOp>(
        inputs.getArrayRef(), outputs, scan.getSeed(), scan.getOffsets(), sums,
        scan.getExclusive(), scan.getReverse(), scan.getDim(),
        scan.getIdentity(), scan.getHeadroom(),
        sum ? sum->getStrategy(inputs.getArrayRef()) : scan.getStrategy(),
        scan.getSpoiledAttr(), sum ? getChannels() : nullptr, accumulates);
    fillRegions(fused);
    fused.getCombine().takeBody(scan.getCombine());
    fused.getNormalize().takeBody(scan.getNormalize());
    fused.getStart().takeBody(scan.getStart());
    fused.getLeap().takeBody(scan.getLeap());
    if (zeroFill)
      zeroFill->erase();
    other.erase();
    scan.erase();
    return fused;
  }

private:
  /// Whether the later op reads, element for element, what the earlier wrote.
  bool isLinked() {
    if (isProducer)
      return llvm::any_of(other.getDpsInits(), [&](Value array) {
        return llvm::is_contained(scan.getInputs(), array);
      });
    return llvm::any_of(other.getDpsInputOperands(), [&](OpOperand *input) {
      return llvm::is_contained(scan.getOutputs(), input->get()) &&
             other.getMatchingIndexingMap(input).isIdentity();
    });
  }

  bool isShort() {
    return countOps(*other.getBlock()) * (sum ? sum->getChannelCount() : 1) +
               std::max(countOps(scan.getRead().front()),
                        countOps(scan.getWrite().front())) <=
           mostFusedOps;
  }

  bool findArrays() {
    for (OpOperand *input : other.getDpsInputOperands())
      otherInputs.push_back(sum ? sum->align(*input)
                                : Values{align(other, *input)});
    Values otherViews;
    for (const Values &views : otherInputs)
      otherViews.append(views);
    if (sum)
      sums = concat(scan.getSums(), sum->align(*other.getDpsInitOperand(0)));
    const Values scanInputs = scan.getInputs(), scanOutputs = scan.getOutputs();
    const Values otherOutputs = other.getDpsInits();
    const Values &handed = isProducer ? otherOutputs : scanOutputs;
    inputs.insert_range(isProducer ? otherViews : scanInputs);
    for (const Value array : isProducer ? scanInputs : otherViews)
      if (!llvm::is_contained(handed, array))
        inputs.insert(array);
    for (const Value array : concat(scanOutputs, sum ? Values() : otherOutputs))
      if (!isTemporary(array) ||
          !llvm::all_of(getAccessors(array),
                        [&](auto x) { return x == first || x == last; }))
        outputs.push_back(array);
    if (inputs.empty() || (outputs.empty() && sums.empty()))
      return false;

    // Any other sharing of memory would need an order between the elements.
    DenseSet<Value> written;
    for (const Value array : concat(scanOutputs, otherOutputs))
      if (!written.insert(getRoots(array)[0]).second)
        return false;
    for (const Value array : scan.getSums())
      if (written.contains(getRoots(array)[0]))
        return false;
    for (const Value array : scan.getSums())
      written.insert(getRoots(array)[0]);
    for (const Value array : {scan.getSeed(), scan.getOffsets()})
      if (array && written.contains(getRoots(array)[0]))
        return false;
    int64_t bytes = 0;
    for (const Value array : concat(inputs.getArrayRef(), outputs))
      bytes += getByteSize(getElementTypeOrSelf(array));
    return bytes <= mostPositionBytes &&
           llvm::none_of(inputs, [&](Value array) {
             return written.contains(getRoots(array)[0]);
           });
  }

  Values lookup(ValueRange arrays) const {
    return llvm::map_to_vector(arrays,
                               [&](Value array) { return elements.at(array); });
  }

  void define(ValueRange arrays, ValueRange values) {
    for (auto [array, value] : llvm::zip_equal(arrays, values))
      elements[array] = value;
  }

  /// The views of an input's channels follow one another.
  DenseI32ArrayAttr getChannels() {
    SmallVector<int32_t> groups(
        scan.getChannels().value_or(ArrayRef<int32_t>()));
    for (size_t next = llvm::sum_of(groups); next < inputs.size();
         next += groups.back()) {
      const auto *views = llvm::find_if(otherInputs, [&](const Values &some) {
        return some[0] == inputs[next];
      });
      groups.push_back(
          views == otherInputs.end() ? 1 : static_cast<int32_t>(views->size()));
    }
    return builder().getDenseI32ArrayAttr(groups);
  }

  Values getOtherElements(size_t channel) const {
    return llvm::map_to_vector(otherInputs, [&](const Values &views) {
      return elements.at(views[channel % views.size()]);
    });
  }

  void inlineOther() {
    Values all = getOtherElements(0);
    all.resize(other->getNumOperands());
    define(other.getDpsInits(), inlineBody(other, all, {}));
  }

  /// The body gives a term when it adds that to −0.
  void inlineSum() {
    const Type type = getElementTypeOrSelf(sums.back());
    for (auto [channel, view] :
         llvm::enumerate(llvm::drop_begin(sums, scan.getSums().size()))) {
      const Values all =
          concat(getOtherElements(channel), constant(type, -0.0));
      elements[view] =
          convert(inlineBody(other, all, {})[0], getComputeType(type));
    }
  }

  void fillRegions(ScanOp fused) {
    const SmallVector<Type> from = getStorageTypes(inputs.getArrayRef());
    fillRegion(fused.getRead(), from, [&](const Values &given) {
      define(inputs.getArrayRef(), given);
      if (isProducer)
        inlineOther();
      return inlineRegion(scan.getRead(), lookup(scan.getInputs()));
    });
    const size_t words = scan.getIdentity().size();
    SmallVector<Type> known(scan.getNormalize().getArgumentTypes());
    known.append(from);
    fillRegion(fused.getWrite(), known, [&](const Values &given) {
      define(inputs.getArrayRef(), ArrayRef(given).drop_front(words));
      if (isProducer)
        inlineOther();
      Values state(ArrayRef(given).take_front(words));
      if (scan.getWrite().getNumArguments() > words)
        state.append(lookup(scan.getInputs()));
      define(concat(scan.getOutputs(), scan.getSums()),
             inlineRegion(scan.getWrite(), state));
      if (sum)
        inlineSum();
      else if (!isProducer)
        inlineOther();
      return lookup(concat(outputs, sums));
    });
    // A scan keeps less for a region that needs only the state.
    Block &write = fused.getWrite().front();
    eraseDeadOps(write);
    if (llvm::all_of(write.getArguments().drop_front(words),
                     [](Value element) { return element.use_empty(); }))
      write.eraseArguments(words, from.size());
  }

  ScanOp scan;
  LinalgOp other;
  std::optional<LineSum> sum;
  bool isProducer;
  Operation *first, *last;
  /// For each input of `other`: its view, or one for each channel.
  SmallVector<Values> otherInputs;
  Values outputs, sums;
  SetVector<Value> inputs;
  /// The element of each array, in the region that is being built.
  DenseMap<Value, Value> elements;
};
} // namespace

static ScanOp fuseOneNeighbour(ScanOp scan) {
  for (const Value array : concat(scan.getOutputs(), scan.getInputs()))
    for (Operation *user : getAccessors(getRoots(array)[0]))
      if (auto other = dyn_cast<LinalgOp>(user); isElementwise(other))
        if (const ScanOp fused = Fusion(scan, other).run())
          return fused;
  for (const Value array : scan.getOutputs())
    for (Operation *user : getAccessors(getRoots(array)[0])) {
      const Emitter emitter(user);
      auto other = dyn_cast<LinalgOp>(user);
      if (const std::optional<LineSum> sum = LineSum::match(scan, other))
        if (const ScanOp fused = Fusion(scan, other, sum).run())
          return fused;
    }
  return {};
}

namespace {
struct FuseScan : gems::impl::FuseScanBase<FuseScan> {
  void runOnOperation() override {
    func::FuncOp entry = getOperation();
    if (entry.isExternal() || entry.getOps<LinalgOp>().empty())
      return;
    for (ScanOp scan : llvm::to_vector(entry.getOps<ScanOp>()))
      while (scan)
        scan = fuseOneNeighbour(scan);
    eraseDeadOps(entry.front());
  }
};
} // namespace
