// The cumprod contract, through every entry that accepts each request.

#include "Boundaries.h"
#include "CumprodHarness.h"

namespace gems::test {
namespace {

using TypePair = std::pair<gems_dtype, gems_dtype>;

/// Each type into itself, and into its promoted type.
std::vector<TypePair> naturalPairs() {
  std::vector<TypePair> pairs;
  for (int number = GEMS_F16; number <= GEMS_I64; ++number) {
    auto dtype = gems_dtype(number);
    pairs.emplace_back(dtype, dtype);
    if (promotedType(dtype) != dtype)
      pairs.emplace_back(dtype, promotedType(dtype));
  }
  return pairs;
}

Array arrayOf(gems_dtype dtype, const Shape &sizes,
              const std::function<Wide(int64_t)> &element) {
  Array array(dtype, sizes);
  for (int64_t i = 0, count = array.count(); i < count; ++i)
    array.set(i, element(i));
  return array;
}

class Cumprod : public testing::TestWithParam<TypePair> {
protected:
  /// Along dimension 1. Takes the four forms in turn.
  CumprodOperands request(const Shape &sizes) {
    ++turn;
    return dense(in, sizes, {1, bool(turn & 1), bool(turn & 2)}, out);
  }
  static void test(const CumprodOperands &operands) {
    expectRightByEveryEntry(operands, factorsFor(operands));
  }
  bool canRunInPlace() const { return in == out && in != GEMS_BOOL; }

  gems_dtype in = GetParam().first, out = GetParam().second;
  int turn = 0;
};

TEST_P(Cumprod, BothSidesOfEveryBoundary) {
  int64_t elements = onGpu() ? 1 << 20 : 1 << 16;
  // The size that is 0 runs from 1 up.
  for (const Shape &line : {Shape{1, 0, 1},
                            {3, 0, 1},
                            {67, 0, 1},
                            {2, 0, 3},
                            {1, 0, 40},
                            {2, 19, 0},
                            {1, 1100, 0},
                            {0, 7, 1},
                            {0, 2100, 1}}) {
    auto at = [&](int64_t size) {
      Shape sizes = line;
      std::replace(sizes.begin(), sizes.end(), int64_t(0), size);
      return sizes;
    };
    int64_t high = elements / elementCount(at(1));
    std::set<int64_t> sizes = {1, high};
    for (int64_t size : findBoundaries(1, high, [&](int64_t size) {
           return dense(in, at(size), {1}, out).plan(device()).candidates();
         }))
      sizes.insert({size, size + 1});
    for (int64_t size : sizes)
      test(request(at(size)));
  }
}

TEST_P(Cumprod, LengthsRoundPowersOfTwo) {
  for (int64_t power = 4; power <= (onGpu() ? 1 << 17 : 1 << 14); power *= 2)
    for (int64_t length : {power - 1, power, power + 1})
      test(request({3, length, 1}));
}

TEST_P(Cumprod, EveryFormOutOfPlaceAndInPlace) {
  for (const Shape &sizes : typicalScans) {
    for (int form = 0; form < 4; ++form) {
      CumprodOperands operands = request(sizes);
      if (canRunInPlace() && (form + turn / 4) % 2)
        operands.out.reset();
      test(operands);
    }
  }
}

TEST_P(Cumprod, TransposedSlicedMisalignedAndBroadcast) {
  for (const Shape &sizes : typicalScans) {
    std::vector<std::function<void(Placement &, Placement &)>> changes = {
        [&](Placement &x, Placement &) {
          x = Placement::ordered(in, sizes, {2, 1, 0});
        },
        [&](Placement &, Placement &y) {
          y = Placement::ordered(out, sizes, {1, 2, 0});
        },
        [&](Placement &x, Placement &) { x.strides[0] += 3; },
        [](Placement &x, Placement &) { x.offset = 1; },
        [](Placement &x, Placement &y) { x.offset = y.offset = 3; },
        [](Placement &x, Placement &) { x.strides[0] = 0; },
        [](Placement &x, Placement &) { x.flip(1); }};
    for (const auto &change : changes) {
      CumprodOperands operands = request(sizes);
      change(operands.in, *operands.out);
      test(operands);
    }
  }
}

// A plan never sees the addresses. These lines fill a tile exactly.
TEST_P(Cumprod, AlignmentChangesNoBit) {
  for (int64_t length : {1024, 2048, 4096, 8192}) {
    CumprodOperands operands = dense(in, {2, length, 1}, {1}, out);
    Array factors = factorsFor(operands);
    Array aligned = expectRight(CumprodCall(device(), operands), factors);
    operands.in.offset = 1;
    EXPECT_TRUE(support::sameBits(
        aligned, expectRight(CumprodCall(device(), operands), factors)));
  }
}

TEST_P(Cumprod, EmptyAndZeroDimensionalTensors) {
  for (const auto &[sizes, dim] : {std::pair{Shape{}, 0},
                                   {{}, -1},
                                   {{0}, 0},
                                   {{2, 0, 3}, 1},
                                   {{2, 0, 3}, 2},
                                   {{1, 1, 1}, -2}})
    for (bool exclusive : {false, true}) {
      CumprodOperands operands = dense(in, sizes, {dim, exclusive}, out);
      expectRight(CumprodCall(device(), operands), factorsFor(operands));
    }
}

INSTANTIATE_TEST_SUITE_P(, Cumprod, testing::ValuesIn(naturalPairs()),
                         [](const auto &info) {
                           return concat(describe(info.param.first).name, "_",
                                         describe(info.param.second).name);
                         });

/// Lines on which a regrouped or a plainly rounded product goes wrong.
std::vector<std::function<Wide(int64_t)>> hazards(gems_dtype dtype,
                                                  int64_t length) {
  const ElementType &type = describe(dtype);
  long double big = std::ldexp(1.0L, std::ilogb(type.huge) - 2);
  Wide turn = isComplex(dtype) ? Wide(0, 1) : -1;
  long double step = std::ldexp(1.0L, std::ilogb(type.eps) / 2 - 1);
  std::vector<std::function<Wide(int64_t)>> lines = {
      // A zero, then huge values.
      [=](int64_t i) { return i ? big : 0; },
      // Pairs overflow, but no prefix does.
      [=](int64_t i) { return (i + 3) % 4 < 2 ? big : 1 / big; },
      // Leaves the range on each side, and returns.
      [=](int64_t i) { return turn * ((i + 5) % 20 < 10 ? big : 1 / big); },
      // Returns only at the very end, from an exponent of many digits.
      [=](int64_t i) { return i < length / 2 ? 1 / big : big; },
      // The same rounding error at every step.
      [=](int64_t i) { return i % 2 ? 1 - step : 1 + step; },
      [=](int64_t) { return 1 - type.eps / 2; },
      [=](int64_t) { return isComplex(dtype) ? std::polar(1.0, 0.1) : 0.9999; },
      // Decays through the subnormal numbers.
      [=](int64_t) { return 0.9; },
      [=](int64_t i) {
        return i == 0 ? type.tiny * type.eps * 3 : i == 1 ? big : 1;
      }};
  if (isComplex(dtype))
    return lines;
  lines.emplace_back([=](int64_t i) {
    return i == length / 3 ? INFINITY : i == 2 * length / 3 ? 0 : -1;
  });
  lines.emplace_back(
      [=](int64_t i) { return i < length - 2 ? 1 / big : INFINITY; });
  lines.emplace_back([=](int64_t i) { return i < 2 ? 2 : i == 2 ? NAN : 0; });
  return lines;
}

class CumprodHazards : public testing::TestWithParam<gems_dtype> {};

TEST_P(CumprodHazards, GiveTheTrueProduct) {
  gems_dtype dtype = GetParam();
  for (int64_t length : {7, 24, 200, 4099, 40001}) {
    auto lines = hazards(dtype, length);
    Array rows =
        arrayOf(dtype, {int64_t(lines.size()), length},
                [&](int64_t i) { return lines[i / length](i % length); });
    for (int dim : {1, 0}) {
      Array factors = dim == 1 ? rows : rows.transposed();
      expectRightByEveryEntry(dense(dtype, factors.sizes(), {dim}), factors);
      // The mirror image meets the hazards in the same order.
      Placement mirrored = factors.placement();
      mirrored.flip(dim);
      expectRightByEveryEntry(dense(dtype, factors.sizes(), {dim, true, true}),
                              factors.view(mirrored));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, CumprodHazards, testing::ValuesIn(floatingTypes),
                         [](const auto &info) {
                           return describe(info.param).name;
                         });

TEST(CumprodRange, ExponentPast32Bits) {
  int64_t half = 2200000;
  Array factors = arrayOf(GEMS_F64, {2 * half}, [&](int64_t i) {
    return i < half ? 0x1p1020 : 0x1p-1020;
  });
  Array result = expectRight(
      CumprodCall(device(), dense(GEMS_F64, factors.sizes(), {0})), factors);
  EXPECT_EQ(result.get(half).real(), INFINITY);
  EXPECT_EQ(result.get(2 * half - 1).real(), 1);
}

// Accumulating in bf16 itself would stall at 0.5 or round down to nothing.
TEST(CumprodBf16, SlowDecayAccumulatesInFloat) {
  Array factors =
      arrayOf(GEMS_BF16, {1024}, [](int64_t) { return 1 - 0x1p-8; });
  Array result = expectRight(
      CumprodCall(device(), dense(GEMS_BF16, {1024}, {0})), factors);
  EXPECT_NEAR(result.get(1023).real(), 0.01817, 0.0001);
}

TEST(CumprodSize, MoreThan65535Rows) {
  for (const Shape &sizes : {Shape{70001, 3, 1},
                             {70001, 2, 2},
                             {1, 3, 70001},
                             {70001, onGpu() ? 130 : 9, 1}}) {
    CumprodOperands operands = dense(GEMS_F32, sizes, {1});
    expectRight(CumprodCall(device(), operands), factorsFor(operands));
  }
}

TEST(CumprodSize, WorkspaceIsSmallForNaturalPairs) {
  for (auto [in, out] : naturalPairs())
    for (const Shape &sizes : {Shape{1, 1 << 28, 1},
                               {4, 1 << 25, 1},
                               {1 << 24, 5, 1},
                               {1, 1 << 22, 16},
                               {1, 8192, 8192},
                               {16, 4096, 2048},
                               {2000, 2560, 3}}) {
      CumprodOperands operands = dense(in, sizes, {1}, out);
      EXPECT_LE(operands.plan(device()).workspaceBytes(),
                operands.out->storageBytes() / 50 + (1 << 20))
          << str(operands.in);
    }
}

TEST(CumprodCasts, EveryPairOfTypes) {
  // Each alone on its line shows its cast; the last lines show the product.
  const std::vector<double> edges = {
      0,     1,   -1,   0.5,  -2.75, 127,   128, 255,      256,      -129,
      40000, 3e9, -3e9, 1e19, -1e19, 1e-30, NAN, INFINITY, -INFINITY};
  for (const ElementType &from : elementTypes)
    for (const ElementType &to : elementTypes) {
      if (from.kind == 'c' && to.kind != 'c') {
        EXPECT_THROW(dense(from.dtype, {3}, {0}, to.dtype).plan(device()),
                     Error);
        continue;
      }
      Array single =
          arrayOf(from.dtype, {int64_t(edges.size()), 1}, [&](int64_t i) {
            // The contract is silent on complex infinities.
            bool finite = std::isfinite(roundTo(from.dtype, edges[i]).real());
            return finite || to.kind != 'c' ? edges[i] : 2;
          });
      Array lines = arrayOf(from.dtype, {2, 11}, [](int64_t i) {
        return Wide(i == 15 ? -3.25 : 1.25 + i % 3, 0.5);
      });
      for (const Array &factors : {single, lines})
        expectRight(CumprodCall(device(), dense(from.dtype, factors.sizes(),
                                                {1}, to.dtype)),
                    factors);
    }
}

TEST(CumprodCasts, AnyNonZeroByteOfABoolIsTrue) {
  const uint8_t bytes[] = {2, 255, 128, 1, 4, 6, 0, 2};
  Array flags(GEMS_BOOL, {1, 8});
  std::copy_n(bytes, 8, reinterpret_cast<uint8_t *>(flags.storage()));
  for (const ElementType &to : elementTypes) {
    CumprodCall call(device(), dense(GEMS_BOOL, {1, 8}, {1}, to.dtype));
    const Array found = expectRight(call, flags);
    for (int64_t i = 0; i < 8; ++i)
      EXPECT_EQ(found.get(i), Wide(i < 6)) << to.name << " at " << i;
    if (to.dtype == GEMS_BOOL)
      EXPECT_EQ(*found.address(0), std::byte{1});
  }
}

TEST(CumprodProperty, RandomShapesAxesStridesTypesAndForms) {
  for (int draw = 0; draw < (onGpu() ? 1500 : 600); ++draw) {
    SCOPED_TRACE(concat("--seed=", seed(), ", draw ", draw));
    Random random(seed(), draw);
    Shape sizes(random.between(1, draw % 8 ? 4 : 8));
    double room = onGpu() ? 200000 : 30000;
    for (int64_t &size : sizes)
      room /= size = std::max(1.0, std::pow(room, random.uniform()));
    int rank = sizes.size();
    std::swap(sizes[0], sizes[random.between(0, rank - 1)]);

    auto in = gems_dtype(random.between(GEMS_F16, GEMS_I64));
    auto named = gems_dtype(random.between(GEMS_F16, GEMS_I64));
    gems_dtype out = random.coin() ? promotedType(in) : in;
    // A long product of integers would overflow a complex type, for which the
    // contract names no result.
    if (draw % 4 == 0 && (isComplex(named) ? isFloating(in) : !isComplex(in)))
      out = named;
    CumprodOperands operands{
        randomPlacement(in, sizes, random),
        randomPlacement(out, sizes, random),
        {int(random.between(-rank, rank - 1)), random.coin(), random.coin()}};
    int other = random.between(0, rank - 1);
    if (in == out && in != GEMS_BOOL && random.coin())
      operands.out.reset();
    else if (draw % 7 == 0 && (other - operands.scan.dim) % rank != 0)
      operands.in.strides[other] = 0;

    CumprodCall call(device(), operands);
    Labels labels = call.plan.candidates();
    call.replan(labels[random.between(0, labels.size() - 1)]);
    expectRight(call, factorsFor(operands, random.bits()));
  }
}

} // namespace
} // namespace gems::test
