// A tile copy in vectors of 16 bytes, for an image that keeps the array's runs.
//
// A tile is planes of runs. A power of two of adjacent threads shares each run.
// A thread walks along a run and across the runs, whichever is longer inside.
//
//   a run in memory    |  head  | vector | vector | vector |  tail  |
//                         ^ elements       ^ aligned           ^ elements
#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/TileCopy.h"
#include "passes/gpu/LowerTileCopies.h"

using namespace mlir;
using namespace gems;

namespace {

constexpr int misalignment = vectorBytes - 1;
constexpr int vectorsInFlight = 4;

using Move = function_ref<void(Addresses)>;

/// A value for each dimension of a tile.
struct Dimensions {
  explicit Dimensions(ValueRange values)
      : planes(values[0]), runs(values[1]), elements(values[2]) {}
  Value planes, runs, elements;
};

/// The bytes from one plane, run and element to the next.
struct Pitches {
  Pitches(ValueRange strides, int size)
      : plane(strides[0] * size), run(strides[1] * size),
        element(strides[2] * size) {}
  Value plane, run, element;
};

class RunCopy {
public:
  /// On the host.
  explicit RunCopy(TileCopyOp op);
  void emit() const;

private:
  Value getRun(Value origin, Value plane, Value run) const;
  Walk walkAcross(Value run, Value end) const;
  Walk walkAlong(Value vectors) const;
  void moveGrid(Addresses first, const Walk &along, const Walk &across,
                int unroll, Move move) const;
  void copyRegular(Addresses origin, Value runBytes) const;
  void copyRagged(Addresses origin, Value overhang, Move moveBytes) const;
  void copy(Addresses origin) const;
  void moveShiftedVector(Addresses at) const;
  void prefetch(Value origin) const;

  mutable TileCopyOp op;
  const int size;
  const Value threads, vectorized;
  const Dimensions extents;
  const Pitches array, image;
  /// The threads of a run are 2 to this power.
  Value laneBits;
  /// Whether a thread's runs are evenly spaced and equally misaligned. Only its
  /// first then counts as distinct, and the others follow by steps.
  Value alike, distinctRuns;
  /// Whether a whole tile is aligned vectors in one plane, and whether a thread
  /// has more runs than vectors in each.
  Value regular, runsAreInner;
  Divider byPlaneRuns, byRunLines;
  /// How many to prefetch for a whole tile.
  Value cacheLines;
};

RunCopy::RunCopy(TileCopyOp op)
    : op(op), size(static_cast<int>(getByteSize(op.getElement()))),
      threads(op.getThreads()), vectorized(op.getVectorized()),
      extents(op.getExtents()), array(op.getStrides(), size),
      image(op.getImageStrides(), size) {
  const Dimensions shape(op.getShape());
  const Value runBytes = shape.elements * size;
  const Value vectors = countVectors(runBytes, op.getAligned(), size);
  // Threads spread over the runs, but at least 128 bytes of one stay together.
  const Value runs = toI32(shape.runs * shape.planes);
  const Value pieces = toI32(select(vectorized, vectors, shape.elements));
  const Value together = select(vectorized, i32(8), warpSize);
  laneBits = floorLog2(max(threads / ceilPowerOfTwo(runs),
                           ceilPowerOfTwo(min(pieces, together))));
  byPlaneRuns = Divider(shape.runs);
  regular = vectorized & op.getAligned() & eq(runBytes & misalignment, 0) &
            eq(shape.planes, 1);
  const Value atOnce = threads >> laneBits;
  alike = eq(shape.planes, 1) &
          (~vectorized | eq(toI64(atOnce) * array.run & misalignment, 0));
  distinctRuns = select(alike, min(runs, atOnce), runs);
  runsAreInner = alike & (runs / max(atOnce, 1) > pieces >> laneBits);
  const Value runLines = ceilDiv(runBytes, cacheLineBytes);
  byRunLines = Divider(runLines);
  cacheLines = select(eq(array.element, size), runs * toI32(runLines), 0);
}

Value RunCopy::getRun(Value origin, Value plane, Value run) const {
  return advanceBytes(origin,
                      toI64(run) * array.run + toI64(plane) * array.plane);
}

/// A thread's runs of a plane, from number `run` on and below `end`.
Walk RunCopy::walkAcross(Value run, Value end) const {
  const Value atOnce = threads >> laneBits;
  return {((end - run + atOnce - 1) << laneBits) / threads,
          toI64(atOnce) * array.run, atOnce * image.run};
}

/// A thread's share of so many vectors of a run.
Walk RunCopy::walkAlong(Value vectors) const {
  const Value lanes = 1 << laneBits, lane = getCopier(op) & (lanes - 1);
  return {(vectors - lane + lanes - 1) >> laneBits, toI64(lanes * vectorBytes),
          lanes * vectorBytes};
}

void RunCopy::moveGrid(Addresses first, const Walk &along, const Walk &across,
                       int unroll, Move move) const {
  auto choose = [&](const Walk &ifRuns, const Walk &otherwise) {
    return Walk{select(runsAreInner, ifRuns.count, otherwise.count),
                select(runsAreInner, ifRuns.arrayStep, otherwise.arrayStep),
                select(runsAreInner, ifRuns.imageStep, otherwise.imageStep)};
  };
  const Walk inner = choose(across, along);
  choose(along, across).run(first, 1, [&](Value, Addresses start) {
    inner.run(start, unroll, [&](Value, Addresses at) { move(at); });
  });
}

/// Whole, aligned vectors in evenly spaced runs need no arithmetic but steps.
void RunCopy::copyRegular(Addresses origin, Value runBytes) const {
  const Value byte = (getCopier(op) & ((1 << laneBits) - 1)) * vectorBytes;
  const Value run = getCopier(op) >> laneBits;
  moveGrid({advanceBytes(origin.array, toI64(run) * array.run + toI64(byte)),
            advanceBytes(origin.image, run * image.run + byte)},
           walkAlong(runBytes / vectorBytes), walkAcross(run, extents.runs),
           vectorsInFlight, [&](Addresses at) { moveVector(op, at); });
}

/// A vector may stick out of its run by up to `overhang` bytes.
void RunCopy::copyRagged(Addresses origin, Value overhang,
                         Move moveBytes) const {
  const Value lanes = 1 << laneBits, lane = getCopier(op) & (lanes - 1);
  const Value runBytes = extents.elements * size;
  const Value skew = getSkew(origin.array, vectorized);
  auto moveOne = [&](Addresses at) { moveElement(op, at); };

  auto copyFrom = [&](Value number) {
    auto [plane, run] = byPlaneRuns(number);
    const Value inArray = getRun(origin.array, plane, run);
    const Value offset = skew + run * image.run + plane * image.plane;
    const Value inImage = advanceBytes(origin.image, offset);
    auto getByte = [&](Value byte) {
      return Addresses{advanceBytes(inArray, byte),
                       advanceBytes(inImage, byte)};
    };
    const Walk across = walkAcross(run, select(alike, extents.runs, run + 1));
    auto moveVectors = [&] {
      const Value from =
          ((offset + misalignment - overhang) & ~misalignment) - offset;
      const Value to =
          max(((offset + runBytes + overhang) & ~misalignment) - offset, from);
      const Addresses first = getByte(from + lane * vectorBytes);
      moveGrid(first, walkAlong((to - from) / vectorBytes), across, 2,
               moveBytes);
      // The elements before the first vector, then those after the last.
      const Value head = clamp(from, 0, runBytes);
      forEach({lane * size, head + max(runBytes - to, 0), lanes * size},
              [&](Value edge) {
                across.run(getByte(select(edge < head, edge, edge - head + to)),
                           1, [&](Value, Addresses at) { moveOne(at); });
              });
    };
    auto moveElements = [&] {
      const Walk along{(extents.elements - lane + lanes - 1) >> laneBits,
                       toI64(lanes) * array.element, lanes * size};
      moveGrid({advanceBytes(inArray, toI64(lane) * array.element),
                advanceBytes(inImage, lane * size)},
               along, across, 1, moveOne);
    };
    ifThen((run < extents.runs) & (plane < extents.planes),
           [&] { ifThen(vectorized, moveVectors, moveElements); });
  };
  forEach({getCopier(op) >> laneBits, distinctRuns, threads >> laneBits},
          copyFrom);
}

void RunCopy::copy(Addresses origin) const {
  // Reading a whole vector at the end of a run is faster than reading its part,
  // and harmless while it lies within the array's span.
  auto getOverhang = [&] {
    if (op.isStore())
      return i32(0);
    const Value address = getAddress(origin.array);
    return select((address >= op.getSafeFrom()) & (address <= op.getSafeTo()),
                  i32(misalignment), 0);
  };
  const Value runBytes = extents.elements * size;
  ifThen(
      regular & eq(runBytes & misalignment, 0),
      [&] { copyRegular(origin, runBytes); },
      [&] {
        copyRagged(origin, getOverhang(),
                   [&](Addresses at) { moveVector(op, at); });
      });
}

/// Cuts the vector from the two aligned ones that it lies across. Adjacent
/// threads would meet in the banks for each narrower load.
void RunCopy::moveShiftedVector(Addresses at) const {
  constexpr int wordBytes = 4, count = vectorBytes / wordBytes;
  const Type type = VectorType::get({count}, intType(8 * wordBytes));
  const Value offset = op.getShift() & misalignment;
  Values words;
  for (const int byte : {0, vectorBytes}) {
    const Value vector = load(type, advanceBytes(at.image, byte - offset));
    for (const int index : llvm::seq(count))
      words.push_back(extract(vector, index));
  }
  const int leastStep = std::clamp(size / wordBytes, 1, count / 2);
  for (int step = count / 2; step >= leastStep; step /= 2)
    words = select(ne(offset & step * wordBytes, 0),
                   Values(ArrayRef(words).drop_front(step)),
                   Values(ArrayRef(words).drop_back(step)));
  if (size < wordBytes)
    for (const int index : llvm::seq(count))
      words[index] =
          make<LLVM::FshrOp>(words[index + 1], words[index], offset * 8);
  store(makeVector(ArrayRef(words).take_front(count)), at.array);
}

void RunCopy::prefetch(Value origin) const {
  forEach({getCopier(op), cacheLines, threads}, [&](Value number) {
    auto [inTile, line] = byRunLines(number);
    auto [plane, run] = byPlaneRuns(inTile);
    const Value byte = line * cacheLineBytes;
    ifThen((byte < extents.elements * size) & (run < extents.runs) &
               (plane < extents.planes),
           [&, plane = plane, run = run] {
             make<PrefetchOp>(
                 advanceBytes(getRun(origin, plane, run), toI64(byte)));
           });
  });
}

void RunCopy::emit() const {
  const Value first =
      View{op.getElement(), op.getArray(), op.getShape(), op.getStrides()}
          .getElement(op.getAt());
  if (!op.getImage())
    return prefetch(first);
  const Value shift = op.getShift() ? op.getShift() : i32(0);
  const Addresses origin{first, advanceBytes(op.getImage(), shift)};
  ifThen(
      eq(shift & misalignment, 0), [&] { copy(origin); },
      [&] {
        copyRagged(origin, i32(0),
                   [&](Addresses at) { moveShiftedVector(at); });
      });
}

} // namespace

void gems::copyRuns(TileCopyOp op, Operation *launch) {
  planBefore<RunCopy>(launch, op).emit();
}
