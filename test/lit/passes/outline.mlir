// RUN: gems-opt %s --gems-outline | FileCheck %s

// Each kernel has a module and a name that PTX allows. Constants move in, and
// the launch bounds come along. Each of several kernels may start early.
// CHECK: module attributes {gpu.container_module}
// CHECK: gpu.module @[[FIRST:gems_my_entry]] attributes {gems.early, gems.targets = [#gems.target<>]} {
// CHECK-NEXT: gpu.func @gems_my_entry(%arg0: !llvm.ptr<1>) kernel
// CHECK-SAME: gems.max_threads = 64
// CHECK: arith.constant 7 : i32
// CHECK: gpu.module @[[SECOND:gems_my_entry_[0-9]+]] attributes {gems.early, gems.targets = [#gems.target<>]} {
// CHECK: func.func @"my entry"
// CHECK: gpu.launch_func @[[FIRST]]::{{.*}} args(%arg0 : !llvm.ptr<1>) {gems.early}
// CHECK: gpu.launch_func @[[SECOND]]::
func.func @"my entry"(%out: !llvm.ptr<1>, %n: index) {
  %seven = arith.constant 7 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    llvm.store %seven, %out : i32, !llvm.ptr<1>
    gpu.terminator
  } {gems.max_threads = 64 : i32}
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    gpu.terminator
  }
  return
}
