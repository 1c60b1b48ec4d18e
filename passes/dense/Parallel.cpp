// The distribution of gems.parallel and gems.each_block.
#include "passes/dense/BlockTeam.h"
#include "passes/dense/Dense.h"
#include "passes/emit/Launch.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace gems;

constexpr int threads = parallelThreads, residentBlocks = 5;
constexpr int termsInFlight = 4;

Value gems::joinTerm(Reduction kind, Value sofar, Value term) {
  if (kind != Reduction::Max || !term.getType().isF64())
    return join(kind, sofar, term);
  // Magnitudes and NaN are in the order of their bits, which compare faster.
  const Type word = intType(64);
  return bitcast(max(bitcast(sofar, word), bitcast(term, word) & INT64_MAX),
                 term.getType());
}

static Values joinQuickly(Reduction kind, const Values &a, const Values &b) {
  Values joined;
  for (auto [x, y] : llvm::zip_equal(a, b))
    joined.push_back(joinTerm(kind, x, y));
  return joined;
}

/// In a block the folds are short and wait on latency. So a lane's last terms
/// overlap like its others, and those past the end are thrown away.
static Values foldInGroups(FoldOp op, const Values &identity, Value lane,
                           Value lanes) {
  const Value count = toI32(op.getCount());
  auto addGroup = [&](Value first, Values sofar) {
    for (const int term : llvm::seq(termsInFlight)) {
      const Value index = first + term * lanes;
      const Values terms =
          inlineRegion(op.getRegion(), toI64(min(index, count - 1)));
      const Values joined = joinQuickly(op.getKind(), sofar, terms);
      sofar = term == 0 ? joined : select(index < count, joined, sofar);
    }
    return sofar;
  };
  return forEach({lane, count, termsInFlight * lanes}, identity, addGroup);
}

/// Each lane takes every `lanes`-th index.
static Values lower(FoldOp op, Value lane, Value laneBits, bool isInBlock) {
  const Reduction kind = op.getKind();
  const Values identity = llvm::map_to_vector(op.getResultTypes(), [&](Type t) {
    return constant(t, kind == Reduction::Product);
  });
  bool hasLoop = false;
  op.walk([&](LoopLikeOpInterface) { hasLoop = true; });
  bool hasStore = false;
  op.walk([&](LLVM::StoreOp) { hasStore = true; });
  const Value mask = (1 << laneBits) - 1;
  if (isInBlock && !hasLoop && !hasStore)
    return reduceLanes(kind, foldInGroups(op, identity, lane, mask + 1), mask);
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
  return reduceLanes(kind, mine, mask);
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

/// The points of a gems.parallel, which a team runs or else a launch.
class Points {
public:
  explicit Points(ParallelOp op, const BlockTeam *team = nullptr)
      : op(op), team(team), count(getProduct(op.getSizes())),
        laneBits(toI32(floorLog2(op.getLanes()))) {
    if (!team) {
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

  Value countThreads() const { return count << toI64(laneBits); }
  /// On the device, and only once. `thread` is an i64.
  void run(Value thread);

private:
  Values split(Value point);

  ParallelOp op;
  const BlockTeam *team;
  Value count, laneBits;
  /// If the host prepares divisions, whether they serve.
  Value isShort;
  SmallVector<Divider> dividers;
  DenseMap<Value, View> views;
};

Values Points::split(Value point) {
  auto divide = [&] { return splitIndex(point, op.getSizes()); };
  if (op.getSizes().size() == 1)
    return {point};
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

void Points::run(Value thread) {
  // Threads past the end repeat the last point, so that warps stay whole.
  const Value point = thread >> toI64(laneBits);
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
      const Value to =
          views.at(access.getMemRef()).getElement(access.getIndices());
      if (team && to.getType() == getShared(i32(0)).getType())
        team->broadcast(access.getValue(), to);
      else
        store(access.getValue(), to);
    });
    access.erase();
  });
  kernel->walk([&](FoldOp loop) {
    const Emitter emitter(loop);
    loop.replaceAllUsesWith(lower(loop, lane, laneBits, team));
    loop.erase();
  });
}

} // namespace

void gems::distributeStage(ParallelOp op) {
  Points points(op);
  const Value units = ceilDiv(points.countThreads(), threads);
  // A kernel that the device skips takes as long as starting its blocks.
  constexpr int mostResident = 2048 / threads;
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value blocks = getFlags(op).empty()
                           ? limitBlocks(units)
                           : min(units, mostResident * processors);
  LaunchShape shape{blocks,  i64(threads),   i64(0),
                    threads, residentBlocks, op.getName()};
  launch(shape, [&] {
    forEach({toI64(blockId()), units, shape.blocks}, [&](Value unit) {
      points.run(unit * threads + toI64(threadId()));
    });
  });
}

void gems::distributeStage(EachBlockOp op) {
  const BlockTeam team(op.getThreads(), op.getBlocks());
  // LLVM would move a long body's addresses out of a loop, and then spill them.
  const bool loops = !op.getThreads();
  const Value units = getProduct(op.getSizes());
  const Value teams = loops ? limitBlocks(units) : units;
  LaunchShape shape{teams * toI64(team.blocks),
                    toI64(team.threads),
                    op.getShared(),
                    threads,
                    residentBlocks,
                    op.getName()};
  if (!loops) {
    shape.maxThreads = EachBlockOp::mostThreads;
    shape.residentBlocks = 1;
    shape.chosenCluster = op.getBlocks();
  }
  auto run = [&](Value unit) {
    Block *kernel = moveBody(op, op.getSizes().size() == 1
                                     ? Values{unit}
                                     : splitIndex(unit, op.getSizes()));
    kernel->walk([&](ParallelOp inner) {
      const Emitter emitter(inner);
      Points points(inner, &team);
      forEach({team.getWarp() * warpSize, toI32(points.countThreads()),
               team.warps * warpSize},
              [&](Value first) { points.run(toI64(first + laneId())); });
      team.sync();
      inner.erase();
    });
    kernel->walk([](memref::LoadOp access) {
      const Emitter emitter(access);
      lower(access, View::of(access.getMemRef()));
    });
  };
  op.walk([&](MmaOp) { shape.betterArchitecture = 90; });
  launch(shape, [&] {
    const Value first = toI64(team.getNumber());
    if (loops)
      forEach({first, units, teams}, run);
    else
      run(first);
  });
}
