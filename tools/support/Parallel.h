// Host loops on every core: references and inputs for GPU-sized tensors.
#ifndef GEMS_TOOLS_SUPPORT_PARALLEL_H
#define GEMS_TOOLS_SUPPORT_PARALLEL_H

#include <cstdint>
#include <functional>

namespace gems::support {

/// Calls `body(begin, end)` on the pieces of [0, count), each `grain` long but
/// for the last. `body` must not throw.
void parallelFor(int64_t count, int64_t grain,
                 const std::function<void(int64_t, int64_t)> &body);

/// A grain that is worth a thread, for items of `cost` multiplications each.
inline int64_t grainFor(int64_t cost) { return 1 + (1 << 19) / (cost + 1); }

} // namespace gems::support

#endif // GEMS_TOOLS_SUPPORT_PARALLEL_H
