#include "passes/emit/Launch.h"

#include "passes/emit/Memory.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;

namespace gems {

void launch(const LaunchShape &shape, function_ref<void()> body) {
  const Value available = make<DeviceLimitOp>(Limit::SharedBytes);
  make<RequireOp>((shape.sharedBytes <= available) &
                  (shape.blocks <= mostBlocks));
  const Type index = builder().getIndexType();
  const Value one = constant(index, 1);
  const Value blocks = convert(shape.blocks, index);
  const Value threads = convert(shape.threads, index);
  auto op = make<gpu::LaunchOp>(blocks, one, one, threads, one, one,
                                toI32(shape.sharedBytes));
  op->setAttr(maxThreadsName, builder().getI32IntegerAttr(shape.maxThreads));
  op->setAttr(residentBlocksName,
              builder().getI32IntegerAttr(shape.residentBlocks));
  if (!shape.name.empty())
    op->setAttr(roleName, builder().getStringAttr(shape.name));
  if (shape.cooperative)
    op->setAttr(cooperativeName, builder().getUnitAttr());
  const Emitter inside(op.getBody().front());
  body();
  make<gpu::TerminatorOp>();
}

Value threadId() { return toI32(make<gpu::ThreadIdOp>(gpu::Dimension::x)); }
Value laneId() { return threadId() % warpSize; }
Value blockId() { return toI32(make<gpu::BlockIdOp>(gpu::Dimension::x)); }

Value join(Reduction kind, Value a, Value b) {
  return kind == Reduction::Sum   ? a + b
         : kind == Reduction::Max ? maximum(a, b)
                                  : a * b;
}

Value getShared(Value offset) {
  return advanceBytes(make<SharedMemoryOp>(), toI32(offset));
}

} // namespace gems
