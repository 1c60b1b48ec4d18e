// RUN: gems-opt %s --gems-expand-factorizations | FileCheck %s --implicit-check-not=gems.equilibrate \
// RUN:   --implicit-check-not=gems.orthogonalize --implicit-check-not=gems.extract_svd

!matrix = tensor<?x?xf32>

// CHECK-LABEL: @equilibrate
// CHECK: gems.each_column(%arg0
// CHECK: gems.magnitude
// CHECK: %[[SCALED:.*]] = gems.each_column(%arg0
// CHECK: gems.scale
// CHECK: return %[[SCALED]]
func.func @equilibrate(%a: !matrix) -> (!matrix, f32, i1) {
  %r:3 = gems.equilibrate %a : !matrix, f32
  return %r#0, %r#1, %r#2 : !matrix, f32, i1
}

// One rotation turns the columns of both matrices.
// CHECK-LABEL: @orthogonalize
// CHECK: scf.while
// CHECK: gems.sweep
// CHECK: gems.pair_gram %[[P:.*]], %[[Q:.*]] :
// CHECK: gems.jacobi_rotation
// CHECK: gems.rotate %[[P]], %[[Q]] by %[[A:[a-z0-9_]+]], %[[B:[a-z0-9_]+]]
// CHECK: gems.rotate %{{.*}} by %[[A]], %[[B]]
// CHECK: arith.cmpi {{.*}}, %arg3
// CHECK: %[[AGAIN:.*]] = gems.agree
// CHECK: scf.condition(%[[AGAIN]])
func.func @orthogonalize(%a: !matrix, %v: !matrix, %x: f32, %sweeps: i32) -> (!matrix, !matrix, i1) {
  %r:3 = gems.orthogonalize(%a, %v : !matrix, !matrix) tolerance(%x : f32)
      small_angle(%x : f32) max_sweeps(%sweeps) -> !matrix, !matrix
  return %r#0, %r#1, %r#2 : !matrix, !matrix, i1
}

// All three outputs take one order, and only U needs completing.
// CHECK-LABEL: @extract
// CHECK: %[[ORDER:.*]] = gems.sort_order
// CHECK: gems.store %{{.*}}, %arg4 order(%[[ORDER]] : tensor<?xi32>) valid(%arg3)
// CHECK: gems.store %{{.*}}, %arg5 order(%[[ORDER]] : tensor<?xi32>) rank(
// CHECK: gems.store %{{.*}}, %arg6 order(%[[ORDER]] : tensor<?xi32>) conjugate(
func.func @extract(%w: !matrix, %v: !matrix, %unit: f32, %finite: i1, %s: memref<?xf32>,
                   %left: memref<?x?xf32>, %right: memref<?x?xf32>, %flag: i1) {
  gems.extract_svd(%w, %v : !matrix, !matrix) unit(%unit : f32) valid(%finite)
      values(%s : memref<?xf32>) factors(%left, %right : memref<?x?xf32>, memref<?x?xf32>)
      conjugate(%flag, %flag)
  return
}

// After a QR factorisation the columns are V, and U follows from the input.
// CHECK-LABEL: @extract_with_input
// CHECK: %[[ORDER:.*]] = gems.sort_order
// CHECK: gems.store %{{.*}}, %arg3 order(%[[ORDER]] :
// CHECK: gems.store_factors %{{.*}} of %arg4 into %arg5, %arg6 order(%[[ORDER]]) rank(
// CHECK-SAME: valid(%arg2) condition(%arg8 : f32)
func.func @extract_with_input(%w: !matrix, %unit: f32, %finite: i1, %s: memref<?xf32>,
    %a: memref<?x?xf32>, %left: memref<?x?xf32>, %right: memref<?x?xf32>, %flag: i1, %most: f32) {
  gems.extract_svd(%w : !matrix) unit(%unit : f32) valid(%finite)
      values(%s : memref<?xf32>) factors(%left, %right : memref<?x?xf32>, memref<?x?xf32>)
      conjugate(%flag, %flag) input(%a : memref<?x?xf32>) condition(%most : f32)
  return
}
