include "mlir/Pass/PassBase.td"

def ConvertToNvvm : Pass<"gems-convert-to-nvvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Convert a kernel to the LLVM and NVVM dialects";
  let description = [{
    The result calls no library, so it needs no part of the CUDA toolkit.
  }];
}

def LowerHost : Pass<"gems-lower-host", "::mlir::ModuleOp"> {
  let summary = "Turn each entry into the three functions of the module interface";
  let description = [{
    `accepts` keeps an entry's requirements, `workspace` its reservations, and
    `run` its launches. All three are in the LLVM dialect.
  }];
}
