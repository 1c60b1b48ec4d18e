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
#include "passes/dense/SplitProduct.h"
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
/// In a smaller triangle, the largest tiles waste too much above the diagonal.
constexpr int leastLoneTriangle = 512;

struct Tiling {
  int side;
  /// Warps along the rows and along the columns of a tile.
  int rowWarps, columnWarps;
  int resident;

  int getThreads() const { return rowWarps * columnWarps * warpSize; }
};
constexpr Tiling realTilings[] = {{32, 1, 2, 5}, {64, 2, 2, 2}, {128, 4, 4, 1}};
constexpr Tiling complexTilings[] = {{32, 1, 2, 4}, {64, 2, 2, 2}};

/// A or B. A slab's image keeps the order of memory.
struct Factor {
  /// On the host.
  Factor(const View &array, const Tiling &tiling, int depth, Value conjugate)
      : view(array), conjugate(conjugate) {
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

/// The images in one buffer.
struct Buffer {
  Value a, b;
};

class TiledProduct {
public:
  TiledProduct(const ProductOperands &product, const Tiling &tiling);
  int64_t getSharedBytes() const { return int64_t{buffers} * getBufferBytes(); }
  Value countTiles() const { return grid.countTiles(); }
  void emitLaunch() const;

private:
  int getBufferBytes() const { return a.slabBytes + b.slabBytes; }
  Buffer getBuffer(Value slab) const;
  /// Where this warp's part starts in a tile, as i32.
  Value getWarpRow() const;
  Value getWarpColumn() const;
  Values multiply(Value slab, const Values &sums,
                  function_ref<void()> meanwhile) const;
  void multiplyTile(const ProductTile &tile) const;

  const Tiling tiling;
  const ProductGrid grid;
  const View c;
  /// A slab's levels, and a warp's part of the tile.
  const int parts, depth, warpRows, warpColumns;
  const Factor a, b;
  /// C − A · B is computed as −(−C + A · B).
  const Value accumulate, sign;
  Value paired;
};

TiledProduct::TiledProduct(const ProductOperands &product, const Tiling &tiling)
    : tiling(tiling), grid(product, {tiling.side}, {tiling.side}), c(product.c),
      parts(isa<ComplexType>(c.element) ? 2 : 1), depth(16 / parts),
      warpRows(tiling.side / tiling.rowWarps),
      warpColumns(tiling.side / tiling.columnWarps),
      a(product.a, tiling, depth, product.conjugateA),
      b(product.b, tiling, depth, product.conjugateB),
      accumulate(product.accumulate),
      sign(select(product.negate, -1, constant(builder().getF64Type(), 1))) {
  const Value odd = (getAddress(c.address) / getByteSize(c.element) |
                     c.strides[0] | c.strides[1] | c.strides[2] |
                     product.sizes.columns | product.lastSizes.columns) &
                    1;
  paired = parts == 1 ? eq(c.strides[3], 1) & eq(odd, 0) : i1(false);
}

Buffer TiledProduct::getBuffer(Value slab) const {
  const Value start = getShared(slab % buffers * getBufferBytes());
  return {start, advanceBytes(start, a.slabBytes)};
}

Value TiledProduct::getWarpRow() const {
  return threadId() / warpSize % tiling.rowWarps * warpRows;
}

Value TiledProduct::getWarpColumn() const {
  return threadId() / warpSize / tiling.rowWarps * warpColumns;
}

/// Adds the product of the slabs of this number to `sums`.
Values TiledProduct::multiply(Value slab, const Values &sums,
                              function_ref<void()> meanwhile) const {
  const Buffer buffer = getBuffer(slab);
  // Where registers allow and f64 has no bits to spare, a slab has a sum of its
  // own. Rounding errors that all lean one way then drift far less.
  const bool isApart =
      tiling.side == realTilings[0].side && c.element == getWideType(c.element);
  auto op = make<TileMmaOp>(
      getTypes(sums),
      isApart ? Values(sums.size(), constant(sums[0].getType(), 0)) : sums,
      buffer.a, getWarpRow(), a.placeStride, a.levelStride, a.conjugate,
      buffer.b, getWarpColumn(), b.placeStride, b.levelStride, b.conjugate,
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
      concat(tile.batch, {tile.row + toI64(getWarpRow()),
                          tile.column + toI64(getWarpColumn())});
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
    const Values next = multiply(slab, sofar, [&] {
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
                   return multiply(slab, sofar, nullptr);
                 });
  make<StoreFragmentsOp>(sums, c.address, corner, c.strides, tile.sizes.rows,
                         tile.sizes.columns, sign, paired, warpRows,
                         warpColumns, c.element);
}

void TiledProduct::emitLaunch() const {
  const int threads = tiling.getThreads();
  const std::string name = llvm::formatv("matmul{0}", tiling.side);
  LaunchShape shape{limitBlocks(countTiles()), i64(threads),
                    i64(getSharedBytes()),     threads,
                    tiling.resident,           name};
  // From here on, one instruction multiplies all 16 rows.
  shape.betterArchitecture = 90;
  grid.emitLaunch(shape, [&](const ProductTile &tile) { multiplyTile(tile); });
}

} // namespace

/// Takes the largest of `tilings` that C fills, and that keeps the GPU busy.
static void chooseTiling(const ProductOperands &operands,
                         ArrayRef<Tiling> tilings) {
  const Tiling &largest = tilings.back();
  const TiledProduct product(operands, largest);
  if (tilings.size() == 1)
    return product.emitLaunch();
  const ProductSizes &sizes = operands.sizes;
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value available = make<DeviceLimitOp>(Limit::SharedBytes);
  Value isLarge = min(sizes.rows, sizes.columns) > largest.side / 2;
  if (largest.resident == 1)
    isLarge = isLarge & (sizes.depth >= leastLoneDepth) &
              (~operands.lowerOnly | (sizes.rows >= leastLoneTriangle));
  ifThen(
      isLarge & (10 * product.countTiles() >= 9 * processors) &
          (product.getSharedBytes() <= available),
      [&] { product.emitLaunch(); },
      [&] { chooseTiling(operands, tilings.drop_back()); });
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
  const ProductOperands operands(op);
  if (!op.getSplit())
    return chooseTiling(operands, tilings);
  // What is left over is too small for any but the smallest tiles.
  chooseSplitProduct(operands, op.getLeastTile(), op.getMostTile(),
                     [&] { chooseTiling(operands, tilings.take_front()); });
}
