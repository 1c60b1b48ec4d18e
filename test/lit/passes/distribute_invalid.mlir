// RUN: gems-opt %s --gems-decompose --gems-distribute --split-input-file --verify-diagnostics

func.func @tensors(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @+1 {{must be bufferized to be distributed}}
  %r = gems.cast ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

func.func @five_dimensions(%x: memref<2x2x2x2x2xf32>) {
  // expected-error @+1 {{can be compiled with at most 4 dimensions}}
  gems.cumprod ins(%x : memref<2x2x2x2x2xf32>) outs(%x : memref<2x2x2x2x2xf32>) dim(0)
      {strategy = #gems.tile_scan<>}
  return
}

// -----

func.func @unbounded(%as: memref<?x?x?xf32>) {
  // expected-error @+1 {{cannot take its strategy: the class must bound rows}}
  gems.each_matrix(%as : memref<?x?x?xf32>) attributes {
      shape_class = #gems.shape_class<>, strategy = #gems.register_jacobi<scope = lanes>} {
  ^bb0(%a: memref<?x?xf32>):
  }
  return
}

// -----

func.func @not_expanded(%as: memref<?x?x?xf32>) {
  gems.each_matrix(%as : memref<?x?x?xf32>) attributes {
      shape_class = #gems.shape_class<rows to 4>, strategy = #gems.register_jacobi<scope = lanes>} {
  ^bb0(%a: memref<?x?xf32>):
    %w = gems.load %a : memref<?x?xf32> -> tensor<?x?xf32>
    // expected-error @+1 {{cannot be distributed}}
    %r:3 = gems.equilibrate %w : tensor<?x?xf32>, f32
  }
  return
}

// -----

func.func @loop_with_a_body(%as: memref<?x?x?xf32>, %flag: i1) {
  gems.each_matrix(%as : memref<?x?x?xf32>) attributes {
      shape_class = #gems.shape_class<rows to 4>, strategy = #gems.register_jacobi<scope = lanes>} {
  ^bb0(%a: memref<?x?xf32>):
    // expected-error @+1 {{can only be distributed as a do-while loop}}
    %r = scf.while (%again = %flag) : (i1) -> i1 {
      scf.condition(%again) %again : i1
    } do {
    ^bb0(%again: i1):
      scf.yield %flag : i1
    }
  }
  return
}

// -----

func.func @not_reduced(%as: memref<?x?x?xf32>) {
  // expected-error @+1 {{needs one gems.triangularize, and no other input, for its strategy}}
  gems.each_matrix(%as : memref<?x?x?xf32>) attributes {
      shape_class = #gems.shape_class<columns to 4>, strategy = #gems.qr_jacobi<>} {
  ^bb0(%a: memref<?x?xf32>):
    %w = gems.load %a : memref<?x?xf32> -> tensor<?x?xf32>
  }
  return
}

// -----

func.func @unbounded_columns(%as: memref<?x?x?xf32>) {
  // expected-error @+1 {{cannot take its strategy: the class must bound columns, to at most 64}}
  gems.each_matrix(%as : memref<?x?x?xf32>) attributes {
      shape_class = #gems.shape_class<>, strategy = #gems.qr_jacobi<>} {
  ^bb0(%a: memref<?x?xf32>):
  }
  return
}
