#include "support/Array.h"

#include "support/Parallel.h"
#include "support/Text.h"

#include <algorithm>
#include <numeric>

namespace gems::support {

int64_t elementCount(const Shape &sizes) {
  // Sizes beside a zero are bounded too, since strides are made of them. The
  // limit leaves room for the bytes of the widest element.
  int64_t count = 1;
  bool empty = false;
  for (int64_t size : sizes) {
    empty |= size == 0;
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) ||
        count > INT64_MAX / 64)
      fail("the shape ", join(sizes, "x"), " is too large");
  }
  return empty ? 0 : count;
}

std::vector<int64_t> spread(int64_t count, int64_t most) {
  std::vector<int64_t> indices(std::min(count, std::max<int64_t>(most, 2)));
  for (size_t i = 1; i < indices.size(); ++i)
    indices[i] = static_cast<long double>(count - 1) * i / (indices.size() - 1);
  return indices;
}

Placement Placement::rowMajor(gems_dtype dtype, const Shape &sizes,
                              int64_t padding) {
  std::vector<int> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  return ordered(dtype, sizes, order, padding);
}

Placement Placement::columnMajor(gems_dtype dtype, const Shape &sizes,
                                 int64_t padding) {
  std::vector<int> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  if (order.size() >= 2)
    std::swap(order.end()[-2], order.end()[-1]);
  return ordered(dtype, sizes, order, padding);
}

Placement Placement::ordered(gems_dtype dtype, const Shape &sizes,
                             const std::vector<int> &order, int64_t padding) {
  elementCount(sizes);
  Placement placement{dtype, sizes, Shape(sizes.size())};
  int64_t stride = 1;
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
    placement.strides[*dim] = stride;
    stride *= std::max<int64_t>(sizes[*dim], 1) + padding;
    padding = 0;
  }
  return placement;
}

int64_t Placement::storageBytes() const {
  if (count() == 0)
    return 0;
  int64_t last = offset;
  for (int dim = 0; dim < rank(); ++dim)
    last += std::max<int64_t>(strides[dim], 0) * (sizes[dim] - 1);
  return (last + 1) * describe(dtype).bytes;
}

int64_t Placement::position(int64_t index) const {
  int64_t position = offset;
  for (int dim = rank() - 1; index != 0; --dim) {
    position += index % sizes[dim] * strides[dim];
    index /= sizes[dim];
  }
  return position;
}

Placement Placement::slice(int64_t first, int64_t count) const {
  Placement part = *this;
  part.offset += first * strides[0];
  part.sizes[0] = count;
  return part;
}

void Placement::flip(int dim) {
  offset += strides[dim] * std::max<int64_t>(sizes[dim] - 1, 0);
  strides[dim] = -strides[dim];
}

Array::Array(Placement placement)
    : where(std::move(placement)), block(new std::byte[where.storageBytes()]) {}

Array Array::view(Placement placement) const {
  Array other = *this;
  other.where = std::move(placement);
  return other;
}

Array Array::transposed() const {
  Placement placement = where;
  std::swap(placement.sizes.end()[-2], placement.sizes.end()[-1]);
  std::swap(placement.strides.end()[-2], placement.strides.end()[-1]);
  return view(placement);
}

Array Array::conjugated() const {
  if (!isComplex(dtype()))
    return *this;
  Array copy(dtype(), sizes());
  parallelFor(count(), 1 << 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      copy.set(i, std::conj(get(i)));
  });
  return copy;
}

Array Array::copyTo(const Placement &placement) const {
  Array copy(placement);
  std::memset(copy.storage(), 0xff, placement.storageBytes());
  int bytes = describe(dtype()).bytes;
  parallelFor(count(), 1 << 18, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      std::memcpy(copy.address(placement.position(i)),
                  address(where.position(i)), bytes);
  });
  return copy;
}

bool sameBits(const Array &first, const Array &second) {
  if (first.dtype() != second.dtype() || first.sizes() != second.sizes())
    return false;
  for (int64_t i = 0, count = first.count(); i < count; ++i)
    if (std::memcmp(first.address(first.placement().position(i)),
                    second.address(second.placement().position(i)),
                    describe(first.dtype()).bytes) != 0)
      return false;
  return true;
}

} // namespace gems::support
