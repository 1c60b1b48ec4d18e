// Rows of a band's width as warps hold them, and as blocks send them.
#ifndef GEMS_PASSES_SVD_BAND_ROWS_H
#define GEMS_PASSES_SVD_BAND_ROWS_H

#include "passes/dense/Numbers.h"

namespace gems {

/// Adjacent lanes hold adjacent columns of a row. If it is narrower than a
/// warp, the spare lanes repeat the others.
struct RowLanes {
  explicit RowLanes(int width);

  /// The column of a lane's element, as i32. It may lie in a further width.
  Value getColumn(int element) const;
  /// False in the spare lanes, which must not write.
  Value writes() const;
  /// Gives every lane the sum of each term over the lanes. The count of terms
  /// is a power of two, and at most that of the lanes.
  Numbers sum(Numbers terms) const;

  int lanes, perLane;
};

/// Numbers in shared or global memory.
struct NumberArray {
  Number get(Operand index) const;
  void set(Operand index, Number x) const;

  Type element;
  Value address;
};

/// Passes numbers between running blocks, with no fence and no rounding: each
/// part travels in one access with a tag. The boxes start as zeros, and a box's
/// tags are positive and differ from one letter to the next.
struct Letterboxes {
  static int64_t getBoxBytes(Type element);

  void send(Number x, Value box, Value tag) const;

  struct Request {
    Value box;
    /// Otherwise 0 stands in.
    Value wanted;
  };
  /// Waits for all of them at once, as a whole warp.
  Numbers receive(llvm::ArrayRef<Request> requests, Value tag) const;

  Type element;
  Value address;
};

} // namespace gems

#endif
