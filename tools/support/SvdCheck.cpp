#include "support/SvdCheck.h"

#include "support/Matrix.h"
#include "support/Parallel.h"
#include "support/Text.h"

#include <algorithm>
#include <cmath>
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

/// How many columns apart to probe, when one probe has the given cost.
static int64_t probeStep(int64_t columns, double cost, double budget) {
  double probes = std::max(budget / std::max(cost, 1.0), 4.0);
  return std::max(std::ceil(columns / probes), 1.0);
}

template <typename T>
static double orthogonalityLoss(const Matrix<T> &q, double budget) {
  int64_t step = probeStep(q.columns, q.rows * q.columns, budget);
  std::vector<double> losses(q.columns);
  parallelFor(
      q.columns, grainFor(q.rows * (q.columns / step)),
      [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i)
          for (int64_t j = q.columns - 1; j >= (step == 1 ? i : 0); j -= step)
            raise(losses[i],
                  std::abs(dot(q.column(i), q.column(j), q.rows) - T(i == j)));
      });
  double worst = 0;
  for (double loss : losses)
    raise(worst, loss);
  return worst;
}

/// A view of every `step`th column.
static Array sampleColumns(const Array &batch, int64_t step) {
  Placement sample = batch.placement();
  sample.sizes.back() = (sample.sizes.back() + step - 1) / step;
  sample.strides.back() *= step;
  return batch.view(sample);
}

/// `v` is the transpose of Vh.
template <typename T>
static double residual(const Array &batch, int64_t matrix, const Matrix<T> &u,
                       const std::vector<RealOf<T>> &s, const Matrix<T> &v,
                       double budget) {
  int64_t k = s.size(), step = probeStep(v.rows, u.rows * k, budget);
  Matrix<T> rest(sampleColumns(batch, step), matrix);
  auto squareOfRest = [&] {
    return std::real(
        dot(rest.elements.data(), rest.elements.data(), rest.elements.size()));
  };
  RealOf<T> norm = squareOfRest();
  // Pieces of the elements in memory order, which suits tall and wide alike.
  parallelFor(rest.elements.size(), grainFor(k), [&](int64_t at, int64_t end) {
    for (int64_t length = 0; at < end; at += length) {
      int64_t row = at % rest.rows, j = at / rest.rows;
      length = std::min(end - at, rest.rows - row);
      for (int64_t i = 0; i < k; ++i)
        addScaled(&rest(row, j), -s[i] * v(j * step, i), u.column(i) + row,
                  length);
    }
  });
  return std::sqrt(squareOfRest() / (norm == 0 ? 1 : norm));
}

template <typename T>
static SvdErrors measure(const Factorization &svd, int64_t matrix,
                         double budget, const ValueSource &source) {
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
    errors.residual =
        Measure{residual(svd.a, matrix, *u, s, *v, budget), bound(k)};

  if (k > 0 && (!errors.residual || double(m) * n * k <= budget)) {
    SingularValues exact = source ? source(matrix) : exactValues(svd.a, matrix);
    double worst = 0;
    for (int64_t i = 0; i < k; ++i)
      raise(worst, std::abs(s[i] - exact[i]) / (exact[0] == 0 ? 1 : exact[0]));
    errors.values = Measure{worst, bound(k)};
  }
  return errors;
}

SvdErrors measureSvd(const Factorization &svd, int64_t matrix, double budget,
                     const ValueSource &source) {
  return withWiderType(svd.a.dtype(), [&](auto zero) {
    return measure<decltype(zero)>(svd, matrix, budget, source);
  });
}

SvdErrors measureSvd(const Factorization &svd,
                     const std::vector<int64_t> &matrices, double budget,
                     const ValueSource &source) {
  SvdErrors worst;
  std::mutex mutex;
  int64_t grain = 1 + 1024 / (svd.a.size(-2) * svd.a.size(-1) + 1);
  parallelFor(matrices.size(), grain, [&](int64_t begin, int64_t end) {
    SvdErrors errors;
    for (int64_t i = begin; i < end; ++i)
      errors.merge(measureSvd(svd, matrices[i], budget, source));
    std::lock_guard<std::mutex> lock(mutex);
    worst.merge(errors);
  });
  return worst;
}

} // namespace gems::support
