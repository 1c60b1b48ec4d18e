// The passes from the GPU dialect to the LLVM and NVVM dialects.
#ifndef GEMS_LOWERING_LOWERING_H
#define GEMS_LOWERING_LOWERING_H

#include "passes/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace gems {

#define GEN_PASS_DECL
#include "gems/Lowering.h.inc"

/// On an entry's `run`, beside `entryName`: its `label`, three numbers for each
/// of its `parameters` as in gems_parameter, and the modules of its `kernels`.
constexpr llvm::StringLiteral interfaceName = "gems.interface";

/// What follows an entry's label in the names of its parts.
constexpr llvm::StringLiteral acceptsSuffix = ".accepts";
constexpr llvm::StringLiteral workspaceSuffix = ".workspace";
constexpr llvm::StringLiteral runSuffix = ".run";
constexpr llvm::StringLiteral sizeResultsSuffix = ".size_results";
constexpr llvm::StringLiteral kernelsSuffix = ".kernels";

/// The global that stands for a block's shared memory.
constexpr llvm::StringLiteral sharedMemoryName = "gems_shared";

/// From the public ops to the LLVM and NVVM dialects. `table` may be empty.
void buildNvvmPipeline(mlir::OpPassManager &manager, const std::string &table);

/// Registers every dialect that the input or a pass may use.
void registerDialects(mlir::DialectRegistry &registry);

/// Registers the passes and the pipeline gems-to-nvvm.
void registerLowering();

} // namespace gems

#endif
