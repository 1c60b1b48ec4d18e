// A product becomes several large kernels and the host code that chooses among
// them, none of which depends on its place. So like products become one
// routine.
#include "passes/Passes.h"
#include "passes/dense/Array.h"

namespace gems {
#define GEN_PASS_DEF_SHAREPRODUCTS
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

constexpr int arrayCount = 3, arrayRank = 4;

static Attribute getKind(MatmulOp op) {
  SmallVector<Attribute> parts{op->getAttrDictionary()};
  for (const Value array : op->getOperands().take_front(arrayCount))
    parts.push_back(TypeAttr::get(array.getType()));
  return ArrayAttr::get(op.getContext(), parts);
}

/// The flag, the words of each array, and the op's other operands.
static Values getArguments(MatmulOp op) {
  const Values flags = getFlags(op);
  Values all{flags.empty() ? getNullFlag() : flags[0]};
  for (const Value array : op->getOperands().take_front(arrayCount)) {
    const View view = View::of(array);
    all.push_back(view.address);
    all.append(concat(view.sizes, view.strides));
  }
  llvm::append_range(all, op->getOperands().drop_front(arrayCount));
  if (!op.getLowerOnly())
    all.push_back(i1(false));
  return all;
}

static void buildRoutine(MatmulOp model, uint32_t number, TypeRange types) {
  Block &body = make<RoutineOp>(number).getRegion().emplaceBlock();
  for (const Type type : types)
    body.addArgument(type, here());
  const Emitter inside(body);
  ValueRange rest = body.getArguments();
  auto take = [&](size_t count) {
    return Values(
        std::exchange(rest, rest.drop_front(count)).take_front(count));
  };
  phase(take(1)[0], [&] {
    Values operands;
    for (const Value array : model->getOperands().take_front(arrayCount))
      operands.push_back(
          Array({cast<MemRefType>(array.getType()).getElementType(), take(1)[0],
                 take(arrayRank), take(arrayRank)})
              .memref);
    make<MatmulOp>(TypeRange(), concat(operands, rest),
                   model->getAttrDictionary().getValue());
  });
}

static void shareWithin(PhaseOp stages, func::FuncOp entry) {
  llvm::MapVector<Attribute, SmallVector<MatmulOp>> kinds;
  stages.walk([&](MatmulOp op) {
    if (getFlags(op).size() <= 1)
      kinds[getKind(op)].push_back(op);
  });
  for (auto &[kind, ops] : kinds) {
    if (ops.size() < 2)
      continue;
    const auto number =
        static_cast<uint32_t>(llvm::range_size(entry.getOps<RoutineOp>()));
    SmallVector<Type> types;
    for (const MatmulOp op : ops) {
      const Emitter emitter(op);
      types = getTypes(make<InvokeOp>(number, getArguments(op)).getOperands());
    }
    const Emitter atStart(OpBuilder::atBlockBegin(&entry.front()),
                          ops[0].getLoc());
    buildRoutine(ops[0], number, types);
    for (MatmulOp op : ops)
      op.erase();
  }
}

namespace {
struct ShareProducts : gems::impl::ShareProductsBase<ShareProducts> {
  // Each op of the source keeps its own, so that a launch tells which it
  // serves.
  void runOnOperation() override {
    SmallVector<PhaseOp> outermost;
    getOperation().walk<WalkOrder::PreOrder>([&](PhaseOp op) {
      outermost.push_back(op);
      return WalkResult::skip();
    });
    for (const PhaseOp stages : outermost)
      shareWithin(stages, getOperation());
  }
};
} // namespace
