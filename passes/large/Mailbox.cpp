#include "passes/large/Mailbox.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Memory.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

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
  make<LLVM::StoreOp>(rounded | tag, locate(row, cell), vectorBytes,
                      /*isVolatile=*/true);
}

Values Mailbox::receive(ArrayRef<Request> requests) const {
  auto isMissing = [&](Value cell) {
    Value differs = i32(0);
    for (const int64_t word : llvm::seq(words.getNumElements()))
      differs = differs | toI32(extract(cell, word) ^ tag);
    return ne(differs & 1, 0);
  };
  Values addresses, waiting, empty;
  for (const Request &request : requests) {
    addresses.push_back(locate(request.row, request.cell));
    waiting.push_back(request.wanted);
    empty.push_back(constant(words, 0) | tag);
  }
  const Values last = doWhile(concat(empty, waiting), [&](const Values &state) {
    auto [arrived, missing] = halve(state);
    for (auto [cell, again, address] : llvm::zip(arrived, missing, addresses))
      cell = ifElse(again,
                    [&, from = address] {
                      return Values{make<LLVM::LoadOp>(words, from, vectorBytes,
                                                       /*isVolatile=*/true)};
                    },
                    {cell})[0];
    Value any = i1(false);
    for (auto [cell, again] : llvm::zip(arrived, missing))
      again = isMissing(cell), any = any | again;
    // Only the emulator sleeps for no time, and lets other blocks run.
    ifThen(any, [] { make<NVVM::NanosleepOp>(i32(0)); });
    return std::pair(any, concat(arrived, missing));
  });
  return llvm::map_to_vector(halve(last).first, [&](Value cell) {
    return bitcast(cell & -2, numbers);
  });
}

} // namespace gems
