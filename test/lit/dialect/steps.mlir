// RUN: gems-opt %s | gems-opt | FileCheck %s
// RUN: gems-opt %s --mlir-print-op-generic | gems-opt | FileCheck %s

!matrix = tensor<?x?xf32>
!column = tensor<?xf32>

// CHECK-LABEL: @memory
// CHECK: %0 = gems.load %arg0 : memref<?x?xf16> -> tensor<?x?xf32>
// CHECK: %1 = gems.identity %0 : tensor<?x?xf32>
// CHECK: %2 = gems.sort_order %arg2 : tensor<?xf32> -> tensor<?xi32>
// CHECK: gems.store %1, %arg0 order(%2 : tensor<?xi32>) rank(%arg3) conjugate(%arg4) valid(%arg4) : tensor<?x?xf32>, memref<?x?xf16>
// CHECK: gems.store %arg3, %arg1 : i32, memref<i32>
func.func @memory(%a: memref<?x?xf16>, %info: memref<i32>, %keys: !column, %n: i32, %flag: i1) {
  %w = gems.load %a : memref<?x?xf16> -> !matrix
  %v = gems.identity %w : !matrix
  %order = gems.sort_order %keys : !column -> tensor<?xi32>
  gems.store %v, %a order(%order : tensor<?xi32>) rank(%n) conjugate(%flag) valid(%flag)
      : !matrix, memref<?x?xf16>
  gems.store %n, %info : i32, memref<i32>
  return
}

// CHECK-LABEL: @columns
// CHECK: %0:2 = gems.each_column(%arg0 : tensor<?x?xf32>) -> tensor<?x?xf32>, f32 {
// CHECK: %1 = gems.magnitude %arg1 : tensor<?xf32> -> f32
// CHECK: %2 = gems.rsqrt %1 : f32
// CHECK: %3 = gems.scale %arg1, %2 : tensor<?xf32>, f32
// CHECK: gems.yield %3, %1 : tensor<?xf32>, f32
func.func @columns(%a: !matrix) {
  %r:2 = gems.each_column(%a : !matrix) -> !matrix, f32 {
  ^bb0(%column: !column):
    %largest = gems.magnitude %column : !column -> f32
    %factor = gems.rsqrt %largest : f32
    %scaled = gems.scale %column, %factor : !column, f32
    gems.yield %scaled, %largest : !column, f32
  }
  return
}

// CHECK-LABEL: @pairs
// CHECK: %0:2 = gems.sweep(%arg0 : tensor<?x?xf32>) -> tensor<?x?xf32>, i1 {
// CHECK: %2 = gems.pair_gram %arg3, %arg4 : tensor<?xf32> -> f32
// CHECK: %3 = gems.jacobi_rotation %arg1, %2 enable(%arg2) : f32, f32
// CHECK: %newP, %newQ = gems.rotate %arg3, %arg4 by %3, %3 : tensor<?xf32>, f32
// CHECK: gems.agree %0#1
func.func @pairs(%a: !matrix, %half: f32, %enable: i1) {
  %r:2 = gems.sweep(%a : !matrix) -> !matrix, i1 {
  ^bb0(%p: !column, %q: !column):
    %gamma = gems.pair_gram %p, %q : !column -> f32
    %t = gems.jacobi_rotation %half, %gamma enable(%enable) : f32, f32
    %new:2 = gems.rotate %p, %q by %t, %t : !column, f32
    gems.yield %new#0, %new#1, %enable : !column, !column, i1
  }
  %again = gems.agree %r#1
  return
}
