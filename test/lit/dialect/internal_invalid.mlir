// RUN: gems-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: memref<3xi32>, %y: memref<4xi32>, %flag: i1) {
  // expected-error @+1 {{needs an output of the input's shape}}
  gems.scan ins(%x : memref<3xi32>) outs(%y : memref<4xi32>) dim(0) exclusive(%flag) reverse(%flag)
      {headroom = 1 : i32, identity = [1 : i32], strategy = #gems.row_scan<>}
      read { ^bb0(%a: i32): gems.yield %a : i32 }
      combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
      normalize { ^bb0(%a: i32): gems.yield %a : i32 }
      write { ^bb0(%a: i32): gems.yield %a : i32 }
  return
}

// -----

func.func @f(%x: memref<3xi32>, %y: memref<3xi32>, %flag: i1) {
  // expected-error @+1 {{has no dimension 1}}
  gems.scan ins(%x : memref<3xi32>) outs(%y : memref<3xi32>) dim(1) exclusive(%flag) reverse(%flag)
      {headroom = 1 : i32, identity = [1 : i32], strategy = #gems.row_scan<>}
      read { ^bb0(%a: i32): gems.yield %a : i32 }
      combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
      normalize { ^bb0(%a: i32): gems.yield %a : i32 }
      write { ^bb0(%a: i32): gems.yield %a : i32 }
  return
}

// -----

func.func @f(%x: memref<3xi32>, %y: memref<3xi32>, %flag: i1) {
  // expected-error @+1 {{needs an identity of integers and floats}}
  gems.scan ins(%x : memref<3xi32>) outs(%y : memref<3xi32>) dim(0) exclusive(%flag) reverse(%flag)
      {headroom = 1 : i32, identity = ["one"], strategy = #gems.row_scan<>}
      read { ^bb0(%a: i32): gems.yield %a : i32 }
      combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
      normalize { ^bb0(%a: i32): gems.yield %a : i32 }
      write { ^bb0(%a: i32): gems.yield %a : i32 }
  return
}

// -----

func.func @f(%x: memref<3xi32>, %y: memref<3xi32>, %flag: i1) {
  // expected-error @+1 {{needs its combine region to have the type '(i32, i32) -> i32'}}
  gems.scan ins(%x : memref<3xi32>) outs(%y : memref<3xi32>) dim(0) exclusive(%flag) reverse(%flag)
      {headroom = 1 : i32, identity = [1 : i32], strategy = #gems.row_scan<>}
      read { ^bb0(%a: i32): gems.yield %a : i32 }
      combine { ^bb0(%a: i32): gems.yield %a : i32 }
      normalize { ^bb0(%a: i32): gems.yield %a : i32 }
      write { ^bb0(%a: i32): gems.yield %a : i32 }
  return
}

// -----

func.func @f(%x: memref<3xi32>, %y: memref<3xi32>, %flag: i1) {
  // expected-error @+1 {{needs its normalize region to have the type '(i32) -> i32'}}
  gems.scan ins(%x : memref<3xi32>) outs(%y : memref<3xi32>) dim(0) exclusive(%flag) reverse(%flag)
      {headroom = 1 : i32, identity = [1 : i32], strategy = #gems.row_scan<>}
      read { ^bb0(%a: i32): gems.yield %a : i32 }
      combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
      normalize { ^bb0(%a: i32): gems.yield }
      write { ^bb0(%a: i32): gems.yield %a : i32 }
  return
}

// -----

func.func @f(%x: memref<3xi1>, %y: memref<3xi32>, %flag: i1) {
  // expected-error @+1 {{needs its read region to have the type '(i8) -> i32'}}
  gems.scan ins(%x : memref<3xi1>) outs(%y : memref<3xi32>) dim(0) exclusive(%flag) reverse(%flag)
      {headroom = 1 : i32, identity = [1 : i32], strategy = #gems.row_scan<>}
      read { ^bb0(%a: i32): gems.yield %a : i32 }
      combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
      normalize { ^bb0(%a: i32): gems.yield %a : i32 }
      write { ^bb0(%a: i32): gems.yield %a : i32 }
  return
}

// -----

func.func @f(%x: memref<3xi32>, %y: memref<3xi64>, %flag: i1) {
  // expected-error @+1 {{needs its write region to have the type '(i32) -> i64'}}
  gems.scan ins(%x : memref<3xi32>) outs(%y : memref<3xi64>) dim(0) exclusive(%flag) reverse(%flag)
      {headroom = 1 : i32, identity = [1 : i32], strategy = #gems.row_scan<>}
      read { ^bb0(%a: i32): gems.yield %a : i32 }
      combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
      normalize { ^bb0(%a: i32): gems.yield %a : i32 }
      write { ^bb0(%a: i32): gems.yield %a : i32 }
  return
}

// -----

func.func @f(%x: i32, %shared: !llvm.ptr<3>) {
  // expected-error @+1 {{needs to take one state and give two}}
  %r = gems.group_scan(%x) width(%x) scratch(%shared) {identity = [1 : i32]} : i32 -> i32
      combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
      normalize { ^bb0(%a: i32): gems.yield %a : i32 }
  return
}

// -----

func.func @f(%x: i32, %flag: i1, %global: !llvm.ptr<1>, %shared: !llvm.ptr<3>) {
  // expected-error @+1 {{needs to take one state and give one}}
  %r = gems.lookback(%x) width(%x) active(%flag) tile(%x of %x) records(%global)
      scratch(%shared) {identity = [1 : i32]} : i32 -> i64
      combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
      normalize { ^bb0(%a: i32): gems.yield %a : i32 }
  return
}

// -----

func.func @f(%a: memref<?x?xf32>) {
  // expected-error @+1 {{needs a batch of matrices as its first operand}}
  gems.each_matrix(%a : memref<?x?xf32>)
      attributes {shape_class = #gems.shape_class<>, strategy = #gems.register_jacobi<scope = lanes>} {
  ^bb0(%row: memref<?xf32>):
  }
  return
}

// -----

func.func @f(%a: memref<?x?x?xf32>) {
  // expected-error @+1 {{needs a block argument for a slice of each operand}}
  gems.each_matrix(%a : memref<?x?x?xf32>)
      attributes {shape_class = #gems.shape_class<>, strategy = #gems.register_jacobi<scope = lanes>} {
  ^bb0(%row: memref<?xf32>):
  }
  return
}

// -----

func.func @f(%a: tensor<?x?xf32>, %x: f32, %n: i32) {
  // expected-error @+1 {{needs one or more matrices, and a result like each}}
  %r:2 = gems.orthogonalize(%a : tensor<?x?xf32>) tolerance(%x : f32)
      small_angle(%x : f32) max_sweeps(%n) -> tensor<?x?xf64>
  return
}

// -----

func.func @f(%a: tensor<?x?xf32>, %x: f32, %flag: i1, %s: memref<?xf32>) {
  // expected-error @+1 {{needs W alone, or W and V with a factor and a conjugate flag for each}}
  gems.extract_svd(%a, %a : tensor<?x?xf32>, tensor<?x?xf32>) unit(%x : f32) valid(%flag)
      values(%s : memref<?xf32>)
  return
}

// -----

func.func @f(%w: tensor<?x?xf32>, %a: memref<?x?xf32>, %x: f32, %flag: i1, %s: memref<?xf32>) {
  // expected-error @+1 {{needs W alone, a condition and both factors to find U from the input}}
  gems.extract_svd(%w : tensor<?x?xf32>) unit(%x : f32) valid(%flag)
      values(%s : memref<?xf32>) input(%a : memref<?x?xf32>) condition(%x : f32)
  return
}

// -----

func.func @f(%x: f32, %s: memref<?xf32>) {
  // expected-error @+1 {{needs a destination of the value's rank}}
  gems.store %x, %s : f32, memref<?xf32>
  return
}

// -----

func.func @f(%x: tensor<?xf32>, %s: memref<?xf32>) {
  // expected-error @+1 {{needs an order and a valid flag to store columns}}
  gems.store %x, %s : tensor<?xf32>, memref<?xf32>
  return
}

// -----

func.func @f(%x: i32, %s: memref<i32>) {
  // expected-error @+1 {{can only complete a matrix}}
  gems.store %x, %s rank(%x) : i32, memref<i32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf32>) {
  // expected-error @+1 {{needs its body region to have the type '(tensor<?xf32>) -> f32'}}
  %r = gems.each_column(%a : tensor<?x?xf32>) -> tensor<?xf32> {
  ^bb0(%column: tensor<?xf32>):
    gems.yield %column : tensor<?xf32>
  }
  return
}

// -----

func.func @f(%a: tensor<?xf32>) {
  // expected-error @+1 {{needs a result like each input, then only scalars}}
  %r = gems.sweep(%a : tensor<?xf32>) -> f32 {
  ^bb0(%p: f32, %q: f32):
    gems.yield %p : f32
  }
  return
}

// -----

func.func @f(%a: tensor<?xf32>) {
  // expected-error @+1 {{needs its body region to have the type '(f32, f32) -> (f32, f32)'}}
  %r = gems.sweep(%a : tensor<?xf32>) -> tensor<?xf32> {
  ^bb0(%flag: i1, %p: f32, %q: f32):
    gems.yield %p, %q : f32, f32
  }
  return
}

// -----

func.func @f(%x: f32, %n: i32) {
  // expected-error @+1 {{needs a result like each value}}
  %r = gems.reduce sum(%x) lanes(%n, %n, 1) : f32 -> f64
  return
}

// -----

func.func @f(%x: f32, %n: i32, %shared: !llvm.ptr<3>) {
  // expected-error @+1 {{needs two buffers and stride 1 to span warps}}
  %r = gems.reduce sum(%x) lanes(%n, %n, 1) warps(%n) scratch(%shared) : f32 -> f32
  return
}

// -----

func.func @f(%shared: !llvm.ptr<3>, %global: !llvm.ptr<1>) {
  // expected-error @+1 {{attribute 'bytes' failed to satisfy constraint}}
  gems.copy_async %shared, %global, 12
  return
}

// -----

%true = arith.constant true
// expected-error @+1 {{it lies in host code}}
gems.require %true

// -----

func.func @f(%x: memref<4xi32>, %flag: i1) {
  // expected-error @+1 {{needs both or neither of `seed` and `start`}}
  gems.scan ins(%x : memref<4xi32>) outs(%x : memref<4xi32>) seed(%x : memref<4xi32>) dim(0)
      exclusive(%flag) reverse(%flag)
      {headroom = 8 : i32, identity = [0 : i32], strategy = #gems.tile_scan<>}
  read { ^bb0(%a: i32): gems.yield %a : i32 }
  combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
  normalize { ^bb0(%a: i32): gems.yield %a : i32 }
  write { ^bb0(%a: i32): gems.yield %a : i32 }
  return
}

// -----

func.func @f(%x: memref<4xi32>, %flag: i1) {
  // expected-error @+1 {{needs its leap region to have the type '(i32, i32) -> (i1, i32)'}}
  gems.scan ins(%x : memref<4xi32>) outs(%x : memref<4xi32>) dim(0)
      exclusive(%flag) reverse(%flag)
      {headroom = 8 : i32, identity = [0 : i32], strategy = #gems.tile_scan<>}
  read { ^bb0(%a: i32): gems.yield %a : i32 }
  combine { ^bb0(%a: i32, %b: i32): gems.yield %a : i32 }
  normalize { ^bb0(%a: i32): gems.yield %a : i32 }
  write { ^bb0(%a: i32): gems.yield %a : i32 }
  leap { ^bb0(%a: i32, %b: i32): gems.yield %b : i32 }
  return
}

// -----

func.func @f(%a: memref<?x?x?xf32>, %x: memref<?x?x?xf64>, %t: memref<?x?xf64>,
             %g: memref<?x?x?x?xf64>, %e: memref<?x?xi32>, %n: i64) {
  // expected-error @+1 {{needs a width of 16 or 32}}
  gems.map_rows %a : memref<?x?x?xf32> rows(%n) {width = 8 : i32}
  return
}

// -----

func.func @f(%a: memref<?x?x?xf32>, %x: memref<?x?x?xf64>, %t: memref<?x?xf64>,
             %g: memref<?x?x?x?xf64>, %e: memref<?x?xi32>, %n: i64) {
  // expected-error @+1 {{needs factors with terms, and both for an output}}
  gems.map_rows %a : memref<?x?x?xf32> rows(%n) to(%a : memref<?x?x?xf32>) {width = 16 : i32}
  return
}

// -----

func.func @f(%a: memref<?x?x?xf32>, %x: memref<?x?x?xf64>, %t: memref<?x?xf64>,
             %g: memref<?x?x?x?xf64>, %e: memref<?x?xi32>, %n: i64) {
  // expected-error @+1 {{needs an output of A's type}}
  gems.map_rows %a : memref<?x?x?xf32> rows(%n) times(%x, %t : memref<?x?x?xf64>, memref<?x?xf64>)
      to(%x : memref<?x?x?xf64>) {width = 16 : i32}
  return
}

// -----

func.func @f(%a: memref<?x?x?xf32>, %x: memref<?x?x?xf64>, %t: memref<?x?xf64>,
             %g: memref<?x?x?x?xf64>, %e: memref<?x?xi32>, %n: i64) {
  // expected-error @+1 {{has exponents only for Gram matrices of A's own type}}
  gems.map_rows %a : memref<?x?x?xf32> rows(%n) grams(%g : memref<?x?x?x?xf64>)
      exponents(%e : memref<?x?xi32>) {width = 16 : i32}
  return
}
