// Addresses, and the arrays that an entry is given.
#ifndef GEMS_PASSES_EMIT_MEMORY_H
#define GEMS_PASSES_EMIT_MEMORY_H

#include "passes/emit/Number.h"

namespace gems {

/// A prefetch brings this much.
constexpr int cacheLineBytes = 128;

/// The widest access of one thread.
constexpr int vectorBytes = 16;
/// The type in which so many bytes are copied.
Type getCopyType();

/// A memref of any strides and offset.
mlir::MemRefType getStridedType(llvm::ArrayRef<int64_t> shape, Type element);

/// `pointer`, moved by `count` elements or bytes.
Value advance(Value pointer, Type element, Operand count);
Value advanceBytes(Value pointer, Operand count);
Value getAddress(Value pointer);

/// Every scalar and vector is aligned to its size.
Value load(Type type, Value pointer);
void store(Value value, Value pointer);

/// An element as it goes to a destination of type `stored`. `conjugate` may be
/// null.
Value narrowForStore(Number value, Type stored, Value conjugate);

/// Copies `type` from global to shared memory, without waiting if the hardware
/// can; gems.copy_wait completes it.
void fetch(Type type, Value to, Value from);

/// A strided array as the host sees it: sizes and element strides are i64.
struct View {
  /// `memref` is an entry's argument, or a transpose, cast or choice of such.
  static View of(Value memref);
  View permute(llvm::ArrayRef<int64_t> dims) const;
  /// Adds leading dimensions of size 1.
  View padTo(size_t rank) const;
  Value getElement(mlir::ValueRange indices) const;

  Type element;
  Value address;
  Values sizes, strides;
};

View select(Value condition, const View &a, const View &b);

Value getSize(Value array, int64_t dim);
/// A temporary is dense and row-major, so its strides follow from its sizes.
Value getStride(Value array, int64_t dim);

/// Lays the parts of a memory out one after another, each aligned for vectors.
class Arena {
public:
  /// Returns the new part's offset in bytes.
  Value reserve(Operand bytes);
  Value getBytes() const { return end; }

private:
  Value end = i64(0);
};

} // namespace gems

#endif
