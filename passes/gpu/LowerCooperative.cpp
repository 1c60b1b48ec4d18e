#include "dialect/Elements.h"
#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/dense/Array.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Memory.h"
#include "passes/emit/Number.h"
#include "passes/gpu/Reduce.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace gems {
#define GEN_PASS_DEF_LOWERCOOPERATIVE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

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

/// Calls an intrinsic that takes a product's operands, and then C, as scalars.
static Value callMma(StringRef name, Values operands, Value c) {
  auto type = cast<VectorType>(c.getType());
  const auto indices = llvm::seq(type.getNumElements());
  for (const int64_t index : indices)
    operands.push_back(extract(c, index));
  const SmallVector<Type> results(indices.size(), type.getElementType());
  const Value all =
      make<LLVM::CallIntrinsicOp>(
          LLVM::LLVMStructType::getLiteral(c.getContext(), results),
          builder().getStringAttr(name), operands)
          .getResult(0);
  return makeVector(llvm::map_to_vector(indices, [&](int64_t index) -> Value {
    return make<LLVM::ExtractValueOp>(all, index);
  }));
}

/// The leading 11 bits, rounded, and the rest. TF32 ignores any further bits.
static std::pair<Value, Value> splitForTf32(Value x) {
  constexpr int last = 1 << 13;
  const Value high = (bitcast(x, intType(32)) + last / 2) & -last;
  return {high, bitcast(x - bitcast(high, x.getType()), intType(32))};
}

/// The tensor cores truncate, so C is added outside them.
static Value lowerSingleMma(MmaOp op) {
  const auto [upper, upperRest] = splitForTf32(extract(op.getA(), 0));
  const auto [lower, lowerRest] = splitForTf32(extract(op.getA(), 1));
  const auto [b, bRest] = splitForTf32(op.getB());
  Value sum = constant(op.getType(), 0);
  for (const Values &operands :
       {Values{upperRest, lowerRest, b}, Values{upper, lower, bRest},
        Values{upper, lower, b}})
    sum = callMma("llvm.nvvm.mma.m16n8k4.row.col.tf32", operands, sum);
  return op.getC() + sum;
}

static Value lowerMma(MmaOp op) {
  if (op.getB().getType().isF32())
    return lowerSingleMma(op);
  return callMma("llvm.nvvm.mma.m16n8k4.row.col.f64",
                 {extract(op.getA(), 0), extract(op.getA(), 1), op.getB()},
                 op.getC());
}

static Type getHalvesType() {
  return VectorType::get({2}, builder().getF16Type());
}

static Value lowerHalfMma(HalfMmaOp op) {
  Values operands;
  for (const TypedValue<VectorType> words : {op.getA(), op.getB()})
    for (const int64_t index : llvm::seq(words.getType().getNumElements()))
      operands.push_back(
          make<LLVM::BitcastOp>(getHalvesType(), extract(words, index)));
  return callMma("llvm.nvvm.mma.m16n8k16.row.col.f32.f32", operands, op.getC());
}

static Value lowerPackHalves(PackHalvesOp op) {
  auto halves = make<LLVM::CallIntrinsicOp>(
      getHalvesType(), builder().getStringAttr("llvm.nvvm.ff2f16x2.rn"),
      Values{op.getSecond(), op.getFirst()});
  return make<LLVM::BitcastOp>(op.getType(), halves.getResult(0));
}

static void lowerBarrier(BarrierOp op) {
  if (op.getScope() == Scope::Cluster) {
    make<NVVM::ClusterArriveOp>(builder().getUnitAttr());
    make<NVVM::ClusterWaitOp>(builder().getUnitAttr());
  } else if (op.getScope() == Scope::Block) {
    make<gpu::BarrierOp>();
  } else if (op.getScope() != Scope::Thread) {
    make<NVVM::SyncWarpOp>(i32(allLanes));
  }
}

/// Reports a cluster's op in a kernel that is launched without clusters.
static WalkResult checkCluster(Operation *op) {
  auto barrier = dyn_cast<BarrierOp>(op);
  if (!isa<MapSharedOp>(op) &&
      !(barrier && barrier.getScope() == Scope::Cluster))
    return WalkResult::advance();
  auto launch = op->getParentOfType<gpu::LaunchOp>();
  if (launch && (launch->hasAttr(clusterName) || launch.hasClusterSize()))
    return WalkResult::advance();
  return op->emitOpError("needs a launch with ") << clusterName;
}

/// Makes a kernel test the flags of its phases. One that has none tests a null
/// address, so that it is equal to the same kernel in a phase with a flag.
static void testFlags(gpu::LaunchOp launch) {
  if (!launch->getParentOfType<PhaseOp>())
    return;
  const Emitter before(launch);
  Values flags = getFlags(launch);
  if (flags.empty())
    flags.push_back(getNullFlag());
  Block &body = launch.getBody().front();
  for (const Value given : flags) {
    const Value flag = make<OpaqueOp>(given);
    const Emitter emitter(body.getTerminator());
    Operation *last = body.getTerminator()->getPrevNode();
    auto read = [&] { return Values{load(intType(32), flag)}; };
    ifThen(ne(ifElse(ne(getAddress(flag), 0), read, {i32(1)})[0], 0), [&] {
      Block *inside = builder().getInsertionBlock();
      if (last)
        inside->getOperations().splice(inside->end(), body.getOperations(),
                                       body.begin(), ++last->getIterator());
    });
  }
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
    if (getOperation().walk(checkCluster).wasInterrupted())
      return signalPassFailure();
    getOperation().walk(testFlags);
    getOperation().walk([](PhaseOp op) { op.getFlagMutable().clear(); });
    lowerAll<MmaOp>(lowerMma);
    lowerAll<HalfMmaOp>(lowerHalfMma);
    lowerAll<PackHalvesOp>(lowerPackHalves);
    getOperation().walk([](CooperativeOp op) {
      const Emitter emitter(op);
      op->replaceAllUsesWith(op.lower());
      op.erase();
    });
    ReductionTurns turns;
    lowerAll<ReduceOp>([&](ReduceOp op) { return lower(op, turns); });
    lowerAll<ReduceLanesOp>([](ReduceLanesOp op) { return lower(op); });
    lowerAll<ExchangeOp>(
        [](ExchangeOp op) { return shuffle(op.getValue(), op.getLane()); });
    lowerAll<AnyOp>([](AnyOp op) { return ne(ballot(op.getFlag()), 0); });
    lowerAll<BarrierOp>(lowerBarrier);
    lowerAll<MapSharedOp>([](MapSharedOp op) -> Value {
      return make<NVVM::MapaOp>(op.getType(), op.getPointer(), op.getRank());
    });
    lowerAll<CopyAsyncOp>([](CopyAsyncOp op) {
      // Whole vectors bypass the L1 cache, which single elements need.
      make<NVVM::CpAsyncOp>(
          op.getTo(), op.getFrom(), op.getBytes(),
          op.getBytes() == vectorBytes ? NVVM::LoadCacheModifierKind::CG
                                       : NVVM::LoadCacheModifierKind::CA,
          op.getExists() ? select(op.getExists(), i32(op.getBytes()), 0)
                         : Value());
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
