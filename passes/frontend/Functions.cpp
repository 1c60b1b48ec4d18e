// Each function reduces its argument to a short interval, where a Taylor series
// converges to below the last bit.
#include "passes/frontend/Functions.h"

#include "passes/dense/Loops.h"
#include "passes/emit/Expr.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

#include <cfloat>
#include <cmath>

using namespace mlir;

namespace gems {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();
/// Each of these is the sum of its parts.
constexpr double ln2[] = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
constexpr double log2e[] = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};
constexpr double twoThirds[] = {0x1.5555555555555p-1, 0x1.5555555555555p-55};
constexpr double halfPi[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                             -0x1.f1976b7ed8fbcp-110};
/// Three parts of pi reduce an angle up to this without loss.
constexpr double largestAngle = 0x1p40;

static Value real(double x) { return constant(builder().getF64Type(), x); }
static Value nearest(Value x) { return fold<math::RoundEvenOp>(x); }
static Value isWhole(Value x) { return eq(nearest(x), x); }
static Value keepNaN(Value x, Value y) { return select(ne(x, x), x, y); }
static double sign(int n) { return n % 2 ? -1 : 1; }

static double factorial(int n) {
  double product = 1;
  for (; n > 1; --n)
    product *= n;
  return product;
}

/// The sum of coefficient(n) · xⁿ for n below `count`.
static Value series(Value x, int count, function_ref<double(int)> coefficient) {
  Value sum = real(coefficient(count - 1));
  for (int n = count - 2; n >= 0; --n)
    sum = fma(sum, x, coefficient(n));
  return sum;
}

namespace {
/// A number of about 100 bits, as a sum (Dekker, 1971).
struct Pair {
  static Pair of(Value x) { return {x, real(0)}; }
  static Pair of(const double (&x)[2]) { return {real(x[0]), real(x[1])}; }

  Pair plus(Pair other) const {
    const Value sum = high + other.high, taken = sum - high;
    const Value lost = (high - (sum - taken)) + (other.high - taken);
    return {sum, lost + (low + other.low)};
  }
  Pair times(Pair other) const {
    const Value product = high * other.high;
    const Value lost = fma(high, other.high, -product);
    return {product, fma(high, other.low, fma(low, other.high, lost))};
  }
  Value rounded() const { return high + low; }

  Value high, low;
};

/// 2^power · (1 + excess), where `power` is a whole number.
struct Exponential {
  /// Of 2^power · e^r, for r within ln 2 / 2.
  Exponential(Value power, Value r) : power(power) {
    excess = fma(r * r,
                 series(r, 12, [](int n) { return 1 / factorial(n + 2); }), r);
  }

  static Value twoTo(Value n) {
    return bitcast((toI64(n) + 1023) << 52, n.getType());
  }
  /// In two steps, since 2^power itself may be out of range.
  Value value() const {
    const Value half = nearest(power * 0.5);
    return (excess + 1.0) * twoTo(half) * twoTo(power - half);
  }

  Value power, excess;
};

/// A positive number as 2^power · e^rest.
struct Logarithm {
  explicit Logarithm(Value x) {
    const Value isSmall = x < DBL_MIN;
    const Value bits = bitcast(select(isSmall, x * 0x1p54, x), intType(64));
    // This puts the mantissa between the root of a half and that of 2.
    constexpr int64_t one = int64_t{1023} << 52, root = 0x3fe6a09e667f3bcd;
    const Value exponent = ((bits + (one - root)) >> 52) - 1023;
    const Value m = bitcast(bits - (exponent << 52), x.getType());
    power = convert(exponent, x.getType()) - select(isSmall, real(54), 0.0);

    // ln m = 2 atanh s, with s = (m - 1) / (m + 1).
    const Value above = m - 1.0, below = m + 1.0, first = above / below;
    const Value left =
        fma(-first, m - (below - 1.0), fma(-first, below, above));
    const Pair s{first, left / below}, square = s.times(s);
    const Value tail = square.high * series(square.high, 11, [](int n) {
                         return 2.0 / (2 * n + 5);
                       });
    const Pair third = Pair::of(twoThirds).plus(Pair::of(tail));
    rest = s.times(Pair::of(real(2)).plus(square.times(third)));
  }

  Pair natural() const {
    return Pair::of(ln2).times(Pair::of(power)).plus(rest);
  }

  Value power;
  Pair rest;
};
} // namespace

static Exponential reduceExp(Pair x) {
  const Value held = clamp(x.high, -760.0, 720.0);
  const Value k = nearest(held * log2e[0]);
  return {k, fma(k, -ln2[0], held) + fma(k, -ln2[1], x.low)};
}

static Value emitExp(Value x) {
  return keepNaN(x, reduceExp(Pair::of(x)).value());
}

static Value emitExp2(Value x) {
  const Value held = clamp(x, -1100.0, 1100.0), k = nearest(held);
  return keepNaN(x, Exponential(k, (held - k) * ln2[0]).value());
}

static Value emitExpm1(Value x) {
  const Exponential e = reduceExp(Pair::of(max(x, -60.0)));
  const Value scale = Exponential::twoTo(min(e.power, 100.0));
  const Value y =
      select(x > 60.0, e.value(), fma(scale, e.excess, scale - 1.0));
  return keepNaN(x, copysign(y, x));
}

static Value emitTanh(Value x) {
  const Value e = emitExpm1(min(abs(x), 22.0) * 2.0);
  return keepNaN(x, copysign(e / (e + 2.0), x));
}

/// A logarithm of `x`, which is `usual` if `x` is finite and positive.
static Value finishLog(Value x, Value usual) {
  const Value edge =
      select(eq(x, 0.0), -infinity, select(x < 0.0, notANumber, x));
  return select((x > 0.0) & (x < infinity), usual, edge);
}

static Value emitLog(Value x) {
  return finishLog(x, Logarithm(x).natural().rounded());
}

static Value emitLog2(Value x) {
  const Logarithm parts(x);
  const Pair fraction = parts.rest.times(Pair::of(log2e));
  return finishLog(x, fraction.plus(Pair::of(parts.power)).rounded());
}

static Value emitLog1p(Value x) {
  const Value sum = x + 1.0, lost = (x - (sum - 1.0)) / sum;
  const Pair y = Logarithm(sum).natural();
  return copysign(finishLog(sum, y.high + (y.low + lost)), x);
}

/// With C's special cases. The exponent magnifies the logarithm's error up to
/// 745 times, which is why that is a Pair.
static Value emitPow(Value x, Value y) {
  const Value size = abs(x);
  Pair logarithm = Logarithm(size).natural();
  logarithm.high = finishLog(size, logarithm.high);
  Pair product = logarithm.times(Pair::of(y));
  product.low = select(abs(product.high) < 1000.0, product.low, 0.0);
  Value power = keepNaN(product.high, reduceExp(product).value());
  power = select(isWhole(y) & ~isWhole(y * 0.5), copysign(power, x), power);
  power =
      select((x < 0.0) & (size < infinity) & ~isWhole(y), notANumber, power);
  const Value isOne =
      eq(y, 0.0) | eq(x, 1.0) | (eq(size, 1.0) & eq(abs(y), infinity));
  return select(isOne, 1.0, power);
}

/// The sine of x and so many quarter turns.
static Value emitSine(Value x, int quarters) {
  const Value isKnown = abs(x) <= largestAngle;
  const Value k = nearest(select(isKnown, x, 0.0) * (1 / halfPi[0]));
  Value r = x;
  for (const double part : halfPi)
    r = fma(k, -part, r);
  const Value square = r * r, quadrant = toI64(k) + quarters;
  const Value sine = fma(
      r * square,
      series(square, 8, [](int n) { return -sign(n) / factorial(2 * n + 3); }),
      r);
  const Value cosine =
      series(square, 9, [](int n) { return sign(n) / factorial(2 * n); });
  const Value y = select(eq(quadrant & 1, 0), sine, cosine);
  return select(isKnown, select(eq(quadrant & 2, 0), y, -y), notANumber);
}

static Value emitSin(Value x) { return select(eq(x, 0.0), x, emitSine(x, 0)); }
static Value emitCos(Value x) { return emitSine(x, 1); }

static Value emitAtan2(Value y, Value x) {
  const Value low = min(abs(x), abs(y)), high = max(abs(x), abs(y));
  const Value ratio =
      select(eq(low, 0.0), low, select(eq(low, high), 1.0, low / high));
  const Value isFar = ratio > std::tan(halfPi[0] / 4);
  const Value t = select(isFar, (ratio - 1.0) / (ratio + 1.0), ratio);
  Value angle =
      t * series(t * t, 22, [](int n) { return sign(n) / (2 * n + 1); });
  angle = select(isFar, angle + halfPi[0] / 2, angle);
  angle = select(abs(y) > abs(x), halfPi[0] - angle, angle);
  angle = select(copysign(real(1), x) < 0.0, 2 * halfPi[0] - angle, angle);
  return keepNaN(x, keepNaN(y, copysign(angle, y)));
}

/// The polynomial of `count` terms that meets `f` at the Chebyshev points of
/// -1 to 1, by Clenshaw's recurrence.
static Value interpolate(Value t, int count,
                         function_ref<long double(long double)> f) {
  auto coefficient = [&](int n) {
    long double sum = 0;
    for (int point = 0; point < count; ++point) {
      const long double angle = std::acos(-1.0L) * (point + 0.5L) / count;
      sum += f(std::cos(angle)) * std::cos(n * angle);
    }
    return static_cast<double>(sum * (n ? 2 : 1) / count);
  };
  Value next = real(0), after = next;
  for (int n = count - 1; n > 0; --n)
    after = std::exchange(next, fma(t * 2.0, next, coefficient(n) - after));
  return fma(t, next, coefficient(0) - after);
}

static Value emitErf(Value x) {
  const Value near =
      x * series(x * x, 19, [](int n) {
        return M_2_SQRTPI * sign(n) / (factorial(n) * (2 * n + 1));
      });
  // This t takes 1 to 6, beyond which erf rounds to 1, onto 1 to -1.
  const Value size = min(abs(x), 6.0), t = 14.4 / (size + 3.0) - 2.6;
  const Value scaledErfc = interpolate(t, 18, [](long double t) {
    const long double size = 14.4 / (t + 2.6) - 3;
    return std::erfc(size) * std::exp(size * size);
  });
  const Value far = fma(-emitExp(-size * size), scaledErfc, 1.0);
  return select(abs(x) >= 1.0, copysign(far, x), near);
}

using Unary = Value (*)(Value);

static Unary findUnary(Operation *op) {
  return llvm::StringSwitch<Unary>(op->getName().getStringRef())
      .Case("math.cos", emitCos)
      .Case("math.erf", emitErf)
      .Case("math.exp", emitExp)
      .Case("math.exp2", emitExp2)
      .Case("math.expm1", emitExpm1)
      .Case("math.log", emitLog)
      .Case("math.log1p", emitLog1p)
      .Case("math.log2", emitLog2)
      .Case("math.sin", emitSin)
      .Case("math.tanh", emitTanh)
      .Default(nullptr);
}

bool isFunction(Operation *op) {
  return findUnary(op) || isa<math::Atan2Op, math::PowFOp>(op);
}

void expandFunction(Operation *op) {
  if (!isFunction(op))
    return;
  const Type type = op->getResult(0).getType();
  if (!type.isF64() &&
      llvm::is_contained(llvm::split(approximatedFunctions, ' '),
                         op->getName().stripDialect()))
    return;
  const Emitter emitter(op);
  const Values x = llvm::map_to_vector(op->getOperands(), [](Value operand) {
    return convert(operand, builder().getF64Type());
  });
  const Value y = isa<math::Atan2Op>(op)  ? emitAtan2(x[0], x[1])
                  : isa<math::PowFOp>(op) ? emitPow(x[0], x[1])
                                          : findUnary(op)(x[0]);
  op->getResult(0).replaceAllUsesWith(convert(y, type));
  op->erase();
}

} // namespace gems
