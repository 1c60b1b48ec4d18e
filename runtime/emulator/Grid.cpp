#include "emulator/Grid.h"

#include <algorithm>
#include <numeric>

namespace gems::runtime {

namespace context = boost::context::detail;

constexpr size_t SharedAlignment = 16;
constexpr int64_t BlocksPerMultiprocessor = 2;

/// Whole clusters, and at least one however few the multiprocessors are.
static size_t residentBlocks(const Launch &Request,
                             const gems_device_limits &Limits) {
  int64_t Fit = Limits.shared_bytes / std::max(Request.SharedBytes, 1);
  size_t Most = std::min<size_t>(
      {static_cast<size_t>(Request.Grid),
       static_cast<size_t>(Limits.multiprocessors *
                           std::min(Fit, BlocksPerMultiprocessor)),
       Stacks::MaxCount / Request.Block});
  size_t Unit = std::max(Request.Cluster, 1);
  return std::max(Most / Unit * Unit, Unit);
}

Grid::Block::Block(const Launch &Request)
    : Shared(Request.SharedBytes, SharedAlignment),
      Warps(Request.Block / WarpSize), Threads(Request.Block) {
  Shared.poisonMargins();
  Runnable.reserve(Warps.size());
}

Grid::Grid(const Launch &Request, const gems_device_limits &Limits,
           uint64_t Seed)
    : Request(Request), ClusterSize(std::max(Request.Cluster, 1)),
      Schedule(Seed), Memory(residentBlocks(Request, Limits) * Request.Block) {
  size_t Count = residentBlocks(Request, Limits);
  if (Request.Cooperative && Count < static_cast<size_t>(Request.Grid))
    fail(GEMS_NOT_SUPPORTED, "kernel ", Request.Kernel.name, " needs ",
         Request.Grid, " blocks at once, and the emulator holds ", Count,
         "; give it fewer multiprocessors");
  while (Resident.size() < Count)
    Resident.emplace_back(Request);
  for (size_t First = 0; First < Count; First += ClusterSize)
    Clusters.push_back({&Resident[First]});
  Host.Owner = this;
}

void Grid::startBlock(Block &Started, int32_t Id) {
  size_t Place = &Started - Resident.data();
  Started.Shared.poison();
  Started.Live = Request.Block;
  Started.HasRun = false;
  for (int32_t I = 0; I < Request.Block; ++I) {
    Thread &Lane = Started.Threads[I];
    Warp &Group = Started.Warps[I / WarpSize];
    static_cast<gems_thread &>(Lane) = {I,
                                        Request.Block,
                                        Id,
                                        Request.Grid,
                                        Started.Shared.data(),
                                        barrier,
                                        shuffle,
                                        ballot,
                                        pause,
                                        copyAsync,
                                        copyCommit,
                                        copyWait,
                                        gather,
                                        Id % ClusterSize,
                                        ClusterSize,
                                        clusterBarrier,
                                        mapShared};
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

void Grid::startCluster(Cluster &Started, int32_t Id) {
  Started.Live = ClusterSize * Request.Block;
  for (int32_t Rank = 0; Rank < ClusterSize; ++Rank) {
    Started.Blocks[Rank].Team = &Started;
    startBlock(Started.Blocks[Rank], Id * ClusterSize + Rank);
  }
}

/// Each block's shared memory was poisoned as it exited.
void Grid::checkExited(const Cluster &Exited) const {
  for (int32_t Rank = 0; Rank < ClusterSize; ++Rank)
    if (const Block &Place = Exited.Blocks[Rank]; !Place.Shared.isPoison())
      fail(GEMS_DEVICE_ERROR, "kernel ", Request.Kernel.name,
           " wrote to the shared memory of block ", Place.Threads[0].block_id,
           " after it had exited");
}

void Grid::run() {
  // A GPU promises no order of clusters. Any step coprime to their number
  // visits each once.
  auto Count = static_cast<uint32_t>(Request.Grid / ClusterSize);
  uint32_t Id = Schedule.below(Count), Step = Schedule.below(Count);
  while (std::gcd(Step, Count) != 1)
    ++Step;
  uint32_t Started = 0;
  auto StartNext = [&](Cluster &Place) {
    Id = (Id + Step) % Count;
    startCluster(Place, static_cast<int32_t>(Id));
    ++Started;
  };

  for (Cluster &Place : Clusters)
    StartNext(Place);
  for (uint32_t Done = 0; Done < Count; ++Done) {
    runFibers();
    if (Status == GEMS_DEADLOCK || (Status == GEMS_SUCCESS && !Finished))
      fail(GEMS_DEADLOCK, "kernel ", Request.Kernel.name,
           " is deadlocked with ", Done, " of ", Count,
           ClusterSize > 1 ? " clusters" : " blocks", " finished and ",
           Count - Started, " not started", describeWaits());
    if (Status != GEMS_SUCCESS)
      fail(Status, "kernel ", Request.Kernel.name, ", ", Fault);
    if (ClusterSize > 1)
      checkExited(*Finished);
    if (Started < Count)
      StartNext(*Finished);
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
    Text += concat(
        "; block ", Place.Threads[0].block_id, " has ", Place.AtBarrier,
        " threads at a barrier, ",
        Place.AtClusterBarrier == 0
            ? ""
            : concat(Place.AtClusterBarrier, " at a cluster barrier, "),
        InCollective, " in a shuffle or ballot and ",
        Place.Live - Place.AtBarrier - Place.AtClusterBarrier - InCollective,
        " polling");
  }
  return Text;
}

} // namespace gems::runtime
