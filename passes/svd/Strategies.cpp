// What the SVD's strategies tell the generic passes.
#include "passes/Interfaces.h"
#include "passes/svd/Stages.h"
#include "passes/svd/Svd.h"
#include "passes/svd/jacobi/RegisterLayout.h"

using namespace mlir;
using namespace gems;

TallSvd::TallSvd(SvdOp op)
    : a(Array::of(op.getInput())), values(Array::of(op.getS())),
      info(Array::of(op.getInfo())), batch(a.sizes[0]), m(a.sizes[1]),
      n(a.sizes[2]), shapes(getShapeClass(op)) {
  if (!op.hasVectors())
    return;
  auto given = [](Value flag) { return flag ? flag : i1(false); };
  factors = {{Array::of(op.getU()), given(op.getConjugateU())},
             {Array::of(op.getVh()).transpose(), given(op.getConjugateVh())}};
}

namespace {

template <typename Model, typename Attr>
struct SvdStrategy : Strategy::ExternalModel<Model, Attr> {
  bool serves(Attribute, Operation *op) const { return isa<SvdOp>(op); }
};

template <typename Model, typename Attr>
struct StagedSvd : SvdStrategy<Model, Attr> {
  bool isStaged(Attribute) const { return true; }

  LogicalResult stage(Attribute self, Operation *op) const {
    // No count of bytes in the workspace overflows below this.
    constexpr int64_t mostElements = int64_t{1} << 54;
    if (failed(requireTall(cast<SvdOp>(op))))
      return failure();
    const TallSvd svd(cast<SvdOp>(op));
    make<RequireOp>((svd.n > 0) & (svd.m <= mostElements / max(svd.n, 1) /
                                                max(svd.batch, 1)));
    phase([&] { gems::stage(svd, cast<Attr>(self)); });
    return success();
  }
};

struct RegisterJacobi : SvdStrategy<RegisterJacobi, RegisterJacobiAttr> {
  FailureOr<Fit> checkFit(Attribute self, const Workload &workload,
                          Diagnose diagnose) const {
    const FailureOr<RegisterLayout> layout =
        RegisterLayout::get(cast<RegisterJacobiAttr>(self), workload.shapes,
                            workload.element, diagnose);
    if (failed(layout))
      return failure();
    return layout->getMostSharedBytes() <= leastSharedBytes ? Fit::All
                                                            : Fit::Some;
  }

  LogicalResult distribute(Attribute self, Operation *op) const {
    return distributeInRegisters(cast<EachMatrixOp>(op),
                                 cast<RegisterJacobiAttr>(self));
  }
};

struct StreamedJacobi : SvdStrategy<StreamedJacobi, StreamedJacobiAttr> {
  FailureOr<Fit> checkFit(Attribute, const Workload &, Diagnose) const {
    return Fit::All;
  }

  LogicalResult distribute(Attribute self, Operation *op) const {
    return distributeStreamed(cast<EachMatrixOp>(op),
                              cast<StreamedJacobiAttr>(self));
  }
};

struct Bidiagonal : StagedSvd<Bidiagonal, BidiagonalAttr> {
  FailureOr<Fit> checkFit(Attribute, const Workload &workload, Diagnose) const {
    return workload.shapes.lookup("columns").low > 0 ? Fit::All : Fit::Some;
  }
};

struct Gram : StagedSvd<Gram, GramAttr> {
  FailureOr<Fit> checkFit(Attribute self, const Workload &workload,
                          Diagnose diagnose) const {
    const auto gram = cast<GramAttr>(self);
    const ShapeClassAttr shapes = workload.shapes;
    if (shapes.lookup("rows").high / gram.getAspect() <
        shapes.lookup("columns").low)
      return Fit::None;
    const Workload squares{getWideType(workload.element), getGramClass(shapes),
                           workload.target};
    if (failed(cast<Strategy>(gram.getInner()).checkFit(squares, diagnose)))
      return failure();
    return Fit::Some;
  }
};

} // namespace

void gems::attachSvdStrategies(MLIRContext &context) {
  RegisterJacobiAttr::attachInterface<RegisterJacobi>(context);
  StreamedJacobiAttr::attachInterface<StreamedJacobi>(context);
  BidiagonalAttr::attachInterface<Bidiagonal>(context);
  GramAttr::attachInterface<Gram>(context);
}
