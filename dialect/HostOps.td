// What an entry's host code uses besides arithmetic and launches, and the rows
// of a tuning table.

class Gems_HostOp<string mnemonic, list<Trait> traits = []> : Gems_Op<mnemonic, traits # [
    PredOpTrait<"it lies in host code", CPred<"::gems::isHostCode(&$_op)">>]>;

def Gems_AddressOp : Gems_Op<"address", [Pure]> {
  let summary = "The address of an argument's first element";
  let description = [{
    A plan knows no addresses, so none may decide a requirement or the workspace.

    ```mlir
    %first = gems.address %x : memref<?xf32>
    ```
  }];
  let arguments = (ins AnyMemRef:$array);
  let results = (outs Gems_GlobalPointer:$pointer);
  let assemblyFormat = "$array attr-dict `:` type($array)";
}

def Gems_StrideOp : Gems_Op<"stride", [Pure]> {
  let summary = "An argument's stride along a dimension, in elements";
  let description = [{
    Element (i₀, i₁, …) lies Σ iₖ · strideₖ elements after the first.

    ```mlir
    %pitch = gems.stride %x, 0 : memref<?x?xf32>
    ```
  }];
  let arguments = (ins Gems_Array:$array, I64Attr:$dim);
  let results = (outs I64:$stride);
  let assemblyFormat = "$array `,` $dim attr-dict `:` type($array)";
}

def Gems_ViewOp : Gems_Op<"view", [Pure, SameVariadicOperandSize]> {
  let summary = "An array with the given sizes and strides in another's memory";
  let description = [{
    Element (i₀, i₁, …) is `base`[`offset` + Σ iₖ · `strides`[k]].

    Its first element lies `offset` elements after that of `base`, which is an
    array or an address. A stride may be zero or negative.

    ```mlir
    %column = gems.view %x + %offset sizes(%rows) strides(%pitch)
        : memref<?x?xf32> -> memref<?xf32, strided<[?], offset: ?>>
    ```
  }];
  let arguments = (ins AnyTypeOf<[AnyMemRef, Gems_GlobalPointer, Gems_SharedPointer]>:$base,
                       I64:$offset, Variadic<I64>:$sizes, Variadic<I64>:$strides);
  let results = (outs AnyMemRef:$array);
  let assemblyFormat = [{
    $base `+` $offset `sizes` `(` $sizes `)` `strides` `(` $strides `)`
    attr-dict `:` type($base) `->` type($array)
  }];
  let hasVerifier = 1;
}

def Gems_ResultOp : Gems_Op<"result", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "The sizes of an argument that stands for a result of the function";
  let description = [{
    The entry tells them to callers, and accepts no others.

    ```mlir
    gems.result %y sizes(%n) : memref<?xf32>
    ```
  }];
  let arguments = (ins AnyMemRef:$array, Variadic<I64>:$sizes);
  let assemblyFormat = "$array `sizes` `(` $sizes `)` attr-dict `:` type($array)";
  let hasVerifier = 1;
}

def Gems_DeviceLimitOp : Gems_Op<"device_limit", [Pure]> {
  let summary = "A property of the device that runs the entry";
  let description = [{
    `limit` is `multiprocessors`, `shared_bytes` (the most for one block),
    `architecture` (90 for sm_90) or `fast_f64` (1 or 0).

    ```mlir
    %bytes = gems.device_limit shared_bytes
    ```
  }];
  let arguments = (ins Gems_Limit:$limit);
  let results = (outs I64:$value);
  let assemblyFormat = "$limit attr-dict";
}

def Gems_RequireOp : Gems_HostOp<"require"> {
  let summary = "A condition on sizes and strides for the entry to accept a call";
  let description = [{
    Where `condition` is false, the call goes to the next entry, or to the next region
    of a `gems.first_fit`.

    ```mlir
    gems.require %fits
    ```
  }];
  let arguments = (ins I1:$condition);
  let assemblyFormat = "$condition attr-dict";
}

def Gems_FirstFitOp : Gems_HostOp<"first_fit", [
    NoTerminator, NoRegionArguments, SingleBlock]> {
  let summary = "Runs the first of several regions that accepts the call";
  let description = [{
    A region accepts if its flag in `preferred` is true and all its requirements
    hold. If none does, the entry refuses the call. Only a flag may depend on the
    sizes of independent dimensions: the workspace serves every region that a
    smaller batch could reach.

    ```mlir
    gems.first_fit(%few, %true) {
      gems.require %short
      gems.clear %pointer, %some
    }, {
      gems.clear %pointer, %all
    }
    ```
  }];
  let arguments = (ins Variadic<I1>:$preferred);
  let regions = (region VariadicRegion<SizedRegion<1>>:$alternatives);
  let assemblyFormat = "`(` $preferred `)` attr-dict-with-keyword $alternatives";
  let hasVerifier = 1;
}

def Gems_RoutineOp : Gems_Op<"routine", [
    HasParent<"::mlir::func::FuncOp">, IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "Host code that several places of an entry run";
  let description = [{
    It runs only where a `gems.invoke` names its `number`. Its arguments are integers and
    addresses, and it reserves no workspace.

    ```mlir
    gems.routine 0 {
    ^bb0(%address: !llvm.ptr<1>, %count: i64):
      gems.clear %address, %count
    }
    ```
  }];
  let arguments = (ins I32Attr:$number);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$number attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
}

def Gems_InvokeOp : Gems_HostOp<"invoke"> {
  let summary = "Runs a routine of its entry, whose requirements count as if they stood here";
  let description = [{
    A routine invokes no other.

    ```mlir
    gems.routine 0 {
    ^bb0(%address: !llvm.ptr<1>, %count: i64):
    }
    gems.invoke 0(%scratch, %bytes) : !llvm.ptr<1>, i64
    ```
  }];
  let arguments = (ins I32Attr:$number,
                       Variadic<AnyTypeOf<[AnySignlessInteger, Gems_GlobalPointer]>>:$arguments);
  let assemblyFormat = "$number `` `(` $arguments `)` attr-dict `:` type($arguments)";
  let extraClassDeclaration = [{
    /// The body of the routine; null if there is none.
    ::mlir::Block *getCallee();
  }];
  let hasVerifier = 1;
}

def Gems_WorkspaceOp : Gems_HostOp<"workspace"> {
  let summary = "Reserves bytes of the caller's workspace, contents arbitrary";
  let description = [{
    They are free again at the end of the enclosing region. `bytes` must not grow
    when an independent dimension shrinks.

    ```mlir
    %scratch = gems.workspace %bytes
    ```
  }];
  let arguments = (ins I64:$bytes);
  let results = (outs Gems_GlobalPointer:$pointer);
  let assemblyFormat = "$bytes attr-dict";
}

def Gems_ClearOp : Gems_HostOp<"clear"> {
  let summary = "Zeroes device memory, in order with the launches";
  let description = [{
    Sets `bytes` bytes from `pointer` on to 0.

    ```mlir
    gems.clear %scratch, %bytes
    ```
  }];
  let arguments = (ins Gems_GlobalPointer:$pointer, I64:$bytes);
  let assemblyFormat = "$pointer `,` $bytes attr-dict";
}

def Gems_OpaqueOp : Gems_HostOp<"opaque", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Its operand, hidden from folding";
  let description = [{
    Launches that capture only such values get equal kernels, and so share one.

    ```mlir
    %hidden = gems.opaque %size : i64
    ```
  }];
  let arguments = (ins AnyType:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Gems_RuleOp : Gems_Op<"rule"> {
  let summary = "A row of a tuning table";
  let description = [{
    An op that the strategy serves takes it, unless an earlier rule does, if its
    element type (of the output, for a scan) is one of `types` and its shape lies
    in the class. `for` restricts the rule to some ops, and `on` to some GPUs.

    ```mlir
    gems.rule "lanes16" [f32, f16] #gems.shape_class<rows to 16, columns to 16>
        -> #gems.register_jacobi<scope = lanes>
    gems.rule "wide" for ["gems.cumprod"] [f32] #gems.shape_class<>
        on #gems.target<architecture = 90> -> #gems.tile_scan<tile_bytes = 98304>
    ```
  }];
  let arguments = (ins
    StrAttr:$label, OptionalAttr<StrArrayAttr>:$ops, TypeArrayAttr:$types,
    Gems_ShapeClass:$shape_class, OptionalAttr<Gems_Target>:$target,
    AnyAttrOf<[Gems_SvdStrategy, Gems_ScanStrategy]>:$strategy);
  let assemblyFormat = [{
    $label (`for` $ops^)? $types qualified($shape_class)
    (`on` qualified($target)^)? `->` $strategy attr-dict
  }];
}
