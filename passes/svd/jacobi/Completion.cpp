#include "passes/svd/jacobi/Completion.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"

using namespace mlir;

namespace gems {

Value Panel::getElement(Operand row, Operand column) const {
  const Operand down = rowStride ? Operand(multiply(row, rowStride)) : row;
  return advance(data, element, add(multiply(column, columnStride), down));
}

Number Panel::read(Operand row, Operand column) const {
  return Number::unpack(load(element, getElement(row, column)));
}

void Panel::write(Number value, Operand row, Operand column) const {
  store(value.pack(), getElement(row, column));
}

namespace {

/// Adds one column to an orthonormal basis. A group that has nothing to add
/// goes through the same collective ops with no rows.
class NewColumn {
public:
  NewColumn(const Panel &q, Value rows, Value column, Value spare,
            const Group &group, bool isRare)
      : q(q), rows(rows), column(column), spare(spare), group(group),
        real(getRealType(q.element)), first(toIndex(group.index)),
        threads(toIndex(group.size)), earlier(select(rows > 0, column, 0)),
        unroll(isRare || group.scope == Scope::Thread ? 1 : 4) {}

  /// Takes the unit vector that the basis covers least, which keeps at least
  /// 1/rows of its squared norm, and orthogonalises it twice (Giraud, Langou
  /// and Rozložník, 2005: twice is enough).
  void add() const {
    // A basis of NaN has no lightest row.
    const Value pivot = min(findLightestRow(), rows - 1);
    forEach({first, earlier, threads},
            [&](Value k) { q.write(conj(q.read(pivot, k)), k, spare); });
    group.synchronize();
    subtractBasis([&](Value row) {
      return Number::of(q.element, convert(eq(row, pivot), real));
    });
    group.synchronize();
    project();
    group.synchronize();
    const Value share =
        subtractBasis([&](Value row) { return q.read(row, column); });
    const Value inverse =
        rsqrt(group.reduce(Reduction::Sum, {share})[0], real.isF32() ? 1 : 2);
    forEach({first, rows, threads}, [&](Value row) {
      q.write(inverse * q.read(row, column), row, column);
    });
    group.synchronize();
  }

private:
  Value toIndex(Value value) const { return convert(value, rows.getType()); }

  Number sumOver(Steps steps, Number initial,
                 function_ref<Number(Value, Number)> body) const {
    return Number::fromParts(
        forEach(steps, initial.getParts(), [&](Value index, const Values &sum) {
          return body(index, Number::fromParts(sum)).getParts();
        }));
  }

  Value findLightestRow() const {
    const Values best = forEach(
        {first, rows, threads}, {constant(real, 2), rows},
        [&](Value row, const Values &sofar) {
          const Value weight =
              sumOver({0, column, 1, unroll}, Number::of(real, 0),
                      [&](Value k, Number sum) {
                        return Number{sum.re + squaredAbs(q.read(row, k)), {}};
                      })
                  .re;
          const Value lightest = sofar.front();
          return select(weight < lightest, Values{weight, row}, sofar);
        });
    const Value myWeight = best.front(), myRow = best.back();
    const Value least = -group.reduce(Reduction::Max, {-myWeight})[0];
    return -group.reduce(Reduction::Max,
                         {-select(eq(myWeight, least), myRow, rows)})[0];
  }

  /// Sets the column to `start` less the basis times the spare column, and
  /// returns this thread's share of its squared norm.
  Value subtractBasis(function_ref<Number(Value)> start) const {
    return sumOver({first, rows, threads}, Number::of(real, 0),
                   [&](Value row, Number norm) {
                     const Number x = sumOver(
                         {0, column, 1, unroll}, start(row),
                         [&](Value k, Number sum) {
                           return fma(-q.read(row, k), q.read(k, spare), sum);
                         });
                     q.write(x, row, column);
                     return Number{norm.re + squaredAbs(x), {}};
                   })
        .re;
  }

  /// Sets the spare column to the column's coefficients in the basis. A block
  /// has long columns, so there a warp takes each inner product.
  void project() const {
    const bool byWarp = group.scope == Scope::Block;
    const int lanes = byWarp ? warpSize : 1;
    forEach({first / lanes, earlier, threads / lanes}, [&](Value k) {
      Number dot =
          sumOver({first % lanes, rows, lanes, unroll},
                  Number::of(q.element, 0), [&](Value row, Number sum) {
                    return fma(conj(q.read(row, k)), q.read(row, column), sum);
                  });
      if (byWarp)
        dot = Number::fromParts(
            Group::wholeWarp().reduce(Reduction::Sum, dot.getParts()));
      ifThen(eq(first % lanes, 0), [&] { q.write(dot, k, spare); });
    });
  }

  const Panel &q;
  Value rows, column, spare;
  const Group &group;
  Type real;
  Value first, threads, earlier;
  int unroll;
};

} // namespace

void completeBasis(const Panel &q, Value rows, Value rank, Value width,
                   const Group &group, bool isRare) {
  auto anyone = [&](Value flag) -> Value {
    return group.scope == Scope::Warp ? make<AnyOp>(flag) : flag;
  };
  ifThen(anyone(rank < width), [&] {
    forEach({0, width}, [&](Value column) {
      const Value missing = column >= rank;
      ifThen(anyone(missing), [&] {
        NewColumn(q, select(missing, rows, 0), column, width, group, isRare)
            .add();
      });
    });
  });
}

} // namespace gems
