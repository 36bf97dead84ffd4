// XXH3-64 with seed 0 and the default secret, from its published specification.
#ifndef RTK_CORE_XXH3_H
#define RTK_CORE_XXH3_H

#include <stddef.h>
#include <stdint.h>

#include "retick/base.h"

/// Hashes `size` bytes at any alignment; `data` may be NULL if there are none. The processor must
/// have the path `isa`, which changes the speed and never the result.
uint64_t rtk_xxh3(rtk_isa isa, const void *data, size_t size);

#endif
