// Finds where the shape classes meet by asking which entries accept a shape, so
// that the tests follow the catalogue without knowing it.
#ifndef GEMS_TEST_NUMERICS_BOUNDARIES_H
#define GEMS_TEST_NUMERICS_BOUNDARIES_H

#include "Harness.h"

namespace gems::test {

/// The sizes x in [low, high) at which `labelsAt(x)` and `labelsAt(x + 1)`
/// differ. A class that spans less than a quarter of its size and has the same
/// neighbour on both sides can be missed.
std::vector<int64_t>
findBoundaries(int64_t low, int64_t high,
               const std::function<Labels(int64_t)> &labelsAt);

} // namespace gems::test

#endif // GEMS_TEST_NUMERICS_BOUNDARIES_H
