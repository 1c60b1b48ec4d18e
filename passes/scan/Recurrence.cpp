// A linear recurrence as a scan, whose state is the map from h[−1] to h[t].
#include "dialect/Elements.h"
#include "passes/Interfaces.h"
#include "passes/emit/Control.h"
#include "passes/scan/Affine.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

/// A term and this many raw factors stay within 2^±750.
constexpr int headroom = 4;

/// The region `leap`, in plain f64, for a type narrower than that. A look at
/// the results halfway costs far less than one at each factor: if they are
/// within 2^±200 there, they end within 2^±800.
static Values leap(const ScaledFormat &format, ArrayRef<Value> words) {
  constexpr int halfwayBits = 200;
  Affine state{format.take(words), format.take(words)};
  SmallVector<Number> factors, terms;
  while (!words.empty()) {
    factors.push_back(format.take(words).high);
    terms.push_back(format.take(words).high);
  }
  // They came from f32 or less, where a test costs half as much.
  Value holds =
      enterSteps(state.offset, hasAny(llvm::map_to_vector(terms, [](Number x) {
                   return convert(x, builder().getF32Type());
                 })));
  Number slope = state.slope.high, product;
  Values states;
  for (auto [step, a, b] : llvm::enumerate(factors, terms)) {
    if (step == headroom) {
      holds = holds & areWithin(product, halfwayBits) &
              areWithin(state.offset.high, halfwayBits);
      slope = state.slope.high;
    }
    product = step % headroom == 0 ? a : a * product;
    state.slope.high = product * slope;
    state.offset.high = fma(a, state.offset.high, b);
    states.append(state.pack());
  }
  // An Inf or a NaN among the elements stays in the offset.
  return concat(holds & (largestPart(state.offset.high) <=
                         std::numeric_limits<double>::max()),
                states);
}

void gems::emitScan(LinearRecurrenceOp op) {
  const Type element = getElementTypeOrSelf(op.getOutput());
  const ScaledFormat format =
      getSumFormat(element, getShapeClass(op).lookup("length").high);
  const Combiner steps = getAffineCombiner(format, /*hasOffset=*/true);
  auto scan = make<ScanOp>(
      ValueRange{op.getInput(), op.getTerms()}, op.getOutput(), i1(false),
      op.getReverse() ? op.getReverse() : i1(false), op.getAxis(),
      steps.getIdentityAttr(), headroom, op.getStrategyAttr());
  scan->setAttr(shapeClassName, getShapeClass(op));
  if (op.getInitial())
    scan.getSeedMutable().assign(op.getInitial());
  fillRegion(scan.getRead(), {element, element}, [&](const Values &at) {
    auto get = [&](Value x) {
      return convert(Number::unpack(x), getComputeType(element));
    };
    return Affine::read(format, get(at[0]), get(at[1])).pack();
  });
  steps.fillRegions(scan.getCombine(), scan.getNormalize());
  fillRegion(scan.getWrite(), steps.getStateTypes(), [&](const Values &words) {
    return Values{format.write(Affine::unpack(format, words).offset)};
  });
  if (!format.hasLow) {
    const int positions = isa<ComplexType>(element) ? headroom : 2 * headroom;
    SmallVector<Type> states;
    for (int state = 0; state <= positions; ++state)
      states.append(steps.getStateTypes());
    fillRegion(scan.getLeap(), states,
               [&](const Values &words) { return leap(format, words); });
  }
  if (op.getInitial())
    fillRegion(scan.getStart(), element, [&](const Values &at) {
      return Affine::read(format, Number::of(format.wide, 1),
                          format.widen(at[0]))
          .normalize()
          .pack();
    });
}
