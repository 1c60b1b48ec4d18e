// Execution. Unless it fails, Plan::execute neither allocates nor locks.
#include "core/Plan.h"

#include "support/Launcher.h"

#include <algorithm>

namespace gems::runtime {
namespace {

constexpr int MaxWords = GEMS_MAX_ARGUMENTS * (1 + 2 * GEMS_MAX_RANK);

/// An operand, or the workspace, as one execution has it.
struct Placed {
  const Operand &Tensor;
  int64_t Address;
  int64_t Batch;

  gems_layout layout() const {
    gems_layout Layout = Tensor.Layout;
    if (Batch != GEMS_PLANNED_BATCH && !Tensor.IsWhole)
      Layout.sizes[0] = Batch;
    return Layout;
  }

  /// A quick test that is almost always false, on the planned extent.
  bool mayTouch(int64_t Other, Extent Bytes) const {
    return Address + Tensor.Bytes.Begin < Other + Bytes.End &&
           Other + Bytes.Begin < Address + Tensor.Bytes.End;
  }

  void checkApart(const char *Name, const gems_layout &Layout,
                  int64_t Other) const {
    Overlap Found = overlaps(layout(), Layout, Other - Address);
    if (Found == Overlap::Yes)
      refuse(Name, "overlaps ", Tensor.Name);
    if (Found == Overlap::Undecided)
      refuse(Name, "may overlap ", Tensor.Name,
             ": their strides are too intricate to tell");
  }
};

/// Finds an entry's largest cooperative grid, and launches nothing.
class Rehearsal final : public Launcher {
public:
  using Launcher::Launcher;
  int64_t Blocks = 0;

private:
  void launchKernel(const Launch &Request) override {
    if (Request.Cooperative)
      Blocks = std::max<int64_t>(Blocks, Request.Grid);
  }
  void fillMemory(void *, int64_t, uint8_t) override {}
};

} // namespace

static void checkBatch(const Plan &Plan, int64_t Batch) {
  if (Batch == GEMS_PLANNED_BATCH)
    return;
  if (Plan.MaxBatch == GEMS_PLANNED_BATCH)
    refuse("batch", "dimension 0 of this plan is no batch dimension");
  if (Batch < 0 || Batch > Plan.MaxBatch)
    refuse("batch", Batch, " is outside 0 to the planned ", Plan.MaxBatch);
  if (Plan.HasStaticBatch && Batch != 0 && Batch != Plan.MaxBatch)
    refuse("batch", "the function was compiled for a static batch of ",
           Plan.MaxBatch);
}

static void checkAddress(const Operand &Tensor, int64_t Address) {
  if (!Tensor.Present && Address != 0)
    refuse(Tensor.Name, "has an address, but the plan was made without it");
  if (Tensor.ElementBytes == 0)
    return;
  if (Address == 0)
    refuse(Tensor.Name, "the address is null");
  if ((Address & (Tensor.ElementBytes - 1)) != 0)
    refuse(Tensor.Name, "the address is not aligned to its elements' ",
           Tensor.ElementBytes, " bytes");
}

static void checkWorkspace(int64_t Address, int64_t Bytes, int64_t Needed) {
  if (Bytes < Needed)
    refuse("workspace", "has ", Bytes, " bytes, but the plan needs ", Needed);
  if (Needed == 0)
    return;
  if (Address == 0)
    refuse("workspace", "the address is null");
  if (Address % GEMS_WORKSPACE_ALIGNMENT != 0)
    refuse("workspace", "the address is not aligned to ",
           GEMS_WORKSPACE_ALIGNMENT, " bytes");
}

static void checkOverlap(const Plan &Plan, const int64_t *Values, int64_t Batch,
                         int64_t Workspace) {
  int64_t Needed = Plan.workspaceBytes();
  for (size_t I = 0; I < Plan.Operands.size(); ++I) {
    Placed First{Plan.Operands[I], Values[I], Batch};
    if (First.Tensor.ElementBytes == 0)
      continue;
    if (Needed > 0 && First.mayTouch(Workspace, {0, Needed}))
      First.checkApart("workspace", {GEMS_U8, 1, {Needed}, {1}}, Workspace);

    for (size_t J = I + 1; J < Plan.Operands.size(); ++J) {
      Placed Second{Plan.Operands[J], Values[J], Batch};
      if (Second.Tensor.ElementBytes == 0 ||
          !(First.Tensor.Written || Second.Tensor.Written) ||
          !First.mayTouch(Second.Address, Second.Tensor.Bytes))
        continue;
      if (J == 1 && First.Address == Second.Address) {
        if (Plan.AllowsInPlace)
          continue;
        if (!Plan.InPlaceRefusal.empty())
          refuse(Second.Tensor.Name, Plan.InPlaceRefusal);
      }
      First.checkApart(Second.Tensor.Name.c_str(), Second.layout(),
                       Second.Address);
    }
  }
}

static void checkReach(const Plan &Plan, const int64_t *Values,
                       const void *Workspace, void *Stream) {
  Device &Target = Plan.Owner->device();
  auto Check = [&](const char *Name, const void *Address) {
    if (!Target.reaches(Address, Stream))
      refuse(Name, "the address is not memory that ", Target.properties().Name,
             " can reach; is it a host pointer?");
  };
  for (size_t I = 0; I < Plan.Operands.size(); ++I)
    if (Plan.Operands[I].ElementBytes != 0)
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the word is an address.
      Check(Plan.Operands[I].Name.c_str(), reinterpret_cast<void *>(Values[I]));
  if (Plan.workspaceBytes() > 0)
    Check("workspace", Workspace);
}

/// Runs a step at every index of its loops from `Depth` inwards.
static void walk(const Plan &Plan, const Step &Step, size_t Depth,
                 int64_t Batch, int64_t *Words, void *Scratch, void *Stream) {
  if (Depth == Step.Loops.size()) {
    Step.Loaded->run(Words, Plan.Limits, Scratch, Stream);
    return;
  }
  const Step::Loop &Loop = Step.Loops[Depth];
  int64_t Size = Loop.HoldsBatch && Batch != GEMS_PLANNED_BATCH
                     ? Loop.Size / Plan.MaxBatch * Batch
                     : Loop.Size;
  auto Advance = [&](int64_t Count) {
    for (size_t I = 0; I < Step.Bindings.size(); ++I)
      Words[Step.Bindings[I].Word] += Count * Loop.Strides[I];
  };
  for (int64_t Index = 0; Index < Size; ++Index) {
    walk(Plan, Step, Depth + 1, Batch, Words, Scratch, Stream);
    Advance(1);
  }
  Advance(-Size);
}

/// Calls `Visit` with each step, its words and its part of the workspace.
template <typename Visitor>
static void forEachStep(const Plan &Plan, const int64_t *Values, int64_t Batch,
                        void *Workspace, Visitor Visit) {
  int64_t Words[MaxWords];
  for (const Step &Next : Plan.Steps) {
    std::copy(Next.Words.begin(), Next.Words.end(), Words);
    for (auto [Word, Source] : Next.Bindings)
      Words[Word] += Source == FromWorkspace
                         ? reinterpret_cast<int64_t>(Workspace)
                         : Values[Source];
    if (Batch != GEMS_PLANNED_BATCH)
      for (auto [Word, Factor] : Next.BatchSizes)
        Words[Word] = Batch * Factor;
    Visit(Next, Words, static_cast<char *>(Workspace) + Plan.DenseBytes);
  }
}

/// On fewer multiprocessors than planned, only a cooperative grid can fail. The
/// driver would refuse it too, but after the kernels before it had written.
static void checkRoom(const Plan &Plan, const int64_t *Values, int64_t Batch,
                      void *Workspace, int64_t Multiprocessors) {
  forEachStep(Plan, Values, Batch, Workspace,
              [&](const Step &Next, int64_t *Words, void *Scratch) {
                Rehearsal Trial(*Next.Entry, Plan.Limits);
                Trial.run(Words, Scratch);
                if (Trial.Blocks > Multiprocessors)
                  refuse("stream", "its green context has ", Multiprocessors,
                         " multiprocessors, but the plan needs ", Trial.Blocks,
                         " at once; make a plan for this stream");
              });
}

static void checkArguments(const Plan &Plan, const int64_t *Values,
                           int64_t Batch, void *Workspace,
                           int64_t WorkspaceBytes) {
  auto WorkspaceAddress = reinterpret_cast<int64_t>(Workspace);
  for (size_t I = 0; I < Plan.Operands.size(); ++I)
    checkAddress(Plan.Operands[I], Values[I]);
  checkWorkspace(WorkspaceAddress, WorkspaceBytes, Plan.workspaceBytes());
  checkOverlap(Plan, Values, Batch, WorkspaceAddress);
}

static void enqueue(const Plan &Plan, const int64_t *Values, int64_t Batch,
                    void *Workspace, void *Stream) {
  checkReach(Plan, Values, Workspace, Stream);
  forEachStep(Plan, Values, Batch, Workspace,
              [&](const Step &Next, int64_t *Words, void *Scratch) {
                walk(Plan, Next, 0, Batch, Words, Scratch, Stream);
              });
}

void Plan::execute(const int64_t *Values, int64_t Batch, void *Workspace,
                   int64_t WorkspaceBytes, void *Stream) const {
  checkBatch(*this, Batch);
  if (Batch == 0)
    return;
  checkArguments(*this, Values, Batch, Workspace, WorkspaceBytes);
  Owner->device().onStream(Stream, [&](int64_t Multiprocessors) {
    if (Multiprocessors < Limits.multiprocessors)
      checkRoom(*this, Values, Batch, Workspace, Multiprocessors);
    enqueue(*this, Values, Batch, Workspace, Stream);
  });
}

void Plan::executeWithOwnWorkspace(const int64_t *Values, void *Stream) const {
  int64_t Bytes = workspaceBytes();
  auto Run = [&](void *Workspace) {
    checkArguments(*this, Values, GEMS_PLANNED_BATCH, Workspace, Bytes);
    enqueue(*this, Values, GEMS_PLANNED_BATCH, Workspace, Stream);
  };
  if (Bytes == 0)
    return Run(nullptr);
  Device &Target = Owner->device();
  void *Workspace = Target.allocateWorkspace(Bytes, Stream);
  try {
    Run(Workspace);
  } catch (...) {
    // The first failure is the one to report.
    try {
      Target.freeWorkspace(Workspace, Stream);
    } catch (const Failure &) { // NOLINT(bugprone-empty-catch)
    }
    throw;
  }
  Target.freeWorkspace(Workspace, Stream);
}

} // namespace gems::runtime
