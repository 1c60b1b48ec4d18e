#include "passes/scan/Gradient.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/scan/Segments.h"

using namespace mlir;

namespace gems {

Values Ends::pack() const { return concat(h.pack(), r.pack()); }

Values Summary::pack() const {
  return concat(getForward().pack(), behind.pack());
}

Summary Summary::then(const Summary &later) const {
  const Affine forward = getForward().then(later.getForward()).normalize();
  return {forward.slope, forward.offset,
          normalizeSum(getBackward()(later.behind)), forward.cut};
}

Summary Summary::normalize() const {
  const Affine forward = getForward().normalize();
  return {forward.slope, forward.offset, normalizeSum(behind), cut};
}

Value Group::isStart(Operand position) const {
  return starts ? gems::isStart(starts, position.as(intType(32))) : i1(false);
}

Gradient::Gradient(ScaledFormat format, bool hasTerms, bool hasSegments,
                   Value exclusive)
    : format(format), plain(isPaired() ? format : format.withoutLow()),
      hasTerms(hasTerms), hasSegments(hasSegments), exclusive(exclusive) {}

int Gradient::getGroupSize() const {
  if (isa<ComplexType>(format.element))
    return 5;
  return !hasTerms && getByteSize(format.element) == 2 ? 11 : 9;
}

Summary Gradient::getIdentity() const {
  return {format.lift(Number::of(format.wide, 1)),
          hasTerms ? getEmptySum(format) : Scaled(), getEmptySum(format),
          hasSegments ? i32(0) : Value()};
}

Summary Gradient::unpack(ArrayRef<Value> words) const {
  const Scaled slope = format.take(words);
  const Scaled ahead = hasTerms ? format.take(words) : Scaled();
  const Value cut = hasSegments ? words.consume_front() : Value();
  return {slope, ahead, format.take(words), cut};
}

Scaled Gradient::advance(const Affine &map, Scaled h) const {
  return hasTerms ? normalizeSum(map(h)) : rescale(map(h));
}

Values Gradient::loadElements(const Group &group, Value position) const {
  return llvm::map_to_vector(llvm::seq(getInputCount()), [&](size_t array) {
    return castElement(load(format.element, group.locate(array, position)),
                       format.element, getComputeType(format.element));
  });
}

Gradient::Position Gradient::unpackPosition(ArrayRef<Value> elements,
                                            Type type) const {
  auto get = [&](Value x) { return convert(Number::unpack(x), type); };
  return {conj(get(elements[0])), hasTerms ? conj(get(elements[1])) : Number(),
          get(elements.back())};
}

Gradient::Position Gradient::loadPosition(const Group &group,
                                          Value position) const {
  Position at = unpackPosition(loadElements(group, position), format.wide);
  at.isStart = group.isStart(position);
  return at;
}

/// In the type that elements compute in. The positions past the group's end
/// change nothing.
Gradient::Positions Gradient::loadAll(const Group &group) const {
  const Type type = getComputeType(format.element);
  Values neutral(getInputCount(), Number::of(type, 0).pack());
  neutral[0] = Number::of(type, 1).pack();
  auto loadEach = [&](bool isFull) {
    Values all;
    for (const int position : llvm::seq(getGroupSize()))
      all.append(ifElse(
          isFull || position == 0 ? i1(true) : position < group.count,
          [&] { return loadElements(group, i32(position)); }, neutral));
    return all;
  };
  const Values all = ifElse(
      group.count >= getGroupSize(),
      SmallVector<Type>(getGroupSize() * getInputCount(), type),
      [&] { return loadEach(true); }, [&] { return loadEach(false); });
  Positions positions;
  for (size_t first = 0; first < all.size(); first += getInputCount())
    positions.push_back(
        unpackPosition(ArrayRef(all).slice(first, getInputCount()), type));
  for (auto [position, at] : llvm::enumerate(positions))
    at.isStart = group.isStart(position);
  return positions;
}

SmallVector<Number> Gradient::collect(const Positions &positions,
                                      Number Position::*member) {
  return llvm::map_to_vector(positions,
                             [&](const Position &at) { return at.*member; });
}

Value Gradient::checkTame(const Positions &positions) const {
  const Value tame = areTameFactors(collect(positions, &Position::a)) &
                     areTameTerms(collect(positions, &Position::g));
  return hasTerms ? tame & areTameTerms(collect(positions, &Position::b))
                  : tame;
}

Affine Gradient::readStep(const ScaledFormat &in, const Position &at) const {
  if (hasTerms)
    return Affine::read(in, at.a, at.b);
  return {in.read(at.a), {}, hasSegments ? toI32(at.isStart) : Value()};
}

/// The tail and the r of a tame position, from the next r.
std::pair<Number, Number> Gradient::stepBack(const Position &at,
                                             Number r) const {
  const Number a = convert(at.a, format.wide), g = convert(at.g, format.wide);
  const Number zero = Number::of(format.wide, 0);
  if (getConstant(exclusive) == 0)
    return {g + r, select(at.isStart, zero, a * (g + r))};
  // A multiplication by 0 or 1 is half the instructions of a choice.
  const Value late = select(exclusive, constant(g.re.getType(), 1), 0);
  const Number tail = fma({1 - late, {}}, g, r);
  return {tail, select(at.isStart, zero, fma(a, tail, late * g))};
}

/// Whether the r of the first position has a term from these positions.
Value Gradient::reachesStart(const Positions &positions) const {
  if (!hasSegments)
    return hasAny(collect(positions, &Position::g));
  Value any = i1(false);
  for (const Position &at : llvm::reverse(positions))
    any = ~at.isStart & (any | ~isZero(at.g));
  return any;
}

Summary Gradient::summarizeTame(const Group &group,
                                const Positions &positions) const {
  Summary summary = getIdentity();
  summary.cut = group.starts;
  const Scaled one = summary.slope;
  Number h = Number::of(format.wide, 0), r = h;
  for (const Position &at : positions) {
    const Number a = convert(at.a, format.wide);
    summary.slope =
        times(select(at.isStart, one, summary.slope), format.lift(a));
    if (hasTerms)
      h = fma(a, h, convert(at.b, format.wide));
  }
  for (const Position &at : llvm::reverse(positions))
    r = stepBack(at, r).second;
  if (hasTerms)
    summary.ahead =
        toSum(format.lift(h), hasAny(collect(positions, &Position::b)));
  summary.behind = toSum(format.lift(r), reachesStart(positions));
  return summary;
}

Summary Gradient::summarizeWild(const Group &group) const {
  return unpack(forEach({0, group.count}, getIdentity().pack(),
                        [&](Value position, const Values &sofar) {
                          const Position at = loadPosition(group, position);
                          const Affine step = readStep(format, at);
                          const Scaled g = readTerm(format, at.g);
                          const Scaled behind = select(
                              at.isStart, getEmptySum(format),
                              select(exclusive, g, timesSum(step.slope, g)));
                          return unpack(sofar)
                              .then({step.slope, step.offset, behind, step.cut})
                              .pack();
                        }));
}

std::pair<Summary, Value> Gradient::summarize(const Group &group) const {
  const Positions positions = loadAll(group);
  if (isPaired())
    return {summarizePaired(positions), i1(false)};
  const Value isTame = checkTame(positions);
  return {unpack(ifElse(
              isTame, getTypes(getIdentity().pack()),
              [&] { return summarizeTame(group, positions).pack(); },
              [&] { return summarizeWild(group).pack(); })),
          isTame};
}

Values Gradient::getOutputs(Scaled product, Scaled tail) const {
  Values outputs{plain.write(product)};
  if (hasTerms)
    outputs.push_back(plain.write(tail));
  return outputs;
}

void Gradient::storeOutputs(const Group &group, Value position,
                            const Values &outputs) const {
  for (auto [number, output] : llvm::enumerate(outputs))
    store(output, group.locate(getInputCount() + number, position));
}

void Gradient::storeAll(const Group &group, ArrayRef<Values> outputs) const {
  auto storeEach = [&](bool isFull) {
    for (const int position : llvm::seq(getGroupSize()))
      ifThen(isFull ? i1(true) : position < group.count,
             [&] { storeOutputs(group, i32(position), outputs[position]); });
  };
  ifThen(
      group.count >= getGroupSize(), [&] { storeEach(true); },
      [&] { storeEach(false); });
}

Scaled Gradient::finishTame(const Group &group, const Positions &positions,
                            Ends ends) const {
  const Scaled one = plain.lift(Number::of(format.wide, 1));
  SmallVector<Scaled> before;
  for (const Position &at : positions) {
    const Number a = convert(at.a, format.wide);
    Scaled &h = ends.h;
    h = before.emplace_back(select(at.isStart, one, h));
    h.high = hasTerms ? fma(a, h.high, convert(at.b, format.wide)) : a * h.high;
  }
  SmallVector<Values> outputs(positions.size());
  for (auto [at, h, mine] :
       llvm::reverse(llvm::zip_equal(positions, before, outputs))) {
    Scaled tail = ends.r;
    std::tie(tail.high, ends.r.high) = stepBack(at, ends.r.high);
    mine = getOutputs(times(h, tail), tail);
  }
  storeAll(group, outputs);
  if (hasSegments)
    ends.r = toSum(ends.r, eq(group.starts, 0) | reachesStart(positions));
  return ends.r;
}

/// The output for a may have replaced a at the later positions.
Scaled Gradient::finishWild(const Group &group, Ends ends) const {
  auto step = [&](Value done, const Values &next) {
    const Value position = group.count - 1 - done;
    const Scaled h = plain.unpack(forEach(
        {0, position}, ends.h.pack(), [&](Value earlier, const Values &sofar) {
          return advance(readStep(plain, loadPosition(group, earlier)),
                         plain.unpack(sofar))
              .pack();
        }));
    const Position at = loadPosition(group, position);
    const Scaled g = readTerm(plain, at.g), none = getEmptySum(plain);
    const Scaled tail = plus(select(exclusive, none, g), plain.unpack(next));
    const Scaled one = plain.lift(Number::of(format.wide, 1));
    storeOutputs(group, position,
                 getOutputs(timesSum(select(at.isStart, one, h), tail), tail));
    const Affine back{plain.read(at.a), select(exclusive, g, none)};
    return select(at.isStart, none, normalizeSum(back(tail))).pack();
  };
  return plain.unpack(forEach({0, group.count}, ends.r.pack(), step));
}

Value Gradient::enter(Ends &ends, Value getsTerms, Value getsWeights) const {
  // An h of Inf or NaN would spoil the outputs whose tail is empty.
  const Value fits =
      enterSteps(ends.r, getsWeights) &
      (largestPart(ends.h.high) <= std::numeric_limits<double>::max());
  return hasTerms ? fits & enterSteps(ends.h, getsTerms) : fits;
}

Scaled Gradient::finish(const Group &group, Value isTame, Ends ends) const {
  const Positions positions = loadAll(group);
  if (isPaired())
    return finishPaired(group, positions, ends);
  Ends entered = ends;
  const Value enters = enter(
      entered, hasTerms ? hasAny(collect(positions, &Position::b)) : Value(),
      hasAny(collect(positions, &Position::g)));
  return plain.unpack(ifElse(
      enters & (isTame ? isTame : checkTame(positions)),
      getTypes(ends.r.pack()),
      [&] {
        return normalizeSum(finishTame(group, positions, entered)).pack();
      },
      [&] { return finishWild(group, ends).pack(); }));
}

} // namespace gems
