// cumprod as a scan: how a running product is represented.
#include "dialect/Elements.h"
#include "passes/Interfaces.h"
#include "passes/dense/Array.h"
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
  SmallVector<Attribute> getSpoiled() const {
    return {IntegerAttr::get(word, 0)};
  }
  Values read(Value x) const { return {convert(x, word)}; }
  Values combine(ValueRange a, ValueRange b) const { return {a[0] * b[0]}; }
  Values normalize(const Values &state) const { return state; }
  Value write(const Values &state) const { return convert(state[0], stored); }

private:
  Type stored, word;
};

/// A floating-point product is a Scaled, so that no grouping of the factors
/// leaves the range.
class FloatProduct {
public:
  FloatProduct(Operation *op, Type result)
      : format(result,
               getShapeClass(op).lookup("length").high <= shortProduct ? 32
                                                                       : 64,
               getWorkType(result)) {}

  /// Four f32 factors stay within 2^±600, and six of bf16 within 2^±800. Only
  /// unrolling limits f16. Four subnormal ones stay within 2^-88 when split.
  int getHeadroom() const {
    if (format.isSplit && !format.element.isF16())
      return 4;
    return format.element.isF16() ? 8 : format.element.isBF16() ? 6 : 4;
  }
  SmallVector<Attribute> getIdentity() const { return format.spell(1, 0); }
  SmallVector<Attribute> getSpoiled() const {
    SmallVector<Attribute> words = getIdentity();
    std::fill(words.begin(), words.end() - 1,
              builder().getFloatAttr(getRealType(format.wide), NAN));
    return words;
  }
  Values read(Value x) const { return format.read(format.widen(x)).pack(); }
  Values combine(const Values &earlier, const Values &later) const {
    return times(format.unpack(earlier), format.unpack(later)).pack();
  }
  Values normalize(const Values &words) const {
    return rescale(format.unpack(words)).pack();
  }
  Value write(const Values &words) const {
    return format.write(format.unpack(words));
  }

  /// The product as an exponent of i64 and a `mantissa` type near 1.
  Values writeSplit(const Values &words, Type mantissa) const {
    const Scaled split = round(rescale(format.unpack(words)));
    return {castElement(split.high.pack(), format.wide, mantissa),
            toI64(split.exponent)};
  }

private:
  /// This many factors of 2^±1074 fit an exponent of 32 bits.
  static constexpr int64_t shortProduct = 1 << 20;

  ScaledFormat format;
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

/// `offsets` are those of any segments.
template <typename Op, typename Product>
static void emitProduct(Op op, Value offsets, const Product &product) {
  const Type from = op.getInput().getType().getElementType();
  const Type to = op.getOutput().getType().getElementType();
  const Value exclusive = op.getExclusive() ? op.getExclusive() : i1(false);
  const Value reverse = op.getReverse() ? op.getReverse() : i1(false);
  const SmallVector<Attribute> identity = product.getIdentity();
  auto scan = make<ScanOp>(op.getInput(), op.getOutput(), exclusive, reverse,
                           op.getAxis(), builder().getArrayAttr(identity),
                           product.getHeadroom(), op.getStrategyAttr());
  scan->setAttr(shapeClassName, getShapeClass(op));
  if (offsets) {
    scan.getOffsetsMutable().assign(offsets);
    scan.setSpoiledAttr(builder().getArrayAttr(product.getSpoiled()));
  }
  fillProduct(scan, product, from, to);
  fillRegion(scan.getWrite(), Combiner(scan).getStateTypes(),
             [&](const Values &words) { return Values{product.write(words)}; });
}

template <typename Op>
static void emitProduct(Op op, Value offsets) {
  const Type result = op.getOutput().getType().getElementType();
  if (result.isInteger())
    emitProduct(op, offsets, IntegerProduct(result));
  else
    emitProduct(op, offsets, FloatProduct(op, result));
}

void gems::emitScan(CumprodOp op) { emitProduct(op, /*offsets=*/{}); }

void gems::emitScan(SegmentedCumprodOp op) { emitProduct(op, op.getOffsets()); }

void gems::emitScan(CumprodSplitOp op) {
  const Type element = getElementTypeOrSelf(op.getInput());
  const FloatProduct product(op, element);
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
