// usage: gems-assemble PTXAS ARCHITECTURE CACHE OUTPUT
// Writes the file of machine code that libgems embeds.
#include "assemble/Assembler.h"
#include "cuda/Images.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <future>
#include <iostream>

using namespace gems::runtime::cuda;

/// Empty for a kernel that the architecture can't run.
static std::string assemble(const Assembler &Tool, const SameKernels &Group,
                            int64_t Architecture) {
  const std::string Texts = Group.texts();
  const char *Text = chooseText(Texts, Architecture);
  return targetOf(Text) > Architecture
             ? ""
             : Tool.assemble(Text, Architecture).Frame;
}

static void write(const Assembler &Tool, int64_t Architecture,
                  const char *Path) {
  const std::vector<SameKernels> Groups = listBuiltinKernels();
  std::vector<std::string> Frames(Groups.size());
  std::atomic<size_t> Next = 0;
  std::vector<std::future<void>> Workers(
      std::max(std::thread::hardware_concurrency(), 1U));
  for (std::future<void> &Worker : Workers)
    Worker = std::async(std::launch::async, [&] {
      for (size_t I; (I = Next++) < Groups.size();)
        Frames[I] = assemble(Tool, Groups[I], Architecture);
    });
  for (std::future<void> &Worker : Workers)
    Worker.get();

  std::vector<CodeRecord> Records;
  std::string Bytes;
  for (size_t I = 0; I < Groups.size(); ++I) {
    if (Frames[I].empty())
      continue;
    const auto Name = static_cast<int64_t>(Bytes.size());
    Bytes += Groups[I].name() + '\0';
    for (const gems_kernel *Kernel : Groups[I].Kernels)
      Records.push_back({CodeRecord::keyOf(*Kernel), Name,
                         static_cast<int64_t>(Bytes.size()),
                         static_cast<int64_t>(Frames[I].size())});
    Bytes += Frames[I];
  }
  std::sort(Records.begin(), Records.end(),
            [](auto &A, auto &B) { return A.Key < B.Key; });

  const CodeHeader Header{Architecture, Tool.oldestDriver(),
                          static_cast<int64_t>(Records.size())};
  std::ofstream File;
  File.exceptions(std::ios::failbit | std::ios::badbit);
  File.open(Path);
  File.write(reinterpret_cast<const char *>(&Header), sizeof Header);
  File.write(reinterpret_cast<const char *>(Records.data()),
             Header.RecordCount * int64_t{sizeof(CodeRecord)});
  File << Bytes << std::flush;
}

int main(int Count, char **Arguments) try {
  if (Count != 5)
    throw std::invalid_argument("takes PTXAS ARCHITECTURE CACHE OUTPUT");
  write(Assembler(Arguments[1], Arguments[3]), std::stol(Arguments[2]),
        Arguments[4]);
} catch (const std::exception &Cause) {
  std::cerr << "gems-assemble: " << Cause.what() << "\n";
  return 1;
}
