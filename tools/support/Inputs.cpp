#include "support/Inputs.h"

#include "support/Parallel.h"

#include <algorithm>
#include <cmath>

namespace gems::support {

std::complex<double> Random::normalPair() {
  double radius = std::sqrt(-2 * std::log(uniform()));
  return std::polar(radius, 2 * M_PI * uniform());
}

/// Values to draw a floating or integer tensor's elements from. Each magnitude
/// stands beside its inverse, or their mean would add up along a long axis.
static Array factorTable(gems_dtype dtype, int64_t length, int64_t size,
                         Random random) {
  // Steps much finer than a half type's spacing would round downwards, so
  // past this length its steps get rarer instead of smaller.
  int64_t steps = dtype == GEMS_BF16  ? std::min<int64_t>(length, 4096)
                  : dtype == GEMS_F16 ? std::min<int64_t>(length, 65536)
                                      : length;
  Array table(dtype, {size});
  double logarithm = 0;
  for (int64_t i = 0; i < size; ++i) {
    if (!isFloating(dtype)) {
      int64_t odd = 2 * random.between(-3, 3) + 1;
      std::memcpy(table.address(i), &odd, describe(dtype).bytes);
      continue;
    }
    if (i % 2)
      logarithm = -logarithm;
    else if (random.between(1, length) <= steps)
      logarithm = random.normalPair().real() / std::sqrt(steps);
    else
      logarithm = 0;
    double magnitude = std::exp(logarithm);
    table.set(i, isComplex(dtype)
                     ? std::polar(magnitude, 2 * M_PI * random.uniform())
                     : (random.coin() ? magnitude : -magnitude));
  }
  return table;
}

template <int Bytes>
static void drawFrom(const Array &table, std::byte *to, int64_t count,
                     Random random) {
  const std::byte *from = table.storage();
  uint64_t mask = table.count() - 1;
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * Bytes, from + (random.bits() & mask) * Bytes, Bytes);
}

Array sampleOffsets(gems_dtype dtype, int64_t length, double mean,
                    uint64_t seed) {
  Random random(seed);
  std::vector<int64_t> found{0};
  for (double place = 0; found.back() < length;) {
    place -= mean * std::log(random.uniform());
    found.push_back(std::min<double>(place, length));
  }
  Array offsets(dtype, {int64_t(found.size())});
  for (size_t i = 0; i < found.size(); ++i)
    storeElement(dtype, offsets.address(i), found[i]);
  return offsets;
}

Array sampleFactors(const Placement &placement, int dim, uint64_t seed) {
  Array array(placement);
  int bytes = describe(placement.dtype).bytes;
  int64_t count = placement.storageBytes() / bytes;
  int64_t length =
      placement.rank() ? std::max<int64_t>(placement.size(dim), 1) : 1;
  int64_t tableSize = 2;
  while (tableSize < std::min<int64_t>(count, 1 << 14))
    tableSize *= 2;
  Array table = factorTable(placement.dtype, length, tableSize, Random(seed));
  auto draw = bytes == 1   ? drawFrom<1>
              : bytes == 2 ? drawFrom<2>
              : bytes == 4 ? drawFrom<4>
              : bytes == 8 ? drawFrom<8>
                           : drawFrom<16>;
  parallelFor(count, 1 << 20, [&](int64_t begin, int64_t end) {
    Random random(seed, begin + 1);
    if (placement.dtype != GEMS_BOOL)
      return draw(table, array.address(begin), end - begin, random);
    for (int64_t i = begin; i < end; ++i)
      *array.address(i) = std::byte(random.uniform() * (length + 1) > 1);
  });
  return array;
}

ComplexMatrix MatrixSampler::normal(int64_t rows, int64_t columns) {
  ComplexMatrix matrix(rows, columns);
  auto draw = [&](Random &from, int64_t begin, int64_t end) {
    std::complex<double> pair;
    bool spare = false;
    for (int64_t i = begin; i < end; ++i) {
      if (!spare)
        pair = from.normalPair();
      matrix.elements[i] = type.kind == 'c' ? pair
                           : spare          ? pair.imag()
                                            : pair.real();
      spare = type.kind != 'c' && !spare;
    }
  };
  constexpr int64_t grain = 1 << 20;
  if (rows * columns <= grain) {
    draw(random, 0, rows * columns);
    return matrix;
  }
  parallelFor(rows * columns, grain,
              [&, seed = random.bits()](int64_t begin, int64_t end) {
                Random own(seed, begin);
                draw(own, begin, end);
              });
  return matrix;
}

ComplexMatrix MatrixSampler::orthonormal(int64_t rows) {
  ComplexMatrix q = normal(rows, k);
  int64_t grain = 1 + (1 << 18) / (rows + 1);
  // Gram-Schmidt is orthogonal to rounding only the second time.
  for (int pass = 0; pass < 2; ++pass)
    for (int64_t j = 0; j < k; ++j) {
      std::complex<double> *x = q.column(j);
      double norm = std::sqrt(dot(x, x, rows).real());
      for (int64_t i = 0; i < rows; ++i)
        x[i] /= norm;
      parallelFor(k - 1 - j, grain, [&](int64_t begin, int64_t end) {
        for (int64_t i = j + 1 + begin; i < j + 1 + end; ++i)
          addScaled(q.column(i), -dot(x, q.column(i), rows), x, rows);
      });
    }
  return q;
}

ComplexMatrix MatrixSampler::ofRank(int64_t rank) {
  ComplexMatrix left = normal(m, rank);
  return timesAdjoint(left, normal(n, rank));
}

ComplexMatrix MatrixSampler::ones() const {
  ComplexMatrix matrix(m, n);
  std::fill(matrix.elements.begin(), matrix.elements.end(), 1);
  return matrix;
}

ComplexMatrix MatrixSampler::withValues(const std::vector<double> &values) {
  ComplexMatrix left = orthonormal(m);
  for (int64_t j = 0; j < k; ++j)
    for (int64_t i = 0; i < m; ++i)
      left(i, j) *= values[j];
  return timesAdjoint(left, orthonormal(n));
}

ComplexMatrix MatrixSampler::geometric(double smallest) {
  std::vector<double> values(k, 1);
  for (int64_t i = 1; i < k; ++i)
    values[i] = std::pow(smallest, double(i) / (k - 1));
  return withValues(values);
}

ComplexMatrix timesAdjoint(const ComplexMatrix &left,
                           const ComplexMatrix &right) {
  ComplexMatrix product(left.rows, right.rows);
  int64_t grain = 1 + (1 << 24) / (left.elements.size() + 1);
  parallelFor(right.rows, grain, [&](int64_t begin, int64_t end) {
    for (int64_t j = begin; j < end; ++j)
      for (int64_t i = 0; i < left.columns; ++i)
        addScaled(product.column(j), std::conj(right(j, i)), left.column(i),
                  left.rows);
  });
  return product;
}

void storeMatrix(const Array &batch, int64_t index,
                 const ComplexMatrix &matrix) {
  if (matrix.elements.empty())
    return;
  const Shape &strides = batch.placement().strides;
  int64_t first = batch.placement().position(index * matrix.elements.size());
  parallelFor(matrix.rows, 1 + (1 << 16) / matrix.columns,
              [&](int64_t begin, int64_t end) {
                for (int64_t i = begin; i < end; ++i)
                  for (int64_t j = 0; j < matrix.columns; ++j)
                    storeElement(batch.dtype(),
                                 batch.address(first + i * strides.end()[-2] +
                                               j * strides.end()[-1]),
                                 matrix(i, j));
              });
}

} // namespace gems::support
