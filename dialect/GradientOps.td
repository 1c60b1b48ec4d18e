// The two scans of cumprod's backward pass. Each runs along the last dimension
// of memrefs that all have one shape.

class Gems_LastAxisOp<string mnemonic>
    : Gems_Op<mnemonic, [DestinationStyleOpInterface, Gems_IsScan]> {
  dag scanArguments = (ins
    I1:$exclusive, I1:$reverse, OptionalAttr<Gems_ShapeClass>:$shape_class,
    OptionalAttr<Gems_ScanStrategy>:$strategy);
  code axisMethod = [{
    int64_t getAxis() { return getInput().getType().getRank() - 1; }
  }];
  let hasVerifier = 1;
}

def Gems_CumprodSplitOp : Gems_LastAxisOp<"cumprod_split"> {
  let summary = "Cumulative product as mantissas and exponents";
  let description = [{
    Each product of `gems.cumprod` is `mantissa` · 2^`exponent`, so none leaves
    the range. The mantissa has the input's type, or f32 for the half types.

    ```mlir
    gems.cumprod_split ins(%x : memref<?xf16>) outs(%m, %e : memref<?xf32>, memref<?xi64>)
        exclusive(%true) reverse(%false)
    ```
  }];
  let arguments = !con((ins
    Arg<AnyMemRef, "", [MemRead]>:$input,
    Arg<AnyMemRef, "", [MemWrite]>:$mantissa,
    Arg<MemRefOf<[I64]>, "", [MemWrite]>:$exponent), scanArguments);
  let assemblyFormat = [{
    `ins` `(` $input `:` type($input) `)`
    `outs` `(` $mantissa `,` $exponent `:` type($mantissa) `,` type($exponent) `)`
    `exclusive` `(` $exclusive `)` `reverse` `(` $reverse `)` attr-dict
  }];
  let extraClassDeclaration = axisMethod # [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return {*this, 1, 2}; }
  }];
}

def Gems_CumprodBackwardOp : Gems_LastAxisOp<"cumprod_backward"> {
  let summary = "Gradient of a cumulative product, without a division";
  let description = [{
    For y = cumprod(x) with these flags and the gradient g of y, sets
    `output`[i] = Σⱼ g[j] · conj(∂y[j]/∂x[i]), as if the exponent range were
    unlimited. A term whose g[j] is zero is left out, whatever x holds.
    `mantissa` and `exponent` are the exclusive `gems.cumprod_split` of x, in the
    same direction.

    ```mlir
    gems.cumprod_backward ins(%x, %g : memref<?xf32>, memref<?xf32>)
        before(%m, %e : memref<?xf32>, memref<?xi64>) outs(%dx : memref<?xf32>)
        exclusive(%false) reverse(%false)
    ```
  }];
  let arguments = !con((ins
    Arg<AnyMemRef, "", [MemRead]>:$input, Arg<AnyMemRef, "", [MemRead]>:$gradient,
    Arg<AnyMemRef, "", [MemRead]>:$mantissa,
    Arg<MemRefOf<[I64]>, "", [MemRead]>:$exponent,
    Arg<AnyMemRef, "", [MemWrite]>:$output), scanArguments);
  let assemblyFormat = [{
    `ins` `(` $input `,` $gradient `:` type($input) `,` type($gradient) `)`
    `before` `(` $mantissa `,` $exponent `:` type($mantissa) `,` type($exponent) `)`
    `outs` `(` $output `:` type($output) `)`
    `exclusive` `(` $exclusive `)` `reverse` `(` $reverse `)` attr-dict
  }];
  let extraClassDeclaration = axisMethod # [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputMutable();
    }
  }];
}
