!a = memref<2x3x9x7xf32>
!s = memref<2x3x7xf32>
!vh = memref<2x3x7x7xf32>

func.func @staged(%a: !a, %u: !a, %s: !s, %vh: !vh, %info: memref<2x3xi32>) {
  gems.svd ins(%a : !a) outs(%u, %s, %vh, %info : !a, !s, !vh, memref<2x3xi32>)
      {strategy = #gems.bidiagonal<warps = 1, tile = 32>}
  return
}
