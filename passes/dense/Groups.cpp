#include "passes/dense/Groups.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Memory.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace gems {

Cells::Cells(Type element)
    : element(element), real(getRealType(element)),
      size(static_cast<int>(vectorBytes / getByteSize(element))),
      type(VectorType::get({vectorBytes / getByteSize(real)}, real)) {}

Value Cells::locate(Value vector, Operand cell) const {
  return advance(vector, type, cell);
}

Value Cells::load(Value vector, Operand cell) const {
  return gems::load(type, locate(vector, cell));
}

Numbers Cells::split(ValueRange cells) const {
  Numbers numbers;
  for (const Value cell : cells)
    for (const int64_t i : llvm::seq(size))
      numbers.push_back(element == real ? Number{extract(cell, i), {}}
                                        : Number{extract(cell, 2 * i),
                                                 extract(cell, 2 * i + 1)});
  return numbers;
}

Values Cells::merge(ArrayRef<Number> numbers) const {
  Values cells;
  for (; !numbers.empty(); numbers = numbers.drop_front(size)) {
    Values parts;
    for (const Number &number : numbers.take_front(size))
      parts.append(number.getParts());
    cells.push_back(makeVector(parts));
  }
  return cells;
}

Number Cells::loadElement(Value vector, Operand index) const {
  return Number::unpack(gems::load(element, advance(vector, element, index)));
}

/// The scratch has two buffers that are used in turn, which saves a barrier.
/// Each has a row for each held vector, with a place for each warp. A group's
/// places are whole quads, and those that are spare stay 0. One more quad puts
/// the rows on different banks.
constexpr int places = 36;

int Groups::getScratchBytes(Type element, int held) {
  return 2 * held * places * static_cast<int>(getByteSize(element));
}

Value Groups::getSize(Value cells, int slots, int held) {
  const Value least = max(ceilDiv(cells, slots), std::max(held, 4));
  return select(least <= warpSize, ceilPowerOfTwo(least),
                roundUp(least, warpSize));
}

Groups::Groups(Value size, int held, Value wanted, Value mostThreads)
    : held(held), size(toI32(size)), spansWarps(size > warpSize), bySize(size),
      laneMask(toI32(min(size, warpSize) - 1)),
      quads(toI32(ceilDiv(size, 4 * warpSize))) {
  count = toI32(clamp(roundUp(wanted, ceilDiv(warpSize, size)), 1,
                      max(mostThreads / size, 1)));
  threads = count * this->size;
}

void Groups::keepInWarps() { spansWarps = i1(false); }

void Groups::start(Value scratch, int scratchBytes) {
  this->scratch = scratch;
  std::tie(group, member) = bySize(threadId());
  turn = make<LLVM::AllocaOp>(LLVM::LLVMPointerType::get(here().getContext()),
                              intType(32), i32(1), 4);
  store(i32(0), turn);
  forEach({threadId(), scratchBytes / vectorBytes, threads}, [&](Value cell) {
    store(constant(getCopyType(), 0), advance(scratch, getCopyType(), cell));
  });
}

Value Groups::getMine() const { return threadId() & (held - 1); }

/// `sum` has the terms of each aligned `lanesDone` lanes already.
Number Groups::finishSum(Number sum, Value row, int lanesDone) const {
  const Values parts = sum.getParts();
  const Type real = sum.re.getType();
  const Cells cells(sum.im ? ComplexType::get(real) : real);
  auto addLanes = [&](Value mask) {
    Values all = parts;
    for (int bit = lanesDone; bit < warpSize; bit *= 2)
      all = ifElse(
          bit < held ? i1(true) : ne(mask & bit, 0),
          [&] { return reduceLanes(Reduction::Sum, all, i32(bit)); }, all);
    return all;
  };
  auto addWarps = [&] {
    const Number mine = Number::fromParts(addLanes(i32(warpSize - 1)));
    const Value buffer = load(intType(32), turn) ^ held;
    store(buffer, turn);
    const Value first = advance(scratch, cells.element,
                                (buffer + row) * places + 4 * group * quads);
    ifThen(laneId() < lanesDone, [&] {
      store(mine.pack(), advance(first, cells.element, member / warpSize));
    });
    make<BarrierOp>(Scope::Block);
    auto addQuad = [&](Value quad) {
      const int count = 4 / cells.size;
      const Numbers x =
          cells.split(llvm::map_to_vector(llvm::seq(count), [&](int i) {
            return cells.load(first, quad * count + i);
          }));
      return addUp(x);
    };
    return forEach(
        {1, quads}, addQuad(i32(0)).getParts(),
        [&](Value quad, const Values &sofar) {
          return (Number::fromParts(sofar) + addQuad(quad)).getParts();
        });
  };
  return Number::fromParts(ifElse(spansWarps, getTypes(parts), addWarps,
                                  [&] { return addLanes(laneMask); }));
}

Number Groups::sum(Number term) const { return finishSum(term, i32(0), 1); }

Number Groups::sumApart(ArrayRef<Number> terms) const {
  return finishSum(addApart(Numbers(terms)), getMine(), held);
}

} // namespace gems
