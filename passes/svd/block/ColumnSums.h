// Sums over all rows of a matrix that lies in a team's registers.
//
// Shared memory holds vectors with an element for each member and slot:
//
//   | two results | head row | a term for each warp |
//   | in a cluster, twice: head row | a term for each block |
//
// A vector has every member's first cell of slots, then their second, and so on.
// Thread t serves element t.
//
// Blocks write into each other's copies for a cluster, which are used in turn
// and hold NaN until then. A cluster's barrier would take as long as a whole
// step of the reduction.
#ifndef GEMS_PASSES_SVD_BLOCK_COLUMNSUMS_H
#define GEMS_PASSES_SVD_BLOCK_COLUMNSUMS_H

#include "passes/dense/Groups.h"
#include "passes/svd/block/BlockPlan.h"

namespace gems {

class ColumnSums {
public:
  /// From i64 counts.
  static Value countBytes(Type element, Value lanes, Value tileWarps,
                          Value blocks);

  /// On the host. `offset` is in shared memory.
  ColumnSums(const BlockPlan &plan, const BlockTeam &team, Value offset);

  /// The team must wait for this before anything below.
  void clear() const;

  // These take a thread's first slots, and only finite numbers.
  /// Called by whole warps. A warp's terms count until it offers others.
  void offerTerms(const TilePlace &place, const Numbers &terms) const;
  void offerHead(const TilePlace &place, const Numbers &row) const;
  Numbers getResults(const TilePlace &place, int number, int slots) const;
  /// That in slot 0 of a member.
  Number getResult(int number, Value member) const;

  /// The slot and the member that this thread serves.
  std::pair<Value, Value> getServed(const TilePlace &place) const;

  struct Round {
    /// Counts up by one from each round to the next.
    Value turn;
    int slots;
    /// Null, or the row that was offered as the head, and the member whose
    /// slot 0 is the pivot.
    Value headRow = {}, pivotMember = {};
    /// Null, or whether the results move down by a slot.
    Value shifts = {};
  };
  /// Of a column, and of the pivot's.
  struct Totals {
    Number sum, head, pivotSum, pivotHead;
  };
  /// Called by the whole team. In each block, a thread has `finish` give the
  /// results of the slot that it serves.
  void add(const TilePlace &place, const Round &round,
           llvm::function_ref<Numbers(const Totals &)> finish) const;

private:
  Value locate(Operand vector, Operand position) const;
  Value locateCell(Operand vector, const TilePlace &place, int64_t cell) const;
  void write(Operand vector, const TilePlace &place, Numbers numbers) const;
  Totals readTotals(Value head, Value count, const Values &positions,
                    bool isAwaited) const;
  Totals addBlocks(const TilePlace &place, const Round &round,
                   const Totals &own, const Values &positions) const;
  Value getInbox(Value turn) const;
  void expect(Value inbox, Value position) const;

  const Cells cells;
  const BlockTeam team;
  const int tileRows;
  const Value offset, bytes, width, tileWarps;
  /// The first vector for a cluster, and how many a turn has.
  const Value firstInbox, turnVectors;
};

} // namespace gems

#endif
