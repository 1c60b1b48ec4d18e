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

/// What `info` says of a matrix.
enum Info : uint8_t { Fine = 0, NotConverged = 1, NotFinite = 2 };

/// Whether only phases, loops and branches lie between `op` and its function.
bool isHostCode(mlir::Operation *op);

/// Attaches tiling and bufferization to the ops on tensors.
void registerInterfaces(mlir::DialectRegistry &registry);

} // namespace gems

#include "gems/Dialect.h.inc"
#include "gems/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "gems/Attributes.h.inc"
#define GET_OP_CLASSES
#include "gems/Ops.h.inc"

#endif
