#include "passes/factors/Algebra.h"

#include "dialect/Elements.h"

using namespace mlir;

namespace gems {

Matrix::Matrix(Type element, Operand rows, Operand columns, Elements elements)
    : element(getWideType(element)), rows(rows.as(intType(64))),
      columns(columns.as(intType(64))), elements(std::move(elements)),
      isByColumns(i1(false)) {}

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
  if (array)
    result.array = array->transpose();
  result.isConjugated = !isConjugated;
  return result;
}

Matrix Algebra::read(const Array &batch) const {
  Matrix matrix(batch.element, batch.sizes[1], batch.sizes[2],
                [this, batch](Value i, Value j) {
                  return convert(batch.get({current, i, j}),
                                 getWideType(batch.element));
                });
  matrix.isByColumns = abs(batch.strides[1]) < abs(batch.strides[2]);
  if (batch.element == matrix.element)
    matrix.array = batch;
  return matrix;
}

Matrix Algebra::readRow(const Array &rows, Value length,
                        double otherwise) const {
  const Type f64 = builder().getF64Type();
  return {f64, 1, length, [=](Value, Value j) {
            auto load = [&] {
              return Values{convert(rows({current, j}), f64)};
            };
            return Number::fromParts(
                ifElse((rows.sizes[0] > 0) & (rows.sizes[1] > 0), load,
                       {constant(f64, otherwise)}));
          }};
}

Matrix Algebra::reduceColumns(Reduction kind, const Matrix &matrix) {
  return keep({matrix.element, 1, matrix.columns, [&](Value, Value j) {
                 return Number::unpack(fold(kind, matrix.rows, [&](Value i) {
                   return matrix(i, j).re;
                 }));
               }});
}

Matrix StagedAlgebra::open(const Array &reserved, const Matrix &like) const {
  Matrix matrix = like.with([this, reserved](Value i, Value j) {
    return reserved.get({slot, i, j});
  });
  matrix.array = reserved;
  return matrix;
}

void StagedAlgebra::write(const Array &batch, const Matrix &matrix) {
  Matrix ordered = matrix;
  ordered.isByColumns = abs(batch.strides[1]) < abs(batch.strides[2]);
  ifThen(batch.sizes[0] > 0, [&] {
    forElements(ordered, [&](Value i, Value j) {
      batch.set({current, i, j}, matrix(i, j));
    });
  });
}

Matrix StagedAlgebra::keep(const Matrix &matrix) {
  const Array kept = reserve(matrix);
  forElements(matrix,
              [&](Value i, Value j) { kept.set({slot, i, j}, matrix(i, j)); });
  return open(kept, matrix);
}

Matrix StagedAlgebra::eliminate(const Matrix &square, Update update) {
  const Matrix work = keep(square);
  forEach({0, square.rows - 1}, [&](Value step) {
    forElements(work, [&](Value i, Value j) {
      ifThen(min(i, j) > step,
             [&] { work.array->set({slot, i, j}, update(work, step, i, j)); });
    });
  });
  return work;
}

Value StagedAlgebra::fold(Reduction kind, Value count, Term term) {
  return reduce(kind, count, term);
}

void evaluate(StringRef name, const FormulaSizes &sizes, Formula formula) {
  // A thread has room for a few matrices of this many elements.
  constexpr int64_t mostInThread = 16;
  const Value side = max(sizes.rows, sizes.columns);
  const std::optional<int64_t> elements =
      getConstant(side * max(min(sizes.rows, sizes.columns), sizes.depth));
  if (elements > 0 && *elements <= mostInThread)
    return evaluateInThreads(name, sizes.batch, formula);
  evaluateInBlocks(name, sizes, formula,
                   [&] { evaluateInWorkspace(sizes.batch, formula); });
}

} // namespace gems
