// Frozen: users have stored files like this one. Add another; never edit it.
!f = tensor<?xf32>
!i = tensor<?xi32>
!z = tensor<?xcomplex<f64>>

func.func @reals(%x: !f, %y: !f) -> !f {
  %absf = math.absf %x : !f
  %ceil = math.ceil %absf : !f
  %floor = math.floor %ceil : !f
  %roundeven = math.roundeven %floor : !f
  %rsqrt = math.rsqrt %roundeven : !f
  %sqrt = math.sqrt %rsqrt : !f
  %trunc = math.trunc %sqrt : !f
  %erf = math.erf %trunc : !f
  %exp = math.exp %erf : !f
  %expm1 = math.expm1 %exp : !f
  %log = math.log %expm1 : !f
  %log1p = math.log1p %log : !f
  %log2 = math.log2 %log1p : !f
  %tanh = math.tanh %log2 : !f
  %negf = arith.negf %tanh : !f
  %copysign = math.copysign %negf, %y : !f
  %addf = arith.addf %copysign, %y : !f
  %subf = arith.subf %addf, %y : !f
  %mulf = arith.mulf %subf, %y : !f
  %divf = arith.divf %mulf, %y : !f
  %maximumf = arith.maximumf %divf, %y : !f
  %maxnumf = arith.maxnumf %maximumf, %y : !f
  %minimumf = arith.minimumf %maxnumf, %y : !f
  %minnumf = arith.minnumf %minimumf, %y : !f
  %fma = math.fma %minnumf, %x, %y : !f
  %less = arith.cmpf olt, %fma, %x : !f
  %r = arith.select %less, %fma, %y : tensor<?xi1>, !f
  return %r : !f
}

func.func @integers(%x: !i, %y: !i) -> tensor<?xi1> {
  %absi = math.absi %x : !i
  %addi = arith.addi %absi, %y : !i
  %andi = arith.andi %addi, %y : !i
  %ceildivsi = arith.ceildivsi %andi, %y : !i
  %ceildivui = arith.ceildivui %ceildivsi, %y : !i
  %divsi = arith.divsi %ceildivui, %y : !i
  %divui = arith.divui %divsi, %y : !i
  %floordivsi = arith.floordivsi %divui, %y : !i
  %maxsi = arith.maxsi %floordivsi, %y : !i
  %maxui = arith.maxui %maxsi, %y : !i
  %minsi = arith.minsi %maxui, %y : !i
  %minui = arith.minui %minsi, %y : !i
  %muli = arith.muli %minui, %y : !i
  %ori = arith.ori %muli, %y : !i
  %remsi = arith.remsi %ori, %y : !i
  %remui = arith.remui %remsi, %y : !i
  %shli = arith.shli %remui, %y : !i
  %shrsi = arith.shrsi %shli, %y : !i
  %shrui = arith.shrui %shrsi, %y : !i
  %subi = arith.subi %shrui, %y : !i
  %xori = arith.xori %subi, %y : !i
  %r = arith.cmpi ult, %xori, %x : !i
  return %r : tensor<?xi1>
}

func.func @casts(%x: !f) -> tensor<?xf64> {
  %0 = arith.fptosi %x : !f to tensor<?xi8>
  %1 = arith.extsi %0 : tensor<?xi8> to !i
  %2 = arith.uitofp %1 : !i to !f
  %3 = arith.truncf %2 : !f to tensor<?xbf16>
  %4 = arith.bitcast %3 : tensor<?xbf16> to tensor<?xi16>
  %5 = arith.extui %4 : tensor<?xi16> to !i
  %6 = arith.sitofp %5 : !i to !f
  %7 = arith.fptoui %6 : !f to !i
  %8 = arith.trunci %7 : !i to tensor<?xi16>
  %9 = arith.bitcast %8 : tensor<?xi16> to tensor<?xf16>
  %r = arith.extf %9 : tensor<?xf16> to tensor<?xf64>
  return %r : tensor<?xf64>
}

func.func @complexes(%x: !z, %y: !z) -> !z {
  %r = linalg.map ins(%x : !z) outs(%y : !z) (%a: complex<f64>, %unused: complex<f64>) {
    %k = complex.constant [1.0, 2.0] : complex<f64>
    %conj = complex.conj %a : complex<f64>
    %neg = complex.neg %conj : complex<f64>
    %add = complex.add %neg, %k : complex<f64>
    %div = complex.div %add, %k : complex<f64>
    %mul = complex.mul %div, %k : complex<f64>
    %sub = complex.sub %mul, %k : complex<f64>
    %abs = complex.abs %sub : complex<f64>
    %re = complex.re %a : complex<f64>
    %im = complex.im %a : complex<f64>
    %eq = complex.eq %a, %k : complex<f64>
    %neq = complex.neq %a, %neg : complex<f64>
    %both = arith.andi %eq, %neq : i1
    %part = arith.select %both, %re, %im : f64
    %new = complex.create %abs, %part : complex<f64>
    linalg.yield %new : complex<f64>
  }
  return %r : !z
}

func.func @shapes(%x: !f, %value: f32) -> tensor<4xf32> {
  %eight = tensor.cast %x : !f to tensor<8xf32>
  %table = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %twice = tensor.insert_slice %table into %eight[1] [3] [2] : tensor<3xf32> into tensor<8xf32>
  %part = tensor.extract_slice %twice[2] [5] [1] : tensor<8xf32> to tensor<5xf32>
  %joined = tensor.concat dim(0) %part, %eight : (tensor<5xf32>, tensor<8xf32>) -> tensor<13xf32>
  %padded = tensor.pad %joined low[1] high[2] {
  ^bb0(%place: index):
    tensor.yield %value : f32
  } : tensor<13xf32> to tensor<16xf32>
  %square = tensor.expand_shape %padded [[0, 1]] output_shape [4, 4] : tensor<16xf32> into tensor<4x4xf32>
  %empty = tensor.empty() : tensor<4x4xf32>
  %turned = linalg.transpose ins(%square : tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) permutation = [1, 0]
  %filled = linalg.fill ins(%value : f32) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %product = linalg.matmul ins(%square, %turned : tensor<4x4xf32>, tensor<4x4xf32>)
      outs(%filled : tensor<4x4xf32>) -> tensor<4x4xf32>
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %sums = linalg.reduce { arith.addf } ins(%product : tensor<4x4xf32>) outs(%zeros : tensor<4xf32>) dimensions = [1]
  return %sums : tensor<4xf32>
}

func.func @indices(%x: tensor<?x2xi32>) -> !i {
  %c0 = arith.constant 0 : index
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<?x2xi32> into !i
  %count = tensor.dim %x, %c0 : tensor<?x2xi32>
  %empty = tensor.empty(%count) : !i
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (2 * i + 1)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]} ins(%flat : !i) outs(%empty : !i) {
  ^bb0(%a: i32, %unused: i32):
    %place = linalg.index 0 : index
    %signed = arith.index_cast %place : index to i32
    %unsigned = arith.index_castui %count : index to i32
    %sum = arith.addi %signed, %unsigned : i32
    %b = arith.muli %a, %sum : i32
    linalg.yield %b : i32
  } -> !i
  return %r : !i
}
