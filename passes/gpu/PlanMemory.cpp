#include "dialect/Elements.h"
#include "passes/Passes.h"
#include "passes/dense/Buffers.h"
#include "passes/emit/Memory.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace gems {
#define GEN_PASS_DEF_PLANMEMORY
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

/// Far beyond any device, and far from overflowing a sum of sizes.
constexpr double mostTemporaryBytes = 0x1p54;

/// Answers what the host code asks of `array`.
static void describe(Value array, const View &view) {
  for (Operation *user : llvm::make_early_inc_range(array.getUsers())) {
    const Emitter emitter(user);
    auto dim = dyn_cast<memref::DimOp>(user);
    Value answer;
    if (dim && dim.getConstantIndex())
      answer = convert(view.sizes[*dim.getConstantIndex()], dim.getType());
    else if (auto stride = dyn_cast<StrideOp>(user))
      answer = view.strides[stride.getDim()];
    else if (isa<AddressOp>(user))
      answer = view.address;
    else
      continue;
    user->getResult(0).replaceAllUsesWith(answer);
    user->erase();
  }
}

/// A temporary is dense and row-major. One that was fused away has only sizes.
static View place(memref::AllocOp op) {
  const Type element = op.getType().getElementType();
  const Type real = builder().getF64Type();
  View view{element, {}, {}, {}};
  for (const int64_t dim : llvm::seq(op.getType().getRank()))
    view.sizes.push_back(getSize(op, dim));
  Value count = i64(1), estimate = constant(real, getByteSize(element));
  for (const Value size : llvm::reverse(view.sizes)) {
    make<RequireOp>(size >= 0);
    view.strides.insert(view.strides.begin(), count);
    count = count * size;
    estimate = estimate * convert(size, real);
  }
  if (llvm::any_of(op->getUsers(), llvm::IsaPred<AddressOp>)) {
    make<RequireOp>(estimate < mostTemporaryBytes);
    view.address = make<WorkspaceOp>(count * getByteSize(element));
  }
  return view;
}

namespace {
struct PlanMemory : gems::impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override {
    func::FuncOp entry = getOperation();
    if (entry.isExternal())
      return;
    for (ViewOp op : llvm::to_vector(entry.getOps<ViewOp>())) {
      const Emitter emitter(op);
      describe(op, View::of(op));
    }
    eraseDeadOps(entry.front());
    for (memref::AllocOp op :
         llvm::to_vector(entry.getOps<memref::AllocOp>())) {
      const Emitter emitter(op);
      describe(op, place(op));
    }
    eraseDeadOps(entry.front());
  }
};
} // namespace
