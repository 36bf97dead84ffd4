// What every executor of a plan agrees on about rows, sites and faults, on any device.
#ifndef RTK_OPS_ROWS_H
#define RTK_OPS_ROWS_H

#include "types.h"

#define RTK_NONE 0xFFFFFFFFu
#define RTK_ITERATION_LIMIT (1u << 24)

/// Where a slot's entity is. A free slot has the table RTK_NONE.
typedef struct rtk_location {
    rtk_u32 table;
    rtk_u32 row;
} rtk_location;

typedef enum rtk_fault_kind {
    RTK_FAULT_NONE,
    RTK_FAULT_CHECK,
    RTK_FAULT_INDEX,   ///< value: the index, packed
    RTK_FAULT_MISSING, ///< value: the entity
    RTK_FAULT_SITE,    ///< value: the axis in the high half, the coordinate in the low half
    RTK_FAULT_ITERATIONS,
    RTK_FAULT_MEMORY
} rtk_fault_kind;

/// A coordinate brought inside its axis as `edges` (0 error, 1 wrap, 2 clamp) says, or -1.
RTK_ROUTINE rtk_i32 rtk_site_axis(rtk_i32 at, rtk_i32 size, rtk_u32 edges)
{
    if ((rtk_u32)at < (rtk_u32)size) {
        return at;
    }
    if (edges == 1) {
        return at % size < 0 ? at % size + size : at % size;
    }
    return edges == 2 ? (at < 0 ? 0 : size - 1) : -1;
}

/// The row of a site; or RTK_NONE, with the value of the RTK_FAULT_SITE in `outside`.
RTK_INLINE rtk_u32 rtk_site_row(const rtk_i32 *shape, rtk_u32 edges, rtk_i32 x, rtk_i32 y,
                                rtk_i32 z, rtk_u64 *outside)
{
    rtk_i32 i = rtk_site_axis(x, shape[0], edges);
    rtk_i32 j = rtk_site_axis(y, shape[1], edges);
    rtk_i32 k = rtk_site_axis(z, shape[2], edges);
    if ((i | j | k) < 0) {
        rtk_u64 axis = i < 0 ? 0 : j < 0 ? 1 : 2;
        *outside = axis << 32 | (rtk_u32)(i < 0 ? x : j < 0 ? y : z);
        return RTK_NONE;
    }
    return (rtk_u32)((k * shape[1] + j) * shape[0] + i);
}

#endif
