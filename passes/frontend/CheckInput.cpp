// The subset of MLIR that a function may use. docs/modules.md lists it.
#include "dialect/Elements.h"
#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/dense/Loops.h"
#include "passes/frontend/Constants.h"
#include "passes/frontend/Functions.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/TypeUtilities.h"

namespace gems {
#define GEN_PASS_DEF_CHECKINPUT
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

/// As GEMS_MAX_RANK of the runtime.
constexpr int64_t mostDimensions = 16;

/// Whether `op` is one of `names`, which spaces separate, in `dialect`.
static bool isOneOf(Operation *op, StringRef dialect, StringRef names) {
  return op->getName().getDialectNamespace() == dialect &&
         llvm::is_contained(llvm::split(names, ' '),
                            op->getName().stripDialect());
}

static bool isExactScalarOp(Operation *op) {
  return isOneOf(op, "arith",
                 "addf addi andi bitcast ceildivsi ceildivui cmpf cmpi "
                 "constant divf divsi divui extf extsi extui floordivsi fptosi "
                 "fptoui index_cast index_castui maximumf maxnumf maxsi maxui "
                 "minimumf minnumf minsi minui mulf muli negf ori remsi remui "
                 "select shli shrsi shrui sitofp subf subi truncf trunci "
                 "uitofp xori") ||
         isOneOf(op, "math",
                 "absf absi ceil copysign floor fma roundeven rsqrt sqrt "
                 "trunc") ||
         isOneOf(op, "complex",
                 "abs add conj constant create div eq im mul neg neq re sub");
}

static LogicalResult checkType(Operation *op, Type type) {
  auto array = dyn_cast<ShapedType>(type);
  auto tensor = dyn_cast<RankedTensorType>(type);
  const bool isSupported =
      array ? (tensor ? !tensor.getEncoding() : isa<MemRefType>(type)) &&
                  array.getRank() <= mostDimensions &&
                  getDtype(array.getElementType())
            : type.isIndex() || getDtype(type);
  if (isSupported)
    return success();
  return op->emitOpError("uses the unsupported type ") << type;
}

/// A plan fixes the workspace, so sizes may follow only from other sizes.
static LogicalResult checkSize(Operation *user, Value size) {
  SetVector<Value> parts;
  parts.insert(size);
  for (size_t next = 0; next < parts.size(); ++next) {
    Operation *op = parts[next].getDefiningOp();
    if (isa_and_present<arith::ConstantOp, tensor::DimOp>(op))
      continue;
    if (!op ||
        !(isOneOf(op, "arith", "addi maxsi maxui minsi minui muli subi") ||
          (isOneOf(op, "arith", "divsi divui") &&
           getConstantIntValue(op->getOperand(1)) > 0)))
      return user->emitOpError(
          "needs sizes and offsets made of constants and tensor.dim, by sums, "
          "products, minima, maxima and division by a constant");
    parts.insert_range(op->getOperands());
  }
  return success();
}

static LogicalResult checkTensorOp(Operation *op) {
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    const int64_t index = dim.getConstantIndex().value_or(-1);
    if (index < 0 || index >= dim.getSource().getType().getRank())
      return op->emitOpError("needs a constant dimension of its tensor");
    return success();
  }
  if (auto pad = dyn_cast<tensor::PadOp>(op);
      pad && !pad.getConstantPaddingValue())
    return op->emitOpError("needs one padding value for all places");
  for (const Value operand : op->getOperands())
    if (operand.getType().isIndex() && failed(checkSize(op, operand)))
      return failure();
  return success();
}

static LogicalResult checkScalarOp(Operation *op) {
  if (!isExactScalarOp(op) && !isFunction(op))
    return op->emitOpError("is not among the ops that gems compiles");
  if (auto narrow = dyn_cast<arith::TruncFOp>(op);
      narrow && narrow.getRoundingmode())
    return op->emitOpError("rounds to nearest, and takes no rounding mode");
  auto constant = dyn_cast<arith::ConstantOp>(op);
  if (!constant || !isa<ShapedType>(constant.getType()))
    return success();
  if (getElementTypeOrSelf(constant.getType()).isUnsignedInteger())
    return op->emitOpError("cannot be of an unsigned type");
  const DenseElementsAttr dense = getElements(constant);
  if (!dense && isa<DenseResourceElementsAttr>(constant.getValue()))
    return op->emitOpError(
        "names a resource whose data is missing, or of another size");
  if (!dense || !isa<TensorType>(dense.getType()) ||
      (!dense.isSplat() && dense.size() > mostConstantElements))
    return op->emitOpError("must be a dense tensor of one value or of at most ")
           << mostConstantElements << "; pass a larger one as an argument";
  return success();
}

static LogicalResult checkOp(Operation *op) {
  const auto types = llvm::to_vector(
      llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()));
  for (const Type type : types)
    if (failed(checkType(op, type)))
      return failure();
  if (isa<func::ReturnOp, linalg::YieldOp, linalg::IndexOp, tensor::YieldOp>(
          op))
    return success();
  const bool onArrays = llvm::any_of(types, llvm::IsaPred<ShapedType>);
  if (onArrays && !isa<func::FuncOp>(op->getParentOp()))
    return op->emitOpError("cannot work on arrays inside another op; pass "
                           "them to that op as inputs");
  if (auto loops = dyn_cast<linalg::LinalgOp>(op))
    return checkLoops(loops);
  if (isOneOf(op, "tensor",
              "cast collapse_shape concat dim empty expand_shape "
              "extract_slice insert_slice pad"))
    return checkTensorOp(op);
  if (llvm::any_of(types, llvm::IsaPred<MemRefType>))
    return op->emitOpError("cannot work on memrefs");
  return checkScalarOp(op);
}

static LogicalResult checkTunedOp(Operation *op) {
  for (const Type type : op->getOperandTypes())
    if (failed(checkType(op, type)))
      return failure();
  // The host passes scalars to the kernel, and computes with no user's op.
  for (const Value operand : op->getOperands())
    if (Operation *source = operand.getDefiningOp();
        source && !isa<ShapedType>(operand.getType()) &&
        !isa<arith::ConstantOp>(source))
      return op->emitOpError("needs scalars that are arguments or constants");
  return success();
}

static LogicalResult checkSignature(func::FuncOp function) {
  // The symbols of its host code are this name, a dot and a word.
  if (function.getName().split('.').first == "llvm")
    return function.emitOpError("has a name that LLVM reserves");
  if (!function.getBody().hasOneBlock())
    return function.emitOpError("needs a body of one block");
  for (const Type type : function.getArgumentTypes()) {
    if (failed(checkType(function, type)))
      return failure();
    if (!isa<ShapedType>(type) && !type.isSignlessInteger() && !type.isF32() &&
        !type.isF64())
      return function.emitOpError("cannot take an argument of type ") << type;
  }
  for (const Type type : function.getResultTypes())
    if (!isa<TensorType>(type))
      return function.emitOpError("can return only tensors, not ") << type;
  return success();
}

static LogicalResult check(func::FuncOp function) {
  if (failed(checkSignature(function)))
    return failure();
  const WalkResult result =
      function.getBody().walk<WalkOrder::PreOrder>([](Operation *op) {
        if (!isa_and_present<GemsDialect>(op->getDialect()))
          return WalkResult(checkOp(op));
        if (!isa<func::FuncOp>(op->getParentOp()))
          return WalkResult(
              op->emitOpError("must lie directly in its function"));
        return isa<TunedOp>(op) ? WalkResult(checkTunedOp(op))
                                : WalkResult::skip();
      });
  return failure(result.wasInterrupted());
}

namespace {
struct CheckInput : gems::impl::CheckInputBase<CheckInput> {
  void runOnOperation() override {
    for (Operation &op : getOperation().getOps()) {
      auto function = dyn_cast<func::FuncOp>(op);
      // A file may come from part of the way down the pipeline.
      if (auto kernels = dyn_cast<gpu::GPUModuleOp>(op);
          kernels && !kernels.getOps<FunctionOpInterface>().empty())
        continue;
      if (!function) {
        op.emitOpError("cannot be compiled: only functions may be at the top "
                       "level of a file");
        signalPassFailure();
      } else if (!function->hasAttr(entryName) && failed(check(function))) {
        signalPassFailure();
      }
    }
  }
};
} // namespace
