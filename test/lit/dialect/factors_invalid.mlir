// RUN: gems-opt %s --split-input-file --verify-diagnostics

!a = tensor<?x5x3xf32>
func.func @f(%a: !a, %info: tensor<?xi32>) {
  // expected-error @+1 {{needs H to be like 'tensor<?x3x3xf32>', not 'tensor<?x5x3xf32>'}}
  %r:3 = gems.polar ins(%a : !a) outs(%a, %a, %info : !a, !a, tensor<?xi32>) -> !a, !a, tensor<?xi32>
  return
}

// -----

!a = tensor<?x3x3xf32>
func.func @f(%a: !a) {
  // expected-error @+1 {{needs 3 outputs}}
  %r = gems.polar ins(%a : !a) outs(%a : !a) -> !a
  return
}

// -----

!a = tensor<?x3x3xcomplex<f16>>
func.func @f(%a: !a) {
  // expected-error @+1 {{does not support the element type 'complex<f16>'}}
  %r = gems.polar ins(%a : !a) outs(%a : !a) -> !a
  return
}

// -----

!a = tensor<?x5x3xf32>
func.func @f(%a: !a, %info: tensor<?xi32>) {
  // expected-error @+1 {{needs real square matrices}}
  %r:2 = gems.nearest_rotation ins(%a : !a) outs(%a, %info : !a, tensor<?xi32>) -> !a, tensor<?xi32>
  return
}

// -----

!a = memref<?x?x?xcomplex<f32>>
func.func @f(%a: !a, %signs: memref<?xi32>) {
  // expected-error @+1 {{needs real matrices}}
  gems.compose_rotation ins(%a, %a : !a, !a) outs(%a, %signs : !a, memref<?xi32>)
  return
}

// -----

!a = memref<?x?x?xf32>
func.func @f(%a: !a, %w: memref<?x?xf64>, %flag: i1) {
  // expected-error @+1 {{needs values to be like 'tensor<?x?xf32>'}}
  gems.compose ins(%a, %w, %a : !a, memref<?x?xf64>, !a) outs(%a : !a) hermitian(%flag)
  return
}

// -----

!a = memref<?x?x?xf32>
func.func @f(%a: !a) {
  // expected-error @+1 {{needs 6 inputs}}
  gems.svd_backward ins(%a : !a) outs(%a : !a)
  return
}

// -----

!a = memref<?x?x?xf32>
func.func @f(%a: !a) {
  // expected-error @+1 {{needs 7 inputs}}
  gems.compose_derivative ins(%a : !a) outs(%a : !a)
  return
}

// -----

func.func @f(%a: tensor<1x3x2xf32>, %u: tensor<1x3x3xf32>, %s: tensor<1x3xf32>,
             %info: tensor<1xi32>, %t: f64) {
  // expected-error @+1 {{needs a rank from 1 to the shorter side, not 3}}
  %r:4 = gems.svd_lowrank ins(%a : tensor<1x3x2xf32>)
      outs(%u, %s, %a, %info : tensor<1x3x3xf32>, tensor<1x3xf32>, tensor<1x3x2xf32>, tensor<1xi32>)
      tolerance(%t) -> tensor<1x3x3xf32>, tensor<1x3xf32>, tensor<1x3x2xf32>, tensor<1xi32>
  return
}

// -----

func.func @f(%a: tensor<1x3x2xf32>, %s: tensor<1x1xf32>, %info: tensor<1xi32>, %t: f64) {
  // expected-error @+1 {{needs U to be like 'tensor<1x3x1xf32>'}}
  %r:4 = gems.svd_lowrank ins(%a : tensor<1x3x2xf32>)
      outs(%a, %s, %a, %info : tensor<1x3x2xf32>, tensor<1x1xf32>, tensor<1x3x2xf32>, tensor<1xi32>)
      tolerance(%t) -> tensor<1x3x2xf32>, tensor<1x1xf32>, tensor<1x3x2xf32>, tensor<1xi32>
  return
}
