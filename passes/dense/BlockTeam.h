// The threads that run one point of a gems.each_block.
#ifndef GEMS_PASSES_DENSE_BLOCKTEAM_H
#define GEMS_PASSES_DENSE_BLOCKTEAM_H

#include "passes/emit/Expr.h"

namespace gems {

/// One block, or a cluster. It is made on the host and used on the device, and
/// its counts are i32.
struct BlockTeam {
  /// Of a gems.each_block with these operands, which may be null.
  explicit BlockTeam(Value threads = {}, Value blocks = {});

  /// This block's place in the team, and the team's in the launch.
  Value getRank() const;
  Value getNumber() const;
  /// This warp's place in its block, and in the team, where adjacent ones lie
  /// in different blocks. The whole warp must ask.
  static Value getWarpInBlock();
  Value getWarp() const;

  /// Waits for the whole team.
  void sync() const;
  /// Stores to the shared memory of every block.
  void broadcast(Value value, Value pointer) const;

  /// Of a block, and of the team.
  Value threads, blocks, warps;

private:
  Value blockBits;
};

} // namespace gems

#endif
