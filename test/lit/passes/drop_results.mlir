// RUN: gems-opt %s --gems-drop-results | FileCheck %s

// CHECK-LABEL: @only_array_arguments_go
// CHECK-SAME: -> (i32, memref<4xf32>) {
// CHECK: return %arg1, %alloc :
func.func @only_array_arguments_go(%x: memref<4xf32>, %n: i32) -> (memref<4xf32>, i32, memref<4xf32>) {
  %new = memref.alloc() : memref<4xf32>
  return %x, %n, %new : memref<4xf32>, i32, memref<4xf32>
}

// CHECK: func.func private @declaration(memref<4xf32>) -> memref<4xf32>
func.func private @declaration(memref<4xf32>) -> memref<4xf32>
