// The two planners. Each appends a call of any function, with tensors of any
// rank and strides, as calls of entries of one rank. The call has an output
// with elements, and its sizes are checked.
#ifndef GEMS_RUNTIME_CORE_FOLDING_H
#define GEMS_RUNTIME_CORE_FOLDING_H

#include "core/Planner.h"

namespace gems::runtime {

/// The tensors share their first `BatchRank` dimensions, of which the entries
/// take `EntryBatchRank`.
void addOverMatrices(Planner &Builder, Call Wanted, int BatchRank,
                     int EntryBatchRank, const char *Forced);

/// The entry of one batch dimension that addOverMatrices would take, or null.
const gems_entry *findOverMatrices(const Planner &Builder, Call Wanted,
                                   int BatchRank, const char *Forced);

/// The rank of the built-in scans.
constexpr int ScanRank = 4;

/// Tensors of `Rank` dimensions that agree in all but `Dim`, as entries of
/// `EntryRank` take them: with that axis last.
struct Lines {
  int Rank, Dim, EntryRank;

  /// `Given` may count from the end. A tensor of rank 0 is one line.
  static Lines along(const gems_layout &Tensor, int64_t Given, int EntryRank);

  /// Whether fold() can do it. If not, add() copies some tensors first.
  bool folds(const Call &Wanted) const;
  Call fold(Call Wanted) const;
  void add(Planner &Builder, Call Wanted, const char *Forced) const;
};

/// Appends what follows the arrays in a call of cumprod or of its backward
/// pass. With `Offsets`, it becomes a call of the function for segments.
void finishCumprodCall(Planner &Builder, Call &Wanted,
                       const gems_layout *Offsets,
                       const gems_cumprod_options &Options);

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_FOLDING_H
