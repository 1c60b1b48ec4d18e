// Work on a factor that lies in shared or global memory.
#ifndef GEMS_PASSES_SVD_JACOBI_COMPLETION_H
#define GEMS_PASSES_SVD_JACOBI_COMPLETION_H

#include "passes/emit/Number.h"
#include "passes/svd/jacobi/Distribution.h"

namespace gems {

/// A column-major matrix. Its indices have the type of `columnStride`.
struct Panel {
  Value getElement(Operand row, Operand column) const;
  Number read(Operand row, Operand column) const;
  void write(Number value, Operand row, Operand column) const;

  Type element;
  Value data, columnStride;
};

/// Fills columns `rank` to `width` − 1 with an orthonormal completion of those
/// before, which the group must have synchronised on. Uses column `width` as
/// scratch.
void completeBasis(const Panel &q, Value rows, Value rank, Value width,
                   const Group &group);

} // namespace gems

#endif
