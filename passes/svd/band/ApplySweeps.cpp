// The distribution of gems.apply_sweeps.
//
// Reflectors that overlap must act from the last sweep to the first, and that
// holds if each station applies all its packs before the next station starts.
// A station's packs climb the matrix by a tile of rows each. So a warp slides a
// window of 16 columns up the matrix in registers: a tile enters at the top,
// the pack acts, and a tile leaves at the bottom. That is the tile that enters
// the next station's window, so a block chains several stations through shared
// memory, each a step behind the last.
//
// A tile is held transposed, as the C of a gems.mma. It then serves as the A of
// two more without a shuffle: one takes the even rows, and one the odd.
#include "dialect/Elements.h"
#include "passes/emit/Launch.h"
#include "passes/svd/band/Band.h"
#include "passes/svd/band/Packs.h"
#include "passes/svd/band/Rows.h"

using namespace mlir;
using namespace gems;

namespace {

constexpr int warpColumns = TileMmaOp::fragmentRows;
constexpr int side = PackLayout::side;
/// The elements of a tile in each lane.
constexpr int laneElements = side * warpColumns / warpSize;
/// For each station's packs. All but one are on their way.
constexpr int buffers = 3;

/// Shared memory holds:
///
///   | `buffers` packs for each link | two tiles for each warp that hands on |
class SweepApplication {
public:
  /// A chain has `links` stations, each with `linkWarps` warps.
  SweepApplication(ApplySweepsOp op, const Array &columns, int links,
                   int linkWarps);
  int getSharedBytes() const {
    return links * buffers * packBytes +
           2 * (links - 1) * linkWarps * tileBytes;
  }
  void emitLaunch();

private:
  /// A link's pack in this step, which may not exist.
  Value getPack(Value step) const { return firstPacks - 1 - step + link; }
  Value hasPack(Value step) const {
    return (getPack(step) >= 0) & (getPack(step) < ownPacks);
  }
  Value getBuffer(Value step) const {
    return getShared((link * buffers + step % buffers) * packBytes);
  }
  void fetchPack(Value step) const;
  void forEachElement(Value tile,
                      function_ref<void(int, Value, Value)> visit) const;
  Numbers loadElements(Value tile) const;
  void storeTile(Number x, Value tile) const;
  void forEachHanded(Value sender, Value step,
                     function_ref<void(int, int, Value)> visit) const;
  Number takeOver(Value step) const;
  void handOn(Number x, Value step) const;
  Number readPack(Value buffer, Type type, size_t tile, Value row,
                  Value column) const;
  void applyPack(Numbers &window, Value buffer) const;
  void applyInTurn(Numbers &window, Value buffer) const;
  void runChain(Value firstStation);

  const View packs, matrix;
  const Type element, work;
  const PackLayout layout;
  const int links, linkWarps, packBytes, tileBytes;
  const Number zeros;
  // On the device; all but the first two are i32.
  Value batch, firstColumn, warp, link, station, firstPacks, ownPacks;
};

SweepApplication::SweepApplication(ApplySweepsOp op, const Array &columns,
                                   int links, int linkWarps)
    : packs(View::of(op.getPacks())), matrix(columns), element(matrix.element),
      work(packs.element),
      layout(element, matrix.sizes[1], static_cast<int>(op.getWidth())),
      links(links), linkWarps(linkWarps),
      packBytes(layout.packSize * getByteSize(work)),
      tileBytes(layout.parts * side * warpColumns * getByteSize(work)),
      zeros(Number::of(element, 0).map([&](Value) {
        return constant(VectorType::get({laneElements}, work), 0);
      })) {}

void SweepApplication::fetchPack(Value step) const {
  ifThen(hasPack(step), [&] {
    const Value from = packs.getElement(
        {batch, layout.getOffset(toI64(station), toI64(getPack(step)))});
    const int linkThreads = linkWarps * warpSize;
    for (int first = 0; first < packBytes; first += linkThreads * vectorBytes) {
      const Value byte = threadId() % linkThreads * vectorBytes + first;
      ifThen(byte < packBytes, [&] {
        fetch(getCopyType(), advanceBytes(getBuffer(step), byte),
              advanceBytes(from, byte));
      });
    }
  });
  make<CopyCommitOp>();
}

/// Gives `visit` each of the lane's elements, with its address and whether the
/// matrix has it.
void SweepApplication::forEachElement(
    Value tile, function_ref<void(int, Value, Value)> visit) const {
  for (const int place : llvm::seq(laneElements)) {
    const Value row = tile * side + 2 * (laneId() & 3) + place % 2;
    const Value column = firstColumn + toI64(laneId() / 4 + place / 2 * 8);
    visit(place, matrix.getElement({batch, row, column}),
          (row >= 0) & (row < toI32(matrix.sizes[1])) &
              (column < matrix.sizes[2]));
  }
}

/// Nothing here waits for the loads.
Numbers SweepApplication::loadElements(Value tile) const {
  Numbers elements;
  forEachElement(tile, [&](int, Value address, Value inside) {
    elements.push_back(Number::fromParts(ifElse(
        inside,
        [&] { return Number::unpack(load(element, address)).getParts(); },
        Number::of(element, 0).getParts())));
  });
  return elements;
}

static Number makeTile(Numbers elements, Type work) {
  for (Number &number : elements)
    number = convert(number, work);
  return makeVector(elements);
}

void SweepApplication::storeTile(Number x, Value tile) const {
  forEachElement(tile, [&](int place, Value address, Value inside) {
    const Number number = extract(x, place);
    ifThen(inside, [&] { store(convert(number, element).pack(), address); });
  });
}

/// Gives `visit` each part and half of the lane's share of a tile that the warp
/// `sender` hands on, with its address.
void SweepApplication::forEachHanded(
    Value sender, Value step, function_ref<void(int, int, Value)> visit) const {
  const int64_t pairBytes = 2 * getByteSize(work);
  const Value tile =
      getShared(links * buffers * packBytes +
                (2 * sender + (step & 1)) * tileBytes + laneId() * pairBytes);
  for (const int part : llvm::seq(layout.parts))
    for (const int half : {0, 1})
      visit(part, half,
            advanceBytes(tile, (2 * part + half) * warpSize * pairBytes));
}

Number SweepApplication::takeOver(Value step) const {
  SmallVector<Values> parts(layout.parts);
  forEachHanded(warp - linkWarps, step - 1, [&](int part, int, Value address) {
    const Value pair = load(VectorType::get({2}, work), address);
    parts[part].append({extract(pair, 0), extract(pair, 1)});
  });
  return Number::fromParts(llvm::map_to_vector(
      parts, [](const Values &part) { return makeVector(part); }));
}

void SweepApplication::handOn(Number x, Value step) const {
  forEachHanded(warp, step, [&](int part, int half, Value address) {
    const Value all = x.getParts()[part];
    store(makeVector({extract(all, 2 * half), extract(all, 2 * half + 1)}),
          address);
  });
}

/// `sum` plus the even or odd columns of `a` times `b`.
static Number addProduct(Number a, int odd, Number b, Number sum) {
  return mma(makeVector({extract(a, odd), extract(a, 2 + odd)}), b, sum);
}

Number SweepApplication::readPack(Value buffer, Type type, size_t tile,
                                  Value row, Value column) const {
  const Value first = advance(buffer, work, PackLayout::locate(row, column));
  return Number::fromParts(
      llvm::map_to_vector(llvm::seq(layout.parts), [&](int part) {
        return load(
            type, advance(first, work,
                          (tile * layout.parts + part) * PackLayout::tileSize));
      }));
}

/// In f32. The tensor cores would truncate each of a vector's many updates, and
/// so shrink it.
void SweepApplication::applyInTurn(Numbers &window, Value buffer) const {
  // The lane's rows of each of its two columns.
  std::array<Numbers, 2> columns;
  for (const Number tile : window)
    for (const int place : llvm::seq(laneElements))
      columns[place / 2].push_back(extract(tile, place));
  for (const int j : llvm::reverse(llvm::seq(side))) {
    Numbers v;
    for (const size_t tile : llvm::seq(window.size())) {
      const Number pair = readPack(buffer, VectorType::get({2}, work), tile,
                                   i32(j), 2 * (laneId() & 3));
      v.append({extract(pair, 0), extract(pair, 1)});
    }
    const Number negated =
        readPack(buffer, work, window.size(), i32(j), i32(j));
    const Numbers dots = unflatten(
        reduceLanes(Reduction::Sum,
                    flatten({dot(v, columns[0]), dot(v, columns[1])}), i32(3)),
        element);
    for (auto [column, product] : llvm::zip_equal(columns, dots)) {
      const Number weight = negated * product;
      for (auto [x, along] : llvm::zip_equal(column, v))
        x = fma(weight, along, x);
    }
  }
  for (auto [number, tile] : llvm::enumerate(window))
    tile =
        makeVector(Numbers{columns[0][2 * number], columns[0][2 * number + 1],
                           columns[1][2 * number], columns[1][2 * number + 1]});
}

/// Cᵀ ← Cᵀ − Cᵀ · conj(V) · Tᵀ · Vᵀ.
void SweepApplication::applyPack(Numbers &window, Value buffer) const {
  const Value single = laneId() / 4, pair = 2 * (laneId() & 3);
  auto addTransposed = [&](Number a, size_t tile, Number sum) {
    const Number b =
        readPack(buffer, VectorType::get({2}, work), tile, single, pair);
    for (const int odd : {0, 1})
      sum = addProduct(a, odd, extract(b, odd), sum);
    return sum;
  };
  Numbers dots(2, zeros);
  // The new tile comes last, as it may still be on its way.
  for (const size_t tile : llvm::reverse(llvm::seq(window.size())))
    for (const int odd : {0, 1})
      dots[odd] = addProduct(
          window[tile], odd,
          conj(readPack(buffer, work, tile, pair + odd, single)), dots[odd]);
  const Number weights = addTransposed(addUp(dots), window.size(), zeros);
  for (const size_t tile : llvm::reverse(llvm::seq(window.size())))
    window[tile] = addTransposed(weights, tile, window[tile]);
}

void SweepApplication::runChain(Value firstStation) {
  station = firstStation + link;
  firstPacks = toI32(layout.countPacks(toI64(firstStation)));
  ownPacks = firstPacks - link * layout.reach;
  const Value firstTile = station * layout.reach, isFirst = eq(link, 0);
  const size_t waiting = size_t{laneElements} * layout.parts;
  // The first link loads each tile a step ahead.
  auto loadAhead = [&](Value step, const Values &otherwise) {
    return ifElse(
        isFirst,
        [&] { return flatten(loadElements(firstTile + getPack(step))); },
        otherwise);
  };
  auto slide = [&](Value step, const Values &state) {
    const Values ahead(ArrayRef(state).take_front(waiting));
    Numbers window = unflatten(
        ifElse(
            isFirst, getTypes(zeros.getParts()),
            [&] {
              return makeTile(unflatten(ahead, element), work).getParts();
            },
            [&] { return takeOver(step).getParts(); }),
        element);
    const Values next = loadAhead(step + 1, ahead);
    window.append(unflatten(ArrayRef(state).drop_front(waiting), element));
    if (work.isF32())
      applyInTurn(window, getBuffer(step));
    else
      applyPack(window, getBuffer(step));
    const Number last = window.pop_back_val();
    ifThen(
        link < links - 1, [&] { handOn(last, step); },
        [&] { storeTile(last, firstTile + layout.reach + getPack(step)); });
    return concat(next, flatten(window));
  };

  forEach({0, i32(buffers - 1)}, [&](Value step) { fetchPack(step); });
  const Values nothing = flatten(Numbers(laneElements, Number::of(element, 0)));
  const Values end = forEach(
      {0, firstPacks + (links - 1)},
      concat(loadAhead(i32(0), nothing), flatten(Numbers(layout.reach, zeros))),
      [&](Value step, const Values &state) {
        make<CopyWaitOp>(buffers - 2);
        make<BarrierOp>(Scope::Block);
        fetchPack(step + (buffers - 1));
        return ifElse(hasPack(step), [&] { return slide(step, state); }, state);
      });
  // No later station reaches the rows that the windows end on.
  const Numbers window = unflatten(ArrayRef(end).drop_front(waiting), element);
  for (const int tile : llvm::seq(layout.reach))
    storeTile(window[tile], firstTile + tile);
  make<BarrierOp>(Scope::Block);
}

void SweepApplication::emitLaunch() {
  const int threads = links * linkWarps * warpSize;
  const int blockColumns = linkWarps * warpColumns;
  make<RequireOp>(matrix.sizes[1] <= 1 << 26);
  const Value strips = ceilDiv(matrix.sizes[2], blockColumns);
  const Value units = matrix.sizes[0] * strips;
  LaunchShape shape{limitBlocks(units), i64(threads), i64(getSharedBytes()),
                    threads};
  shape.name = "apply_sweeps";
  // From here on, one instruction multiplies all 16 columns.
  shape.betterArchitecture = work.isF32() ? 0 : 90;
  launch(shape, [&] {
    warp = threadId() / warpSize;
    link = warp / linkWarps;
    forEach({toI64(blockId()), units, shape.blocks}, [&](Value unit) {
      batch = unit / strips;
      firstColumn =
          unit % strips * blockColumns + toI64(warp % linkWarps * warpColumns);
      forEach({0, toI32(layout.stations), links},
              [&](Value first) { runChain(first); });
    });
  });
}

} // namespace

void gems::distributeStage(ApplySweepsOp op) {
  // Where a last wave of blocks would leave half the GPU idle, narrower ones
  // take its columns.
  const Array matrix = Array::of(op.getMatrix());
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value columns = matrix.sizes[2],
              halfWave = processors * warpColumns / matrix.sizes[0];
  const Value left = columns % (2 * halfWave);
  const Value last = select(left <= halfWave, left, 0), first = columns - last;
  ifThen(first > 0, [&] {
    SweepApplication(op, matrix.slice(2, 0, first), 4, 2).emitLaunch();
  });
  ifThen(last > 0, [&] {
    // A longer chain keeps as many warps at work, where its packs fit.
    const Array rest = matrix.slice(2, first, last);
    SweepApplication longer(op, rest, 8, 1);
    ifThen(
        longer.getSharedBytes() <= leastSharedBytes
            ? i1(true)
            : longer.getSharedBytes() <=
                  make<DeviceLimitOp>(Limit::SharedBytes).getValue(),
        [&] { longer.emitLaunch(); },
        [&] { SweepApplication(op, rest, 4, 1).emitLaunch(); });
  });
}
