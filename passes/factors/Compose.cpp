// Matrices that are products of an SVD's factors.
#include "dialect/Elements.h"
#include "passes/factors/Algebra.h"
#include "passes/factors/Factors.h"

using namespace mlir;
using namespace gems;

void gems::expandCompose(ComposeOp op) {
  const Array u = Array::of(op.getInput()[0]), vh = Array::of(op.getInput()[2]);
  const Array weights = Array::of(op.getInput()[1]);
  const Array output = Array::of(op.getOutput()[0]);
  const Value batch = output.sizes[0], m = output.sizes[1], n = output.sizes[2],
              k = vh.sizes[1], isHermitian = op.getHermitian();
  View chosen = select(isHermitian, vh.transpose(), u);
  chosen.sizes = {batch, m, k};
  const Array first(chosen);

  auto formula = [&](Algebra &algebra) {
    const Matrix left = algebra.read(first), right = algebra.read(vh);
    const Matrix w = algebra.keep(
        algebra.readRow(weights, k, constant(getRealType(left.element), 1)));
    const Matrix product = algebra.multiply(left.with([&](Value i, Value j) {
      const Number x = left(i, j);
      return w[j] * select(isHermitian, conj(x), x);
    }),
                                            right);
    // One triangle stands for both, so that they agree to the last bit.
    algebra.write(output, product.with([&](Value i, Value j) {
      const Number x = product(i, j);
      auto mirror = [&] {
        Number y = conj(product(min(j, m - 1), min(i, n - 1)));
        if (y.im)
          y.im = select(eq(i, j), y.im - y.im, y.im);
        return y.getParts();
      };
      return Number::fromParts(
          ifElse(isHermitian & (i <= j), mirror, x.getParts()));
    }));
  };
  evaluate("compose", batch, {m, n, k}, max(m * n, k * n), formula);
}

/// A reflection takes the first column of an orthogonal Q to −sign(Q₁₁) · e₁.
/// What it leaves of the rest is orthogonal again, and is a step of Gauss's
/// elimination whose pivot is at least 1. The signs multiply to det Q.
Number gems::getEliminator(Value corner, Number first) {
  return -invert(corner + copysign(1, corner)) * first;
}

static Matrix findDeterminant(Algebra &algebra, const Matrix &q) {
  const Matrix pivots =
      algebra.eliminate(q, [](const Matrix &x, Value step, Value i, Value j) {
        return fma(getEliminator(x(step, step).re, x(i, step)), x(step, j),
                   x(i, j));
      });
  return algebra.keepFolds({q.element, 1, 1, [&](Value, Value) {
                              return Number::unpack(algebra.fold(
                                  Reduction::Product, q.rows, [&](Value j) {
                                    return copysign(1, pivots(j, j).re);
                                  }));
                            }});
}

void gems::expandRotation(ComposeRotationOp op) {
  const Array left = Array::of(op.getInput()[0]);
  const Array right = Array::of(op.getInput()[1]);
  const Array output = Array::of(op.getOutput()[0]);
  const Array signs =
      Array::of(op.getOutput()[1]).insert(1, 1, 0).insert(1, 1, 0);
  const Value batch = output.sizes[0], n = output.sizes[1];

  ifThen(n > 0, [&] {
    evaluate("rotation", batch, {n}, n * n, [&](Algebra &algebra) {
      const Matrix u = algebra.read(left);
      const Matrix vh = algebra.read(right);
      const Matrix q = algebra.multiply(u, vh);
      const Matrix sign = findDeterminant(algebra, q);
      algebra.write(output, q.with([&](Value i, Value j) {
        return fma((sign[0] - 1) * u(i, n - 1), vh(n - 1, j), q(i, j));
      }));
      algebra.write(signs, sign);
    });
  });
}
