// RUN: gems-opt %s --split-input-file --verify-diagnostics | gems-opt --split-input-file | FileCheck %s

// CHECK-LABEL: @loops
// CHECK: gems.phase if %arg0 {
// CHECK-NEXT: gems.parallel "sums" sizes(%arg1) lanes(%arg1) {
// CHECK: gems.fold sum %arg1 -> f64 {
func.func @loops(%flag: !llvm.ptr<1>, %n: i64, %x: f64) {
  gems.phase if %flag {
    gems.parallel "sums" sizes(%n) lanes(%n) {
    ^bb0(%i: i64):
      %sum = gems.fold sum %n -> f64 {
      ^bb0(%j: i64):
        gems.yield %x : f64
      }
    }
  }
  return
}

// CHECK-LABEL: @fragments
// CHECK: gems.mma %arg0, %arg1, %arg2 : vector<2xf64>, vector<4xf64>
func.func @fragments(%a: vector<2xf64>, %b: f64, %c: vector<4xf64>) {
  %d = gems.mma %a, %b, %c : vector<2xf64>, vector<4xf64>
  return
}

// -----

func.func @too_few_indices(%n: i64) {
  // expected-error @+1 {{needs one or more sizes, and an i64 index for each}}
  gems.parallel "p" sizes(%n, %n) lanes(%n) {
  ^bb0(%i: i64):
  }
  return
}

// -----

func.func @lone_fold(%n: i64) {
  // expected-error @+1 {{must lie in a gems.parallel}}
  gems.fold sum %n {
  ^bb0(%j: i64):
    gems.yield
  }
  return
}

// -----

!real = memref<?x?x?x?xf32>
!wide = memref<?x?x?x?xf64>
func.func @split(%a: !real, %c: !wide, %n: i64, %no: i1) {
  // expected-error @+1 {{can split only f32 or complex f32}}
  gems.matmul ins(%a, %a : !real, !real) outs(%c : !wide) last(%n, %n, %n)
      conjugate(%no, %no) negate(%no) accumulate(%no) {split}
  return
}

// -----

!real = memref<?x?x?x?xf32>
!complex = memref<?x?x?x?xcomplex<f32>>
func.func @mixed(%a: !real, %c: !complex, %n: i64, %no: i1) {
  // expected-error @+1 {{needs operands that are all real or all complex}}
  gems.matmul ins(%a, %a : !real, !real) outs(%c : !complex) last(%n, %n, %n)
      conjugate(%no, %no) negate(%no) accumulate(%no)
  return
}

// -----

!real = memref<?x?x?x?xf32>
func.func @odd_tile(%a: !real, %n: i64, %no: i1) {
  // expected-error @+1 {{needs tiles of 32, 64 or 128}}
  gems.matmul ins(%a, %a : !real, !real) outs(%a : !real) last(%n, %n, %n)
      conjugate(%no, %no) negate(%no) accumulate(%no) {most_tile = 48 : i32}
  return
}
