#ifndef GEMS_RUNTIME_EMULATOR_RANDOM_H
#define GEMS_RUNTIME_EMULATOR_RANDOM_H

#include <cstdint>
#include <random>

namespace gems::runtime {

/// The source of the schedule. It is drawn from at every switch of fibers, so
/// it is one multiplication (Knuth's MMIX generator). The standard
/// distributions would give other schedules with another C++ library.
class Random {
public:
  explicit Random(uint64_t Seed) : Engine(Seed) {
    // Nearby seeds start with nearby high bits.
    Engine.discard(2);
  }

  /// From 0 to `Count` - 1.
  uint32_t below(uint32_t Count) { return (Engine() >> 32) * Count >> 32; }

private:
  std::linear_congruential_engine<uint64_t, 6364136223846793005U,
                                  1442695040888963407U, 0>
      Engine;
};

} // namespace gems::runtime

#endif // GEMS_RUNTIME_EMULATOR_RANDOM_H
