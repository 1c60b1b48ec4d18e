// Verifiers of the ops between the public ones and the GPU dialect.
#include "dialect/Elements.h"
#include "dialect/Gems.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

using Types = SmallVector<Type>;

static LogicalResult verifySignature(Region &region, StringRef name,
                                     TypeRange arguments, TypeRange results) {
  Block &block = region.front();
  auto yield = dyn_cast<YieldOp>(block.getTerminator());
  if (yield && llvm::equal(block.getArgumentTypes(), arguments) &&
      llvm::equal(yield.getOperandTypes(), results))
    return success();
  return region.getParentOp()->emitOpError("needs its ")
         << name << " region to have the type "
         << FunctionType::get(region.getContext(), arguments, results);
}

static Types twice(TypeRange types) {
  Types both(types);
  llvm::append_range(both, types);
  return both;
}

/// Checks what the scanning ops share, and returns the types of their state.
template <typename Op>
static FailureOr<Types> verifyCombiner(Op op) {
  Types state;
  for (const Attribute word : op.getIdentity()) {
    if (!isa<IntegerAttr, FloatAttr>(word))
      return op.emitOpError("needs an identity of integers and floats");
    state.push_back(cast<TypedAttr>(word).getType());
  }
  if (failed(
          verifySignature(op.getCombine(), "combine", twice(state), state)) ||
      failed(verifySignature(op.getNormalize(), "normalize", state, state)))
    return failure();
  return state;
}

static Types getStorageTypes(ValueRange arrays) {
  return llvm::map_to_vector(arrays, [](Value array) {
    return getStorageType(getElementTypeOrSelf(array));
  });
}

static LogicalResult verifySegments(ScanOp op, const Types &state) {
  if (!op.getOffsets() != !op.getSpoiled())
    return op.emitOpError("needs both or neither of `offsets` and `spoiled`");
  if (!op.getOffsets())
    return success();
  if (op.getSeed() || !op.getLeap().empty())
    return op.emitOpError("can have no `seed` or `leap` beside `offsets`");
  if (!llvm::equal(op.getSpoiledAttr(), state, [](Attribute word, Type type) {
        return isa<TypedAttr>(word) && cast<TypedAttr>(word).getType() == type;
      }))
    return op.emitOpError("needs `spoiled` to be a state");
  return verifyOffsets(op, op.getOffsets());
}

/// Appends the type of each sum's terms to `written`.
static LogicalResult verifySums(ScanOp op, int64_t rank, Types &written) {
  for (const Value sum : op.getSums()) {
    auto type = cast<MemRefType>(sum.getType());
    if (type.getRank() != rank || !isa<FloatType>(type.getElementType()))
      return op.emitOpError("needs real sums of the inputs' rank");
    written.push_back(getComputeType(type.getElementType()));
  }
  const ArrayRef<int32_t> groups =
      op.getChannels().value_or(ArrayRef<int32_t>());
  if (op.getChannels() &&
      (llvm::any_of(groups, [](int32_t count) { return count < 1; }) ||
       llvm::sum_of(groups, size_t{0}) != op.getInputs().size()))
    return op.emitOpError("needs `channels` to split its inputs");
  return success();
}

LogicalResult ScanOp::verifyRegions() {
  if (getInputs().empty() || (getOutputs().empty() && getSums().empty()))
    return emitOpError("needs an input and an output");
  auto first = cast<MemRefType>(getInputs()[0].getType());
  for (const Type type : getInputs().getTypes())
    if (failed(verifyCompatibleShape(first, type)))
      return emitOpError("needs inputs of one shape");
  for (const Type type : getOutputs().getTypes())
    if (failed(verifyCompatibleShape(first, type)))
      return emitOpError("needs an output of the input's shape");
  if (getDim() >= std::max<uint64_t>(first.getRank(), 1))
    return emitOpError("has no dimension ") << getDim();
  const FailureOr<Types> state = verifyCombiner(*this);
  if (failed(state))
    return failure();
  if (!getSeed() != getStart().empty())
    return emitOpError("needs both or neither of `seed` and `start`");
  if (getSeed() && getSeed().getType().getRank() != first.getRank())
    return emitOpError("needs a seed of the inputs' rank");
  if (getSeed() && failed(verifySignature(getStart(), "start",
                                          getStorageTypes(getSeed()), *state)))
    return failure();
  if (!getLeap().empty()) {
    Types taken = *state, given{IntegerType::get(getContext(), 1)};
    for (int position = 0; position < std::max(getLeapSize(), 1); ++position) {
      taken.append(*state);
      given.append(*state);
    }
    if (failed(verifySignature(getLeap(), "leap", taken, given)))
      return failure();
  }
  Types written = getStorageTypes(getOutputs());
  if (failed(verifySegments(*this, *state)) ||
      failed(verifySums(*this, first.getRank(), written)))
    return failure();
  const Types from = getStorageTypes(getInputs());
  Types known = *state;
  if (getWrite().getNumArguments() > known.size())
    known.append(from);
  return success(
      succeeded(verifySignature(getRead(), "read", from, *state)) &&
      succeeded(verifySignature(getWrite(), "write", known, written)));
}

LogicalResult ViewOp::verify() {
  if (static_cast<int64_t>(getSizes().size()) != getType().getRank() ||
      getStrides().size() != getSizes().size())
    return emitOpError("needs a size and a stride for each dimension");
  return success();
}

LogicalResult ResultOp::verify() {
  if (static_cast<int64_t>(getSizes().size()) != getArray().getType().getRank())
    return emitOpError("needs a size for each dimension");
  if (!isa<BlockArgument>(getArray()))
    return emitOpError("needs an argument of the function");
  return success();
}

LogicalResult FirstFitOp::verify() {
  if (getPreferred().size() != getNumRegions())
    return emitOpError("needs a flag for each region");
  return success();
}

LogicalResult GroupScanOp::verifyRegions() {
  const FailureOr<Types> state = verifyCombiner(*this);
  if (failed(state))
    return failure();
  if (!llvm::equal(getState().getTypes(), *state) ||
      !llvm::equal(getResultTypes(), twice(*state)))
    return emitOpError("needs to take one state and give two");
  return success();
}

LogicalResult LookbackOp::verifyRegions() {
  const FailureOr<Types> state = verifyCombiner(*this);
  if (failed(state))
    return failure();
  if (!llvm::equal(getState().getTypes(), *state) ||
      !llvm::equal(getResultTypes(), *state))
    return emitOpError("needs to take one state and give one");
  return success();
}

int64_t LookbackOp::getRecordBytes(TypeRange state) {
  // A cell for each word, and two for a lone i64. Cells are read in pairs.
  if (state.size() == 1)
    return 2 * std::max<int64_t>(getByteSize(state[0]), 4);
  return 8 * static_cast<int64_t>(llvm::alignTo(state.size(), 2));
}

LogicalResult EachMatrixOp::verify() {
  auto isSlice = [](Type batch, Type slice) {
    auto whole = cast<MemRefType>(batch);
    auto part = dyn_cast<MemRefType>(slice);
    return part && part.getElementType() == whole.getElementType() &&
           part.getRank() + 1 == whole.getRank();
  };
  if (getBatches().empty() ||
      cast<MemRefType>(getBatches()[0].getType()).getRank() != 3)
    return emitOpError("needs a batch of matrices as its first operand");
  if (!llvm::equal(getBatches().getTypes(), getBody()->getArgumentTypes(),
                   isSlice))
    return emitOpError("needs a block argument for a slice of each operand");
  return success();
}

LogicalResult OrthogonalizeOp::verify() {
  if (getMatrices().empty() ||
      !llvm::equal(getMatrices().getTypes(), getRotated().getTypes()))
    return emitOpError("needs one or more matrices, and a result like each");
  return success();
}

LogicalResult ExtractSvdOp::verify() {
  const size_t factors = getFactors().size();
  if (getInput() || getCondition()) {
    if (!getInput() || !getCondition() || getMatrices().size() != 1 ||
        factors != 2 || getConjugate().size() != factors)
      return emitOpError("needs W alone, a condition and both factors to "
                         "find U from the input");
    return success();
  }
  if ((factors != 0 && factors != 2) || getConjugate().size() != factors ||
      getMatrices().size() != std::max<size_t>(factors, 1))
    return emitOpError("needs W alone, or W and V with a factor and a "
                       "conjugate flag for each");
  return success();
}

LogicalResult StoreOp::verify() {
  auto tensor = dyn_cast<RankedTensorType>(getValue().getType());
  const int64_t rank = tensor ? tensor.getRank() : 0;
  if (rank != getDestination().getType().getRank())
    return emitOpError("needs a destination of the value's rank");
  if (tensor && !(getOrder() && getValid()))
    return emitOpError("needs an order and a valid flag to store columns");
  if (getRank() && rank != 2)
    return emitOpError("can only complete a matrix");
  return success();
}

/// What a region sees of one column of a tensor; a scalar as it is.
static Type getColumnType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return type;
  if (tensor.getRank() == 1)
    return tensor.getElementType();
  return RankedTensorType::get({ShapedType::kDynamic}, tensor.getElementType());
}

LogicalResult EachColumnOp::verifyRegions() {
  return verifySignature(getRegion(), "body",
                         llvm::map_to_vector(getOperandTypes(), getColumnType),
                         llvm::map_to_vector(getResultTypes(), getColumnType));
}

LogicalResult SweepOp::verifyRegions() {
  const size_t inputs = getInputs().size();
  const Types results(getResultTypes());
  if (results.size() < inputs ||
      !llvm::equal(getInputs().getTypes(),
                   ArrayRef(results).take_front(inputs)) ||
      llvm::any_of(ArrayRef(results).drop_front(inputs),
                   llvm::IsaPred<TensorType>))
    return emitOpError("needs a result like each input, then only scalars");
  Types arguments;
  for (const Type type : getInputs().getTypes())
    arguments.append(2, getColumnType(type));
  Types yielded = arguments;
  llvm::append_range(yielded, ArrayRef(results).drop_front(inputs));
  return verifySignature(getRegion(), "body", arguments, yielded);
}

LogicalResult ReduceOp::verify() {
  if (!llvm::equal(getValues().getTypes(), getResultTypes()))
    return emitOpError("needs a result like each value");
  if (getWarps() && (getScratch().size() != 2 || getStride() != 1))
    return emitOpError("needs two buffers and stride 1 to span warps");
  return success();
}
