// Prints what a call costs the host: the first one in a process, and later ones
// beside a bare launch.
#include "gems/gems.hpp"
#include "support/Driver.h"

#include <CLI/CLI.hpp>

#include <chrono>
#include <cstdio>

using namespace gems;
namespace cu = gems::support::cu;

constexpr const char *emptyKernel = ".version 7.8\n.target sm_80\n"
                                    ".address_size 64\n"
                                    ".visible .entry empty() { ret; }";

template <typename Work>
static double microseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(
             std::chrono::steady_clock::now() - start)
      .count();
}

/// A burst is too short to fill the launch queue, so the GPU never holds it up.
template <typename Work>
static void report(const char *name, void *stream, Work work) {
  constexpr int burst = 100;
  std::vector<double> times(201);
  for (double &time : times) {
    time = microseconds([&] {
      for (int call = 0; call < burst; ++call)
        work();
    });
    cu::streamSynchronize(stream);
  }
  std::sort(times.begin(), times.end());
  std::printf("%-36s %8.2f us\n", name, times[times.size() / 2] / burst);
}

static void measure(int64_t side) {
  const std::shared_ptr<void> owner = cu::createStream();
  void *stream = owner.get();
  std::optional<Handle> handle;
  const double opening = microseconds([&] { handle.emplace(); });
  const Handle &device = *handle;

  constexpr int64_t batch = 64;
  const Layout square(GEMS_F32, {batch, side, side});
  const Layout rows(GEMS_F32, {batch, side});
  const Buffer a(device, square.bytes()), u(device, square.bytes()),
      s(device, rows.bytes()), vh(device, square.bytes());
  a.upload(std::vector<float>(square.elements(), 1).data());
  auto svdWithoutPlan = [&] {
    svd(device, {a.data(), square}, {u.data(), square}, {s.data(), rows},
        {vh.data(), square}, {}, stream);
  };
  const double first = microseconds([&] {
    svdWithoutPlan();
    device.synchronize(stream);
  });
  std::printf("%s, %ld matrices of %ldx%ld in f32\n%-36s %8.2f ms\n",
              device.deviceInfo().name, batch, side, side,
              "handle and first SVD", (opening + first) / 1000);

  void *module = nullptr, *empty = nullptr;
  cu::moduleLoadData(&module, emptyKernel);
  cu::moduleGetFunction(&empty, module, "empty");
  // Found once, since cu::launchKernel looks its symbol up at every call.
  const auto launch = reinterpret_cast<int (*)(
      void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
      unsigned, void *, void **, void **)>(cu::findSymbol("cuLaunchKernel"));
  report("cuLaunchKernel of an empty kernel", stream, [&] {
    cu::checkResult("cuLaunchKernel", launch(empty, 1, 1, 1, 32, 1, 1, 0,
                                             stream, nullptr, nullptr));
  });

  const SvdPlan svdPlan(device, square, square, rows, square);
  const CumprodPlan cumprodPlan(device, square, square, -1);
  const Buffer workspace(
      device, std::max(svdPlan.workspaceBytes(), cumprodPlan.workspaceBytes()));
  report("gems_execute_svd", stream, [&] {
    svdPlan.execute(a.data(), u.data(), s.data(), vh.data(), nullptr, workspace,
                    stream);
  });
  report("gems_svd", stream, svdWithoutPlan);
  report("gems_execute_cumprod", stream,
         [&] { cumprodPlan.execute(a.data(), u.data(), workspace, stream); });
  report("gems_cumprod", stream, [&] {
    cumprod(device, {a.data(), square}, {u.data(), square}, -1, stream);
  });
}

int main(int count, char **arguments) try {
  int64_t side = 3;
  CLI::App app("Prints the host time of calls to gems");
  app.add_option("--side", side, "The rows and columns of each matrix")
      ->check(CLI::Range(1, 128));
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  measure(side);
} catch (const std::exception &cause) {
  std::fprintf(stderr, "gems-host-time: %s\n", cause.what());
  return 2;
}
