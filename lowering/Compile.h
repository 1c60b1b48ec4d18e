// From the LLVM and NVVM dialects to text and machine code.
#ifndef GEMS_LOWERING_COMPILE_H
#define GEMS_LOWERING_COMPILE_H

#include "gems/module.h"

#include "mlir/IR/BuiltinOps.h"

namespace gems {

enum class Format : uint8_t {
  /// Each kernel's PTX, one after another.
  Ptx,
  /// The optimised LLVM IR of each kernel for the GPU, then of the object.
  Llvm,
  Object
};

struct CompileOptions {
  gems_target target = GEMS_TARGET_CUDA;
  Format format = Format::Object;
  std::string symbol = GEMS_MODULE_SYMBOL;
  /// Whether the PTX says which line of the source each instruction is from.
  bool lineInfo = false;
};

void registerTranslations(mlir::DialectRegistry &registry);

/// Takes the result of gems-to-nvvm, and erases its kernels.
mlir::FailureOr<std::string> compile(mlir::ModuleOp module,
                                     const CompileOptions &options);

} // namespace gems

#endif
