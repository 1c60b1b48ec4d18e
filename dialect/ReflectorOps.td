// The stages of an SVD by Householder reflectors. They are stage ops too.

def Gems_BidiagonalizeOp : Gems_Op<"bidiagonalize"> {
  let summary = "Takes steps that reduce m×n matrices, m ≥ n, to real bidiagonal ones";
  let description = [{
    The rows of `matrices` have unit stride, and are aligned and padded with zeros
    to 16 bytes. Their parts are at most 4 in size. Step k reflects column k onto
    the diagonal, and then row k onto the superdiagonal. There are half as many
    steps as `entries`, and the rest of a matrix is left for further steps.

    `entries` gets the diagonal and the superdiagonal in turn; the last column's is
    0. A reflector's vector starts with its element of `leads`, and goes on with
    what is left of its column or row. `most_columns` spares the kernels for more.

    ```mlir
    gems.bidiagonalize(%a : memref<?x?x?xf32>)
        entries(%entries : memref<?x?xf64>) leads(%leads : memref<?x?xf32>)
        {strategy = #gems.bidiagonal<>}
    ```
  }];
  let arguments = (ins
    Arg<Gems_Matrices, "", [MemRead, MemWrite]>:$matrices,
    Arg<MemRefRankOf<[F64], [2]>, "", [MemWrite]>:$entries,
    Arg<Gems_Vectors, "", [MemWrite]>:$leads, Gems_Bidiagonal:$strategy,
    DefaultValuedAttr<I64Attr, "1 << 20">:$most_columns);
  let assemblyFormat = [{
    `(` $matrices `:` type($matrices) `)` `entries` `(` $entries `:` type($entries) `)`
    `leads` `(` $leads `:` type($leads) `)` attr-dict
  }];
}

def Gems_BidiagonalSvdOp : Gems_Op<"bidiagonal_svd"> {
  let summary = "The SVD of the matrices that `gems.bidiagonalize` leaves";
  let description = [{
    B = U · diag(`values`) · Vᵀ, for the B of `entries`.

    Writes the descending `values`, accurate to the type `precision` relative to
    the largest. `vectors` gets U, then V, along its first dimension. Both
    are square, but only their first `rank` columns are right.

    ```mlir
    gems.bidiagonal_svd(%entries : memref<?x?xf64>) values(%s : memref<?x?xf64>)
        rank(%r) {precision = f32, strategy = #gems.bidiagonal<>}
    ```
  }];
  let arguments = (ins
    Arg<MemRefRankOf<[F64], [2]>, "", [MemRead]>:$entries,
    Arg<MemRefRankOf<[F32, F64], [2]>, "", [MemWrite]>:$values,
    Arg<Optional<MemRefRankOf<[F32, F64], [4]>>, "", [MemWrite]>:$vectors,
    I64:$rank, TypeAttrOf<AnyTypeOf<[F32, F64]>>:$precision, Gems_Bidiagonal:$strategy);
  let assemblyFormat = [{
    `(` $entries `:` type($entries) `)` `values` `(` $values `:` type($values) `)`
    (`vectors` `(` $vectors^ `:` type($vectors) `)`)? `rank` `(` $rank `)` attr-dict
  }];
}

def Gems_ApplyQOp : Gems_Op<"apply_q"> {
  let summary = "Multiplies `matrix` from the left by a product of reflectors";
  let description = [{
    `matrix` ← H₀ · H₁ · … · Hₙ₋₁ · `matrix`.

    Reflector j is I − τ·v·vᴴ, with v the column j of `reflectors`, which is zero
    above its diagonal. One product applies at most `panel` reflectors. `tile` is
    the side of the products' tiles, or 0 to choose by size.

    ```mlir
    gems.apply_q(%v, %taus : memref<?x?x?xf32>, memref<?x?xf32>) to(%c : memref<?x?x?xf32>)
        {panel = 128 : i32, tile = 0 : i32}
    ```
  }];
  let arguments = (ins
    Arg<Gems_Matrices, "", [MemRead]>:$reflectors,
    Arg<Gems_Vectors, "", [MemRead]>:$taus,
    Arg<Gems_Matrices, "", [MemRead, MemWrite]>:$matrix,
    ConfinedAttr<I32Attr, [IntPositive, IntPowerOf2]>:$panel, I32Attr:$tile);
  let assemblyFormat = [{
    `(` $reflectors `,` $taus `:` type($reflectors) `,` type($taus) `)`
    `to` `(` $matrix `:` type($matrix) `)` attr-dict
  }];
}

def Gems_ReflectColumnsOp : Gems_Op<"reflect_columns", [SameVariadicOperandSize]> {
  let summary = "Writes an SVD's factors from the bidiagonal matrix's, in one launch";
  let description = [{
    Row i of an output is row `places`[i] of H₀ · … · Hₙ₋₁ · diag(`inner`, I) · D.

    Every operand but `signs` comes twice, for U and for V. The reflectors are those
    of `gems.apply_q`. Their columns have unit stride, are aligned and padded with
    zeros to 16 bytes, and take at most 8 KB unless the output has no columns. D is
    diagonal, with the n `signs` and then the last of them again.

    ```mlir
    gems.reflect_columns(%v, %v : memref<?x?x?xf32>, memref<?x?x?xf32>)
        taus(%t, %t : memref<?x?xf32>, memref<?x?xf32>)
        inner(%u, %u : memref<?x?x?xf32>, memref<?x?x?xf32>) signs(%d : memref<?x?xf32>)
        places(%p, %p : memref<?x?xi32>, memref<?x?xi32>) conjugate(%false, %true)
        to(%left, %right : memref<?x?x?xf16>, memref<?x?x?xf16>)
    ```
  }];
  let arguments = (ins
    Arg<Variadic<Gems_Matrices>, "", [MemRead]>:$reflectors,
    Arg<Variadic<Gems_Vectors>, "", [MemRead]>:$taus,
    Arg<Variadic<MemRefRankOf<[F32, F64], [3]>>, "", [MemRead]>:$inner,
    Arg<MemRefRankOf<[F32, F64], [2]>, "", [MemRead]>:$signs,
    Arg<Variadic<MemRefRankOf<[I32], [2]>>, "", [MemRead]>:$places,
    Variadic<I1>:$conjugate, Arg<Variadic<Gems_Matrices>, "", [MemWrite]>:$outputs);
  let assemblyFormat = [{
    `(` $reflectors `:` type($reflectors) `)` `taus` `(` $taus `:` type($taus) `)`
    `inner` `(` $inner `:` type($inner) `)` `signs` `(` $signs `:` type($signs) `)`
    `places` `(` $places `:` type($places) `)` `conjugate` `(` $conjugate `)`
    `to` `(` $outputs `:` type($outputs) `)` attr-dict
  }];
  let extraClassDeclaration = "static constexpr int mostColumnBytes = 8192;";
  let hasVerifier = 1;
}
