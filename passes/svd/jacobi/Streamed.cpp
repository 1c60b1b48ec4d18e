// The distribution with the matrix in the workspace, a block for each. It
// serves every size that no register class holds.
//
// Each part of a block's workspace is column-major, for a matrix of m×n:
//
//   W          m·n elements
//   V          n·n elements, if there are vectors
//   scalars    n for each tensor of norms, peaks, keys or places
//   sorted     a factor on its way out and a spare column, or else n values
//
// Shared memory holds only the two scratch buffers of gems.reduce.
#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/svd/Svd.h"
#include "passes/svd/jacobi/Completion.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace gems;

namespace {

/// Rows that a thread has in flight.
constexpr int rowsAtOnce = 4;
constexpr int blocksPerMultiprocessor = 2;

/// A tensor is its address and its column stride; inside a region, a column is
/// its address. Indices are i64.
class Streamed : public Distribution {
public:
  Streamed(EachMatrixOp loop, StreamedJacobiAttr strategy);
  LogicalResult emitLaunch();

private:
  Panel getPanel(Value tensor) const;
  /// Where a tensor that is not updated in place lies.
  Panel getStorage(Value result, Value length) const;
  void forEachElement(Value height, Value count,
                      function_ref<void(Value, Value)> body) const;
  Value readColumn(Value tensor, Value column);
  Values forEachTask(Value count, TypeRange results,
                     function_ref<Values(Value, Values)> body) const;
  void writeScalars(ArrayRef<std::pair<Value, Value>> scalars);

  Values emit(LoadOp op) override;
  Values emit(IdentityOp op) override;
  Values emit(SortOrderOp op) override;
  Values emit(AgreeOp op) override { return {getScalar(op.getWish())}; }
  void emit(StoreOp op) override;
  SmallVector<Values> emit(EachColumnOp op) override;
  SmallVector<Values> emit(SweepOp op) override;
  Values emitOnColumns(Operation *op, const Values &operands) override;
  Group getColumnGroup() override {
    return byWarp ? Group::wholeWarp() : block;
  }

  const bool byWarp;
  const int warps;
  /// Where each tensor that is not updated in place lies in a block's
  /// workspace.
  Arena workspace;
  llvm::DenseMap<Value, Value> offsets;
  Value sortedOffset;
  llvm::DenseMap<Value, Value> columnLengths;

  Group block;
  Value matrix, memory;
};

/// The values that stand for a tensor.
Values flattenPanel(const Panel &panel) {
  return {panel.data, panel.columnStride};
}

bool isMatrix(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && type.getRank() == 2;
}

Values getLeastScalars(TypeRange types, Value (*least)(Type)) {
  Values values;
  for (const Type type : types)
    if (!isa<TensorType>(type))
      values.push_back(least(type));
  return values;
}

Streamed::Streamed(EachMatrixOp loop, StreamedJacobiAttr strategy)
    : Distribution(loop), byWarp(strategy.getPairScope() == Scope::Warp),
      warps(strategy.getWarps()) {
  loop.walk([&](Operation *op) {
    if (!isa<LoadOp, IdentityOp, SortOrderOp, EachColumnOp>(op))
      return;
    for (const Value result : op->getResults()) {
      if (!isa<TensorType>(result.getType()) ||
          (isa<EachColumnOp>(op) && isMatrix(result)))
        continue;
      const Value length = isa<LoadOp>(op)       ? rows
                           : isa<IdentityOp>(op) ? columns
                                                 : i64(1);
      offsets[result] = workspace.reserve(
          length * columns * getByteSize(getElementTypeOrSelf(result)));
    }
  });
  const bool hasVectors = !loop.getOps<IdentityOp>().empty();
  sortedOffset = workspace.reserve((hasVectors ? rows * (width + 1) : columns) *
                                   getByteSize(element));
}

LogicalResult Streamed::emitLaunch() {
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value blocks = min(batch, processors * blocksPerMultiprocessor);
  const Value all = make<WorkspaceOp>(blocks * workspace.getBytes());
  // A reduction has at most two parts, of f64, from each warp.
  constexpr int bytesPerWarp = 2 * sizeof(double);
  const int scratchBytes = warps * bytesPerWarp;
  const int threads = warps * warpSize;
  LogicalResult result = success();
  launch({blocks, i64(threads), i64(int64_t{2} * scratchBytes), threads}, [&] {
    block = Group::wholeBlock(
        i32(warps), {getShared(i32(0)), getShared(i32(scratchBytes))});
    memory = advanceBytes(all, toI64(blockId()) * workspace.getBytes());
    forEach({toI64(blockId()), batch, blocks}, [&](Value index) {
      matrix = index;
      result = emitBody();
    });
  });
  return result;
}

Panel Streamed::getPanel(Value tensor) const {
  const Values parts = getParts(tensor);
  return {getElementTypeOrSelf(tensor), parts.front(), parts.back()};
}

Panel Streamed::getStorage(Value result, Value length) const {
  return {getElementTypeOrSelf(result),
          advanceBytes(memory, offsets.at(result)), length};
}

void Streamed::forEachElement(Value height, Value count,
                              function_ref<void(Value, Value)> body) const {
  forEach({toI64(block.index), height * count, toI64(block.size)},
          [&](Value index) { body(index % height, index / height); });
  block.synchronize();
}

Values Streamed::emit(LoadOp op) {
  const View &view = getView(op.getSource());
  const Panel panel = getStorage(op, rows);
  forEachElement(rows, columns, [&](Value row, Value column) {
    const Value x = load(view.element, view.getElement({matrix, row, column}));
    store(castElement(x, view.element, element), panel.getElement(row, column));
  });
  return flattenPanel(panel);
}

Values Streamed::emit(IdentityOp op) {
  const Panel panel = getStorage(op, columns);
  forEachElement(columns, columns, [&](Value row, Value column) {
    panel.write(
        Number::of(element, convert(eq(row, column), getRealType(element))),
        row, column);
  });
  return flattenPanel(panel);
}

Values Streamed::emit(SortOrderOp op) {
  const Panel keys = getPanel(op.getKeys());
  const Panel order = getStorage(op, i64(1));
  forEachElement(i64(1), columns, [&](Value, Value mine) {
    const Value key = keys.read(0, mine).re;
    const Values place =
        forEach({0, columns}, {i32(0)}, [&](Value other, Values sum) {
          const Value rival = keys.read(0, other).re;
          const Value winsTie = other < mine;
          return Values{sum[0] +
                        toI32(select(winsTie, rival >= key, rival > key))};
        });
    store(place[0], advance(order.data, order.element, mine));
  });
  return flattenPanel(order);
}

/// What a region is given for one column of a tensor.
Value Streamed::readColumn(Value tensor, Value column) {
  const Panel panel = getPanel(tensor);
  if (!isMatrix(tensor))
    return panel.read(0, column).pack();
  const Value start = panel.getElement(0, column);
  columnLengths[start] = panel.columnStride;
  return start;
}

/// Shares `count` tasks out among the groups that take a column.
Values Streamed::forEachTask(Value count, TypeRange results,
                             function_ref<Values(Value, Values)> body) const {
  const Values largest =
      forEach({byWarp ? toI64(block.index / warpSize) : i64(0), count,
               byWarp ? warps : 1},
              getLeastScalars(results, getLeast), body);
  block.synchronize();
  return largest;
}

/// Stores each value at its address, once the whole group has read the old
/// ones.
void Streamed::writeScalars(ArrayRef<std::pair<Value, Value>> scalars) {
  const Group group = getColumnGroup();
  group.synchronize();
  ifThen(eq(group.index, 0), [&] {
    for (auto [value, address] : scalars)
      store(value, address);
  });
}

SmallVector<Values> Streamed::emit(EachColumnOp op) {
  // A matrix result is the matrix input in the same place among the matrices.
  SmallVector<Values> results;
  auto matrices = llvm::make_filter_range(op.getInputs(), isMatrix).begin();
  for (const Value result : op.getResults())
    results.push_back(isMatrix(result) ? getParts(*matrices++)
                      : offsets.contains(result)
                          ? flattenPanel(getStorage(result, i64(1)))
                          : Values());
  const Values largest = forEachTask(
      columns, op.getResultTypes(), [&](Value column, Values largest) {
        const Values arguments =
            llvm::map_to_vector(op.getInputs(), [&](Value input) {
              return readColumn(input, column);
            });
        const Values yielded = emitTogether(op.getRegion(), arguments)[0];
        SmallVector<std::pair<Value, Value>> scalars;
        Value *next = largest.begin();
        for (auto [result, parts, value] :
             llvm::zip_equal(op.getResults(), results, yielded)) {
          if (parts.empty()) {
            *next = maximum(*next, value);
            ++next;
          } else if (!isMatrix(result)) {
            scalars.emplace_back(value,
                                 advance(parts[0], value.getType(), column));
          }
        }
        writeScalars(scalars);
        return largest;
      });
  const Value *next = largest.begin();
  for (Values &parts : results)
    if (parts.empty())
      parts = block.reduce(Reduction::Max, {*next++});
  return results;
}

SmallVector<Values> Streamed::emit(SweepOp op) {
  const size_t inputs = op.getInputs().size();
  auto merge = [](Values largest, ArrayRef<Value> values) {
    for (auto [old, value] : llvm::zip_equal(largest, values))
      old = maximum(old, value);
    return largest;
  };
  auto rotatePair = [&](Value p, Value q) {
    Values arguments;
    for (const Value input : op.getInputs())
      arguments.append({readColumn(input, p), readColumn(input, q)});
    const Values yielded = emitTogether(op.getRegion(), arguments)[0];
    SmallVector<std::pair<Value, Value>> scalars;
    for (auto [number, input] : llvm::enumerate(op.getInputs()))
      if (!isMatrix(input))
        scalars.append(
            {{yielded[2 * number], getPanel(input).getElement(0, p)},
             {yielded[2 * number + 1], getPanel(input).getElement(0, q)}});
    writeScalars(scalars);
    return Values(ArrayRef(yielded).drop_front(2 * inputs));
  };
  const Values largest = forEach(
      {0, (columns - 1) | 1}, getLeastScalars(op.getResultTypes(), getLeast),
      [&](Value round, const Values &before) {
        return merge(before,
                     forEachTask((columns + 1) / 2, op.getResultTypes(),
                                 [&](Value pair, const Values &sofar) {
                                   auto [p, q] =
                                       getRoundRobinPair(columns, round, pair);
                                   return ifElse(
                                       q < columns,
                                       [&, p = p, q = q] {
                                         return merge(sofar, rotatePair(p, q));
                                       },
                                       sofar);
                                 }));
      });
  SmallVector<Values> results;
  for (const Value input : op.getInputs())
    results.push_back(getParts(input));
  for (const Value value : largest)
    results.push_back(block.reduce(Reduction::Max, {value}));
  return results;
}

Values Streamed::emitOnColumns(Operation *op, const Values &operands) {
  const Group group = getColumnGroup();
  const Value length = columnLengths.at(operands[0]), step = toI64(group.size);
  const bool reduces = isa<MagnitudeOp, PairGramOp>(op);
  Values initial;
  if (reduces)
    initial = Number::of(op->getResult(0).getType(), 0).getParts();
  const Values share = forEach(
      {toI64(group.index), length, step * rowsAtOnce}, initial,
      [&](Value first, Values share) {
        const Values rowsHere =
            llvm::map_to_vector(llvm::seq(rowsAtOnce),
                                [&](int slot) { return first + slot * step; });
        Values vectors = operands;
        for (Value &operand : vectors) {
          if (!columnLengths.contains(operand))
            continue;
          const Panel column{element, operand, length};
          SmallVector<Values> parts(isa<ComplexType>(element) ? 2 : 1);
          for (const Value row : rowsHere) {
            const Number x = select(
                row < length, column.read(select(row < length, row, first), 0),
                Number::of(element, 0));
            for (auto [list, part] : llvm::zip_equal(parts, x.getParts()))
              list.push_back(part);
          }
          Values slots;
          for (const Values &list : parts)
            slots.push_back(makeVector(list));
          operand = Number::fromParts(slots).pack();
        }
        const Values results = cloneOnVectors(op, vectors);
        if (isa<MagnitudeOp>(op))
          return Values{maximum(share[0], results[0])};
        if (reduces)
          return (Number::fromParts(share) + Number::unpack(results[0]))
              .getParts();
        for (const int slot : llvm::seq(rowsAtOnce))
          ifThen(rowsHere[slot] < length, [&] {
            for (auto [result, start] : llvm::zip_first(results, operands))
              Panel{element, start, length}.write(
                  Number::unpack(result).map(
                      [&](Value all) { return extract(all, slot); }),
                  rowsHere[slot], 0);
          });
        return share;
      });
  if (reduces)
    return {Number::fromParts(share).pack()};
  return Values(ArrayRef(operands).take_front(op->getNumResults()));
}

void Streamed::emit(StoreOp op) {
  const View &view = getView(op.getDestination());
  if (!op.getOrder())
    return ifThen(eq(block.index, 0) & (matrix < view.sizes[0]), [&] {
      store(getScalar(op.getValue()), view.getElement(matrix));
    });
  const Panel source = getPanel(op.getValue()), order = getPanel(op.getOrder());
  const Value height = source.columnStride, wanted = view.sizes[2];
  const Panel sorted{source.element, advanceBytes(memory, sortedOffset),
                     height};
  const Value valid = getScalar(op.getValid());
  ifThen(wanted > 0, [&] {
    forEachElement(height, columns, [&](Value row, Value column) {
      sorted.write(source.read(row, column), row,
                   toI64(order.read(0, column).re));
    });
    if (op.getRank())
      completeBasis(
          sorted, height,
          select(valid, max(toI64(getScalar(op.getRank())), 0), wanted), wanted,
          block);
    const Value conjugate =
        op.getConjugate() ? getScalar(op.getConjugate()) : Value();
    // Scalars lie as one column in both places.
    const Panel result{sorted.element, sorted.data, view.sizes[1]};
    forEachElement(view.sizes[1], wanted, [&](Value row, Value column) {
      const Number x = result.read(row, column).map([&](Value part) {
        return select(valid, part, NAN);
      });
      store(narrowForStore(x, view.element, conjugate),
            view.getElement({matrix, row, column}));
    });
  });
}

} // namespace

LogicalResult gems::distributeStreamed(EachMatrixOp op,
                                       StreamedJacobiAttr strategy) {
  return Streamed(op, strategy).emitLaunch();
}
