// Reads a tuning table.
#ifndef GEMS_PASSES_SELECT_TABLE_H
#define GEMS_PASSES_SELECT_TABLE_H

#include "dialect/Gems.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/SourceMgr.h"

namespace gems {

/// The gems.rule ops of a file, or with no `path` the built-in ones. Null after
/// a diagnostic.
mlir::OwningOpRef<mlir::ModuleOp> readTable(llvm::StringRef path,
                                            mlir::MLIRContext *context);

/// The same without the built-in rules that the file may ask for. Adds the file
/// to `sources`, which must be empty.
mlir::OwningOpRef<mlir::ModuleOp> readOwnRules(llvm::StringRef path,
                                               llvm::SourceMgr &sources,
                                               mlir::MLIRContext *context);

/// Whether the rule is for ops of this name, given their type and shape.
bool isForOp(RuleOp rule, mlir::Operation *op);

/// Bytes of a text, without the one at `end`.
struct Span {
  size_t begin, end;
};

/// Where the attributes that follow the token `after` stand in the text of a
/// valid table: the parser keeps no place for an attribute.
llvm::SmallVector<Span> findAttributes(llvm::StringRef text,
                                       llvm::StringRef after);

} // namespace gems

#endif
