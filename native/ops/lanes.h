// Forms that vectorise, of operations that do not. `rtk_<family>_near_<type>` gives the bits of the
// operation wherever `rtk_<family>_is_near_<type>` holds, and `…_wide_…` gives them everywhere.
#ifndef RTK_OPS_LANES_H
#define RTK_OPS_LANES_H

#include "ops.h"

// At 1.5 * 2^52 the spacing is 1, so the low bits of a sum with it are the other term, rounded.
#define RTK_ROUNDER 0x1.8p52

RTK_INLINE rtk_u32 rtk_apart(rtk_fx a, rtk_fx b)
{
    return (rtk_u32)rtk_max_i32(a, b) - (rtk_u32)rtk_min_i32(a, b);
}

// Whether an offset is plainly the difference, as it is between neighbours but across a seam.
RTK_INLINE rtk_bool rtk_offset_is_near_f32(rtk_f32 a, rtk_f32 b, rtk_f32 size)
{
    return rtk_abs_f32(b - a) <= (size == 0 ? __builtin_inff() : 0.25f * rtk_abs_f32(size));
}

RTK_INLINE rtk_bool rtk_offset_is_near_fx(rtk_fx a, rtk_fx b, rtk_fx size)
{
    return rtk_apart(a, b) <= (rtk_u32)(size == 0 ? RTK_I32_MAX : rtk_abs_fx(size) / 2);
}

#define rtk_offset_near_f32(a, b, size) rtk_sub_f32(b, a)
#define rtk_offset_near_fx(a, b, size) rtk_sub_i32(b, a)

// The same where it may be one turn less, which costs more.
RTK_INLINE rtk_bool rtk_seam_offset_is_near_f32(rtk_f32 a, rtk_f32 b, rtk_f32 size)
{
    return rtk_abs_f32(b - a) <= (size == 0 ? __builtin_inff() : rtk_abs_f32(size));
}

RTK_INLINE rtk_f32 rtk_seam_offset_near_f32(rtk_f32 a, rtk_f32 b, rtk_f32 size)
{
    const rtk_f32 direct = b - a, period = size == 0 ? __builtin_inff() : rtk_abs_f32(size);
    const rtk_f32 turn = rtk_flip_sign(period, rtk_bits_f32(direct));
    return direct - rtk_pick(2.0f * rtk_abs_f32(direct) > period, turn, 0.0f);
}

RTK_INLINE rtk_bool rtk_seam_offset_is_near_fx(rtk_fx a, rtk_fx b, rtk_fx size)
{
    return rtk_apart(a, b) <= (((rtk_u32)rtk_abs_i32(size) - 1) & RTK_I32_MAX);
}

RTK_INLINE rtk_fx rtk_seam_offset_near_fx(rtk_fx a, rtk_fx b, rtk_fx size)
{
    const rtk_u32 period = (rtk_u32)rtk_abs_i32(size), is_back = 0 - (rtk_u32)(b < a);
    const rtk_u32 turn = period & (0 - (rtk_u32)(rtk_apart(a, b) > period / 2));
    return rtk_sub_i32(rtk_sub_i32(b, a), (rtk_i32)((turn ^ is_back) - is_back));
}

RTK_INLINE rtk_i32 rtk_floordiv_wide_i32(rtk_i32 a, rtk_i32 b)
{
    const rtk_i32 nearest = (rtk_i32)rtk_bits_f64((rtk_f64)a / (rtk_f64)b + RTK_ROUNDER);
    const rtk_i32 rest = rtk_sub_i32(a, rtk_mul_i32(nearest, b));
    return rtk_sub_i32(nearest, (rest != 0) & ((rest ^ b) < 0)) & -(b != 0);
}

RTK_INLINE rtk_i32 rtk_mod_wide_i32(rtk_i32 a, rtk_i32 b)
{
    return rtk_sub_i32(a, rtk_mul_i32(rtk_floordiv_wide_i32(a, b), b)) & -(b != 0);
}

#define rtk_mod_wide_fx rtk_mod_wide_i32

// An estimate of a raw value that is good to 2^-18 rounds as the value does, unless it is near a
// tie.
RTK_INLINE rtk_bool rtk_estimate_is_sure(rtk_f64 raw)
{
    return (((rtk_u32)rtk_bits_f64(raw * 0x1p17 + RTK_ROUNDER) + 0x10001u) & 0x1FFFFu) > 2;
}

#define RTK_DEFINE_ESTIMATED(family, parameters, estimate)                                         \
    RTK_INLINE rtk_bool rtk_##family##_is_near_fx parameters                                       \
    {                                                                                              \
        return rtk_estimate_is_sure(estimate);                                                     \
    }                                                                                              \
    RTK_INLINE rtk_fx rtk_##family##_near_fx parameters                                            \
    {                                                                                              \
        return (rtk_fx)rtk_bits_f64((estimate) + RTK_ROUNDER);                                     \
    }

// The last term keeps the zero vector zero, and is lost beside any other's square.
RTK_INLINE rtk_f64 rtk_estimate_share(rtk_f64 a, rtk_f64 b, rtk_f64 c)
{
    return a * (65536.0 / RTK_SQRT_F64(a * a + b * b + (c * c + 0x1p-60)));
}

RTK_INLINE rtk_f64 rtk_estimate_sine(rtk_fx angle, rtk_f64 more_half_turns)
{
    const rtk_f64 half_turns = angle * (0x1.45F306DC9C883p-2 / 65536.0) + more_half_turns;
    const rtk_f64 whole = half_turns + RTK_ROUNDER;
    const rtk_f64 u = 2.0 * (half_turns - (whole - RTK_ROUNDER)), square = u * u;
    rtk_f64 sum = (rtk_f64)rtk_sine_series[0];
#pragma GCC unroll 6
    for (int i = 1; i < 7; i++) {
        sum = sum * square + (rtk_f64)rtk_sine_series[i];
    }
    return rtk_unpack_f64(rtk_bits_f64(sum * u * 0x1p-45) ^ rtk_bits_f64(whole) << 63);
}

RTK_DEFINE_ESTIMATED(sin, (rtk_fx a), rtk_estimate_sine(a, 0.0))
RTK_DEFINE_ESTIMATED(cos, (rtk_fx a), rtk_estimate_sine(a, 0.5))
RTK_DEFINE_ESTIMATED(normalize2, (rtk_fx a, rtk_fx b), rtk_estimate_share(a, b, 0))
RTK_DEFINE_ESTIMATED(normalize3, (rtk_fx a, rtk_fx b, rtk_fx c), rtk_estimate_share(a, b, c))

#endif
