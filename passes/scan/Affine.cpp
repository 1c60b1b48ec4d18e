#include "passes/scan/Affine.h"

#include "dialect/Elements.h"
#include "passes/dense/Array.h"

#include <cmath>

using namespace mlir;

namespace gems {

/// Other exponents stay within a quarter of their type's range: an element
/// moves one by less than 2^11.
static int64_t getZeroExponent(Type exponent) {
  return -(int64_t{1} << (exponent.getIntOrFloatBitWidth() - 4)) * 2;
}

/// Out of reach of a zero that a factor of Inf has turned into a NaN.
static int64_t getEmptyExponent(Type exponent) {
  return getZeroExponent(exponent) / 4 * 9;
}

ScaledFormat getSumFormat(Type element, int64_t length) {
  ScaledFormat format(element, length <= 1 << 18 ? 32 : 64,
                      getWorkType(element));
  // f32 has no room for terms whose mantissas are far apart.
  format.splitsFully = getRealType(format.wide).isF32() && !element.isF16();
  return format;
}

Value isZero(Number a) {
  return a.im ? eq(a.re, 0) & eq(a.im, 0) : eq(a.re, 0);
}

Scaled getEmptySum(const ScaledFormat &format) {
  return toSum(format.lift(Number::of(format.wide, 0)), i1(false));
}

Scaled toSum(Scaled value, Value hasTerms) {
  value.exponent = select(hasTerms, value.exponent,
                          getEmptyExponent(value.exponent.getType()));
  return value;
}

Scaled readTerm(const ScaledFormat &format, Number x) {
  return toSum(format.read(x), ~isZero(x));
}

/// `result`, which came from `sum`, with the exponent that a zero needs.
static Scaled markZero(Scaled result, Scaled sum) {
  result.exponent =
      select(isZero(result.high),
             min(sum.exponent, getZeroExponent(sum.exponent.getType())),
             result.exponent);
  return result;
}

Scaled timesSum(Scaled factor, Scaled sum) {
  const Value isEmpty =
      eq(sum.exponent, getEmptyExponent(sum.exponent.getType()));
  const Scaled product = times(factor, sum);
  Scaled result = select(isEmpty, sum, product);
  result.exponent = product.exponent;
  return markZero(result, sum);
}

Scaled normalizeSum(Scaled sum) {
  // Cancellation can leave `low` the larger part.
  if (sum.low.re)
    sum = rebalance(sum);
  return markZero(rescale(sum), sum);
}

Affine Affine::read(const ScaledFormat &format, Number a, Number b) {
  // A NaN shows even where no term has come before it.
  const Value size = largestPart(a);
  return {format.read(convert(a, format.wide)),
          readTerm(format, convert(select(ne(size, size), a, b), format.wide))};
}

Affine Affine::unpack(const ScaledFormat &format, ArrayRef<Value> words) {
  const Scaled slope = format.take(words);
  const Scaled offset = words.size() > 1 ? format.take(words) : Scaled();
  return {slope, offset, words.empty() ? Value() : words[0]};
}

Values Affine::pack() const {
  const Values words = concat(slope.pack(), offset.pack());
  return cut ? concat(words, cut) : words;
}

Scaled Affine::operator()(Scaled h) const {
  h = offset.exponent ? plus(timesSum(slope, h), offset) : times(slope, h);
  return cut ? select(ne(cut, 0), offset.exponent ? offset : slope, h) : h;
}

Affine Affine::then(const Affine &later) const {
  return {Affine{later.slope, {}, later.cut}(slope),
          offset.exponent ? later(offset) : Scaled(),
          cut ? cut | later.cut : Value()};
}

Affine Affine::normalize() const {
  return {rescale(slope), offset.exponent ? normalizeSum(offset) : Scaled(),
          cut};
}

Combiner getAffineCombiner(const ScaledFormat &format, bool hasOffset,
                           bool hasCut) {
  SmallVector<Attribute> identity = format.spell(1, 0);
  if (hasOffset)
    identity.append(format.spell(0, getEmptyExponent(format.exponentType)));
  if (hasCut)
    identity.push_back(builder().getI32IntegerAttr(0));
  return {builder().getArrayAttr(identity),
          [format](const Values &earlier, const Values &later) {
            return Affine::unpack(format, earlier)
                .then(Affine::unpack(format, later))
                .pack();
          },
          [format](const Values &words) {
            return Affine::unpack(format, words).normalize().pack();
          }};
}

constexpr int factorBits = 56, termBits = 160;

/// The largest part of any number, or NaN.
static Value getLargest(ArrayRef<Number> numbers) {
  Value largest = largestPart(numbers[0]);
  for (const Number x : numbers.drop_front())
    largest = maximum(largest, largestPart(x));
  return largest;
}

Value areWithin(ArrayRef<Number> numbers, int bits) {
  Value within = getLargest(numbers) <= std::ldexp(1.0, bits);
  for (const Number x : numbers) {
    const Value size = largestPart(x);
    within = within & ((size >= std::ldexp(1.0, -bits)) | eq(size, 0));
  }
  return within;
}

Value areTameFactors(ArrayRef<Number> factors) {
  return areWithin(factors, factorBits);
}

Value areTameTerms(ArrayRef<Number> terms) {
  return terms[0].re.getType().isF32()
             ? getLargest(terms) <= std::numeric_limits<float>::max()
             : areWithin(terms, termBits);
}

Value hasAny(ArrayRef<Number> terms) {
  if (!terms[0].re.getType().isF32())
    return ne(getLargest(terms), 0);
  // One instruction joins three words so.
  Value bits = i32(0);
  for (const Number x : terms)
    for (const Value part : x.getParts())
      bits = bits | bitcast(part, bits.getType());
  return ne(bits << 1, 0);
}

Value enterSteps(Scaled &sum, Value getsTerms) {
  const Value shift = select(getsTerms, sum.exponent, 0);
  const Value bounded = clamp(shift, -termBits, termBits);
  sum.high = getPower(toI32(bounded), sum.high) * sum.high;
  sum.exponent = sum.exponent - shift;
  return eq(shift, bounded) | isZero(sum.high);
}

} // namespace gems
