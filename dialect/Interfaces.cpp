// Tiling and bufferization of the destination-style ops.
#include "dialect/Gems.h"

#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/Interfaces/TilingInterface.h"

using namespace mlir;
using namespace gems;

using Sizes = SmallVector<OpFoldResult>;

/// The dimensions along which the op's work is independent. They have the same
/// numbers in every operand.
static SmallVector<int64_t> getIndependentDims(SvdOp op) {
  return llvm::to_vector(llvm::seq(op.getInput().getType().getRank() - 2));
}

static SmallVector<int64_t> getIndependentDims(CumprodOp op) {
  return llvm::filter_to_vector(
      llvm::seq(op.getInput().getType().getRank()),
      [&](int64_t dim) { return dim != op.getAxis(); });
}

static Sizes getSizes(OpBuilder &b, Value array) {
  return isa<TensorType>(array.getType())
             ? tensor::getMixedSizes(b, array.getLoc(), array)
             : memref::getMixedSizes(b, array.getLoc(), array);
}

namespace {

template <typename Op>
struct Tiling : TilingInterface::ExternalModel<Tiling<Op>, Op> {
  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return SmallVector<utils::IteratorType>(
        getIndependentDims(cast<Op>(op)).size(), utils::IteratorType::parallel);
  }

  SmallVector<Range> getIterationDomain(Operation *op, OpBuilder &b) const {
    const Sizes sizes = getSizes(b, op->getOperand(0));
    return llvm::map_to_vector(
        getIndependentDims(cast<Op>(op)), [&](int64_t dim) {
          return Range{b.getIndexAttr(0), sizes[dim], b.getIndexAttr(1)};
        });
  }

  /// The part of `array` that a tile covers.
  static std::pair<Sizes, Sizes> place(Operation *op, OpBuilder &b, Value array,
                                       ArrayRef<OpFoldResult> tileOffsets,
                                       ArrayRef<OpFoldResult> tileSizes) {
    Sizes sizes = getSizes(b, array);
    Sizes offsets(sizes.size(), b.getIndexAttr(0));
    for (auto [loop, dim] : llvm::enumerate(getIndependentDims(cast<Op>(op)))) {
      offsets[dim] = tileOffsets[loop];
      sizes[dim] = tileSizes[loop];
    }
    return {offsets, sizes};
  }

  FailureOr<TilingResult>
  getTiledImplementation(Operation *op, OpBuilder &b,
                         ArrayRef<OpFoldResult> tileOffsets,
                         ArrayRef<OpFoldResult> tileSizes) const {
    TilingResult result;
    SmallVector<Value> operands(op->getOperands());
    for (Value &operand : operands) {
      if (!isa<ShapedType>(operand.getType()))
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
    // The outputs follow the one input.
    const ValueRange outputs =
        ValueRange(operands).slice(1, op->getNumResults());
    Operation *tiled = clone(b, op, outputs.getTypes(), operands);
    tiled->removeAttr(cast<Op>(op).getShapeClassAttrName());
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
        place(op, b, op->getOperand(1 + number), tileOffsets, tileSizes);
    return success();
  }
};

template <typename Op>
struct Bufferization
    : bufferization::DstBufferizableOpInterfaceExternalModel<Bufferization<Op>,
                                                             Op> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const bufferization::AnalysisState &) const {
    return !cast<DestinationStyleOpInterface>(op).isDpsInit(&operand);
  }

  /// A scan reads each element before it writes there, so it runs in place.
  bool bufferizesToElementwiseAccess(Operation *op,
                                     const bufferization::AnalysisState &,
                                     ArrayRef<OpOperand *>) const {
    return !isa<SvdOp>(op);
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
    bufferization::replaceOpWithBufferizedValues(
        rewriter, op, ValueRange(operands).slice(1, op->getNumResults()));
    return success();
  }
};

} // namespace

void gems::registerInterfaces(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, GemsDialect *) {
    SvdOp::attachInterface<Tiling<SvdOp>, Bufferization<SvdOp>>(*context);
    CumprodOp::attachInterface<Tiling<CumprodOp>, Bufferization<CumprodOp>>(
        *context);
    CastOp::attachInterface<Bufferization<CastOp>>(*context);
  });
}
