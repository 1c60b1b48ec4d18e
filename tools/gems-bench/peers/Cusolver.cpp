// cuSOLVER's five SVD routines, each with its default settings, and its
// bidiagonal reduction.

#include "Toolkit.h"

#include <cusolverDn.h>

#include <algorithm>

namespace gems::bench {
namespace {

using Run = std::function<void()>;

void check(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS)
    return;
  cudaGetLastError();
  throw std::runtime_error("cuSOLVER status " + std::to_string(status));
}

template <typename T>
struct Routines;

#define GEMS_ROUTINES(T, RealType, letter, typeCode, realCode)                 \
  template <>                                                                  \
  struct Routines<T> {                                                         \
    using Real = RealType;                                                     \
    static constexpr cudaDataType type = typeCode, realType = realCode;        \
    static constexpr auto jacobi = cusolverDn##letter##gesvdj;                 \
    static constexpr auto jacobiSize = cusolverDn##letter##gesvdj_bufferSize;  \
    static constexpr auto batched = cusolverDn##letter##gesvdjBatched;         \
    static constexpr auto batchedSize =                                        \
        cusolverDn##letter##gesvdjBatched_bufferSize;                          \
    static constexpr auto gram = cusolverDn##letter##gesvdaStridedBatched;     \
    static constexpr auto gramSize =                                           \
        cusolverDn##letter##gesvdaStridedBatched_bufferSize;                   \
  }
GEMS_ROUTINES(float, float, S, CUDA_R_32F, CUDA_R_32F);
GEMS_ROUTINES(double, double, D, CUDA_R_64F, CUDA_R_64F);
GEMS_ROUTINES(cuComplex, float, C, CUDA_C_32F, CUDA_R_32F);
GEMS_ROUTINES(cuDoubleComplex, double, Z, CUDA_C_64F, CUDA_R_64F);

cusolverDnHandle_t sharedHandle(void *stream) {
  static cusolverDnHandle_t handle = [] {
    cusolverDnHandle_t made = nullptr;
    check(cusolverDnCreate(&made));
    return made;
  }();
  check(cusolverDnSetStream(handle, static_cast<cudaStream_t>(stream)));
  return handle;
}

/// The arguments of one call. Each routine returns a closure with a copy.
template <typename T>
struct Call {
  using R = Routines<T>;

  Call(const SvdProblem &problem, int64_t batch, const SvdBuffers &buffers)
      : handle(sharedHandle(problem.stream)), batch(batch), m(problem.m),
        n(problem.n), economy(!problem.full),
        job(problem.vectors ? CUSOLVER_EIG_MODE_VECTOR
                            : CUSOLVER_EIG_MODE_NOVECTOR),
        a(static_cast<T *>(buffers.a)), u(static_cast<T *>(buffers.u)),
        v(static_cast<T *>(buffers.v)),
        s(static_cast<typename R::Real *>(buffers.s)),
        info(std::static_pointer_cast<int>(allocate(batch * sizeof(int)))) {}

  static std::shared_ptr<T> workspace(int elements) {
    if (elements < 0)
      throw std::runtime_error("the workspace's size overflows");
    return std::static_pointer_cast<T>(allocate(elements * sizeof(T)));
  }
  static auto jacobiSettings() {
    gesvdjInfo_t made = nullptr;
    check(cusolverDnCreateGesvdjInfo(&made));
    return std::shared_ptr<gesvdjInfo>(made, cusolverDnDestroyGesvdjInfo);
  }
  static auto genericSettings() {
    cusolverDnParams_t made = nullptr;
    check(cusolverDnCreateParams(&made));
    return std::shared_ptr<cusolverDnParams>(made, cusolverDnDestroyParams);
  }

  Run gesvdjBatched() const {
    auto settings = jacobiSettings();
    int size = 0;
    check(R::batchedSize(handle, job, m, n, a, m, s, u, m, v, n, &size,
                         settings.get(), batch));
    return [*this, settings, size, work = workspace(size)] {
      check(R::batched(handle, job, m, n, a, m, s, u, m, v, n, work.get(), size,
                       info.get(), settings.get(), batch));
    };
  }

  Run gesvdj() const {
    auto settings = jacobiSettings();
    int size = 0;
    check(R::jacobiSize(handle, job, economy, m, n, a, m, s, u, m, v, n, &size,
                        settings.get()));
    return [*this, settings, size, work = workspace(size)] {
      check(R::jacobi(handle, job, economy, m, n, a, m, s, u, m, v, n,
                      work.get(), size, info.get(), settings.get()));
    };
  }

  Run gesvda() const {
    int64_t tall = int64_t(m) * n, square = int64_t(n) * n;
    int size = 0;
    check(R::gramSize(handle, job, n, m, n, a, m, tall, s, n, u, m, tall, v, n,
                      square, &size, batch));
    return [*this, tall, square, size, work = workspace(size)] {
      // As PyTorch calls it: with no residual norms, which would cost time.
      check(R::gram(handle, job, n, m, n, a, m, tall, s, n, u, m, tall, v, n,
                    square, work.get(), size, info.get(), nullptr, batch));
    };
  }

  Run gesvdp() const {
    auto settings = genericSettings();
    size_t size = 0, hostSize = 0;
    check(cusolverDnXgesvdp_bufferSize(
        handle, settings.get(), job, economy, m, n, R::type, a, m, R::realType,
        s, R::type, u, m, R::type, v, n, R::type, &size, &hostSize));
    return [*this, settings, size, work = allocate(size),
            host = std::vector<char>(hostSize), perturbation = 0.0]() mutable {
      check(cusolverDnXgesvdp(
          handle, settings.get(), job, economy, m, n, R::type, a, m,
          R::realType, s, R::type, u, m, R::type, v, n, R::type, work.get(),
          size, host.data(), host.size(), info.get(), &perturbation));
    };
  }

  Run gesvd() const {
    auto settings = genericSettings();
    signed char part = job == CUSOLVER_EIG_MODE_NOVECTOR ? 'N'
                       : economy                         ? 'S'
                                                         : 'A';
    size_t size = 0, hostSize = 0;
    check(cusolverDnXgesvd_bufferSize(
        handle, settings.get(), part, part, m, n, R::type, a, m, R::realType, s,
        R::type, u, m, R::type, v, n, R::type, &size, &hostSize));
    return [*this, settings, part, size, work = allocate(size),
            host = std::vector<char>(hostSize)]() mutable {
      check(cusolverDnXgesvd(handle, settings.get(), part, part, m, n, R::type,
                             a, m, R::realType, s, R::type, u, m, R::type, v, n,
                             R::type, work.get(), size, host.data(),
                             host.size(), info.get()));
    };
  }

  cusolverDnHandle_t handle;
  int batch, m, n, economy;
  cusolverEigMode_t job;
  T *a, *u, *v;
  typename R::Real *s;
  std::shared_ptr<int> info;
};

template <typename T>
std::vector<SvdPeer> peersOf(const SvdProblem &problem) {
  int64_t m = problem.m, n = problem.n;
  std::vector<SvdPeer> peers;
  auto add = [&](const char *name, Run (Call<T>::*routine)() const,
                 int64_t batch, int64_t uColumns, bool givesVh = false) {
    peers.push_back(
        {name, batch, uColumns, givesVh, [=](const SvdBuffers &buffers) {
           return (Call<T>(problem, batch, buffers).*routine)();
         }});
  };
  // This many elements fill the GPU, so more matrices only add their time.
  int64_t many = std::clamp<int64_t>((1 << 24) / (m * n), 1, problem.batch);
  if (m <= 32)
    add("gesvdjBatched", &Call<T>::gesvdjBatched, many, m);
  // gesvda has no full factor, and refuses the largest batches.
  if (!problem.full || m == n)
    add("gesvda", &Call<T>::gesvda, std::min<int64_t>(many, 16384), n);
  // These take one matrix a call.
  int64_t uColumns = problem.full ? m : n;
  add("gesvdj", &Call<T>::gesvdj, 1, uColumns);
  add("gesvdp", &Call<T>::gesvdp, 1, uColumns);
  add("gesvd", &Call<T>::gesvd, 1, uColumns, true);
  return peers;
}

template <typename T, typename SizeRoutine, typename Routine>
std::vector<double> reduceWith(SizeRoutine workSize, Routine gebrd, int m,
                               int n, const void *matrix) {
  cusolverDnHandle_t handle = sharedHandle(nullptr);
  int size = 0;
  check(workSize(handle, m, n, &size));
  auto a = Call<T>::workspace(m * n), work = Call<T>::workspace(size),
       taus = Call<T>::workspace(2 * n);
  auto halves = Call<double>::workspace(2 * n);
  auto info = std::static_pointer_cast<int>(allocate(sizeof(int)));
  bench::check(
      cudaMemcpy(a.get(), matrix, sizeof(T) * m * n, cudaMemcpyHostToDevice));
  check(gebrd(handle, m, n, a.get(), m, halves.get(), halves.get() + n,
              taus.get(), taus.get() + n, work.get(), size, info.get()));
  std::vector<double> apart(2 * n - 1), band(apart.size());
  bench::check(cudaMemcpy(apart.data(), halves.get(),
                          sizeof(double) * apart.size(),
                          cudaMemcpyDeviceToHost));
  for (size_t i = 0; i < band.size(); ++i)
    band[i] = apart[i % 2 * n + i / 2];
  return band;
}

std::vector<double> bidiagonalize(gems_dtype dtype, int64_t m, int64_t n,
                                  const void *a) {
  if (m * n > INT32_MAX)
    throw std::runtime_error("the matrix is too large for cuSOLVER");
  if (dtype == GEMS_F64)
    return reduceWith<double>(cusolverDnDgebrd_bufferSize, cusolverDnDgebrd, m,
                              n, a);
  return reduceWith<cuDoubleComplex>(cusolverDnZgebrd_bufferSize,
                                     cusolverDnZgebrd, m, n, a);
}

} // namespace

std::vector<SvdPeer> cusolverPeers(const SvdProblem &problem) {
  if (problem.m * problem.n > INT32_MAX)
    return {};
  switch (problem.dtype) {
  case GEMS_F32:
    return peersOf<float>(problem);
  case GEMS_F64:
    return peersOf<double>(problem);
  case GEMS_C64:
    return peersOf<cuComplex>(problem);
  case GEMS_C128:
    return peersOf<cuDoubleComplex>(problem);
  default:
    return {};
  }
}

extern "C" const Peers gemsBenchPeers = {cusolverPeers, cubPeers,
                                         bidiagonalize};

} // namespace gems::bench
