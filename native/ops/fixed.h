// Q16.16 arithmetic: the exact result, rounded once (ties to even) and saturated once.
#ifndef RTK_OPS_FIXED_H
#define RTK_OPS_FIXED_H

#include "bits.h"
#include "compare.h"
#include "integer.h"

RTK_INLINE rtk_fx rtk_saturate(rtk_i64 raw)
{
    return (rtk_fx)rtk_min_i64(rtk_max_i64(raw, RTK_I32_MIN), RTK_I32_MAX);
}

/// The end of the range that lies on the side of `sign`.
RTK_INLINE rtk_fx rtk_limit(rtk_i32 sign)
{
    return (sign >> 31) ^ RTK_I32_MAX;
}

#if RTK_HAS_F64
/// Rounds and saturates a raw value; NaN gives 0.
RTK_INLINE rtk_fx rtk_saturate_f64(rtk_f64 raw)
{
    rtk_f64 held = rtk_min_f64(rtk_max_f64(raw, -0x1p31), 0x1p31 - 1.0);
    // At 1.5 * 2^52 the spacing is 1, so the sum's low bits are the rounded value.
    rtk_u64 bits = rtk_bits_f64(held + 0x1.8p52);
    return (rtk_fx)(raw == raw ? bits : 0);
}
#endif

RTK_INLINE rtk_fx rtk_add_fx(rtk_fx a, rtk_fx b)
{
    rtk_i32 sum = rtk_add_i32(a, b);
    return ((a ^ sum) & (b ^ sum)) < 0 ? rtk_limit(a) : sum;
}

RTK_INLINE rtk_fx rtk_sub_fx(rtk_fx a, rtk_fx b)
{
    rtk_i32 difference = rtk_sub_i32(a, b);
    return ((a ^ b) & (a ^ difference)) < 0 ? rtk_limit(a) : difference;
}

RTK_INLINE rtk_fx rtk_neg_fx(rtk_fx a)
{
    return -rtk_max_i32(a, -RTK_I32_MAX);
}

RTK_INLINE rtk_fx rtk_abs_fx(rtk_fx a)
{
    return rtk_max_i32(a, rtk_neg_fx(a));
}

RTK_INLINE rtk_fx rtk_mul_fx(rtk_fx a, rtk_fx b)
{
    rtk_u64 product = (rtk_u64)((rtk_i64)a * b);
    product += 0x7FFF + ((product >> 16) & 1);
    // Testing the high word keeps the comparison in 32-bit lanes.
    rtk_i32 high = (rtk_i32)(product >> 32);
    return (rtk_u32)high + 0x8000u > 0xFFFFu ? rtk_limit(high) : (rtk_fx)(product >> 16);
}

/// Rounds `whole + rest / divisor`, gives it a sign and saturates it. `whole` is below 2^62.
RTK_INLINE rtk_fx rtk_round_quotient(rtk_u64 whole, rtk_u64 rest, rtk_u64 divisor,
                                     rtk_bool negative)
{
    rtk_i64 size = (rtk_i64)(whole + (rest + (whole & 1) > divisor - rest));
    return rtk_saturate(negative ? -size : size);
}

/// The raw value `a / b`, for |a| below 2^62.
RTK_INLINE rtk_fx rtk_quotient(rtk_i64 a, rtk_i64 b)
{
    if (b == 0) {
        return a == 0 ? 0 : a < 0 ? RTK_I32_MIN : RTK_I32_MAX;
    }
    rtk_u64 top = rtk_magnitude(a), bottom = rtk_magnitude(b);
    return rtk_round_quotient(top / bottom, top % bottom, bottom, (a ^ b) < 0);
}

RTK_INLINE rtk_fx rtk_div_fx(rtk_fx a, rtk_fx b)
{
#if RTK_FAST_F64
    // A quotient that is not a tie misses one by 2^-48 of itself, so f64 cannot round onto it.
    return rtk_saturate_f64((rtk_f64)a * 65536.0 / (rtk_f64)b);
#else
    return rtk_quotient((rtk_i64)a * RTK_FX_ONE, b);
#endif
}

RTK_INLINE rtk_fx rtk_scale_fx(rtk_fx a, rtk_i64 factor)
{
    rtk_i64 limit = (rtk_i64)1 << 31;
    return rtk_saturate(a * rtk_min_i64(rtk_max_i64(factor, -limit), limit));
}

RTK_INLINE rtk_fx rtk_divide_fx(rtk_fx a, rtk_i64 divisor)
{
#if RTK_FAST_F64
    // A quotient that is not a tie misses one by 2^-32 of itself, so f64 cannot round onto it.
    return rtk_saturate_f64((rtk_f64)a / (rtk_f64)divisor);
#else
    return rtk_quotient(a, divisor);
#endif
}

RTK_ROUTINE rtk_fx rtk_ratio_fx(rtk_i64 a, rtk_i64 b)
{
    rtk_u64 top = rtk_magnitude(a), bottom = rtk_magnitude(b);
    if (top >> 46 == 0) {
        return rtk_quotient(a * RTK_FX_ONE, b);
    }
    if (top >> 16 >= bottom) {
        return (a ^ b) < 0 ? RTK_I32_MIN : RTK_I32_MAX;
    }
    rtk_u64 whole = top / bottom, rest = top % bottom;
    for (int bit = 0; bit < 16; bit++) {
        rtk_bool fits = 2 * rest >= bottom;
        whole = 2 * whole + fits;
        rest = 2 * rest - (fits ? bottom : 0);
    }
    return rtk_round_quotient(whole, rest, bottom, (a ^ b) < 0);
}

RTK_INLINE rtk_fx rtk_floordiv_fx(rtk_fx a, rtk_fx b)
{
    return b == 0 ? rtk_quotient(a, 0) : rtk_saturate(rtk_floordiv_i64(a, b) * RTK_FX_ONE);
}

RTK_INLINE rtk_fx rtk_mod_fx(rtk_fx a, rtk_fx b)
{
    return rtk_mod_i32(a, b);
}

RTK_INLINE rtk_fx rtk_floor_fx(rtk_fx a)
{
    return a & ~0xFFFF;
}

RTK_INLINE rtk_fx rtk_ceil_fx(rtk_fx a)
{
    return rtk_add_fx(rtk_floor_fx(a), (a & 0xFFFF) != 0 ? RTK_FX_ONE : 0);
}

RTK_INLINE rtk_fx rtk_round_fx(rtk_fx a)
{
    return rtk_add_fx(rtk_floor_fx(a), ((a & 0xFFFF) + 0x7FFF + ((a >> 16) & 1)) & RTK_FX_ONE);
}

/// The integer nearest to the square root of `square`, which is at most 3 * 2^62.
RTK_INLINE rtk_u64 rtk_nearest_root(rtk_u64 square)
{
#if RTK_FAST_F64
    // Even where this misses the floor by one, the answer is `root` or the next integer.
    rtk_u64 root = (rtk_u64)(rtk_i64)RTK_SQRT_F64(2.0 * (rtk_f64)(rtk_i64)((square + 1) >> 1));
#else
    rtk_u64 root = 0;
    for (rtk_u64 bit = (rtk_u64)1 << (rtk_top_bit(square | 1) / 2); bit != 0; bit >>= 1) {
        root |= (root | bit) * (root | bit) <= square ? bit : 0;
    }
#endif
    return root + (square > root * root + root);
}

RTK_INLINE rtk_fx rtk_sqrt_fx(rtk_fx a)
{
#if RTK_FAST_F64
    // The root of an integer below 2^47 misses every tie by 2^-50 of itself.
    return (rtk_fx)rtk_bits_f64(RTK_SQRT_F64((rtk_f64)rtk_max_i32(a, 0) * 65536.0) + 0x1.8p52);
#else
    return (rtk_fx)rtk_nearest_root((rtk_u64)rtk_max_i32(a, 0) << 16);
#endif
}

RTK_INLINE rtk_u64 rtk_square(rtk_fx a)
{
    return (rtk_u64)((rtk_i64)a * a);
}

RTK_INLINE rtk_fx rtk_length3_fx(rtk_fx x, rtk_fx y, rtk_fx z)
{
    return rtk_saturate((rtk_i64)rtk_nearest_root(rtk_square(x) + rtk_square(y) + rtk_square(z)));
}

RTK_INLINE rtk_fx rtk_length2_fx(rtk_fx x, rtk_fx y)
{
    return rtk_length3_fx(x, y, 0);
}

RTK_INLINE rtk_fx rtk_normalize3_fx(rtk_fx a, rtk_fx b, rtk_fx c)
{
    // The f32 estimate only picks two neighbours, so a device may get its last bits wrong.
    rtk_f32 x = (rtk_f32)a, y = (rtk_f32)b, z = (rtk_f32)c;
    rtk_f32 share = x * x / rtk_max_f32(x * x + y * y + z * z, 1.0f);
    rtk_i32 below = (rtk_i32)(RTK_SQRT_F32(share) * 65536.0f);
    // The upper one is nearer if (below + 1/2)^2 * sum < a^2 * 2^32. No vector gives a tie.
    rtk_u64 middle = (rtk_u64)(2 * below + 1);
    rtk_u64 sum = rtk_square(a) + rtk_square(b) + rtk_square(c);
    rtk_bool up =
        below < RTK_FX_ONE && rtk_product_high(middle * middle << 30, sum) < rtk_square(a);
    rtk_fx size = below + (rtk_i32)up;
    return a < 0 ? -size : size;
}

RTK_INLINE rtk_fx rtk_normalize2_fx(rtk_fx a, rtk_fx b)
{
    return rtk_normalize3_fx(a, b, 0);
}

RTK_INLINE rtk_fx rtk_offset_fx(rtk_fx a, rtk_fx b, rtk_fx size)
{
    if (size == 0) {
        return rtk_sub_fx(b, a);
    }
    rtk_u32 period = (rtk_u32)rtk_abs_i32(size);
    // Nearly all neighbours are this near, so this branch is predictable where those below are not.
    rtk_i64 direct = (rtk_i64)b - a;
    if ((rtk_u64)(2 * direct + period) <= 2 * (rtk_u64)period) {
        return (rtk_fx)direct;
    }
    rtk_u32 rest = b < a ? (rtk_u32)a - (rtk_u32)b : (rtk_u32)b - (rtk_u32)a;
    rtk_u32 turns = 0;
    if (rest >= period) {
        turns = rest / period;
        rest %= period;
    }
    // Half a turn goes to the even count of turns, as in f32, so swapping a and b only negates.
    rtk_fx way = (rtk_fx)(rest + (turns & 1) > period - rest ? rest - period : rest);
    return b < a ? -way : way;
}

#endif
