// Work on a factor that lies in shared or global memory.
#ifndef GEMS_PASSES_SVD_JACOBI_COMPLETION_H
#define GEMS_PASSES_SVD_JACOBI_COMPLETION_H

#include "passes/emit/Number.h"
#include "passes/svd/jacobi/Distribution.h"

namespace gems {

/// A matrix, column-major unless it has a `rowStride`. Its indices have the
/// type of `columnStride`.
struct Panel {
  Value getElement(Operand row, Operand column) const;
  Number read(Operand row, Operand column) const;
  void write(Number value, Operand row, Operand column) const;

  Type element;
  Value data, columnStride;
  Value rowStride = {};
};

/// Fills columns `rank` to `width` − 1 with an orthonormal completion of those
/// before, which the group must have synchronised on. Uses column `width` as
/// scratch. With `isRare`, its code is short rather than fast.
void completeBasis(const Panel &q, Value rows, Value rank, Value width,
                   const Group &group, bool isRare = false);

} // namespace gems

#endif
