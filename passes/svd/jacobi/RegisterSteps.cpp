// The steps of Jacobi's method on columns in registers.
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/svd/jacobi/Registers.h"

#include <numeric>

using namespace mlir;
using namespace gems;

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
                       votes ? 1 : layout.rowLanes, /*warps=*/Value(),
                       /*scratch=*/ValueRange())
            .getResult(0));
  }
  return largest;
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
void InRegisters::rotatePairs(SweepOp op, const Pairs &pairs, Values &state) {
  const auto inputs = static_cast<int64_t>(op.getInputs().size());
  SmallVector<Values> arguments;
  for (auto [p, q] : pairs) {
    Values &list = arguments.emplace_back();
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

/// Between two scalars or two columns.
static Value choose(Value condition, Value a, Value b) {
  return select(condition, Number::unpack(a), Number::unpack(b)).pack();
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
    rotatePairs(op, pairs, state);
  }

  // Then the halves meet in a ring ordering (Zhou and Brent, 1997), which moves
  // only the second half on. In each step one lane exchanges its halves first.
  if (halves == 2) {
    const Value rests = op.getRests() ? getScalar(op.getRests()) : i1(false);
    const Value previous = getLane(select(
        rests, columnLane, select(eq(columnLane, 0), lanes, columnLane) - 1));
    const Value turn = select(rests, -1, columnLane);
    state = forEach({0, 2 * lanes - 1}, state, [&](Value step, Values next) {
      for (const int64_t round : llvm::seq(half)) {
        Pairs pairs;
        for (const int64_t p : llvm::seq(half))
          pairs.emplace_back(p, half + (p + round) % half);
        rotatePairs(op, pairs, next);
      }
      const Value exchanges = eq(turn, step / 2);
      for (const size_t index : llvm::seq(columnValues)) {
        if (static_cast<int64_t>(index) % layout.columns < half)
          continue;
        Value &stays = next[index - half], &goes = next[index];
        const Value sent = choose(exchanges, stays, goes);
        stays = choose(exchanges, goes, stays);
        goes = make<ExchangeOp>(sent, previous);
      }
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
