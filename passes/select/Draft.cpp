#include "passes/select/Draft.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace gems;

Draft::Draft(Attribute strategy)
    : name(strategy.getAbstractAttribute().getName()) {
  const std::string text = llvm::to_string(strategy);
  // A parameter may be a strategy, with commas of its own.
  size_t start = text.find('<') + 1;
  int depth = 0;
  for (const size_t at : llvm::seq(start, text.size())) {
    depth += (text[at] == '<') - (text[at] == '>');
    if (depth < 0 || (depth == 0 && text[at] == ',')) {
      auto [parameter, value] = StringRef(text).slice(start, at).split('=');
      if (!value.empty())
        parameters[parameter.trim().str()] = value.trim();
      start = at + 1;
    }
  }
}

Draft Draft::with(StringRef parameter, StringRef value) const {
  Draft other = *this;
  other.parameters[parameter.str()] = value;
  return other;
}

Draft Draft::with(StringRef parameter, int64_t value) const {
  return with(parameter, std::to_string(value));
}

Draft Draft::with(StringRef parameter, const Draft &value) const {
  return with(parameter, value.spell());
}

std::string Draft::spell() const {
  const auto listed = llvm::map_range(parameters, [](const auto &parameter) {
    return parameter.first + " = " + parameter.second;
  });
  return "#" + name.str() + "<" + llvm::join(listed, ", ") + ">";
}

std::string Draft::print(MLIRContext *context) const {
  const ScopedDiagnosticHandler quiet(context,
                                      [](Diagnostic &) { return success(); });
  const std::string text = spell();
  const Attribute strategy = parseAttribute(text, context);
  return strategy ? llvm::to_string(strategy) : text;
}

SmallVector<int64_t> gems::getDoubleAndHalf(int64_t value, int64_t most) {
  SmallVector<int64_t> steps;
  for (const int64_t step : {2 * value, (value + 1) / 2})
    if (step <= most && step != value)
      steps.push_back(step);
  return steps;
}
