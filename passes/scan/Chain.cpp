// A record holds a state in pieces of 32 bits, each in a word of 64 with the
// number of the tile that it is for, so neither side needs a fence. That tile
// is its only reader, and writes the next state in its place.
#include "passes/scan/Chain.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Poll.h"

using namespace mlir;

namespace gems {

constexpr int pieceBytes = 4, piecesPerCell = 2, pauseNanoseconds = 80;

static int64_t countPieces(Type word) {
  return std::max<int64_t>(getByteSize(word) / pieceBytes, 1);
}

int64_t getLinkBytes(const Combiner &combiner) {
  int64_t pieces = 0;
  for (const Type word : combiner.getStateTypes())
    pieces += countPieces(word);
  return (pieces + piecesPerCell - 1) / piecesPerCell * vectorBytes;
}

/// The vectors of the record for this `tile`.
static Values encode(const Values &state, Value tile) {
  const Value tag = toI64(tile) << 32;
  Values words, cells;
  for (const Value word : state) {
    const Type type = word.getType();
    const Value bits =
        toI64(bitcast(word, intType(type.getIntOrFloatBitWidth())));
    for (const int64_t piece : llvm::seq(countPieces(type)))
      words.push_back(tag | (bits >> 32 * piece & 0xffffffff));
  }
  words.resize(llvm::alignTo(words.size(), piecesPerCell), tag);
  for (size_t first = 0; first < words.size(); first += piecesPerCell)
    cells.push_back(makeVector(ArrayRef(words).slice(first, piecesPerCell)));
  return cells;
}

static Values decode(TypeRange types, const Values &cells) {
  Values state;
  int64_t next = 0;
  for (const Type type : types) {
    Value bits = i64(0);
    for (const int64_t piece : llvm::seq(countPieces(type))) {
      const Value word =
          extract(cells[next / piecesPerCell], next % piecesPerCell);
      bits = bits | (word & 0xffffffff) << 32 * piece;
      ++next;
    }
    state.push_back(
        bitcast(convert(bits, intType(type.getIntOrFloatBitWidth())), type));
  }
  return state;
}

/// The whole warp takes part.
static Values awaitPrefix(const Combiner &combiner, const Link &link) {
  SmallVector<Awaited> cells;
  for (const Value standIn : encode(combiner.identity(), link.tile))
    cells.push_back({advanceBytes(link.record, cells.size() * vectorBytes),
                     link.isActive & (link.tile > 0), standIn});
  auto isMissing = [&](Value cell) {
    return ne(toI32(extract(cell, 0) >> 32), link.tile) |
           ne(toI32(extract(cell, 1) >> 32), link.tile);
  };
  return decode(combiner.getStateTypes(),
                poll(cells, pauseNanoseconds, isMissing));
}

Values passOn(const Combiner &combiner, const Values &total, const Link &link,
              Value width, Value scratch) {
  const Value place = threadId() & (width - 1), next = link.tile + 1;
  const Values prefix = ifElse(
      place < warpSize,
      [&] {
        Values before = awaitPrefix(combiner, link);
        const Values after =
            combiner.normalize(combiner.combine(before, total));
        ifThen(link.isActive & eq(place, 0) & (next < link.tiles), [&] {
          for (auto [number, cell] : llvm::enumerate(encode(after, next)))
            post(cell, advanceBytes(link.record, number * vectorBytes));
        });
        return before;
      },
      total);
  return ifElse(
      width > warpSize,
      [&] {
        const Value line = threadId() >> floorLog2(width);
        ifThen(eq(place, 0), [&] { combiner.write(prefix, scratch, line); });
        make<BarrierOp>(Scope::Block);
        return combiner.read(scratch, line);
      },
      prefix);
}

} // namespace gems
