// RUN: gems-opt %s --split-input-file --verify-diagnostics | FileCheck %s --check-prefix=SAME
// RUN: gems-opt %s --split-input-file --verify-diagnostics --gems-prepare | FileCheck %s

// SAME: exclusive(true) reverse(%arg1)
// SAME: conjugate(false, true)
// CHECK-DAG: %[[TRUE:.*]] = arith.constant true
// CHECK-DAG: %[[FALSE:.*]] = arith.constant false
// CHECK: exclusive(%[[TRUE]]) reverse(%arg1)
// CHECK: conjugate(%[[FALSE]], %[[TRUE]])
func.func @in_place(%a: memref<2x2xf32>, %flag: i1, %s: memref<2xf32>, %info: memref<i32>) {
  gems.cumprod ins(%s : memref<2xf32>) outs(%s : memref<2xf32>) dim(0)
      exclusive(true) reverse(%flag)
  gems.svd ins(%a : memref<2x2xf32>)
      outs(%a, %s, %a, %info : memref<2x2xf32>, memref<2xf32>, memref<2x2xf32>, memref<i32>)
      conjugate(false, true)
  return
}

// -----

func.func @both(%x: memref<2xf32>, %flag: i1) {
  // expected-error @+1 {{has both an operand and "constant_reverse"}}
  gems.cumprod ins(%x : memref<2xf32>) outs(%x : memref<2xf32>) dim(0) reverse(%flag)
      {constant_reverse = true}
  return
}
