#include "Harness.h"

#include <numeric>

namespace gems::test {

static std::optional<Handle> chosenDevice;
static uint64_t chosenSeed = 1;

const Handle &device() { return *chosenDevice; }
bool onGpu() { return device().deviceInfo().target == GEMS_TARGET_CUDA; }
uint64_t seed() { return chosenSeed; }

std::string str(const Placement &placement) {
  return concat(describe(placement.dtype).name, " ", join(placement.sizes, "x"),
                " (strides ", join(placement.strides, ","), ", offset ",
                placement.offset, ")");
}

Placement randomPlacement(gems_dtype dtype, const Shape &sizes,
                          Random &random) {
  std::vector<int> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  auto sometimes = [&] { return random.between(0, 3) == 0; };
  if (random.coin())
    for (size_t i = 1; i < order.size(); ++i)
      std::swap(order[i], order[random.between(0, i)]);
  Placement placement = Placement::ordered(
      dtype, sizes, order, sometimes() ? random.between(1, 5) : 0);
  if (sometimes())
    for (int64_t &stride : placement.strides)
      stride *= 2;
  if (sometimes() && !sizes.empty())
    placement.flip(random.between(0, sizes.size() - 1));
  if (sometimes())
    placement.offset += random.between(1, 7);
  return placement;
}

void poison(const DeviceArray &array) {
  if (array)
    array.buffer().upload(
        std::vector<uint8_t>(array.buffer().bytes(), 0xff).data());
}

void soil(const Buffer &workspace, uint64_t seed) {
  Random random(seed);
  std::vector<uint64_t> words(workspace.bytes() / 8 + 1);
  // Small numbers are the likeliest to pass for a ticket or a ready flag.
  for (uint64_t &word : words)
    word = random.bits() & (random.coin() ? ~0ULL : 0x300000003ULL);
  workspace.upload(words.data());
}

Array collect(const DeviceArray &output, int64_t batch) {
  Array all = output.download();
  if (!all)
    return all;
  Array part = batch == GEMS_PLANNED_BATCH
                   ? all
                   : all.view(all.placement().slice(0, batch));
  Array clean = part.copyTo(part.placement());
  int64_t used = part.placement().storageBytes();
  EXPECT_TRUE(
      std::equal(clean.storage(), clean.storage() + used, all.storage()) &&
      std::all_of(all.storage() + used,
                  all.storage() + all.placement().storageBytes(),
                  [](std::byte b) { return b == std::byte(0xff); }))
      << "something was written outside " << str(part.placement());
  return part;
}

void expectUnchanged(const DeviceArray &array, const Array &input) {
  EXPECT_EQ(std::memcmp(array.download().storage(), input.storage(),
                        input.placement().storageBytes()),
            0)
      << "the input was modified";
}

Labels candidatesOf(const std::function<Plan()> &plan) {
  try {
    return plan().candidates();
  } catch (const Error &error) {
    if (error.status() != GEMS_NOT_SUPPORTED)
      throw;
    return {};
  }
}

} // namespace gems::test

int main(int argc, char **argv) {
  constexpr int usageError = 2, skipped = 77;
  testing::InitGoogleTest(&argc, argv);
  std::string name = "cpu";
  std::vector<std::string> modules;
  for (int i = 1; i < argc; ++i) {
    std::string word = argv[i], value = word.substr(word.find('=') + 1);
    if (word == "--device=cpu" || word == "--device=cuda") {
      name = value;
    } else if (word.find("--module=") == 0) {
      modules.push_back(value);
    } else if (word.find("--seed=") == 0) {
      gems::test::chosenSeed = std::stoull(value);
    } else {
      std::cerr << "usage: gems-numerics-test [--device=cpu|cuda] "
                   "[--module=FILE] [--seed=N] [--gtest_...]\n";
      return usageError;
    }
  }
  try {
    gems::test::chosenDevice = gems::support::openDevice(name, modules);
  } catch (const gems::Error &error) {
    bool noGpu = name == "cuda" && error.status() == GEMS_NO_DEVICE;
    std::cerr << (noGpu ? "SKIPPED: " : "") << error.what() << "\n";
    return noGpu ? skipped : usageError;
  }
  int status = RUN_ALL_TESTS();
  gems::test::chosenDevice.reset(); // while the driver is still there
  return status;
}
