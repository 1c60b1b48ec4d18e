// Reads a tuning table.
#ifndef GEMS_PASSES_SELECT_TABLE_H
#define GEMS_PASSES_SELECT_TABLE_H

#include "mlir/IR/BuiltinOps.h"

namespace gems {

/// The gems.rule ops of a file, or with no `path` the built-in ones. Null after
/// a diagnostic.
mlir::OwningOpRef<mlir::ModuleOp> readTable(llvm::StringRef path,
                                            mlir::MLIRContext *context);

} // namespace gems

#endif
