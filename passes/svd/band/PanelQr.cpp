// The distribution of gems.panel_qr: one kernel, in which a team of blocks
// shares out the rows of a panel. A block deals its rows round its warps. Each
// keeps such a strip in registers, and any further strips stay in the panel.
//
// Step k takes one exchange. With x as column k below the head row k, the team
// adds up z = xᴴ · panel. Element k of z gives the reflector, those after it
// the update, and those before it the inner products of V that extend T. A
// column stays unscaled until the end, so nothing waits for a norm.
#include "dialect/Elements.h"
#include "passes/dense/Reflector.h"
#include "passes/emit/Launch.h"
#include "passes/svd/band/Band.h"
#include "passes/svd/band/Rows.h"

using namespace mlir;
using namespace gems;

namespace {

constexpr int mostWarps = 8;
/// Longer strips take longer to update, and shorter ones more members to add
/// up.
constexpr int mostStripRows = 16;
/// The rows of a strip that stays in the panel.
constexpr int furtherRows = 4;
/// The members whose terms a warp waits for at once.
constexpr int termsInFlight = 4;

/// The rows of shared memory. `Factors` has what a row loses for each unit of x
/// after column k, and the inner products of V before it. From `Terms` on there
/// is a row for each warp's own terms, then one for those that it has received.
enum SharedRow : uint8_t { Heads, Factors, Scales, Taus, Terms };

class PanelQr {
public:
  explicit PanelQr(PanelQrOp op);
  void emitLaunch();

private:
  NumberArray getRow(Operand row) const {
    return {element,
            getShared(row.as(intType(32)) * width * getByteSize(element))};
  }
  /// For each of two steps in turn, a row for each member and the head row.
  Value getBox(Value k, Value member, Value column) const {
    return ((k & 1) * (members + 1) + member) * width + column;
  }
  void forEachElement(Value first, int count,
                      function_ref<void(int, Value, Value, Value)> visit) const;
  int countRows(const Numbers &strip) const {
    return static_cast<int>(strip.size()) / layout.perLane;
  }
  Steps getFurtherStrips() const {
    return {members * (warps * stripRows) + rank * (warps * furtherRows) + warp,
            rows, members * (warps * furtherRows)};
  }
  Numbers loadStrip(Value first, int count) const;
  Numbers getColumn(const Numbers &strip, Value k) const;
  Numbers multiply(const Numbers &x, const Numbers &strip) const;
  Numbers update(Numbers strip, const Numbers &x, Value k) const;
  Numbers addFurtherStrips(const Numbers &z, Value k) const;
  Numbers sendHead(const Numbers &strip, Value k) const;
  Number addWarps(int firstRow, Value column) const;
  void receive(Value k) const;
  void reflect(Value k) const;
  Numbers extendTriangle(const Numbers &t, Value k) const;
  void storeStrip(const Numbers &strip, Value first) const;
  void writeStrip(const Numbers &strip, Value first) const;
  void factorize() const;
  void copyReflectors() const;

  const View panel, reflectors, triangle, taus, done;
  const Type element;
  const Number zero;
  const int width, warps;
  const RowLanes layout;
  /// The rows of a strip, and those of them in the top square. A warp holds
  /// as many of T.
  const int stripRows, triangleRows;
  const Value rows, columns, steps;
  Value members;
  // On the device.
  Value matrix, rank, warp, ownRow;
  Letterboxes boxes;
};

PanelQr::PanelQr(PanelQrOp op)
    : panel(View::of(op.getPanel())), reflectors(View::of(op.getReflectors())),
      triangle(View::of(op.getTriangle())), taus(View::of(op.getTaus())),
      done(View::of(op.getDone())), element(panel.element),
      zero(Number::of(element, 0)), width(static_cast<int>(op.getWidth())),
      warps(std::min(width / 2, mostWarps)), layout(width),
      stripRows(std::min(width / 2, mostStripRows)),
      triangleRows(width / warps), rows(toI32(panel.sizes[1])),
      columns(toI32(panel.sizes[2])), steps(min(rows, columns)) {}

/// Gives `visit` the place in a strip, the row, the column and whether the
/// panel has those.
void PanelQr::forEachElement(
    Value first, int count,
    function_ref<void(int, Value, Value, Value)> visit) const {
  for (const int i : llvm::seq(count))
    for (const int q : llvm::seq(layout.perLane)) {
      const Value row = first + i * warps, column = layout.getColumn(q);
      visit(i * layout.perLane + q, row, column,
            (row < rows) & (column < columns));
    }
}

Numbers PanelQr::loadStrip(Value first, int count) const {
  Numbers strip;
  forEachElement(first, count, [&](int, Value row, Value column, Value inside) {
    const Value address = panel.getElement(
        {matrix, min(row, rows - 1), min(column, columns - 1)});
    strip.push_back(
        select(inside, Number::unpack(load(element, address)), zero));
  });
  return strip;
}

void PanelQr::storeStrip(const Numbers &strip, Value first) const {
  forEachElement(first, countRows(strip),
                 [&](int place, Value row, Value column, Value inside) {
                   ifThen(inside & layout.writes(), [&] {
                     store(strip[place].pack(),
                           panel.getElement({matrix, row, column}));
                   });
                 });
}

Numbers PanelQr::getColumn(const Numbers &strip, Value k) const {
  return llvm::map_to_vector(llvm::seq(countRows(strip)), [&](int i) {
    Number x = strip[i * layout.perLane];
    for (const int q : llvm::seq(1, layout.perLane))
      x = select(k >= q * layout.lanes, strip[i * layout.perLane + q], x);
    return exchange(x, k);
  });
}

Numbers PanelQr::multiply(const Numbers &x, const Numbers &strip) const {
  return llvm::map_to_vector(llvm::seq(layout.perLane), [&](int q) {
    Numbers halves(2, zero);
    for (const int i : llvm::seq(countRows(strip)))
      halves[i % 2] =
          fma(conj(x[i]), strip[i * layout.perLane + q], halves[i % 2]);
    return addUp(halves);
  });
}

Numbers PanelQr::update(Numbers strip, const Numbers &x, Value k) const {
  for (const int q : llvm::seq(layout.perLane)) {
    const Value column = layout.getColumn(q);
    const Number factor =
        select(column > k, -getRow(int{Factors}).get(column), zero);
    for (const int i : llvm::seq(countRows(strip))) {
      Number &number = strip[i * layout.perLane + q];
      number = fma(x[i], factor, number);
    }
  }
  return strip;
}

/// They take the last step's update on the way.
Numbers PanelQr::addFurtherStrips(const Numbers &z, Value k) const {
  const Values nothing = flatten(Numbers(z.size(), zero));
  const Values sums = forEach(
      getFurtherStrips(), concat(flatten(z), nothing),
      [&](Value first, const Values &sofar) {
        const Numbers old = loadStrip(first, furtherRows);
        auto catchUp = [&] {
          const Numbers next = update(old, getColumn(old, k - 1), k - 1);
          storeStrip(next, first);
          return flatten(next);
        };
        const Numbers strip =
            unflatten(ifElse(k > 0, catchUp, flatten(old)), element);
        // Kahan's sum: over rows that are alike, a plain one would drift.
        const Values terms = flatten(multiply(getColumn(strip, k), strip));
        auto [totals, lost] = halve(sofar);
        for (auto [total, rest, term] : llvm::zip_equal(totals, lost, terms))
          std::tie(total, rest) = addKeepingRest(total, term + rest);
        return concat(totals, lost);
      });
  return unflatten(halve(sums).first, element);
}

/// Row k leaves the strip that holds it, and zeros take its place.
Numbers PanelQr::sendHead(const Numbers &strip, Value k) const {
  auto send = [&] {
    Numbers rest = strip;
    for (const int q : llvm::seq(layout.perLane)) {
      Number head = zero;
      for (const int i : llvm::seq(triangleRows)) {
        Number &number = rest[i * layout.perLane + q];
        head = select(eq(k / warps, i), number, head);
        number = select(eq(k / warps, i), zero, number);
      }
      ifThen(layout.writes(), [&] {
        boxes.send(head, getBox(k, members, layout.getColumn(q)), k + 1);
      });
    }
    return flatten(rest);
  };
  return unflatten(ifElse(eq(k % warps, ownRow), send, flatten(strip)),
                   element);
}

Number PanelQr::addWarps(int firstRow, Value column) const {
  return addUp(llvm::map_to_vector(llvm::seq(warps), [&](int other) {
    return getRow(firstRow + other).get(column);
  }));
}

/// Leaves the head row, and a share of the members' terms from each warp.
void PanelQr::receive(Value k) const {
  const Value thread = threadId();
  auto takeSome = [&](Value first, const Values &sofar) {
    SmallVector<Letterboxes::Request> requests;
    for (const int q : llvm::seq(layout.perLane))
      for (const int next : llvm::seq(termsInFlight)) {
        const Value member = first + warp + next * warps;
        requests.push_back(
            {getBox(k, member, layout.getColumn(q)), member < members});
      }
    const Value wantsHead = eq(first, 0) & (thread < width);
    requests.push_back({getBox(k, members, thread), wantsHead});
    const Numbers letters = boxes.receive(requests, k + 1);
    ifThen(wantsHead, [&] { getRow(int{Heads}).set(thread, letters.back()); });
    Numbers sums = unflatten(sofar, element);
    for (auto [q, sum] : llvm::enumerate(sums))
      sum = sum + addUp(Numbers(ArrayRef(letters).slice(q * termsInFlight,
                                                        termsInFlight)));
    return flatten(sums);
  };
  const Numbers sums =
      unflatten(forEach({0, members, warps * termsInFlight},
                        flatten(Numbers(layout.perLane, zero)), takeSome),
                element);
  ifThen(layout.writes(), [&] {
    for (const int q : llvm::seq(layout.perLane))
      getRow(warp + (Terms + warps)).set(layout.getColumn(q), sums[q]);
  });
}

/// A thread takes a column. The first member writes row k of the results.
void PanelQr::reflect(Value k) const {
  const Value column = threadId();
  const UnitReflector reflector(getRow(int{Heads}).get(k),
                                addWarps(Terms + warps, k).re);
  const Number head = getRow(int{Heads}).get(column);
  const Number z = addWarps(Terms + warps, column);
  const Number scale = getRow(int{Scales}).get(column);
  const Number weight = reflector.getWeight(head, z);
  getRow(int{Factors})
      .set(column,
           select(column < k, conj(scale * fma(conj(reflector.scale), z, head)),
                  reflector.scale * weight));
  ifThen(eq(column, k), [&] {
    getRow(int{Scales}).set(k, reflector.scale);
    getRow(int{Taus}).set(k, reflector.tau);
  });
  ifThen(eq(rank, 0) & (column < columns), [&] {
    const Number v = select(column < k, scale * head,
                            select(column > k, zero, Number::of(element, 1)));
    const Number r =
        select(column > k, head + -weight, Number::of(element, reflector.beta));
    store(v.pack(), reflectors.getElement({matrix, k, column}));
    store(select(column < k, v, r).pack(),
          panel.getElement({matrix, k, column}));
  });
}

/// Column k of T is −τ · T · Vᴴ · v above τ. Only the last member has T.
Numbers PanelQr::extendTriangle(const Numbers &t, Value k) const {
  auto extend = [&] {
    Numbers dots(triangleRows, zero), next = t;
    for (const int i : llvm::seq(triangleRows))
      for (const int q : llvm::seq(layout.perLane))
        dots[i] = fma(t[i * layout.perLane + q],
                      getRow(int{Factors}).get(layout.getColumn(q)), dots[i]);
    dots = layout.sum(dots);
    const Number tau = getRow(int{Taus}).get(k);
    for (const int i : llvm::seq(triangleRows))
      for (const int q : llvm::seq(layout.perLane)) {
        Number &number = next[i * layout.perLane + q];
        number = select(
            eq(layout.getColumn(q), k),
            select(eq(warp * triangleRows + i, k), tau, -(tau * dots[i])),
            number);
      }
    return flatten(next);
  };
  return unflatten(ifElse(eq(rank, members - 1) & (k >= 0), extend, flatten(t)),
                   element);
}

void PanelQr::writeStrip(const Numbers &strip, Value first) const {
  const Numbers scales =
      llvm::map_to_vector(llvm::seq(layout.perLane), [&](int q) {
        return getRow(int{Scales}).get(layout.getColumn(q));
      });
  forEachElement(first, countRows(strip),
                 [&](int place, Value row, Value column, Value inside) {
                   ifThen(inside & (row >= steps) & layout.writes(), [&] {
                     const Value v =
                         (scales[place % layout.perLane] * strip[place]).pack();
                     store(v, panel.getElement({matrix, row, column}));
                     store(v, reflectors.getElement({matrix, row, column}));
                   });
                 });
}

void PanelQr::factorize() const {
  const Value thread = threadId();
  const size_t stripSize = size_t{1} * stripRows * layout.perLane;
  Numbers state = loadStrip(ownRow, stripRows);
  state.append(size_t{1} * triangleRows * layout.perLane, zero);
  auto getStrip = [&] {
    return Numbers(ArrayRef(state).take_front(stripSize));
  };
  auto getT = [&] { return Numbers(ArrayRef(state).drop_front(stripSize)); };

  auto takeStep = [&](Value k, const Values &sofar) {
    state = unflatten(sofar, element);
    const Numbers strip = sendHead(getStrip(), k), x = getColumn(strip, k);
    const Numbers z = addFurtherStrips(multiply(x, strip), k);
    ifThen(layout.writes(), [&] {
      for (const int q : llvm::seq(layout.perLane))
        getRow(warp + int{Terms}).set(layout.getColumn(q), z[q]);
    });
    make<BarrierOp>(Scope::Block);
    ifThen(thread < width, [&] {
      boxes.send(addWarps(Terms, thread), getBox(k, rank, thread), k + 1);
    });
    // While the terms are on their way.
    const Numbers t = extendTriangle(getT(), k - 1);
    receive(k);
    make<BarrierOp>(Scope::Block);
    ifThen(thread < width, [&] { reflect(k); });
    make<BarrierOp>(Scope::Block);
    return concat(flatten(update(strip, x, k)), flatten(t));
  };
  state = unflatten(forEach({0, steps}, flatten(state), takeStep), element);

  // The last step updates no row that is still to be written.
  writeStrip(getStrip(), ownRow);
  forEach(getFurtherStrips(), [&](Value first) {
    writeStrip(loadStrip(first, furtherRows), first);
  });
  const Numbers t = extendTriangle(getT(), steps - 1);
  ifThen(eq(rank, members - 1), [&] {
    for (const int i : llvm::seq(triangleRows))
      for (const int q : llvm::seq(layout.perLane)) {
        const Value row = warp * triangleRows + i, column = layout.getColumn(q);
        ifThen((max(row, column) < columns) & layout.writes(), [&] {
          store(t[i * layout.perLane + q].pack(),
                triangle.getElement({matrix, row, column}));
        });
      }
    ifThen(thread < steps, [&] {
      store(getRow(int{Taus}).get(thread).pack(),
            taus.getElement({matrix, thread}));
    });
  });
}

/// Adjacent threads follow the panel's smaller stride, since scattered reads
/// cost less than scattered writes.
void PanelQr::copyReflectors() const {
  const int threads = warps * warpSize, share = warps * stripRows;
  const Value byColumns = abs(panel.strides[1]) < abs(panel.strides[2]);
  forEach({width + rank * share, rows, members * share}, [&](Value first) {
    SmallVector<std::pair<Value, Value>> moves;
    for (int next = 0; next < share * width; next += threads) {
      const Value number = threadId() + next;
      const Value row = select(byColumns, number % share, number / width);
      const Values at{matrix, min(first + row, rows - 1),
                      select(byColumns, number / share, number % width)};
      moves.emplace_back(load(element, reflectors.getElement(at)),
                         panel.getElement(at));
    }
    for (const auto &[x, to] : moves)
      store(x, to);
  });
}

void PanelQr::emitLaunch() {
  const int threads = warps * warpSize;
  const Value batch = panel.sizes[0];
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  make<RequireOp>((panel.sizes[1] <= 1 << 30) & (panel.sizes[2] <= width));
  const Value size =
      clamp(ceilDiv(panel.sizes[1], warps * stripRows), 1, processors);
  const Value teams = min(batch, processors / size);
  members = toI32(size);
  const Value teamBytes =
      2 * (size + 1) * width * Letterboxes::getBoxBytes(element);
  const Value workspace = make<WorkspaceOp>(teams * teamBytes);

  // A loop within the kernel would cost it registers.
  forEach({0, batch, teams}, [&](Value first) {
    make<ClearOp>(workspace, teams * teamBytes);
    LaunchShape shape{min(teams, batch - first) * size, i64(threads),
                      i64((Terms + 2 * warps) * width * getByteSize(element)),
                      threads};
    shape.name = "panel_qr";
    shape.cooperative = true;
    launch(shape, [&] {
      const Value team = toI64(blockId() / members);
      matrix = first + team;
      rank = blockId() % members;
      warp = threadId() / warpSize;
      ownRow = rank * (warps * stripRows) + warp;
      boxes = {element, advanceBytes(workspace, team * teamBytes)};
      auto isDone = [&] {
        return Values{ne(load(intType(32), done.getElement(matrix)), 0)};
      };
      ifThen(
          ifElse(matrix < done.sizes[0], isDone, {i1(false)})[0],
          [&] { copyReflectors(); }, [&] { factorize(); });
    });
  });
}

} // namespace

void gems::distributeStage(PanelQrOp op) { PanelQr(op).emitLaunch(); }
