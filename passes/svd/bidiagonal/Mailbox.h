// Passes vectors of numbers between running blocks, with no fence.
//
// The last bit of every word is a tag, so a reader knows each word that has
// arrived by itself. A number is rounded by one bit on its way. Messages are
// numbered from 0 and alternate between two buffers, which start as zeros.
// Nobody may send a message before its readers have all of the one two earlier.
#ifndef GEMS_PASSES_SVD_BIDIAGONAL_MAILBOX_H
#define GEMS_PASSES_SVD_BIDIAGONAL_MAILBOX_H

#include "passes/emit/Expr.h"

namespace gems {

/// One message's view of the buffers: rows of 16-byte cells, on the device.
class Mailbox {
public:
  /// Of both buffers; i64.
  static Value getBytes(Value rows, Value cells);

  /// `real` is f32 or f64, and the counts are i32.
  Mailbox(Value buffers, Type real, Value rows, Value cells, Value message);

  void send(Value parts, Value row, Value cell) const;

  struct Request {
    Value row, cell;
    /// Otherwise zeros stand in.
    Value wanted;
  };
  /// Waits for all of them at once, as a whole warp.
  Values receive(llvm::ArrayRef<Request> requests) const;

private:
  Value locate(Value row, Value cell) const;

  Value cells, buffer, tag;
  mlir::VectorType numbers, words;
};

} // namespace gems

#endif
