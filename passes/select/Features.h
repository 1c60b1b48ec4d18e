// The features of a shape that classes and tuning rules speak of.
#ifndef GEMS_PASSES_SELECT_FEATURES_H
#define GEMS_PASSES_SELECT_FEATURES_H

#include "dialect/Gems.h"
#include "passes/emit/Expr.h"

namespace gems {

constexpr llvm::StringLiteral shapeClassName = "shape_class";
constexpr llvm::StringLiteral strategyName = "strategy";

/// Whether `op` is gems.svd, gems.cumprod or a scan of its gradient, which have
/// a class and a strategy.
bool isPublic(mlir::Operation *op);

/// The op's class; the class of all shapes if it has none.
ShapeClassAttr getShapeClass(mlir::Operation *op);

/// Builds each feature of a public op as an i64, a constant if it is static.
llvm::SmallVector<std::pair<llvm::StringRef, Value>>
emitFeatures(mlir::Operation *op);

/// Reports a bound of `shapes` on a feature that `op` does not have.
mlir::LogicalResult
checkFeatures(mlir::Operation *op, ShapeClassAttr shapes,
              llvm::function_ref<mlir::InFlightDiagnostic()> diagnose);

} // namespace gems

#endif
