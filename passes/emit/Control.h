// Builds structured control flow from lambdas.
#ifndef GEMS_PASSES_EMIT_CONTROL_H
#define GEMS_PASSES_EMIT_CONTROL_H

#include "passes/emit/Expr.h"

namespace gems {

/// A counted loop. It stays rolled unless `unroll` says otherwise: left alone,
/// LLVM and ptxas both unroll, and a cold kernel pays for every instruction.
struct Steps {
  Operand from, to;
  Operand by = 1;
  int unroll = 1;
};

Values forEach(Steps steps, const Values &initial,
               llvm::function_ref<Values(Value, Values)> body);
void forEach(Steps steps, llvm::function_ref<void(Value)> body);

/// Runs `body` once, and again for as long as it returns true with the state.
Values doWhile(const Values &initial,
               llvm::function_ref<std::pair<Value, Values>(Values)> body);

void ifThen(Value condition, llvm::function_ref<void()> then,
            llvm::function_ref<void()> otherwise = nullptr);
/// What `then` returns if `condition` holds, else `otherwise`.
Values ifElse(Value condition, llvm::function_ref<Values()> then,
              const Values &otherwise);
Values ifElse(Value condition, mlir::TypeRange types,
              llvm::function_ref<Values()> then,
              llvm::function_ref<Values()> otherwise);

/// Gives the region of a gems op its block, and yields what `body` returns.
void fillRegion(mlir::Region &region, mlir::TypeRange arguments,
                llvm::function_ref<Values(Values)> body);
/// Copies the body of such a region to here, and returns what it yields.
Values inlineRegion(mlir::Region &region, mlir::ValueRange arguments);

Values concat(mlir::ValueRange a, mlir::ValueRange b);
std::pair<Values, Values> halve(mlir::ValueRange values);
llvm::SmallVector<Type> getTypes(mlir::ValueRange values);

} // namespace gems

#endif
