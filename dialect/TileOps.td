// What a warp or block does to a whole tile. A tile is a box of an array in
// global memory, and its image is a copy of it in shared memory. Strides count
// elements.
//
// A warp holds a matrix of sums as fragments of 16×8, row after row, each laid
// out over the lanes as the C of `gems.mma`. A complex fragment is two values:
// its real parts, then its imaginary parts.

include "mlir/IR/OpAsmInterface.td"

def Gems_TilePointer : AnyTypeOf<[Gems_GlobalPointer, Gems_SharedPointer]>;

def Gems_TileCopyOp : Gems_Op<"tile_copy", [AttrSizedOperandSegments]> {
  let summary = "Copies a tile between global and shared memory, coalesced for any strides";
  let description = [{
    For each index i of the tile, image[i · `imageStrides`] is the same element as
    array[(`at` + i) · `strides`]. The types of `from` and `to` give the direction.
    A copy to shared memory only starts: `gems.copy_commit`, `gems.copy_wait` and a
    barrier complete it.

    | Operand | Meaning |
    |---|---|
    | `at` | The tile's first index in the array. Those left out are 0 |
    | `extents` | How much of the tile exists along its first dimensions. Along the others, all of it |
    | `shape` | The two or three sizes of a whole tile |
    | `scope`, `threads` | The warp or block that copies, and its size |
    | `conjugate` | Whether to conjugate, in a copy to global memory |
    | `element`, `imageElement` | The types in the array and in the image. Floats may differ in precision |
    | `padded` | The rest of the image becomes 0. Each of two constant sizes must divide `threads`, and `threads` their product |
    | `part` | [p, n] does only the p-th of n parts of a padded copy |
    | `dense` | A padded copy moves 16 bytes at a time. Both memories have stride 1 along one dimension, on which the tile starts and ends at such a boundary |
    | `unroll` | A thread takes this many elements at a time, and skips those too many. It suits short walks |

    With `vectors`, a tile is runs along the last of three dimensions, where the
    image has stride 1. The image keeps the array's type.

    | Operand | Meaning |
    |---|---|
    | `vectorized` | Whether runs have stride 1 and move 16 bytes at a time. Each must then be as far from a 16-byte boundary in both memories, so the image starts that far past its pointer |
    | `aligned` | Whether every run starts on such a boundary |
    | `safeFrom`, `safeTo` | A tile that starts between these addresses may read up to 15 bytes around each run |
    | `shift` | In a copy to global memory, the image lies so many bytes further on |
    | `to` | If left out, the tile is only brought into the L2 cache |

    All but the pointers, `at`, `extents`, `conjugate` and `shift` come from host
    code, which also works out each thread's share.

    ```mlir
    gems.tile_copy %a[%row, %level] to %image extents(%rows, %levels)
        shape(%c64, %c16) strides(%lda, %one) image_strides(%pitch, %unit)
        by block of %threads {padded} : !llvm.ptr<1> to !llvm.ptr<3>, f32 as f32
    ```
  }];
  let arguments = (ins
    Gems_TilePointer:$from, Optional<Gems_TilePointer>:$to, Variadic<I64>:$at,
    Variadic<I32>:$extents, Variadic<I64>:$shape, Variadic<I64>:$strides,
    Variadic<I32>:$imageStrides, Gems_Scope:$scope, I32:$threads,
    Optional<I1>:$conjugate, Optional<I1>:$vectorized, Optional<I1>:$aligned,
    Optional<I64>:$safeFrom, Optional<I64>:$safeTo, Optional<I32>:$shift,
    TypeAttr:$element, TypeAttr:$imageElement, UnitAttr:$padded, UnitAttr:$dense,
    OptionalAttr<DenseI32ArrayAttr>:$part,
    OptionalAttr<ConfinedAttr<I32Attr, [IntPositive]>>:$unroll);
  let assemblyFormat = [{
    $from (`[` $at^ `]`)? (`to` $to^)? (`extents` `(` $extents^ `)`)?
    `shape` `(` $shape `)` `strides` `(` $strides `)`
    `image_strides` `(` $imageStrides `)` `by` $scope `of` $threads
    (`conjugate` `(` $conjugate^ `)`)?
    (`vectors` `(` $vectorized^ `,` $aligned `,` $safeFrom `,` $safeTo `)`)?
    (`shift` `(` $shift^ `)`)? attr-dict
    `:` type($from) (`to` type($to)^)? `,` $element `as` $imageElement
  }];
  let extraClassDeclaration = [{
    /// Whether it goes from shared to global memory.
    bool isStore();
    ::mlir::Value getArray() { return isStore() ? getTo() : getFrom(); }
    /// Null in a prefetch.
    ::mlir::Value getImage() { return isStore() ? getFrom() : getTo(); }
  }];
  let hasVerifier = 1;
}

def Gems_Fragment : VectorOfLengthAndType<[4], [F32, F64]>;

class Gems_FragmentsOp<string mnemonic, list<Trait> traits = [], code methods = "">
    : Gems_Op<mnemonic, traits # [
        DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let extraClassDeclaration = methods # [{
    static constexpr int fragmentRows = 16, fragmentColumns = 8, fragmentDepth = 4;

    /// As `8 x vector<4xf64>`.
    static ::mlir::ParseResult parseFragments(
        ::mlir::OpAsmParser &parser, ::llvm::SmallVectorImpl<::mlir::Type> &types) {
      uint8_t count = 0;
      ::mlir::Type type;
      if (parser.parseInteger(count) || parser.parseKeyword("x") ||
          parser.parseType(type))
        return ::mlir::failure();
      types.assign(count, type);
      return ::mlir::success();
    }
    static void printFragments(::mlir::OpAsmPrinter &printer, ::mlir::Operation *,
                               ::mlir::TypeRange types) {
      printer << types.size() << " x " << types.front();
    }
  }];
  let extraClassDefinition = [{
    void $cppClass::getAsmResultNames(::mlir::OpAsmSetValueNameFn setName) {
      if ((*this)->getNumResults() > 0)
        setName((*this)->getResult(0), "sums");
    }
  }];
  let hasVerifier = 1;
}

def Gems_LoadFragmentsOp : Gems_FragmentsOp<"load_fragments", [SameVariadicOperandSize]> {
  let summary = "Reads a warp's `rows` × `columns` sums from global memory";
  let description = [{
    sums[i, j] = `scale` · array[(`at` + (…, i, j)) · `strides`], or 0 unless
    `enable`. The last two dimensions of the array end at `height` and `width`.
    Sums beyond those are arbitrary, and read the array's first element.

    ```mlir
    %sums:8 = gems.load_fragments %c[%row, %column] strides(%ldc, %one)
        within(%m, %n) scale(%sign : f64) enable(%accumulate)
        : 32 x 32 of f32 -> 8 x vector<4xf64>
    ```
  }];
  let arguments = (ins
    Gems_GlobalPointer:$array, Variadic<I64>:$at, Variadic<I64>:$strides,
    I64:$height, I64:$width, AnyTypeOf<[F32, F64]>:$scale, I1:$enable,
    I32Attr:$rows, I32Attr:$columns, TypeAttr:$element);
  let results = (outs Variadic<Gems_Fragment>:$sums);
  let assemblyFormat = [{
    $array `[` $at `]` `strides` `(` $strides `)` `within` `(` $height `,` $width `)`
    `scale` `(` $scale `:` type($scale) `)` `enable` `(` $enable `)` attr-dict
    `:` $rows `x` $columns `of` $element `->` custom<Fragments>(type($sums))
  }];
}

def Gems_TileMmaOp : Gems_FragmentsOp<"tile_mma", [
    NoTerminator, AllTypesMatch<["owed", "owing"]>,
    RangedTypesMatchWith<"each result is like its addend", "sums", "addends",
                         "::llvm::make_range($_self.begin(), $_self.end())">], [{
    /// The size of `owed` for every `fragmentDepth` levels.
    static int countLaneValues(::mlir::Type element, int rows, int columns);
  }]> {
  let summary = "Adds the product of two images to a warp's sums";
  let description = [{
    sums[i, j] = addends[i, j] + Σₖ a[`row` + i, k] · b[`column` + j, k], for i below
    `rows`, j below `columns` and k below `depth`, a multiple of 4. Each image has
    two strides and a flag that conjugates it. Its elements are widened to the type
    of the sums as they are read. Both are real, or both complex.

    The last levels are only read, into `owing`, and the next op adds their product
    as its `owed`. The tensor cores then have work while that waits for its first
    levels. The vector's size says how many: for every 4, each part of an element for
    every 8 rows and columns. A chain starts with zeros, and ends with a depth of 0.

    Sums in f32 take no tensor cores, and owe nothing. One stride of each image is then
    1, and the other a multiple of 4.

    `meanwhile` holds padded tile copies to other images. They are issued in parts
    between the instructions of the product, while the tensor cores are busy.

    ```mlir
    %sums:3 = gems.tile_mma (%upper, %lower) owed(%last : vector<5xf64>)
        + %a[%row] strides(%pitch, %unit) conjugate(%no)
        * %b[%column] strides(%pitch, %unit) conjugate(%no)
        : 32 x 8 x 16 of f32, f32 -> 2 x vector<4xf64>
    ```
  }];
  let arguments = (ins
    Variadic<Gems_Fragment>:$addends, FixedVectorOfRankAndType<[1], [F32, F64]>:$owed,
    Gems_SharedPointer:$a, I32:$row, I32:$rowStride, I32:$depthStrideA, I1:$conjugateA,
    Gems_SharedPointer:$b, I32:$column, I32:$columnStride, I32:$depthStrideB, I1:$conjugateB,
    I32Attr:$rows, I32Attr:$columns, I32Attr:$depth,
    TypeAttr:$elementA, TypeAttr:$elementB);
  let results = (outs Variadic<Gems_Fragment>:$sums,
                      FixedVectorOfRankAndType<[1], [F32, F64]>:$owing);
  let regions = (region MaxSizedRegion<1>:$meanwhile);
  let assemblyFormat = [{
    `(` $addends `)` `owed` `(` $owed `:` type($owed) `)`
    `+` $a `[` $row `]` `strides` `(` $rowStride `,` $depthStrideA `)`
    `conjugate` `(` $conjugateA `)`
    `*` $b `[` $column `]` `strides` `(` $columnStride `,` $depthStrideB `)`
    `conjugate` `(` $conjugateB `)` attr-dict
    `:` $rows `x` $columns `x` $depth `of` $elementA `,` $elementB
    `->` custom<Fragments>(type($sums)) (`meanwhile` $meanwhile^)?
  }];
}

def Gems_StoreFragmentsOp : Gems_FragmentsOp<"store_fragments", [AttrSizedOperandSegments]> {
  let summary = "Writes a warp's `rows` × `columns` sums to global memory";
  let description = [{
    array[(`at` + (…, i, j)) · `strides`] = `scale` · sums[i, j], rounded to
    `element`, wherever the last two indices are below `height` and `width`.
    `paired` promises that `width` is even, and that the elements of columns 2·j and
    2·j + 1 are real, adjacent and aligned as a pair. One access then writes both.

    ```mlir
    gems.store_fragments (%upper, %lower) to %c[%row, %column] strides(%ldc, %one)
        within(%m, %n) scale(%sign : f64) paired(%even)
        : 2 x vector<4xf64> -> 32 x 8 of f32
    ```
  }];
  let arguments = (ins
    Variadic<Gems_Fragment>:$sums, Gems_GlobalPointer:$array, Variadic<I64>:$at,
    Variadic<I64>:$strides, I64:$height, I64:$width, AnyTypeOf<[F32, F64]>:$scale, I1:$paired,
    I32Attr:$rows, I32Attr:$columns, TypeAttr:$element);
  let assemblyFormat = [{
    `(` $sums `)` `to` $array `[` $at `]` `strides` `(` $strides `)`
    `within` `(` $height `,` $width `)` `scale` `(` $scale `:` type($scale) `)`
    `paired` `(` $paired `)` attr-dict
    `:` custom<Fragments>(type($sums)) `->` $rows `x` $columns `of` $element
  }];
}
