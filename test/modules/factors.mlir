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
