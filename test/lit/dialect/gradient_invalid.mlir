// RUN: gems-opt %s --split-input-file --verify-diagnostics

func.func @integers(%x: memref<4xi64>, %flag: i1) {
  // expected-error @+1 {{does not support the element type 'i64'}}
  gems.cumprod_split ins(%x : memref<4xi64>) outs(%x, %x : memref<4xi64>, memref<4xi64>)
      exclusive(%flag) reverse(%flag)
  return
}

// -----

func.func @scalar(%x: memref<f32>, %e: memref<i64>, %flag: i1) {
  // expected-error @+1 {{needs a dimension to scan}}
  gems.cumprod_split ins(%x : memref<f32>) outs(%x, %e : memref<f32>, memref<i64>)
      exclusive(%flag) reverse(%flag)
  return
}

// -----

func.func @shapes(%x: memref<4xf32>, %e: memref<5xi64>, %flag: i1) {
  // expected-error @+1 {{needs arrays of one shape}}
  gems.cumprod_split ins(%x : memref<4xf32>) outs(%x, %e : memref<4xf32>, memref<5xi64>)
      exclusive(%flag) reverse(%flag)
  return
}

// -----

func.func @narrow_mantissa(%x: memref<4xf16>, %e: memref<4xi64>, %flag: i1) {
  // expected-error @+1 {{needs mantissas of type 'f32'}}
  gems.cumprod_split ins(%x : memref<4xf16>) outs(%x, %e : memref<4xf16>, memref<4xi64>)
      exclusive(%flag) reverse(%flag)
  return
}

// -----

func.func @gradient(%x: memref<4xf32>, %g: memref<4xf64>, %flag: i1) {
  // expected-error @+1 {{needs arrays of one element type}}
  gems.cumprod_backward ins(%x, %g : memref<4xf32>, memref<4xf64>)
      outs(%x : memref<4xf32>) exclusive(%flag) reverse(%flag)
  return
}

// -----

!line = memref<4xf32>
func.func @initial(%x: !line, %first: memref<1xf32>, %flag: i1) {
  // expected-error @+1 {{needs initial values of the input's shape, but with at most one}}
  gems.linear_recurrence_backward ins(%x, %x, %x : !line, !line, !line)
      initial(%first : memref<1xf32>) outs(%x, %x, %x : !line, !line, !line) reverse(%flag)
  return
}
