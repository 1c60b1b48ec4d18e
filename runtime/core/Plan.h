// A plan is a list of calls of entries, with their argument words worked out
// but for the addresses and the batch size. It knows no op.
#ifndef GEMS_RUNTIME_CORE_PLAN_H
#define GEMS_RUNTIME_CORE_PLAN_H

#include "core/Context.h"
#include "core/Overlap.h"

#include <memory>
#include <string>
#include <vector>

namespace gems::runtime {

/// The execute function of the API that a plan belongs to.
enum class PlanKind : uint8_t {
  Svd,
  Polar,
  NearestRotation,
  Cumprod,
  CumprodBackward,
  SegmentedCumprod,
  SegmentedCumprodBackward,
  Recurrence,
  Call
};

/// A tensor or scalar that the caller passes to each execution.
struct Operand {
  std::string Name;
  gems_layout Layout = {};
  bool Present = false;
  bool Written = false;
  /// Whether dimension 0 is its own, and no batch.
  bool IsWhole = false;
  /// For a tensor with elements: their size and extent. Else zero.
  int64_t ElementBytes = 0;
  Extent Bytes;
};

/// The sources of a word, other than an operand's index.
constexpr int FromWorkspace = -1;
constexpr int FromNowhere = -2;

struct Step {
  /// Adds the value of `Source` to a word.
  struct Binding {
    int Word, Source;
  };
  /// Sets a word to `Factor` times the batch size.
  struct BatchSize {
    int Word;
    int64_t Factor;
  };
  /// A dimension that the host walks. It has a stride in bytes for each
  /// binding.
  struct Loop {
    int64_t Size;
    std::vector<int64_t> Strides;
    /// Whether the size is in proportion to the batch size.
    bool HoldsBatch;
  };

  const gems_entry *Entry = nullptr;
  const LoadedEntry *Loaded = nullptr;
  std::vector<int64_t> Words;
  std::vector<Binding> Bindings;
  std::vector<BatchSize> BatchSizes;
  std::vector<Loop> Loops;
};

struct Plan {
  /// `Values` has a word for each operand, as an entry would take it.
  void execute(const int64_t *Values, int64_t Batch, void *Workspace,
               int64_t WorkspaceBytes, void *Stream) const;
  /// The same, in a workspace that is allocated and freed on `Stream`. Only
  /// inside Device::onStream, for a plan that was made for that stream.
  void executeWithOwnWorkspace(const int64_t *Values, void *Stream) const;

  int64_t workspaceBytes() const { return DenseBytes + ScratchBytes; }

  PlanKind Kind = PlanKind::Call;
  std::shared_ptr<Context> Owner;
  /// What the entries were chosen for, and see at every execution.
  gems_device_limits Limits = {};
  std::vector<Operand> Operands;
  std::vector<Step> Steps;

  /// The size of dimension 0, if an execution may shrink it.
  int64_t MaxBatch = GEMS_PLANNED_BATCH;
  /// Whether the function was compiled for that size alone.
  bool HasStaticBatch = false;
  /// Whether operands 0 and 1 may be one tensor, and if not, any special
  /// reason to give when their addresses are equal.
  bool AllowsInPlace = false;
  std::string InPlaceRefusal;

  /// The workspace is the dense copies of operands, then what the steps use in
  /// turn.
  int64_t DenseBytes = 0, ScratchBytes = 0;

  const gems_entry *Chosen = nullptr;
  std::vector<std::string> Candidates;
};

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_PLAN_H
