// Each number is scaled to near the top of f16's range and written as
// high + low, so that a · x ≈ aHigh · xHigh + aHigh · xLow + aLow · xHigh.
//
// A first kernel splits X. In the second, slabs of 32 levels of the depth go
// round a ring of buffers in shared memory, each of which holds
//
//   | 32 rows of A in f32, for each warp | X's high parts | its low parts |
//
// No other warp needs a warp's rows, so it splits them as it reads them. Lane
// 4·g + t takes rows 4·g to 4·g + 3, and of each 16 levels those from 4·t on:
// any order serves the tensor cores, if X has the same. So a column of X is a
// vector of 8 levels for each t.
#include "passes/svd/lowrank/ThinProduct.h"

#include "passes/emit/Launch.h"

using namespace mlir;
using namespace gems;

namespace {

constexpr int threads = 256, side = 4, slab = 32;
constexpr int tileRows = threads, tileColumns = 128;
/// A warp's sums are two rows of fragments, of 8 columns each.
constexpr int fragments = tileColumns / 8;
constexpr int columnBytes = 2 * slab, imageBytes = tileColumns * columnBytes;
/// A warp's part of A is 32 runs of memory, of either rows or levels.
constexpr int runBytes = slab * sizeof(float), partBytes = slab * runBytes;
constexpr int leftBytes = threads / warpSize * partBytes;
constexpr int bufferBytes = leftBytes + 2 * imageBytes, mostBuffers = 4;
/// Elements up to 2 become this large, a quarter of the largest f16.
constexpr double topScale = 0x1p13;

/// Words of two f16. Coarse numbers have no low parts.
struct Halves {
  void add(Value x, Value y, bool isCoarse) {
    const Value word = make<PackHalvesOp>(x, y);
    high.push_back(word);
    auto getRest = [](Value whole, Value bits) {
      const Value half =
          bitcast(convert(bits, intType(16)), builder().getF16Type());
      return whole - convert(half, whole.getType());
    };
    if (!isCoarse)
      low.push_back(
          make<PackHalvesOp>(getRest(x, word), getRest(y, word >> 16)));
  }

  Values high, low;
};

/// The operands of the second kernel. No value folds into it, so all products
/// share it.
struct Operands {
  /// On the host. `split` is (batch, slab, high or low, column, word).
  Operands(const Array &given, const Array &split, Value depth);

  /// As (batch, row, level).
  const View a, x;
  const Value pieceDepth;
  /// Whether a run of A is one of levels.
  const Value isDeep, runStride, elementStride, hasVectors;
  /// As i32. The threads are all or none: ptxas would convert `isDeep` anew for
  /// each choice.
  const Value deepThreads, buffers;
};

Operands::Operands(const Array &given, const Array &split, Value depth)
    : a(given.hide()), x(split.hide()), pieceDepth(make<OpaqueOp>(depth)),
      isDeep(abs(a.strides[2]) < abs(a.strides[1])),
      runStride(select(isDeep, a.strides[1], a.strides[2])),
      elementStride(select(isDeep, a.strides[2], a.strides[1])),
      hasVectors(eq(elementStride, 1) &
                 eq((getAddress(a.address) / sizeof(float) | runStride |
                     select(a.sizes[0] > 1, a.strides[0], 0)) %
                        side,
                    0)),
      deepThreads(select(isDeep, i32(threads), 0)),
      buffers(toI32(clamp(make<DeviceLimitOp>(Limit::SharedBytes).getValue() /
                              bufferBytes,
                          2, mostBuffers))) {}

/// The byte of a vector in a warp's part. The permutation spreads what 8 lanes
/// read over all banks, whichever way A lies.
Value locate(Value run, Value vector) {
  return run * runBytes + (vector ^ ((run & 4) | (run & 8) >> 2)) * vectorBytes;
}

/// One piece of the depth, for a tile of Y. A slab is known by its first level
/// in the piece, and a buffer by its first byte, both as i32.
class Tile {
public:
  /// `at` has the matrix, the piece, and the first row and column, as i64.
  Tile(const Operands &in, const Values &at, Value isCoarse);

  /// Returns the fragments of the sums.
  Values multiply(Value scale) const;
  void write(const View &y, Value piece, const Values &sums, Value scale) const;

private:
  void fetchA(Value first, Value buffer) const;
  void fetch(Value first, Value buffer) const;
  std::array<Halves, 2> splitA(const Values &runs, Value scale,
                               bool coarse) const;
  Values addSlabs(bool coarse, int count, Value scale) const;
  static Value getPart(Value buffer) {
    return getShared(buffer + threadId() / warpSize * partBytes);
  }

  const Operands &in;
  /// The row is this warp's first.
  const Value matrix, row, column, isCoarse;
  /// As i32. The rows are this warp's.
  const Value depth, rows, columns;
  /// The warp's first element of A, and the thread's first vector of X.
  const Value ofA, ofX;
};

Tile::Tile(const Operands &in, const Values &at, Value isCoarse)
    : in(in), matrix(at[0]), row(at[2] + toI64(threadId() & -warpSize)),
      column(at[3]), isCoarse(isCoarse),
      depth(toI32(min(in.a.sizes[2] - at[1] * in.pieceDepth, in.pieceDepth))),
      rows(toI32(clamp(in.a.sizes[1] - row, 0, slab))),
      columns(toI32(min(in.x.sizes[3] - column, tileColumns))),
      ofA(in.a.getElement(Values{matrix, row, at[1] * in.pieceDepth})),
      ofX(advanceBytes(
          in.x.getElement(
              Values{matrix, at[1] * in.pieceDepth / slab, i64(0), column}),
          threadId() * vectorBytes)) {}

void Tile::fetchA(Value first, Value buffer) const {
  const Type f32 = in.a.element;
  const Value from = advance(ofA, f32, toI64(first) * in.a.strides[2]);
  const Value to = getPart(buffer), levels = min(depth - first, slab);
  auto fetchVectors = [&] {
    constexpr int across = runBytes / vectorBytes, down = warpSize / across;
    const Value top = laneId() / across, vector = laneId() % across;
    const Value mine =
        advance(from, f32, toI64(top) * in.runStride + toI64(vector * side));
    for (int run = 0; run < slab; run += down)
      make<CopyAsyncOp>(
          advanceBytes(to, locate(i32(run), vector) + top * runBytes),
          advance(mine, f32, run * in.runStride), vectorBytes, Value());
  };
  auto fetchElements = [&] {
    const Value runs = select(in.isDeep, rows, levels);
    const Value isInside = laneId() < select(in.isDeep, levels, rows);
    const Value mine = advance(from, f32, toI64(laneId()) * in.elementStride);
    forEach({0, i32(slab), 1, 4}, [&](Value run) {
      make<CopyAsyncOp>(advanceBytes(to, locate(run, laneId() / side) +
                                             laneId() % side * sizeof(float)),
                        advance(mine, f32, toI64(run) * in.runStride),
                        sizeof(float), isInside & (run < runs));
    });
  };
  ifThen(in.hasVectors & eq(min(rows, levels), slab), fetchVectors,
         fetchElements);
}

void Tile::fetch(Value first, Value buffer) const {
  ifThen(first < depth, [&] {
    fetchA(first, buffer);
    const Value from =
        advance(ofX, in.x.element, toI64(first / slab) * in.x.strides[1]);
    const Value to = getShared(buffer + leftBytes + threadId() * vectorBytes);
    for (const int plane : {0, 1})
      for (const int byte : {0, imageBytes / 2})
        ifThen((plane ? ~isCoarse : i1(true)) &
                   (byte ? eq(columns, tileColumns) : i1(true)),
               [&] {
                 make<CopyAsyncOp>(
                     advanceBytes(to, plane * imageBytes + byte),
                     advanceBytes(
                         advance(from, in.x.element, plane * in.x.strides[2]),
                         byte),
                     vectorBytes, Value());
               });
  });
  make<CopyCommitOp>();
}

/// Of two patches of 4×4. Rows 2·i and 2·i + 1 are those of fragment row i.
std::array<Halves, 2> Tile::splitA(const Values &runs, Value scale,
                                   bool coarse) const {
  std::array<Halves, 2> words;
  for (const int patch : {0, side}) {
    auto get = [&](int i, int j) {
      return scale * select(threadId() < in.deepThreads,
                            extract(runs[patch + i], j),
                            extract(runs[patch + j], i));
    };
    for (const int pair : {0, 2})
      for (const int i : llvm::seq(side))
        words[i / 2].add(get(i, pair), get(i, pair + 1), coarse);
  }
  return words;
}

/// The tensor cores truncate, so they add up only one slab of a fine product.
Values addSlab(Value images, ArrayRef<Halves> left, Values sums) {
  const bool isCoarse = left[0].low.empty();
  auto addProduct = [](ArrayRef<Value> words, Value right, Value sum) {
    for (const size_t half : {0, 1})
      sum = make<HalfMmaOp>(
          makeVector(words.slice(4 * half, 4)),
          makeVector({extract(right, 2 * half), extract(right, 2 * half + 1)}),
          sum);
    return sum;
  };
  const Value mine = advanceBytes(images, laneId() * vectorBytes);
  for (const size_t fragment : llvm::seq(sums.size() / 2)) {
    const Value at = advanceBytes(mine, fragment * 8 * columnBytes);
    const Value high = load(getCopyType(), at);
    const Value low =
        isCoarse ? Value() : load(getCopyType(), advanceBytes(at, imageBytes));
    for (auto [number, rows] : llvm::enumerate(left)) {
      Value &sum = sums[2 * fragment + number];
      if (isCoarse) {
        sum = addProduct(rows.high, high, sum);
        continue;
      }
      const Value zero = constant(sum.getType(), 0);
      const Value small =
          addProduct(rows.high, low, addProduct(rows.low, high, zero));
      sum = sum + addProduct(rows.high, high, small);
    }
  }
  return sums;
}

/// For so many fragments across.
Values Tile::addSlabs(bool coarse, int count, Value scale) const {
  const Type vector = VectorType::get({side}, in.a.element);
  const Value zero = constant(vector, 0), g = laneId() / side,
              t = laneId() % side;
  const Values patches = llvm::map_to_vector(llvm::seq(2), [&](int half) {
    return select(in.isDeep, locate(side * g, side * half + t),
                  locate(slab / 2 * half + side * t, g));
  });
  const Value last = (in.buffers - 1) * bufferBytes;
  Values sums = forEach(
      {0, depth, slab}, concat(Values(2 * size_t(count), zero), last),
      [&](Value first, Values state) {
        const Value freed = state.pop_back_val();
        const Value buffer = select(eq(freed, last), 0, freed + bufferBytes);
        make<CopyWaitOp>(mostBuffers - 2);
        for (const int fewer : llvm::seq(2, mostBuffers))
          ifThen(eq(in.buffers, fewer), [&] { make<CopyWaitOp>(fewer - 2); });
        make<BarrierOp>(Scope::Block);
        Values runs;
        for (const Value patch : patches)
          for (const int run : llvm::seq(side))
            runs.push_back(load(
                vector, advanceBytes(getPart(buffer), patch + run * runBytes)));
        fetch(first + (in.buffers - 1) * slab, freed);
        return concat(addSlab(getShared(buffer + leftBytes),
                              splitA(runs, scale, coarse), state),
                      buffer);
      });
  sums.pop_back();
  sums.resize(size_t{2} * fragments, zero);
  return sums;
}

Values Tile::multiply(Value scale) const {
  forEach({0, in.buffers - 1},
          [&](Value number) { fetch(number * slab, number * bufferBytes); });
  const SmallVector<Type> types(size_t{2} * fragments,
                                VectorType::get({side}, in.a.element));
  auto withColumns = [&](bool coarse) {
    return ifElse(
        eq(columns, tileColumns), types,
        [&] { return addSlabs(coarse, fragments, scale); },
        [&] { return addSlabs(coarse, fragments / 2, scale); });
  };
  return ifElse(
      isCoarse, types, [&] { return withColumns(true); },
      [&] { return withColumns(false); });
}

void Tile::write(const View &y, Value piece, const Values &sums,
                 Value scale) const {
  const Value mine = row + toI64(laneId() & -side);
  for (const int i : llvm::seq(side))
    for (const int from : {0, fragments / 2})
      ifThen((mine + i < y.sizes[2]) & (8 * from < columns), [&] {
        const Value start = y.getElement(Values{
            matrix, piece, mine + i, column + toI64(laneId() % side * 2)});
        for (const int fragment : llvm::seq(from, from + fragments / 2)) {
          const Value sum = sums[2 * fragment + i / 2];
          store(scale * makeVector({extract(sum, i % 2 * 2),
                                    extract(sum, i % 2 * 2 + 1)}),
                advance(start, y.element, 8 * fragment));
        }
      });
}

/// Y has too few tiles to fill the GPU, so the depth is cut too, where that
/// leaves the fewest multiprocessors idle. No sum is so long that it drifts.
Value choosePieceDepth(Value tiles, Value depth) {
  constexpr int longest = 8192, shortest = 256, mostRounds = 4;
  /// The levels that take as long as a tile's start and its partial sums.
  constexpr int overhead = 128;
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  Value best = i64(longest), least = i64(INT64_MAX);
  for (const int rounds : llvm::seq_inclusive(1, mostRounds)) {
    const Value filling = min(rounds * processors / tiles, depth / shortest);
    const Value pieces = max(filling, ceilDiv(depth, longest));
    const Value each = roundUp(ceilDiv(depth, pieces), slab);
    const Value cost = ceilDiv(tiles * pieces, processors) * (each + overhead);
    best = select(cost < least, each, best);
    least = min(cost, least);
  }
  return best;
}

/// Element `index` of an array that may have the null address.
Value loadOr(Value otherwise, Value array, Value index) {
  const Type type = otherwise.getType();
  return ifElse(ne(getAddress(array), 0),
                [&] { return Values{load(type, advance(array, type, index))}; },
                {otherwise})[0];
}

/// A ThinProduct's values, hidden from folding.
struct Scales {
  explicit Scales(const ThinProduct &product)
      : gains(hide(product.gains)), most(hide(product.most)),
        factors(hide(product.factors)), areCoarse(hide(product.areCoarse)) {}

  // On the device.
  Value isCoarse(Value matrix) const {
    return ne(loadOr(i32(0), areCoarse, matrix), 0);
  }
  Value getOfX(Value matrix) const {
    const FloatFormat format(most.getType());
    const Value bound =
        most * loadOr(constant(format.type, 1), factors, matrix);
    return topScale *
           format.makePower(2 * format.bias - format.getExponent(bound));
  }

  const Value gains, most, factors, areCoarse;

private:
  static Value hide(Value given) {
    return make<OpaqueOp>(given ? given : getNullFlag());
  }
};

/// Zeros fill the last slab up.
Array split(const Array &given, const Scales &scales) {
  const Array x = given.hide();
  const Value depth = x.sizes[1];
  const Array words =
      Array::reserve(intType(32), {x.sizes[0], ceilDiv(depth, slab), i64(2),
                                   x.sizes[2], i64(slab / 2)});
  const Values points{words.sizes[0], words.sizes[1], x.sizes[2], i64(side)};
  parallel("thin_split", points, 1, [&](const Values &at) {
    const Value b = at[0], j = at[2], t = at[3];
    const Value scale = convert(scales.getOfX(b), x.element);
    auto get = [&](int offset) {
      const Value level = at[1] * slab + side * t + offset;
      return select(level < depth, scale * x({b, min(level, depth - 1), j}), 0);
    };
    Halves halves;
    for (const int offset : {0, 2, slab / 2, slab / 2 + 2})
      halves.add(get(offset), get(offset + 1), false);
    auto write = [&](int plane, const Values &four) {
      store(makeVector(four),
            words.getElement(Values{b, at[1], i64(plane), j, side * t}));
    };
    write(0, halves.high);
    ifThen(~scales.isCoarse(b), [&] { write(1, halves.low); });
  });
  return words;
}

/// Of dense arrays. With a vector for each point, there are few blocks to skip.
void addPieces(const Array &parts, const Array &y) {
  const Type vector = VectorType::get({side}, y.element);
  const Values points{y.sizes[0], y.sizes[1] * y.sizes[2] / side};
  parallel("thin_pieces", points, 1, [&](const Values &at) {
    auto locate = [&](const Array &array, const Values &matrix) {
      return advance(array.getElement(matrix), y.element, side * at[1]);
    };
    const Values total = forEach(
        {0, parts.sizes[1], 1, 4}, {constant(vector, 0)},
        [&](Value piece, const Values &sofar) {
          return Values{sofar[0] + load(vector, locate(parts, {at[0], piece}))};
        });
    store(total[0], locate(y, {at[0]}));
  });
}

void launchTiles(const Operands &in, const Scales &scales, const View &y) {
  const Values counts{y.sizes[0], y.sizes[1], ceilDiv(y.sizes[2], tileRows),
                      ceilDiv(y.sizes[3], tileColumns)};
  const Value units = getProduct(counts);
  auto run = [&](Value unit) {
    const Values at = splitIndex(unit, counts);
    const Tile tile(in, {at[0], at[1], at[2] * tileRows, at[3] * tileColumns},
                    scales.isCoarse(at[0]));
    // No f32 needs more than this, and a subnormal one has few bits to keep.
    const Type work = getWorkType(y.element);
    const Value given = convert(load(work, advance(scales.gains, work, at[0])),
                                builder().getF64Type());
    const Value gain = select(given > 0x1p150, 0x1p150, given);
    const Value scale = min(topScale * gain, 0x1p127);
    const Values sums = tile.multiply(convert(scale, y.element));
    tile.write(y, at[1], sums,
               convert(gain / (scale * scales.getOfX(at[0])), y.element));
    make<BarrierOp>(Scope::Block);
  };
  LaunchShape shape{limitBlocks(units), i64(threads),
                    toI64(in.buffers * bufferBytes), threads};
  shape.name = "thin_product";
  launch(shape, [&] { forEach({toI64(blockId()), units, shape.blocks}, run); });
}

} // namespace

void ThinProduct::operator()(const Array &a, const Array &x,
                             const Array &y) const {
  const Value rows = y.sizes[1], width = y.sizes[2], depth = x.sizes[1];
  const Value pieceDepth = choosePieceDepth(
      ceilDiv(rows, tileRows) * ceilDiv(width, tileColumns), depth);
  const Value pieces = ceilDiv(depth, pieceDepth), isCut = pieces > 1;
  const Scales scales(*this);
  phase([&] {
    const Array parts = Array::reserve(
        y.element, {y.sizes[0], select(isCut, pieces, 0), rows, width});
    View sums = select(isCut, parts, y.insert(1, 1, 0)).hide();
    sums.strides.back() = i64(1);
    launchTiles(Operands(a, split(x, scales), pieceDepth), scales, sums);
    ifThen(isCut, [&] { addPieces(parts.hide(), y.hide()); });
  });
}
