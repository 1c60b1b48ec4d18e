// RUN: gems-opt %s --gems-distribute --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=arith.divf --implicit-check-not=gpu.launch \
// RUN:       --implicit-check-not=gems.workspace --implicit-check-not=gems.clear

!array = memref<?x?xf16>

// The product is scanned along the threads, and the recurrence against them.
// CHECK-LABEL: @one_tile
// CHECK: gpu.launch
// CHECK: gems.group_scan{{.*}} {identity = {{.*}}} : f64, i64 ->
// CHECK: gems.group_scan{{.*}} reverse} : f64, i64, f64, i64 ->
func.func @one_tile(%x: !array, %g: !array, %dx: !array, %flag: i1) {
  gems.cumprod_backward ins(%x, %g : !array, !array) outs(%dx : !array)
      exclusive(%flag) reverse(%flag) {strategy = #gems.tile_scan<whole_lines = true>}
  return
}

// CHECK-LABEL: @many_tiles
// CHECK: gems.workspace
// CHECK: gpu.launch
// CHECK: gems.role = "record"
// CHECK: gpu.launch
// CHECK: gems.role = "link"
// CHECK: gpu.launch
// CHECK: gems.role = "finish"
func.func @many_tiles(%x: !array, %g: !array, %dx: !array, %flag: i1) {
  gems.cumprod_backward ins(%x, %g : !array, !array) outs(%dx : !array)
      exclusive(%flag) reverse(%flag) {strategy = #gems.tile_scan<>}
  return
}

// -----

func.func @rows(%x: memref<4xf32>, %dx: memref<4xf32>, %flag: i1) {
  // expected-error @+1 {{needs a tile_scan strategy to be distributed}}
  gems.cumprod_backward ins(%x, %x : memref<4xf32>, memref<4xf32>) outs(%dx : memref<4xf32>)
      exclusive(%flag) reverse(%flag) {strategy = #gems.row_scan<>}
  return
}
