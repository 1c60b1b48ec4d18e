// Volume rendering. The weight of a sample on a ray is its opacity times the
// light that the samples before it let through:
//
//   weights = alpha · exclusive_cumprod(1 − alpha)
//
// The three ops compile to one kernel, which reads alpha and writes the weights.
!rays = tensor<?x192xf32>

func.func @transmittance(%alpha: !rays) -> !rays {
  %c0 = arith.constant 0 : index
  %count = tensor.dim %alpha, %c0 : !rays
  %empty = tensor.empty(%count) : !rays

  %one = arith.constant 1.0 : f32
  %ones = linalg.fill ins(%one : f32) outs(%empty : !rays) -> !rays
  %clear = arith.subf %ones, %alpha : !rays
  %true = arith.constant true
  %light = gems.cumprod ins(%clear : !rays) outs(%empty : !rays) dim(1)
      exclusive(%true) -> !rays
  %weights = arith.mulf %alpha, %light : !rays
  return %weights : !rays
}
