// Runs gems' passes on MLIR text.
#include "lowering/Lowering.h"
#include "passes/frontend/Source.h"

#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

static LogicalResult checkNesting(const llvm::MemoryBuffer &input) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(input), {});
  const SourceMgrDiagnosticHandler handler(sources, &context);
  return gems::checkNesting(sources, &context);
}

static LogicalResult report(const std::string &error) {
  llvm::errs() << error << "\n";
  return failure();
}

/// The input may be a pipe, so it is read once, for the check and the parser.
static LogicalResult run(StringRef from, StringRef to,
                         DialectRegistry &registry,
                         const MlirOptMainConfig &config) {
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> input = openInputFile(from, &error);
  if (!input)
    return report(error);
  if (failed(checkNesting(*input)))
    return failure();
  const auto output = openOutputFile(to, &error);
  if (!output)
    return report(error);
  if (failed(MlirOptMain(output->os(), std::move(input), registry, config)))
    return failure();
  output->keep();
  return success();
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  gems::registerDialects(registry);
  gems::registerPasses();
  gems::registerLowering();
  registerTransformsPasses();
  const auto [from, to] = registerAndParseCLIOptions(
      argc, argv, "Runs the passes of gems\n", registry);
  const MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, from, to, registry));
  const llvm::InitLLVM initialization(argc, argv);
  return asMainReturnCode(run(from, to, registry, config));
}
