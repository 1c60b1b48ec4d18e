#include "lowering/EarlyStart.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"

using namespace llvm;

constexpr int firstArchitecture = 90;
constexpr StringLiteral mark = "// Earlier kernels have finished.";
constexpr StringLiteral directive = ".target sm_";

void gems::markWait(Function &kernel) {
  IRBuilder<> b(&kernel.front().front());
  b.CreateCall(InlineAsm::get(FunctionType::get(b.getVoidTy(), false), mark,
                              "~{memory}", /*hasSideEffects=*/true));
}

static size_t findArchitecture(const std::string &text) {
  return text.find(directive) + directive.size();
}

static int getArchitecture(const std::string &text) {
  return std::stoi(text.substr(findArchitecture(text), 3));
}

void gems::spellOutWaits(SmallVectorImpl<std::string> &texts) {
  auto *older = find_if(texts, [](const std::string &text) {
    return getArchitecture(text) <= firstArchitecture;
  });
  if (older != texts.end() && getArchitecture(*older) < firstArchitecture) {
    std::string copy = *older;
    copy.replace(findArchitecture(copy), 2, std::to_string(firstArchitecture));
    texts.insert(older, std::move(copy));
  }
  for (std::string &text : texts)
    if (getArchitecture(text) >= firstArchitecture)
      text.insert(text.find(mark), "griddepcontrol.wait; ");
}
