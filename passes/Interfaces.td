// What the generic passes ask of ops and strategies. Each family's Model.cpp
// answers. A method that builds does so at the emitter, which the pass has put
// before the op.
include "mlir/IR/OpBase.td"

class Gems_OpInterface<string name> : OpInterface<name> {
  let cppNamespace = "::gems";
}

def ClassifiedOp : Gems_OpInterface<"ClassifiedOp"> {
  let description = "An op whose shape the classes of tuning rules speak of.";
  let methods = [
    InterfaceMethod<"Builds each feature of the shape.",
                    "::gems::Features", "emitFeatures">
  ];
}

def TunedOp : Gems_OpInterface<"TunedOp"> {
  let description = "A classified op that takes its strategy from the table.";
  let methods = [
    InterfaceMethod<"The element type that a rule must list.",
                    "::mlir::Type", "getRuleType">,
    InterfaceMethod<"The independent dimensions that its strategies handle.",
                    "size_t", "getMostIndependentDims">,
    InterfaceMethod<"Whether the class is narrow enough to outdo the catalogue.",
                    "bool", "hasExactShape">,
    InterfaceMethod<"Builds a function of the name and signature that the "
                    "runtime calls for this op, with its class and strategy; "
                    "null if the runtime has no such call.",
                    "::mlir::func::FuncOp", "buildEntry">,
    InterfaceMethod<"On tensors, spares the work for results that nothing uses. "
                    "May replace the op.",
                    "void", "dropUnusedResults", (ins), "", "return;">
  ];
}

def GuardedOp : Gems_OpInterface<"GuardedOp"> {
  let description = "An op on arrays whose sizes a call may get wrong.";
  let methods = [
    InterfaceMethod<"Builds an i1 that says whether the sizes agree.",
                    "::mlir::Value", "emitSizeCheck">
  ];
}

def CompositeStage : Gems_OpInterface<"CompositeStage"> {
  let description = "A stage that is made of other stages.";
  let methods = [InterfaceMethod<"Builds them.", "void", "expand">];
}

def DecomposableOp : Gems_OpInterface<"DecomposableOp"> {
  let description = "An op that algorithm ops stand for.";
  let methods = [
    InterfaceMethod<"Builds them.", "::mlir::LogicalResult", "decompose">
  ];
}

def DistributableOp : Gems_OpInterface<"DistributableOp"> {
  let description = "An op that becomes kernels in one way, with no strategy.";
  let methods = [
    InterfaceMethod<"Builds the host code and the launches.",
                    "::mlir::LogicalResult", "distribute">
  ];
}

def CooperativeOp : Gems_OpInterface<"CooperativeOp"> {
  let description = "What threads do together, in terms of simpler such ops.";
  let methods = [
    InterfaceMethod<"Builds its results.", "::gems::Values", "lower">
  ];
}

def Strategy : AttrInterface<"Strategy"> {
  let cppNamespace = "::gems";
  let description = [{
    How threads share an op's work. It either stages the op, or distributes what
    the op decomposes into.
  }];
  let methods = [
    InterfaceMethod<"Whether a rule with this strategy is for `op`, by its name "
                    "alone: it may have no operands.",
                    "bool", "serves", (ins "::mlir::Operation *":$op)>,
    InterfaceMethod<"How much of the class it runs, on the GPUs of the target. "
                    "Reports a class that no GPU could hold.",
                    "::mlir::FailureOr<::gems::Fit>", "checkFit",
                    (ins "const Workload &":$workload, "Diagnose":$diagnose)>,
    InterfaceMethod<"Whether it takes several kernels.",
                    "bool", "isStaged", (ins), "", "return false;">,
    InterfaceMethod<"Whether an op that it is forced on gets an entry of its own "
                    "for GPUs whose f64 is slow.",
                    "bool", "hasSlowForm", (ins "::mlir::Type":$element), "",
                    "return false;">,
    InterfaceMethod<"Builds the stages of `op`, which may be tuned ops again.",
                    "::mlir::LogicalResult", "stage",
                    (ins "::mlir::Operation *":$op), "",
                    [{ return op->emitOpError("has a strategy of one kernel"); }]>,
    InterfaceMethod<"Builds the host code and the launch for `op`.",
                    "::mlir::LogicalResult", "distribute",
                    (ins "::mlir::Operation *":$op), "",
                    [{ return op->emitOpError("must be staged first"); }]>,
    // These two only narrow the search of gems-tune: checkFit has the last word.
    InterfaceMethod<"The strategies one step away, for a rule of this class.",
                    "::gems::Drafts", "getNeighbours",
                    (ins "::gems::ShapeClassAttr":$shapes), "", "return {};">,
    StaticInterfaceMethod<"Those of its kind that are worth timing on the least "
                          "shape of the workload; none if it does not serve `op`.",
                          "::gems::Drafts", "propose",
                          (ins "::mlir::Operation *":$op,
                               "const Workload &":$workload), "", "return {};">
  ];
}
