// The runtime's svd and cumprod call functions of a fixed name and signature,
// those of runtime/catalogue. A lone op of an exact shape gets one too.
#include "dialect/Elements.h"
#include "passes/Passes.h"
#include "passes/select/Features.h"

#include "mlir/IR/TypeUtilities.h"

namespace gems {
#define GEN_PASS_DEF_OFFER
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

/// On a function whose op is offered whatever its class, and which then goes.
constexpr StringLiteral offerOnlyName = "gems.offer_only";
constexpr int64_t unknown = ShapedType::kDynamic;

/// The function's one svd or cumprod, if it computes nothing else.
static Operation *getLoneOp(func::FuncOp function) {
  auto ops = function.getOps<DestinationStyleOpInterface>();
  if (!llvm::hasSingleElement(ops) || !isa<SvdOp, CumprodOp>(*ops.begin()))
    return nullptr;
  return *ops.begin();
}

static bool hasExactShape(Operation *op) {
  const ShapeClassAttr shapes = getShapeClass(op);
  return isa<SvdOp>(op) ? shapes.lookup("rows").isExact() &&
                              shapes.lookup("columns").isExact()
                        : shapes.lookup("length").isExact();
}

/// Its arguments are an input, the `outputs` and the `scalars`.
static func::FuncOp makeFunction(Operation *op, StringRef name, Type input,
                                 TypeRange outputs, TypeRange scalars) {
  SmallVector<Type> arguments{input};
  llvm::append_range(arguments, outputs);
  llvm::append_range(arguments, scalars);
  auto original = op->getParentOfType<func::FuncOp>();
  auto function =
      func::FuncOp::create(here(), (original.getName() + "_as_" + name).str(),
                           builder().getFunctionType(arguments, outputs));
  function->setAttr(overloadName, builder().getStringAttr(name));
  function.addEntryBlock();
  return function;
}

static func::FuncOp offer(SvdOp op) {
  const ShapedType input = op.getInput().getType();
  const Type element = input.getElementType();
  const ArrayRef<int64_t> sides = input.getShape().take_back(2);
  const Type factor =
      RankedTensorType::get({unknown, unknown, unknown}, element);
  const Type values =
      RankedTensorType::get({unknown, unknown}, getRealType(element));
  const Type info = RankedTensorType::get({unknown}, intType(32));
  SmallVector<Type> outputs{values, info};
  SmallVector<Type> scalars{builder().getF64Type(), intType(32)};
  if (op.hasVectors()) {
    outputs = {factor, values, factor, info};
    scalars.insert(scalars.begin(), 2, intType(1));
  }
  func::FuncOp function = makeFunction(
      op, op.hasVectors() ? "svd" : "svdvals",
      RankedTensorType::get({unknown, sides[0], sides[1]}, element), outputs,
      scalars);
  const Emitter inside(function.front());
  const ValueRange all = function.getArguments();
  const ValueRange options = all.take_back(scalars.size());
  auto copy = make<SvdOp>(outputs, all[0], all.slice(1, outputs.size()),
                          op.hasVectors() ? options[0] : Value(),
                          op.hasVectors() ? options[1] : Value(),
                          options.take_back(2)[0], options.back(),
                          op.getShapeClassAttr(), op.getStrategyAttr());
  make<func::ReturnOp>(copy.getResults());
  return function;
}

static func::FuncOp offer(CumprodOp op) {
  const Bounds length = getShapeClass(op).lookup("length");
  auto getType = [&](Value like) -> Type {
    return RankedTensorType::get(
        {unknown, unknown, unknown, length.isExact() ? length.low : unknown},
        getElementTypeOrSelf(like));
  };
  const Type output = getType(op.getOutput());
  func::FuncOp function = makeFunction(op, "cumprod", getType(op.getInput()),
                                       output, {intType(1), intType(1)});
  const Emitter inside(function.front());
  const ValueRange all = function.getArguments();
  auto copy = make<CumprodOp>(output, all[0], all[1], all[2], all[3], 3,
                              op.getShapeClassAttr(), op.getStrategyAttr());
  make<func::ReturnOp>(copy.getResults());
  return function;
}

namespace {
struct Offer : gems::impl::OfferBase<Offer> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      Operation *op = getLoneOp(function);
      const bool only = function->hasAttr(offerOnlyName);
      if (!op || function->hasAttr(entryName) ||
          function->hasAttr(overloadName) || !(only || hasExactShape(op)))
        continue;
      const Emitter emitter(op);
      auto svd = dyn_cast<SvdOp>(op);
      func::FuncOp offered = svd ? offer(svd) : offer(cast<CumprodOp>(op));
      symbols.insert(offered, std::next(function->getIterator()));
      if (only)
        symbols.erase(function);
    }
  }
};
} // namespace
