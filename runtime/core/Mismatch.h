// Says which size a function expected, for a call that none of its entries
// accepts.
#ifndef GEMS_RUNTIME_CORE_MISMATCH_H
#define GEMS_RUNTIME_CORE_MISMATCH_H

#include "core/Context.h"

namespace gems::runtime {

/// `Entries` take the types and ranks of the call, whose words are `Words`.
/// Empty if no one size is to blame.
std::string explainMismatch(const Context &Owner,
                            const std::vector<const gems_entry *> &Entries,
                            const std::vector<int64_t> &Words,
                            const gems_device_limits &Limits);

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_MISMATCH_H
