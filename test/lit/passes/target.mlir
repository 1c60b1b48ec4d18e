// RUN: split-file %s %t
// RUN: gems-opt %t/input.mlir --gems-select-strategy=table=%t/table.mlir --gems-guard \
// RUN:   | FileCheck %s --implicit-check-not=func.func
// RUN: gems-compile %t/input.mlir --table=%t/table.mlir --emit=ptx | grep -E '^.(target|visible)' \
// RUN:   | FileCheck %s --check-prefix=PTX
// RUN: not gems-opt %t/unknown.mlir 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: the architecture must be one of 80, 86, 89, 90, 100, 120
// RUN: not gems-opt %t/input.mlir --gems-select-strategy=table=%t/misspelt.mlir 2>&1 \
// RUN:   | FileCheck %s --check-prefix=MISSPELT
// MISSPELT: is for "gems.cumprud", which is no op that takes a strategy

//--- unknown.mlir
module attributes {gems.target = #gems.target<architecture = 75>} {}

//--- misspelt.mlir
module attributes {gems.table_format = 1} {
  gems.rule "a" for ["gems.cumprud"] [f32] #gems.shape_class<> -> #gems.tile_scan<>
}

//--- table.mlir
module attributes {gems.table_format = 1} {
  gems.rule "other" for ["gems.cumprod_split"] [f32] #gems.shape_class<> -> #gems.row_scan<>
  gems.rule "hopper" [f32] #gems.shape_class<> on #gems.target<architecture = 90, f64 = fast>
      -> #gems.tile_scan<tile_bytes = 8192>
  gems.rule "all" for ["gems.cumprod"] [f32] #gems.shape_class<> -> #gems.tile_scan<tile_bytes = 4096>
}

//--- input.mlir
// The entry accepts only the GPUs of its rule, and its PTX is for them.
// CHECK: func.func @one_hopper({{.*}} gems.target = #gems.target<architecture = 90, f64 = fast>
// CHECK: %[[ARCHITECTURE:.*]] = gems.device_limit architecture
// CHECK: %[[NEW:.*]] = arith.cmpi sge, %[[ARCHITECTURE]], %c90
// CHECK: gems.require %[[NEW]]
// CHECK: gems.device_limit fast_f64
// CHECK: func.func @one_all(
// CHECK-NOT: gems.device_limit
// PTX: .target sm_90
// PTX-NEXT: gems_one_hopper(
// PTX-NEXT: .target sm_80
// PTX-NEXT: gems_one_all(
func.func @one(%x: memref<?xf32>) {
  gems.cumprod ins(%x : memref<?xf32>) outs(%x : memref<?xf32>) dim(0)
  return
}

// A function's own target rules out the rules of other GPUs.
// CHECK: func.func @consumer_all({{.*}} gems.target = #gems.target<f64 = slow>
func.func @consumer(%x: memref<?xf32>) attributes {gems.target = #gems.target<f64 = slow>} {
  gems.cumprod ins(%x : memref<?xf32>) outs(%x : memref<?xf32>) dim(0)
  return
}

// Several ops get an entry for each target, with the rules that it can reach.
// CHECK: func.func @two_ops({{.*}} priority = 1 {{.*}} gems.target = #gems.target<architecture = 90, f64 = fast>
// CHECK-COUNT-2: gems.cumprod {{.*}} strategy = #gems.tile_scan<tile_bytes = 8192>
// CHECK: func.func @two_ops_0({{.*}} priority = 0
// CHECK-COUNT-2: gems.cumprod {{.*}} strategy = #gems.tile_scan<tile_bytes = 4096>
func.func @two(%x: memref<?xf32>) {
  gems.cumprod ins(%x : memref<?xf32>) outs(%x : memref<?xf32>) dim(0)
  gems.cumprod ins(%x : memref<?xf32>) outs(%x : memref<?xf32>) dim(0)
  return
}
