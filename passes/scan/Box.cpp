#include "passes/scan/Box.h"

#include "dialect/Elements.h"
#include "dialect/Gems.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"

using namespace mlir;

namespace gems {

constexpr int dims = 3;
constexpr int misalignment = vectorBytes - 1;
constexpr int vectorsInFlight = 4;
/// An asynchronous copy is split up, and reads sectors twice, unless both its
/// sides lie alike within so many bytes.
constexpr int bankBytes = 128;

/// The one of `values` whose rank is `wanted`.
static Value pick(ArrayRef<Value> values, const Values &ranks, int wanted) {
  return select(eq(ranks[0], wanted), values[0],
                select(eq(ranks[1], wanted), values[1], values[2]));
}

/// The one of three values that `index` names.
static Value choose(Value index, Operand first, Operand second, Operand third) {
  return select(eq(index, 0), first, select(eq(index, 1), second, third));
}

Values Box::rankDimensions(const View &view, const Values &extents) {
  Values keys, ranks;
  for (auto [extent, stride] :
       llvm::zip_equal(extents, llvm::drop_begin(view.strides)))
    keys.push_back(select(
        extent > 1, select(ne(stride, 0), abs(stride), Bounds::unbounded - 1),
        Bounds::unbounded));
  for (const int dim : llvm::seq(dims)) {
    Value rank = i32(0);
    for (const int other : llvm::seq(dims))
      if (other != dim)
        rank = rank + toI32(other > dim ? keys[other] <= keys[dim]
                                        : keys[other] < keys[dim]);
    ranks.push_back(rank);
  }
  return ranks;
}

Box::Box(const View &view, const Values &extents, int threads, Value skewed,
         Value packed, Value written)
    : element(view.element), size(static_cast<int>(getByteSize(view.element))),
      threads(threads) {
  const Values ranks = rankDimensions(view, extents);
  const ArrayRef<Value> sizes = ArrayRef(view.sizes).drop_front();
  Values extent, stride, whole;
  for (const int rank : llvm::seq(dims)) {
    extent.push_back(pick(extents, ranks, rank));
    stride.push_back(pick(ArrayRef(view.strides).drop_front(), ranks, rank));
    whole.push_back(eq(extent[rank], pick(sizes, ranks, rank)));
  }

  // Dimensions that follow on in memory join one run. But where a run is a
  // multiple of 32 bytes, padding it spares the banks and costs no alignment.
  auto joins = [&](int rank, Value run) {
    return whole[rank - 1] & eq(stride[rank], run) &
           (ne(run * size & 31, 0) | skewed | packed);
  };
  const Value unit = eq(stride[0], 1);
  const Value second = unit & joins(1, extent[0]);
  const Value third = second & joins(2, extent[0] * extent[1]);
  const Value run =
      extent[0] * select(second, extent[1], 1) * select(third, extent[2], 1);
  const Values counts{select(third, 1, select(second, extent[2], extent[1])),
                      select(second, 1, extent[2])};
  globalPitches = {select(second, stride[2], stride[1]) * size,
                   stride[2] * size};
  elementStep = stride[0] * size;

  Value offsets = select(view.sizes[0] > 1, view.strides[0] * size, 0);
  for (const int dim : llvm::seq(dims)) {
    const Value level = choose(ranks[dim], i32(0), toI32(~second),
                               toI32(~second) + toI32(~third));
    levels.push_back(level);
    // What a run's start can move by along this dimension.
    const Value step = select(eq(level, 0), extents[dim], 1);
    offsets = offsets |
              select(step < sizes[dim], step * view.strides[dim + 1] * size, 0);
  }
  const Value aligned = eq(offsets & misalignment, 0) & ~skewed;
  const Value runBytes = run * size;
  const Value wholeVectors = aligned & eq(runBytes & misalignment, 0);
  // Vectors and their edges would write a ragged run's end sectors in pieces.
  const Value ragged = written & i1(size >= 4) & ne(offsets & misalignment, 0);
  vectorized =
      unit & (wholeVectors | select(ragged, runBytes > 16 * vectorBytes,
                                    runBytes >= 4 * vectorBytes));
  const Value vectors = ceilDiv(
      runBytes + select(aligned, i64(0), vectorBytes - size), vectorBytes);
  const Value pitch = select(vectorized,
                             (vectors | toI64(~packed)) * vectorBytes +
                                 (globalPitches[0] & misalignment),
                             (run | 1) * size);
  const Value plane = counts[0] * pitch;
  const Value planePitch = select(
      vectorized,
      roundUp(plane, vectorBytes) + (globalPitches[1] & misalignment), plane);
  bytes =
      roundUp((counts[1] - 1) * planePitch + plane + vectorBytes, bankBytes);
  imagePitches = {toI32(pitch), toI32(planePitch)};
  for (const Value rank : ranks)
    imageStrides.push_back(
        toI32(choose(rank, size, select(second, extent[0] * size, pitch),
                     select(third, extent[0] * extent[1] * size,
                            select(second, pitch, planePitch)))));

  // Threads spread over the runs, but at least 128 bytes of one stay together.
  const Value runs = toI32(counts[0] * counts[1]);
  const Value pieces = toI32(select(vectorized, vectors, run));
  const Value together = select(vectorized, i32(8), warpSize);
  runLaneBits = floorLog2(max(threads / ceilPowerOfTwo(runs),
                              ceilPowerOfTwo(min(pieces, together))));
  byFirstLevel = Divider(counts[0]);
  regular = unit & wholeVectors & eq(counts[1], 1);
  const Value atOnce = threads >> runLaneBits;
  alike =
      eq(counts[1], 1) &
      (~vectorized | eq(toI64(atOnce) * globalPitches[0] & misalignment, 0));
  distinctRuns = select(alike, min(runs, atOnce), runs);
  runsAreInner = alike & (runs / max(atOnce, 1) > pieces >> runLaneBits);
  const Value runLines = ceilDiv(runBytes, cacheLineBytes);
  byRunLines = Divider(runLines);
  cacheLines = select(unit, runs * toI32(runLines), 0);
  planSpan(view, extents);
}

void Box::planSpan(const View &view, const Values &extents) {
  Value forward = i1(true), beyondBox = i64(0);
  for (auto [extent, length, stride] :
       llvm::zip_equal(concat(i64(1), extents), view.sizes, view.strides)) {
    forward = forward & (stride >= 0);
    beyondBox = beyondBox + (length - extent) * stride;
  }
  const Value first = getAddress(view.address);
  safeFrom = select(forward, first + vectorBytes, Bounds::unbounded);
  safeTo = first + beyondBox * size - vectorBytes;
}

Value Box::getSkew(Value origin) const {
  return select(vectorized, toI32(getAddress(origin)) & misalignment, 0);
}

Value Box::getImage(Value buffer, Value origin) const {
  return advanceBytes(buffer, getSkew(origin));
}

Value Box::getRun(Value origin, Value inner, Value outer) const {
  return advanceBytes(origin, toI64(inner) * globalPitches[0] +
                                  toI64(outer) * globalPitches[1]);
}

/// A thread's runs of the first level, from number `run` on and below `end`.
Box::Loop Box::getRunLoop(Value run, Value end) const {
  const Value atOnce = threads >> runLaneBits;
  return {((end - run + atOnce - 1) << runLaneBits) / threads,
          toI64(atOnce) * globalPitches[0], atOnce * imagePitches[0]};
}

/// A thread's share of so many vectors of a run.
Box::Loop Box::getVectorLoop(Value vectors) const {
  const Value lanes = 1 << runLaneBits, lane = threadId() & (lanes - 1);
  return {(vectors - lane + lanes - 1) >> runLaneBits,
          toI64(lanes * vectorBytes), lanes * vectorBytes};
}

void Box::Loop::run(Value global, Value shared, int unroll,
                    function_ref<void(Value, Value)> body) const {
  forEach({0, count, 1, unroll}, {global, shared},
          [&](Value, const Values &at) {
            body(at[0], at[1]);
            return Values{advanceBytes(at[0], globalStep),
                          advanceBytes(at[1], sharedStep)};
          });
}

/// The longer of the two loops goes inside.
void Box::moveGrid(Type type, Value global, Value shared, const Loop &along,
                   const Loop &across, int unroll, Move move) const {
  auto choose = [&](const Loop &ifRuns, const Loop &otherwise) {
    return Loop{select(runsAreInner, ifRuns.count, otherwise.count),
                select(runsAreInner, ifRuns.globalStep, otherwise.globalStep),
                select(runsAreInner, ifRuns.sharedStep, otherwise.sharedStep)};
  };
  const Loop inner = choose(across, along);
  choose(along, across).run(global, shared, 1, [&](Value from, Value to) {
    inner.run(from, to, unroll, [&](Value a, Value b) { move(type, a, b); });
  });
}

/// Whole, aligned vectors in evenly spaced runs need no arithmetic but steps.
void Box::copyRegular(Value buffer, Value origin, Value runBytes, Value count,
                      Move move) const {
  const Value byte = (threadId() & ((1 << runLaneBits) - 1)) * vectorBytes;
  const Value run = threadId() >> runLaneBits;
  moveGrid(getCopyType(),
           advanceBytes(origin, toI64(run) * globalPitches[0] + toI64(byte)),
           advanceBytes(buffer, run * imagePitches[0] + byte),
           getVectorLoop(runBytes / vectorBytes), getRunLoop(run, count),
           vectorsInFlight, move);
}

/// A vector may stick out of its run by up to `overhang` bytes.
void Box::copyRuns(Value buffer, Value origin, const Values &counts,
                   Value overhang, Move move) const {
  const Value lanes = 1 << runLaneBits, lane = threadId() & (lanes - 1);
  const Value runBytes = counts[0] * size, skew = getSkew(origin);

  auto copyFrom = [&](Value run) {
    auto [outer, inner] = byFirstLevel(run);
    const Value global = getRun(origin, inner, outer);
    const Value offset =
        skew + inner * imagePitches[0] + outer * imagePitches[1];
    const Value shared = advanceBytes(buffer, offset);
    const Loop across = getRunLoop(inner, select(alike, counts[1], inner + 1));
    auto moveVectors = [&] {
      const Value from =
          ((offset + misalignment - overhang) & ~misalignment) - offset;
      const Value to =
          max(((offset + runBytes + overhang) & ~misalignment) - offset, from);
      const Value first = from + lane * vectorBytes;
      moveGrid(getCopyType(), advanceBytes(global, first),
               advanceBytes(shared, first),
               getVectorLoop((to - from) / vectorBytes), across, 2, move);
      // The elements before the first vector, then those after the last.
      const Value head = clamp(from, 0, runBytes);
      forEach({lane * size, head + max(runBytes - to, 0), lanes * size},
              [&](Value edge) {
                const Value byte = select(edge < head, edge, edge - head + to);
                across.run(advanceBytes(global, byte),
                           advanceBytes(shared, byte), 1,
                           [&](Value a, Value b) { move(element, a, b); });
              });
    };
    auto moveElements = [&] {
      const Loop along{(counts[0] - lane + lanes - 1) >> runLaneBits,
                       toI64(lanes) * elementStep, lanes * size};
      moveGrid(element, advanceBytes(global, toI64(lane) * elementStep),
               advanceBytes(shared, lane * size), along, across, 1, move);
    };
    ifThen((inner < counts[1]) & (outer < counts[2]),
           [&] { ifThen(vectorized, moveVectors, moveElements); });
  };
  forEach({threadId() >> runLaneBits, distinctRuns, threads >> runLaneBits},
          copyFrom);
}

Values Box::getCounts(const Values &extents) const {
  Values counts(dims, i32(1));
  for (auto [level, count] : llvm::enumerate(counts))
    for (const int dim : llvm::seq(dims))
      count = count * select(eq(levels[dim], level), extents[dim], 1);
  return counts;
}

void Box::copy(Value buffer, Value origin, const Values &extents,
               function_ref<Value()> getOverhang, Move move) const {
  const Values counts = getCounts(extents);
  const Value runBytes = counts[0] * size;
  ifThen(
      regular & eq(runBytes & misalignment, 0),
      [&] { copyRegular(buffer, origin, runBytes, counts[1], move); },
      [&] { copyRuns(buffer, origin, counts, getOverhang(), move); });
}

void Box::read(Value buffer, Value origin, const Values &extents) const {
  // Reading a whole vector at the end of a run is faster than reading its part,
  // and harmless while it lies within the array's span.
  auto getOverhang = [&] {
    const Value address = getAddress(origin);
    return select((address >= safeFrom) & (address <= safeTo),
                  i32(misalignment), 0);
  };
  copy(buffer, origin, extents, getOverhang,
       [](Type type, Value global, Value shared) {
         fetch(type, shared, global);
       });
}

void Box::prefetch(Value origin, const Values &extents) const {
  const Values counts = getCounts(extents);
  forEach({threadId(), cacheLines, threads}, [&](Value number) {
    auto [run, line] = byRunLines(number);
    auto [outer, inner] = byFirstLevel(run);
    const Value byte = line * cacheLineBytes;
    ifThen((byte < counts[0] * size) & (inner < counts[1]) &
               (outer < counts[2]),
           [&, inner = inner, outer = outer] {
             make<PrefetchOp>(
                 advanceBytes(getRun(origin, inner, outer), toI64(byte)));
           });
  });
}

void Box::write(Value buffer, Value shift, Value origin,
                const Values &extents) const {
  const Value moved = advanceBytes(buffer, shift);
  auto move = [](Type type, Value global, Value shared) {
    store(load(type, shared), global);
  };
  auto moveShifted = [&](Type type, Value global, Value shared) {
    if (type == element)
      return move(type, global, shared);
    const Type word = intType(8 * std::min(size, 8));
    const Value parts = makeVector(llvm::map_to_vector(
        llvm::seq(vectorBytes / getByteSize(word)),
        [&](int64_t i) { return load(word, advance(shared, word, i)); }));
    store(make<LLVM::BitcastOp>(type, parts), global);
  };
  ifThen(
      eq(shift, 0),
      [&] { copy(moved, origin, extents, [] { return i32(0); }, move); },
      [&] {
        copyRuns(moved, origin, getCounts(extents), i32(0), moveShifted);
      });
}

} // namespace gems
