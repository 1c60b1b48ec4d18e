// How the host shares a batch that is bidiagonalised among blocks and threads.
#ifndef GEMS_PASSES_SVD_BIDIAGONAL_TEAMPLAN_H
#define GEMS_PASSES_SVD_BIDIAGONAL_TEAMPLAN_H

#include "passes/dense/Array.h"
#include "passes/dense/Groups.h"

namespace gems {

/// How far a kernel goes for its rows. What it need not do costs it no
/// registers.
enum class Reach : uint8_t {
  /// A block has each matrix to itself, and its groups lie within warps.
  Alone,
  /// A team has it in shared memory.
  OnChip,
  Global
};

/// What a kernel fixes: a thread's cells of a row, and the rows that a group of
/// threads takes at once.
struct RowTile {
  int slots, rows;
};

/// Chosen on the host; all are i64.
struct TeamPlan {
  TeamPlan(const View &matrices, BidiagonalAttr strategy, RowTile tile);

  /// The cells that a lane waits for at once, when it adds for all the team.
  static constexpr int termsInFlight = 5;
  /// The threads whose registers a multiprocessor holds.
  static constexpr int residentThreads = 512;
  static int getMostThreads(BidiagonalAttr strategy);
  static int getMostSlots(BidiagonalAttr strategy);
  /// Shared memory for the sums of the groups, and for their rows' scalars.
  static int getScalarBytes(Type element, BidiagonalAttr strategy,
                            RowTile tile);

  /// Whether a kernel of this reach serves the plan; an i1.
  Value isWithin(Reach reach) const;
  /// The same plan, with what that implies as constants.
  TeamPlan assume(Reach reach) const;

  /// Of a row, and from one row to the next in shared memory. There a cell of
  /// zeros follows each.
  Value cells, pitch;
  std::optional<Groups> groups;
  /// The matrices, the teams that are launched, and the blocks of each.
  Value batch, teams, members;
  /// A bound on `members` for any batch.
  Value mostMembers;
  /// The groups that have their own sum of rows; those in one warp share one.
  Value sums;
  /// The rows that those take at once, and that shared memory has room for.
  Value unitRows, cachedRows;
  /// Whether some rows stay in global memory.
  Value overflows;
  /// Whether every member adds up all members' vectors for itself.
  Value isDirect;
};

/// A kernel, and the plan that it would follow.
struct Variant {
  RowTile tile;
  Reach reach;
  TeamPlan plan;
  /// Whether its groups hold a row, and whether it should run; i1.
  Value holdsRow, suits;
};

/// In order of preference.
llvm::SmallVector<Variant, 0> listVariants(const View &matrices,
                                           BidiagonalAttr strategy,
                                           int64_t mostColumns);

} // namespace gems

#endif
