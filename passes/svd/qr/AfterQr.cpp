// The distribution of qr_jacobi, which has three phases:
//
//   reduce   all warps   A to shared memory, and its triangle
//   sweep    one warp    the triangles in registers, which gives S and V
//   left     all warps   U from A and V, in the place of A
//
// They are one kernel, or with `split` a kernel each. Then A is read twice, but
// it holds no place on the chip while its triangle is swept.
#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/svd/Svd.h"
#include "passes/svd/jacobi/Range.h"
#include "passes/svd/jacobi/Registers.h"
#include "passes/svd/qr/GramSchmidt.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

namespace {
/// What passes between the phases, for some matrices in a row.
struct Triangles {
  /// It serves Rᴴ, then S and then V.
  Panel getPanel(Value matrix) const {
    return {element, advance(panels, element, matrix * strides.matrix),
            strides.column};
  }
  /// That of the largest part of any element of A.
  Value getExponentSlot(Value matrix) const {
    return advance(exponents, intType(32), matrix);
  }
  Equilibrium getRange(Value matrix) const {
    return {load(intType(32), getExponentSlot(matrix)),
            FloatFormat(getRealType(element))};
  }

  Type element;
  PanelStrides strides;
  Value panels, exponents;
};

class AfterQr : public InRegisters {
public:
  AfterQr(EachMatrixOp loop, const QrLayout &layout);
  LogicalResult emitJoined();
  LogicalResult emitSplit();

private:
  void launchTiles(StringRef name, Value matrices, Value sharedBytes,
                   function_ref<void(Tiles &)> body) const;
  Triangles getOnChip() const;
  /// Those from a matrix of the batch on, in the workspace.
  Triangles getStored(Value from) const;
  void reduce(Tiles &tiles, const Triangles &to) const;
  void findLeftVectors(Tiles &tiles, const Triangles &from) const;
  LogicalResult emitOther(Operation *op) override;
  Value wantsU() const { return getView(last.getU()).sizes[2] > 0; }

  mutable TriangularizeOp first;
  /// Null without vectors.
  mutable StoreFactorsOp last;
  std::optional<TilePlan> plan;
  Value triangleBytes, panelsOffset, exponentsOffset;
  Value storedPanels, storedExponents;
  /// Those that the sweeps start from.
  Triangles swept;
};
} // namespace

/// Shared memory holds what TilePlan reserves, and then the block's triangles.
AfterQr::AfterQr(EachMatrixOp loop, const QrLayout &layout)
    : InRegisters(loop, layout.sweeps),
      first(*loop.getOps<TriangularizeOp>().begin()) {
  Value widest = columns;
  for (auto op : loop.getOps<StoreFactorsOp>())
    last = op;
  if (last && !isSquare())
    widest = max(widest, getView(last.getU()).sizes[2]);
  // Odd strides spread rows and matrices over the banks. A panel has a spare
  // column for the completion.
  strides.column = i32(layout.sweeps.rows * layout.sweeps.rowLanes | 1);
  const Value size = toI64(strides.column) * (columns + 1) | 1;
  strides.matrix = toI32(size);
  triangleBytes = size * getByteSize(element);
  plan.emplace(layout, element, batch, rows, columns, widest,
               layout.isSplit ? Value() : teamMatrices, triangleBytes);
  plan->reserve(shared);
  exponentsOffset = shared.reserve(plan->wideMatrices * sizeof(int32_t));
  panelsOffset = shared.reserve(plan->wideMatrices * triangleBytes);
  // The sweeps see only the triangle.
  rows = columns;
}

Triangles AfterQr::getOnChip() const {
  return {element, strides, getShared(panelsOffset),
          getShared(exponentsOffset)};
}

Triangles AfterQr::getStored(Value from) const {
  return {element, strides, advanceBytes(storedPanels, from * triangleBytes),
          advance(storedExponents, intType(32), from)};
}

/// The largest biased exponent of any part. Integers compare faster than f64.
static Value findTopExponent(Number column) {
  const auto type = cast<VectorType>(column.re.getType());
  const FloatFormat format(type.getElementType());
  if (format.type.isF32())
    return format.getExponent(make<MagnitudeOp>(format.type, column.pack()));
  Value top = i32(0);
  for (const Value part : column.getParts())
    for (const int64_t row : llvm::seq(type.getNumElements()))
      top = max(top, format.getExponent(extract(part, row)));
  return top;
}

void AfterQr::reduce(Tiles &tiles, const Triangles &to) const {
  const FloatFormat format(getRealType(element));
  tiles.eachRound([&] {
    Tile tile = tiles.readTile();
    Value top = i32(0);
    for (const Number column : tile)
      top = max(top, findTopExponent(column));
    const Value exponent = tiles.reduceRows(
        Reduction::Max, tiles.reduceColumns(Reduction::Max, {top}))[0];
    ifThen(tiles.hasMatrix & eq(tiles.rowThread | tiles.columnLane, 0),
           [&] { store(exponent, to.getExponentSlot(tiles.matrix)); });
    const Value factor = Equilibrium(exponent, format).factor;
    for (const int64_t slot : llvm::seq(plan->layout.tileColumns))
      tile[slot] = select(tiles.hasColumn(slot), factor, 0) * tile[slot];
    findTriangle(tiles, tile, to.getPanel(tiles.matrix));
  });
}

LogicalResult AfterQr::emitOther(Operation *any) {
  if (auto op = dyn_cast<TriangularizeOp>(any)) {
    const Value matrix = select(active, place.matrixInTeam, 0);
    const Equilibrium range = swept.getRange(matrix);
    bind(op->getResults(),
         {readColumns(swept.getPanel(matrix), /*isLower=*/true),
          {range.unit},
          {range.finite}});
    return success();
  }
  auto op = dyn_cast<StoreFactorsOp>(any);
  if (!op)
    return InRegisters::emitOther(any);
  // Rounding errors fill the triangle of most rank-deficient matrices.
  const Sorted vectors{op.getVectors(), op.getOrder(), op.getRank(),
                       op.getValid(), /*isMostlyWhole=*/true};
  const View &u = getView(op.getU()), &v = getView(op.getV());
  ifThen((u.sizes[2] | v.sizes[2]) > 0, [&] {
    place.team.synchronize();
    fillPanel(vectors, panel, toI32(columns), /*conjugate=*/Value());
  });
  ifThen(v.sizes[2] > 0,
         [&] { copyOut(op.getVectors(), op.getV(), op.getConjugateV()); });
  return success();
}

/// The V of a matrix that is not valid is NaN, and so is all that follows.
void AfterQr::findLeftVectors(Tiles &tiles, const Triangles &from) const {
  const QrLayout &layout = plan->layout;
  tiles.eachRound([&] {
    const Panel v = from.getPanel(tiles.matrix);
    const Value factor = from.getRange(tiles.matrix).factor;
    const SmallVector<Tiles::Row> mine = tiles.getRows();
    const Number zeros = makeColumn(
        layout.tileRows, [&](int64_t) { return Number::of(element, 0); });
    const Values product =
        forEach({0, plan->columns}, joinParts(Tile(layout.tileColumns, zeros)),
                [&](Value inner, const Values &state) {
                  Tile sums = splitParts(state, zeros);
                  const Number column = tiles.readColumn(mine, inner);
                  for (const int64_t slot : llvm::seq(layout.tileColumns))
                    sums[slot] =
                        fma(select(tiles.hasColumn(slot), factor, 0) *
                                v.read(inner, tiles.getColumnOrFirst(slot)),
                            column, sums[slot]);
                  return joinParts(sums);
                });
    writeOrthonormal(tiles, splitParts(product, zeros), last.getCondition());
    tiles.complete();
  });
  tiles.write(getView(last.getU()), last.getConjugateU());
}

void AfterQr::launchTiles(StringRef name, Value matrices, Value sharedBytes,
                          function_ref<void(Tiles &)> body) const {
  launch({ceilDiv(matrices, plan->wideMatrices), toI64(plan->threads),
          sharedBytes, plan->layout.warps * warpSize, plan->layout.resident,
          name},
         [&] {
           Tiles tiles(*plan);
           body(tiles);
         });
}

LogicalResult AfterQr::emitJoined() {
  place.mostMatrices = plan->wideMatrices;
  LogicalResult result = success();
  launchTiles("", batch, shared.getBytes(), [&](Tiles &tiles) {
    swept = getOnChip();
    tiles.fetch(getView(first.getSource()));
    reduce(tiles, swept);
    make<BarrierOp>(Scope::Block);
    // Blocks choose different warps, which then have different schedulers.
    const Value chosen = ((blockId() * 0x61c88647) >> 16) * plan->warps >> 16;
    ifThen(eq(threadId() / warpSize, chosen), [&] {
      placeInWarp(tiles.firstMatrix, tiles.matrixCount, swept.panels);
      result = emitBody();
    });
    if (last)
      ifThen(wantsU(), [&] {
        make<BarrierOp>(Scope::Block);
        findLeftVectors(tiles, swept);
      });
  });
  return result;
}

/// Triangles are laid out alike in both memories, so they move as one run.
static void eachInRun(Type type, Value count, Value threads, Value to,
                      Value from, function_ref<void(Type, Value, Value)> move) {
  forEach({threadId(), count, threads}, [&](Value index) {
    move(type, advance(to, type, index), advance(from, type, index));
  });
}

LogicalResult AfterQr::emitSplit() {
  storedPanels = make<WorkspaceOp>(batch * triangleBytes);
  storedExponents = make<WorkspaceOp>(batch * sizeof(int32_t));
  const View &a = getView(first.getSource());
  launchTiles("reduce", batch, exponentsOffset, [&](Tiles &tiles) {
    tiles.fetch(a);
    reduce(tiles, getStored(tiles.firstMatrix));
  });

  const Value inWarp = place.mostMatrices;
  LogicalResult result = success();
  launch({ceilDiv(batch, inWarp), i64(warpSize), inWarp * triangleBytes,
          warpSize, 1, "sweep"},
         [&] {
           const Value start = toI64(blockId()) * inWarp;
           const Value count = toI32(min(batch - start, inWarp));
           swept = getStored(start);
           placeInWarp(start, count, getShared(i32(0)));
           result = emitBody();
           if (last)
             ifThen(wantsU(), [&] {
               place.team.synchronize();
               eachInRun(element, count * strides.matrix, i32(warpSize),
                         swept.panels, getShared(i32(0)),
                         [](Type type, Value to, Value from) {
                           store(load(type, from), to);
                         });
             });
         });
  if (!last)
    return result;
  launchTiles("left", select(wantsU(), batch, 0), shared.getBytes(),
              [&](Tiles &tiles) {
                const Triangles stored = getStored(tiles.firstMatrix),
                                mine = getOnChip();
                eachInRun(element, tiles.matrixCount * strides.matrix,
                          plan->threads, mine.panels, stored.panels, fetch);
                eachInRun(intType(32), tiles.matrixCount, plan->threads,
                          mine.exponents, stored.exponents, fetch);
                tiles.fetch(a);
                findLeftVectors(tiles, mine);
              });
  return result;
}

LogicalResult gems::distributeAfterQr(EachMatrixOp op, QrJacobiAttr strategy) {
  const FailureOr<QrLayout> layout = QrLayout::get(
      strategy, op.getShapeClass(), getElementTypeOrSelf(op.getBatches()[0]),
      [&] { return op.emitOpError("cannot take its strategy: "); });
  if (failed(layout))
    return failure();
  if (!llvm::hasSingleElement(op.getOps<TriangularizeOp>()) ||
      !op.getOps<LoadOp>().empty() || !op.getOps<memref::AllocaOp>().empty())
    return op.emitOpError(
        "needs one gems.triangularize, and no other input, for its strategy");
  // The threads that find U have only what the host gives them.
  for (auto last : op.getOps<StoreFactorsOp>())
    for (Value scalar : Values{last.getCondition(), last.getConjugateU()})
      if (scalar.getParentBlock() == op.getBody()) {
        if (!matchPattern(scalar, m_Constant()))
          return last.emitOpError("needs its condition and its first "
                                  "conjugate flag from host code");
        scalar.getDefiningOp()->moveBefore(op);
      }
  // The batches are A, and then U if they have vectors.
  if (const ValueRange batches = op.getBatches(); batches.size() > 3)
    make<RequireOp>((getSize(batches[0], 1) <= QrLayout::mostRowsOfAnyJob) |
                    (getSize(batches[1], 2) <
                     getSize(batches[0], 2) + QrLayout::slowExtra));
  AfterQr distribution(op, *layout);
  return layout->isSplit ? distribution.emitSplit() : distribution.emitJoined();
}
