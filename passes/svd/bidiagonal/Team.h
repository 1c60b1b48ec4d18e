// How blocks share a matrix that they bidiagonalise, and what each holds.
#ifndef GEMS_PASSES_SVD_BIDIAGONAL_TEAM_H
#define GEMS_PASSES_SVD_BIDIAGONAL_TEAM_H

#include "passes/dense/Array.h"
#include "passes/svd/bidiagonal/Mailbox.h"

namespace gems {

/// Chosen on the host; all are i64. A cell is 16 bytes of a row.
struct TeamPlan {
  /// `transposed` is the batch of Aᵀ.
  TeamPlan(const View &transposed, BidiagonalAttr strategy);

  /// A block keeps this many numbers for each of its rows.
  static constexpr int rowScalars = 4;

  Value cells;
  /// The teams that run at once, the blocks of each, and a block's most rows.
  Value teams, members, rows;
  /// Bounds that also hold for every smaller batch: on the blocks, on the
  /// members summed over the batch, and on the bytes that a block needs for two
  /// vectors and its rows' scalars.
  Value mostBlocks, mostMembers, scratchBytes;
  /// The shared memory for those and for rows.
  Value budget;
  /// Whether every member adds up all members' vectors for itself.
  Value isDirect;
};

/// The rows of one matrix that a block owns: every `members`-th, from `rank`.
/// The last of them lie in shared memory. On the device; counts are i32.
class OwnRows {
public:
  /// `first` is the address of the matrix, and `pitch` its bytes for a row.
  OwnRows(Value first, Value pitch, Value height, Value cells, Value members,
          const Divider &byMembers, Value rank);

  Value getCount() const { return count; }
  Value getRow(Value own) const { return own * members + rank; }
  /// The number of the first own row from `row` on.
  Value findFrom(Value row) const;

  /// Copies what is left from `row` and `cell` on, as far as it fits `bytes`.
  void cache(Value to, Value bytes, Value row, Value cell);
  /// Copies back the cached rows from `row` on.
  void flush(Value row) const;

  /// The first own row that is cached.
  Value getCached() const { return cached; }
  /// The address that cell 0 of an own row has, or would have.
  Value inGlobal(Value own) const;
  Value inShared(Value own) const;
  /// Calls `use` with whichever holds the row.
  Values withRow(Value own, mlir::TypeRange types,
                 llvm::function_ref<Values(Value)> use) const;

private:
  void forEachCached(Value from,
                     llvm::function_ref<void(Value, Value)> move) const;

  Value global, globalPitch, cells, members, rank, count;
  Divider byMembers;
  Value shared, sharedPitch, cached, firstCell;
};

/// Adds up the vectors that a team's members send, and gives each member the
/// sum and the head row that one of them sends. On the device.
class TeamSum {
public:
  /// On the host; reserves and clears the mailboxes.
  TeamSum(const TeamPlan &plan, Value batch, Type real, int warps);

  /// Starts on a matrix. A team of one block may use nothing below.
  void open(Value matrix, Value rank);
  void sendTerm(Value step, Value cell, Value parts) const;
  void sendHead(Value step, Value cell, Value parts) const;
  /// For the cells from `first` on. Has a barrier before the first `keep`,
  /// which gets a cell's number, its sum and its head.
  void receive(Value step, Value first,
               llvm::function_ref<void(Value, Value, Value)> keep) const;

private:
  struct Source;
  Mailbox getMailbox(Value step) const;
  void add(Value step, Value first, const Source &source,
           llvm::function_ref<void(Value, Value, Value)> use) const;

  Type real;
  int warps;
  Value cells, members, isDirect, matrixBytes, all;
  Value buffers, rank;
};

} // namespace gems

#endif
