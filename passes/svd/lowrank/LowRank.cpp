// The leading triplets to within a tolerance: iterate on a block of vectors,
// take the best triplets in it, and certify them. If a matrix fails, its batch
// is bidiagonalised, and the certified matrices then get their triplets back.
#include "dialect/Elements.h"
#include "passes/select/Draft.h"
#include "passes/select/Table.h"
#include "passes/svd/lowrank/Search.h"
#include "passes/svd/tall/Tall.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;
using namespace gems;

static Attribute parse(const Draft &draft) {
  MLIRContext *context = builder().getContext();
  return parseAttribute(draft.print(context), context);
}

/// The built-in rules that reduce a tall block to a square, whose kernels it
/// thus shares with the built-in SVD. Only those for slow f64 have a target.
static Attribute getBlockStrategy(Type element) {
  MLIRContext *context = element.getContext();
  const ShapeClassAttr blocks = ShapeClassAttr::getAll(context).narrow(
      "columns", {Search::leastWidth, Bounds::unbounded});
  const bool isSlow = getWorkType(element) != getWideType(element);
  SmallVector<ChoiceAttr> choices;
  const OwningOpRef<ModuleOp> table = readTable("", context);
  for (RuleOp rule : table.get().getOps<RuleOp>())
    if (isa<CholeskyQrAttr, GramAttr>(rule.getStrategy()) &&
        rule.getTarget().has_value() == isSlow &&
        blocks.intersect(rule.getShapeClass()) &&
        llvm::is_contained(rule.getTypes().getAsValueRange<TypeAttr>(),
                           element))
      choices.push_back(ChoiceAttr::get(
          context, rule.getLabel(), rule.getShapeClass(),
          parse(Draft(rule.getStrategy()).with("by_cost", "false"))));
  return FirstOfAttr::get(context, choices);
}

static void findTriplets(const Search &search, const Array &basis,
                         const Array &image, const RitzTriplets &ritz) {
  const Array turn = search.reserveBlock(search.width, search.width);
  const Array info = Array::reserve(intType(32), {search.batch});
  auto hide = [](const Array &array) { return array.hide().memref; };
  const Value no = make<OpaqueOp>(i1(false));
  make<SvdOp>(TypeRange(), hide(image),
              Values{hide(ritz.u), hide(ritz.s), hide(turn), hide(info)}, no,
              make<OpaqueOp>(i1(false)), /*tolerance=*/Value(),
              /*maxSweeps=*/Value(), ShapeClassAttr::getAll(no.getContext()),
              getBlockStrategy(image.element));
  Matmul product;
  product.conjugateB = i1(true);
  product(basis, turn.transpose(), ritz.v);
}

static void findAndCertify(const Search &search, const RitzTriplets &ritz) {
  const Value width = search.width;
  const Array block = search.reserveBlock(search.n, width + Probes::count);
  const Array basis = block.slice(2, 0, width);
  iterate(search, basis);
  // The probes go along where a product's last tile has room for them.
  const Value goAlong = ne(width % (2 * Probes::count), 0);
  const Value columns = select(goAlong, block.sizes[2], width);
  const Array images = search.reserveBlock(search.m, columns);
  const Probes probes{block.slice(2, width, Probes::count),
                      images.slice(2, width, Probes::count), goAlong};
  drawProbes(search, probes.vectors);
  search.apply(block.slice(2, 0, columns), images, Search::getUnitInput());
  phase([&] { findTriplets(search, basis, images.slice(2, 0, width), ritz); });
  certify(search, ritz, probes);
}

static void bidiagonalizeIfNeeded(const TallSvd &svd, const Array &progress,
                                  BidiagonalAttr strategy) {
  const Array flag = Array::reserve(intType(32), {i64(1)});
  parallel("any_failed", flag.sizes, svd.batch, [&](const Values &) {
    flag.set({0}, reduce(Reduction::Max, svd.batch, [&](Value b) {
               return toI32(ne(progress({b}), int{Certified}));
             }));
  });
  // Two stages have several launches for each panel, which take time even when
  // they are skipped. Only beside the passes over a long matrix is that little.
  constexpr int longRows = 32768;
  phase(flag.address,
        [&] { stageBidiagonal(svd, strategy, svd.m >= longRows); });
}

static void writeCertified(const TallSvd &svd, const Scaling &scaling,
                           const Array &progress, const RitzTriplets &ritz) {
  auto ifCertified = [&](Value b, function_ref<void()> write) {
    ifThen(eq(progress({b}), int{Certified}), write);
  };
  parallel("ritz_values", svd.values.sizes, 1, [&](const Values &at) {
    const Value b = at[0], unit = scaling.getUnit(b);
    ifCertified(b, [&] {
      svd.values.set({b, at[1]},
                     convert(ritz.s({b, at[1]}), unit.getType()) * unit);
      ifThen(eq(at[1], 0) & (b < svd.info.sizes[0]),
             [&] { svd.info.set({b}, i32(Fine)); });
    });
  });
  if (svd.factors.empty())
    return;
  forEach({0, i64(2)}, [&](Value side) {
    const Value isLeft = eq(side, 0);
    const TallSvd::Factor &left = svd.factors[0], &right = svd.factors[1];
    const Array from = select(isLeft, ritz.u, ritz.v);
    const Array to = select(isLeft, left.vectors, right.vectors);
    const Value conjugates = select(isLeft, left.conjugate, ~right.conjugate);
    const Value turns = abs(to.strides[1]) < abs(to.strides[2]);
    const Array source = select(turns, from.transpose(), from);
    const Array target = select(turns, to.transpose(), to);
    parallel("ritz_vectors", {svd.batch, target.sizes[1], target.sizes[2]}, 1,
             [&](const Values &at) {
               const Number x = source.get({at[0], at[1], at[2]});
               ifCertified(at[0], [&] {
                 target.set({at[0], at[1], at[2]},
                            select(conjugates, conj(x), x));
               });
             });
  });
}

static void searchOrBidiagonalize(const TallSvd &svd, BidiagonalAttr direct) {
  const Type element = getComputeType(svd.a.element);
  const Value batch = svd.batch, width = Search::getWidth(svd.values.sizes[1]);
  const RitzTriplets ritz{Array::reserve(element, {batch, svd.m, width}),
                          Array::reserve(getRealType(element), {batch, width}),
                          Array::reserve(element, {batch, svd.n, width})};
  const Array progress = Array::reserve(intType(32), {batch});
  const Scaling scaling(svd.a);
  phase([&] { findAndCertify(Search(svd, scaling, progress), ritz); });
  bidiagonalizeIfNeeded(svd, progress, direct);
  writeCertified(svd, scaling, progress, ritz);
}

void gems::stage(const TallSvd &svd, SubspaceAttr strategy) {
  const Draft plain = Draft::of<BidiagonalAttr>();
  const auto direct = cast<BidiagonalAttr>(parse(plain));
  // Each panel has launches to skip, so the widest serve best after a search.
  const auto reserve = cast<BidiagonalAttr>(parse(plain.with("panel", 1024)));
  // With fewer columns, the block's own factorisations take as long as A's.
  Value iterates = svd.n >= 4 * Search::getWidth(svd.values.sizes[1]) + 256;
  if (strategy.getByCost())
    make<RequireOp>(std::exchange(iterates, i1(true)));
  ifThen(
      iterates, [&] { searchOrBidiagonalize(svd, reserve); },
      [&] { stage(svd, direct); });
}
