// IEEE arithmetic, and the exact f32 operations built from it.
#ifndef RTK_OPS_FLOATING_H
#define RTK_OPS_FLOATING_H

#include "bits.h"
#include "compare.h"
#include "fallback.h"

#define RTK_DIVIDE(a, b) ((a) / (b))
#ifdef RTK_SOFT_DIVIDE
#define RTK_DIVIDE_F32 rtk_soft_divide
#elif !defined(RTK_DIVIDE_F32)
#define RTK_DIVIDE_F32 RTK_DIVIDE
#endif
#ifdef RTK_SOFT_ROOT
#define RTK_ROOT_F32 rtk_soft_root
#elif !defined(RTK_ROOT_F32)
#define RTK_ROOT_F32 RTK_SQRT_F32
#endif

#define RTK_DEFINE_FLOAT(t, sign, divide, root)                                                    \
    RTK_DEFINE2(add_##t, rtk_##t, rtk_##t, a + b)                                                  \
    RTK_DEFINE2(sub_##t, rtk_##t, rtk_##t, a - b)                                                  \
    RTK_DEFINE2(mul_##t, rtk_##t, rtk_##t, RTK_ROUNDED(t, a *b))                                   \
    RTK_DEFINE2(div_##t, rtk_##t, rtk_##t, divide(a, b))                                           \
    RTK_DEFINE1(neg_##t, rtk_##t, rtk_##t, -a)                                                     \
    RTK_DEFINE1(abs_##t, rtk_##t, rtk_##t, rtk_unpack_##t(rtk_bits_##t(a) & ~(sign)))              \
    RTK_DEFINE1(sqrt_##t, rtk_##t, rtk_##t, root(a))

RTK_DEFINE_FLOAT(f32, RTK_F32_SIGN, RTK_DIVIDE_F32, RTK_ROOT_F32)
#if RTK_HAS_F64
RTK_DEFINE_FLOAT(f64, RTK_F64_SIGN, RTK_DIVIDE, RTK_SQRT_F64)
#endif

/// `a * b + c`, rounded twice. Any product that is not exact reaches a sum through this or
/// rtk_mul_f32, and any quotient is rtk_div_f32's, so that a device's fallbacks cover them.
RTK_INLINE rtk_f32 rtk_mul_add(rtk_f32 a, rtk_f32 b, rtk_f32 c)
{
    return rtk_mul_f32(a, b) + c;
}

RTK_INLINE rtk_f32 rtk_round_f32(rtk_f32 a)
{
    // From 2^23 up the spacing is at least 1, so the addition does the rounding.
    rtk_f32 size = rtk_abs_f32(a);
    rtk_f32 shift = size < 0x1p23f ? 0x1p23f : 0.0f;
    return rtk_flip_sign((size + shift) - shift, rtk_bits_f32(a));
}

RTK_INLINE rtk_f32 rtk_floor_f32(rtk_f32 a)
{
    rtk_f32 nearest = rtk_round_f32(a);
    return nearest - (nearest > a ? 1.0f : 0.0f);
}

RTK_INLINE rtk_f32 rtk_ceil_f32(rtk_f32 a)
{
    return -rtk_floor_f32(-a);
}

/// Whether `a` is within two periods of zero, as a position is that has just left its box. A loop
/// that has checked this for all its rows can call `rtk_mod_near_f32`, which vectorises.
RTK_INLINE rtk_bool rtk_mod_is_near_f32(rtk_f32 a, rtk_f32 b)
{
    return rtk_abs_f32(a) < 2.0f * rtk_abs_f32(b);
}

RTK_INLINE rtk_f32 rtk_remainder_near(rtk_f32 a, rtk_f32 b)
{
    rtk_f32 size = rtk_abs_f32(a), period = rtk_abs_f32(b);
    return size - (size >= period ? period : 0.0f);
}

/// The exact remainder of |a| / |b|.
RTK_ROUTINE rtk_f32 rtk_remainder_far(rtk_f32 a, rtk_f32 b)
{
    rtk_u32 top = rtk_bits_f32(a) & ~RTK_F32_SIGN, bottom = rtk_bits_f32(b) & ~RTK_F32_SIGN;
    if (top >= RTK_F32_INFINITY || bottom > RTK_F32_INFINITY || bottom == 0) {
        return rtk_unpack_f32(RTK_F32_NAN);
    }
    // Each operand is an integer of 24 bits times 2^(scale - 149).
    rtk_u32 top_scale = rtk_max_u32(top >> 23, 1) - 1, scale = rtk_max_u32(bottom >> 23, 1) - 1;
    rtk_u64 rest = top - (top_scale << 23), period = bottom - (scale << 23);
    rtk_u32 gap = top_scale - scale;
    do {
        rtk_u32 step = rtk_min_u32(gap, 40);
        rest = (rest << step) % period;
        gap -= step;
    } while (gap != 0);
    return (rtk_f32)(rtk_i32)rest * rtk_unpack_f32(scale < 23 ? 1u << scale : (scale - 22) << 23);
}

RTK_INLINE rtk_f32 rtk_remainder(rtk_f32 a, rtk_f32 b)
{
    return rtk_mod_is_near_f32(a, b) ? rtk_remainder_near(a, b) : rtk_remainder_far(a, b);
}

/// Whether rounding the quotient down, and not towards zero, changes it.
RTK_INLINE rtk_bool rtk_remainder_crosses(rtk_f32 rest, rtk_f32 a, rtk_f32 b)
{
    return (rest != 0.0f) & ((rtk_i32)(rtk_bits_f32(a) ^ rtk_bits_f32(b)) < 0);
}

RTK_INLINE rtk_f32 rtk_mod_from_remainder(rtk_f32 rest, rtk_f32 a, rtk_f32 b)
{
    rtk_f32 other = rtk_abs_f32(b) - rest;
    return rtk_flip_sign(rtk_remainder_crosses(rest, a, b) ? other : rest, rtk_bits_f32(b));
}

RTK_INLINE rtk_f32 rtk_mod_near_f32(rtk_f32 a, rtk_f32 b)
{
    return rtk_mod_from_remainder(rtk_remainder_near(a, b), a, b);
}

RTK_INLINE rtk_f32 rtk_mod_f32(rtk_f32 a, rtk_f32 b)
{
    return rtk_mod_from_remainder(rtk_remainder(a, b), a, b);
}

RTK_INLINE rtk_f32 rtk_floordiv_f32(rtk_f32 a, rtk_f32 b)
{
    if (b == 0.0f) {
        return rtk_div_f32(a, b);
    }
    rtk_f32 rest = rtk_remainder(a, b);
    rtk_f32 quotient = rtk_div_f32(rtk_flip_sign(rtk_abs_f32(a) - rest, rtk_bits_f32(a)), b);
    quotient -= rtk_remainder_crosses(rest, a, b) ? 1.0f : 0.0f;
    // The quotient is whole but for rounding errors.
    rtk_f32 whole = rtk_floor_f32(quotient);
    return quotient - whole > 0.5f ? whole + 1.0f : whole;
}

RTK_INLINE rtk_f32 rtk_offset_f32(rtk_f32 a, rtk_f32 b, rtk_f32 size)
{
    rtk_f32 direct = b - a;
    rtk_f32 around = rtk_mul_f32(size, rtk_round_f32(rtk_div_f32(direct, size)));
    rtk_bool wraps = (size != 0.0f) & (2.0f * rtk_abs_f32(direct) > rtk_abs_f32(size));
    return direct - (wraps ? around : 0.0f);
}

#endif
