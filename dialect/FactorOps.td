// The ops that build on the SVD. Few passes know them, so they have a header of
// their own, and a change here recompiles little.

include "dialect/Gems.td"

def Gems_MatrixTensor : TensorRankOf<[AnyFloat, AnyComplex], [3]>;

def Gems_PolarOp : Gems_ArrayOp<"polar"> {
  let summary = "Polar decomposition (public)";
  let description = [{
    Factorises each m×n matrix of `input` as A = Q · H. With the thin SVD
    A = U · diag(S) · Vᴴ, these are Q = U · Vᴴ and H = V · diag(S) · Vᴴ.

    The operands are tensors with one batch dimension. The outputs are Q
    `(batch, m, n)`, H `(batch, n, n)` and the `info` of `gems.svd`, whose types
    it takes. Matrices up to 32×32 take one kernel.

    ```mlir
    %r:3 = gems.polar ins(%a : tensor<?x5x3xf32>)
        outs(%q, %h, %info : tensor<?x5x3xf32>, tensor<?x3x3xf32>, tensor<?xi32>)
        -> tensor<?x5x3xf32>, tensor<?x3x3xf32>, tensor<?xi32>
    ```
  }];
  let arguments = (ins Gems_MatrixTensor:$input, Variadic<AnyRankedTensor>:$output);
  let assemblyFormat = [{
    `ins` `(` $input `:` type($input) `)` `outs` `(` $output `:` type($output) `)`
    attr-dict `->` type($results)
  }];
}

def Gems_NearestRotationOp : Gems_ArrayOp<"nearest_rotation"> {
  let summary = "Nearest orthogonal matrix of determinant 1 (public)";
  let description = [{
    For each real square matrix A = U · diag(S) · Vᵀ of `input`, gives
    R = U · diag(1, …, 1, det(U · Vᵀ)) · Vᵀ, which minimises ‖A − R‖_F.

    The operands are tensors with one batch dimension. The outputs are R and the
    `info` of `gems.svd`. Matrices up to 32×32 take one kernel.

    ```mlir
    %r:2 = gems.nearest_rotation ins(%a : tensor<?x3x3xf32>)
        outs(%rotations, %info : tensor<?x3x3xf32>, tensor<?xi32>)
        -> tensor<?x3x3xf32>, tensor<?xi32>
    ```
  }];
  let arguments = (ins Gems_MatrixTensor:$input, Variadic<AnyRankedTensor>:$output);
  let assemblyFormat = [{
    `ins` `(` $input `:` type($input) `)` `outs` `(` $output `:` type($output) `)`
    attr-dict `->` type($results)
  }];
}

def Gems_SvdLowRankOp : Gems_ArrayOp<"svd_lowrank"> {
  let summary = "Leading singular triplets, to within a tolerance (public)";
  let description = [{
    For each m×n matrix of `input`, gives r orthonormal columns U, r values S and r
    orthonormal rows Vᴴ, where 1 ≤ r ≤ min(m, n). With σ the exact value after
    the first r, each value is within `tolerance` · σ of exact, and
    ‖A − U · diag(S) · Vᴴ‖₂ is at most (1 + `tolerance`) · σ, but for rounding errors.
    A tolerance that is not positive counts as 0.

    The operands are tensors with one batch dimension. The outputs are U `(batch, m, r)`,
    S `(batch, r)`, Vᴴ `(batch, r, n)` and the `info` of `gems.svd`, whose types it takes.

    ```mlir
    %r:4 = gems.svd_lowrank ins(%a : tensor<?x900x800xf32>)
        outs(%u, %s, %vh, %info : tensor<?x900x8xf32>, tensor<?x8xf32>,
                                  tensor<?x8x800xf32>, tensor<?xi32>)
        tolerance(%tolerance)
        -> tensor<?x900x8xf32>, tensor<?x8xf32>, tensor<?x8x800xf32>, tensor<?xi32>
    ```
  }];
  let arguments = (ins Gems_MatrixTensor:$input, Variadic<AnyRankedTensor>:$output,
                       F64:$tolerance);
  let assemblyFormat = [{
    `ins` `(` $input `:` type($input) `)` `outs` `(` $output `:` type($output) `)`
    `tolerance` `(` $tolerance `)` attr-dict `->` type($results)
  }];
}

// A formula in the thin factors U, S and Vᴴ, which are its first inputs.
class Gems_FormulaOp<string mnemonic, dag more = (ins)>
    : Gems_ArrayOp<mnemonic, [AttrSizedOperandSegments]> {
  let arguments = !con((ins Variadic<Gems_Array>:$input, Variadic<Gems_Array>:$output),
                       more);
  code arrayFormat = [{
    `ins` `(` $input `:` type($input) `)` `outs` `(` $output `:` type($output) `)`
  }];
  let assemblyFormat = arrayFormat # " attr-dict (`->` type($results)^)?";
}

def Gems_ComposeOp : Gems_FormulaOp<"compose", (ins I1:$hermitian)> {
  let summary = "Puts the factors of an SVD together again";
  let description = [{
    From U, real weights w and Vᴴ, gives U · diag(w) · Vᴴ, or with `hermitian`
    V · diag(w) · Vᴴ. Weights with no elements count as ones.

    ```mlir
    gems.compose ins(%u, %w, %vh : memref<?x?x?xf32>, memref<?x?xf32>, memref<?x?x?xf32>)
        outs(%a : memref<?x?x?xf32>) hermitian(%false)
    ```
  }];
  let assemblyFormat = arrayFormat #
      " `hermitian` `(` $hermitian `)` attr-dict (`->` type($results)^)?";
}

def Gems_ComposeRotationOp : Gems_FormulaOp<"compose_rotation"> {
  let summary = "The rotation that is nearest to a product of orthogonal matrices";
  let description = [{
    From real square U and Vᵀ, gives U · diag(1, …, 1, d) · Vᵀ and the i32
    d = det(U · Vᵀ), which is left out if its array has no elements.

    ```mlir
    gems.compose_rotation ins(%u, %vh : memref<?x3x3xf32>, memref<?x3x3xf32>)
        outs(%r, %signs : memref<?x3x3xf32>, memref<?xi32>)
    ```
  }];
}

def Gems_ComposeDerivativeOp : Gems_FormulaOp<"compose_derivative"> {
  let summary = "Derivative of a function of the singular values";
  let description = [{
    Applies the derivative of A ↦ U · f(S) · Vᴴ, which is its own adjoint, to a
    matrix. It is right at repeated values, and NaN where it doesn't exist.

    The inputs are U, S, Vᴴ, then f(S) and f′(S) in f64, the signs of
    `gems.compose_rotation`, and the matrix. Without elements in f(S) and f′(S),
    f is 1. With elements in the signs, the function is the nearest rotation.

    ```mlir
    gems.compose_derivative
        ins(%u, %s, %vh, %f, %slopes, %signs, %change : memref<?x?x?xf32>, memref<?x?xf32>,
            memref<?x?x?xf32>, memref<?x?xf64>, memref<?x?xf64>, memref<?xi32>, memref<?x?x?xf32>)
        outs(%result : memref<?x?x?xf32>)
    ```
  }];
}

def Gems_SvdBackwardOp : Gems_FormulaOp<"svd_backward"> {
  let summary = "Gradient through a thin SVD";
  let description = [{
    From U, S, Vᴴ and a loss's gradients in those three, gives its gradient in A.
    A gradient with no elements counts as zeros. The result is NaN for a matrix
    whose loss depends on a vector of a repeated value, or on a complex phase.

    ```mlir
    gems.svd_backward
        ins(%u, %s, %vh, %du, %ds, %dvh : memref<?x?x?xf32>, memref<?x?xf32>, memref<?x?x?xf32>,
            memref<?x?x?xf32>, memref<?x?xf32>, memref<?x?x?xf32>)
        outs(%da : memref<?x?x?xf32>)
    ```
  }];
}
