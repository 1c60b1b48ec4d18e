#include "lowering/Backend.h"

#include "dialect/Gems.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Local.h"

#include <mutex>

using namespace llvm;

namespace gems {

static void initializeTargets() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  // 32-bit addresses in shared memory; the backend has no other switch for it.
  cl::getRegisteredOptions()["nvptx-short-ptr"]->addOccurrence(0, "", "true");
}

static std::unique_ptr<TargetMachine> makeMachine(StringRef name,
                                                  StringRef processor,
                                                  StringRef features,
                                                  CodeGenOptLevel level) {
  static std::once_flag once;
  std::call_once(once, initializeTargets);
  const Triple triple(name);
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (!target)
    reportFatalUsageError(StringRef(error));
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, processor, features, {}, Reloc::PIC_, std::nullopt, level));
}

static std::unique_ptr<TargetMachine> makeGpu(int architecture,
                                              bool isExact = false) {
  constexpr int firstExactVersion = 80;
  int version = find_if(ptxVersions, [&](const auto &known) {
                  return known.first == architecture;
                })->second;
  if (isExact)
    version = std::max(version, firstExactVersion);
  return makeMachine(
      "nvptx64-nvidia-cuda",
      "sm_" + std::to_string(architecture) + (isExact ? "a" : ""),
      "+ptx" + std::to_string(version), CodeGenOptLevel::Aggressive);
}

static std::unique_ptr<TargetMachine> makeHost() {
  auto host = makeMachine(hostTriple, "x86-64", "", CodeGenOptLevel::Less);
  // A linker can then keep one of the functions that several types have alike.
  host->Options.FunctionSections = true;
  return host;
}

static void retarget(Module &module, const TargetMachine &machine) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
}

static void optimize(Module &module, TargetMachine &machine,
                     StringRef pipeline) {
  PipelineTuningOptions tuning;
  tuning.LoopVectorization = false;
  tuning.SLPVectorization = false;
  PassBuilder builder(&machine, tuning);
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(components);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

static std::string emit(Module &module, TargetMachine &machine,
                        CodeGenFileType type) {
  SmallString<0> bytes;
  raw_svector_ostream stream(bytes);
  legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
  return std::string(bytes);
}

void optimizeKernel(Module &kernel, int architecture) {
  const std::unique_ptr<TargetMachine> gpu = makeGpu(architecture);
  retarget(kernel, *gpu);
  // A vector is only a group of registers, except in a load or a store.
  optimize(kernel, *gpu, "function(sroa,instsimplify,scalarizer),default<O3>");
}

/// PTX has had this instruction since 2.0, but LLVM selects it only for sm_90.
static void spellOutPrefetches(Module &kernel) {
  Function *intrinsic = kernel.getFunction("llvm.nvvm.prefetch.global.L2");
  if (!intrinsic)
    return;
  FunctionType *type = intrinsic->getFunctionType();
  InlineAsm *instruction = InlineAsm::get(type, "prefetch.global.L2 [$0];", "l",
                                          /*hasSideEffects=*/true);
  for (User *call : make_early_inc_range(intrinsic->users()))
    cast<CallInst>(call)->setCalledFunction(type, instruction);
}

static SmallVector<CallInst *> getCalls(Module &kernel, Intrinsic::ID id) {
  SmallVector<CallInst *> calls;
  if (Function *callee = Intrinsic::getDeclarationIfExists(&kernel, id))
    for (User *call : callee->users())
      calls.push_back(cast<CallInst>(call));
  return calls;
}

/// Before sm_90 a product has only 8 rows.
static void halveProduct(CallInst *call) {
  IRBuilder<> b(call);
  Value *all = PoisonValue::get(call->getType());
  for (const unsigned half : {0, 1}) {
    Value *part = b.CreateIntrinsic(
        Intrinsic::nvvm_mma_m8n8k4_row_col_f64, {},
        {call->getArgOperand(half), call->getArgOperand(2),
         call->getArgOperand(3 + 2 * half), call->getArgOperand(4 + 2 * half)});
    for (const unsigned index : {0, 1})
      all = b.CreateInsertValue(all, b.CreateExtractValue(part, index),
                                2 * half + index);
  }
  call->replaceAllUsesWith(all);
  call->eraseFromParent();
}

/// The product whose sums are all of C in `call`, and serve nothing else.
static CallInst *getFeeder(CallInst *call) {
  CallInst *feeder = nullptr;
  for (const unsigned index : seq(4U)) {
    auto *sum = dyn_cast<ExtractValueInst>(call->getArgOperand(3 + index));
    if (!sum || !sum->hasOneUse() || sum->getIndices()[0] != index ||
        (index > 0 && sum->getAggregateOperand() != feeder))
      return nullptr;
    feeder = dyn_cast<CallInst>(sum->getAggregateOperand());
  }
  return feeder && feeder->hasNUses(4) ? feeder : nullptr;
}

/// From sm_90 on, one instruction takes two successive products into the same
/// sums, and reads those only once.
static void joinProducts(BasicBlock &block) {
  CallInst *last = nullptr;
  for (Instruction &instruction : make_early_inc_range(block)) {
    auto *call = dyn_cast<CallInst>(&instruction);
    if (!call ||
        call->getIntrinsicID() != Intrinsic::nvvm_mma_m16n8k4_row_col_f64)
      continue;
    if (!last || getFeeder(call) != last) {
      last = call;
      continue;
    }
    SmallVector<Value *> operands{
        last->getArgOperand(0), last->getArgOperand(1), call->getArgOperand(0),
        call->getArgOperand(1), last->getArgOperand(2), call->getArgOperand(2)};
    append_range(operands, drop_begin(last->args(), 3));
    call->replaceAllUsesWith(IRBuilder<>(call).CreateIntrinsic(
        Intrinsic::nvvm_mma_m16n8k8_row_col_f64, {}, operands));
    call->eraseFromParent();
    while (!last->use_empty())
      last->user_back()->eraseFromParent();
    std::exchange(last, nullptr)->eraseFromParent();
  }
}

/// Before sm_90 the host chooses no clusters, so their ops never run.
static void dropClusters(Module &kernel) {
  for (const Intrinsic::ID id : {Intrinsic::nvvm_barrier_cluster_arrive_aligned,
                                 Intrinsic::nvvm_mapa_shared_cluster})
    for (auto calls = getCalls(kernel, id); !calls.empty();
         calls = getCalls(kernel, id)) {
      Function &function = *calls[0]->getFunction();
      changeToUnreachable(calls[0]);
      removeUnreachableBlocks(function);
    }
}

std::string emitPtx(Module &kernel, int architecture, bool isExact) {
  if (architecture < 90)
    dropClusters(kernel);
  spellOutPrefetches(kernel);
  for (CallInst *sleep : getCalls(kernel, Intrinsic::nvvm_nanosleep))
    if (PatternMatch::match(sleep->getArgOperand(0), PatternMatch::m_Zero()))
      sleep->eraseFromParent();
  if (architecture < 90)
    for_each(getCalls(kernel, Intrinsic::nvvm_mma_m16n8k4_row_col_f64),
             halveProduct);
  else
    for (Function &function : kernel)
      for_each(function, joinProducts);
  return emit(kernel, *makeGpu(architecture, isExact),
              CodeGenFileType::AssemblyFile);
}

void targetHost(Module &module) { retarget(module, *makeHost()); }

void shrinkHost(Module &module) {
  for (Function &function : module.getFunctionDefs())
    for (const auto kind :
         {Attribute::MinSize, Attribute::OptimizeForSize, Attribute::NoUnwind})
      function.addFnAttr(kind);
  optimize(module, *makeHost(),
           "mergefunc,function(sroa,early-cse,simplifycfg,adce,"
           "instcombine<no-verify-fixpoint>)");
}

void optimizeHost(Module &module) {
  optimize(module, *makeHost(), "function(sroa,early-cse,simplifycfg,adce)");
}

std::string emitHostObject(Module &module) {
  return emit(module, *makeHost(), CodeGenFileType::ObjectFile);
}

} // namespace gems
