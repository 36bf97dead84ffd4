// Distance in a space: the definition that every query's result is held to. Reals are packed, and
// are fx if `fixed` and else f32.
#ifndef RTK_OPS_DISTANCE_H
#define RTK_OPS_DISTANCE_H

#include "ops.h"

/// The square of a radius that is not negative or NaN, to compare with a distance.
RTK_INLINE rtk_u64 rtk_radius_square(rtk_bool fixed, rtk_u32 radius)
{
    return fixed ? (rtk_u64)radius * radius
                 : rtk_pack_f32(rtk_mul_f32(rtk_unpack_f32(radius), rtk_unpack_f32(radius)));
}

/// Takes one more axis into a distance: an integer, at first 0, that orders as its square does.
RTK_INLINE rtk_u64 rtk_distance_add(rtk_bool fixed, rtk_u64 sum, rtk_u32 from, rtk_u32 to,
                                    rtk_u32 wrap)
{
    if (!fixed) {
        rtk_f32 d = rtk_offset_f32(rtk_unpack_f32(from), rtk_unpack_f32(to), rtk_unpack_f32(wrap));
        return rtk_pack_f32(rtk_add_f32(rtk_unpack_f32(sum), rtk_mul_f32(d, d)));
    }
    rtk_i64 d = wrap == 0 ? (rtk_i64)(rtk_fx)to - (rtk_fx)from
                          : rtk_offset_fx((rtk_fx)from, (rtk_fx)to, (rtk_fx)wrap);
    // That is beyond any radius, and the sum could overflow.
    return d > RTK_I32_MAX || d < -RTK_I32_MAX || sum == RTK_U64_MAX ? RTK_U64_MAX
                                                                     : sum + (rtk_u64)(d * d);
}

/// Twice a radius, but at most `most`. Packed reals that are not negative order as their bits do.
RTK_INLINE rtk_u32 rtk_widened(rtk_bool fixed, rtk_u32 radius, rtk_u32 most)
{
    rtk_u64 doubled = fixed ? 2 * (rtk_u64)radius : (rtk_u64)radius + (1u << 23);
    return doubled < most ? (rtk_u32)doubled : most;
}

#endif
