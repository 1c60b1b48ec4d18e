include "mlir/Pass/PassBase.td"

class Gems_Pass<string name, string op = "::mlir::func::FuncOp"> : Pass<name, op> {
  let dependentDialects = ["::gems::GemsDialect"];
}

def CheckInput : Gems_Pass<"gems-check-input", "::mlir::ModuleOp"> {
  let summary = "Report the ops and types that gems does not compile";
}

def Prepare : Gems_Pass<"gems-prepare"> {
  let summary = "Bring linalg and tensor ops to one form, and fuse elementwise ones";
  let description = [{
    Also records which arguments stand for results, and lets each op drop the
    results that nothing uses.
  }];
}

def Classify : Gems_Pass<"gems-classify"> {
  let summary = "Record what the types say of each public op's shape";
  let description = [{
    Narrows the op's `shape_class`, which a user may also set, by the features
    that follow from static sizes.
  }];
}

def Offer : Gems_Pass<"gems-offer", "::mlir::ModuleOp"> {
  let summary = "Offer a lone op of an exact shape to the runtime's call for that op";
}

def SelectStrategy : Gems_Pass<"gems-select-strategy", "::mlir::ModuleOp"> {
  let summary = "Turn each function into entries, one for each strategy it needs";
  let description = [{
    Goes through the rules of a tuning table in order. Each rule that may apply
    gives a copy of the function with the rule's class and strategy, until one
    serves every shape that is left. A strategy already on the op wins, and is
    an error if it cannot hold the op's class. A function of several such ops gets
    an entry for each target, in which each op has all its rules as a `first_of`.
  }];
  let options = [
    Option<"table", "table", "std::string", "",
           "A file of rules to use in place of the built-in table">
  ];
}

def BindArrays : Gems_Pass<"gems-bind-arrays"> {
  let summary = "Turn a bufferized function's results into arguments, and slices into views";
}

def Guard : Gems_Pass<"gems-guard"> {
  let summary = "Require the target, each op's shape class, and operand sizes that agree";
}

def Tile : Gems_Pass<"gems-tile"> {
  let summary = "Tile away the independent dimensions that an op's strategies lack";
  let description = [{
    Dimensions whose strides merge make one tile. Over others the host loops.
  }];
}

def MakeTall : Gems_Pass<"gems-make-tall"> {
  let summary = "Give each SVD a batch dimension, and transpose wide matrices";
}

def SplitFull : Gems_Pass<"gems-split-full"> {
  let summary = "Split a full SVD of few columns into a thin one and its completion";
}

def Stage : Gems_Pass<"gems-stage"> {
  let summary = "Split an op whose strategy takes several kernels into its stages";
}

def ExpandStages : Gems_Pass<"gems-expand-stages"> {
  let summary = "Rewrite the composite stages as parallel loops and matrix products";
}

def ShareProducts : Gems_Pass<"gems-share-products"> {
  let summary = "Give the like matrix products of an op's stages one routine";
}

def SplitBatch : Gems_Pass<"gems-split-batch"> {
  let summary = "Put an SVD of one kernel into a loop over its matrices";
}

def FuseSvd : Gems_Pass<"gems-fuse-svd"> {
  let summary = "Move the linalg ops around an SVD in registers into its kernel";
}

def Decompose : Gems_Pass<"gems-decompose"> {
  let summary = "Rewrite the public ops as algorithm ops";
}

def FuseScan : Gems_Pass<"gems-fuse-scan"> {
  let summary = "Move the elementwise producers and consumers of a scan into it";
}

def ExpandFactorizations : Gems_Pass<"gems-expand-factorizations"> {
  let summary = "Rewrite the SVD's algorithm ops as the steps of Jacobi's method";
}

def Distribute : Gems_Pass<"gems-distribute"> {
  let summary = "Give the work to threads, and plan shared memory and workspace";
  let description = [{
    Each `gems.each_matrix`, `gems.scan`, `gems.cast` and linalg op becomes a
    `gpu.launch`, after host code that derives its geometry from the actual sizes.
  }];
}

def PlanMemory : Gems_Pass<"gems-plan-memory"> {
  let summary = "Place the arrays between kernels in the workspace";
}

def ExpandProducts : Gems_Pass<"gems-expand-products"> {
  let summary = "Rewrite a warp's product of tiles as tensor-core instructions";
  let description = [{
    Each `gems.tile_mma` becomes reads of shared memory and `gems.mma`, with its
    tile copies in parts between them. Loads and stores of fragments become each
    lane's accesses.
  }];
}

def LowerTileCopies : Gems_Pass<"gems-lower-tile-copies"> {
  let summary = "Give each thread its share of every tile copy";
  let description = [{
    Adds the host code that works out the shares, before the launch.
  }];
}

def LowerCooperative : Gems_Pass<"gems-lower-cooperative"> {
  let summary = "Lower what threads do together to shuffles, barriers and atomics";
}

def ExpandFormulas : Gems_Pass<"gems-expand-formulas"> {
  let summary = "Write out one thread's rotations and inner products";
}

def Outline : Gems_Pass<"gems-outline", "::mlir::ModuleOp"> {
  let summary = "Move each launch's body into a GPU module of its own";
}
