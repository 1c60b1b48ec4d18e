// The SVD of a matrix of few columns, as A = Q · B with an orthonormal Q.
//
// Each pass reads the rows once. It multiplies them by the X of the pass
// before, and sums the Gram matrix of the result, from which a block finds the
// next X. A last pass writes U. A matrix takes only the passes that it needs.
//
// With sums that are wider than A it takes the method of CholeskyQr.cpp, and
// goes back to A in every pass. Otherwise it takes that of Gram.cpp, and keeps
// its Q.
#include "dialect/Elements.h"
#include "passes/dense/Pieces.h"
#include "passes/dense/SmallCholesky.h"
#include "passes/svd/tall/Tall.h"

using namespace mlir;
using namespace gems;

namespace {

/// How the rows are shared among blocks.
struct Pieces {
  Pieces(const TallSvd &svd, int width);

  Value rows, count;
  /// The terms of a sum within a piece.
  Value terms;
  /// No fewer than the pieces of this batch, or of a smaller one.
  Value bound;
};

Pieces::Pieces(const TallSvd &svd, int width) {
  constexpr int leastTerms = 32, mostTerms = 1024, perProcessor = 6;
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  const Value slots = perProcessor * processors;
  const Value sums = MapRowsOp::warps * (width / max(svd.n, 1));
  // Whole waves, whether a multiprocessor holds two blocks or three.
  const Value wanted = max(slots / max(svd.batch, 1), 1);
  // Where it has no bits to spare, a sum stays within √m terms.
  const Value most =
      getComputeType(svd.a.element) == getWorkType(svd.a.element)
          ? clamp(1 << floorLog2(svd.m) / 2, leastTerms, mostTerms)
          : i64(mostTerms);
  terms = clamp(roundUp(ceilDiv(svd.m, wanted * sums), leastTerms), leastTerms,
                most);
  rows = terms * sums;
  count = ceilDiv(svd.m, rows);
  bound = min(svd.batch * ceilDiv(svd.m, leastTerms * sums),
              max(slots, svd.batch * ceilDiv(svd.m, most * sums)));
}

bool isFirst(Value pass) { return getConstant(pass) == 0; }

class Narrow {
public:
  Narrow(const TallSvd &svd, NarrowAttr strategy);
  void emit() const;

private:
  Array reserveSquares(Type element) const {
    return Array::reserve(element, {batch, k, k});
  }
  Array reservePieces(Type element, const Values &sizes) const;
  /// With a `scale` of 0, the matrix skips the pass.
  void setTerms(Operand pass, Value matrix, Operand scale, Operand noise) const;
  Value takesPart(Value pass, Value matrix) const;

  void findFirstGrams() const;
  void findGrams(Value pass) const;
  void addPieces(Value pass) const;
  void findFirstTriangle(BlockSquares &block, const SmallCholesky &cholesky,
                         Value matrix) const;
  void findFurtherTriangle(BlockSquares &block, const SmallCholesky &cholesky,
                           Value pass, Value matrix) const;
  void findTriangle(Value pass) const;
  void absorb(BlockSquares &block, const SmallCholesky &cholesky, Value pass,
              Value matrix) const;
  void factorize(Value isGram) const;
  void whiten() const;
  void writeResults(const Values &at, Value value) const;
  void finish() const;
  void writeLeft() const;

  const TallSvd &svd;
  NarrowAttr strategy;
  const Value batch, k;
  const Type compute, wide, real;
  /// `isWide` if the sums have the type that A is computed in.
  const bool isWide, hasVectors;
  const Array a;
  /// The passes count from 0 to `last`.
  const int width, last;
  const Pieces pieces;
  const Value shift;
  const Array parts, exponents, gram, x, b, u, vh, values, info;
  /// What the values are multiplied by; NaN may stand for a matrix that is not
  /// finite.
  const Array units;
  /// Of gems.map_rows, for each further pass. U comes from A with the terms 0,
  /// and from Q with the terms `last` + 1.
  const Array terms;
  /// Two i32: 1, and whether any matrix needs further passes.
  const Array flags;
  const Array q;
};

Narrow::Narrow(const TallSvd &svd, NarrowAttr strategy)
    : svd(svd), strategy(strategy), batch(svd.batch), k(svd.n),
      compute(getComputeType(svd.a.element)), wide(getWorkType(compute)),
      real(getRealType(wide)), isWide(compute == wide),
      hasVectors(!svd.factors.empty()),
      a(isWide ? widen(svd.a, compute) : svd.a),
      width(svd.shapes.lookup("columns").high <= 16 ? 16 : 32),
      last(isWide       ? getMostPasses(real) - 1
           : hasVectors ? 1
                        : 0),
      pieces(svd, width), // In f32, four terms at a time join a sum.
      shift(getShift(real, k, pieces.terms / (real.isF32() ? 4 : 1))),
      parts(reservePieces(wide, {k, k})),
      exponents(reservePieces(intType(32), {})), gram(reserveSquares(wide)),
      x(reserveSquares(wide)), b(reserveSquares(compute)),
      u(reserveSquares(compute)), vh(reserveSquares(compute)),
      values(Array::reserve(getRealType(compute), {batch, k})),
      info(Array::reserve(intType(32), {batch})),
      units(Array::reserve(real, {batch})),
      terms(Array::reserve(real, {i64(last + 2), batch, i64(2)})),
      flags(Array::reserve(intType(32), {i64(2)})),
      q(Array::reserve(wide, {isWide ? batch : i64(0), svd.m, k})) {}

Array Narrow::reservePieces(Type element, const Values &sizes) const {
  const Array all = Array::reserve(element, concat(pieces.bound, sizes));
  return all.slice(0, 0, pieces.count)
      .insert(0, batch, pieces.count * all.strides[0]);
}

void Narrow::setTerms(Operand pass, Value matrix, Operand scale,
                      Operand noise) const {
  terms.set({pass, matrix, 0}, scale.as(real));
  terms.set({pass, matrix, 1}, noise.as(real));
}

Value Narrow::takesPart(Value pass, Value matrix) const {
  return isFirst(pass) ? i1(true) : ne(terms({pass, matrix, 0}), 0);
}

void Narrow::findFirstGrams() const {
  make<MapRowsOp>(a.memref, pieces.rows, /*factors=*/Value(),
                  /*terms=*/Value(), /*output=*/Value(), /*conjugate=*/Value(),
                  parts.memref, isWide ? exponents.memref : Value(), width);
}

void Narrow::findGrams(Value pass) const {
  const Array from = isWide ? select(pass > 1, q, a) : a;
  make<MapRowsOp>(from.memref, pieces.rows, x.memref,
                  terms.pick(0, pass).memref, isWide ? q.memref : Value(),
                  /*conjugate=*/Value(), parts.memref, /*exponents=*/Value(),
                  width);
}

/// Without bits to spare, the first pass also brings its pieces to one unit.
void Narrow::addPieces(Value pass) const {
  const bool isScaled = isWide && isFirst(pass);
  const FloatFormat format(real);
  parallel("pieces", gram.sizes, pieces.count, [&](const Values &at) {
    const Value matrix = at[0], i = at[1], j = at[2];
    const Value isWanted = (j <= i) & takesPart(pass, matrix);
    const Value count = select(isWanted, pieces.count, 0);
    auto getExponent = [&](Value piece) { return exponents({matrix, piece}); };
    const Value top =
        isScaled ? reduce(Reduction::Max, count, getExponent) : Value();
    const Number total = sumPieces(count, [&](Value piece) {
      const Number part = parts.get({matrix, piece, i, j});
      if (!isScaled)
        return part;
      const Value weight =
          format.makePower(max(format.bias + getExponent(piece) - top, 0));
      return weight * (weight * part);
    });
    ifThen(isWanted, [&] {
      gram.set({matrix, i, j}, total);
      ifThen(j < i, [&] { gram.set({matrix, j, i}, conj(total)); });
    });
    if (isScaled)
      ifThen(eq(i | j, 0), [&] { units.set({matrix}, format.makePower(top)); });
    if (isFirst(pass))
      ifThen(eq(matrix | i | j, 0), [&] {
        flags.set({0}, i32(1));
        flags.set({1}, i32(0));
      });
  });
}

/// Sets B to R · B. X becomes R⁻¹, after the X before unless Q has taken that.
void Narrow::absorb(BlockSquares &block, const SmallCholesky &cholesky,
                    Value pass, Value matrix) const {
  if (isFirst(pass)) {
    const Value perUnit = 1 / getDivisor(units({matrix}));
    return block.forEachElement("start", [&](Value i, Value j) {
      b.set({matrix, i, j}, cholesky.getFactor(i, j));
      if (hasVectors)
        x.set({matrix, i, j}, perUnit * cholesky.getInverse(i, j));
    });
  }
  const Array old = block.reserve(wide, 2);
  auto update = [&](const Array &array,
                    function_ref<Number(Value, Value, Value)> term) {
    block.forEachElement("old", [&](Value i, Value j) {
      old.set({i, j}, array.get({matrix, i, j}));
    });
    block.forEachElement("new", [&](Value i, Value j) {
      auto add = [&](Value l, const Values &sofar) {
        return (Number::fromParts(sofar) + term(i, l, j)).getParts();
      };
      const Values zero = Number::of(wide, 0).getParts();
      array.set({matrix, i, j},
                Number::fromParts(forEach({0, k, 1, 4}, zero, add)));
    });
  };
  update(b, [&](Value i, Value l, Value j) {
    return cholesky.getFactor(i, l) * old.get({l, j});
  });
  if (!isWide)
    return update(x, [&](Value i, Value l, Value j) {
      return old.get({i, l}) * cholesky.getInverse(l, j);
    });
  block.forEachElement("inverse", [&](Value i, Value j) {
    x.set({matrix, i, j}, cholesky.getInverse(i, j));
  });
}

/// Gives `use` the sum of a term for each element.
void addUp(BlockSquares &block, Type real,
           function_ref<Value(Value, Value)> term,
           function_ref<void(Value)> use) {
  const Value n = block.n;
  const Array sums = block.reserve(real, 1);
  block.forEachColumn("columns", [&](Value j) {
    sums.set({j}, reduce(Reduction::Sum, select(j < n, n, 0),
                         [&](Value i) { return term(i, j); }));
  });
  parallelWithLanes("judge", {i64(1)}, i64(warpSize), [&](const Values &) {
    use(reduce(Reduction::Sum, n, [&](Value j) { return sums({j}); }));
  });
}

/// With bits to spare.
void Narrow::findFirstTriangle(BlockSquares &block,
                               const SmallCholesky &cholesky,
                               Value matrix) const {
  parallelWithLanes("unit", {i64(1)}, i64(warpSize), [&](const Values &) {
    const Value square = reduce(Reduction::Max, k, [&](Value j) {
      return gram.get({matrix, j, j}).re;
    });
    units.set({matrix}, select(square < INFINITY, sqrt(square), NAN));
  });
  const Value unit = getDivisor(units({matrix})), perSquare = 1 / (unit * unit);
  cholesky.factorize([&](Value i, Value j) {
    Number element = perSquare * gram.get({matrix, i, j});
    element.re = element.re + select(eq(i, j), shift, 0);
    return element;
  });
  if (!hasVectors)
    return;
  addUp(
      block, real,
      [&](Value i, Value j) { return squaredAbs(cholesky.getInverse(i, j)); },
      [&](Value squares) {
        const Value rejects = isTooShifted(compute, k, shift * squares);
        const Value noise =
            select(rejects, unit * getNoiseBound(real, compute, svd.m), 0);
        setTerms(0, matrix, 1, noise);
        setTerms(1, matrix, convert(rejects, real), noise);
        ifThen(rejects, [&] { flags.set({1}, i32(1)); });
      });
}

/// Without bits to spare, a Q that is still ill-conditioned gets a shift and
/// another pass.
void Narrow::findFurtherTriangle(BlockSquares &block,
                                 const SmallCholesky &cholesky, Value pass,
                                 Value matrix) const {
  auto getSquare = [&](Value j) { return gram.get({matrix, j, j}).re; };
  // Cosines this small keep the squared condition number below mostWideRatio.
  constexpr double mostCosines = (mostWideRatio - 1) / (mostWideRatio + 1);
  const Value mayGoOn = isWide ? pass < last : i1(false);
  ifThen(mayGoOn, [&] {
    addUp(
        block, real,
        [&](Value i, Value j) {
          return squaredAbs(gram.get({matrix, i, j})) *
                 invert(getSquare(i) * getSquare(j));
        },
        [&](Value squares) {
          ifThen(squares - convert(k, real) > mostCosines * mostCosines,
                 [&] { setTerms(pass + 1, matrix, 1, 0); });
        });
  });
  const Value factor =
      select(mayGoOn & takesPart(pass + 1, matrix), 1 + shift, 1);
  cholesky.factorize([&](Value i, Value j) {
    return select(eq(i, j), factor, 1) * gram.get({matrix, i, j});
  });
}

void Narrow::findTriangle(Value pass) const {
  // One or two squares, and two vectors.
  const int64_t bytes =
      getByteSize(wide) * ((isFirst(pass) ? 1 : 2) * width + 2) * (width + 1);
  eachBlock("triangle", {batch}, i64(bytes), [&](const Values &at) {
    ifThen(takesPart(pass, at[0]), [&] {
      BlockSquares block(k, width);
      const SmallCholesky cholesky(block, wide);
      if (isFirst(pass))
        findFirstTriangle(block, cholesky, at[0]);
      else
        findFurtherTriangle(block, cholesky, pass, at[0]);
      absorb(block, cholesky, pass, at[0]);
    });
  });
}

/// The Gram matrix, or else B. That has graded rows, and Jacobi is quick on
/// graded columns.
void Narrow::factorize(Value isGram) const {
  const Array square =
      isWide ? select(isGram, gram, b.transpose()) : b.transpose();
  Values outputs{values.memref, info.memref};
  if (isWide || hasVectors)
    outputs = {select(isGram, u, vh.transpose()).memref, values.memref,
               select(isGram, vh, u.transpose()).memref, info.memref};
  factorizeSquares(svd, square, outputs, strategy.getInner());
}

/// One element of each output but U.
void Narrow::writeResults(const Values &at, Value value) const {
  const Value matrix = at[0], i = at[1], j = at[2];
  ifThen(eq(j, 0), [&] {
    svd.values.set({matrix, i}, value * units({matrix}));
    ifThen(eq(i, 0) & (matrix < svd.info.sizes[0]),
           [&] { svd.info.set({matrix}, info({matrix})); });
  });
  if (!hasVectors)
    return;
  const TallSvd::Factor &right = svd.factors[1];
  ifThen(right.vectors.sizes[2] > 0, [&] {
    const Number v = vh.get({matrix, i, j});
    right.vectors.set({matrix, j, i}, select(right.conjugate, conj(v), v));
  });
}

/// Ends a first pass without bits to spare, which for most matrices is the
/// last.
void Narrow::whiten() const {
  // A product in f32 may ignore the last bit of a factor.
  const Value noise =
      (real.isF32() ? 2 : 1) * getNoiseBound(real, compute, svd.m);
  parallel("whiten", vh.sizes, 1, [&](const Values &at) {
    const Value matrix = at[0], i = at[1], j = at[2];
    const Value top = values({matrix, 0}), square = values({matrix, i});
    const Whitened element(vh.get({matrix, i, j}), square, top);
    b.set({matrix, i, j}, element.ofB);
    x.set({matrix, j, i}, element.ofX);
    writeResults(at, sqrt(square));
    ifThen(eq(i | j, 0), [&] {
      // A matrix that is not finite has NaN values, and so is not rejected.
      const Value rejects = top >= mostWideRatio * values({matrix, k - 1});
      const Value scale = 1 / units({matrix});
      setTerms(0, matrix, select(rejects, 0, scale), 0);
      setTerms(1, matrix, select(rejects, scale, 0),
               getDivisor(sqrt(top)) * noise);
      for (const int pass : llvm::seq(2, last + 1))
        setTerms(pass, matrix, 0, 0);
      setTerms(last + 1, matrix, convert(rejects, real), 0);
      ifThen(rejects, [&] { flags.set({1}, i32(1)); });
    });
  });
}

/// After the SVD of B. The X for U takes the Gram matrix's place.
void Narrow::finish() const {
  const Value columns = hasVectors ? k : i64(1);
  parallel("finish", {batch, k, columns}, columns, [&](const Values &at) {
    const Value matrix = at[0], i = at[1], j = at[2];
    const Value isWanted = isWide ? takesPart(i64(1), matrix) : i1(true);
    if (hasVectors)
      gram.set({matrix, i, j}, sum(select(isWanted, k, 0), [&](Value l) {
                 return x.get({matrix, i, l}) *
                        convert(u.get({matrix, l, j}), wide);
               }));
    Value value = convert(values({matrix, i}), real);
    // The shift adds to each squared value, so values alone need no guard.
    if (last == 0)
      value = sqrt(maximum(fma(value, value, -shift), 0));
    ifThen(isWanted, [&] { writeResults(at, value); });
  });
}

void Narrow::writeLeft() const {
  const TallSvd::Factor &left = svd.factors[0];
  const Value sources = select(left.vectors.sizes[2] > 0, i64(1 + isWide), 0);
  forEach({0, sources}, [&](Value source) {
    const Value fromQ = source > 0;
    const Array from = isWide ? select(fromQ, q, a) : a;
    const Array factors = isWide ? select(fromQ, gram, x) : gram;
    make<MapRowsOp>(from.memref, pieces.rows, factors.memref,
                    terms.pick(0, source * (last + 1)).memref,
                    left.vectors.memref, left.conjugate, /*grams=*/Value(),
                    /*exponents=*/Value(), width);
  });
}

void Narrow::emit() const {
  findFirstGrams();
  addPieces(i64(0));
  auto takePass = [&](Value pass) {
    findGrams(pass);
    addPieces(pass);
    findTriangle(pass);
  };
  if (isWide) {
    // Both rounds launch the same SVD.
    forEach({0, i64(2)}, [&](Value round) {
      phase(flags.pick(0, round).address, [&] {
        forEach({1, round * last + 1}, takePass);
        factorize(eq(round, 0));
        ifThen(eq(round, 0), [&] { whiten(); }, [&] { finish(); });
      });
    });
  } else {
    findTriangle(i64(0));
    if (hasVectors)
      phase(flags.pick(0, 1).address, [&] { takePass(i64(1)); });
    factorize(i1(false));
    finish();
  }
  if (hasVectors)
    writeLeft();
}

} // namespace

void gems::stage(const TallSvd &svd, NarrowAttr strategy) {
  requireReducible(svd, strategy.getAspect());
  Narrow(svd, strategy).emit();
}
