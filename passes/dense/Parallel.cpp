// The distribution of gems.parallel.
#include "passes/dense/Dense.h"
#include "passes/emit/Launch.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace gems;

constexpr int threads = 128;
constexpr int termsInFlight = 4;

/// Magnitudes and NaN are in the order of their bits, which compare faster.
static Value getLarger(Value x, Value y) {
  const Type word = intType(64);
  return bitcast(max(bitcast(x, word), bitcast(y, word) & INT64_MAX),
                 x.getType());
}

static Values joinAll(Reduction kind, const Values &a, const Values &b) {
  Values joined;
  for (auto [x, y] : llvm::zip_equal(a, b))
    joined.push_back(kind == Reduction::Max && x.getType().isF64()
                         ? getLarger(x, y)
                         : join(kind, x, y));
  return joined;
}

/// Each lane takes every `lanes`-th index.
static Values lower(FoldOp op, Value lane, Value laneBits) {
  const Reduction kind = op.getKind();
  const Values identity = llvm::map_to_vector(op.getResultTypes(), [&](Type t) {
    return constant(t, kind == Reduction::Product);
  });
  bool hasLoop = false;
  op.walk([&](LoopLikeOpInterface) { hasLoop = true; });
  // LLVM unrolls without a test after each term only if the step is constant.
  const Value lanes = toI64(1 << laneBits);
  const Value terms =
      (op.getCount() + lanes - 1 - toI64(lane)) >> toI64(laneBits);
  const Values mine = forEach(
      {0, terms, 1, hasLoop ? 1 : termsInFlight}, identity,
      [&](Value term, const Values &sofar) {
        const Value index = toI64(lane) + term * lanes;
        return joinAll(kind, sofar, inlineRegion(op.getRegion(), index));
      });
  return reduceLanes(kind, mine, (1 << laneBits) - 1);
}

void gems::distributeStage(ParallelOp op) {
  DenseMap<Value, View> views;
  auto note = [&](Value memref) {
    if (!views.contains(memref))
      views.insert({memref, View::of(memref)});
  };
  op.walk([&](memref::LoadOp access) { note(access.getMemRef()); });
  op.walk([&](memref::StoreOp access) { note(access.getMemRef()); });
  Value points = i64(1);
  for (const Value size : op.getSizes())
    points = points * size;
  const Value laneBits = toI32(floorLog2(op.getLanes()));

  const Value units = ceilDiv(points * op.getLanes(), threads);
  auto runUnit = [&](Value unit) {
    // Threads past the end repeat the last point, so that warps stay whole.
    const Value point = (unit * threads + toI64(threadId())) >> toI64(laneBits);
    const Value active = point < points;
    const Value lane = threadId() & ((1 << laneBits) - 1);
    const Value leads = active & eq(lane, 0);
    const Values indices = splitIndex(min(point, points - 1), op.getSizes());
    for (auto [argument, index] :
         llvm::zip_equal(op.getBody()->getArguments(), indices))
      argument.replaceAllUsesWith(index);
    Block *kernel = builder().getInsertionBlock();
    kernel->getOperations().splice(kernel->end(),
                                   op.getBody()->getOperations());

    auto locate = [&](auto access) {
      return views.at(access.getMemRef()).getElement(access.getIndices());
    };
    kernel->walk([&](memref::LoadOp access) {
      const Emitter emitter(access);
      access.replaceAllUsesWith(load(access.getType(), locate(access)));
      access.erase();
    });
    kernel->walk([&](memref::StoreOp access) {
      const Emitter emitter(access);
      ifThen(access->getParentOfType<FoldOp>() ? active : leads,
             [&] { store(access.getValue(), locate(access)); });
      access.erase();
    });
    kernel->walk([&](FoldOp loop) {
      const Emitter emitter(loop);
      loop.replaceAllUsesWith(lower(loop, lane, laneBits));
      loop.erase();
    });
  };
  LaunchShape shape{limitBlocks(units), i64(threads), i64(0), threads};
  shape.name = op.getName();
  launch(shape,
         [&] { forEach({toI64(blockId()), units, shape.blocks}, runUnit); });
}
