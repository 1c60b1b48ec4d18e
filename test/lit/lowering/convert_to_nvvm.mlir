// RUN: gems-opt %s --gems-convert-to-nvvm | FileCheck %s --implicit-check-not=__nv_ \
// RUN:   --implicit-check-not=unrealized_conversion_cast

// Shared memory is external, or the driver would allot it no bytes.
// CHECK: llvm.mlir.global external @[[SHARED:.*]]() {addr_space = 3 : i32, alignment = 128
// CHECK: llvm.func @kernel
// CHECK-SAME: nvvm.kernel
// CHECK-SAME: nvvm.maxntid = array<i32: 64
// CHECK-SAME: nvvm.minctasm = 2
// CHECK-DAG: llvm.mlir.addressof @[[SHARED]]
// CHECK-DAG: llvm.intr.sqrt
// CHECK-DAG: llvm.intr.fma
// CHECK-DAG: llvm.nvvm.rsqrt.approx
// CHECK-DAG: nvvm.shfl.sync
// CHECK-DAG: llvm.cond_br
// CHECK-DAG: nvvm.barrier
gpu.module @image {
  gpu.func @kernel(%x: f32, %lane: i32) kernel
      attributes {gems.max_threads = 64 : i32, gems.resident_blocks = 2 : i32} {
    %shared = gems.shared_memory
    %width = arith.constant 32 : i32
    %root = math.sqrt %x : f32
    %sum = math.fma %root, %x, %x : f32
    %estimate = gems.rsqrt %sum : f32
    %other, %valid = gpu.shuffle idx %estimate, %lane, %width : f32
    scf.if %valid {
      llvm.store %other, %shared : f32, !llvm.ptr<3>
    }
    gpu.barrier
    gpu.return
  }
}
