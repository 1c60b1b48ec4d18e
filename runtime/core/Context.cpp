#include "core/Context.h"

#include "support/Failure.h"

#include <algorithm>
#include <climits>
#include <functional>

#include <dlfcn.h>

namespace gems::runtime {

void Context::loadModule(const std::string &Path) {
  auto File = std::make_unique<ModuleFile>(Path, Target->properties());
  std::lock_guard Guard(Lock);
  // The newest comes first, so it wins a tie.
  Files.insert(Files.begin(), std::move(File));
}

void Context::addModule(const gems_module &Linked) {
  auto File = std::make_unique<ModuleFile>(Linked, Target->properties());
  std::lock_guard Guard(Lock);
  Files.insert(Files.begin(), std::move(File));
}

std::vector<const gems_entry *>
Context::entries(const std::string &Function) const {
  const DeviceProperties &Properties = Target->properties();
  std::vector<const gems_entry *> Found;
  // Keeps the entries from `First` on in order of priority, earliest first.
  auto Collect = [&](const gems_module &Module, ptrdiff_t First) {
    if (Module.architecture > Properties.Limits.architecture)
      return;
    auto IsBetter = [](const gems_entry *A, const gems_entry *B) {
      return A->priority > B->priority;
    };
    for (int64_t I = 0; I < Module.entry_count; ++I)
      if (const gems_entry *Entry = &Module.entries[I]; Function == Entry->name)
        Found.insert(std::upper_bound(Found.begin() + First, Found.end(), Entry,
                                      IsBetter),
                     Entry);
  };

  std::lock_guard Guard(Lock);
  for (const auto &File : Files)
    Collect(File->descriptor(), 0);
  auto FirstBuiltin = static_cast<ptrdiff_t>(Found.size());
  for (const auto *Module = Properties.BuiltinModules; *Module; ++Module)
    Collect(**Module, FirstBuiltin);
  return Found;
}

static bool holds(const gems_module &Module, const gems_entry &Entry) {
  return !std::less<>()(&Entry, Module.entries) &&
         std::less<>()(&Entry, Module.entries + Module.entry_count);
}

const gems_module *Context::moduleOf(const gems_entry &Entry) const {
  std::lock_guard Guard(Lock);
  for (const auto &File : Files)
    if (holds(File->descriptor(), Entry))
      return &File->descriptor();
  return nullptr;
}

const gems_entry_notes *Context::notesOf(const gems_entry &Entry) const {
  constexpr int FirstWithNotes = 3;
  const gems_module *Module = moduleOf(Entry);
  for (const auto *Next = Target->properties().BuiltinModules; !Module; ++Next)
    if (holds(**Next, Entry))
      Module = *Next;
  return Module->format >= FirstWithNotes && Module->notes
             ? &Module->notes[&Entry - Module->entries]
             : nullptr;
}

const LoadedEntry &Context::load(const gems_entry &Entry,
                                 const std::vector<bool> &Wanted) {
  std::lock_guard Guard(Lock);
  std::unique_ptr<LoadedEntry> &Slot = Loaded[&Entry];
  if (!Slot)
    Slot = Target->load(Entry);
  Slot->loadKernels(Wanted, Target->properties().Limits);
  return *Slot;
}

std::unique_ptr<Device> createEmulator(const gems_handle_options &Options) {
  // The origin is absolute, unlike the path that this library was loaded by.
  Dl_info Symbol;
  void *Self = nullptr;
  char Folder[PATH_MAX];
  if (!dladdr1(gems_builtin_modules, &Symbol, &Self, RTLD_DL_LINKMAP) ||
      dlinfo(Self, RTLD_DI_ORIGIN, Folder) != 0)
    fail(GEMS_NO_DEVICE, "the folder of libgems is unknown");

  // Never closed: the device's code, and that of its exceptions, lives there.
  void *Library = dlopen(concat(Folder, "/" GEMS_EMULATOR_FILE).c_str(),
                         RTLD_NOW | RTLD_LOCAL);
  void *Create = Library ? dlsym(Library, "gemsCreateEmulator") : nullptr;
  if (!Create)
    fail(GEMS_NO_DEVICE, "the emulator can't be loaded: ", dlerror());
  return std::unique_ptr<Device>(
      reinterpret_cast<decltype(&gemsCreateEmulator)>(Create)(Options));
}

} // namespace gems::runtime
