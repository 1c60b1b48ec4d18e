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
/// On a function or an entry: the GPUs that it is for, if not all.
constexpr llvm::StringLiteral targetName = "gems.target";
/// On an entry: for each tuned op, the label of the rule that it took.
constexpr llvm::StringLiteral rulesName = "gems.rules";
/// On an argument that the entry writes.
constexpr llvm::StringLiteral writtenName = "gems.written";

TargetAttr getTarget(mlir::func::FuncOp function);

/// Each attaches the interfaces of one family's ops and strategies.
void attachDenseModels(mlir::MLIRContext &context);
void attachFirstOfModel(mlir::MLIRContext &context);
void attachScanModels(mlir::MLIRContext &context);
void attachSvdModels(mlir::MLIRContext &context);
/// Has them all attached.
void registerModels(mlir::DialectRegistry &registry);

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
