// How the blocks of a gems.matmul share the tiles of C.
#ifndef GEMS_PASSES_DENSE_PRODUCTGRID_H
#define GEMS_PASSES_DENSE_PRODUCTGRID_H

#include "passes/emit/Launch.h"
#include "passes/emit/Memory.h"

namespace gems {

/// The sizes of one product, as i64.
struct ProductSizes {
  Value rows, columns, depth;
};

/// A gems.matmul on the host. No value folds into a kernel, so that all
/// products of the same types can share one.
struct ProductOperands {
  explicit ProductOperands(MatmulOp op);

  /// A and B as (batch, batch, place, level): a place is a row of A or a column
  /// of B.
  View a, b, c;
  Value conjugateA, conjugateB, negate, accumulate, lowerOnly;
  ProductSizes sizes, lastSizes;
};

/// A tile of C, on the device. Indices are i64.
struct ProductTile {
  Values batch;
  Value row, column;
  ProductSizes sizes;
};

/// One side of the tiles of C.
struct TileSide {
  int size;
  /// An i64 that addresses may decide: the tiles cover this many more indices,
  /// fewer than `size`.
  Value slack = i64(0);
};

class ProductGrid {
public:
  /// On the host. `lowerOnly` needs square tiles.
  ProductGrid(const ProductOperands &product, TileSide rows, TileSide columns);
  /// Not counting any for slack.
  Value countTiles() const { return tiles; }
  /// The blocks take the tiles in turn, with a barrier after each.
  void emitLaunch(const LaunchShape &shape,
                  llvm::function_ref<void(const ProductTile &)> body) const;

private:
  /// The tiles of a matrix are numbered as a rectangle.
  struct Rectangle {
    Value height, width;
  };
  Rectangle cover(Value rowSlack, Value columnSlack) const;
  Value count(Rectangle each) const;
  ProductTile findTile(Value number, Rectangle each) const;

  const ProductOperands &product;
  const TileSide rows, columns;
  const Value tiles;
};

} // namespace gems

#endif
