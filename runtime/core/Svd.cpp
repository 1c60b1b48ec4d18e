// An SVD is the function "svd" or "svdvals" over a batch of matrices.
#include "core/Folding.h"
#include "core/Layout.h"
#include "core/Ops.h"
#include "support/Failure.h"

#include <algorithm>
#include <cstring>

namespace gems::runtime {

static void checkOptions(const gems_svd_options &Options) {
  if (Options.right_factor != GEMS_RIGHT_VH &&
      Options.right_factor != GEMS_RIGHT_V)
    refuse("right_factor", Options.right_factor, " is no gems_right_factor");
  if (!(Options.tolerance >= 0 && Options.tolerance < 1))
    refuse("tolerance", Options.tolerance, " is not at least 0 and below 1");
  if (Options.max_sweeps < 0 || Options.max_sweeps > INT32_MAX)
    refuse("max_sweeps", Options.max_sweeps, " is outside 0 to ", INT32_MAX);
}

static void checkLayouts(const SvdLayouts &Layouts, bool WantsV) {
  const gems_layout &A = checkLayout("a", Layouts.A);
  if (!isFloating(A.dtype))
    refuse("a", "an SVD needs a floating-point or complex type, not ",
           gems_dtype_name(A.dtype));
  if (A.rank < 2)
    refuse("a", "an SVD needs at least 2 dimensions, not ", A.rank);
  int64_t M = A.sizes[A.rank - 2], N = A.sizes[A.rank - 1], K = std::min(M, N);

  using Sizes = std::vector<int64_t>;
  auto Check = [&](const char *Name, const gems_layout *Layout, int32_t Type,
                   Sizes Thin, Sizes Full) {
    checkLayout(Name, Layout);
    for (Sizes *Shape : {&Thin, &Full})
      Shape->insert(Shape->begin(), A.sizes, A.sizes + A.rank - 2);
    Sizes Given = sizesOf(*Layout);
    if (Layout->dtype != Type || (Given != Thin && Given != Full))
      refuse(Name, "is ", describe(*Layout), ", but a of ", describe(A),
             " needs ", gems_dtype_name(Type), describe(Thin),
             Thin == Full ? "" : " or " + describe(Full));
  };
  if (Layouts.U)
    Check("u", Layouts.U, A.dtype, {M, K}, {M, M});
  Check("s", Layouts.S, gems_real_dtype(A.dtype), {K}, {K});
  if (Layouts.V)
    Check("v", Layouts.V, A.dtype, WantsV ? Sizes{N, K} : Sizes{K, N}, {N, N});
  if (Layouts.Info)
    Check("info", Layouts.Info, GEMS_I32, {}, {});
}

static Argument realConstant(double Value) {
  int64_t Bits = 0;
  std::memcpy(&Bits, &Value, sizeof Bits);
  return Argument::constant(GEMS_F64, Bits);
}

Plan planSvd(const std::shared_ptr<Context> &Owner, const SvdLayouts &Layouts,
             const gems_svd_options &Options) {
  checkOptions(Options);
  bool WantsV = Options.right_factor == GEMS_RIGHT_V;
  checkLayouts(Layouts, WantsV);
  int BatchRank = Layouts.A->rank - 2;

  Planner Builder(Owner, PlanKind::Svd, "svd of " + describe(*Layouts.A),
                  Options.stream);
  if (BatchRank > 0)
    Builder.allowSmallerBatch(Layouts.A->sizes[0]);
  Argument A = Builder.addOperand("a", Layouts.A, /*Written=*/false);
  Argument U = Builder.addOperand("u", Layouts.U, /*Written=*/true);
  Argument S = Builder.addOperand("s", Layouts.S, /*Written=*/true);
  Argument Vh = Builder.addOperand("v", Layouts.V, /*Written=*/true);
  Argument Info = Builder.addOperand("info", Layouts.Info, /*Written=*/true);
  auto HasElements = [](const gems_layout *Layout) {
    return Layout && elementCount(*Layout) > 0;
  };
  if (!HasElements(Layouts.U) && !HasElements(Layouts.S) &&
      !HasElements(Layouts.V) && !HasElements(Layouts.Info))
    return Builder.finish();

  // A factor that is left out has no vectors.
  auto WithoutVectors = [&](int Across) {
    Argument Factor{
        {A.Layout.dtype, A.Layout.rank, {}, {}}, FromNowhere, 0, A.BatchDim};
    std::copy_n(A.Layout.sizes, A.Layout.rank, Factor.Layout.sizes);
    Factor.Layout.sizes[Across] = 0;
    return Factor;
  };
  int Rows = BatchRank, Columns = BatchRank + 1;
  if (!Layouts.U)
    U = WithoutVectors(Columns);
  if (!Layouts.V) {
    Vh = WithoutVectors(Rows);
  } else if (WantsV) {
    std::swap(Vh.Layout.sizes[Rows], Vh.Layout.sizes[Columns]);
    std::swap(Vh.Layout.strides[Rows], Vh.Layout.strides[Columns]);
  }
  if (!Layouts.Info)
    Info = Argument::absent(GEMS_I32, 1);

  // conj(A) = conj(U) S conj(V^H), and V is conj(V^H) transposed.
  bool Conjugate = Options.conjugate_input != 0;
  Argument ConjugateU = Argument::constant(GEMS_BOOL, Conjugate);
  Argument ConjugateVh = Argument::constant(GEMS_BOOL, Conjugate != WantsV);
  Argument Tolerance = realConstant(Options.tolerance);
  Argument MaxSweeps = Argument::constant(GEMS_I32, Options.max_sweeps);
  addOverMatrices(Builder,
                  Layouts.U || Layouts.V
                      ? Call{"svd",
                             {A, U, S, Vh, Info, ConjugateU, ConjugateVh,
                              Tolerance, MaxSweeps}}
                      : Call{"svdvals", {A, S, Info, Tolerance, MaxSweeps}},
                  BatchRank, /*EntryBatchRank=*/1, Options.entry);
  return Builder.finish();
}

} // namespace gems::runtime
