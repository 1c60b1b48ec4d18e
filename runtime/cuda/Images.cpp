#include "cuda/Images.h"

#include "support/Failure.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include <zstd.h>

namespace gems::runtime::cuda {

/// All of the contents, or at least the `Wanted` first bytes.
static std::string decompress(const void *Frame, int64_t Bytes,
                              const char *Name, size_t Wanted = SIZE_MAX) {
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> Decoder(
      ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!Decoder)
    throw std::bad_alloc();
  ZSTD_inBuffer In{Frame, static_cast<size_t>(Bytes), 0};
  std::string Text;
  for (ZSTD_outBuffer Out{nullptr, 0, 0};;) {
    Text.resize(Out.pos + ZSTD_DStreamOutSize());
    Out = {Text.data(), Text.size(), Out.pos};
    size_t Left = ZSTD_decompressStream(Decoder.get(), &Out, &In);
    if (Left == 0 || (!ZSTD_isError(Left) && Out.pos >= Wanted)) {
      Text.resize(Out.pos);
      return Text;
    }
    if (ZSTD_isError(Left) || (In.pos == In.size && Out.pos < Out.size))
      fail(GEMS_BAD_MODULE, "the image of kernel ", Name, " is damaged: ",
           ZSTD_isError(Left) ? ZSTD_getErrorName(Left) : "it is cut short");
  }
}

std::string replaceAll(const std::string &Text, const std::string &Old,
                       const std::string &New) {
  std::string Result;
  size_t Done = 0;
  for (size_t At; (At = Text.find(Old, Done)) != std::string::npos;
       Done = At + Old.size())
    Result.append(Text, Done, At - Done).append(New);
  return Result.append(Text, Done);
}

std::string readTexts(const gems_kernel &Kernel) {
  return replaceAll(decompress(Kernel.image, Kernel.image_bytes, Kernel.name),
                    {GEMS_NAME_MARK}, Kernel.name);
}

int64_t targetOf(const char *Text) {
  constexpr const char *Directive = ".target sm_";
  const char *Target = std::strstr(Text, Directive);
  return Target ? std::strtol(Target + std::strlen(Directive), nullptr, 10) : 0;
}

const char *chooseText(const std::string &Texts, int64_t Architecture) {
  for (const char *Text = Texts.c_str();;) {
    const char *Next = Text + std::strlen(Text) + 1;
    if (Next >= Texts.c_str() + Texts.size() || targetOf(Text) <= Architecture)
      return Text;
    Text = Next;
  }
}

std::optional<MachineCode> findMachineCode(std::string_view File,
                                           const gems_kernel &Kernel,
                                           int64_t Architecture, int Driver) {
  const auto *Header = reinterpret_cast<const CodeHeader *>(File.data());
  if (File.empty() || Header->Architecture != Architecture ||
      Header->OldestDriver > Driver)
    return std::nullopt;
  const auto *First = reinterpret_cast<const CodeRecord *>(Header + 1);
  const CodeRecord *End = First + Header->RecordCount;
  const uint64_t Key = CodeRecord::keyOf(Kernel);
  const CodeRecord *Found = std::partition_point(
      First, End, [&](const CodeRecord &Next) { return Next.Key < Key; });
  if (Found == End || Found->Key != Key)
    return std::nullopt;
  const char *Bytes = reinterpret_cast<const char *>(End);
  return MachineCode{Bytes + Found->Name,
                     decompress(Bytes + Found->Frame, Found->FrameBytes,
                                Kernel.name, Found->End)
                         .substr(Found->Start, Found->End - Found->Start)};
}

} // namespace gems::runtime::cuda
