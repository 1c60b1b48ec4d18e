// Functions with their backward functions, and the constants that users write.

// Gives scale · sin(x) and, without a gradient, the whole part of x.
func.func @wave(%x: tensor<?x3xf32>, %scale: f32) -> (tensor<?x3xf32>, tensor<?x3xi32>) {
  %sine = math.sin %x : tensor<?x3xf32>
  %scales = linalg.fill ins(%scale : f32) outs(%sine : tensor<?x3xf32>) -> tensor<?x3xf32>
  %y = arith.mulf %sine, %scales : tensor<?x3xf32>
  %whole = arith.fptosi %x : tensor<?x3xf32> to tensor<?x3xi32>
  return %y, %whole : tensor<?x3xf32>, tensor<?x3xi32>
}

func.func @wave_backward(%x: tensor<?x3xf32>, %scale: f32, %for_y: tensor<?x3xf32>)
    -> tensor<?x3xf32> {
  %cosine = math.cos %x : tensor<?x3xf32>
  %scales = linalg.fill ins(%scale : f32) outs(%cosine : tensor<?x3xf32>) -> tensor<?x3xf32>
  %slope = arith.mulf %cosine, %scales : tensor<?x3xf32>
  %for_x = arith.mulf %slope, %for_y : tensor<?x3xf32>
  return %for_x : tensor<?x3xf32>
}

func.func @weigh(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xcomplex<f32>>) {
  %weights = arith.constant dense_resource<weights> : tensor<2xf32>
  %mask = arith.constant dense_resource<mask> : tensor<2xi1>
  %pairs = arith.constant dense_resource<pairs> : tensor<2xcomplex<f32>>
  %sum = arith.addf %x, %weights : tensor<2xf32>
  %y = arith.select %mask, %sum, %x : tensor<2xi1>, tensor<2xf32>
  return %y, %pairs : tensor<2xf32>, tensor<2xcomplex<f32>>
}

func.func @flags(%x: tensor<2x3xf32>, %reverse: i1)
    -> (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) {
  %e = tensor.empty() : tensor<2x3xf32>
  %before = gems.cumprod ins(%x : tensor<2x3xf32>) outs(%e : tensor<2x3xf32>) dim(1)
      exclusive(true) reverse(%reverse) -> tensor<2x3xf32>
  %after = gems.cumprod ins(%x : tensor<2x3xf32>) outs(%e : tensor<2x3xf32>) dim(1)
      exclusive(false) reverse(true) -> tensor<2x3xf32>
  %h = gems.linear_recurrence ins(%x, %x : tensor<2x3xf32>, tensor<2x3xf32>)
      outs(%e : tensor<2x3xf32>) dim(1) reverse(true) -> tensor<2x3xf32>
  return %before, %after, %h : tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>
}

{-#
dialect_resources: { builtin: {
  weights: "0x040000000000803F00000040",
  mask: "0x010000000001",
  pairs: "0x040000000000803F000000400000404000008040"
} }
#-}
