// LLVM's optimiser and code generators, set up for gems' targets.
#ifndef GEMS_LOWERING_BACKEND_H
#define GEMS_LOWERING_BACKEND_H

#include "llvm/IR/Module.h"

#include <string>

namespace gems {

constexpr llvm::StringLiteral hostTriple = "x86_64-unknown-linux-gnu";

/// `architecture` is one of those of a #gems.target.
void optimizeKernel(llvm::Module &kernel, int architecture);
/// Leaves the kernel fit for no other architecture.
/// With `isExact` the text may use what later architectures lack, as sm_90a
/// does.
std::string emitPtx(llvm::Module &kernel, int architecture, bool isExact);

/// Gives the module the host's triple and data layout.
void targetHost(llvm::Module &module);
/// Optimises for size, which suits code that only launches kernels.
void shrinkHost(llvm::Module &module);
void optimizeHost(llvm::Module &module);
/// Position-independent.
std::string emitHostObject(llvm::Module &module);

} // namespace gems

#endif
