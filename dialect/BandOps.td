// The stages of a reduction to bidiagonal form by way of a band.

def Gems_BandWidth : ConfinedAttr<I32Attr, [IntPowerOf2, IntMinValue<8>, IntMaxValue<64>]>;

def Gems_PanelQrOp : Gems_Op<"panel_qr",
    [AllElementTypesMatch<["panel", "reflectors", "triangle", "taus"]>]> {
  let summary = "The Householder QR factorisation of matrices of a few columns";
  let description = [{
    `panel` = (I − V · T · Vᴴ) · R, whatever its rank. It has at most `width`
    columns, and is scaled so that no sum of its squares overflows.

    R, whose diagonal is real, replaces the panel's upper triangle, and V the rest.
    `reflectors` gets all of V, with its unit diagonal and the zeros above that.
    `triangle` gets T, and `taus` T's diagonal as far as there are rows.

    A matrix that has an element of `done` other than 0 has all that already, except
    for the rows of V below the square in its panel, which are copied.

    ```mlir
    gems.panel_qr(%panel : memref<?x?x?xf32>)
        outs(%v, %t, %taus : memref<?x?x?xf32>, memref<?x?x?xf32>, memref<?x?xf32>)
        done(%done : memref<?xi32>) {width = 64 : i32}
    ```
  }];
  let arguments = (ins
    Arg<Gems_Matrices, "", [MemRead, MemWrite]>:$panel,
    Arg<Gems_Matrices, "", [MemWrite]>:$reflectors,
    Arg<Gems_Matrices, "", [MemWrite]>:$triangle,
    Arg<Gems_Vectors, "", [MemWrite]>:$taus,
    Arg<MemRefRankOf<[I32], [1]>, "", [MemRead]>:$done, Gems_BandWidth:$width);
  let assemblyFormat = [{
    `(` $panel `:` type($panel) `)` `outs` `(` $reflectors `,` $triangle `,` $taus
    `:` type($reflectors) `,` type($triangle) `,` type($taus) `)`
    `done` `(` $done `:` type($done) `)` attr-dict
  }];
}

def Gems_ReflectGramOp : Gems_Op<"reflect_gram",
    [AllElementTypesMatch<["top", "reflectors", "taus"]>]> {
  let summary = "What `gems.panel_qr` finds, from a panel's Gram matrix and its top square";
  let description = [{
    With V₁ as the top square of V, the panel less R is V · U for an upper triangular U.

    `squares` gets U⁻¹, −U · R⁻¹ and V₁⁻ᴴ along its first dimension. So the rest of
    V is the panel's rows times the first, and T is the product of the other two.
    `done` gets 1 if the panel is conditioned well enough for that. Only then are
    `top`, `reflectors` and `taus` written, as the top squares of `gems.panel_qr`.
    All squares have the side `width`.

    ```mlir
    gems.reflect_gram(%gram, %top : memref<?x?x?xf64>, memref<?x?x?xf32>)
        outs(%v, %taus, %squares : memref<?x?x?xf32>, memref<?x?xf32>, memref<?x?x?x?xf32>)
        done(%done : memref<?xi32>) {width = 64 : i32}
    ```
  }];
  let arguments = (ins
    Arg<Gems_WorkMatrices, "", [MemRead]>:$gram,
    Arg<Gems_Matrices, "", [MemRead, MemWrite]>:$top,
    Arg<Gems_Matrices, "", [MemWrite]>:$reflectors,
    Arg<Gems_Vectors, "", [MemWrite]>:$taus,
    Arg<Gems_MatrixGrid, "", [MemWrite]>:$squares,
    Arg<MemRefRankOf<[I32], [1]>, "", [MemWrite]>:$done, Gems_BandWidth:$width);
  let assemblyFormat = [{
    `(` $gram `,` $top `:` type($gram) `,` type($top) `)`
    `outs` `(` $reflectors `,` $taus `,` $squares
    `:` type($reflectors) `,` type($taus) `,` type($squares) `)`
    `done` `(` $done `:` type($done) `)` attr-dict
  }];
}

def Gems_ChaseBulgesOp : Gems_Op<"chase_bulges",
    [AllElementTypesMatch<["band", "left", "right"]>]> {
  let summary = "Reduces n×n upper band matrices to real bidiagonal ones";
  let description = [{
    Reads the diagonal of `band`, whose first element is real, and the `width`
    diagonals above it. Finds `band` = H · B · Gᵀ, where H and G are products of
    n − 1 sweeps. `entries` is that of `gems.bidiagonalize`.

    Sweep s has a reflector I − τ·v·vᴴ for every `width` rows from row s + 1 on.
    Those rows of column s of `left`, or of `right` for G, get v with τ in place
    of its leading 1. No other element is written. `shared_bytes` limits the part
    of the band that a block keeps in shared memory, unless it is 0.

    ```mlir
    gems.chase_bulges(%band : memref<?x?x?xf32>) entries(%entries : memref<?x?xf64>)
        sweeps(%left, %right : memref<?x?x?xf32>, memref<?x?x?xf32>)
        {shared_bytes = 0 : i32, width = 64 : i32}
    ```
  }];
  let arguments = (ins
    Arg<Gems_Matrices, "", [MemRead]>:$band,
    Arg<MemRefRankOf<[F64], [2]>, "", [MemWrite]>:$entries,
    Arg<Gems_Matrices, "", [MemWrite]>:$left,
    Arg<Gems_Matrices, "", [MemWrite]>:$right, Gems_BandWidth:$width,
    ConfinedAttr<I32Attr, [IntNonNegative]>:$shared_bytes);
  let assemblyFormat = [{
    `(` $band `:` type($band) `)` `entries` `(` $entries `:` type($entries) `)`
    `sweeps` `(` $left `,` $right `:` type($left) `,` type($right) `)` attr-dict
  }];
}

def Gems_ApplySweepsOp : Gems_Op<"apply_sweeps"> {
  let summary = "Multiplies `matrix` from the left by the H or G of `gems.chase_bulges`";
  let description = [{
    Each row of `packs` holds one matrix's reflectors, in packs I − V · T · Vᴴ of
    eight successive sweeps. It is dense, aligned to 16 bytes, and laid out as the
    tensor cores read it.

    ```mlir
    gems.apply_sweeps(%packs : memref<?x?xf64>) to(%c : memref<?x?x?xf32>) {width = 64 : i32}
    ```
  }];
  let arguments = (ins
    Arg<MemRefRankOf<[F32, F64], [2]>, "", [MemRead]>:$packs,
    Arg<Gems_Matrices, "", [MemRead, MemWrite]>:$matrix, Gems_BandWidth:$width);
  let assemblyFormat = [{
    `(` $packs `:` type($packs) `)` `to` `(` $matrix `:` type($matrix) `)` attr-dict
  }];
}
