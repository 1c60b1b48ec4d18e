// The distribution of gems.chase_bulges: one kernel, in which the band stays
// where it is and the sweeps pass through it (Lang, 1996).
//
// In sweep s, station j has a window [D E] of `width` rows from s + 1 + j·width
// on, where D is the square on the diagonal and E the next to its right.
//  1. A row from the station before gives a right reflector, which acts on D.
//  2. D's first column gives a left reflector, which acts on D and E.
//  3. E's first row goes on to the next station, and its reflector acts on E.
// The window then slides down the diagonal by one. Its first row goes back to
// the station before as that one's last, so stations exchange only single rows.
// What leaves station 0 is the row that starts the next sweep.
//
// A block serves adjacent stations in turn. Between sweeps their windows lie in
// shared memory as far as they fit, and else in the workspace.
#include "dialect/Elements.h"
#include "passes/dense/Reflector.h"
#include "passes/emit/Launch.h"
#include "passes/svd/band/Band.h"
#include "passes/svd/band/Rows.h"

using namespace mlir;
using namespace gems;

namespace {

constexpr int mostWarps = 8;

/// The rows of shared memory before the windows, each as long as a window's.
/// `Factors` has what a row loses for each unit of D's first column, and
/// `Vectors` that column and then the v of step 3. From `Terms` on there is a
/// row for each warp.
enum SharedRow : uint8_t { Factors, Vectors, Notes, Terms };
enum Note : uint8_t { LeftScale, LeftTau, RightTau };

/// A warp's rows of a window.
struct Strip {
  SmallVector<Numbers> rows;
  /// Their elements in the first column.
  Numbers x;
};

/// A row of `width` elements as a reflector.
struct RowReflector {
  UnitReflector reflector;
  /// The row without its head, and v.
  Numbers tail, v;
};

class Chase {
public:
  explicit Chase(ChaseBulgesOp op);
  void emitLaunch();

private:
  NumberArray getRow(Operand row) const {
    return {element, getShared(row.as(intType(32)) * rowBytes)};
  }
  /// Each station sends `width` + 1 numbers back, and then `width` on.
  Value getBackBox(Value sender) const { return sender * (2 * width + 1); }
  Value getOnwardBox(Value sender) const {
    return getBackBox(sender) + (width + 1);
  }
  Values withWindow(TypeRange types,
                    function_ref<Values(const NumberArray &)> use) const;
  void start() const;
  Strip loadStrip() const;
  Numbers receive(Strip &strip) const;
  RowReflector findReflector(ArrayRef<Number> row) const;
  void keep(const View &sweeps, Value place, Number x) const;
  void reflectDiagonal(Strip &strip, const Numbers &row) const;
  void reflectHead(const Strip &strip) const;
  void finish(Strip &strip) const;
  void takeStep() const;

  const View band, entries, left, right;
  const Type element;
  const Number zero;
  const int width, warps, stripRows, rowBytes, sharedLimit;
  const RowLanes layout;
  const Value n;
  /// The windows in a block's shared memory.
  Value cached;
  // On the device.
  Value matrix, sweep, station, firstStation, warp, spilled;
  Letterboxes boxes;
};

Chase::Chase(ChaseBulgesOp op)
    : band(View::of(op.getBand())), entries(View::of(op.getEntries())),
      left(View::of(op.getLeft())), right(View::of(op.getRight())),
      element(band.element), zero(Number::of(element, 0)),
      width(static_cast<int>(op.getWidth())),
      warps(std::min(width / 4, mostWarps)), stripRows(width / warps),
      rowBytes(2 * width * static_cast<int>(getByteSize(element))),
      sharedLimit(static_cast<int>(op.getSharedBytes())), layout(width),
      n(toI32(band.sizes[1])) {}

Values Chase::withWindow(TypeRange types,
                         function_ref<Values(const NumberArray &)> use) const {
  const Value own = station - firstStation;
  return ifElse(
      own < cached, types,
      [&] { return use(getRow(own * width + (Terms + warps))); },
      [&] {
        return use({element,
                    advanceBytes(spilled, toI64(station) * width * rowBytes)});
      });
}

/// Leaves all as a sweep −1 would. A letter's tag is 1 more than the sweep that
/// reads it.
void Chase::start() const {
  const Value corner = station * width;
  auto read = [&](Value i, Value j) {
    return Number::fromParts(ifElse(
        (j >= i) & (j <= i + width) & (corner + j < n),
        [&] {
          const Value at = band.getElement({matrix, corner + i, corner + j});
          return Number::unpack(load(element, at)).getParts();
        },
        zero.getParts()));
  };
  forEach({threadId(), 2 * width * width, warps * warpSize}, [&](Value place) {
    const Number x = read(place / (2 * width), place % (2 * width));
    withWindow({}, [&](const NumberArray &window) {
      window.set(place, x);
      return Values();
    });
    ifThen(place <= width,
           [&] { boxes.send(x, getBackBox(station) + place, i32(1)); });
    ifThen(eq(place + station, 0), [&] {
      store(convert(x.re, entries.element),
            entries.getElement({matrix, place}));
      store(constant(entries.element, 0),
            entries.getElement({matrix, 2 * n - 1}));
    });
  });
}

/// Slides the window. Its last row is left for `receive`.
Strip Chase::loadStrip() const {
  const int perRow = 2 * layout.perLane;
  const Values all =
      flatten(Numbers(size_t{1} * stripRows * (perRow + 1), zero));
  Numbers loaded = unflatten(
      withWindow(getTypes(all),
                 [&](const NumberArray &window) {
                   Numbers numbers;
                   for (const int i : llvm::seq(stripRows)) {
                     Value from = warp * stripRows + (i + 1);
                     if (i == stripRows - 1)
                       from = min(from, width - 1);
                     for (const int q : llvm::seq(perRow))
                       numbers.push_back(window.get(
                           from * (2 * width) +
                           min(layout.getColumn(q) + 1, 2 * width - 1)));
                     numbers.push_back(window.get(from * (2 * width) + 1));
                   }
                   return flatten(numbers);
                 }),
      element);
  Strip strip;
  const Value isNew = eq(layout.getColumn(perRow - 1), 2 * width - 1);
  for (ArrayRef rest = loaded; !rest.empty();
       rest = rest.drop_front(perRow + 1)) {
    Numbers &row = strip.rows.emplace_back(rest.take_front(perRow));
    row.back() = select(isNew, zero, row.back());
    strip.x.push_back(rest[perRow]);
  }
  return strip;
}

/// Fills in the window's last row, and returns the row of step 1.
Numbers Chase::receive(Strip &strip) const {
  const Value isLast = eq(warp, warps - 1);
  const Value isSent = isLast & (sweep + (station + 1) * width < n);
  const Value source =
      select(station > 0, getOnwardBox(station - 1), getBackBox(station) + 1);
  SmallVector<Letterboxes::Request> requests;
  for (const int q : llvm::seq(2 * layout.perLane)) {
    const Value place = layout.getColumn(q) - (width - 1);
    requests.push_back(
        {getBackBox(station + 1) + place,
         q < layout.perLane - 1 ? i1(false) : isSent & (place >= 0)});
  }
  for (const int q : llvm::seq(layout.perLane))
    requests.push_back({source + layout.getColumn(q), i1(true)});
  const Numbers letters = boxes.receive(requests, sweep + 1);
  for (auto [number, letter] : llvm::zip_first(strip.rows.back(), letters))
    number = select(isLast, letter, number);
  strip.x.back() = select(isLast, zero, strip.x.back());
  return Numbers(ArrayRef(letters).take_back(layout.perLane));
}

/// The sender and the receiver of a row both do this, and get the same bits.
RowReflector Chase::findReflector(ArrayRef<Number> row) const {
  const Value isHead = eq(layout.getColumn(0), 0);
  Numbers tail(row), v;
  tail[0] = select(isHead, zero, tail[0]);
  Value square = squaredAbs(tail[0]);
  for (const Number &number : llvm::drop_begin(tail))
    square = square + squaredAbs(number);
  const UnitReflector reflector(exchange(row[0], i32(0)),
                                layout.sum({{square, {}}})[0].re);
  for (const Number &number : tail)
    v.push_back(reflector.scale * number);
  v[0] = select(isHead, Number::of(element, 1), v[0]);
  return {reflector, tail, v};
}

void Chase::keep(const View &sweeps, Value place, Number x) const {
  const Value row = sweep + 1 + station * width + place;
  ifThen(row < n,
         [&] { store(x.pack(), sweeps.getElement({matrix, row, sweep})); });
}

/// Step 1, and this warp's terms of xᴴ · [D E] below the first row.
void Chase::reflectDiagonal(Strip &strip, const Numbers &row) const {
  const RowReflector found = findReflector(row);
  const UnitReflector &reflector = found.reflector;
  const Numbers &tail = found.tail, &v = found.v;
  Numbers dots(stripRows, zero), z(strip.rows[0].size(), zero);
  for (const int i : llvm::seq(stripRows))
    for (const int q : llvm::seq(layout.perLane))
      dots[i] = fma(conj(tail[q]), strip.rows[i][q], dots[i]);
  dots = layout.sum(dots);
  for (const int i : llvm::seq(stripRows)) {
    const Number weight = -reflector.getWeight(strip.x[i], dots[i]);
    strip.x[i] = strip.x[i] + weight;
    for (const int q : llvm::seq(layout.perLane))
      strip.rows[i][q] = fma(weight, v[q], strip.rows[i][q]);
    const Number x = i > 0 ? strip.x[i] : select(warp > 0, strip.x[i], zero);
    for (auto [sum, number] : llvm::zip_equal(z, strip.rows[i]))
      sum = fma(conj(x), number, sum);
  }
  ifThen(layout.writes(), [&] {
    for (const int q : llvm::seq(2 * layout.perLane))
      getRow(warp + int{Terms}).set(layout.getColumn(q), z[q]);
  });
  make<BarrierOp>(Scope::Block);

  // The first warp is busy with the head row meanwhile.
  ifThen(eq(laneId(), 0) & (warp > 0), [&] {
    for (const int i : llvm::seq(stripRows))
      getRow(int{Vectors}).set(warp * stripRows + i, strip.x[i]);
  });
  ifThen(eq(warp, 1) & layout.writes(), [&] {
    for (const int q : llvm::seq(layout.perLane)) {
      const Value column = layout.getColumn(q);
      keep(right, column, select(column > 0, v[q], reflector.tau));
    }
    ifThen(eq(station + laneId(), 0), [&] {
      store(convert(reflector.beta, entries.element),
            entries.getElement({matrix, 2 * sweep + 1}));
    });
  });
}

/// Steps 2 and 3 for the first row, in the first warp. Both neighbours wait for
/// this.
void Chase::reflectHead(const Strip &strip) const {
  const int perLane = layout.perLane;
  const Numbers z = llvm::map_to_vector(llvm::seq(2 * perLane), [&](int q) {
    return addUp(llvm::map_to_vector(llvm::seq(warps), [&](int other) {
      return getRow(Terms + other).get(layout.getColumn(q));
    }));
  });
  const UnitReflector reflector(strip.x[0], exchange(z[0], i32(0)).re);
  Numbers weights, head;
  for (auto [number, dot] : llvm::zip_equal(strip.rows[0], z)) {
    weights.push_back(reflector.getWeight(number, dot));
    head.push_back(number + -weights.back());
  }
  head[0] = select(layout.getColumn(0) > 0, head[0],
                   Number::of(element, reflector.beta));
  ifThen(layout.writes(), [&] {
    for (const int q : llvm::seq(perLane))
      boxes.send(head[perLane + q], getOnwardBox(station) + layout.getColumn(q),
                 sweep + 1);
    for (const int q : llvm::seq(perLane))
      boxes.send(head[q], getBackBox(station) + layout.getColumn(q), sweep + 2);
  });
  const RowReflector next = findReflector(ArrayRef(head).take_back(perLane));
  ifThen(eq(laneId(), 0), [&] {
    boxes.send(Number::of(element, next.reflector.beta),
               getBackBox(station) + width, sweep + 2);
    getRow(int{Notes}).set(int{LeftScale}, reflector.scale);
    getRow(int{Notes}).set(int{LeftTau}, reflector.tau);
    getRow(int{Notes}).set(int{RightTau}, next.reflector.tau);
    for (const int i : llvm::seq(stripRows))
      getRow(int{Vectors}).set(i, strip.x[i]);
    ifThen(eq(station, 0), [&] {
      store(convert(reflector.beta, entries.element),
            entries.getElement({matrix, 2 * sweep + 2}));
    });
  });
  ifThen(layout.writes(), [&] {
    for (const int q : llvm::seq(2 * perLane))
      getRow(int{Factors})
          .set(layout.getColumn(q), reflector.scale * weights[q]);
    for (const int q : llvm::seq(perLane))
      getRow(int{Vectors}).set(layout.getColumn(perLane + q), next.v[q]);
  });
}

/// Steps 2 and 3 for the other rows. Nothing reads the first row or column
/// again.
void Chase::finish(Strip &strip) const {
  const int perLane = layout.perLane;
  const NumberArray notes = getRow(int{Notes});
  Numbers dots(stripRows, zero), v;
  for (const int q : llvm::seq(2 * perLane)) {
    const Number factor = -getRow(int{Factors}).get(layout.getColumn(q));
    for (auto [row, x] : llvm::zip_equal(strip.rows, strip.x))
      row[q] = fma(x, factor, row[q]);
  }
  for (const int q : llvm::seq(perLane, 2 * perLane)) {
    v.push_back(getRow(int{Vectors}).get(layout.getColumn(q)));
    for (auto [row, dot] : llvm::zip_equal(strip.rows, dots))
      dot = fma(conj(v.back()), row[q], dot);
  }
  const Number tau = -conj(notes.get(int{RightTau}));
  dots = layout.sum(dots);
  for (auto [row, dot] : llvm::zip_equal(strip.rows, dots))
    for (const int q : llvm::seq(perLane))
      row[perLane + q] = fma(tau * dot, v[q], row[perLane + q]);

  const Value place = warps * warpSize - 1 - threadId();
  ifThen(place < width, [&] {
    keep(left, place,
         select(place > 0,
                notes.get(int{LeftScale}) * getRow(int{Vectors}).get(place),
                notes.get(int{LeftTau})));
  });
  ifThen(layout.writes(), [&] {
    withWindow({}, [&](const NumberArray &window) {
      for (const int i : llvm::seq(stripRows))
        for (const int q : llvm::seq(2 * perLane))
          window.set((warp * stripRows + i) * (2 * width) + layout.getColumn(q),
                     strip.rows[i][q]);
      return Values();
    });
  });
}

void Chase::takeStep() const {
  make<BarrierOp>(Scope::Block);
  Strip strip = loadStrip();
  const Numbers row = receive(strip);
  reflectDiagonal(strip, row);
  ifThen(eq(warp, 0), [&] { reflectHead(strip); });
  make<BarrierOp>(Scope::Block);
  finish(strip);
}

void Chase::emitLaunch() {
  const int threads = warps * warpSize;
  const int noteBytes = (Terms + warps) * rowBytes;
  const int windowBytes = width * rowBytes;
  const Value batch = band.sizes[0];
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value available = make<DeviceLimitOp>(Limit::SharedBytes);
  make<RequireOp>(band.sizes[1] <= 1 << 26);
  const Value stations = ceilDiv(band.sizes[1], width);
  const Value share = ceilDiv(stations, processors);
  const Value members = min(stations, processors);
  // The last stations run out of rows first, so their blocks take one more.
  const Value lighter = toI32(members * share - stations);
  const Value teams = min(batch, processors / members);
  Value budget = max(available - noteBytes, 0);
  if (sharedLimit > 0)
    budget = min(budget, sharedLimit);
  const Value fitting = min(share, budget / windowBytes);
  cached = toI32(fitting);

  const Value teamBytes = select(fitting < share, stations * windowBytes, 0);
  const Value windows = make<WorkspaceOp>(teams * teamBytes);
  const Value boxBytes =
      stations * ((2 * width + 1) * Letterboxes::getBoxBytes(element));
  const Value allBoxes = make<WorkspaceOp>(batch * boxBytes);
  make<ClearOp>(allBoxes, batch * boxBytes);

  LaunchShape shape{teams * members, i64(threads),
                    noteBytes + fitting * windowBytes, threads};
  shape.name = "chase_bulges";
  shape.cooperative = true;
  launch(shape, [&] {
    const Value team = toI64(blockId() / toI32(members));
    const Value rank = blockId() % toI32(members);
    auto getFirst = [&](Value block) {
      return block * toI32(share) - min(block, lighter);
    };
    firstStation = getFirst(rank);
    warp = threadId() / warpSize;
    spilled = advanceBytes(windows, team * teamBytes);
    // Those that still have a row in the sweep.
    auto forEachStation = [&](Value number, function_ref<void()> body) {
      const Value end = ceilDiv(n - 1 - number, width);
      sweep = number;
      forEach({firstStation, min(getFirst(rank + 1), end)}, [&](Value next) {
        station = next;
        body();
      });
    };
    forEach({team, batch, teams}, [&](Value next) {
      matrix = next;
      boxes = {element, advanceBytes(allBoxes, matrix * boxBytes)};
      forEachStation(i32(-1), [&] { start(); });
      forEach({0, n - 1 - firstStation * width}, [&](Value number) {
        forEachStation(number, [&] { takeStep(); });
      });
      make<BarrierOp>(Scope::Block);
    });
  });
}

} // namespace

void gems::distributeStage(ChaseBulgesOp op) { Chase(op).emitLaunch(); }
