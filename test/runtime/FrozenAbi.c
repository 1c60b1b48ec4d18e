/* The header is plain C, and the layout of its structs is frozen. */
#include "gems/gems.h"

#include <stddef.h>

_Static_assert(sizeof(gems_layout) == 264, "");
_Static_assert(sizeof(gems_tensor) == 272, "");
_Static_assert(sizeof(gems_value) == 8, "");
_Static_assert(offsetof(gems_handle_options, schedule_seed) == 24, "");
_Static_assert(offsetof(gems_device_info, name) == 32, "");
_Static_assert(offsetof(gems_svd_options, max_sweeps) == 32, "");
_Static_assert(offsetof(gems_cumprod_options, reverse) == 20, "");
_Static_assert(offsetof(gems_call_options, entry) == 8, "");
