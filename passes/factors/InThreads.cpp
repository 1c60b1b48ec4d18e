// A thread for each matrix, with the whole formula written out in registers.
#include "passes/dense/Numbers.h"
#include "passes/emit/Launch.h"
#include "passes/factors/Algebra.h"

using namespace mlir;
using namespace gems;

static int64_t getKnown(Value size) { return getConstant(size).value_or(0); }

namespace {
class InThread final : public Algebra {
public:
  explicit InThread(Value matrix) { current = matrix; }

  void write(const Array &batch, const Matrix &matrix) override {
    const Matrix kept = keep(matrix);
    ifThen(batch.sizes[0] > 0, [&] {
      for (const int64_t i : llvm::seq(getKnown(matrix.rows)))
        for (const int64_t j : llvm::seq(getKnown(matrix.columns)))
          batch.set({current, i, j}, kept(i, j));
    });
  }

  Matrix keep(const Matrix &matrix) override {
    const int64_t columns = getKnown(matrix.columns);
    Numbers all;
    for (const int64_t i : llvm::seq(getKnown(matrix.rows)))
      for (const int64_t j : llvm::seq(columns))
        all.push_back(matrix(i, j));
    return matrix.with([all, columns](Value i, Value j) {
      return all[getKnown(i) * columns + getKnown(j)];
    });
  }

  Matrix multiply(const Matrix &a, const Matrix &b,
                  const Matrix *addend) override {
    const Matrix left = keep(a), right = keep(b);
    return keep({a.element, a.rows, b.columns, [&](Value i, Value j) {
                   Number total =
                       addend ? (*addend)(i, j) : Number::of(a.element, 0);
                   for (const int64_t level : llvm::seq(getKnown(a.columns)))
                     total = fma(left(i, level), right(level, j), total);
                   return total;
                 }});
  }

  Matrix eliminate(const Matrix &square, Update update) override {
    Matrix work = keep(square);
    for (const int64_t step : llvm::seq(getKnown(square.rows)))
      work = keep(work.with([&](Value i, Value j) {
        return getKnown(min(i, j)) > step ? update(work, i64(step), i, j)
                                          : work(i, j);
      }));
    return work;
  }

  Value fold(Reduction kind, Value count, Term term) override {
    Value total = term(i64(0));
    for (const int64_t index : llvm::seq<int64_t>(1, getKnown(count)))
      total = join(kind, total, term(i64(index)));
    return total;
  }
};
} // namespace

void gems::evaluateInThreads(StringRef name, Value batch, Formula formula) {
  parallel(name, {batch}, 1, [&](const Values &at) {
    InThread algebra(at[0]);
    formula(algebra);
  });
}
