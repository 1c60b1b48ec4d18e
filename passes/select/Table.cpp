#include "passes/select/Table.h"

#include "dialect/Gems.h"
#include "passes/Interfaces.h"
#include "passes/frontend/Source.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace gems;

constexpr int64_t tableFormat = 1;
constexpr StringLiteral builtInTable =
#include "gems/Table.inc"
    ;

static LogicalResult checkRule(RuleOp rule) {
  if (isa<FirstOfAttr>(rule.getStrategy()))
    return rule.emitOpError("needs one strategy");
  if (!rule.getOps())
    return success();
  for (const StringRef name : rule.getOpsAttr().getAsValueRange<StringAttr>())
    if (!OperationName(name, rule.getContext()).hasInterface<TunedOp>())
      return rule.emitOpError("is for \"")
             << name << "\", which is no op that takes a strategy";
  return success();
}

OwningOpRef<ModuleOp> gems::readTable(StringRef path, MLIRContext *context) {
  const ParserConfig config(context);
  if (path.empty())
    return parseSourceString<ModuleOp>(builtInTable, config);
  llvm::SourceMgr sources;
  OwningOpRef<ModuleOp> rules = readSource(path, sources, config);
  if (!rules)
    return {};
  auto format = (*rules)->getAttrOfType<IntegerAttr>("gems.table_format");
  if (!format || format.getInt() != tableFormat) {
    emitError(rules->getLoc(), "a tuning table needs gems.table_format = ")
        << tableFormat;
    return {};
  }
  for (const RuleOp rule : rules->getOps<RuleOp>())
    if (failed(checkRule(rule)))
      return {};
  if ((*rules)->hasAttr("gems.before_built_in")) {
    OwningOpRef<ModuleOp> rest = readTable("", context);
    rules->getBody()->getOperations().splice(rules->getBody()->end(),
                                             rest->getBody()->getOperations());
  }
  return rules;
}
