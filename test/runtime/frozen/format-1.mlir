// Frozen: the source of the two modules of format 1 beside this file. They came
// from gems-compile of commit b46b2f5 on x86-64, with --target=cpu and
// --target=cuda. Add others; never edit or rebuild these.
func.func @factor(%a: tensor<?x2x2xf32>, %u: tensor<?x2x2xf32>, %s: tensor<?x2xf32>,
    %vh: tensor<?x2x2xf32>, %info: tensor<?xi32>)
    -> (tensor<?x2x2xf32>, tensor<?x2xf32>, tensor<?x2x2xf32>, tensor<?xi32>) {
  %r:4 = gems.svd ins(%a : tensor<?x2x2xf32>)
      outs(%u, %s, %vh, %info : tensor<?x2x2xf32>, tensor<?x2xf32>, tensor<?x2x2xf32>, tensor<?xi32>)
      -> tensor<?x2x2xf32>, tensor<?x2xf32>, tensor<?x2x2xf32>, tensor<?xi32>
  return %r#0, %r#1, %r#2, %r#3
      : tensor<?x2x2xf32>, tensor<?x2xf32>, tensor<?x2x2xf32>, tensor<?xi32>
}

func.func @products(%x: tensor<3x200xf32>) -> tensor<3x200xf32> {
  %y = tensor.empty() : tensor<3x200xf32>
  %r = gems.cumprod ins(%x : tensor<3x200xf32>) outs(%y : tensor<3x200xf32>) dim(1)
      -> tensor<3x200xf32>
  return %r : tensor<3x200xf32>
}
