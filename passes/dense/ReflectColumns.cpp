// The distribution of gems.reflect_columns. A group of threads keeps a few
// columns in registers while all reflectors pass by, the last one first.
//
// Slot 0 holds the bottom of a column, and the others follow upwards. A
// reflector is zero above its diagonal, so the later ones need fewer slots.
//
//   | scratch of the groups | two chunks of τ | two chunks of reflectors |
//
// One chunk arrives while the other is applied. In the end the columns take
// their place, on the way to memory.
#include "dialect/Elements.h"
#include "passes/dense/Dense.h"
#include "passes/dense/Groups.h"
#include "passes/emit/Launch.h"

using namespace mlir;
using namespace gems;

namespace {

constexpr int slots = 4;
/// The columns of a group.
constexpr int held = 4;
constexpr int mostThreads = 256, mostChunk = 32;

/// A group's columns: the cells of one after those of another.
using Columns = Values;

/// The operands for one factor.
struct Side {
  View reflectors, taus, inner, places, output;
  Value conjugate;
  /// The blocks for a matrix.
  Value parts;
  /// Whether the output's columns are dense, and by what to split an index.
  Value byColumns;
  Divider byRun;
};

Side getSide(ReflectColumnsOp op, int number) {
  const View output = View::of(op.getOutputs()[number]);
  return {View::of(op.getReflectors()[number]),
          View::of(op.getTaus()[number]),
          View::of(op.getInner()[number]),
          View::of(op.getPlaces()[number]),
          output,
          op.getConjugate()[number],
          {},
          abs(output.strides[1]) < abs(output.strides[2]),
          {}};
}

/// The threads for a column.
Value getGroupSize(const Side &side) {
  return Groups::getSize(
      ceilDiv(side.output.sizes[1], Cells(side.reflectors.element).size), slots,
      held);
}

class ColumnReflection {
public:
  /// Groups of `size` threads take the sides that are `wanted`.
  ColumnReflection(ReflectColumnsOp op, Value size, const Values &wanted);
  void emitLaunch();

private:
  /// Negative above the column.
  Value getCell(int slot) const {
    return height - (slot + 1) * groups->size + groups->member;
  }
  /// The address that cell 0 of a vector in shared memory has.
  Value getImage(Value number) const {
    return cells.locate(getShared(i32(imagesOffset)),
                        number * pitch + pitch - height);
  }
  Value getTau(Value number) const {
    return advance(getShared(i32(scratchBytes)), cells.element, number);
  }
  void pickSide(Value isFirst);
  Value countSlots(Value reflector) const;
  Columns embed(Value matrix, Value first) const;
  void fetchChunk(Value matrix, Value number) const;
  Columns reflect(Columns columns, Value place, int used) const;
  void write(Value matrix, Value first, ArrayRef<Value> column) const;

  std::array<Side, 2> sides;
  const View signs;
  const Cells cells;
  const int scratchBytes, imagesOffset;
  const Value n;
  std::optional<Groups> groups;
  /// The cells of a column's image, and the reflectors in a chunk.
  Value pitch, chunk, chunks;
  // On the device. `height` is the cells of a column.
  Side side;
  Value rows, columns, height;
};

ColumnReflection::ColumnReflection(ReflectColumnsOp op, Value size,
                                   const Values &wanted)
    : sides{getSide(op, 0), getSide(op, 1)}, signs(View::of(op.getSigns())),
      cells(sides[0].reflectors.element),
      scratchBytes(Groups::getScratchBytes(cells.element, held)),
      imagesOffset(scratchBytes + 2 * mostChunk * vectorBytes),
      n(toI32(signs.sizes[1])) {
  Values needed;
  for (const int number : {0, 1})
    needed.push_back(select(wanted[number],
                            ceilDiv(sides[number].output.sizes[2], held), 0));
  // While there are multiprocessors to spare, each scheduler gets one warp.
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value threads = select(signs.sizes[0] * (needed[0] + needed[1]) * size >
                                   processors * (mostThreads / 2),
                               i64(mostThreads), mostThreads / 2);
  const Value most = max(needed[0], needed[1]);
  groups.emplace(size, held, ceilDiv(most, ceilDiv(most, threads / size)),
                 threads);
  Value longest = i64(0);
  for (auto [one, count] : llvm::zip_equal(sides, needed)) {
    one.parts = ceilDiv(count, toI64(groups->count));
    one.byRun = Divider(
        select(one.byColumns, toI32(one.output.sizes[1]), groups->count));
    longest = max(longest, select(count > 0, one.output.sizes[1], 0));
  }
  pitch = toI32(roundUp(ceilDiv(longest, cells.size), size) | 1);
  chunk = clamp(groups->count, 4, mostChunk);
  chunks = ceilDiv(n, chunk);
}

void ColumnReflection::pickSide(Value isFirst) {
  auto pick = [&](auto part) {
    return select(isFirst, sides[0].*part, sides[1].*part);
  };
  side = {pick(&Side::reflectors),
          pick(&Side::taus),
          pick(&Side::inner),
          pick(&Side::places),
          pick(&Side::output),
          pick(&Side::conjugate),
          {},
          pick(&Side::byColumns),
          pick(&Side::byRun)};
  rows = toI32(side.output.sizes[1]);
  columns = toI32(side.output.sizes[2]);
  height = ceilDiv(rows, cells.size);
}

/// The slots that the reflectors from this one on are not zero in.
Value ColumnReflection::countSlots(Value reflector) const {
  const Value reach = height - reflector / cells.size;
  Value count = i32(1);
  for (const int slot : llvm::seq(1, slots))
    count = count + toI32(reach > slot * groups->size);
  return count;
}

Columns ColumnReflection::embed(Value matrix, Value first) const {
  Numbers all;
  for (const int number : llvm::seq(held)) {
    const Value j = first + number * groups->count + groups->group;
    const Value source = side.inner.getElement({matrix, i32(0), min(j, n - 1)});
    const Value sign =
        load(cells.real, signs.getElement({matrix, min(j, n - 1)}));
    const Value given = select(j < n, n, 0);
    for (const int index : llvm::seq(slots * cells.size)) {
      const Value i =
          getCell(index / cells.size) * cells.size + index % cells.size;
      const Value x = ifElse(
          (i >= 0) & (i < given),
          [&] {
            return Values{load(cells.real, advance(source, cells.real, i))};
          },
          {select(eq(i, j), constant(cells.real, 1), 0)})[0];
      all.push_back(Number::of(cells.element, sign * x));
    }
  }
  return cells.merge(all);
}

/// Also for number −1, which has no reflectors.
void ColumnReflection::fetchChunk(Value matrix, Value number) const {
  const Value first = number * chunk, start = (number & 1) * chunk;
  const Value count = select(number < 0, 0, min(n - first, chunk));
  const Value used = countSlots(max(first, 0));
  forEach({groups->group, count, groups->count}, [&](Value i) {
    const Value from = side.reflectors.getElement({matrix, i32(0), first + i});
    for (const int slot : llvm::seq(slots)) {
      const Value cell = getCell(slot),
                  to = cells.locate(getImage(start + i), cell);
      ifThen((slot < used) & (cell >= 0),
             [&] { fetch(cells.type, to, cells.locate(from, cell)); });
      ifThen((slot < used) & (cell < 0), [&] { store(cells.getZeros(), to); });
    }
  });
  ifThen(threadId() < count, [&] {
    fetch(cells.element, getTau(start + threadId()),
          side.taus.getElement({matrix, first + threadId()}));
  });
  make<CopyCommitOp>();
}

Columns ColumnReflection::reflect(Columns columns, Value place,
                                  int used) const {
  const Numbers v =
      cells.split(llvm::map_to_vector(llvm::seq(used), [&](int slot) {
        return cells.load(getImage(place), getCell(slot));
      }));
  const Number tau = cells.loadElement(getTau(place), 0);
  auto getColumn = [&](size_t number) {
    return cells.split(ArrayRef(columns).slice(number * slots, used));
  };
  const Number mine =
      -tau *
      groups->sumApart(llvm::map_to_vector(llvm::seq(held), [&](int number) {
        return dot(v, getColumn(number));
      }));
  for (const size_t number : llvm::seq(held)) {
    const Number weight = Number::fromParts(
        exchange(mine.getParts(), (laneId() & -held) | number));
    Numbers x = getColumn(number);
    for (auto [element, along] : llvm::zip_equal(x, v))
      element = fma(weight, along, element);
    llvm::copy(cells.merge(x), columns.begin() + number * slots);
  }
  return columns;
}

/// Writes one column of each group, from column `first` on.
void ColumnReflection::write(Value matrix, Value first,
                             ArrayRef<Value> column) const {
  make<BarrierOp>(Scope::Block);
  for (const int slot : llvm::seq(slots))
    ifThen(getCell(slot) >= 0, [&] {
      store(column[slot], cells.locate(getImage(groups->group), getCell(slot)));
    });
  make<BarrierOp>(Scope::Block);
  const Value count = select(first < columns, rows * groups->count, 0);
  const Value to = side.output.getElement({matrix, i32(0), first});
  forEach({threadId(), count, groups->threads, 4}, [&](Value index) {
    auto [slow, fast] = side.byRun(index);
    const Value i = select(side.byColumns, fast, slow),
                j = select(side.byColumns, slow, fast);
    const Number x = cells.loadElement(
        getImage(j), load(intType(32), advance(side.places.getElement(matrix),
                                               intType(32), i)));
    ifThen(first + j < columns, [&] {
      store(narrowForStore(x, side.output.element, side.conjugate),
            advance(to, side.output.element,
                    toI64(i) * side.output.strides[1] +
                        toI64(j) * side.output.strides[2]));
    });
  });
}

void ColumnReflection::emitLaunch() {
  const Value parts = sides[0].parts + sides[1].parts;
  const Value units = signs.sizes[0] * parts;
  const Value images = max(2 * chunk, groups->count);
  LaunchShape shape{limitBlocks(units),
                    toI64(groups->threads),
                    toI64(imagesOffset + images * pitch * vectorBytes),
                    mostThreads,
                    2,
                    "reflect_columns"};
  auto run = [&](Value unit) {
    const Values at = splitIndex(unit, {signs.sizes[0], parts});
    const Value matrix = at[0], isFirst = at[1] < sides[0].parts;
    const Value first = toI32(at[1] - select(isFirst, 0, sides[0].parts)) *
                        held * groups->count;
    pickSide(isFirst);
    fetchChunk(matrix, chunks - 1);
    const Columns all = forEach(
        {0, chunks}, embed(matrix, first), [&](Value done, Columns sofar) {
          const Value number = chunks - 1 - done;
          make<CopyWaitOp>(0);
          make<BarrierOp>(Scope::Block);
          fetchChunk(matrix, number - 1);
          const Value count = min(n - number * chunk, chunk);
          const Value last = (number & 1) * chunk + count - 1;
          for (const int used : llvm::seq_inclusive(1, slots))
            sofar = forEach(
                {0, select(eq(countSlots(number * chunk), used), count, 0)},
                sofar, [&](Value i, const Columns &before) {
                  return reflect(before, last - i, used);
                });
          return sofar;
        });
    for (const size_t number : llvm::seq(held))
      write(matrix, first + number * groups->count,
            ArrayRef(all).slice(number * slots, slots));
    make<BarrierOp>(Scope::Block);
  };
  launch(shape, [&] {
    groups->start(getShared(i32(0)), scratchBytes);
    forEach({toI64(blockId()), units, shape.blocks}, run);
  });
}

} // namespace

void gems::distributeStage(ReflectColumnsOp op) {
  const Side left = getSide(op, 0), right = getSide(op, 1);
  const Values sizes{getGroupSize(left), getGroupSize(right)};
  const Values exist{left.output.sizes[2] > 0, right.output.sizes[2] > 0};
  // Few matrices wait on latency, so there shorter columns go along in any
  // case.
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value areFew =
      left.output.sizes[0] * right.output.sizes[2] * sizes[0] <=
      processors * mostThreads;
  const Value together =
      exist[0] & (sizes[0] >= sizes[1]) & (areFew | eq(sizes[0], sizes[1]));
  forEach({0, i64(2)}, [&](Value turn) {
    const Value isFirst = eq(turn, 0);
    const Values wanted{isFirst & exist[0], eq(isFirst, together) & exist[1]};
    ifThen(wanted[0] | wanted[1], [&] {
      ColumnReflection(op, select(isFirst, sizes[0], sizes[1]), wanted)
          .emitLaunch();
    });
  });
}
