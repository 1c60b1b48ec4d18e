// The forms in which a kernel is stored: PTX in its module, and for a built-in
// one perhaps machine code beside that.
#ifndef GEMS_RUNTIME_CUDA_IMAGES_H
#define GEMS_RUNTIME_CUDA_IMAGES_H

#include "gems/module.h"

#include <optional>
#include <string>
#include <string_view>

namespace gems::runtime::cuda {

std::string replaceAll(const std::string &Text, const std::string &Old,
                       const std::string &New);

/// The kernel's PTX texts, each with its NUL.
std::string readTexts(const gems_kernel &Kernel);

/// 90 for a text for sm_90 or sm_90a.
int64_t targetOf(const char *Text);

/// The first of the texts that the GPU supports; else the last, for the driver
/// to refuse.
const char *chooseText(const std::string &Texts, int64_t Architecture);

/// A file of machine code is this header, its records in the order of their
/// keys, and the bytes that those refer to.
struct CodeHeader {
  int64_t Architecture;
  /// As cuDriverGetVersion gives it.
  int64_t OldestDriver;
  int64_t RecordCount;
};

struct CodeRecord {
  /// From its PTX, so the code can't be that of another version of the kernel.
  static uint64_t keyOf(const gems_kernel &Kernel) {
    return gems_seal_hash(static_cast<const char *>(Kernel.image),
                          Kernel.image_bytes);
  }

  uint64_t Key;
  /// Offsets in those bytes, of a C string and of a Zstandard frame. A frame
  /// holds several kernels, since like ones compress far better together.
  int64_t Name, Frame, FrameBytes;
  /// Where the kernel lies in the frame's contents.
  int64_t Start, End;
};

struct MachineCode {
  const char *Name;
  std::string Cubin;
};

/// `File` is aligned for its header, or is empty.
std::optional<MachineCode> findMachineCode(std::string_view File,
                                           const gems_kernel &Kernel,
                                           int64_t Architecture, int Driver);

} // namespace gems::runtime::cuda

#endif // GEMS_RUNTIME_CUDA_IMAGES_H
