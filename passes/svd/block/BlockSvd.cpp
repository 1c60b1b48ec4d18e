// The route of GolubKahan.cpp in one launch, with a team for each matrix.
#include "passes/svd/block/BlockSvd.h"

#include "dialect/Elements.h"
#include "passes/emit/Launch.h"
#include "passes/svd/block/Triangle.h"

using namespace mlir;
using namespace gems;

/// The same operands, but so that every route gets the same kernel.
static TallSvd hideOperands(TallSvd svd) {
  for (Array *array : {&svd.a, &svd.values, &svd.info})
    *array = array->hide();
  for (TallSvd::Factor &factor : svd.factors)
    factor = {factor.vectors.hide(), make<OpaqueOp>(factor.conjugate)};
  svd.batch = svd.a.sizes[0];
  svd.m = svd.a.sizes[1];
  svd.n = svd.a.sizes[2];
  return svd;
}

namespace {

class BlockSvd {
public:
  BlockSvd(const TallSvd &given, BlockBidiagonalAttr strategy);
  void emit();

private:
  /// Reserves shared memory, and gives its offset as an i32.
  Value reserve(Type element, Value count) {
    return toI32(shared.reserve(count * getByteSize(element)));
  }
  void limitWorkspace() const;
  void factorize(Value number) const;
  void writeValues(const Array &values, Value number, Value unit,
                   const std::optional<BlockTriangle::Reduced> &reduced) const;

  const TallSvd svd;
  /// Of what is bidiagonalised: A, or its triangle.
  const Value rows;
  const BlockPlan plan;
  const BlockTeam team;
  std::optional<BlockTriangle> triangle;
  const bool hasVectors;
  /// The solver works in `work`.
  const Type real, f64, work;
  const Value m, n;
  Arena shared;
  const ColumnSums sums;
  /// Offsets in shared memory. The solver's arrays all have the same size.
  Value entries, gammas, rowScalars, scratch, solver, solverBytes;
  std::array<Value, 2> sources;
  /// The solver's lanes for each value.
  Value lanes;

  SmallVector<BlockFactor, 2> factors;
  /// In the workspace, with a row for each matrix.
  std::array<View, 2> reflectors, vectors;
  /// As i32: of the reflectors, and of the solver's vectors with their sides.
  std::array<Value, 2> pitches, sideStrides;
  Value vectorPitch;
};

BlockSvd::BlockSvd(const TallSvd &given, BlockBidiagonalAttr strategy)
    : svd(hideOperands(given)), rows(strategy.getTriangle() ? svd.n : svd.m),
      plan(svd, rows, strategy), team(plan.threads, plan.blocks),
      hasVectors(!svd.factors.empty()), real(getRealType(plan.element)),
      f64(builder().getF64Type()),
      work(strategy.getTriangle() ? f64 : getWorkType(real)), m(toI32(rows)),
      n(toI32(svd.n)),
      // Without a cluster's code, ptxas takes the steps to be divergent.
      sums(plan, BlockTeam(plan.threads, make<OpaqueOp>(plan.blocks)),
           shared.reserve(ColumnSums::countBytes(
               plan.element, plan.lanes, plan.tileWarps, plan.blocks))) {
  if (strategy.getTriangle())
    triangle.emplace(svd, team);
  entries = reserve(f64, 2 * svd.n);
  gammas = reserve(plan.element, hasVectors ? 2 * svd.n : i64(0));
  rowScalars =
      reserve(plan.element, plan.tileWarps * warpSize / plan.lanes *
                                plan.tileRows * BlockMatrix::rowScalarCount);
  scratch = reserve(intType(64), toI64(team.warps));
  sources = {reserve(intType(32), rows), reserve(intType(32), svd.n)};
  // Divide and conquer takes an array for each fact of a column and two more.
  // Multisection takes one for its bound and, last, two for its squares.
  const int arrays = 1 + (hasVectors ? Secular::arrays + 2 : 3);
  solverBytes = toI32(roundUp(svd.n, 4) * getByteSize(work));
  solver = toI32(shared.reserve(toI64(solverBytes) * arrays));

  // More points in a digit of multisection are more work, so they only go to
  // threads that the matrix has no use for.
  const Value threads = plan.threads * plan.blocks;
  const Value idle = threads - plan.tileWarps * plan.blocks * warpSize;
  lanes = floorPowerOfTwo(
      clamp((hasVectors ? threads : idle + svd.n) / svd.n, 1, warpSize));
  if (!hasVectors)
    return;

  factors = {{plan, triangle ? triangle->getLeft() : svd.factors[0]},
             {plan, svd.factors[1]}};
  if (triangle)
    factors[0].isLong = i1(false);
  make<RequireOp>(~factors[0].isLong | (factors[0].output.sizes[2] <= svd.n));
  const std::array columns{BlockVectors::countLastColumns(svd.n),
                           BlockVectors::countSpareColumns(svd.n)};
  const Value height = roundUp(svd.n, 8);
  vectorPitch = toI32(height);
  for (const int i : {0, 1}) {
    const Value pitch = roundUp(i == 0 ? rows : svd.n, plan.tileRows);
    pitches[i] = toI32(pitch);
    reflectors[i] = Array::reserve(plan.element, {svd.batch, pitch * svd.n});
    sideStrides[i] = toI32(height * columns[i]);
    vectors[i] = Array::reserve(
        real, {svd.batch, 2 * height * columns[i] + BlockVectors::overrun});
  }
}

/// The triangle's padded arrays must not take a job past its documented limit.
void BlockSvd::limitWorkspace() const {
  constexpr int64_t timesInput = 8, besides = 15'000'000;
  Value bytes = triangle->getWorkspaceBytes();
  if (hasVectors)
    for (const View &array : llvm::concat<const View>(reflectors, vectors))
      bytes = bytes + getProduct(array.sizes) * getByteSize(array.element);
  make<RequireOp>(bytes - besides <=
                  getProduct(svd.a.sizes) *
                      (timesInput * getByteSize(plan.element)));
}

void BlockSvd::writeValues(
    const Array &values, Value number, Value unit,
    const std::optional<BlockTriangle::Reduced> &reduced) const {
  parallelWithLanes("values", {svd.n}, i64(1), [&](const Values &at) {
    Value value = values({0, at[0]});
    value = select(value < getNegligibleValue(work, svd.n), 0, value) *
            convert(unit, work);
    if (reduced)
      value = reduced->restore(value);
    svd.values.set({number, at[0]}, value);
    ifThen(eq(at[0], 0) & (number < svd.info.sizes[0]), [&] {
      svd.info.set({number},
                   select(eq(value, value), i32(Fine), i32(NotFinite)));
    });
  });
}

void BlockSvd::factorize(Value number) const {
  BlockMatrix matrix{plan,
                     team,
                     sums,
                     TilePlace(plan, team),
                     {},
                     getShared(entries),
                     getShared(gammas),
                     getShared(rowScalars)};
  for (const int i : {0, 1})
    matrix.sides[i] = {i == 0 ? m : n, getShared(sources[i]),
                       hasVectors ? reflectors[i].getElement(number) : Value(),
                       pitches[i]};
  // A block's shared memory exists only once it has started.
  team.sync();
  std::optional<BlockTriangle::Reduced> reduced;
  if (triangle)
    reduced = triangle->reduce(number);
  sums.clear();
  const LoadedMatrix loaded = loadMatrix(
      matrix, (triangle ? triangle->getSquares() : svd.a).pick(0, number),
      getShared(scratch));
  bidiagonalize(matrix, loaded.tile);
  team.sync();

  auto view = [](Type element, Value address, const Values &sizes) {
    Values strides(sizes.size(), i64(0));
    strides.back() = i64(1);
    return Array({element, address, sizes, strides});
  };
  int taken = 0;
  auto take = [&](Type element, const Values &sizes) {
    return view(element, getShared(solver + taken++ * solverBytes), sizes);
  };
  auto takeColumns = [&](Type element) {
    return take(element, {i64(1), svd.n});
  };
  const Array bidiagonal = view(f64, matrix.entries, {i64(1), 2 * svd.n});
  const Array values = takeColumns(work);
  if (!hasVectors) {
    multisect(bidiagonal, values, real, lanes,
              [&](const Values &sizes) { return take(work, sizes); });
    return writeValues(values, number, loaded.unit, reduced);
  }

  auto getVectors = [&](int i) -> BlockVectors {
    return {real, vectors[i].getElement(number), sideStrides[i], vectorPitch};
  };
  const Merges merges(real, bidiagonal, values, takeColumns,
                      {{i64(0), i64(0), svd.n, lanes}});
  mergeInBlock(merges, team, getVectors(0), getVectors(1), takeColumns);
  writeValues(values, number, loaded.unit, reduced);
  const Value unit = reduced ? reduced->unit : loaded.unit;
  writeFactors(matrix, getVectors(0), {factors[0], factors[1]}, number,
               eq(unit, unit));
  if (triangle)
    triangle->writeLeft(number, reduced->last);
}

void BlockSvd::emit() {
  if (triangle)
    limitWorkspace();
  eachBlock(
      triangle ? "block_qr_svd" : "block_svd", {svd.batch},
      triangle ? max(shared.getBytes(), triangle->getSharedBytes())
               : shared.getBytes(),
      [&](const Values &at) { factorize(at[0]); }, plan.threads, plan.blocks);
}

} // namespace

void gems::stage(const TallSvd &svd, BlockBidiagonalAttr strategy) {
  BlockSvd(svd, strategy).emit();
}
