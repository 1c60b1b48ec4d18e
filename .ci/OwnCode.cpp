// A plugin for clang-tidy, which keeps it out of the system headers.
//
// clang-tidy matches nothing there. But the first check that asks for a node's
// parent makes it index all of them, and for MLIR that takes 5 s a file.
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using namespace clang;

namespace {
struct NarrowScope : ASTConsumer {
  void HandleTranslationUnit(ASTContext &context) override {
    std::vector<Decl *> own;
    for (Decl *declaration : context.getTranslationUnitDecl()->decls())
      if (const SourceLocation place = declaration->getLocation();
          place.isValid() &&
          !context.getSourceManager().isInSystemHeader(place))
        own.push_back(declaration);
    context.setTraversalScope(own);
  }
};

struct OwnCode : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &,
                                                 StringRef) override {
    return std::make_unique<NarrowScope>();
  }
  bool ParseArgs(const CompilerInstance &,
                 const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

const FrontendPluginRegistry::Add<OwnCode> registration("own-code", "");
} // namespace
