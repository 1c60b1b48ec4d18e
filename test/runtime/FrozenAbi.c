/* The header is plain C, and the layout of its structs is frozen. */
#include "gems/gems.h"

#include <stddef.h>

_Static_assert(sizeof(gems_layout) == 264, "");
_Static_assert(sizeof(gems_tensor) == 272, "");
_Static_assert(sizeof(gems_value) == 8, "");
_Static_assert(offsetof(gems_handle_options, schedule_seed) == 24, "");
_Static_assert(offsetof(gems_handle_options, slow_f64) == 40, "");
_Static_assert(offsetof(gems_device_info, name) == 32, "");
_Static_assert(offsetof(gems_device_info, fast_f64) == 40, "");
_Static_assert(offsetof(gems_svd_options, max_sweeps) == 32, "");
_Static_assert(offsetof(gems_cumprod_options, reverse) == 20, "");
_Static_assert(offsetof(gems_call_options, entry) == 8, "");
_Static_assert(offsetof(gems_svd_options, stream) == 40, "");
_Static_assert(offsetof(gems_cumprod_options, stream) == 24, "");
_Static_assert(offsetof(gems_call_options, stream) == 16, "");

/* What stored modules rely on: format 1, and then formats 2 and 3. */
_Static_assert(offsetof(gems_module, entries) == 32, "");
_Static_assert(sizeof(gems_entry) == 88, "");
_Static_assert(sizeof(gems_kernel) == 32, "");
_Static_assert(offsetof(gems_device_limits, shared_bytes) == 8, "");
_Static_assert(offsetof(gems_thread, gather) == 80, "");
_Static_assert(offsetof(gems_device_limits, fast_f64) == 24, "");
_Static_assert(offsetof(gems_thread, cluster_rank) == 88, "");
_Static_assert(offsetof(gems_thread, map_shared) == 104, "");
_Static_assert(offsetof(gems_module, notes) == 40, "");
_Static_assert(sizeof(gems_entry_notes) == 16, "");
