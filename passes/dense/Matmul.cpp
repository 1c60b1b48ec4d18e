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
// They are copied an element at a time, which serves any strides, or 16 bytes
// at a time where both factors allow.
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
  /// The levels that a warp reads at once.
  int step;
  /// Where the sums have no bits to spare, so many slabs have one of their own.
  /// Rounding errors that all lean one way then drift far less. 0 for none.
  int slabsApart;
  /// Whether the sums are in f32.
  bool isSingle = false;

  int getThreads() const { return rowWarps * columnWarps * warpSize; }
};
constexpr Tiling realTilings[] = {
    {32, 2, 2, 4, 4, 1}, {64, 2, 2, 2, 8, 0}, {128, 2, 4, 1, 4, 0}};
constexpr Tiling steadyRealTilings[] = {realTilings[0], {64, 2, 2, 2, 8, 2}};
constexpr Tiling complexTilings[] = {{32, 2, 2, 4, 4, 1}, {64, 2, 2, 2, 4, 0}};
constexpr Tiling steadyComplexTilings[] = {complexTilings[0],
                                           {64, 2, 4, 1, 4, 2}};
constexpr Tiling singleRealTilings[] = {{32, 2, 2, 4, 4, 2, true},
                                        {64, 2, 2, 3, 4, 2, true}};
constexpr Tiling singleComplexTilings[] = {{32, 2, 2, 4, 4, 2, true},
                                           {64, 2, 4, 1, 4, 2, true}};

/// A or B. A slab's image keeps the order of memory.
struct Factor {
  /// On the host.
  Factor(const View &array, const Tiling &tiling, int depth, Value conjugate,
         Value lastPlaces, Value lastDepth)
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
    Value counts =
        getAddress(view.address) / size | view.strides[0] | view.strides[1];
    counts =
        counts | select(alongDepth, view.strides[2] | view.sizes[3] | lastDepth,
                        view.strides[3] | view.sizes[2] | lastPlaces);
    // Other elements are a vector each, or their images have odd pitches.
    const int width = vectorBytes / size;
    isDense =
        (size == 4 || size == 8) &&
                depth * tiling.side >= width * tiling.getThreads()
            ? eq(select(alongDepth, view.strides[3], view.strides[2]), 1) &
                  eq(counts & (width - 1), 0)
            : i1(false);
  }

  View view;
  Value conjugate, isDense;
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
  void fetch(const ProductTile &tile, Value slab, bool isDense,
             function_ref<void(function_ref<void()>)> place) const;
  Values multiply(Value slab, int levels, ValueRange state,
                  function_ref<void()> meanwhile) const;
  Values addSlabs(const ProductTile &tile, const Values &start,
                  bool isDense) const;
  void multiplyTile(const ProductTile &tile) const;

  const Tiling tiling;
  const ProductGrid grid;
  const View c;
  /// A slab's levels, and a warp's part of the tile.
  const int parts, depth, warpRows, warpColumns;
  const Factor a, b;
  const bool isApart;
  /// C − A · B is computed as −(−C + A · B).
  const Value accumulate, sign;
  Value paired, areDense;
};

TiledProduct::TiledProduct(const ProductOperands &product, const Tiling &tiling)
    : tiling(tiling), grid(product, {tiling.side}, {tiling.side}), c(product.c),
      parts(countParts(c.element)), depth(16 / parts),
      warpRows(tiling.side / tiling.rowWarps),
      warpColumns(tiling.side / tiling.columnWarps),
      a(product.a, tiling, depth, product.conjugateA, product.lastSizes.rows,
        product.lastSizes.depth),
      b(product.b, tiling, depth, product.conjugateB, product.lastSizes.columns,
        product.lastSizes.depth),
      isApart(tiling.isSingle || (tiling.slabsApart > 0 &&
                                  a.view.element == getWideType(c.element))),
      accumulate(product.accumulate),
      sign(select(product.negate, -1,
                  constant(tiling.isSingle ? builder().getF32Type()
                                           : builder().getF64Type(),
                           1))) {
  const Value odd = (getAddress(c.address) / getByteSize(c.element) |
                     c.strides[0] | c.strides[1] | c.strides[2] |
                     product.sizes.columns | product.lastSizes.columns) &
                    1;
  areDense = a.isDense & b.isDense;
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

/// Lets `place` decide where the copies of a slab go. Past the depth they bring
/// zeros.
void TiledProduct::fetch(const ProductTile &tile, Value slab, bool isDense,
                         function_ref<void(function_ref<void()>)> place) const {
  const Value level = toI64(slab) * depth;
  const Value levels = toI32(tile.sizes.depth) - slab * depth;
  const Value rows = toI32(min(tile.sizes.rows - tile.row, tiling.side));
  const Value columns =
      toI32(min(tile.sizes.columns - tile.column, tiling.side));
  const TilePlace ofA{
      a.view.getElement(tile.batch), {level, tile.row}, {levels, rows}};
  const TilePlace ofB{
      b.view.getElement(tile.batch), {level, tile.column}, {levels, columns}};
  const Buffer buffer = getBuffer(slab);
  TileCopy copyA = a.copy, copyB = b.copy;
  copyA.dense = copyB.dense = isDense;
  place([&] {
    copyA.fetch(ofA, buffer.a);
    copyB.fetch(ofB, buffer.b);
  });
  make<CopyCommitOp>();
}

/// A gems.tile_mma on the slabs of this number. `state` is the sums, and then
/// what is owed.
Values TiledProduct::multiply(Value slab, int levels, ValueRange state,
                              function_ref<void()> meanwhile) const {
  const Buffer buffer = getBuffer(slab);
  auto op = make<TileMmaOp>(
      getTypes(state.drop_back()), state.back().getType(), state.drop_back(),
      state.back(), buffer.a, getWarpRow(), a.placeStride, a.levelStride,
      a.conjugate, buffer.b, getWarpColumn(), b.placeStride, b.levelStride,
      b.conjugate, warpRows, warpColumns, levels, a.view.element,
      b.view.element);
  if (meanwhile) {
    const Emitter inside(op.getMeanwhile().emplaceBlock());
    meanwhile();
  }
  return op.getResults();
}

/// Takes and gives the state of `multiply`.
Values TiledProduct::addSlabs(const ProductTile &tile, const Values &start,
                              bool isDense) const {
  auto addSlab = [&](Value slab, Values state) {
    make<CopyWaitOp>(lead - 1);
    make<BarrierOp>(Scope::Block);
    fetch(tile, slab + lead, isDense, [&](function_ref<void()> copy) {
      state = multiply(slab, depth, state, copy);
    });
    return state;
  };
  const Value slabs = toI32(ceilDiv(tile.sizes.depth, depth));
  if (!isApart)
    return forEach({0, slabs}, start, addSlab);
  auto addApart = [&](Value first, Values totals) {
    Values part(totals.size() - 1, constant(totals[0].getType(), 0));
    part.push_back(totals.back());
    part = tiling.slabsApart == 1
               ? addSlab(first, part)
               : forEach({first, min(first + tiling.slabsApart, slabs)}, part,
                         addSlab);
    for (const size_t i : llvm::seq(part.size() - 1))
      part[i] = totals[i] + part[i];
    return part;
  };
  return forEach({0, slabs, tiling.slabsApart}, start, addApart);
}

void TiledProduct::multiplyTile(const ProductTile &tile) const {
  auto fetchFirst = [&](bool isDense) {
    forEach({0, i32(lead)}, [&](Value slab) {
      fetch(tile, slab, isDense, [](function_ref<void()> copy) { copy(); });
    });
  };
  ifThen(areDense, [&] { fetchFirst(true); }, [&] { fetchFirst(false); });

  const Type sum = sign.getType();
  const Values corner =
      concat(tile.batch, {tile.row + toI64(getWarpRow()),
                          tile.column + toI64(getWarpColumn())});
  const size_t count = size_t{1} * parts *
                       (warpRows / TileMmaOp::fragmentRows) *
                       (warpColumns / TileMmaOp::fragmentColumns);
  const Type fragment = VectorType::get({4}, sum);
  Values start = make<LoadFragmentsOp>(
                     SmallVector<Type>(count, fragment), c.address, corner,
                     c.strides, tile.sizes.rows, tile.sizes.columns, sign,
                     accumulate, warpRows, warpColumns, c.element)
                     .getSums();
  const int owed = tiling.step / TileMmaOp::fragmentDepth *
                   TileMmaOp::countLaneValues(c.element, warpRows, warpColumns);
  start.push_back(constant(VectorType::get({owed}, sum), 0));

  const Values end = ifElse(
      areDense, getTypes(start), [&] { return addSlabs(tile, start, true); },
      [&] { return addSlabs(tile, start, false); });
  Values sums = multiply(i32(0), 0, end, nullptr);
  sums.pop_back();
  make<StoreFragmentsOp>(sums, c.address, corner, c.strides, tile.sizes.rows,
                         tile.sizes.columns, sign, paired, warpRows,
                         warpColumns, c.element);
  // The zeros must have landed before the next tile's slabs start.
  make<CopyWaitOp>(0);
}

void TiledProduct::emitLaunch() const {
  const int threads = tiling.getThreads();
  const std::string name = llvm::formatv(
      "{0}matmul{1}", tiling.isSingle ? "single_" : "", tiling.side);
  LaunchShape shape{limitBlocks(countTiles()), i64(threads),
                    i64(getSharedBytes()),     threads,
                    tiling.resident,           name};
  // From here on, one instruction multiplies all 16 rows.
  shape.betterArchitecture = tiling.isSingle ? 0 : 90;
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
  if (largest.side == realTilings[2].side)
    isLarge = isLarge & (sizes.depth >= leastLoneDepth) &
              (~operands.lowerOnly | (sizes.rows >= leastLoneTriangle));
  ifThen(
      isLarge & (10 * product.countTiles() >= 9 * processors) &
          (product.getSharedBytes() <= available),
      [&] { product.emitLaunch(); },
      [&] { chooseTiling(operands, tilings.drop_back()); });
}

static ArrayRef<Tiling> getTilings(MatmulOp op, bool isSingle) {
  const bool isReal = isa<FloatType>(op.getC().getType().getElementType());
  ArrayRef<Tiling> tilings = isReal ? ArrayRef(realTilings) : complexTilings;
  if (isSingle)
    tilings = isReal ? singleRealTilings : singleComplexTilings;
  else if (op.getSteady())
    tilings = isReal ? steadyRealTilings : steadyComplexTilings;
  while (tilings.back().side > static_cast<int>(op.getMostTile()))
    tilings = tilings.drop_back();
  while (tilings.size() > 1 &&
         tilings.front().side < static_cast<int>(op.getLeastTile()))
    tilings = tilings.drop_front();
  return tilings;
}

void gems::distributeStage(MatmulOp op) {
  const ProductOperands operands(op);
  auto multiply = [&](size_t mostTilings) {
    auto sumIn = [&](bool isSingle) {
      chooseTiling(operands, getTilings(op, isSingle).take_front(mostTilings));
    };
    if (!op.getSingle() || avoidsF64())
      return sumIn(op.getSingle());
    ifThen(hasFastF64(), [&] { sumIn(false); }, [&] { sumIn(true); });
  };
  if (!op.getSplit())
    return multiply(std::size(realTilings));
  // What is left over is too small for any but the smallest tiles.
  chooseSplitProduct(operands, op.getLeastTile(), op.getMostTile(),
                     [&] { multiply(1); });
}
