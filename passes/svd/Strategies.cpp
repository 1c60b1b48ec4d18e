// What the SVD's strategies tell the generic passes and the tuner.
#include "dialect/Elements.h"
#include "passes/Interfaces.h"
#include "passes/emit/Launch.h"
#include "passes/svd/Stages.h"
#include "passes/svd/Svd.h"
#include "passes/svd/block/BlockPlan.h"
#include "passes/svd/qr/QrLayout.h"

using namespace mlir;
using namespace gems;

TallSvd::TallSvd(SvdOp op)
    : a(Array::of(op.getInput())), values(Array::of(op.getS())),
      info(Array::of(op.getInfo())), batch(a.sizes[0]), m(a.sizes[1]),
      n(a.sizes[2]), tolerance(op.getTolerance()), shapes(getShapeClass(op)) {
  if (!op.hasVectors())
    return;
  auto given = [](Value flag) { return flag ? flag : i1(false); };
  factors = {{Array::of(op.getU()), given(op.getConjugateU())},
             {Array::of(op.getVh()).transpose(), given(op.getConjugateVh())}};
}

/// The most that a matrix of the class has, up to more than any memory holds.
static int64_t getMostColumns(ShapeClassAttr shapes) {
  return std::min({shapes.lookup("columns").high, shapes.lookup("rows").high,
                   int64_t{1} << 30});
}

namespace {

/// What proposals are for: the least of a workload.
struct Matrix {
  // The upper limits lie past any memory, and keep products in range.
  explicit Matrix(const Workload &workload)
      : rows(std::clamp<int64_t>(workload.shapes.lookup("rows").low, 1,
                                 int64_t{1} << 40)),
        columns(std::clamp<int64_t>(workload.shapes.lookup("columns").low, 1,
                                    1 << 20)),
        words(getByteSize(getComputeType(workload.element)) / 4),
        hasVectors(workload.shapes.lookup("vectors").high > 0),
        isWide(workload.element == getWideType(workload.element)) {}

  int64_t rows, columns;
  /// The registers of an element.
  int64_t words;
  bool hasVectors;
  /// Whether its parts are f64.
  bool isWide;
};

template <typename Model, typename Attr>
struct SvdStrategy : Strategy::ExternalModel<Model, Attr> {
  bool serves(Attribute, Operation *op) const { return isa<SvdOp>(op); }

  static Drafts propose(Operation *op, const Workload &workload) {
    return isa<SvdOp>(op) ? Model::proposeFor(Matrix(workload)) : Drafts();
  }
  static Drafts proposeFor(const Matrix &) { return {}; }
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

  Drafts getNeighbours(Attribute self, ShapeClassAttr shapes) const {
    const auto present = cast<RegisterJacobiAttr>(self);
    const bool isThread = present.getScope() == Scope::Thread;
    SmallVector<int64_t> counts =
        getDoubleAndHalf(present.getWarps(), mostWarpsInBlock);
    if (isThread && present.getWarps() == 1)
      counts.push_back(4);
    Drafts drafts;
    for (const int64_t warps : counts)
      drafts.push_back(
          withWarps(present, warps)
              .with("min_warps",
                    std::min<int64_t>(present.getMinWarps(), warps)));
    if (isThread)
      return drafts;

    const int64_t columns = getMostColumns(shapes);
    auto addIfUseful = [&](int64_t held, int64_t lanes) {
      if (held < 2 || held > std::min<int64_t>(8, columns + 1) || lanes < 1 ||
          llvm::divideCeilSigned(columns, held) * lanes > warpSize)
        return false;
      drafts.push_back(
          Draft(self).with("columns", held).with("row_lanes", lanes));
      return true;
    };
    const int64_t held = present.getColumns(), lanes = present.getRowLanes();
    if (lanes == 0) {
      for (const int64_t given : {2, 4, 8, 16})
        addIfUseful(held, given);
      return drafts;
    }
    addIfUseful(held, 2 * lanes);
    addIfUseful(held, lanes / 2);
    // More row lanes make up for more columns in a lane, and fewer for fewer.
    if (!addIfUseful(held + 2, 2 * lanes))
      addIfUseful(held + 2, lanes);
    if (!addIfUseful(held - 2, lanes / 2))
      addIfUseful(held - 2, lanes);
    return drafts;
  }

  static Drafts proposeFor(const Matrix &a) {
    constexpr int64_t mostRegisters = 200;
    const Draft plain = Draft::of<RegisterJacobiAttr>();
    Drafts drafts;
    if (a.rows * a.columns <= 32)
      for (const int64_t warps : {1, 2, 4})
        drafts.push_back(plain.with("scope", "thread").with("warps", warps));
    for (const int64_t held : {2, 4, 6}) {
      const int64_t across = llvm::divideCeilSigned(a.columns, held);
      if (across > warpSize || held > a.columns + 1)
        continue;
      // Each thread should have a few rows, and no more than its registers.
      auto addIfUseful = [&](StringRef scope, int64_t lanes, int64_t warps) {
        const int64_t threads = lanes * warps;
        const int64_t height =
            llvm::divideCeilSigned(a.rows, threads) +
            (a.hasVectors ? llvm::divideCeilSigned(a.columns, threads) : 0);
        if (a.rows >= 2 * threads && held * a.words * height <= mostRegisters)
          drafts.push_back(plain.with("scope", scope)
                               .with("columns", held)
                               .with("row_lanes", lanes)
                               .with("warps", warps));
      };
      const int64_t mostLanes =
          llvm::bit_floor(static_cast<unsigned>(warpSize / across));
      for (int64_t lanes = 1; lanes <= mostLanes; lanes *= 2)
        addIfUseful("lanes", lanes, 1);
      for (const int64_t warps : {2, 4, 8, 16})
        addIfUseful("block", mostLanes, warps);
    }
    return drafts;
  }
};

struct QrJacobi : SvdStrategy<QrJacobi, QrJacobiAttr> {
  FailureOr<Fit> checkFit(Attribute self, const Workload &workload,
                          Diagnose diagnose) const {
    const FailureOr<QrLayout> layout = QrLayout::get(
        cast<QrJacobiAttr>(self), workload.shapes, workload.element, diagnose);
    if (failed(layout))
      return failure();
    return layout->rows.low > layout->getMostRows() ? Fit::None
           : layout->holdsAll()                     ? Fit::All
                                                    : Fit::Some;
  }

  LogicalResult distribute(Attribute self, Operation *op) const {
    return distributeAfterQr(cast<EachMatrixOp>(op), cast<QrJacobiAttr>(self));
  }

  Drafts getNeighbours(Attribute self, ShapeClassAttr) const {
    constexpr int64_t mostRegisters = 128;
    const auto present = cast<QrJacobiAttr>(self);
    const Draft same(self);
    Drafts drafts{same.with("split", present.getSplit() ? "false" : "true"),
                  same.with("columns", present.getColumns() ? 0 : 4)};
    auto vary = [&](StringRef parameter, int64_t value, int64_t most) {
      for (const int64_t other : getDoubleAndHalf(value, most))
        drafts.push_back(same.with(parameter, other));
    };
    vary("registers", present.getRegisters(), mostRegisters);
    vary("tile_registers", present.getTileRegisters(), mostRegisters);
    vary("warps", present.getWarps(), mostWarpsInBlock / 2);
    return drafts;
  }

  static Drafts proposeFor(const Matrix &a) {
    constexpr int64_t mostColumns = 32, mostRows = 4096, leastElements = 25;
    if (a.columns > mostColumns || a.rows > mostRows ||
        a.rows * a.columns < leastElements)
      return {};
    Drafts drafts;
    for (const StringRef split : {"false", "true"})
      for (const int64_t registers : {16, 64})
        drafts.push_back(Draft::of<QrJacobiAttr>()
                             .with("registers", registers)
                             .with("split", split));
    return drafts;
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

  Drafts getNeighbours(Attribute self, ShapeClassAttr) const {
    Drafts drafts;
    for (const int64_t warps : getDoubleAndHalf(
             cast<StreamedJacobiAttr>(self).getWarps(), mostWarpsInBlock))
      drafts.push_back(Draft(self).with("warps", warps));
    return drafts;
  }

  static Drafts proposeFor(const Matrix &a) {
    if (a.columns > 4 || a.rows <= 1024)
      return {};
    const Draft blocks =
        Draft::of<StreamedJacobiAttr>().with("pair_scope", "block");
    return {blocks.with("warps", 8), blocks.with("warps", 32)};
  }
};

struct Bidiagonal : StagedSvd<Bidiagonal, BidiagonalAttr> {
  FailureOr<Fit> checkFit(Attribute, const Workload &workload, Diagnose) const {
    return workload.shapes.lookup("columns").low > 0 ? Fit::All : Fit::Some;
  }

  // Each is many kernels to compile, so most parameters step only one way.
  Drafts getNeighbours(Attribute self, ShapeClassAttr) const {
    const auto present = cast<BidiagonalAttr>(self);
    const Draft same(self);
    const int64_t loads = present.getLoads(), direct = present.getDirectBytes();
    Drafts drafts{same.with("warps", present.getWarps() == 16 ? 8 : 16),
                  same.with("loads", loads > 8 ? 8 : 16)};
    for (const int64_t bytes :
         getDoubleAndHalf(present.getBlockBytes(), 1 << 30))
      drafts.push_back(same.with("block_bytes", bytes));
    drafts.push_back(same.with(
        "direct_bytes", direct > 0 && direct <= 32768 ? 2 * direct : 32768));
    drafts.push_back(same.with("panel", present.getPanel() == 128 ? 256 : 128));
    return drafts;
  }

  // For the same reason, one parameter varies at a time.
  static Drafts proposeFor(const Matrix &a) {
    if (a.columns <= 32 || a.rows >= 16 * a.columns)
      return {};
    const Draft plain = Draft::of<BidiagonalAttr>();
    Drafts drafts{plain};
    auto vary = [&](StringRef parameter, int64_t less, int64_t more) {
      drafts.push_back(plain.with(parameter, less));
      drafts.push_back(plain.with(parameter, more));
    };
    vary("warps", 4, 16);
    vary("loads", 4, 16);
    vary("block_bytes", 8192, 32768);
    if (a.hasVectors)
      vary("panel", 128, 512);
    return drafts;
  }
};

struct BlockBidiagonal : StagedSvd<BlockBidiagonal, BlockBidiagonalAttr> {
  FailureOr<Fit> checkFit(Attribute, const Workload &workload, Diagnose) const {
    return workload.shapes.lookup("columns").low > BlockPlan::mostColumns
               ? Fit::None
               : Fit::Some;
  }

  Drafts getNeighbours(Attribute self, ShapeClassAttr) const {
    const auto present = cast<BlockBidiagonalAttr>(self);
    Drafts drafts;
    for (const int64_t warps : getDoubleAndHalf(
             present.getWarps(), EachBlockOp::mostThreads / warpSize))
      drafts.push_back(Draft(self).with("warps", warps));
    if (present.getTriangle())
      return drafts;
    for (const int64_t blocks :
         getDoubleAndHalf(present.getCluster(), mostClusterBlocks))
      drafts.push_back(Draft(self).with("cluster", blocks));
    return drafts;
  }

  static Drafts proposeFor(const Matrix &a) {
    constexpr int64_t mostRows = 4096;
    if (a.columns <= 32 || a.columns > BlockPlan::mostColumns ||
        a.rows > mostRows)
      return {};
    const Draft plain = Draft::of<BlockBidiagonalAttr>();
    Drafts drafts{plain, plain.with("cluster", 1)};
    if (a.rows >= 2 * a.columns)
      drafts.push_back(plain.with("triangle", "true"));
    return drafts;
  }
};

struct Subspace : StagedSvd<Subspace, SubspaceAttr> {
  /// No rule may choose it, since it gives `tolerance` another meaning.
  bool serves(Attribute, Operation *) const { return false; }

  bool hasSlowForm(Attribute, Type element) const {
    return element != getWideType(element);
  }

  FailureOr<Fit> checkFit(Attribute, const Workload &, Diagnose) const {
    return Fit::Some;
  }
};

/// Reduces a tall matrix to a square one, whose type `Model` gives.
template <typename Model, typename Attr>
struct ReducingSvd : StagedSvd<Model, Attr> {
  FailureOr<Fit> checkFit(Attribute self, const Workload &workload,
                          Diagnose diagnose) const {
    const auto tall = cast<Attr>(self);
    const ShapeClassAttr shapes = workload.shapes;
    const Type square = Model::getSquareType(workload);
    if (!square)
      return diagnose() << "it needs a type narrower than f64";
    if (shapes.lookup("rows").high / tall.getAspect() <
        shapes.lookup("columns").low)
      return Fit::None;
    const Workload squares{square, getGramClass(shapes), workload.target};
    if (failed(cast<Strategy>(tall.getInner()).checkFit(squares, diagnose)))
      return failure();
    return Fit::Some;
  }

  Drafts getNeighbours(Attribute self, ShapeClassAttr shapes) const {
    const Draft same(self);
    const int64_t tile = getMostColumns(shapes) <= 64 ? 32 : 64;
    Drafts drafts;
    if constexpr (!std::is_same_v<Attr, NarrowAttr>)
      drafts = {same.with("tile", 0), same.with("tile", tile),
                same.with("tile", 2 * tile)};
    const Drafts solvers = cast<Strategy>(cast<Attr>(self).getInner())
                               .getNeighbours(getGramClass(shapes));
    for (const Draft &inner : ArrayRef(solvers).take_front(2))
      drafts.push_back(same.with("inner", inner));
    return drafts;
  }
};

struct CholeskyQr : ReducingSvd<CholeskyQr, CholeskyQrAttr> {
  static Type getSquareType(const Workload &workload) {
    const Type element = workload.element;
    return element == getWideType(element) ? Type() : getComputeType(element);
  }

  static Drafts proposeFor(const Matrix &a) {
    constexpr int64_t aspect = 2;
    if (a.isWide || a.columns <= 32 || a.rows < aspect * a.columns)
      return {};
    return {Draft::of<CholeskyQrAttr>()
                .with("inner", Draft::of<BidiagonalAttr>())
                .with("aspect", aspect)};
  }
};

struct Gram : ReducingSvd<Gram, GramAttr> {
  static Type getSquareType(const Workload &workload) {
    return workload.target.getF64() == Rate::Slow
               ? getComputeType(workload.element)
               : getWideType(workload.element);
  }

  static Drafts proposeFor(const Matrix &a) {
    constexpr int64_t aspect = 4;
    if (!a.isWide || a.columns <= MapRowsOp::mostWidth ||
        a.rows < aspect * a.columns)
      return {};
    const Draft plain = Draft::of<GramAttr>()
                            .with("inner", Draft::of<BidiagonalAttr>())
                            .with("aspect", aspect);
    return {plain, plain.with("tile", 32), plain.with("tile", 64)};
  }
};

struct Narrow : ReducingSvd<Narrow, NarrowAttr> {
  static Type getSquareType(const Workload &workload) {
    return getComputeType(workload.element);
  }

  FailureOr<Fit> checkFit(Attribute self, const Workload &workload,
                          Diagnose diagnose) const {
    if (getMostColumns(workload.shapes) > MapRowsOp::mostWidth)
      return diagnose() << "it needs a class of at most "
                        << MapRowsOp::mostWidth << " columns";
    return ReducingSvd::checkFit(self, workload, diagnose);
  }

  static Drafts proposeFor(const Matrix &a) {
    if (a.columns > MapRowsOp::mostWidth || a.rows <= 128)
      return {};
    const Draft solver = Draft::of<RegisterJacobiAttr>().with("row_lanes", 2);
    const Draft plain = Draft::of<NarrowAttr>();
    return {
        plain.with("inner", solver.with("scope", "lanes")),
        plain.with("inner", solver.with("scope", "block").with("warps", 4))};
  }
};

} // namespace

void gems::attachSvdStrategies(MLIRContext &context) {
  RegisterJacobiAttr::attachInterface<RegisterJacobi>(context);
  QrJacobiAttr::attachInterface<QrJacobi>(context);
  StreamedJacobiAttr::attachInterface<StreamedJacobi>(context);
  BidiagonalAttr::attachInterface<Bidiagonal>(context);
  BlockBidiagonalAttr::attachInterface<BlockBidiagonal>(context);
  CholeskyQrAttr::attachInterface<CholeskyQr>(context);
  GramAttr::attachInterface<Gram>(context);
  NarrowAttr::attachInterface<Narrow>(context);
  SubspaceAttr::attachInterface<Subspace>(context);
}
