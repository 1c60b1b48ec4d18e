// Learns what an entry launches, by running its host code and no kernel.
#ifndef GEMS_RUNTIME_CORE_LAUNCHES_H
#define GEMS_RUNTIME_CORE_LAUNCHES_H

#include "core/Plan.h"

#include <vector>

namespace gems::runtime {

/// For each kernel of the step's entry, whether any execution of the plan may
/// launch it.
std::vector<bool> foreseeKernels(const Plan &Plan, const Step &Step);

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_LAUNCHES_H
