// What xxh3.c shares with each path's loop for long inputs.
#ifndef RTK_CORE_XXH3_SIMD_H
#define RTK_CORE_XXH3_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "core/isa.h"
#include "core/xxh3_parts.h"

typedef struct rtk_xxh3_path {
    /// Folds `size` bytes, at least 64, into the lanes.
    void (*absorb)(uint64_t lanes[RTK_XXH3_LANES], const uint8_t *data, size_t size,
                   const uint8_t secret[RTK_XXH3_SECRET_SIZE]);
} rtk_xxh3_path;

RTK_ISA_DECLARE(rtk_xxh3_path, rtk_xxh3_path);

#endif
