// A block factorises the given columns as Q · R by reflectors, and keeps Q as
// I + V · Zᴴ. Q's further columns are then one product, which goes straight to
// the output. Blocks that share a matrix each factorise it.
#include "passes/dense/CompleteBasis.h"

#include "passes/dense/Dense.h"
#include "passes/dense/Groups.h"
#include "passes/dense/Reflector.h"
#include "passes/emit/Launch.h"

using namespace mlir;
using namespace gems;

namespace {

/// A thread finds an element of so many adjacent lines of the output.
constexpr int run = 8;
enum Half : uint8_t { V, Z };

class Completion {
public:
  Completion(const Array &bases, Value given);
  void emit() const;

private:
  void copyIn(const Array &both, Value matrix) const;
  void reflect(const Array &both, const Array &leads, Value k) const;
  void multiply(const Array &both, Value matrix, Value part) const;

  const Array bases;
  const Type element;
  const Value m, n, pitch;
  /// The lines are the columns if those are dense, and else the rows.
  const Value byColumns;
  const Array lines;
  /// In runs: the first line, and those of a block.
  Value firstRun, blockRuns, parts;
};

Completion::Completion(const Array &given, Value columns)
    : bases(given.hide()), element(getComputeType(bases.element)),
      m(bases.sizes[1]), n(make<OpaqueOp>(columns)), pitch(roundUp(m, run)),
      byColumns(abs(bases.strides[1]) < abs(bases.strides[2])),
      lines(select(byColumns, bases.transpose(), bases)) {
  constexpr int blocksPerMultiprocessor = 4;
  const Value processors = make<DeviceLimitOp>(Limit::Multiprocessors);
  firstRun = select(byColumns, n / run, 0);
  const Value runs = pitch / run - firstRun;
  blockRuns = ceilDiv(
      runs, max(blocksPerMultiprocessor * processors / bases.sizes[0], 1));
  parts = ceilDiv(runs, blockRuns);
}

void Completion::copyIn(const Array &both, Value matrix) const {
  const Value lanes = floorPowerOfTwo(min(parallelThreads / n, warpSize));
  parallelWithLanes("copy", {n}, lanes, [&](const Values &at) {
    const Number zero = Number::of(element, 0);
    share(pitch, [&](Value i) {
      const Number x = bases.get({matrix, min(i, m - 1), at[0]});
      both.set({int{V}, i, at[0]}, select(i < m, convert(x, element), zero));
      both.set({int{Z}, i, at[0]}, zero);
    });
  });
}

/// The adjoint of reflector k goes to the later columns of V and the earlier
/// ones of Z, and starts column k of Z.
void Completion::reflect(const Array &both, const Array &leads, Value k) const {
  const Value lanes = floorPowerOfTwo(min(parallelThreads / n, warpSize));
  parallelWithLanes("reflect", {n}, lanes, [&](const Values &at) {
    const Value j = at[0], half = select(j > k, i64(V), int{Z});
    auto getTail = [&](Value i) { return both.get({int{V}, k + 1 + i, k}); };
    auto getOwn = [&](Value i) { return both.get({half, k + 1 + i, j}); };
    const Number pivot = both.get({int{V}, k, k}), head = both.get({half, k, j});
    const Values sums = reduceAll(Reduction::Sum, m - k - 1, [&](Value i) {
      const Number w = getTail(i);
      return concat(squaredAbs(w), (conj(w) * getOwn(i)).getParts());
    });
    const Reflector reflector =
        Reflector::of(pivot, sums[0] + squaredAbs(pivot));
    const Number product = fma(conj(reflector.lead), head,
                               Number::fromParts(ArrayRef(sums).drop_front()));
    const Number weight = -conj(reflector.getGamma()) *
                          select(eq(j, k), Number::of(element, 1), product);
    share(m - k - 1, [&](Value i) {
      both.set({half, k + 1 + i, j}, fma(weight, getTail(i), getOwn(i)));
    });
    both.set({half, k, j}, fma(weight, reflector.lead, head));
    ifThen(eq(j, k), [&] { leads.set({k}, reflector.lead); });
  });
}

void Completion::multiply(const Array &both, Value matrix, Value part) const {
  const Cells cells(element);
  const Value start = firstRun + part * blockRuns;
  const Value runs = min(blockRuns, pitch / run - start);
  const Value from = select(byColumns, 0, n);
  const Value ofLines = select(byColumns, i64(Z), int{V});
  parallelWithLanes("product", {runs, m - from}, i64(1), [&](const Values &at) {
    const Value first = (start + at[0]) * run, place = from + at[1];
    auto addTerms = [&](Value k, const Values &sofar) {
      const Value address = both.getElement({ofLines, first, k});
      const Numbers along = cells.split(
          llvm::map_to_vector(llvm::seq(run / cells.size), [&](int cell) {
            return cells.load(address, cell);
          }));
      const Number across = conj(both.get({1 - ofLines, place, toI64(k)}));
      Numbers sums = unflatten(sofar, element);
      for (auto [sum, x] : llvm::zip_equal(sums, along))
        sum = fma(x, across, sum);
      return flatten(sums);
    };
    Numbers sums = unflatten(
        forEach({0, toI32(n), 1, 2},
                flatten(Numbers(run, Number::of(element, 0))), addTerms),
        element);
    for (auto [next, sum] : llvm::enumerate(sums)) {
      const Value line = first + next;
      Number x = select(byColumns, conj(sum), sum);
      x.re = select(eq(line, place), x.re + 1, x.re);
      ifThen((line < m) & (line >= n - from),
             [&] { lines.set({matrix, line, place}, x); });
    }
  });
}

void Completion::emit() const {
  const int64_t size = getByteSize(element);
  Arena shared;
  const Value bothAt = shared.reserve(2 * size * pitch * n);
  const Value leadsAt = shared.reserve(size * n);
  auto complete = [&](const Values &at) {
    // Indexed by half, row and column.
    const Array both({element,
                      getShared(bothAt),
                      {i64(2), pitch, n},
                      {pitch * n, i64(1), pitch}});
    const Array leads({element, getShared(leadsAt), {n}, {i64(1)}});
    copyIn(both, at[0]);
    forEach({0, n}, [&](Value k) { reflect(both, leads, k); });
    parallelWithLanes("tops", {n}, i64(4), [&](const Values &column) {
      const Value k = column[0];
      share(k + 1, [&](Value i) {
        both.set({int{V}, i, k},
                 select(eq(i, k), leads.get({k}), Number::of(element, 0)));
      });
    });
    multiply(both, at[0], at[1]);
  };
  eachBlock("complete", {bases.sizes[0], parts}, shared.getBytes(), complete);
}

} // namespace

Value gems::canCompleteBasis(const Array &bases, Value given) {
  const Value available = make<DeviceLimitOp>(Limit::SharedBytes);
  const Value room =
      available / getByteSize(getComputeType(bases.element)) / max(given, 1);
  return (given > 0) & (given <= mostBasisColumns) &
         (2 * (roundUp(bases.sizes[1], run) + 1) <= room);
}

void gems::completeBasis(const Array &bases, Value given) {
  Completion(bases, given).emit();
}
