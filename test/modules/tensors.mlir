// Upstream ops on their own. test_tensors.py holds each function to NumPy.
!x = tensor<?x?xf32>
!v = tensor<?xf32>

func.func @reshape(%x: tensor<?x6xf32>) -> (!v, tensor<?x2x3xf32>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x6xf32>
  %twice = arith.addf %x, %x : tensor<?x6xf32>
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<?x6xf32> into !v
  %split = tensor.expand_shape %twice [[0], [1, 2]] output_shape [%n, 2, 3]
      : tensor<?x6xf32> into tensor<?x2x3xf32>
  return %flat, %split : !v, tensor<?x2x3xf32>
}

func.func @pieces(%x: !v, %y: tensor<3xf32>) -> (!v, !v) {
  %joined = tensor.concat dim(0) %x, %y : (!v, tensor<3xf32>) -> !v
  %odd = tensor.extract_slice %x[1] [3] [2] : !v to tensor<3xf32>
  %table = arith.constant dense<[1.0, -2.0, 4.0]> : tensor<3xf32>
  %scaled = arith.mulf %odd, %table : tensor<3xf32>
  %patched = tensor.insert_slice %scaled into %joined[0] [3] [1] : tensor<3xf32> into !v
  %seven = arith.constant 7.0 : f32
  %padded = tensor.pad %patched low[2] high[1] {
  ^bb0(%i: index):
    tensor.yield %seven : f32
  } : !v to !v
  return %padded, %joined : !v, !v
}

func.func @convolve(%x: !v, %taps: !v, %sum: !v) -> !v {
  %r = linalg.conv_1d ins(%x, %taps : !v, !v) outs(%sum : !v) -> !v
  return %r : !v
}

// Each argument is written with what the other held, and one comes back as it was.
func.func @swap(%x: !v, %y: !v) -> (!v, !v, !v) {
  %first = linalg.copy ins(%y : !v) outs(%x : !v) -> !v
  %second = linalg.copy ins(%x : !v) outs(%y : !v) -> !v
  return %first, %second, %x : !v, !v, !v
}

// The op folds away, and leaves an argument as the result.
func.func @unchanged(%x: !v) -> !v {
  %same = arith.maximumf %x, %x : !v
  return %same : !v
}

// One temporary goes both to an argument that was read and to a new result.
!m = tensor<3x3xf32>
func.func @repeated(%x: !m) -> (!m, !m) {
  %turned = linalg.transpose ins(%x : !m) outs(%x : !m) permutation = [1, 0]
  return %turned, %turned : !m, !m
}

func.func @functions(%x: !v) -> (!v, !v, !v, !v, !v, !v, !v, !v) {
  %0 = math.erf %x : !v
  %1 = math.exp %x : !v
  %2 = math.expm1 %x : !v
  %3 = math.log %x : !v
  %4 = math.log1p %x : !v
  %5 = math.log2 %x : !v
  %6 = math.tanh %x : !v
  %7 = math.rsqrt %x : !v
  return %0, %1, %2, %3, %4, %5, %6, %7 : !v, !v, !v, !v, !v, !v, !v, !v
}

func.func @rounding(%x: tensor<?xf64>) -> (tensor<?xf64>, tensor<?xf64>, tensor<?xf64>, tensor<?xf32>) {
  %0 = math.floor %x : tensor<?xf64>
  %1 = math.ceil %x : tensor<?xf64>
  %2 = math.roundeven %x : tensor<?xf64>
  %narrow = arith.truncf %x : tensor<?xf64> to tensor<?xbf16>
  %whole = math.trunc %narrow : tensor<?xbf16>
  %3 = arith.extf %whole : tensor<?xbf16> to !v
  return %0, %1, %2, %3 : tensor<?xf64>, tensor<?xf64>, tensor<?xf64>, !v
}

!z = tensor<?xcomplex<f32>>
func.func @phases(%z: !z, %w: !z, %out: !z) -> !z {
  %r = linalg.map ins(%z, %w : !z, !z) outs(%out : !z)
      (%a: complex<f32>, %b: complex<f32>, %unused: complex<f32>) {
    %conjugate = complex.conj %a : complex<f32>
    %quotient = complex.div %conjugate, %b : complex<f32>
    %size = complex.abs %b : complex<f32>
    %shift = complex.create %size, %size : complex<f32>
    %sum = complex.add %quotient, %shift : complex<f32>
    linalg.yield %sum : complex<f32>
  }
  return %r : !z
}

func.func @turn(%x: memref<?x?xui8>, %y: memref<?x?xui8>) {
  linalg.transpose ins(%x : memref<?x?xui8>) outs(%y : memref<?x?xui8>) permutation = [1, 0]
  return
}
