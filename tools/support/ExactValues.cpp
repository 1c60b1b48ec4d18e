#include "support/ExactValues.h"

#include "support/Matrix.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gems::support {

/// Turns `x` into the unit vector v for which I - 2 v v^H maps x onto the first
/// axis, and returns the norm of x. A zero vector stays.
template <typename T>
static RealOf<T> makeReflector(T *x, int64_t length) {
  RealOf<T> norm = std::sqrt(std::real(dot(x, x, length)));
  // Rank-deficient input leaves noise that shrinks until its square is lost.
  if (norm < std::sqrt(std::numeric_limits<RealOf<T>>::min()) * 0x1p64) {
    std::fill_n(x, length, T(0));
    return 0;
  }
  RealOf<T> head = std::abs(x[0]);
  x[0] += head == 0 ? T(norm) : x[0] / head * norm;
  RealOf<T> scale = 1 / std::sqrt(2 * norm * (norm + head));
  for (int64_t i = 0; i < length; ++i)
    x[i] *= scale;
  return norm;
}

/// Golub and Kahan's reduction of a matrix with no more columns than rows.
/// Returns the magnitudes of the diagonal and superdiagonal, interleaved.
template <typename T>
static std::vector<long double> bidiagonalize(Matrix<T> a) {
  std::vector<long double> band;
  std::vector<T> row(a.columns);
  for (int64_t step = 0; step < a.columns; ++step) {
    int64_t height = a.rows - step, next = step + 1, width = a.columns - next;
    T *v = &a(step, step);
    band.push_back(makeReflector(v, height));
    if (width == 0)
      break;
    parallelFor(width, grainFor(height), [&](int64_t begin, int64_t end) {
      for (int64_t j = next + begin; j < next + end; ++j) {
        addScaled(&a(step, j), T(-2) * dot(v, &a(step, j), height), v, height);
        row[j] = conjugate(a(step, j));
      }
    });
    band.push_back(makeReflector(&row[next], width));
    parallelFor(height - 1, grainFor(width), [&](int64_t begin, int64_t end) {
      std::vector<T> product(end - begin);
      for (int64_t j = next; j < a.columns; ++j)
        addScaled(product.data(), row[j], &a(next + begin, j), end - begin);
      for (int64_t j = next; j < a.columns; ++j)
        addScaled(&a(next + begin, j), T(-2) * conjugate(row[j]),
                  product.data(), end - begin);
    });
  }
  return band;
}

/// The singular values of a bidiagonal matrix, by bisection on the tridiagonal
/// matrix whose eigenvalues are those and their negatives.
template <typename Real>
static SingularValues bisect(const std::vector<long double> &band) {
  int64_t k = (band.size() + 1) / 2;
  Real top = 0;
  std::vector<Real> squares;
  for (Real entry : band) {
    top = std::max(top, 2 * std::abs(entry));
    squares.push_back(entry * entry);
  }
  // Several values at once, since each step waits for a division.
  constexpr int lanes = 4;
  SingularValues values(k + lanes);
  auto find = [&](int64_t first) {
    std::array<Real, lanes> low{}, middle, pivot;
    Real width = top;
    for (int bit = 0; bit < std::numeric_limits<Real>::digits; ++bit) {
      std::array<int64_t, lanes> above{};
      width /= 2;
      for (int i = 0; i < lanes; ++i) {
        middle[i] = low[i] + width;
        pivot[i] = -middle[i];
      }
      for (Real square : squares)
        for (int i = 0; i < lanes; ++i) {
          pivot[i] = -middle[i] - square / pivot[i];
          if (pivot[i] == 0)
            pivot[i] = -middle[i] * std::numeric_limits<Real>::epsilon();
          above[i] += pivot[i] > 0;
        }
      for (int i = 0; i < lanes; ++i)
        if (above[i] > first + i)
          low[i] = middle[i];
    }
    std::copy(low.begin(), low.end(), &values[first]);
  };
  parallelFor(top > 0 ? k : 0, 8 * lanes, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += lanes)
      find(first);
  });
  values.resize(k);
  return values;
}

static Array asTall(const Array &batch) {
  return batch.size(-2) < batch.size(-1) ? batch.transposed() : batch;
}

/// A test asks about one large matrix for each entry in turn.
template <typename T>
static SingularValues findValues(Matrix<T> a) {
  thread_local Matrix<T> last(0, 0);
  thread_local SingularValues values;
  if (a.rows != last.rows || a.elements != last.elements) {
    last = a;
    values = bisect<RealOf<T>>(bidiagonalize(std::move(a)));
  }
  return values;
}

SingularValues exactValues(const Array &batch, int64_t matrix) {
  return withWiderType(batch.dtype(), [&](auto zero) {
    return findValues(Matrix<decltype(zero)>(asTall(batch), matrix));
  });
}

template <typename T>
static std::vector<double> reduceAs(gems_dtype dtype, const Reduction &reduce,
                                    const Array &batch, int64_t matrix) {
  Matrix<T> a(asTall(batch), matrix);
  Array dense(Placement::columnMajor(dtype, {a.rows, a.columns}));
  std::memcpy(dense.storage(), a.column(0), a.elements.size() * sizeof(T));
  return reduce(dense);
}

SingularValues RepeatedValues::find(int64_t matrix) {
  std::vector<double> band;
  if (quick) {
    std::lock_guard<std::mutex> lock(quickMutex);
    band =
        isComplex(period.dtype())
            ? reduceAs<std::complex<double>>(GEMS_C128, quick, period, matrix)
            : reduceAs<double>(GEMS_F64, quick, period, matrix);
  }
  if (band.empty())
    return exactValues(period, matrix);
  return withWiderType(period.dtype(), [&](auto zero) {
    return bisect<RealOf<decltype(zero)>>({band.begin(), band.end()});
  });
}

const SingularValues &RepeatedValues::of(int64_t matrix) {
  matrix %= period.size(0);
  std::unique_lock<std::mutex> lock(slotsMutex);
  Slot &slot = slots[matrix];
  lock.unlock();
  std::call_once(slot.once, [&] { slot.values = find(matrix); });
  return slot.values;
}

bool RepeatedValues::settles(double ratio) {
  // Where double precision is the result's own, half of the bound is left for
  // the reduction's error. No result fails on the quick values alone.
  if (!quick || ratio <= (realType(period.dtype()) == GEMS_F64 ? 0.5 : 1))
    return true;
  quick = {};
  slots.clear();
  return false;
}

} // namespace gems::support
