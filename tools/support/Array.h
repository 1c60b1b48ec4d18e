// Strided tensors in host memory.
#ifndef GEMS_TOOLS_SUPPORT_ARRAY_H
#define GEMS_TOOLS_SUPPORT_ARRAY_H

#include "support/Element.h"

#include <memory>
#include <vector>

namespace gems::support {

using Shape = std::vector<int64_t>;

/// The number of elements; fails if it overflows.
int64_t elementCount(const Shape &sizes);

/// Up to `most` evenly spread indices below `count`, and at least both ends.
std::vector<int64_t> spread(int64_t count, int64_t most);

/// Where a tensor's elements lie in a block of memory.
struct Placement {
  gems_dtype dtype = GEMS_F32;
  Shape sizes;
  Shape strides;      ///< In elements.
  int64_t offset = 0; ///< Of the first element, in elements.

  /// `order` lists the dimensions from the slowest to the fastest. Each run of
  /// the fastest is followed by `padding` unused elements.
  static Placement ordered(gems_dtype dtype, const Shape &sizes,
                           const std::vector<int> &order, int64_t padding = 0);
  static Placement rowMajor(gems_dtype dtype, const Shape &sizes,
                            int64_t padding = 0);
  /// The last two dimensions change places in memory.
  static Placement columnMajor(gems_dtype dtype, const Shape &sizes,
                               int64_t padding = 0);

  int rank() const { return sizes.size(); }
  /// A negative `dim` counts from the end.
  int64_t size(int dim) const { return sizes[dim < 0 ? dim + rank() : dim]; }
  int64_t count() const { return elementCount(sizes); }
  /// From the start of the block to the end of the last element.
  int64_t storageBytes() const;
  /// The position in the block of the element with this row-major index.
  int64_t position(int64_t index) const;
  /// Keeps `count` indices of dimension 0, from `first` on.
  Placement slice(int64_t first, int64_t count) const;
  /// Runs `dim` backwards over the same memory.
  void flip(int dim);
};

/// Copies share their storage.
class Array {
public:
  Array() = default;
  /// The contents are arbitrary.
  explicit Array(Placement placement);
  Array(gems_dtype dtype, const Shape &sizes)
      : Array(Placement::rowMajor(dtype, sizes)) {}

  explicit operator bool() const { return bool(block); }
  const Placement &placement() const { return where; }
  gems_dtype dtype() const { return where.dtype; }
  const Shape &sizes() const { return where.sizes; }
  int64_t size(int dim) const { return where.size(dim); }
  int64_t count() const { return where.count(); }

  std::byte *storage() const { return block.get(); }
  std::byte *address(int64_t position) const {
    return storage() + position * describe(dtype()).bytes;
  }
  /// By row-major index.
  Wide get(int64_t index) const {
    return loadElement(dtype(), address(where.position(index)));
  }
  void set(int64_t index, Wide value) const {
    storeElement(dtype(), address(where.position(index)), value);
  }

  /// Another view of this storage.
  Array view(Placement placement) const;
  /// A view with the last two dimensions swapped.
  Array transposed() const;
  /// In new storage if the type is complex.
  Array conjugated() const;
  /// The same elements in new storage, whose gaps hold the byte 0xff.
  Array copyTo(const Placement &placement) const;

private:
  Placement where;
  std::shared_ptr<std::byte[]> block;
};

/// Whether two tensors of one type and shape hold the same bits.
bool sameBits(const Array &first, const Array &second);

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_ARRAY_H
