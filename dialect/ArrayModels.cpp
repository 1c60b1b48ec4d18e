// Tiling and bufferization of the destination-style ops.
#include "dialect/Gems.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/Interfaces/TilingInterface.h"

using namespace mlir;
using namespace gems;

using Sizes = SmallVector<OpFoldResult>;

static SmallVector<int64_t> getIndependentDims(Operation *op) {
  return cast<BatchedOp>(op).getIndependentDims();
}

/// Those of `operands` that stand where `op` has the outputs of its results.
static ValueRange getOutputs(Operation *op, ValueRange operands) {
  const OperandRange outputs =
      cast<DestinationStyleOpInterface>(op).getDpsInits();
  return operands.slice(outputs.getBeginOperandIndex(), op->getNumResults());
}

static Sizes getSizes(OpBuilder &b, Value array) {
  return isa<TensorType>(array.getType())
             ? tensor::getMixedSizes(b, array.getLoc(), array)
             : memref::getMixedSizes(b, array.getLoc(), array);
}

namespace {

struct Tiling : TilingInterface::ExternalModel<Tiling, BatchedOp> {
  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return SmallVector<utils::IteratorType>(getIndependentDims(op).size(),
                                            utils::IteratorType::parallel);
  }

  SmallVector<Range> getIterationDomain(Operation *op, OpBuilder &b) const {
    const Sizes sizes = getSizes(b, op->getOperand(0));
    return llvm::map_to_vector(getIndependentDims(op), [&](int64_t dim) {
      return Range{b.getIndexAttr(0), sizes[dim], b.getIndexAttr(1)};
    });
  }

  /// The part of `array` that a tile covers. An output that is left out has no
  /// elements, and neither has its part.
  static std::pair<Sizes, Sizes> place(Operation *op, OpBuilder &b, Value array,
                                       ArrayRef<OpFoldResult> tileOffsets,
                                       ArrayRef<OpFoldResult> tileSizes) {
    Sizes sizes = getSizes(b, array);
    Sizes offsets(sizes.size(), b.getIndexAttr(0));
    for (auto [loop, dim] : llvm::enumerate(getIndependentDims(op))) {
      auto get = [&](OpFoldResult size) {
        return getValueOrCreateConstantIndexOp(b, op->getLoc(), size);
      };
      const Value whole = get(sizes[dim]);
      const Value first = b.createOrFold<arith::MinSIOp>(
          op->getLoc(), get(tileOffsets[loop]), whole);
      offsets[dim] = getAsOpFoldResult(first);
      sizes[dim] = getAsOpFoldResult(b.createOrFold<arith::MinSIOp>(
          op->getLoc(), get(tileSizes[loop]),
          b.createOrFold<arith::SubIOp>(op->getLoc(), whole, first)));
    }
    return {offsets, sizes};
  }

  FailureOr<TilingResult>
  getTiledImplementation(Operation *op, OpBuilder &b,
                         ArrayRef<OpFoldResult> tileOffsets,
                         ArrayRef<OpFoldResult> tileSizes) const {
    TilingResult result;
    SmallVector<Value> operands(op->getOperands());
    for (auto [operand, use] : llvm::zip_equal(operands, op->getOpOperands())) {
      if (!cast<BatchedOp>(op).isBatched(use))
        continue;
      auto [offsets, sizes] = place(op, b, operand, tileOffsets, tileSizes);
      const Sizes strides(sizes.size(), b.getIndexAttr(1));
      if (isa<TensorType>(operand.getType()))
        operand = tensor::ExtractSliceOp::create(b, op->getLoc(), operand,
                                                 offsets, sizes, strides);
      else
        operand = memref::SubViewOp::create(b, op->getLoc(), operand, offsets,
                                            sizes, strides);
      result.generatedSlices.push_back(operand.getDefiningOp());
    }
    Operation *tiled =
        clone(b, op, getOutputs(op, operands).getTypes(), operands);
    tiled->removeAttr(shapeClassName);
    result.tiledOps = {tiled};
    result.tiledValues = tiled->getResults();
    return result;
  }

  LogicalResult getResultTilePosition(Operation *op, OpBuilder &b,
                                      unsigned number,
                                      ArrayRef<OpFoldResult> tileOffsets,
                                      ArrayRef<OpFoldResult> tileSizes,
                                      Sizes &offsets, Sizes &sizes) const {
    std::tie(offsets, sizes) =
        place(op, b, getOutputs(op, op->getOperands())[number], tileOffsets,
              tileSizes);
    return success();
  }
};

struct Bufferization : bufferization::DstBufferizableOpInterfaceExternalModel<
                           Bufferization, DestinationStyleOpInterface> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const bufferization::AnalysisState &) const {
    return !cast<DestinationStyleOpInterface>(op).isDpsInit(&operand);
  }

  /// A scan reads each element before it writes there, so it runs in place.
  bool bufferizesToElementwiseAccess(Operation *op,
                                     const bufferization::AnalysisState &,
                                     ArrayRef<OpOperand *>) const {
    return op->hasTrait<IsScan>() || isa<CastOp>(op);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const bufferization::BufferizationOptions &options,
                          bufferization::BufferizationState &state) const {
    SmallVector<Value> operands(op->getOperands());
    for (Value &operand : operands) {
      if (!isa<TensorType>(operand.getType()))
        continue;
      const FailureOr<Value> buffer =
          bufferization::getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      operand = *buffer;
    }
    clone(rewriter, op, TypeRange(), operands);
    bufferization::replaceOpWithBufferizedValues(rewriter, op,
                                                 getOutputs(op, operands));
    return success();
  }
};

} // namespace

void gems::registerArrayModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, GemsDialect *dialect) {
    for (RegisteredOperationName op : context->getRegisteredOperations()) {
      if (&op.getDialect() != dialect)
        continue;
      if (op.hasInterface<BatchedOp>())
        op.attachInterface<Tiling>();
      if (op.hasInterface<DestinationStyleOpInterface>())
        op.attachInterface<Bufferization>();
    }
  });
}
