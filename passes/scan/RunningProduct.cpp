// cumprod as a scan: how a running product is represented.
#include "dialect/Elements.h"
#include "passes/Interfaces.h"
#include "passes/emit/Control.h"
#include "passes/scan/Scaled.h"
#include "passes/scan/Scan.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

namespace {

/// Integers wrap, so they need no care; on 0 and 1 the product is an AND.
class IntegerProduct {
public:
  explicit IntegerProduct(Type result)
      : stored(getStorageType(result)),
        word(intType(std::max(stored.getIntOrFloatBitWidth(), 32U))) {}

  int getHeadroom() const { return 8; }
  SmallVector<Attribute> getIdentity() const {
    return {IntegerAttr::get(word, 1)};
  }
  Values read(Value x) const { return {convert(x, word)}; }
  Values combine(ValueRange a, ValueRange b) const { return {a[0] * b[0]}; }
  Values normalize(const Values &state) const { return state; }
  Value write(const Values &state) const { return convert(state[0], stored); }

private:
  Type stored, word;
};

/// A floating-point product is (high + low) · 2^exponent, with f64 mantissas
/// and a wide exponent, so that no grouping of the factors leaves the range.
///
/// For results up to f32, `high` alone has 29 bits to spare, and its range
/// holds several raw factors. For f64 results each factor is split on arrival,
/// and `low` collects the rounding errors: on constant input they all have one
/// sign.
class FloatProduct {
public:
  FloatProduct(Type result, int64_t mostFactors)
      : result(result),
        exponentType(intType(mostFactors <= shortProduct ? 32 : 64)),
        format(builder().getF64Type()),
        wide(isa<ComplexType>(result) ? ComplexType::get(format.type)
                                      : format.type),
        compensated(result == wide) {}

  /// Four f32 factors stay within 2^±600, and six of bf16 within 2^±800. Only
  /// unrolling limits f16.
  int getHeadroom() const {
    return result.isF16() ? 8 : result.isBF16() ? 6 : 4;
  }

  SmallVector<Attribute> getIdentity() const {
    const size_t words = (isa<ComplexType>(wide) ? 2 : 1) << compensated;
    SmallVector<Attribute> identity(words, FloatAttr::get(format.type, 0));
    identity[0] = FloatAttr::get(format.type, 1);
    identity.push_back(IntegerAttr::get(exponentType, 0));
    return identity;
  }

  Values read(Value x) const {
    State state{Number::unpack(castElement(x, result, wide)),
                {},
                constant(exponentType, 0)};
    if (compensated) {
      state = rescale(state);
      state.low = Number::of(wide, 0);
    }
    return pack(state);
  }

  Values combine(ValueRange earlier, ValueRange later) const {
    const State a = unpack(earlier), b = unpack(later);
    const Value exponent = a.exponent + b.exponent;
    if (!compensated)
      return pack({a.high * b.high, {}, exponent});
    auto [high, error] = multiplyExactly(a.high, b.high);
    return pack(
        {high, fma(a.low, b.high, fma(a.high, b.low, error)), exponent});
  }

  Values normalize(const Values &words) const {
    return pack(rescale(unpack(words)));
  }

  Value write(const Values &words) const {
    const State state = unpack(words);
    if (!compensated) {
      // Past this bound the result is 0 or Inf whatever the mantissa.
      const Value power = getPower(toI32(clamp(state.exponent, -1000, 1000)));
      return castElement((power * state.high).pack(), wide, result);
    }
    return evaluate(round(state)).pack();
  }

  /// The product as an exponent of i64 and a `mantissa` type near 1.
  Values writeSplit(const Values &words, Type mantissa) const {
    const Scaled split = round(rescale(unpack(words)));
    return {castElement(split.mantissa.pack(), wide, mantissa),
            toI64(split.exponent)};
  }

private:
  struct State {
    Number high, low;
    Value exponent;
  };

  State unpack(ValueRange words) const {
    const size_t parts = isa<ComplexType>(wide) ? 2 : 1;
    return {Number::fromParts(words.take_front(parts)),
            compensated ? Number::fromParts(words.slice(parts, parts))
                        : Number(),
            words.back()};
  }

  static Values pack(const State &state) {
    Values words = state.high.getParts();
    if (state.low.re)
      words.append(state.low.getParts());
    return concat(words, state.exponent);
  }

  static Scaled round(const State &state) {
    Values parts = state.high.getParts();
    // `low` is NaN beside an Inf, and adding a zero could lose the sign.
    if (state.low.re)
      for (auto [high, low] : llvm::zip_equal(parts, state.low.getParts()))
        high = select(abs(low) > 0, high + low, high);
    return {Number::fromParts(parts), state.exponent};
  }

  /// Moves the mantissa's exponent into the wide one.
  State rescale(const State &state) const {
    const Value shift = getShift(state.high);
    const Value factor = getPower(-shift);
    return {factor * state.high, state.low.re ? factor * state.low : Number(),
            state.exponent + convert(shift, exponentType)};
  }

  /// a·b + c·d, rounded, and its error (Dekker's product and Knuth's sum).
  static std::pair<Value, Value> addProducts(Value a, Value b, Value c,
                                             Value d) {
    const Value x = a * b, y = c * d, sum = x + y, back = sum - x;
    const Value lost = (x - (sum - back)) + (y - back);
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

  /// This many factors of 2^±1074 fit an exponent of 32 bits.
  static constexpr int64_t shortProduct = 1 << 20;

  Type result, exponentType;
  FloatFormat format;
  Type wide;
  bool compensated;
};

} // namespace

/// Builds every region but `write`, for factors that are cast `from` and `to`.
template <typename Product>
static void fillProduct(ScanOp scan, const Product &product, Type from,
                        Type to) {
  fillRegion(scan.getRead(), getStorageType(from), [&](Values x) {
    return product.read(castElement(x[0], from, to));
  });
  fillCombiner(
      scan, [&](auto &a, auto &b) { return product.combine(a, b); },
      [&](const Values &words) { return product.normalize(words); });
}

template <typename Product>
static void emitProduct(CumprodOp op, const Product &product) {
  const Type from = op.getInput().getType().getElementType();
  const Type to = op.getOutput().getType().getElementType();
  const Value exclusive = op.getExclusive() ? op.getExclusive() : i1(false);
  const Value reverse = op.getReverse() ? op.getReverse() : i1(false);
  const SmallVector<Attribute> identity = product.getIdentity();
  auto scan = make<ScanOp>(op.getInput(), op.getOutput(), exclusive, reverse,
                           op.getAxis(), builder().getArrayAttr(identity),
                           product.getHeadroom(), op.getStrategyAttr());
  fillProduct(scan, product, from, to);
  fillRegion(scan.getWrite(), Combiner(scan).getStateTypes(),
             [&](const Values &words) { return Values{product.write(words)}; });
}

void gems::emitScan(CumprodOp op) {
  const Type result = op.getOutput().getType().getElementType();
  if (result.isInteger())
    emitProduct(op, IntegerProduct(result));
  else
    emitProduct(op,
                FloatProduct(result, getShapeClass(op).lookup("length").high));
}

void gems::emitScan(CumprodSplitOp op) {
  const Type element = getElementTypeOrSelf(op.getInput());
  const FloatProduct product(element, getShapeClass(op).lookup("length").high);
  auto scan = make<ScanOp>(op.getInput(), op.getDpsInits(), op.getExclusive(),
                           op.getReverse(), op.getAxis(),
                           builder().getArrayAttr(product.getIdentity()),
                           product.getHeadroom(), op.getStrategyAttr());
  fillProduct(scan, product, element, element);
  fillRegion(scan.getWrite(), Combiner(scan).getStateTypes(),
             [&](const Values &words) {
               return product.writeSplit(
                   words, getElementTypeOrSelf(op.getMantissa()));
             });
}
