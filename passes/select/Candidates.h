// What gems-tune asks the compiler, as the JSON that docs/tuning.md describes.
#ifndef GEMS_PASSES_SELECT_CANDIDATES_H
#define GEMS_PASSES_SELECT_CANDIDATES_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/SourceMgr.h"

namespace gems {

/// The rules that a table's file spells out, each with its strategy's
/// neighbours. Adds the file to `sources`, which must be empty.
mlir::FailureOr<std::string> listRules(llvm::StringRef path,
                                       llvm::SourceMgr &sources,
                                       mlir::MLIRContext *context);

/// What the strategies propose for each op of a user's functions.
mlir::FailureOr<std::string> listProposals(mlir::ModuleOp module);

} // namespace gems

#endif
