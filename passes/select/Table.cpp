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

OwningOpRef<ModuleOp> gems::readOwnRules(StringRef path,
                                         llvm::SourceMgr &sources,
                                         MLIRContext *context) {
  OwningOpRef<ModuleOp> rules =
      readSource(path, sources, ParserConfig(context));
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
  return rules;
}

OwningOpRef<ModuleOp> gems::readTable(StringRef path, MLIRContext *context) {
  if (path.empty())
    return parseSourceString<ModuleOp>(builtInTable, ParserConfig(context));
  llvm::SourceMgr sources;
  OwningOpRef<ModuleOp> rules = readOwnRules(path, sources, context);
  if (rules && (*rules)->hasAttr("gems.before_built_in")) {
    OwningOpRef<ModuleOp> rest = readTable("", context);
    rules->getBody()->getOperations().splice(rules->getBody()->end(),
                                             rest->getBody()->getOperations());
  }
  return rules;
}

bool gems::isForOp(RuleOp rule, Operation *op) {
  return cast<Strategy>(rule.getStrategy()).serves(op) &&
         (!rule.getOps() ||
          llvm::is_contained(rule.getOpsAttr(), op->getName().getIdentifier()));
}

/// Blanks in place of the comments and the strings keep every position.
static std::string blankProse(StringRef text) {
  std::string code(text.size(), ' ');
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("//"))
      at = std::min(text.find_first_of("\r\n", at), text.size());
    else if (text[at] == '"')
      for (++at; at < text.size() && text[at] != '"'; ++at)
        at += text[at] == '\\';
    else
      code[at] = text[at];
  }
  return code;
}

/// What follows the attribute or the alias that `code` starts with.
static StringRef dropAttribute(StringRef code) {
  code = code.drop_front().drop_while([](char next) {
    return llvm::isAlnum(next) || StringRef("_.$-").contains(next);
  });
  if (!code.starts_with("<"))
    return code;
  int depth = 0;
  return code
      .drop_until([&](char next) {
        depth += (next == '<') - (next == '>');
        return depth == 0;
      })
      .substr(1);
}

SmallVector<Span> gems::findAttributes(StringRef text, StringRef after) {
  const std::string code = blankProse(text);
  SmallVector<Span> spans;
  for (StringRef rest = code; !rest.empty();) {
    rest = rest.split(after).second.ltrim();
    if (!rest.starts_with("#"))
      continue;
    const size_t begin = code.size() - rest.size();
    rest = dropAttribute(rest);
    spans.push_back({begin, code.size() - rest.size()});
  }
  return spans;
}
