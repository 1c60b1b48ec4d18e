// One kernel launch on the emulator: a fiber for each resident thread, all on
// the calling thread, in an order that a seed decides.
//
// A fiber runs until it must wait, and then switches straight to another ready
// lane of its warp, so a warp's collective costs one switch for each lane. A
// warp, and likewise a block, keeps running for a random while, so that
// schedules have both fine interleavings and some that are far ahead.
//
// Blocks start and leave a cluster at a time. Grid.cpp does that on the
// caller's stack, and Fibers.cpp holds all that runs on the others.
#ifndef GEMS_RUNTIME_EMULATOR_GRID_H
#define GEMS_RUNTIME_EMULATOR_GRID_H

#include "emulator/AsyncCopies.h"
#include "emulator/GuardedMemory.h"
#include "emulator/Random.h"
#include "emulator/Stacks.h"
#include "support/Launcher.h"

#include <array>
#include <string>
#include <vector>

// The class boost::context::fiber can only be abandoned by unwinding it, which
// a kernel's frames don't allow.
#include <boost/context/detail/fcontext.hpp>

namespace gems::runtime {

class Grid {
public:
  Grid(const Launch &Request, const gems_device_limits &Limits, uint64_t Seed);

  /// Returns when every block has; fails on a deadlock or a kernel's fault.
  void run();

private:
  struct Warp;
  struct Block;
  struct Cluster;

  static constexpr uint32_t AllLanes = ~0U;

  struct Thread : gems_thread {
    boost::context::detail::fcontext_t Context = nullptr;
    Grid *Owner = nullptr;
    Warp *Group = nullptr;
    /// The warp's count of collectives at this thread's last pause, and how far
    /// that was from the pause before.
    uint64_t PausedAt = 0, PauseGap = 0;
    AsyncCopies Copies;
  };

  enum class Collective : uint8_t { Shuffle, Ballot, Gather };

  struct Warp {
    /// Masks of lanes. A live lane is ready (or running), in a collective, or
    /// else at a barrier.
    uint32_t Live = 0, Ready = 0, InCollective = 0;
    Collective Kind = Collective::Shuffle;
    /// A lane may enter the next collective before another has read the result
    /// of this one, but not the one after: two buffers are enough.
    uint32_t Phase = 0;
    std::array<std::array<int32_t, WarpSize>, 2> Values = {};
    std::array<std::array<double, size_t{3} * WarpSize>, 2> Gathered = {};
    uint32_t Votes = 0;
    uint64_t Collectives = 0; ///< Barriers too.
    Thread *Lanes = nullptr;
    Block *Parent = nullptr;
  };

  /// The place of a resident block, which many blocks of the grid use in turn.
  struct Block {
    explicit Block(const Launch &Request);

    GuardedMemory Shared;
    std::vector<Warp> Warps;
    std::vector<Thread> Threads;
    /// The warps with a ready lane, other than the running one.
    std::vector<Warp *> Runnable;
    Cluster *Team = nullptr;
    int32_t Live = 0, AtBarrier = 0, AtClusterBarrier = 0;
    /// Whether any of its threads has run.
    bool HasRun = false;
    bool AnyFlag = false, BarrierResult = false;
    uint32_t CollectivesSincePause = 0;
  };

  /// The places of blocks that start together. None is used again until all
  /// have exited.
  struct Cluster {
    Block *Blocks = nullptr;
    int32_t Live = 0, AtBarrier = 0; ///< Threads.
  };

  // Launching, on the caller's stack.
  void startBlock(Block &Started, int32_t Id);
  void startCluster(Cluster &Started, int32_t Id);
  void checkExited(const Cluster &Exited) const;
  std::string describeWaits() const;

  // Scheduling.
  void runFibers();
  Thread &pickLane(Warp &From);
  bool pickBlock();
  Thread &pickWarp();
  void switchTo(Thread &Self, Thread &Next);
  void suspend(Thread &Self);
  void noteCollective(Warp &Group);
  void releaseWarp(Warp &Group);
  void wakeWarps(Block &Parent);
  void releaseBarrier(Block &Parent);
  void releaseCluster(Cluster &Team);
  void retire(Thread &Self);
  const int32_t *exchange(Thread &Self, Collective Kind, int32_t Value);
  template <typename... Parts>
  void abandon(Thread &Self, gems_status Cause, const Parts &...Values);

  // What a fiber runs, and the services of gems_thread.
  static void runThread(boost::context::detail::transfer_t From);
  static int32_t barrier(gems_thread *Raw, int32_t Flag);
  static int32_t shuffle(gems_thread *Raw, int32_t Value, int32_t Source);
  static int32_t ballot(gems_thread *Raw, int32_t Flag);
  static const double *gather(gems_thread *Raw, double A, double B, double C);
  static void pause(gems_thread *Raw);
  static void copyAsync(gems_thread *Raw, void *To, const void *From,
                        int32_t Bytes);
  static void copyCommit(gems_thread *Raw);
  static void copyWait(gems_thread *Raw, int32_t Pending);
  static void clusterBarrier(gems_thread *Raw);
  static void *mapShared(gems_thread *Raw, void *Shared, int32_t Rank);

  const Launch &Request;
  int32_t ClusterSize;
  Random Schedule;
  std::vector<Block> Resident;
  std::vector<Cluster> Clusters;
  Stacks Memory;

  Thread Host = {}; ///< The caller, suspended while fibers run.
  Thread *Running = nullptr;
  Block *Active = nullptr;
  /// What is left of the running warp's turn, and of its block's.
  uint32_t SliceLeft = 0, TurnsLeft = 0;
  uint32_t PausesWithoutProgress = 0;

  /// Why the fibers switched back to the caller. With neither, none can run.
  Cluster *Finished = nullptr;
  gems_status Status = GEMS_SUCCESS;
  std::string Fault;
};

} // namespace gems::runtime

#endif // GEMS_RUNTIME_EMULATOR_GRID_H
