#include "passes/select/Candidates.h"

#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/select/Table.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace gems;
namespace json = llvm::json;

static std::string format(json::Array list) {
  return llvm::formatv("{0:2}\n", json::Value(std::move(list)));
}

/// Each once, and none that is `known`.
static json::Array listOnce(const Drafts &drafts, MLIRContext *context,
                            StringRef known = "") {
  json::Array texts;
  for (const Draft &draft : drafts)
    if (const std::string text = draft.print(context);
        text != known && !llvm::is_contained(texts, json::Value(text)))
      texts.push_back(text);
  return texts;
}

static json::Array listOps(RuleOp rule) {
  SmallVector<StringRef> names;
  for (const RegisteredOperationName name :
       rule.getContext()->getRegisteredOperations()) {
    if (!name.hasInterface<TunedOp>())
      continue;
    const OwningOpRef<Operation *> bare =
        Operation::create(OperationState(rule.getLoc(), name));
    if (isForOp(rule, *bare))
      names.push_back(name.getStringRef());
  }
  llvm::sort(names);
  return json::Array(names);
}

static json::Object listBounds(ShapeClassAttr shapes) {
  json::Object features;
  for (const NamedAttribute feature : shapes.getBounds()) {
    const Bounds bounds = shapes.lookup(feature.getName());
    features[feature.getName().strref()] = json::Array{bounds.low, bounds.high};
  }
  return features;
}

static json::Object describe(RuleOp rule, Span span, Span classSpan) {
  MLIRContext *context = rule.getContext();
  const auto strategy = cast<Strategy>(rule.getStrategy());
  const std::string present = llvm::to_string(rule.getStrategy());
  const ShapeClassAttr shapes = rule.getShapeClass();
  const Attribute target =
      rule.getTarget().value_or(TargetAttr::getAll(context));
  json::Array types;
  for (const Type type : rule.getTypes().getAsValueRange<TypeAttr>())
    types.push_back(llvm::to_string(type));
  return json::Object{
      {"label", json::fixUTF8(rule.getLabel())},
      {"ops", listOps(rule)},
      {"types", std::move(types)},
      {"shape_class", llvm::to_string(Attribute(shapes))},
      {"bounds", listBounds(shapes)},
      {"class_span", json::Array{classSpan.begin, classSpan.end}},
      {"target", llvm::to_string(target)},
      {"strategy", present},
      {"span", json::Array{span.begin, span.end}},
      {"staged", strategy.isStaged()},
      {"neighbours",
       listOnce(strategy.getNeighbours(shapes), context, present)}};
}

FailureOr<std::string> gems::listRules(StringRef path, llvm::SourceMgr &sources,
                                       MLIRContext *context) {
  const OwningOpRef<ModuleOp> table = readOwnRules(path, sources, context);
  if (!table)
    return failure();
  const auto rules = llvm::to_vector(table.get().getOps<RuleOp>());
  const StringRef text =
      sources.getMemoryBuffer(sources.getMainFileID())->getBuffer();
  const SmallVector<Span> spans = findAttributes(text, "->");
  const SmallVector<Span> classSpans = findAttributes(text, "]");
  if (spans.size() != rules.size() || classSpans.size() != rules.size())
    return emitError(table.get().getLoc(),
                     "each rule must be written as gems.rule ... -> STRATEGY, "
                     "at the top level of the table");
  json::Array list;
  for (auto [rule, span, classSpan] : llvm::zip_equal(rules, spans, classSpans))
    list.push_back(describe(rule, span, classSpan));
  return format(std::move(list));
}

/// From each of `Attrs` that is a strategy.
template <typename... Attrs>
static Drafts collectProposals(TunedOp op, const Workload &workload) {
  Drafts drafts;
  for (const TypeID id : {TypeID::get<Attrs>()...})
    if (const auto *model = AbstractAttribute::lookup(id, op.getContext())
                                .template getInterface<Strategy>())
      llvm::append_range(drafts, model->propose(op, workload));
  return drafts;
}

FailureOr<std::string> gems::listProposals(ModuleOp module) {
  PassManager passes(module.getContext());
  passes.addPass(createCheckInput());
  passes.addNestedPass<func::FuncOp>(createClassify());
  if (failed(passes.run(module)))
    return failure();
  json::Array list;
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    for (TunedOp op : function.getOps<TunedOp>()) {
      const Drafts drafts = collectProposals<
#define GET_ATTRDEF_LIST
#include "gems/Attributes.cpp.inc"
          >(op, {op.getRuleType(), getShapeClass(op), getTarget(function)});
      list.push_back(
          json::Object{{"function", json::fixUTF8(function.getName())},
                       {"op", op->getName().getStringRef()},
                       {"proposals", listOnce(drafts, op.getContext())}});
    }
  return format(std::move(list));
}
