#include "passes/scan/Scan.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace gems {

Lines::Lines(ScanOp op) {
  const int64_t given = std::max<int64_t>(
      cast<MemRefType>(op.getInputs()[0].getType()).getRank(), 1);
  const int64_t axis = rank - given + static_cast<int64_t>(op.getDim());
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq<int64_t>(rank));
  order.erase(order.begin() + axis);
  order.push_back(axis);
  for (const Value array : concat(op.getInputs(), op.getOutputs())) {
    arrays.push_back(View::of(array).padTo(rank).permute(order));
    arrays.back().sizes = sizes = arrays[0].sizes;
  }
  ins = ArrayRef(arrays).take_front(op.getInputs().size());
  outs = ArrayRef(arrays).drop_front(ins.size());
  for (const View &in : ins)
    inBytes += getByteSize(in.element);
  for (const View &out : outs)
    outBytes += getByteSize(out.element);
}

// Outputs are fewer words to keep and to choose between than states are, but
// will do only if they follow from the state alone.
Values Writer::remember(const Values &state) const {
  return takesElements ? state : inlineRegion(op.getWrite(), state);
}

Values Writer::write(const Values &state, const Values &elements,
                     Values &memory) const {
  const Values latest = remember(state);
  const Values chosen =
      select(exclusive, std::exchange(memory, latest), latest);
  return takesElements ? inlineRegion(op.getWrite(), concat(chosen, elements))
                       : chosen;
}

void fillCombiner(ScanOp scan,
                  function_ref<Values(const Values &, const Values &)> combine,
                  function_ref<Values(Values)> normalize) {
  SmallVector<Type> state = Combiner(scan).getStateTypes();
  fillRegion(scan.getNormalize(), state, normalize);
  state.append(SmallVector<Type>(state));
  fillRegion(scan.getCombine(), state, [&](const Values &both) {
    return std::apply(combine, halve(both));
  });
}

Values Combiner::identity() const {
  return llvm::map_to_vector(unit, [](Attribute word) -> Value {
    return make<arith::ConstantOp>(cast<TypedAttr>(word));
  });
}

Values Combiner::combine(const Values &earlier, const Values &later) const {
  return inlineRegion(combineRegion, concat(earlier, later));
}

Values Combiner::normalize(const Values &state) const {
  return inlineRegion(normalizeRegion, state);
}

SmallVector<Type> Combiner::getStateTypes() const {
  return llvm::map_to_vector(
      unit, [](Attribute word) { return cast<TypedAttr>(word).getType(); });
}

Values Combiner::read(Value slots, Value index) const {
  Values state;
  const Value slot = advanceBytes(slots, index * getSlotBytes());
  for (auto [word, type] : llvm::enumerate(getStateTypes()))
    state.push_back(load(type, advanceBytes(slot, 8 * word)));
  return state;
}

void Combiner::write(const Values &state, Value slots, Value index) const {
  const Value slot = advanceBytes(slots, index * getSlotBytes());
  for (auto [word, value] : llvm::enumerate(state))
    store(value, advanceBytes(slot, 8 * word));
}

std::pair<Values, Values> Combiner::scanGroup(const Values &state, Value width,
                                              Value scratch) const {
  return halve(makeOp<GroupScanOp>(getTypes(concat(state, state)), state, width,
                                   scratch));
}

void Combiner::copyRegions(Region &combine, Region &normalize) const {
  IRMapping mapping;
  combineRegion.cloneInto(&combine, mapping);
  normalizeRegion.cloneInto(&normalize, mapping);
}

} // namespace gems
