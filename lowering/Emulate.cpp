#include "lowering/Emulate.h"

#include "gems/module.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/ReplaceConstant.h"

#include <cstddef>

using namespace llvm;

/// For fused multiply-adds and half types.
constexpr StringLiteral emulatingProcessor = "x86-64-v3";

/// Defines `float(a, b, c)`, which is c + a · b for vectors of 16 f16 as an
/// H100's tensor cores compute it. It cuts every term off 25 bits below the
/// largest exponent, which for a product is the sum of its factors', and then
/// the total.
static Function *getTruncatingDot(Module &host) {
  constexpr StringLiteral name = "gems.truncating_dot";
  if (Function *known = host.getFunction(name))
    return known;
  IRBuilder<> b(host.getContext());
  Type *f32 = b.getFloatTy(), *f64 = b.getDoubleTy();
  Type *words = FixedVectorType::get(b.getInt32Ty(), 8);
  Function *dot =
      Function::Create(FunctionType::get(f32, {words, words, f32}, false),
                       Function::InternalLinkage, name, host);
  dot->addFnAttr("target-cpu", emulatingProcessor);
  b.SetInsertPoint(BasicBlock::Create(host.getContext(), "", dot));

  auto widen = [&](Value *packed) {
    return b.CreateFPExt(
        b.CreateBitCast(packed, FixedVectorType::get(b.getHalfTy(), 16)),
        FixedVectorType::get(f64, 16));
  };
  auto keepBits = [&](Value *x, uint64_t mask) {
    Type *bits = x->getType()->getWithNewType(b.getInt64Ty());
    return b.CreateBitCast(b.CreateAnd(b.CreateBitCast(x, bits), mask),
                           x->getType());
  };
  // A subnormal number has the exponent of `smallest`, and 0 has none.
  auto getPower = [&](Value *x, double smallest) {
    Value *zero = ConstantFP::getZero(x->getType());
    return b.CreateSelect(
        b.CreateFCmpOEQ(x, zero), zero,
        b.CreateMaxNum(keepBits(x, 0x7ffULL << 52),
                       ConstantFP::get(x->getType(), smallest)));
  };
  Value *x = widen(dot->getArg(0)), *y = widen(dot->getArg(1));
  Value *c = b.CreateFPExt(dot->getArg(2), f64);
  Value *top = b.CreateMaxNum(b.CreateFPMaxReduce(b.CreateFMul(
                                  getPower(x, 0x1p-14), getPower(y, 0x1p-14))),
                              getPower(c, 0x1p-126));
  top = b.CreateMinNum(b.CreateMaxNum(top, ConstantFP::get(f64, 0x1p-126)),
                       ConstantFP::get(f64, 0x1p127));
  Value *unit = b.CreateFMul(top, ConstantFP::get(f64, 0x1p-25));
  Value *perUnit = b.CreateFDiv(ConstantFP::get(f64, 1), unit);
  auto cut = [&](Value *term, Value *scale) {
    return b.CreateUnaryIntrinsic(Intrinsic::trunc, b.CreateFMul(term, scale));
  };
  CallInst *units = b.CreateFAddReduce(
      cut(c, perUnit),
      cut(b.CreateFMul(x, y), b.CreateVectorSplat(16, perUnit)));
  // These are small integers, whose sum is exact in any order.
  units->setHasAllowReassoc(true);
  b.CreateRet(
      b.CreateFPTrunc(keepBits(b.CreateFMul(units, unit), ~0ULL << 29), f32));
  return dot;
}

namespace {
/// Builds uses of one gems_thread.
class ThreadBuilder : public IRBuilder<> {
public:
  ThreadBuilder(Instruction *before, Value *thread)
      : IRBuilder(before), thread(thread) {}

  Value *read(Type *type, size_t offset) {
    return CreateLoad(type, CreatePtrAdd(thread, getInt64(offset)));
  }

  /// What stands for `call`; null if the emulator has nothing.
  Value *emulate(IntrinsicInst &call) {
    auto argument = [&](unsigned index) { return call.getArgOperand(index); };
    auto copy = [&](int bytes) {
      Value *from = CreateAddrSpaceCast(argument(1), getPtrTy());
      // A third argument says how many bytes to read, here all or none.
      if (call.arg_size() > 2)
        from = CreateSelect(CreateIsNull(argument(2)), getZeros(), from);
      return callHook(offsetof(gems_thread, copy_async), getVoidTy(),
                      {CreateAddrSpaceCast(argument(0), getPtrTy()), from,
                       getInt32(bytes)});
    };
    Type *word = getInt32Ty();
    switch (call.getIntrinsicID()) {
    case Intrinsic::nvvm_read_ptx_sreg_tid_x:
      return read(word, offsetof(gems_thread, thread_id));
    case Intrinsic::nvvm_read_ptx_sreg_ntid_x:
      return read(word, offsetof(gems_thread, block_size));
    case Intrinsic::nvvm_read_ptx_sreg_ctaid_x:
      return read(word, offsetof(gems_thread, block_id));
    case Intrinsic::nvvm_read_ptx_sreg_nctaid_x:
      return read(word, offsetof(gems_thread, grid_size));
    case Intrinsic::nvvm_read_ptx_sreg_cluster_ctaid_x:
      return read(word, offsetof(gems_thread, cluster_rank));
    case Intrinsic::nvvm_read_ptx_sreg_cluster_nctaid_x:
      return read(word, offsetof(gems_thread, cluster_size));
    // The clock stands still, so that a schedule repeats.
    case Intrinsic::nvvm_read_ptx_sreg_clock:
    case Intrinsic::nvvm_read_ptx_sreg_tid_y:
    case Intrinsic::nvvm_read_ptx_sreg_tid_z:
    case Intrinsic::nvvm_read_ptx_sreg_ctaid_y:
    case Intrinsic::nvvm_read_ptx_sreg_ctaid_z:
      return getInt32(0);
    case Intrinsic::nvvm_read_ptx_sreg_ntid_y:
    case Intrinsic::nvvm_read_ptx_sreg_ntid_z:
    case Intrinsic::nvvm_read_ptx_sreg_nctaid_y:
    case Intrinsic::nvvm_read_ptx_sreg_nctaid_z:
      return getInt32(1);
    case Intrinsic::nvvm_barrier_cta_sync_aligned_all:
      return callHook(offsetof(gems_thread, barrier), word, {getInt32(0)});
    // No two kernels overlap.
    case Intrinsic::nvvm_griddepcontrol_launch_dependents:
    case Intrinsic::nvvm_griddepcontrol_wait:
    // The two always come as a pair, so the second does all the waiting.
    case Intrinsic::nvvm_barrier_cluster_arrive_aligned:
      return getInt32(0);
    case Intrinsic::nvvm_barrier_cluster_wait_aligned:
      return callHook(offsetof(gems_thread, cluster_barrier), getVoidTy(), {});
    case Intrinsic::nvvm_mapa_shared_cluster:
      return CreateAddrSpaceCast(
          callHook(offsetof(gems_thread, map_shared), getPtrTy(),
                   {CreateAddrSpaceCast(argument(0), getPtrTy()), argument(1)}),
          call.getType());
    case Intrinsic::nvvm_bar_warp_sync:
      return callHook(offsetof(gems_thread, ballot), word, {getInt32(0)});
    case Intrinsic::nvvm_vote_ballot_sync:
      return callHook(offsetof(gems_thread, ballot), word,
                      {CreateZExt(argument(1), word)});
    case Intrinsic::nvvm_shfl_sync_idx_i32:
    case Intrinsic::nvvm_shfl_sync_idx_f32:
      return CreateBitCast(callHook(offsetof(gems_thread, shuffle), word,
                                    {CreateBitCast(argument(1), word),
                                     CreateAnd(argument(2), 31)}),
                           call.getType());
    case Intrinsic::nvvm_mma_m16n8k4_row_col_f64:
      return multiplyFragments(call);
    case Intrinsic::nvvm_mma_m16n8k4_row_col_tf32:
      return multiplyTf32(call);
    case Intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32:
      return multiplyHalves(call);
    case Intrinsic::nvvm_ff2f16x2_rn:
      return CreateFPTrunc(makeVector({argument(1), argument(0)}),
                           call.getType());
    case Intrinsic::nvvm_prefetch_global_L2:
      // A load, so that a guard page catches a stray address.
      return CreateLoad(getInt8Ty(), argument(0), /*isVolatile=*/true);
    case Intrinsic::nvvm_nanosleep:
      return callHook(offsetof(gems_thread, pause), getVoidTy(), {});
    case Intrinsic::nvvm_cp_async_ca_shared_global_4:
    case Intrinsic::nvvm_cp_async_ca_shared_global_4_s:
      return copy(4);
    case Intrinsic::nvvm_cp_async_ca_shared_global_8:
    case Intrinsic::nvvm_cp_async_ca_shared_global_8_s:
      return copy(8);
    case Intrinsic::nvvm_cp_async_ca_shared_global_16:
    case Intrinsic::nvvm_cp_async_cg_shared_global_16:
    case Intrinsic::nvvm_cp_async_cg_shared_global_16_s:
      return copy(16);
    case Intrinsic::nvvm_cp_async_commit_group:
      return callHook(offsetof(gems_thread, copy_commit), getVoidTy(), {});
    case Intrinsic::nvvm_cp_async_wait_group:
      return callHook(offsetof(gems_thread, copy_wait), getVoidTy(),
                      {argument(0)});
    case Intrinsic::nvvm_rsqrt_approx_ftz_f:
      return approximateRsqrt(argument(0), /*lostBits=*/1);
    case Intrinsic::nvvm_rsqrt_approx_ftz_d:
      return approximateRsqrt(argument(0), /*lostBits=*/32);
    default:
      return nullptr;
    }
  }

private:
  Value *callHook(size_t offset, Type *result, ArrayRef<Value *> arguments) {
    SmallVector<Value *> operands{thread};
    append_range(operands, arguments);
    const auto types =
        map_to_vector(operands, [](Value *x) { return x->getType(); });
    return CreateCall(FunctionType::get(result, types, false),
                      read(getPtrTy(), offset), operands);
  }

  /// The address of 16 bytes of them.
  Value *getZeros() {
    Module &host = *GetInsertBlock()->getModule();
    Type *type = getInt128Ty();
    constexpr StringLiteral name = "gems.zeros";
    return host.getOrInsertGlobal(name, type, [&] {
      return new GlobalVariable(host, type, /*isConstant=*/true,
                                GlobalValue::InternalLinkage,
                                Constant::getNullValue(type), name);
    });
  }

  /// The values of the lanes that hold this lane's rows, and its columns.
  struct Gathered {
    Value *ofRows, *ofColumns;
  };

  Type *getTripleType() { return ArrayType::get(getDoubleTy(), 3); }

  Gathered gather(ArrayRef<Value *> triple) {
    Value *all = callHook(offsetof(gems_thread, gather), getPtrTy(), triple);
    Value *lane =
        CreateAnd(read(getInt32Ty(), offsetof(gems_thread, thread_id)), 31);
    return {CreateGEP(getTripleType(), all, CreateAnd(lane, 28)),
            CreateGEP(getTripleType(), all, CreateShl(CreateAnd(lane, 3), 3))};
  }

  Value *get(Value *from, unsigned lane, unsigned which) {
    return CreateLoad(getDoubleTy(),
                      CreateConstGEP2_32(getTripleType(), from, lane, which));
  }

  /// Each lane gathers the rows and columns of its own part of the product.
  /// The operands are f64, and `finish` makes a result of a sum.
  Value *multiplyGathered(Type *type, ArrayRef<Value *> operands,
                          function_ref<Value *(Value *)> finish) {
    const auto [ofRows, ofColumns] = gather(operands.take_front(3));
    Value *result = PoisonValue::get(type);
    for (const unsigned index : seq(4U)) {
      Value *sum = operands[3 + index];
      for (const unsigned level : seq(4U))
        sum = CreateFMA(get(ofRows, level, index / 2),
                        get(ofColumns, index % 2 * 4 + level, 2), sum);
      result = CreateInsertValue(result, finish(sum), index);
    }
    return result;
  }

  Value *multiplyFragments(IntrinsicInst &call) {
    return multiplyGathered(call.getType(), SmallVector<Value *>(call.args()),
                            [](Value *sum) { return sum; });
  }

  Value *dropBits(Value *x, unsigned count) {
    Value *bits =
        CreateBitCast(x, getIntNTy(x->getType()->getScalarSizeInBits()));
    return CreateBitCast(CreateShl(CreateLShr(bits, count), count),
                         x->getType());
  }

  /// Like the hardware, it cuts off the factors and the sum.
  Value *multiplyTf32(IntrinsicInst &call) {
    const auto operands = map_to_vector(call.args(), [&](Value *x) {
      if (x->getType()->isIntegerTy())
        x = CreateBitCast(dropBits(x, 13), getFloatTy());
      return CreateFPExt(x, getDoubleTy());
    });
    return multiplyGathered(call.getType(), operands, [&](Value *sum) {
      return CreateFPTrunc(dropBits(sum, 29), getFloatTy());
    });
  }

  Value *makeVector(ArrayRef<Value *> elements) {
    Value *vector = PoisonValue::get(
        FixedVectorType::get(elements[0]->getType(), elements.size()));
    for (auto [index, element] : enumerate(elements))
      vector = CreateInsertElement(vector, element, index);
    return vector;
  }

  /// Likewise. A lane passes its four levels of two rows and a column, each as
  /// the bits of an f64.
  Value *multiplyHalves(IntrinsicInst &call) {
    auto join = [&](unsigned first, unsigned second) {
      return CreateBitCast(CreateShuffleVector(call.getArgOperand(first),
                                               call.getArgOperand(second),
                                               ArrayRef{0, 1, 2, 3}),
                           getDoubleTy());
    };
    const Gathered all = gather({join(0, 2), join(1, 3), join(4, 5)});
    Function *dot = getTruncatingDot(*call.getModule());
    auto getLevels = [&](Value *from, unsigned first, unsigned which) {
      return CreateBitCast(
          makeVector(map_to_vector(
              seq(4U),
              [&](unsigned lane) { return get(from, first + lane, which); })),
          dot->getArg(0)->getType());
    };
    const std::array rows{getLevels(all.ofRows, 0, 0),
                          getLevels(all.ofRows, 0, 1)};
    const std::array columns{getLevels(all.ofColumns, 0, 2),
                             getLevels(all.ofColumns, 4, 2)};
    Value *result = PoisonValue::get(call.getType());
    for (const unsigned index : seq(4U))
      result = CreateInsertValue(
          result,
          CreateCall(dot, {rows[index / 2], columns[index % 2],
                           call.getArgOperand(6 + index)}),
          index);
    return result;
  }

  /// As coarse as the hardware's, and like it takes a subnormal number for 0.
  Value *approximateRsqrt(Value *x, unsigned lostBits) {
    Type *type = x->getType();
    Value *flushed = CreateSelect(createIsFPClass(x, fcSubnormal),
                                  ConstantFP::getZero(type), x);
    Value *exact = CreateFDiv(ConstantFP::get(type, 1),
                              CreateUnaryIntrinsic(Intrinsic::sqrt, flushed));
    return dropBits(exact, lostBits);
  }

  Value *thread;
};
} // namespace

Expected<Function *> gems::emulate(Function &kernel, Module &host) {
  LLVMContext &context = host.getContext();
  Type *pointer = PointerType::get(context, 0);
  Function *function = Function::Create(
      FunctionType::get(Type::getVoidTy(context), {pointer, pointer}, false),
      Function::InternalLinkage, kernel.getName(), host);
  function->addFnAttr("target-cpu", emulatingProcessor);
  function->splice(function->end(), &kernel);
  Value *slots = function->getArg(0), *thread = function->getArg(1);

  for (GlobalVariable &shared : kernel.getParent()->globals())
    convertUsersOfConstantsToInstructions({&shared});
  ThreadBuilder atStart(&function->front().front(), thread);
  for (Argument &parameter : kernel.args())
    parameter.replaceAllUsesWith(atStart.CreateLoad(
        parameter.getType(),
        atStart.CreateConstGEP1_64(atStart.getInt64Ty(), slots,
                                   parameter.getArgNo())));
  for (GlobalVariable &shared : kernel.getParent()->globals())
    shared.replaceAllUsesWith(
        atStart.read(shared.getType(), offsetof(gems_thread, shared)));

  for (Instruction &instruction :
       make_early_inc_range(instructions(function))) {
    auto *call = dyn_cast<IntrinsicInst>(&instruction);
    if (!call)
      continue;
    Function *callee = call->getCalledFunction();
    if (!callee->isTargetIntrinsic()) {
      call->setCalledFunction(host.getOrInsertFunction(
          callee->getName(), callee->getFunctionType()));
      continue;
    }
    Value *replacement = ThreadBuilder(call, thread).emulate(*call);
    if (!replacement) {
      function->eraseFromParent();
      return createStringError("the emulator has no " + callee->getName());
    }
    if (!call->use_empty())
      call->replaceAllUsesWith(replacement);
    call->eraseFromParent();
  }
  return function;
}

/// To nearest, ties to even.
static Value *roundToBf16(IRBuilder<> &b, Value *single) {
  Value *bits = b.CreateBitCast(single, b.getInt32Ty());
  Value *bias =
      b.CreateAdd(b.CreateAnd(b.CreateLShr(bits, 16), 1), b.getInt32(0x7fff));
  Value *rounded =
      b.CreateSelect(b.CreateFCmpUNO(single, single), b.getInt32(0x7fff0000),
                     b.CreateAdd(bits, bias));
  return b.CreateBitCast(
      b.CreateTrunc(b.CreateLShr(rounded, 16), b.getInt16Ty()),
      b.getBFloatTy());
}

/// To odd, which a second and coarser rounding cannot tell from the original.
static Value *roundToF32(IRBuilder<> &b, Value *wide) {
  Value *nearest = b.CreateFPTrunc(wide, b.getFloatTy());
  Value *back = b.CreateFPExt(nearest, b.getDoubleTy());
  auto magnitude = [&](Value *x) {
    return b.CreateUnaryIntrinsic(Intrinsic::fabs, x);
  };
  Value *grew = b.CreateZExt(b.CreateFCmpOGT(magnitude(back), magnitude(wide)),
                             b.getInt32Ty());
  Value *inexact = b.CreateZExt(b.CreateFCmpONE(back, wide), b.getInt32Ty());
  Value *bits = b.CreateSub(b.CreateBitCast(nearest, b.getInt32Ty()), grew);
  return b.CreateBitCast(b.CreateOr(bits, inexact), b.getFloatTy());
}

void gems::defineRounding(Module &host) {
  IRBuilder<> b(host.getContext());
  auto define = [&](StringRef name, Type *from, Type *to) {
    Function *function = Function::Create(FunctionType::get(to, {from}, false),
                                          Function::WeakAnyLinkage, name, host);
    function->setVisibility(Function::HiddenVisibility);
    function->addFnAttr("target-cpu", emulatingProcessor);
    b.SetInsertPoint(BasicBlock::Create(host.getContext(), "", function));
    return function->getArg(0);
  };
  Value *single = define("__truncsfbf2", b.getFloatTy(), b.getBFloatTy());
  b.CreateRet(roundToBf16(b, single));
  Value *wide = define("__truncdfbf2", b.getDoubleTy(), b.getBFloatTy());
  b.CreateRet(roundToBf16(b, roundToF32(b, wide)));
  wide = define("__truncdfhf2", b.getDoubleTy(), b.getHalfTy());
  b.CreateRet(b.CreateFPTrunc(roundToF32(b, wide), b.getHalfTy()));
}
