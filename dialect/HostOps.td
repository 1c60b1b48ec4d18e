// What an entry's host code uses besides arithmetic and launches, and the rows
// of a tuning table.

def Gems_AddressOp : Gems_Op<"address", [Pure]> {
  let summary = "The address of an argument's first element";
  let arguments = (ins AnyMemRef:$array);
  let results = (outs Gems_GlobalPointer:$pointer);
  let assemblyFormat = "$array attr-dict `:` type($array)";
}

def Gems_StrideOp : Gems_Op<"stride", [Pure]> {
  let summary = "An argument's stride along a dimension, in elements";
  let arguments = (ins Gems_Array:$array, I64Attr:$dim);
  let results = (outs I64:$stride);
  let assemblyFormat = "$array `,` $dim attr-dict `:` type($array)";
}

def Gems_DeviceLimitOp : Gems_Op<"device_limit", [Pure]> {
  let summary = "A property of the device that runs the entry";
  let arguments = (ins Gems_Limit:$limit);
  let results = (outs I64:$value);
  let assemblyFormat = "$limit attr-dict";
}

def Gems_RequireOp : Gems_Op<"require", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "A condition on sizes and strides for the entry to accept a call";
  let arguments = (ins I1:$condition);
  let assemblyFormat = "$condition attr-dict";
}

def Gems_WorkspaceOp : Gems_Op<"workspace", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Reserves bytes of the caller's workspace, contents arbitrary";
  let description = [{
    `bytes` must not grow when an independent dimension shrinks.
  }];
  let arguments = (ins I64:$bytes);
  let results = (outs Gems_GlobalPointer:$pointer);
  let assemblyFormat = "$bytes attr-dict";
}

def Gems_ClearOp : Gems_Op<"clear", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Zeroes device memory, in order with the launches";
  let arguments = (ins Gems_GlobalPointer:$pointer, I64:$bytes);
  let assemblyFormat = "$pointer `,` $bytes attr-dict";
}

def Gems_RuleOp : Gems_Op<"rule"> {
  let summary = "A row of a tuning table";
  let description = [{
    An op whose output has one of these element types and whose shape lies in
    the class takes the strategy, unless an earlier rule serves it.

    ```mlir
    gems.rule "lanes16" [f32, f16] #gems.shape_class<rows to 16, columns to 16>
        -> #gems.register_jacobi<scope = lanes>
    ```
  }];
  let arguments = (ins StrAttr:$label, TypeArrayAttr:$types,
                       Gems_ShapeClass:$shape_class, 
                       AnyAttrOf<[Gems_SvdStrategy, Gems_ScanStrategy]>:$strategy);
  let assemblyFormat =
      "$label $types qualified($shape_class) `->` $strategy attr-dict";
}
