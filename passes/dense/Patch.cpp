#include "passes/dense/Patch.h"

#include "dialect/Elements.h"
#include "dialect/Gems.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"

using namespace mlir;
using namespace gems;

constexpr int vectorLength = vectorBytes / sizeof(float);

Value Sharing::getFirst(Value thread) const {
  return isBlocked ? thread * count
                   : thread / team * (team * count) + thread % team;
}

Span Span::of(Value size, Value first) {
  constexpr int reach = Sharing::team * vectorLength;
  return {toI32(max(-first, 0)), toI32(clamp(size - first, 0, reach))};
}

Value Patches::runsAcross(const View &array) {
  return abs(array.strides[3]) < abs(array.strides[2]);
}

Patches::Patches(const View &array, Sharing rows, Sharing columns, Value across)
    : element(array.element), runs(getConstant(across) == 0 ? columns : rows),
      elements(getConstant(across) == 0 ? rows : columns), across(across),
      threadsAcross(select(across, i32(INT32_MAX), 0)),
      runStride(runs.getStep() *
                select(across, array.strides[2], array.strides[3])),
      elementStride(elements.getStep() *
                    select(across, array.strides[3], array.strides[2])) {
  vectorized = element.isF32()
                   ? eq(elementStride, 1) & eq(runStride % vectorLength, 0)
                   : i1(false);
}

Value Patches::isVector(const Place &place) const {
  // A real patch is square, or has its runs across.
  return vectorized & eq(toI32(getAddress(place.address)) % vectorBytes, 0) &
         place.rows.has(0) & place.rows.has(runs.count - 1) &
         place.columns.has(0) & place.columns.has(elements.count - 1);
}

/// Calls `visit` with each address, and whether it lies inside the matrix.
void Patches::forEachElement(const Place &place,
                             function_ref<void(Value, Value)> visit) const {
  auto choose = [&](Span first, Span second) {
    return Span{select(across, first.from, second.from),
                select(across, first.to, second.to)};
  };
  const Span ofRuns = choose(place.rows, place.columns),
             ofElements = choose(place.columns, place.rows);
  for (const int run : llvm::seq(runs.count)) {
    const Value start = advance(place.address, element, run * runStride);
    for (const int index : llvm::seq(elements.count))
      visit(advance(start, element, index * elementStride),
            ofRuns.has(run * runs.getStep()) &
                ofElements.has(index * elements.getStep()));
  }
}

Values Patches::read(const Place &place) const {
  const Values zero = Number::of(element, 0).getParts();
  auto readElements = [&] {
    Values parts;
    forEachElement(place, [&](Value address, Value isInside) {
      parts.append(ifElse(
          isInside,
          [&] { return Number::unpack(load(element, address)).getParts(); },
          zero));
    });
    return parts;
  };
  if (isa<ComplexType>(element))
    return readElements();
  auto readVectors = [&] {
    Values parts;
    for (const int run : llvm::seq(runs.count)) {
      const Value vector =
          load(VectorType::get({vectorLength}, element),
               advance(place.address, element, run * runStride));
      for (const int index : llvm::seq(elements.count))
        parts.push_back(extract(vector, index));
    }
    return parts;
  };
  return ifElse(
      isVector(place),
      SmallVector<Type>(size_t{1} * runs.count * vectorLength, element),
      readVectors, readElements);
}

Number Patches::get(const Values &parts, int row, int column) const {
  const size_t size = countParts(element);
  auto pick = [&](int run, int index) {
    return Number::fromParts(
        ArrayRef(parts).slice((run * elements.count + index) * size, size));
  };
  if (const std::optional<int64_t> known = getConstant(across))
    return *known ? pick(row, column) : pick(column, row);
  // ptxas would convert a condition of the whole warp anew for each choice.
  return select(threadId() < threadsAcross, pick(row, column),
                pick(column, row));
}

void Patches::write(const Place &place, const Values &parts) const {
  auto writeElements = [&] {
    const size_t size = countParts(element);
    ArrayRef<Value> rest = parts;
    forEachElement(place, [&](Value address, Value isInside) {
      const Value x = Number::fromParts(rest.take_front(size)).pack();
      ifThen(isInside, [&] { store(x, address); });
      rest = rest.drop_front(size);
    });
  };
  auto writeVectors = [&] {
    for (const size_t run : llvm::seq(runs.count))
      store(makeVector(ArrayRef(parts).slice(run * vectorLength, vectorLength)),
            advance(place.address, element, run * runStride));
  };
  ifThen(isVector(place), writeVectors, writeElements);
}

void Patches::prefetch(const Place &place) const {
  const int64_t perLine =
      cacheLineBytes / (getByteSize(element) * elements.getStep());
  int number = 0;
  forEachElement(place, [&](Value address, Value isInside) {
    if (number++ % elements.count % perLine == 0)
      ifThen(isInside, [&] { make<PrefetchOp>(address); });
  });
}
