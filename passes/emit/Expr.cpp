#include "passes/emit/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gems {

static thread_local Emitter *innermost = nullptr;

Emitter::Emitter(OpBuilder builder, Location location)
    : at(builder), location(location), enclosing(innermost) {
  innermost = this;
}
Emitter::Emitter(Operation *op) : Emitter(OpBuilder(op), op->getLoc()) {}
Emitter::Emitter(Block &block)
    : Emitter(OpBuilder(here().getContext()), here()) {
  at.setInsertionPointToEnd(&block);
}
Emitter::~Emitter() { innermost = enclosing; }

OpBuilder &builder() { return innermost->at; }
Location here() { return innermost->location; }

Operation *getEntry() {
  for (Emitter *emitter = innermost; emitter; emitter = emitter->enclosing)
    for (Operation *op = emitter->at.getInsertionBlock()->getParentOp(); op;
         op = op->getParentOp())
      if (isa<func::FuncOp>(op))
        return op;
  return nullptr;
}

static bool isFloat(Type type) {
  return isa<FloatType>(getElementTypeOrSelf(type));
}

Type Operand::getType() const {
  const auto *value = std::get_if<Value>(&content);
  return value ? value->getType() : Type();
}

Value Operand::as(Type type) const {
  if (const auto *value = std::get_if<Value>(&content))
    return isa<VectorType>(type) && value->getType() != type
               ? fold<vector::BroadcastOp>(type, *value)
               : *value;
  const Type scalar = getElementTypeOrSelf(type);
  const auto *integer = std::get_if<int64_t>(&content);
  TypedAttr literal;
  if (isFloat(scalar))
    literal = FloatAttr::get(scalar, integer ? static_cast<double>(*integer)
                                             : std::get<double>(content));
  else
    literal = IntegerAttr::get(scalar, *integer);
  if (auto vector = dyn_cast<VectorType>(type))
    literal = DenseElementsAttr::get(vector, Attribute(literal));
  return make<arith::ConstantOp>(literal);
}

static Type getCommonType(std::initializer_list<Operand> operands) {
  Type common;
  for (const Operand &operand : operands)
    if (!common || isa_and_present<VectorType>(operand.getType()))
      common = operand.getType();
  return common;
}

Type intType(unsigned width) { return builder().getIntegerType(width); }
Value constant(Type type, Operand literal) { return literal.as(type); }
Value i1(bool literal) { return constant(intType(1), literal); }
Value i32(int64_t literal) { return constant(intType(32), literal); }
Value i64(int64_t literal) { return constant(intType(64), literal); }
std::optional<int64_t> getConstant(Value value) {
  return getConstantIntValue(value);
}

template <typename IntOp, typename FloatOp = IntOp>
static Value binary(Operand a, Operand b) {
  const Type type = getCommonType({a, b});
  const Value left = a.as(type), right = b.as(type);
  return isFloat(type) ? fold<FloatOp>(left, right) : fold<IntOp>(left, right);
}

static Value compare(arith::CmpIPredicate onIntegers,
                     arith::CmpFPredicate onFloats, Operand a, Operand b) {
  const Type type = getCommonType({a, b});
  const Value left = a.as(type), right = b.as(type);
  return isFloat(type) ? fold<arith::CmpFOp>(onFloats, left, right)
                       : fold<arith::CmpIOp>(onIntegers, left, right);
}

using namespace mlir::arith;

Value add(Operand a, Operand b) { return binary<AddIOp, AddFOp>(a, b); }
Value subtract(Operand a, Operand b) { return binary<SubIOp, SubFOp>(a, b); }
Value multiply(Operand a, Operand b) { return binary<MulIOp, MulFOp>(a, b); }
Value divide(Operand a, Operand b) { return binary<DivUIOp, DivFOp>(a, b); }
Value modulo(Operand a, Operand b) { return binary<RemUIOp>(a, b); }
Value bitAnd(Operand a, Operand b) { return binary<AndIOp>(a, b); }
Value bitOr(Operand a, Operand b) { return binary<OrIOp>(a, b); }
Value bitXor(Operand a, Operand b) { return binary<XOrIOp>(a, b); }
Value shiftLeft(Operand a, Operand b) { return binary<ShLIOp>(a, b); }
Value shiftRight(Operand a, Operand b) { return binary<ShRUIOp>(a, b); }
Value min(Operand a, Operand b) { return binary<MinSIOp, MinNumFOp>(a, b); }
Value max(Operand a, Operand b) { return binary<MaxSIOp, MaxNumFOp>(a, b); }

Value maximum(Operand a, Operand b) {
  return getCommonType({a, b}).isInteger(1) ? bitOr(a, b)
                                            : binary<MaxSIOp, MaximumFOp>(a, b);
}

Value less(Operand a, Operand b) {
  return compare(CmpIPredicate::slt, CmpFPredicate::OLT, a, b);
}
Value lessEqual(Operand a, Operand b) {
  return compare(CmpIPredicate::sle, CmpFPredicate::OLE, a, b);
}
Value greater(Operand a, Operand b) { return less(b, a); }
Value greaterEqual(Operand a, Operand b) { return lessEqual(b, a); }
Value eq(Operand a, Operand b) {
  return compare(CmpIPredicate::eq, CmpFPredicate::OEQ, a, b);
}
Value ne(Operand a, Operand b) {
  return compare(CmpIPredicate::ne, CmpFPredicate::UNE, a, b);
}

Value operator-(Value a) {
  return isFloat(a.getType()) ? fold<NegFOp>(a) : 0 - a;
}
Value operator~(Value a) { return a ^ -1; }

Value select(Value condition, Operand a, Operand b) {
  const Type type = getCommonType({a, b});
  const Value left = a.as(type), right = b.as(type);
  return fold<SelectOp>(condition, left, right);
}

Values select(Value condition, const Values &a, const Values &b) {
  Values chosen;
  for (auto [left, right] : llvm::zip_equal(a, b))
    chosen.push_back(select(condition, left, right));
  return chosen;
}

Value clamp(Value x, Operand low, Operand high) {
  return min(max(x, low), high);
}

Value abs(Value a) {
  return isFloat(a.getType()) ? fold<math::AbsFOp>(a) : fold<math::AbsIOp>(a);
}

Value fma(Operand a, Operand b, Operand c) {
  const Type type = getCommonType({a, b, c});
  const Value x = a.as(type), y = b.as(type), z = c.as(type);
  return fold<math::FmaOp>(x, y, z);
}

Value sqrt(Value a) { return fold<math::SqrtOp>(a); }

Value copysign(Operand magnitude, Value sign) {
  return binary<math::CopySignOp>(magnitude, sign);
}

Value convert(Value a, Type type) {
  const Type from = a.getType();
  if (from == type)
    return a;
  if (from.isIndex() || type.isIndex())
    return fold<IndexCastOp>(type, a);
  if (from.isInteger(1))
    return isFloat(type) ? fold<UIToFPOp>(type, a) : fold<ExtUIOp>(type, a);
  if (isFloat(from) != isFloat(type))
    return isFloat(type) ? fold<SIToFPOp>(type, a) : fold<FPToSIOp>(type, a);
  const bool widens =
      from.getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth();
  if (isFloat(type))
    return widens ? fold<ExtFOp>(type, a) : fold<TruncFOp>(type, a);
  return widens ? fold<ExtSIOp>(type, a) : fold<TruncIOp>(type, a);
}

Value toI32(Value a) { return convert(a, intType(32)); }
Value toI64(Value a) { return convert(a, intType(64)); }
Value bitcast(Value a, Type type) { return fold<arith::BitcastOp>(type, a); }

Value getProduct(ValueRange sizes) {
  Value product = i64(1);
  for (const Value size : sizes)
    product = product * size;
  return product;
}

Value ceilDiv(Operand a, Operand b) { return divide(add(a, b) - 1, b); }
Value roundUp(Operand a, Operand multiple) {
  return multiply(ceilDiv(a, multiple), multiple);
}

Value floorLog2(Value a) {
  return a.getType().getIntOrFloatBitWidth() - 1 -
         fold<math::CountLeadingZerosOp>(a);
}
Value floorPowerOfTwo(Value a) { return 1 << floorLog2(a); }
Value ceilPowerOfTwo(Value a) { return floorPowerOfTwo(2 * a - 1); }

Value extract(Value vector, int64_t index) {
  return fold<vector::ExtractOp>(vector, index);
}

Value makeVector(ValueRange elements) {
  const auto size = static_cast<int64_t>(elements.size());
  return fold<vector::FromElementsOp>(
      VectorType::get({size}, elements[0].getType()), elements);
}

Divider::Divider(Value by) {
  const Value wide = max(toI64(by), 1);
  const Value power = ceilPowerOfTwo(wide);
  divisor = toI32(wide);
  shift = toI32(floorLog2(power));
  multiplier = toI32(((power - wide) << 32) / wide + 1);
}

Divider select(Value condition, const Divider &a, const Divider &b) {
  Divider chosen;
  chosen.divisor = select(condition, a.divisor, b.divisor);
  chosen.multiplier = select(condition, a.multiplier, b.multiplier);
  chosen.shift = select(condition, a.shift, b.shift);
  return chosen;
}

std::pair<Value, Value> Divider::operator()(Value dividend) const {
  Value quotient;
  if (getConstant(divisor)) {
    quotient = dividend / divisor;
  } else {
    const Value high = make<MulUIExtendedOp>(dividend, multiplier).getHigh();
    quotient = (high + dividend) >> shift;
  }
  return {quotient, dividend - quotient * divisor};
}

} // namespace gems
