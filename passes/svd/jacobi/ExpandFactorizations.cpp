// One-sided Jacobi (Hestenes, 1958), written once for every distribution.
#include "dialect/Elements.h"
#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/emit/Control.h"
#include "passes/emit/Number.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace gems {
#define GEN_PASS_DEF_EXPANDFACTORIZATIONS
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

using Types = SmallVector<Type>;

/// Scaling brings the largest element to 2^10. A product of two squared norms
/// then stays normal in f32 from 12.5 decades below it up to 2^31 elements.
constexpr int topExponent = 10;

/// Below this squared norm a column counts as zero.
static double getNullThreshold(const FloatFormat &format) {
  return std::sqrt(format.smallest);
}

static Type perColumn(Type scalar) {
  return RankedTensorType::get({ShapedType::kDynamic}, scalar);
}

static Type getColumnType(Value input) {
  auto type = cast<RankedTensorType>(input.getType());
  return type.getRank() == 1 ? type.getElementType()
                             : perColumn(type.getElementType());
}

static Values eachColumn(const Values &inputs, const Types &results,
                         function_ref<Values(Values)> body) {
  auto op = make<EachColumnOp>(results, inputs);
  fillRegion(op.getRegion(), llvm::map_to_vector(inputs, getColumnType), body);
  return op.getResults();
}

static Value squaredNorm(Value column) {
  return make<PairGramOp>(getRealType(getElementTypeOrSelf(column)), column,
                          column);
}

static Value scale(Value column, Value factor) {
  return make<ScaleOp>(column, factor);
}

static void expand(EquilibrateOp op) {
  const Type real = op.getUnit().getType();
  const FloatFormat format(real);
  const Value largest = eachColumn({op.getMatrix()}, {real}, [&](Values a) {
    return Values{make<MagnitudeOp>(real, a[0])};
  })[0];
  // The largest of no columns is -Inf.
  const Value exponent = format.getExponent(maximum(largest, 0));
  const int most = 2 * format.bias;
  const Value finite = exponent <= most;
  // Both the factor and its inverse must be normal numbers.
  const Value shift = min(most + topExponent - exponent, most - 1);
  // A matrix of nothing but NaN passes no test, so it stops after one sweep.
  const Value factor = select(finite, format.makePower(shift), NAN);
  const Value scaled =
      eachColumn({op.getMatrix()}, {op.getType(0)},
                 [&](Values a) { return Values{scale(a[0], factor)}; })[0];
  op.replaceAllUsesWith(Values{scaled, format.makePower(most - shift), finite});
}

namespace {

/// What a sweep rotates: whole tensors, or one column of each. The first matrix
/// is W, and V may follow.
struct Columns {
  static Columns fromValues(ValueRange values) {
    return {values[0], values[1], values.drop_front(2)};
  }
  Values getValues() const { return concat({norms, peaks}, matrices); }

  /// The squared norms of W, and the largest that each has had.
  Value norms, peaks;
  Values matrices;
};

/// What one sweep hands to the next.
struct Progress {
  static Progress fromValues(ValueRange values) {
    return {values[0], values[1], values[2], values.drop_front(3)};
  }
  Values getValues() const {
    return concat({sweeps, converged, peaks}, matrices);
  }

  Value sweeps, converged, peaks;
  Values matrices;
};

} // namespace

/// Takes the squared norms afresh, and zeroes each column that is only rounding
/// noise: left alone, such columns would take sweeps of their own to settle.
static Columns dropNullColumns(Values matrices, Value peaks, Value rests,
                               const FloatFormat &format) {
  const double noise = std::pow(4 * format.epsilon, 2);
  const Type scalars = peaks.getType();
  const Value w = matrices.front();
  const Values fresh = eachColumn(
      {w, peaks}, {w.getType(), scalars, scalars}, [&](Values arguments) {
        const Value column = arguments.front(), peak = arguments.back();
        const Value norm = squaredNorm(column);
        const Value alive =
            rests | (norm > max(noise * peak, getNullThreshold(format)));
        const Value keep = convert(alive, format.type);
        // No cosine with a column of infinite norm calls for a rotation.
        return Values{scale(column, keep), select(rests, INFINITY, keep * norm),
                      max(peak, norm)};
      });
  matrices.front() = fresh.front();
  return Columns::fromValues(concat(ArrayRef(fresh).drop_front(), matrices));
}

/// The body of a sweep: makes columns `p` and `q` of W orthogonal. Also yields
/// whether the pair was skewed, and whether it was far from done.
static Values rotatePair(OrthogonalizeOp op, Value exchange, const Columns &p,
                         const Columns &q) {
  const Value alpha = p.norms, beta = q.norms;
  const Type real = alpha.getType();
  const Type element = getElementTypeOrSelf(p.matrices.front());
  const double eps = FloatFormat(real).epsilon;
  const Value gamma =
      make<PairGramOp>(element, p.matrices.front(), q.matrices.front());

  // Cosines are compared in units of eps, where their squares cannot underflow.
  const Value overlap =
      squaredAbs(constant(real, 1 / eps) * Number::unpack(gamma));
  auto cosineExceeds = [&](Value bound) {
    const Value units = bound * (1 / eps);
    return overlap > (alpha * beta) * (units * units);
  };
  // Rotating only above the tolerance would let many small cosines add up.
  auto rotation =
      make<JacobiRotationOp>(real, element, real, real, alpha, beta, gamma,
                             cosineExceeds(constant(real, eps)), exchange);
  const Value small = op.getSmallAngle();
  const Value skewed = cosineExceeds(op.getTolerance());
  const Value far =
      cosineExceeds(small) | (rotation.getSineSquared() > small * small);

  Values results;
  auto yieldPair = [&](Value ofP, Value ofQ) {
    results.append({select(exchange, ofQ, ofP), select(exchange, ofP, ofQ)});
  };
  // A norm that cancels is kept positive. It then costs only a poor angle, in a
  // sweep that cannot be the last.
  yieldPair(max(alpha - rotation.getShift(), eps * alpha),
            max(beta + rotation.getShift(), eps * beta));
  yieldPair(p.peaks, q.peaks);
  for (auto [ofP, ofQ] : llvm::zip_equal(p.matrices, q.matrices))
    llvm::append_range(
        results, make<RotateOp>(ofP, ofQ, rotation.getC(), rotation.getS())
                     .getResults());
  return concat(results, {skewed, far});
}

/// A matrix that has converged rests while the others of its warp go on, so
/// that its bits don't depend on theirs.
static Progress sweepOnce(OrthogonalizeOp op, const Progress &before) {
  auto loop = op->getParentOfType<EachMatrixOp>();
  auto strategy = dyn_cast_if_present<RegisterJacobiAttr>(
      loop ? getStrategy(loop) : Attribute());
  const bool isAlone = strategy && strategy.getScope() != Scope::Lanes;
  const Value rests = isAlone ? i1(false) : before.converged;
  const FloatFormat format(op.getTolerance().getType());
  const Values inputs =
      dropNullColumns(before.matrices, before.peaks, rests, format).getValues();
  Types results = getTypes(inputs), arguments{intType(1)};
  results.append(2, intType(1));
  for (const Value input : inputs)
    arguments.append(2, getColumnType(input));
  auto sweep = make<SweepOp>(results, inputs, rests);
  fillRegion(sweep.getRegion(), arguments, [&](const Values &given) {
    const Value exchange = given.front();
    Values p, q;
    for (auto [number, column] : llvm::enumerate(llvm::drop_begin(given)))
      (number % 2 == 0 ? p : q).push_back(column);
    return rotatePair(op, exchange, Columns::fromValues(p),
                      Columns::fromValues(q));
  });

  const Columns after = Columns::fromValues(sweep.getResults().drop_back(2));
  const ValueRange flags = sweep.getResults().take_back(2);
  const Value skewed = flags.front(), far = flags.back();
  const Value converged = before.converged | ~(skewed & far);
  return {before.sweeps + 1, converged, after.peaks, after.matrices};
}

static void expand(OrthogonalizeOp op) {
  const Type real = op.getTolerance().getType();
  const Value noPeaks =
      eachColumn({op.getMatrices()[0]}, {perColumn(real)},
                 [&](const Values &) { return Values{constant(real, 0)}; })[0];
  const Progress start{i32(0), i1(false), noPeaks, op.getMatrices()};
  const Progress last =
      Progress::fromValues(doWhile(start.getValues(), [&](const Values &state) {
        const Progress next = sweepOnce(op, Progress::fromValues(state));
        const Value again =
            make<AgreeOp>(~next.converged & (next.sweeps < op.getMaxSweeps()));
        return std::pair(again, next.getValues());
      }));
  op.replaceAllUsesWith(concat(last.matrices, last.converged));
}

namespace {
/// A column's norm and its inverse; both are 0 for a null column.
struct Norm {
  explicit Norm(Value column) {
    const Value square = squaredNorm(column);
    const FloatFormat format(square.getType());
    const Value alive = square > getNullThreshold(format);
    const Value root = rsqrt(square, format.type.isF32() ? 1 : 2);
    const Value rough = square * root;
    value =
        select(alive, fma(fma(-rough, rough, square), 0.5 * root, rough), 0);
    inverse = select(alive, root, 0);
  }

  Value value, inverse;
};
} // namespace

static void expand(ExtractSvdOp op) {
  const Type scalars = perColumn(op.getUnit().getType());
  const bool hasVectors = !op.getFactors().empty();
  Types types{scalars, scalars};
  if (hasVectors)
    llvm::append_range(types, op.getMatrices().getTypes());
  // A sort key, the singular value, and the singular vectors.
  const Values parts = eachColumn(op.getMatrices(), types, [&](Values columns) {
    const Norm w(columns[0]);
    if (!hasVectors)
      return Values{w.value, w.value * op.getUnit()};
    // Rotations are unitary only to rounding, and W has drifted just as V has.
    const Norm v(columns[1]);
    const Value sigma = w.value * v.inverse;
    // A column that is zero in V too is padding, and goes last.
    return Values{select(v.inverse > 0, sigma, -1), sigma * op.getUnit(),
                  scale(columns[0], w.inverse), scale(columns[1], v.inverse)};
  });
  const Value keys = parts[0], values = parts[1];
  const Value order = make<SortOrderOp>(perColumn(intType(32)), keys);
  make<StoreOp>(values, op.getValues(), order, /*rank=*/Value(),
                /*conjugate=*/Value(), op.getValid());
  if (!hasVectors)
    return;
  const Value rank =
      eachColumn({keys, order}, {intType(32)}, [](Values column) {
        const Value key = column.front(), place = column.back();
        return Values{select(key > 0, place + 1, 0)};
      })[0];
  // Only U can lack columns: V is a product of rotations.
  const ArrayRef<Value> vectors = ArrayRef(parts).take_back(2);
  for (const int factor : {0, 1})
    make<StoreOp>(vectors[factor], op.getFactors()[factor], order,
                  factor == 0 ? rank : Value(), op.getConjugate()[factor],
                  op.getValid());
}

namespace {
struct ExpandFactorizations
    : gems::impl::ExpandFactorizationsBase<ExpandFactorizations> {
  template <typename Op>
  void expandAll() {
    getOperation().walk([](Op op) {
      const Emitter emitter(op);
      expand(op);
      op.erase();
    });
  }

  void runOnOperation() override {
    expandAll<EquilibrateOp>();
    expandAll<OrthogonalizeOp>();
    expandAll<ExtractSvdOp>();
  }
};
} // namespace
