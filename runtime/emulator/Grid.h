// One kernel launch on the emulator: a fiber for each resident thread, all on
// the calling thread, in an order that a seed decides.
//
// A fiber runs until it must wait, and then switches straight to another ready
// lane of its warp, so a warp's collective costs one switch for each lane. A
// warp, and likewise a block, keeps running for a random while, so that
// schedules have both fine interleavings and some that are far ahead.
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
    /// else at the barrier.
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
    int32_t Live = 0, AtBarrier = 0;
    bool AnyFlag = false, BarrierResult = false;
    uint32_t CollectivesSincePause = 0;
  };

  // Launching, on the caller's stack.
  void startBlock(size_t Place, int32_t Id);
  std::string describeWaits() const;

  // Scheduling.
  Thread &pickLane(Warp &From);
  bool pickBlock();
  Thread &pickWarp();
  void switchTo(Thread &Self, Thread &Next);
  void suspend(Thread &Self);
  void noteCollective(Warp &Group);
  void releaseWarp(Warp &Group);
  void releaseBarrier(Block &Parent);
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

  const Launch &Request;
  Random Schedule;
  std::vector<Block> Resident;
  Stacks Memory;

  Thread Host = {}; ///< The caller, suspended while fibers run.
  Thread *Running = nullptr;
  Block *Active = nullptr;
  /// What is left of the running warp's turn, and of its block's.
  uint32_t SliceLeft = 0, TurnsLeft = 0;
  uint32_t PausesWithoutProgress = 0;

  /// Why the fibers switched back to the caller. With neither, none can run.
  Block *Finished = nullptr;
  gems_status Status = GEMS_SUCCESS;
  std::string Fault;
};

} // namespace gems::runtime

#endif // GEMS_RUNTIME_EMULATOR_GRID_H
