#include "lowering/GroupMma.h"

#include "dialect/Gems.h"
#include "passes/emit/Memory.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace mlir;
using namespace gems;

/// A function with no body, whose calls stand for gems.has_group_mma.
constexpr StringLiteral questionName = "gems_has_group_mma";

/// The descriptor of an image, as the PTX manual lays it out.
static Value describe(Value image) {
  constexpr uint64_t eightRows = 512 / vectorBytes, swizzleOf64Bytes = 2;
  constexpr uint64_t layout =
      1 << 16 | eightRows << 32 | swizzleOf64Bytes << 62;
  return toI64(toI32(getAddress(image)) / vectorBytes & 0x3fff) | layout;
}

static Value lower(GroupMmaOp op) {
  const auto count = static_cast<int>(op.getType().getNumElements());
  const Type type = LLVM::LLVMStructType::getLiteral(
      op.getContext(), SmallVector<Type>(count, builder().getF32Type()));
  Value sums = make<LLVM::UndefOp>(type);
  if (op.getC())
    for (const int64_t index : llvm::seq(count))
      sums = make<LLVM::InsertValueOp>(sums, extract(op.getC(), index), index);
  auto kept = op.getC() ? NVVM::WGMMAScaleOut::one : NVVM::WGMMAScaleOut::zero;
  make<NVVM::WgmmaFenceAlignedOp>();
  for (auto [a, b] : llvm::zip_equal(op.getA(), op.getB()))
    // An instruction takes 16 levels, which are two vectors.
    for (const int vector : {0, 2})
      sums = make<NVVM::WgmmaMmaAsyncOp>(
          type, sums, describe(a) + vector, describe(b) + vector,
          builder().getAttr<NVVM::MMAShapeAttr>(64, 2 * count, 16),
          NVVM::WGMMATypes::f16, NVVM::WGMMATypes::f16, NVVM::WGMMATypes::f32,
          std::exchange(kept, NVVM::WGMMAScaleOut::one),
          NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one,
          NVVM::MMALayout::row, NVVM::MMALayout::col,
          NVVM::MMAIntOverflowAttr());
  make<NVVM::WgmmaGroupSyncAlignedOp>();
  return makeVector(llvm::map_to_vector(
      llvm::seq<int64_t>(count), [&](int64_t index) -> Value {
        return make<LLVM::ExtractValueOp>(sums, index);
      }));
}

static Value lower(GroupMmaWaitOp op) {
  make<NVVM::WgmmaWaitGroupSyncOp>(op.getLater());
  // LLVM sees no link from the wait to the sums. Passing each through an empty
  // statement with an effect keeps its uses behind the wait.
  return makeVector(llvm::map_to_vector(
      llvm::seq(op.getType().getNumElements()), [&](int64_t index) {
        const Value sum = extract(op.getPending(), index);
        return make<LLVM::InlineAsmOp>(
                   sum.getType(), sum, "", "=f,0", /*has_side_effects=*/true,
                   /*is_align_stack=*/false, LLVM::TailCallKind::None,
                   LLVM::AsmDialectAttr(), ArrayAttr())
            .getRes();
      }));
}

static Value lower(HasGroupMmaOp op) {
  auto module = op->getParentOfType<gpu::GPUModuleOp>();
  auto question = module.lookupSymbol<LLVM::LLVMFuncOp>(questionName);
  if (!question) {
    const Emitter atTop(&module.getBody()->front());
    question = make<LLVM::LLVMFuncOp>(
        questionName, LLVM::LLVMFunctionType::get(op.getType(), {}));
  }
  return make<LLVM::CallOp>(question, ValueRange()).getResult();
}

template <typename Op>
static void replace(Op op) {
  const Emitter emitter(op);
  op.replaceAllUsesWith(lower(op));
  op.erase();
}

void gems::lowerGroupMma(gpu::GPUModuleOp module) {
  module.walk(replace<HasGroupMmaOp>);
  module.walk(replace<GroupMmaOp>);
  module.walk(replace<GroupMmaWaitOp>);
  module.walk([](GroupMmaFenceOp op) {
    const Emitter emitter(op);
    make<NVVM::FenceProxyOp>(NVVM::ProxyKind::async_shared,
                             builder().getAttr<NVVM::SharedSpaceAttr>(
                                 NVVM::SharedSpace::shared_cta));
    op.erase();
  });
}

bool gems::asksForGroupMma(const llvm::Module &kernel) {
  return kernel.getFunction(questionName);
}

void gems::answerGroupMma(llvm::Module &kernel, bool isAvailable) {
  llvm::Function *question = kernel.getFunction(questionName);
  if (!question)
    return;
  for (llvm::User *call : llvm::make_early_inc_range(question->users())) {
    call->replaceAllUsesWith(
        llvm::ConstantInt::getBool(kernel.getContext(), isAvailable));
    cast<llvm::CallInst>(call)->eraseFromParent();
  }
  question->eraseFromParent();
  for (llvm::Function &function : kernel)
    if (!function.isDeclaration())
      llvm::removeUnreachableBlocks(function);
}
