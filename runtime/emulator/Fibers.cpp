// What the threads of a launch run: the scheduler, and the services of
// gems_thread.
#include "emulator/Grid.h"

#include <utility>

namespace gems::runtime {

namespace context = boost::context::detail;

/// A warp's turn lasts 2^i collectives, and a block's 2^i turns of its warps,
/// for a random i below this.
constexpr uint32_t SliceScales = 11;

/// The emulator can't see what a paused thread waits for. It calls a launch
/// deadlocked after this many pauses without a sign of progress, which is any
/// of: a thread returns; a thread's pauses change their rhythm, so it has left
/// a loop; a block gets through many collectives without a pause.
constexpr uint32_t MaxPauses = 1U << 22;
constexpr uint32_t ManyCollectives = 256;

static uint32_t laneBit(const gems_thread &Self) {
  return 1U << (static_cast<uint32_t>(Self.thread_id) % WarpSize);
}

//===--- Scheduling -------------------------------------------------------===//

inline Grid::Thread &Grid::pickLane(Warp &From) {
  uint32_t First = Schedule.below(WarpSize);
  uint64_t Twice = uint64_t(From.Ready) << WarpSize | From.Ready;
  return From.Lanes[(First + __builtin_ctzll(Twice >> First)) % WarpSize];
}

/// Starts the turn of a block that can run, if there is one.
bool Grid::pickBlock() {
  TurnsLeft = 1U << Schedule.below(SliceScales);
  size_t Place = Schedule.below(Resident.size());
  for (size_t Tried = 0; Tried < Resident.size(); ++Tried) {
    Active = &Resident[Place];
    if (!Active->Runnable.empty())
      return true;
    Place = Place + 1 == Resident.size() ? 0 : Place + 1;
  }
  return false;
}

/// Takes a warp out of its block's Runnable, and starts its turn.
Grid::Thread &Grid::pickWarp() {
  if ((TurnsLeft == 0 || Active->Runnable.empty()) && !pickBlock())
    return Host;
  --TurnsLeft;
  std::vector<Warp *> &Runnable = Active->Runnable;
  std::swap(Runnable[Schedule.below(Runnable.size())], Runnable.back());
  Warp &Picked = *Runnable.back();
  Runnable.pop_back();
  SliceLeft = 1U << Schedule.below(SliceScales);
  return pickLane(Picked);
}

/// A switch upsets the processor's prediction of returns, so each frame between
/// it and the kernel would cost a misprediction: hence the forced inlining.
[[gnu::always_inline]] inline void Grid::switchTo(Thread &Self, Thread &Next) {
  if (&Self == &Next)
    return;
  Running = &Next;
  context::transfer_t From = context::jump_fcontext(Next.Context, &Self);
  static_cast<Thread *>(From.data)->Context = From.fctx;
}

/// Returns when a cluster has exited, a thread has faulted, or none can run.
void Grid::runFibers() {
  Finished = nullptr;
  TurnsLeft = 0;
  switchTo(Host, pickWarp());
}

/// Lets others run. Returns once `Self` is ready and has been picked.
[[gnu::always_inline]] inline void Grid::suspend(Thread &Self) {
  Warp &Group = *Self.Group;
  if (Group.Ready != 0 && SliceLeft == 0)
    Group.Parent->Runnable.push_back(&Group);
  switchTo(Self,
           Group.Ready != 0 && SliceLeft != 0 ? pickLane(Group) : pickWarp());
}

/// Ends the launch; the fibers are never resumed.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] void Grid::abandon(Thread &Self, gems_status Cause,
                                                const Parts &...Values) {
  Status = Cause;
  Fault = concat("block ", Self.block_id, ", thread ", Self.thread_id, ": ",
                 Values...);
  switchTo(Self, Host);
}

void Grid::noteCollective(Warp &Group) {
  ++Group.Collectives;
  if (++Group.Parent->CollectivesSincePause >= ManyCollectives)
    PausesWithoutProgress = 0;
}

void Grid::releaseWarp(Warp &Group) {
  std::array<int32_t, WarpSize> &Values = Group.Values[Group.Phase];
  // What a lane that has returned passes is undefined.
  for (uint32_t Gone = ~Group.Live; Gone != 0; Gone &= Gone - 1)
    Values[__builtin_ctz(Gone)] = -1;
  if (Group.Kind == Collective::Ballot) {
    Group.Votes = 0;
    for (int Lane = 0; Lane < WarpSize; ++Lane)
      Group.Votes |= static_cast<uint32_t>(Values[Lane] != 0) << Lane;
    Group.Votes &= Group.Live;
  }
  Group.Phase ^= 1;
  Group.InCollective = 0;
  Group.Ready = Group.Live;
  --SliceLeft;
  noteCollective(Group);
}

/// All the live threads of `Parent` leave a barrier.
void Grid::wakeWarps(Block &Parent) {
  for (Warp &Group : Parent.Warps) {
    Group.Ready = Group.Live;
    if (Group.Ready != 0 && &Group != Running->Group)
      Parent.Runnable.push_back(&Group);
    ++Group.Collectives;
  }
  noteCollective(*Running->Group);
  // The warp that came last must not always be the first to leave.
  SliceLeft = 0;
}

void Grid::releaseBarrier(Block &Parent) {
  Parent.BarrierResult = std::exchange(Parent.AnyFlag, false);
  Parent.AtBarrier = 0;
  wakeWarps(Parent);
}

void Grid::releaseCluster(Cluster &Team) {
  Team.AtBarrier = 0;
  for (int32_t Rank = 0; Rank < ClusterSize; ++Rank) {
    Team.Blocks[Rank].AtClusterBarrier = 0;
    wakeWarps(Team.Blocks[Rank]);
  }
  // Nor must the block that came last.
  TurnsLeft = 0;
}

/// Waits for the warp, and returns the values that its lanes passed.
[[gnu::always_inline]] inline const int32_t *
Grid::exchange(Thread &Self, Collective Kind, int32_t Value) {
  Warp &Group = *Self.Group;
  if (Group.Kind != Kind) {
    if (Group.InCollective != 0)
      abandon(Self, GEMS_DEVICE_ERROR,
              "the lanes of the warp are in collectives of different kinds");
    Group.Kind = Kind;
  }
  int32_t *Values = Group.Values[Group.Phase].data();
  Values[static_cast<uint32_t>(Self.thread_id) % WarpSize] = Value;
  Group.Ready &= ~laneBit(Self);
  Group.InCollective |= laneBit(Self);
  if (Group.InCollective == Group.Live)
    releaseWarp(Group);
  suspend(Self);
  return Values;
}

//===--- The fibers -------------------------------------------------------===//

void Grid::runThread(context::transfer_t From) {
  auto &Previous = *static_cast<Thread *>(From.data);
  Previous.Context = From.fctx;
  Grid &Owner = *Previous.Owner;
  Thread &Self = *Owner.Running;
  Block &Parent = *Self.Group->Parent;
  if (!std::exchange(Parent.HasRun, true) && Owner.ClusterSize > 1 &&
      !Parent.Shared.isPoison())
    Owner.abandon(Self, GEMS_DEVICE_ERROR,
                  "its shared memory was written before the block had started");
  Owner.Request.Kernel.function(Owner.Request.Slots, &Self);
  Self.Copies.landAll();
  Owner.retire(Self);
}

/// A thread that has returned counts for no collective, so it may end one.
inline void Grid::retire(Thread &Self) {
  Warp &Group = *Self.Group;
  Block &Parent = *Group.Parent;
  Cluster &Team = *Parent.Team;
  Group.Live &= ~laneBit(Self);
  Group.Ready &= ~laneBit(Self);
  PausesWithoutProgress = 0;
  // A late read by another block finds poison, and a late write disturbs it.
  if (--Parent.Live == 0 && ClusterSize > 1)
    Parent.Shared.poison();
  if (--Team.Live == 0) {
    // The next cluster can't be set up from a stack that it will use.
    Finished = &Team;
    switchTo(Self, Host);
  }
  if (Group.Live != 0 && Group.InCollective == Group.Live)
    releaseWarp(Group);
  if (Parent.Live != 0 && Parent.AtBarrier == Parent.Live)
    releaseBarrier(Parent);
  if (Team.AtBarrier == Team.Live)
    releaseCluster(Team);
  suspend(Self);
}

int32_t Grid::barrier(gems_thread *Raw, int32_t Flag) {
  auto &Self = *static_cast<Thread *>(Raw);
  Block &Parent = *Self.Group->Parent;
  Self.Group->Ready &= ~laneBit(Self);
  Parent.AnyFlag |= Flag != 0;
  if (++Parent.AtBarrier == Parent.Live)
    Self.Owner->releaseBarrier(Parent);
  Self.Owner->suspend(Self);
  return Parent.BarrierResult;
}

void Grid::clusterBarrier(gems_thread *Raw) {
  auto &Self = *static_cast<Thread *>(Raw);
  Block &Parent = *Self.Group->Parent;
  Self.Group->Ready &= ~laneBit(Self);
  ++Parent.AtClusterBarrier;
  if (++Parent.Team->AtBarrier == Parent.Team->Live)
    Self.Owner->releaseCluster(*Parent.Team);
  Self.Owner->suspend(Self);
}

void *Grid::mapShared(gems_thread *Raw, void *Shared, int32_t Rank) {
  auto &Self = *static_cast<Thread *>(Raw);
  Grid &Owner = *Self.Owner;
  const Block &Parent = *Self.Group->Parent;
  uintptr_t Offset = reinterpret_cast<uintptr_t>(Shared) -
                     reinterpret_cast<uintptr_t>(Self.shared);
  if (Rank < 0 || Rank >= Owner.ClusterSize)
    Owner.abandon(Self, GEMS_DEVICE_ERROR, "maps the shared memory of rank ",
                  Rank, " in a cluster of ", Owner.ClusterSize);
  if (Offset > Parent.Shared.size())
    Owner.abandon(Self, GEMS_DEVICE_ERROR,
                  "maps an address that is outside its shared memory");
  const Block &Other = Parent.Team->Blocks[Rank];
  if (Other.Live == 0)
    Owner.abandon(Self, GEMS_DEVICE_ERROR, "maps the shared memory of block ",
                  Other.Threads[0].block_id, ", which has exited");
  return Other.Shared.data() + Offset;
}

int32_t Grid::shuffle(gems_thread *Raw, int32_t Value, int32_t Source) {
  auto &Self = *static_cast<Thread *>(Raw);
  // The hardware, too, reads only the low bits of the source.
  return Self.Owner->exchange(Self, Collective::Shuffle,
                              Value)[static_cast<uint32_t>(Source) % WarpSize];
}

int32_t Grid::ballot(gems_thread *Raw, int32_t Flag) {
  auto &Self = *static_cast<Thread *>(Raw);
  Self.Owner->exchange(Self, Collective::Ballot, Flag);
  return static_cast<int32_t>(Self.Group->Votes);
}

const double *Grid::gather(gems_thread *Raw, double A, double B, double C) {
  auto &Self = *static_cast<Thread *>(Raw);
  double *All = Self.Group->Gathered[Self.Group->Phase].data();
  double *Mine = All + size_t{3} * (Self.thread_id % WarpSize);
  Mine[0] = A, Mine[1] = B, Mine[2] = C;
  Self.Owner->exchange(Self, Collective::Gather, 0);
  return All;
}

void Grid::pause(gems_thread *Raw) {
  auto &Self = *static_cast<Thread *>(Raw);
  Grid &Owner = *Self.Owner;
  Warp &Group = *Self.Group;
  uint64_t Gap = Group.Collectives - Self.PausedAt;
  Self.PausedAt = Group.Collectives;
  if (Gap != std::exchange(Self.PauseGap, Gap))
    Owner.PausesWithoutProgress = 0;
  Group.Parent->CollectivesSincePause = 0;
  if (++Owner.PausesWithoutProgress > MaxPauses)
    Owner.abandon(Self, GEMS_DEADLOCK);
  Owner.SliceLeft = Owner.TurnsLeft = 0;
  Owner.suspend(Self);
}

void Grid::copyAsync(gems_thread *Raw, void *To, const void *From,
                     int32_t Bytes) {
  auto &Self = *static_cast<Thread *>(Raw);
  Grid &Owner = *Self.Owner;
  uintptr_t Offset = reinterpret_cast<uintptr_t>(To) -
                     reinterpret_cast<uintptr_t>(Self.shared);
  size_t Size = Self.Group->Parent->Shared.size();
  if (Bytes != 4 && Bytes != 8 && Bytes != 16)
    Owner.abandon(Self, GEMS_DEVICE_ERROR, "an asynchronous copy has ", Bytes,
                  " bytes, not 4, 8 or 16");
  else if (Offset > Size || Offset + Bytes > Size)
    Owner.abandon(Self, GEMS_DEVICE_ERROR,
                  "an asynchronous copy writes outside shared memory");
  else if (((Offset | reinterpret_cast<uintptr_t>(From)) & (Bytes - 1)) != 0)
    Owner.abandon(Self, GEMS_DEVICE_ERROR, "an asynchronous copy of ", Bytes,
                  " bytes is misaligned");
  else if (Owner.Schedule.below(2) == 0)
    std::memcpy(To, From, Bytes);
  else
    Self.Copies.defer(To, From, Bytes);
}

void Grid::copyCommit(gems_thread *Raw) {
  static_cast<Thread *>(Raw)->Copies.commit();
}

void Grid::copyWait(gems_thread *Raw, int32_t Pending) {
  static_cast<Thread *>(Raw)->Copies.wait(Pending);
}

} // namespace gems::runtime
