// The launch of the distribution in registers, and how matrices get there and
// back: by way of panels in shared memory, so that global accesses coalesce.
#include "passes/svd/jacobi/Registers.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/svd/Svd.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace gems;

InRegisters::InRegisters(EachMatrixOp loop, const RegisterLayout &layout)
    : Distribution(loop), layout(layout) {
  lanes = layout.leastLanes == layout.mostLanes
              ? i32(layout.mostLanes)
              : max(ceilDiv(toI32(columns), layout.columns), 1);
  warps = layout.fixedWarps
              ? i32(layout.warps)
              : max(max(ceilDiv(toI32(rows), layout.rows * layout.rowLanes),
                        ceilDiv(toI32(columns),
                                layout.rightRows * layout.rowLanes)),
                    1);
  const Value groupLanes = lanes * layout.rowLanes;
  byGroupLanes = Divider(groupLanes);
  place.teamSize = spansWarps() ? warps * warpSize : i32(warpSize);
  teamMatrices = spansWarps() ? i32(1) : warpSize / groupLanes;
  place.mostMatrices = toI64(teamMatrices);
  planSharedMemory();
}

/// Shared memory holds these parts, in this order:
///
///   | panels | scratch | scratch | fused arrays |
///
///   panels         one for each matrix of the block, which serves A and then
///                  each result: (`width` + 1) columns of `strides.column`
///   scratch        only where a matrix spans warps: a real for each column
///                  and warp, in each of the two buffers of gems.reduce
///   fused arrays   those that OnChip does not keep in registers
void InRegisters::planSharedMemory() {
  // Odd strides spread both rows and matrices over the banks. A panel has a
  // spare column for the completion.
  const Value rowWarps = spansWarps() ? warps : i32(1);
  strides.column =
      rowWarps * (std::max(layout.rows, layout.rightRows) * layout.rowLanes) |
      1;
  const Value panelSize = toI64(strides.column) * (width + 1) | 1;
  strides.matrix = toI32(panelSize);
  const int teams = spansWarps() ? 1 : layout.warps;
  shared.reserve(panelSize * toI64(teamMatrices) *
                 (teams * layout.elementBytes));
  if (spansWarps()) {
    const int64_t perWarp = warpSize / layout.rowLanes * layout.columns *
                            getByteSize(getRealType(element));
    scratchOffsets = {shared.reserve(toI64(warps) * perWarp),
                      shared.reserve(toI64(warps) * perWarp)};
  }
  onChip.emplace(
      loop, [&](Value slice) -> const View & { return getView(slice); },
      strides, teamMatrices, teams, shared);
}

LogicalResult InRegisters::emitLaunch(int residentBlocks) {
  const Value perBlock =
      toI64(teamMatrices) * (spansWarps() ? 1 : layout.warps);
  LogicalResult result = success();
  launch({ceilDiv(batch, perBlock), toI64(warps) * warpSize, shared.getBytes(),
          layout.warps * warpSize, residentBlocks},
         [&] {
           placeThread();
           result = emitBody();
         });
  return result;
}

void InRegisters::placeThread() {
  const Value warp = threadId() / warpSize;
  const Value groupLanes = lanes * layout.rowLanes;
  auto [inWarp, inGroup] = byGroupLanes(laneId());
  columnLane = inGroup / layout.rowLanes;
  rowLane = laneId() % layout.rowLanes;
  teamPanels = getShared(i32(0));
  if (spansWarps()) {
    place.team = Group::wholeBlock(
        warps, llvm::map_to_vector(scratchOffsets, getShared));
    place.group = place.team;
    place.teamNumber = i32(0);
    place.firstMatrix = toI64(blockId());
    place.matrixCount = i32(1);
    place.matrixInTeam = i32(0);
    rowWarp = warp;
  } else {
    place.team = Group::wholeWarp();
    place.group = {layout.scope == Scope::Thread ? Scope::Thread : Scope::Warp,
                   inGroup, groupLanes, laneId() - inGroup, groupLanes};
    place.teamNumber = warp;
    place.firstMatrix =
        (toI64(blockId()) * layout.warps + toI64(warp)) * toI64(teamMatrices);
    place.matrixCount =
        toI32(clamp(batch - place.firstMatrix, 0, toI64(teamMatrices)));
    place.matrixInTeam = inWarp;
    rowWarp = i32(0);
    teamPanels =
        advance(teamPanels, element, warp * teamMatrices * strides.matrix);
  }
  active = inWarp < place.matrixCount;
  place.hasMatrix = spansWarps() ? i1(true) : active;
  panel = getPanel(element);
  onChip->setPlace(place);
}

/// The panel of this thread's matrix, when the team's panels hold `held`.
Panel InRegisters::getPanel(Type held) const {
  return {held, advance(teamPanels, held, place.matrixInTeam * strides.matrix),
          strides.column};
}

/// The copies between the panels and the batch of `slice`, to or from `tensor`.
TileCopy InRegisters::getCopy(Value slice, Value tensor) const {
  auto type = cast<RankedTensorType>(tensor.getType());
  // A factor that is left out is never copied, so it may have any size here.
  View view = getView(slice);
  if (isSquare())
    view.sizes = {batch, rows, type.getRank() == 2 ? columns : i64(1)};
  return place.getCopy(view, type.getElementType(), strides);
}

/// The lane with this thread's rows, at place `inColumns` across the columns.
Value InRegisters::getLane(Value inColumns) const {
  return laneId() + (inColumns - columnLane) * layout.rowLanes;
}

Value InRegisters::getRow(int64_t slot, int64_t slots) const {
  return rowWarp * (slots * layout.rowLanes) + rowLane + slot * layout.rowLanes;
}

Value InRegisters::makeColumn(int64_t slots,
                              function_ref<Number(Value)> atRow) const {
  Values re, im;
  for (const int64_t slot : llvm::seq(slots)) {
    const Number x = atRow(getRow(slot, slots));
    re.push_back(x.re);
    im.push_back(x.im);
  }
  return Number{makeVector(re), im[0] ? makeVector(im) : Value()}.pack();
}

Values InRegisters::emit(LoadOp op) {
  Panel source = panel;
  source.data = select(active, panel.data, teamPanels);
  if (OnChip::holds(op.getSource()))
    source = onChip->getPanel(op.getSource());
  else
    getCopy(op.getSource(), op.getMatrix())
        .fetch(place.getTile(getView(op.getSource())), teamPanels);
  make<CopyCommitOp>();
  make<CopyWaitOp>(0);
  place.team.synchronize();
  // Padding is read from within the panel, and then replaced.
  Values loaded;
  for (const int64_t slot : llvm::seq(layout.columns)) {
    const Value present = active & (getColumn(slot) < toI32(columns));
    const Value column = select(present, getColumn(slot), 0);
    const Value length = select(present, toI32(rows), 0);
    loaded.push_back(makeColumn(layout.rows, [&](Value row) {
      return select(row < length, source.read(row, column),
                    Number::of(element, 0));
    }));
  }
  return loaded;
}

Values InRegisters::emit(IdentityOp) {
  return llvm::map_to_vector(llvm::seq(layout.columns), [&](int64_t slot) {
    const Value one =
        select(getColumn(slot) < toI32(columns), getColumn(slot), -1);
    return makeColumn(layout.rightRows, [&](Value row) {
      return Number::of(element, convert(eq(row, one), getRealType(element)));
    });
  });
}

/// Writes the thread's columns, or their scalars, to their sorted places.
void InRegisters::writeColumns(StoreOp op, const Panel &target) {
  for (auto [part, sorted] :
       llvm::zip_equal(getParts(op.getValue()), getParts(op.getOrder()))) {
    Number column = Number::unpack(part);
    if (column.im && op.getConjugate() && OnChip::holds(op.getDestination()))
      column = select(getScalar(op.getConjugate()), conj(column), column);
    auto vector = dyn_cast<VectorType>(column.re.getType());
    Value writes = sorted < toI32(columns);
    if (!vector)
      writes = writes & eq(rowLane | rowWarp, 0);
    ifThen(writes, [&, sorted = sorted] {
      if (!vector)
        return target.write(column, sorted, 0);
      for (const int64_t slot : llvm::seq(vector.getNumElements()))
        target.write(column.map([&](Value all) { return extract(all, slot); }),
                     getRow(slot, vector.getNumElements()), sorted);
    });
  }
}

void InRegisters::emit(StoreOp op) {
  const View &view = getView(op.getDestination());
  const Group &group = place.group;
  const bool staysOnChip = OnChip::holds(op.getDestination());
  if (OnChip::isUnread(op.getDestination()))
    return;
  if (!op.getOrder() && staysOnChip)
    return ifThen(active & eq(group.index, 0), [&] {
      store(getScalar(op.getValue()),
            onChip->getPanel(op.getDestination()).data);
    });
  if (!op.getOrder()) {
    const Value matrix = place.firstMatrix + toI64(place.matrixInTeam);
    return ifThen(active & eq(group.index, 0) & (matrix < view.sizes[0]), [&] {
      store(getScalar(op.getValue()), view.getElement(matrix));
    });
  }
  const Panel target = staysOnChip
                           ? onChip->getPanel(op.getDestination())
                           : getPanel(getElementTypeOrSelf(op.getValue()));
  // In a block the idle lanes help too, so they must learn about the matrix.
  auto getFact = [&](Value original) -> Value {
    const Value mine = getScalar(original);
    return spansWarps() ? make<ExchangeOp>(mine, i32(0)) : mine;
  };
  const Value valid = getFact(op.getValid());
  const Value wanted =
      toI32(isSquare() && op.getConjugate() ? columns : view.sizes[2]);
  ifThen(view.sizes[2] > 0, [&] {
    // Whoever last read the panels must be done.
    if (!staysOnChip)
      place.team.synchronize();
    ifThen(active & valid, [&] { writeColumns(op, target); });
    ifThen(place.hasMatrix & ~valid, [&] {
      const Number nan =
          Number::of(getElementTypeOrSelf(op.getValue()), 0)
              .map([](Value part) { return constant(part.getType(), NAN); });
      forEach({group.index, strides.column * wanted, group.size},
              [&](Value index) { target.write(nan, index, 0); });
    });
    if (op.getRank()) {
      group.synchronize();
      completeBasis(
          target, toI32(rows),
          select(place.hasMatrix & valid, getFact(op.getRank()), wanted),
          wanted, group);
    }
    if (staysOnChip)
      return;
    place.team.synchronize();
    const Value conjugate =
        op.getConjugate() ? getScalar(op.getConjugate()) : Value();
    getCopy(op.getDestination(), op.getValue())
        .write(teamPanels, place.getTile(view), conjugate);
  });
}

LogicalResult gems::distributeInRegisters(EachMatrixOp op,
                                          RegisterJacobiAttr strategy) {
  const FailureOr<RegisterLayout> layout = RegisterLayout::get(
      strategy, op.getShapeClass(), getElementTypeOrSelf(op.getBatches()[0]),
      [&] { return op.emitOpError("cannot take its strategy: "); });
  if (failed(layout))
    return failure();
  return InRegisters(op, *layout).emitLaunch(strategy.getResident());
}
