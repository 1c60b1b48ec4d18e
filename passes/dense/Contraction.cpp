// Sends the matrix products among linalg ops to gems.matmul.
#include "passes/dense/Dense.h"
#include "passes/dense/Loops.h"

#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;
using namespace gems;

/// The loops of C += A · B in floating point, if `op` is that.
static std::optional<linalg::ContractionDimensions>
findProduct(linalg::LinalgOp op) {
  if (op.getNumDpsInputs() != 2 || op.getNumDpsInits() != 1 ||
      op.getBlock()->getOperations().size() != 3 ||
      !linalg::detail::isContractionBody(
          *op.getBlock(), [](Operation *multiply, Operation *add) {
            return isa<arith::MulFOp, complex::MulOp>(multiply) &&
                   isa<arith::AddFOp, complex::AddOp>(add);
          }))
    return std::nullopt;
  const FailureOr<linalg::ContractionDimensions> dims =
      linalg::inferContractionDims(op);
  if (failed(dims) || dims->m.size() != 1 || dims->n.size() != 1 ||
      dims->k.size() != 1 || dims->batch.size() > 2 ||
      op.getNumLoops() != dims->batch.size() + 3 ||
      !llvm::all_of(op.getIndexingMapsArray(),
                    [](AffineMap map) { return map.isProjectedPermutation(); }))
    return std::nullopt;
  return static_cast<const linalg::ContractionDimensions &>(*dims);
}

void gems::distributeLinalg(linalg::LinalgOp op) {
  const std::optional<linalg::ContractionDimensions> dims = findProduct(op);
  if (!dims)
    return distributeLoops(op);
  auto arrange = [&](unsigned operand, unsigned rows, unsigned columns) {
    const AffineMap map = op.getIndexingMapsArray()[operand];
    SmallVector<int64_t> order;
    for (const unsigned loop :
         llvm::concat<const unsigned>(dims->batch, std::array{rows, columns}))
      order.push_back(
          map.getResultPosition(getAffineDimExpr(loop, op.getContext()))
              .value_or(0));
    return Array(View::of(op->getOperand(operand)).permute(order).padTo(4));
  };
  const unsigned m = dims->m[0], n = dims->n[0], k = dims->k[0];
  const Array a = arrange(0, m, k), b = arrange(1, k, n), c = arrange(2, m, n);
  ifThen(
      min(c.sizes[2], c.sizes[3]) >= leastProductSide,
      [&] {
        Matmul product;
        product.accumulate = product.single = true;
        MatmulOp matmul = product(a, b, c);
        distributeStage(matmul);
        matmul.erase();
      },
      [&] { distributeLoops(op); });
}
