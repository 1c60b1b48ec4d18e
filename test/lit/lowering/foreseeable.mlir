// RUN: gems-opt %s --gems-lower-host | FileCheck %s

// A plan can tell whether it will launch a kernel only if sizes alone decide that.
// CHECK: foreseeable = array<i8: 1, 0, 0, 0>, kernels = ["by_size", "by_address", "by_scalar", "by_grid"]
// CHECK-SAME: sizes = array<i64: -1, 3>
module attributes {gpu.container_module} {
  gpu.module @by_size { gpu.func @k(%n: i64) kernel { gpu.return } }
  gpu.module @by_address { gpu.func @k() kernel { gpu.return } }
  gpu.module @by_scalar { gpu.func @k() kernel { gpu.return } }
  gpu.module @by_grid { gpu.func @k() kernel { gpu.return } }
  func.func @entry(%a: memref<?x3xf32>, %n: i64)
      attributes {gems.entry = {name = "f", description = "", priority = 0 : i32}} {
    %one = arith.constant 1 : index
    %step = arith.constant 1 : i64
    %stride = gems.stride %a, 0 : memref<?x3xf32>
    scf.for %i = %step to %stride step %step : i64 {
      gpu.launch_func @by_size::@k blocks in (%one, %one, %one) threads in (%one, %one, %one)
          args(%n : i64)
    }
    %data = gems.address %a : memref<?x3xf32>
    %address = llvm.ptrtoint %data : !llvm.ptr<1> to i64
    %blocks = arith.index_cast %address : i64 to index
    gpu.launch_func @by_address::@k blocks in (%blocks, %one, %one) threads in (%one, %one, %one)
    scf.for %i = %step to %n step %step : i64 {
      gpu.launch_func @by_scalar::@k blocks in (%one, %one, %one) threads in (%one, %one, %one)
    }
    %grid = arith.index_cast %n : i64 to index
    gpu.launch_func @by_grid::@k blocks in (%grid, %one, %one) threads in (%one, %one, %one)
    return
  }
}
