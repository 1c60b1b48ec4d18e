// RUN: gems-opt %s --gems-tile --cse --split-input-file --verify-diagnostics | FileCheck %s

// Arguments may have any strides, so the host decides between one tile and a
// loop over the shorter dimension.
// CHECK-LABEL: @two_batches
// CHECK: gems.stride %arg0, 0
// CHECK: %[[ROUNDS:.*]] = arith.select %{{.*}}, %c1_i64, %c2_i64
// CHECK: scf.for %{{.*}} = %c0_i64 to %[[ROUNDS]]
// CHECK: gems.svd ins(%{{.*}} : memref<?x5x3xf32, {{.*}}) outs({{.*}} : memref<?x3xf32, {{.*}}>, memref<?xi32,
// CHECK-SAME: shape_class = #gems.shape_class<rows = 5>
// CHECK-NOT: gems.svd
func.func @two_batches(%a: memref<2x7x5x3xf32>, %s: memref<2x7x3xf32>, %info: memref<2x7xi32>) {
  gems.svd ins(%a : memref<2x7x5x3xf32>) outs(%s, %info : memref<2x7x3xf32>, memref<2x7xi32>)
      {shape_class = #gems.shape_class<rows = 5>}
  return
}

// A scan keeps three independent dimensions, and its own moves up.
// CHECK-LABEL: @six_dimensions
// CHECK: scf.for
// CHECK: scf.for
// CHECK: gems.cumprod ins(%{{.*}} : memref<9x?x?x?xf32, {{.*}} dim(0)
func.func @six_dimensions(%x: memref<?x?x9x?x?x?xf32>, %y: memref<?x?x9x?x?x?xf32>) {
  gems.cumprod ins(%x : memref<?x?x9x?x?x?xf32>) outs(%y : memref<?x?x9x?x?x?xf32>) dim(-4)
  return
}

// CHECK-LABEL: @few_enough
// CHECK-NEXT: gems.cumprod ins(%arg0
func.func @few_enough(%x: memref<?x?x?x?xf32>) {
  gems.cumprod ins(%x : memref<?x?x?x?xf32>) outs(%x : memref<?x?x?x?xf32>) dim(1)
  return
}

// -----

func.func @tensors(%x: tensor<4xf32>) {
  // expected-error @+1 {{must be bufferized to be tiled}}
  %r = gems.cumprod ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) dim(0) -> tensor<4xf32>
  return
}
