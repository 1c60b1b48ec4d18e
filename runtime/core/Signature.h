// What a caller can ask about a function before it plans a call.
#ifndef GEMS_RUNTIME_CORE_SIGNATURE_H
#define GEMS_RUNTIME_CORE_SIGNATURE_H

#include "core/Context.h"

namespace gems::runtime {

/// The entries of `Function`, best first. Fails if there are none.
std::vector<const gems_entry *> findEntries(const Context &Owner,
                                            const char *Function);

/// The best entry of `Function`. Fails if there is none.
const gems_entry &findFunction(const Context &Owner, const char *Function);

/// As gems_lay_out_results.
void layOutResults(const Context &Owner, const char *Function,
                   gems_layout *Layouts, int64_t Count);

} // namespace gems::runtime

#endif // GEMS_RUNTIME_CORE_SIGNATURE_H
