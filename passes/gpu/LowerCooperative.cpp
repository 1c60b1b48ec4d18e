#include "dialect/Elements.h"
#include "passes/Passes.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Number.h"
#include "passes/scan/Scan.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace gems {
#define GEN_PASS_DEF_LOWERCOOPERATIVE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

constexpr int allLanes = -1;

/// The hardware moves 32 bits at a time, and takes the lane modulo 32.
static Value shuffle(Value value, Value lane) {
  const Type type = value.getType();
  auto each = [&](Value part) { return shuffle(part, lane); };
  if (const Number number = Number::unpack(value); number.im)
    return number.map(each).pack();
  if (auto vector = dyn_cast<VectorType>(type))
    return makeVector(llvm::map_to_vector(
        llvm::seq(vector.getNumElements()),
        [&](int64_t index) { return each(extract(value, index)); }));
  if (type.isF32() || type.isInteger(32))
    return make<gpu::ShuffleOp>(value, lane, i32(warpSize),
                                gpu::ShuffleMode::IDX)
        .getShuffleResult();
  const Type integer = intType(type.getIntOrFloatBitWidth());
  const Value bits = bitcast(value, integer);
  const Value low = each(toI32(bits));
  if (!integer.isInteger(64))
    return bitcast(convert(low, integer), type);
  const Value high = toI64(each(toI32(bits >> 32)));
  return bitcast((high << 32) | (toI64(low) & 0xffffffff), type);
}

static Value ballot(Value flag) {
  return make<NVVM::VoteSyncOp>(intType(32), i32(allLanes), flag,
                                NVVM::VoteSyncKind::ballot);
}

static Values join(ReduceOp op, const Values &a, const Values &b) {
  Values joined;
  for (auto [x, y] : llvm::zip_equal(a, b))
    joined.push_back(gems::join(op.getKind(), x, y));
  return joined;
}

static Values reduceLanes(ReduceOp op) {
  Values values = op.getValues();
  const Value first = op.getFirst(), count = op.getCount();
  const int64_t stride = op.getStride();
  auto from = [](const Values &mine, Value lane) -> Values {
    return llvm::map_to_vector(mine, [&](Value x) { return shuffle(x, lane); });
  };
  if (stride == 1 && values.size() == 1 && values[0].getType().isInteger(1)) {
    const Value mine = (allLanes >> (warpSize - count)) << first;
    return {ne(ballot(values[0]) & mine, 0)};
  }
  // A butterfly adds the same two numbers in both lanes, so they agree.
  if (const auto known = getConstant(count);
      known && llvm::isPowerOf2_64(*known)) {
    for (int64_t distance = 1; distance < *known; distance *= 2)
      values = join(op, values, from(values, laneId() ^ (distance * stride)));
    return values;
  }
  return forEach({1, count}, from(values, first),
                 [&](Value index, const Values &sofar) {
                   return join(op, sofar, from(values, first + index * stride));
                 });
}

/// Which scratch buffer this thread used last: one flag for the whole kernel.
static Value getTurn(gpu::LaunchOp launch,
                     DenseMap<Operation *, Value> &turns) {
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
      sums.push_back(join(op, sums[next], sums[next + 1]));
    return sums.back();
  }
  return forEach({1, op.getWarps(), 1, 4}, read(i32(0)),
                 [&](Value warp, const Values &sofar) {
                   return join(op, sofar, read(warp));
                 });
}

static Value lowerMma(MmaOp op) {
  const Type f64 = builder().getF64Type();
  Values operands{extract(op.getA(), 0), extract(op.getA(), 1), op.getB()};
  for (const int index : llvm::seq(4))
    operands.push_back(extract(op.getC(), index));
  const Value all =
      make<LLVM::CallIntrinsicOp>(
          LLVM::LLVMStructType::getLiteral(op.getContext(),
                                           {f64, f64, f64, f64}),
          builder().getStringAttr("llvm.nvvm.mma.m16n8k4.row.col.f64"),
          operands)
          .getResult(0);
  return makeVector(
      llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t index) -> Value {
        return make<LLVM::ExtractValueOp>(all, index);
      }));
}

/// Makes each kernel of the phase test the flag itself.
static void lowerFlag(PhaseOp op) {
  if (!op.getFlag())
    return;
  op.walk([&](gpu::LaunchOp launch) {
    Block &body = launch.getBody().front();
    const Emitter emitter(body.getTerminator());
    Operation *last = body.getTerminator()->getPrevNode();
    ifThen(ne(load(intType(32), op.getFlag()), 0), [&] {
      Block *inside = builder().getInsertionBlock();
      if (last)
        inside->getOperations().splice(inside->end(), body.getOperations(),
                                       body.begin(), ++last->getIterator());
    });
  });
  op.getFlagMutable().clear();
}

namespace {
struct LowerCooperative : gems::impl::LowerCooperativeBase<LowerCooperative> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<GemsDialect, NVVM::NVVMDialect>();
  }

  /// `lower` returns the op's results, or nothing if it has none.
  template <typename Op, typename Lower>
  void lowerAll(Lower lower) {
    getOperation().walk([&](Op op) {
      const Emitter emitter(op);
      if constexpr (Op::template hasTrait<OpTrait::ZeroResults>())
        lower(op);
      else
        op->replaceAllUsesWith(Values{lower(op)});
      op.erase();
    });
  }

  void runOnOperation() override {
    getOperation().walk(lowerFlag);
    lowerAll<MmaOp>(lowerMma);
    auto lowerScan = [](auto op) { return lowerCooperative(op); };
    lowerAll<ClaimTileOp>(lowerScan);
    lowerAll<LookbackOp>(lowerScan);
    lowerAll<GroupScanOp>(lowerScan);

    DenseMap<Operation *, Value> turns;
    lowerAll<ReduceOp>([&](ReduceOp op) {
      const Values values = reduceLanes(op);
      if (!op.getWarps())
        return values;
      return reduceWarps(op, values,
                         getTurn(op->getParentOfType<gpu::LaunchOp>(), turns));
    });
    lowerAll<ExchangeOp>(
        [](ExchangeOp op) { return shuffle(op.getValue(), op.getLane()); });
    lowerAll<AnyOp>([](AnyOp op) { return ne(ballot(op.getFlag()), 0); });
    lowerAll<BarrierOp>([](BarrierOp op) {
      if (op.getScope() == Scope::Block)
        make<gpu::BarrierOp>();
      else if (op.getScope() != Scope::Thread)
        make<NVVM::SyncWarpOp>(i32(allLanes));
    });
    lowerAll<CopyAsyncOp>([](CopyAsyncOp op) {
      // Whole vectors bypass the L1 cache, which single elements need.
      make<NVVM::CpAsyncOp>(op.getTo(), op.getFrom(), op.getBytes(),
                            op.getBytes() == vectorBytes
                                ? NVVM::LoadCacheModifierKind::CG
                                : NVVM::LoadCacheModifierKind::CA,
                            Value());
    });
    lowerAll<PrefetchOp>([](PrefetchOp op) {
      make<LLVM::CallIntrinsicOp>(
          builder().getStringAttr("llvm.nvvm.prefetch.global.L2"),
          op.getPointer());
    });
    lowerAll<CopyCommitOp>(
        [](CopyCommitOp) { make<NVVM::CpAsyncCommitGroupOp>(); });
    lowerAll<CopyWaitOp>(
        [](CopyWaitOp op) { make<NVVM::CpAsyncWaitGroupOp>(op.getPending()); });
  }
};
} // namespace
