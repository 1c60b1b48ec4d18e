// The element types that gems knows.
#ifndef GEMS_DIALECT_ELEMENTS_H
#define GEMS_DIALECT_ELEMENTS_H

#include "gems/module.h"
#include "mlir/IR/BuiltinTypes.h"

namespace gems {

/// The module interface's code for `type`, if it has one.
std::optional<gems_dtype> getDtype(mlir::Type type);

/// The type of a complex number's parts; any other type itself.
mlir::Type getRealType(mlir::Type type);

/// 2 for a complex type, and else 1.
int countParts(mlir::Type type);

/// How memory holds an element: a bool as i8, and integers without a sign.
mlir::Type getStorageType(mlir::Type type);

/// f32 for the half types; any other type itself.
mlir::Type getComputeType(mlir::Type type);

/// The bytes that an element, or a vector of them, takes in memory.
int64_t getByteSize(mlir::Type type);

} // namespace gems

#endif
