// The product of a large f32 matrix and a block of vectors, in one pass.
#ifndef GEMS_PASSES_SVD_LOWRANK_THINPRODUCT_H
#define GEMS_PASSES_SVD_LOWRANK_THINPRODUCT_H

#include "passes/dense/Array.h"

namespace gems {

/// Y = gain · A · X for each matrix of a batch. A has any strides and range. Y
/// is dense and row-major, and its columns are a multiple of 64.
///
/// The result is as accurate as that of a split gems.matmul, where an element
/// counts as if it were off by up to 2⁻³⁸ of its bound.
struct ThinProduct {
  void operator()(const Array &a, const Array &x, const Array &y) const;

  /// The address of a number of the work type for each matrix: a power of two
  /// that brings its elements below 2, or NaN.
  Value gains;
  /// An f64 bound on the elements of X. Past twice that, Y may be NaN.
  Value most;
  /// Null, or the address of an f64 for each matrix, which multiplies `most`.
  Value factors = {};
  /// Null, or the address of an i32 for each matrix. If that is set, A and X
  /// are rounded to the 11 bits of f16, and take a third of the products.
  Value areCoarse = {};
};

} // namespace gems

#endif
