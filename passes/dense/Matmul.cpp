// The distribution of gems.matmul onto the f64 tensor cores.
//
// A block holds a tile of C in registers. Slabs of A and B are copied into
// stages of shared memory an element at a time, which serves any strides with
// one kernel. They become f64 as they are read from there.
#include "dialect/Elements.h"
#include "passes/emit/Launch.h"
#include "passes/svd/Large.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace gems;

namespace {

/// The shape of one gems.mma.
constexpr int mmaRows = 16, mmaColumns = 8, mmaDepth = 4;

/// The slabs of each operand that shared memory holds.
constexpr int stages = 4;
/// With less depth, a lone block on each multiprocessor idles too long between
/// tiles.
constexpr int leastLoneDepth = 512;

struct Tiling {
  int side;
  /// Warps along the rows and along the columns of a tile.
  int rowWarps, columnWarps;
  int resident;

  int getThreads() const { return rowWarps * columnWarps * warpSize; }
};
constexpr Tiling realTilings[] = {{32, 1, 2, 5}, {64, 2, 2, 2}, {128, 4, 4, 1}};
constexpr Tiling complexTilings[] = {{32, 1, 2, 4}, {64, 2, 2, 2}};

Value hide(Value value) { return make<OpaqueOp>(value); }

View hide(View view) {
  view.address = hide(view.address);
  for (Value &stride : view.strides)
    stride = hide(stride);
  return view;
}

/// One operand's way from memory to the tensor cores. Its view is (batch,
/// batch, extent, depth), and its image in a stage keeps the order of memory.
class Slab {
public:
  /// On the host.
  Slab(const View &array, const Tiling &tiling, int depth, Value conjugate)
      : view(hide(array)), size(static_cast<int>(getByteSize(view.element))),
        side(tiling.side), depth(depth), threads(tiling.getThreads()),
        alongDepth(abs(view.strides[3]) < abs(view.strides[2])),
        conjugate(hide(conjugate)),
        globalStep(select(alongDepth, view.strides[2] * (threads / depth),
                          view.strides[3] * (threads / side))),
        // The padding puts a fragment's elements on different banks.
        placePitch(select(alongDepth, i32(depth + 4), 1)),
        levelPitch(select(alongDepth, i32(1), side + 32 / size)),
        imageStep(select(alongDepth, threads / depth * placePitch,
                         threads / side * levelPitch)) {}

  int getBytes() const {
    return std::max(side * (depth + 4), depth * (side + 32 / size)) * size;
  }

  /// Finds this thread's elements in the tile that starts at `first`.
  void locate(const Values &batch, Value first, Value extent) {
    const Value t = threadId();
    const Value place = select(alongDepth, t / depth, t % side);
    level = select(alongDepth, t % depth, t / side);
    origin = view.getElement(concat(batch, {first + toI64(place), level}));
    offset = level * levelPitch + place * placePitch;
    room = toI32(min(extent - first, side)) - place;
  }

  /// The elements of a slab that each thread copies.
  int getShare() const { return side * depth / threads; }

  /// Starts to copy element `next` of this thread's, of the slab at `from`.
  void fetchOne(Value image, Value from, Operand next, Value isInside) const {
    const Value number = next.as(intType(32));
    const Value to = advance(image, view.element, offset + number * imageStep);
    const Value first = advance(origin, view.element, from * view.strides[3]);
    ifThen(
        isInside,
        [&] {
          gems::fetch(view.element, to,
                      advance(first, view.element, toI64(number) * globalStep));
        },
        [&] { store(Number::of(view.element, 0).pack(), to); });
  }

  /// Starts to copy the slab at `from`, which has `left` levels or fewer.
  void fetch(Value image, Value from, Value left) const {
    const Value levels = toI32(min(left, depth)) - level;
    const Value count =
        select((room > 0) & (levels > 0),
               select(alongDepth, ceilDiv(room, threads / depth),
                      ceilDiv(levels, threads / side)),
               0);
    forEach({0, i32(getShare()), 1, getShare()},
            [&](Value next) { fetchOne(image, from, next, next < count); });
  }

  /// Of the fragment at `level`, and `place` past the warp's `corner`, the
  /// element that this lane holds.
  Number read(Value image, Value corner, int place, int level) const {
    const Value mine = advance(image, view.element,
                               (laneId() & 3) * levelPitch +
                                   ((laneId() >> 2) + corner) * placePitch);
    Number x = Number::unpack(
        load(view.element, advance(mine, view.element,
                                   level * levelPitch + place * placePitch)));
    x = convert(x, getWideType(view.element));
    if (x.im)
      x.im = bitcast(bitcast(x.im, intType(64)) ^ (toI64(conjugate) << 63),
                     x.im.getType());
    return x;
  }

private:
  View view;
  int size, side, depth, threads;
  /// Whether adjacent threads load along the depth.
  Value alongDepth;
  Value conjugate, globalStep, placePitch, levelPitch, imageStep;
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
  int64_t getSharedBytes() const {
    return int64_t{stages} * (a.getBytes() + b.getBytes());
  }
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
  Fragments multiply(const Fragments &sums, Value stage,
                     function_ref<void(int)> between) const;
  void multiplyTile(Value tile);

  const Tiling tiling;
  const View c;
  const int parts, depth, fragmentRows, fragmentColumns;
  Slab a, b;
  /// C − A · B is computed as −(−C + A · B).
  const Value accumulate, sign;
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
      a(View::of(op.getA()), tiling, depth, op.getConjugateA()),
      b(View::of(op.getB()).permute({0, 1, 3, 2}), tiling, depth,
        op.getConjugateB()),
      accumulate(hide(op.getAccumulate())),
      sign(select(hide(op.getNegate()), -1,
                  constant(builder().getF64Type(), 1))) {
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
        // A load under a condition would hold up the next.
        Values loaded;
        forEachPair([&](Value pair, Value inside) {
          for (const int j : {0, 1})
            loaded.push_back(load(
                c.element,
                select(j < inside, advance(pair, c.element, j * c.strides[3]),
                       c.address)));
        });
        Fragments all;
        for (size_t first = 0; first < loaded.size(); first += 4)
          for (const int part : llvm::seq(parts))
            all.push_back(makeVector(llvm::map_to_vector(
                ArrayRef(loaded).slice(first, 4), [&](Value x) {
                  return sign *
                         convert(Number::unpack(x), wide).getParts()[part];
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
              return sign * extract(fragment, index);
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

/// Adds the product of the slabs in `stage`. `between` gets the number of each
/// row of fragments, once the tensor cores have that to work on.
TiledProduct::Fragments
TiledProduct::multiply(const Fragments &sums, Value stage,
                       function_ref<void(int)> between) const {
  const Value ofB = advanceBytes(stage, a.getBytes());
  auto read = [&](int level) {
    SmallVector<Number> rows, columns;
    for (const int column : llvm::seq(fragmentColumns))
      columns.push_back(b.read(ofB, warpColumn, column * mmaColumns, level));
    for (const int row : llvm::seq(fragmentRows)) {
      const int place = row * mmaRows;
      const Number upper = a.read(stage, warpRow, place, level);
      const Number lower = a.read(stage, warpRow, place + mmaRows / 2, level);
      rows.push_back({makeVector({upper.re, lower.re}),
                      upper.im ? makeVector({upper.im, lower.im}) : Value()});
    }
    return std::pair(rows, columns);
  };
  // Where registers allow and f64 has no bits to spare, a slab has a sum of its
  // own. Rounding errors that all lean one way then drift far less.
  const bool isApart =
      tiling.side == realTilings[0].side && c.element == getWideType(c.element);
  Fragments all = sums;
  if (isApart)
    all.assign(sums.size(), constant(sums[0].getType(), 0));
  auto ahead = read(0);
  for (int level = 0; level < depth; level += mmaDepth) {
    const auto [rows, columns] = ahead;
    if (level + mmaDepth < depth)
      ahead = read(level + mmaDepth);
    Fragments next;
    for (const int row : llvm::seq(fragmentRows)) {
      for (const int column : llvm::seq(fragmentColumns))
        next.append(
            mma(rows[row], columns[column], getFragment(all, row, column))
                .getParts());
      between(level / mmaDepth * fragmentRows + row);
    }
    all = next;
  }
  if (isApart)
    for (auto [sum, before] : llvm::zip_equal(all, sums))
      sum = before + sum;
  return all;
}

void TiledProduct::multiplyTile(Value tile) {
  Value rest = tile;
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

  auto getStage = [&](Value slab) {
    return getShared(slab % stages * (a.getBytes() + b.getBytes()));
  };
  auto fetch = [&](Value slab) {
    const Value from = toI64(slab) * depth, stage = getStage(slab);
    ifThen(from < size[2], [&] {
      a.fetch(stage, from, size[2] - from);
      b.fetch(advanceBytes(stage, a.getBytes()), from, size[2] - from);
    });
    make<CopyCommitOp>();
  };
  forEach({0, i32(stages - 1)}, fetch);
  const int lead = stages - 1;
  auto await = [&] {
    make<CopyWaitOp>(lead - 1);
    make<BarrierOp>(Scope::Block);
  };
  // Copies that need no test are spread among the products.
  const Value isWhole = (firstRow + tiling.side <= size[0]) &
                        (firstColumn + tiling.side <= size[1]);
  const Value plain = select(isWhole, max(toI32(size[2] / depth) - lead, 0), 0);
  const Fragments sums =
      forEach({0, plain}, loadTile(), [&](Value slab, const Values &sofar) {
        await();
        const Value from = toI64(slab + lead) * depth,
                    stage = getStage(slab + lead);
        const int turns = depth / mmaDepth * fragmentRows, share = a.getShare();
        const Fragments next = multiply(sofar, getStage(slab), [&](int turn) {
          for (const int element :
               llvm::seq(turn * share / turns, (turn + 1) * share / turns)) {
            a.fetchOne(stage, from, element, i1(true));
            b.fetchOne(advanceBytes(stage, a.getBytes()), from, element,
                       i1(true));
          }
        });
        make<CopyCommitOp>();
        return next;
      });
  storeTile(forEach({plain, toI32(ceilDiv(size[2], depth))}, sums,
                    [&](Value slab, const Values &sofar) {
                      await();
                      fetch(slab + lead);
                      return multiply(sofar, getStage(slab), [](int) {});
                    }));
}

void TiledProduct::emitLaunch() {
  const int threads = tiling.getThreads();
  const std::string name = llvm::formatv("matmul{0}", tiling.side);
  const Value tiles = c.sizes[0] * batches * rowTiles * columnTiles;
  make<RequireOp>((tiles <= mostBlocks / 2) & (sizes[2] <= mostBlocks));
  const Value blocks = limitBlocks(tiles);
  launch({blocks, i64(threads), i64(getSharedBytes()), threads, tiling.resident,
          name},
         [&] {
           forEach({blockId(), toI32(tiles), toI32(blocks)}, [&](Value tile) {
             multiplyTile(tile);
             make<BarrierOp>(Scope::Block);
           });
         });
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
  const Value available = make<DeviceLimitOp>(Limit::SharedBytes);
  const Value isDeep = View::of(op.getA()).sizes[3] >=
                       (largest.resident == 1 ? leastLoneDepth : 0);
  TiledProduct product(op, largest);
  ifThen((min(sizes[2], sizes[3]) > largest.side / 2) & isDeep &
             (10 * blocks >= 9 * processors) &
             (product.getSharedBytes() <= available),
         [&] { product.emitLaunch(); },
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
