#include "Families.h"

#include "support/Parallel.h"

namespace gems::test {
namespace {

using Scalar = std::complex<double>;
using Sampler = MatrixSampler;

/// Replaces each element x with `change(i, j, x)`.
ComplexMatrix
map(ComplexMatrix matrix,
    const std::function<Scalar(int64_t, int64_t, Scalar)> &change) {
  for (int64_t j = 0; j < matrix.columns; ++j)
    for (int64_t i = 0; i < matrix.rows; ++i)
      matrix(i, j) = change(i, j, matrix(i, j));
  return matrix;
}

ComplexMatrix fill(const Sampler &s,
                   const std::function<Scalar(int64_t, int64_t)> &element) {
  return map({s.m, s.n},
             [&](int64_t i, int64_t j, Scalar) { return element(i, j); });
}

/// The place of `index` among `count`, from 0 to 1.
double fraction(int64_t index, int64_t count) {
  return double(index) / std::max<int64_t>(count - 1, 1);
}

/// `value` takes the fraction of the way from the first value to the last.
ComplexMatrix spectrum(Sampler &s, const std::function<double(double)> &value) {
  std::vector<double> values(s.k);
  for (int64_t i = 0; i < s.k; ++i)
    values[i] = value(fraction(i, s.k));
  return s.withValues(values);
}

ComplexMatrix even(Sampler &s, double scale) {
  return map(spectrum(s, [&](double t) { return 1 - t + t * s.type.eps; }),
             [&](int64_t, int64_t, Scalar x) { return x * scale; });
}

/// Each cosine is too small to matter alone, but together they move S.
ComplexMatrix equalCosines(Sampler &s) {
  double cosine = 0.4 * std::sqrt(std::max(s.m, s.n)) * s.type.eps;
  return timesAdjoint(s.orthonormal(),
                      map({s.n, s.k}, [&](int64_t i, int64_t j, Scalar) {
                        return i == j ? 1 : i < s.k ? cosine : 0;
                      }));
}

/// Upper triangular and nearly singular, though no diagonal element is small.
ComplexMatrix kahan(Sampler &s) {
  return fill(s, [](int64_t i, int64_t j) {
    return i > j ? 0 : std::pow(0.96, i) * (i == j ? 1 : -0.28);
  });
}

const struct {
  const char *name;
  ComplexMatrix (*draw)(Sampler &);
} families[] = {
    {"random", [](Sampler &s) { return s.normal(); }},
    {"half rank", [](Sampler &s) { return s.halfRank(); }},
    {"geometric", [](Sampler &s) { return s.geometric(s.type.eps); }},
    {"zero", [](Sampler &s) { return ComplexMatrix(s.m, s.n); }},
    {"top of the range", [](Sampler &s) { return even(s, s.type.huge / 2); }},
    {"two clusters",
     [](Sampler &s) {
       return spectrum(s, [](double t) { return t < 0.5 ? 2 : 1; });
     }},
    {"ones", [](Sampler &s) { return s.ones(); }},
    {"negative identity",
     [](Sampler &s) {
       return fill(s, [](int64_t i, int64_t j) { return i == j ? -1 : 0; });
     }},
    {"near underflow",
     [](Sampler &s) { return even(s, s.type.tiny / s.type.eps); }},
    {"single entry",
     [](Sampler &s) {
       ComplexMatrix matrix(s.m, s.n);
       matrix(s.m / 2, s.n / 3) = s.type.kind == 'c' ? Scalar(0, 1) : -1;
       return matrix;
     }},
    {"even", [](Sampler &s) { return even(s, 1); }},
    {"one large",
     [](Sampler &s) {
       return spectrum(s, [&](double t) { return t == 0 ? 1 : s.type.eps; });
     }},
    {"near identity",
     [](Sampler &s) {
       return spectrum(s, [&](double t) {
         return 1 + (1 - 2 * t) * std::sqrt(s.type.eps);
       });
     }},
    {"tight bidiagonal",
     [](Sampler &s) {
       return fill(s, [&](int64_t i, int64_t j) {
         return i == j ? 1 : i + 1 == j ? 9 * s.type.eps : 0;
       });
     }},
    {"zero columns",
     [](Sampler &s) {
       return map(s.normal(),
                  [](int64_t, int64_t j, Scalar x) { return j % 2 ? x : 0; });
     }},
    {"near overflow",
     [](Sampler &s) { return even(s, s.type.huge * s.type.eps); }},
    {"zero rows",
     [](Sampler &s) {
       return map(s.normal(),
                  [](int64_t i, int64_t, Scalar x) { return i % 2 ? x : 0; });
     }},
    {"equal cosines", equalCosines},
    {"condition eps^-0.55",
     [](Sampler &s) { return s.geometric(std::pow(s.type.eps, 0.55)); }},
    {"graded columns",
     [](Sampler &s) {
       return map(s.normal(), [&](int64_t, int64_t j, Scalar x) {
         return x * std::pow(s.type.tiny, 0.7 * fraction(s.n - 1 - j, s.n));
       });
     }},
    {"condition eps^-0.9",
     [](Sampler &s) { return s.geometric(std::pow(s.type.eps, 0.9)); }},
    {"tiny off-diagonal",
     [](Sampler &s) {
       return fill(s, [&](int64_t i, int64_t j) {
         return i == j ? 1 : std::pow(s.type.tiny, 0.58);
       });
     }},
    {"graded rows",
     [](Sampler &s) {
       return map(s.normal(), [&](int64_t i, int64_t, Scalar x) {
         return x * std::pow(s.type.eps, 2 * fraction(i, s.m));
       });
     }},
    {"rank one", [](Sampler &s) { return s.ofRank(1); }},
    {"Kahan", kahan},
    {"bottom of the range",
     [](Sampler &s) { return even(s, 2 * std::sqrt(s.k) * s.type.tiny); }},
};

} // namespace

int64_t familyCount() { return std::size(families); }

Batch drawFamilies(gems_dtype dtype, int64_t m, int64_t n, int64_t count,
                   int64_t first) {
  Batch batch{Array(dtype, {count, m, n}), std::vector<std::string>(count)};
  parallelFor(count, 1 + 4096 / (m * n), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      int64_t family = (first + i) % familyCount();
      Sampler sampler(dtype, m, n, Random(m << 32 | n, family));
      storeMatrix(batch.a, i, families[family].draw(sampler));
      batch.names[i] = families[family].name;
    }
  });
  return batch;
}

Batch drawNormal(gems_dtype dtype, const Shape &sizes, uint64_t seed) {
  Array a(dtype, sizes);
  Sampler sampler(dtype, a.size(-2), a.size(-1), Random(seed));
  for (int64_t i = 0, count = a.count(); i * sampler.m * sampler.n < count; ++i)
    storeMatrix(a, i, sampler.normal());
  return {a, {}};
}

} // namespace gems::test
