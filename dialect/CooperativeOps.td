// What threads do together. Every thread of the warp must reach such an op, and
// every thread of the block if it can involve more than one warp.

def Gems_SharedMemoryOp : Gems_Op<"shared_memory", [Pure]> {
  let summary = "The start of the block's shared memory, aligned to 16 bytes";
  let description = [{
    The launch gives its size. Its contents start out arbitrary.

    ```mlir
    %start = gems.shared_memory
    ```
  }];
  let results = (outs Gems_SharedPointer:$pointer);
  let assemblyFormat = "attr-dict";
}

def Gems_BarrierOp : Gems_Op<"barrier"> {
  let summary = "Waits for a warp, block or cluster, and orders its memory accesses";
  let description = [{
    No thread of the `scope` goes on until all have arrived. Each then sees what the
    others wrote before.

    ```mlir
    gems.barrier block
    ```
  }];
  let arguments = (ins Gems_Scope:$scope);
  let assemblyFormat = "$scope attr-dict";
}

def Gems_MapSharedOp : Gems_Op<"map_shared", [Pure]> {
  let summary = "The same place in the shared memory of another block of the cluster";
  let description = [{
    `rank` is that block's `gpu.cluster_block_id`. A cluster barrier must come
    before the first access, and another before that block ends. The launch gives
    the size of its clusters, and its entry needs a target that has them.

    ```mlir
    %theirs = gems.map_shared %mine of %rank
    ```
  }];
  let arguments = (ins Gems_SharedPointer:$pointer, I32:$rank);
  let results = (outs Gems_ClusterPointer:$mapped);
  let assemblyFormat = "$pointer `of` $rank attr-dict";
}

def Gems_MmaOp : Gems_Op<"mma", [
    AllTypesMatch<["c", "result"]>, AllElementTypesMatch<["a", "c"]>,
    TypesMatchWith<"B has the elements of C", "c", "b",
                   "::llvm::cast<::mlir::VectorType>($_self).getElementType()">]> {
  let summary = "A warp's C + A · B on the tensor cores, for a 16×4 A and a 4×8 B";
  let description = [{
    Lane 4·g + t holds column t of A in rows g and g + 8, row t of B in column g,
    and columns 2·t and 2·t + 1 of C in row g, then in row g + 8.

    In f32 it takes three products of 11-bit parts. A · B is then within a few eps of
    |A| · |B|, for elements that are zero or between 2⁻¹¹⁰ and 2¹²⁷.

    ```mlir
    %d = gems.mma %a, %b, %c : vector<2xf64>, vector<4xf64>
    ```
  }];
  let arguments = (ins VectorOfLengthAndType<[2], [F32, F64]>:$a, AnyTypeOf<[F32, F64]>:$b,
                       VectorOfLengthAndType<[4], [F32, F64]>:$c);
  let results = (outs VectorOfLengthAndType<[4], [F32, F64]>:$result);
  let assemblyFormat = "$a `,` $b `,` $c attr-dict `:` type($a) `,` type($c)";
}

class Gems_Registers<int count, Type element>
    : VectorOfLengthAndType<[count], [element]>,
      BuildableType<"::mlir::VectorType::get({" # count # "}, " # element.builderCall # ")">;

def Gems_HalfMmaOp : Gems_Op<"half_mma"> {
  let summary = "A warp's C + A · B in f32, for a 16×16 A and a 16×8 B of f16";
  let description = [{
    Each i32 holds two f16 of adjacent levels of the depth. Lane 4·g + t holds
    these, and C as in `gems.mma`:

    | Operand | Words |
    |---|---|
    | `a` | Levels 2·t and 2·t + 1 of row g, then of row g + 8; then the same 8 levels on |
    | `b` | Levels 2·t and 2·t + 1 of column g; then the same 8 levels on |

    The products are exact, but the sum is not rounded to nearest. Its terms are
    cut off one or two bits below the last place of the largest, and the total is
    cut off too. A long chain of these ops therefore drifts toward zero.

    ```mlir
    %d = gems.half_mma %a, %b, %c
    ```
  }];
  let arguments = (ins Gems_Registers<4, I32>:$a, Gems_Registers<2, I32>:$b,
                       Gems_Registers<4, F32>:$c);
  let results = (outs Gems_Registers<4, F32>:$result);
  let assemblyFormat = "$a `,` $b `,` $c attr-dict";
}

def Gems_HasGroupMmaOp : Gems_Op<"has_group_mma", [Pure]> {
  let summary = "Whether this text of the kernel may use `gems.group_mma`";
  let description = [{
    A kernel that asks gets a text for sm_90a, in which it is true. In its other
    texts and in the emulator it is false, and what it guards is left out.

    ```mlir
    %hopper = gems.has_group_mma
    ```
  }];
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def Gems_GroupSums : VectorOfLengthAndType<[32, 64], [F32]>;

def Gems_GroupMmaOp : Gems_Op<"group_mma", [AttrSizedOperandSegments]> {
  let summary = "Starts four warps' C + Σ A · Bᵀ, for images of f16 in shared memory";
  let description = [{
    The sum runs over the pairs of `a` and `b`, and truncates as `gems.half_mma`
    does. Without `c` it starts from 0. An A has 64 rows, and a B twice as many as
    a thread has sums. Each warp holds 16 rows of C, as fragments side by side.

    An image starts on a multiple of 512 bytes, and a row is 32 levels in four
    vectors of 16 bytes. Vector v of row r lies at 64 · r + 16 · (v xor r / 2 mod 4).

    Only `gems.group_mma_wait` may use the result, and the images must stay as
    they are until then.

    ```mlir
    %pending = gems.group_mma (%a) * (%b) + %c : vector<32xf32> -> vector<32xf32>
    ```
  }];
  let arguments = (ins Variadic<Gems_SharedPointer>:$a, Variadic<Gems_SharedPointer>:$b,
                       Optional<Gems_GroupSums>:$c);
  let results = (outs Gems_GroupSums:$result);
  let assemblyFormat = [{
    ` ` `(` $a `)` `*` `(` $b `)` (`+` $c^ `:` type($c))? attr-dict `->` type($result)
  }];
  let hasVerifier = 1;
}

def Gems_GroupMmaWaitOp : Gems_Op<"group_mma_wait", [AllTypesMatch<["pending", "result"]>]> {
  let summary = "The sums of a `gems.group_mma`, once it is done";
  let description = [{
    `later` counts the `gems.group_mma` ops that have started since that one.

    ```mlir
    %sums = gems.group_mma_wait %pending, 0 : vector<32xf32>
    ```
  }];
  let arguments = (ins Gems_GroupSums:$pending, I32Attr:$later);
  let results = (outs Gems_GroupSums:$result);
  let assemblyFormat = "$pending `,` $later attr-dict `:` type($pending)";
}

def Gems_GroupMmaFenceOp : Gems_Op<"group_mma_fence"> {
  let summary = "Makes this thread's stores to shared memory ready for `gems.group_mma`";
  let description = [{
    A barrier must follow before the product starts.

    ```mlir
    gems.group_mma_fence
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def Gems_PackHalvesOp : Gems_Op<"pack_halves", [Pure]> {
  let summary = "Rounds two f32 to the nearest f16, and packs them in a word";
  let description = [{
    `first` goes to the low 16 bits. It is one instruction.

    ```mlir
    %word = gems.pack_halves %x, %y
    ```
  }];
  let arguments = (ins F32:$first, F32:$second);
  let results = (outs I32:$result);
  let assemblyFormat = "$first `,` $second attr-dict";
}

def Gems_AnyOp : Gems_Op<"any"> {
  let summary = "Whether any lane of the warp has the flag set";
  let description = [{
    Every lane gets flag₀ ∨ … ∨ flag₃₁.

    ```mlir
    %again = gems.any %unfinished
    ```
  }];
  let arguments = (ins I1:$flag);
  let results = (outs I1:$result);
  let assemblyFormat = "$flag attr-dict";
}

def Gems_ExchangeOp : Gems_Op<"exchange", [AllTypesMatch<["value", "result"]>]> {
  let summary = "The value, of any width, that another lane holds";
  let description = [{
    Each lane gets the `value` of lane number `lane` mod 32.

    ```mlir
    %theirs = gems.exchange %mine from %lane : vector<8xf32>
    ```
  }];
  let arguments = (ins AnyType:$value, I32:$lane);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value `from` $lane attr-dict `:` type($value)";
}

def Gems_ReduceLanesOp : Gems_Op<"reduce_lanes", [
    RangedTypesMatchWith<"results are like the values", "values", "results",
                         "$_self">]> {
  let summary = "Reduces over the lanes whose numbers differ only in the bits of `mask`";
  let description = [{
    For each bit b of `mask` from the lowest up, x ← x ∘ (x of lane ⊕ b). Both
    lanes of a pair join the same two numbers, so all get the same bits. `mask`
    is the same in the whole warp. The maximum of floats propagates NaN.

    ```mlir
    %sum = gems.reduce_lanes sum(%x) across(%mask) : f32
    ```
  }];
  let arguments = (ins Gems_Reduction:$kind, Variadic<AnyType>:$values, I32:$mask);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat =
      "$kind `(` $values `)` `across` `(` $mask `)` attr-dict `:` type($values)";
}

def Gems_ReduceOp : Gems_Op<"reduce", [AttrSizedOperandSegments]> {
  let summary = "Reduces scalars over lanes and warps; all get the same bits";
  let description = [{
    result = x[`first`] ∘ x[`first` + `stride`] ∘ …, where x[l] is the value of lane l.

    The lanes are `count` many, `stride` apart, starting at `first`. If `count`
    is a constant power of two, they must start at a multiple of `count` ·
    `stride` plus less than `stride`. The maximum of floats propagates NaN.

    With `warps`, the same lanes of the block's first `warps` warps join in, and
    `stride` is 1. The two `scratch` buffers are used in turn, which saves a
    barrier. Each holds the values once for every group of lanes in the block.

    ```mlir
    %total = gems.reduce sum(%x) lanes(%first, %count, 1) : f32 -> f32
    ```
  }];
  let arguments = (ins
    Gems_Reduction:$kind, Variadic<AnyTypeOf<[AnyFloat, I1, I32, I64]>>:$values,
    I32:$first, I32:$count, I32Attr:$stride, Optional<I32>:$warps,
    Variadic<Gems_SharedPointer>:$scratch);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = [{
    $kind `(` $values `)` `lanes` `(` $first `,` $count `,` $stride `)`
    (`warps` `(` $warps^ `)` `scratch` `(` $scratch `)`)? attr-dict
    `:` type($values) `->` type($results)
  }];
  let hasVerifier = 1;
}

class Gems_CombiningOp<string mnemonic> : Gems_Op<mnemonic> {
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$combine, SizedRegion<1>:$normalize);
  let hasRegionVerifier = 1;
}

def Gems_GroupScanOp : Gems_CombiningOp<"group_scan"> {
  let summary = "Exclusive scan of one normalised state a thread";
  let description = [{
    Thread t of a group gets s₀ ∘ … ∘ sₜ₋₁, and s₀ ∘ … ∘ s_(width − 1).

    Scans each aligned group of `width` threads, a power of two. Gives the state
    before this thread, then the group's total, each made of at most 62
    normalised states. `scratch` holds a state for each warp, at 8 bytes a word;
    a barrier must come between two uses of it. The regions and `identity` are
    those of `gems.scan`. With `reverse`, t counts from the group's last thread.

    ```mlir
    %before, %total = gems.group_scan(%x) width(%width) scratch(%scratch)
        {identity = [0 : i32]} : i32 -> i32, i32
    combine {
    ^bb0(%earlier: i32, %later: i32):
      %sum = arith.addi %earlier, %later : i32
      gems.yield %sum : i32
    } normalize {
    ^bb0(%state: i32):
      gems.yield %state : i32
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$state, I32:$width,
                       Gems_SharedPointer:$scratch, UnitAttr:$reverse,
                       ArrayAttr:$identity);
  let assemblyFormat = [{
    `(` $state `)` `width` `(` $width `)` `scratch` `(` $scratch `)` attr-dict
    `:` type($state) `->` type($results)
    `combine` $combine `normalize` $normalize
  }];
}

def Gems_ClaimTileOp : Gems_Op<"claim_tile"> {
  let summary = "Gives the block the next number from a counter that starts at 0";
  let description = [{
    Whoever holds a lower number is already running, so it is safe to wait for.
    `scratch` holds 4 bytes.

    ```mlir
    %ticket = gems.claim_tile %counter scratch(%scratch)
    ```
  }];
  let arguments = (ins Gems_GlobalPointer:$counter, Gems_SharedPointer:$scratch);
  let results = (outs I32:$ticket);
  let assemblyFormat = "$counter `scratch` `(` $scratch `)` attr-dict";
}

def Gems_LookbackOp : Gems_CombiningOp<"lookback"> {
  let summary = "Publishes a tile's total, and gives the state before the tile";
  let description = [{
    Tile t gets s₀ ∘ … ∘ sₜ₋₁, where sᵢ is the `state` that tile i publishes.

    Each aligned group of `width` threads (at least 8) serves one line, of which
    the block holds tile number `tile` out of `tiles`; an inactive group does nothing.
    Totals are combined in fixed, aligned groups, so the bits do not depend on
    timing. `records` is the line's zeroed memory, with room for 8/7 · (`tiles` −
    1) records, of which the first are the tiles' own. `scratch` holds a state for every 8 threads. In a state of
    several words, an i64 must lie within ±2⁶².

    ```mlir
    %before = gems.lookback(%total) width(%width) active(%exists) tile(%tile of %tiles)
        records(%records) scratch(%scratch) {identity = [0 : i32]} : i32 -> i32
    combine {
    ^bb0(%earlier: i32, %later: i32):
      %sum = arith.addi %earlier, %later : i32
      gems.yield %sum : i32
    } normalize {
    ^bb0(%state: i32):
      gems.yield %state : i32
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$state, I32:$width, I1:$active,
                       I32:$tile, I32:$tiles, Gems_GlobalPointer:$records,
                       Gems_SharedPointer:$scratch, ArrayAttr:$identity);
  let assemblyFormat = [{
    `(` $state `)` `width` `(` $width `)` `active` `(` $active `)`
    `tile` `(` $tile `of` $tiles `)` `records` `(` $records `)`
    `scratch` `(` $scratch `)` attr-dict `:` type($state) `->` type($results)
    `combine` $combine `normalize` $normalize
  }];
  let extraClassDeclaration = [{
    /// The size of one published state.
    static int64_t getRecordBytes(::mlir::TypeRange state);
  }];
}

def Gems_CopyAsyncOp : Gems_Op<"copy_async"> {
  let summary = "Starts an aligned copy of 4, 8 or 16 bytes to shared memory";
  let description = [{
    The bytes at `to` are arbitrary until a `gems.copy_wait` covers this copy. If
    `exists` is given and false, nothing is read and zeros land.

    ```mlir
    gems.copy_async %shared, %global, 16 if %inside
    ```
  }];
  let arguments = (ins Gems_SharedPointer:$to, Gems_GlobalPointer:$from,
                       ConfinedAttr<I32Attr, [IntPowerOf2, IntMinValue<4>,
                                              IntMaxValue<16>]>:$bytes,
                       Optional<I1>:$exists);
  let assemblyFormat = "$to `,` $from `,` $bytes (`if` $exists^)? attr-dict";
}

def Gems_PrefetchOp : Gems_Op<"prefetch"> {
  let summary = "Asks for an address of an array to be brought into the L2 cache";
  let description = [{
    Brings the 128-byte line of `pointer`, and changes no result.

    ```mlir
    gems.prefetch %pointer
    ```
  }];
  let arguments = (ins Gems_GlobalPointer:$pointer);
  let assemblyFormat = "$pointer attr-dict";
}

def Gems_CopyCommitOp : Gems_Op<"copy_commit"> {
  let summary = "Closes a group of this thread's started copies";
  let description = [{
    The group holds the `gems.copy_async` ops since the last commit, and may be empty.

    ```mlir
    gems.copy_commit
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def Gems_CopyWaitOp : Gems_Op<"copy_wait"> {
  let summary = "Waits for all but this thread's newest `pending` groups";
  let description = [{
    The older groups have then landed. Other threads see them after a barrier.

    ```mlir
    gems.copy_wait 0
    ```
  }];
  let arguments = (ins I32Attr:$pending);
  let assemblyFormat = "$pending attr-dict";
}
