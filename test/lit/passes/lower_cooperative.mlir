// RUN: gems-opt %s --gems-lower-cooperative | FileCheck %s --implicit-check-not=gems.

// CHECK-LABEL: @barriers
// CHECK: nvvm.bar.warp.sync
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: return
func.func @barriers() {
  gems.barrier warp
  gems.barrier block
  gems.barrier thread
  return
}

// CHECK-LABEL: @any
// CHECK: nvvm.vote.sync ballot %{{.*}}, %arg0
func.func @any(%flag: i1) -> i1 {
  %r = gems.any %flag
  return %r : i1
}

// A shuffle for every 32 bits.
// CHECK-LABEL: @exchange
// CHECK-COUNT-6: gpu.shuffle idx %{{.*}}, %arg1,
// CHECK-NOT: gpu.shuffle
func.func @exchange(%x: vector<3xf64>, %lane: i32) -> vector<3xf64> {
  %r = gems.exchange %x from %lane : vector<3xf64>
  return %r : vector<3xf64>
}

// CHECK-LABEL: @butterfly
// CHECK-COUNT-3: gpu.shuffle
// CHECK-NOT: gpu.shuffle
func.func @butterfly(%x: f32, %first: i32) -> f32 {
  %eight = arith.constant 8 : i32
  %r = gems.reduce sum(%x) lanes(%first, %eight, 1) : f32 -> f32
  return %r : f32
}

// CHECK-LABEL: @any_number_of_lanes
// CHECK: scf.for
// CHECK: gpu.shuffle
// CHECK: arith.maximumf
func.func @any_number_of_lanes(%x: f32, %first: i32, %count: i32) -> f32 {
  %r = gems.reduce max(%x) lanes(%first, %count, 1) : f32 -> f32
  return %r : f32
}

// CHECK-LABEL: @across_warps
// CHECK: llvm.store {{.*}} !llvm.ptr<3>
// CHECK: gpu.barrier
// CHECK: llvm.load {{.*}} !llvm.ptr<3>
// CHECK-NOT: gpu.barrier
func.func @across_warps(%x: f32, %n: i32, %shared: !llvm.ptr<3>, %size: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %size, %gy = %size, %gz = %size)
             threads(%tx, %ty, %tz) in (%sx = %size, %sy = %size, %sz = %size) {
    %r = gems.reduce sum(%x) lanes(%n, %n, 1) warps(%n) scratch(%shared, %shared) : f32 -> f32
    gpu.terminator
  }
  return
}

// CHECK-LABEL: @group_scan
// CHECK: gpu.shuffle
// CHECK: arith.xori
// CHECK: gpu.barrier
func.func @group_scan(%x: i32, %width: i32, %shared: !llvm.ptr<3>) -> i32 {
  %r:2 = gems.group_scan(%x) width(%width) scratch(%shared) {identity = [0 : i32]} : i32 -> i32, i32
  combine {
  ^bb0(%a: i32, %b: i32):
    %c = arith.xori %a, %b : i32
    gems.yield %c : i32
  } normalize { ^bb0(%a: i32): gems.yield %a : i32 }
  return %r#0 : i32
}

// CHECK-LABEL: @claim_tile
// CHECK: llvm.atomicrmw add %arg0
// CHECK: gpu.barrier
func.func @claim_tile(%counter: !llvm.ptr<1>, %shared: !llvm.ptr<3>) -> i32 {
  %r = gems.claim_tile %counter scratch(%shared)
  return %r : i32
}

// Other blocks read and write the records meanwhile.
// CHECK-LABEL: @lookback
// CHECK-DAG: llvm.store {{.*(atomic|volatile).*}} !llvm.ptr<1>
// CHECK-DAG: llvm.load {{.*(atomic|volatile).*}} !llvm.ptr<1>
// CHECK-DAG: scf.while
func.func @lookback(%x: i32, %n: i32, %flag: i1, %records: !llvm.ptr<1>, %shared: !llvm.ptr<3>) -> i32 {
  %r = gems.lookback(%x) width(%n) active(%flag) tile(%n of %n) records(%records)
      scratch(%shared) {identity = [0 : i32]} : i32 -> i32
      combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
      normalize { ^bb0(%a: i32): gems.yield %a : i32 }
  return %r : i32
}

// CHECK-LABEL: @prefetch
// CHECK-NEXT: "llvm.nvvm.prefetch.global.L2"(%arg0)
func.func @prefetch(%global: !llvm.ptr<1>) {
  gems.prefetch %global
  return
}

// CHECK-LABEL: @copies
// CHECK: nvvm.cp.async.shared.global %arg1, %arg0, 4, cache = ca
// CHECK: nvvm.cp.async.shared.global %arg1, %arg0, 16
// CHECK: nvvm.cp.async.commit.group
// CHECK: nvvm.cp.async.wait.group 1
func.func @copies(%global: !llvm.ptr<1>, %shared: !llvm.ptr<3>) {
  gems.copy_async %shared, %global, 4
  gems.copy_async %shared, %global, 16
  gems.copy_commit
  gems.copy_wait 1
  return
}
