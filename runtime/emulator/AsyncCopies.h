// One thread's copies from global to shared memory that have yet to land.
#ifndef GEMS_RUNTIME_EMULATOR_ASYNCCOPIES_H
#define GEMS_RUNTIME_EMULATOR_ASYNCCOPIES_H

#include "emulator/GuardedMemory.h"

#include <cstdint>
#include <cstring>
#include <vector>

namespace gems::runtime {

class AsyncCopies {
public:
  /// Until a copy lands its destination is undefined, so it holds poison: that
  /// shows up a read of the old contents as well as an early one of the new.
  void defer(void *To, const void *From, size_t Bytes) {
    std::memset(To, Poison, Bytes);
    InFlight.push_back({To, From, Bytes, OpenGroup});
  }

  void commit() { ++OpenGroup; }

  /// Lands all but the open group and the newest `Pending` closed ones.
  void wait(int64_t Pending) {
    auto Next = InFlight.begin();
    for (; Next != InFlight.end() && Next->Group < OpenGroup - Pending; ++Next)
      std::memcpy(Next->To, Next->From, Next->Bytes);
    InFlight.erase(InFlight.begin(), Next);
  }

  void landAll() {
    commit();
    wait(0);
  }

private:
  struct Copy {
    void *To;
    const void *From;
    size_t Bytes;
    int64_t Group;
  };

  std::vector<Copy> InFlight; ///< Oldest first.
  int64_t OpenGroup = 0;
};

} // namespace gems::runtime

#endif // GEMS_RUNTIME_EMULATOR_ASYNCCOPIES_H
