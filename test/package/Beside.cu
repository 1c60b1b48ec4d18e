// gems beside the CUDA runtime API, cuSOLVER and CUB. docs/migrating.md quotes
// the four functions at the top.
#include <gems/gems.hpp>

#include <cub/device/device_scan.cuh>
#include <cusolverDn.h>

#include <cmath>
#include <cstdio>
#include <future>
#include <random>

void svdWithCusolver(cusolverDnHandle_t Solver, float *A, float *U, float *S,
                     float *V, int *Info, int Batch, int M, int N,
                     cudaStream_t Stream) {
  gesvdjInfo_t Params;
  cusolverDnCreateGesvdjInfo(&Params);
  cusolverDnSetStream(Solver, Stream);
  int Count;
  cusolverDnSgesvdjBatched_bufferSize(Solver, CUSOLVER_EIG_MODE_VECTOR, M, N, A,
                                      M, S, U, M, V, N, &Count, Params, Batch);
  float *Work;
  cudaMallocAsync(&Work, Count * sizeof(float), Stream);
  cusolverDnSgesvdjBatched(Solver, CUSOLVER_EIG_MODE_VECTOR, M, N, A, M, S, U,
                           M, V, N, Work, Count, Info, Params, Batch);
  cudaFreeAsync(Work, Stream);
  cusolverDnDestroyGesvdjInfo(Params);
}

void svdWithGems(const gems::Handle &Device, const float *A, float *U, float *S,
                 float *V, int *Info, int Batch, int M, int N,
                 cudaStream_t Stream) {
  auto ColumnMajor = [&](int64_t Rows, int64_t Cols) {
    return gems::Layout(GEMS_F32, {Batch, Rows, Cols}, {Rows * Cols, 1, Rows});
  };
  gems::SvdOptions Options;
  Options.RightFactor = GEMS_RIGHT_V;
  gems::svd(Device, {A, ColumnMajor(M, N)}, {U, ColumnMajor(M, M)},
            {S, {Batch, std::min(M, N)}}, {V, ColumnMajor(N, N)},
            {Info, {Batch}}, Stream, Options);
}

void cumprodWithCub(const float *X, float *Y, int Length, cudaStream_t Stream) {
  cuda::std::multiplies<> Times;
  void *Work = nullptr;
  size_t Bytes;
  cub::DeviceScan::InclusiveScan(Work, Bytes, X, Y, Times, Length, Stream);
  cudaMallocAsync(&Work, Bytes, Stream);
  cub::DeviceScan::InclusiveScan(Work, Bytes, X, Y, Times, Length, Stream);
  cudaFreeAsync(Work, Stream);
}

void cumprodWithGems(const gems::Handle &Device, const float *X, float *Y,
                     int Length, cudaStream_t Stream) {
  gems::cumprod(Device, {X, {Length}}, {Y, {Length}}, /*Dim=*/0, Stream);
}

namespace {

void expect(bool Holds, const char *What) {
  if (!Holds)
    throw std::runtime_error(std::string("expected that ") + What);
}

void check(cudaError_t Code) {
  if (Code != cudaSuccess)
    throw std::runtime_error(cudaGetErrorString(Code));
}

/// Memory from cudaMalloc.
template <typename T>
class Array {
public:
  explicit Array(const std::vector<T> &Values) : Count(Values.size()) {
    check(cudaMalloc(&Data, Count * sizeof(T)));
    check(
        cudaMemcpy(Data, Values.data(), Count * sizeof(T), cudaMemcpyDefault));
  }
  explicit Array(size_t Count) : Array(std::vector<T>(Count, -1)) {}
  Array(const Array &) = delete;
  ~Array() { cudaFree(Data); }

  operator T *() const { return Data; }
  std::vector<T> read() const {
    std::vector<T> Values(Count);
    check(
        cudaMemcpy(Values.data(), Data, Count * sizeof(T), cudaMemcpyDefault));
    return Values;
  }

private:
  T *Data = nullptr;
  size_t Count;
};

std::vector<float> draw(size_t Count, float Low, float High) {
  std::mt19937 Random(1);
  std::uniform_real_distribution<float> Uniform(Low, High);
  std::vector<float> Values(Count);
  for (float &Value : Values)
    Value = Uniform(Random);
  return Values;
}

bool areClose(const std::vector<float> &A, const std::vector<float> &B,
              float Tolerance) {
  return std::equal(A.begin(), A.end(), B.begin(), [&](float X, float Y) {
    return std::abs(X - Y) <= Tolerance;
  });
}

/// Blocking, so that it is ordered with cudaMemcpy.
std::shared_ptr<CUstream_st> makeStream() {
  cudaStream_t Stream;
  check(cudaStreamCreate(&Stream));
  return {Stream, cudaStreamDestroy};
}

void replacesCusolver(const gems::Handle &Device) {
  constexpr int Batch = 100, M = 7, N = 5;
  const std::vector<float> Input = draw(Batch * M * N, -1, 1);
  auto Stream = makeStream();
  cusolverDnHandle_t Solver;
  expect(cusolverDnCreate(&Solver) == 0, "cuSOLVER starts");
  std::vector<float> Values[2];
  for (int UseGems : {0, 1}) {
    Array<float> A(Input), U(Batch * M * M), S(Batch * N), V(Batch * N * N);
    Array<int> Info(Batch);
    if (UseGems)
      svdWithGems(Device, A, U, S, V, Info, Batch, M, N, Stream.get());
    else
      svdWithCusolver(Solver, A, U, S, V, Info, Batch, M, N, Stream.get());
    Values[UseGems] = S.read();
    std::vector<float> Left = U.read(), Right = V.read(), Back(Input.size());
    for (int B = 0; B < Batch; ++B)
      for (int I = 0; I < M; ++I)
        for (int J = 0; J < N; ++J)
          for (int K = 0; K < N; ++K)
            Back[(B * N + J) * M + I] += Left[(B * M + K) * M + I] *
                                         Values[UseGems][B * N + K] *
                                         Right[(B * N + K) * N + J];
    expect(areClose(Back, Input, 1e-5F), "the factors give the matrices");
    expect(Info.read() == std::vector<int>(Batch), "all matrices converge");
  }
  cusolverDnDestroy(Solver);
  expect(areClose(Values[0], Values[1], 1e-5F), "S is cuSOLVER's");
}

void replacesCub(const gems::Handle &Device) {
  constexpr int Length = 100000;
  Array<float> X(draw(Length, 0.999F, 1.001F)), Theirs(Length), Ours(Length);
  auto Stream = makeStream();
  cumprodWithCub(X, Theirs, Length, Stream.get());
  cumprodWithGems(Device, X, Ours, Length, Stream.get());
  expect(areClose(Theirs.read(), Ours.read(), 1e-3F), "the products are CUB's");
}

void refusesHostMemoryUnlessPinned(const gems::Handle &Device) {
  float Pageable[] = {2, 3, 4}, *Pinned;
  std::string Message;
  try {
    cumprodWithGems(Device, Pageable, Pageable, 3, nullptr);
  } catch (const gems::Error &Cause) {
    Message = Cause.what();
  }
  expect(Message.find("host pointer") != std::string::npos, "it is refused");
  check(cudaMallocHost(&Pinned, sizeof Pageable));
  std::copy_n(Pageable, 3, Pinned);
  cumprodWithGems(Device, Pinned, Pinned, 3, cudaStreamPerThread);
  check(cudaStreamSynchronize(cudaStreamPerThread));
  expect(Pinned[2] == 24, "pinned memory is scanned");
  check(cudaFreeHost(Pinned));
}

/// The length needs a workspace.
constexpr int Long = 1 << 20;

std::vector<float> scanOnNewStream(const gems::Handle &Device) {
  Array<float> X(draw(Long, 0.999F, 1.001F)), Y(Long);
  auto Stream = makeStream();
  for (int Round = 0; Round < 20; ++Round)
    cumprodWithGems(Device, X, Y, Long, Stream.get());
  return Y.read();
}

void servesThreadsAndHandles(const gems::Handle &Shared) {
  std::vector<std::future<std::vector<float>>> Results;
  for (int I = 0; I < 8; ++I)
    Results.push_back(std::async(std::launch::async, [&Shared, I] {
      return scanOnNewStream(I % 2 ? Shared : gems::Handle());
    }));
  const std::vector<float> Alone = scanOnNewStream(Shared);
  for (auto &Result : Results)
    expect(Result.get() == Alone, "every thread gets the same bits");
}

void capturesAFirstCall(const gems::Handle &Shared) {
  gems::Handle Fresh;
  Array<float> X(draw(Long, 0.999F, 1.001F)), Y(Long);
  auto Stream = makeStream();
  cudaGraph_t Graph;
  cudaGraphExec_t Runnable;
  check(cudaStreamBeginCapture(Stream.get(), cudaStreamCaptureModeGlobal));
  cumprodWithGems(Fresh, X, Y, Long, Stream.get());
  check(cudaStreamEndCapture(Stream.get(), &Graph));
  check(cudaGraphInstantiate(&Runnable, Graph));
  for (int Round = 0; Round < 2; ++Round)
    check(cudaGraphLaunch(Runnable, Stream.get()));
  expect(Y.read() == scanOnNewStream(Shared), "the graph gives the same bits");
  check(cudaGraphExecDestroy(Runnable));
  check(cudaGraphDestroy(Graph));
}

/// Ends the life of `Old`, which has kernels and a pool by now.
void outlivesAReset(gems::Handle &Old) {
  const std::vector<float> Before = scanOnNewStream(Old);
  check(cudaDeviceReset());
  gems::Handle New;
  expect(scanOnNewStream(New) == Before, "a new handle works after a reset");
  std::string Message;
  try {
    scanOnNewStream(Old);
  } catch (const gems::Error &Cause) {
    Message = Cause.what();
  }
  expect(Message.find("cudaDeviceReset") != std::string::npos,
         "the old handle is refused");
  Old = New;
  expect(scanOnNewStream(New) == Before, "destroying the old one is harmless");
}

} // namespace

int main() try {
  // Before any call of the CUDA runtime, which must find the same context.
  gems::Handle Device;
  replacesCusolver(Device);
  replacesCub(Device);
  refusesHostMemoryUnlessPinned(Device);
  servesThreadsAndHandles(Device);
  capturesAFirstCall(Device);
  outlivesAReset(Device);
  check(cudaDeviceSynchronize());
  std::puts("passed");
} catch (const gems::Error &Cause) {
  std::fprintf(stderr, "%s\n", Cause.what());
  return Cause.status() == GEMS_NO_DEVICE ? 77 : 1;
} catch (const std::exception &Cause) {
  std::fprintf(stderr, "%s\n", Cause.what());
  return 1;
}
