#ifndef GEMS_OPINTERFACES_TD
#define GEMS_OPINTERFACES_TD

include "mlir/IR/OpBase.td"

def Gems_BatchedOp : OpInterface<"BatchedOp"> {
  let cppNamespace = "::gems";
  let description = [{
    A destination-style op whose work is independent along some dimensions,
    which have the same numbers in all its batched arrays. It gets `TilingInterface`.
  }];
  let methods = [
    InterfaceMethod<"In ascending order.",
                    "::llvm::SmallVector<int64_t>", "getIndependentDims">,
    InterfaceMethod<"Whether an operand is an array with those dimensions.",
                    "bool", "isBatched", (ins "::mlir::OpOperand &":$operand), "",
                    [{ return ::llvm::isa<::mlir::ShapedType>(operand.get().getType()); }]>,
    InterfaceMethod<"Renumbers what the op says of its dimensions, before its "
                    "arrays lose the independent one `dim`.",
                    "void", "forgetDim", (ins "int64_t":$dim), "", "return;">
  ];
}

def Gems_FlaggedOp : OpInterface<"FlaggedOp"> {
  let cppNamespace = "::gems";
  let description = [{
    An op with optional i1 operands that may also be written in place, as `true` or
    `false`. `gems-prepare` turns those into operands, so no later pass meets one.
  }];
  let methods = [
    InterfaceMethod<"They are out of date once an operand has been added.",
                    "::llvm::SmallVector<::gems::Flag>", "getFlags">
  ];
  let verify = [{ return verifyFlags(::llvm::cast<ConcreteOp>($_op).getFlags()); }];
}

#endif
