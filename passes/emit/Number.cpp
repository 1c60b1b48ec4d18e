#include "passes/emit/Number.h"

#include "dialect/Elements.h"
#include "dialect/Gems.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cmath>

using namespace mlir;

namespace gems {

Number Number::unpack(Value value) {
  if (isa<ComplexType>(value.getType()))
    return {fold<complex::ReOp>(value), fold<complex::ImOp>(value)};
  auto vector = dyn_cast<VectorType>(value.getType());
  if (vector && vector.getRank() == 2)
    return {extract(value, 0), extract(value, 1)};
  return {value, {}};
}

Number Number::of(Type type, Operand real) {
  const Type part = getRealType(type);
  return {real.as(part), part == type ? Value() : constant(part, 0)};
}

Value Number::pack() const {
  if (!im)
    return re;
  auto row = dyn_cast<VectorType>(re.getType());
  if (!row)
    return fold<complex::CreateOp>(ComplexType::get(re.getType()), re, im);
  const Value rows = constant(
      VectorType::get({2, row.getNumElements()}, row.getElementType()), 0);
  return fold<vector::InsertOp>(im, fold<vector::InsertOp>(re, rows, 0), 1);
}

Number Number::fromParts(ValueRange parts) {
  return {parts[0], parts.size() > 1 ? parts[1] : Value()};
}

Values Number::getParts() const { return im ? Values{re, im} : Values{re}; }

Number Number::map(function_ref<Value(Value)> function) const {
  return {function(re), im ? function(im) : Value()};
}

Number conj(Number a) { return {a.re, a.im ? -a.im : Value()}; }

Number operator-(Number a) {
  return a.map([](Value part) { return -part; });
}

Number operator+(Number a, Number b) {
  return {a.re + b.re, a.im ? a.im + b.im : Value()};
}

Number operator*(Value a, Number b) {
  return b.map([&](Value part) { return a * part; });
}

Number operator*(Number a, Number b) {
  if (!a.im)
    return a.re * b;
  return {fma(-a.im, b.im, a.re * b.re), fma(a.im, b.re, a.re * b.im)};
}

Number fma(Number a, Number b, Number c) {
  if (!a.im)
    return {fma(a.re, b.re, c.re), b.im ? fma(a.re, b.im, c.im) : Value()};
  return {fma(-a.im, b.im, fma(a.re, b.re, c.re)),
          fma(a.im, b.re, fma(a.re, b.im, c.im))};
}

Number select(Value condition, Number a, Number b) {
  return Number::fromParts(select(condition, a.getParts(), b.getParts()));
}

Number convert(Number a, Type type) {
  const Type real = getRealType(type);
  return a.map([&](Value part) {
    // Half types convert only to and from f32, on every target.
    part = convert(part, getComputeType(part.getType()));
    return convert(convert(part, getComputeType(real)), real);
  });
}

Value squaredAbs(Number a) {
  return a.im ? fma(a.im, a.im, a.re * a.re) : a.re * a.re;
}

Value largestPart(Number a) {
  return a.im ? maximum(abs(a.re), abs(a.im)) : abs(a.re);
}

FloatFormat::FloatFormat(Type type)
    : type(type), bias(type.isF32() ? 127 : 1023),
      fractionBits(type.isF32() ? 23 : 52),
      epsilon(std::ldexp(1.0, -fractionBits)),
      smallest(std::ldexp(1.0, 1 - bias)) {}

Value FloatFormat::getExponent(Value x) const {
  const Value bits = bitcast(x, intType(type.getIntOrFloatBitWidth()));
  return toI32(bits >> fractionBits) & (2 * bias + 1);
}

Value FloatFormat::makePower(Value exponent) const {
  const Value bits = convert(exponent, intType(type.getIntOrFloatBitWidth()));
  return bitcast(bits << fractionBits, type);
}

Value getHighWord(Value x) {
  const unsigned width = x.getType().getIntOrFloatBitWidth();
  return toI32(bitcast(x, intType(width)) >> (width - 32));
}

Value rsqrt(Value x, int steps) {
  Value y = make<RsqrtOp>(x);
  for (int step = 0; step < steps; ++step)
    y = fma(fma(-(x * y), y, 1), 0.5 * y, y);
  return y;
}

Value invert(Value x) {
  const Value root = rsqrt(abs(x), 0), guess = copysign(root, x) * root;
  const Value error = fma(-x, guess, 1);
  return fma(guess, x.getType().isF32() ? error : fma(error, error, error),
             guess);
}

Value findRoot(Value x) {
  const Value inverse = rsqrt(x, x.getType().isF32() ? 0 : 1);
  const Value rough = x * inverse;
  return fma(fma(-rough, rough, x), 0.5 * inverse, rough);
}

/// Saturates, and NaN gives 0.
static Value floatToInteger(Value x, Type to) {
  const unsigned width = to.getIntOrFloatBitWidth();
  const bool isSigned = !to.isUnsignedInteger();
  const double above = std::ldexp(1.0, static_cast<int>(width) - isSigned);
  const int64_t most = isSigned ? llvm::maxIntN(width) : -1;
  const Value inRange = max(x, isSigned ? -above : 0.0);
  const Value rounded = isSigned
                            ? fold<arith::FPToSIOp>(intType(width), inRange)
                            : fold<arith::FPToUIOp>(intType(width), inRange);
  return select(ne(x, x), 0, select(x >= above, most, rounded));
}

static Value castReal(Value x, Type from, Type to) {
  if (from == to && !from.isInteger(1))
    return x;
  // Half types convert only to and from f32, on every target.
  if (from.isInteger(1))
    x = toI32(ne(x, 0));
  else if (from.isUnsignedInteger())
    x = fold<arith::ExtUIOp>(intType(32), x);
  else
    x = convert(x, getComputeType(from));
  if (to.isInteger(1))
    return convert(ne(x, 0), getStorageType(to));
  if (to.isInteger() && !from.isInteger())
    return floatToInteger(x, to);
  const Type stored = getStorageType(to);
  return convert(convert(x, getComputeType(stored)), stored);
}

Value scramble(Value number) {
  if (number.getType().isInteger(32)) {
    number = (number ^ (number >> 16)) * 0x7feb352d;
    number = (number ^ (number >> 15)) * static_cast<int32_t>(0x846ca68b);
    return number ^ (number >> 16);
  }
  Value bits = number * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  return (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
}

Value castElement(Value x, Type from, Type to) {
  const Number parts = Number::unpack(x).map([&](Value part) {
    return castReal(part, getRealType(from), getRealType(to));
  });
  return (parts.im ? parts : Number::of(getStorageType(to), parts.re)).pack();
}

} // namespace gems
