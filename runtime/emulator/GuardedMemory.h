// Memory between two inaccessible pages, so that a stray access crashes.
#ifndef GEMS_RUNTIME_EMULATOR_GUARDEDMEMORY_H
#define GEMS_RUNTIME_EMULATOR_GUARDEDMEMORY_H

#include <cstddef>
#include <memory>

namespace gems::runtime {

/// A byte that makes any floating-point type a NaN.
constexpr unsigned char Poison = 0xff;

class GuardedMemory {
public:
  /// The memory ends as near the second guard page as `Alignment` allows. Its
  /// pages are committed as they are touched.
  GuardedMemory(size_t Bytes, size_t Alignment);

  unsigned char *data() const { return Data; }
  size_t size() const { return Bytes; }

  void poison() const;
  bool isPoison() const;

  /// The margins are the rest of the first and last page, which no guard page
  /// can protect. Poisoning them shows later whether anything wrote there.
  void poisonMargins() const;
  bool areMarginsIntact() const;

private:
  struct Unmap {
    size_t Bytes;
    void operator()(unsigned char *Address) const;
  };

  std::unique_ptr<unsigned char, Unmap> Mapping;
  unsigned char *Begin, *Data, *End; ///< Begin and End are at the guard pages.
  size_t Bytes;
};

} // namespace gems::runtime

#endif // GEMS_RUNTIME_EMULATOR_GUARDEDMEMORY_H
