#include "lowering/Interface.h"

#include "dialect/Elements.h"
#include "lowering/Lowering.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gems;

static int64_t getRank(Value argument) {
  auto array = dyn_cast<MemRefType>(argument.getType());
  return array ? array.getRank() : GEMS_SCALAR_RANK;
}

SmallVector<Attribute> gems::getKernels(func::FuncOp entry) {
  SetVector<Attribute> kernels;
  entry.walk(
      [&](gpu::LaunchFuncOp op) { kernels.insert(op.getKernelModuleName()); });
  return {kernels.begin(), kernels.end()};
}

/// The kernels that an address or a scalar may decide whether to launch.
static DenseSet<Attribute> getUnforeseeable(func::FuncOp entry) {
  SetVector<Value> unknown;
  for (const Value argument : entry.getArguments())
    if (!isa<MemRefType>(argument.getType()))
      unknown.insert(argument);
  entry.walk([&](Operation *op) {
    if (isa<AddressOp, WorkspaceOp>(op))
      unknown.insert(op->getResult(0));
  });
  DenseSet<Attribute> kernels;
  auto add = [&](gpu::LaunchFuncOp decided) {
    kernels.insert(decided.getKernelModuleName());
  };
  for (size_t next = 0; next < unknown.size(); ++next)
    for (Operation *user : unknown[next].getUsers()) {
      unknown.insert_range(user->getResults());
      if (auto invoke = dyn_cast<InvokeOp>(user)) {
        for (auto [parameter, argument] : llvm::zip_equal(
                 invoke.getCallee()->getArguments(), invoke.getArguments()))
          if (argument == unknown[next])
            unknown.insert(parameter);
        continue;
      }
      auto launch = dyn_cast<gpu::LaunchFuncOp>(user);
      if (launch && launch.getGridSizeX() != unknown[next])
        continue;
      if (auto choice = user->getParentOfType<FirstFitOp>();
          choice && isa<RequireOp>(user))
        // A region that is turned down may leave those around it none either.
        for (; choice; choice = choice->getParentOfType<FirstFitOp>())
          user = choice;
      user->walk(add);
      user->walk([&](InvokeOp invoke) { invoke.getCallee()->walk(add); });
    }
  return kernels;
}

FailureOr<DictionaryAttr> gems::getInterface(func::FuncOp entry) {
  if (entry.getNumResults() > 0 || !entry.getBody().hasOneBlock())
    return entry.emitOpError(
        "must be one block that returns only its output arguments");
  auto marks = entry->getAttrOfType<DictionaryAttr>(entryName);
  if (!marks || !marks.getAs<StringAttr>("name") ||
      !marks.getAs<StringAttr>("description") ||
      !marks.getAs<IntegerAttr>("priority"))
    return entry.emitOpError("needs a name, a description and a priority in ")
           << entryName;
  SmallVector<int32_t> parameters;
  SmallVector<int64_t> sizes;
  for (const BlockArgument argument : entry.getArguments()) {
    const Type type = argument.getType();
    const std::optional<gems_dtype> dtype =
        getDtype(getElementTypeOrSelf(type));
    if (!dtype || !(isa<MemRefType>(type) || type.isSignlessIntOrFloat()))
      return entry.emitOpError("cannot take an argument of type ") << type;
    parameters.append(
        {*dtype, static_cast<int32_t>(getRank(argument)),
         llvm::any_of(argument.getUsers(), llvm::IsaPred<ResultOp>)
             ? GEMS_RESULT
             : entry.getArgAttr(argument.getArgNumber(), writtenName) !=
                   nullptr});
    if (auto array = dyn_cast<MemRefType>(type))
      for (const int64_t size : array.getShape())
        sizes.push_back(ShapedType::isStatic(size) ? size : -1);
  }
  const SmallVector<Attribute> kernels = getKernels(entry);
  const DenseSet<Attribute> unforeseeable = getUnforeseeable(entry);
  const SmallVector<int8_t> foreseeable =
      llvm::map_to_vector(kernels, [&](Attribute kernel) -> int8_t {
        return !unforeseeable.contains(kernel);
      });
  Builder b(entry);
  return b.getDictionaryAttr(
      {b.getNamedAttr("label", entry.getNameAttr()),
       b.getNamedAttr("parameters", b.getDenseI32ArrayAttr(parameters)),
       b.getNamedAttr("sizes", b.getDenseI64ArrayAttr(sizes)),
       b.getNamedAttr("kernels", b.getArrayAttr(kernels)),
       b.getNamedAttr("foreseeable", b.getDenseI8ArrayAttr(foreseeable))});
}
