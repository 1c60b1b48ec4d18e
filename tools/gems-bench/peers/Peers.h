// The interface of libgems-bench-peers.so. gems-bench opens it only when it
// times the peers, so it starts quickly, and at all, without NVIDIA's
// libraries.
#ifndef GEMS_TOOLS_GEMS_BENCH_PEERS_PEERS_H
#define GEMS_TOOLS_GEMS_BENCH_PEERS_PEERS_H

#include "gems/module.h"

#include <functional>
#include <string>
#include <vector>

namespace gems::bench {

/// Dense column-major matrices with m >= n, as cuSOLVER likes them best.
struct SvdProblem {
  gems_dtype dtype;
  int64_t batch, m, n;
  bool vectors, full;
  void *stream;
};

struct SvdBuffers {
  void *a; ///< May be overwritten.
  void *u, *s, *v;
};

/// Setting a peer up and running it both throw when it fails.
struct SvdPeer {
  std::string name;
  /// How many of the matrices one run takes; its time is scaled to all.
  int64_t batch;
  /// U is m by uColumns. The right factor is n by n.
  int64_t uColumns;
  bool givesVh;
  std::function<std::function<void()>(const SvdBuffers &)> setUp;
};

/// The inclusive product along each dense row, into the promoted type.
struct ScanProblem {
  gems_dtype dtype;
  int64_t rows, length;
  const void *in;
  void *out;
  void *stream;
};

struct ScanPeer {
  std::string name;
  std::function<std::function<void()>()> setUp;
};

/// The names of each op's peers.
inline const std::vector<std::string> svdPeerNames = {"gesvdjBatched", "gesvda",
                                                      "gesvdj", "gesvdp",
                                                      "gesvd"},
                                      scanPeerNames = {"DeviceScan",
                                                       "ScanByKey"};

struct Peers {
  /// Each lists the peers that apply.
  std::vector<SvdPeer> (*svd)(const SvdProblem &);
  std::vector<ScanPeer> (*scan)(const ScanProblem &);
  /// For the checks: a `support::Reduction` of an m by n matrix in host memory.
  /// Throws if it fails.
  std::vector<double> (*bidiagonalize)(gems_dtype, int64_t m, int64_t n,
                                       const void *a);
};

inline constexpr char peersSymbol[] = "gemsBenchPeers";

} // namespace gems::bench

#endif // GEMS_TOOLS_GEMS_BENCH_PEERS_PEERS_H
