#include "passes/frontend/Elementwise.h"

#include "passes/dense/Buffers.h"
#include "passes/emit/Tensors.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace gems;
using linalg::GenericOp;

/// Whether `op` computes each element of its results on its own.
static bool isElementwise(GenericOp op) {
  return op && op.hasPureTensorSemantics() && op.isAllParallelLoops() &&
         llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &output) {
           return op.getMatchingIndexingMap(&output).isPermutation();
         });
}

static bool isRead(OpOperand &operand) {
  auto op = cast<GenericOp>(operand.getOwner());
  return op.isDpsInput(&operand) || op.payloadUsesValueFromOperand(&operand);
}

/// Leaves no op that is used only for its sizes, as the source of a tensor.dim
/// or as an `outs` that is not read.
static void detachSizes(Block &block) {
  // Where a result has its sizes from: the first `outs` of a chain.
  DenseMap<Value, Value> origins;
  for (Operation &any : llvm::make_early_inc_range(block)) {
    const Emitter emitter(&any);
    if (auto dim = dyn_cast<tensor::DimOp>(any))
      if (const Value origin = origins.lookup(dim.getSource()))
        dim.getSourceMutable().set(origin);
    auto op = dyn_cast<DestinationStyleOpInterface>(any);
    if (!op || !op.hasPureTensorSemantics())
      continue;
    auto generic = dyn_cast<GenericOp>(any);
    for (OpOperand &output : op.getDpsInitsMutable()) {
      const Value origin = origins.lookup(output.get());
      origins[op.getTiedOpResult(&output)] = origin ? origin : output.get();
      if (origin && isElementwise(generic) && !isRead(output))
        output.set(makeEmptyLike(origin));
    }
  }
}

/// The loops of the op that makes `input`, from those that `user` maps to the
/// loops of its reader. Null unless each is just one of them.
static AffineMap getProducerLoops(OpOperand &input, AffineMap user) {
  auto reader = cast<GenericOp>(input.getOwner());
  auto producer = input.get().getDefiningOp<GenericOp>();
  const AffineMap read = reader.getMatchingIndexingMap(&input);
  if (!read.isProjectedPermutation())
    return {};
  const AffineMap written =
      producer.getIndexingMapMatchingResult(cast<OpResult>(input.get()));
  return (written.isEmpty() ? written : inversePermutation(written))
      .compose(read.compose(user));
}

namespace {
/// An op in the body of its group's last op, the root.
struct Member {
  GenericOp op;
  /// From the root's loops to the op's.
  AffineMap loops;
};

/// Builds the one op that stands for a group.
class Merger {
public:
  explicit Merger(GenericOp root) : root(root) {}

  /// `members` are in order, and end with the root.
  void run(ArrayRef<Member> members) {
    const Emitter atRoot(root);
    auto body = std::make_unique<Block>();
    {
      const Emitter inside(*body);
      Values last;
      for (Member member : members) {
        last = inlineMember(member);
        for (auto [result, element] : llvm::zip(member.op.getResults(), last))
          computed[result] = element;
      }
      for (OpOperand &output : root.getDpsInitsMutable()) {
        const BlockArgument old = root.getMatchingBlockArgument(&output);
        body->addArgument(old.getType(), old.getLoc());
        maps.push_back(root.getMatchingIndexingMap(&output));
      }
      make<linalg::YieldOp>(last);
    }
    auto merged = make<GenericOp>(root.getResultTypes(), inputs, getOutputs(),
                                  maps, root.getIteratorTypesArray());
    merged.getRegion().push_back(body.release());
    root.replaceAllUsesWith(merged.getResults());
    for (Member member : llvm::reverse(members))
      member.op.erase();
  }

private:
  /// The root's `outs`, which now give only sizes.
  Values getOutputs() {
    return llvm::map_to_vector(root.getOutputs(), [&](Value output) {
      if (!computed.contains(output))
        return output;
      while (computed.contains(output))
        output = output.getDefiningOp<GenericOp>()
                     .getOutputs()[cast<OpResult>(output).getResultNumber()];
      return makeEmptyLike(output);
    });
  }

  /// The elements of its results.
  Values inlineMember(Member member) {
    IRMapping mapping;
    for (OpOperand &operand : member.op->getOpOperands())
      if (isRead(operand))
        mapping.map(member.op.getMatchingBlockArgument(&operand),
                    getElement(operand, member));
    Block &block = *member.op.getBody();
    for (Operation &any : block.without_terminator())
      if (auto index = dyn_cast<linalg::IndexOp>(builder().clone(any, mapping)))
        index.setDim(member.loops.getDimPosition(index.getDim()));
    return llvm::map_to_vector(block.back().getOperands(), [&](Value element) {
      return mapping.lookupOrDefault(element);
    });
  }

  Value getElement(OpOperand &input, Member reader) {
    const Value array = input.get();
    if (const Value element = computed.lookup(array))
      return element;
    const AffineMap map =
        reader.op.getMatchingIndexingMap(&input).compose(reader.loops);
    if (const Value element = known.lookup({array, map}))
      return element;
    // An op that reads nothing, such as a constant, is repeated for each group.
    auto source = array.getDefiningOp<GenericOp>();
    const AffineMap loops =
        isElementwise(source) && llvm::none_of(source->getOpOperands(), isRead)
            ? getProducerLoops(input, reader.loops)
            : AffineMap();
    Value element;
    if (loops) {
      element = inlineMember(
          {source, loops})[cast<OpResult>(array).getResultNumber()];
    } else {
      const BlockArgument old = reader.op.getMatchingBlockArgument(&input);
      element = builder().getBlock()->addArgument(old.getType(), old.getLoc());
      inputs.push_back(array);
      maps.push_back(map);
    }
    return known[{array, map}] = element;
  }

  GenericOp root;
  Values inputs;
  SmallVector<AffineMap> maps;
  /// The elements of the members' results, and of arrays from outside.
  DenseMap<Value, Value> computed;
  DenseMap<std::pair<Value, AffineMap>, Value> known;
};

/// The root of an op's group, and the map from its loops to the op's.
using Place = std::pair<Operation *, AffineMap>;
} // namespace

/// The place that all users of `op` agree on; null if there is none.
static Place findPlace(GenericOp op,
                       const DenseMap<Operation *, Place> &places) {
  Place agreed;
  for (OpOperand &use : op->getUses()) {
    auto [root, loops] = places.lookup(use.getOwner());
    if (!root || !isRead(use))
      return {};
    const Place wanted{root, getProducerLoops(use, loops)};
    if (!wanted.second || (agreed.first && agreed != wanted))
      return {};
    agreed = wanted;
  }
  return agreed;
}

void gems::fuseElementwise(Block &block) {
  detachSizes(block);
  eraseDeadOps(block);
  DenseMap<Operation *, Place> places;
  llvm::MapVector<Operation *, SmallVector<Member>> groups;
  for (Operation &any : llvm::reverse(block)) {
    auto op = dyn_cast<GenericOp>(any);
    if (!isElementwise(op))
      continue;
    Place place = findPlace(op, places);
    if (!place.first)
      place = {op, Builder(op).getMultiDimIdentityMap(op.getNumLoops())};
    places[op] = place;
    groups[place.first].push_back({op, place.second});
  }
  for (auto &[root, members] : groups) {
    std::reverse(members.begin(), members.end());
    if (members.size() > 1)
      Merger(cast<GenericOp>(root)).run(members);
  }
  eraseDeadOps(block);
}
