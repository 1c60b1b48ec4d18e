#include "support/SvdCheck.h"

#include "support/Matrix.h"
#include "support/Parallel.h"
#include "support/Text.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>

namespace gems::support {

double svdBound(gems_dtype dtype, int64_t width, int64_t longest) {
  if (isHalf(dtype))
    return 2 * describe(dtype).eps + svdBound(GEMS_F32, width, longest);
  return describe(dtype).eps * (10 * std::sqrt(width) + std::sqrt(longest));
}

double Measure::ratio() const {
  return error == 0 ? 0 : std::isnan(error) ? INFINITY : error / bound;
}

static constexpr std::pair<std::optional<Measure> SvdErrors::*, const char *>
    measures[] = {{&SvdErrors::residual, "residual"},
                  {&SvdErrors::left, "U"},
                  {&SvdErrors::right, "V"},
                  {&SvdErrors::values, "S"}};

double SvdErrors::ratio() const {
  double worst = ordered ? 0 : INFINITY;
  for (auto [member, name] : measures)
    if (this->*member)
      worst = std::max(worst, (this->*member)->ratio());
  return worst;
}

void SvdErrors::merge(const SvdErrors &other) {
  ordered &= other.ordered;
  for (auto [member, name] : measures) {
    std::optional<Measure> &mine = this->*member;
    const std::optional<Measure> &theirs = other.*member;
    if (theirs && (!mine || theirs->ratio() > mine->ratio()))
      mine = theirs;
  }
}

std::string SvdErrors::str() const {
  std::string text = ordered ? "S is in order" : "S is out of order";
  for (auto [member, name] : measures)
    if (const std::optional<Measure> &measure = this->*member)
      text += concat("; ", name, " off by ", measure->error, " (",
                     measure->ratio(), " of the bound)");
  return text;
}

/// Unlike std::max, keeps a NaN.
static void raise(double &worst, double error) {
  if (std::isnan(error) || error > worst)
    worst = error;
}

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
static std::vector<RealOf<T>> bidiagonalize(Matrix<T> a) {
  std::vector<RealOf<T>> band;
  std::vector<T> row(a.columns), product(a.rows);
  for (int64_t step = 0; step < a.columns; ++step) {
    int64_t height = a.rows - step, next = step + 1;
    T *v = &a(step, step);
    band.push_back(makeReflector(v, height));
    if (next == a.columns)
      break;
    for (int64_t j = next; j < a.columns; ++j) {
      addScaled(&a(step, j), T(-2) * dot(v, &a(step, j), height), v, height);
      row[j] = conjugate(a(step, j));
    }
    band.push_back(makeReflector(&row[next], a.columns - next));
    std::fill(product.begin(), product.end(), T(0));
    for (int64_t j = next; j < a.columns; ++j)
      addScaled(product.data(), row[j], &a(next, j), height - 1);
    for (int64_t j = next; j < a.columns; ++j)
      addScaled(&a(next, j), T(-2) * conjugate(row[j]), product.data(),
                height - 1);
  }
  return band;
}

/// The singular values of a bidiagonal matrix, descending, by bisection on the
/// tridiagonal matrix whose eigenvalues are those and their negatives.
template <typename Real>
static std::vector<Real> bisect(const std::vector<Real> &band) {
  int64_t k = (band.size() + 1) / 2;
  Real top = 2 * *std::max_element(band.begin(), band.end());
  std::vector<Real> values(k);
  auto find = [&](int64_t i) {
    Real low = 0, high = top;
    for (int bit = 0; bit < std::numeric_limits<Real>::digits; ++bit) {
      Real middle = (low + high) / 2, pivot = -middle;
      int64_t above = 0;
      for (Real entry : band) {
        pivot = -middle - entry * entry / pivot;
        if (pivot == 0)
          pivot = -middle * std::numeric_limits<Real>::epsilon();
        above += pivot > 0;
      }
      (above > i ? low : high) = middle;
    }
    return low;
  };
  parallelFor(top > 0 ? k : 0, 128, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      values[i] = find(i);
  });
  return values;
}

/// A benchmark asks about one large matrix for each of its peers in turn.
template <typename T>
static std::vector<RealOf<T>> findValues(const Matrix<T> &a) {
  thread_local Matrix<T> last(0, 0);
  thread_local std::vector<RealOf<T>> values;
  if (a.rows != last.rows || a.elements != last.elements) {
    values = bisect(bidiagonalize(a));
    last = a;
  }
  return values;
}

/// How many columns apart to probe, when one probe has the given cost.
static int64_t probeStep(int64_t columns, double cost, double budget) {
  double probes = std::max(budget / std::max(cost, 1.0), 4.0);
  return std::max(std::ceil(columns / probes), 1.0);
}

template <typename T>
static double orthogonalityLoss(const Matrix<T> &q, double budget) {
  double worst = 0;
  int64_t step = probeStep(q.columns, q.rows * q.columns, budget);
  for (int64_t j = q.columns - 1; j >= 0; j -= step)
    for (int64_t i = 0; i < (step == 1 ? j + 1 : q.columns); ++i)
      raise(worst, std::abs(dot(q.column(i), q.column(j), q.rows) - T(i == j)));
  return worst;
}

/// `v` is the transpose of Vh.
template <typename T>
static double residual(const Matrix<T> &a, const Matrix<T> &u,
                       const std::vector<RealOf<T>> &s, const Matrix<T> &v,
                       double budget) {
  RealOf<T> error = 0, norm = 0;
  int64_t step = probeStep(a.columns, a.rows * s.size(), budget);
  for (int64_t j = 0; j < a.columns; j += step) {
    std::vector<T> rest(a.column(j), a.column(j) + a.rows);
    norm += std::real(dot(rest.data(), rest.data(), a.rows));
    for (size_t i = 0; i < s.size(); ++i)
      addScaled(rest.data(), -s[i] * v(j, i), u.column(i), a.rows);
    error += std::real(dot(rest.data(), rest.data(), a.rows));
  }
  return std::sqrt(error / (norm == 0 ? 1 : norm));
}

template <typename T>
static SvdErrors measure(const Factorization &svd, int64_t matrix,
                         double budget) {
  using Real = RealOf<T>;
  int64_t m = svd.a.size(-2), n = svd.a.size(-1), k = std::min(m, n);
  auto bound = [&](int64_t width) {
    return svdBound(svd.a.dtype(), width, std::max(m, n));
  };
  SvdErrors errors;
  std::vector<Real> s(k);
  for (int64_t i = 0; i < k; ++i) {
    s[i] = svd.s.get(matrix * k + i).real();
    errors.ordered &= s[i] >= 0 && (i == 0 || s[i] <= s[i - 1]);
  }

  std::optional<Matrix<T>> u, v;
  if (svd.u) {
    u.emplace(svd.u, matrix);
    errors.left = Measure{orthogonalityLoss(*u, budget), bound(u->columns)};
  }
  if (svd.vh) {
    v.emplace(svd.vh.transposed(), matrix);
    errors.right = Measure{orthogonalityLoss(*v, budget), bound(v->columns)};
  }
  if (u && v)
    errors.residual = Measure{
        residual(Matrix<T>(svd.a, matrix), *u, s, *v, budget), bound(k)};

  if (k > 0 && (!errors.residual || double(m) * n * k <= budget)) {
    std::vector<Real> exact =
        findValues(Matrix<T>(m < n ? svd.a.transposed() : svd.a, matrix));
    double worst = 0;
    for (int64_t i = 0; i < k; ++i)
      raise(worst, std::abs(s[i] - exact[i]) / (exact[0] == 0 ? 1 : exact[0]));
    errors.values = Measure{worst, bound(k)};
  }
  return errors;
}

// The wider type also has the range to square any element, so nothing is
// scaled.
SvdErrors measureSvd(const Factorization &svd, int64_t matrix, double budget) {
  switch (svd.a.dtype()) {
  case GEMS_F64:
    return measure<long double>(svd, matrix, budget);
  case GEMS_C64:
    return measure<std::complex<double>>(svd, matrix, budget);
  case GEMS_C128:
    return measure<std::complex<long double>>(svd, matrix, budget);
  default:
    return measure<double>(svd, matrix, budget);
  }
}

SvdErrors measureSvd(const Factorization &svd,
                     const std::vector<int64_t> &matrices, double budget) {
  SvdErrors worst;
  std::mutex mutex;
  int64_t grain = 1 + 1024 / (svd.a.size(-2) * svd.a.size(-1) + 1);
  parallelFor(matrices.size(), grain, [&](int64_t begin, int64_t end) {
    SvdErrors errors;
    for (int64_t i = begin; i < end; ++i)
      errors.merge(measureSvd(svd, matrices[i], budget));
    std::lock_guard<std::mutex> lock(mutex);
    worst.merge(errors);
  });
  return worst;
}

} // namespace gems::support
