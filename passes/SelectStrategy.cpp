#include "passes/Features.h"
#include "passes/Passes.h"
#include "passes/svd/RegisterLayout.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"

namespace gems {
#define GEN_PASS_DEF_SELECTSTRATEGY
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

constexpr int64_t tableFormat = 1;
constexpr StringLiteral builtInTable =
#include "gems/Table.inc"
    ;

namespace {
/// One way to run an op.
struct Choice {
  StringRef label;
  ShapeClassAttr shapes;
  Attribute strategy;
};
} // namespace

static bool isApplicable(RuleOp rule, Operation *op) {
  const bool forSvd =
      isa<RegisterJacobiAttr, StreamedJacobiAttr>(rule.getStrategy());
  const Type element = getElementTypeOrSelf(op->getOperand(forSvd ? 0 : 1));
  return forSvd == isa<SvdOp>(op) &&
         llvm::is_contained(rule.getTypes().getAsValueRange<TypeAttr>(),
                            element);
}

/// Reports a choice that no GPU can run. Otherwise says whether every GPU can
/// run it on every shape of its class.
static FailureOr<bool> checkFit(Operation *op, const Choice &choice) {
  auto diagnose = [&] {
    return op->emitOpError("cannot take the strategy ")
           << choice.strategy << ": ";
  };
  if (auto tiles = dyn_cast<TileScanAttr>(choice.strategy)) {
    if (tiles.getTileBytes() > mostSharedBytes)
      return diagnose() << "a tile exceeds the " << mostSharedBytes
                        << " bytes of shared memory";
    // Two stages, each with up to as much again of padding.
    return !tiles.getWholeLines() &&
           tiles.getTileBytes() * (tiles.getLookback() ? 2 : 4) <=
               leastSharedBytes;
  }
  auto registers = dyn_cast<RegisterJacobiAttr>(choice.strategy);
  if (!registers)
    return !isa<RowScanAttr>(choice.strategy);
  const FailureOr<RegisterLayout> layout =
      RegisterLayout::get(registers, choice.shapes,
                          getElementTypeOrSelf(op->getOperand(0)), diagnose);
  if (failed(layout))
    return failure();
  return layout->getMostSharedBytes() <= leastSharedBytes;
}

static FailureOr<SmallVector<Choice>> choose(Operation *op, ModuleOp table) {
  const ShapeClassAttr shapes = getShapeClass(op);
  if (const Attribute forced = op->getAttr(strategyName)) {
    const Choice choice{"forced", shapes, forced};
    if (failed(checkFit(op, choice)))
      return failure();
    return SmallVector<Choice>{choice};
  }
  SmallVector<Choice> choices;
  for (RuleOp rule : table.getOps<RuleOp>()) {
    const Choice choice{rule.getLabel(), shapes.intersect(rule.getShapeClass()),
                        rule.getStrategy()};
    if (!choice.shapes || !isApplicable(rule, op))
      continue;
    if (failed(checkFeatures(op, rule.getShapeClass(), [&] {
          return rule.emitOpError("is for ") << op->getName() << ", which ";
        })))
      return failure();
    const FailureOr<bool> alwaysFits = checkFit(op, choice);
    if (failed(alwaysFits))
      return failure();
    choices.push_back(choice);
    if (*alwaysFits && choice.shapes == shapes)
      break;
  }
  if (choices.empty())
    return op->emitOpError("matches no rule of the tuning table");
  return choices;
}

static void markEntry(func::FuncOp entry, StringRef name, StringRef description,
                      int priority) {
  Builder b(entry);
  entry->setAttr(
      entryName,
      b.getDictionaryAttr(
          {b.getNamedAttr("name", b.getStringAttr(name)),
           b.getNamedAttr("description", b.getStringAttr(description)),
           b.getNamedAttr("priority", b.getI32IntegerAttr(priority))}));
}

static SmallVector<Operation *> getPublicOps(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isPublic(op))
      ops.push_back(op);
  });
  return ops;
}

static LogicalResult specialize(func::FuncOp function, ModuleOp table,
                                SymbolTable &symbols) {
  // Overloads have symbols of their own and share the name that callers use.
  auto overload = function->getAttrOfType<StringAttr>("gems.name");
  const StringRef name = overload ? overload.getValue() : function.getName();
  function->removeAttr("gems.name");
  const SmallVector<Operation *> ops = getPublicOps(function);
  if (ops.empty()) {
    markEntry(function, name, "elementwise", 0);
    return success();
  }
  if (ops.size() > 1)
    return ops[1]->emitOpError("is the function's second svd or cumprod; a "
                               "function may hold only one");
  const FailureOr<SmallVector<Choice>> choices = choose(ops[0], table);
  if (failed(choices))
    return failure();
  auto priority = static_cast<int>(choices->size());
  for (const Choice &choice : *choices) {
    func::FuncOp entry = function.clone();
    entry.setName((function.getName() + "_" + choice.label).str());
    symbols.insert(entry, function->getIterator());
    Operation *op = getPublicOps(entry)[0];
    op->setAttr(shapeClassName, choice.shapes);
    op->setAttr(strategyName, choice.strategy);
    markEntry(
        entry, name,
        llvm::formatv("{0} {1}", Attribute(choice.shapes), choice.strategy)
            .str(),
        --priority);
  }
  symbols.erase(function);
  return success();
}

namespace {
struct SelectStrategy : gems::impl::SelectStrategyBase<SelectStrategy> {
  using SelectStrategyBase::SelectStrategyBase;

  OwningOpRef<ModuleOp> readTable() {
    const ParserConfig config(&getContext());
    OwningOpRef<ModuleOp> rules =
        table.empty() ? parseSourceString<ModuleOp>(builtInTable, config)
                      : parseSourceFile<ModuleOp>(table, config);
    if (!rules)
      return {};
    auto format = (*rules)->getAttrOfType<IntegerAttr>("gems.table_format");
    if (format && format.getInt() == tableFormat)
      return rules;
    mlir::emitError(rules->getLoc(),
                    "a tuning table needs gems.table_format = ")
        << tableFormat;
    return {};
  }

  void runOnOperation() override {
    const OwningOpRef<ModuleOp> rules = readTable();
    if (!rules)
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    for (func::FuncOp function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (!function->hasAttr(entryName) &&
          failed(specialize(function, *rules, symbols)))
        signalPassFailure();
  }
};
} // namespace
