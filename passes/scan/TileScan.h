// The distribution of a scan through tiles in shared memory, for any layout.
//
// A tile is a box of lines and positions. A strip is all the tiles of the same
// lines, and a chunk is a tile's number along its strip.
#ifndef GEMS_PASSES_SCAN_TILESCAN_H
#define GEMS_PASSES_SCAN_TILESCAN_H

#include "passes/scan/Box.h"
#include "passes/scan/Scan.h"

namespace gems {

/// One tile, on the device.
struct Tile {
  /// The index of its first element, as i64, and its three extents, as i32.
  Values origin, extents;
};

/// A thread's line within a tile, as i32.
struct Line {
  Value middle, inner, exists;
};

/// A block's shared memory. An area holds the image of one array's tile.
///
///   | buffer 0 | buffer 1 | outputs | turn | scan | lookback |
///
///   buffer     an area for each input. The second is there only if a block
///              fetches one tile while it scans another
///   outputs    an area for each output, unless it replaces the first input
///   turn       if threads turn, a state for each, and a spare for each line
///   scan       a state for each warp
///   lookback   if tiles look back, a state for every 8 threads
///
/// Sizes and offsets are bytes, as i64.
struct SharedLayout {
  Value bufferBytes;
  /// For each array. An input's offset is within a buffer.
  Values areas;
  Value turn, scan, lookback;
  Value bytes;
};

class TileScan {
public:
  TileScan(ScanOp op, TileScanAttr strategy);
  void emitLaunch();

private:
  Value planTile();
  void planThreads();
  Values planBoxes();
  void planSharedMemory(const Values &imageBytes, Value buffers);
  void planWorkspace();

  Values findStrip(Value strip) const;
  Tile getTile(const Values &strip, Value chunk) const;
  Value getArea(size_t array, Value buffer) const;
  void fetchTile(const Tile &tile, Value buffer) const;
  Values walk(const Values &at, Value count, const Values &state,
              bool writes) const;
  Line findLine(const Tile &tile, Value thread) const;
  Value getRecords(const Tile &tile, const Line &line) const;
  Values turn(const Values &state, Value to, Value from) const;
  std::pair<Values, Values> scanThreads(const Tile &tile, Value chunk,
                                        const Values &mine,
                                        const Values &carry) const;
  Values scanTile(const Tile &tile, Value chunk, Value buffer,
                  const Values &carry) const;
  void emitWithCarry() const;
  void emitOneTile() const;

  mutable ScanOp op;
  TileScanAttr strategy;
  const Lines lines;
  const Combiner combiner;
  const int threads;
  const int64_t recordBytes;
  /// The fewest positions in a tile that looks back.
  const int64_t leastPositions;

  /// A full tile's extents, and the tiles along each of its dimensions; i64.
  Values extents, tiles;
  Value strips, tilesAhead;
  Divider byStrips, byInnerTiles, byMiddleTiles, byInnerExtent, byLines;
  /// One for each array.
  std::vector<Box> boxes;
  /// For each array, the bytes in its image to each of the next few positions.
  /// As the host's products they cost an access no instruction.
  std::vector<Values> steps;
  /// The threads of a line, and the positions of each; i32.
  Value width, widthBits, items, lineRounds;
  /// Whether adjacent threads walk along adjacent lines, as suits inputs that
  /// lie so. They then `turn` if a line has several: for the scan between the
  /// walks, those are adjacent.
  Value acrossLines, turns;
  /// Whether the first output's image replaces the first input's.
  Value inPlace;
  SharedLayout shared;
  Value workspace, recordsPerLine;
};

} // namespace gems

#endif
