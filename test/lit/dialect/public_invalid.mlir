// RUN: gems-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: memref<3x3xi32>, %s: memref<3xi32>, %info: memref<i32>) {
  // expected-error @+1 {{does not support the element type 'i32'}}
  gems.svd ins(%a : memref<3x3xi32>) outs(%s, %info : memref<3xi32>, memref<i32>)
  return
}

// -----

func.func @f(%a: memref<3x3xcomplex<f16>>, %s: memref<3xf16>, %info: memref<i32>) {
  // expected-error @+1 {{does not support the element type 'complex<f16>'}}
  gems.svd ins(%a : memref<3x3xcomplex<f16>>) outs(%s, %info : memref<3xf16>, memref<i32>)
  return
}

// -----

func.func @f(%a: memref<3xf32>, %s: memref<3xf32>, %info: memref<i32>) {
  // expected-error @+1 {{needs an input of at least two dimensions}}
  gems.svd ins(%a : memref<3xf32>) outs(%s, %info : memref<3xf32>, memref<i32>)
  return
}

// -----

func.func @f(%a: memref<3x3xf32>, %u: memref<3x3xf32>, %s: memref<3xf32>, %vh: memref<3x3xf32>) {
  // expected-error @+1 {{needs the outputs (U, S, Vh, info) or (S, info)}}
  gems.svd ins(%a : memref<3x3xf32>) outs(%u, %s, %vh : memref<3x3xf32>, memref<3xf32>, memref<3x3xf32>)
  return
}

// -----

func.func @f(%a: memref<5x3xf32>, %s: memref<5xf32>, %info: memref<i32>) {
  // expected-error @+1 {{needs S to be like 'tensor<3xf32>', not 'memref<5xf32>'}}
  gems.svd ins(%a : memref<5x3xf32>) outs(%s, %info : memref<5xf32>, memref<i32>)
  return
}

// -----

func.func @f(%a: memref<5x3xcomplex<f32>>, %s: memref<3xcomplex<f32>>, %info: memref<i32>) {
  // expected-error @+1 {{needs S to be like 'tensor<3xf32>'}}
  gems.svd ins(%a : memref<5x3xcomplex<f32>>) outs(%s, %info : memref<3xcomplex<f32>>, memref<i32>)
  return
}

// -----

func.func @f(%a: memref<7x5x3xf32>, %s: memref<6x3xf32>, %info: memref<7xi32>) {
  // expected-error @+1 {{needs S to be like 'tensor<7x3xf32>'}}
  gems.svd ins(%a : memref<7x5x3xf32>) outs(%s, %info : memref<6x3xf32>, memref<7xi32>)
  return
}

// -----

func.func @f(%a: memref<5x3xf32>, %s: memref<3xf32>, %info: memref<i64>) {
  // expected-error @+1 {{needs info to be like 'tensor<i32>'}}
  gems.svd ins(%a : memref<5x3xf32>) outs(%s, %info : memref<3xf32>, memref<i64>)
  return
}

// -----

func.func @f(%a: memref<5x3xf32>, %u: memref<3x3xf32>, %s: memref<3xf32>, %vh: memref<3x3xf32>, %info: memref<i32>) {
  // expected-error @+1 {{needs U to be like 'tensor<5x?xf32>'}}
  gems.svd ins(%a : memref<5x3xf32>) outs(%u, %s, %vh, %info : memref<3x3xf32>, memref<3xf32>, memref<3x3xf32>, memref<i32>)
  return
}

// -----

func.func @f(%a: memref<5x3xf32>, %u: memref<5x3xf32>, %s: memref<3xf32>, %vh: memref<3x3xf64>, %info: memref<i32>) {
  // expected-error @+1 {{needs Vh to be like 'tensor<?x3xf32>'}}
  gems.svd ins(%a : memref<5x3xf32>) outs(%u, %s, %vh, %info : memref<5x3xf32>, memref<3xf32>, memref<3x3xf64>, memref<i32>)
  return
}

// -----

func.func @f(%a: memref<5x3xf32>, %u: memref<5x4xf32>, %s: memref<3xf32>, %vh: memref<3x3xf32>, %info: memref<i32>) {
  // expected-error @+1 {{needs U to have 3 or 5 columns}}
  gems.svd ins(%a : memref<5x3xf32>) outs(%u, %s, %vh, %info : memref<5x4xf32>, memref<3xf32>, memref<3x3xf32>, memref<i32>)
  return
}

// -----

func.func @f(%a: memref<3x5xf32>, %u: memref<3x3xf32>, %s: memref<3xf32>, %vh: memref<4x5xf32>, %info: memref<i32>) {
  // expected-error @+1 {{needs Vh to have 3 or 5 rows}}
  gems.svd ins(%a : memref<3x5xf32>) outs(%u, %s, %vh, %info : memref<3x3xf32>, memref<3xf32>, memref<4x5xf32>, memref<i32>)
  return
}

// -----

func.func @f(%a: tensor<5x3xf32>, %s: memref<3xf32>, %info: memref<i32>) {
  // expected-error @+1 {{mixes tensors and memrefs}}
  gems.svd ins(%a : tensor<5x3xf32>) outs(%s, %info : memref<3xf32>, memref<i32>)
  return
}

// -----

func.func @f(%a: memref<5x3xf32>, %s: memref<3xf32>, %info: memref<i32>) {
  // expected-error @+1 {{attribute 'strategy' failed to satisfy constraint}}
  gems.svd ins(%a : memref<5x3xf32>) outs(%s, %info : memref<3xf32>, memref<i32>) {strategy = #gems.row_scan<>}
  return
}

// -----

func.func @f(%x: memref<2x3xf32>, %y: memref<2x3xf32>) {
  // expected-error @+1 {{needs dim to lie between -2 and 1}}
  gems.cumprod ins(%x : memref<2x3xf32>) outs(%y : memref<2x3xf32>) dim(2)
  return
}

// -----

func.func @f(%x: memref<2x3xf32>, %y: memref<2x3xf32>) {
  // expected-error @+1 {{needs dim to lie between -2 and 1}}
  gems.cumprod ins(%x : memref<2x3xf32>) outs(%y : memref<2x3xf32>) dim(-3)
  return
}

// -----

func.func @f(%x: memref<f32>, %y: memref<f32>) {
  // expected-error @+1 {{needs dim to lie between -1 and 0}}
  gems.cumprod ins(%x : memref<f32>) outs(%y : memref<f32>) dim(1)
  return
}

// -----

func.func @f(%x: memref<3xui16>, %y: memref<3xi64>) {
  // expected-error @+1 {{does not support the element type 'ui16'}}
  gems.cumprod ins(%x : memref<3xui16>) outs(%y : memref<3xi64>) dim(0)
  return
}

// -----

func.func @f(%x: memref<3xf32>, %y: memref<3xf80>) {
  // expected-error @+1 {{does not support the element type 'f80'}}
  gems.cumprod ins(%x : memref<3xf32>) outs(%y : memref<3xf80>) dim(0)
  return
}

// -----

func.func @f(%x: memref<3xcomplex<f32>>, %y: memref<3xf32>) {
  // expected-error @+1 {{cannot cast complex numbers to 'f32'}}
  gems.cumprod ins(%x : memref<3xcomplex<f32>>) outs(%y : memref<3xf32>) dim(0)
  return
}

// -----

func.func @f(%x: memref<3xf32>, %y: memref<4xf32>) {
  // expected-error @+1 {{needs an output of the input's shape}}
  gems.cumprod ins(%x : memref<3xf32>) outs(%y : memref<4xf32>) dim(0)
  return
}

// -----

func.func @f(%x: tensor<3xf32>, %y: memref<3xf32>) {
  // expected-error @+1 {{mixes tensors and memrefs}}
  gems.cumprod ins(%x : tensor<3xf32>) outs(%y : memref<3xf32>) dim(0)
  return
}

// -----

func.func @f(%x: memref<3xf32>, %y: memref<3xf32>) {
  // expected-error @+1 {{attribute 'strategy' failed to satisfy constraint}}
  gems.cumprod ins(%x : memref<3xf32>) outs(%y : memref<3xf32>) dim(0) {strategy = #gems.register_jacobi<scope = lanes>}
  return
}

// -----

func.func @f(%x: memref<3xcomplex<f64>>, %y: memref<3xi32>) {
  // expected-error @+1 {{cannot cast complex numbers to 'i32'}}
  gems.cast ins(%x : memref<3xcomplex<f64>>) outs(%y : memref<3xi32>)
  return
}

// -----

func.func @f(%x: memref<3xf32>, %y: memref<3x1xf32>) {
  // expected-error @+1 {{needs an output of the input's shape}}
  gems.cast ins(%x : memref<3xf32>) outs(%y : memref<3x1xf32>)
  return
}

// -----

func.func @f(%a: memref<3x3xf32>, %s: memref<3xf32>, %info: memref<i32>, %tolerance: f64) {
  // expected-error @+1 {{needs both operands or neither of `conjugate` and of `limits`}}
  "gems.svd"(%a, %s, %info, %tolerance) {operandSegmentSizes = array<i32: 1, 2, 0, 0, 1, 0>}
      : (memref<3x3xf32>, memref<3xf32>, memref<i32>, f64) -> ()
  return
}

// -----

func.func @f(%a: memref<4xi32>) {
  // expected-error @+1 {{does not support the element type 'i32'}}
  gems.linear_recurrence ins(%a, %a : memref<4xi32>, memref<4xi32>) outs(%a : memref<4xi32>) dim(0)
  return
}

// -----

func.func @f(%a: memref<4x2xf32>) {
  // expected-error @+1 {{needs dim to lie between -2 and 1}}
  gems.linear_recurrence ins(%a, %a : memref<4x2xf32>, memref<4x2xf32>) outs(%a : memref<4x2xf32>)
      dim(-3)
  return
}

// -----

func.func @f(%a: memref<4x1xf32>, %b: memref<4x2xf32>) {
  // expected-error @+1 {{needs arrays of one shape}}
  gems.linear_recurrence ins(%a, %b : memref<4x1xf32>, memref<4x2xf32>)
      outs(%b : memref<4x2xf32>) dim(0)
  return
}

// -----

func.func @f(%a: memref<4x2xf32>, %first: memref<2xf32>) {
  // expected-error @+1 {{needs initial values of the input's shape}}
  gems.linear_recurrence ins(%a, %a : memref<4x2xf32>, memref<4x2xf32>)
      initial(%first : memref<2xf32>) outs(%a : memref<4x2xf32>) dim(0)
  return
}

// -----

func.func @f(%x: memref<4xf32>, %offsets: memref<2xi16>) {
  // expected-error @+1 {{needs offsets with one dimension of i32 or i64}}
  gems.segmented_cumprod ins(%x : memref<4xf32>) offsets(%offsets : memref<2xi16>)
      outs(%x : memref<4xf32>) dim(0)
  return
}

// -----

func.func @f(%x: memref<4xf32>, %offsets: memref<1x2xi32>) {
  // expected-error @+1 {{needs offsets with one dimension of i32 or i64}}
  gems.segmented_cumprod ins(%x : memref<4xf32>) offsets(%offsets : memref<1x2xi32>)
      outs(%x : memref<4xf32>) dim(0)
  return
}

// -----

func.func @f(%x: memref<4xf32>, %offsets: memref<0xi64>) {
  // expected-error @+1 {{needs at least one offset}}
  gems.segmented_cumprod ins(%x : memref<4xf32>) offsets(%offsets : memref<0xi64>)
      outs(%x : memref<4xf32>) dim(0)
  return
}

// -----

func.func @f(%x: memref<4xf32>, %offsets: tensor<2xi64>) {
  // expected-error @+1 {{mixes tensors and memrefs}}
  gems.segmented_cumprod ins(%x : memref<4xf32>) offsets(%offsets : tensor<2xi64>)
      outs(%x : memref<4xf32>) dim(0)
  return
}
