// Builds tensors, before bufferization.
#ifndef GEMS_PASSES_EMIT_TENSORS_H
#define GEMS_PASSES_EMIT_TENSORS_H

#include "passes/emit/Expr.h"

namespace gems {

/// A tensor.empty of the sizes of `like`, or with no elements along `emptied`.
Value makeEmptyLike(Value like, std::optional<int64_t> emptied = {});

} // namespace gems

#endif
