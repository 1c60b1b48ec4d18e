#include "emulator/Stacks.h"

#include <condition_variable>
#include <iterator>
#include <mutex>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace gems::runtime {
namespace {

constexpr size_t CacheLine = 64;
/// The tops of the stacks are spread over this many bytes, or else the busy
/// frames of a warp would all fall into the same few sets of the cache.
constexpr size_t Spread = 4096;

struct Pool {
  Pool() { Idle.reserve(Stacks::MaxCount); }

  std::mutex Lock;
  std::condition_variable Returned;
  std::vector<GuardedMemory> Idle;
  size_t Lent = 0;
};

Pool &pool() {
  // Never destroyed: a launch may outlast the start of the process's exit.
  static Pool &Shared = *new Pool;
  return Shared;
}

} // namespace

Stacks::Stacks(size_t Count) {
  Pool &From = pool();
  std::unique_lock Guard(From.Lock);
  From.Returned.wait(Guard, [&] { return From.Lent + Count <= MaxCount; });
  while (From.Idle.size() < Count)
    From.Idle.emplace_back(StackBytes + Spread, CacheLine);
  auto First = From.Idle.end() - static_cast<ptrdiff_t>(Count);
  Borrowed.assign(std::make_move_iterator(First),
                  std::make_move_iterator(From.Idle.end()));
  From.Idle.erase(First, From.Idle.end());
  From.Lent += Count;
}

Stacks::~Stacks() {
  Pool &To = pool();
  std::lock_guard Guard(To.Lock);
  std::move(Borrowed.begin(), Borrowed.end(), std::back_inserter(To.Idle));
  To.Lent -= Borrowed.size();
  To.Returned.notify_all();
}

void *Stacks::reset(size_t Index) const {
  const GuardedMemory &Stack = Borrowed[Index];
  unsigned char *End = Stack.data() + Stack.size();
#ifdef __SANITIZE_ADDRESS__
  // A fiber's last frames never return, so their red zones are still marked.
  __asan_unpoison_memory_region(End - 4 * Spread, 4 * Spread);
#endif
  return End - Index * 7 * CacheLine % Spread;
}

} // namespace gems::runtime
