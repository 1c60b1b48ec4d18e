// Compiles functions of gems, linalg and tensor ops into a module for the
// runtime.
#include "lowering/Compile.h"
#include "lowering/Explain.h"
#include "lowering/Lowering.h"
#include "passes/frontend/Source.h"
#include "passes/select/Candidates.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/SourceMgr.h"

namespace cl = llvm::cl;
using llvm::Error;
using llvm::StringRef;

namespace {
enum class Emit : uint8_t { Ptx, Llvm, Object, Module, Rules, Proposals };

struct Flags {
  cl::OptionCategory category{"gems-compile"};
  cl::opt<std::string> input{cl::Positional, cl::Required,
                             cl::desc("<input.mlir>"), cl::cat(category)};
  cl::opt<std::string> output{
      "o", cl::init("-"), cl::value_desc("file"),
      cl::desc("Where to write; text may go to standard output"),
      cl::cat(category)};
  cl::opt<Emit> emit{
      "emit", cl::init(Emit::Module), cl::desc("What to write"),
      cl::cat(category),
      cl::values(
          clEnumValN(Emit::Module, "module",
                     "A shared object that the runtime loads (default)"),
          clEnumValN(Emit::Object, "object", "The same as an object file"),
          clEnumValN(Emit::Llvm, "llvm",
                     "The LLVM IR of the kernels and the host code"),
          clEnumValN(Emit::Ptx, "ptx", "The PTX of each kernel"),
          clEnumValN(
              Emit::Rules, "rules",
              "Of a tuning table: its rules and their neighbours, as JSON"),
          clEnumValN(Emit::Proposals, "proposals",
                     "The strategies worth timing on each op, as JSON"))};
  cl::opt<gems_target> target{
      "target", cl::init(GEMS_TARGET_CUDA), cl::desc("The device"),
      cl::cat(category),
      cl::values(
          clEnumValN(GEMS_TARGET_CUDA, "cuda", "GPUs from sm_80 on (default)"),
          clEnumValN(GEMS_TARGET_CPU, "cpu", "The emulator"))};
  cl::opt<std::string> table{
      "table", cl::value_desc("file"),
      cl::desc("Tuning rules in place of the built-in table"),
      cl::cat(category)};
  cl::opt<std::string> symbol{
      "symbol", cl::init(GEMS_MODULE_SYMBOL), cl::value_desc("name"),
      cl::desc("The descriptor's name in an object file"), cl::cat(category)};
  cl::opt<bool> explain{
      "explain",
      cl::desc("Print each op's class and strategy, and each kernel's launch"),
      cl::cat(category)};
  cl::opt<bool> lineInfo{
      "line-info", cl::desc("Record source lines in the PTX, for profilers"),
      cl::cat(category)};

  /// --explain needs no output.
  bool compiles() const { return !explain || output.getNumOccurrences() > 0; }
};
} // namespace

/// Leaves an existing file as it is on failure.
static Error write(StringRef path, StringRef bytes) {
  return llvm::writeToOutput(path, [&](llvm::raw_ostream &stream) {
    stream << bytes;
    return Error::success();
  });
}

static Error writeSharedObject(StringRef path, StringRef object) {
  const llvm::ErrorOr<std::string> linker = llvm::sys::findProgramByName("cc");
  if (!linker)
    return llvm::createStringError(
        "--emit=module links with cc, which is not on the PATH");
  llvm::SmallString<128> unlinked, linked;
  std::error_code code =
      llvm::sys::fs::createTemporaryFile("gems", "o", unlinked);
  if (!code)
    code = llvm::sys::fs::createTemporaryFile("gems", "so", linked);
  const llvm::FileRemover removeUnlinked(unlinked), removeLinked(linked);
  if (code)
    return llvm::createStringError(code, "cannot make a temporary file: " +
                                             code.message());
  if (Error error = write(unlinked, object))
    return error;
  if (llvm::sys::ExecuteAndWait(
          *linker, {*linker, "-shared", "-s", unlinked, "-o", linked}) != 0)
    return llvm::createStringError("cc could not link the module");
  const auto bytes = llvm::MemoryBuffer::getFile(linked);
  if (!bytes)
    return llvm::createFileError(linked, bytes.getError());
  const StringRef image = (*bytes)->getBuffer();
  const gems_module_seal seal{gems_seal_hash(image.data(), image.size()),
                              GEMS_SEAL_MAGIC};
  return write(path, (image + StringRef(reinterpret_cast<const char *>(&seal),
                                        sizeof seal))
                         .str());
}

static Error checkFlags(const Flags &flags) {
  if (flags.emit == Emit::Ptx && flags.target == GEMS_TARGET_CPU)
    return llvm::createStringError("--emit=ptx needs --target=cuda");
  if ((flags.emit == Emit::Module || flags.emit == Emit::Object) &&
      flags.output == "-" && flags.compiles())
    return llvm::createStringError(
        "a module or an object needs a file: give -o");
  if (flags.lineInfo && flags.target == GEMS_TARGET_CPU)
    return llvm::createStringError("--line-info needs --target=cuda");
  if ((flags.emit == Emit::Rules || flags.emit == Emit::Proposals) &&
      (flags.explain || !flags.table.empty()))
    return llvm::createStringError(
        "--emit=rules and --emit=proposals take no --explain or --table");
  if (llvm::sys::fs::equivalent(flags.input, flags.output))
    return llvm::createStringError("-o would overwrite the input");
  if (flags.emit == Emit::Module && flags.symbol != GEMS_MODULE_SYMBOL)
    return llvm::createStringError("--symbol needs --emit=object");
  if (flags.symbol.empty())
    return llvm::createStringError("--symbol needs a name");
  return Error::success();
}

/// The body of a named linalg op comes from no line, so it takes that op's.
static void completeLocations(mlir::ModuleOp module) {
  module.getBody()->walk<mlir::WalkOrder::PreOrder>([](mlir::Operation *op) {
    if (llvm::isa<mlir::UnknownLoc>(op->getLoc()))
      op->setLoc(op->getParentOp()->getLoc());
  });
}

/// Reports its own errors.
static mlir::FailureOr<std::string> compileInput(const Flags &flags) {
  mlir::DialectRegistry registry;
  gems::registerDialects(registry);
  gems::registerTranslations(registry);
  mlir::MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  const mlir::SourceMgrDiagnosticHandler handler(sources, &context);
  if (flags.emit == Emit::Rules)
    return gems::listRules(flags.input, sources, &context);
  const auto module = gems::readSource(
      flags.input, sources,
      mlir::ParserConfig(&context, /*verifyAfterParse=*/false));
  if (!module)
    return mlir::failure();
  completeLocations(*module);
  if (failed(mlir::verify(*module)))
    return mlir::failure();
  if (flags.emit == Emit::Proposals)
    return gems::listProposals(*module);
  if (flags.explain &&
      failed(gems::explain(*module, flags.table, llvm::outs())))
    return mlir::failure();
  if (!flags.compiles())
    return std::string();
  mlir::PassManager passes(&context);
  gems::buildNvvmPipeline(passes, flags.table);
  passes.enableVerifier(false);
  if (failed(passes.run(*module)) || failed(mlir::verify(*module)))
    return mlir::failure();
  const gems::Format format = flags.emit == Emit::Ptx    ? gems::Format::Ptx
                              : flags.emit == Emit::Llvm ? gems::Format::Llvm
                                                         : gems::Format::Object;
  return gems::compile(*module,
                       {flags.target, format, flags.symbol, flags.lineInfo});
}

int main(int argc, char **argv) {
  const llvm::InitLLVM initialization(argc, argv);
  llvm::setBugReportMsg(
      "This is a bug in gems. Please report it, with the input file.\n");
  Flags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::SetVersionPrinter(
      [](llvm::raw_ostream &stream) { stream << GEMS_VERSION "\n"; });
  cl::ParseCommandLineOptions(argc, argv, "Compiles gems ops into a module\n");
  const llvm::ExitOnError check("gems-compile: ");
  check(checkFlags(flags));
  const mlir::FailureOr<std::string> bytes = compileInput(flags);
  if (failed(bytes))
    return 1;
  if (flags.compiles())
    check(flags.emit == Emit::Module ? writeSharedObject(flags.output, *bytes)
                                     : write(flags.output, *bytes));
}
