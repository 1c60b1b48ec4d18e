// The gradient of cumprod as a scan against the product's direction.
//
// For real y = cumprod(x), the gradient at i is before[i] · tail[i], where
//   before[i] = x[0] · … · x[i − 1],
//   tail[i]   = g[i] + r[i + 1],    r[i] = x[i] · r[i + 1] + x[i] · g[i].
// For an exclusive product,
//   tail[i]   = r[i + 1],           r[i] = x[i] · r[i + 1] + g[i].
// Each step of r is an affine map, and those compose. Nothing divides, so a
// zero needs no care. A complex x is conjugated.
#include "passes/emit/Control.h"
#include "passes/scan/Scaled.h"
#include "passes/scan/Scan.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

/// The exponent of a sum without terms. Unlike a zero, it stays what it is
/// beside a factor of Inf or NaN.
constexpr int64_t emptyExponent = -(int64_t{1} << 62);
/// A zero enters a sum with this one, so that it scales no other term away.
constexpr int64_t zeroExponent = emptyExponent / 4;

static Value isZero(Number a) {
  return a.im ? eq(a.re, 0) & eq(a.im, 0) : eq(a.re, 0);
}

static Scaled choose(Value condition, Scaled a, Scaled b) {
  return {select(condition, a.mantissa, b.mantissa),
          select(condition, a.exponent, b.exponent)};
}

static Scaled times(Scaled a, Scaled b) {
  return {a.mantissa * b.mantissa, a.exponent + b.exponent};
}

static Scaled timesSum(Scaled factor, Scaled sum) {
  return choose(sum.exponent < emptyExponent / 2, sum, times(factor, sum));
}

static Scaled plus(Scaled a, Scaled b) {
  for (Scaled *term : {&a, &b})
    term->exponent = select(isZero(term->mantissa),
                            min(term->exponent, zeroExponent), term->exponent);
  const Value exponent = max(a.exponent, b.exponent);
  auto align = [&](Scaled term) {
    return getPower(toI32(max(term.exponent - exponent, -1000))) *
           term.mantissa;
  };
  return {align(a) + align(b), exponent};
}

namespace {

/// The map from r to slope · r + offset.
struct Affine {
  Scaled slope, offset;

  static Affine unpack(ValueRange words) {
    auto toScaled = [](const Values &half) {
      return Scaled{Number::fromParts(ArrayRef(half).drop_back()), half.back()};
    };
    auto [slope, offset] = halve(words);
    return {toScaled(slope), toScaled(offset)};
  }

  Values pack() const {
    return concat(concat(slope.mantissa.getParts(), slope.exponent),
                  concat(offset.mantissa.getParts(), offset.exponent));
  }

  Affine then(const Affine &later) const {
    return {times(later.slope, slope),
            plus(timesSum(later.slope, offset), later.offset)};
  }
};

} // namespace

static SmallVector<Attribute> getIdentity(bool isComplex) {
  SmallVector<Attribute> words;
  for (const bool isSlope : {true, false}) {
    words.push_back(builder().getF64FloatAttr(isSlope));
    if (isComplex)
      words.push_back(builder().getF64FloatAttr(0));
    words.push_back(builder().getI64IntegerAttr(isSlope ? 0 : emptyExponent));
  }
  return words;
}

void gems::emitScan(CumprodBackwardOp op) {
  const Type element = getElementTypeOrSelf(op.getInput());
  const bool isComplex = isa<ComplexType>(element);
  const Type real = builder().getF64Type();
  const Type wide = isComplex ? ComplexType::get(real) : real;
  auto widen = [&](Value x) {
    return Number::unpack(castElement(x, x.getType(), wide));
  };
  // A gradient as a sum of one term, or of none if it is zero or not `wanted`.
  auto toSum = [&](Value gradient, Value wanted) {
    const Number g = widen(gradient);
    return choose(wanted & ~isZero(g), rescale({g, i64(0)}),
                  {Number::of(wide, 0), i64(emptyExponent)});
  };

  // Every mantissa is rescaled on arrival, so only unrolling sets the headroom.
  constexpr int headroom = 2;
  const Values inputs{op.getInput(), op.getGradient(), op.getMantissa(),
                      op.getExponent()};
  const SmallVector<Attribute> identity = getIdentity(isComplex);
  auto scan = make<ScanOp>(inputs, op.getOutput(), i1(true), ~op.getReverse(),
                           op.getAxis(), builder().getArrayAttr(identity),
                           headroom, op.getStrategyAttr());
  const SmallVector<Type> elements = llvm::map_to_vector(
      inputs, [](Value array) { return getElementTypeOrSelf(array); });
  fillCombiner(
      scan,
      [](ValueRange earlier, ValueRange later) {
        return Affine::unpack(earlier).then(Affine::unpack(later)).pack();
      },
      [](ValueRange words) {
        const Affine map = Affine::unpack(words);
        return Affine{rescale(map.slope), rescale(map.offset)}.pack();
      });
  fillRegion(scan.getRead(), elements, [&](const Values &at) {
    const Scaled x = rescale({conj(widen(at[0])), i64(0)});
    const Scaled g = toSum(at[1], i1(true));
    return Affine{x, choose(op.getExclusive(), g, timesSum(x, g))}.pack();
  });
  SmallVector<Type> known = Combiner(scan).getStateTypes();
  known.append(elements);
  fillRegion(scan.getWrite(), known, [&](const Values &all) {
    const ArrayRef<Value> at = ArrayRef(all).take_back(elements.size());
    const Scaled r = Affine::unpack(ArrayRef(all).drop_back(at.size())).offset;
    const Scaled tail = plus(toSum(at[1], ~op.getExclusive()), r);
    const Scaled before{conj(widen(at[2])), at[3]};
    return Values{
        castElement(evaluate(timesSum(before, tail)).pack(), wide, element)};
  });
}
