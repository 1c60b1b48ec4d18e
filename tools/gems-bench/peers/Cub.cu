// CUB's scans, for the types of the benchmark.

#include "Toolkit.h"

#include <cub/device/device_scan.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

namespace gems::bench {
namespace {

template <typename In, typename Sum>
struct Widen {
  __host__ __device__ Sum operator()(In value) const { return Sum(value); }
};

struct RowOf {
  unsigned length;
  __host__ __device__ unsigned operator()(unsigned index) const {
    return index / length;
  }
};

/// `scan(workspace, bytes)` follows CUB: a null workspace asks for its size.
template <typename Scan>
ScanPeer makePeer(const char *name, Scan scan) {
  return {name, [scan]() -> std::function<void()> {
            size_t bytes = 0;
            check(scan(nullptr, bytes));
            return [scan, bytes, work = allocate(bytes)]() mutable {
              check(scan(work.get(), bytes));
            };
          }};
}

/// Multiplies in `Sum`, since a product in a half type is soon worthless.
template <typename In, typename Sum = In, typename Out = In>
std::vector<ScanPeer> peersOf(const ScanProblem &problem) {
  auto in = [from = static_cast<const In *>(problem.in)] {
    // A plain pointer lets CUB load whole vectors.
    if constexpr (std::is_same_v<In, Sum>)
      return from;
    else
      return thrust::make_transform_iterator(from, Widen<In, Sum>());
  }();
  auto *out = static_cast<Out *>(problem.out);
  auto stream = static_cast<cudaStream_t>(problem.stream);
  int count = problem.rows * problem.length;
  cuda::std::multiplies<Sum> times;
  if (problem.rows == 1)
    return {makePeer("DeviceScan", [=](void *work, size_t &bytes) {
      return cub::DeviceScan::InclusiveScan(work, bytes, in, out, times, count,
                                            stream);
    })};
  auto keys = thrust::make_transform_iterator(
      thrust::counting_iterator<unsigned>(0), RowOf{unsigned(problem.length)});
  return {makePeer("ScanByKey", [=](void *work, size_t &bytes) {
    return cub::DeviceScan::InclusiveScanByKey(work, bytes, keys, in, out,
                                               times, count,
                                               cuda::std::equal_to<>(), stream);
  })};
}

} // namespace

std::vector<ScanPeer> cubPeers(const ScanProblem &problem) {
  if (problem.rows * problem.length > INT32_MAX)
    return {};
  switch (problem.dtype) {
  case GEMS_F16:
    return peersOf<__half, float>(problem);
  case GEMS_BF16:
    return peersOf<__nv_bfloat16, float>(problem);
  case GEMS_F32:
    return peersOf<float>(problem);
  case GEMS_F64:
    return peersOf<double>(problem);
  case GEMS_BOOL:
    return peersOf<uint8_t, uint64_t, uint64_t>(problem);
  case GEMS_I32:
    return peersOf<int32_t, uint64_t, uint64_t>(problem);
  default:
    return {};
  }
}

} // namespace gems::bench
