#include "passes/svd/bidiagonal/Mailbox.h"

#include "dialect/Elements.h"
#include "passes/emit/Memory.h"
#include "passes/emit/Poll.h"

using namespace mlir;

namespace gems {

Value Mailbox::getBytes(Value rows, Value cells) {
  return 2 * vectorBytes * rows * cells;
}

Mailbox::Mailbox(Value buffers, Type real, Value rows, Value cells,
                 Value message)
    : cells(cells),
      buffer(advanceBytes(buffers,
                          toI64((message & 1) * rows * cells) * vectorBytes)),
      numbers(VectorType::get({vectorBytes / getByteSize(real)}, real)),
      words(numbers.clone(intType(real.getIntOrFloatBitWidth()))) {
  tag = convert(((message >> 1) & 1) ^ 1, words.getElementType());
}

Value Mailbox::locate(Value row, Value cell) const {
  return advance(buffer, words, row * cells + cell);
}

void Mailbox::send(Value parts, Value row, Value cell) const {
  const Value bits = bitcast(parts, words);
  // Ties go to even, so that the errors have no drift.
  const Value rounded = (bits + ((bits >> 1) & 1)) & -2;
  post(rounded | tag, locate(row, cell));
}

Values Mailbox::receive(ArrayRef<Request> requests) const {
  auto isMissing = [&](Value cell) {
    Value differs = i32(0);
    for (const int64_t word : llvm::seq(words.getNumElements()))
      differs = differs | toI32(extract(cell, word) ^ tag);
    return ne(differs & 1, 0);
  };
  SmallVector<Awaited> awaited;
  for (const Request &request : requests)
    awaited.push_back({locate(request.row, request.cell), request.wanted,
                       constant(words, 0) | tag});
  return llvm::map_to_vector(poll(awaited, 0, isMissing), [&](Value cell) {
    return bitcast(cell & -2, numbers);
  });
}

} // namespace gems
