// What the derivatives of the scans use. Each op runs along the last dimension
// of its memrefs.

class Gems_LastAxisOp<string mnemonic>
    : Gems_Op<mnemonic, [DestinationStyleOpInterface, Gems_IsScan]> {
  dag scanArguments = (ins
    I1:$reverse, OptionalAttr<Gems_ShapeClass>:$shape_class,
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
    Arg<MemRefOf<[I64]>, "", [MemWrite]>:$exponent, I1:$exclusive), scanArguments);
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

    ```mlir
    gems.cumprod_backward ins(%x, %g : memref<?xf32>, memref<?xf32>)
        outs(%dx : memref<?xf32>) exclusive(%false) reverse(%false)
    ```
  }];
  let arguments = !con((ins
    Arg<AnyMemRef, "", [MemRead]>:$input, Arg<AnyMemRef, "", [MemRead]>:$gradient,
    Arg<AnyMemRef, "", [MemWrite]>:$output, I1:$exclusive), scanArguments);
  let assemblyFormat = [{
    `ins` `(` $input `,` $gradient `:` type($input) `,` type($gradient) `)`
    `outs` `(` $output `:` type($output) `)`
    `exclusive` `(` $exclusive `)` `reverse` `(` $reverse `)` attr-dict
  }];
  let extraClassDeclaration = axisMethod # [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputMutable();
    }
  }];
}

def Gems_SegmentedCumprodBackwardOp : Gems_LastAxisOp<"segmented_cumprod_backward"> {
  let summary = "Gradient of the cumulative products of segments";
  let description = [{
    `gems.cumprod_backward` of each segment of `gems.segmented_cumprod` by itself.
    With offsets that are not valid there, every result is NaN.

    ```mlir
    gems.segmented_cumprod_backward ins(%x, %g : memref<?xf32>, memref<?xf32>)
        offsets(%rays : memref<?xi32>) outs(%dx : memref<?xf32>)
        exclusive(%false) reverse(%false)
    ```
  }];
  let arguments = !con((ins
    Arg<AnyMemRef, "", [MemRead]>:$input, Arg<AnyMemRef, "", [MemRead]>:$gradient,
    Arg<AnyMemRef, "", [MemWrite]>:$output, Arg<AnyMemRef, "", [MemRead]>:$offsets,
    I1:$exclusive), scanArguments);
  let assemblyFormat = [{
    `ins` `(` $input `,` $gradient `:` type($input) `,` type($gradient) `)`
    `offsets` `(` $offsets `:` type($offsets) `)` `outs` `(` $output `:` type($output) `)`
    `exclusive` `(` $exclusive `)` `reverse` `(` $reverse `)` attr-dict
  }];
  let extraClassDeclaration = axisMethod # [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputMutable();
    }
  }];
}

def Gems_LinearRecurrenceBackwardOp : Gems_LastAxisOp<"linear_recurrence_backward"> {
  let summary = "Gradients of a linear recurrence";
  let description = [{
    For the h of `gems.linear_recurrence` and its gradient g, let
    λ[t] = g[t] + conj(a[t + 1]) · λ[t + 1]. The outputs are the gradients of a, b and
    `initial`: λ[t] · conj(h[t − 1]), λ[t] and λ[0] · conj(a[0]), as if the exponent
    range were unlimited. The last has the shape of `initial`.

    ```mlir
    gems.linear_recurrence_backward
        ins(%a, %b, %g : memref<?xf32>, memref<?xf32>, memref<?xf32>)
        initial(%first : memref<1xf32>)
        outs(%da, %db, %dfirst : memref<?xf32>, memref<?xf32>, memref<1xf32>)
        reverse(%false)
    ```
  }];
  let arguments = !con((ins
    Arg<AnyMemRef, "", [MemRead]>:$input, Arg<AnyMemRef, "", [MemRead]>:$terms,
    Arg<AnyMemRef, "", [MemRead]>:$gradient, Arg<AnyMemRef, "", [MemRead]>:$initial,
    Arg<AnyMemRef, "", [MemWrite]>:$output,
    Arg<AnyMemRef, "", [MemWrite]>:$termsOutput,
    Arg<AnyMemRef, "", [MemWrite]>:$initialOutput), scanArguments);
  let assemblyFormat = [{
    `ins` `(` $input `,` $terms `,` $gradient `:`
              type($input) `,` type($terms) `,` type($gradient) `)`
    `initial` `(` $initial `:` type($initial) `)`
    `outs` `(` $output `,` $termsOutput `,` $initialOutput `:`
               type($output) `,` type($termsOutput) `,` type($initialOutput) `)`
    `reverse` `(` $reverse `)` attr-dict
  }];
  let extraClassDeclaration = axisMethod # [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return {*this, 4, 3}; }
  }];
}
