// Builds a kernel launch, and names the threads inside it.
#ifndef GEMS_PASSES_EMIT_LAUNCH_H
#define GEMS_PASSES_EMIT_LAUNCH_H

#include "dialect/Gems.h"
#include "passes/emit/Expr.h"

namespace gems {

/// On a gpu.launch: what the register allocator may assume.
constexpr llvm::StringLiteral maxThreadsName = "gems.max_threads";
constexpr llvm::StringLiteral residentBlocksName = "gems.resident_blocks";

/// On a gpu.launch: what its kernel does, as the end of that kernel's name.
constexpr llvm::StringLiteral roleName = "gems.role";
/// On a gpu.launch or gpu.launch_func whose blocks must all run at once.
constexpr llvm::StringLiteral cooperativeName = "gems.cooperative";

/// On a gpu.launch_func and its gpu.module: the kernel may start before the
/// one ahead of it has finished, and waits for that itself.
constexpr llvm::StringLiteral earlyName = "gems.early";

/// On a gpu.launch or gpu.launch_func: the blocks in each of its clusters.
constexpr llvm::StringLiteral clusterName = "gems.cluster";
constexpr int mostClusterBlocks = 8;
/// On a gpu.launch: targets for which its kernel has a text of its own, beside
/// that of its entry. On a gpu.module: all its targets, the newest first.
constexpr llvm::StringLiteral targetsName = "gems.targets";

constexpr int64_t mostBlocks = std::numeric_limits<int32_t>::max();

/// Sizes are i64.
struct LaunchShape {
  Value blocks, threads, sharedBytes;
  int maxThreads;
  int residentBlocks = 1;
  llvm::StringRef name = {};
  bool cooperative = false;
  /// The blocks in a cluster, or 0 for none.
  int clusterBlocks = 0;
  /// An architecture that has better instructions for the kernel, or 0.
  int betterArchitecture = 0;
  /// The blocks in a cluster, if the host chooses them. It must choose 1 on a
  /// device without clusters, and the kernel then uses none of their ops.
  Value chosenCluster = {};
};

/// Also requires that the device can run this shape.
void launch(const LaunchShape &shape, llvm::function_ref<void()> body);

/// The blocks for a kernel that loops over so many units of work: enough to
/// balance the load, and few enough that skipping the kernel costs little.
Value limitBlocks(Value units);

/// The indices of element `number` in row-major order.
Values splitIndex(Value number, const Values &sizes);

/// As i32.
Value threadId();
Value laneId();
Value blockId();

/// One step of a reduction.
Value join(Reduction kind, Value a, Value b);
Values joinAll(Reduction kind, Values a, const Values &b);

/// The values that another lane holds.
Values exchange(const Values &values, Value lane);

/// Reduces over the lanes whose numbers differ only in the bits of `mask`.
Values reduceLanes(Reduction kind, const Values &values, Value mask);

/// The block's shared memory, from an offset in bytes.
Value getShared(Value offset);

} // namespace gems

#endif
