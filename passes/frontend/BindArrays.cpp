// Leaves a bufferized function with no results, and with no memrefs but
// arguments, temporaries and gems.view ops.
#include "passes/Passes.h"
#include "passes/dense/Buffers.h"
#include "passes/emit/Memory.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/ADT/TypeSwitch.h"

namespace gems {
#define GEN_PASS_DEF_BINDARRAYS
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

/// As GEMS_MAX_ARGUMENTS of the runtime.
constexpr unsigned mostParameters = 32;

static MemRefType getType(Value memref) {
  return cast<MemRefType>(memref.getType());
}

static Value toSize(OpFoldResult size) {
  const std::optional<int64_t> known = getConstantIntValue(size);
  return known ? i64(*known) : toI64(cast<Value>(size));
}

static void copy(Value from, Value to) {
  const int64_t rank = getType(from).getRank();
  make<linalg::GenericOp>(
      from, to, SmallVector(2, builder().getMultiDimIdentityMap(rank)),
      SmallVector(rank, utils::IteratorType::parallel),
      [](OpBuilder &b, Location location, ValueRange elements) {
        linalg::YieldOp::create(b, location, elements[0]);
      });
}

static Value resolve(memref::SubViewOp op) {
  const Strided whole = Strided::of(op.getSource());
  Strided part{whole.base, whole.offset, {}, {}};
  const llvm::SmallBitVector dropped = op.getDroppedDims();
  for (const size_t dim : llvm::seq(whole.sizes.size())) {
    const Value first = toSize(op.getMixedOffsets()[dim]);
    const Value size = toSize(op.getMixedSizes()[dim]);
    const Value step = toSize(op.getMixedStrides()[dim]);
    auto isInside = [&](Value index) {
      return (index >= 0) & (index < whole.sizes[dim]);
    };
    make<RequireOp>(eq(size, 0) | ((size > 0) & isInside(first) &
                                   isInside(first + (size - 1) * step)));
    part.offset = part.offset + first * whole.strides[dim];
    if (dropped[dim])
      continue;
    part.sizes.push_back(size);
    part.strides.push_back(step * whole.strides[dim]);
  }
  return part.makeView();
}

static Value resolve(memref::ExpandShapeOp op) {
  const Strided whole = Strided::of(op.getSrc());
  Strided split = whole;
  split.sizes = llvm::map_to_vector(op.getMixedOutputShape(), toSize);
  split.strides.assign(split.sizes.size(), i64(0));
  for (auto [dim, group] : llvm::enumerate(op.getReassociationIndices())) {
    Value count = i64(1);
    for (const int64_t part : llvm::reverse(group)) {
      make<RequireOp>(split.sizes[part] >= 0);
      split.strides[part] = count * whole.strides[dim];
      count = count * split.sizes[part];
    }
    make<RequireOp>(eq(count, whole.sizes[dim]));
  }
  return split.makeView();
}

/// Bufferization has made a dense copy unless the dimensions surely merge.
static Value resolve(memref::CollapseShapeOp op) {
  const Strided whole = Strided::of(op.getSrc());
  Strided merged{whole.base, whole.offset, {}, {}};
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    Value size = i64(1), stride = i64(0);
    for (const int64_t dim : group) {
      size = size * whole.sizes[dim];
      stride = select(whole.sizes[dim] > 1, whole.strides[dim], stride);
    }
    merged.sizes.push_back(size);
    merged.strides.push_back(stride);
  }
  return merged.makeView();
}

static Value resolve(memref::CastOp op) {
  Strided view = Strided::of(op.getSource());
  bool addsSizes = false;
  for (auto [dim, size] : llvm::enumerate(getType(op).getShape())) {
    if (ShapedType::isDynamic(size) || getConstant(view.sizes[dim]) == size)
      continue;
    make<RequireOp>(eq(std::exchange(view.sizes[dim], i64(size)), size));
    addsSizes = true;
  }
  return addsSizes ? view.makeView() : Value(op.getSource());
}

namespace {
class Binder {
public:
  explicit Binder(func::FuncOp function)
      : function(function), exit(function.front().getTerminator()) {}

  void resolveViews() {
    for (Operation &any : llvm::make_early_inc_range(function.front())) {
      const Emitter emitter(&any);
      if (auto merge = dyn_cast<memref::CollapseShapeOp>(any))
        dense.insert_range(getRoots(merge.getSrc()));
      TypeSwitch<Operation *>(&any)
          .Case<memref::SubViewOp, memref::ExpandShapeOp,
                memref::CollapseShapeOp, memref::CastOp>([&](auto op) {
            op->replaceAllUsesWith(ValueRange(resolve(op)));
            op.erase();
          })
          .Case([&](memref::CopyOp op) {
            if (op.getSource() != op.getTarget())
              copy(op.getSource(), op.getTarget());
            op.erase();
          });
    }
    // A result's sizes must not be read from the argument that replaces it.
    function.walk([](memref::DimOp op) {
      if (isa<BlockArgument>(op.getSource()) || !op.getConstantIndex())
        return;
      const Emitter emitter(op);
      op.replaceAllUsesWith(convert(
          getSizes(op.getSource())[*op.getConstantIndex()], op.getType()));
      op.erase();
    });
  }

  void bindResults() {
    const Emitter emitter(exit);
    const Values targets = llvm::map_to_vector(
        exit->getOpOperands(), [&](OpOperand &x) { return getTarget(x); });
    DenseSet<Value> returned;
    for (const Value array : exit->getOperands())
      returned.insert_range(getRoots(array));
    for (auto [result, target] :
         llvm::zip_equal(exit->getOpOperands(), targets)) {
      Value array = result.get();
      // The array's own op can write the target, unless that has another use.
      if (isTemporary(array) && !dense.contains(array) &&
          getAccessors(target).empty() && !returned.contains(target))
        array.replaceAllUsesWith(target);
    }
    SmallVector<std::pair<Value, Value>> copies;
    for (auto [array, target] : llvm::zip_equal(exit->getOperands(), targets))
      if (array != target)
        copies.emplace_back(array, target);
    // One target may hold what belongs in another.
    for (auto &[array, target] : copies)
      if (llvm::is_contained(llvm::make_second_range(copies),
                             getRoots(array)[0]))
        array = copyAside(array);
    for (auto [array, target] : copies)
      copy(array, target);
    const BitVector all(exit->getNumOperands(), true);
    exit->eraseOperands(all);
    (void)function.eraseResults(all);
  }

private:
  static Values getSizes(Value array) { return Strided::of(array).sizes; }

  /// The argument that a result goes to, which is new unless it was an `outs`.
  Value getTarget(OpOperand &result) {
    const Value array = result.get();
    auto number = function.getResultAttrOfType<IntegerAttr>(
        result.getOperandNumber(), destinationName);
    const Values sizes = getSizes(array);
    auto writes = [&](Operation &op) {
      return llvm::is_contained(Accesses(&op).written, array);
    };
    // Without gems-prepare, an argument that an op wrote is its own target.
    if (!function.getResAttrs() && isa<BlockArgument>(array) &&
        llvm::any_of(function.front().without_terminator(), writes))
      return array;
    if (number) {
      const Value target = function.getArgument(number.getInt());
      function.setArgAttr(number.getInt(), writtenName,
                          builder().getUnitAttr());
      for (auto [dim, size] : llvm::enumerate(sizes))
        if (target != array)
          make<RequireOp>(eq(getSize(target, dim), size));
      return target;
    }
    const auto declared =
        cast<MemRefType>(function.getResultTypes()[result.getOperandNumber()]);
    SmallVector<int64_t> shape(declared.getShape());
    for (auto [extent, size] : llvm::zip_equal(shape, sizes))
      if (getConstant(size) >= 0)
        extent = *getConstant(size);
    const unsigned place = function.getNumArguments();
    (void)function.insertArgument(
        place, getStridedType(shape, declared.getElementType()), {}, here());
    function.setArgAttr(place, writtenName, builder().getUnitAttr());
    make<ResultOp>(function.getArgument(place), sizes);
    return function.getArgument(place);
  }

  static Value copyAside(Value array) {
    SmallVector<OpFoldResult> sizes;
    for (const Value size : getSizes(array))
      sizes.push_back(
          getAsOpFoldResult(convert(size, builder().getIndexType())));
    const Value aside =
        make<memref::AllocOp>(sizes, getType(array).getElementType());
    copy(array, aside);
    return aside;
  }

  func::FuncOp function;
  Operation *exit;
  /// Temporaries that a view needs to be dense.
  DenseSet<Value> dense;
};

struct BindArrays : gems::impl::BindArraysBase<BindArrays> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<GemsDialect, linalg::LinalgDialect>();
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock() ||
        !llvm::all_of(function.getResultTypes(), llvm::IsaPred<MemRefType>))
      return;
    Binder binder(function);
    binder.resolveViews();
    binder.bindResults();
    eraseDeadOps(function.front());
    if (function.getNumArguments() > mostParameters) {
      function.emitOpError("has more than ")
          << mostParameters << " arguments and results";
      signalPassFailure();
    }
  }
};
} // namespace
