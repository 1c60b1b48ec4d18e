// What only a real GPU can show: huge tensors, graphs, competing streams,
// clusters and green contexts.

#include "CumprodHarness.h"
#include "SvdHarness.h"
#include "support/Driver.h"

#include <thread>

#include <sys/utsname.h>
#include <zstd.h>

namespace gems::test {
namespace {

class Gpu : public testing::Test {
protected:
  void SetUp() override {
    if (!onGpu())
      GTEST_SKIP() << "needs a GPU";
    queue = cu::createStream();
  }

  void *stream() const { return queue.get(); }

  static bool hasFree(size_t gigabytes) {
    size_t free = 0, total = 0;
    cu::memGetInfo(&free, &total);
    return free >> 30 >= gigabytes;
  }

  /// Capturing fails if `enqueue` allocates, waits or uses another stream.
  std::shared_ptr<void> capture(const std::function<void()> &enqueue) const {
    void *graph = nullptr, *executable = nullptr;
    cu::streamBeginCapture(stream(), cu::captureModeGlobal);
    EXPECT_NO_THROW(enqueue());
    cu::streamEndCapture(stream(), &graph);
    cu::graphInstantiate(&executable, graph, 0);
    cu::graphDestroy(graph);
    return {executable, cu::graphExecDestroy};
  }

  void replay(const std::shared_ptr<void> &graph) const {
    cu::graphLaunch(graph.get(), stream());
    cu::streamSynchronize(stream());
  }

private:
  std::shared_ptr<void> queue;
};

// The input is ones but for a few odd numbers, so that a product is known
// anywhere without a copy on the host.
TEST_F(Gpu, CumprodOfMoreThan2To32Elements) {
  if (!hasFree(10))
    GTEST_SKIP() << "needs 10 GB of free memory";
  constexpr int64_t edge = int64_t(1) << 32, window = 1 << 18;
  for (const Shape &sizes : {Shape{1, edge + 300001, 1},
                             {edge / 5 + 60001, 5, 1},
                             {65543, 65537, 1},
                             {1, 65543, 65537},
                             {1, edge / 16 + 20001, 16}}) {
    CumprodCall call(device(), dense(GEMS_U8, sizes, {1}, GEMS_U8));
    SCOPED_TRACE(concat(call.plan.label(), " on ", str(call.operands.in)));
    int64_t count = elementCount(sizes), length = sizes[1], inner = sizes[2];
    auto *in = static_cast<uint8_t *>(call.in.data());
    cu::memsetAsync(in, 1, count, stream());
    cu::memsetAsync(call.out.data(), 0, count, stream());
    const std::pair<int64_t, uint8_t> factors[] = {{2, 3},
                                                   {edge / 2 + 1, 5},
                                                   {edge - 2, 7},
                                                   {edge + 9, 11},
                                                   {count - 3, 13}};
    for (auto [at, factor] : factors)
      cu::memsetAsync(in + at, factor, 1, stream());
    call.execute(stream());
    cu::streamSynchronize(stream());

    std::vector<uint8_t> found(window);
    for (int64_t first : {int64_t(0), edge / 2 - window / 2, edge - window / 2,
                          count - window}) {
      check(gems_copy_to_host(device().get(), found.data(),
                              static_cast<uint8_t *>(call.out.data()) + first,
                              window));
      for (int64_t i = first; i < first + window; ++i) {
        uint8_t expected = 1;
        for (auto [at, factor] : factors)
          if (at <= i && (i - at) % inner == 0 &&
              at / (length * inner) == i / (length * inner))
            expected *= factor;
        ASSERT_EQ(found[i - first], expected) << "at element " << i;
      }
    }
  }
}

TEST_F(Gpu, SvdOfMatrices2To32ElementsApart) {
  if (!hasFree(10))
    GTEST_SKIP() << "needs 10 GB of free memory";
  constexpr int64_t apart = (int64_t(1) << 32) + 4096;
  for (const Shape &shape : typicalShapes) {
    Array a = drawNormal(GEMS_F16, {2, shape[0], shape[1]}).a;
    SvdOperands operands(a.placement(), Job::Thin);
    operands.a.strides[0] = apart;
    SvdCall call(device(), operands);
    for (int64_t i = 0, elements = a.count() / 2; i < 2; ++i)
      check(gems_copy_to_device(
          device().get(), static_cast<uint16_t *>(call.a.data()) + i * apart,
          a.address(i * elements), 2 * elements));
    call.execute();
    expectAccurate(
        {{a, call.u.download(), call.s.download(), call.v.download()},
         call.info.download(),
         call.plan.label()});
  }
}

// A is many copies of one block of rows. Its values are then the block's times
// the root of their number, and each block of U is the block's U over that.
TEST_F(Gpu, ThinSvdOfMoreThan2To31Elements) {
  if (!hasFree(40))
    GTEST_SKIP() << "needs 40 GB of free memory";
  constexpr int64_t rows = 4100, columns = 32, root = 128, copies = root * root;
  constexpr int64_t bytes = rows * columns * sizeof(float);
  SvdCall call(
      device(),
      {Placement::rowMajor(GEMS_F32, {1, copies * rows, columns}), Job::Thin});
  Array block = drawNormal(GEMS_F32, {1, rows, columns}).a;
  for (int64_t copy = 0; copy < copies; ++copy)
    check(gems_copy_to_device(device().get(),
                              static_cast<char *>(call.a.data()) + copy * bytes,
                              block.address(0), bytes));
  call.execute(stream());
  cu::streamSynchronize(stream());
  Array s = call.s.download(), u(GEMS_F32, {1, rows, columns});
  for (int64_t i = 0; i < s.count(); ++i)
    s.set(i, s.get(i).real() / root);
  for (int64_t copy : {int64_t(0), copies / 2, copies - 1}) {
    check(gems_copy_to_host(device().get(), u.address(0),
                            static_cast<char *>(call.u.data()) + copy * bytes,
                            bytes));
    for (int64_t i = 0; i < u.count(); ++i)
      u.set(i, u.get(i).real() * root);
    expectAccurate({{block, u, s, call.v.download()},
                    call.info.download(),
                    call.plan.label()});
  }
}

// Blocks that wait for each other would hang here if only some were running.
TEST_F(Gpu, TeamsOfBlocksFinishWhileOtherStreamsUseTheGpu) {
  Array a = drawNormal(GEMS_F32, {1, 600, 600}).a;
  SvdOperands operands(a.placement(), Job::Values);
  SvdCall call(device(), operands), rival(device(), operands);
  SvdResult alone = run(call, a);
  load(rival, a);
  std::shared_ptr<void> rivalStream = cu::createStream();
  for (int round = 0; round < 10; ++round) {
    call.execute(stream());
    rival.execute(rivalStream.get());
  }
  for (void *each : {stream(), rivalStream.get()})
    cu::streamSynchronize(each);
  EXPECT_TRUE(support::sameBits(alone.s, call.s.download()));
  EXPECT_TRUE(support::sameBits(alone.s, rival.s.download()));
}

TEST_F(Gpu, CumprodGraphReplaysOnNewData) {
  for (const Shape &sizes :
       {Shape{1, 3000001, 1}, {1, 200001, 16}, {900, 192, 1}})
    for (gems_dtype result : {GEMS_F32, GEMS_F64}) {
      CumprodCall call(device(), dense(GEMS_F32, sizes, {1}, result));
      std::shared_ptr<void> graph = capture([&] { call.execute(stream()); });
      for (uint64_t round = 1; round <= 3; ++round) {
        Array factors = factorsFor(call.operands, round);
        call.in.upload(factors);
        replay(graph);
        CumprodError error = measureCumprod(factors, call.out.download(), {1});
        EXPECT_LE(error.ratio, 1) << call.plan.label() << ": " << error.str();
      }
    }
}

TEST_F(Gpu, SvdGraphReplaysOnNewData) {
  std::vector<Shape> shapes(std::begin(typicalShapes), std::end(typicalShapes));
  shapes.insert(shapes.end(), {{300, 200}, {9000, 20}, {70, 2000}});
  for (const Shape &shape : shapes) {
    Placement placement =
        Placement::rowMajor(GEMS_F32, {4, shape[0], shape[1]});
    SvdCall call(device(), {placement, Job::Thin});
    std::shared_ptr<void> graph = capture([&] { call.execute(stream()); });
    // The later rounds need other numbers of sweeps than the first.
    for (int64_t first : {6, 0, 16}) {
      Batch batch = drawFamilies(GEMS_F32, shape[0], shape[1], 4, first);
      load(call, batch.a);
      replay(graph);
      expectAccurate(
          {{batch.a, call.u.download(), call.s.download(), call.v.download()},
           call.info.download(),
           call.plan.label()},
          batch.names);
    }
  }
}

// A look-back that waited for a block that is not resident would hang here.
TEST_F(Gpu, LookBackProgressesWhileOtherStreamsFillTheGpu) {
  Array matrices = drawNormal(GEMS_F32, {1, 48, 48}).a;
  SvdOperands many(Placement::rowMajor(GEMS_F32, {8192, 48, 48}), Job::Thin);
  many.a.strides[0] = 0;
  SvdCall filler(device(), many);
  filler.a.upload(matrices);
  std::shared_ptr<void> fillerStream = cu::createStream();
  std::shared_ptr<void> rivalStream = cu::createStream();

  for (const Shape &sizes : {Shape{1, 1 << 23, 1}, {1, 1 << 19, 16}}) {
    CumprodOperands operands = dense(GEMS_F32, sizes, {1});
    CumprodCall call(device(), operands), rival(device(), operands);
    Array factors = factorsFor(operands), alone = expectRight(call, factors);
    load(call, factors);
    load(rival, factors);
    for (int round = 0; round < 40; ++round) {
      if (round % 4 == 0)
        filler.execute(fillerStream.get());
      call.execute(stream());
      rival.execute(rivalStream.get());
    }
    for (void *each : {stream(), rivalStream.get(), fillerStream.get()})
      cu::streamSynchronize(each);
    EXPECT_TRUE(support::sameBits(alone, call.out.download()));
    EXPECT_TRUE(support::sameBits(alone, rival.out.download()));
  }
}

/// Writes the id of the next block in the cluster, from that block's memory.
constexpr char clusterPtx[] = R"(
.version 7.8
.target sm_90
.address_size 64
.extern .shared .align 16 .b8 memory[];
.entry neighbour(.param .u64 out) {
  .reg .u32 block, rank, size, own, other, found;
  .reg .u64 address;
  mov.u32 block, %ctaid.x;
  mov.u32 rank, %cluster_ctarank;
  mov.u32 size, %cluster_nctarank;
  mov.u32 own, memory;
  st.shared.u32 [own], block;
  barrier.cluster.arrive;
  barrier.cluster.wait;
  add.u32 rank, rank, 1;
  rem.u32 rank, rank, size;
  mapa.shared::cluster.u32 other, own, rank;
  ld.shared::cluster.u32 found, [other];
  barrier.cluster.arrive;
  barrier.cluster.wait;
  ld.param.u64 address, [out];
  mad.wide.u32 address, block, 4, address;
  st.u32 [address], found;
  ret;
})";

TEST_F(Gpu, LaunchesClusters) {
  if (device().deviceInfo().architecture < 90)
    GTEST_SKIP() << "needs sm_90";
  constexpr int32_t blocks = 24;
  std::string image(ZSTD_compressBound(sizeof clusterPtx), '\0');
  static gems_kernel kernel;
  kernel = {"neighbour", image.data(),
            int64_t(ZSTD_compress(image.data(), image.size(), clusterPtx,
                                  sizeof clusterPtx, 1)),
            nullptr};
  const gems_parameter parameters[] = {{GEMS_I32, 1, 1},
                                       {GEMS_I64, GEMS_SCALAR_RANK, 0}};
  const gems_entry entry{
      "f",
      "f",
      "",
      0,
      2,
      parameters,
      1,
      &kernel,
      [](const int64_t *, const gems_device_limits *) { return 1; },
      [](const int64_t *, const gems_device_limits *) { return int64_t(0); },
      [](const int64_t *words, const gems_device_limits *, void *,
         gems_launcher *launcher) {
        return launcher->launch(launcher, &kernel, blocks, 32, 16, words[3],
                                words, 1);
      },
      nullptr};
  utsname host{};
  uname(&host);
  const std::string triple = concat(host.machine, "-linux");
  const gems_module module{GEMS_MODULE_MAGIC,
                           GEMS_MODULE_FORMAT,
                           GEMS_TARGET_CUDA,
                           90,
                           triple.c_str(),
                           1,
                           &entry};
  Handle own;
  own.addModule(module);

  CallPlan plan(own, "f", {{GEMS_I32, {blocks}}, Layout::scalar(GEMS_I64)});
  Buffer out(own, sizeof(int32_t) * blocks);
  for (int32_t flags : {0, GEMS_LAUNCH_COOPERATIVE})
    for (int32_t size : {1, 2, 3, 8}) {
      plan.execute({tensorValue(out.data()),
                    integerValue(size << GEMS_LAUNCH_CLUSTER_SHIFT | flags)},
                   {}, stream());
      int32_t found[blocks];
      out.download(found);
      for (int32_t block = 0; block < blocks; ++block)
        ASSERT_EQ(found[block], block / size * size + (block + 1) % size)
            << "in clusters of " << size;
    }
}

/// Sixteen multiprocessors of device 0.
struct GreenContext {
  GreenContext() {
    // CUdevResource. Its count of multiprocessors is word 24.
    alignas(8) uint32_t all[36] = {}, share[36] = {};
    unsigned groups = 1;
    void *descriptor = nullptr;
    constexpr unsigned withDefaultStream = 1, nonBlocking = 1;
    cu::Function<int, void *, int>{"cuDeviceGetDevResource"}(0, all, 1);
    cu::Function<void *, unsigned *, void *, void *, unsigned, unsigned>{
        "cuDevSmResourceSplitByCount"}(share, &groups, all, nullptr, 0, 16);
    multiprocessors = share[24];
    cu::Function<void **, void *, unsigned>{"cuDevResourceGenerateDesc"}(
        &descriptor, share, 1);
    cu::Function<void **, void *, int, unsigned>{"cuGreenCtxCreate"}(
        &green, descriptor, 0, withDefaultStream);
    cu::Function<void **, void *>{"cuCtxFromGreenCtx"}(&context, green);
    cu::Function<void **, void *, unsigned, int>{"cuGreenCtxStreamCreate"}(
        &stream, green, nonBlocking, 0);
  }
  GreenContext(const GreenContext &) = delete;
  GreenContext &operator=(const GreenContext &) = delete;
  ~GreenContext() {
    EXPECT_NO_THROW(cu::Function<void *>{"cuStreamDestroy_v2"}(stream));
    EXPECT_NO_THROW(cu::Function<void *>{"cuGreenCtxDestroy"}(green));
  }

  void whileCurrent(const std::function<void()> &action) const {
    cu::Function<void *>{"cuCtxPushCurrent_v2"}(context);
    EXPECT_NO_THROW(action());
    void *popped = nullptr;
    cu::Function<void **>{"cuCtxPopCurrent_v2"}(&popped);
  }

  void *green = nullptr, *context = nullptr, *stream = nullptr;
  int64_t multiprocessors = 0;
};

/// A large SVD, whose kernels are cooperative, as a call that needs no plan.
struct LargeSvd {
  void enqueue(const Handle &on, void *stream) const {
    svd(on, {call.a.data(), Layout(GEMS_F32, {1, side, side})},
        {call.u.data(), Layout(GEMS_F32, {1, side, side})},
        {call.s.data(), Layout(GEMS_F32, {1, side})},
        {call.v.data(), Layout(GEMS_F32, {1, side, side})},
        {call.info.data(), Layout(GEMS_I32, {1})}, stream);
  }

  /// Waits only for the caller's own stream, so work on another would show.
  void expectRight(const Handle &on, void *stream) const {
    load(call, a);
    enqueue(on, stream);
    cu::streamSynchronize(stream);
    expectFinished();
  }

  void expectFinished() const {
    expectAccurate(
        {{a, call.u.download(), call.s.download(), call.v.download()},
         call.info.download(),
         "without a plan"});
  }

  static constexpr int64_t side = 400;
  Array a = drawNormal(GEMS_F32, {1, side, side}).a;
  SvdCall call{device(), {a.placement(), Job::Thin}};
};

class GpuGreen : public Gpu {
protected:
  void SetUp() override {
    Gpu::SetUp();
    if (IsSkipped())
      return;
    int version = 0;
    cu::Function<int *>{"cuDriverGetVersion"}(&version);
    if (version < 12050)
      GTEST_SKIP() << "needs a driver of CUDA 12.5";
  }
};

TEST_F(GpuGreen, AnEarlierHandleFollowsTheContextAndItsStreams) {
  LargeSvd large;
  GreenContext green;
  EXPECT_EQ(device().multiprocessors(green.stream), green.multiprocessors);
  large.expectRight(device(), green.stream);
  green.whileCurrent([&] {
    EXPECT_EQ(device().deviceInfo().multiprocessors, green.multiprocessors);
    large.expectRight(device(), nullptr);
    large.expectRight(device(), green.stream);
    large.expectRight(device(), stream());
  });

  SvdOptions options;
  options.Stream = green.stream;
  large.call.replan(options);
  load(large.call, large.a);
  large.call.execute(green.stream);
  cu::streamSynchronize(green.stream);
  large.expectFinished();
}

TEST_F(GpuGreen, AHandleOutlivesTheContextThatItWasMadeIn) {
  LargeSvd large;
  std::optional<Handle> own;
  GreenContext().whileCurrent(
      [&] { large.expectRight(own.emplace(), nullptr); });
  ASSERT_TRUE(own);
  large.expectRight(*own, stream());
}

TEST_F(GpuGreen, AGraphCapturesACallOnItsStream) {
  LargeSvd large;
  GreenContext green;
  load(large.call, large.a);
  void *graph = nullptr, *executable = nullptr;
  cu::streamBeginCapture(green.stream, cu::captureModeGlobal);
  EXPECT_NO_THROW(large.enqueue(device(), green.stream));
  cu::streamEndCapture(green.stream, &graph);
  cu::graphInstantiate(&executable, graph, 0);
  cu::graphLaunch(executable, green.stream);
  cu::streamSynchronize(green.stream);
  cu::graphExecDestroy(executable);
  cu::graphDestroy(graph);
  large.expectFinished();
}

TEST_F(Gpu, ACallLeavesAnotherThreadsCaptureAlone) {
  LargeSvd large;
  load(large.call, large.a);
  // A new handle also loads its kernels and makes its pool during the capture.
  Handle own;
  std::shared_ptr<void> other = cu::createStream();
  Buffer word(own, 4);
  void *graph = nullptr;
  cu::streamBeginCapture(stream(), cu::captureModeGlobal);
  cu::memsetAsync(word.data(), 0, 4, stream());
  std::thread([&] {
    EXPECT_NO_THROW(large.enqueue(own, other.get()));
    EXPECT_NO_THROW(own.synchronize(other.get()));
  }).join();
  cu::streamEndCapture(stream(), &graph);
  cu::graphDestroy(graph);
  large.expectFinished();
}

} // namespace
} // namespace gems::test
