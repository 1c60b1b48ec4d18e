// The distribution of gems.bidiagonalize: one kernel, in which a team of blocks
// shares out the rows of a matrix and keeps what it can in shared memory.
//
// Step k finds a left and a right reflector in two passes over the rows.
//  1. Each row takes the last step's update, −u · y − x · r, and adds itself
//     times the conjugate of its element k to z. The team adds up z.
//  2. z and the head row k give the left reflector, what it takes from a row
//     for each unit of u (y), and what it leaves of the head row (r).
//  3. r gives the right reflector, and a row's product with r gives its x.
// Columns and rows serve as reflectors as they stand, so no pass waits for a
// norm.
#include "dialect/Elements.h"
#include "passes/dense/Reflector.h"
#include "passes/emit/Launch.h"
#include "passes/svd/Stages.h"
#include "passes/svd/bidiagonal/Team.h"

using namespace mlir;
using namespace gems;

namespace {

/// While rows overflow shared memory, it is filled anew after so many steps.
constexpr int stepsPerFill = 128;

/// The cells of shared memory that a lane loads at once.
constexpr int sharedLoads = 2;

/// The numbers in 16 bytes of a row.
using Cell = SmallVector<Number>;

/// What one thread leaves in shared memory for the others, a cell each.
enum Note : uint8_t { PivotSums, PivotHeads, LeftScale, NextR, NextY, Sums };
/// The bytes of shared memory before the vectors. All of it holds:
///
///   | a cell for each note | `Sums` | y | r | the rows' scalars | cached rows
///   |
///
/// `Sums` is |r|² and the parts of rᴴ · y, for each warp. y, r and the scalars
/// lie in the workspace if they would take too much.
int getNoteBytes(int warps) {
  constexpr int sumBytes = 3 * sizeof(double);
  return Sums * vectorBytes + static_cast<int>(llvm::alignTo(
                                  warps * int64_t{sumBytes}, vectorBytes));
}

/// What a block keeps for a row: the last update, and its element k.
enum RowScalar : uint8_t { U, X, Lead };

class Bidiagonalization {
public:
  Bidiagonalization(BidiagonalizeOp op, const TeamPlan &plan, bool onChip);
  void emitLaunch();

private:
  VectorType getCellType() const {
    return VectorType::get({vectorBytes / getByteSize(real)}, real);
  }
  Value atCell(Value row, Value cell) const {
    return advance(row, getCellType(), cell);
  }
  Number loadOne(Value row, Operand index) const {
    return Number::unpack(load(element, advance(row, element, index)));
  }
  void storeOne(Number x, Value row, Operand index) const {
    store(x.pack(), advance(row, element, index));
  }
  Value loadCell(Value row, Value cell) const {
    return load(getCellType(), atCell(row, cell));
  }
  Cell split(Value parts) const;
  static Value merge(const Cell &cell);
  static Value getNote(Note note) { return getShared(i32(note * vectorBytes)); }
  Value getScalars(Value own) const {
    return advance(scalars, element, own * TeamPlan::rowScalars);
  }
  /// By way of a cell, so that one load serves several.
  Number loadScalar(Value own, RowScalar which) const {
    return split(
        loadCell(getScalars(own), i32(which / perCell)))[which % perCell];
  }

  void keep(Value k, Value cell, Value sum, Value head) const;
  void updateRows(Value k) const;
  Values reflectLeft(Value k) const;
  void keepReflector(const Reflector &reflector, Value number) const;
  void writeVectors(Value k, const Reflector &reflector) const;
  Number multiplyRow(Value row, Steps cellsOfLane) const;
  void reflectRight(Value k, const Values &sums) const;
  void reduceMatrix(Value rank);

  BidiagonalAttr strategy;
  const TeamPlan &plan;
  const View left, right, entries, taus;
  const Type element, real;
  const int perCell, warps, threads, noteBytes;
  /// Whether the vectors and the rows' scalars lie in shared memory.
  const bool onChip;
  const Value m, n, cells, members;
  const Divider byMembers;
  Value cacheBytes, fillSteps, workspace;
  TeamSum team;
  // On the device. Until step 2 makes them y and r, the vectors hold z and the
  // head row.
  Value matrix, ys, rs, scalars;
  std::optional<OwnRows> rows;
};

Bidiagonalization::Bidiagonalization(BidiagonalizeOp op, const TeamPlan &plan,
                                     bool onChip)
    : strategy(op.getStrategy()), plan(plan), left(View::of(op.getLeft())),
      right(View::of(op.getRight())), entries(View::of(op.getEntries())),
      taus(View::of(op.getTaus())), element(left.element),
      real(getRealType(element)),
      perCell(static_cast<int>(vectorBytes / getByteSize(element))),
      warps(strategy.getWarps()), threads(warps * warpSize),
      noteBytes(getNoteBytes(warps)), onChip(onChip), m(toI32(left.sizes[1])),
      n(toI32(left.sizes[2])), cells(toI32(plan.cells)),
      members(toI32(plan.members)), byMembers(plan.members),
      team(plan, left.sizes[0], real, warps) {
  const Value wanted = plan.rows * (plan.cells | 1) * vectorBytes;
  cacheBytes = min(wanted, plan.budget - (onChip ? plan.scratchBytes : i64(0)));
  fillSteps = select(cacheBytes < wanted, stepsPerFill, n);
  if (!onChip)
    workspace = make<WorkspaceOp>(plan.mostBlocks * plan.scratchBytes);
}

Cell Bidiagonalization::split(Value parts) const {
  const bool isComplex = element != real;
  return llvm::map_to_vector(llvm::seq(perCell), [&](int64_t i) {
    return isComplex ? Number{extract(parts, 2 * i), extract(parts, 2 * i + 1)}
                     : Number{extract(parts, i), {}};
  });
}

Value Bidiagonalization::merge(const Cell &cell) {
  Values parts;
  for (const Number &number : cell)
    parts.append(number.getParts());
  return makeVector(parts);
}

void Bidiagonalization::keep(Value k, Value cell, Value sum, Value head) const {
  store(sum, atCell(ys, cell));
  store(head, atCell(rs, cell));
  ifThen(eq(cell, k / perCell), [&] {
    store(sum, getNote(PivotSums));
    store(head, getNote(PivotHeads));
  });
}

/// Step 1. A thread takes a cell of many rows.
void Bidiagonalization::updateRows(Value k) const {
  const Value first = k / perCell, count = rows->getCount();
  const Value head = rows->findFrom(k), owns = eq(rows->getRow(head), k);
  const Value below = head + toI32(owns);
  const Value rowBits =
      clamp(min(floorLog2(i32(threads)) - floorLog2(2 * (cells - first) - 1),
                floorLog2(max(count - below - 1, 1) * 2 / sharedLoads | 1)),
            0, 5);
  const Value widthBits = 5 - rowBits, width = 1 << widthBits;
  const Value rowLane = laneId() >> widthBits;
  const Value zeros = constant(getCellType(), 0);

  forEach(
      {first + threadId() / warpSize * width, cells, warps * width},
      [&](Value start) {
        const Value place = start + (laneId() & (width - 1));
        const Value inside = place < cells, cell = min(place, cells - 1);
        const Cell y = split(loadCell(ys, cell)), r = split(loadCell(rs, cell));
        auto update = [&](Value parts, Value own) {
          const Number u = -loadScalar(own, U), x = -loadScalar(own, X);
          Cell a = split(parts);
          for (const int i : llvm::seq(perCell))
            a[i] = fma(x, r[i], fma(u, y[i], a[i]));
          return a;
        };
        auto sweep = [&](Value sum, Value from, Value to, int loads,
                         function_ref<Value(Value)> locate) {
          const Steps steps{from + rowLane, select(inside, to, 0),
                            loads << rowBits};
          // Kahan's sum: over rows that are alike, a plain one would drift.
          return forEach(
              steps, {sum, zeros}, [&](Value own, const Values &sofar) {
                Cell z = split(sofar[1]);
                Values numbers, updated;
                for (const int next : llvm::seq(loads)) {
                  const Value wanted = own + (next << rowBits),
                              exists = wanted < to;
                  const Value number = select(exists, wanted, own);
                  const Cell a = update(loadCell(locate(number), cell), number);
                  const Number lead =
                      select(exists, conj(loadScalar(number, Lead)),
                             Number::of(element, 0));
                  for (const int i : llvm::seq(perCell))
                    z[i] = fma(lead, a[i], z[i]);
                  numbers.push_back(number);
                  updated.push_back(merge(a));
                }
                // After all the loads, which could not pass a store.
                for (const int next : llvm::seq(loads))
                  ifThen(own + (next << rowBits) < to, [&] {
                    store(updated[next], atCell(locate(numbers[next]), cell));
                  });
                const Value terms = merge(z), total = sofar[0] + terms;
                return Values{total, terms - (total - sofar[0])};
              })[0];
        };
        Value sum = sweep(zeros, below, rows->getCached(), strategy.getLoads(),
                          [&](Value own) { return rows->inGlobal(own); });
        sum = sweep(sum, max(below, rows->getCached()), count, sharedLoads,
                    [&](Value own) { return rows->inShared(own); });
        sum = reduceLanes(Reduction::Sum, {sum}, -width)[0];
        make<BarrierOp>(Scope::Warp);
        ifThen(inside & eq(rowLane, 0), [&] {
          ifThen(members > 1, [&] { team.sendTerm(k, cell, sum); });
          ifThen(owns, [&] {
            const Value row = merge(
                update(rows->withRow(head, getCellType(),
                                     [&](Value from) {
                                       return Values{loadCell(from, cell)};
                                     })[0],
                       head));
            ifThen(
                members > 1, [&] { team.sendHead(k, cell, row); },
                [&] { keep(k, cell, sum, row); });
          });
        });
      });
  ifThen(members > 1, [&] {
    team.receive(k, k / perCell, [&](Value cell, Value sum, Value row) {
      keep(k, cell, sum, row);
    });
  });
  make<BarrierOp>(Scope::Block);
}

void Bidiagonalization::keepReflector(const Reflector &reflector,
                                      Value number) const {
  store(convert(reflector.beta, entries.element),
        entries.getElement({matrix, number}));
  store(reflector.tau.pack(), taus.getElement({matrix, number}));
}

/// Step 2. Leaves y and r zero up to element k + 1. Returns |r|², then rᴴ · y.
Values Bidiagonalization::reflectLeft(Value k) const {
  const Number zero = Number::of(element, 0);
  const Value first = k / perCell, warp = threadId() / warpSize;
  const Values nothing = concat(zero.re, zero.getParts());
  auto getSlot = [&](Value owner, size_t word) {
    return advance(getNote(Sums), real, owner + word * warps);
  };
  const Value busyWarps = min(ceilDiv(cells - first, warpSize), warps);
  ifThen(warp < busyWarps, [&] {
    const Reflector reflector(loadOne(getNote(PivotHeads), k % perCell),
                              loadOne(getNote(PivotSums), k % perCell).re);
    const Values mine =
        forEach({first + threadId(), cells, threads}, nothing,
                [&](Value cell, const Values &sofar) {
                  Cell y = split(loadCell(ys, cell)),
                       r = split(loadCell(rs, cell));
                  Value square = sofar[0];
                  Number dot = Number::fromParts(ArrayRef(sofar).drop_front());
                  for (const int i : llvm::seq(perCell)) {
                    const Value j = cell * perCell + i;
                    const Number weight = reflector.getWeight(r[i], y[i]);
                    r[i] = r[i] + -weight;
                    y[i] = reflector.scale * weight;
                    ifThen(eq(j, k + 1), [&] {
                      storeOne(r[i], getNote(NextR), 0);
                      storeOne(y[i], getNote(NextY), 0);
                    });
                    r[i] = select(j > k + 1, r[i], zero);
                    y[i] = select(j > k + 1, y[i], zero);
                    square = square + squaredAbs(r[i]);
                    dot = fma(conj(r[i]), y[i], dot);
                  }
                  store(merge(y), atCell(ys, cell));
                  store(merge(r), atCell(rs, cell));
                  return concat(square, dot.getParts());
                });
    const Values sums = reduceLanes(Reduction::Sum, mine, i32(warpSize - 1));
    ifThen(eq(laneId(), 0), [&] {
      for (auto [word, sum] : llvm::enumerate(sums))
        store(sum, getSlot(warp, word));
    });
    ifThen(eq(threadId(), 0), [&] {
      storeOne(reflector.scale, getNote(LeftScale), 0);
      ifThen(eq(rows->getRow(i32(0)), 0),
             [&] { keepReflector(reflector, 2 * k); });
    });
  });
  make<BarrierOp>(Scope::Block);
  const Value bits = floorLog2(2 * busyWarps - 1),
              owner = laneId() & ((1 << bits) - 1);
  Values sums;
  for (const size_t word : llvm::seq(nothing.size()))
    sums.push_back(select(owner < busyWarps,
                          load(real, getSlot(min(owner, busyWarps - 1), word)),
                          0));
  return reduceLanes(Reduction::Sum, sums, (1 << bits) - 1);
}

/// The owner of row k replaces it by the right reflector, and writes the top of
/// the left one. The last threads go first, as they are the least likely to
/// have a row.
void Bidiagonalization::writeVectors(Value k,
                                     const Reflector &reflector) const {
  const Number zero = Number::of(element, 0), one = Number::of(element, 1);
  const Value place = threads - 1 - threadId();
  ifThen(eq(place, 0), [&] { keepReflector(reflector, 2 * k + 1); });
  forEach({place, cells, threads}, [&](Value cell) {
    Cell v = split(loadCell(rs, cell));
    for (const int i : llvm::seq(perCell)) {
      const Value j = cell * perCell + i;
      v[i] = select(eq(j, k + 1), one,
                    select(j > k, reflector.scale * v[i], zero));
    }
    store(merge(v), atCell(right.getElement({matrix, i32(0), k}), cell));
  });
  forEach({place, k + 1, threads}, [&](Value i) {
    store(select(eq(i, k), one, zero).pack(), left.getElement({matrix, i, k}));
  });
}

/// This lane's share of rᴴ · row.
Number Bidiagonalization::multiplyRow(Value row, Steps cellsOfLane) const {
  const Number zero = Number::of(element, 0);
  const int loads = row.getType() == getNote(Sums).getType()
                        ? sharedLoads
                        : strategy.getLoads();
  const Value by = cellsOfLane.by.as(intType(32));
  return Number::fromParts(forEach(
      {cellsOfLane.from, cellsOfLane.to, by * loads}, zero.getParts(),
      [&](Value first, const Values &sofar) {
        Number sum = Number::fromParts(sofar);
        for (const int next : llvm::seq(loads)) {
          const Value wanted = first + next * by, exists = wanted < cells;
          const Value cell = select(exists, wanted, first);
          const Cell a = split(loadCell(row, cell)),
                     r = split(loadCell(rs, cell));
          Number dot = conj(r[0]) * a[0];
          for (const int i : llvm::seq(1, perCell))
            dot = fma(conj(r[i]), a[i], dot);
          // Under a condition, each load would wait for the last.
          sum = fma(Number{convert(exists, real), {}}, dot, sum);
        }
        return sum.getParts();
      }));
}

/// Step 3. Some lanes take each row.
void Bidiagonalization::reflectRight(Value k, const Values &sums) const {
  const Number zero = Number::of(element, 0);
  const Value first = k / perCell, count = rows->getCount();
  const Value below = rows->findFrom(k + 1),
              owns = eq(rows->getRow(below - 1), k);
  const Value laneBits = clamp(
      min(floorLog2(i32(threads)) - floorLog2(2 * max(count - below, 1) - 1),
          floorLog2((cells - first) * 2 / sharedLoads | 1)),
      0, 5);
  const Value together = warpSize >> laneBits,
              lane = laneId() & ((1 << laneBits) - 1);
  const Value from = below + threadId() / warpSize * together;
  ifThen(owns | (from < count), [&] {
    const Value goesOn = k + 1 < n, next = min(k + 1, n - 1);
    const Reflector reflector(select(goesOn, loadOne(getNote(NextR), 0), zero),
                              sums[0]);
    forEach({from, count, warps * together}, [&](Value start) {
      const Value own = start + (laneId() >> laneBits), inside = own < count;
      const Steps cellsOfLane{first + lane, select(inside, cells, 0),
                              1 << laneBits};
      const Number dot = Number::fromParts(reduceLanes(
          Reduction::Sum,
          rows->withRow(own, getTypes(zero.getParts()),
                        [&](Value row) {
                          return multiplyRow(row, cellsOfLane).getParts();
                        }),
          (1 << laneBits) - 1));
      make<BarrierOp>(Scope::Warp);
      ifThen(inside & eq(lane, 0), [&] {
        const Value mine = getScalars(own);
        const Number u = loadOne(mine, int{Lead});
        const Number lead = Number::fromParts(
            rows->withRow(own, getTypes(zero.getParts()), [&](Value row) {
              // The left reflector's update is still owed to the row.
              const Number head =
                  fma(-u, loadOne(getNote(NextY), 0), loadOne(row, next));
              const Number weight = reflector.getWeight(
                  head,
                  fma(-u, Number::fromParts(ArrayRef(sums).drop_front()), dot));
              storeOne(reflector.scale * weight, mine, int{X});
              storeOne(head + -weight, row, next);
              return (head + -weight).getParts();
            }));
        storeOne(u, mine, int{U});
        storeOne(lead, mine, int{Lead});
        store((loadOne(getNote(LeftScale), 0) * u).pack(),
              left.getElement({matrix, rows->getRow(own), k}));
      });
    });
    ifThen(owns, [&] { writeVectors(k, reflector); });
  });
  make<BarrierOp>(Scope::Block);
}

void Bidiagonalization::reduceMatrix(Value rank) {
  const Number zero = Number::of(element, 0);
  team.open(matrix, rank);
  rows.emplace(right.getElement({matrix, i32(0), i32(0)}),
               right.strides[2] * getByteSize(element), m, cells, members,
               byMembers, rank);
  forEach({threadId(), cells, threads}, [&](Value cell) {
    for (const Value vector : {ys, rs})
      store(constant(getCellType(), 0), atCell(vector, cell));
  });
  forEach({threadId(), rows->getCount(), threads}, [&](Value own) {
    const Value row = rows->inGlobal(own), mine = getScalars(own);
    forEach({n, cells * perCell}, [&](Value j) { storeOne(zero, row, j); });
    storeOne(zero, mine, int{U});
    storeOne(zero, mine, int{X});
    storeOne(loadOne(row, 0), mine, int{Lead});
  });
  make<BarrierOp>(Scope::Block);
  const Value cache =
      getShared(noteBytes + (onChip ? plan.scratchBytes : i64(0)));
  forEach({0, n, fillSteps}, [&](Value from) {
    const Value to = min(from + fillSteps, n);
    rows->cache(cache, toI32(cacheBytes), from, from / perCell);
    forEach({from, to}, [&](Value k) {
      updateRows(k);
      reflectRight(k, reflectLeft(k));
    });
    ifThen(to < n, [&] { rows->flush(to); });
  });
}

void Bidiagonalization::emitLaunch() {
  LaunchShape shape{
      plan.teams * plan.members, i64(threads),
      noteBytes + (onChip ? plan.scratchBytes : i64(0)) + cacheBytes, threads};
  shape.name = onChip ? "bidiagonalize" : "bidiagonalize_long";
  shape.cooperative = true;
  launch(shape, [&] {
    ys = onChip ? getShared(i32(noteBytes))
                : advanceBytes(workspace, toI64(blockId()) * plan.scratchBytes);
    rs = atCell(ys, cells);
    scalars = atCell(rs, cells);
    auto [number, rank] = byMembers(blockId());
    forEach({toI64(number), left.sizes[0], plan.teams},
            [&, rank = rank](Value next) {
              matrix = next;
              reduceMatrix(rank);
            });
  });
}

} // namespace

void gems::distributeStage(BidiagonalizeOp op) {
  const View transposed = View::of(op.getRight());
  const TeamPlan plan(transposed, op.getStrategy());
  // Counts of a row's cells and of a block's scalars are i32.
  make<RequireOp>((transposed.sizes[1] <= 1 << 22) &
                  (transposed.sizes[2] <= 1 << 28));
  ifThen(
      plan.scratchBytes <= plan.budget / 2,
      [&] { Bidiagonalization(op, plan, true).emitLaunch(); },
      [&] { Bidiagonalization(op, plan, false).emitLaunch(); });
}
