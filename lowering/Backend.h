// LLVM's optimiser and code generators, set up for gems' targets.
#ifndef GEMS_LOWERING_BACKEND_H
#define GEMS_LOWERING_BACKEND_H

#include "llvm/IR/Module.h"

#include <string>

namespace gems {

/// The oldest GPU architecture, which the PTX is written for.
constexpr int oldestArchitecture = 80;
constexpr llvm::StringLiteral hostTriple = "x86_64-unknown-linux-gnu";

void optimizeKernel(llvm::Module &kernel);
/// A text for each architecture that has its own, the newest first.
llvm::SmallVector<std::string> emitPtx(llvm::Module &kernel);

/// Gives the module the host's triple and data layout.
void targetHost(llvm::Module &module);
void optimizeHost(llvm::Module &module);
/// Position-independent.
std::string emitHostObject(llvm::Module &module);

} // namespace gems

#endif
