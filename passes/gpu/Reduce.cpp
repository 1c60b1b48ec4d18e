#include "passes/gpu/Reduce.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Memory.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace gems;

Value gems::ballot(Value flag) {
  return make<NVVM::VoteSyncOp>(intType(32), i32(allLanes), flag,
                                NVVM::VoteSyncKind::ballot);
}

Values gems::lower(ReduceLanesOp op) {
  Values values = op.getValues();
  // Unrolled, since a loop would take longer than the shuffles.
  for (int bit = 1; bit < warpSize; bit *= 2)
    values = ifElse(
        ne(op.getMask() & bit, 0),
        [&] {
          return joinAll(op.getKind(), values,
                         exchange(values, laneId() ^ bit));
        },
        values);
  return values;
}

static Values reduceWithinWarp(ReduceOp op) {
  const Values values = op.getValues();
  const Value first = op.getFirst(), count = op.getCount();
  const int64_t stride = op.getStride();
  if (stride == 1 && values.size() == 1 && values[0].getType().isInteger(1)) {
    const Value mine = (allLanes >> (warpSize - count)) << first;
    return {ne(ballot(values[0]) & mine, 0)};
  }
  if (const auto known = getConstant(count);
      known && llvm::isPowerOf2_64(*known))
    return reduceLanes(op.getKind(), values, i32((*known - 1) * stride));
  return forEach({1, count}, exchange(values, first),
                 [&](Value index, const Values &sofar) {
                   return joinAll(op.getKind(), sofar,
                                  exchange(values, first + index * stride));
                 });
}

static Value getTurn(gpu::LaunchOp launch, ReductionTurns &turns) {
  Value &turn = turns[launch];
  if (!turn) {
    const Emitter atStart(&launch.getBody().front().front());
    turn = make<LLVM::AllocaOp>(LLVM::LLVMPointerType::get(launch.getContext()),
                                intType(32), i32(1), 4);
    store(i32(0), turn);
  }
  return turn;
}

static Values reduceWarps(ReduceOp op, const Values &values, Value turn) {
  const Value second = load(intType(32), turn) ^ 1;
  store(second, turn);
  const Value buffer =
      select(ne(second, 0), op.getScratch()[1], op.getScratch()[0]);
  const Value groups = warpSize / op.getCount();
  const auto count = static_cast<int64_t>(values.size());
  // An i1 travels as a byte.
  const Type word = getStorageType(values[0].getType());
  auto getSlot = [&](Value warp, int64_t index) {
    return advance(buffer, word,
                   (warp * groups + laneId() / op.getCount()) * count + index);
  };
  ifThen(eq(laneId(), op.getFirst()), [&] {
    for (const int64_t index : llvm::seq(count))
      store(convert(values[index], word),
            getSlot(threadId() / warpSize, index));
  });
  make<gpu::BarrierOp>();
  auto read = [&](Value warp) -> Values {
    return llvm::map_to_vector(llvm::seq(count), [&](int64_t index) {
      return convert(load(word, getSlot(warp, index)), values[0].getType());
    });
  };
  if (const std::optional<int64_t> warps = getConstant(op.getWarps())) {
    // Pairwise, for the shortest chain of additions.
    SmallVector<Values> sums;
    for (const int64_t warp : llvm::seq(*warps))
      sums.push_back(read(i32(warp)));
    for (size_t next = 0; next + 1 < sums.size(); next += 2)
      sums.push_back(joinAll(op.getKind(), sums[next], sums[next + 1]));
    return sums.back();
  }
  return forEach({1, op.getWarps(), 1, 4}, read(i32(0)),
                 [&](Value warp, const Values &sofar) {
                   return joinAll(op.getKind(), sofar, read(warp));
                 });
}

Values gems::lower(ReduceOp op, ReductionTurns &turns) {
  const Values values = reduceWithinWarp(op);
  if (!op.getWarps())
    return values;
  return reduceWarps(op, values,
                     getTurn(op->getParentOfType<gpu::LaunchOp>(), turns));
}
