// exp, log and pow for f32. None has a branch or a table, so loops over them vectorise.
// Each polynomial is the Chebyshev interpolant of the function and interval in its comment.
#ifndef RTK_OPS_EXPONENTIAL_H
#define RTK_OPS_EXPONENTIAL_H

#include "floating.h"
#include "pair.h"

// The high part has 15 bits, so its product with any exponent is exact.
#define RTK_LN2_HIGH 0x1.62e4p-1f
#define RTK_LN2_LOW 0x1.7f7d1cp-20f

/// e^(high + low), for |low| at most 2^-10.
RTK_INLINE rtk_f32 rtk_exponential(rtk_f32 high, rtk_f32 low)
{
    // Beyond these the result is 0 or infinity anyway.
    rtk_f32 x = rtk_pick(high < -105.0f, -105.0f, rtk_pick(high > 89.0f, 89.0f, high));
    // At 1.5 * 2^23 the spacing is 1, so the sum's low bits count the doublings.
    rtk_f32 shifted = rtk_mul_add(x, 0x1.715476p0f, 0x1.8p23f);
    rtk_f32 doublings = shifted - 0x1.8p23f;
    rtk_pair rest =
        rtk_pair_sum(x - doublings * RTK_LN2_HIGH, low - rtk_mul_f32(doublings, RTK_LN2_LOW));
    rtk_f32 r = rest.high;
    // (e^r - 1 - r) / r^2, for |r| up to 0.347.
    rtk_f32 series =
        rtk_mul_add(rtk_mul_add(0x1.a125f4p-13f, r, 0x1.6d43d4p-10f), r, 0x1.1110ep-7f);
    series = rtk_mul_add(rtk_mul_add(series, r, 0x1.5554e8p-5f), r, 0x1.555556p-3f);
    series = rtk_mul_add(series, r, 0.5f);
    rtk_pair line = rtk_pair_sum(1.0f, r);
    rtk_f32 value =
        line.high + rtk_mul_add(r * r, series, rtk_mul_add(rest.low, line.high, line.low));
    // Two factors reach the exponents that one cannot.
    rtk_u32 biased = rtk_bits_f32(shifted) - rtk_bits_f32(0x1.8p23f) + 254;
    return rtk_mul_f32(value * rtk_unpack_f32(biased / 2 << 23),
                       rtk_unpack_f32((biased - biased / 2) << 23));
}

RTK_INLINE rtk_f32 rtk_exp_f32(rtk_f32 a)
{
    return rtk_exponential(a, 0.0f);
}

/// 2^exponent * (1 + fraction), with 1 + fraction between the roots of 1/2 and 2.
typedef struct {
    rtk_f32 exponent, fraction;
} rtk_binade;

/// Means nothing unless `a` is positive and finite.
RTK_INLINE rtk_binade rtk_binade_of(rtk_f32 a)
{
    const rtk_u32 root_half = 0x3F3504F3u;
    rtk_bool subnormal = a < 0x1p-126f;
    rtk_u32 above = rtk_bits_f32(a * rtk_pick(subnormal, 0x1p24f, 1.0f)) - root_half;
    rtk_binade binade;
    binade.exponent = (rtk_f32)((rtk_i32)above >> 23) - rtk_pick(subnormal, 24.0f, 0.0f);
    binade.fraction = rtk_unpack_f32((above & 0x7FFFFFu) + root_half) - 1.0f;
    return binade;
}

/// With s = f / (2 + f) and z = s^2, log(1 + f) = 2 s + s^3 (2/3 + this), for z in [0, 0.02945].
RTK_INLINE rtk_f32 rtk_log_series(rtk_f32 z)
{
    return rtk_mul_f32(
        rtk_mul_add(rtk_mul_add(0x1.d808a2p-3f, z, 0x1.247a2cp-2f), z, 0x1.9999a4p-2f), z);
}

/// log(a) for a positive, finite `a`.
RTK_INLINE rtk_f32 rtk_logarithm(rtk_f32 a)
{
    rtk_binade binade = rtk_binade_of(a);
    rtk_f32 f = binade.fraction, s = rtk_div_f32(f, 2.0f + f), z = s * s;
    // 2 s = f - s f, which leaves the division's error in a small term.
    rtk_f32 tail = rtk_mul_f32(s, f - rtk_mul_f32(z, 0x1.555556p-1f + rtk_log_series(z)));
    rtk_pair sum = rtk_pair_sum(binade.exponent * RTK_LN2_HIGH, f);
    return sum.high + (rtk_mul_add(binade.exponent, RTK_LN2_LOW, sum.low) - tail);
}

RTK_INLINE rtk_f32 rtk_log_f32(rtk_f32 a)
{
    rtk_f32 infinity = rtk_unpack_f32(RTK_F32_INFINITY);
    rtk_f32 special =
        rtk_pick(a == 0.0f, -infinity, rtk_pick(a < 0.0f, rtk_unpack_f32(RTK_F32_NAN), a));
    return rtk_pick((a > 0.0f) & (a < infinity), rtk_logarithm(a), special);
}

/// log(a) to some 32 bits, since pow multiplies its error by up to 104.
RTK_INLINE rtk_pair rtk_long_logarithm(rtk_f32 a)
{
    rtk_binade binade = rtk_binade_of(a);
    rtk_pair s =
        rtk_pair_divide(rtk_pair_make(binade.fraction, 0.0f), rtk_pair_sum(2.0f, binade.fraction));
    rtk_pair z = rtk_pair_multiply(s, s);
    rtk_pair series = rtk_pair_sum(0x1.555556p-1f, rtk_log_series(z.high) - 0x1.555556p-26f);
    rtk_pair tail = rtk_pair_multiply(rtk_pair_multiply(z, s), series);
    rtk_pair head = rtk_pair_sum(binade.exponent * RTK_LN2_HIGH, 2.0f * s.high);
    rtk_pair sum = rtk_pair_sum(head.high, tail.high);
    rtk_f32 small = (head.low + sum.low) + (2.0f * s.low + tail.low);
    return rtk_pair_sum(sum.high, rtk_mul_add(binade.exponent, RTK_LN2_LOW, small));
}

RTK_INLINE rtk_f32 rtk_pow_f32(rtk_f32 x, rtk_f32 y)
{
    rtk_f32 infinity = rtk_unpack_f32(RTK_F32_INFINITY), size = rtk_abs_f32(x);
    // Any larger power, infinity too, acts as this even one does.
    rtk_f32 power = rtk_pick(rtk_abs_f32(y) > 0x1p40f, rtk_flip_sign(0x1p40f, rtk_bits_f32(y)), y);
    rtk_pair exponent = rtk_pair_multiply(rtk_long_logarithm(size), rtk_pair_make(power, 0.0f));
    rtk_bool in_range = rtk_abs_f32(exponent.high) < 128.0f;
    rtk_f32 value = rtk_exponential(exponent.high, rtk_pick(in_range, exponent.low, 0.0f));

    rtk_bool extreme = (size == 0.0f) | (size == infinity);
    value = rtk_pick(extreme, rtk_pick((size == 0.0f) == (y < 0.0f), infinity, 0.0f), value);
    rtk_bool whole = rtk_round_f32(power) == power;
    rtk_bool odd = whole & (rtk_round_f32(0.5f * power) != 0.5f * power);
    value = rtk_flip_sign(value, rtk_bits_f32(x) & odd << 31);
    rtk_bool undefined = (x != x) | (y != y) | ((x < 0.0f) & ~(whole | extreme) & 1);
    value = rtk_pick(undefined, rtk_unpack_f32(RTK_F32_NAN), value);
    return rtk_pick((x == 1.0f) | (y == 0.0f), 1.0f, value);
}

#endif
