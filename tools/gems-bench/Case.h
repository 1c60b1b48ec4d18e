// One row of a case file, for an op or a function of a module.
#ifndef GEMS_TOOLS_GEMS_BENCH_CASE_H
#define GEMS_TOOLS_GEMS_BENCH_CASE_H

#include "Csv.h"
#include "Meter.h"
#include "peers/Peers.h"
#include "support/Device.h"

namespace gems::bench {

struct Result {
  double microseconds = 0;
  /// In units of the contract's bound: at most 1 if it is met.
  double error = 0;
  /// Whether the time is scaled up from a part of the batch.
  bool scaled = false;
};

/// An error in units of the bound, and what is wrong if that is above 1.
using Verdict = std::pair<double, std::string>;

/// Throws if the peer fails.
struct PeerTrial {
  std::string name;
  std::function<Result()> run;
};

/// A case with its input on the device.
class Trial {
public:
  virtual ~Trial() = default;

  virtual const Plan &plan() const = 0;
  virtual void force(const std::string &entry) = 0;
  /// What the inputs and the outputs hold together.
  virtual int64_t bytes() const = 0;

  /// Poisons the outputs, or restores an input that is overwritten.
  virtual void prepare() = 0;
  virtual void execute() = 0;
  /// Of the latest execution; none if there is no reference to check against.
  virtual std::optional<Verdict> error() = 0;

  virtual std::vector<PeerTrial> peers(const Peers &library) = 0;
};

struct Case {
  /// The columns that define it, for the result file.
  Row key;
  /// "4096x32x32 f32 thin", and any variant.
  std::string name;
  /// How the labels of the entries to run start; if empty, the flags choose.
  std::vector<std::string> entries;
  std::function<std::unique_ptr<Trial>(const Handle &, Meter &,
                                       const std::string &entry)>
      start;

  /// Takes the columns of `row` that are named, where it has them.
  void describe(const Row &row, std::string shape,
                const std::vector<std::string> &sizes,
                const std::vector<std::string> &words) {
    name = std::move(shape);
    key.set("regime", row.get("regime"));
    for (const std::string &column : sizes)
      key.set(column, row.get(column));
    for (const std::string &column : words) {
      key.set(column, row.get(column));
      if (!row.get(column).empty())
        name += " " + row.get(column);
    }
  }
};

/// Null if gems-bench was built without them. Fails if they cannot be loaded.
const Peers *loadPeers();

/// Which scan a row of a cumprod's case file stands for.
struct ScanPass {
  /// Whether it is a linear recurrence.
  bool hasTerms;
  bool isBackward;
};

inline int64_t getOffsetBytes(const support::Scan &scan) {
  return scan.offsets ? scan.offsets.placement().storageBytes() : 0;
}

/// For every pass but cumprod's forward one. All inputs lie as `operands.in`.
std::unique_ptr<Trial> startRecurrence(const Handle &device, Meter &meter,
                                       const support::CumprodOperands &operands,
                                       ScanPass pass, const std::string &entry);

/// All fail on a cell that makes no sense.
Case parseSvdCase(const Row &row);
Case parseCumprodCase(const Row &row, ScanPass pass);
Case parseCallCase(const Row &row);

} // namespace gems::bench

#endif // GEMS_TOOLS_GEMS_BENCH_CASE_H
