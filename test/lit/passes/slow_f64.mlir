// RUN: gems-opt %s --gems-classify --gems-select-strategy | FileCheck %s --implicit-check-not=func.func
// The built-in rules for GPUs whose f64 is slow.

!complex = memref<2097152x2xcomplex<f32>>
!real = memref<2097152x2xf32>
#slow = #gems.target<f64 = slow>

// No rule for other GPUs follows the one that takes all calls.
// CHECK: func.func @product_pairs(
func.func @product(%x: !complex) attributes {gems.target = #slow} {
  gems.cumprod ins(%x : !complex) outs(%x : !complex) dim(1)
  return
}

// CHECK: func.func @segments_pairs(
func.func @segments(%x: !real, %rays: memref<2xi64>) attributes {gems.target = #slow} {
  gems.segmented_cumprod ins(%x : !real) offsets(%rays : memref<2xi64>) outs(%x : !real) dim(1)
  return
}

// CHECK: func.func @steps_pairs(
func.func @steps(%a: !real, %h: !real) attributes {gems.target = #slow} {
  gems.linear_recurrence ins(%a, %h : !real, !real) outs(%h : !real) dim(1)
  return
}

// A tall SVD takes a Gram matrix in f32, and no route for other GPUs follows.
// CHECK: func.func @tall_single_gram(
// CHECK: func.func @tall_single_bidiagonal(
func.func @tall(%a: memref<1x9000x300xf32>, %s: memref<1x300xf32>, %info: memref<1xi32>)
    attributes {gems.target = #slow} {
  gems.svd ins(%a : memref<1x9000x300xf32>) outs(%s, %info : memref<1x300xf32>, memref<1xi32>)
  return
}

// Slow f64 adds one entry, though the rules for fast f64 tell architectures apart.
// CHECK: func.func @two_ops({{.*}} gems.target = #gems.target<f64 = slow>
// CHECK: func.func @two_ops_0({{.*}} gems.target = #gems.target<architecture = 90>
// CHECK: func.func @two_ops_1(
func.func @two(%x: memref<?xf32>) {
  gems.cumprod ins(%x : memref<?xf32>) outs(%x : memref<?xf32>) dim(0)
  gems.cumprod ins(%x : memref<?xf32>) outs(%x : memref<?xf32>) dim(0)
  return
}
