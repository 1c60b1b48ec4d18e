// The distribution of gems.parallel and gems.each_block.
#include "passes/dense/Dense.h"
#include "passes/emit/Launch.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace gems;

constexpr int threads = parallelThreads, residentBlocks = 5;
constexpr int termsInFlight = 4;

/// Magnitudes and NaN are in the order of their bits, which compare faster.
static Value getLarger(Value x, Value y) {
  const Type word = intType(64);
  return bitcast(max(bitcast(x, word), bitcast(y, word) & INT64_MAX),
                 x.getType());
}

static Values joinQuickly(Reduction kind, const Values &a, const Values &b) {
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
        return joinQuickly(kind, sofar, inlineRegion(op.getRegion(), index));
      });
  return reduceLanes(kind, mine, (1 << laneBits) - 1);
}

static void lower(memref::LoadOp op, const View &view) {
  op.replaceAllUsesWith(load(op.getType(), view.getElement(op.getIndices())));
  op.erase();
}

/// Moves the body of `op` to here, with `indices` for its arguments.
static Block *moveBody(Operation *op, const Values &indices) {
  Block &body = op->getRegion(0).front();
  for (auto [argument, index] : llvm::zip_equal(body.getArguments(), indices))
    argument.replaceAllUsesWith(index);
  Block *kernel = builder().getInsertionBlock();
  kernel->getOperations().splice(kernel->end(), body.getOperations());
  return kernel;
}

namespace {

/// The points of a gems.parallel, in units that take a block each.
class Points {
public:
  explicit Points(ParallelOp op)
      : op(op), count(getProduct(op.getSizes())),
        laneBits(toI32(floorLog2(op.getLanes()))),
        units(ceilDiv(count * op.getLanes(), threads)) {
    if (!op->getParentOfType<gpu::LaunchOp>()) {
      isShort = count <= std::numeric_limits<int32_t>::max();
      for (const Value size : op.getSizes().drop_front())
        dividers.emplace_back(size);
    }
    auto note = [&](Value memref) {
      if (!views.contains(memref))
        views.insert({memref, View::of(memref)});
    };
    op.walk([&](memref::LoadOp access) { note(access.getMemRef()); });
    op.walk([&](memref::StoreOp access) { note(access.getMemRef()); });
  }

  Value getUnits() const { return units; }
  /// On the device, and only once.
  void run(Value unit);

private:
  Values split(Value point);

  ParallelOp op;
  Value count, laneBits, units;
  /// If the host prepares divisions, whether they serve.
  Value isShort;
  SmallVector<Divider> dividers;
  DenseMap<Value, View> views;
};

Values Points::split(Value point) {
  auto divide = [&] { return splitIndex(point, op.getSizes()); };
  if (dividers.empty())
    return divide();
  auto multiply = [&] {
    Values indices(dividers.size() + 1);
    Value rest = toI32(point);
    for (const size_t dim : llvm::reverse(llvm::seq(dividers.size()))) {
      const auto [quotient, remainder] = dividers[dim](rest);
      indices[dim + 1] = toI64(remainder);
      rest = quotient;
    }
    indices[0] = toI64(rest);
    return indices;
  };
  return ifElse(isShort, op.getSizes().getTypes(), multiply, divide);
}

void Points::run(Value unit) {
  // Threads past the end repeat the last point, so that warps stay whole.
  const Value point = (unit * threads + toI64(threadId())) >> toI64(laneBits);
  const Value active = point < count;
  const Value lane = threadId() & ((1 << laneBits) - 1);
  const Value leads = active & eq(lane, 0);
  Block *kernel = moveBody(op, split(min(point, count - 1)));

  kernel->walk([&](memref::LoadOp access) {
    const Emitter emitter(access);
    lower(access, views.at(access.getMemRef()));
  });
  kernel->walk([&](memref::StoreOp access) {
    const Emitter emitter(access);
    ifThen(access->getParentOfType<FoldOp>() ? active : leads, [&] {
      store(access.getValue(),
            views.at(access.getMemRef()).getElement(access.getIndices()));
    });
    access.erase();
  });
  kernel->walk([&](FoldOp loop) {
    const Emitter emitter(loop);
    loop.replaceAllUsesWith(lower(loop, lane, laneBits));
    loop.erase();
  });
}

} // namespace

static void launchUnits(StringRef name, Value units, Value sharedBytes,
                        function_ref<void(Value)> run) {
  LaunchShape shape{limitBlocks(units), i64(threads), sharedBytes, threads,
                    residentBlocks,     name};
  launch(shape, [&] { forEach({toI64(blockId()), units, shape.blocks}, run); });
}

void gems::distributeStage(ParallelOp op) {
  Points points(op);
  launchUnits(op.getName(), points.getUnits(), i64(0),
              [&](Value unit) { points.run(unit); });
}

void gems::distributeStage(EachBlockOp op) {
  launchUnits(op.getName(), getProduct(op.getSizes()), op.getShared(),
              [&](Value unit) {
                Block *kernel = moveBody(op, splitIndex(unit, op.getSizes()));
                kernel->walk([](ParallelOp inner) {
                  const Emitter emitter(inner);
                  Points points(inner);
                  forEach({0, points.getUnits()},
                          [&](Value part) { points.run(part); });
                  make<BarrierOp>(Scope::Block);
                  inner.erase();
                });
                kernel->walk([](memref::LoadOp access) {
                  const Emitter emitter(access);
                  lower(access, View::of(access.getMemRef()));
                });
              });
}
