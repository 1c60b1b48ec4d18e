#include "passes/dense/Buffers.h"

#include "dialect/Gems.h"
#include "passes/emit/Memory.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gems {

Strided Strided::of(Value memref) {
  if (auto view = memref.getDefiningOp<ViewOp>())
    return {view.getBase(), view.getOffset(), view.getSizes(),
            view.getStrides()};
  Strided whole{memref, i64(0), {}, {}};
  auto type = cast<MemRefType>(memref.getType());
  for (const int64_t dim : llvm::seq(type.getRank())) {
    whole.sizes.push_back(getSize(memref, dim));
    whole.strides.push_back(make<StrideOp>(memref, dim));
  }
  return whole;
}

Value Strided::makeView() const {
  const SmallVector<int64_t> shape = llvm::map_to_vector(sizes, [](Value size) {
    return getConstant(size) >= 0 ? *getConstant(size) : ShapedType::kDynamic;
  });
  return make<ViewOp>(getStridedType(shape, getElementTypeOrSelf(base)), base,
                      offset, sizes, strides);
}

static bool isArray(Value value) { return isa<MemRefType>(value.getType()); }

Values getRoots(Value memref) {
  Values roots;
  if (Operation *view = memref.getDefiningOp())
    for (const Value operand : view->getOperands())
      if (isArray(operand))
        roots.append(getRoots(operand));
  return roots.empty() ? Values{memref} : roots;
}

bool isTemporary(Value memref) {
  return isa_and_present<memref::AllocOp>(memref.getDefiningOp());
}

Accesses::Accesses(Operation *op) {
  op->walk([&](Operation *inner) {
    if (isa<memref::DimOp, StrideOp, ResultOp>(inner) ||
        llvm::any_of(inner->getResults(), isArray))
      return;
    auto styled = dyn_cast<DestinationStyleOpInterface>(inner);
    auto loops = dyn_cast<linalg::LinalgOp>(inner);
    auto scan = dyn_cast<ScanOp>(inner);
    for (OpOperand &operand : inner->getOpOperands()) {
      if (!isArray(operand.get()))
        continue;
      const bool isInput =
          styled
              ? styled.isDpsInput(&operand)
              : scan && (operand.getOperandNumber() < scan.getInputs().size() ||
                         llvm::is_contained({scan.getSeed(), scan.getOffsets()},
                                            operand.get()));
      const bool isOnlyOutput =
          loops ? !loops.payloadUsesValueFromOperand(&operand) &&
                      loops.getNumReductionLoops() == 0
                : styled || scan;
      if (isInput || !isOnlyOutput)
        read.append(getRoots(operand.get()));
      if (!isInput)
        written.append(getRoots(operand.get()));
    }
  });
}

bool Accesses::touches(Value root) const {
  return llvm::is_contained(read, root) || llvm::is_contained(written, root);
}

bool Accesses::conflictsWith(const Accesses &other) const {
  return llvm::any_of(written, [&](Value x) { return other.touches(x); }) ||
         llvm::any_of(other.written, [&](Value x) { return touches(x); });
}

SmallVector<Operation *> getAccessors(Value root) {
  SetVector<Value> views;
  views.insert(root);
  SetVector<Operation *> users;
  for (size_t next = 0; next < views.size(); ++next)
    for (Operation *user : views[next].getUsers()) {
      views.insert_range(llvm::make_filter_range(user->getResults(), isArray));
      users.insert(root.getParentBlock()->findAncestorOpInBlock(*user));
    }
  SmallVector<Operation *> found = llvm::filter_to_vector(
      users, [&](Operation *op) { return Accesses(op).touches(root); });
  llvm::sort(found,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return found;
}

bool canSink(Operation *op, Operation *last, ArrayRef<Operation *> moving) {
  const Accesses mine(op);
  for (Operation *other = op; other != last; other = other->getNextNode())
    if (other != op && !llvm::is_contained(moving, other) &&
        mine.conflictsWith(Accesses(other)))
      return false;
  return true;
}

void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

} // namespace gems
