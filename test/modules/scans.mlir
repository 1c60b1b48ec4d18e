// Scans with neighbours. test_scans.py holds each function to NumPy, and
// test/lit/tools/explain.test holds the count of its kernels to the checks here.
!x = tensor<?x?xf32>
!row = tensor<?xf32>
#same = affine_map<(i, j) -> (i, j)>

// Along the first dimension, with a transposed and a broadcast input, a scalar,
// and two results.
// CHECK: entry discounted_
// CHECK: kernel
// CHECK-NEXT: blocks
// CHECK-NEXT: workspace
func.func @discounted(%decay: !x, %scale: !row, %gain: f32, %reverse: i1) -> (!x, !x) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %decay, %c0 : !x
  %m = tensor.dim %decay, %c1 : !x
  %empty = tensor.empty(%m, %n) : !x
  %half = arith.constant 0.5 : f32
  %rate = arith.mulf %gain, %half : f32
  %factors = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (j, i)>, #same],
      iterator_types = ["parallel", "parallel"]} ins(%decay : !x) outs(%empty : !x) {
  ^bb0(%d: f32, %unused: f32):
    %scaled = arith.mulf %d, %rate : f32
    %e = math.exp %scaled : f32
    linalg.yield %e : f32
  } -> !x
  %products = gems.cumprod ins(%factors : !x) outs(%empty : !x) dim(0) reverse(%reverse) -> !x
  %scales = linalg.broadcast ins(%scale : !row) outs(%empty : !x) dimensions = [0]
  %both = arith.addf %products, %factors : !x
  %weighted = arith.mulf %both, %scales : !x
  return %products, %weighted : !x, !x
}

// Through bool and integers, with a division that would trap on padding.
// CHECK: entry accepted_
// CHECK: kernel
// CHECK-NEXT: blocks
// CHECK-NEXT: workspace
func.func @accepted(%tokens: tensor<3x7xi32>, %draft: tensor<3x7xi32>) -> tensor<3x7xi32> {
  %ratio = arith.divsi %tokens, %draft : tensor<3x7xi32>
  %ones = arith.constant dense<1> : tensor<3x7xi32>
  %equal = arith.cmpi eq, %ratio, %ones : tensor<3x7xi32>
  %empty = tensor.empty() : tensor<3x7xi1>
  %kept = gems.cumprod ins(%equal : tensor<3x7xi1>) outs(%empty : tensor<3x7xi1>) dim(1)
      {strategy = #gems.row_scan<items = 3, width = 4>} -> tensor<3x7xi1>
  %r = arith.select %kept, %tokens, %ratio : tensor<3x7xi1>, tensor<3x7xi32>
  return %r : tensor<3x7xi32>
}

// Half precision, between tiles that look back.
// CHECK: entry long_
// CHECK: kernel {{.*}}_clear
// CHECK-NEXT: blocks
// CHECK-NEXT: kernel
// CHECK-NEXT: blocks
// CHECK-NEXT: workspace
func.func @long(%x: tensor<?xf16>) -> tensor<?xf32> {
  %square = arith.mulf %x, %x : tensor<?xf16>
  %wide = arith.extf %x : tensor<?xf16> to tensor<?xf32>
  %r = gems.cumprod ins(%square : tensor<?xf16>) outs(%wide : tensor<?xf32>) dim(0)
      {strategy = #gems.tile_scan<warps = 1, tile_bytes = 1024, lookback = true>}
      -> tensor<?xf32>
  %sum = arith.addf %r, %wide : tensor<?xf32>
  return %sum : tensor<?xf32>
}

// Two scans, and a sum in the second: the array between the kernels lies in the workspace.
// CHECK: entry twice_
// CHECK-COUNT-2: kernel
// CHECK-NEXT: blocks
// CHECK-NEXT: workspace: 512 bytes
func.func @twice(%x: tensor<9x5xf64>) -> tensor<9xf64> {
  %empty = tensor.empty() : tensor<9x5xf64>
  %down = gems.cumprod ins(%x : tensor<9x5xf64>) outs(%empty : tensor<9x5xf64>) dim(0)
      {strategy = #gems.tile_scan<>} -> tensor<9x5xf64>
  %root = math.sqrt %down : tensor<9x5xf64>
  %across = gems.cumprod ins(%root : tensor<9x5xf64>) outs(%root : tensor<9x5xf64>) dim(1)
      {strategy = #gems.row_scan<items = 5, width = 1>} -> tensor<9x5xf64>
  %zeros = arith.constant dense<0.0> : tensor<9xf64>
  %sums = linalg.reduce { arith.addf } ins(%across : tensor<9x5xf64>)
      outs(%zeros : tensor<9xf64>) dimensions = [1]
  return %sums : tensor<9xf64>
}

// A lone op of an exact length, which gems_cumprod then takes too.
// CHECK: entry exact_
// CHECK: entry exact_as_cumprod_
func.func @exact(%x: tensor<?x37xf32>, %y: tensor<?x37xf32>) -> tensor<?x37xf32> {
  %r = gems.cumprod ins(%x : tensor<?x37xf32>) outs(%y : tensor<?x37xf32>) dim(1)
      -> tensor<?x37xf32>
  return %r : tensor<?x37xf32>
}

// A gated recurrence: the gate, the input's share and the output's scale fuse.
// CHECK: entry gated_
// CHECK: kernel
// CHECK-NEXT: blocks
// CHECK-NEXT: workspace
func.func @gated(%gate: !x, %input: !x, %first: tensor<?x1xf32>) -> !x {
  %one = arith.constant 1.0 : f32
  %terms = linalg.generic {
      indexing_maps = [#same, #same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%gate, %input : !x, !x) outs(%input : !x) {
  ^bb0(%g: f32, %x: f32, %unused: f32):
    %share = arith.subf %one, %g : f32
    %term = arith.mulf %share, %x : f32
    linalg.yield %term : f32
  } -> !x
  %h = gems.linear_recurrence ins(%gate, %terms : !x, !x) initial(%first : tensor<?x1xf32>)
      outs(%terms : !x) dim(-1) {strategy = #gems.tile_scan<warps = 2, tile_bytes = 4096>} -> !x
  %r = arith.mulf %h, %input : !x
  return %r : !x
}

// The initial values come from a kernel of their own.
// CHECK: entry seeded_
// CHECK-COUNT-2: kernel
func.func @seeded(%a: tensor<5x20xf32>, %root: tensor<5x1xf32>) -> tensor<5x20xf32> {
  %true = arith.constant true
  %first = arith.mulf %root, %root : tensor<5x1xf32>
  %empty = tensor.empty() : tensor<5x20xf32>
  %h = gems.linear_recurrence ins(%a, %a : tensor<5x20xf32>, tensor<5x20xf32>)
      initial(%first : tensor<5x1xf32>) outs(%empty : tensor<5x20xf32>) dim(1) reverse(%true)
      {strategy = #gems.row_scan<items = 3, width = 8>} -> tensor<5x20xf32>
  return %h : tensor<5x20xf32>
}

// Down the columns of a tensor of rank 5, in chunks.
!deep = tensor<2x2x1x?x3xf32>
func.func @chunked(%a: !deep, %first: tensor<2x2x1x1x3xf32>, %h: !deep) -> !deep {
  %r = gems.linear_recurrence ins(%a, %a : !deep, !deep) initial(%first : tensor<2x2x1x1x3xf32>)
      outs(%h : !deep) dim(3) {strategy = #gems.column_scan<items = 4, warps = 1, split = true>}
      -> !deep
  return %r : !deep
}

// A lone recurrence of an exact length, which the ordinary calls then take too.
!steps = tensor<?x11xf64>
func.func @eleven(%a: !steps, %b: !steps, %h: !steps) -> !steps {
  %r = gems.linear_recurrence ins(%a, %b : !steps, !steps) outs(%h : !steps) dim(1) -> !steps
  return %r : !steps
}

// Segments, with a neighbour on each side. The first kernel marks their starts.
// CHECK: entry ragged_
// CHECK: kernel {{.*}}_mark
// CHECK-NEXT: blocks
// CHECK-NEXT: kernel
// CHECK-NEXT: blocks
// CHECK-NEXT: workspace
func.func @ragged(%alpha: !row, %offsets: tensor<?xi32>) -> !row {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %alpha, %c0 : !row
  %empty = tensor.empty(%n) : !row
  %one = arith.constant 1.0 : f32
  %ones = linalg.fill ins(%one : f32) outs(%empty : !row) -> !row
  %clear = arith.subf %ones, %alpha : !row
  %true = arith.constant true
  %light = gems.segmented_cumprod ins(%clear : !row) offsets(%offsets : tensor<?xi32>)
      outs(%empty : !row) dim(0) exclusive(%true)
      {strategy = #gems.tile_scan<warps = 2, tile_bytes = 2048>} -> !row
  %weights = arith.mulf %alpha, %light : !row
  return %weights : !row
}

// The host loops over dimensions that the offsets lack.
!five = tensor<2x3x2x?x2xf32>
func.func @deep_segments(%x: !five, %offsets: tensor<?xi64>, %y: !five) -> !five {
  %r = gems.segmented_cumprod ins(%x : !five) offsets(%offsets : tensor<?xi64>)
      outs(%y : !five) dim(3) {strategy = #gems.tile_scan<whole_lines = true>} -> !five
  return %r : !five
}

// Two sums that add to their arguments, one with channels that lie apart, and a
// scan that is a result too.
// CHECK: entry sums_
// CHECK: kernel {{.*}}_sum
// CHECK-NEXT: blocks
// CHECK-NEXT: workspace
func.func @sums(%x: !x, %planes: tensor<2x?x?xf32>, %y: !x, %plain: !row,
    %weighted: tensor<2x?xf32>, %reverse: i1) -> (!x, !row, tensor<2x?xf32>) {
  %p = gems.cumprod ins(%x : !x) outs(%y : !x) dim(0) reverse(%reverse)
      {strategy = #gems.tile_scan<>} -> !x
  %0 = linalg.reduce { arith.addf } ins(%p : !x) outs(%plain : !row) dimensions = [0]
  %1 = linalg.contract indexing_maps = [affine_map<(c, i, j) -> (i, j)>,
      affine_map<(c, i, j) -> (c, i, j)>, affine_map<(c, i, j) -> (c, j)>]
      ins(%p, %planes : !x, tensor<2x?x?xf32>) outs(%weighted : tensor<2x?xf32>)
      -> tensor<2x?xf32>
  return %p, %0, %1 : !x, !row, tensor<2x?xf32>
}
