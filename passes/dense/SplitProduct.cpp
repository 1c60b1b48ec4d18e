// Each f32 is written as high + low / 2¹¹, with both parts in f16, and
//
//   a · b ≈ aHigh · bHigh + (aHigh · bLow + aLow · bHigh) / 2¹¹
//
// (Ootomo and Yokota, 2022). Nothing may drift on constant input, so the first
// term is summed in three stages. The tensor cores, which truncate, take a slab
// of 32 levels. Ordinary additions take a stretch of 8 slabs, and compensated
// ones the rest.
//
// A complex product is a real one of twice the rows and depth, in which
//
//   an element of A is   re  −im      and one of B or C is   re
//                        im   re                             im
//
// Each thread reads a patch of 4 places by 4 levels of each real factor, and
// splits it into images in shared memory. A place is a row of A or a column of
// B. Two buffers take turns: while one slab is multiplied, the next is split,
// and the one after that is on its way.
//
// Each warp sums 16 rows of the images, over all the columns. Row 8·i + p of a
// group of 32 is place i of a patch p, so a lane's sums are halves of patches.
#include "passes/dense/SplitProduct.h"

#include "passes/dense/Array.h"
#include "passes/dense/Numbers.h"
#include "passes/dense/SplitFactor.h"
#include "passes/emit/Control.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace gems;
using namespace gems::splitting;

namespace {

constexpr int buffers = 2;
/// In slabs.
constexpr int stretch = 8;
constexpr int smallSide = 64, largeSide = 128;

/// Vectors of a lane's sums, whose value is large + small / 2¹¹.
struct Sums {
  Value large, small;
};

Value slice(Value vector, int first, int count) {
  return makeVector(
      llvm::map_to_vector(llvm::seq(first, first + count),
                          [&](int index) { return extract(vector, index); }));
}

/// A warp's product without gems.group_mma. A lane takes the 8 levels of one
/// vector of a row, since any order of the levels serves.
Sums multiplyByWarp(Images a, Images b, Sums sums, int fragments) {
  auto read = [](Images images, int row) {
    const Images at =
        images.locate(laneId() / quad, laneId() % quad * vectorBytes)
            .skipRows(row);
    return Halves{load(getCopyType(), at.high), load(getCopyType(), at.low)};
  };
  const Halves upper = read(a, 0), lower = read(a, team);
  auto multiply = [](Value top, Value bottom, Value column, Value sum) {
    for (const int word : {0, 2})
      sum = make<HalfMmaOp>(
          makeVector({extract(top, word), extract(bottom, word),
                      extract(top, word + 1), extract(bottom, word + 1)}),
          slice(column, word, 2), sum);
    return sum;
  };
  Values large, small;
  for (const int fragment : llvm::seq(fragments)) {
    const Halves column = read(b, fragment * team);
    Value second = slice(sums.small, 4 * fragment, 4);
    const Value first = slice(sums.large, 4 * fragment, 4) +
                        multiply(upper.high, lower.high, column.high,
                                 constant(second.getType(), 0));
    second = multiply(upper.high, lower.high, column.low, second);
    second = multiply(upper.low, lower.low, column.high, second);
    for (const int index : llvm::seq(4)) {
      large.push_back(extract(first, index));
      small.push_back(extract(second, index));
    }
  }
  return {makeVector(large), makeVector(small)};
}

/// Shared memory holds a tile of totals, and then each buffer's four images.
constexpr int getTotalBytes(int side) {
  return side * side * int{sizeof(float)};
}
constexpr int getSharedBytes(int side) {
  return getTotalBytes(side) + Images::alignment +
         buffers * 4 * side * Images::rowBytes;
}

class SplitProduct {
public:
  SplitProduct(const ProductOperands &product, int side);
  void emitLaunch() const;

private:
  /// Each thread has one patch of each factor.
  int getThreads() const { return side / patchSide * team; }
  Value locateTotals(int vector) const;
  Value readTotals() const;
  Value addToTotals(Value sums, Value isFirst) const;
  void multiplyTile(const ProductTile &tile) const;
  /// Those of A, or with `factor` 1 of B.
  Images getImages(Value slab, int factor) const;
  Sums multiply(Value slab, Sums sums,
                function_ref<void(Value)> meanwhile) const;
  Patches::Place locateSums(const ProductTile &tile, Value patch) const;
  void writeSums(const ProductTile &tile, Value sums) const;

  const ProductOperands &product;
  const int side;
  /// A real product moves vectors, and a complex one elements.
  const bool isReal;
  const Sharing rows, columns, levels;
  const SplitFactor a, b;
  const View c;
  const Patches patches;
  const Value accumulate, sign;
};

SplitProduct::SplitProduct(const ProductOperands &product, int side)
    : product(product), side(side), isReal(product.c.element.isF32()),
      rows{isReal ? patchSide : patchSide / 2, isReal},
      columns{patchSide, isReal}, levels(rows),
      a(product.a, rows, levels, product.conjugateA, true),
      b(product.b, columns, levels, product.conjugateB, false), c(product.c),
      patches(c, {rows.count / 2, isReal}, columns, i1(true)),
      accumulate(product.accumulate),
      sign(select(product.negate, -1, constant(builder().getF32Type(), 1))) {}

Images SplitProduct::getImages(Value slab, int factor) const {
  const Value padding =
      -toI32(getAddress(getShared(i32(0)))) & (Images::alignment - 1);
  const int bytes = side * Images::rowBytes;
  const Value high = getShared(padding + getTotalBytes(side) +
                               (slab % buffers * 2 + factor) * (2 * bytes));
  return {high, advanceBytes(high, bytes)};
}

/// Each thread has its own.
Value SplitProduct::locateTotals(int vector) const {
  return getShared((vector * getThreads() + threadId()) * vectorBytes);
}

Value SplitProduct::readTotals() const {
  Values totals;
  for (const int vector : llvm::seq(side / team)) {
    const Value four =
        load(VectorType::get({4}, sign.getType()), locateTotals(vector));
    for (const int index : llvm::seq(4))
      totals.push_back(extract(four, index));
  }
  return makeVector(totals);
}

/// Returns what rounding left out, for the next stretch to start from.
Value SplitProduct::addToTotals(Value sums, Value isFirst) const {
  const Value before = ifElse(~isFirst, [&] { return Values{readTotals()}; },
                              {constant(sums.getType(), 0)})[0];
  auto [after, rest] = addKeepingRest(before, sums);
  for (const int vector : llvm::seq(side / team))
    store(slice(after, 4 * vector, 4), locateTotals(vector));
  return rest;
}

/// Adds the product of the slabs of this number, once all threads have written
/// their parts of them. `meanwhile` gets an i1, which is set in one of its
/// calls.
Sums SplitProduct::multiply(Value slab, Sums sums,
                            function_ref<void(Value)> meanwhile) const {
  const Images left = getImages(slab, 0), right = getImages(slab, 1);
  const Type type = sums.large.getType();
  // Known to be the same in every lane, it stays out of their registers.
  const Value warp = exchange(Values{threadId() / warpSize}, i32(0))[0];
  const Value hasGroups = make<HasGroupMmaOp>();
  make<BarrierOp>(Scope::Block);
  // The second four warps split first, while the first have the tensor cores.
  const Value isSecond =
      side == smallSide ? i1(false) : hasGroups & (warp >= 4);
  meanwhile(isSecond);
  const Values pending = ifElse(
      hasGroups,
      [&] {
        const Images mine = left.skipRows(warp / 4 * 64);
        const Value large =
            make<GroupMmaOp>(type, mine.high, right.high, Value());
        return Values{large, make<GroupMmaOp>(type, Values{mine.high, mine.low},
                                              Values{right.low, right.high},
                                              sums.small)};
      },
      {sums.large, sums.small});
  meanwhile(~isSecond);
  const Values next = ifElse(
      hasGroups, {type, type},
      [&] {
        const Value large =
            sums.large + make<GroupMmaWaitOp>(pending[0], 1).getResult();
        return Values{large, make<GroupMmaWaitOp>(pending[1], 0)};
      },
      [&] {
        const Sums all =
            multiplyByWarp(left.skipRows(warp * 16), right, sums, side / team);
        return Values{all.large, all.small};
      });
  return {next[0], next[1]};
}

/// This lane's rows of a patch of C. `patch` numbers those of a row of the
/// tile.
Patches::Place SplitProduct::locateSums(const ProductTile &tile,
                                        Value patch) const {
  const Value warp = threadId() / warpSize;
  const Value row =
      tile.row + toI64(rows.getFirst(warp / 2 * team + laneId() / quad) +
                       warp % 2 * (rows.count / 2 * rows.getStep()));
  const Value column = tile.column + toI64(columns.getFirst(patch));
  return {c.getElement(concat(tile.batch, {row, column})),
          Span::of(tile.sizes.rows, row), Span::of(tile.sizes.columns, column)};
}

void SplitProduct::writeSums(const ProductTile &tile, Value sums) const {
  const int count = side / patchSide / quad, size = 2 * patchSide;
  auto locate = [&](int number) {
    return locateSums(tile, number * quad + laneId() % quad);
  };
  const Values before = ifElse(
      accumulate,
      [&] {
        Values parts;
        for (const int number : llvm::seq(count))
          parts.append(patches.read(locate(number)));
        return parts;
      },
      Values(size_t{1} * count * size, constant(sign.getType(), 0)));
  for (const int number : llvm::seq(count)) {
    Values parts;
    for (const int index : llvm::seq(size)) {
      const int row = isReal ? index / patchSide : index % 2;
      const int column = isReal ? index % patchSide : index / 2;
      const int fragment = number / 2 * patchSide + column;
      parts.push_back(before[number * size + index] +
                      sign *
                          extract(sums, 4 * fragment + 2 * row + number % 2));
    }
    patches.write(locate(number), parts);
  }
}

void SplitProduct::multiplyTile(const ProductTile &tile) const {
  const Patches::Place firstA = a.locate(tile), firstB = b.locate(tile);
  const Value slabs = toI32(ceilDiv(tile.sizes.depth, team * levels.count));
  // Splits the parts of a slab, and reads those of the next.
  auto moveOn = [&](Value slab, ArrayRef<Value> parts) {
    const size_t count = size_t{1} * rows.count * patchSide;
    const Values partsA(parts.take_front(count)),
        partsB(parts.drop_front(count));
    const Value hasNext = slab + 1 < slabs;
    a.writeImages(partsA, getImages(slab, 0));
    const Values nextA =
        ifElse(hasNext, [&] { return a.read(firstA, slab + 1); }, partsA);
    b.writeImages(partsB, getImages(slab, 1));
    ifThen(make<HasGroupMmaOp>(), [] { make<GroupMmaFenceOp>(); });
    return concat(
        nextA,
        ifElse(hasNext, [&] { return b.read(firstB, slab + 1); }, partsB));
  };
  const Values startA = a.read(firstA, i32(0));
  const Values first = concat(startA, b.read(firstB, i32(0)));
  ifThen(accumulate & (laneId() % quad < side / groupSide),
         [&] { patches.prefetch(locateSums(tile, laneId() % quad * team)); });
  const Values second = moveOn(i32(0), first);

  const Value zero = constant(VectorType::get({side / 2}, sign.getType()), 0);
  const Values last = forEach(
      {0, slabs}, concat({zero, zero}, second),
      [&](Value slab, const Values &state) {
        const Value large = ifElse(
            eq(slab % stretch, 0) & (slab > 0),
            [&] { return Values{addToTotals(state[0], eq(slab, stretch))}; },
            {state[0]})[0];
        Values parts(ArrayRef(state).drop_front(2));
        const Sums sums = multiply(slab, {large, state[1]}, [&](Value now) {
          parts = ifElse(
              now & (slab + 1 < slabs), [&] { return moveOn(slab + 1, parts); },
              parts);
        });
        return concat({sums.large, sums.small}, parts);
      });
  const Value recent = fma(last[1], 1 / lowScale, last[0]);
  writeSums(tile,
            ifElse(slabs > stretch,
                   [&] { return Values{readTotals() + recent}; }, {recent})[0]);
}

/// How many elements `matrix` lies past the boundary of a vector.
Value getShift(Value matrix) {
  return getAddress(matrix) / sizeof(float) % patchSide;
}

/// The most that tiles start before a matrix of `array`.
Value getSlack(const View &array, Value hasVectors) {
  Value skews = getShift(array.address);
  for (const int dim : {0, 1})
    skews = skews | select(array.sizes[dim] > 1, array.strides[dim], 0);
  return select(hasVectors, skews % patchSide, 0);
}

/// The tiles start up to three indices early, so that vectors of A and C are
/// aligned wherever a slice starts. That changes no sum.
void SplitProduct::emitLaunch() const {
  const Value shiftsRows = a.hasVectorsOfPlaces(),
              shiftsColumns = patches.hasVectors();
  const ProductGrid grid(
      product, {side / patchSide * rows.count, getSlack(product.a, shiftsRows)},
      {side, getSlack(c, shiftsColumns)});
  const int resident = side == smallSide ? 3 : 1;
  const std::string name = llvm::formatv("split_matmul{0}", side);
  grid.emitLaunch(
      {limitBlocks(grid.countTiles()), i64(getThreads()),
       i64(getSharedBytes(side)), getThreads(), resident, name},
      [&](ProductTile tile) {
        tile.row =
            tile.row -
            select(shiftsRows, getShift(product.a.getElement(tile.batch)), 0);
        tile.column =
            tile.column -
            select(shiftsColumns, getShift(c.getElement(tile.batch)), 0);
        multiplyTile(tile);
      });
}

} // namespace

/// Where C is column-major, makes the product Cᵀ = Bᵀ · Aᵀ.
static void makeRowMajor(ProductOperands &product) {
  const Value turns = ~Patches::runsAcross(product.c);
  auto swap = [&](Value &x, Value &y) {
    y = select(turns, std::exchange(x, select(turns, y, x)), y);
  };
  swap(product.a.address, product.b.address);
  for (const int dim : llvm::seq(4)) {
    swap(product.a.sizes[dim], product.b.sizes[dim]);
    swap(product.a.strides[dim], product.b.strides[dim]);
  }
  swap(product.conjugateA, product.conjugateB);
  swap(product.c.sizes[2], product.c.sizes[3]);
  swap(product.c.strides[2], product.c.strides[3]);
  swap(product.sizes.rows, product.sizes.columns);
  swap(product.lastSizes.rows, product.lastSizes.columns);
}

void gems::chooseSplitProduct(ProductOperands product, unsigned leastTile,
                              unsigned mostTile,
                              function_ref<void()> otherwise) {
  makeRowMajor(product);
  product.lowerOnly = i1(false);
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value available = make<DeviceLimitOp>(Limit::SharedBytes);
  auto countTiles = [&](int side) {
    return ProductGrid(product, {product.c.element.isF32() ? side : side / 2},
                       {side})
        .countTiles();
  };
  auto offer = [&](int side, Value suits, function_ref<void()> next) {
    const auto tile = static_cast<unsigned>(side);
    const Value isWanted = tile <= leastTile ? i1(true) : suits;
    const Value fits =
        side == smallSide ? i1(true) : getSharedBytes(side) <= available;
    ifThen(
        tile <= mostTile ? isWanted & fits : i1(false),
        [&] { SplitProduct(product, side).emitLaunch(); }, next);
  };
  // Large tiles are a quarter faster, if their last round is not too empty. The
  // small ones draw level with f64 on a quarter of the multiprocessors.
  const Value shorter = min(product.sizes.rows, product.sizes.columns);
  const Value large = countTiles(largeSide), small = countTiles(smallSide);
  const Value suitsLarge =
      (shorter > smallSide) & (4 * large >= 3 * roundUp(large, processors));
  const Value suitsSmall =
      ((shorter > smallSide / 2) & (4 * small >= processors)) | ~hasFastF64();
  offer(largeSide, suitsLarge,
        [&] { offer(smallSide, suitsSmall, otherwise); });
}
