// usage: gems-assemble PTXAS ARCHITECTURE CACHE OUTPUT
// Writes the file of machine code that libgems embeds.
#include "assemble/Assembler.h"
#include "cuda/Images.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <future>
#include <iostream>

#include <zstd.h>

using namespace gems::runtime::cuda;

/// Loading a kernel decompresses about half of its frame.
constexpr size_t UsualFrameBytes = size_t{768} * 1024;
constexpr int CompressionLevel = 16;

namespace {
struct Cubin {
  const SameKernels *Group;
  std::string Name, Bytes;
};

struct Frame {
  std::vector<const Cubin *> Members;
  std::string Bytes;
};
} // namespace

template <typename Item, typename Work>
static void forEachInParallel(std::vector<Item> &Items, Work Do) {
  std::atomic<size_t> Next = 0;
  std::vector<std::future<void>> Workers(
      std::max(std::thread::hardware_concurrency(), 1U));
  for (std::future<void> &Worker : Workers)
    Worker = std::async(std::launch::async, [&] {
      for (size_t I; (I = Next++) < Items.size();)
        Do(Items[I]);
    });
  for (std::future<void> &Worker : Workers)
    Worker.get();
}

/// Those that a GPU of the architecture runs, with like ones side by side.
static std::vector<Cubin> assemble(const Assembler &Tool,
                                   const std::vector<SameKernels> &Groups,
                                   int64_t Architecture) {
  // All GPUs of these have fast f64.
  const bool IsFast =
      Architecture == 80 || Architecture == 90 || Architecture == 100;
  std::vector<Cubin> Cubins;
  for (const SameKernels &Group : Groups)
    if (Group.ServesFastF64 || !IsFast)
      Cubins.push_back({&Group, Group.name(), {}});
  forEachInParallel(Cubins, [&](Cubin &One) {
    const std::string Texts = One.Group->texts();
    if (const char *Text = chooseText(Texts, Architecture);
        targetOf(Text) <= Architecture)
      One.Bytes = Tool.assemble(Text, Architecture).Cubin;
  });
  Cubins.erase(
      std::remove_if(Cubins.begin(), Cubins.end(),
                     [](const Cubin &One) { return One.Bytes.empty(); }),
      Cubins.end());
  // A name ends in the kernel's rule and role.
  std::stable_sort(Cubins.begin(), Cubins.end(), [](auto &A, auto &B) {
    return std::lexicographical_compare(A.Name.rbegin(), A.Name.rend(),
                                        B.Name.rbegin(), B.Name.rend());
  });
  return Cubins;
}

static std::vector<Frame> compress(const std::vector<Cubin> &Cubins) {
  std::vector<Frame> Frames;
  for (const Cubin &One : Cubins) {
    if (Frames.empty() ||
        Frames.back().Bytes.size() + One.Bytes.size() > UsualFrameBytes)
      Frames.emplace_back();
    Frames.back().Members.push_back(&One);
    Frames.back().Bytes += One.Bytes;
  }
  forEachInParallel(Frames, [](Frame &One) {
    std::string Packed(ZSTD_compressBound(One.Bytes.size()), '\0');
    Packed.resize(ZSTD_compress(Packed.data(), Packed.size(), One.Bytes.data(),
                                One.Bytes.size(), CompressionLevel));
    One.Bytes = std::move(Packed);
  });
  return Frames;
}

static void write(const Assembler &Tool, int64_t Architecture,
                  const char *Path) {
  const std::vector<SameKernels> Groups = listBuiltinKernels();
  const std::vector<Cubin> Cubins = assemble(Tool, Groups, Architecture);
  std::vector<CodeRecord> Records;
  std::string Bytes;
  auto Append = [&](const std::string &More) {
    Bytes += More;
    return static_cast<int64_t>(Bytes.size() - More.size());
  };
  for (const Frame &One : compress(Cubins)) {
    CodeRecord Record{};
    Record.Frame = Append(One.Bytes);
    Record.FrameBytes = static_cast<int64_t>(One.Bytes.size());
    for (const Cubin *Member : One.Members) {
      Record.Name = Append(Member->Name + '\0');
      Record.Start = Record.End;
      Record.End += static_cast<int64_t>(Member->Bytes.size());
      for (const gems_kernel *Kernel : Member->Group->Kernels) {
        Record.Key = CodeRecord::keyOf(*Kernel);
        Records.push_back(Record);
      }
    }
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
