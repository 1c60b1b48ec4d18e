// The distribution of gems.cholesky: a block eliminates each matrix in shared
// memory.
//
// With G = L · D · Lᴴ, a finished row holds D · Lᴴ from the diagonal on, and
// L⁻¹ before it, in the place of the zeros that elimination leaves.
#include "dialect/Elements.h"
#include "passes/dense/Dense.h"
#include "passes/emit/Launch.h"

using namespace mlir;
using namespace gems;

constexpr int warps = 16, threads = warps * warpSize;

void gems::distributeStage(CholeskyOp op) {
  const View input = View::of(op.getInput()), factor = View::of(op.getFactor()),
             inverse = View::of(op.getInverse());
  const Type element = input.element;
  const Value n = toI32(input.sizes[1]);
  auto locate = [&](Value i, Value j) {
    return advance(getShared(i32(0)), element, i * n + j);
  };
  auto read = [&](Value at) { return Number::unpack(load(element, at)); };
  auto forRowsFrom = [&](Value first, function_ref<void(Value, Value)> body) {
    forEach({first + threadId() / warpSize, n, warps}, [&](Value i) {
      forEach({laneId(), n, warpSize}, [&](Value j) { body(i, j); });
    });
    make<BarrierOp>(Scope::Block);
  };

  auto factorize = [&](Value matrix) {
    const Number zero = Number::of(element, 0), one = Number::of(element, 1);
    forRowsFrom(i32(0), [&](Value i, Value j) {
      const Value scale = select(eq(i, j), 1 + op.getShift(), 1);
      store((scale * read(input.getElement({matrix, i, j}))).pack(),
            locate(i, j));
    });
    forEach({0, n - 1}, [&](Value k) {
      const Value perPivot = -1 / read(locate(k, k)).re;
      // Column k is being overwritten, so its mirror image serves.
      forRowsFrom(k + 1, [&](Value i, Value j) {
        const Number weight = perPivot * conj(read(locate(k, i)));
        store(select(eq(j, k), weight,
                     fma(weight, read(locate(k, j)), read(locate(i, j))))
                  .pack(),
              locate(i, j));
      });
    });
    forRowsFrom(i32(0), [&](Value i, Value j) {
      const Value root = sqrt(read(locate(i, i)).re);
      auto divide = [&](Number x) {
        return x.map([&](Value part) { return part / root; });
      };
      const Number x = read(locate(i, j));
      const Number diagonal = Number::of(element, root);
      store(select(eq(i, j), diagonal, divide(select(j > i, x, zero))).pack(),
            factor.getElement({matrix, i, j}));
      store(divide(select(eq(i, j), one, select(j < i, conj(x), zero))).pack(),
            inverse.getElement({matrix, j, i}));
    });
  };
  LaunchShape shape{limitBlocks(input.sizes[0]), i64(threads),
                    input.sizes[1] * input.sizes[1] * getByteSize(element),
                    threads};
  shape.name = "cholesky";
  launch(shape, [&] {
    forEach({toI64(blockId()), input.sizes[0], shape.blocks}, factorize);
  });
}
