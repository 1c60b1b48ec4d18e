#include "passes/emit/Poll.h"

#include "dialect/Gems.h"
#include "passes/emit/Control.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace gems {

static unsigned getBytes(Value cell) {
  auto type = cast<VectorType>(cell.getType());
  return type.getNumElements() * type.getElementTypeBitWidth() / 8;
}

Values poll(ArrayRef<Awaited> cells, int pauseNanoseconds,
            function_ref<Value(Value)> isMissing) {
  Values standIns, wanted;
  for (const Awaited &cell : cells)
    standIns.push_back(cell.standIn), wanted.push_back(cell.wanted);
  auto tryOnce = [&](const Values &state) {
    auto [arrived, missing] = halve(state);
    for (const size_t i : llvm::seq(cells.size())) {
      const Value old = arrived[i];
      arrived[i] = ifElse(missing[i],
                          [&] {
                            return Values{make<LLVM::LoadOp>(
                                old.getType(), cells[i].address, getBytes(old),
                                /*isVolatile=*/true)};
                          },
                          {old})[0];
    }
    Value any = i1(false);
    for (auto [cell, again] : llvm::zip(arrived, missing)) {
      again = isMissing(cell);
      any = any | again;
    }
    any = make<AnyOp>(any);
    // However short the pause, the emulator lets other blocks run in it.
    ifThen(any, [&] { make<NVVM::NanosleepOp>(i32(pauseNanoseconds)); });
    return std::pair(any, concat(arrived, missing));
  };
  return halve(doWhile(concat(standIns, wanted), tryOnce)).first;
}

void post(Value cell, Value address) {
  make<LLVM::StoreOp>(cell, address, getBytes(cell), /*isVolatile=*/true);
}

} // namespace gems
