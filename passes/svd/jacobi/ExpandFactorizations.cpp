// One-sided Jacobi (Hestenes, 1958), written once for every distribution.
//
// Its rotations leave out their cosines, which halves their arithmetic
// (Gentleman, 1973). A column is then held at √weight times its true length,
// until the sweep ends.
#include "dialect/Elements.h"
#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/emit/Control.h"
#include "passes/svd/jacobi/Range.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace gems {
#define GEN_PASS_DEF_EXPANDFACTORIZATIONS
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

using Types = SmallVector<Type>;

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
  const Equilibrium range(format.getExponent(maximum(largest, 0)), format);
  const Value scaled =
      eachColumn({op.getMatrix()}, {op.getType(0)}, [&](Values a) {
        return Values{scale(a[0], range.factor)};
      })[0];
  op.replaceAllUsesWith(Values{scaled, range.unit, range.finite});
}

namespace {

/// What a sweep rotates: whole tensors, or one column of each. The first matrix
/// is W, and V may follow.
struct Columns {
  static Columns fromValues(ValueRange values) {
    return {values[0], values[1], values[2], values.drop_front(3)};
  }
  Values getValues() const { return concat({norms, peaks, weights}, matrices); }

  /// The true squared norms of W, and the largest that each has had.
  Value norms, peaks, weights;
  Values matrices;
};

/// What one sweep hands to the next.
struct Progress {
  static Progress fromValues(ValueRange values) {
    return {values[0], values[1], values[2], values[3], values.drop_front(4)};
  }
  Values getValues() const {
    return concat({sweeps, converged, peaks, weights}, matrices);
  }

  Value sweeps, converged, peaks, weights;
  Values matrices;
};

/// What the class and the strategy of the enclosing loop settle.
struct Setting {
  explicit Setting(OrthogonalizeOp op) {
    auto loop = op->getParentOfType<EachMatrixOp>();
    if (!loop)
      return;
    const ShapeClassAttr shapes = loop.getShapeClass();
    auto strategy = dyn_cast<RegisterJacobiAttr>(loop.getStrategy());
    isAlone = strategy && strategy.getScope() != Scope::Lanes;
    isOnChip = llvm::all_of(getAlternatives(loop.getStrategy()),
                            llvm::IsaPred<RegisterJacobiAttr, QrJacobiAttr>);
    // A rotation at most doubles a weight, and f32 must hold a product of two.
    keepsWeights = std::min(shapes.lookup("columns").high,
                            shapes.lookup("rows").high) <= 64;
  }

  /// Whether no other matrix runs in step with this one.
  bool isAlone = false;
  /// Then it has under 2^18 elements, and a squared norm over eps has a square.
  bool isOnChip = false;
  /// Whether the weights stay in range for a whole sweep.
  bool keepsWeights = false;
};

} // namespace

/// What brings a column to its true length. It is 1 for a weight of 1.
static Value getTrueScale(Value weight) {
  return rsqrt(weight, weight.getType().isF32() ? 1 : 2);
}

/// Takes the squared norms afresh, and zeroes each column that is only rounding
/// noise: left alone, such columns would take sweeps of their own to settle.
static Columns startSweep(const Progress &before, Value rests,
                          const FloatFormat &format) {
  const double noise = std::pow(4 * format.epsilon, 2);
  Types types(3, before.peaks.getType());
  types.append(getTypes(before.matrices));
  return Columns::fromValues(eachColumn(
      concat({before.peaks, before.weights}, before.matrices), types,
      [&](const Values &arguments) {
        const Value peak = arguments[0], factor = getTrueScale(arguments[1]);
        const Value norm = squaredNorm(arguments[2]) * factor * factor;
        const Value alive =
            rests | (norm > max(noise * peak, getNullThreshold(format)));
        Values matrices{scale(arguments[2], select(alive, factor, 0))};
        for (const Value column : ArrayRef(arguments).drop_front(3))
          matrices.push_back(scale(column, factor));
        // No cosine with a column of infinite norm calls for a rotation.
        return Columns{select(rests, INFINITY, select(alive, norm, 0)),
                       max(peak, norm), constant(format.type, 1), matrices}
            .getValues();
      }));
}

/// A power of two that brings a pair's inner products to where their squares
/// are in range, down to a cosine of eps.
static Value getUnit(const Setting &setting, Value alpha, Value beta) {
  const FloatFormat format(alpha.getType());
  if (setting.isOnChip || !format.type.isF32())
    return constant(format.type, 1 / format.epsilon);
  constexpr int top = 60;
  const Value exponent = format.getExponent(max(alpha, beta));
  return format.makePower(
      format.bias + min(format.bias + top - exponent, format.fractionBits));
}

/// The body of a sweep: makes columns `p` and `q` of W orthogonal. Also yields
/// whether the pair was skewed, and whether it was far from done.
static Values rotatePair(OrthogonalizeOp op, const Columns &p,
                         const Columns &q) {
  const Setting setting(op);
  const Value alpha = p.norms, beta = q.norms;
  const FloatFormat format(alpha.getType());
  const Type element = getElementTypeOrSelf(p.matrices.front());
  const Value unit = getUnit(setting, alpha, beta);
  const Value toTrue =
      rsqrt(p.weights * q.weights, format.type.isF32() ? 0 : 1);
  const Number held = Number::unpack(
      make<PairGramOp>(element, p.matrices.front(), q.matrices.front()));
  const Number gamma = (unit * toTrue) * held;

  // What |gamma|² is at a cosine of eps.
  const Value least = fma(alpha * (unit * format.epsilon),
                          beta * (unit * format.epsilon), format.smallest);
  auto cosineExceeds = [&](Value bound) {
    const Value units = bound * (1 / format.epsilon);
    return squaredAbs(gamma) > least * (units * units);
  };
  // Rotating only above the tolerance would let many small cosines add up.
  const Number t = Number::unpack(make<JacobiRotationOp>(
      (beta - alpha) * (0.5 * unit), gamma.pack(), squaredAbs(gamma) > least));
  // The rotation is unitary as long as these are in the ratio of the weights.
  const Number a = (toTrue * p.weights) * t, b = (toTrue * q.weights) * t;
  const Value tangentSquared = (conj(a) * b).re;
  const Value small = op.getSmallAngle();
  const Value skewed = cosineExceeds(op.getTolerance());
  const Value far = cosineExceeds(small) | (tangentSquared > small * small);

  // A norm that cancels costs only a poor angle, in a sweep that cannot be the
  // last.
  const Value shift = (conj(t) * held).re;
  Values results{abs(fma(-shift, toTrue, alpha)), abs(fma(shift, toTrue, beta)),
                 p.peaks, q.peaks};
  for (const Value weight : {p.weights, q.weights})
    results.push_back(setting.keepsWeights ? fma(weight, tangentSquared, weight)
                                           : weight);
  for (auto [ofP, ofQ] : llvm::zip_equal(p.matrices, q.matrices))
    for (const Value column :
         make<RotateOp>(ofP, ofQ, a.pack(), b.pack()).getResults())
      results.push_back(setting.keepsWeights
                            ? column
                            : scale(column, getTrueScale(1 + tangentSquared)));
  return concat(results, {skewed, far});
}

/// A matrix that has converged rests while the others of its warp go on, so
/// that its bits don't depend on theirs.
static Progress sweepOnce(OrthogonalizeOp op, const Progress &before) {
  const Value rests = Setting(op).isAlone ? i1(false) : before.converged;
  const FloatFormat format(op.getTolerance().getType());
  const Values inputs = startSweep(before, rests, format).getValues();
  Types results = getTypes(inputs), arguments;
  results.append(2, intType(1));
  for (const Value input : inputs)
    arguments.append(2, getColumnType(input));
  auto sweep = make<SweepOp>(results, inputs, rests);
  fillRegion(sweep.getRegion(), arguments, [&](const Values &given) {
    Values p, q;
    for (auto [number, column] : llvm::enumerate(given))
      (number % 2 == 0 ? p : q).push_back(column);
    return rotatePair(op, Columns::fromValues(p), Columns::fromValues(q));
  });

  const Columns after = Columns::fromValues(sweep.getResults().drop_back(2));
  const ValueRange flags = sweep.getResults().take_back(2);
  const Value skewed = flags.front(), far = flags.back();
  const Value converged = before.converged | ~(skewed & far);
  return {before.sweeps + 1, converged, after.peaks, after.weights,
          after.matrices};
}

static void expand(OrthogonalizeOp op) {
  const Type real = op.getTolerance().getType();
  const Values first = eachColumn(
      {op.getMatrices()[0]}, Types(2, perColumn(real)), [&](const Values &) {
        return Values{constant(real, 0), constant(real, 1)};
      });
  const Progress start{i32(0), i1(false), first.front(), first.back(),
                       op.getMatrices()};
  const Progress last =
      Progress::fromValues(doWhile(start.getValues(), [&](const Values &state) {
        const Progress next = sweepOnce(op, Progress::fromValues(state));
        const Value again =
            make<AgreeOp>(~next.converged & (next.sweeps < op.getMaxSweeps()));
        return std::pair(again, next.getValues());
      }));
  const Values rotated = eachColumn(
      concat(last.weights, last.matrices), getTypes(last.matrices),
      [&](const Values &columns) -> Values {
        const Value factor = getTrueScale(columns.front());
        return llvm::map_to_vector(llvm::drop_begin(columns), [&](Value one) {
          return scale(one, factor);
        });
      });
  op.replaceAllUsesWith(concat(rotated, last.converged));
}

static void expand(ExtractSvdOp op) {
  const Type scalars = perColumn(op.getUnit().getType());
  const bool hasVectors = !op.getFactors().empty();
  Types types{scalars, scalars};
  if (hasVectors)
    llvm::append_range(types, op.getMatrices().getTypes());
  // A sort key, the singular value, and the singular vectors.
  const Values parts = eachColumn(op.getMatrices(), types, [&](Values columns) {
    const Norm w = Norm::ofSquare(squaredNorm(columns[0]));
    if (!hasVectors)
      return Values{w.value, w.value * op.getUnit()};
    if (op.getInput())
      return Values{w.value, w.value * op.getUnit(),
                    scale(columns[0], w.inverse)};
    // Rotations are unitary only to rounding, and W has drifted just as V has.
    const Norm v = Norm::ofSquare(squaredNorm(columns[1]));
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
  if (op.getInput()) {
    make<StoreFactorsOp>(parts.back(), op.getInput(), op.getFactors()[0],
                         op.getFactors()[1], order, rank, op.getConjugate()[0],
                         op.getConjugate()[1], op.getValid(),
                         op.getCondition());
    return;
  }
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
