// RUN: gems-opt %s --gems-lower-host --split-input-file --verify-diagnostics | FileCheck %s

// Only `accepts` tests the static size and the requirement.
// CHECK-LABEL: llvm.func @entry.accepts(
// CHECK-COUNT-2: llvm.cond_br
// CHECK-NOT: llvm.call

// CHECK-LABEL: llvm.func @entry.workspace(
// CHECK-SAME: -> i64
// CHECK-NOT: {{llvm.call|llvm.cond_br}}

// The fill, then the launch; a failure of either returns.
// CHECK-LABEL: llvm.func internal unnamed_addr @entry.body(
// CHECK-NOT: llvm.mlir.addressof
// CHECK: llvm.call
// CHECK: llvm.cond_br
// CHECK: llvm.call
// CHECK: llvm.cond_br

// CHECK-LABEL: llvm.func @entry.run(
// CHECK-SAME: kernels = [{{.*}}image{{.*}}], label = "entry", parameters = array<i32: 2, 2, 1, 10, -1, 0>
// CHECK: llvm.mlir.addressof @entry.kernels
// CHECK: llvm.call @entry.body(
// CHECK-NOT: func.func
module attributes {gpu.container_module} {
  gpu.module @image {
    gpu.func @kernel(%data: !llvm.ptr<1>, %n: i32) kernel {
      gpu.return
    }
  }
  func.func @entry(%a: memref<?x3xf32> {gems.written}, %n: i32)
      attributes {gems.entry = {name = "f", description = "", priority = 0 : i32}} {
    %one = arith.constant 1 : index
    %stride = gems.stride %a, 0 : memref<?x3xf32>
    %limit = gems.device_limit shared_bytes
    %fits = arith.cmpi sle, %stride, %limit : i64
    gems.require %fits
    %workspace = gems.workspace %stride
    gems.clear %workspace, %stride
    %data = gems.address %a : memref<?x3xf32>
    gpu.launch_func @image::@kernel blocks in (%one, %one, %one) threads in (%one, %one, %one)
        args(%data : !llvm.ptr<1>, %n : i32)
    return
  }
}

// -----

// expected-error @+1 {{must be one block that returns only its output arguments}}
func.func @result(%n: i32) -> i32
    attributes {gems.entry = {name = "f", description = "", priority = 0 : i32}} {
  return %n : i32
}

// -----

// expected-error @+1 {{cannot take an argument of type 'index'}}
func.func @argument(%n: index)
    attributes {gems.entry = {name = "f", description = "", priority = 0 : i32}} {
  return
}

// -----

func.func @device_memory(%a: memref<f32>)
    attributes {gems.entry = {name = "f", description = "", priority = 0 : i32}} {
  // expected-error @+1 {{cannot be part of an entry's host code}}
  %x = memref.load %a[] : memref<f32>
  return
}

// -----

// expected-error @+1 {{needs a name, a description and a priority in gems.entry}}
func.func @unnamed() attributes {gems.entry = {priority = 0 : i32}} {
  return
}

// -----

// expected-error @+1 {{a plan is made without addresses}}
func.func @by_address(%a: memref<?xf32>)
    attributes {gems.entry = {name = "f", description = "", priority = 0 : i32}} {
  %pointer = gems.address %a : memref<?xf32>
  %bytes = llvm.ptrtoint %pointer : !llvm.ptr<1> to i64
  %workspace = gems.workspace %bytes
  return
}
