#include "passes/factors/TallFactors.h"

using namespace mlir;
using namespace gems;

void gems::assemble(Algebra &algebra, const TallFactors &f, const Matrix &u,
                    const Matrix &vh, const Matrix::Elements &core,
                    const Matrix &outside, const Matrix &inside,
                    function_ref<Number(Value, Number)> scaleColumn) {
  auto scale = [&](const Matrix &x) {
    return x.with([&](Value i, Value j) { return scaleColumn(j, x(i, j)); })
        .onlyIf(f.isTall);
  };
  const Matrix within = scale(inside), rest = scale(outside);
  const Matrix weights = algebra.keep(inside.with(
      [&](Value i, Value j) { return core(i, j) + -within(i, j); }));
  algebra.writeProduct(f.output, algebra.multiplyAdd(u, weights, &rest), vh);
}
