// Frozen: users have stored files like this one. Add another; never edit it.

func.func @thin(%a: tensor<?x5x3xf32>, %u: tensor<?x5x3xf32>, %s: tensor<?x3xf32>,
                %vh: tensor<?x3x3xf32>, %info: tensor<?xi32>)
    -> (tensor<?x5x3xf32>, tensor<?x3xf32>, tensor<?x3x3xf32>, tensor<?xi32>) {
  %r:4 = gems.svd ins(%a : tensor<?x5x3xf32>)
      outs(%u, %s, %vh, %info : tensor<?x5x3xf32>, tensor<?x3xf32>, tensor<?x3x3xf32>, tensor<?xi32>)
      -> tensor<?x5x3xf32>, tensor<?x3xf32>, tensor<?x3x3xf32>, tensor<?xi32>
  return %r#0, %r#1, %r#2, %r#3 : tensor<?x5x3xf32>, tensor<?x3xf32>, tensor<?x3x3xf32>, tensor<?xi32>
}

!a = tensor<2x4xcomplex<f64>>
!u = tensor<2x2xcomplex<f64>>
!vh = tensor<4x4xcomplex<f64>>
func.func @full(%a: !a, %u: !u, %s: tensor<2xf64>, %vh: !vh, %info: tensor<i32>,
                %conjugate: i1, %tolerance: f64) -> (!u, tensor<2xf64>, !vh, tensor<i32>) {
  %sweeps = arith.constant 30 : i32
  %r:4 = gems.svd ins(%a : !a) outs(%u, %s, %vh, %info : !u, tensor<2xf64>, !vh, tensor<i32>)
      conjugate(%conjugate, %conjugate) limits(%tolerance, %sweeps)
      -> !u, tensor<2xf64>, !vh, tensor<i32>
  return %r#0, %r#1, %r#2, %r#3 : !u, tensor<2xf64>, !vh, tensor<i32>
}

func.func @values(%a: memref<?x6x6xbf16>, %s: memref<?x6xbf16>, %info: memref<?xi32>) {
  gems.svd ins(%a : memref<?x6x6xbf16>) outs(%s, %info : memref<?x6xbf16>, memref<?xi32>)
  return
}

func.func @transmittance(%x: tensor<?x192xf32>, %y: tensor<?x192xf32>, %reverse: i1)
    -> tensor<?x192xf32> {
  %true = arith.constant true
  %r = gems.cumprod ins(%x : tensor<?x192xf32>) outs(%y : tensor<?x192xf32>) dim(-1)
      exclusive(%true) reverse(%reverse) -> tensor<?x192xf32>
  return %r : tensor<?x192xf32>
}

func.func @promoted(%x: tensor<9x4xui8>, %y: tensor<9x4xi64>) -> tensor<9x4xi64> {
  %r = gems.cumprod ins(%x : tensor<9x4xui8>) outs(%y : tensor<9x4xi64>) dim(0) -> tensor<9x4xi64>
  return %r : tensor<9x4xi64>
}

func.func @in_place(%x: tensor<100xf16>) -> tensor<100xf16> {
  %r = gems.cumprod ins(%x : tensor<100xf16>) outs(%x : tensor<100xf16>) dim(0) -> tensor<100xf16>
  return %r : tensor<100xf16>
}
