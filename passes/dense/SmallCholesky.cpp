#include "passes/dense/SmallCholesky.h"

#include "dialect/Elements.h"
#include "passes/dense/Dense.h"
#include "passes/dense/Numbers.h"
#include "passes/emit/Launch.h"

using namespace mlir;
using namespace gems;

Array BlockSquares::reserve(Type element, int rank) {
  // An odd pitch puts a column on different banks.
  const int pitch = width + 1;
  const Value start = getShared(
      shared.reserve(getByteSize(element) * (rank == 2 ? pitch : 1) * width));
  return rank == 2 ? Array({element,
                            start,
                            {i64(width), i64(width)},
                            {i64(pitch), i64(1)}})
                   : Array({element, start, {i64(width)}, {i64(1)}});
}

void BlockSquares::forEachElement(StringRef name,
                                  function_ref<void(Value, Value)> body) const {
  forEachColumn(name, [&](Value j) {
    share(select(j < n, n, 0), [&](Value i) { body(i, j); });
  });
}

void BlockSquares::forEachColumn(StringRef name,
                                 function_ref<void(Value)> body) const {
  parallelWithLanes(name, {i64(width)}, i64(parallelThreads / width),
                    [&](const Values &at) { body(at[0]); });
}

SmallCholesky::SmallCholesky(BlockSquares &block, Type element)
    : block(block), rows(block.reserve(element, 2)),
      perRoots(block.reserve(getRealType(element), 1)) {}

/// A thread keeps some rows of a column in registers. The rows are dealt round
/// the groups of threads, which in turn put their first into shared memory.
void SmallCholesky::factorize(function_ref<Number(Value, Value)> get) const {
  const Type element = rows.element;
  const int groups = parallelThreads / block.width,
            slots = block.width / groups;
  const Value n = toI32(block.n), j = threadId() % block.width;
  const Value group = threadId() / block.width;
  const Number zero = Number::of(element, 0);
  auto locate = [&](Value row, Value column) {
    return advance(rows.address, element, row * (block.width + 1) + column);
  };
  const Numbers given = llvm::map_to_vector(llvm::seq(slots), [&](int slot) {
    return get(toI64(min(slot * groups + group, n - 1)), toI64(min(j, n - 1)));
  });
  forEach({0, n, groups}, flatten(given), [&](Value first, const Values &held) {
    auto takeStep = [&](Value k, const Values &state) {
      Numbers own = unflatten(state, element);
      ifThen(eq(k - first, group), [&] { store(own[0].pack(), locate(k, j)); });
      make<BarrierOp>(Scope::Block);
      auto read = [&](Value column) {
        return Number::unpack(load(element, locate(k, column)));
      };
      const Value isPivot = eq(j, k);
      const Number weight = -invert(read(k).re) *
                            select(isPivot, Number::of(element, 1), read(j));
      // Column k gives way to L⁻¹, so its mirror image serves.
      for (auto [slot, x] : llvm::enumerate(own))
        x = fma(conj(read(min(first + slot * groups + group, n - 1))), weight,
                select(isPivot, zero, x));
      return flatten(own);
    };
    Numbers rest = unflatten(
        forEach({first, min(first + groups, n)}, held, takeStep), element);
    std::rotate(rest.begin(), rest.begin() + 1, rest.end());
    return flatten(rest);
  });
  parallelWithLanes("roots", {block.n}, i64(1), [&](const Values &at) {
    perRoots.set({at[0]}, rsqrt(rows.get({at[0], at[0]}).re, 2));
  });
}

Number SmallCholesky::getFactor(Value i, Value j) const {
  Number x = rows.get({i, j});
  if (x.im)
    x.im = select(eq(i, j), 0, x.im);
  return select(j >= i, perRoots({i}), 0) * x;
}

Number SmallCholesky::getInverse(Value i, Value j) const {
  return select(j >= i, perRoots({j}), 0) *
         select(eq(i, j), Number::of(rows.element, 1), conj(rows.get({j, i})));
}
