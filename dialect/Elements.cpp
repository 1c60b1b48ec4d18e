#include "dialect/Elements.h"

using namespace mlir;

std::optional<gems_dtype> gems::getDtype(Type type) {
  const bool isComplex = isa<ComplexType>(type);
  const std::pair<bool, gems_dtype> codes[] = {
      {type.isF16(), GEMS_F16},
      {type.isBF16(), GEMS_BF16},
      {type.isF32(), GEMS_F32},
      {type.isF64(), GEMS_F64},
      {isComplex && getRealType(type).isF32(), GEMS_C64},
      {isComplex && getRealType(type).isF64(), GEMS_C128},
      {type.isSignlessInteger(1), GEMS_BOOL},
      {type.isUnsignedInteger(8), GEMS_U8},
      {type.isSignlessInteger(8), GEMS_I8},
      {type.isSignlessInteger(16), GEMS_I16},
      {type.isSignlessInteger(32), GEMS_I32},
      {type.isSignlessInteger(64), GEMS_I64}};
  for (auto [matches, code] : codes)
    if (matches)
      return code;
  return std::nullopt;
}

Type gems::getRealType(Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  return complex ? complex.getElementType() : type;
}

int gems::countParts(Type type) { return isa<ComplexType>(type) ? 2 : 1; }

Type gems::getStorageType(Type type) {
  if (!type.isInteger())
    return type;
  return IntegerType::get(type.getContext(),
                          std::max(8U, type.getIntOrFloatBitWidth()));
}

Type gems::getComputeType(Type type) {
  return type.isF16() || type.isBF16() ? Float32Type::get(type.getContext())
                                       : type;
}

int64_t gems::getByteSize(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.getNumElements() * getByteSize(vector.getElementType());
  if (isa<ComplexType>(type))
    return 2 * getByteSize(getRealType(type));
  return getStorageType(type).getIntOrFloatBitWidth() / 8;
}
