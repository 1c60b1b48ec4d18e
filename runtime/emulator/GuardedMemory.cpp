#include "emulator/GuardedMemory.h"

#include "support/Failure.h"

#include <algorithm>

#include <sys/mman.h>
#include <unistd.h>

namespace gems::runtime {

static size_t roundUp(size_t Value, size_t Unit) {
  return (Value + Unit - 1) / Unit * Unit;
}

static bool isAllPoison(const unsigned char *First, const unsigned char *Last) {
  return std::all_of(First, Last,
                     [](unsigned char Byte) { return Byte == Poison; });
}

void GuardedMemory::Unmap::operator()(unsigned char *Address) const {
  munmap(Address, Bytes);
}

GuardedMemory::GuardedMemory(size_t Bytes, size_t Alignment)
    : Mapping(nullptr, Unmap{0}), Bytes(Bytes) {
  auto Page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  size_t Usable = roundUp(Bytes, Page), Total = Usable + 2 * Page;
  void *Address =
      mmap(nullptr, Total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (Address != MAP_FAILED)
    Mapping = {static_cast<unsigned char *>(Address), Unmap{Total}};
  if (!Mapping ||
      mprotect(Mapping.get() + Page, Usable, PROT_READ | PROT_WRITE) != 0)
    fail(GEMS_OUT_OF_MEMORY, "the emulator is out of memory for ", Bytes,
         " bytes");
  Begin = Mapping.get() + Page;
  End = Begin + Usable;
  Data = End - roundUp(Bytes, Alignment);
}

void GuardedMemory::poison() const { std::fill_n(Data, Bytes, Poison); }

bool GuardedMemory::isPoison() const { return isAllPoison(Data, Data + Bytes); }

void GuardedMemory::poisonMargins() const {
  std::fill(Begin, Data, Poison);
  std::fill(Data + Bytes, End, Poison);
}

bool GuardedMemory::areMarginsIntact() const {
  return isAllPoison(Begin, Data) && isAllPoison(Data + Bytes, End);
}

} // namespace gems::runtime
