// The Cholesky factor of a small matrix and its inverse, in shared memory.
#ifndef GEMS_PASSES_DENSE_SMALLCHOLESKY_H
#define GEMS_PASSES_DENSE_SMALLCHOLESKY_H

#include "passes/dense/Array.h"

namespace gems {

/// The steps of a gems.each_block on n×n matrices, where n ≤ `width`, which is
/// 16 or 32.
class BlockSquares {
public:
  BlockSquares(Value n, int width) : n(n), width(width) {}

  /// In shared memory.
  Array reserve(Type element, int rank);

  /// `body` takes a row and a column.
  void forEachElement(llvm::StringRef name,
                      llvm::function_ref<void(Value, Value)> body) const;
  /// Gives each column some lanes for its folds. It also takes the
  /// columns from n on, which reserved arrays have room for.
  void forEachColumn(llvm::StringRef name,
                     llvm::function_ref<void(Value)> body) const;

  const Value n;
  const int width;

private:
  Arena shared;
};

/// G = Rᴴ · R, in a gems.each_block.
class SmallCholesky {
public:
  /// `element` is f64 or its complex.
  SmallCholesky(BlockSquares &block, Type element);

  /// `get` gives the element of G in a row and a column.
  void factorize(llvm::function_ref<Number(Value, Value)> get) const;

  // In a gems.parallel.
  Number getFactor(Value i, Value j) const;
  Number getInverse(Value i, Value j) const;

private:
  const BlockSquares &block;
  /// With G = L · D · Lᴴ, a row holds D · Lᴴ from the diagonal on, and L⁻¹
  /// before it. `perRoots` are the diagonal of 1 / √D.
  const Array rows, perRoots;
};

} // namespace gems

#endif
