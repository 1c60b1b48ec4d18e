// The stages of an op that takes several kernels. They work on memrefs, whose
// leading dimensions are a batch, and each finishes before the next starts.

def Gems_PhaseOp : Gems_Op<"phase", [NoTerminator, SingleBlock, NoRegionArguments]> {
  let summary = "Stages that share workspace, and that the device may skip";
  let description = [{
    The workspace that the body reserves is free again after it. With `flag`, the
    address of an i32 that the body leaves alone, its kernels do nothing if that
    is 0. The host launches them either way, so it never waits for the flag. A
    null address skips nothing.

    ```mlir
    gems.phase if %rejected {
      %scratch = gems.workspace %bytes
    }
    ```
  }];
  let arguments = (ins Optional<Gems_GlobalPointer>:$flag);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "(`if` $flag^)? attr-dict-with-keyword $region";
}

def Gems_ParallelOp : Gems_Op<"parallel", [NoTerminator, SingleBlock]> {
  let summary = "Independent work on each point of a grid of indices";
  let description = [{
    Runs its body for each index with 0 ≤ iₖ < `sizes`[k].

    Adjacent threads take adjacent values of the last index. Each point gets
    `lanes` lanes, a power of two up to 32, which share its `gems.fold` ops and
    repeat the rest. The body reads and writes with `memref.load` and
    `memref.store`, and no point may read what another writes. `name` goes into
    the kernel's.

    ```mlir
    gems.parallel "copy" sizes(%n) lanes(%one) {
    ^bb0(%i: i64):
      %at = arith.index_cast %i : i64 to index
      %x = memref.load %from[%at] : memref<?xf32>
      memref.store %x, %to[%at] : memref<?xf32>
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, Variadic<I64>:$sizes, I64:$lanes);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $name `sizes` `(` $sizes `)` `lanes` `(` $lanes `)` attr-dict-with-keyword $region
  }];
  let hasVerifier = 1;
}

def Gems_EachBlockOp : Gems_Op<"each_block", [
    AttrSizedOperandSegments, NoTerminator, SingleBlock]> {
  let summary = "Several `gems.parallel` ops in one launch, for each point of a grid";
  let description = [{
    Runs its body for each index with 0 ≤ iₖ < `sizes`[k], by one block.

    The body has loops, branches, loads, views and `gems.parallel` ops, each of which
    finishes before the next starts. Its views may lie in `shared` bytes of shared memory. No point
    may read what another writes.

    A block has 128 threads. With `team`, a point goes to a cluster of `blocks` blocks,
    a power of two, of up to 512 `threads` each. They share out the points of each
    `gems.parallel`, and its stores to shared memory go to all of them.

    ```mlir
    gems.each_block "leaves" sizes(%n) shared(%bytes) {
    ^bb0(%point: i64):
      gems.parallel "first" sizes(%point) lanes(%one) {
      ^bb0(%i: i64):
      }
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, Variadic<I64>:$sizes, I64:$shared,
                       Optional<I64>:$threads, Optional<I64>:$blocks);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $name `sizes` `(` $sizes `)` `shared` `(` $shared `)`
    (`team` `(` $threads^ `,` $blocks `)`)? attr-dict-with-keyword $region
  }];
  let extraClassDeclaration = "static constexpr int mostThreads = 512;";
  let hasVerifier = 1;
}

def Gems_FoldOp : Gems_Op<"fold"> {
  let summary = "Reduces what its body yields for each index from 0 below `count`";
  let description = [{
    result = body(0) ∘ … ∘ body(`count` − 1), where ∘ is a sum, maximum or product.

    Lies in a `gems.parallel`, at a place that all its points reach equally
    often. The maximum is of values that are not negative, and propagates NaN.
    With no results it is only a loop that the lanes share.

    ```mlir
    gems.parallel "sums" sizes(%n) lanes(%lanes) {
    ^bb0(%point: i64):
      %total = gems.fold sum %point -> f64 {
      ^bb0(%i: i64):
        %term = arith.sitofp %i : i64 to f64
        gems.yield %term : f64
      }
    }
    ```
  }];
  let arguments = (ins Gems_Reduction:$kind, I64:$count);
  let results = (outs Variadic<AnyTypeOf<[AnyFloat, I32]>>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
      "$kind $count (`->` type($results)^)? attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
}

def Gems_Matrices : MemRefRankOf<[AnyFloat, AnyComplex], [3]>;
def Gems_WorkMatrices : MemRefRankOf<[F32, F64, Complex<F32>, Complex<F64>], [3]>;
def Gems_Vectors : MemRefRankOf<[AnyFloat, AnyComplex], [2]>;
def Gems_MatrixGrid : MemRefRankOf<[AnyFloat, AnyComplex], [4]>;

def Gems_MatmulOp : Gems_Op<"matmul"> {
  let summary = "Matrix products over two batch dimensions";
  let description = [{
    Sets C to A · B, or with `accumulate` adds that to it. `conjugate` applies to
    A and to B, and `negate` to A. The three may differ in precision, and are all
    real or all complex. At the last index of the second batch dimension, the
    product has at most the `last` rows, columns and depth.

    Blocks take tiles of C whose side the host picks by the sizes, among the
    powers of two from `least_tile` to `most_tile`. With `lower_only` set, C is
    square, and the elements above its diagonal may be left as they were.

    With `steady`, a long sum of f64 is a sum of short ones, so it drifts less.

    Sums are in f64. With `single` no array has f64, and a GPU whose f64 is slow takes
    steady sums in f32.

    `split` lets the host write each f32 as two f16 where
    that is faster. The arrays are then all f32 or all complex f32, and no part of
    an element of A or B exceeds 2¹⁵. A part counts as if it were off by up to 2⁻³⁶.
    Beyond that, a real result is within (20 + depth / 1000) · eps · (|A| · |B| + |C|),
    and a complex one is a real one of twice the depth.

    ```mlir
    gems.matmul ins(%a, %b : memref<?x?x?x?xf32>, memref<?x?x?x?xf32>)
        outs(%c : memref<?x?x?x?xf64>) last(%m, %n, %k) conjugate(%false, %false)
        negate(%true) accumulate(%true)
    ```
  }];
  let arguments = (ins
    Arg<Gems_MatrixGrid, "", [MemRead]>:$a, Arg<Gems_MatrixGrid, "", [MemRead]>:$b,
    Arg<Gems_MatrixGrid, "", [MemRead, MemWrite]>:$c,
    I64:$lastRows, I64:$lastColumns, I64:$lastDepth,
    I1:$conjugateA, I1:$conjugateB, I1:$negate, I1:$accumulate,
    Optional<I1>:$lowerOnly, UnitAttr:$split, UnitAttr:$steady, UnitAttr:$single,
    DefaultValuedAttr<I32Attr, "32">:$least_tile,
    DefaultValuedAttr<I32Attr, "128">:$most_tile);
  let assemblyFormat = [{
    `ins` `(` $a `,` $b `:` type($a) `,` type($b) `)` `outs` `(` $c `:` type($c) `)`
    `last` `(` $lastRows `,` $lastColumns `,` $lastDepth `)`
    `conjugate` `(` $conjugateA `,` $conjugateB `)` `negate` `(` $negate `)`
    `accumulate` `(` $accumulate `)` (`lower_only` `(` $lowerOnly^ `)`)? attr-dict
  }];
  let extraClassDeclaration = [{
    static bool canSplit(::mlir::Type a, ::mlir::Type b, ::mlir::Type c);
    static bool hasF64(::mlir::Type a, ::mlir::Type b, ::mlir::Type c);
  }];
  let hasVerifier = 1;
}

def Gems_MapRowsOp : Gems_Op<"map_rows", [AttrSizedOperandSegments]> {
  let summary = "One pass over matrices of few columns: a product, its Gram matrix, or both";
  let description = [{
    Q = (s · A + r · N) · X, for matrices of at most `width` columns. It is summed in
    the type of X and of the Gram matrices, which is no narrower than A's.

    | Operand | Meaning |
    |---|---|
    | `rows` | The rows of a piece, which one block takes |
    | `factors` | X. Without it, Q is A |
    | `terms` | s and r for each matrix. With s = 0 it is skipped. N is a fixed pseudo-random matrix within ±1 |
    | `output` | Gets Q, or with `conjugate` its conjugate, in A's type. It may be A itself |
    | `grams` | Gets the lower triangle of Qᴴ · Q for each matrix and piece |
    | `exponents` | Gets an e for each piece of an A in the type of the sums, whose Gram matrix is then that of A / 2^(e − bias). It is the type's exponent bias unless squares could leave the range |

    ```mlir
    gems.map_rows %a : memref<?x?x?xf32> rows(%rows)
        times(%x, %terms : memref<?x?x?xf64>, memref<?x?xf64>)
        grams(%grams : memref<?x?x?x?xf64>) {width = 16 : i32}
    ```
  }];
  let arguments = (ins
    Arg<Gems_Matrices, "", [MemRead]>:$a, I64:$rows,
    Arg<Optional<Gems_WorkMatrices>, "", [MemRead]>:$factors,
    Arg<Optional<MemRefRankOf<[F32, F64], [2]>>, "", [MemRead]>:$terms,
    Arg<Optional<Gems_Matrices>, "", [MemWrite]>:$output, Optional<I1>:$conjugate,
    Arg<Optional<Gems_MatrixGrid>, "", [MemWrite]>:$grams,
    Arg<Optional<MemRefRankOf<[I32], [2]>>, "", [MemWrite]>:$exponents,
    I32Attr:$width);
  let assemblyFormat = [{
    $a `:` type($a) `rows` `(` $rows `)`
    (`times` `(` $factors^ `,` $terms `:` type($factors) `,` type($terms) `)`)?
    (`to` `(` $output^ `:` type($output) `)`)? (`conjugate` `(` $conjugate^ `)`)?
    (`grams` `(` $grams^ `:` type($grams) `)`)?
    (`exponents` `(` $exponents^ `:` type($exponents) `)`)? attr-dict
  }];
  let extraClassDeclaration = [{
    static constexpr int mostWidth = 32;
    /// Each has a sum of its own for every `width` / columns rows of a piece.
    static constexpr int warps = 4;
  }];
  let hasVerifier = 1;
}

def Gems_CholeskyPanelOp : Gems_Op<"cholesky_panel",
    [AllElementTypesMatch<["panel", "corner"]>]> {
  let summary = "One step of a blocked Cholesky factorisation";
  let description = [{
    `panel` has at most 32 columns, and its top square is positive definite. With
    that square as L · Lᴴ, writes L to the lower triangle of `corner`,
    and multiplies the rows below the
    square by L⁻ᴴ, by substitution. It reads only the square's lower triangle.

    ```mlir
    gems.cholesky_panel(%panel : memref<?x?x?xf64>) corner(%l : memref<?x?x?xf64>)
    ```
  }];
  let arguments = (ins
    Arg<Gems_WorkMatrices, "", [MemRead, MemWrite]>:$panel,
    Arg<Gems_WorkMatrices, "", [MemWrite]>:$corner);
  let assemblyFormat = [{
    `(` $panel `:` type($panel) `)` `corner` `(` $corner `:` type($corner) `)` attr-dict
  }];
  let extraClassDeclaration = "static constexpr int mostColumns = 32;";
}
