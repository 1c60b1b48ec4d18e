// The emulator runs right kernels right, and shows up wrong ones.
#include "MockKernel.h"

#include <cfenv>
#include <numeric>
#include <set>
#include <thread>

namespace gems::test {
namespace {

/// Each thread gets the sum of the ids up to its own in the block.
template <bool HasBarrier>
void blockScan(gems_thread *T, int32_t *Out) {
  int32_t Lane = T->thread_id % 32, Warp = T->thread_id / 32;
  int32_t Sum = T->thread_id;
  for (int32_t Step = 1; Step < 32; Step *= 2) {
    int32_t Below = T->shuffle(T, Sum, Lane - Step);
    Sum += Lane >= Step ? Below : 0;
  }
  if (Lane == 31)
    shared(T)[Warp] = Sum;
  if (HasBarrier)
    T->barrier(T, 0);
  Out[globalId(T)] = std::accumulate(shared(T), shared(T) + Warp, Sum);
}

std::set<Result> scanned(int Grid, int Block) {
  return always(Grid * Block,
                [&](int I) { return I % Block * (I % Block + 1) / 2; });
}

TEST(Emulator, RunsABlockScanUnderEverySchedule) {
  EXPECT_EQ(outcomes({30, 128, 16}, blockScan<true>), scanned(30, 128));
  EXPECT_EQ(outcomes({3, 1024, 128}, blockScan<true>), scanned(3, 1024));
}

TEST(Emulator, CatchesAMissingBarrier) {
  EXPECT_NE(outcomes({1, 64, 8}, blockScan<false>), scanned(1, 64));
}

/// The second barrier keeps a warp from overwriting what another has to read.
template <bool HasBarrier>
void reuseShared(gems_thread *T, int32_t *Out) {
  for (int32_t Round = 1; Round <= 2; ++Round) {
    shared(T)[T->thread_id] = Round;
    T->barrier(T, 0);
    Out[T->thread_id] += shared(T)[T->thread_id ^ 32];
    if (HasBarrier)
      T->barrier(T, 0);
  }
}

TEST(Emulator, CatchesAMissingBarrierBeforeReuse) {
  std::set<Result> Right = always(64, [](int) { return 3; });
  EXPECT_EQ(outcomes({1, 64, 256}, reuseShared<true>), Right);
  EXPECT_NE(outcomes({1, 64, 256}, reuseShared<false>), Right);
}

TEST(Emulator, ShufflesLanesAndBlocksRepeatablyBySeed) {
  Body LaneOrder = [](gems_thread *T, int32_t *Out) {
    T->ballot(T, 0);
    Out[T->thread_id] = ++shared(T)[0];
  };
  EXPECT_EQ(outcomes({1, 32, 4}, LaneOrder).size(), 8U);
  EXPECT_EQ(launch({1, 32, 4}, LaneOrder), launch({1, 32, 4}, LaneOrder));

  Body BlockOrder = [](gems_thread *T, int32_t *Out) {
    if (T->thread_id == 0)
      Out[++Out[0]] = T->block_id;
  };
  std::set<int32_t> Firsts;
  for (const Result &Order : outcomes({60}, BlockOrder)) {
    EXPECT_EQ(std::set(&Order[1], &Order[61]).size(), 60U);
    Firsts.insert(Order[1]);
  }
  EXPECT_GT(Firsts.size(), 4U);
}

TEST(Emulator, LeavesReturnedThreadsOutOfCollectives) {
  Body Kernel = [](gems_thread *T, int32_t *Out) {
    if (T->thread_id >= 40)
      return;
    int32_t Votes = T->ballot(T, T->thread_id % 2);
    int32_t Any = T->barrier(T, T->thread_id == 39);
    int32_t None = T->barrier(T, 0);
    Out[T->thread_id] = Any && !None ? Votes : 1;
  };
  EXPECT_EQ(outcomes({1, 96}, Kernel), always(96, [](int I) {
              if (I >= 40)
                return 0;
              return static_cast<int32_t>(I < 32 ? 0xaaaaaaaa : 0xaa);
            }));
}

TEST(Emulator, PoisonsSharedMemoryForEveryBlock) {
  Body Kernel = [](gems_thread *T, int32_t *Out) {
    Out[globalId(T)] = shared(T)[T->thread_id];
    shared(T)[T->thread_id] = 0;
  };
  EXPECT_EQ(outcomes({40, 32, 128}, Kernel),
            always(40 * 32, [](int) { return -1; }));
}

TEST(EmulatorDeathTest, GuardsSharedMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Body Fifth = [](gems_thread *T, int32_t *) { shared(T)[4] = 0; };
  EXPECT_DEATH(launch({1, 32, 16}, Fifth), "");
  Body Fourth = [](gems_thread *T, int32_t *) { shared(T)[3] = 0; };
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "outside its 12 bytes",
                 launch({1, 32, 12}, Fourth));
}

TEST(EmulatorDeathTest, GuardsAllocations) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Handle Device(GEMS_TARGET_CPU);
  Buffer Tight(Device, 12, 4), Padded(Device, 12);
  EXPECT_EQ(Tight.data<int32_t>()[2], -1);
  EXPECT_DEATH(Tight.data<volatile int32_t>()[3] = 0, "");
  Padded.data<int32_t>()[3] = 0;
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "outside an allocation", Padded.free());
  EXPECT_REFUSED("address", check(gems_free(Device.get(), &Device)));
  EXPECT_REFUSED("alignment: 3", Buffer(Device, 12, 3));
  EXPECT_FAILURE(GEMS_OUT_OF_MEMORY, "bytes", Buffer(Device, INT64_MAX));
}

template <int Pending>
void copyTwoGroups(gems_thread *T, int32_t *Out) {
  static const int32_t Source[] = {1, 2};
  int32_t *Own = shared(T) + ptrdiff_t(2) * T->thread_id;
  for (int Group = 0; Group < 2; ++Group) {
    T->copy_async(T, Own + Group, Source + Group, 4);
    T->copy_commit(T);
  }
  T->copy_wait(T, Pending);
  Out[T->thread_id] = 10 * Own[0] + Own[1];
}

TEST(Emulator, LandsAsynchronousCopiesEarlyOrLate) {
  auto Values = [](Body Kernel) {
    Result Out = launch({1, 64, 512}, Kernel);
    return std::set(Out.begin(), Out.end());
  };
  EXPECT_EQ(Values(copyTwoGroups<0>), std::set({12}));
  EXPECT_EQ(Values(copyTwoGroups<1>), std::set({12, 10 - 1}));
}

template <int To, int From, int Bytes>
void copy(gems_thread *T, int32_t *Out) {
  T->copy_async(T, shared(T) + To, Out + From, Bytes);
}

TEST(Emulator, ChecksAsynchronousCopies) {
  constexpr gems_status Fault = GEMS_DEVICE_ERROR;
  Shape Size{1, 32, 32};
  EXPECT_FAILURE(Fault, "misaligned", launch(Size, copy<2, 0, 16>));
  EXPECT_FAILURE(Fault, "misaligned", launch(Size, copy<0, 1, 8>));
  EXPECT_FAILURE(Fault, "outside shared", launch(Size, copy<8, 0, 4>));
  EXPECT_FAILURE(Fault, "has 2 bytes", launch(Size, copy<0, 0, 2>));
}

void waitFor(gems_thread *T, const volatile int32_t &Flag, int32_t Value) {
  while (Flag < Value)
    T->pause(T);
}

TEST(Emulator, RunsALookBackChain) {
  Body Kernel = [](gems_thread *T, int32_t *Out) {
    int32_t Ticket = T->shuffle(T, T->thread_id == 0 ? ++Out[0] : 0, 0);
    waitFor(T, Out[Ticket - 1], 1);
    Out[Ticket] = Ticket;
  };
  for (const Result &Out : outcomes({200}, Kernel))
    EXPECT_EQ(Out[200], 200);
}

void gridBarrier(gems_thread *T, int32_t *Out) {
  if (T->thread_id == 0) {
    ++Out[0];
    waitFor(T, Out[0], T->grid_size);
  }
  T->barrier(T, 0);
}

TEST(Emulator, KeepsAsManyBlocksResidentAsFit) {
  EXPECT_EQ(launch({6, 64, 512}, gridBarrier, {3, 1024})[0], 6);
  EXPECT_FAILURE(GEMS_DEADLOCK,
                 "0 of 6 blocks finished and 3 not started; block",
                 launch({6, 64, 513}, gridBarrier, {3, 1024}));
}

TEST(Emulator, DoesNotTakeLongWaitsForADeadlock) {
  // Two blocks hand a counter back and forth, for more pauses than the limit.
  Body Kernel = [](gems_thread *T, int32_t *Out) {
    for (int32_t Turn = T->block_id; Turn < 40000; Turn += 2) {
      for (int Round = 0; Round < 4; ++Round)
        T->pause(T);
      waitFor(T, Out[0], Turn);
      T->ballot(T, 0);
      if (T->thread_id == 0)
        Out[0] = Turn + 1;
    }
  };
  EXPECT_EQ(launch({2}, Kernel)[0], 40000);
}

TEST(Emulator, ReportsDivergentCollectives) {
  Body Stuck = [](gems_thread *T, int32_t *) {
    T->thread_id == 5 ? T->shuffle(T, 0, 0) : T->barrier(T, 0);
  };
  EXPECT_FAILURE(GEMS_DEADLOCK, "63 threads at a barrier, 1 in a shuffle",
                 launch({1, 64}, Stuck));
  Body Mixed = [](gems_thread *T, int32_t *) {
    T->thread_id == 5 ? T->shuffle(T, 0, 0) : T->ballot(T, 0);
  };
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "collectives of different kinds",
                 launch({}, Mixed));
  Body Polling = [](gems_thread *T, int32_t *) {
    while (T->ballot(T, 1))
      T->pause(T);
  };
  EXPECT_FAILURE(GEMS_DEADLOCK, "polling", launch({2}, Polling));
  // The abandoned fibers' stacks are fit to use again.
  EXPECT_EQ(outcomes({2, 64, 8}, blockScan<true>), scanned(2, 64));
}

TEST(Emulator, ChecksLaunchLimits) {
  constexpr gems_status Fault = GEMS_DEVICE_ERROR;
  Body Mark = [](gems_thread *, int32_t *Out) { Out[0] = 1; };
  EXPECT_EQ(launch({0}, Mark)[0], 0);
  EXPECT_FAILURE(Fault, "grid size", launch({int64_t(1) << 31}, Mark));
  EXPECT_FAILURE(Fault, "block size 1056", launch({1, 1056}, Mark));
  EXPECT_FAILURE(Fault, "whole warps", launch({1, 48}, Mark));
  EXPECT_EQ(launch({1, 32, 101376}, Mark, {0, 101376})[0], 1);
  EXPECT_FAILURE(Fault, "shared-memory size 101377",
                 launch({1, 32, 101377}, Mark, {0, 101376}));
}

TEST(Emulator, IgnoresTheCallersRoundingMode) {
  std::fesetround(FE_UPWARD);
  Result Out =
      launch({}, [](gems_thread *, int32_t *Out) { Out[0] = fegetround(); });
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(Out[0], FE_TONEAREST);
}

TEST(Emulator, RunsOnManyThreadsAtOnce) {
  // Together they want more stacks than the pool lends.
  std::vector<std::thread> Threads(4);
  for (std::thread &Worker : Threads)
    Worker = std::thread([] {
      EXPECT_EQ(std::set{launch({12, 1024, 128}, blockScan<true>)},
                scanned(12, 1024));
    });
  for (std::thread &Worker : Threads)
    Worker.join();
}

} // namespace
} // namespace gems::test
