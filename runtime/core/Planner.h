// Builds a plan: declares the operands, and dispatches each call to an entry.
#ifndef GEMS_RUNTIME_CORE_PLANNER_H
#define GEMS_RUNTIME_CORE_PLANNER_H

#include "core/Plan.h"

#include <string>
#include <vector>

namespace gems::runtime {

/// What a call does with a tensor. After Write it holds nothing from before.
/// ReadWhole is for one that shares no dimension with the others.
enum class Access : uint8_t { Read, Write, Update, ReadWhole, Absent };

/// An argument of an entry: a view of an operand or of the workspace, or a
/// constant.
struct Argument {
  static Argument constant(int32_t Type, int64_t Word) {
    return {{Type, GEMS_SCALAR_RANK, {}, {}}, FromNowhere, Word};
  }
  /// An entry takes an absent tensor as one whose sizes are all zero.
  static Argument absent(int32_t Type, int32_t Rank) {
    return {{Type, Rank, {}, {}}, FromNowhere, 0, -1, Access::Absent};
  }

  /// Whether folding applies: it is not a scalar, absent or read whole.
  bool isTensor() const { return Layout.rank >= 0 && Use < Access::ReadWhole; }

  gems_layout Layout = {};
  /// The first word is the value of `Source` plus `Offset`.
  int Source = FromNowhere;
  int64_t Offset = 0;
  /// The dimension, if any, whose size is in proportion to the batch size.
  int BatchDim = -1;
  Access Use = Access::Read;
};

struct Call {
  std::string Function;
  std::vector<Argument> Arguments;
  /// These have a stride for each argument.
  std::vector<Step::Loop> Loops = {};
};

class Planner {
public:
  /// `Request` says what the caller asked for, in logs and messages. The plan
  /// is for the multiprocessors that run `Stream`.
  Planner(std::shared_ptr<Context> Owner, PlanKind Kind, std::string Request,
          void *Stream);

  /// Lets executions shrink dimension 0 of the operands added after this.
  void allowSmallerBatch(int64_t MaxBatch) { Result.MaxBatch = MaxBatch; }
  /// Lets operands 0 and 1 be one tensor, or says why they can't be.
  void allowInPlace() { Result.AllowsInPlace = true; }
  void refuseInPlace(std::string Reason) {
    Result.InPlaceRefusal = std::move(Reason);
  }

  /// Declares the next operand, whose layout is checked, or null if absent.
  Argument addOperand(const std::string &Name, const gems_layout *Layout,
                      bool Written);
  /// The same for the offsets of segments, which it checks.
  Argument addOffsets(const gems_layout *Layout);

  /// Reserves a tensor whose layout is as denseLike gives it.
  Argument addDense(const Argument &Like, int Fastest);

  /// The entries with the name, types and ranks of `Wanted`, best first.
  std::vector<const gems_entry *> overloads(const Call &Wanted) const;
  /// Those of them that accept its sizes and strides.
  std::vector<const gems_entry *> candidates(const Call &Wanted) const;

  /// Appends the call that the plan reports, or a helper's if it has one.
  /// `Forced` may be null or empty.
  void addMainCall(const Call &Wanted, const char *Forced);
  void addHelperCall(const Call &Wanted);

  Plan finish() { return std::move(Result); }

private:
  std::vector<const gems_entry *> requireCandidates(const Call &Wanted) const;
  bool hasStaticBatch(Call Wanted) const;
  void append(const Call &Wanted, const gems_entry &Entry);
  int64_t checkWorkspace(int64_t Bytes, int64_t Beside) const;
  const DeviceProperties &properties() const {
    return Result.Owner->device().properties();
  }

  Plan Result;
  std::string Request;
};

/// "svd(f32[8, 3, 3], ...)"
std::string describe(const Call &Wanted);

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_PLANNER_H
