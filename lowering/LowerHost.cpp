#include "gems/module.h"
#include "lowering/Interface.h"
#include "lowering/Lowering.h"
#include "passes/emit/Launch.h"
#include "passes/emit/Memory.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cstddef>

namespace gems {
#define GEN_PASS_DEF_LOWERHOST
#include "gems/Lowering.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

static Type getHostPointer() {
  return LLVM::LLVMPointerType::get(builder().getContext());
}

/// The value, in the low bytes of a slot.
static Value toSlot(Value value) {
  const Type type = value.getType();
  if (isa<LLVM::LLVMPointerType>(type))
    return getAddress(value);
  if (isa<FloatType>(type))
    return toI64(bitcast(value, intType(type.getIntOrFloatBitWidth())));
  return toI64(value);
}

namespace {
enum class Part : uint8_t { Accepts, Workspace, SizeResults, Run };

/// The function of each part of an entry's body, and of its routines' bodies. A
/// routine takes its arguments as words too. A run is also given the entry's
/// kernels, so that entries which differ only in those have equal functions.
using Functions = llvm::MapVector<std::pair<Block *, Part>, LLVM::LLVMFuncOp>;

/// Copies what one part needs of such a body into its function.
class PartWriter {
public:
  PartWriter(func::FuncOp entry, Block &source, Part part,
             const Functions &functions)
      : entry(entry), source(source), part(part), functions(functions),
        function(functions.lookup({&source, part})), images(getKernels(entry)) {
  }

  LogicalResult write() {
    const Emitter emitter(
        OpBuilder::atBlockEnd(function.addEntryBlock(builder())),
        entry.getLoc());
    reserved = i64(0);
    mostReserved = allocate(1);
    store(reserved, mostReserved);
    int64_t mostSlots = 0;
    source.walk([&](Operation *op) {
      if (isa<gpu::LaunchFuncOp, InvokeOp>(op))
        mostSlots = std::max<int64_t>(mostSlots, op->getNumOperands());
    });
    slots = allocate(mostSlots);
    readArguments();
    if ((part != Part::SizeResults || !entry.getOps<ResultOp>().empty()) &&
        failed(copyRegion(*source.getParent())))
      return failure();
    make<LLVM::ReturnOp>(part == Part::Workspace
                             ? load(intType(64), mostReserved)
                             : i32(part == Part::Accepts));
    return success();
  }

private:
  /// Words on the stack, set aside once however often a loop comes by.
  Value allocate(int64_t count) {
    const Emitter atStart(OpBuilder::atBlockBegin(&function.front()), here());
    return make<LLVM::AllocaOp>(getHostPointer(), intType(64), i64(count), 8);
  }

  Value getWord(int64_t index) {
    return load(intType(64),
                advance(function.getArgument(0), intType(64), index));
  }

  /// Word `index` of an array argument: its address, sizes and strides.
  Value getWord(Value array, int64_t index) {
    return getWord(firstWords.lookup(array) + index);
  }

  /// Only a run knows addresses.
  Value toPointer(Value word, Type type) const {
    if (part != Part::Run)
      return make<LLVM::UndefOp>(type);
    return make<LLVM::IntToPtrOp>(type, word);
  }

  void readArguments() {
    int64_t next = 0;
    for (const Value argument : source.getArguments()) {
      const Type type = argument.getType();
      firstWords[argument] = next;
      if (auto array = dyn_cast<MemRefType>(type)) {
        for (auto [dim, size] : llvm::enumerate(array.getShape()))
          if (ShapedType::isStatic(size))
            require(eq(getWord(argument, 1 + static_cast<int64_t>(dim)), size));
        next += 1 + 2 * array.getRank();
        continue;
      }
      const Value word = getWord(next++);
      if (isa<LLVM::LLVMPointerType>(type)) {
        mapping.map(argument, toPointer(word, type));
        continue;
      }
      mapping.map(argument, convert(isa<FloatType>(type)
                                        ? bitcast(word, builder().getF64Type())
                                        : word,
                                    type));
    }
  }

  void returnIf(Value condition, Value result) {
    Block *leave = function.addBlock(), *stay = function.addBlock();
    make<LLVM::CondBrOp>(condition, leave, stay);
    builder().setInsertionPointToEnd(leave);
    make<LLVM::ReturnOp>(result);
    builder().setInsertionPointToEnd(stay);
  }

  void require(Value condition) {
    if (refusal) {
      Block *stay = function.addBlock();
      make<LLVM::CondBrOp>(condition, stay, refusal);
      builder().setInsertionPointToEnd(stay);
    } else if (part == Part::Accepts) {
      returnIf(~condition, i32(0));
    }
  }

  /// Calls the launcher's function at `offset`, and passes a failure on.
  void callLauncher(size_t offset, ValueRange arguments) {
    const Value launcher = function.getArgument(3);
    Values operands{
        make<LLVM::LoadOp>(getHostPointer(), advanceBytes(launcher, offset)),
        launcher};
    llvm::append_range(operands, arguments);
    const auto type = LLVM::LLVMFunctionType::get(
        intType(32),
        llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
    const Value status = make<LLVM::CallOp>(type, operands).getResult();
    returnIf(ne(status, 0), status);
  }

  void launch(gpu::LaunchFuncOp op) {
    const int64_t count = op.getNumKernelOperands();
    for (auto [index, operand] : llvm::enumerate(op.getKernelOperands()))
      store(toSlot(mapping.lookup(operand)),
            advance(slots, intType(64), index));
    const Value kernels = function.getArgument(4);
    const Value shared = op.getDynamicSharedMemorySize();
    const size_t number =
        llvm::find(images, op.getKernelModuleName()) - images.begin();
    int64_t attributes =
        op->hasAttr(cooperativeName) ? GEMS_LAUNCH_COOPERATIVE : 0;
    if (op->hasAttr(earlyName))
      attributes |= GEMS_LAUNCH_EARLY;
    if (auto blocks = op->getAttrOfType<IntegerAttr>(clusterName))
      attributes |= blocks.getInt() << GEMS_LAUNCH_CLUSTER_SHIFT;
    // A chosen cluster of one block is none, and so runs on any device.
    const Value chosen = op.hasClusterSize()
                             ? toI64(mapping.lookup(op.getClusterSizeX()))
                             : i64(1);
    const Value cluster =
        select(chosen > 1, chosen << GEMS_LAUNCH_CLUSTER_SHIFT, 0);
    callLauncher(offsetof(gems_launcher, launch),
                 {advanceBytes(kernels, number * sizeof(gems_kernel)),
                  toI64(mapping.lookup(op.getGridSizeX())),
                  toI64(mapping.lookup(op.getBlockSizeX())),
                  shared ? toI64(mapping.lookup(shared)) : i64(0),
                  cluster | attributes, slots, i64(count)});
  }

  void invoke(InvokeOp op) {
    const LLVM::LLVMFuncOp callee = functions.lookup({op.getCallee(), part});
    if (!callee)
      return;
    for (auto [index, argument] : llvm::enumerate(op.getArguments()))
      if (part == Part::Run || argument.getType().isInteger())
        store(toSlot(mapping.lookup(argument)),
              advance(slots, intType(64), index));
    Values operands{slots};
    llvm::append_range(
        operands, function.getArguments().slice(1, part == Part::Run ? 4 : 1));
    const Value answer = make<LLVM::CallOp>(callee, operands).getResult();
    if (part == Part::Run)
      returnIf(ne(answer, 0), answer);
    else
      require(ne(answer, 0));
  }

  Value reserve(WorkspaceOp op) {
    const Value base =
        part == Part::Run ? getAddress(function.getArgument(2)) : i64(0);
    const Value pointer = make<LLVM::IntToPtrOp>(op.getType(), base + reserved);
    reserved = reserved +
               roundUp(mapping.lookup(op.getBytes()), GEMS_WORKSPACE_ALIGNMENT);
    if (part == Part::Workspace)
      store(max(load(intType(64), mostReserved), reserved), mostReserved);
    return pointer;
  }

  Value getLimit(Limit limit) {
    // In the order of Limit.
    constexpr std::array offsets{offsetof(gems_device_limits, multiprocessors),
                                 offsetof(gems_device_limits, shared_bytes),
                                 offsetof(gems_device_limits, architecture),
                                 offsetof(gems_device_limits, fast_f64)};
    return load(intType(64), advanceBytes(function.getArgument(1),
                                          offsets[llvm::to_underlying(limit)]));
  }

  /// Geometry is also computed for sizes that are empty, or that a later
  /// requirement turns down, so no divisor and no shift may be undefined.
  void copyArithmetic(Operation &op) {
    Operation *clone = builder().clone(op, mapping);
    const Emitter before(clone);
    if (isa<arith::DivUIOp, arith::RemUIOp>(clone))
      clone->setOperand(1, max(clone->getOperand(1), 1));
    else if (isa<arith::ShLIOp, arith::ShRUIOp>(clone))
      clone->setOperand(
          1, clone->getOperand(1) &
                 (clone->getResult(0).getType().getIntOrFloatBitWidth() - 1));
  }

  void bind(ResultOp op) {
    for (auto [dim, size] : llvm::enumerate(op.getSizes())) {
      const int64_t word =
          firstWords.lookup(op.getArray()) + 1 + static_cast<int64_t>(dim);
      require(eq(getWord(word), mapping.lookup(size)));
      if (part == Part::SizeResults)
        store(mapping.lookup(size),
              advance(function.getArgument(0), intType(64), word));
    }
  }

  /// What a region reserves is free again after it.
  LogicalResult copyRegion(Region &region) {
    const llvm::SaveAndRestore scope(reserved);
    for (Operation &op : region.getOps())
      if (!op.hasTrait<OpTrait::IsTerminator>() && failed(copy(op)))
        return failure();
    return success();
  }

  LogicalResult copyBranch(scf::IfOp op) {
    const std::array starts{function.addBlock(), function.addBlock()};
    Block *after = function.addBlock();
    make<LLVM::CondBrOp>(mapping.lookup(op.getCondition()), starts[0],
                         starts[1]);
    for (auto [start, region] : llvm::zip_equal(starts, op->getRegions())) {
      builder().setInsertionPointToEnd(start);
      if (failed(copyRegion(region)))
        return failure();
      make<LLVM::BrOp>(after);
    }
    builder().setInsertionPointToEnd(after);
    return success();
  }

  LogicalResult copyLoop(scf::ForOp op) {
    Block *test = function.addBlock(), *body = function.addBlock(),
          *after = function.addBlock();
    const Value index = test->addArgument(intType(64), here());
    mapping.map(op.getInductionVar(), index);
    make<LLVM::BrOp>(mapping.lookup(op.getLowerBound()), test);
    builder().setInsertionPointToEnd(test);
    make<LLVM::CondBrOp>(index < mapping.lookup(op.getUpperBound()), body,
                         after);
    builder().setInsertionPointToEnd(body);
    if (failed(copyRegion(op.getRegion())))
      return failure();
    make<LLVM::BrOp>(index + mapping.lookup(op.getStep()), test);
    builder().setInsertionPointToEnd(after);
    return success();
  }

  /// Goes on at `otherwise` unless the region's requirements hold.
  LogicalResult test(Region &region, Block *otherwise) {
    const llvm::SaveAndRestore dryRun(part, Part::Accepts);
    const llvm::SaveAndRestore exit(refusal, otherwise);
    return copyRegion(region);
  }

  LogicalResult copyFirstFit(FirstFitOp op) {
    Block *after = function.addBlock();
    for (auto [flag, region] :
         llvm::zip_equal(op.getPreferred(), op.getAlternatives())) {
      Block *start = function.addBlock(), *next = function.addBlock();
      // A smaller batch may prefer another region, so the workspace counts all
      // up to one that every batch prefers.
      const bool mayChange = part == Part::Workspace && !getConstant(flag);
      make<LLVM::CondBrOp>(mayChange ? i1(true) : mapping.lookup(flag), start,
                           next);
      builder().setInsertionPointToEnd(start);
      if (failed(test(region, next)) ||
          (part != Part::Accepts && failed(copyRegion(region))))
        return failure();
      make<LLVM::BrOp>(mayChange ? next : after);
      builder().setInsertionPointToEnd(next);
    }
    require(i1(false));
    // Only a batch that is smaller than the plan's can get here.
    if (part == Part::Run)
      returnIf(i1(true), i32(1));
    make<LLVM::BrOp>(after);
    builder().setInsertionPointToEnd(after);
    return success();
  }

  LogicalResult copy(Operation &op) {
    if (isa<RoutineOp>(op))
      return success();
    if (auto choice = dyn_cast<FirstFitOp>(op))
      return copyFirstFit(choice);
    if (auto phase = dyn_cast<PhaseOp>(op); phase && !phase.getFlag())
      return copyRegion(phase.getRegion());
    if (auto branch = dyn_cast<scf::IfOp>(op); branch && !op.getNumResults())
      return copyBranch(branch);
    if (auto loop = dyn_cast<scf::ForOp>(op);
        loop && !op.getNumResults() && loop.getStep().getType().isInteger(64))
      return copyLoop(loop);
    if (auto result = dyn_cast<ResultOp>(op)) {
      bind(result);
      return success();
    }
    auto isArray = llvm::IsaPred<MemRefType>;
    auto dim = dyn_cast<memref::DimOp>(op);
    const bool readsLayout =
        isa<AddressOp, StrideOp>(op) || (dim && dim.getConstantIndex());
    if (readsLayout ? !firstWords.contains(op.getOperand(0))
                    : op.getNumRegions() > 0 ||
                          llvm::any_of(op.getOperandTypes(), isArray) ||
                          llvm::any_of(op.getResultTypes(), isArray))
      return op.emitOpError("cannot be part of an entry's host code");
    auto define = [&](Value value) { mapping.map(op.getResult(0), value); };
    llvm::TypeSwitch<Operation *>(&op)
        .Case([&](memref::DimOp size) {
          define(convert(getWord(size.getSource(),
                                 1 + size.getConstantIndex().value_or(0)),
                         size.getType()));
        })
        .Case([&](StrideOp stride) {
          const TypedValue<ShapedType> array = stride.getArray();
          define(getWord(array, 1 + array.getType().getRank() +
                                    static_cast<int64_t>(stride.getDim())));
        })
        .Case([&](AddressOp address) {
          define(toPointer(getWord(address.getArray(), 0), address.getType()));
        })
        .Case(
            [&](OpaqueOp opaque) { define(mapping.lookup(opaque.getValue())); })
        .Case([&](DeviceLimitOp limit) { define(getLimit(limit.getLimit())); })
        .Case([&](WorkspaceOp workspace) { define(reserve(workspace)); })
        .Case([&](RequireOp requirement) {
          require(mapping.lookup(requirement.getCondition()));
        })
        .Case([&](InvokeOp call) { invoke(call); })
        .Case([&](ClearOp clear) {
          if (part == Part::Run)
            callLauncher(offsetof(gems_launcher, fill),
                         {make<LLVM::IntToPtrOp>(
                              getHostPointer(),
                              getAddress(mapping.lookup(clear.getPointer()))),
                          mapping.lookup(clear.getBytes()), i32(0)});
        })
        .Case([&](gpu::LaunchFuncOp kernel) {
          if (part == Part::Run)
            launch(kernel);
        })
        .Default([&](Operation *other) { copyArithmetic(*other); });
    return success();
  }

  func::FuncOp entry;
  Block &source;
  Part part;
  const Functions &functions;
  LLVM::LLVMFuncOp function;
  SmallVector<Attribute> images;
  IRMapping mapping;
  DenseMap<Value, int64_t> firstWords;
  /// The bytes of workspace in use, and where their maximum is kept.
  Value reserved, mostReserved;
  /// The parameters of each launch or routine in turn.
  Value slots;
  /// Where a failed requirement leads within a gems.first_fit.
  Block *refusal = nullptr;
};
} // namespace

/// LLVM may then merge it with an equal one.
static void makeInternal(LLVM::LLVMFuncOp function) {
  function.setLinkage(LLVM::Linkage::Internal);
  function.setUnnamedAddr(LLVM::UnnamedAddr::Global);
}

static Operation *defineRun(StringRef entry, LLVM::LLVMFuncOp body) {
  auto run = make<LLVM::LLVMFuncOp>(
      (entry + runSuffix).str(),
      LLVM::LLVMFunctionType::get(intType(32),
                                  body.getArgumentTypes().drop_back()));
  const Emitter inside(*run.addEntryBlock(builder()));
  Values operands(run.getArguments());
  operands.push_back(
      make<LLVM::AddressOfOp>(getHostPointer(), (entry + kernelsSuffix).str()));
  make<LLVM::ReturnOp>(make<LLVM::CallOp>(body, operands).getResult());
  return run;
}

static LogicalResult lowerEntry(func::FuncOp entry) {
  const FailureOr<DictionaryAttr> interface = getInterface(entry);
  if (failed(interface))
    return failure();
  const Emitter emitter(entry);
  // The descriptor defines it, since it holds the compiled kernels.
  make<LLVM::GlobalOp>(LLVM::LLVMArrayType::get(intType(8), 0),
                       /*isConstant=*/true, LLVM::Linkage::External,
                       (entry.getName() + kernelsSuffix).str(), Attribute());
  Functions functions;
  auto declare = [&](Block &source, const Twine &suffix, Part part) {
    const auto type = LLVM::LLVMFunctionType::get(
        intType(part == Part::Workspace ? 64 : 32),
        SmallVector<Type>(part == Part::Run ? 5 : 2, getHostPointer()));
    return functions[{&source, part}] =
               make<LLVM::LLVMFuncOp>((entry.getName() + suffix).str(), type);
  };
  for (RoutineOp routine : entry.getOps<RoutineOp>())
    for (auto [suffix, part] :
         {std::pair{StringRef(acceptsSuffix), Part::Accepts},
          {runSuffix, Part::Run}})
      makeInternal(declare(*routine.getBody(),
                           "." + Twine(routine.getNumber()) + suffix, part));
  declare(entry.front(), acceptsSuffix, Part::Accepts);
  declare(entry.front(), workspaceSuffix, Part::Workspace);
  declare(entry.front(), sizeResultsSuffix, Part::SizeResults);
  LLVM::LLVMFuncOp body = declare(entry.front(), ".body", Part::Run);
  makeInternal(body);
  Operation *run = defineRun(entry.getName(), body);
  IRRewriter rewriter(entry);
  for (auto [source, function] : functions) {
    if (failed(
            PartWriter(entry, *source.first, source.second, functions).write()))
      return failure();
    (void)runRegionDCE(rewriter, function.getBody());
    if (auto unknown = function.getBody().getOps<LLVM::UndefOp>();
        !unknown.empty())
      return (*unknown.begin())
          .emitError("a plan is made without addresses, so none may decide a "
                     "requirement or the workspace");
  }
  run->setAttr(entryName, entry->getAttr(entryName));
  run->setAttr(interfaceName, *interface);
  entry.erase();
  return success();
}

namespace {
struct LowerHost : gems::impl::LowerHostBase<LowerHost> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<GemsDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (const func::FuncOp entry :
         llvm::to_vector(module.getOps<func::FuncOp>()))
      if (entry->hasAttr(entryName) && failed(lowerEntry(entry)))
        return signalPassFailure();

    const LLVMTypeConverter types(&getContext());
    RewritePatternSet patterns(&getContext());
    arith::populateArithToLLVMConversionPatterns(types, patterns);
    populateMathToLLVMConversionPatterns(types, patterns);
    ConversionTarget target(getContext());
    target.addLegalDialect<LLVM::LLVMDialect>();
    const SmallVector<Operation *> functions(module.getOps<LLVM::LLVMFuncOp>());
    if (failed(applyFullConversion(functions, target, std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
