#include "core/xxh3.h"

#include "core/xxh3_simd.h"

uint64_t rtk_xxh3(rtk_isa isa, const void *data, size_t size)
{
    if (size <= 240) {
        return rtk_xxh3_short(data, size);
    }
    uint64_t lanes[RTK_XXH3_LANES] = RTK_XXH3_FIRST_LANES;
    RTK_ISA_SELECT(isa, rtk_xxh3_path)->absorb(lanes, data, size, rtk_xxh3_secret);
    return rtk_xxh3_merge(lanes, size);
}
