// The interfaces of Interfaces.td, and what the families use to implement them.
#ifndef GEMS_PASSES_INTERFACES_H
#define GEMS_PASSES_INTERFACES_H

#include "dialect/Gems.h"
#include "passes/emit/Expr.h"
#include "passes/select/Draft.h"

namespace gems {

/// A number that describes a shape.
struct Feature {
  enum Kind : uint8_t {
    Fixed,
    /// It shrinks with the independent dimensions, as in a plan that runs a
    /// smaller batch.
    OfBatch
  };

  llvm::StringRef name;
  /// An i64, which is a constant if the types settle it.
  Value value;
  Kind kind = Fixed;
  /// What the types say of it otherwise.
  Bounds known = {};
};
using Features = llvm::SmallVector<Feature>;

/// What a strategy is asked to run.
struct Workload {
  Type element;
  ShapeClassAttr shapes;
  TargetAttr target;
};

/// The calls of a workload that a strategy accepts.
enum class Fit : uint8_t { None, Some, All };

using Diagnose = llvm::function_ref<mlir::InFlightDiagnostic()>;

} // namespace gems

#include "gems/PassOpInterfaces.h.inc"
#include "gems/StrategyInterface.h.inc"

namespace gems {

/// The op's class; the class of all shapes if it has none.
ShapeClassAttr getShapeClass(mlir::Operation *op);

/// Null if the op has none.
Strategy getStrategy(mlir::Operation *op);

/// Builds an i1: whether those of the features that `shapes` bounds meet it.
Value isInClass(llvm::ArrayRef<Feature> features, ShapeClassAttr shapes);

/// Reports a bound of `shapes` on a feature that `op` does not have.
mlir::LogicalResult checkFeatures(mlir::Operation *op, ShapeClassAttr shapes,
                                  Diagnose diagnose);

/// Builds an i1: whether the first `dims` sizes of the arrays are equal.
Value haveEqualSizes(Value a, Value b, int64_t dims);

/// Builds an i1: whether all the op's arrays have the same sizes.
Value haveOneShape(mlir::Operation *op);

/// For TunedOp::buildEntry: an empty function that the runtime knows as `name`.
/// It takes the input, the outputs and the scalars, and returns the outputs.
mlir::func::FuncOp makeEntry(llvm::StringRef name, Type input,
                             mlir::TypeRange outputs, mlir::TypeRange scalars);

// Models of the interfaces of one method, from a function of the op.

template <typename Op, Features (*Function)(Op)>
struct Classified : ClassifiedOp::ExternalModel<Classified<Op, Function>, Op> {
  Features emitFeatures(mlir::Operation *op) const {
    return Function(llvm::cast<Op>(op));
  }
};

template <typename Op, auto Function = haveOneShape>
struct Guarded : GuardedOp::ExternalModel<Guarded<Op, Function>, Op> {
  Value emitSizeCheck(mlir::Operation *op) const {
    return Function(llvm::cast<Op>(op));
  }
};

template <typename Op, void (*Function)(Op)>
struct Expanded : CompositeStage::ExternalModel<Expanded<Op, Function>, Op> {
  void expand(mlir::Operation *op) const { Function(llvm::cast<Op>(op)); }
};

template <typename Op, mlir::LogicalResult (*Function)(Op)>
struct Decomposed
    : DecomposableOp::ExternalModel<Decomposed<Op, Function>, Op> {
  mlir::LogicalResult decompose(mlir::Operation *op) const {
    return Function(llvm::cast<Op>(op));
  }
};

template <typename Op, void (*Function)(Op)>
struct Distributed
    : DistributableOp::ExternalModel<Distributed<Op, Function>, Op> {
  mlir::LogicalResult distribute(mlir::Operation *op) const {
    Function(llvm::cast<Op>(op));
    return mlir::success();
  }
};

template <typename Op, Values (*Function)(Op)>
struct Lowered : CooperativeOp::ExternalModel<Lowered<Op, Function>, Op> {
  Values lower(mlir::Operation *op) const {
    return Function(llvm::cast<Op>(op));
  }
};

} // namespace gems

#endif
