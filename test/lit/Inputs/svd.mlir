// With the signature that gems_plan_svd calls.
!matrices = tensor<?x?x?xf32>
!values = tensor<?x?xf32>
!flags = tensor<?xi32>

func.func @svd(%a: !matrices, %u: !matrices, %s: !values, %vh: !matrices,
    %info: !flags, %conjugate_u: i1, %conjugate_vh: i1, %tolerance: f64,
    %max_sweeps: i32) -> (!matrices, !values, !matrices, !flags) {
  %r:4 = gems.svd ins(%a : !matrices)
      outs(%u, %s, %vh, %info : !matrices, !values, !matrices, !flags)
      conjugate(%conjugate_u, %conjugate_vh) limits(%tolerance, %max_sweeps)
      -> !matrices, !values, !matrices, !flags
  return %r#0, %r#1, %r#2, %r#3 : !matrices, !values, !matrices, !flags
}
