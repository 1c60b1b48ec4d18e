// RUN: gems-opt %s --gems-expand-formulas --split-input-file --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=gems.{{[^r]}} --implicit-check-not=gems.rotate

!column = vector<2xf32>

// The rotation divides by nothing and takes no exact square root.
// CHECK-LABEL: @rotation
// CHECK-NOT: {{arith.divf|math.sqrt}}
// CHECK: gems.rsqrt
// CHECK-NOT: {{arith.divf|math.sqrt}}
// CHECK: return
func.func @rotation(%half: f32, %gamma: f32, %enable: i1) -> f32 {
  %t = gems.jacobi_rotation %half, %gamma enable(%enable) : f32, f32
  return %t : f32
}

// Each element takes one fma.
// CHECK-LABEL: @rotate
// CHECK-NOT: arith.mulf
// CHECK: %[[Q:.*]] = math.fma {{.*}} : vector<2xf32>
// CHECK-NOT: arith.mulf
// CHECK: %[[P:.*]] = math.fma {{.*}} : vector<2xf32>
// CHECK: return %[[P]], %[[Q]]
func.func @rotate(%p: !column, %q: !column, %a: f32, %b: f32) -> (!column, !column) {
  %r:2 = gems.rotate %p, %q by %a, %b : !column, f32
  return %r#0, %r#1 : !column, !column
}

// CHECK-LABEL: @complex_product
// CHECK: math.fma
// CHECK: %[[GAMMA:.*]] = complex.create
// CHECK: return %[[GAMMA]]
func.func @complex_product(%p: vector<2x3xf64>, %q: vector<2x3xf64>) -> complex<f64> {
  %r = gems.pair_gram %p, %q : vector<2x3xf64> -> complex<f64>
  return %r : complex<f64>
}

// The maximum is the one that keeps a NaN.
// CHECK-LABEL: @magnitude_and_scale
// CHECK: math.absf
// CHECK: arith.maximumf
// CHECK: math.fma
func.func @magnitude_and_scale(%p: !column) -> !column {
  %largest = gems.magnitude %p : !column -> f32
  %r = gems.scale %p, %largest : !column, f32
  return %r : !column
}

// -----

func.func @not_distributed(%p: tensor<?xf32>) -> f32 {
  // expected-error @+1 {{must be distributed to be expanded}}
  %r = gems.pair_gram %p, %p : tensor<?xf32> -> f32
  return %r : f32
}
