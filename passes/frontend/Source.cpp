#include "passes/frontend/Source.h"

#include "passes/frontend/Nesting.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

LogicalResult gems::checkNesting(const llvm::SourceMgr &sources,
                                 MLIRContext *context) {
  const llvm::MemoryBuffer &file =
      *sources.getMemoryBuffer(sources.getMainFileID());
  const std::optional<Excess> excess =
      isBytecode(file) ? std::nullopt : findExcessNesting(file.getBuffer());
  if (!excess)
    return success();
  auto [line, column] =
      sources.getLineAndColumn(SMLoc::getFromPointer(excess->place.begin()));
  return emitError(
      FileLineColLoc::get(context, file.getBufferIdentifier(), line, column),
      excess->message);
}

OwningOpRef<ModuleOp> gems::readSource(StringRef path, llvm::SourceMgr &sources,
                                       const ParserConfig &config) {
  MLIRContext *context = config.getContext();
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file) {
    emitError(UnknownLoc::get(context), "could not open input file ")
        << path << ": " << file.getError().message();
    return {};
  }
  sources.AddNewSourceBuffer(std::move(*file), {});
  if (failed(checkNesting(sources, context)))
    return {};
  return parseSourceFile<ModuleOp>(sources, config);
}
