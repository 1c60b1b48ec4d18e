// RUN: gems-opt %s --gems-plan-memory | FileCheck %s \
// RUN:   --implicit-check-not=memref.alloc --implicit-check-not=gems.view

// A temporary is dense and row-major, in a part of the workspace of its own.
// CHECK-LABEL: @static
// CHECK: %[[STRIDE:.*]] = arith.constant 5 : i64
// CHECK: %[[BYTES:.*]] = arith.constant 60 : i64
// CHECK: %[[FIRST:.*]] = gems.workspace %[[BYTES]]
// CHECK: %[[MORE:.*]] = arith.constant 32 : i64
// CHECK: %[[SECOND:.*]] = gems.workspace %[[MORE]]
// CHECK: gems.clear %[[FIRST]], %[[STRIDE]]
// CHECK: gems.clear %[[SECOND]], %[[STRIDE]]
func.func @static() {
  %a = memref.alloc() : memref<3x5xf32>
  %b = memref.alloc() : memref<2xcomplex<f64>>
  %first = gems.address %a : memref<3x5xf32>
  %second = gems.address %b : memref<2xcomplex<f64>>
  %stride = gems.stride %a, 0 : memref<3x5xf32>
  gems.clear %first, %stride
  gems.clear %second, %stride
  return
}

// A size must not be negative, nor so large that the bytes overflow.
// CHECK-LABEL: @dynamic
// CHECK: %[[N:.*]] = arith.index_cast %arg0
// CHECK: %[[VALID:.*]] = arith.cmpi sge, %[[N]]
// CHECK: gems.require %[[VALID]]
// CHECK: %[[FITS:.*]] = arith.cmpf olt
// CHECK: gems.require %[[FITS]]
// CHECK: %[[BYTES:.*]] = arith.muli %[[N]], %c2_i64
// CHECK: gems.workspace %[[BYTES]]
func.func @dynamic(%n: index, %bytes: i64) {
  %a = memref.alloc(%n) : memref<?xf16>
  %address = gems.address %a : memref<?xf16>
  gems.clear %address, %bytes
  return
}

// One that was fused away has only sizes.
// CHECK-LABEL: @fused_away
// CHECK-NOT: gems.workspace
// CHECK: return
func.func @fused_away(%n: index, %least: i64) {
  %a = memref.alloc(%n) : memref<4x?xf32>
  %stride = gems.stride %a, 0 : memref<4x?xf32>
  %enough = arith.cmpi sge, %stride, %least : i64
  gems.require %enough
  return
}

// A view has its own strides, and its base's memory.
// CHECK-LABEL: @view
// CHECK: %[[BASE:.*]] = gems.workspace
// CHECK: %[[START:.*]] = llvm.getelementptr %[[BASE]][%arg0]
// CHECK: gems.clear %[[START]], %arg2
!view = memref<?xf32, strided<[?], offset: ?>>
func.func @view(%offset: i64, %size: i64, %step: i64) {
  %a = memref.alloc() : memref<16xf32>
  %v = gems.view %a + %offset sizes(%size) strides(%step) : memref<16xf32> -> !view
  %address = gems.address %v : !view
  %stride = gems.stride %v, 0 : !view
  gems.clear %address, %stride
  return
}
