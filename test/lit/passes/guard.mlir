// RUN: gems-opt %s --gems-guard --cse --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @cumprod
// CHECK-SAME: (%arg0: memref<?xf32>, %arg1: memref<?xf32> {gems.written})
// CHECK-DAG: memref.dim %arg0
// CHECK-DAG: memref.dim %arg1
// CHECK: %[[SAME:.*]] = arith.cmpi eq
// CHECK: gems.require %[[SAME]]
// CHECK-DAG: arith.constant 17 : i64
// CHECK-DAG: arith.constant 99 : i64
// CHECK: %[[INSIDE:.*]] = arith.andi
// CHECK-NEXT: gems.require %[[INSIDE]]
// CHECK-NEXT: gems.cumprod
func.func @cumprod(%x: memref<?xf32>, %y: memref<?xf32>) {
  gems.cumprod ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) dim(0)
      {shape_class = #gems.shape_class<length from 17 to 99>}
  return
}

// CHECK-LABEL: @svd
// CHECK-SAME: (%arg0: memref<?x?xf32>, %arg1: memref<?xf32> {gems.written}, %arg2: memref<i32> {gems.written})
// CHECK: %[[K:.*]] = arith.min{{[su]}}i
// CHECK: %[[FITS:.*]] = arith.cmpi eq, %{{.*}}, %[[K]]
// CHECK: gems.require %[[FITS]]
// CHECK: gems.svd
func.func @svd(%a: memref<?x?xf32>, %s: memref<?xf32>, %info: memref<i32>) {
  gems.svd ins(%a : memref<?x?xf32>) outs(%s, %info : memref<?xf32>, memref<i32>)
  return
}

// -----

func.func @nested(%x: memref<?xf32>, %flag: i1) {
  scf.if %flag {
    // expected-error @+1 {{must lie directly in its function}}
    gems.cumprod ins(%x : memref<?xf32>) outs(%x : memref<?xf32>) dim(0)
  }
  return
}

// -----

func.func @tensors(%x: tensor<4xf32>) {
  // expected-error @+1 {{must be bufferized to be guarded}}
  %r = gems.cumprod ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) dim(0) -> tensor<4xf32>
  return
}

// -----

func.func @memory_space(%x: memref<4xf32, 3>) {
  // expected-error @+1 {{needs strided arrays in the default memory space, not 'memref<4xf32, 3>'}}
  gems.cumprod ins(%x : memref<4xf32, 3>) outs(%x : memref<4xf32, 3>) dim(0)
  return
}
