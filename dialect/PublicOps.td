// The ops that users write.

// Destination style, as in linalg: on tensors each output yields a result, and
// on memrefs it is written.
class Gems_ArrayOp<string mnemonic, list<Trait> traits = []>
    : Gems_Op<mnemonic, traits # [DestinationStyleOpInterface,
                                  MemoryEffectsOpInterface]> {
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let hasVerifier = 1;
  code arrayMethods = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputMutable();
    }
    void getEffects(
        ::llvm::SmallVectorImpl<::mlir::MemoryEffects::EffectInstance> &all) {
      collectEffects(*this, all);
    }
  }];
  let extraClassDeclaration = arrayMethods;
}

// A scan along `dim`, whose first array is its `input`.
class Gems_LinesOp<string mnemonic> : Gems_ArrayOp<mnemonic, [
    AttrSizedOperandSegments, Gems_BatchedOp, Gems_FlaggedOp, Gems_IsScan]> {
  dag axisArguments = (ins
    Optional<I1>:$reverse, I64Attr:$dim, OptionalAttr<Gems_ShapeClass>:$shape_class,
    OptionalAttr<Gems_ScanStrategy>:$strategy,
    OptionalAttr<BoolAttr>:$constant_reverse);
  code lineMethods = arrayMethods # [{
    /// `dim`, counted from the front.
    int64_t getAxis() {
      const int64_t dim = getDimAttr().getInt();
      return dim < 0 ? dim + std::max<int64_t>(getInput().getType().getRank(), 1)
                     : dim;
    }
    ::llvm::SmallVector<int64_t> getIndependentDims() {
      return ::llvm::filter_to_vector(
          ::llvm::seq(getInput().getType().getRank()),
          [&](int64_t dim) { return dim != getAxis(); });
    }
    void forgetDim(int64_t dim) { setDim(getAxis() - (dim < getAxis())); }
  }];
  code reverseFlag = [{
    ::llvm::SmallVector<Flag> getFlags() {
      return {{getConstantReverseAttrName(), getReverseMutable()}};
    }
  }];
  code bothFlags = [{
    ::llvm::SmallVector<Flag> getFlags() {
      return {{getConstantReverseAttrName(), getReverseMutable()},
              {getConstantExclusiveAttrName(), getExclusiveMutable()}};
    }
  }];
  dag constantExclusive = (ins OptionalAttr<BoolAttr>:$constant_exclusive);
  let extraClassDeclaration = lineMethods # reverseFlag;
}

// A scan of one array into another.
class Gems_AxisOp<string mnemonic> : Gems_LinesOp<mnemonic> {
  let arguments = !con((ins
    Gems_Array:$input, Gems_Array:$output, Optional<I1>:$exclusive), axisArguments,
    constantExclusive);
  let extraClassDeclaration = lineMethods # bothFlags;
  let assemblyFormat = [{
    `ins` `(` $input `:` type($input) `)`
    `outs` `(` $output `:` type($output) `)` `dim` `(` $dim `)`
    (`exclusive` `(` custom<Flag>($exclusive, $constant_exclusive)^ `)`)?
    (`reverse` `(` custom<Flag>($reverse, $constant_reverse)^ `)`)?
    attr-dict (`->` type($results)^)?
  }];
}

def Gems_SvdOp : Gems_ArrayOp<"svd", [
    AttrSizedOperandSegments, Gems_BatchedOp, Gems_FlaggedOp]> {
  let summary = "Singular value decomposition (public)";
  let description = [{
    Factorises each m×n matrix of `input` as A = U · diag(S) · Vᴴ, with S real,
    non-negative and descending. With k = min(m, n), the outputs choose the job:

    | Job | Outputs |
    |---|---|
    | Thin | U `(..., m, k)`, S `(..., k)`, Vᴴ `(..., k, n)`, info `(...)` |
    | Full | U `(..., m, m)`, S `(..., k)`, Vᴴ `(..., n, n)`, info `(...)` |
    | Values only | S, info |

    The type is f16, bf16, f32, f64 or a complex of the last two; the half types
    are computed in f32. `info` is i32: 0, 1 for a matrix that did not converge,
    or 2 for one that holds a NaN or Inf and whose outputs are NaN. At run time
    a factor with no vectors, or an `info` with no elements, is left out.

    `conjugate` says for U and for Vᴴ whether to store its conjugate. `limits`
    gives the cosine below which two columns count as orthogonal and the most
    sweeps; 0 chooses the default of either. A matrix that misses the default
    number of sweeps gets NaN outputs, and one that misses a given number its
    last iterate. The same input gives the same bits.

    ```mlir
    %r:4 = gems.svd ins(%a : tensor<?x5x3xf32>)
        outs(%u, %s, %vh, %info : tensor<?x5x3xf32>, tensor<?x3xf32>,
                                  tensor<?x3x3xf32>, tensor<?xi32>)
        -> tensor<?x5x3xf32>, tensor<?x3xf32>, tensor<?x3x3xf32>, tensor<?xi32>
    ```
  }];
  let arguments = (ins
    Gems_Array:$input, Variadic<Gems_Array>:$output,
    Optional<I1>:$conjugateU, Optional<I1>:$conjugateVh,
    Optional<F64>:$tolerance, Optional<I32>:$maxSweeps,
    OptionalAttr<Gems_ShapeClass>:$shape_class,
    OptionalAttr<Gems_SvdStrategy>:$strategy,
    OptionalAttr<BoolAttr>:$constant_conjugate_u,
    OptionalAttr<BoolAttr>:$constant_conjugate_vh);
  let builders = [OpBuilder<(ins
    "::mlir::TypeRange":$results, "::mlir::Value":$input, "::mlir::ValueRange":$output,
    "::mlir::Value":$conjugateU, "::mlir::Value":$conjugateVh,
    "::mlir::Value":$tolerance, "::mlir::Value":$maxSweeps,
    "ShapeClassAttr":$shapes, "::mlir::Attribute":$strategy), [{
      build($_builder, $_state, results, input, output, conjugateU, conjugateVh,
            tolerance, maxSweeps, shapes, strategy, nullptr, nullptr);
  }]>];
  let assemblyFormat = [{
    `ins` `(` $input `:` type($input) `)`
    `outs` `(` $output `:` type($output) `)`
    (`conjugate` `(` custom<Flag>($conjugateU, $constant_conjugate_u)^ `,`
                     custom<Flag>($conjugateVh, $constant_conjugate_vh) `)`)?
    (`limits` `(` $tolerance^ `,` $maxSweeps `)`)?
    attr-dict (`->` type($results)^)?
  }];
  let extraClassDeclaration = arrayMethods # [{
    ::llvm::SmallVector<int64_t> getIndependentDims() {
      return ::llvm::to_vector(::llvm::seq(getInput().getType().getRank() - 2));
    }
    ::llvm::SmallVector<Flag> getFlags() {
      return {{getConstantConjugateUAttrName(), getConjugateUMutable()},
              {getConstantConjugateVhAttrName(), getConjugateVhMutable()}};
    }
    bool isLowRank() {
      return ::llvm::isa_and_present<SubspaceAttr>(getStrategyAttr());
    }
    bool hasVectors() { return getOutput().size() == 4; }
    ::mlir::Value getU() { return getOutput()[0]; }
    ::mlir::Value getS() { return getOutput()[hasVectors() ? 1 : 0]; }
    ::mlir::Value getVh() { return getOutput()[2]; }
    ::mlir::Value getInfo() { return getOutput().back(); }
  }];
}

def Gems_CumprodOp : Gems_AxisOp<"cumprod"> {
  let summary = "Cumulative product (public)";
  let description = [{
    Casts `input` to the output's type, then sets y[i] = x[0] · … · x[i] along
    `dim`, which counts from the end if negative. With `exclusive` the product
    stops before x[i]; with `reverse` it starts from the last element.

    A floating-point result is the true product, as if the exponent range were
    unlimited, then rounded. Integers wrap, and i1 gives a running AND. The
    types are those of `gems.svd`, and i1, ui8, i8, i16, i32 and i64. A cast to
    an integer saturates, NaN giving 0; complex to real is refused. The same
    input gives the same bits.

    ```mlir
    %r = gems.cumprod ins(%x : tensor<?x192xf32>) outs(%y : tensor<?x192xf32>)
        dim(-1) exclusive(true) -> tensor<?x192xf32>
    ```
  }];
}

def Gems_SegmentedCumprodOp : Gems_LinesOp<"segmented_cumprod"> {
  let summary = "Cumulative product of each segment of a line (public)";
  let description = [{
    `gems.cumprod` of each segment along `dim` by itself. Segment s is the elements
    from `offsets`[s] up to, but without, `offsets`[s + 1], in every line.

    `offsets` has one dimension of i32 or i64. It starts at 0, never falls, and ends
    at the length of a line. With any other values, every result is NaN, or 0 for an
    integer type.

    ```mlir
    %r = gems.segmented_cumprod ins(%x : tensor<?xf32>) offsets(%rays : tensor<?xi64>)
        outs(%y : tensor<?xf32>) dim(0) exclusive(true) -> tensor<?xf32>
    ```
  }];
  let arguments = !con((ins
    Gems_Array:$input, Gems_Array:$output, Gems_Array:$offsets,
    Optional<I1>:$exclusive), axisArguments, constantExclusive);
  let assemblyFormat = [{
    `ins` `(` $input `:` type($input) `)` `offsets` `(` $offsets `:` type($offsets) `)`
    `outs` `(` $output `:` type($output) `)` `dim` `(` $dim `)`
    (`exclusive` `(` custom<Flag>($exclusive, $constant_exclusive)^ `)`)?
    (`reverse` `(` custom<Flag>($reverse, $constant_reverse)^ `)`)?
    attr-dict (`->` type($results)^)?
  }];
  let extraClassDeclaration = lineMethods # bothFlags # [{
    bool isBatched(::mlir::OpOperand &operand) {
      return &operand == &getInputMutable() || &operand == &getOutputMutable();
    }
  }];
}

def Gems_LinearRecurrenceOp : Gems_LinesOp<"linear_recurrence"> {
  let summary = "First-order linear recurrence (public)";
  let description = [{
    Sets h[t] = a[t] · h[t − 1] + b[t] along `dim`, which counts from the end if
    negative. With `reverse`, t counts from the last element. `input` is a and
    `terms` is b, and both have the output's shape and floating or complex type.

    `initial` is h[−1]. It has that type and shape too, but one element along `dim`.
    Without it, or with no element there, h[−1] is 0.

    Each h[t] is the sum of the terms b[s] · a[s + 1] · … · a[t], as if the exponent
    range were unlimited, then rounded. A zero b[s] gives no term, even beside an
    infinite a. NaN propagates. The same input gives the same bits.

    ```mlir
    %h = gems.linear_recurrence ins(%a, %b : tensor<?x64xf32>, tensor<?x64xf32>)
        initial(%last : tensor<1x64xf32>) outs(%out : tensor<?x64xf32>) dim(0)
        -> tensor<?x64xf32>
    ```
  }];
  let arguments = !con((ins
    Gems_Array:$input, Gems_Array:$terms, Optional<Gems_Array>:$initial,
    Gems_Array:$output), axisArguments);
  let assemblyFormat = [{
    `ins` `(` $input `,` $terms `:` type($input) `,` type($terms) `)`
    (`initial` `(` $initial^ `:` type($initial) `)`)?
    `outs` `(` $output `:` type($output) `)` `dim` `(` $dim `)`
    (`reverse` `(` custom<Flag>($reverse, $constant_reverse)^ `)`)?
    attr-dict (`->` type($results)^)?
  }];
}

def Gems_CastOp : Gems_ArrayOp<"cast"> {
  let summary = "Elementwise copy, with the casts of gems.cumprod";
  let description = [{
    Sets y[i] = x[i], cast to the output's type. It serves type pairs and layouts
    too rare to have kernels of their own.

    ```mlir
    gems.cast ins(%x : memref<?x4xf64>) outs(%y : memref<?x4xi32>)
    ```
  }];
  let arguments = (ins Gems_Array:$input, Gems_Array:$output);
  let assemblyFormat = [{
    `ins` `(` $input `:` type($input) `)`
    `outs` `(` $output `:` type($output) `)` attr-dict (`->` type($results)^)?
  }];
}
