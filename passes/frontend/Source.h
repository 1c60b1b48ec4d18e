// Reads the MLIR files that users give.
#ifndef GEMS_PASSES_FRONTEND_SOURCE_H
#define GEMS_PASSES_FRONTEND_SOURCE_H

#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/SourceMgr.h"

namespace gems {

/// Reports a main file that is nested too deeply for MLIR to parse.
mlir::LogicalResult checkNesting(const llvm::SourceMgr &sources,
                                 mlir::MLIRContext *context);

/// Adds the file to `sources`, which must be empty. Null after a diagnostic.
mlir::OwningOpRef<mlir::ModuleOp> readSource(llvm::StringRef path,
                                             llvm::SourceMgr &sources,
                                             const mlir::ParserConfig &config);

} // namespace gems

#endif
