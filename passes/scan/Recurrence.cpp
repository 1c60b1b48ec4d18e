// A linear recurrence as a scan, whose state is the map from h[−1] to h[t].
#include "dialect/Elements.h"
#include "passes/Interfaces.h"
#include "passes/emit/Control.h"
#include "passes/scan/Affine.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

/// The region `leap`, for tame steps of a type narrower than f64.
static Values leap(const ScaledFormat &format, ArrayRef<Value> words) {
  Affine state{format.take(words), format.take(words)};
  SmallVector<Number> factors, terms;
  while (!words.empty()) {
    factors.push_back(format.take(words).high);
    terms.push_back(format.take(words).high);
  }
  // They came from f32 or less, where a comparison costs half as much.
  auto narrow = [](ArrayRef<Number> numbers) {
    return llvm::map_to_vector(
        numbers, [](Number x) { return convert(x, builder().getF32Type()); });
  };
  const Value enters = enterSteps(state.offset, hasAny(narrow(terms)));
  Values results{enters & areTameFactors(narrow(factors))};
  for (auto [a, b] : llvm::zip_equal(factors, terms)) {
    state.slope.high = a * state.slope.high;
    state.offset.high = fma(a, state.offset.high, b);
    results.append(state.pack());
  }
  return results;
}

void gems::emitScan(LinearRecurrenceOp op) {
  const Type element = getElementTypeOrSelf(op.getOutput());
  const ScaledFormat format =
      getSumFormat(element, getShapeClass(op).lookup("length").high);
  const Combiner steps = getAffineCombiner(format, /*hasOffset=*/true);
  // A term and this many raw factors stay within 2^±750.
  constexpr int headroom = 4;
  auto scan = make<ScanOp>(
      ValueRange{op.getInput(), op.getTerms()}, op.getOutput(), i1(false),
      op.getReverse() ? op.getReverse() : i1(false), op.getAxis(),
      steps.getIdentityAttr(), headroom, op.getStrategyAttr());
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
    const int positions = isa<ComplexType>(element) ? 4 : 8;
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
