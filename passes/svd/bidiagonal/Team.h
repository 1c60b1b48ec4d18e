// What each block of a team holds of a matrix, and how they add up their
// vectors.
#ifndef GEMS_PASSES_SVD_BIDIAGONAL_TEAM_H
#define GEMS_PASSES_SVD_BIDIAGONAL_TEAM_H

#include "passes/svd/bidiagonal/Mailbox.h"
#include "passes/svd/bidiagonal/TeamPlan.h"

namespace gems {

/// The rows of one matrix that a block owns: every `members`-th, from `rank`.
/// The last of them lie in shared memory, after rows of zeros if there is room
/// left. On the device; counts are i32.
class OwnRows {
public:
  /// On the host.
  OwnRows(const View &matrices, const TeamPlan &plan);

  /// Copies a matrix's cached rows to `cache`, and those from the own row
  /// `from` on back. Each ends in a barrier.
  void open(Value matrix, Value rank, Value cache);
  void close(Value from) const;

  Value getCount() const { return count; }
  Value getRow(Value own) const { return own * members + rank; }

  /// The first own row that is cached.
  Value getCached() const { return cached; }
  Value isCached(Value own) const { return ~overflows | (own >= cached); }
  Value inGlobal(Value own) const;
  Value inShared(Value own) const;

private:
  void forEachCell(Value from, Value width,
                   llvm::function_ref<void(Value, Value)> visit) const;

  const View matrices;
  const Groups &groups;
  const Value height, cells, members, mostCached, overflows;
  const Value globalPitch, sharedPitch;
  const Divider byMembers;
  Value global, shared, rank, count, cached;
};

/// Adds up the vectors that a team's members send, and gives each member the
/// sum and the head row that one of them sends. On the device.
class TeamSum {
public:
  /// Reserves mailboxes that serve every smaller batch too.
  static Value reserve(Value batch, Value mostMembers, Value cells);
  /// On the host; clears the mailboxes.
  TeamSum(const TeamPlan &plan, Value mailboxes, Type real, int slots);

  /// A team of one block may use nothing below. `scratch` has a cell for
  /// each thread.
  void open(Value team, Value rank, Value scratch);
  void sendTerm(Value message, Value cell, Value parts) const;
  void sendHead(Value message, Value cell, Value parts) const;
  /// To two vectors in shared memory.
  void receive(Value message, Value thread, Value sums, Value head) const;

private:
  Mailbox getMailbox(Value message) const;
  Values addTerms(Value message, Value cell, Value first, Value by, int count,
                  Value wantsHead) const;
  void addAll(Value message, Value sums, Value head) const;
  void addShare(Value message) const;
  void gather(Value message, Value thread, Value row, Value to) const;

  Type real;
  int slots;
  Value cells, members, threads, isDirect, teamBytes, all;
  /// The cells that a warp adds at once, as a power of two.
  Value widthBits;
  Value buffers, rank, scratch;
};

} // namespace gems

#endif
