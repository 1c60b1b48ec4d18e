// RUN: gems-opt %s | gems-opt | FileCheck %s
// RUN: gems-opt %s --mlir-print-op-generic | gems-opt | FileCheck %s

// CHECK-LABEL: @collectives
// CHECK: %0 = gems.shared_memory
// CHECK: gems.barrier warp
// CHECK: gems.barrier block
// CHECK: gems.any %arg0
// CHECK: gems.exchange %arg2 from %arg1 : f64
// CHECK: gems.reduce max(%arg2) lanes(%arg1, %arg1, 4) : f64 -> f64
// CHECK: gems.reduce sum(%arg2, %arg2) lanes(%arg1, %arg1, 1) warps(%arg1) scratch(%0, %0) : f64, f64 -> f64, f64
func.func @collectives(%flag: i1, %n: i32, %x: f64) {
  %shared = gems.shared_memory
  gems.barrier warp
  gems.barrier block
  %0 = gems.any %flag
  %1 = gems.exchange %x from %n : f64
  %2 = gems.reduce max(%x) lanes(%n, %n, 4) : f64 -> f64
  %3:2 = gems.reduce sum(%x, %x) lanes(%n, %n, 1) warps(%n) scratch(%shared, %shared)
      : f64, f64 -> f64, f64
  return
}

// CHECK-LABEL: @scans
// CHECK: %0 = gems.claim_tile %arg2 scratch(%arg3)
// CHECK: %1:2 = gems.group_scan(%arg1) width(%arg1) scratch(%arg3) {identity = [1 : i32]} : i32 -> i32, i32 combine {
// CHECK: } normalize {
// CHECK: gems.lookback(%1#1) width(%arg1) active(%arg0) tile(%0 of %arg1) records(%arg2) scratch(%arg3) {identity = [1 : i32]} : i32 -> i32 combine {
// CHECK: } normalize {
func.func @scans(%flag: i1, %n: i32, %global: !llvm.ptr<1>, %shared: !llvm.ptr<3>) {
  %tile = gems.claim_tile %global scratch(%shared)
  %before, %total = gems.group_scan(%n) width(%n) scratch(%shared) {identity = [1 : i32]}
      : i32 -> i32, i32
      combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
      normalize { ^bb0(%a: i32): gems.yield %a : i32 }
  %prefix = gems.lookback(%total) width(%n) active(%flag) tile(%tile of %n)
      records(%global) scratch(%shared) {identity = [1 : i32]} : i32 -> i32
      combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
      normalize { ^bb0(%a: i32): gems.yield %a : i32 }
  return
}

// CHECK-LABEL: @copies
// CHECK: gems.copy_async %arg1, %arg0, 16
// CHECK: gems.copy_commit
// CHECK: gems.copy_wait 1
// CHECK: gems.prefetch %arg0
func.func @copies(%global: !llvm.ptr<1>, %shared: !llvm.ptr<3>) {
  gems.copy_async %shared, %global, 16
  gems.copy_commit
  gems.copy_wait 1
  gems.prefetch %global
  return
}
