// RUN: gems-opt %s --gems-select-strategy --split-input-file --verify-diagnostics

func.func @unbounded(%a: memref<?x?xf32>, %s: memref<?xf32>, %info: memref<i32>) {
  // expected-error-re @+1 {{cannot take the strategy #gems.register_jacobi<{{.*}}>: the class must bound rows}}
  gems.svd ins(%a : memref<?x?xf32>) outs(%s, %info : memref<?xf32>, memref<i32>)
      {shape_class = #gems.shape_class<columns to 4>,
       strategy = #gems.register_jacobi<scope = lanes>}
  return
}

// -----

func.func @too_many_lanes(%a: memref<?x?xf32>, %s: memref<?xf32>, %info: memref<i32>) {
  // expected-error-re @+1 {{cannot take the strategy #gems.register_jacobi<{{.*}}>: 40 columns need 40 lanes, and a warp has 32}}
  gems.svd ins(%a : memref<?x?xf32>) outs(%s, %info : memref<?xf32>, memref<i32>)
      {shape_class = #gems.shape_class<rows to 40>,
       strategy = #gems.register_jacobi<scope = lanes, columns = 2, row_lanes = 2>}
  return
}

// -----

func.func @too_many_registers(%a: memref<?x?xf64>, %s: memref<?xf64>, %info: memref<i32>) {
  // expected-error-re @+1 {{cannot take the strategy #gems.register_jacobi<{{.*}}>: a thread needs {{[0-9]+}} registers and has 255}}
  gems.svd ins(%a : memref<?x?xf64>) outs(%s, %info : memref<?xf64>, memref<i32>)
      {shape_class = #gems.shape_class<rows to 16>,
       strategy = #gems.register_jacobi<scope = thread>}
  return
}

// -----

func.func @too_many_resident_blocks(%a: memref<?x?xf32>, %s: memref<?xf32>, %info: memref<i32>) {
  // expected-error-re @+1 {{cannot take the strategy #gems.register_jacobi<{{.*}}>: a thread needs {{[0-9]+}} registers and has 32}}
  gems.svd ins(%a : memref<?x?xf32>) outs(%s, %info : memref<?xf32>, memref<i32>)
      {shape_class = #gems.shape_class<rows to 32>,
       strategy = #gems.register_jacobi<scope = lanes, warps = 8, resident = 8>}
  return
}

// -----

func.func @too_large_a_tile(%x: memref<?xf32>) {
  // expected-error-re @+1 {{cannot take the strategy {{.*}}: a tile exceeds the {{[0-9]+}} bytes of shared memory}}
  gems.cumprod ins(%x : memref<?xf32>) outs(%x : memref<?xf32>) dim(0)
      {strategy = #gems.tile_scan<tile_bytes = 500000>}
  return
}

// -----

func.func @no_bits_to_spare(%a: memref<?x?xf64>, %s: memref<?xf64>, %info: memref<i32>) {
  // expected-error-re @+1 {{cannot take the strategy {{.*}}: it needs a type narrower than f64}}
  gems.svd ins(%a : memref<?x?xf64>) outs(%s, %info : memref<?xf64>, memref<i32>)
      {strategy = #gems.cholesky_qr<inner = #gems.bidiagonal<>>}
  return
}
