#include "passes/factors/Algebra.h"

#include "dialect/Elements.h"

using namespace mlir;

namespace gems {

Matrix::Matrix(Type element, Operand rows, Operand columns, Elements elements)
    : element(getComputeType(element)), rows(rows.as(intType(64))),
      columns(columns.as(intType(64))), elements(std::move(elements)),
      isByColumns(i1(false)), counts(i1(true)) {}

Number Matrix::operator()(Operand row, Operand column) const {
  return elements(row.as(intType(64)), column.as(intType(64)));
}

Matrix Matrix::with(Elements others) const {
  Matrix result(element, rows, columns, std::move(others));
  result.isByColumns = isByColumns;
  return result;
}

Matrix Matrix::adjoint() const {
  Matrix result(element, columns, rows,
                [own = elements](Value i, Value j) { return conj(own(j, i)); });
  result.isByColumns = ~isByColumns;
  result.counts = counts;
  if (array)
    result.array = array->transpose();
  result.isConjugated = !isConjugated;
  return result;
}

Matrix Matrix::onlyIf(Value condition) const {
  Matrix result = *this;
  result.counts = condition;
  result.elements = [own = elements, condition](Value i, Value j) {
    return own(i, j).map(
        [&](Value part) { return select(condition, part, 0); });
  };
  return result;
}

Matrix getProductShape(const Matrix &a, const Matrix &b) {
  return {a.element, a.rows, b.columns, nullptr};
}

Value isByColumns(const Array &batch) {
  return abs(batch.strides[1]) < abs(batch.strides[2]);
}

Matrix Algebra::readRow(const Array &rows, Value length, Value otherwise,
                        std::function<Value(Value)> get) const {
  return {otherwise.getType(), 1, length, [=](Value, Value j) {
            auto read = [&] {
              const Value x =
                  load(rows.element, rows.getElement(Values{current, j}));
              return Values{convert(get ? get(x) : x, otherwise.getType())};
            };
            return Number::fromParts(ifElse(
                (rows.sizes[0] > 0) & (rows.sizes[1] > 0), read, {otherwise}));
          }};
}

Matrix Algebra::reduceColumns(Reduction kind, const Matrix &matrix) {
  return keepFolds(
      {matrix.element, 1, matrix.columns, [&](Value, Value j) {
         return Number::unpack(
             fold(kind, matrix.rows, [&](Value i) { return matrix(i, j).re; }));
       }});
}

void evaluate(StringRef name, Value batch, const Values &sides, Value elements,
              Formula formula) {
  // A thread has room for a few matrices of this many elements.
  constexpr int64_t mostInThread = 16;
  const int64_t known = getConstant(elements).value_or(0);
  if (known > 0 && known <= mostInThread)
    return evaluateInThreads(name, batch, formula);
  Value shortest = sides[0], longest = sides[0];
  for (const Value side : llvm::drop_begin(sides)) {
    shortest = min(shortest, side);
    longest = max(longest, side);
  }
  // In a square, a smaller matrix would be mostly padding.
  auto fills = [&](int side) {
    return (shortest > side / 4 + 1) & (longest > side / 2) & (longest <= side);
  };
  evaluateInSquares(name, batch, 16, fills(16), formula, [&] {
    evaluateInSquares(name, batch, 32, fills(32), formula, [&] {
      evaluateInBlocks(name, batch, formula,
                       [&] { evaluateInWorkspace(batch, formula); });
    });
  });
}

} // namespace gems
