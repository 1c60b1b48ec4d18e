// The gems dialect.
#ifndef GEMS_DIALECT_GEMS_H
#define GEMS_DIALECT_GEMS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace gems {

/// An inclusive range of values that a feature of a shape may have.
struct Bounds {
  static constexpr int64_t unbounded = std::numeric_limits<int64_t>::max();
  int64_t low = 0;
  int64_t high = unbounded;

  bool isExact() const { return low == high; }
  bool isEmpty() const { return low > high; }
};

constexpr int warpSize = 32;
/// The shared memory that a block can have on every supported GPU, and on the
/// most generous one.
constexpr int64_t leastSharedBytes = int64_t{99} * 1024;
constexpr int64_t mostSharedBytes = int64_t{227} * 1024;

/// The architectures that code can be made for, each with the PTX version that
/// it takes: 78 is 7.8.
constexpr std::pair<int, int> ptxVersions[] = {{80, 78}, {86, 78},  {89, 78},
                                               {90, 78}, {100, 86}, {120, 87}};
constexpr int oldestArchitecture = ptxVersions[0].first;

/// The attributes of an op that has a class and a strategy.
constexpr llvm::StringLiteral shapeClassName = "shape_class";
constexpr llvm::StringLiteral strategyName = "strategy";

/// What `info` says of a matrix.
enum Info : uint8_t { Fine = 0, NotConverged = 1, NotFinite = 2 };

/// Whether only phases, loops, branches and choices lie between `op` and its
/// function.
bool isHostCode(mlir::Operation *op);

/// Attaches bufferization to the destination-style ops, and tiling to the
/// batched ones.
void registerArrayModels(mlir::DialectRegistry &registry);

/// The family of ops that a strategy is for.
template <typename Attr>
struct ForSvds : mlir::AttributeTrait::TraitBase<Attr, ForSvds> {};
template <typename Attr>
struct ForScans : mlir::AttributeTrait::TraitBase<Attr, ForScans> {};

/// Marks an op that takes the scans' strategies.
template <typename Op>
struct IsScan : mlir::OpTrait::TraitBase<Op, IsScan> {};

/// What the destination-style ops share.
void collectEffects(
    mlir::DestinationStyleOpInterface op,
    llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance> &effects);

/// Checks that `arrays` have one shape and one floating type, and that `seeds`
/// have those too, but at most one element along `axis`.
mlir::LogicalResult verifyFloatingLines(mlir::Operation *op,
                                        mlir::ValueRange arrays,
                                        mlir::ValueRange seeds, int64_t axis);

/// The two forms of a flag: the name of a BoolAttr, and an optional operand.
struct Flag {
  mlir::StringAttr constant;
  mlir::MutableOperandRange operand;
};

/// Checks that no flag has both.
mlir::LogicalResult verifyFlags(llvm::ArrayRef<Flag> flags);

/// Checks the type of the offsets of segments.
mlir::LogicalResult verifyOffsets(mlir::Operation *op, mlir::Value offsets);

} // namespace gems

#include "gems/Dialect.h.inc"
#include "gems/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "gems/Attributes.h.inc"

namespace gems {

/// The strategies that an op with this one may end up with.
llvm::SmallVector<mlir::Attribute> getAlternatives(mlir::Attribute strategy);

template <template <typename> class Family>
bool isStrategy(mlir::Attribute strategy) {
  return llvm::all_of(getAlternatives(strategy), [](mlir::Attribute one) {
    return one.hasTrait<Family>();
  });
}

} // namespace gems

#include "gems/OpInterfaces.h.inc"
#define GET_OP_CLASSES
#include "gems/Ops.h.inc"

#endif
