// RUN: gems-opt %s | gems-opt | FileCheck %s
// RUN: gems-opt %s --mlir-print-op-generic | gems-opt | FileCheck %s

!matrix = tensor<?x?xf32>

// CHECK-LABEL: @scan
// CHECK: gems.scan ins(%arg0 : memref<?xi1>) outs(%arg1 : memref<?xi32>) dim(0) exclusive(%arg2) reverse(%arg3)
// CHECK-SAME: {headroom = 8 : i32, identity = [1 : i32], strategy = #gems.row_scan<>} read {
// CHECK: arith.extui
// CHECK: } combine {
// CHECK: %[[PRODUCT:.*]] = arith.muli
// CHECK-NEXT: gems.yield %[[PRODUCT]] : i32
// CHECK: } normalize {
// CHECK: } write {
func.func @scan(%x: memref<?xi1>, %y: memref<?xi32>, %exclusive: i1, %reverse: i1) {
  gems.scan ins(%x : memref<?xi1>) outs(%y : memref<?xi32>) dim(0)
      exclusive(%exclusive) reverse(%reverse)
      {headroom = 8 : i32, identity = [1 : i32], strategy = #gems.row_scan<>}
  read {
  ^bb0(%a: i8):
    %wide = arith.extui %a : i8 to i32
    gems.yield %wide : i32
  } combine {
  ^bb0(%a: i32, %b: i32):
    %product = arith.muli %a, %b : i32
    gems.yield %product : i32
  } normalize {
  ^bb0(%a: i32):
    gems.yield %a : i32
  } write {
  ^bb0(%a: i32):
    gems.yield %a : i32
  }
  return
}

// CHECK-LABEL: @each_matrix
// CHECK: gems.each_matrix(%arg0, %arg1 : memref<?x?x?xf32>, memref<?xi32>) attributes {shape_class = #gems.shape_class<rows to 4>, strategy = #gems.register_jacobi<scope = thread>} {
// CHECK-NEXT: ^bb0(%arg2: memref<?x?xf32>, %arg3: memref<i32>):
func.func @each_matrix(%a: memref<?x?x?xf32>, %info: memref<?xi32>) {
  gems.each_matrix(%a, %info : memref<?x?x?xf32>, memref<?xi32>) attributes {
      shape_class = #gems.shape_class<rows to 4>, strategy = #gems.register_jacobi<scope = thread>} {
  ^bb0(%matrix: memref<?x?xf32>, %flag: memref<i32>):
  }
  return
}

// CHECK-LABEL: @factorization
// CHECK: %scaled, %unit, %finite = gems.equilibrate %arg0 : tensor<?x?xf32>, f32
// CHECK: %rotated:2, %converged = gems.orthogonalize(%scaled, %arg0 : {{.*}}) tolerance(%arg1 : f32) small_angle(%arg1 : f32) max_sweeps(%arg2) -> tensor<?x?xf32>, tensor<?x?xf32>
// CHECK: gems.extract_svd(%rotated#0 : tensor<?x?xf32>) unit(%unit : f32) valid(%finite) values(%arg3 : memref<?xf32>){{$}}
// CHECK: gems.extract_svd(%rotated#0, %rotated#1 : {{.*}}) factors(%arg4, %arg4 : {{.*}}) conjugate(%finite, %converged)
func.func @factorization(%a: !matrix, %x: f32, %sweeps: i32, %s: memref<?xf32>, %q: memref<?x?xf32>) {
  %scaled, %unit, %finite = gems.equilibrate %a : !matrix, f32
  %w, %v, %converged = gems.orthogonalize(%scaled, %a : !matrix, !matrix)
      tolerance(%x : f32) small_angle(%x : f32) max_sweeps(%sweeps) -> !matrix, !matrix
  gems.extract_svd(%w : !matrix) unit(%unit : f32) valid(%finite) values(%s : memref<?xf32>)
  gems.extract_svd(%w, %v : !matrix, !matrix) unit(%unit : f32) valid(%finite)
      values(%s : memref<?xf32>) factors(%q, %q : memref<?x?xf32>, memref<?x?xf32>)
      conjugate(%finite, %converged)
  return
}
