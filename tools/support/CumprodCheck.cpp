#include "support/CumprodCheck.h"

#include "support/Lines.h"
#include "support/Parallel.h"
#include "support/Text.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <mutex>

namespace gems::support {
namespace {

/// A floating product with an unlimited exponent range.
template <typename T>
class FloatProduct {
public:
  explicit FloatProduct(gems_dtype dtype) : dtype(dtype) {}

  void multiply(Line line, int64_t step) {
    Wide factor = line[step];
    if (line.dtype != dtype)
      factor = roundTo(dtype, factor);
    significand *= narrow(factor);
    normalize();
  }
  void multiply(const FloatProduct &other) {
    significand *= other.significand;
    exponent += other.exponent;
    normalize();
  }
  Wide value() const {
    return exponent
               ? scaled(significand, std::clamp<int64_t>(exponent, -6000, 6000))
               : significand;
  }

  double errorRatio(Wide found, double bound) const {
    T expected = narrow(value());
    double ratio = magnitude(narrow(found) - expected) /
                   (bound * (magnitude(expected) + describe(dtype).tiny));
    if (ratio <= 1)
      return ratio;
    // Overflow, infinities and NaN.
    if (found == roundTo(dtype, expected) ||
        (std::isnan(magnitude(found)) && std::isnan(magnitude(expected))))
      return 0;
    return std::isnan(ratio) ? INFINITY : ratio;
  }

private:
  static T narrow(Wide x) {
    if constexpr (std::is_same_v<T, Wide>)
      return x;
    else
      return x.real();
  }
  /// Keeps the significand within 2^+-2000, so that clamping the exponent
  /// changes only values that no result type can hold.
  void normalize() {
    long double size =
        std::abs(std::real(significand)) + std::abs(std::imag(significand));
    if ((size < 0x1p2000L && size > 0x1p-2000L) || size == 0 ||
        !std::isfinite(size))
      return;
    int shift = std::ilogb(size);
    significand = scaled(significand, -shift);
    exponent += shift;
  }

  gems_dtype dtype;
  T significand = 1;
  int64_t exponent = 0;
};

/// A product that wraps. The low bytes of a 64-bit one are any narrower one.
class IntegerProduct {
public:
  explicit IntegerProduct(gems_dtype dtype) : dtype(dtype) {}

  void multiply(Line line, int64_t step) {
    Wide factor = line[step];
    if (isFloating(line.dtype) || dtype == GEMS_BOOL)
      factor = roundTo(dtype, factor);
    bits *= uint64_t(int64_t(factor.real()));
  }
  void multiply(const IntegerProduct &other) { bits *= other.bits; }
  Wide value() const {
    return loadElement(dtype, reinterpret_cast<const std::byte *>(&bits));
  }
  double errorRatio(Wide found, double) const {
    return found == value() ? 0 : INFINITY;
  }

private:
  gems_dtype dtype;
  uint64_t bits = 1;
};

/// Long lines are cut into pieces, so that all cores can share one line.
template <typename Product>
CumprodError measure(const Array &in, const Array &out, const Scan &scan,
                     int64_t budget) {
  constexpr int64_t pieceLength = 1 << 18;
  Lines factors(in, scan), results(out, scan);
  int64_t length = factors.length, pieces = (length - 1) / pieceLength + 1;
  std::vector<int64_t> lines = spread(factors.count(), budget / length);
  int64_t tasks = lines.size() * pieces;

  std::vector<Product> prefixes(pieces > 1 ? tasks : 0, Product(out.dtype()));
  parallelFor(prefixes.size(), 1, [&](int64_t task, int64_t) {
    Line line = factors[lines[task / pieces]];
    int64_t end = task % pieces * pieceLength;
    Product product(out.dtype());
    for (int64_t step = end ? end - pieceLength : 0; step < end; ++step)
      product.multiply(line, step);
    prefixes[task] = product;
  });
  for (size_t task = 0; task < prefixes.size(); ++task)
    if (task % pieces)
      prefixes[task].multiply(prefixes[task - 1]);

  CumprodError worst;
  std::mutex mutex;
  double bound = cumprodBound(out.dtype(), length);
  parallelFor(tasks, 1 + (1 << 16) / length, [&](int64_t begin, int64_t end) {
    CumprodError error;
    for (int64_t task = begin; task < end; ++task) {
      int64_t index = lines[task / pieces], first = task % pieces * pieceLength;
      Line line = factors[index], result = results[index];
      Product product = first ? prefixes[task] : Product(out.dtype());
      for (int64_t step = first; step < std::min(first + pieceLength, length);
           ++step) {
        if (!scan.exclusive)
          product.multiply(line, step);
        double ratio = product.errorRatio(result[step], bound);
        if (ratio > error.ratio)
          error = {ratio, index, step, result[step], product.value()};
        if (scan.exclusive)
          product.multiply(line, step);
      }
    }
    std::lock_guard<std::mutex> lock(mutex);
    if (error.ratio > worst.ratio)
      worst = error;
  });
  return worst;
}

} // namespace

std::string CumprodError::str() const {
  return concat("line ", line, ", step ", step, ": ", std::setprecision(17),
                found, ", expected ", expected, std::setprecision(3), " (",
                ratio, " of the bound)");
}

CumprodError
measureSegments(const Array &like, const Scan &scan, int64_t budget,
                const std::function<CumprodError(const Cut &)> &measure) {
  const int dim = scan.dim < 0 ? scan.dim + like.placement().rank() : scan.dim;
  const int64_t count = scan.offsets.count() - 1;
  // A segment costs about as much as so many elements do.
  constexpr int64_t overhead = 64;
  CumprodError worst;
  for (int64_t segment :
       spread(count, budget / (like.count() / count + overhead))) {
    const int64_t first = scan.offsets.get(segment).real();
    const int64_t end = scan.offsets.get(segment + 1).real();
    CumprodError error = measure([&](const Array &array) {
      Placement part = array.placement();
      part.offset += first * part.strides[dim];
      part.sizes[dim] = end - first;
      return array.view(part);
    });
    error.step += scan.reverse ? like.size(dim) - end : first;
    if (error.ratio > worst.ratio)
      worst = error;
  }
  return worst;
}

double cumprodBound(gems_dtype dtype, int64_t length) {
  double growth = std::max(1.0, length * 0x1p-28);
  double units = isHalf(dtype)       ? growth
                 : dtype == GEMS_F32 ? 16 * growth
                                     : 16 + 4 * std::sqrt(length);
  return units * describe(dtype).eps;
}

CumprodError measureCumprod(const Array &in, const Array &out, const Scan &scan,
                            int64_t budget) {
  if (in.count() == 0)
    return {};
  if (scan.offsets)
    return measureSegments(in, scan, budget, [&](const Cut &cut) {
      return measureCumprod(cut(in), cut(out),
                            {scan.dim, scan.exclusive, scan.reverse}, budget);
    });
  if (isComplex(out.dtype()))
    return measure<FloatProduct<Wide>>(in, out, scan, budget);
  if (isFloating(out.dtype()))
    return measure<FloatProduct<long double>>(in, out, scan, budget);
  return measure<IntegerProduct>(in, out, scan, budget);
}

} // namespace gems::support
