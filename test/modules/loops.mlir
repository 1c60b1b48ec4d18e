// linalg ops at their edges, and graphs of elementwise ops. test_loops.py holds
// each to NumPy.
!x = tensor<?x?xf32>
!v = tensor<?xf32>
!s = tensor<f32>
!i = tensor<?xi32>

func.func @named(%x: !v, %y: !v) -> (!v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !v
  %e = tensor.empty(%n) : !v
  %0 = linalg.add ins(%x, %y : !v, !v) outs(%e : !v) -> !v
  %1 = linalg.sub ins(%x, %y : !v, !v) outs(%e : !v) -> !v
  %2 = linalg.mul ins(%x, %y : !v, !v) outs(%e : !v) -> !v
  %3 = linalg.div ins(%x, %y : !v, !v) outs(%e : !v) -> !v
  %4 = linalg.max ins(%x, %y : !v, !v) outs(%e : !v) -> !v
  %5 = linalg.min ins(%x, %y : !v, !v) outs(%e : !v) -> !v
  %6 = linalg.abs ins(%x : !v) outs(%e : !v) -> !v
  %7 = linalg.negf ins(%x : !v) outs(%e : !v) -> !v
  %8 = linalg.ceil ins(%x : !v) outs(%e : !v) -> !v
  %9 = linalg.floor ins(%x : !v) outs(%e : !v) -> !v
  %10 = linalg.square ins(%x : !v) outs(%e : !v) -> !v
  %11 = linalg.sqrt ins(%x : !v) outs(%e : !v) -> !v
  %12 = linalg.reciprocal ins(%x : !v) outs(%e : !v) -> !v
  %less = arith.cmpf olt, %x, %y : !v
  %13 = linalg.select ins(%less, %y, %x : tensor<?xi1>, !v, !v) outs(%e : !v) -> !v
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13
      : !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v
}

// Named ops widen their inputs as signed numbers.
func.func @widened(%x: tensor<?xi8>, %value: i8, %copy: !i, %filled: !v, %sum: tensor<i32>)
    -> (!i, !v, tensor<i32>) {
  %0 = linalg.copy ins(%x : tensor<?xi8>) outs(%copy : !i) -> !i
  %real = arith.sitofp %value : i8 to f32
  %1 = linalg.fill ins(%real : f32) outs(%filled : !v) -> !v
  %2 = linalg.dot ins(%x, %x : tensor<?xi8>, tensor<?xi8>) outs(%sum : tensor<i32>) -> tensor<i32>
  return %0, %1, %2 : !i, !v, tensor<i32>
}

func.func @shaped(%x: !x, %turned: !x, %rows: !v, %top: !s, %spread: !x) -> (!x, !v, !s, !x) {
  %0 = linalg.transpose ins(%x : !x) outs(%turned : !x) permutation = [1, 0]
  %1 = linalg.reduce { arith.addf } ins(%x : !x) outs(%rows : !v) dimensions = [1]
  %2 = linalg.reduce { arith.maximumf } ins(%x : !x) outs(%top : !s) dimensions = [0, 1]
  %3 = linalg.broadcast ins(%rows : !v) outs(%spread : !x) dimensions = [1]
  return %0, %1, %2, %3 : !x, !v, !s, !x
}

func.func @products(%a: !x, %b: !x, %v: !v, %c: !x, %w: !v) -> (!x, !v) {
  %0 = linalg.matmul ins(%a, %b : !x, !x) outs(%c : !x) -> !x
  %1 = linalg.matvec ins(%a, %v : !x, !v) outs(%w : !v) -> !v
  return %0, %1 : !x, !v
}

func.func @static_empty(%a: tensor<2x0xf32>, %b: tensor<0x2xf32>, %c: tensor<2x2xf32>)
    -> (tensor<2x2xf32>, tensor<0x0xf32>, tensor<2x0xf32>) {
  %0 = linalg.matmul ins(%a, %b : tensor<2x0xf32>, tensor<0x2xf32>)
      outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  %e = tensor.empty() : tensor<0x0xf32>
  %1 = linalg.matmul ins(%b, %a : tensor<0x2xf32>, tensor<2x0xf32>)
      outs(%e : tensor<0x0xf32>) -> tensor<0x0xf32>
  %2 = arith.negf %a : tensor<2x0xf32>
  return %0, %1, %2 : tensor<2x2xf32>, tensor<0x0xf32>, tensor<2x0xf32>
}

func.func @windows(%x: !v, %taps: !v, %sum: !v) -> !v {
  %r = linalg.conv_1d ins(%x, %taps : !v, !v) outs(%sum : !v) -> !v
  return %r : !v
}

// One kernel: values with several users, a transpose, a broadcast, an index and
// a constant.
func.func @graph(%x: !x, %y: !x, %bias: !v) -> !x {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %x, %c0 : !x
  %n = tensor.dim %x, %c1 : !x
  %e = tensor.empty(%m, %n) : !x
  %ramp = linalg.map ins(%x : !x) outs(%e : !x) (%a: f32, %unused: f32) {
    %row = linalg.index 0 : index
    %whole = arith.index_cast %row : index to i32
    %real = arith.sitofp %whole : i32 to f32
    %sum = arith.addf %a, %real : f32
    linalg.yield %sum : f32
  }
  %square = arith.mulf %ramp, %ramp : !x
  %both = arith.subf %square, %ramp : !x
  %turned = linalg.transpose ins(%both : !x) outs(%y : !x) permutation = [1, 0]
  %negated = arith.negf %bias : !v
  %f = tensor.empty(%n, %m) : !x
  %spread = linalg.broadcast ins(%negated : !v) outs(%f : !x) dimensions = [1]
  %three = arith.constant 3.0 : f32
  %threes = linalg.fill ins(%three : f32) outs(%f : !x) -> !x
  %0 = arith.mulf %turned, %threes : !x
  %1 = arith.addf %0, %spread : !x
  %2 = arith.mulf %1, %y : !x
  %3 = arith.addf %2, %turned : !x
  return %3 : !x
}

// A value that is read in two orders, and one that is also returned, are stored.
!m = tensor<3x3xf32>
func.func @stored(%x: !m) -> (!m, !m) {
  %table = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]> : !m
  %e = tensor.empty() : !m
  %sum = arith.addf %x, %table : !m
  %turned = linalg.transpose ins(%sum : !m) outs(%e : !m) permutation = [1, 0]
  %skew = arith.subf %sum, %turned : !m
  %back = linalg.transpose ins(%table : !m) outs(%e : !m) permutation = [1, 0]
  %0 = arith.mulf %skew, %back : !m
  %1 = arith.addf %0, %table : !m
  return %skew, %1 : !m, !m
}

// Ops that read their `outs`: in a chain, and before a reduction.
func.func @accumulate(%x: !v, %y: !v, %sum: !s) -> (!v, !s) {
  %0 = linalg.map ins(%x : !v) outs(%y : !v) (%a: f32, %old: f32) {
    %new = arith.subf %old, %a : f32
    linalg.yield %new : f32
  }
  %1 = linalg.map ins(%x : !v) outs(%0 : !v) (%a: f32, %old: f32) {
    %new = arith.mulf %old, %a : f32
    linalg.yield %new : f32
  }
  %2 = linalg.map ins(%y : !v) outs(%x : !v) (%a: f32, %old: f32) {
    %new = arith.addf %old, %a : f32
    linalg.yield %new : f32
  }
  %3 = linalg.reduce { arith.addf } ins(%2 : !v) outs(%sum : !s) dimensions = [0]
  return %1, %3 : !v, !s
}

// Only the fill has the length of this reduction.
func.func @count(%x: !v, %sum: !s) -> !s {
  %one = arith.constant 1.0 : f32
  %ones = linalg.fill ins(%one : f32) outs(%x : !v) -> !v
  %r = linalg.reduce { arith.addf } ins(%ones : !v) outs(%sum : !s) dimensions = [0]
  return %r : !s
}

// Long reductions of several kinds at once, which threads share.
func.func @summary(%x: tensor<?x?xf16>, %sum: tensor<?xf16>, %least: tensor<?xi8>,
    %any: tensor<?xi1>) -> (tensor<?xf16>, tensor<?xi8>, tensor<?xi1>) {
  %r:3 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>,
                       affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (j)>],
      iterator_types = ["reduction", "parallel"]} ins(%x : tensor<?x?xf16>)
      outs(%sum, %least, %any : tensor<?xf16>, tensor<?xi8>, tensor<?xi1>) {
  ^bb0(%element: f16, %s: f16, %l: i8, %a: i1):
    %whole = arith.fptosi %element : f16 to i8
    %nine = arith.constant 9 : i8
    %found = arith.cmpi eq, %whole, %nine : i8
    %0 = arith.addf %s, %element : f16
    %1 = arith.minsi %whole, %l : i8
    %2 = arith.ori %a, %found : i1
    linalg.yield %0, %1, %2 : f16, i8, i1
  } -> (tensor<?xf16>, tensor<?xi8>, tensor<?xi1>)
  return %r#0, %r#1, %r#2 : tensor<?xf16>, tensor<?xi8>, tensor<?xi1>
}

// Each step needs the one before it, so one thread takes them in order.
func.func @alternating(%x: !v, %sum: !s) -> !s {
  %r = linalg.reduce ins(%x : !v) outs(%sum : !s) dimensions = [0]
      (%element: f32, %sofar: f32) {
    %next = arith.subf %element, %sofar : f32
    linalg.yield %next : f32
  }
  return %r : !s
}
