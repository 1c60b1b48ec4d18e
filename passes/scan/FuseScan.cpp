// Moves the elementwise neighbours of a gems.scan into its regions.
#include "dialect/Elements.h"
#include "passes/Passes.h"
#include "passes/dense/Buffers.h"
#include "passes/dense/Loops.h"
#include "passes/emit/Control.h"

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
  Fusion(ScanOp scan, LinalgOp other)
      : scan(scan), other(other), isProducer(other->isBeforeInBlock(scan)),
        first(isProducer ? &*other : &*scan),
        last(isProducer ? &*scan : &*other) {}

  /// Returns the new scan, or null if the two must stay apart.
  ScanOp run() {
    const Emitter emitter(last);
    if (!isLinked() || !isShort() || !canSink(first, last) || !findArrays())
      return {};
    const Emitter atScan(builder(), scan.getLoc());
    auto fused = make<ScanOp>(inputs.getArrayRef(), outputs, scan.getSeed(),
                              scan.getExclusive(), scan.getReverse(),
                              scan.getDim(), scan.getIdentity(),
                              scan.getHeadroom(), scan.getStrategy());
    fillRegions(fused);
    fused.getCombine().takeBody(scan.getCombine());
    fused.getNormalize().takeBody(scan.getNormalize());
    fused.getStart().takeBody(scan.getStart());
    fused.getLeap().takeBody(scan.getLeap());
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
    return countOps(*other.getBlock()) +
               std::max(countOps(scan.getRead().front()),
                        countOps(scan.getWrite().front())) <=
           mostFusedOps;
  }

  bool findArrays() {
    for (OpOperand *input : other.getDpsInputOperands())
      otherInputs.push_back(align(other, *input));
    const Values scanInputs = scan.getInputs(), scanOutputs = scan.getOutputs();
    const Values otherOutputs = other.getDpsInits();
    const Values &handed = isProducer ? otherOutputs : scanOutputs;
    inputs.insert_range(isProducer ? otherInputs : scanInputs);
    for (const Value array : isProducer ? scanInputs : otherInputs)
      if (!llvm::is_contained(handed, array))
        inputs.insert(array);
    for (const Value array : concat(scanOutputs, otherOutputs))
      if (!isTemporary(array) ||
          !llvm::all_of(getAccessors(array),
                        [&](auto x) { return x == first || x == last; }))
        outputs.push_back(array);
    if (inputs.empty() || outputs.empty())
      return false;

    // Any other sharing of memory would need an order between the elements.
    DenseSet<Value> written;
    for (const Value array : concat(scanOutputs, otherOutputs))
      if (!written.insert(getRoots(array)[0]).second)
        return false;
    if (scan.getSeed() && written.contains(getRoots(scan.getSeed())[0]))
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

  void inlineOther() {
    Values all = lookup(otherInputs);
    all.resize(other->getNumOperands());
    define(other.getDpsInits(), inlineBody(other, all, {}));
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
      define(scan.getOutputs(), inlineRegion(scan.getWrite(), state));
      if (!isProducer)
        inlineOther();
      return lookup(outputs);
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
  bool isProducer;
  Operation *first, *last;
  Values otherInputs, outputs;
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
