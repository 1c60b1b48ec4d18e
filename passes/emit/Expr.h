// Builds IR with C++ operators, so that a formula reads as a formula.
//
// Operands are scalars, vectors or literals: a literal takes the type of the
// other operand, and a scalar is broadcast to meet a vector. Everything folds
// as it is built, so geometry that follows from static sizes ends as constants.
// `==`, `!`, `&&` and `||` keep their C++ meaning; the IR's are eq, ~, & and |.
#ifndef GEMS_PASSES_EMIT_EXPR_H
#define GEMS_PASSES_EMIT_EXPR_H

#include "mlir/IR/Builders.h"

#include <variant>

namespace gems {

using mlir::Type;
using mlir::Value;
using Values = llvm::SmallVector<Value>;

/// While it lives, everything on this thread is built at its insertion point.
class Emitter {
public:
  /// Builds before `op`, at its location.
  explicit Emitter(mlir::Operation *op);
  /// Builds at the end of `block`, at the enclosing emitter's location.
  explicit Emitter(mlir::Block &block);
  Emitter(mlir::OpBuilder builder, mlir::Location location);
  Emitter(const Emitter &) = delete;
  Emitter &operator=(const Emitter &) = delete;
  ~Emitter();

private:
  friend mlir::OpBuilder &builder();
  friend mlir::Location here();
  friend mlir::Operation *getEntry();
  mlir::OpBuilder at;
  mlir::Location location;
  Emitter *enclosing;
};

mlir::OpBuilder &builder();
mlir::Location here();
/// The function that is being built, even from a region that is not yet in it.
mlir::Operation *getEntry();

template <typename Op, typename... Args>
Op make(Args &&...args) {
  return Op::create(builder(), here(), std::forward<Args>(args)...);
}

template <typename Op, typename... Args>
Value fold(Args &&...args) {
  return builder().createOrFold<Op>(here(), std::forward<Args>(args)...);
}

/// A value or a literal.
class Operand {
public:
  template <typename T>
  Operand(T operand) {
    if constexpr (std::is_floating_point_v<T>)
      content = double{operand};
    else if constexpr (std::is_integral_v<T>)
      content = static_cast<int64_t>(operand);
    else
      content = Value(operand);
  }

  /// Null for a literal.
  Type getType() const;
  Value as(Type type) const;

private:
  std::variant<Value, int64_t, double> content;
};

/// What the operators accept; anything else leaves them out of the overloads.
template <typename T>
constexpr bool isOperand =
    std::is_arithmetic_v<T> || std::is_base_of_v<Value, T>;
template <typename A, typename B>
using IfOperands = std::enable_if_t<isOperand<A> && isOperand<B>, Value>;

Type intType(unsigned width);
Value constant(Type type, Operand literal);
Value i1(bool literal);
Value i32(int64_t literal);
Value i64(int64_t literal);
std::optional<int64_t> getConstant(Value value);

// Integers compare as signed. They divide and shift as unsigned, since only
// sizes and bit patterns are divided or shifted.
#define GEMS_OPERATOR(symbol, name)                                            \
  Value name(Operand a, Operand b);                                            \
  template <typename A, typename B>                                            \
  IfOperands<A, B> operator symbol(A a, B b) {                                 \
    return name(a, b);                                                         \
  }
GEMS_OPERATOR(+, add)
GEMS_OPERATOR(-, subtract)
GEMS_OPERATOR(*, multiply)
GEMS_OPERATOR(/, divide)
GEMS_OPERATOR(%, modulo)
GEMS_OPERATOR(&, bitAnd)
GEMS_OPERATOR(|, bitOr)
GEMS_OPERATOR(^, bitXor)
GEMS_OPERATOR(<<, shiftLeft)
GEMS_OPERATOR(>>, shiftRight)
GEMS_OPERATOR(<, less)
GEMS_OPERATOR(<=, lessEqual)
GEMS_OPERATOR(>, greater)
GEMS_OPERATOR(>=, greaterEqual)
#undef GEMS_OPERATOR

Value operator-(Value a);
Value operator~(Value a);
Value eq(Operand a, Operand b);
/// True if either is NaN.
Value ne(Operand a, Operand b);
Value select(Value condition, Operand a, Operand b);
Values select(Value condition, const Values &a, const Values &b);
/// On floats these ignore a NaN, and `maximum` propagates it.
Value min(Operand a, Operand b);
Value max(Operand a, Operand b);
Value maximum(Operand a, Operand b);
Value clamp(Value x, Operand low, Operand high);
Value abs(Value a);
Value fma(Operand a, Operand b, Operand c);
Value sqrt(Value a);
Value copysign(Operand magnitude, Value sign);

/// Converts between integers (as signed, but an i1 as 0 or 1), indices and
/// floats.
Value convert(Value a, Type type);
Value toI32(Value a);
Value toI64(Value a);
Value bitcast(Value a, Type type);

/// Of i64 values.
Value getProduct(mlir::ValueRange sizes);
Value ceilDiv(Operand a, Operand b);
Value roundUp(Operand a, Operand multiple);
/// For positive integers.
Value floorLog2(Value a);
Value floorPowerOfTwo(Value a);
Value ceilPowerOfTwo(Value a);

Value extract(Value vector, int64_t index);
Value makeVector(mlir::ValueRange elements);

/// Divides an i32 below 2^31 by a multiply and a shift, which the host prepares
/// (Granlund and Montgomery, 1994).
class Divider {
public:
  Divider() = default;
  /// A divisor of 0 counts as 1.
  explicit Divider(Value divisor);
  /// The quotient and the remainder.
  std::pair<Value, Value> operator()(Value dividend) const;
  friend Divider select(Value condition, const Divider &a, const Divider &b);

private:
  Value divisor, multiplier, shift;
};

} // namespace gems

#endif
