#include "emulator/Grid.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace gems::runtime {

namespace context = boost::context::detail;

constexpr uint32_t AllLanes = ~0U;
constexpr size_t SharedAlignment = 16;
constexpr int64_t BlocksPerMultiprocessor = 2;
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

static size_t residentBlocks(const Launch &Request,
                             const gems_device_limits &Limits) {
  int64_t Fit = Limits.shared_bytes / std::max(Request.SharedBytes, 1);
  return std::min<size_t>(
      {static_cast<size_t>(Request.Grid),
       static_cast<size_t>(Limits.multiprocessors *
                           std::min(Fit, BlocksPerMultiprocessor)),
       Stacks::MaxCount / Request.Block});
}

//===--- Launching --------------------------------------------------------===//

Grid::Block::Block(const Launch &Request)
    : Shared(Request.SharedBytes, SharedAlignment),
      Warps(Request.Block / WarpSize), Threads(Request.Block) {
  Shared.poisonMargins();
  Runnable.reserve(Warps.size());
}

Grid::Grid(const Launch &Request, const gems_device_limits &Limits,
           uint64_t Seed)
    : Request(Request), Schedule(Seed),
      Memory(residentBlocks(Request, Limits) * Request.Block) {
  size_t Count = residentBlocks(Request, Limits);
  if (Request.Cooperative && Count < static_cast<size_t>(Request.Grid))
    fail(GEMS_NOT_SUPPORTED, "kernel ", Request.Kernel.name, " needs ",
         Request.Grid, " blocks at once, and the emulator holds ", Count,
         "; give it fewer multiprocessors");
  while (Resident.size() < Count)
    Resident.emplace_back(Request);
  Host.Owner = this;
}

void Grid::startBlock(size_t Place, int32_t Id) {
  Block &Started = Resident[Place];
  Started.Shared.poison();
  Started.Live = Request.Block;
  for (int32_t I = 0; I < Request.Block; ++I) {
    Thread &Lane = Started.Threads[I];
    Warp &Group = Started.Warps[I / WarpSize];
    static_cast<gems_thread &>(Lane) = {
        I,          Request.Block, Id,     Request.Grid, Started.Shared.data(),
        barrier,    shuffle,       ballot, pause,        copyAsync,
        copyCommit, copyWait,      gather};
    Lane.Owner = this;
    Lane.Group = &Group;
    Lane.Context = context::make_fcontext(
        Memory.reset(Place * Request.Block + I), Stacks::StackBytes, runThread);
    if (I % WarpSize == 0) {
      Group.Live = Group.Ready = AllLanes;
      Group.Lanes = &Lane;
      Group.Parent = &Started;
      Started.Runnable.push_back(&Group);
    }
  }
}

void Grid::run() {
  // A GPU promises no order of blocks. Any step coprime to their number visits
  // each once.
  auto Count = static_cast<uint32_t>(Request.Grid);
  uint32_t Id = Schedule.below(Count), Step = Schedule.below(Count);
  while (std::gcd(Step, Count) != 1)
    ++Step;
  uint32_t Started = 0;
  auto StartNext = [&](size_t Place) {
    Id = (Id + Step) % Count;
    startBlock(Place, static_cast<int32_t>(Id));
    ++Started;
  };

  for (size_t Place = 0; Place < Resident.size(); ++Place)
    StartNext(Place);
  for (uint32_t Done = 0; Done < Count; ++Done) {
    Finished = nullptr;
    TurnsLeft = 0;
    switchTo(Host, pickWarp());
    if (Status == GEMS_DEADLOCK || (Status == GEMS_SUCCESS && !Finished))
      fail(GEMS_DEADLOCK, "kernel ", Request.Kernel.name,
           " is deadlocked with ", Done, " of ", Count, " blocks finished and ",
           Count - Started, " not started", describeWaits());
    if (Status != GEMS_SUCCESS)
      fail(Status, "kernel ", Request.Kernel.name, ", ", Fault);
    if (Started < Count)
      StartNext(Finished - Resident.data());
  }
  for (const Block &Place : Resident)
    if (!Place.Shared.areMarginsIntact())
      fail(GEMS_DEVICE_ERROR, "kernel ", Request.Kernel.name,
           " wrote outside its ", Request.SharedBytes,
           " bytes of shared memory");
}

std::string Grid::describeWaits() const {
  constexpr int MaxListed = 8;
  std::string Text;
  int Listed = 0;
  for (const Block &Place : Resident) {
    if (Place.Live == 0)
      continue;
    if (++Listed > MaxListed)
      return Text + "; ...";
    int InCollective = 0;
    for (const Warp &Group : Place.Warps)
      InCollective += __builtin_popcount(Group.InCollective);
    Text += concat("; block ", Place.Threads[0].block_id, " has ",
                   Place.AtBarrier, " threads at a barrier, ", InCollective,
                   " in a shuffle or ballot and ",
                   Place.Live - Place.AtBarrier - InCollective, " polling");
  }
  return Text;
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

void Grid::releaseBarrier(Block &Parent) {
  Parent.BarrierResult = std::exchange(Parent.AnyFlag, false);
  Parent.AtBarrier = 0;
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
  Owner.Request.Kernel.function(Owner.Request.Slots, &Self);
  Self.Copies.landAll();

  // A thread that has returned counts for no collective, so it may end one.
  Warp &Group = *Self.Group;
  Block &Parent = *Group.Parent;
  Group.Live &= ~laneBit(Self);
  Group.Ready &= ~laneBit(Self);
  Owner.PausesWithoutProgress = 0;
  if (--Parent.Live == 0) {
    // The next block can't be set up from a stack that it will use.
    Owner.Finished = &Parent;
    Owner.switchTo(Self, Owner.Host);
  }
  if (Group.Live != 0 && Group.InCollective == Group.Live)
    Owner.releaseWarp(Group);
  if (Parent.AtBarrier == Parent.Live)
    Owner.releaseBarrier(Parent);
  Owner.suspend(Self);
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
