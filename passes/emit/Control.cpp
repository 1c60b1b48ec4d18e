#include "passes/emit/Control.h"

#include "dialect/Gems.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace gems {

static void setUnroll(Operation *loop, int count) {
  OpBuilder &b = builder();
  auto unroll = b.getAttr<LLVM::LoopUnrollAttr>(
      count == 1 ? b.getBoolAttr(true) : BoolAttr(),
      count == 1 ? IntegerAttr() : b.getI32IntegerAttr(count), BoolAttr(),
      BoolAttr(), nullptr, nullptr, nullptr);
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       b.getContext(), {}, {}, {}, unroll, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}, {}, {}));
}

Values forEach(Steps steps, const Values &initial,
               function_ref<Values(Value, Values)> body) {
  const Type type =
      steps.from.getType() ? steps.from.getType() : steps.to.getType();
  const Value from = steps.from.as(type), to = steps.to.as(type);
  auto loop = make<scf::ForOp>(
      from, to, steps.by.as(type), initial,
      [&](OpBuilder &b, Location location, Value index, ValueRange state) {
        const Emitter inside(b, location);
        make<scf::YieldOp>(body(index, state));
      });
  setUnroll(loop, steps.unroll);
  return loop.getResults();
}

void forEach(Steps steps, function_ref<void(Value)> body) {
  forEach(steps, {}, [&](Value index, const Values &) {
    body(index);
    return Values();
  });
}

Values doWhile(const Values &initial,
               function_ref<std::pair<Value, Values>(Values)> body) {
  return make<scf::WhileOp>(
             getTypes(initial), initial,
             [&](OpBuilder &b, Location location, ValueRange state) {
               const Emitter inside(b, location);
               auto [again, next] = body(state);
               make<scf::ConditionOp>(again, next);
             },
             [](OpBuilder &b, Location location, ValueRange state) {
               scf::YieldOp::create(b, location, state);
             })
      .getResults();
}

Values ifElse(Value condition, TypeRange types, function_ref<Values()> then,
              function_ref<Values()> otherwise) {
  if (const std::optional<int64_t> known = getConstant(condition))
    return *known ? then() : otherwise();
  auto branch = make<scf::IfOp>(types, condition, true, true);
  for (auto [block, body] : {std::pair(branch.thenBlock(), then),
                             std::pair(branch.elseBlock(), otherwise)}) {
    const Emitter inside(*block);
    make<scf::YieldOp>(body());
  }
  return branch.getResults();
}

Values ifElse(Value condition, function_ref<Values()> then,
              const Values &otherwise) {
  return ifElse(condition, getTypes(otherwise), then,
                [&] { return otherwise; });
}

void ifThen(Value condition, function_ref<void()> then,
            function_ref<void()> otherwise) {
  auto run = [](function_ref<void()> body) {
    if (body)
      body();
    return Values();
  };
  ifElse(
      condition, TypeRange(), [&] { return run(then); },
      [&] { return run(otherwise); });
}

void fillRegion(Region &region, TypeRange arguments,
                function_ref<Values(Values)> body) {
  Block &block = region.emplaceBlock();
  for (const Type type : arguments)
    block.addArgument(type, here());
  const Emitter inside(block);
  make<YieldOp>(body(ValueRange(block.getArguments())));
}

Values inlineRegion(Region &region, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : region.front().without_terminator())
    builder().clone(op, mapping);
  return llvm::map_to_vector(
      region.front().getTerminator()->getOperands(),
      [&](Value value) { return mapping.lookupOrDefault(value); });
}

Values concat(ValueRange a, ValueRange b) {
  Values both(a);
  llvm::append_range(both, b);
  return both;
}

std::pair<Values, Values> halve(ValueRange values) {
  return {values.take_front(values.size() / 2),
          values.drop_front(values.size() / 2)};
}

SmallVector<Type> getTypes(ValueRange values) {
  return llvm::to_vector(values.getTypes());
}

} // namespace gems
