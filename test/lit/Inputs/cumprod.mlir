// With the signature that gems_plan_cumprod calls.
!array = tensor<?x?x?x?xf32>

func.func @cumprod(%x: !array, %y: !array, %exclusive: i1, %reverse: i1) -> !array {
  %r = gems.cumprod ins(%x : !array) outs(%y : !array) dim(-1)
      exclusive(%exclusive) reverse(%reverse) -> !array
  return %r : !array
}
