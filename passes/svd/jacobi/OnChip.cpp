#include "passes/svd/jacobi/OnChip.h"

#include "dialect/Elements.h"
#include "passes/dense/Loops.h"
#include "passes/emit/Control.h"
#include "passes/emit/Launch.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using linalg::LinalgOp;

namespace gems {

/// A thread on its own writes out an op with up to this many results, and
/// keeps an array of up to as many elements in registers.
constexpr int64_t mostUnrolled = 32;

static Value getArray(Value slice) {
  auto turned = slice.getDefiningOp<memref::TransposeOp>();
  return turned ? turned.getIn() : slice;
}

bool OnChip::holds(Value slice) {
  return isa_and_present<memref::AllocaOp>(getArray(slice).getDefiningOp());
}

bool OnChip::isUnread(Value slice) {
  return holds(slice) && getArray(slice).hasOneUse();
}

/// Half types lie in f32, as the SVD leaves them, and are rounded when read.
static Value convertIfHalf(Value element, Type type) {
  return isa<FloatType>(type) ? convert(element, type) : element;
}

OnChip::OnChip(EachMatrixOp loop, Views getView, PanelStrides svdStrides,
               Value teamMatrices, int teams, Arena &shared)
    : teamMatrices(teamMatrices) {
  const bool isAlone =
      cast<RegisterJacobiAttr>(loop.getStrategy()).getScope() == Scope::Thread;
  for (const Value slice : loop.getBody()->getArguments())
    globals[slice] = getView(slice);
  for (memref::AllocaOp op : loop.getOps<memref::AllocaOp>()) {
    const MemRefType type = op.getType();
    const auto users = op->getUsers();
    Array &array = arrays[op];
    array.element = getComputeType(getStorageType(type.getElementType()));
    array.isTurned = llvm::any_of(users, llvm::IsaPred<memref::TransposeOp>);
    // An odd stride spreads the matrices over the banks.
    array.strides =
        llvm::all_of(users, llvm::IsaPred<LinalgOp, memref::CopyOp>)
            ? PanelStrides{i32(type.getRank() ? type.getDimSize(0) : 1),
                           i32(type.getNumElements() | 1)}
            : svdStrides;
    const bool isPrivate = isAlone && type.getNumElements() <= mostUnrolled &&
                           llvm::all_of(users, llvm::IsaPred<LinalgOp>);
    if (!isPrivate && !isUnread(op))
      array.offset = shared.reserve(toI64(array.strides.matrix * teamMatrices) *
                                    (teams * getByteSize(array.element)));
  }
}

void OnChip::setPlace(const MatrixPlace &where) {
  place = where;
  for (auto &[slice, array] : arrays) {
    if (!array.offset) {
      array.data = make<LLVM::AllocaOp>(
          LLVM::LLVMPointerType::get(slice.getContext()), intType(8),
          array.strides.matrix * getByteSize(array.element), vectorBytes);
      continue;
    }
    array.teamData =
        advance(getShared(array.offset), array.element,
                place.teamNumber * teamMatrices * array.strides.matrix);
    // An idle group reads a panel that exists, and discards what it gets.
    array.data = advance(array.teamData, array.element,
                         select(place.hasMatrix, place.matrixInTeam, 0) *
                             array.strides.matrix);
  }
}

Panel OnChip::getPanel(Value slice) const {
  const Array &array = arrays.find(getArray(slice))->second;
  return {array.element, array.data, array.strides.column};
}

Value OnChip::getElement(Value slice, const Values &indices) const {
  if (!holds(slice))
    return globals.at(slice).getElement(
        concat(place.firstMatrix + toI64(place.matrixInTeam), indices));
  Values both = llvm::map_to_vector(indices, toI32);
  both.resize(2, i32(0));
  const int row = arrays.find(slice)->second.isTurned;
  return getPanel(slice).getElement(both[row], both[1 - row]);
}

void OnChip::emitLoops(Operation *any) const {
  auto op = cast<LinalgOp>(any);
  auto getHeld = [&](Value slice) {
    const Type stored = getStorageType(getElementTypeOrSelf(slice));
    return holds(slice) ? getComputeType(stored) : stored;
  };
  auto read = [&](OpOperand &operand, const Values &indices) {
    const Value slice = operand.get();
    return convertIfHalf(load(getHeld(slice), getElement(slice, indices)),
                         getElementTypeOrSelf(slice));
  };
  auto write = [&](OpOperand &operand, const Values &indices, Value element) {
    const Value slice = operand.get();
    store(convertIfHalf(element, getHeld(slice)), getElement(slice, indices));
  };
  const Values sizes = llvm::map_to_vector(op.getStaticLoopRanges(), i64);
  const ArrayRef<int64_t> shape = op.getShape(op.getDpsInitOperand(0));
  const int64_t count = ShapedType::getNumElements(shape);
  auto emitResult = [&](Value number) {
    emitPoint(op, sizes, splitIndex(number, llvm::map_to_vector(shape, i32)),
              {read, write});
  };
  const Group &group = place.group;
  group.synchronize();
  ifThen(place.hasMatrix, [&] {
    if (group.scope != Scope::Thread || count > mostUnrolled)
      return forEach({group.index, count, group.size}, emitResult);
    for (const int64_t number : llvm::seq(count))
      emitResult(i32(number));
  });
}

void OnChip::emit(Operation *op) const {
  auto copy = dyn_cast<memref::CopyOp>(op);
  if (!copy)
    return emitLoops(op);
  const Array &array = arrays.find(copy.getSource())->second;
  place.team.synchronize();
  const View &target = globals.at(copy.getTarget());
  place
      .getCopy(array.isTurned ? target.permute({0, 2, 1}) : target,
               array.element, array.strides)
      .write(array.teamData, place.getTile(target));
}

} // namespace gems
