// What the peers share.
#ifndef GEMS_TOOLS_GEMS_BENCH_PEERS_TOOLKIT_H
#define GEMS_TOOLS_GEMS_BENCH_PEERS_TOOLKIT_H

#include "Peers.h"

#include <cuda_runtime_api.h>

#include <memory>
#include <stdexcept>

namespace gems::bench {

inline void check(cudaError_t error) {
  if (error == cudaSuccess)
    return;
  cudaGetLastError(); // or the next peer would find it
  throw std::runtime_error(cudaGetErrorString(error));
}

inline std::shared_ptr<void> allocate(size_t bytes) {
  void *memory = nullptr;
  check(cudaMalloc(&memory, bytes + 1)); // never null
  return {memory, cudaFree};
}

std::vector<SvdPeer> cusolverPeers(const SvdProblem &problem);
std::vector<ScanPeer> cubPeers(const ScanProblem &problem);

} // namespace gems::bench

#endif // GEMS_TOOLS_GEMS_BENCH_PEERS_TOOLKIT_H
