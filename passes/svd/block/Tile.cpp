#include "passes/svd/block/Tile.h"

using namespace mlir;

namespace gems {

Values flattenTile(const Tile &tile) {
  Values parts;
  for (const Numbers &row : tile)
    parts.append(flatten(row));
  return parts;
}

Tile unflattenTile(ValueRange parts, Type element, int rows) {
  const size_t length = parts.size() / rows;
  Tile tile;
  for (; !parts.empty(); parts = parts.drop_front(length))
    tile.push_back(unflatten(parts.take_front(length), element));
  return tile;
}

Tile transposeTile(const Tile &tile) {
  Tile columns(tile[0].size());
  for (const Numbers &row : tile)
    for (auto [column, x] : llvm::zip_equal(columns, row))
      column.push_back(x);
  return columns;
}

Number dotInOrder(ArrayRef<Number> a, ArrayRef<Number> b) {
  Number sum = conj(a[0]) * b[0];
  for (const size_t i : llvm::seq<size_t>(1, a.size()))
    sum = fma(conj(a[i]), b[i], sum);
  return sum;
}

Numbers multiplyColumns(const Numbers &a, const Tile &tile) {
  return llvm::map_to_vector(transposeTile(tile), [&](const Numbers &column) {
    return dotInOrder(a, column);
  });
}

} // namespace gems
