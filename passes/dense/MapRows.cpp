// The distribution of gems.map_rows. Each warp streams rows through a ring of
// images in shared memory, and multiplies them on the tensor cores.
//
// As many rows as fit the width count as one long row. X is then repeated along
// a diagonal, and the Gram matrix is the sum of the squares along one. So every
// count of columns keeps at least half the lanes busy. Spare columns repeat the
// last, as do rows past the end, so no load needs a branch.
//
// An image is some tiles of 8 long rows. Of a tile, lane 4·g + t holds:
//
//   as a factor   row g, in column t and every fourth after it
//   as Q          rows 2·t and 2·t + 1, in column g and every eighth
//
// The product is formed as Qᵀ = Xᵀ · Aᵀ, whose sums are then Q as both operands
// of its Gram matrix.
#include "dialect/Elements.h"
#include "passes/dense/Dense.h"
#include "passes/dense/Numbers.h"
#include "passes/emit/Launch.h"

using namespace mlir;
using namespace gems;

namespace {

constexpr int warps = MapRowsOp::warps, threads = warps * warpSize;
constexpr int side = TileMmaOp::fragmentColumns;
constexpr int depth = TileMmaOp::fragmentDepth;
/// The parts that a lane loads in a step.
constexpr int partsInFlight = 16;
/// Up to 2 to this power and down to its inverse, no square that counts leaves
/// the range.
int getSafeExponent(Type real) { return real.isF32() ? 24 : 350; }

/// All but one are on their way.
constexpr int images = 3;

/// In an image.
struct Place {
  Value row, column;
};
using Places = SmallVector<Place>;

/// Shared memory holds:
///
///   | fragments of Xᵀ, in the order of the lanes | each warp's images |
///                                                | then its sums      |
class RowMap {
public:
  explicit RowMap(MapRowsOp op);
  void emitLaunch();

private:
  Places getFactorPlaces() const;
  Places getResultPlaces() const;
  /// In the piece, and past its end too. A step is named by its first row.
  Value getRow(Value step, const Place &place) const;
  Value getColumn(const Place &place) const;
  Value locate(Value image, const Place &place) const;
  void forEachElement(const View &array, Value step, Value image,
                      function_ref<void(Value, Value, Value)> visit) const;
  Numbers dropRepeats(const Numbers &q, Value step) const;
  void write(const Numbers &q, Value step, Value image) const;
  Value locateFragment(Operand number, int part) const;
  Value locateSum(Operand warp, Value i, Value j) const;

  void spreadFactors() const;
  Numbers addNoise(Numbers elements, Value step, Value amplitude) const;
  Numbers multiply(const Numbers &elements) const;
  Numbers addGram(const Numbers &q, Numbers sums) const;
  Values useImage(Value image, Value step, Value scale, Value amplitude,
                  ValueRange state) const;
  Values walk(Value scale, Value amplitude) const;
  Numbers walkInRange() const;
  void writeGram(const Numbers &sums) const;

  std::optional<View> factors, terms, output, grams, exponents;
  const View a;
  const Value conjugate;
  const Type wide;
  const FloatFormat format;
  const int width, parts, tiles, pitch, imageBytes, fragmentBytes,
      gramFragments;
  /// `folded` rows make a long one.
  const Value k, folded, pieceRows, pieces;
  const Divider byColumns;
  // On the device. The piece has `count` rows from `first` on.
  Value matrix, piece, first, count;
};

RowMap::RowMap(MapRowsOp op)
    : a(View::of(op.getA())), conjugate(op.getConjugate()),
      wide((op.getGrams() ? op.getGrams().getType() : op.getFactors().getType())
               .getElementType()),
      format(getRealType(wide)), width(static_cast<int>(op.getWidth())),
      parts(countParts(wide)),
      tiles(partsInFlight * warpSize / (side * width * parts)),
      pitch(width + depth),
      imageBytes(tiles * side * pitch * getByteSize(a.element)),
      fragmentBytes(op.getFactors() ? width * width * getByteSize(wide) : 0),
      gramFragments(op.getGrams() ? width / 16 * (width / 16 + 1) : 0),
      k(toI32(a.sizes[2])), folded(width / max(k, 1)), pieceRows(op.getRows()),
      pieces(ceilDiv(a.sizes[1], pieceRows)), byColumns(k) {
  auto view = [](Value memref) {
    return memref ? std::optional(View::of(memref)) : std::nullopt;
  };
  factors = view(op.getFactors());
  terms = view(op.getTerms());
  output = view(op.getOutput());
  grams = view(op.getGrams());
  exponents = view(op.getExponents());
}

/// By tile, and then by level.
Places RowMap::getFactorPlaces() const {
  const Value g = laneId() / depth, t = laneId() % depth;
  Places places;
  for (const int tile : llvm::seq(tiles))
    for (int level = 0; level < width; level += depth)
      places.push_back({g + tile * side, t + level});
  return places;
}

/// By row, and then by column.
Places RowMap::getResultPlaces() const {
  const Value g = laneId() / depth, t = laneId() % depth;
  Places places;
  for (const int row : llvm::seq(2 * tiles))
    for (int column = 0; column < width; column += side)
      places.push_back({2 * t + (row / 2 * side + row % 2), g + column});
  return places;
}

Value RowMap::getRow(Value step, const Place &place) const {
  return step + place.row * folded +
         byColumns(min(place.column, folded * k - 1)).first;
}

Value RowMap::getColumn(const Place &place) const {
  return byColumns(min(place.column, folded * k - 1)).second;
}

Value RowMap::locate(Value image, const Place &place) const {
  return advance(image, a.element, place.row * pitch + place.column);
}

/// Gives `visit` the lane's share of the elements, in the array and in the
/// image, and whether each is no repeat of the last row. Adjacent lanes follow
/// the array's smaller stride.
void RowMap::forEachElement(
    const View &array, Value step, Value image,
    function_ref<void(Value, Value, Value)> visit) const {
  const int rows = tiles * side, share = rows * width / warpSize;
  const Value rowBytes = array.strides[1] * getByteSize(array.element);
  auto take = [&](const Place &place) {
    const Value row = getRow(step, place);
    visit(advanceBytes(array.getElement({matrix, first, getColumn(place)}),
                       (toI64(min(row, count - 1)) & UINT32_MAX) * rowBytes),
          locate(image, place), row < count);
  };
  auto alongRows = [&] {
    for (const int turn : llvm::seq(share))
      take({laneId() / width + turn * warpSize / width, laneId() % width});
  };
  // Unrolled, this would keep the address of every column in registers.
  auto alongColumns = [&] {
    forEach({laneId() / rows, width, warpSize / rows, 2},
            [&](Value column) { take({laneId() % rows, column}); });
  };
  ifThen(abs(array.strides[1]) < abs(array.strides[2]), alongColumns,
         alongRows);
}

Value RowMap::locateFragment(Operand number, int part) const {
  return getShared(
      ((number.as(intType(32)) * parts + part) * warpSize + laneId()) *
      (2 * getByteSize(format.type)));
}

Value RowMap::locateSum(Operand warp, Value i, Value j) const {
  return advance(getShared(i32(fragmentBytes)), wide,
                 (warp.as(intType(32)) * width + i) * (width + 1) + j);
}

/// Fragments are numbered by level, and then by 16 columns of Q.
void RowMap::spreadFactors() const {
  const int across = width / (2 * side);
  forEach({threadId() / warpSize, across * width / depth, warps},
          [&](Value number) {
            const auto [fold, i] =
                byColumns(number / across * depth + laneId() % depth);
            Numbers pair;
            for (const int half : {0, side}) {
              const auto [other, j] = byColumns(
                  min(number % across * (2 * side) + half + laneId() / depth,
                      folded * k - 1));
              const Value x = load(wide, factors->getElement({matrix, i, j}));
              pair.push_back(select(eq(fold, other), Number::unpack(x),
                                    Number::of(wide, 0)));
            }
            for (auto [part, x] : llvm::enumerate(makeVector(pair).getParts()))
              store(x, locateFragment(number, static_cast<int>(part)));
          });
  make<BarrierOp>(Scope::Block);
}

Numbers RowMap::addNoise(Numbers elements, Value step, Value amplitude) const {
  for (auto [x, place] : llvm::zip_equal(elements, getFactorPlaces())) {
    const Value number =
        (toI32(first) + min(getRow(step, place), count - 1)) * k +
        getColumn(place);
    x.re = fma(convert(scramble(number + 1), format.type), 0x1p-31 * amplitude,
               x.re);
  }
  return elements;
}

Numbers RowMap::dropRepeats(const Numbers &q, Value step) const {
  auto drop = [&] {
    Numbers kept = q;
    for (auto [x, place] : llvm::zip_equal(kept, getResultPlaces()))
      x = select(getRow(step, place) < count, x, Number::of(wide, 0));
    return flatten(kept);
  };
  return unflatten(
      ifElse(step + tiles * side * folded > count, drop, flatten(q)), wide);
}

/// From the places of a factor to those of the result.
Numbers RowMap::multiply(const Numbers &elements) const {
  const int across = width / (2 * side), levels = width / depth;
  const Number zeros = makeVector(Numbers(4, Number::of(wide, 0)));
  Numbers sums(size_t{1} * tiles * across, zeros);
  auto getFragment = [&](int level, int columns) {
    return Number::fromParts(
        llvm::map_to_vector(llvm::seq(parts), [&](int part) {
          return load(VectorType::get({2}, format.type),
                      locateFragment(level * across + columns, part));
        }));
  };
  for (int level = 0; level < levels; level += 2)
    for (const int columns : llvm::seq(across)) {
      const Number x[] = {getFragment(level, columns),
                          getFragment(level + 1, columns)};
      for (const int tile : llvm::seq(tiles))
        for (const int next : {0, 1}) {
          Number &sum = sums[tile * across + columns];
          sum = mma(x[next], elements[tile * levels + level + next], sum);
        }
    }
  Numbers q;
  for (const int tile : llvm::seq(tiles))
    for (const int row : {0, 1})
      for (const int columns : llvm::seq(2 * across))
        q.push_back(
            extract(sums[tile * across + columns / 2], columns % 2 * 2 + row));
  return q;
}

/// `sums` are the fragments on and below the diagonal, row after row.
Numbers RowMap::addGram(const Numbers &q, Numbers sums) const {
  const size_t across = width / side;
  for (ArrayRef tile = q; !tile.empty(); tile = tile.drop_front(2 * across)) {
    Number *sum = sums.begin();
    for (size_t i = 0; i < across; i += 2)
      for (size_t j = 0; j < i + 2; ++j, ++sum)
        for (const size_t row : {size_t{0}, across})
          *sum = mma(conj(makeVector(tile.slice(row + i, 2))), tile[row + j],
                     *sum);
  }
  return sums;
}

void RowMap::write(const Numbers &q, Value step, Value image) const {
  make<BarrierOp>(Scope::Warp);
  for (auto [x, place] : llvm::zip_equal(q, getResultPlaces()))
    store(narrowForStore(convert(x, getComputeType(a.element)), a.element,
                         conjugate),
          locate(image, place));
  make<BarrierOp>(Scope::Warp);
  forEachElement(*output, step, image, [&](Value to, Value from, Value exists) {
    // A repeated row lies in another fold, which may round differently.
    const Value x = load(a.element, from);
    ifThen(exists,
           [&] { store(castElement(x, a.element, output->element), to); });
  });
}

/// Takes and gives what `walk` gives.
Values RowMap::useImage(Value image, Value step, Value scale, Value amplitude,
                        ValueRange state) const {
  Value top = state.back();
  Numbers q;
  for (const Place &place : factors ? getFactorPlaces() : getResultPlaces()) {
    Number x = Number::unpack(load(a.element, locate(image, place)));
    if (exponents)
      for (const Value part : x.getParts())
        top = max(top, getHighWord(part) & INT32_MAX);
    x = convert(convert(x, getComputeType(a.element)), wide);
    q.push_back(scale ? scale * x : x);
  }
  if (factors) {
    auto disturb = [&] { return flatten(addNoise(q, step, amplitude)); };
    q = multiply(unflatten(ifElse(amplitude > 0, disturb, flatten(q)), wide));
  }
  if (output)
    write(q, step, image);
  Numbers sums = unflatten(state.drop_back(), wide);
  if (grams)
    sums = addGram(dropRepeats(q, step), sums);
  return concat(flatten(sums), top);
}

/// Goes through the piece. Gives the warp's sums, and then the lane's largest
/// high word of an element, if exponents are wanted.
Values RowMap::walk(Value scale, Value amplitude) const {
  const Value warp = threadId() / warpSize, stepRows = tiles * side * folded;
  auto getStep = [&](Value number) {
    return (number * warps + warp) * stepRows;
  };
  auto getImage = [&](Value number) {
    return getShared(fragmentBytes +
                     (warp * images + number % images) * imageBytes);
  };
  auto fetchImage = [&](Value number) {
    ifThen(getStep(number) < count, [&] {
      forEachElement(
          a, getStep(number), getImage(number),
          [&](Value from, Value to, Value) { fetch(a.element, to, from); });
    });
    make<CopyCommitOp>();
  };
  forEach({0, i32(images - 1)}, fetchImage);
  if (factors)
    spreadFactors();
  auto takeStep = [&](Value number, const Values &state) {
    // Behind a shuffle, the number gives no place a counter of its own.
    number = make<ExchangeOp>(number, i32(0));
    make<CopyWaitOp>(images - 2);
    make<BarrierOp>(Scope::Warp);
    fetchImage(number + (images - 1));
    return useImage(getImage(number), getStep(number), scale, amplitude, state);
  };
  const Numbers zeros(gramFragments,
                      makeVector(Numbers(4, Number::of(wide, 0))));
  const Value steps =
      ceilDiv(max(count - warp * stepRows, 0), warps * stepRows);
  const Values end =
      forEach({0, steps}, concat(flatten(zeros), i32(0)), takeStep);
  // The images make way for the sums.
  make<BarrierOp>(Scope::Block);
  return end;
}

/// Goes through the piece again, scaled, if its largest element calls for that.
Numbers RowMap::walkInRange() const {
  const int bias = format.bias;
  auto attempt = [&](const Values &state) {
    const Value used = state.back();
    Values sums = walk(format.makePower(2 * bias - used), Value());
    auto locateTop = [&](Operand warp) {
      return advance(getShared(i32(0)), intType(32), warp);
    };
    const Value mine = reduceLanes(Reduction::Max, {sums.pop_back_val()},
                                   i32(warpSize - 1))[0];
    ifThen(eq(laneId(), 0),
           [&] { store(mine, locateTop(threadId() / warpSize)); });
    make<BarrierOp>(Scope::Block);
    Value top = i32(0);
    for (const int warp : llvm::seq(warps))
      top = max(top, load(intType(32), locateTop(warp)));
    make<BarrierOp>(Scope::Block);
    const Value field = top >> (format.fractionBits % 32);
    const Value isFar = (abs(field - bias) > getSafeExponent(format.type)) &
                        (field <= 2 * bias);
    const Value wanted = select(isFar, clamp(field, 1, 2 * bias - 1), bias);
    return std::pair(ne(wanted, used) & (top > 0), concat(sums, wanted));
  };
  const Value zeros = constant(VectorType::get({4}, format.type), 0);
  Values end = doWhile(
      concat(Values(size_t{1} * gramFragments * parts, zeros), i32(bias)),
      attempt);
  const Value exponent = end.pop_back_val();
  ifThen(eq(threadId(), 0),
         [&] { store(exponent, exponents->getElement({matrix, piece})); });
  return unflatten(end, wide);
}

void RowMap::writeGram(const Numbers &sums) const {
  const Value g = laneId() / depth, t = laneId() % depth;
  const Number *sum = sums.begin();
  for (int i = 0; i < width; i += 2 * side)
    for (int j = 0; j < i + 2 * side; j += side, ++sum)
      for (const int place : llvm::seq(4))
        store(extract(*sum, place).pack(),
              locateSum(threadId() / warpSize, i + place / 2 * side + g,
                        j + 2 * t + place % 2));
  make<BarrierOp>(Scope::Block);
  forEach({threadId(), k * k, threads}, [&](Value number) {
    const auto [i, j] = byColumns(number);
    auto addFold = [&, i = i, j = j](Value corner, const Values &sofar) {
      const Numbers terms = llvm::map_to_vector(llvm::seq(warps), [&](int w) {
        return Number::unpack(load(wide, locateSum(w, corner + i, corner + j)));
      });
      return (Number::fromParts(sofar) + addUp(terms)).getParts();
    };
    ifThen(j <= i, [&, i = i, j = j] {
      const Values total =
          forEach({0, folded * k, k}, Number::of(wide, 0).getParts(), addFold);
      store(Number::fromParts(total).pack(),
            grams->getElement({matrix, piece, i, j}));
    });
  });
  make<BarrierOp>(Scope::Block);
}

void RowMap::emitLaunch() {
  make<RequireOp>((a.sizes[2] <= width) & (pieceRows <= 1 << 24));
  const Value units = a.sizes[0] * pieces;
  const int64_t sumBytes =
      grams ? getByteSize(wide) * warps * width * (width + 1) : 0;
  const bool isHeavy =
      (factors && grams) || parts * width > MapRowsOp::mostWidth;
  LaunchShape shape{
      limitBlocks(units), i64(threads),
      i64(fragmentBytes +
          std::max<int64_t>(sumBytes, warps * images * imageBytes)),
      threads, isHeavy ? 2 : 3};
  shape.name = grams ? (factors ? "map_gram" : "gram") : "map_rows";
  // From here on, one instruction multiplies all 16 columns.
  shape.betterArchitecture = 90;
  auto takePiece = [&](Value scale, Value amplitude) {
    first = piece * pieceRows;
    count = toI32(min(a.sizes[1] - first, pieceRows));
    const Numbers sums =
        exponents
            ? walkInRange()
            : unflatten(ArrayRef(walk(scale, amplitude)).drop_back(), wide);
    if (grams)
      writeGram(sums);
  };
  launch(shape, [&] {
    forEach({toI64(blockId()), units, shape.blocks}, [&](Value unit) {
      const Values at = splitIndex(unit, {a.sizes[0], pieces});
      matrix = at.front();
      piece = at.back();
      if (!terms)
        return takePiece(Value(), Value());
      auto getTerm = [&](int which) {
        return load(format.type, terms->getElement({matrix, i64(which)}));
      };
      const Value scale = getTerm(0);
      ifThen(ne(scale, 0), [&] { takePiece(scale, getTerm(1)); });
    });
  });
}

} // namespace

void gems::distributeStage(MapRowsOp op) { RowMap(op).emitLaunch(); }
