// The passes from the public ops to the GPU dialect.
#ifndef GEMS_PASSES_PASSES_H
#define GEMS_PASSES_PASSES_H

#include "dialect/Gems.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassOptions.h"

namespace gems {

#define GEN_PASS_DECL
#include "gems/Passes.h.inc"

/// On a function that is an entry: its `name`, `description` and
/// `priority`, as in the module interface. Its symbol is the label.
constexpr llvm::StringLiteral entryName = "gems.entry";
/// On a function: the name that callers use, if several symbols share it.
constexpr llvm::StringLiteral overloadName = "gems.name";
/// On an entry: for each svd or cumprod, the label of the rule that it took.
constexpr llvm::StringLiteral rulesName = "gems.rules";
/// On an argument that the entry writes.
constexpr llvm::StringLiteral writtenName = "gems.written";

struct PipelineOptions : mlir::PassPipelineOptions<PipelineOptions> {
  Option<std::string> table{*this, "table",
                            llvm::cl::desc("A file of tuning rules")};
};

/// From a user's functions to entries whose ops have a strategy. Running it
/// again changes nothing. `table` may be empty.
void buildSelectionPipeline(mlir::OpPassManager &manager,
                            const std::string &table);

/// From the public ops to outlined kernels. `table` may be empty.
void buildGpuPipeline(mlir::OpPassManager &manager, const std::string &table);

/// Registers the passes, and the pipelines gems-bufferize and gems-to-gpu.
void registerPasses();

} // namespace gems

#endif
