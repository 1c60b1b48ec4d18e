// Moves the linalg ops around an SVD in registers into its gems.each_matrix.
//
// An array that the group writes becomes a memref.alloca there, which lives on
// chip, and a memref.copy writes it out if anything else needs it.
#include "dialect/Elements.h"
#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/dense/Buffers.h"
#include "passes/dense/Loops.h"
#include "passes/emit/Control.h"
#include "passes/emit/Memory.h"
#include "passes/svd/jacobi/RegisterLayout.h"

#include "mlir/IR/TypeUtilities.h"

namespace gems {
#define GEN_PASS_DEF_FUSESVD
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;
using linalg::LinalgOp;

/// The most steps of one op on one matrix: a product of two 64×64 matrices.
constexpr int64_t mostSteps = int64_t{64} * 64 * 64;

namespace {
/// An operand of the SVD, as the function names it.
struct SvdArray {
  explicit SvdArray(Value batch) : array(batch) {
    while (Operation *op = array.getDefiningOp()) {
      if (!isa<memref::CastOp, memref::TransposeOp, memref::ExpandShapeOp>(op))
        break;
      isSwapped ^= isa<memref::TransposeOp>(op);
      array = op->getOperand(0);
    }
  }

  Value array;
  /// Whether the SVD sees it transposed.
  bool isSwapped = false;
};

using Members = SmallVector<Operation *>;

class Group {
public:
  Group(EachMatrixOp loop, ArrayRef<RegisterLayout> layouts)
      : loop(loop), members{loop} {
    for (const RegisterLayout &layout : layouts) {
      panelBytes = std::max(panelBytes, layout.getMostSharedBytes());
      mostMatrices = std::max(mostMatrices, layout.getMostMatrices());
    }
    for (const Value batch : loop.getBatches())
      svdArrays.emplace_back(batch);
    isBatched = cast<MemRefType>(svdArrays[0].array.getType()).getRank() == 3;
  }

  /// Adds neighbours for as long as the group stays valid.
  bool grow();
  void rebuild();

private:
  ArrayRef<int64_t> getSliceShape(Value array) const {
    return cast<MemRefType>(array.getType()).getShape().drop_front(isBatched);
  }
  std::optional<unsigned> getBatchLoop(LinalgOp op) const;
  bool hasBatch(LinalgOp op, OpOperand &operand) const;
  bool isJoinable(LinalgOp op) const;
  bool isSwapped(Value array) const;
  bool isSvdArray(Value array) const;
  SetVector<Value> getOnChip(const Members &group) const;
  bool isValid(const Members &group) const;
  bool tryToAdd(LinalgOp op);
  void copyInside(LinalgOp op,
                  function_ref<Value(Value, bool hasBatch)> getSlice) const;

  mutable EachMatrixOp loop;
  /// Of a block, under any strategy that the SVD may take.
  int64_t panelBytes = 0, mostMatrices = 0;
  SmallVector<SvdArray> svdArrays;
  bool isBatched;
  /// In the order of the function.
  Members members;
};
} // namespace

/// The loop along the first dimension of the outputs.
std::optional<unsigned> Group::getBatchLoop(LinalgOp op) const {
  const AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  if (!isBatched || map.getNumResults() == 0)
    return std::nullopt;
  return map.getDimPosition(0);
}

bool Group::hasBatch(LinalgOp op, OpOperand &operand) const {
  const std::optional<unsigned> batch = getBatchLoop(op);
  return batch && op.getMatchingIndexingMap(&operand).isFunctionOfDim(*batch);
}

/// Whether `op` does a little work on each matrix of a batch on its own.
bool Group::isJoinable(LinalgOp op) const {
  const std::optional<unsigned> batch = getBatchLoop(op);
  if (isBatched && !batch)
    return false;
  int64_t steps = 1;
  for (auto [number, size] : llvm::enumerate(op.getStaticLoopRanges())) {
    if (number == batch)
      continue;
    if (size < 1 || size > mostSteps / steps)
      return false;
    steps *= size;
  }
  for (linalg::IndexOp index : op.getBlock()->getOps<linalg::IndexOp>())
    if (index.getDim() == batch)
      return false;
  return llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
    ArrayRef<AffineExpr> indices =
        op.getMatchingIndexingMap(&operand).getResults();
    if (hasBatch(op, operand)) {
      if (indices[0] != getAffineDimExpr(*batch, op.getContext()))
        return false;
      indices = indices.drop_front();
    }
    return !op.isScalar(&operand) && indices.size() <= 2 &&
           llvm::none_of(indices, [&](AffineExpr index) {
             return batch && index.isFunctionOfDim(*batch);
           });
  });
}

bool Group::isSvdArray(Value array) const {
  return llvm::any_of(svdArrays,
                      [&](const SvdArray &x) { return x.array == array; });
}

bool Group::isSwapped(Value array) const {
  return llvm::any_of(svdArrays, [&](const SvdArray &x) {
    return x.array == array && x.isSwapped;
  });
}

/// What the linalg ops write, and the outputs of the SVD that they read or that
/// nothing does.
SetVector<Value> Group::getOnChip(const Members &group) const {
  SetVector<Value> arrays;
  for (Operation *member : group)
    if (auto op = dyn_cast<LinalgOp>(member))
      arrays.insert_range(op.getDpsInits());
  for (const SvdArray &output : llvm::drop_begin(svdArrays)) {
    const Members users = getAccessors(getRoots(output.array)[0]);
    const bool isUnused =
        isTemporary(output.array) && users.size() == 1 &&
        getSliceShape(output.array).size() == 1 &&
        ShapedType::isStaticShape(getSliceShape(output.array));
    if (isUnused || llvm::any_of(users, [&](Operation *user) {
          return user != loop && llvm::is_contained(group, user);
        }))
      arrays.insert(output.array);
  }
  return arrays;
}

bool Group::isValid(const Members &group) const {
  if (!llvm::all_of(group, [&](Operation *member) {
        return canSink(member, group.back(), group);
      }))
    return false;
  int64_t bytes = panelBytes;
  for (const Value array : getOnChip(group)) {
    const ArrayRef<int64_t> shape = getSliceShape(array);
    if (getRoots(array) != Values{array} || !ShapedType::isStaticShape(shape))
      return false;
    bytes += isSvdArray(array)
                 ? panelBytes
                 : mostMatrices * (ShapedType::getNumElements(shape) + 1) *
                       getByteSize(getComputeType(getElementTypeOrSelf(array)));
    // The group must write all of it before any read, and use no view of it.
    bool isDefined = false;
    for (Operation *member : group) {
      auto op = dyn_cast<LinalgOp>(member);
      const Accesses accesses(member);
      const bool isRead = op ? llvm::is_contained(accesses.read, array)
                             : getRoots(svdArrays[0].array)[0] == array;
      if (isRead && !isDefined)
        return false;
      isDefined |= accesses.touches(array);
      for (OpOperand &operand : member->getOpOperands()) {
        const Value seen = op ? operand.get() : SvdArray(operand.get()).array;
        if (getRoots(seen)[0] == array &&
            (seen != array || (op && isBatched && !hasBatch(op, operand))))
          return false;
      }
    }
    // The SVD lays out each of its arrays in a way of its own.
    if (llvm::count_if(svdArrays,
                       [&](const SvdArray &x) { return x.array == array; }) > 1)
      return false;
  }
  return bytes <= leastSharedBytes;
}

/// Takes along the ops that give `op` the outputs that it adds to.
bool Group::tryToAdd(LinalgOp op) {
  SetVector<Operation *> larger(members.begin(), members.end());
  larger.insert(op);
  for (const Value output : op.getDpsInits())
    for (Operation *other : getAccessors(getRoots(output)[0]))
      if (other->isBeforeInBlock(op) ||
          llvm::is_contained(Accesses(other).written, output))
        if (isa<LinalgOp>(other))
          larger.insert(other);
  Members group = larger.takeVector();
  llvm::sort(group,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  const bool areJoinable = llvm::all_of(group, [&](Operation *member) {
    return member == loop || isJoinable(cast<LinalgOp>(member));
  });
  if (!areJoinable || !isValid(group))
    return false;
  members = group;
  return true;
}

bool Group::grow() {
  // A neighbour hands an array to a member, or takes one from it.
  auto isNeighbour = [&](LinalgOp op) {
    const Accesses mine(op);
    return llvm::any_of(members, [&](Operation *member) {
      Accesses theirs(member);
      if (member == loop)
        llvm::erase(theirs.written, getRoots(svdArrays[0].array)[0]);
      return mine.conflictsWith(theirs);
    });
  };
  auto addOne = [&] {
    return llvm::any_of(loop->getBlock()->getOps<LinalgOp>(), [&](LinalgOp op) {
      return !llvm::is_contained(members, op) && isNeighbour(op) &&
             tryToAdd(op);
    });
  };
  while (addOne()) {
  }
  return members.size() > 1;
}

/// Builds `op` without its batch loop.
void Group::copyInside(LinalgOp op,
                       function_ref<Value(Value, bool)> getSlice) const {
  const std::optional<unsigned> batch = getBatchLoop(op);
  llvm::SmallBitVector dropped(op.getNumLoops());
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  if (batch) {
    dropped.set(*batch);
    iterators.erase(iterators.begin() + *batch);
  }
  Values slices;
  SmallVector<AffineMap> maps;
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    if (hasBatch(op, operand))
      map = map.dropResult(0);
    slices.push_back(getSlice(operand.get(), hasBatch(op, operand)));
    if (slices.back().getDefiningOp() && isSwapped(operand.get()))
      map = map.getSubMap({1, 0});
    maps.push_back(compressDims(map, dropped));
  }
  const Emitter atOp(builder(), op.getLoc());
  auto copy = make<linalg::GenericOp>(
      ValueRange(slices).take_front(op.getNumDpsInputs()),
      ValueRange(slices).drop_front(op.getNumDpsInputs()), maps, iterators);
  copy.getRegion().takeBody(op->getRegion(0));
  for (linalg::IndexOp index : copy.getOps<linalg::IndexOp>())
    if (batch && index.getDim() > *batch)
      index.setDim(index.getDim() - 1);
}

void Group::rebuild() {
  const SetVector<Value> onChip = getOnChip(members);
  const Values leaving = llvm::filter_to_vector(onChip, [&](Value array) {
    return !isTemporary(array) ||
           !llvm::all_of(getAccessors(array), [&](Operation *user) {
             return llvm::is_contained(members, user);
           });
  });
  Block &body = *loop.getBody();
  Operation *svd = &body.front();
  Members order = members;
  *llvm::find(order, loop) = svd;
  if (loop != members.back())
    loop->moveAfter(members.back());
  const Emitter onHost(loop);

  auto addOperand = [&](Value array, bool hasBatch, bool swaps) -> Value {
    const Emitter outside(loop);
    Strided view = Strided::of(array);
    if (!hasBatch) {
      view.sizes.insert(view.sizes.begin(), getSize(loop.getBatches()[0], 0));
      view.strides.insert(view.strides.begin(), i64(0));
    }
    if (swaps) {
      std::swap(view.sizes[1], view.sizes[2]);
      std::swap(view.strides[1], view.strides[2]);
    }
    const Value whole = view.makeView();
    loop.getBatchesMutable().append(whole);
    auto type = cast<MemRefType>(whole.getType());
    return body.addArgument(
        getStridedType(type.getShape().drop_front(), type.getElementType()),
        here());
  };

  const Emitter inside(body);
  DenseMap<Value, Value> scratch;
  for (const Value array : onChip) {
    SmallVector<int64_t> shape(getSliceShape(array));
    if (isSwapped(array))
      std::swap(shape[0], shape[1]);
    scratch[array] = make<memref::AllocaOp>(
        MemRefType::get(shape, getElementTypeOrSelf(array)));
  }
  BitVector replaced(svdArrays.size());
  for (auto [number, operand] : llvm::enumerate(svdArrays))
    if (const Value local = scratch.lookup(operand.array)) {
      body.getArgument(number).replaceAllUsesWith(local);
      // The first operand stays, since it sets the shape.
      replaced[number] = number > 0;
    }
  for (Operation *member : order) {
    if (member == svd) {
      svd->moveBefore(&body, body.end());
      continue;
    }
    copyInside(cast<LinalgOp>(member), [&](Value array, bool hasBatch) {
      const Value local = scratch.lookup(array);
      return local ? local : addOperand(array, hasBatch, false);
    });
    member->erase();
  }
  for (const Value array : leaving)
    make<memref::CopyOp>(scratch.at(array),
                         addOperand(array, isBatched, isSwapped(array)));
  replaced.resize(body.getNumArguments());
  body.eraseArguments(replaced);
  loop->eraseOperands(replaced);
}

static LogicalResult fuse(EachMatrixOp loop) {
  const ShapeClassAttr shapes = loop.getShapeClass();
  const Type element = getElementTypeOrSelf(loop.getBatches()[0]);
  auto isChosen = [](Value batch) {
    return SvdArray(batch).array.getDefiningOp<arith::SelectOp>() != nullptr;
  };
  if (!llvm::all_of(getAlternatives(loop.getStrategy()),
                    llvm::IsaPred<RegisterJacobiAttr, QrJacobiAttr>) ||
      !shapes.lookup("rows").isExact() || !shapes.lookup("columns").isExact() ||
      !shapes.lookup("columns").low ||
      !llvm::hasSingleElement(*loop.getBody()) ||
      llvm::any_of(loop.getBatches(), isChosen))
    return success();
  // Only an SVD that is wholly in registers takes neighbours.
  Attribute fused = loop.getStrategy();
  if (llvm::any_of(getAlternatives(fused), llvm::IsaPred<QrJacobiAttr>))
    fused = RegisterLayout::findStrategy(shapes, element);
  if (!fused)
    return success();
  SmallVector<RegisterLayout> layouts;
  for (const Attribute strategy : getAlternatives(fused)) {
    const FailureOr<RegisterLayout> layout = RegisterLayout::get(
        cast<RegisterJacobiAttr>(strategy), shapes, element,
        [&] { return loop.emitOpError("cannot take its strategy: "); });
    if (failed(layout))
      return failure();
    layouts.push_back(*layout);
  }
  Group group(loop, layouts);
  if (!group.grow())
    return success();
  loop.setStrategyAttr(fused);
  group.rebuild();
  return success();
}

/// The choice among strategies can wait no longer if they decompose
/// differently.
static LogicalResult splitMixedChoice(EachMatrixOp loop) {
  const SmallVector<Attribute> all = getAlternatives(loop.getStrategy());
  if (llvm::all_equal(llvm::map_range(all, llvm::IsaPred<QrJacobiAttr>)))
    return success();
  const Emitter emitter(loop);
  if (failed(getStrategy(loop).stage(loop)))
    return failure();
  loop.erase();
  return success();
}

namespace {
struct FuseSvd : gems::impl::FuseSvdBase<FuseSvd> {
  void runOnOperation() override {
    func::FuncOp entry = getOperation();
    if (entry.isExternal())
      return;
    if (!entry.getOps<LinalgOp>().empty()) {
      for (const EachMatrixOp loop :
           llvm::to_vector(entry.getOps<EachMatrixOp>()))
        if (failed(fuse(loop)))
          return signalPassFailure();
      eraseDeadOps(entry.front());
    }
    entry.walk([&](EachMatrixOp loop) {
      if (failed(splitMixedChoice(loop)))
        signalPassFailure();
    });
  }
};
} // namespace
