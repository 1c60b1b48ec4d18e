// Volume rendering, from a ray's samples to its pixel. Each sample has an opacity
// and a colour:
//
//   weights = alpha · exclusive_cumprod(1 − alpha)
//   pixel   = Σ weights · colours
//
// It is one kernel, which reads the samples once and writes only the pixels.
!rays = tensor<?x192xf32>
!colours = tensor<?x192x3xf32>
!pixels = tensor<?x3xf32>

func.func @composite(%alpha: !rays, %colours: !colours) -> !pixels {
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

  %zero = arith.constant 0.0 : f32
  %blank = tensor.empty(%count) : !pixels
  %black = linalg.fill ins(%zero : f32) outs(%blank : !pixels) -> !pixels
  %pixels = linalg.batch_vecmat ins(%weights, %colours : !rays, !colours)
      outs(%black : !pixels) -> !pixels
  return %pixels : !pixels
}
