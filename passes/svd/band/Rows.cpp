#include "passes/svd/band/Rows.h"

#include "dialect/Elements.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Memory.h"
#include "passes/emit/Poll.h"

using namespace mlir;

namespace gems {

RowLanes::RowLanes(int width)
    : lanes(std::min<int>(width, warpSize)), perLane(width / lanes) {}

Value RowLanes::getColumn(int element) const {
  return (threadId() & (lanes - 1)) + element * lanes;
}

Value RowLanes::writes() const {
  return lanes == warpSize ? i1(true) : laneId() < lanes;
}

Numbers RowLanes::sum(Numbers terms) const {
  const auto count = static_cast<int>(terms.size());
  const Number mine = Number::fromParts(
      reduceLanes(Reduction::Sum, addApart(std::move(terms)).getParts(),
                  i32(lanes - count)));
  return llvm::map_to_vector(llvm::seq(count), [&](int i) {
    return count == 1 ? mine : exchange(mine, i32(i));
  });
}

Number NumberArray::get(Operand index) const {
  return Number::unpack(load(element, advance(address, element, index)));
}

void NumberArray::set(Operand index, Number x) const {
  store(x.pack(), advance(address, element, index));
}

/// A part's bits, then its tag.
static VectorType getCellType(Type element) {
  return VectorType::get({2},
                         intType(getRealType(element).getIntOrFloatBitWidth()));
}

int64_t Letterboxes::getBoxBytes(Type element) {
  return 2 * getByteSize(element);
}

void Letterboxes::send(Number x, Value box, Value tag) const {
  const VectorType cell = getCellType(element);
  const Type word = cell.getElementType();
  for (auto [index, part] : llvm::enumerate(x.getParts()))
    post(makeVector({bitcast(part, word), convert(tag, word)}),
         advance(address, cell, box * countParts(element) + index));
}

Numbers Letterboxes::receive(ArrayRef<Request> requests, Value tag) const {
  const VectorType cell = getCellType(element);
  const Type word = cell.getElementType();
  const int parts = countParts(element);
  const Value standIn = makeVector({constant(word, 0), convert(tag, word)});
  SmallVector<Awaited> awaited;
  for (const Request &request : requests)
    for (const int part : llvm::seq(parts))
      awaited.push_back({advance(address, cell, request.box * parts + part),
                         request.wanted, standIn});
  Values arrived = poll(awaited, 0, [&](Value letter) {
    return ne(toI32(extract(letter, 1)), tag);
  });
  for (Value &letter : arrived)
    letter = bitcast(extract(letter, 0), getRealType(element));
  return unflatten(arrived, element);
}

} // namespace gems
