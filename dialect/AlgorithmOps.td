// What the public ops decompose into.

def Gems_YieldOp : Gems_Op<"yield", [Pure, ReturnLike, Terminator]> {
  let summary = "Ends a region of a gems op";
  let description = [{
    Hands `values` to the op that holds the region.

    ```mlir
    %doubled = gems.each_column(%norms : tensor<?xf32>) -> tensor<?xf32> {
    ^bb0(%norm: f32):
      %twice = arith.addf %norm, %norm : f32
      gems.yield %twice : f32
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Gems_ScanOp : Gems_Op<"scan", [AttrSizedOperandSegments, Gems_IsScan]> {
  let summary = "Prefix scan with a state of several words";
  let description = [{
    y[i] = write(read(x[0]) ∘ … ∘ read(x[i])), where ∘ is `combine`. With `exclusive`
    the last term is left out, and with `reverse` i counts from the end.

    Scans `inputs` along `dim` into `outputs`, all of one shape. `read` turns an
    element of each input into a state, `combine` joins an earlier state with a
    later one, and `write` turns a state into an element of each output. After
    the state, `write` may also take the element of each input at the place that
    it writes. `combine` must be associative, with `identity` as its unit, and
    need not commute.

    A `seed` has the inputs' shape, but one element along `dim` or none. `start`
    turns a line's element, if there is one, into a normalised state that comes
    before all of the line's. `exclusive` must then be false.

    With `offsets`, as in `gems.segmented_cumprod`, each segment starts from
    `identity`. If they are not valid, every output is written from a state that
    began as `spoiled`. There is then no `seed` and no `leap`.

    Each of `sums` has the inputs' shape, but one element along `dim`. After the
    outputs, `write` yields a term for each, in f32 for a half type. A sum gets the
    total of its line's terms, added to what it holds if the op says `accumulate`.

    `channels` splits the inputs into groups of consecutive ones, which a strategy
    may expect to be interleaved in memory. It changes no result.

    `normalize` gives a state another representation of the same value. Between
    two normalisations a state is made of at most 64 normalised states and
    `headroom` states that come straight from `read`.

    A strategy may use `leap`, if there is one, as a cheaper way through several
    positions. It takes a state with none straight from `read`, and then a fixed
    number that are. It yields an i1 and the state after each position. Those hold
    only if the i1 is true, and are fit only for `normalize` and `write`.

    Elements appear in their storage type: a bool is an i8, and no integer has a
    sign.

    ```mlir
    gems.scan ins(%x : memref<?x?xi32>) outs(%y : memref<?x?xi32>) dim(1)
        exclusive(%false) reverse(%false)
        {headroom = 8 : i32, identity = [0 : i32], strategy = #gems.tile_scan<>}
    read {
    ^bb0(%element: i32):
      gems.yield %element : i32
    } combine {
    ^bb0(%earlier: i32, %later: i32):
      %sum = arith.addi %earlier, %later : i32
      gems.yield %sum : i32
    } normalize {
    ^bb0(%state: i32):
      gems.yield %state : i32
    } write {
    ^bb0(%state: i32):
      gems.yield %state : i32
    }
    ```
  }];
  let arguments = (ins
    Arg<Variadic<AnyMemRef>, "", [MemRead]>:$inputs,
    Arg<Variadic<AnyMemRef>, "", [MemWrite]>:$outputs,
    Arg<Optional<AnyMemRef>, "", [MemRead]>:$seed,
    Arg<Optional<AnyMemRef>, "", [MemRead]>:$offsets,
    Arg<Variadic<AnyMemRef>, "", [MemRead, MemWrite]>:$sums,
    I1:$exclusive, I1:$reverse, I64Attr:$dim, ArrayAttr:$identity,
    ConfinedAttr<I32Attr, [IntPositive]>:$headroom, Gems_ScanStrategy:$strategy,
    OptionalAttr<ArrayAttr>:$spoiled, OptionalAttr<DenseI32ArrayAttr>:$channels,
    UnitAttr:$accumulate);
  let regions = (region SizedRegion<1>:$read, SizedRegion<1>:$combine,
                        SizedRegion<1>:$normalize, SizedRegion<1>:$write,
                        MaxSizedRegion<1>:$start, MaxSizedRegion<1>:$leap);
  let builders = [OpBuilder<(ins
    "::mlir::ValueRange":$inputs, "::mlir::ValueRange":$outputs,
    "::mlir::Value":$exclusive, "::mlir::Value":$reverse, "uint64_t":$dim,
    "::mlir::ArrayAttr":$identity, "uint32_t":$headroom,
    "::mlir::Attribute":$strategy), [{
    build($_builder, $_state, inputs, outputs, /*seed=*/{}, /*offsets=*/{},
          /*sums=*/{}, exclusive, reverse, dim, identity, headroom, strategy,
          /*spoiled=*/{}, /*channels=*/{});
  }]>];
  let assemblyFormat = [{
    `ins` `(` $inputs `:` type($inputs) `)`
    (`outs` `(` $outputs^ `:` type($outputs) `)`)?
    (`sums` `(` $sums^ `:` type($sums) `)`)?
    (`offsets` `(` $offsets^ `:` type($offsets) `)`)?
    (`seed` `(` $seed^ `:` type($seed) `)`)? `dim` `(` $dim `)`
    `exclusive` `(` $exclusive `)` `reverse` `(` $reverse `)` attr-dict
    `read` $read `combine` $combine `normalize` $normalize `write` $write
    (`start` $start^)? (`leap` $leap^)?
  }];
  let extraClassDeclaration = [{
    /// The positions of a leap, or 0 if there is none.
    int getLeapSize() {
      const size_t states =
          getLeap().getNumArguments() / std::max<size_t>(getIdentity().size(), 1);
      return std::max(static_cast<int>(states) - 1, 0);
    }
  }];
  let hasRegionVerifier = 1;
}

def Gems_EachMatrixOp : Gems_Op<"each_matrix", [NoTerminator, SingleBlock]> {
  let summary = "Independent work on each matrix of a batch";
  let description = [{
    Runs its body for each index of the operands' first dimension, on the slices
    at that index. The first operand holds the matrices, none of them wider than
    tall, and sets the batch; an operand with a shorter one is cut short. This
    is the unit that becomes one kernel.

    ```mlir
    gems.each_matrix(%a, %s, %info : memref<?x?x?xf32>, memref<?x?xf32>, memref<?xi32>)
        attributes {shape_class = #gems.shape_class<rows to 4>,
                    strategy = #gems.register_jacobi<scope = thread>} {
    ^bb0(%matrix: memref<?x?xf32>, %values: memref<?xf32>, %flag: memref<i32>):
      gems.svd ins(%matrix : memref<?x?xf32>) outs(%values, %flag : memref<?xf32>, memref<i32>)
    }
    ```
  }];
  let arguments = (ins Variadic<AnyMemRef>:$batches,
                       Gems_ShapeClass:$shape_class, Gems_SvdStrategy:$strategy);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
      "`(` $batches `:` type($batches) `)` attr-dict-with-keyword $region";
  let hasVerifier = 1;
}

def Gems_EquilibrateOp : Gems_Op<"equilibrate", [
    Pure, AllTypesMatch<["matrix", "scaled"]>]> {
  let summary = "Scales a matrix by a power of two";
  let description = [{
    `matrix` = `scaled` · `unit`, and the largest part of any element of `scaled`
    is near 2¹⁰, so that no product of two squared norms overflows. `finite` is
    false if the matrix holds a NaN or Inf.

    ```mlir
    %scaled, %unit, %finite = gems.equilibrate %a : tensor<?x?xf32>, f32
    ```
  }];
  let arguments = (ins Gems_Matrix:$matrix);
  let results = (outs Gems_Matrix:$scaled, AnyFloat:$unit, I1:$finite);
  let assemblyFormat = "$matrix attr-dict `:` type($matrix) `,` type($unit)";
}

def Gems_TriangularizeOp : Gems_Op<"triangularize"> {
  let summary = "Reads a matrix, and gives the adjoint of its QR factorisation's R";
  let description = [{
    `source` = Q · `triangle`ᴴ · `unit`, where `source` is one matrix of the batch of
    a `gems.each_matrix`, Q has orthonormal columns, and `triangle` is square and
    lower triangular. `unit` and `finite` are those of `gems.equilibrate`.

    ```mlir
    %triangle, %unit, %finite = gems.triangularize %a
        : memref<?x?xf16> -> tensor<?x?xf32>, f32
    ```
  }];
  let arguments = (ins Arg<MemRefRankOf<[AnyType], [2]>, "", [MemRead]>:$source);
  let results = (outs Gems_Matrix:$triangle, AnyFloat:$unit, I1:$finite);
  let assemblyFormat =
      "$source attr-dict `:` type($source) `->` type($triangle) `,` type($unit)";
}

def Gems_OrthogonalizeOp : Gems_Op<"orthogonalize", [Pure]> {
  let summary = "Makes the columns of a matrix orthogonal by rotations";
  let description = [{
    Gives M · Q for each of `matrices`, such that (M₀ · Q)ᴴ · (M₀ · Q) is diagonal.

    Multiplies all `matrices` from the right by one unitary matrix, chosen to
    make the first one's columns orthogonal or zero. It has `converged` after a
    sweep in which no cosine exceeded `tolerance`, or in which no cosine and no
    sine of a rotation exceeded `smallAngle`.

    ```mlir
    %w, %v, %converged = gems.orthogonalize(%a, %identity : tensor<?x?xf32>, tensor<?x?xf32>)
        tolerance(%cosine : f32) small_angle(%sine : f32) max_sweeps(%sweeps)
        -> tensor<?x?xf32>, tensor<?x?xf32>
    ```
  }];
  let arguments = (ins Variadic<Gems_Matrix>:$matrices, AnyFloat:$tolerance,
                       AnyFloat:$smallAngle, I32:$maxSweeps);
  let results = (outs Variadic<Gems_Matrix>:$rotated, I1:$converged);
  let assemblyFormat = [{
    `(` $matrices `:` type($matrices) `)`
    `tolerance` `(` $tolerance `:` type($tolerance) `)`
    `small_angle` `(` $smallAngle `:` type($smallAngle) `)`
    `max_sweeps` `(` $maxSweeps `)` attr-dict `->` type($rotated)
  }];
  let hasVerifier = 1;
}

def Gems_ExtractSvdOp : Gems_Op<"extract_svd", [AttrSizedOperandSegments]> {
  let summary = "Turns orthogonal columns into a singular value decomposition";
  let description = [{
    σⱼ = `unit` · ‖wⱼ‖ and uⱼ = wⱼ / ‖wⱼ‖.

    `matrices` are W = A · V and V, or W alone. Writes the column norms of W,
    times `unit`, to `values` in descending order. Writes the normalised columns
    of each matrix in that order to its factor, conjugated on request, and
    completes U to an orthonormal basis. All outputs are NaN unless `valid`.

    With `input`, which is A, the one matrix is the triangle of `gems.triangularize`
    after its rotations. Its normalised columns are V, and `gems.store_factors` finds
    U with the given `condition`.

    ```mlir
    gems.extract_svd(%w : tensor<?x?xf32>) unit(%unit : f32) valid(%valid)
        values(%s : memref<?xf32>)
    ```
  }];
  let arguments = (ins
    Variadic<Gems_Matrix>:$matrices, AnyFloat:$unit, I1:$valid,
    Arg<AnyMemRef, "", [MemWrite]>:$values,
    Arg<Variadic<AnyMemRef>, "", [MemWrite]>:$factors, Variadic<I1>:$conjugate,
    Arg<Optional<AnyMemRef>, "", [MemRead]>:$input, Optional<AnyFloat>:$condition);
  let assemblyFormat = [{
    `(` $matrices `:` type($matrices) `)` `unit` `(` $unit `:` type($unit) `)`
    `valid` `(` $valid `)` `values` `(` $values `:` type($values) `)`
    (`factors` `(` $factors^ `:` type($factors) `)`
     `conjugate` `(` $conjugate `)`)?
    (`input` `(` $input^ `:` type($input) `)`
     `condition` `(` $condition `:` type($condition) `)`)? attr-dict
  }];
  let hasVerifier = 1;
}
