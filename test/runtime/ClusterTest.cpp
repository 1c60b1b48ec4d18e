// Clusters of blocks on the emulator.
#include "MockKernel.h"

namespace gems::test {
namespace {

Shape clustered(int64_t Grid, int64_t Cluster, int64_t Block = 64) {
  return {Grid, Block, 4 * Block, Cluster << GEMS_LAUNCH_CLUSTER_SHIFT};
}

/// This thread's word in the next block of the cluster.
int32_t *neighbour(gems_thread *T) {
  return static_cast<int32_t *>(T->map_shared(
      T, shared(T) + T->thread_id, (T->cluster_rank + 1) % T->cluster_size));
}

/// Whether some of a few schedules report a fault with `Text`.
bool isCaught(const std::string &Text, Body Kernel) {
  return fails(GEMS_DEVICE_ERROR, Text,
               [&] { outcomes(clustered(8, 4), Kernel); });
}

template <bool WaitsToRead, bool WaitsToExit>
void readNeighbour(gems_thread *T, int32_t *Out) {
  shared(T)[T->thread_id] = globalId(T);
  if (WaitsToRead)
    T->cluster_barrier(T);
  Out[globalId(T)] = *neighbour(T);
  if (WaitsToExit)
    T->cluster_barrier(T);
}

std::set<Result> rotated(int Grid, int Cluster, int Block = 64) {
  int Span = Cluster * Block;
  return always(Grid * Block,
                [&](int I) { return I / Span * Span + (I + Block) % Span; });
}

TEST(Cluster, SharesMemoryBetweenConsecutiveBlocks) {
  for (int Size : {1, 2, 3, 8})
    EXPECT_EQ(outcomes(clustered(24, Size), readNeighbour<true, true>),
              rotated(24, Size));
}

TEST(Cluster, IsOneBlockInAPlainLaunch) {
  EXPECT_EQ(outcomes(clustered(5, 0), readNeighbour<true, true>),
            rotated(5, 1));
}

TEST(Cluster, RunsTogetherOnFewerMultiprocessors) {
  EXPECT_EQ(std::set{launch(clustered(16, 8, 1024), readNeighbour<true, true>,
                            {1, 4096})},
            rotated(16, 8, 1024));
}

TEST(Cluster, LeavesReturnedThreadsOutOfItsBarrier) {
  Body Kernel = [](gems_thread *T, int32_t *Out) {
    if (T->cluster_rank == 1 || T->thread_id >= 40)
      return;
    int32_t &Arrived = Out[T->block_id / 4];
    ++Arrived;
    T->cluster_barrier(T);
    Out[2] += Arrived == 3 * 40;
  };
  for (const Result &Out : outcomes(clustered(8, 4), Kernel))
    EXPECT_EQ(Out[2], 2 * 3 * 40);
}

TEST(Cluster, CatchesAMissingBarrierBeforeARead) {
  EXPECT_NE(outcomes(clustered(8, 4), readNeighbour<false, true>),
            rotated(8, 4));
}

TEST(Cluster, CatchesTheUseOfABlockThatHasExited) {
  EXPECT_TRUE(isCaught("which has exited", readNeighbour<true, false>));
  EXPECT_TRUE(isCaught("after it had exited", [](gems_thread *T, int32_t *) {
    int32_t *Word = neighbour(T);
    T->cluster_barrier(T);
    *Word = 0;
  }));
  Body LateRead = [](gems_thread *T, int32_t *Out) {
    shared(T)[T->thread_id] = 1;
    int32_t *Word = neighbour(T);
    T->cluster_barrier(T);
    Out[globalId(T)] = *Word;
  };
  Result Out = launch(clustered(8, 4), LateRead);
  EXPECT_EQ(std::set(Out.begin(), Out.end()), std::set({-1, 1}));
}

TEST(Cluster, CatchesAWriteToABlockThatHasNotStarted) {
  EXPECT_TRUE(
      isCaught("before the block had started", [](gems_thread *T, int32_t *) {
        *neighbour(T) = 0;
        T->cluster_barrier(T);
      }));
}

TEST(Cluster, ChecksWhatIsMapped) {
  EXPECT_TRUE(
      isCaught("rank 4 in a cluster of 4", [](gems_thread *T, int32_t *) {
        T->map_shared(T, T->shared, 4);
      }));
  EXPECT_TRUE(
      isCaught("outside its shared memory",
               [](gems_thread *T, int32_t *Out) { T->map_shared(T, Out, 0); }));
}

TEST(Cluster, ReportsADeadlock) {
  Body Kernel = [](gems_thread *T, int32_t *) {
    if (T->thread_id < 32)
      T->cluster_barrier(T);
    else
      T->barrier(T, 0);
  };
  EXPECT_FAILURE(GEMS_DEADLOCK,
                 "32 threads at a barrier, 32 at a cluster barrier",
                 launch(clustered(2, 2), Kernel));
}

TEST(Cluster, ChecksTheLaunch) {
  Body Nothing = [](gems_thread *, int32_t *) {};
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "cluster size 9 is outside 0 to 8",
                 launch(clustered(9, 9), Nothing));
  EXPECT_FAILURE(GEMS_DEVICE_ERROR, "grid size 6 is not whole clusters of 4",
                 launch(clustered(6, 4), Nothing));
  EXPECT_FAILURE(GEMS_NOT_SUPPORTED, "need sm_90, but the device is sm_89",
                 launch(clustered(4, 4), Nothing, {0, 0, 0, 89}));
  EXPECT_FAILURE(GEMS_NOT_SUPPORTED, "unknown launch attributes",
                 launch(clustered(4, 256), Nothing));
}

} // namespace
} // namespace gems::test
