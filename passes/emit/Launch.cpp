#include "passes/emit/Launch.h"

#include "passes/emit/Control.h"
#include "passes/emit/Memory.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;

namespace gems {

void launch(const LaunchShape &shape, function_ref<void()> body) {
  const Value available = make<DeviceLimitOp>(Limit::SharedBytes);
  make<RequireOp>(available >= shape.sharedBytes);
  make<RequireOp>(shape.blocks <= mostBlocks);
  const Type index = builder().getIndexType();
  const Value one = constant(index, 1);
  const Value blocks = convert(shape.blocks, index);
  const Value threads = convert(shape.threads, index);
  const Value cluster =
      shape.chosenCluster ? convert(shape.chosenCluster, index) : Value();
  auto op = make<gpu::LaunchOp>(blocks, one, one, threads, one, one,
                                toI32(shape.sharedBytes));
  op->setAttr(maxThreadsName, builder().getI32IntegerAttr(shape.maxThreads));
  op->setAttr(residentBlocksName,
              builder().getI32IntegerAttr(shape.residentBlocks));
  if (!shape.name.empty())
    op->setAttr(roleName, builder().getStringAttr(shape.name));
  if (shape.cooperative)
    op->setAttr(cooperativeName, builder().getUnitAttr());
  if (shape.clusterBlocks)
    op->setAttr(clusterName, builder().getI32IntegerAttr(shape.clusterBlocks));
  if (cluster) {
    op.getClusterSizeXMutable().assign(cluster);
    op.getClusterSizeYMutable().assign(one);
    op.getClusterSizeZMutable().assign(one);
    // The body gets the cluster's number and size.
    for (int count = 0; count < 6; ++count)
      op.getBody().addArgument(index, here());
  }
  if (const int better =
          std::max(shape.betterArchitecture, cluster ? 90 : 0))
    op->setAttr(targetsName,
                builder().getArrayAttr(
                    builder().getAttr<TargetAttr>(better, Rate::Any)));
  const Emitter inside(op.getBody().front());
  body();
  make<gpu::TerminatorOp>();
}

Value limitBlocks(Value units) {
  constexpr int perMultiprocessor = 48;
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  return min(units, perMultiprocessor * processors);
}

Values splitIndex(Value number, const Values &sizes) {
  Values indices(sizes.size());
  for (auto [index, size] : llvm::reverse(llvm::zip(indices, sizes))) {
    // A dimension is often padding, and a division by a variable is dear.
    const Value next =
        getConstant(size) > 0
            ? number / size
            : ifElse(number >= size,
                     [&, &size = size] { return Values{number / size}; },
                     {constant(number.getType(), 0)})[0];
    index = toI64(number - next * size);
    number = next;
  }
  return indices;
}

Value threadId() { return toI32(make<gpu::ThreadIdOp>(gpu::Dimension::x)); }
Value laneId() { return threadId() % warpSize; }
Value blockId() { return toI32(make<gpu::BlockIdOp>(gpu::Dimension::x)); }

Value join(Reduction kind, Value a, Value b) {
  return kind == Reduction::Sum   ? a + b
         : kind == Reduction::Max ? maximum(a, b)
                                  : a * b;
}

Values joinAll(Reduction kind, Values a, const Values &b) {
  for (auto [mine, other] : llvm::zip_equal(a, b))
    mine = join(kind, mine, other);
  return a;
}

Values exchange(const Values &values, Value lane) {
  return llvm::map_to_vector(
      values, [&](Value x) -> Value { return make<ExchangeOp>(x, lane); });
}

Values reduceLanes(Reduction kind, const Values &values, Value mask) {
  if (values.empty())
    return {};
  return make<ReduceLanesOp>(getTypes(values), kind, values, mask).getResults();
}

Value getShared(Value offset) {
  return advanceBytes(make<SharedMemoryOp>(), toI32(offset));
}

} // namespace gems
