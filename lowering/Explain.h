// Says what the compiler makes of a file.
#ifndef GEMS_LOWERING_EXPLAIN_H
#define GEMS_LOWERING_EXPLAIN_H

#include "mlir/IR/BuiltinOps.h"

namespace gems {

/// Lowers a copy of `source`, and prints each entry: its ops' classes and
/// strategies, its kernels and its workspace. `table` may be empty.
mlir::LogicalResult explain(mlir::ModuleOp source, const std::string &table,
                            llvm::raw_ostream &stream);

} // namespace gems

#endif
