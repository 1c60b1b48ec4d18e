// RUN: split-file %s %t
// RUN: not gems-compile %t/input.mlir --table=%t/table.mlir --emit=ptx 2>&1 \
// RUN:   | FileCheck %s --check-prefix=STRATEGY
// RUN: not gems-compile %t/forced.mlir --emit=ptx 2>&1 | FileCheck %s --check-prefix=STRATEGY
// RUN: gems-opt %t/launch.mlir --gems-outline --verify-diagnostics

// A kernel with clusters never gets into an entry that an older GPU accepts:
// not by a rule, not by a strategy on the op, and not from any other pass.
// STRATEGY: clusters need a target of architecture 90 or later

//--- table.mlir
module attributes {gems.table_format = 1} {
  gems.rule "all" [f32] #gems.shape_class<> -> #gems.tile_scan<whole_lines = true, cluster = 4>
}

//--- input.mlir
func.func @f(%x: memref<?xf32>) {
  gems.cumprod ins(%x : memref<?xf32>) outs(%x : memref<?xf32>) dim(0)
  return
}

//--- forced.mlir
func.func @f(%x: memref<?xf32>) {
  gems.cumprod ins(%x : memref<?xf32>) outs(%x : memref<?xf32>) dim(0)
      {strategy = #gems.tile_scan<whole_lines = true, cluster = 4>}
  return
}

//--- launch.mlir
func.func @f(%n: index) {
  // expected-error @+1 {{has clusters, which its entry's target lacks}}
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    gpu.terminator
  } {gems.cluster = 2 : i32}
  return
}
