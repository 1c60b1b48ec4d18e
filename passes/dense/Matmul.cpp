// The distribution of gems.matmul, as a loop of tile copies and tile products.
//
// A block holds a tile of C in registers, a part in each warp. A slab is the
// tile's rows of A, or its columns of B, over a few levels of the depth. Slabs
// go round a ring of buffers in shared memory, so that the next ones arrive
// while one is multiplied:
//
//   | slab of A | slab of B | slab of A | slab of B | ...
//   |<----- buffer 0 ------>|<----- buffer 1 ------>|
//
// They are copied an element at a time, which serves any strides with one
// kernel.
#include "dialect/Elements.h"
#include "passes/dense/Dense.h"
#include "passes/emit/Launch.h"
#include "passes/emit/TileCopy.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace gems;

namespace {

constexpr int buffers = 4;
/// The slabs that are on their way while one is multiplied.
constexpr int lead = buffers - 1;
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

/// A or B, as (batch, batch, place, level): a place is a row of A or a column
/// of B. A slab's image keeps the order of memory.
struct Factor {
  /// On the host.
  Factor(const View &array, const Tiling &tiling, int depth, Value conjugate)
      : view(hide(array)), conjugate(hide(conjugate)) {
    // The padding puts a fragment's elements on different banks.
    const auto size = static_cast<int>(getByteSize(view.element));
    const int paddedDepth = depth + 4, paddedSide = tiling.side + 32 / size;
    const Value alongDepth = abs(view.strides[3]) < abs(view.strides[2]);
    placeStride = select(alongDepth, i32(paddedDepth), 1);
    levelStride = select(alongDepth, i32(1), paddedSide);
    slabBytes = std::max(tiling.side * paddedDepth, depth * paddedSide) * size;
    copy = {view.element,
            view.element,
            {i64(depth), i64(tiling.side)},
            {view.strides[3], view.strides[2]},
            {levelStride, placeStride},
            Scope::Block,
            i32(tiling.getThreads()),
            /*padded=*/true};
  }

  View view;
  Value conjugate;
  /// In the image.
  Value placeStride, levelStride;
  int slabBytes;
  TileCopy copy;
};

/// The sizes of one product, as i64.
struct Sizes {
  Value rows, columns, depth;
};

/// A tile of C, on the device. Indices are i64.
struct ProductTile {
  Values batch;
  Value row, column;
  Sizes sizes;
  /// Where this warp's part starts in the tile, as i32.
  Value warpRow, warpColumn;
};

/// The images in one buffer.
struct Buffer {
  Value a, b;
};

class TiledProduct {
public:
  TiledProduct(MatmulOp op, const Tiling &tiling);
  int64_t getSharedBytes() const { return int64_t{buffers} * getBufferBytes(); }
  void emitLaunch();

private:
  int getBufferBytes() const { return a.slabBytes + b.slabBytes; }
  Buffer getBuffer(Value slab) const;
  ProductTile findTile(Value number) const;
  Values multiply(const ProductTile &tile, Value slab, const Values &sums,
                  function_ref<void()> meanwhile) const;
  void multiplyTile(const ProductTile &tile) const;

  const Tiling tiling;
  const View c;
  /// A slab's levels, and a warp's part of the tile.
  const int parts, depth, warpRows, warpColumns;
  const Factor a, b;
  /// C − A · B is computed as −(−C + A · B).
  const Value accumulate, sign;
  Sizes sizes, lastSizes;
  Value rowTiles, columnTiles, batches, paired;
};

TiledProduct::TiledProduct(MatmulOp op, const Tiling &tiling)
    : tiling(tiling), c(hide(View::of(op.getC()))),
      parts(isa<ComplexType>(c.element) ? 2 : 1), depth(16 / parts),
      warpRows(tiling.side / tiling.rowWarps),
      warpColumns(tiling.side / tiling.columnWarps),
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
  rowTiles = ceilDiv(sizes.rows, tiling.side);
  columnTiles = ceilDiv(sizes.columns, tiling.side);
  batches = hide(c.sizes[1]);
  const Value odd =
      (getAddress(c.address) / getByteSize(c.element) | c.strides[0] |
       c.strides[1] | c.strides[2] | sizes.columns | lastSizes.columns) &
      1;
  paired = parts == 1 ? eq(c.strides[3], 1) & eq(odd, 0) : i1(false);
}

Buffer TiledProduct::getBuffer(Value slab) const {
  const Value start = getShared(slab % buffers * getBufferBytes());
  return {start, advanceBytes(start, a.slabBytes)};
}

ProductTile TiledProduct::findTile(Value number) const {
  Value rest = number;
  auto take = [&](Value count) {
    const Value all = std::exchange(rest, rest / toI32(count));
    return toI64(all - rest * toI32(count));
  };
  ProductTile tile;
  tile.column = take(columnTiles) * tiling.side;
  tile.row = take(rowTiles) * tiling.side;
  const Value inner = take(batches);
  tile.batch = {toI64(rest), inner};
  const Value isLast = eq(inner, batches - 1);
  tile.sizes = {select(isLast, lastSizes.rows, sizes.rows),
                select(isLast, lastSizes.columns, sizes.columns),
                select(isLast, lastSizes.depth, sizes.depth)};
  const Value warp = threadId() / warpSize;
  tile.warpRow = warp % tiling.rowWarps * warpRows;
  tile.warpColumn = warp / tiling.rowWarps * warpColumns;
  return tile;
}

/// Adds the product of the slabs of this number to `sums`.
Values TiledProduct::multiply(const ProductTile &tile, Value slab,
                              const Values &sums,
                              function_ref<void()> meanwhile) const {
  const Buffer buffer = getBuffer(slab);
  // Where registers allow and f64 has no bits to spare, a slab has a sum of its
  // own. Rounding errors that all lean one way then drift far less.
  const bool isApart =
      tiling.side == realTilings[0].side && c.element == getWideType(c.element);
  auto op = make<TileMmaOp>(
      getTypes(sums),
      isApart ? Values(sums.size(), constant(sums[0].getType(), 0)) : sums,
      buffer.a, tile.warpRow, a.placeStride, a.levelStride, a.conjugate,
      buffer.b, tile.warpColumn, b.placeStride, b.levelStride, b.conjugate,
      warpRows, warpColumns, depth, a.view.element, b.view.element);
  if (meanwhile) {
    const Emitter inside(op.getMeanwhile().emplaceBlock());
    meanwhile();
  }
  Values all = op.getSums();
  if (isApart)
    for (auto [sum, before] : llvm::zip_equal(all, sums))
      sum = before + sum;
  return all;
}

void TiledProduct::multiplyTile(const ProductTile &tile) const {
  const Value matrixA = a.view.getElement(tile.batch);
  const Value matrixB = b.view.getElement(tile.batch);
  const Value rows = toI32(min(tile.sizes.rows - tile.row, tiling.side));
  const Value columns =
      toI32(min(tile.sizes.columns - tile.column, tiling.side));
  auto fetch = [&](Value slab) {
    const Value level = toI64(slab) * depth;
    const Buffer buffer = getBuffer(slab);
    ifThen(level < tile.sizes.depth, [&] {
      const Value levels = toI32(min(tile.sizes.depth - level, depth));
      a.copy.fetch({matrixA, {level, tile.row}, {levels, rows}}, buffer.a);
      b.copy.fetch({matrixB, {level, tile.column}, {levels, columns}},
                   buffer.b);
    });
    make<CopyCommitOp>();
  };
  auto await = [] {
    make<CopyWaitOp>(lead - 1);
    make<BarrierOp>(Scope::Block);
  };
  forEach({0, i32(lead)}, fetch);

  const Values corner =
      concat(tile.batch, {tile.row + toI64(tile.warpRow),
                          tile.column + toI64(tile.warpColumn)});
  const SmallVector<Type> fragments(
      size_t{1} * parts * (warpRows / TileMmaOp::fragmentRows) *
          (warpColumns / TileMmaOp::fragmentColumns),
      VectorType::get({4}, builder().getF64Type()));
  Values sums =
      make<LoadFragmentsOp>(fragments, c.address, corner, c.strides,
                            tile.sizes.rows, tile.sizes.columns, sign,
                            accumulate, warpRows, warpColumns, c.element)
          .getSums();

  // Copies of whole slabs need no test, and are spread among the products.
  const Value isWhole = eq(rows, tiling.side) & eq(columns, tiling.side);
  const Value plain =
      select(isWhole, max(toI32(tile.sizes.depth / depth) - lead, 0), 0);
  sums = forEach({0, plain}, sums, [&](Value slab, const Values &sofar) {
    await();
    const Value level = toI64(slab + lead) * depth;
    const Buffer buffer = getBuffer(slab + lead);
    const Values next = multiply(tile, slab, sofar, [&] {
      a.copy.fetch({matrixA, {level, tile.row}}, buffer.a);
      b.copy.fetch({matrixB, {level, tile.column}}, buffer.b);
    });
    make<CopyCommitOp>();
    return next;
  });
  sums = forEach({plain, toI32(ceilDiv(tile.sizes.depth, depth))}, sums,
                 [&](Value slab, const Values &sofar) {
                   await();
                   fetch(slab + lead);
                   return multiply(tile, slab, sofar, nullptr);
                 });
  make<StoreFragmentsOp>(sums, c.address, corner, c.strides, tile.sizes.rows,
                         tile.sizes.columns, sign, paired, warpRows,
                         warpColumns, c.element);
}

void TiledProduct::emitLaunch() {
  const int threads = tiling.getThreads();
  const std::string name = llvm::formatv("matmul{0}", tiling.side);
  const Value tiles = c.sizes[0] * batches * rowTiles * columnTiles;
  make<RequireOp>((tiles <= mostBlocks / 2) & (sizes.depth <= mostBlocks));
  const Value blocks = limitBlocks(tiles);
  LaunchShape shape{blocks,  i64(threads),    i64(getSharedBytes()),
                    threads, tiling.resident, name};
  // From here on, one instruction multiplies all 16 rows.
  shape.betterArchitecture = 90;
  launch(shape, [&] {
    forEach({blockId(), toI32(tiles), toI32(blocks)}, [&](Value tile) {
      multiplyTile(findTile(tile));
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
