// SVD = scale, orthogonalize the columns, then norms, sort and completion. The
// columns are those of A, or of Rᴴ from its QR factorisation, which take fewer
// sweeps (Drmač and Veselić, 2008).
#include "dialect/Elements.h"
#include "passes/emit/Memory.h"
#include "passes/emit/Number.h"
#include "passes/svd/Svd.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace gems;

/// Random input takes about 10 sweeps, and a geometric spectrum up to 60.
constexpr int defaultMaxSweeps = 100;

namespace {
/// When the sweeps stop. The host works it out, once for the whole batch.
struct StoppingRule {
  StoppingRule(SvdOp op, EachMatrixOp loop, Type real, bool reduces) {
    const Emitter onHost(loop);
    const Value n = convert(getSize(loop.getBatches()[0], 2), real);
    const Value m =
        reduces ? n : convert(getSize(loop.getBatches()[0], 1), real);
    // A computed cosine carries about √m·eps of noise, and never less than 3
    // eps.
    tolerance = FloatFormat(real).epsilon * sqrt(max(m, 9));
    const Value usual = tolerance;
    maxSweeps = i32(defaultMaxSweeps);
    worstKept = i32(Fine);
    if (op.getTolerance()) {
      const Value asked = convert(op.getTolerance(), real);
      tolerance = select(asked > 0, asked, tolerance);
      const Value isGiven = op.getMaxSweeps() > 0;
      worstKept = select(isGiven, i32(NotConverged), worstKept);
      maxSweeps = select(isGiven, op.getMaxSweeps(), maxSweeps);
    }
    // After its own rotation a pair meets fewer than 2n others, each adding at
    // most a sine times a cosine. If those stay below this, the next sweep
    // would only confirm the result.
    smallAngle = sqrt(tolerance / (2 * max(n, 1)));
    // An error in V comes out in A · V times the ratio of two singular values.
    // This ratio keeps that to about a third of the bound on U.
    if (reduces)
      condition = min(1.5 * sqrt(n), 5) * (usual / tolerance);
  }

  Value tolerance, smallAngle, maxSweeps;
  /// The columns of A · V are orthogonal enough up to this condition number.
  Value condition;
  /// The worst `info` whose outputs are not NaN. A caller who sets the limit
  /// wants what it leaves.
  Value worstKept;
};
} // namespace

LogicalResult gems::decompose(SvdOp op) {
  auto loop = dyn_cast<EachMatrixOp>(op->getParentOp());
  if (!loop)
    return op.emitOpError("must be split to be decomposed");
  const Type element = getComputeType(op.getInput().getType().getElementType());
  const Type real = getRealType(element);
  const bool reduces = llvm::all_of(getAlternatives(loop.getStrategy()),
                                    llvm::IsaPred<QrJacobiAttr>);
  const StoppingRule rule(op, loop, real, reduces);

  const Type bit = intType(1);
  const Type matrix = RankedTensorType::get(
      {ShapedType::kDynamic, ShapedType::kDynamic}, element);
  const Values start =
      reduces ? make<TriangularizeOp>(matrix, real, bit, op.getInput())
                    ->getResults()
              : make<EquilibrateOp>(matrix, real, bit,
                                    make<LoadOp>(matrix, op.getInput()))
                    ->getResults();
  const Value unit = start[1], finite = start[2];
  Values matrices{start[0]}, factors, conjugate;
  if (op.hasVectors()) {
    if (!reduces)
      matrices.push_back(make<IdentityOp>(matrices[0]));
    // V goes to Vᴴ transposed and conjugated.
    const AffineMap swap =
        AffineMap::getPermutationMap(ArrayRef<unsigned>{1, 0}, op.getContext());
    factors = {op.getU(),
               make<memref::TransposeOp>(op.getVh(), AffineMapAttr::get(swap))};
    conjugate = op.getConjugateU()
                    ? Values{op.getConjugateU(), ~op.getConjugateVh()}
                    : Values{i1(false), i1(true)};
  }
  auto jacobi =
      make<OrthogonalizeOp>(ValueRange(matrices).getTypes(), bit, matrices,
                            rule.tolerance, rule.smallAngle, rule.maxSweeps);
  const Value info = select(
      finite, select(jacobi.getConverged(), i32(Fine), i32(NotConverged)),
      i32(NotFinite));
  const bool recovers = reduces && op.hasVectors();
  make<ExtractSvdOp>(jacobi.getRotated(), unit, info <= rule.worstKept,
                     op.getS(), factors, conjugate,
                     recovers ? op.getInput() : Value(),
                     recovers ? rule.condition : Value());
  make<StoreOp>(info, op.getInfo(), /*order=*/Value(), /*rank=*/Value(),
                /*conjugate=*/Value(), /*valid=*/Value());
  return success();
}
