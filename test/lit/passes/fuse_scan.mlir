// RUN: gems-opt %s --gems-decompose | gems-opt --gems-fuse-scan | FileCheck %s

!m = memref<8x8xf32>
#rows = #gems.row_scan<width = 16, warps = 2>

// Both neighbours move in, and their temporaries go.
// CHECK-LABEL: @both
// CHECK-NOT: {{linalg|memref.alloc}}
// CHECK: gems.scan ins(%arg0 : {{.*}}) outs(%arg1 :
// CHECK: read
// CHECK: arith.negf
// CHECK: write
// CHECK: math.sqrt
// CHECK-NOT: linalg
func.func @both(%x: !m, %y: !m) {
  %a = memref.alloc() : !m
  %b = memref.alloc() : !m
  linalg.negf ins(%x : !m) outs(%a : !m)
  gems.cumprod ins(%a : !m) outs(%b : !m) dim(1) {strategy = #rows}
  linalg.sqrt ins(%b : !m) outs(%y : !m)
  return
}

// An input of another order becomes a view, and a product that is also an
// argument is still written.
// CHECK-LABEL: @transposed
// CHECK: %[[VIEW:.*]] = gems.view %arg0
// CHECK: gems.scan ins(%[[VIEW]] : {{.*}}) outs(%arg1, %arg2 :
// CHECK-NOT: linalg
func.func @transposed(%x: !m, %products: !m, %y: !m) {
  %a = memref.alloc() : !m
  linalg.transpose ins(%x : !m) outs(%a : !m) permutation = [1, 0]
  gems.cumprod ins(%a : !m) outs(%products : !m) dim(1) {strategy = #rows}
  linalg.sqrt ins(%products : !m) outs(%y : !m)
  return
}

// Another thread has the product that this consumer reads.
// CHECK-LABEL: @other_place
// CHECK: gems.scan
// CHECK: linalg.transpose
func.func @other_place(%x: !m, %y: !m) {
  %a = memref.alloc() : !m
  gems.cumprod ins(%x : !m) outs(%a : !m) dim(1) {strategy = #rows}
  linalg.transpose ins(%a : !m) outs(%y : !m) permutation = [1, 0]
  return
}

// The producer must run before its input is overwritten.
// CHECK-LABEL: @overwritten
// CHECK: linalg.negf
// CHECK: linalg.copy
// CHECK: gems.scan
func.func @overwritten(%x: !m, %w: !m, %y: !m) {
  %a = memref.alloc() : !m
  linalg.negf ins(%x : !m) outs(%a : !m)
  linalg.copy ins(%w : !m) outs(%x : !m)
  gems.cumprod ins(%a : !m) outs(%y : !m) dim(1) {strategy = #rows}
  return
}

// A temporary that is read later, through a view, is still written.
// CHECK-LABEL: @viewed
// CHECK: %[[A:.*]] = memref.alloc
// CHECK: gems.scan ins(%arg0 : {{.*}}) outs(%arg1, %[[A]] :
// CHECK: linalg.copy
func.func @viewed(%x: !m, %y: !m, %z: memref<64xf32>) {
  %a = memref.alloc() : !m
  %flat = memref.collapse_shape %a [[0, 1]] : !m into memref<64xf32>
  linalg.negf ins(%x : !m) outs(%a : !m)
  gems.cumprod ins(%a : !m) outs(%y : !m) dim(1) {strategy = #rows}
  linalg.copy ins(%flat : memref<64xf32>) outs(%z : memref<64xf32>)
  return
}

// A sum along the scanned dimension moves in with its zeros, and takes a strategy that can sum.
// CHECK-LABEL: @summed
// CHECK-NOT: {{linalg|memref.alloc}}
// CHECK: gems.scan ins(%arg0 : {{[^)]*}}) sums(
// CHECK-NOT: accumulate
// CHECK-SAME: #gems.column_scan<{{.*}}vectors = true
// CHECK-NOT: linalg
func.func @summed(%x: !m, %sums: memref<8xf32>) {
  %a = memref.alloc() : !m
  gems.cumprod ins(%x : !m) outs(%a : !m) dim(1) {strategy = #rows}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%sums : memref<8xf32>) {
  ^bb0(%unused: f32):
    %zero = arith.constant 0.0 : f32
    linalg.yield %zero : f32
  }
  linalg.reduce { arith.addf } ins(%a : !m) outs(%sums : memref<8xf32>) dimensions = [1]
  return
}

// A sum across the lines stays apart, and so does one of lines that blocks share.
// CHECK-LABEL: @not_summed
// CHECK-COUNT-2: linalg.reduce
func.func @not_summed(%x: !m, %a: !m, %b: !m, %sums: memref<8xf32>) {
  gems.cumprod ins(%x : !m) outs(%a : !m) dim(1) {strategy = #rows}
  linalg.reduce { arith.addf } ins(%a : !m) outs(%sums : memref<8xf32>) dimensions = [0]
  gems.cumprod ins(%x : !m) outs(%b : !m) dim(1) {strategy = #gems.tile_scan<lookback = true>}
  linalg.reduce { arith.addf } ins(%b : !m) outs(%sums : memref<8xf32>) dimensions = [1]
  return
}
