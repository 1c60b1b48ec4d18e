#include "passes/svd/band/Packs.h"

#include "dialect/Elements.h"

using namespace mlir;
using namespace gems;

PackLayout::PackLayout(Type element, Value n, int width)
    : parts(countParts(element)), reach(width / side),
      packSize((reach + 2) * parts * tileSize), tiles(ceilDiv(n, side)),
      stations(ceilDiv(n, width)) {}

Value PackLayout::getOffset(Value station, Value pack) const {
  return (station * tiles - station * (station - 1) / 2 * reach + pack) *
         packSize;
}

Value PackLayout::locate(Value row, Value column) {
  return row / 2 * 16 + ((row % 2 * 8 + row / 2 * 4 + column) & 15);
}

namespace {

/// One pack, in a gems.parallel whose first indices are its matrix, station and
/// number.
class Pack {
public:
  Pack(const PackLayout &layout, const Array &sweeps, const Array &packs,
       const Values &at)
      : layout(layout), sweeps(sweeps), packs(packs), matrix(at[0]),
        offset(layout.getOffset(at[1], at[2])), firstSweep(at[2] * side - 1),
        firstRow((at[2] + at[1] * layout.reach) * side) {}

  /// τ or an element of v, as the chase left it; 0 if there is none.
  Number read(Value row, Value column) const {
    const Value place = row - column, sweep = firstSweep + column;
    const Value exists = (sweep >= 0) & (firstRow + row < sweeps.sizes[1]) &
                         (place >= 0) & (place < layout.reach * side);
    const Type wide = getWorkType(sweeps.element);
    return Number::fromParts(ifElse(
        exists,
        [&] {
          return convert(sweeps.get({matrix, firstRow + row, sweep}), wide)
              .getParts();
        },
        Number::of(wide, 0).getParts()));
  }

  // Rows go on from V into T.
  Number get(Value row, Value column) const {
    return Number::fromParts(
        llvm::map_to_vector(llvm::seq(layout.parts), [&](int part) {
          return packs({matrix, locate(row, column, part)});
        }));
  }
  void set(Value row, Value column, Number x) const {
    for (const int part : llvm::seq(layout.parts))
      packs.set({matrix, locate(row, column, part)}, x.getParts()[part]);
  }

private:
  static constexpr int side = PackLayout::side;

  Value locate(Value row, Value column, int part) const {
    return offset + (row / side * layout.parts + part) * PackLayout::tileSize +
           (packs.element.isF32() ? PackLayout::locate(column, row % side)
                                  : PackLayout::locate(row % side, column));
  }

  const PackLayout &layout;
  const Array &sweeps, &packs;
  Value matrix, offset, firstSweep, firstRow;
};

} // namespace

Array gems::reservePacks(const Array &sweeps, Value count, int width) {
  const PackLayout layout(sweeps.element, sweeps.sizes[1], width);
  return Array::reserve(getRealType(getWorkType(sweeps.element)),
                        {count, layout.getOffset(layout.stations, i64(0))});
}

void gems::packSweeps(const Array &sweeps, const Array &packs, int width) {
  constexpr int side = PackLayout::side;
  const PackLayout layout(sweeps.element, sweeps.sizes[1], width);
  const Type wide = getWorkType(sweeps.element);
  const Value batch = sweeps.sizes[0];
  const int rows = width + side;
  auto forEachPack = [&](StringRef name, int points,
                         function_ref<void(const Pack &, Value)> body) {
    parallel(name, {batch, layout.stations, layout.tiles, i64(points)}, 1,
             [&](const Values &at) {
               ifThen(at[2] < layout.countPacks(at[1]),
                      [&] { body(Pack(layout, sweeps, packs, at), at[3]); });
             });
  };

  forEachPack("pack_vectors", side * side, [&](const Pack &pack, Value point) {
    const Value column = point / side;
    forEach({point % side, i64(rows), side}, [&](Value row) {
      pack.set(
          row, column,
          select(eq(row, column), Number::of(wide, 1), pack.read(row, column)));
    });
    if (packs.element.isF32())
      ifThen(eq(point % side, 0), [&] {
        pack.set(rows + column, column, -pack.read(column, column));
      });
  });
  if (packs.element.isF32())
    return;
  // Vᴴ · V waits in the place of T.
  forEachPack("pack_products", side * side, [&](const Pack &pack, Value point) {
    const Value i = point / side, j = point % side;
    const Values dot =
        forEach({0, i64(rows), side}, Number::of(wide, 0).getParts(),
                [&](Value first, const Values &sofar) {
                  Number sum = Number::of(wide, 0);
                  for (const int next : llvm::seq(side)) {
                    // Written so, the place within the tile is a constant.
                    const Value row = (first & -side) | next;
                    sum = fma(conj(pack.get(row, i)), pack.get(row, j), sum);
                  }
                  return (Number::fromParts(sofar) + sum).getParts();
                });
    pack.set(rows + i, j, Number::fromParts(dot));
  });
  // Column j of T is −τ · T · Vᴴ · v above τ.
  forEachPack("pack_triangles", 1, [&](const Pack &pack, Value) {
    Number negated[side][side];
    for (const int j : llvm::seq(side)) {
      const Number tau = negated[j][j] = -pack.read(i64(j), i64(j));
      for (const int i : llvm::seq(j)) {
        Number dot = Number::of(wide, 0);
        for (const int l : llvm::seq(i, j))
          dot = fma(negated[i][l], pack.get(i64(rows + l), i64(j)), dot);
        negated[i][j] = tau * dot;
        negated[j][i] = Number::of(wide, 0);
      }
    }
    for (const int i : llvm::seq(side))
      for (const int j : llvm::seq(side))
        pack.set(i64(rows + i), i64(j), negated[i][j]);
  });
}
