// C += A · B by the split product of the SVD's stages, for split-matmul.csv.
// gems.matmul is an internal op.
!real = memref<?x?x?x?xf32, strided<[?, ?, ?, ?], offset: ?>>
!complex = memref<?x?x?x?xcomplex<f32>, strided<[?, ?, ?, ?], offset: ?>>

func.func @real(%a: !real, %b: !real, %c: !real {gems.written}) {
  %no = arith.constant false
  %yes = arith.constant true
  %all = arith.constant 0x7fffffff : i64
  gems.matmul ins(%a, %b : !real, !real) outs(%c : !real) last(%all, %all, %all)
      conjugate(%no, %no) negate(%no) accumulate(%yes) {split}
  return
}

func.func @complex(%a: !complex, %b: !complex, %c: !complex {gems.written}) {
  %no = arith.constant false
  %yes = arith.constant true
  %all = arith.constant 0x7fffffff : i64
  gems.matmul ins(%a, %b : !complex, !complex) outs(%c : !complex) last(%all, %all, %all)
      conjugate(%no, %no) negate(%no) accumulate(%yes) {split}
  return
}
