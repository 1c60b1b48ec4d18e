#include "passes/Passes.h"
#include "passes/emit/Launch.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/GPU/Utils/GPUUtils.h"

namespace gems {
#define GEN_PASS_DEF_OUTLINE
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

/// A kernel's name is a PTX identifier, whatever the function is called.
static std::string getKernelName(func::FuncOp entry) {
  std::string name = ("gems_" + entry.getName()).str();
  std::replace_if(
      name.begin(), name.end(), [](char c) { return !llvm::isAlnum(c); }, '_');
  return name;
}

static void outline(gpu::LaunchOp launch, SymbolTable &symbols) {
  auto entry = launch->getParentOfType<func::FuncOp>();
  (void)sinkOperationsIntoLaunchOp(launch, [](Operation *op) {
    return op->hasTrait<OpTrait::ConstantLike>();
  });
  SmallVector<Value> operands;
  const std::string name = getKernelName(entry);
  gpu::GPUFuncOp kernel = outlineKernelFunc(launch, name, operands);
  // A grid may be empty, which no range of block numbers can say.
  kernel.removeKnownGridSizeAttr();
  for (const StringRef hint : {maxThreadsName, residentBlocksName})
    if (const Attribute value = launch->getAttr(hint))
      kernel->setAttr(hint, value);

  // The driver compiles whole images, so a kernel shares its module with none.
  OpBuilder detached(launch.getContext());
  auto module = gpu::GPUModuleOp::create(detached, launch.getLoc(), name);
  symbols.insert(module, entry->getIterator());
  module.getBody()->push_back(kernel);

  const Emitter emitter(launch);
  make<gpu::LaunchFuncOp>(kernel, launch.getGridSizeOperandValues(),
                          launch.getBlockSizeOperandValues(),
                          launch.getDynamicSharedMemorySize(), operands);
  launch.erase();
}

namespace {
struct Outline : gems::impl::OutlineBase<Outline> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    module.walk([&](gpu::LaunchOp launch) { outline(launch, symbols); });
    module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    UnitAttr::get(&getContext()));
  }
};
} // namespace
