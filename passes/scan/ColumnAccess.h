// How the threads of a column scan reach their elements.
#ifndef GEMS_PASSES_SCAN_COLUMNACCESS_H
#define GEMS_PASSES_SCAN_COLUMNACCESS_H

#include "passes/scan/Runs.h"
#include "passes/scan/Scan.h"

namespace gems {

/// Positions count in the scan's order, and a run is `items` of them.
///
/// With vectors, a line's first run is cut short so that the others start on a
/// vector. The strides decide by how much, and no address does, so alignment
/// changes no bit of a result. A padded position counts from where that first
/// run would start if it were full.
class ColumnAccess {
public:
  struct Line {
    /// The address of the first position in each array.
    Values origins;
    /// The positions that the first run lacks, as i64.
    Value exists, padding;
  };
  struct Run {
    const Line &line;
    /// Its first position as i64, and how many it has as i32.
    Value first, count;
  };

  /// On the host.
  ColumnAccess(ScanOp op, const Lines &lines, int items, bool usesVectors);

  /// The array whose layout the threads should suit.
  const View &getLeading() const {
    return lines.outs.empty() ? lines.ins[0] : lines.outs[0];
  }
  Value getPaddedLength() const { return lines.getLength() + mostPadding; }
  /// Whether a run that is not full may come before others.
  Value hasShortRuns() const { return mostPadding > 0; }

  Line locate(const Values &index, Value exists) const;
  /// The run that starts at a padded position, as far as it lies before `end`.
  Run getRun(const Line &line, Value start, Value end) const;
  /// Only loads. `unpack` makes the result into the elements of each position,
  /// which are arbitrary past the run's count.
  Values fetch(const Run &run) const;
  llvm::SmallVector<Values> unpack(const Run &run, const Values &fetched) const;
  void write(const Run &run, llvm::ArrayRef<Values> outputs) const;

private:
  /// Consecutive arrays that may be interleaved.
  struct Group {
    size_t first, count;
    Value isDense;
  };

  Group findGroup(size_t first, size_t count) const;
  llvm::SmallVector<VectorRun, 1> getVectors(const Run &run,
                                             llvm::ArrayRef<Group> some) const;
  using Visit =
      llvm::function_ref<void(int item, const Values &at, Value exists)>;
  void visitItems(const Run &run, size_t from, size_t to, Visit visit) const;

  const Lines &lines;
  const int items;
  const bool usesVectors;
  const Value reverse;
  /// The arrays, with a reverse line turned round.
  llvm::SmallVector<View, 2> views;
  llvm::SmallVector<Group> inGroups, outGroups;
  /// One less than a power of two, as i64.
  Value mostPadding;
};

} // namespace gems

#endif
