#ifndef GEMS_ATTRIBUTES_TD
#define GEMS_ATTRIBUTES_TD

include "dialect/Base.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

let cppNamespace = "::gems" in {
def Gems_Scope : I32EnumAttr<"Scope", "threads that work together", [
  I32EnumAttrCase<"Thread", 0, "thread">, I32EnumAttrCase<"Lanes", 1, "lanes">,
  I32EnumAttrCase<"Warp", 2, "warp">, I32EnumAttrCase<"Block", 3, "block">,
  I32EnumAttrCase<"Cluster", 4, "cluster">]>;
def Gems_Reduction : I32EnumAttr<"Reduction", "kind of reduction", [
  I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Max", 1, "max">,
  I32EnumAttrCase<"Product", 2, "product">]>;
def Gems_Limit : I32EnumAttr<"Limit", "property of the device", [
  I32EnumAttrCase<"Multiprocessors", 0, "multiprocessors">,
  I32EnumAttrCase<"SharedBytes", 1, "shared_bytes">,
  I32EnumAttrCase<"Architecture", 2, "architecture">,
  I32EnumAttrCase<"FastF64", 3, "fast_f64">]>;
def Gems_Rate : I32EnumAttr<"Rate", "speed of an arithmetic", [
  I32EnumAttrCase<"Any", 0, "any">, I32EnumAttrCase<"Fast", 1, "fast">,
  I32EnumAttrCase<"Slow", 2, "slow">]>;
}

class Gems_Attr<string name, string keyword, list<Trait> traits = []>
    : AttrDef<Gems_Dialect, name, traits> {
  let mnemonic = keyword;
}

def Gems_ShapeClass : Gems_Attr<"ShapeClass", "shape_class"> {
  let summary = "What is known of an op's shape";
  let description = [{
    Inclusive bounds on features of the shape. A feature that is not named may
    have any value.

    | Op | Feature | Meaning |
    |---|---|---|
    | `svd` | `batch` | Matrices |
    | | `rows`, `columns` | The longer and the shorter side |
    | | `vectors` | 1 if the op has U and Vᴴ, else 0 |
    | | `extra` | The vectors of a full factor beyond the shorter side |
    | Scans | `length` | Elements along the scanned dimension |
    | | `bytes` | Size of the wider of input and output |
    | | `unit_stride` | 1 if both have stride 1 along that dimension, else 0 |
    | | `strips` | Lines, counting those that share a cache line as one |
    | | `adjacent` | Bytes along the last other dimension, if both have stride 1 there; else 0 |
    | | `aligned` | 1 if the input's other strides are multiples of 32 bytes, else 0 |

    ```mlir
    #gems.shape_class<rows = 3, columns to 3, batch from 4096>
    #gems.shape_class<rows from 17 to 32>
    ```
  }];
  let parameters = (ins "::mlir::DictionaryAttr":$bounds);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    /// The class of all shapes.
    static ShapeClassAttr getAll(::mlir::MLIRContext *context);
    Bounds lookup(::llvm::StringRef feature) const;
    /// This class, with `feature` held to `bounds` as well.
    ShapeClassAttr narrow(::llvm::StringRef feature, Bounds bounds) const;
    /// The shapes of both classes; null if there are none.
    ShapeClassAttr intersect(ShapeClassAttr other) const;
    /// This class without the bounds that every shape of `known` meets.
    ShapeClassAttr given(ShapeClassAttr known) const;
  }];
}

def Gems_AnyRate : EnumParameter<Gems_Rate> {
  let defaultValue = "Rate::Any";
}

def Gems_Target : Gems_Attr<"Target", "target"> {
  let summary = "The GPUs that an entry, a rule or a kernel's text is for";
  let description = [{
    Those of `architecture` or later (80 is sm_80), whose `f64` arithmetic is
    `fast`, `slow` or of `any` speed. The architecture decides the PTX version
    and the product's instruction, and clusters need 90.

    ```mlir
    #gems.target<architecture = 90, f64 = fast>
    ```
  }];
  let parameters = (ins
    DefaultValuedParameter<"int", "oldestArchitecture">:$architecture,
    Gems_AnyRate:$f64);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The target of every supported GPU.
    static TargetAttr getAll(::mlir::MLIRContext *context);
    /// The GPUs of both targets; null if there are none.
    TargetAttr intersect(TargetAttr other) const;
    bool hasClusters() const { return getArchitecture() >= 90; }
  }];
}

// The ops that a strategy is for: a trait of Gems.h.
class Gems_Family<string name> : NativeAttrTrait<name> {
  let cppNamespace = "::gems";
}
def Gems_ForSvds : Gems_Family<"ForSvds">;
def Gems_ForScans : Gems_Family<"ForScans">;
class Gems_StrategyOf<Gems_Family family, string summary>
    : Attr<CPred<"::gems::isStrategy<::gems::" # family.trait # ">($_self)">,
           summary> {
  let storageType = "::mlir::Attribute";
  let returnType = "::mlir::Attribute";
  let convertFromStorage = "$_self";
}
def Gems_SvdStrategy : Gems_StrategyOf<Gems_ForSvds, "strategy of an SVD">;
def Gems_ScanStrategy : Gems_StrategyOf<Gems_ForScans, "strategy of a scan">;

class Gems_Strategy<string name, string keyword, Gems_Family family>
    : Gems_Attr<name, keyword, [family]> {
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}
class Gems_Count<string value, string text>
    : DefaultValuedParameter<"int", value, text>;

def Gems_ByCost : DefaultValuedParameter<"bool", "false",
    "whether it accepts only what a cost model finds slower to bidiagonalise">;

def Gems_RegisterJacobi
    : Gems_Strategy<"RegisterJacobi", "register_jacobi", Gems_ForSvds> {
  let summary = "One-sided Jacobi with the matrix in registers";
  let description = [{
    A matrix belongs to a `thread`, to some `lanes` of a warp or to a `block`.
    Columns are spread over lanes, and rows over `row_lanes` lanes and, in a
    block, over warps. The shape class must bound `rows` and `columns`, which
    fixes the registers; the number of lanes and warps follows the actual size.
    With `row_lanes = 0` the layout follows from the class and the element's size.
  }];
  let parameters = (ins
    EnumParameter<Gems_Scope>:$scope,
    Gems_Count<"2", "columns in a lane; a thread holds all">:$columns,
    Gems_Count<"1", "lanes that share a column; 0 derives this and `columns`">:$row_lanes,
    Gems_Count<"1", "warps in a block; the most, if they share a matrix">:$warps,
    Gems_Count<"0", "the fewest warps that share a matrix; 0 for all">:$min_warps,
    Gems_Count<"1", "blocks that must fit a multiprocessor's registers">:$resident);
}

def Gems_QrJacobi : Gems_Strategy<"QrJacobi", "qr_jacobi", Gems_ForSvds> {
  let summary = "One-sided Jacobi on the triangle of a QR factorisation";
  let description = [{
    A matrix goes to shared memory. As many threads as its rows need reduce it to
    a triangle, each with a tile in its registers. A thread or some lanes of a warp
    sweep the triangle, which gives S and V. U is A · V, orthonormalised.

    These three phases are one kernel. With `split` each is a kernel, and the
    triangles pass through the workspace.

    The shape class must bound `columns`. The strategy accepts the rows that `warps`
    warps and the device's shared memory hold. A parameter of 0 follows from the
    class and the element's size.
  }];
  let parameters = (ins
    Gems_Count<"64", "the most registers for a thread's part of the triangle">:$registers,
    Gems_Count<"0", "columns of the triangle in a lane; a thread sweeps alone if it has all">:$columns,
    Gems_Count<"0", "lanes that share a column of the triangle">:$row_lanes,
    Gems_Count<"0", "columns of a tile">:$tile_columns,
    Gems_Count<"64", "registers for a tile, which has 8 to 32 rows">:$tile_registers,
    Gems_Count<"16", "the most warps in a block; without `resident`, registers may allow fewer">:$warps,
    Gems_Count<"0", "blocks of that many that must fit a multiprocessor's registers">:$resident,
    DefaultValuedParameter<"bool", "false">:$split);
}

def Gems_StreamedJacobi
    : Gems_Strategy<"StreamedJacobi", "streamed_jacobi", Gems_ForSvds> {
  let summary = "One-sided Jacobi with the matrix in the workspace";
  let description = [{
    A block takes a matrix of any size. Each pair of columns in turn goes to one
    warp, or for few long columns to the whole block.
  }];
  let parameters = (ins
    EnumParameter<Gems_Scope>:$pair_scope,
    Gems_Count<"8", "warps in a block">:$warps);
}

def Gems_Bidiagonal : Gems_Strategy<"Bidiagonal", "bidiagonal", Gems_ForSvds> {
  let summary = "Householder bidiagonalisation, then divide and conquer";
  let description = [{
    For any shape but an empty one, in several kernels. A team of blocks shares
    each matrix, and keeps as much of it as fits in shared memory.
  }];
  let parameters = (ins
    Gems_Count<"8", "the most warps in a block of the reduction; up to 16 count">:$warps,
    Gems_Count<"8", "16-byte loads that a lane has in flight, if its rows have that many">:$loads,
    Gems_Count<"16384", "bytes of the matrix for each block, while blocks are to spare">:$block_bytes,
    Gems_Count<"32768", "the most bytes of terms that each block adds up for itself">:$direct_bytes,
    Gems_Count<"0", "the most shared memory for rows; 0 for all">:$shared_bytes,
    Gems_Count<"256", "the most reflectors that one product applies">:$panel,
    Gems_Count<"0", "the side of a product's tiles; 0 to choose by size">:$tile,
    Gems_Count<"4096", "the most bytes of a vector that is reflected in registers">:$vector_bytes,
    Gems_Count<"32768", "rows of more bytes take two stages, whatever the cost model says">:$band_bytes,
    Gems_Count<"64", "the band's width; at most 32 is used for complex types">:$band);
}

def Gems_BlockBidiagonal
    : Gems_Strategy<"BlockBidiagonal", "block_bidiagonal", Gems_ForSvds> {
  let summary = "Bidiagonalisation, divide and conquer and the factors in one launch";
  let description = [{
    A block holds a matrix of up to 256 columns in its registers, 8 KB for each warp.
    Where the device has clusters, several blocks share a matrix that is too large for
    one, or that has the GPU nearly to itself. It accepts the sizes that fit.

    With `triangle`, the same launch first reduces a tall matrix by Cholesky QR in f64,
    in as many passes as that matrix needs. It then takes one block, and accepts up to
    8192 rows, at least two for each column, and no full job.
  }];
  let parameters = (ins
    Gems_Count<"16", "the most warps in a block">:$warps,
    Gems_Count<"8", "the most blocks for a matrix">:$cluster,
    DefaultValuedParameter<"bool", "false",
        "whether it accepts only what a cost model finds slower in several launches">:$by_cost,
    DefaultValuedParameter<"bool", "false",
        "whether it factorises the triangle of a QR factorisation">:$triangle);
}

def Gems_Gram : Gems_Strategy<"Gram", "gram", Gems_ForSvds> {
  let summary = "A tall matrix through its Gram matrix, with a guard";
  let description = [{
    Factorises AᴴA with the strategy `inner`. If the device finds a matrix of the
    batch too ill-conditioned for that, further passes orthogonalise the batch
    first. Accepts no full job.
  }];
  let parameters = (ins
    AttrParameter<"::mlir::Attribute", "the strategy for the Gram matrix">:$inner,
    Gems_Count<"8", "the fewest rows for each column">:$aspect,
    Gems_Count<"0", "the side of a product's tiles; 0 to choose by size">:$tile,
    Gems_ByCost:$by_cost);
}

def Gems_CholeskyQr : Gems_Strategy<"CholeskyQr", "cholesky_qr", Gems_ForSvds> {
  let summary = "A tall matrix through the triangle of its QR factorisation";
  let description = [{
    For types narrower than f64. Takes R from the Cholesky factor of AᴴA in f64,
    and factorises it in the input's precision with the strategy `inner`. A matrix
    that the device finds too ill-conditioned takes a second pass. Accepts no full
    job.
  }];
  let parameters = (ins
    AttrParameter<"::mlir::Attribute", "the strategy for the triangle">:$inner,
    Gems_Count<"8", "the fewest rows for each column">:$aspect,
    Gems_Count<"0", "the side of a product's tiles; 0 to choose by size">:$tile,
    Gems_ByCost:$by_cost);
}

def Gems_Narrow : Gems_Strategy<"Narrow", "narrow", Gems_ForSvds> {
  let summary = "A matrix of at most 32 columns, in two passes over its rows";
  let description = [{
    The first pass sums the Gram matrix, and the last forms U. The strategy
    `inner` factorises the small square between them. A matrix that the device finds
    too ill-conditioned takes further passes by itself. The shape class must bound
    `columns`. Accepts no full job.
  }];
  let parameters = (ins
    AttrParameter<"::mlir::Attribute", "the strategy for the square">:$inner,
    Gems_Count<"4", "the fewest rows for each column">:$aspect);
}

def Gems_Subspace : Gems_Strategy<"Subspace", "subspace", Gems_ForSvds> {
  let summary = "Leading triplets by subspace iteration, with a certificate";
  let description = [{
    Makes a `gems.svd` stand for a `gems.svd_lowrank`, whose outputs and tolerance it
    then has. No rule takes it. A matrix that the device can't certify is bidiagonalised.
  }];
  let parameters = (ins Gems_ByCost:$by_cost);
  let genVerifyDecl = 0;
}

def Gems_RowScan : Gems_Strategy<"RowScan", "row_scan", Gems_ForScans> {
  let summary = "A scan of unit-stride lines, straight from memory";
  let description = [{
    A line of at most `width` · `items` elements lies in the registers of `width`
    threads. The lines must be evenly spaced. The geometry is fixed, so the
    kernel is short and has the least latency. It prefetches only dense input, in
    bursts of four times `ahead_bytes`.
  }];
  let parameters = (ins
    Gems_Count<"4", "consecutive elements of a thread">:$items,
    Gems_Count<"32", "threads that share a line">:$width,
    Gems_Count<"8", "warps in a block">:$warps,
    Gems_Count<"1", "blocks that must fit a multiprocessor's registers">:$resident,
    Gems_Count<"0", "how far ahead of a block to prefetch input">:$ahead_bytes);
}

def Gems_ColumnScan : Gems_Strategy<"ColumnScan", "column_scan", Gems_ForScans> {
  let summary = "A scan of any layout, straight from memory";
  let description = [{
    Adjacent threads take adjacent lines, an element at a time, so no pitch or
    alignment costs more than another. A line has as many threads as it takes to
    fill the device, and a block walks along its lines with a carry. With `split`,
    lines that are too few for that are cut into chunks, whose totals a first
    kernel finds. With `whole_lines` it accepts only lines that take one step, and
    needs fewer registers. With `vectors`, a thread moves its elements together
    where they are adjacent. With a `cluster`, a whole line is one step for each
    of its blocks.
  }];
  let parameters = (ins
    Gems_Count<"16", "consecutive elements of a thread in each step">:$items,
    Gems_Count<"8", "warps in a block">:$warps,
    Gems_Count<"128", "bytes of adjacent lines kept in one block">:$run_bytes,
    Gems_Count<"1", "blocks that must fit a multiprocessor's registers">:$resident,
    Gems_Count<"4", "blocks for each multiprocessor that fill the device">:$blocks,
    DefaultValuedParameter<"bool", "false">:$split,
    DefaultValuedParameter<"bool", "false">:$whole_lines,
    DefaultValuedParameter<"bool", "false">:$vectors,
    Gems_Count<"1", "blocks that share a line">:$cluster);
}

def Gems_TileScan : Gems_Strategy<"TileScan", "tile_scan", Gems_ForScans> {
  let summary = "A scan of any layout, through tiles in shared memory";
  let description = [{
    A block copies a tile of lines in the order that suits the input's strides,
    scans it, and copies it out in the order that suits the output's. It either
    walks along its lines with a carry or, with `lookback`, takes one tile and
    gets its prefix from the blocks before it. With `whole_lines` it accepts only
    lines that fit one tile, and needs fewer registers. Without that, a backward
    pass takes three kernels, which pass on one record for each tile of a line.
    With a `cluster`, a whole line is one tile for each of its blocks. With a
    `pace`, the first `resident` blocks of each multiprocessor take turns to load.

    With `chain`, a tile looks back at the one before it alone, and waits until
    that knows its own prefix. A line then needs one record and one thread, so
    tiles may be wide and short, but there must be many side by side.
  }];
  let parameters = (ins
    Gems_Count<"8", "warps in a block">:$warps,
    Gems_Count<"24576", "bytes in a tile, before padding">:$tile_bytes,
    Gems_Count<"128", "bytes of adjacent lines kept in one tile">:$run_bytes,
    Gems_Count<"1", "blocks that must fit a multiprocessor's registers">:$resident,
    DefaultValuedParameter<"bool", "false">:$lookback,
    DefaultValuedParameter<"bool", "false">:$whole_lines,
    Gems_Count<"0", "how far ahead of a block to prefetch input">:$ahead_bytes,
    Gems_Count<"1", "blocks that share a line">:$cluster,
    Gems_Count<"0", "bytes that those load in a cycle, on each multiprocessor">:$pace,
    DefaultValuedParameter<"bool", "false">:$chain);
}

def Gems_Choice : Gems_Attr<"Choice", "choice"> {
  let summary = "A strategy, the shapes that prefer it, and the rule that says so";
  let parameters = (ins
    StringRefParameter<>:$label, Gems_ShapeClass:$shapes,
    "::mlir::Attribute":$strategy);
  let assemblyFormat = "`<` $label qualified($shapes) `->` $strategy `>`";
}

def Gems_FirstOf : Gems_Attr<"FirstOf", "first_of"> {
  let summary = "The strategy of an op that chooses at each call";
  let description = [{
    The op takes the first choice whose class holds its shape and whose strategy
    accepts it. A function of several ops chooses so, since an entry for each
    combination would be too many.

    ```mlir
    #gems.first_of<
        <"rows" #gems.shape_class<unit_stride = 1> -> #gems.row_scan<>>,
        <"tiles" #gems.shape_class<> -> #gems.tile_scan<>>>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"ChoiceAttr">:$choices);
  let assemblyFormat = "`<` $choices `>`";
  let genVerifyDecl = 1;
}

#endif
