// The derivative of U · f(S) · Vᴴ, which is right at repeated values.
#include "passes/factors/Factors.h"
#include "passes/factors/TallFactors.h"

using namespace mlir;
using namespace gems;

namespace {
/// A point of a function, and its slope there. `rest` is what rounding took
/// from y.
struct Sample {
  Value x, y, rest, slope;
};
} // namespace

/// The divided difference, which is the slope where rounding hides any other,
/// and NaN where the function jumps between points that tie.
static Value divideDifference(Sample a, Sample b, Value width,
                              const TallFactors &f) {
  const double noise = f.format.type.isF32() ? 0x1p-44 : 0x1p-46;
  // Halves don't overflow.
  const Value run = 0.5 * a.x - 0.5 * b.x,
              rise = (0.5 * a.y - 0.5 * b.y) + 0.5 * (a.rest - b.rest);
  const Value mean = 0.5 * a.slope + 0.5 * b.slope;
  const Value error =
      max(noise * max(abs(a.y), abs(b.y)),
          max(abs(noise * a.x * a.slope), abs(noise * b.x * b.slope)));
  const Value steepest = max(abs(a.slope), abs(b.slope));
  const Value jumps =
      (2 * abs(run) <= width) & (abs(rise) > 2 * steepest * abs(run));
  return select(abs(rise - mean * run) <= error, mean,
                select(jumps, NAN, rise / run));
}

namespace {
/// A function at the singular values, from its f64 images and slopes. In f32
/// those may lie beyond the range. So x and y are in a unit near s₁, and if all
/// slopes and ratios are small, y and the slopes are magnified.
class Samples {
public:
  /// The last image takes the sign in `turns`.
  Samples(Algebra &algebra, const TallFactors &f, const Array &images,
          const Array &derivatives, const Array &turns);

  Sample at(Value j) const { return {x[j], y[j], rests[j], slopes[j]}; }
  /// Of the odd function that this one is half of.
  Sample opposite(Value j) const {
    return {-x[j], -y[j], -rests[j], slopes[j]};
  }
  Value getTieWidth() const { return f.getTieWidth(x[0], perUnit[0]); }
  /// Takes the magnification out of a product with a slope.
  Number restore(Number product) const {
    return shrink[0] * (shrink[0] * product);
  }

private:
  Matrix findPerUnit() const;
  Matrix findShrink(const Array &images, const Array &derivatives) const;
  /// An f64 times the magnification.
  Value magnify(Value given) const;
  Matrix readImages(const Array &images, const Array &turns, bool isRest) const;
  Matrix fill(Value length, double value) const {
    return f.makeRow(length, [this, value](Value) { return f.real(value); });
  }

  Algebra &algebra;
  const TallFactors &f;
  const bool isSingle;
  const FloatFormat wide;
  const Matrix values, perUnit, shrink, x, y, rests, slopes;
};
} // namespace

Samples::Samples(Algebra &algebra, const TallFactors &f, const Array &images,
                 const Array &derivatives, const Array &turns)
    : algebra(algebra), f(f), isSingle(f.format.type.isF32()),
      wide(images.element), values(algebra.readRow(f.s, f.k, f.real(0))),
      perUnit(isSingle ? findPerUnit() : fill(i64(1), 1)),
      shrink(isSingle ? findShrink(images, derivatives) : fill(i64(1), 1)),
      x(algebra.keep(
          f.makeRow(f.k, [&](Value j) { return values[j] * perUnit[0]; }))),
      y(readImages(images, turns, /*isRest=*/false)),
      rests(isSingle ? readImages(images, turns, /*isRest=*/true)
                     : fill(f.k, 0)),
      slopes(algebra.keep(
          algebra.readRow(derivatives, f.k, f.real(0),
                          [&](Value slope) { return magnify(slope); }))) {}

Matrix Samples::findPerUnit() const {
  const int top = 2 * f.format.bias;
  return algebra.keep(f.makeRow(i64(1), [&](Value) {
    return f.format.makePower(
        top - clamp(f.format.getExponent(values[0]), 1, top - 1));
  }));
}

Matrix Samples::findShrink(const Array &images,
                           const Array &derivatives) const {
  auto readFields = [&](const Array &rows, int otherwise) {
    return algebra.readRow(rows, f.k, f.real(otherwise), [&](Value given) {
      return wide.getExponent(given);
    });
  };
  // Without images, nothing is magnified.
  const Matrix ofImages = readFields(images, 2 * wide.bias),
               ofSlopes = readFields(derivatives, 0);
  const int bias = f.format.bias;
  return algebra.keepFolds(f.makeRow(i64(1), [&](Value) {
    const Value unit =
        convert(f.format.getExponent(values[0]) - bias, f.format.type);
    const Value top = algebra.fold(Reduction::Max, f.k, [&](Value j) {
      return max(ofImages[j] - unit, ofSlopes[j]);
    });
    return f.format.makePower(
        bias - clamp(wide.bias - toI32(top), 0, 2 * (bias - 1)) / 2);
  }));
}

Value Samples::magnify(Value given) const {
  if (!isSingle)
    return given;
  return given *
         wide.makePower(wide.bias +
                        2 * (f.format.bias - f.format.getExponent(shrink[0])));
}

Matrix Samples::readImages(const Array &images, const Array &turns,
                           bool isRest) const {
  auto get = [&](Value image) {
    image = magnify(image) * convert(perUnit[0], wide.type);
    return isRest ? image - convert(convert(image, f.format.type), wide.type)
                  : image;
  };
  const Matrix sign = algebra.readRow(turns, i64(1), f.real(1));
  return algebra.keep(f.makeRow(f.k, [&](Value j) {
    return select(eq(j, f.k - 1), sign[0], 1) *
           algebra.readRow(images, f.k, isRest ? f.real(0) : perUnit[0],
                           get)[j];
  }));
}

/// With P = Uᴴ · G · V, the core weighs P's Hermitian part by the divided
/// differences of f, and its skew part by those between sᵢ and −sⱼ of the odd
/// function that f is half of.
void gems::expandDerivative(ComposeDerivativeOp op) {
  const ValueRange in = op.getInput();
  const TallFactors f(in, op.getOutput()[0]);
  const Array images = Array::of(in[3]), derivatives = Array::of(in[4]);
  const Array turns = Array::of(in[5]).insert(1, 1, 0);
  const Array change = f.turn(Array::of(in[6]));

  f.evaluate("derivative", [&](Algebra &algebra) {
    const Matrix u = algebra.read(f.u), vh = algebra.read(f.vh);
    const Matrix direction = algebra.read(change);
    const Samples samples(algebra, f, images, derivatives, turns);
    const Matrix moved = algebra.multiply(direction, vh.adjoint());
    const Matrix p = algebra.project(u, moved);
    auto weigh = [&](Value i, Sample other) {
      return divideDifference(samples.at(i), other, samples.getTieWidth(), f);
    };
    const Matrix ratios = algebra.keep(f.makeRow(f.k, [&](Value j) {
      // A rotation can't mirror a vector, so it is smooth through one zero
      // value.
      return select(turns.sizes[0] > 0, 0, weigh(j, samples.opposite(j)));
    }));
    auto core = [&](Value i, Value j) {
      const Value first = min(i, j), last = max(i, j);
      const Number x = p(i, j), mirror = conj(p(j, i));
      const Value even =
          select(eq(i, j), samples.at(j).slope, weigh(first, samples.at(last)));
      const Value odd =
          select(eq(i, j), ratios[j], weigh(first, samples.opposite(last)));
      return samples.restore((0.5 * even) * (x + mirror) +
                             (0.5 * odd) * (x + -mirror));
    };
    assemble(algebra, f, u, vh, core, moved, p,
             [&](Value j, Number x) { return samples.restore(ratios[j] * x); });
  });
}
