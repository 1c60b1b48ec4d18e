#include "passes/frontend/Source.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

/// MLIR's parser recurses at each bracket, with no limit but the stack.
constexpr size_t mostDepth = 500;

/// The first bracket that lies too deep; null if there is none.
static const char *findTooDeep(StringRef text) {
  std::string open;
  for (size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (text.substr(at).starts_with("//")) {
      at = std::min(text.find('\n', at), text.size());
    } else if (text.substr(at).starts_with("->") ||
               text.substr(at).starts_with("<=")) {
      ++at;
    } else if (next == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at)
        at += text[at] == '\\';
    } else if (const size_t kind = StringRef("([{<").find(next);
               kind != StringRef::npos) {
      open.push_back(")]}>"[kind]);
      if (open.size() > mostDepth)
        return text.data() + at;
    } else if (!open.empty() && next == open.back()) {
      open.pop_back();
    }
  }
  return nullptr;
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
  const char *deep =
      isBytecode(**file) ? nullptr : findTooDeep((*file)->getBuffer());
  sources.AddNewSourceBuffer(std::move(*file), {});
  if (!deep)
    return parseSourceFile<ModuleOp>(sources, config);
  auto [line, column] = sources.getLineAndColumn(SMLoc::getFromPointer(deep));
  emitError(FileLineColLoc::get(context, path, line, column),
            "brackets are nested more than ")
      << mostDepth << " deep";
  return {};
}
