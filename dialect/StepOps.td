// The Jacobi method, whoever holds the data. A matrix is a 2-D tensor, and a
// 1-D tensor holds a scalar for each of its columns. Inside a region a 1-D
// tensor is one column; once distributed, a thread's part of it is a vector,
// with the real and imaginary parts of a complex one as two rows.
//
// A distribution may update a matrix in place, so no op uses a matrix after
// another has rotated or scaled it. It may also add zero columns to all the
// matrices alike.

def Gems_LoadOp : Gems_Op<"load"> {
  let summary = "Reads a matrix, widening half types to f32";
  let description = [{
    matrix[i, j] = source[i, j], where `source` is one matrix of the batch of a
    `gems.each_matrix`.

    ```mlir
    %w = gems.load %a : memref<?x?xf16> -> tensor<?x?xf32>
    ```
  }];
  let arguments = (ins Arg<MemRefRankOf<[AnyType], [2]>, "", [MemRead]>:$source);
  let results = (outs Gems_Matrix:$matrix);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($matrix)";
}

def Gems_IdentityOp : Gems_Op<"identity", [Pure, SameOperandsAndResultType]> {
  let summary = "The identity matrix with as many columns as the operand";
  let description = [{
    For `like` of m×n, the n×n matrix with 1 where i = j and 0 elsewhere.

    ```mlir
    %v = gems.identity %w : tensor<?x?xf32>
    ```
  }];
  let arguments = (ins Gems_Matrix:$like);
  let results = (outs Gems_Matrix:$matrix);
  let assemblyFormat = "$like attr-dict `:` type($like)";
}

def Gems_StoreOp : Gems_Op<"store", [AttrSizedOperandSegments]> {
  let summary = "Writes a matrix, a scalar for each column, or one scalar";
  let description = [{
    destination[i, `order`[j]] = value[i, j], rounded to the destination's type.
    A 1-D value has no i, and a scalar needs no other operand.

    | Operand | Meaning |
    |---|---|
    | `order` | The place of each column, from `gems.sort_order` |
    | `rank` | The places from this one to the destination's last get an orthonormal completion of those before |
    | `conjugate` | Whether to write the conjugates |
    | `valid` | Unless set, every element is NaN |

    ```mlir
    gems.store %w, %u order(%order : tensor<?xi32>) rank(%rank) valid(%finite)
        : tensor<?x?xf32>, memref<?x?xf32>
    ```
  }];
  let arguments = (ins
    AnyType:$value, Arg<AnyMemRef, "", [MemWrite]>:$destination,
    Optional<1DTensorOf<[I32]>>:$order, Optional<I32>:$rank,
    Optional<I1>:$conjugate, Optional<I1>:$valid);
  let assemblyFormat = [{
    $value `,` $destination (`order` `(` $order^ `:` type($order) `)`)?
    (`rank` `(` $rank^ `)`)? (`conjugate` `(` $conjugate^ `)`)?
    (`valid` `(` $valid^ `)`)? attr-dict `:` type($value) `,` type($destination)
  }];
  let hasVerifier = 1;
}

def Gems_StoreFactorsOp : Gems_Op<"store_factors"> {
  let summary = "Writes the right singular vectors, and the left ones that follow";
  let description = [{
    Writes `vectors` to `v` as `gems.store` does, with `order`, `rank` and `valid`.
    Then `u` gets the columns of `input` · V, orthonormalised from first to last and
    completed. If their norms differ by less than the factor `condition`, they are
    only normalised. Either factor may be left out.

    ```mlir
    gems.store_factors %w of %a into %u, %v order(%order) rank(%rank)
        conjugate(%false, %true) valid(%finite) condition(%four : f32)
        : tensor<?x?xf32>, tensor<?xi32>, memref<?x?xf32>, memref<?x?xf32>, memref<?x?xf32>
    ```
  }];
  let arguments = (ins
    Gems_Matrix:$vectors, Arg<MemRefRankOf<[AnyType], [2]>, "", [MemRead]>:$input,
    Arg<MemRefRankOf<[AnyType], [2]>, "", [MemWrite]>:$u,
    Arg<MemRefRankOf<[AnyType], [2]>, "", [MemWrite]>:$v,
    1DTensorOf<[I32]>:$order, I32:$rank, I1:$conjugateU, I1:$conjugateV, I1:$valid,
    AnyFloat:$condition);
  let assemblyFormat = [{
    $vectors `of` $input `into` $u `,` $v `order` `(` $order `)` `rank` `(` $rank `)`
    `conjugate` `(` $conjugateU `,` $conjugateV `)` `valid` `(` $valid `)`
    `condition` `(` $condition `:` type($condition) `)` attr-dict
    `:` type($vectors) `,` type($order) `,` type($input) `,` type($u) `,` type($v)
  }];
}

class Gems_ColumnsOp<string mnemonic, list<Trait> traits = []>
    : Gems_Op<mnemonic, traits # [Pure]> {
  let arguments = (ins Variadic<TensorRankOf<[AnyType], [1, 2]>>:$inputs);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` $inputs `:` type($inputs) `)` `->` type($results)
    attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
}

def Gems_EachColumnOp : Gems_ColumnsOp<"each_column"> {
  let summary = "Runs a region on every column";
  let description = [{
    For each j, the region gets column j of each of the `inputs`, and yields column
    j of each tensor result. A scalar result is the largest of the values yielded
    for it.

    ```mlir
    %norms, %most = gems.each_column(%w : tensor<?x?xf32>) -> tensor<?xf32>, f32 {
    ^bb0(%column: tensor<?xf32>):
      %norm = gems.pair_gram %column, %column : tensor<?xf32> -> f32
      gems.yield %norm, %norm : f32, f32
    }
    ```
  }];
}

def Gems_SweepOp : Gems_ColumnsOp<"sweep", [AttrSizedOperandSegments]> {
  let summary = "Runs a region once on every pair of columns";
  let description = [{
    For each of the n·(n − 1)/2 pairs {p, q}, the region gets columns p and q of each
    of the `inputs`, and yields their new values. Disjoint pairs may run at once, and
    the results hold the columns in any one order. Further, scalar results are the
    largest of the values yielded for them. Where `rests` is set, the columns keep
    their order, and not all pairs meet.

    ```mlir
    %rotated = gems.sweep(%w : tensor<?x?xf32>) -> tensor<?x?xf32> {
    ^bb0(%p: tensor<?xf32>, %q: tensor<?xf32>):
      %gamma = gems.pair_gram %p, %q : tensor<?xf32> -> f32
      %t = gems.jacobi_rotation %half, %gamma enable(%true) : f32, f32
      %new_p, %new_q = gems.rotate %p, %q by %t, %t : tensor<?xf32>, f32
      gems.yield %new_p, %new_q : tensor<?xf32>, tensor<?xf32>
    }
    ```
  }];
  let arguments = (ins Variadic<TensorRankOf<[AnyType], [1, 2]>>:$inputs,
                       Optional<I1>:$rests);
  let assemblyFormat = [{
    `(` $inputs `:` type($inputs) `)` (`rests` `(` $rests^ `)`)? `->` type($results)
    attr-dict-with-keyword $region
  }];
}

def Gems_MagnitudeOp : Gems_Op<"magnitude", [Pure]> {
  let summary = "The largest absolute real or imaginary part in a column, or NaN";
  let description = [{
    maxᵢ max(|Re xᵢ|, |Im xᵢ|) over the `column` x, and NaN if any part is NaN. Unlike
    a norm, it cannot overflow.

    ```mlir
    %most = gems.magnitude %x : tensor<?xcomplex<f32>> -> f32
    ```
  }];
  let arguments = (ins Gems_Column:$column);
  let results = (outs AnyFloat:$result);
  let assemblyFormat = "$column attr-dict `:` type($column) `->` type($result)";
}

def Gems_PairGramOp : Gems_Op<"pair_gram", [Pure, AllTypesMatch<["p", "q"]>]> {
  let summary = "The inner product pᴴq, or its real part if the result is real";
  let description = [{
    Σᵢ p̄ᵢ·qᵢ for the columns `p` and `q`. The distribution fixes the order of the sum.

    ```mlir
    %gamma = gems.pair_gram %p, %q : tensor<?xcomplex<f32>> -> complex<f32>
    %alpha = gems.pair_gram %p, %p : tensor<?xcomplex<f32>> -> f32
    ```
  }];
  let arguments = (ins Gems_Column:$p, Gems_Column:$q);
  let results = (outs Gems_Number:$result);
  let assemblyFormat = "$p `,` $q attr-dict `:` type($p) `->` type($result)";
}

def Gems_ScaleOp : Gems_Op<"scale", [Pure, AllTypesMatch<["column", "result"]>]> {
  let summary = "Multiplies a column by a real number";
  let description = [{
    resultᵢ = `factor` · `column`ᵢ.

    ```mlir
    %u = gems.scale %w, %inverse_norm : tensor<?xf32>, f32
    ```
  }];
  let arguments = (ins Gems_Column:$column, AnyFloat:$factor);
  let results = (outs Gems_Column:$result);
  let assemblyFormat =
      "$column `,` $factor attr-dict `:` type($column) `,` type($factor)";
}

def Gems_JacobiRotationOp : Gems_Op<"jacobi_rotation", [
    Pure, AllTypesMatch<["gamma", "tangent"]>]> {
  let summary = "The tangent of the rotation that makes two columns orthogonal";
  let description = [{
    From `half` = (qᴴq − pᴴp)/2 and γ = pᴴq, or from both times any positive number:

        tan 2θ = |γ| / half with |θ| ≤ π/4,   tangent = tan θ · γ/|γ|

    It has at least two thirds of the type's digits. With `enable`, half² + |γ|² must
    be a normal number. Without it, the tangent is 0.

    ```mlir
    %t = gems.jacobi_rotation %half, %gamma enable(%skewed) : f32, complex<f32>
    ```
  }];
  let arguments = (ins AnyFloat:$half, Gems_Number:$gamma, I1:$enable);
  let results = (outs Gems_Number:$tangent);
  let assemblyFormat = [{
    $half `,` $gamma `enable` `(` $enable `)` attr-dict `:` type($half) `,` type($gamma)
  }];
}

def Gems_RotateOp : Gems_Op<"rotate", [
    Pure, AllTypesMatch<["p", "q", "newP", "newQ"]>, AllTypesMatch<["a", "b"]>]> {
  let summary = "Gives p − ā·q and q + b·p";
  let description = [{
    `p` and `q` are columns, and `a` and `b` have the type of their elements. With both
    the tangent t of a rotation, this is that rotation times √(1 + |t|²). They differ
    for columns that are held at different scales.

    ```mlir
    %new_p, %new_q = gems.rotate %p, %q by %a, %b : tensor<?xf32>, f32
    ```
  }];
  let arguments = (ins Gems_Column:$p, Gems_Column:$q, Gems_Number:$a,
                       Gems_Number:$b);
  let results = (outs Gems_Column:$newP, Gems_Column:$newQ);
  let assemblyFormat = "$p `,` $q `by` $a `,` $b attr-dict `:` type($p) `,` type($a)";
}

def Gems_SortOrderOp : Gems_Op<"sort_order", [Pure]> {
  let summary = "Each column's place when the keys, none of them NaN, descend";
  let description = [{
    order[j] is the number of k with keys[k] > keys[j], or with equal keys and k < j.
    The keys (1, 3, 1) give (1, 0, 2).

    ```mlir
    %order = gems.sort_order %sigma : tensor<?xf32> -> tensor<?xi32>
    ```
  }];
  let arguments = (ins 1DTensorOf<[AnyFloat]>:$keys);
  let results = (outs 1DTensorOf<[I32]>:$order);
  let assemblyFormat = "$keys attr-dict `:` type($keys) `->` type($order)";
}

def Gems_AgreeOp : Gems_Op<"agree", [Pure]> {
  let summary = "Whether this matrix, or one that runs in step with it, goes on";
  let description = [{
    The OR of `wish` over the matrices that run in step with this one. Matrices that
    share a warp must leave a loop together.

    ```mlir
    %again = gems.agree %unconverged
    ```
  }];
  let arguments = (ins I1:$wish);
  let results = (outs I1:$result);
  let assemblyFormat = "$wish attr-dict";
}

def Gems_RsqrtOp : Gems_Op<"rsqrt", [Pure, SameOperandsAndResultType]> {
  let summary = "The hardware's estimate of 1/√x, for a normal x";
  let description = [{
    (1 + δ)/√x, where |δ| is below 2⁻²² in f32 and 2⁻²⁰ in f64.

    ```mlir
    %estimate = gems.rsqrt %x : f64
    ```
  }];
  let arguments = (ins AnyTypeOf<[F32, F64]>:$x);
  let results = (outs AnyTypeOf<[F32, F64]>:$result);
  let assemblyFormat = "$x attr-dict `:` type($x)";
}
