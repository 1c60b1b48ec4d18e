// The distribution of gems.matmul onto the f64 tensor cores.
//
// A block holds a tile of C in registers. Slabs of A and B pass through
// registers, where they become f64, into two stages of shared memory. That
// route serves every type and stride with one kernel.
#include "dialect/Elements.h"
#include "passes/emit/Launch.h"
#include "passes/large/Large.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace gems;

namespace {

/// The shape of one gems.mma.
constexpr int mmaRows = 16, mmaColumns = 8, mmaDepth = 4;

struct Tiling {
  int side;
  /// Warps along the rows and along the columns of a tile.
  int rowWarps, columnWarps;
  int resident;

  int getThreads() const { return rowWarps * columnWarps * warpSize; }
};
constexpr Tiling realTilings[] = {{32, 1, 2, 8}, {64, 2, 2, 3}, {128, 2, 4, 1}};
constexpr Tiling complexTilings[] = {{32, 1, 2, 6}, {64, 2, 2, 2}};

Value hide(Value value) { return make<OpaqueOp>(value); }

View hide(View view) {
  view.address = hide(view.address);
  for (Value &stride : view.strides)
    stride = hide(stride);
  return view;
}

/// One operand's way from memory to the tensor cores. Its view is (batch,
/// batch, extent, depth), and its image in a stage is [part][depth][extent].
class Slab {
public:
  /// On the host. The signs are what the real and imaginary parts are flipped
  /// by.
  Slab(const View &array, const Tiling &tiling, int depth, Value negate,
       Value conjugate)
      : view(hide(array)), side(tiling.side), depth(depth),
        threads(tiling.getThreads()),
        alongDepth(abs(view.strides[3]) < abs(view.strides[2])),
        flips{hide(negate), hide(negate ^ conjugate)},
        globalStep(select(alongDepth, view.strides[2] * (threads / depth),
                          view.strides[3] * (threads / side))),
        imageStep(select(alongDepth, i32(threads / depth),
                         threads / side * getPitch())) {}

  /// In f64 words. Four more than the side puts each half-warp's 4×4 words,
  /// stored or loaded, on different banks.
  int getPitch() const { return side + 4; }
  int getWords() const { return getParts() * depth * getPitch(); }

  /// Finds this thread's elements in the tile that starts at `first`.
  void locate(const Values &batch, Value first, Value extent) {
    const Value t = threadId(), quad = t >> 4;
    const Value place =
        select(alongDepth, ((t >> 2) & 3) + quad / (depth / 4) * 4, t % side);
    level = select(alongDepth, (t & 3) + quad % (depth / 4) * 4, t / side);
    origin = view.getElement(concat(batch, {first + toI64(place), level}));
    offset = level * getPitch() + place;
    room = toI32(min(extent - first, side)) - place;
  }

  /// Starts the loads of the slab at `from`, which has `left` levels or fewer.
  Values fetch(Value from, Value left) const {
    const Value levels = toI32(clamp(left, 0, depth)) - level;
    const Value count =
        select((room > 0) & (levels > 0),
               select(alongDepth, ceilDiv(room, threads / depth),
                      ceilDiv(levels, threads / side)),
               0);
    Value pointer = advance(origin, view.element, from * view.strides[3]);
    Values elements;
    for (const int next : llvm::seq(side * depth / threads)) {
      elements.append(ifElse(
          next < count, [&] { return Values{load(view.element, pointer)}; },
          {Number::of(view.element, 0).pack()}));
      pointer = advance(pointer, view.element, globalStep);
    }
    return elements;
  }

  void stash(const Values &elements, Value image) const {
    const Type f64 = builder().getF64Type();
    for (auto [next, element] : llvm::enumerate(elements)) {
      const Values parts =
          convert(Number::unpack(element), getWideType(view.element))
              .getParts();
      for (auto [part, x] : llvm::enumerate(parts))
        store(
            bitcast(bitcast(x, intType(64)) ^ (toI64(flips[part]) << 63), f64),
            advance(image, f64,
                    offset + next * imageStep + part * depth * getPitch()));
    }
  }

  /// Of the fragment at `place` and `level`, the element that this lane holds.
  Number read(Value image, Value place, int level) const {
    const Type f64 = builder().getF64Type();
    const Value mine = advance(
        image, f64, (laneId() & 3) * getPitch() + (laneId() >> 2) + place);
    return Number::fromParts(
        llvm::map_to_vector(llvm::seq(getParts()), [&](int part) {
          return load(f64,
                      advance(mine, f64, (part * depth + level) * getPitch()));
        }));
  }

private:
  int getParts() const { return isa<ComplexType>(view.element) ? 2 : 1; }

  View view;
  int side, depth, threads;
  /// Whether adjacent threads load along the depth.
  Value alongDepth;
  Values flips;
  Value globalStep, imageStep;
  Value level, origin, offset, room;
};

Number mma(Number a, Number b, Number c) {
  auto one = [](Value x, Value y, Value z) -> Value {
    return make<MmaOp>(x, y, z);
  };
  if (!a.im)
    return {one(a.re, b.re, c.re), {}};
  return {one(a.im, -b.im, one(a.re, b.re, c.re)),
          one(a.im, b.re, one(a.re, b.im, c.im))};
}

class TiledProduct {
public:
  TiledProduct(MatmulOp op, const Tiling &tiling);
  void emitLaunch();

private:
  /// A warp's fragments of C, their parts flattened for loops and branches.
  using Fragments = Values;
  Number getFragment(const Fragments &all, int row, int column) const {
    return Number::fromParts(
        ArrayRef(all).slice((row * fragmentColumns + column) * parts, parts));
  }
  /// Calls `visit` for each pair of adjacent columns that this lane holds, with
  /// its address and how many of the two lie inside C.
  void forEachPair(function_ref<void(Value, Value)> visit) const;
  Fragments loadTile() const;
  void storeTile(const Fragments &sums) const;
  Fragments multiply(const Fragments &sums, Value stage, int from,
                     int to) const;
  void emitKernel();

  const Tiling tiling;
  const View c;
  const int parts, depth, fragmentRows, fragmentColumns;
  Slab a, b;
  const Value accumulate;
  Values sizes, lastSizes;
  Value rowTiles, columnTiles, batches, paired;
  /// On the device: where the warp's part starts in the tile, and this lane's
  /// first element of C with the rows and columns from there on.
  Value warpRow, warpColumn, corner, rowsLeft, columnsLeft;
};

TiledProduct::TiledProduct(MatmulOp op, const Tiling &tiling)
    : tiling(tiling), c(hide(View::of(op.getC()))),
      parts(isa<ComplexType>(c.element) ? 2 : 1), depth(16 / parts),
      fragmentRows(tiling.side / tiling.rowWarps / mmaRows),
      fragmentColumns(tiling.side / tiling.columnWarps / mmaColumns),
      a(View::of(op.getA()), tiling, depth, op.getNegate(), op.getConjugateA()),
      b(View::of(op.getB()).permute({0, 1, 3, 2}), tiling, depth, i1(false),
        op.getConjugateB()),
      accumulate(hide(op.getAccumulate())) {
  sizes = {hide(c.sizes[2]), hide(c.sizes[3]),
           hide(View::of(op.getA()).sizes[3])};
  lastSizes = {hide(op.getLastRows()), hide(op.getLastColumns()),
               hide(op.getLastDepth())};
  rowTiles = ceilDiv(sizes[0], tiling.side);
  columnTiles = ceilDiv(sizes[1], tiling.side);
  batches = hide(c.sizes[1]);
  const Value odd =
      (getAddress(c.address) / getByteSize(c.element) | c.strides[0] |
       c.strides[1] | c.strides[2] | sizes[1] | lastSizes[1]) &
      1;
  paired = parts == 1 ? eq(c.strides[3], 1) & eq(odd, 0) : i1(false);
}

void TiledProduct::forEachPair(function_ref<void(Value, Value)> visit) const {
  for (const int row : llvm::seq(fragmentRows))
    for (const int column : llvm::seq(fragmentColumns))
      for (const int half : {0, 1}) {
        const int i = row * mmaRows + half * mmaRows / 2,
                  j = column * mmaColumns;
        visit(advance(corner, c.element, i * c.strides[2] + j * c.strides[3]),
              select(i < rowsLeft, columnsLeft - j, 0));
      }
}

TiledProduct::Fragments TiledProduct::loadTile() const {
  const Type wide = getWideType(c.element);
  const Value zero = constant(VectorType::get({4}, getRealType(wide)), 0);
  return ifElse(
      accumulate,
      [&] {
        // All loads start before the first is converted.
        Values loaded;
        forEachPair([&](Value pair, Value inside) {
          for (const int j : {0, 1})
            loaded.append(ifElse(
                j < inside,
                [&] {
                  return Values{load(
                      c.element, advance(pair, c.element, j * c.strides[3]))};
                },
                {Number::of(c.element, 0).pack()}));
        });
        Fragments all;
        for (size_t first = 0; first < loaded.size(); first += 4)
          for (const int part : llvm::seq(parts))
            all.push_back(makeVector(llvm::map_to_vector(
                ArrayRef(loaded).slice(first, 4), [&](Value x) {
                  return convert(Number::unpack(x), wide).getParts()[part];
                })));
        return all;
      },
      Fragments(size_t{1} * fragmentRows * fragmentColumns * parts, zero));
}

void TiledProduct::storeTile(const Fragments &sums) const {
  Values results;
  for (const int row : llvm::seq(fragmentRows))
    for (const int column : llvm::seq(fragmentColumns))
      for (const int index : llvm::seq(4))
        results.push_back(
            convert(getFragment(sums, row, column).map([&](Value fragment) {
              return extract(fragment, index);
            }),
                    c.element)
                .pack());
  const Value *next = nullptr;
  ifThen(
      paired,
      [&] {
        next = results.begin();
        forEachPair([&](Value pair, Value inside) {
          ifThen(inside > 0,
                 [&] { store(makeVector(ArrayRef(next, 2)), pair); });
          next += 2;
        });
      },
      [&] {
        next = results.begin();
        forEachPair([&](Value pair, Value inside) {
          for (const int j : {0, 1})
            ifThen(j < inside, [&] {
              store(next[j], advance(pair, c.element, j * c.strides[3]));
            });
          next += 2;
        });
      });
}

/// Adds the product of the levels [from, to) of the slabs in `stage`.
TiledProduct::Fragments TiledProduct::multiply(const Fragments &sums,
                                               Value stage, int from,
                                               int to) const {
  const Value ofB = advance(stage, builder().getF64Type(), a.getWords());
  Fragments all = sums;
  for (int level = from; level < to; level += mmaDepth) {
    const SmallVector<Number> columns =
        llvm::map_to_vector(llvm::seq(fragmentColumns), [&](int column) {
          return b.read(ofB, warpColumn + column * mmaColumns, level);
        });
    Fragments next;
    for (const int row : llvm::seq(fragmentRows)) {
      const Value place = warpRow + row * mmaRows;
      const Number upper = a.read(stage, place, level);
      const Number lower = a.read(stage, place + mmaRows / 2, level);
      const Number rows{makeVector({upper.re, lower.re}),
                        upper.im ? makeVector({upper.im, lower.im}) : Value()};
      for (const int column : llvm::seq(fragmentColumns))
        next.append(mma(rows, columns[column], getFragment(all, row, column))
                        .getParts());
    }
    all = next;
  }
  return all;
}

void TiledProduct::emitKernel() {
  const Type f64 = builder().getF64Type();
  Value rest = blockId();
  auto take = [&](Value count) {
    const Value all = std::exchange(rest, rest / toI32(count));
    return toI64(all - rest * toI32(count));
  };
  const Value firstColumn = take(columnTiles) * tiling.side;
  const Value firstRow = take(rowTiles) * tiling.side;
  const Value inner = take(batches);
  const Values batch{toI64(rest), inner};
  const Values size = select(eq(inner, batches - 1), lastSizes, sizes);
  a.locate(batch, firstRow, size[0]);
  b.locate(batch, firstColumn, size[1]);

  const Value warp = threadId() / warpSize;
  warpRow = warp % tiling.rowWarps * (fragmentRows * mmaRows);
  warpColumn = warp / tiling.rowWarps * (fragmentColumns * mmaColumns);
  const Value row = firstRow + toI64(warpRow + (laneId() >> 2));
  const Value column = firstColumn + toI64(warpColumn + 2 * (laneId() & 3));
  corner = c.getElement(concat(batch, {row, column}));
  rowsLeft = toI32(clamp(size[0] - row, 0, tiling.side));
  columnsLeft = toI32(clamp(size[1] - column, 0, tiling.side));

  auto getStage = [&](Value from) {
    return advance(getShared(i32(0)), f64,
                   (toI32(from / depth) & 1) * (a.getWords() + b.getWords()));
  };
  auto fetch = [&](Value from) {
    return std::pair(a.fetch(from, size[2] - from),
                     b.fetch(from, size[2] - from));
  };
  auto stash = [&](const std::pair<Values, Values> &slabs, Value from) {
    a.stash(slabs.first, getStage(from));
    b.stash(slabs.second, advance(getStage(from), f64, a.getWords()));
  };
  const auto firstSlabs = fetch(i64(0));
  const Fragments initial = loadTile();
  stash(firstSlabs, i64(0));
  storeTile(forEach({0, size[2], depth}, initial, [&](Value from, Values sums) {
    make<BarrierOp>(Scope::Block);
    const auto next = fetch(from + depth);
    // The last level keeps the tensor cores busy while the next slabs land.
    sums = multiply(sums, getStage(from), 0, depth - mmaDepth);
    stash(next, from + depth);
    return multiply(sums, getStage(from), depth - mmaDepth, depth);
  }));
}

void TiledProduct::emitLaunch() {
  const int threads = tiling.getThreads();
  const std::string name = llvm::formatv("matmul{0}", tiling.side);
  launch({c.sizes[0] * batches * rowTiles * columnTiles, i64(threads),
          i64(int64_t{2} * (a.getWords() + b.getWords()) * 8), threads,
          tiling.resident, name},
         [&] { emitKernel(); });
}

} // namespace

/// Takes the largest of `tilings` that C fills, and that keeps the GPU busy.
static void chooseTiling(MatmulOp op, ArrayRef<Tiling> tilings) {
  const Tiling &largest = tilings.back();
  if (tilings.size() == 1)
    return TiledProduct(op, largest).emitLaunch();
  const Values sizes = View::of(op.getC()).sizes;
  const Value blocks = sizes[0] * sizes[1] * ceilDiv(sizes[2], largest.side) *
                       ceilDiv(sizes[3], largest.side);
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  ifThen((min(sizes[2], sizes[3]) > largest.side / 2) &
             (10 * blocks >= 9 * processors),
         [&] { TiledProduct(op, largest).emitLaunch(); },
         [&] { chooseTiling(op, tilings.drop_back()); });
}

void gems::distributeStage(MatmulOp op) {
  ArrayRef<Tiling> tilings = realTilings;
  if (isa<ComplexType>(op.getC().getType().getElementType()))
    tilings = complexTilings;
  while (tilings.back().side > static_cast<int>(op.getMostTile()))
    tilings = tilings.drop_back();
  while (tilings.size() > 1 &&
         tilings.front().side < static_cast<int>(op.getLeastTile()))
    tilings = tilings.drop_front();
  chooseTiling(op, tilings);
}
