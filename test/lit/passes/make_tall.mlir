// RUN: gems-opt %s --gems-make-tall --gems-split-batch --split-input-file --verify-diagnostics | FileCheck %s

!matrices = memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>

// A wide matrix is transposed, and its factors change places.
// CHECK-LABEL: @any_shape
// CHECK-SAME: (%[[A:arg0]]: {{.*}}, %[[U:arg1]]: {{.*}}, %[[VH:arg3]]:
// CHECK: %[[WIDE:.*]] = arith.cmpi
// CHECK: %[[AT:.*]] = memref.transpose %[[A]]
// CHECK: %[[TALL:.*]] = arith.select %[[WIDE]], %[[AT]], %[[A]]
// CHECK: %[[VHT:.*]] = memref.transpose %[[VH]]
// CHECK: %[[LEFT:.*]] = arith.select %[[WIDE]], %[[VHT]], %[[U]]
// CHECK: gems.each_matrix(%[[TALL]], %[[LEFT]],
// CHECK-SAME: strategy = #gems.streamed_jacobi<pair_scope = warp>
// CHECK-NEXT: ^bb0(%[[ONE:[a-z0-9]+]]: memref<?x?xf32,
// CHECK-NEXT: gems.svd ins(%[[ONE]] :
// CHECK-NOT: strategy
// CHECK: return
func.func @any_shape(%a: !matrices, %u: !matrices, %s: memref<?x?xf32>, %vh: !matrices,
                     %info: memref<?xi32>) {
  gems.svd ins(%a : !matrices)
      outs(%u, %s, %vh, %info : !matrices, memref<?x?xf32>, !matrices, memref<?xi32>)
      {strategy = #gems.streamed_jacobi<pair_scope = warp>}
  return
}

// CHECK-LABEL: @no_batch
// CHECK: memref.expand_shape %arg0 {{.*}} into memref<1x5x3xf32>
// CHECK: gems.each_matrix
func.func @no_batch(%a: memref<5x3xf32>, %s: memref<3xf32>, %info: memref<i32>) {
  gems.svd ins(%a : memref<5x3xf32>) outs(%s, %info : memref<3xf32>, memref<i32>)
      {strategy = #gems.streamed_jacobi<pair_scope = warp>}
  return
}

// -----

func.func @no_strategy(%a: memref<5x3xf32>, %s: memref<3xf32>, %info: memref<i32>) {
  // expected-error @+1 {{must have a strategy to be split}}
  gems.svd ins(%a : memref<5x3xf32>) outs(%s, %info : memref<3xf32>, memref<i32>)
  return
}

// -----

func.func @two_batches(%a: memref<2x2x5x3xf32>, %s: memref<2x2x3xf32>, %info: memref<2x2xi32>) {
  // expected-error @+1 {{must be bufferized and tiled to be made tall}}
  gems.svd ins(%a : memref<2x2x5x3xf32>) outs(%s, %info : memref<2x2x3xf32>, memref<2x2xi32>)
      {strategy = #gems.streamed_jacobi<pair_scope = warp>}
  return
}
