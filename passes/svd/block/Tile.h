// A thread's part of a matrix, in its registers.
#ifndef GEMS_PASSES_SVD_BLOCK_TILE_H
#define GEMS_PASSES_SVD_BLOCK_TILE_H

#include "passes/dense/Numbers.h"

namespace gems {

/// A list of rows.
using Tile = llvm::SmallVector<Numbers, 0>;

Values flattenTile(const Tile &tile);
Tile unflattenTile(mlir::ValueRange parts, Type element, int rows);
Tile transposeTile(const Tile &tile);

/// Σ conj(a) · b over the length of `a`, in one chain. That is the fewest
/// instructions, and a tile has enough such sums to hide their latency.
Number dotInOrder(llvm::ArrayRef<Number> a, llvm::ArrayRef<Number> b);
/// That of `a` and each column.
Numbers multiplyColumns(const Numbers &a, const Tile &tile);

} // namespace gems

#endif
