// What a qr_jacobi strategy fixes at compile time.
#ifndef GEMS_PASSES_SVD_QR_QRLAYOUT_H
#define GEMS_PASSES_SVD_QR_QRLAYOUT_H

#include "passes/svd/jacobi/RegisterLayout.h"

namespace gems {

struct QrLayout {
  /// Reports why the strategy cannot hold the class, if so.
  static mlir::FailureOr<QrLayout>
  get(QrJacobiAttr strategy, ShapeClassAttr shapes, mlir::Type element,
      llvm::function_ref<mlir::InFlightDiagnostic()> diagnose);

  /// Further vectors are found one at a time. Longer matrices that want so many
  /// are left to the reflectors of other strategies.
  static constexpr int64_t mostRowsOfAnyJob = 32, slowExtra = 16;

  int64_t getRowsOfWarp() const { return tileRows * warpSize / columnLanes; }
  int64_t getMostRows() const { return warps * getRowsOfWarp(); }
  /// Whether every supported GPU holds every matrix of the class.
  bool holdsAll() const;

  /// Of the triangle.
  RegisterLayout sweeps;
  Bounds rows, columns;
  /// The most columns of U.
  int64_t mostWidth;
  /// A thread's tile, and the lanes across a matrix, which are a power of two.
  int64_t tileRows, tileColumns;
  int columnLanes;
  int warps, resident;
  bool isSplit;
};

} // namespace gems

#endif
