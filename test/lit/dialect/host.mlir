// RUN: gems-opt %s | gems-opt | FileCheck %s
// RUN: gems-opt %s --mlir-print-op-generic | gems-opt | FileCheck %s

// CHECK-LABEL: @entry
// CHECK: gems.address %arg0 : memref<?x?xf32>
// CHECK: gems.stride %arg0, 1 : memref<?x?xf32>
// CHECK: gems.device_limit multiprocessors
// CHECK: %3 = gems.device_limit shared_bytes
// CHECK: gems.require %arg1
// CHECK: %4 = gems.workspace %3
// CHECK: gems.clear %4, %3
func.func @entry(%a: memref<?x?xf32>, %flag: i1) {
  %address = gems.address %a : memref<?x?xf32>
  %stride = gems.stride %a, 1 : memref<?x?xf32>
  %count = gems.device_limit multiprocessors
  %bytes = gems.device_limit shared_bytes
  gems.require %flag
  %workspace = gems.workspace %bytes
  gems.clear %workspace, %bytes
  return
}

// CHECK: gems.rule "small" [f32, complex<f64>] #gems.shape_class<rows to 16> -> #gems.register_jacobi<scope = lanes>
gems.rule "small" [f32, complex<f64>] #gems.shape_class<rows to 16>
    -> #gems.register_jacobi<scope = lanes>
