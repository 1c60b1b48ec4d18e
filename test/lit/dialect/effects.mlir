// RUN: gems-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @unused_result_goes
// CHECK-NEXT: return
func.func @unused_result_goes(%x: tensor<4xf32>) {
  %r = gems.cumprod ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) dim(0) -> tensor<4xf32>
  return
}

// CHECK-LABEL: @writes_stay
// CHECK-NEXT: gems.cumprod
// CHECK-NEXT: gems.cast
// CHECK-NEXT: gems.svd
func.func @writes_stay(%a: memref<4x4xf32>, %s: memref<4xf32>, %info: memref<i32>) {
  gems.cumprod ins(%s : memref<4xf32>) outs(%s : memref<4xf32>) dim(0)
  gems.cast ins(%s : memref<4xf32>) outs(%s : memref<4xf32>)
  gems.svd ins(%a : memref<4x4xf32>) outs(%s, %info : memref<4xf32>, memref<i32>)
  return
}

// Other lanes take part in these, whether or not this one wants the result.
// CHECK-LABEL: @collectives_stay
// CHECK-NEXT: gems.any
// CHECK-NEXT: gems.exchange
// CHECK-NEXT: gems.reduce
func.func @collectives_stay(%flag: i1, %n: i32) {
  %0 = gems.any %flag
  %1 = gems.exchange %n from %n : i32
  %2 = gems.reduce sum(%n) lanes(%n, %n, 1) : i32 -> i32
  return
}
