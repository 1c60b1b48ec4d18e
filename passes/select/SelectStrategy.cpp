#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/select/Table.h"

#include "llvm/Support/FormatVariadic.h"

namespace gems {
#define GEN_PASS_DEF_SELECTSTRATEGY
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

namespace {
/// One way to run an op, within its class and its function's target.
struct Option {
  StringRef label;
  ShapeClassAttr shapes;
  TargetAttr target;
  Attribute strategy;
  /// Whether it leaves no call of the op to later options, on its target.
  bool isLast = false;
};
using Options = SmallVector<Option>;

/// One entry of a function: an option for each op.
struct Entry {
  TargetAttr target;
  Options options;
};
} // namespace

static bool isFor(RuleOp rule, TunedOp op) {
  return isForOp(rule, op) &&
         llvm::is_contained(rule.getTypes().getAsValueRange<TypeAttr>(),
                            op.getRuleType());
}

static FailureOr<Fit> checkFit(TunedOp op, const Option &option) {
  return cast<Strategy>(option.strategy)
      .checkFit({op.getRuleType(), option.shapes, option.target}, [&] {
        return op->emitOpError("cannot take the strategy ")
               << option.strategy << ": ";
      });
}

static bool implies(TargetAttr narrow, TargetAttr wide) {
  return narrow.intersect(wide) == narrow;
}

/// Whether `options` leave no call on any GPU of `target`.
static bool serveAll(const Options &options, TargetAttr target) {
  return llvm::any_of(options, [&](const Option &one) {
    return one.isLast && implies(target, one.target);
  });
}

/// The rules that a call may reach.
static FailureOr<Options> findOptions(TunedOp op, ModuleOp table,
                                      TargetAttr target) {
  const ShapeClassAttr shapes = getShapeClass(op);
  if (const Attribute forced = getStrategy(op)) {
    const Option option{"forced", shapes, target, forced};
    if (failed(checkFit(op, option)))
      return failure();
    if (target.getF64() != Rate::Any ||
        !cast<Strategy>(forced).hasSlowForm(op.getRuleType()))
      return Options{option};
    Option slow = option;
    slow.label = "slow_f64";
    slow.target =
        TargetAttr::get(op.getContext(), target.getArchitecture(), Rate::Slow);
    return Options{slow, option};
  }
  Options options;
  for (RuleOp rule : table.getOps<RuleOp>()) {
    Option option{rule.getLabel(), shapes.intersect(rule.getShapeClass()),
                  target.intersect(rule.getTarget().value_or(target)),
                  rule.getStrategy()};
    if (!option.shapes || !option.target || !isFor(rule, op) ||
        serveAll(options, option.target))
      continue;
    if (failed(checkFeatures(op, rule.getShapeClass(), [&] {
          return rule.emitOpError("is for ") << op->getName() << ", which ";
        })))
      return failure();
    const FailureOr<Fit> fit = checkFit(op, option);
    if (failed(fit))
      return failure();
    option.isLast = *fit == Fit::All && option.shapes == shapes;
    if (*fit != Fit::None)
      options.push_back(option);
  }
  if (options.empty())
    return op->emitOpError("matches no rule of the tuning table");
  return options;
}

/// Whether `earlier` leaves no call to `later`.
static bool hides(const Option &earlier, Option later, TunedOp op) {
  if (earlier.shapes.intersect(later.shapes) != later.shapes)
    return false;
  return std::exchange(later.strategy, earlier.strategy) == earlier.strategy ||
         checkFit(op, later) == Fit::All;
}

/// Those of `options` that every GPU of `target` has, as one; none if there are
/// none.
static std::optional<Option> merge(const Options &options, TunedOp op,
                                   TargetAttr target) {
  Options open;
  for (const Option &one : options)
    if (implies(target, one.target) && !serveAll(open, target) &&
        llvm::none_of(open, [&](const Option &earlier) {
          return earlier.target != one.target && hides(earlier, one, op);
        }))
      open.push_back(one);
  if (open.size() <= 1)
    return open.empty() ? std::nullopt : std::optional(open[0]);
  const ShapeClassAttr shapes = getShapeClass(op);
  const SmallVector<ChoiceAttr> choices =
      llvm::map_to_vector(open, [&](const Option &one) {
        return ChoiceAttr::get(op.getContext(), one.label,
                               one.shapes.given(shapes), one.strategy);
      });
  return Option{"any", shapes, target,
                FirstOfAttr::get(op.getContext(), choices)};
}

/// Whether `narrow` only asks for a later architecture than `wide`.
static bool repeats(const Entry &narrow, const Entry &wide) {
  return narrow.target.getF64() == wide.target.getF64() &&
         llvm::equal(narrow.options, wide.options,
                     [](const Option &a, const Option &b) {
                       return a.shapes == b.shapes && a.strategy == b.strategy;
                     });
}

/// An entry for each combination of options would grow as a power of the ops.
/// So each op chooses for itself, and only targets tell the entries apart: a
/// GPU loads all kernels of an entry.
static SmallVector<Entry>
planByTarget(ArrayRef<TunedOp> ops, ArrayRef<Options> lists, TargetAttr base) {
  llvm::SmallSetVector<TargetAttr, 4> found;
  found.insert(base);
  for (const Options &list : lists)
    for (const Option &option : list)
      for (const size_t earlier : llvm::seq(found.size()))
        if (const TargetAttr both = found[earlier].intersect(option.target))
          found.insert(both);
  SmallVector<TargetAttr, 4> targets = found.takeVector();
  // The narrower first.
  llvm::sort(targets, [](TargetAttr a, TargetAttr b) {
    return std::pair(a.getF64(), a.getArchitecture()) >
           std::pair(b.getF64(), b.getArchitecture());
  });
  SmallVector<Entry> entries;
  for (const TargetAttr target : targets) {
    Entry entry{target, {}};
    for (auto [op, list] : llvm::zip_equal(ops, lists))
      if (const std::optional<Option> option = merge(list, op, target))
        entry.options.push_back(*option);
    if (entry.options.size() != ops.size())
      continue;
    if (!entries.empty() && repeats(entries.back(), entry))
      entries.pop_back();
    entries.push_back(entry);
  }
  return entries;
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

static SmallVector<TunedOp> getTunedOps(func::FuncOp function) {
  SmallVector<TunedOp> ops;
  function.walk([&](TunedOp op) { ops.push_back(op); });
  return ops;
}

static void addEntry(func::FuncOp function, StringRef name, const Entry &plan,
                     int priority, SymbolTable &symbols) {
  func::FuncOp entry = function.clone();
  SmallVector<StringRef> rules;
  SmallVector<std::string> descriptions;
  for (auto [op, option] : llvm::zip_equal(getTunedOps(entry), plan.options)) {
    op->setAttr(shapeClassName, option.shapes);
    op->setAttr(strategyName, option.strategy);
    rules.push_back(option.label);
    descriptions.push_back(
        llvm::formatv("{0} {1}", Attribute(option.shapes), option.strategy));
  }
  if (plan.target != TargetAttr::getAll(entry.getContext())) {
    entry->setAttr(targetName, plan.target);
    descriptions.push_back(llvm::formatv("{0}", Attribute(plan.target)));
  }
  const StringRef label = rules.size() == 1 ? rules[0] : "ops";
  entry.setName((function.getName() + "_" + label).str());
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
  const SmallVector<TunedOp> ops = getTunedOps(function);
  if (ops.empty()) {
    markEntry(function, name, "elementwise", 0);
    return success();
  }
  SmallVector<Options> lists;
  for (const TunedOp op : ops) {
    const FailureOr<Options> options =
        findOptions(op, table, getTarget(function));
    if (failed(options))
      return failure();
    lists.push_back(*options);
  }
  SmallVector<Entry> entries;
  if (ops.size() > 1)
    entries = planByTarget(ops, lists, getTarget(function));
  else
    for (const Option &option : lists[0])
      entries.push_back({option.target, {option}});
  if (entries.empty())
    return function.emitOpError(
        "has no target on which all its ops have a rule");
  auto priority = static_cast<int>(entries.size());
  for (const Entry &entry : entries)
    addEntry(function, name, entry, --priority, symbols);
  symbols.erase(function);
  return success();
}

namespace {
struct SelectStrategy : gems::impl::SelectStrategyBase<SelectStrategy> {
  using SelectStrategyBase::SelectStrategyBase;

  void runOnOperation() override {
    const OwningOpRef<ModuleOp> rules = readTable(table, &getContext());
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
