#include "assemble/Assembler.h"

#include "cuda/Images.h"
#include "support/Device.h"
#include "support/Failure.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>

#include <unistd.h>

namespace gems::runtime::cuda {

static uint64_t hashOf(const std::string &Text) {
  return gems_seal_hash(Text.data(), Text.size());
}

std::string SameKernels::name() const {
  std::istringstream Words(Kernels.front()->name);
  std::string Common;
  for (std::string Word; std::getline(Words, Word, '_');)
    if (std::all_of(Kernels.begin(), Kernels.end(), [&](auto *Kernel) {
          return concat("_", Kernel->name, "_").find("_" + Word + "_") !=
                 std::string::npos;
        }))
      Common += (Common.empty() ? "" : "_") + Word;
  return Common;
}

std::string SameKernels::texts() const {
  return replaceAll(readTexts(*Kernels.front()), Kernels.front()->name, name());
}

std::vector<SameKernels> listBuiltinKernels() {
  std::vector<SameKernels> Found;
  std::map<std::pair<const void *, std::string>, size_t> Seen;
  std::map<uint64_t, size_t> Places;
  for (const auto *Module = gems_builtin_modules; *Module; ++Module)
    for (int64_t I = 0; I < (*Module)->entry_count; ++I) {
      const gems_entry &Entry = (*Module)->entries[I];
      for (int64_t J = 0; J < Entry.kernel_count; ++J) {
        const gems_kernel &Kernel = Entry.kernels[J];
        auto [Known, IsUnseen] = Seen.try_emplace({Kernel.image, Kernel.name});
        if (IsUnseen) {
          auto [Place, IsNew] = Places.emplace(
              hashOf(replaceAll(readTexts(Kernel), Kernel.name, "")),
              Found.size());
          if (IsNew)
            Found.push_back({{}, &Entry});
          Known->second = Place->second;
          Found[Known->second].Kernels.push_back(&Kernel);
        }
        if (!std::strstr(Entry.description, "f64 = slow"))
          Found[Known->second].ServesFastF64 = true;
      }
    }
  return Found;
}

/// For the shell.
static std::string quote(const std::string &Word) {
  return "'" + replaceAll(Word, "'", "'\\''") + "'";
}

/// Returns all that the command prints.
static std::string run(const std::string &Command) {
  // NOLINTNEXTLINE(bugprone-command-processor): the build chose the command.
  FILE *Pipe = popen((Command + " 2>&1").c_str(), "r");
  std::string Printed;
  for (char Line[256]; Pipe && std::fgets(Line, sizeof Line, Pipe);)
    Printed += Line;
  if (!Pipe || pclose(Pipe) != 0)
    throw std::runtime_error(Command + " failed:\n" + Printed);
  return Printed;
}

static std::string readFile(const std::string &Path) {
  std::ostringstream Bytes;
  Bytes << std::ifstream(Path).rdbuf();
  return Bytes.str();
}

static void writeFile(const std::string &Path, const std::string &Bytes) {
  if (!(std::ofstream(Path) << Bytes << std::flush))
    throw std::runtime_error("can't write " + Path);
}

Assembler::Assembler(std::string Ptxas, std::string Folder)
    : Ptxas(std::move(Ptxas)), Folder(std::move(Folder)),
      Version(run(quote(this->Ptxas) + " --version")) {}

int64_t Assembler::oldestDriver() const {
  constexpr const char *Before = "release ";
  return 1000 *
         std::stol(Version.substr(Version.find(Before) + std::strlen(Before)));
}

Assembled Assembler::assemble(const std::string &Text,
                              int64_t Architecture) const {
  std::string Gpu = concat("sm_", Architecture);
  if (Text.find(".target " + Gpu + "a") != std::string::npos)
    Gpu += "a";
  // It holds the report, a NUL and the cubin.
  const std::string Path =
      concat(Folder, "/", Gpu, "-", hashOf(Version + Text), ".kept");
  std::string Kept = readFile(Path);
  if (Kept.empty()) {
    std::string Draft = Path + "-XXXXXX";
    close(mkstemp(Draft.data()));
    const std::string Cubin = Draft + ".cubin";
    writeFile(Draft, Text);
    Kept = run(concat(quote(Ptxas), " -v -arch=", Gpu, " -o ", quote(Cubin),
                      " ", quote(Draft)));
    Kept += '\0' + readFile(Cubin);
    std::remove(Cubin.c_str());
    writeFile(Draft, Kept);
    std::rename(Draft.c_str(), Path.c_str());
  }
  const size_t End = Kept.find('\0');
  return {Kept.substr(End + 1), Kept.substr(0, End)};
}

} // namespace gems::runtime::cuda
