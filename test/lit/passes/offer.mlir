// RUN: gems-opt %s --gems-classify --gems-offer | FileCheck %s --implicit-check-not=func.func

// A lone op of an exact shape keeps its function, and gains one that the runtime's
// own call finds, with every option as an argument.
// CHECK: func.func @small(
// CHECK: func.func @small_as_svdvals(%arg0: tensor<?x5x3xf32>, %arg1: tensor<?x?xf32>, %arg2: tensor<?xi32>, %arg3: f64, %arg4: i32)
// CHECK-SAME: gems.name = "svdvals"
// CHECK-NEXT: gems.svd {{.*}} limits(%arg3, %arg4) {shape_class = #gems.shape_class<columns = 3, extra = 0, rows = 5, vectors = 0>}
func.func @small(%a: memref<?x5x3xf32>, %s: memref<?x3xf32>, %info: memref<?xi32>) {
  gems.svd ins(%a : memref<?x5x3xf32>) outs(%s, %info : memref<?x3xf32>, memref<?xi32>)
  return
}

// The scanned dimension goes last.
// CHECK: func.func @columns(
// CHECK: func.func @columns_as_cumprod(%arg0: tensor<?x?x?x7xi8>, %arg1: tensor<?x?x?x7xi64>, %arg2: i1, %arg3: i1)
// CHECK-SAME: gems.target = #gems.target<architecture = 90>
// CHECK-NEXT: gems.cumprod {{.*}} dim(3) exclusive(%arg2) reverse(%arg3)
func.func @columns(%x: memref<7x?xi8>, %y: memref<7x?xi64>)
    attributes {gems.target = #gems.target<architecture = 90>} {
  gems.cumprod ins(%x : memref<7x?xi8>) outs(%y : memref<7x?xi64>) dim(0)
  return
}

// CHECK: func.func @inexact(
func.func @inexact(%x: memref<?xf32>) {
  gems.cumprod ins(%x : memref<?xf32>) outs(%x : memref<?xf32>) dim(0)
  return
}

// CHECK: func.func @not_alone(
func.func @not_alone(%x: memref<4xf32>) {
  gems.cumprod ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) dim(0)
  gems.cast ins(%x : memref<4xf32>) outs(%x : memref<4xf32>)
  return
}

// The catalogue names only an op and its types.
// CHECK: func.func @built_in(%arg0: tensor<?x?x?x?xf32>, %arg1: tensor<?x?x?x?xf32>, %arg2: i1, %arg3: i1)
// CHECK-SAME: gems.name = "cumprod"
func.func @built_in(%x: memref<?x?xf32>) attributes {gems.offer_only} {
  gems.cumprod ins(%x : memref<?x?xf32>) outs(%x : memref<?x?xf32>) dim(0)
  return
}
