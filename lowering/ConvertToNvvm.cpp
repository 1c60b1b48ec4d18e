#include "lowering/GroupMma.h"
#include "lowering/Lowering.h"
#include "passes/emit/Launch.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Transforms/DialectConversion.h"

namespace gems {
#define GEN_PASS_DEF_CONVERTTONVVM
#include "gems/Lowering.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

/// An external array of no size is dynamic shared memory.
static void lowerSharedMemory(gpu::GPUModuleOp module) {
  LLVM::GlobalOp shared;
  module.walk([&](SharedMemoryOp op) {
    if (!shared) {
      const Emitter atTop(&module.getBody()->front());
      shared = make<LLVM::GlobalOp>(
          LLVM::LLVMArrayType::get(intType(8), 0), /*isConstant=*/false,
          LLVM::Linkage::External, sharedMemoryName, Attribute(),
          /*alignment=*/128,
          static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
    }
    const Emitter emitter(op);
    op->replaceAllUsesWith(make<LLVM::AddressOfOp>(shared));
    op.erase();
  });
}

static void lowerRsqrt(RsqrtOp op) {
  const Emitter emitter(op);
  const StringRef name = op.getType().isF32() ? "llvm.nvvm.rsqrt.approx.ftz.f"
                                              : "llvm.nvvm.rsqrt.approx.ftz.d";
  op->replaceAllUsesWith(make<LLVM::CallIntrinsicOp>(
      op.getType(), builder().getStringAttr(name), op->getOperands()));
  op.erase();
}

/// LLVM has no intrinsic for it. Among the other patterns, MLIR's would change
/// their order, and let calls to libdevice win.
static LogicalResult spellOutGroupMma(gpu::GPUModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateNVVMToLLVMConversionPatterns(patterns);
  ConversionTarget target(*module.getContext());
  target.addIllegalOp<NVVM::WgmmaMmaAsyncOp>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  return applyPartialConversion(module, target, std::move(patterns));
}

static void lowerLaunchBounds(LLVM::LLVMFuncOp kernel) {
  Builder b(kernel);
  if (auto threads =
          dyn_cast_or_null<IntegerAttr>(kernel->removeAttr(maxThreadsName)))
    kernel->setAttr(
        NVVM::NVVMDialect::getMaxntidAttrName(),
        b.getDenseI32ArrayAttr({static_cast<int32_t>(threads.getInt())}));
  if (const Attribute blocks = kernel->removeAttr(residentBlocksName))
    kernel->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), blocks);
}

namespace {
struct ConvertToNvvm : gems::impl::ConvertToNvvmBase<ConvertToNvvm> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<cf::ControlFlowDialect, LLVM::LLVMDialect,
                    NVVM::NVVMDialect, ub::UBDialect>();
  }

  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    lowerSharedMemory(module);
    module.walk(lowerRsqrt);
    lowerGroupMma(module);

    LLVMTypeConverter types(&getContext());
    configureGpuToNVVMTypeConverter(types);
    RewritePatternSet patterns(&getContext());
    populateGpuToNVVMConversionPatterns(types, patterns);
    // LLVM's own intrinsics must win over the calls to libdevice.
    populateMathToLLVMConversionPatterns(types, patterns, true, /*benefit=*/10);
    arith::populateArithToLLVMConversionPatterns(types, patterns);
    populateComplexToLLVMConversionPatterns(types, patterns);
    vector::populateVectorBroadcastLoweringPatterns(patterns);
    vector::populateVectorFromElementsUnrollPatterns(patterns);
    populateVectorToLLVMConversionPatterns(types, patterns);
    ub::populateUBToLLVMConversionPatterns(types, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);

    RewritePatternSet flattening(&getContext());
    populateSCFToControlFlowConversionPatterns(flattening);
    ConversionTarget flat(getContext());
    flat.addIllegalDialect<scf::SCFDialect>();
    flat.markUnknownOpDynamicallyLegal([](Operation *) { return true; });

    ConversionTarget target(getContext());
    target.addLegalDialect<LLVM::LLVMDialect, NVVM::NVVMDialect>();
    target.addLegalOp<gpu::GPUModuleOp>();
    if (failed(applyPartialConversion(module, flat, std::move(flattening))) ||
        failed(applyFullConversion(module, target, std::move(patterns))) ||
        failed(spellOutGroupMma(module)))
      return signalPassFailure();
    for (const auto kernel : module.getOps<LLVM::LLVMFuncOp>())
      lowerLaunchBounds(kernel);
  }
};
} // namespace
