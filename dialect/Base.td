#ifndef GEMS_BASE_TD
#define GEMS_BASE_TD

include "mlir/IR/OpBase.td"

def Gems_Dialect : Dialect {
  let name = "gems";
  let cppNamespace = "::gems";
  let summary = "Singular value decompositions and scans for GPUs";
  let description = [{
    `gems.svd`, `gems.cumprod` and `gems.linear_recurrence` are public and stable.
    Every other op, and every attribute, is internal: it belongs to a stage of the
    lowering and may change in any release.
  }];
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::complex::ComplexDialect",
    "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect",
    "::mlir::vector::VectorDialect"
  ];
}

class Gems_Op<string mnemonic, list<Trait> traits = []>
    : Op<Gems_Dialect, mnemonic, traits>;

def Gems_IsScan : NativeOpTrait<"IsScan"> {
  let cppNamespace = "::gems";
}

def Gems_Array : AnyTypeOf<[AnyRankedTensor, AnyMemRef], "tensor or memref",
                           "::mlir::ShapedType">;
def Gems_Matrix : 2DTensorOf<[AnyFloat, AnyComplex]>;
def Gems_Column : AnyTypeOf<[1DTensorOf<[AnyFloat, AnyComplex]>,
                             VectorOfNonZeroRankOf<[AnyFloat]>], "column">;
def Gems_Number : AnyTypeOf<[AnyFloat, AnyComplex], "real or complex number">;

class Gems_Pointer<int space, string summary>
    : Type<CPred<"$_self == ::mlir::LLVM::LLVMPointerType::get("
                 "$_self.getContext(), " # space # ")">, summary>,
      BuildableType<"::mlir::LLVM::LLVMPointerType::get("
                    "$_builder.getContext(), " # space # ")">;
def Gems_GlobalPointer : Gems_Pointer<1, "pointer to global memory">;
def Gems_SharedPointer : Gems_Pointer<3, "pointer to shared memory">;
def Gems_ClusterPointer : Gems_Pointer<7, "pointer to a cluster's shared memory">;

#endif
