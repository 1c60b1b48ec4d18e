// The runtime calls functions of a fixed name and signature for each public op.
// The catalogue gets them here, and so does a lone op of an exact shape.
#include "passes/Interfaces.h"
#include "passes/Passes.h"

namespace gems {
#define GEN_PASS_DEF_OFFER
#include "gems/Passes.h.inc"
} // namespace gems

using namespace mlir;
using namespace gems;

/// On a function whose op is offered whatever its class, in its own place.
constexpr StringLiteral offerOnlyName = "gems.offer_only";

static void offer(func::FuncOp function, SymbolTable &symbols) {
  auto ops = function.getOps<DestinationStyleOpInterface>();
  if (!llvm::hasSingleElement(ops) || function->hasAttr(entryName) ||
      function->hasAttr(overloadName))
    return;
  auto op = dyn_cast<TunedOp>(**ops.begin());
  const bool replaces = function->hasAttr(offerOnlyName);
  if (!op || !(replaces || op.hasExactShape()))
    return;
  const Emitter emitter(op);
  func::FuncOp offered = op.buildEntry();
  if (!offered)
    return;
  if (const Attribute target = function->getAttr(targetName))
    offered->setAttr(targetName, target);
  const Block::iterator place = std::next(function->getIterator());
  if (replaces) {
    offered.setName(function.getName());
    symbols.erase(function);
  } else {
    offered.setName((function.getName() + "_as_" + offered.getName()).str());
  }
  symbols.insert(offered, place);
}

namespace {
struct Offer : gems::impl::OfferBase<Offer> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (const func::FuncOp function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      offer(function, symbols);
  }
};
} // namespace
