#include "lowering/Explain.h"

#include "gems/module.h"
#include "passes/Interfaces.h"
#include "passes/Passes.h"
#include "passes/emit/Memory.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

using namespace mlir;
using namespace gems;

/// Those of an H100, in the order of Limit.
constexpr int64_t deviceLimits[] = {132, mostSharedBytes, 90, 1};

static unsigned getLine(Location location) {
  auto place = location->findInstanceOf<FileLineColLoc>();
  return place ? place.getLine() : 0;
}

static std::string describeOps(func::FuncOp entry, StringRef table) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  auto rules = entry->getAttrOfType<ArrayAttr>(rulesName);
  size_t number = 0;
  const StringRef source = table.empty() ? "the built-in table" : table;
  entry.walk([&](TunedOp op) {
    if (!rules || number >= rules.size())
      return;
    const Attribute rule = rules[number++], strategy = getStrategy(op);
    stream << "  " << op->getName() << ", line " << getLine(op->getLoc())
           << "\n    class:    " << Attribute(getShapeClass(op)) << "\n";
    if (auto open = dyn_cast<FirstOfAttr>(strategy)) {
      for (const ChoiceAttr choice : open.getChoices())
        stream << "    rule \"" << choice.getLabel()
               << "\": " << Attribute(choice.getShapes()) << " -> "
               << choice.getStrategy() << "\n";
      stream << "    why:      each call takes the first that fits, in "
             << source << "\n";
      return;
    }
    stream << "    strategy: " << strategy << "\n    why:      ";
    if (cast<StringAttr>(rule) == "forced")
      stream << "the op's own strategy attribute\n";
    else
      stream << "rule " << rule << " covers this type and class, in " << source
             << "\n";
  });
  return text;
}

/// Folds the host code for dense, aligned, row-major arguments.
static void specialize(func::FuncOp entry) {
  entry.walk([](Operation *op) {
    const Emitter emitter(op);
    const Value known =
        TypeSwitch<Operation *, Value>(op)
            .Case([](StrideOp stride) {
              Value count = i64(1);
              const Value array = stride.getArray();
              for (const int64_t dim :
                   llvm::seq<int64_t>(stride.getDim() + 1,
                                      stride.getArray().getType().getRank()))
                count = count * getSize(array, dim);
              return count;
            })
            .Case([](DeviceLimitOp limit) {
              return i64(deviceLimits[llvm::to_underlying(limit.getLimit())]);
            })
            .Case([](LLVM::PtrToIntOp) { return i64(0); })
            .Default(Value());
    if (known)
      op->getResult(0).replaceAllUsesWith(known);
  });
  (void)applyPatternsGreedily(entry, RewritePatternSet(entry.getContext()));
}

namespace {
/// None if it follows from dynamic sizes.
using Figure = std::optional<int64_t>;

Figure larger(Figure a, Figure b) {
  return a && b ? Figure(std::max(*a, *b)) : std::nullopt;
}

/// The launches of one kernel, and the most that any of them takes.
struct Launches {
  DenseSet<gpu::LaunchFuncOp> sites;
  Figure count = 0, blocks = 0, threads = 0, sharedBytes = 0;
};

/// Runs an entry's host code as far as its values are known.
class Trace {
public:
  explicit Trace(func::FuncOp entry) { follow(entry.getBody(), true, 0); }

  bool refuses = false, mayRefuse = false;
  Figure workspaceBytes = 0;
  llvm::MapVector<StringAttr, Launches> kernels;

private:
  Figure get(Value value) const {
    auto number = dyn_cast_if_present<IntegerAttr>(known.lookup(value));
    return number ? Figure(number.getValue().getSExtValue()) : std::nullopt;
  }

  void evaluate(Operation &op) {
    SmallVector<OpFoldResult> results;
    auto lookup = [&](Value value) { return known.lookup(value); };
    if (isa<OpaqueOp>(op))
      results.push_back(op.getOperand(0));
    else if (op.getNumRegions() == 0)
      (void)op.fold(llvm::map_to_vector(op.getOperands(), lookup), results);
    results.resize(op.getNumResults());
    for (auto [value, result] : llvm::zip_equal(op.getResults(), results)) {
      const auto other = dyn_cast_if_present<Value>(result);
      const Attribute found =
          other ? lookup(other) : dyn_cast_if_present<Attribute>(result);
      known[value] = found;
    }
  }

  void record(gpu::LaunchFuncOp op, bool once) {
    Launches &all = kernels[op.getKernelModuleName()];
    all.sites.insert(op);
    const Value shared = op.getDynamicSharedMemorySize();
    all.count = once && all.count ? Figure(*all.count + 1) : std::nullopt;
    all.blocks = larger(all.blocks, get(op.getGridSizeX()));
    all.threads = larger(all.threads, get(op.getBlockSizeX()));
    all.sharedBytes = larger(all.sharedBytes, shared ? get(shared) : 0);
  }

  void follow(scf::ForOp loop, bool once, Figure reserved) {
    constexpr int64_t mostRounds = 4096;
    const Figure from = get(loop.getLowerBound()), step = get(loop.getStep());
    const Figure to = get(loop.getUpperBound());
    const Value index = loop.getInductionVar();
    known.erase(index);
    if (!from || !to || !(step > 0) || (*to - *from) / *step > mostRounds)
      return follow(loop.getRegion(), false, reserved);
    for (int64_t next = *from; next < *to; next += *step) {
      known[index] = IntegerAttr::get(index.getType(), next);
      follow(loop.getRegion(), once, reserved);
    }
  }

  /// Follows each region that may run, up to one that surely does.
  void follow(FirstFitOp op, bool once, Figure reserved) {
    bool isOpen = false;
    for (auto [flag, region] :
         llvm::zip_equal(op.getPreferred(), op.getAlternatives())) {
      Trace trial = *this;
      trial.refuses = trial.mayRefuse = false;
      trial.follow(region, true, reserved);
      if (get(flag) == 0 || trial.refuses)
        continue;
      const bool isSure = get(flag) && !trial.mayRefuse;
      follow(region, once && isSure && !isOpen, reserved);
      if (isSure)
        return;
      isOpen = true;
    }
    refuses |= once && !isOpen;
  }

  /// With `once`, the region surely runs, and once. What it reserves is free
  /// again after it.
  void follow(Region &region, bool once, Figure reserved) {
    for (Operation &any : region.getOps())
      TypeSwitch<Operation *>(&any)
          .Case([&](PhaseOp op) { follow(op.getRegion(), once, reserved); })
          .Case([&](InvokeOp op) {
            Block *callee = op.getCallee();
            for (auto [parameter, argument] :
                 llvm::zip_equal(callee->getArguments(), op.getArguments())) {
              const Attribute value = known.lookup(argument);
              known[parameter] = value;
            }
            follow(*callee->getParent(), once, reserved);
          })
          .Case<scf::ForOp, FirstFitOp>(
              [&](auto op) { follow(op, once, reserved); })
          .Case([&](scf::IfOp op) {
            const Figure condition = get(op.getCondition());
            if (condition != 0)
              follow(op.getThenRegion(), once && condition, reserved);
            if (condition.value_or(0) == 0)
              follow(op.getElseRegion(), once && condition, reserved);
          })
          .Case([&](RequireOp op) {
            refuses |= once && get(op.getCondition()) == 0;
            mayRefuse |= !get(op.getCondition());
          })
          .Case([&](WorkspaceOp op) {
            const Figure bytes = get(op.getBytes());
            if (once && reserved && bytes)
              *reserved += static_cast<int64_t>(
                  llvm::alignTo(*bytes, GEMS_WORKSPACE_ALIGNMENT));
            else
              reserved.reset();
            workspaceBytes = larger(workspaceBytes, reserved);
          })
          .Case([&](gpu::LaunchFuncOp op) { record(op, once); })
          .Default([&](Operation *op) { evaluate(*op); });
  }

  DenseMap<Value, Attribute> known;
};
} // namespace

static std::string show(Figure figure) {
  return figure ? std::to_string(*figure) : "?";
}

/// The lines of the ops that the kernel of `launch` computes. `owners` gives
/// the line of the array op that a location is part of.
static std::set<unsigned> getLines(gpu::LaunchFuncOp launch,
                                   const DenseMap<Location, unsigned> &owners) {
  std::set<unsigned> lines;
  SymbolTable::lookupNearestSymbolFrom(launch, launch.getKernel())
      ->walk([&](Operation *op) {
        if (!op->hasTrait<OpTrait::ConstantLike>())
          if (const unsigned line = owners.lookup(op->getLoc()))
            lines.insert(line);
      });
  // A kernel that several ops share has the locations of the first.
  const unsigned own = owners.lookup(launch.getLoc());
  return own && !lines.count(own) ? std::set{own} : lines;
}

static void printLaunches(const Trace &trace,
                          const DenseMap<Location, unsigned> &owners,
                          raw_ostream &stream) {
  for (const auto &[name, launches] : trace.kernels) {
    std::set<unsigned> lines;
    for (const gpu::LaunchFuncOp site : launches.sites)
      lines.merge(getLines(site, owners));
    stream << "  kernel " << name.getValue()
           << (lines.empty()       ? ", a copy"
               : lines.size() == 1 ? ", line "
                                   : ", lines ");
    llvm::interleaveComma(lines, stream);
    stream << "\n    ";
    if (launches.count != 1)
      stream << show(launches.count) << " launches, up to ";
    stream << show(launches.blocks) << " blocks of " << show(launches.threads)
           << " threads, " << show(launches.sharedBytes)
           << " bytes of shared memory\n";
  }
  stream << "  workspace: " << show(trace.workspaceBytes) << " bytes\n";
}

LogicalResult gems::explain(ModuleOp source, const std::string &table,
                            raw_ostream &stream) {
  DenseMap<Location, unsigned> owners;
  for (func::FuncOp function : source.getOps<func::FuncOp>())
    for (Operation &op : function.getOps())
      if (isa<DestinationStyleOpInterface>(op) ||
          llvm::any_of(op.getResultTypes(), llvm::IsaPred<ShapedType>))
        op.walk([&](Operation *part) {
          if (!isa<UnknownLoc>(part->getLoc()))
            owners[part->getLoc()] = getLine(op.getLoc());
        });

  OwningOpRef<ModuleOp> module = source.clone();
  auto run = [&](auto build) {
    PassManager passes(source.getContext());
    build(passes, table);
    return passes.run(*module);
  };
  if (failed(run(buildSelectionPipeline)))
    return failure();
  llvm::StringMap<std::string> ops;
  for (func::FuncOp entry : module->getOps<func::FuncOp>())
    ops[entry.getName()] = describeOps(entry, table);
  if (failed(run(buildGpuPipeline)))
    return failure();

  stream << "A call takes the first entry of its function that accepts it.\n"
            "The figures are for dense arrays on an H100; ? follows from "
            "dynamic sizes.\n";
  for (func::FuncOp entry : module->getOps<func::FuncOp>()) {
    specialize(entry);
    const Trace trace(entry);
    auto marks = entry->getAttrOfType<DictionaryAttr>(entryName);
    stream << "\nentry " << entry.getName() << " of " << marks.get("name")
           << (trace.refuses ? ", not for dense arrays of these sizes\n" : "\n")
           << ops[entry.getName()];
    printLaunches(trace, owners, stream);
  }
  return success();
}
