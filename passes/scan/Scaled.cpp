#include "passes/scan/Scaled.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"

using namespace mlir;

namespace gems {

static FloatFormat getFormat(Number a) { return FloatFormat(a.re.getType()); }

static bool isPairOfF32(const Scaled &a) {
  return a.low.re && a.low.re.getType().isF32();
}

Values Scaled::pack() const {
  if (!high.re)
    return {};
  Values words = high.getParts();
  if (low.re)
    words.append(low.getParts());
  return concat(words, exponent);
}

ScaledFormat::ScaledFormat(Type element, unsigned exponentBits, Type wide)
    : element(element), wide(wide), exponentType(intType(exponentBits)),
      hasLow(getComputeType(element) == wide), isSplit(hasLow) {}

ScaledFormat ScaledFormat::withoutLow() const {
  ScaledFormat other = *this;
  other.hasLow = false;
  return other;
}

SmallVector<Attribute> ScaledFormat::spell(double high,
                                           int64_t exponent) const {
  const size_t parts = countParts(wide) << hasLow;
  SmallVector<Attribute> words(parts, FloatAttr::get(getRealType(wide), 0.0));
  words[0] = FloatAttr::get(getRealType(wide), high);
  words.push_back(IntegerAttr::get(exponentType, exponent));
  return words;
}

Scaled ScaledFormat::take(ArrayRef<Value> &words) const {
  const size_t parts = countParts(wide);
  const size_t count = (parts << hasLow) + 1;
  const ArrayRef<Value> mine = words.take_front(count);
  words = words.drop_front(count);
  return {Number::fromParts(mine.take_front(parts)),
          hasLow ? Number::fromParts(mine.slice(parts, parts)) : Number(),
          mine.back()};
}

Number ScaledFormat::widen(Value x) const {
  return Number::unpack(castElement(x, element, wide));
}

Scaled ScaledFormat::lift(Number high) const {
  return {high, hasLow ? Number::of(wide, 0) : Number(),
          constant(exponentType, 0)};
}

Scaled ScaledFormat::read(Number x) const {
  Scaled number = lift(x);
  if (isSplit) {
    Scaled split = rescale(withoutLow().lift(x));
    if (splitsFully)
      split = rescale(split);
    number.high = split.high;
    number.exponent = split.exponent;
  }
  return number;
}

Value ScaledFormat::write(Scaled a) const {
  a = round(a);
  // Past these bounds the result is 0 or Inf whatever the mantissa.
  auto scaleBy = [](Value exponent, Number x) {
    return getPower(exponent, x) * x;
  };
  if (!isSplit)
    return castElement(
        scaleBy(toI32(clamp(a.exponent, -1000, 1000)), a.high).pack(), wide,
        element);
  const int most = getRealType(wide).isF32() ? 126 : 1020;
  const Value exponent = toI32(clamp(a.exponent, -2 * most, 2 * most));
  const Value half = (exponent + 2 * most) / 2 - most;
  return castElement(scaleBy(exponent - half, scaleBy(half, a.high)).pack(),
                     wide, element);
}

Value getPower(Value exponent, Number like) {
  return getFormat(like).makePower(exponent + getFormat(like).bias);
}

/// The mantissa times `factor`, with another exponent.
static Scaled scale(Scaled a, Value factor, Value exponent) {
  return {factor * a.high, a.low.re ? factor * a.low : Number(), exponent};
}

Scaled rescale(Scaled a) {
  // In f32 a `low` would outgrow its precision within a line.
  if (isPairOfF32(a))
    a = rebalance(a);
  const FloatFormat format = getFormat(a.high);
  Value field = format.getExponent(a.high.re);
  if (a.high.im)
    field = max(field, format.getExponent(a.high.im));
  const Value shift = min(field, 2 * format.bias - 1) - format.bias;
  return scale(a, getPower(-shift, a.high),
               a.exponent + convert(shift, a.exponent.getType()));
}

Scaled round(Scaled a) {
  if (!a.low.re)
    return a;
  Values parts = a.high.getParts();
  // `low` is NaN beside an Inf, and adding a zero could lose the sign.
  for (auto [high, low] : llvm::zip_equal(parts, a.low.getParts()))
    high = select(abs(low) > 0, high + low, high);
  return {Number::fromParts(parts), {}, a.exponent};
}

Scaled rebalance(Scaled a) {
  const Number high = round(a).high;
  return {high, a.low + -(high + -a.high), a.exponent};
}

Scaled select(Value condition, Scaled a, Scaled b) {
  return {select(condition, a.high, b.high),
          a.low.re ? select(condition, a.low, b.low) : Number(),
          select(condition, a.exponent, b.exponent)};
}

/// x + y, rounded, and its error (Knuth's sum).
static std::pair<Value, Value> addExactly(Value x, Value y) {
  const Value sum = x + y, back = sum - x;
  return {sum, (x - (sum - back)) + (y - back)};
}

/// a·b + c·d, rounded, and its error (Dekker's product).
static std::pair<Value, Value> addProducts(Value a, Value b, Value c, Value d) {
  const Value x = a * b, y = c * d;
  auto [sum, lost] = addExactly(x, y);
  return {sum, lost + (fma(a, b, -x) + fma(c, d, -y))};
}

static std::pair<Number, Number> multiplyExactly(Number a, Number b) {
  if (!a.im) {
    const Value product = a.re * b.re;
    return {{product, {}}, {fma(a.re, b.re, -product), {}}};
  }
  auto [re, reError] = addProducts(a.re, b.re, -a.im, b.im);
  auto [im, imError] = addProducts(a.re, b.im, a.im, b.re);
  return {{re, im}, {reError, imError}};
}

Scaled times(Scaled a, Scaled b) {
  const Value exponent = a.exponent + b.exponent;
  if (!a.low.re)
    return {a.high * b.high, {}, exponent};
  auto [high, error] = multiplyExactly(a.high, b.high);
  if (isPairOfF32(a))
    error = fma(a.low, b.low, error);
  return {high, fma(a.low, b.high, fma(a.high, b.low, error)), exponent};
}

Scaled plus(Scaled a, Scaled b) {
  const Value exponent = max(a.exponent, b.exponent);
  // The factor stays above 0, which would turn an Inf into a NaN.
  auto getFactor = [&](Scaled term) {
    const int least = 1 - getFormat(term.high).bias;
    return getPower(toI32(max(term.exponent - exponent, least)), term.high);
  };
  b = scale(b, getFactor(b), exponent);
  if (!a.low.re)
    return {fma({getFactor(a), {}}, a.high, b.high), {}, exponent};
  a = scale(a, getFactor(a), exponent);
  Values sums = a.high.getParts(), errors = b.high.getParts();
  for (auto [x, y] : llvm::zip_equal(sums, errors))
    std::tie(x, y) = addExactly(x, y);
  return {Number::fromParts(sums), a.low + b.low + Number::fromParts(errors),
          exponent};
}

} // namespace gems
