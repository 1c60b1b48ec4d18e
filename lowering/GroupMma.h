// The products of four warps, which only sm_90a has.
#ifndef GEMS_LOWERING_GROUPMMA_H
#define GEMS_LOWERING_GROUPMMA_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/IR/Module.h"

namespace gems {

constexpr int groupMmaArchitecture = 90;

/// To the NVVM dialect. gems.has_group_mma stays an open question.
void lowerGroupMma(mlir::gpu::GPUModuleOp module);

bool asksForGroupMma(const llvm::Module &kernel);
/// Removes the code that the answer rules out.
void answerGroupMma(llvm::Module &kernel, bool isAvailable);

} // namespace gems

#endif
