// The distribution with the matrix in registers: by thread, lanes or block.
//
// A thread holds a few columns, and of each a vector of rows. Columns move only
// between the lanes of a warp; rows may span warps, because only the partial
// sums of an inner product then cross them.
#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/svd/Svd.h"
#include "passes/svd/jacobi/Completion.h"
#include "passes/svd/jacobi/OnChip.h"
#include "passes/svd/jacobi/RegisterLayout.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace gems;

namespace {

using Pairs = SmallVector<std::pair<int64_t, int64_t>>;

/// A tensor is one value for each of the thread's columns.
class InRegisters : public Distribution {
public:
  InRegisters(EachMatrixOp loop, const RegisterLayout &layout);
  LogicalResult emitLaunch(int residentBlocks);

private:
  bool spansWarps() const { return layout.scope == Scope::Block; }
  void placeThread();
  Panel getPanel(Type held) const;
  TileCopy getCopy(Value slice, Value tensor) const;
  Value getColumn(int64_t slot) const { return slot * lanes + columnLane; }
  Value getLane(Value inColumns) const;
  Value getRow(int64_t slot, int64_t slots) const;
  Value makeColumn(int64_t slots, function_ref<Number(Value)> atRow) const;
  Values reduceOverColumns(const Values &values) const;
  void rotatePairs(SweepOp op, const Pairs &pairs, Value exchange,
                   Values &state);
  void writeColumns(StoreOp op, const Panel &target);

  Values emit(LoadOp op) override;
  Values emit(IdentityOp op) override;
  Values emit(SortOrderOp op) override;
  Values emit(AgreeOp op) override;
  void emit(StoreOp op) override;
  SmallVector<Values> emit(EachColumnOp op) override;
  SmallVector<Values> emit(SweepOp op) override;
  Values emitOnColumns(Operation *op, const Values &operands) override {
    return cloneOnVectors(op, operands);
  }
  LogicalResult emitFused(Operation *op) override {
    onChip->emit(op);
    return success();
  }
  Group getColumnGroup() override;

  const RegisterLayout layout;

  // From the host, as i32. A team is the warp or block that copies matrices
  // together.
  Value lanes, warps, teamMatrices;
  Divider byGroupLanes;
  PanelStrides strides;
  Arena shared;
  std::optional<OnChip> onChip;
  Values scratchOffsets;

  // This thread's place.
  MatrixPlace place;
  Value columnLane, rowLane, rowWarp;
  /// False for lanes past the last matrix of their warp. They keep step on
  /// zeros, and touch no memory.
  Value active;
  Value teamPanels;
  Panel panel;
};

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

Group InRegisters::getColumnGroup() {
  Group column = place.group;
  column.firstLane = laneId() - rowLane;
  column.lanes = i32(layout.rowLanes);
  return column;
}

Values InRegisters::reduceOverColumns(const Values &values) const {
  if (layout.mostLanes == 1)
    return values;
  Values largest;
  for (const Value value : values) {
    // A column's lanes agree, and a vote over adjacent lanes is one
    // instruction.
    const bool votes = value.getType().isInteger(1);
    const Value first = getLane(i32(0)) - (votes ? rowLane : i32(0));
    largest.push_back(
        make<ReduceOp>(value.getType(), Reduction::Max, value, first,
                       lanes * (votes ? layout.rowLanes : 1),
                       votes ? 1 : layout.rowLanes, Value(), ValueRange())
            .getResult(0));
  }
  return largest;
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

SmallVector<Values> InRegisters::emit(EachColumnOp op) {
  SmallVector<Values> arguments(layout.columns);
  for (const Value input : op.getInputs())
    for (auto [list, part] : llvm::zip_equal(arguments, getParts(input)))
      list.push_back(part);
  const SmallVector<Values> yielded = emitTogether(op.getRegion(), arguments);
  SmallVector<Values> results;
  for (const OpResult result : op.getResults()) {
    Values parts;
    for (const Values &column : yielded)
      parts.push_back(column[result.getResultNumber()]);
    if (!isa<TensorType>(result.getType()))
      parts = reduceOverColumns({std::accumulate(parts.begin() + 1, parts.end(),
                                                 parts[0], gems::maximum)});
    results.push_back(parts);
  }
  return results;
}

/// `state` holds the thread's columns of each input, then the scalar results.
void InRegisters::rotatePairs(SweepOp op, const Pairs &pairs, Value exchange,
                              Values &state) {
  const auto inputs = static_cast<int64_t>(op.getInputs().size());
  SmallVector<Values> arguments;
  for (auto [p, q] : pairs) {
    Values &list = arguments.emplace_back(1, exchange);
    for (const int64_t input : llvm::seq(inputs))
      list.append({state[input * layout.columns + p],
                   state[input * layout.columns + q]});
  }
  for (auto [pair, yielded] :
       llvm::zip_equal(pairs, emitTogether(op.getRegion(), arguments))) {
    for (const int64_t input : llvm::seq(inputs)) {
      state[input * layout.columns + pair.first] = yielded[2 * input];
      state[input * layout.columns + pair.second] = yielded[2 * input + 1];
    }
    for (auto [largest, value] :
         llvm::zip_equal(llvm::drop_begin(state, inputs * layout.columns),
                         llvm::drop_begin(yielded, 2 * inputs)))
      largest = maximum(largest, value);
  }
}

SmallVector<Values> InRegisters::emit(SweepOp op) {
  Values state;
  for (const Value input : op.getInputs())
    state.append(getParts(input));
  const size_t columnValues = state.size();
  for (const Value result : op.getResults().drop_front(op.getInputs().size()))
    state.push_back(getLeast(result.getType()));

  // A lane that has neighbours splits its columns into two halves. First come
  // the pairs within each half.
  const int64_t halves = layout.mostLanes > 1 ? 2 : 1;
  const int64_t half = layout.columns / halves;
  for (int64_t round = 0; half > 1 && round < ((half - 1) | 1); ++round) {
    Pairs pairs;
    for (const int64_t pair : llvm::seq((half + 1) / 2)) {
      auto [p, q] = getRoundRobinPair(i32(half), i32(round), i32(pair));
      for (int64_t from = 0; from < layout.columns; from += half)
        if (getConstant(q) < half)
          pairs.emplace_back(from + *getConstant(p), from + *getConstant(q));
    }
    rotatePairs(op, pairs, i1(false), state);
  }

  // Then the halves meet in a ring ordering (Zhou and Brent, 1997), which moves
  // only the second half on. In each step one lane exchanges its halves first.
  if (halves == 2) {
    const Value previous =
        getLane(select(eq(columnLane, 0), lanes, columnLane) - 1);
    state = forEach({0, 2 * lanes - 1}, state, [&](Value step, Values next) {
      for (const int64_t round : llvm::seq(half)) {
        Pairs pairs;
        for (const int64_t p : llvm::seq(half))
          pairs.emplace_back(p, half + (p + round) % half);
        rotatePairs(op, pairs,
                    round + 1 == half ? eq(columnLane, step / 2) : i1(false),
                    next);
      }
      for (const size_t index : llvm::seq(columnValues))
        if (static_cast<int64_t>(index) % layout.columns >= half)
          next[index] = make<ExchangeOp>(next[index], previous);
      return next;
    });
  }

  SmallVector<Values> results;
  for (size_t from = 0; from < columnValues; from += layout.columns)
    results.emplace_back(ArrayRef(state).slice(from, layout.columns));
  for (const Value value : ArrayRef(state).drop_front(columnValues))
    results.push_back(reduceOverColumns({value}));
  return results;
}

Values InRegisters::emit(SortOrderOp op) {
  const Values keys = getParts(op.getKeys());
  return forEach(
      {0, lanes}, Values(keys.size(), i32(0)), [&](Value lane, Values order) {
        for (const int64_t other : llvm::seq(layout.columns)) {
          const Value key = layout.mostLanes == 1
                                ? keys[other]
                                : make<ExchangeOp>(keys[other], getLane(lane));
          for (const int64_t mine : llvm::seq(layout.columns)) {
            const Value winsTie =
                other == mine ? lane < columnLane : i1(other < mine);
            order[mine] = order[mine] + toI32(select(winsTie, key >= keys[mine],
                                                     key > keys[mine]));
          }
        }
        return order;
      });
}

Values InRegisters::emit(AgreeOp op) {
  const Value wish = getScalar(op.getWish());
  if (layout.scope == Scope::Thread)
    return {wish};
  return {make<AnyOp>(wish & active)};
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

} // namespace

LogicalResult gems::distributeInRegisters(EachMatrixOp op,
                                          RegisterJacobiAttr strategy) {
  const FailureOr<RegisterLayout> layout = RegisterLayout::get(
      strategy, op.getShapeClass(), getElementTypeOrSelf(op.getBatches()[0]),
      [&] { return op.emitOpError("cannot take its strategy: "); });
  if (failed(layout))
    return failure();
  return InRegisters(op, *layout).emitLaunch(strategy.getResident());
}
