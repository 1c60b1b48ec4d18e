!a = tensor<5x6x4xf32>
!s = tensor<5x4xf32>
#scan = #gems.first_of<<"short" #gems.shape_class<unit_stride = 1> -> #gems.row_scan<>>,
                       <"rest" #gems.shape_class<> -> #gems.tile_scan<>>>

func.func @fused(%a: !a, %x: !s) -> (!s, !s) {
  %s = tensor.empty() : !s
  %info = tensor.empty() : tensor<5xi32>
  %negated = arith.negf %a : !a
  %r:2 = gems.svd ins(%negated : !a) outs(%s, %info : !s, tensor<5xi32>) -> !s, tensor<5xi32>
  %squares = arith.mulf %x, %x : !s
  %y = gems.cumprod ins(%squares : !s) outs(%s : !s) dim(1) {strategy = #scan} -> !s
  return %r#0, %y : !s, !s
}
