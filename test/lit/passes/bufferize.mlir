// RUN: gems-opt %s --gems-bufferize | FileCheck %s --implicit-check-not=memref.alloc --implicit-check-not=memref.copy

// CHECK-LABEL: @svd
// CHECK-SAME: (%[[A:.*]]: memref<?x5x3xf32, strided<[?, ?, ?], offset: ?>>, %[[S:.*]]: memref<?x3xf32, strided<[?, ?], offset: ?>>, %[[INFO:.*]]: memref<?xi32, strided<[?], offset: ?>>) {
// CHECK-NEXT: gems.svd ins(%[[A]] : {{.*}}) outs(%[[S]], %[[INFO]] : {{.*}}){{$}}
// CHECK-NEXT: return{{$}}
func.func @svd(%a: tensor<?x5x3xf32>, %s: tensor<?x3xf32>, %info: tensor<?xi32>)
    -> (tensor<?x3xf32>, tensor<?xi32>) {
  %r:2 = gems.svd ins(%a : tensor<?x5x3xf32>) outs(%s, %info : tensor<?x3xf32>, tensor<?xi32>)
      -> tensor<?x3xf32>, tensor<?xi32>
  return %r#0, %r#1 : tensor<?x3xf32>, tensor<?xi32>
}

// CHECK-LABEL: @in_place
// CHECK-NEXT: gems.cumprod ins(%arg0 : {{.*}}) outs(%arg0 :
func.func @in_place(%x: tensor<?xf32>) -> tensor<?xf32> {
  %r = gems.cumprod ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) dim(0) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// CHECK-LABEL: @cast
// CHECK-NEXT: gems.cast ins(%arg0 : memref<?xf32, {{.*}}) outs(%arg1 : memref<?xi8,
func.func @cast(%x: tensor<?xf32>, %y: tensor<?xi8>) -> tensor<?xi8> {
  %r = gems.cast ins(%x : tensor<?xf32>) outs(%y : tensor<?xi8>) -> tensor<?xi8>
  return %r : tensor<?xi8>
}
