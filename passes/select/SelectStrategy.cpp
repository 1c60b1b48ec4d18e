#include "passes/Passes.h"
#include "passes/frontend/Source.h"
#include "passes/select/Features.h"
#include "passes/svd/Large.h"
#include "passes/svd/jacobi/RegisterLayout.h"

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
/// The most entries of a function with several ops.
constexpr int mostCombinations = 32;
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
  const bool forSvd = !isa<RowScanAttr, TileScanAttr>(rule.getStrategy());
  const Type element = getElementTypeOrSelf(op->getOperand(forSvd ? 0 : 1));
  return forSvd == isa<SvdOp>(op) &&
         llvm::is_contained(rule.getTypes().getAsValueRange<TypeAttr>(),
                            element);
}

/// Whether the entry would refuse every shape of its class.
static bool isFutile(const Choice &choice) {
  auto gram = dyn_cast<GramAttr>(choice.strategy);
  return gram && choice.shapes.lookup("rows").high / gram.getAspect() <
                     choice.shapes.lookup("columns").low;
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
  if (auto gram = dyn_cast<GramAttr>(choice.strategy)) {
    auto inner = dyn_cast<RegisterJacobiAttr>(gram.getInner());
    const Type wide = getWideType(getElementTypeOrSelf(op->getOperand(0)));
    if (inner && failed(RegisterLayout::get(inner, getGramClass(choice.shapes),
                                            wide, diagnose)))
      return failure();
    return false;
  }
  if (isa<BidiagonalAttr>(choice.strategy))
    return choice.shapes.lookup("columns").low > 0;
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
    if (!choice.shapes || !isApplicable(rule, op) || isFutile(choice))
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

/// A function takes an entry for each way to combine the choices of its ops.
/// While those are too many, the op with the most keeps only its last two
/// choices, and then its last: those are the most general.
static void limitCombinations(MutableArrayRef<SmallVector<Choice>> lists) {
  auto count = [&] {
    double product = 1;
    for (const SmallVector<Choice> &list : lists)
      product *= static_cast<double>(list.size());
    return product;
  };
  auto isShorter = [](auto &a, auto &b) { return a.size() < b.size(); };
  while (count() > mostCombinations) {
    SmallVector<Choice> &longest = *llvm::max_element(lists, isShorter);
    if (count() == static_cast<double>(longest.size()))
      return;
    longest.erase(longest.begin(),
                  longest.end() - (longest.size() > 2 ? 2 : 1));
  }
}

static void addEntry(func::FuncOp function, StringRef name,
                     ArrayRef<Choice> choices, int priority,
                     SymbolTable &symbols) {
  func::FuncOp entry = function.clone();
  std::string label = function.getName().str();
  SmallVector<StringRef> rules;
  SmallVector<std::string> descriptions;
  for (auto [op, choice] : llvm::zip_equal(getPublicOps(entry), choices)) {
    op->setAttr(shapeClassName, choice.shapes);
    op->setAttr(strategyName, choice.strategy);
    label += ("_" + choice.label).str();
    rules.push_back(choice.label);
    descriptions.push_back(
        llvm::formatv("{0} {1}", Attribute(choice.shapes), choice.strategy));
  }
  entry.setName(label);
  symbols.insert(entry, function->getIterator());
  entry->setAttr(rulesName, Builder(entry).getStrArrayAttr(rules));
  markEntry(entry, name, llvm::join(descriptions, "; "), priority);
}

static LogicalResult specialize(func::FuncOp function, ModuleOp table,
                                SymbolTable &symbols) {
  // Overloads have symbols of their own and share the name that callers use.
  auto overload = function->getAttrOfType<StringAttr>(overloadName);
  const StringRef name = overload ? overload.getValue() : function.getName();
  function->removeAttr(overloadName);
  SmallVector<SmallVector<Choice>> lists;
  for (Operation *op : getPublicOps(function)) {
    const FailureOr<SmallVector<Choice>> choices = choose(op, table);
    if (failed(choices))
      return failure();
    lists.push_back(*choices);
  }
  if (lists.empty()) {
    markEntry(function, name, "elementwise", 0);
    return success();
  }
  limitCombinations(lists);
  SmallVector<SmallVector<Choice>> combinations(1);
  for (const SmallVector<Choice> &list : lists)
    for (const SmallVector<Choice> &start : std::exchange(combinations, {}))
      for (const Choice &choice : list)
        combinations.emplace_back(start).push_back(choice);
  auto priority = static_cast<int>(combinations.size());
  for (const SmallVector<Choice> &choices : combinations)
    addEntry(function, name, choices, --priority, symbols);
  symbols.erase(function);
  return success();
}

namespace {
struct SelectStrategy : gems::impl::SelectStrategyBase<SelectStrategy> {
  using SelectStrategyBase::SelectStrategyBase;

  OwningOpRef<ModuleOp> readTable() {
    const ParserConfig config(&getContext());
    auto readBuiltIn = [&] {
      return parseSourceString<ModuleOp>(builtInTable, config);
    };
    llvm::SourceMgr sources;
    OwningOpRef<ModuleOp> rules =
        table.empty() ? readBuiltIn() : readSource(table, sources, config);
    if (!rules)
      return {};
    auto format = (*rules)->getAttrOfType<IntegerAttr>("gems.table_format");
    if (!format || format.getInt() != tableFormat) {
      mlir::emitError(rules->getLoc(),
                      "a tuning table needs gems.table_format = ")
          << tableFormat;
      return {};
    }
    if ((*rules)->hasAttr("gems.before_built_in")) {
      OwningOpRef<ModuleOp> rest = readBuiltIn();
      rules->getBody()->getOperations().splice(
          rules->getBody()->end(), rest->getBody()->getOperations());
    }
    return rules;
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
