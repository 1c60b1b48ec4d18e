// The public ops on an SVD's factors. test_factors.py holds each to NumPy.

// Small enough to join the SVD's kernel.
!wide = tensor<?x3x5xcomplex<f32>>
!square = tensor<?x5x5xcomplex<f32>>
func.func @small_polar(%a: !wide) -> (!wide, !square) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : !wide
  %q = tensor.empty(%n) : !wide
  %h = tensor.empty(%n) : !square
  %info = tensor.empty(%n) : tensor<?xi32>
  %r:3 = gems.polar ins(%a : !wide) outs(%q, %h, %info : !wide, !square, tensor<?xi32>)
      -> !wide, !square, tensor<?xi32>
  return %r#0, %r#1 : !wide, !square
}

!five = tensor<4x5x5xf32>
func.func @both(%a: !five) -> (!five, !five, !five) {
  %empty = tensor.empty() : !five
  %info = tensor.empty() : tensor<4xi32>
  %p:3 = gems.polar ins(%a : !five) outs(%empty, %empty, %info : !five, !five, tensor<4xi32>)
      -> !five, !five, tensor<4xi32>
  %r:2 = gems.nearest_rotation ins(%a : !five) outs(%empty, %info : !five, tensor<4xi32>)
      -> !five, tensor<4xi32>
  return %p#0, %p#1, %r#0 : !five, !five, !five
}

// Nothing uses U, and the half type needs no copy in f32.
!layer = tensor<1x512x530xf16>
!u = tensor<1x512x4xf16>
!s = tensor<1x4xf16>
!vh = tensor<1x4x530xf16>
func.func @directions(%a: !layer) -> (!s, !vh) {
  %tolerance = arith.constant 1.0e-2 : f64
  %u = tensor.empty() : !u
  %s = tensor.empty() : !s
  %vh = tensor.empty() : !vh
  %info = tensor.empty() : tensor<1xi32>
  %r:4 = gems.svd_lowrank ins(%a : !layer) outs(%u, %s, %vh, %info : !u, !s, !vh, tensor<1xi32>)
      tolerance(%tolerance) -> !u, !s, !vh, tensor<1xi32>
  return %r#1, %r#2 : !s, !vh
}

// Too small to iterate on, and only the values are used.
func.func @spectral_norm(%a: !five) -> tensor<4x1xf32> {
  %tolerance = arith.constant 1.0e-2 : f64
  %u = tensor.empty() : tensor<4x5x1xf32>
  %s = tensor.empty() : tensor<4x1xf32>
  %vh = tensor.empty() : tensor<4x1x5xf32>
  %info = tensor.empty() : tensor<4xi32>
  %r:4 = gems.svd_lowrank ins(%a : !five)
      outs(%u, %s, %vh, %info : tensor<4x5x1xf32>, tensor<4x1xf32>, tensor<4x1x5xf32>, tensor<4xi32>)
      tolerance(%tolerance) -> tensor<4x5x1xf32>, tensor<4x1xf32>, tensor<4x1x5xf32>, tensor<4xi32>
  return %r#1 : tensor<4x1xf32>
}
