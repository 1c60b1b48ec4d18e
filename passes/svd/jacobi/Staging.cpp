#include "passes/svd/jacobi/Staging.h"

#include "passes/emit/Control.h"

using namespace mlir;

namespace gems {

constexpr int unroll = 4;

StagedCopy::StagedCopy(const View &original, Type staged, PanelStrides panels,
                       Value threads, Value matrices)
    : view(original), staged(staged), threads(threads), matrices(matrices),
      matrixStride(panels.matrix) {
  // The view is turned so that its last dimension is the fast one.
  const Value rowsAreFast =
      eq(view.sizes[2], 1) | (abs(view.strides[1]) < abs(view.strides[2]));
  const View turned = view.permute({0, 2, 1});
  view.sizes = select(rowsAreFast, turned.sizes, view.sizes);
  view.strides = select(rowsAreFast, turned.strides, view.strides);
  fastStride = select(rowsAreFast, 1, panels.column);
  slowStride = select(rowsAreFast, panels.column, 1);

  size = toI32(original.sizes[1] * original.sizes[2]);
  matricesAtOnce = max(threads / max(size, 1), 1);
  slots = matricesAtOnce * size;
  globalStep = toI64(matricesAtOnce) * view.strides[0];
  sharedStep = matricesAtOnce * matrixStride;
  byMatrix = Divider(size);
  byMatricesAtOnce = Divider(matricesAtOnce);
  byFastSize = Divider(view.sizes[2]);
  linesAtOnce = max(threads / max(toI32(view.sizes[2]), 1), 1);
  byLinesAtOnce = Divider(linesAtOnce);
}

/// A thread keeps to one place along the fast dimension.
void StagedCopy::forEachOfOne(Value thread, Value matrix, Value shared,
                              function_ref<void(Value, Value)> move) const {
  forEach(
      {thread, linesAtOnce * toI32(view.sizes[2]), threads}, [&](Value slot) {
        auto [slow, fast] = byFastSize(slot);
        const Value rounds =
            byLinesAtOnce(toI32(view.sizes[1]) - slow + linesAtOnce - 1).first;
        const Values origin{
            view.getElement({matrix, slow, fast}),
            advance(shared, staged, slow * slowStride + fast * fastStride)};
        forEach({0, rounds, 1, unroll}, origin, [&](Value, const Values &at) {
          move(at[0], at[1]);
          return Values{advance(at[0], view.element,
                                toI64(linesAtOnce) * view.strides[1]),
                        advance(at[1], staged, linesAtOnce * slowStride)};
        });
      });
}

void StagedCopy::forEachElement(Value thread, Value first, Value count,
                                Value shared,
                                function_ref<void(Value, Value)> move) const {
  if (getConstant(count) == 1)
    return forEachOfOne(thread, first, shared, move);
  forEach({thread, slots, threads}, [&](Value slot) {
    auto [start, position] = byMatrix(slot);
    auto [slow, fast] = byFastSize(position);
    const Values origin{
        view.getElement({first + toI64(start), slow, fast}),
        advance(shared, staged,
                start * matrixStride + slow * slowStride + fast * fastStride)};
    // A known count of rounds is unrolled whole, and those too many are
    // skipped.
    const std::optional<int64_t> known =
        getConstant(ceilDiv(matrices, matricesAtOnce));
    const Value left = count - start;
    const Value rounds =
        known ? i32(*known) : byMatricesAtOnce(left + matricesAtOnce - 1).first;
    forEach({0, rounds, 1, static_cast<int>(known.value_or(unroll))}, origin,
            [&](Value round, Values at) {
              ifThen(known ? round * matricesAtOnce < left : i1(true),
                     [&] { move(at[0], at[1]); });
              return Values{advance(at[0], view.element, globalStep),
                            advance(at[1], staged, sharedStep)};
            });
  });
}

} // namespace gems
