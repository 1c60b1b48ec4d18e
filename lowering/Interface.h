// What the runtime learns of an entry without running its code.
#ifndef GEMS_LOWERING_INTERFACE_H
#define GEMS_LOWERING_INTERFACE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace gems {

/// The modules of the kernels that an entry launches, each once.
llvm::SmallVector<mlir::Attribute> getKernels(mlir::func::FuncOp entry);

/// The value of `interfaceName`. It reports an entry that can have none.
llvm::FailureOr<mlir::DictionaryAttr> getInterface(mlir::func::FuncOp entry);

} // namespace gems

#endif
