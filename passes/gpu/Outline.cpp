#include "passes/Passes.h"
#include "passes/emit/Launch.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/GPU/Utils/GPUUtils.h"
#include "mlir/Transforms/RegionUtils.h"

#include <set>

namespace gems {
#define GEN_PASS_DEF_OUTLINE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

/// A kernel's name is a PTX identifier, whatever the function is called.
static std::string getKernelName(gpu::LaunchOp launch) {
  std::string name =
      ("gems_" + launch->getParentOfType<func::FuncOp>().getName()).str();
  if (auto role = launch->getAttrOfType<StringAttr>(roleName))
    name += "_" + role.str();
  std::replace_if(
      name.begin(), name.end(), [](char c) { return !llvm::isAlnum(c); }, '_');
  return name;
}

/// The targets that the kernel of `launch` has a text for, the newest first.
static ArrayAttr getTargets(gpu::LaunchOp launch) {
  const int oldest =
      getTarget(launch->getParentOfType<func::FuncOp>()).getArchitecture();
  std::set<int, std::greater<>> architectures{oldest};
  if (auto better = launch->getAttrOfType<ArrayAttr>(targetsName))
    for (const Attribute target : better)
      if (auto known = dyn_cast<TargetAttr>(target))
        architectures.insert(std::max(known.getArchitecture(), oldest));
  Builder b(launch);
  return b.getArrayAttr(
      llvm::map_to_vector(architectures, [&](int architecture) -> Attribute {
        return b.getAttr<TargetAttr>(architecture, Rate::Any);
      }));
}

/// MLIR's function for this goes through each constant's uses in all kernels.
static void sinkConstants(gpu::LaunchOp launch) {
  auto atStart = OpBuilder::atBlockBegin(&launch.getBody().front());
  DenseMap<Operation *, Value> copies;
  visitUsedValuesDefinedAbove(launch.getBody(), [&](OpOperand *use) {
    Operation *source = use->get().getDefiningOp();
    if (!source || !source->hasTrait<OpTrait::ConstantLike>())
      return;
    Value &copy = copies[source];
    if (!copy)
      copy = atStart.clone(*source)->getResult(0);
    use->set(copy);
  });
}

static WalkResult checkCluster(gpu::LaunchOp launch) {
  if (!launch->hasAttr(clusterName))
    return WalkResult::advance();
  auto blocks = launch->getAttrOfType<IntegerAttr>(clusterName);
  if (!blocks || blocks.getInt() < 1 || blocks.getInt() > mostClusterBlocks)
    return launch.emitOpError("needs clusters of 1 to ")
           << mostClusterBlocks << " blocks";
  if (!getTarget(launch->getParentOfType<func::FuncOp>()).hasClusters())
    return launch.emitOpError("has clusters, which its entry's target lacks");
  return WalkResult::advance();
}

/// Folding may have removed every place that invokes one.
static void dropUnusedRoutines(func::FuncOp entry) {
  DenseSet<Block *> used;
  entry.walk([&](InvokeOp op) { used.insert(op.getCallee()); });
  for (RoutineOp routine : llvm::to_vector(entry.getOps<RoutineOp>()))
    if (!used.contains(routine.getBody()))
      routine.erase();
}

namespace {
struct Outline : gems::impl::OutlineBase<Outline> {
  /// The kernels so far of each role. Those without one count as two roles, so
  /// that a kernel that is launched alone gets no wait.
  using Roles = DenseMap<Attribute, SmallVector<gpu::GPUFuncOp>>;

  /// Puts `kernel` into a module, unless an equal one of its role can serve.
  static gpu::GPUFuncOp place(gpu::GPUFuncOp kernel, gpu::LaunchOp launch,
                              bool isOneOfSeveral, SymbolTable &symbols,
                              Roles &roles) {
    const ArrayAttr targets = getTargets(launch);
    const Attribute role = launch->getAttr(roleName);
    SmallVector<gpu::GPUFuncOp> &placed =
        roles[role ? role : builder().getBoolAttr(isOneOfSeveral)];
    for (gpu::GPUFuncOp earlier : placed)
      if (earlier->getAttr(maxThreadsName) == kernel->getAttr(maxThreadsName) &&
          earlier->getAttr(residentBlocksName) ==
              kernel->getAttr(residentBlocksName) &&
          earlier->getParentOp()->getAttr(targetsName) == targets &&
          OperationEquivalence::isRegionEquivalentTo(
              &earlier.getBody(), &kernel.getBody(),
              OperationEquivalence::IgnoreLocations)) {
        kernel.erase();
        return earlier;
      }
    placed.push_back(kernel);
    // The driver compiles whole images, so a kernel shares its module with
    // none.
    OpBuilder detached(launch.getContext());
    auto module =
        gpu::GPUModuleOp::create(detached, launch.getLoc(), kernel.getName());
    module->setAttr(targetsName, targets);
    symbols.insert(module,
                   launch->getParentOfType<func::FuncOp>()->getIterator());
    module.getBody()->push_back(kernel);
    return kernel;
  }

  static void outline(gpu::LaunchOp launch, bool isOneOfSeveral,
                      SymbolTable &symbols, Roles &roles) {
    sinkConstants(launch);
    SmallVector<Value> operands;
    gpu::GPUFuncOp kernel =
        outlineKernelFunc(launch, getKernelName(launch), operands);
    // Outlining asks for these, which an older GPU could not tell.
    for (Operation &op : llvm::make_early_inc_range(kernel.front()))
      if (isa<gpu::ClusterIdOp, gpu::ClusterDimOp>(op) && op.use_empty())
        op.erase();
    // A grid may be empty, which no range of block numbers can say.
    kernel.removeKnownGridSizeAttr();
    for (const StringRef hint : {maxThreadsName, residentBlocksName})
      if (const Attribute value = launch->getAttr(hint))
        kernel->setAttr(hint, value);

    const Emitter emitter(launch);
    kernel = place(kernel, launch, isOneOfSeveral, symbols, roles);
    auto call =
        make<gpu::LaunchFuncOp>(kernel, launch.getGridSizeOperandValues(),
                                launch.getBlockSizeOperandValues(),
                                launch.getDynamicSharedMemorySize(), operands,
                                /*asyncToken=*/Type(), ValueRange(),
                                launch.getClusterSizeOperandValues());
    for (const StringRef name : {cooperativeName, clusterName})
      if (const Attribute value = launch->getAttr(name))
        call->setAttr(name, value);
    if (isOneOfSeveral && !launch->hasAttr(cooperativeName))
      for (Operation *op : {call.getOperation(), kernel->getParentOp()})
        op->setAttr(earlyName, builder().getUnitAttr());
    launch.erase();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module.walk(checkCluster).wasInterrupted())
      return signalPassFailure();
    SymbolTable symbols(module);
    Roles roles;
    for (func::FuncOp entry : llvm::to_vector(module.getOps<func::FuncOp>())) {
      dropUnusedRoutines(entry);
      SmallVector<gpu::LaunchOp> launches;
      entry.walk([&](gpu::LaunchOp launch) { launches.push_back(launch); });
      for (const gpu::LaunchOp launch : launches)
        outline(launch, launches.size() > 1, symbols, roles);
    }
    module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    UnitAttr::get(&getContext()));
  }
};
} // namespace
