// The cell of a coordinate, as core/space.h defines it, without f64. Cells count from 0 here.
#ifndef RTK_CORE_GPU_CELLS_H
#define RTK_CORE_GPU_CELLS_H

#include "ops/ops.h"

#define RTK_MIDDLE_CELL (1u << 30)
/// Beyond every cell: where a row goes whose position is not finite.
#define RTK_LOST_CELL RTK_U32_MAX

RTK_INLINE rtk_bool rtk_is_placed(rtk_bool fixed, rtk_u32 packed)
{
    return fixed || (packed & ~RTK_F32_SIGN) < RTK_F32_INFINITY;
}

RTK_INLINE rtk_u32 rtk_cell_at(rtk_i64 cell)
{
    const rtk_i64 middle = RTK_MIDDLE_CELL;
    return (rtk_u32)(rtk_min_i64(rtk_max_i64(cell, -middle), middle) + middle);
}

/// An f64 quotient of two f32 that is below 2^30 never rounds onto an integer, so its floor is the
/// exact quotient's. `packed` may be infinite.
RTK_ROUTINE rtk_u32 rtk_cell_f32(rtk_u32 packed, rtk_u32 side)
{
    // Each operand is an integer of 24 bits times 2^scale.
    rtk_u32 size = packed & ~RTK_F32_SIGN;
    rtk_u32 scale = rtk_max_u32(size >> 23, 1) - 1, side_scale = rtk_max_u32(side >> 23, 1) - 1;
    rtk_u64 top = size - (scale << 23), bottom = side - (side_scale << 23), whole = 0;
    rtk_bool inexact = size != 0;
    if (size >= RTK_F32_INFINITY || (size >= side && scale - side_scale > 32)) {
        whole = RTK_MIDDLE_CELL;
    } else if (size >= side) {
        top <<= scale - side_scale;
        whole = top / bottom;
        inexact = whole * bottom != top;
    }
    return rtk_cell_at(packed >> 31 ? -(rtk_i64)(whole + inexact) : (rtk_i64)whole);
}

/// A finite coordinate taken modulo `size`, unless that is 0.
RTK_INLINE rtk_u32 rtk_wrapped(rtk_bool fixed, rtk_u32 packed, rtk_u32 size)
{
    // As unsigned bits, the negative coordinates are above any size too.
    if (size == 0 || packed < size) {
        return packed;
    }
    return fixed ? (rtk_u32)rtk_mod_fx((rtk_fx)packed, (rtk_fx)size)
                 : rtk_bits_f32(rtk_mod_f32(rtk_unpack_f32(packed), rtk_unpack_f32(size)));
}

RTK_INLINE rtk_u32 rtk_cell_of(rtk_bool fixed, rtk_u32 packed, rtk_u32 side)
{
    return fixed ? rtk_cell_at(rtk_floordiv_i32((rtk_fx)packed, (rtk_fx)side))
                 : rtk_cell_f32(packed, side);
}

#endif
