#include "core/ModuleFile.h"

#include "support/Failure.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <string_view>
#include <system_error>

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace gems::runtime {

template <typename... Parts>
[[noreturn]] static void reject(const Parts &...Values) {
  fail(GEMS_BAD_MODULE, Values...);
}

static std::string systemError() {
  return std::generic_category().message(errno);
}

static std::string readFile(const std::string &Path) {
  struct stat Status = {};
  if (stat(Path.c_str(), &Status) != 0)
    reject(systemError());
  if (!S_ISREG(Status.st_mode))
    reject("not a regular file");
  std::ifstream File(Path, std::ios::binary);
  if (!File)
    reject(systemError());
  // The magic number comes first, as some other kind of file may be huge.
  std::string Image(SELFMAG, '\0');
  if (!File.read(Image.data(), SELFMAG) || Image != ELFMAG)
    reject("not a gems module (it is no shared object)");
  Image.resize(Status.st_size);
  if (!File.seekg(0).read(Image.data(), Status.st_size))
    reject("can't be read to its end");
  return Image;
}

/// The dynamic loader crashes on a truncated file, and calls one for another
/// processor missing.
static void checkElf(const std::string &Image) {
  auto Require = [&](uint64_t Offset, uint64_t Bytes) {
    if (Offset > Image.size() || Bytes > Image.size() - Offset)
      reject("damaged (it is cut short at ", Image.size(), " bytes)");
  };
  auto Read = [&](auto &Record, uint64_t Offset) {
    Require(Offset, sizeof Record);
    std::memcpy(&Record, Image.data() + Offset, sizeof Record);
  };

  Elf64_Ehdr Header;
  Read(Header, 0);
  Dl_info Self;
  dladdr(gems_builtin_modules, &Self);
  const auto &Own = *static_cast<const Elf64_Ehdr *>(Self.dli_fbase);
  if (Header.e_ident[EI_CLASS] != Own.e_ident[EI_CLASS] ||
      Header.e_machine != Own.e_machine)
    reject("built for another processor than this host's " GEMS_PROCESSOR);
  if (Header.e_type != ET_DYN)
    reject("not a gems module (it is no shared object)");

  Require(Header.e_shoff, uint64_t(Header.e_shnum) * Header.e_shentsize);
  for (uint64_t I = 0; I < Header.e_phnum; ++I) {
    Elf64_Phdr Segment;
    Read(Segment, Header.e_phoff + I * sizeof Segment);
    Require(Segment.p_offset, Segment.p_filesz);
  }
}

/// A module that someone else has linked or stripped has no seal.
static void checkSeal(std::string_view Image) {
  gems_module_seal Seal;
  if (Image.size() < sizeof Seal)
    return;
  Image.remove_suffix(sizeof Seal);
  std::memcpy(&Seal, Image.data() + Image.size(), sizeof Seal);
  if (Seal.magic == GEMS_SEAL_MAGIC &&
      Seal.hash != gems_seal_hash(Image.data(), Image.size()))
    reject("damaged (its bytes do not match their checksum)");
}

static bool isWellFormed(const gems_entry &Entry, int32_t Target) {
  if (!Entry.name || !Entry.label || !Entry.description || !Entry.accepts ||
      !Entry.workspace || !Entry.run || Entry.parameter_count < 0 ||
      (Entry.parameter_count > 0 && !Entry.parameters) ||
      Entry.kernel_count < 0 || (Entry.kernel_count > 0 && !Entry.kernels))
    return false;
  for (int64_t I = 0; I < Entry.kernel_count; ++I) {
    const gems_kernel &Kernel = Entry.kernels[I];
    bool HasCode = Target == GEMS_TARGET_CPU
                       ? Kernel.function != nullptr
                       : Kernel.image && Kernel.image_bytes > 0;
    if (!Kernel.name || !HasCode)
      return false;
  }
  return true;
}

static const char *targetName(int32_t Target) {
  if (Target == GEMS_TARGET_CUDA)
    return "cuda";
  return Target == GEMS_TARGET_CPU ? "cpu" : "unknown";
}

static void checkDescriptor(const gems_module &Module,
                            const DeviceProperties &Target) {
  if (Module.magic != GEMS_MODULE_MAGIC || Module.format < 1)
    reject("damaged (its descriptor has no valid magic number and format)");
  if (Module.format > GEMS_MODULE_FORMAT)
    reject("made by a newer gems: it has format ", Module.format,
           ", and this runtime reads up to ", GEMS_MODULE_FORMAT);
  if (!Module.host_triple || Module.entry_count < 0 ||
      (Module.entry_count > 0 && !Module.entries))
    reject("damaged (its descriptor is incomplete)");

  std::string_view Triple = Module.host_triple;
  if (Triple.substr(0, Triple.find('-')) != GEMS_PROCESSOR ||
      Triple.find("-linux") == std::string_view::npos)
    reject("built for the host ", Triple, ", not for " GEMS_PROCESSOR " Linux");
  if (Module.target != Target.Target)
    reject("built for the ", targetName(Module.target),
           " target, but the handle's is ", targetName(Target.Target));
  if (Module.architecture > Target.Limits.architecture)
    reject("needs sm_", Module.architecture, ", but ", Target.Name, " is sm_",
           Target.Limits.architecture);

  for (int64_t I = 0; I < Module.entry_count; ++I)
    if (!isWellFormed(Module.entries[I], Module.target))
      reject("damaged (entry ", I, " is incomplete)");
}

ModuleFile::ModuleFile(const std::string &Path,
                       const DeviceProperties &Target) {
  try {
    std::string Image = readFile(Path);
    checkElf(Image);
    checkSeal(Image);
    load(Image);
    checkDescriptor(*Descriptor, Target);
  } catch (const Failure &Cause) {
    unload();
    fail(Cause.status(), "module ", Path, ": ", Cause.what());
  }
}

ModuleFile::ModuleFile(const gems_module &Linked,
                       const DeviceProperties &Target)
    : Descriptor(&Linked) {
  try {
    checkDescriptor(Linked, Target);
  } catch (const Failure &Cause) {
    fail(Cause.status(), "module: ", Cause.what());
  }
}

/// The loader knows a library by its path, and maps it rather than reading it.
/// With a private copy, a module can be recompiled and loaded again while plans
/// still use the old one.
void ModuleFile::load(const std::string &Image) {
  Copy = memfd_create("gems-module", MFD_CLOEXEC);
  if (Copy < 0 || write(Copy, Image.data(), Image.size()) !=
                      static_cast<ssize_t>(Image.size()))
    fail(GEMS_OUT_OF_MEMORY, "can't be copied to memory: ", systemError());
  CopyPath = concat("/proc/self/fd/", Copy);
  Library = dlopen(CopyPath.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!Library)
    reject("can't be loaded (", dlerror(), ")");
  Descriptor =
      static_cast<const gems_module *>(dlsym(Library, GEMS_MODULE_SYMBOL));
  if (!Descriptor)
    reject("not a gems module (it has no " GEMS_MODULE_SYMBOL ")");
}

void ModuleFile::unload() {
  if (Library) {
    dlclose(Library);
    // If the loader keeps the library, its path must never name another.
    if (void *Kept = dlopen(CopyPath.c_str(), RTLD_NOW | RTLD_NOLOAD)) {
      dlclose(Kept);
      return;
    }
  }
  if (Copy >= 0)
    close(Copy);
}

} // namespace gems::runtime
