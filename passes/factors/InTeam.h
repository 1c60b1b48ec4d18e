// What the kernels share in which several threads work on each matrix.
#ifndef GEMS_PASSES_FACTORS_INTEAM_H
#define GEMS_PASSES_FACTORS_INTEAM_H

#include "passes/emit/Launch.h"
#include "passes/factors/InShared.h"

namespace gems {

class InTeam : public InShared {
public:
  /// Of a warp's tile of a product, and of one step along its depth.
  static constexpr int tileSide = 16, tileDepth = 4;

  /// Of an i64 size, as an i32.
  static Value padToSteps(Value size) {
    return (toI32(size) + (tileDepth - 1)) & -tileDepth;
  }

  Value fold(Reduction kind, Value length, Term term) override;

protected:
  using Store = llvm::function_ref<void(Value row, Value column, Number)>;

  /// The host's i1 `isFast` says whether f64 is.
  InTeam(Value batch, Value each, Pack pack, Value isFast)
      : InShared(batch, each, pack), isFast(isFast) {}

  /// Writes an element of the chosen matrix.
  void put(const Array &batch, Value i, Value j, Number x) const;

  /// The tile from the i32 `top` and `left` on: on the f64 tensor cores, unless
  /// those are slow and the type narrower. Past an edge, a lane repeats the
  /// last row or column, and gives nothing. With a `paddedSide`, which bounds
  /// all sizes, zeros take the edges to whole steps, and `output` gets all the
  /// tile's columns.
  void multiplyTile(const Matrix &a, const Matrix &b, const Matrix *addend,
                    Value top, Value left, int paddedSide, Store output) const;

  /// For `fold`: the i32 count of adjacent lanes that share an element, and its
  /// type.
  Value lanes;
  Type real;

private:
  const Value isFast;
};

/// Launches such a kernel. `body` gets the `isFast` for its algebra.
void launchTeams(LaunchShape shape, llvm::function_ref<void(Value)> body);

} // namespace gems

#endif
