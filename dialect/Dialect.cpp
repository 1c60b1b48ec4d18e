#include "dialect/FactorOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using UnresolvedOperand = mlir::OpAsmParser::UnresolvedOperand;

/// `true`, `false` or an operand.
static mlir::ParseResult parseFlag(mlir::OpAsmParser &parser,
                                   std::optional<UnresolvedOperand> &operand,
                                   mlir::BoolAttr &constant) {
  for (const bool value : {true, false})
    if (succeeded(parser.parseOptionalKeyword(value ? "true" : "false"))) {
      constant = parser.getBuilder().getBoolAttr(value);
      return mlir::success();
    }
  return parser.parseOperand(operand.emplace());
}

static void printFlag(mlir::OpAsmPrinter &printer, mlir::Operation *,
                      mlir::Value operand, mlir::BoolAttr constant) {
  if (operand)
    printer << operand;
  else
    printer << constant;
}

#include "gems/Dialect.cpp.inc"
#include "gems/Enums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "gems/Attributes.cpp.inc"
#include "gems/OpInterfaces.cpp.inc"
#define GET_OP_CLASSES
#include "gems/Ops.cpp.inc"

void gems::GemsDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "gems/Attributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "gems/Ops.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "gems/FactorOps.cpp.inc"
      >();
}
