// The stages of an SVD by Householder reflectors. They are stage ops too.

def Gems_BidiagonalizeOp : Gems_Op<"bidiagonalize"> {
  let summary = "Reduces m×n matrices, m ≥ n, to real bidiagonal ones";
  let description = [{
    `right` holds Aᵀ, with parts of at most 4 in size. Its columns have unit
    stride, and are aligned and padded to 16 bytes. Finds A = H · B · Gᵀ, where H
    and G are products of n reflectors I − τ·v·vᴴ.

    The columns of `left` get the v of H, and the first n of `right` those of G.
    `entries` gets B's diagonal and superdiagonal in turn, ending with a 0,
    and `taus` the τ of H and of G in turn.

    ```mlir
    gems.bidiagonalize(%left, %right : memref<?x?x?xf32>, memref<?x?x?xf32>)
        entries(%entries : memref<?x?xf64>) taus(%taus : memref<?x?xf32>)
        {strategy = #gems.bidiagonal<>}
    ```
  }];
  let arguments = (ins
    Arg<Gems_Matrices, "", [MemWrite]>:$left,
    Arg<Gems_Matrices, "", [MemRead, MemWrite]>:$right,
    Arg<MemRefRankOf<[F64], [2]>, "", [MemWrite]>:$entries,
    Arg<Gems_Vectors, "", [MemWrite]>:$taus, Gems_Bidiagonal:$strategy);
  let assemblyFormat = [{
    `(` $left `,` $right `:` type($left) `,` type($right) `)`
    `entries` `(` $entries `:` type($entries) `)`
    `taus` `(` $taus `:` type($taus) `)` attr-dict
  }];
}

def Gems_BidiagonalSvdOp : Gems_Op<"bidiagonal_svd"> {
  let summary = "The SVD of the matrices that `gems.bidiagonalize` leaves";
  let description = [{
    B = U · diag(`values`) · Vᵀ, for the B of `entries`.

    Writes the descending `values`, accurate to the type `precision` relative to
    the largest. `vectors` gets U, then V, along its first dimension.

    ```mlir
    gems.bidiagonal_svd(%entries : memref<?x?xf64>) values(%s : memref<?x?xf64>)
        {precision = f32, strategy = #gems.bidiagonal<>}
    ```
  }];
  let arguments = (ins
    Arg<MemRefRankOf<[F64], [2]>, "", [MemRead]>:$entries,
    Arg<MemRefRankOf<[F64], [2]>, "", [MemWrite]>:$values,
    Arg<Optional<MemRefRankOf<[F32, F64], [4]>>, "", [MemWrite]>:$vectors,
    TypeAttrOf<AnyTypeOf<[F32, F64]>>:$precision, Gems_Bidiagonal:$strategy);
  let assemblyFormat = [{
    `(` $entries `:` type($entries) `)` `values` `(` $values `:` type($values) `)`
    (`vectors` `(` $vectors^ `:` type($vectors) `)`)? attr-dict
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
