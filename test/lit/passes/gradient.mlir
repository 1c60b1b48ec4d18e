// RUN: gems-opt %s --gems-guard --gems-decompose --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s --implicit-check-not=arith.divf

#tiles = #gems.tile_scan<>
!halves = memref<?x?xf16>
!floats = memref<?x?xf32>
!exponents = memref<?x?xi64>

// CHECK-LABEL: @split
// CHECK: gems.scan ins(%arg0 : {{.*}}) outs(%arg1, %arg2 : {{.*}}) dim(1) exclusive(%arg3) reverse(%arg4)
// CHECK: } write {
// CHECK: gems.yield %{{.*}}, %{{.*}} : f32, i64
func.func @split(%x: !halves, %m: !floats, %e: !exponents, %exclusive: i1, %reverse: i1) {
  gems.cumprod_split ins(%x : !halves) outs(%m, %e : !floats, !exponents)
      exclusive(%exclusive) reverse(%reverse) {strategy = #tiles}
  return
}

// -----

func.func @no_strategy(%x: memref<4xf32>, %m: memref<4xf32>, %e: memref<4xi64>, %flag: i1) {
  // expected-error @+1 {{must be bufferized and have a strategy to be decomposed}}
  gems.cumprod_split ins(%x : memref<4xf32>) outs(%m, %e : memref<4xf32>, memref<4xi64>)
      exclusive(%flag) reverse(%flag)
  return
}
