// The rotation nearest to each 3×3 matrix, as in Kabsch alignment:
//
//   A = U S Vᴴ,  R = U · diag(1, 1, det(U Vᴴ)) · Vᴴ
//
// All of it compiles to one kernel, which reads A and writes R.
!matrices = tensor<?x3x3xf32>
!values = tensor<?x3xf32>
!numbers = tensor<?xf32>
!flags = tensor<?xi32>

func.func @nearest_rotation(%a: !matrices) -> !matrices {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %batch = tensor.dim %a, %c0 : !matrices
  %matrices = tensor.empty(%batch) : !matrices
  %values = tensor.empty(%batch) : !values
  %numbers = tensor.empty(%batch) : !numbers
  %flags = tensor.empty(%batch) : !flags

  %u, %s, %vh, %info = gems.svd ins(%a : !matrices)
      outs(%matrices, %values, %matrices, %flags : !matrices, !values, !matrices, !flags)
      -> !matrices, !values, !matrices, !flags

  %zeros = linalg.fill ins(%zero : f32) outs(%matrices : !matrices) -> !matrices
  %q = linalg.batch_matmul ins(%u, %vh : !matrices, !matrices)
      outs(%zeros : !matrices) -> !matrices

  // The first row of Q times the cross product of the other two.
  %sums = linalg.fill ins(%zero : f32) outs(%numbers : !numbers) -> !numbers
  %det = linalg.generic {
      indexing_maps = [affine_map<(b, j) -> (b, 0, j)>,
                       affine_map<(b, j) -> (b, 1, (j + 1) mod 3)>,
                       affine_map<(b, j) -> (b, 2, (j + 2) mod 3)>,
                       affine_map<(b, j) -> (b, 1, (j + 2) mod 3)>,
                       affine_map<(b, j) -> (b, 2, (j + 1) mod 3)>,
                       affine_map<(b, j) -> (b)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%q, %q, %q, %q, %q : !matrices, !matrices, !matrices, !matrices, !matrices)
      outs(%sums : !numbers) {
  ^bb0(%x: f32, %y1: f32, %z2: f32, %y2: f32, %z1: f32, %sum: f32):
    %plus = arith.mulf %y1, %z2 : f32
    %minus = arith.mulf %y2, %z1 : f32
    %cross = arith.subf %plus, %minus : f32
    %term = arith.mulf %x, %cross : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> !numbers

  // U · diag(1, 1, det).
  %turned = linalg.generic {
      indexing_maps = [affine_map<(b, i, k) -> (b, i, k)>,
                       affine_map<(b, i, k) -> (b)>,
                       affine_map<(b, i, k) -> (b, i, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%u, %det : !matrices, !numbers) outs(%matrices : !matrices) {
  ^bb0(%x: f32, %d: f32, %unused: f32):
    %k = linalg.index 2 : index
    %last = arith.cmpi eq, %k, %c2 : index
    %factor = arith.select %last, %d, %one : f32
    %scaled = arith.mulf %x, %factor : f32
    linalg.yield %scaled : f32
  } -> !matrices

  %r = linalg.batch_matmul ins(%turned, %vh : !matrices, !matrices)
      outs(%zeros : !matrices) -> !matrices
  return %r : !matrices
}
