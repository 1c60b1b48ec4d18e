#include "lowering/Explain.h"

#include "gems/module.h"
#include "passes/Features.h"
#include "passes/Passes.h"
#include "passes/emit/Memory.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

using namespace mlir;
using namespace gems;

/// The figures are for an H100.
constexpr int64_t multiprocessors = 132;

static unsigned getLine(Location location) {
  auto place = location->findInstanceOf<FileLineColLoc>();
  return place ? place.getLine() : 0;
}

static std::string describeOps(func::FuncOp entry, StringRef table) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  auto rules = entry->getAttrOfType<ArrayAttr>(rulesName);
  size_t number = 0;
  entry.walk([&](Operation *op) {
    if (!isPublic(op) || !rules || number >= rules.size())
      return;
    const Attribute rule = rules[number++];
    stream << "  " << op->getName() << ", line " << getLine(op->getLoc())
           << "\n    class:    " << Attribute(getShapeClass(op))
           << "\n    strategy: " << op->getAttr(strategyName)
           << "\n    why:      ";
    if (cast<StringAttr>(rule) == "forced")
      stream << "the op's own strategy attribute\n";
    else
      stream << "rule " << rule << " covers this type and class, in "
             << (table.empty() ? "the built-in table" : table) << "\n";
  });
  return text;
}

/// Folds the host code for dense, aligned, row-major arguments.
static void specialize(func::FuncOp entry) {
  entry.walk([](Operation *op) {
    const Emitter emitter(op);
    const Value known = TypeSwitch<Operation *, Value>(op)
                            .Case([](StrideOp stride) {
                              Value count = i64(1);
                              const Value array = stride.getArray();
                              for (const int64_t dim : llvm::seq<int64_t>(
                                       stride.getDim() + 1,
                                       stride.getArray().getType().getRank()))
                                count = count * getSize(array, dim);
                              return count;
                            })
                            .Case([](DeviceLimitOp limit) {
                              return i64(limit.getLimit() == Limit::SharedBytes
                                             ? mostSharedBytes
                                             : multiprocessors);
                            })
                            .Case([](LLVM::PtrToIntOp) { return i64(0); })
                            .Default(Value());
    if (known)
      op->getResult(0).replaceAllUsesWith(known);
  });
  (void)applyPatternsGreedily(entry, RewritePatternSet(entry.getContext()));
}

static std::string show(Value size) {
  const std::optional<int64_t> known = size ? getConstant(size) : 0;
  return known ? std::to_string(*known) : "?";
}

static bool refusesDense(func::FuncOp entry) {
  return llvm::any_of(entry.getOps<RequireOp>(), [](RequireOp op) {
    return getConstant(op.getCondition()) == 0;
  });
}

/// `owners` gives the line of the array op that a location is part of.
static void printLaunches(func::FuncOp entry,
                          const DenseMap<Location, unsigned> &owners,
                          raw_ostream &stream) {
  entry.walk([&](gpu::LaunchFuncOp launch) {
    std::set<unsigned> lines;
    SymbolTable::lookupNearestSymbolFrom(launch, launch.getKernel())
        ->walk([&](Operation *op) {
          if (!op->hasTrait<OpTrait::ConstantLike>())
            if (const unsigned line = owners.lookup(op->getLoc()))
              lines.insert(line);
        });
    stream << "  kernel " << launch.getKernelModuleName().getValue()
           << (lines.empty()       ? ", a copy"
               : lines.size() == 1 ? ", line "
                                   : ", lines ");
    llvm::interleaveComma(lines, stream);
    stream << "\n    " << show(launch.getGridSizeX()) << " blocks of "
           << show(launch.getBlockSizeX()) << " threads, "
           << show(launch.getDynamicSharedMemorySize())
           << " bytes of shared memory\n";
  });
  const Emitter emitter(entry.front().getTerminator());
  Value bytes = i64(0);
  for (WorkspaceOp op : entry.getOps<WorkspaceOp>())
    bytes = bytes + roundUp(op.getBytes(), GEMS_WORKSPACE_ALIGNMENT);
  stream << "  workspace: " << show(bytes) << " bytes\n";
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
    auto marks = entry->getAttrOfType<DictionaryAttr>(entryName);
    stream << "\nentry " << entry.getName() << " of " << marks.get("name")
           << (refusesDense(entry) ? ", not for dense arrays\n" : "\n")
           << ops[entry.getName()];
    printLaunches(entry, owners, stream);
  }
  return success();
}
