#include "passes/Passes.h"
#include "passes/select/Features.h"
#include "passes/svd/Large.h"

namespace gems {
#define GEN_PASS_DEF_STAGE
#define GEN_PASS_DEF_EXPANDSTAGES
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

static Array getBatch(Value memref, size_t rank) {
  return Array(View::of(memref).padTo(rank));
}

TallSvd::TallSvd(SvdOp op)
    : a(getBatch(op.getInput(), 3)), values(getBatch(op.getS(), 2)),
      info(getBatch(op.getInfo(), 1)), shapes(getShapeClass(op)) {
  const Value wide = a.sizes[1] < a.sizes[2];
  a = select(wide, a.transpose(), a);
  batch = a.sizes[0], m = a.sizes[1], n = a.sizes[2];
  if (!op.hasVectors())
    return;
  const bool flagged = op.getConjugateU() != nullptr;
  const std::array<Factor, 2> given{
      Factor{getBatch(op.getU(), 3), flagged ? op.getConjugateU() : i1(false)},
      Factor{getBatch(op.getVh(), 3).transpose(),
             flagged ? op.getConjugateVh() : i1(false)}};
  for (const int side : {0, 1})
    factors.push_back(
        {select(wide, given[1 - side].vectors, given[side].vectors),
         select(wide, given[1 - side].conjugate, given[side].conjugate)});
}

namespace {
struct Stage : gems::impl::StageBase<Stage> {
  /// An SVD that is still to be staged. Staging one may make another.
  SvdOp findNext() {
    SvdOp next;
    getOperation().walk([&](SvdOp op) {
      if (isa_and_present<BidiagonalAttr, GramAttr>(op.getStrategyAttr()))
        next = op;
    });
    return next;
  }

  void runOnOperation() override {
    // No count of bytes in the workspace overflows below this.
    constexpr int64_t mostElements = int64_t{1} << 54;
    while (SvdOp op = findNext()) {
      if (!op.hasPureBufferSemantics() ||
          op.getInput().getType().getRank() > 3) {
        op.emitOpError("must be bufferized, and can be compiled with at most "
                       "one batch dimension");
        return signalPassFailure();
      }
      const Emitter emitter(op);
      const TallSvd svd(op);
      make<RequireOp>((svd.n > 0) & (svd.m <= mostElements / max(svd.n, 1) /
                                                  max(svd.batch, 1)));
      phase([&] {
        if (auto gram = dyn_cast<GramAttr>(op.getStrategyAttr()))
          stage(svd, gram);
        else
          stage(svd, cast<BidiagonalAttr>(op.getStrategyAttr()));
      });
      op.erase();
    }
  }
};

struct ExpandStages : gems::impl::ExpandStagesBase<ExpandStages> {
  template <typename Op>
  void expandAll(function_ref<void(Op)> expand) {
    getOperation().walk([&](Op op) {
      const Emitter emitter(op);
      phase([&] { expand(op); });
      op.erase();
    });
  }

  void runOnOperation() override {
    expandAll<BidiagonalSvdOp>([](BidiagonalSvdOp op) {
      op.getVectors() ? divideAndConquer(op) : multisect(op);
    });
    expandAll<ApplyQOp>(expand);
  }
};
} // namespace
