#include "passes/dense/BlockTeam.h"

#include "passes/dense/Dense.h"
#include "passes/emit/Launch.h"

using namespace mlir;

namespace gems {

BlockTeam::BlockTeam(Value threads, Value blocks)
    : threads(threads ? toI32(threads) : i32(parallelThreads)),
      blocks(blocks ? toI32(blocks) : i32(1)),
      warps(this->threads / warpSize * this->blocks),
      blockBits(blocks ? toI32(floorLog2(blocks)) : i32(0)) {}

Value BlockTeam::getRank() const { return blockId() & (blocks - 1); }
Value BlockTeam::getNumber() const { return blockId() >> blockBits; }

/// The shuffle tells ptxas that branches on this keep a warp together.
Value BlockTeam::getWarpInBlock() {
  return make<ExchangeOp>(threadId() / warpSize, i32(0));
}

Value BlockTeam::getWarp() const {
  return (getWarpInBlock() << blockBits) + getRank();
}

void BlockTeam::sync() const {
  ifThen(
      blocks > 1, [] { make<BarrierOp>(Scope::Cluster); },
      [] { make<BarrierOp>(Scope::Block); });
}

void BlockTeam::broadcast(Value value, Value pointer) const {
  auto toAll = [&] {
    forEach({0, blocks}, [&](Value rank) {
      store(value, make<MapSharedOp>(pointer, rank));
    });
  };
  ifThen(blocks > 1, toAll, [&] { store(value, pointer); });
}

} // namespace gems
