// RUN: gems-opt %s --gems-classify --split-input-file --verify-diagnostics | FileCheck %s

// Rows are the longer side, even of a wide matrix.
// CHECK-LABEL: @static
// CHECK: #gems.shape_class<batch = 14, columns = 3, extra = 0, rows = 5, vectors = 0>
func.func @static(%a: memref<2x7x3x5xf32>, %s: memref<2x7x3xf32>, %info: memref<2x7xi32>) {
  gems.svd ins(%a : memref<2x7x3x5xf32>) outs(%s, %info : memref<2x7x3xf32>, memref<2x7xi32>)
  return
}

// CHECK-LABEL: @one_static_side
// CHECK: #gems.shape_class<columns to 6, rows from 6, vectors = 1>
func.func @one_static_side(%a: memref<?x?x6xf32>, %q: memref<?x?x?xf32>, %s: memref<?x?xf32>,
                           %info: memref<?xi32>) {
  gems.svd ins(%a : memref<?x?x6xf32>)
      outs(%q, %s, %q, %info : memref<?x?x?xf32>, memref<?x?xf32>, memref<?x?x?xf32>, memref<?xi32>)
  return
}

// CHECK-LABEL: @narrows_a_given_class
// CHECK: #gems.shape_class<batch = 1, columns to 6, extra = 0, rows from 6 to 40, vectors = 0>
func.func @narrows_a_given_class(%a: memref<?x6xf32>, %s: memref<?xf32>, %info: memref<i32>) {
  gems.svd ins(%a : memref<?x6xf32>) outs(%s, %info : memref<?xf32>, memref<i32>)
      {shape_class = #gems.shape_class<rows to 40>}
  return
}

// Bytes are those of the wider type. Strides are not known until the call.
// CHECK-LABEL: @cumprod
// CHECK: #gems.shape_class<adjacent to 80, bytes = 240, length = 3, strips from 1 to 10>
func.func @cumprod(%x: tensor<3x10xi8>, %y: tensor<3x10xi64>) {
  %r = gems.cumprod ins(%x : tensor<3x10xi8>) outs(%y : tensor<3x10xi64>) dim(-2) -> tensor<3x10xi64>
  return
}

// -----

func.func @unknown_feature(%x: memref<?xf32>) {
  // expected-error @+1 {{has no shape feature "rows"}}
  gems.cumprod ins(%x : memref<?xf32>) outs(%x : memref<?xf32>) dim(0)
      {shape_class = #gems.shape_class<rows to 4>}
  return
}

// -----

func.func @contradiction(%x: memref<5xf32>) {
  // expected-error @+1 {{has a type that contradicts its class on length}}
  gems.cumprod ins(%x : memref<5xf32>) outs(%x : memref<5xf32>) dim(0)
      {shape_class = #gems.shape_class<length to 4>}
  return
}
