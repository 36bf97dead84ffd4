// Binary search, in the subset that C11 and OpenCL C 1.2 share.
#ifndef RTK_CORE_BISECT_H
#define RTK_CORE_BISECT_H

#include "ops/routine.h"

/// The first of `count` ascending keys that is not below `key`.
RTK_INLINE rtk_u32 rtk_count_below(RTK_GLOBAL const rtk_u64 *sorted, rtk_u32 count, rtk_u64 key)
{
    rtk_u32 low = 0;
    while (count > 0) {
        rtk_u32 middle = count / 2;
        rtk_bool below = sorted[low + middle] < key;
        low += below ? middle + 1 : 0;
        count = below ? count - middle - 1 : middle;
    }
    return low;
}

#endif
