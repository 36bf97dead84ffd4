// sin, cos, tan and atan2 for f32. None has a branch or a table, so loops over them vectorise.
// Each polynomial is the Chebyshev interpolant of the function and interval in its comment.
#ifndef RTK_OPS_TRIGONOMETRY_H
#define RTK_OPS_TRIGONOMETRY_H

#include "floating.h"
#include "pair.h"

/// `quadrant` right angles, plus `rest` radians within pi/4 of zero.
typedef struct {
    rtk_u32 quadrant;
    rtk_pair rest;
} rtk_angle;

RTK_INLINE rtk_u32 rtk_funnel(rtk_u32 first, rtk_u32 second, rtk_u32 shift)
{
    return first << shift | second >> 1 >> (31 - shift);
}

/// The float with the bits `size`, which is at least 1/2, in units of 2^-64 turns (Payne and
/// Hanek). Its exponent picks the 96 bits of 2/pi that are neither whole turns nor negligible.
RTK_INLINE rtk_u64 rtk_turns(rtk_u32 size)
{
    rtk_u32 start = (size >> 23) - 120;
    rtk_u32 by4 = 0u - (start >> 7 & 1), by2 = 0u - (start >> 6 & 1), by1 = 0u - (start >> 5 & 1);
    rtk_u32 a = rtk_blend(by4, 0xF534DDC0u, rtk_blend(by2, 0x4E441529u, 0));
    rtk_u32 b = rtk_blend(by4, 0xDB629599u, rtk_blend(by2, 0xFC2757D1u, 0xA2F9836Eu));
    rtk_u32 c = rtk_blend(by4, 0x3C439041u, rtk_blend(by2, 0xF534DDC0u, 0x4E441529u));
    rtk_u32 d = rtk_blend(by4, 0xFE5163ABu, rtk_blend(by2, 0xDB629599u, 0xFC2757D1u));
    rtk_u32 e = rtk_blend(by2, 0x3C439041u, 0xF534DDC0u);
    a = rtk_blend(by1, b, a);
    b = rtk_blend(by1, c, b);
    c = rtk_blend(by1, d, c);
    d = rtk_blend(by1, e, d);
    rtk_u32 digits = (size & 0x7FFFFFu) | 0x800000u;
    rtk_u32 top = digits * rtk_funnel(a, b, start & 31);
    rtk_u64 middle = (rtk_u64)digits * rtk_funnel(b, c, start & 31);
    rtk_u64 bottom = (rtk_u64)digits * rtk_funnel(c, d, start & 31);
    return ((rtk_u64)top << 32) + middle + (bottom >> 32);
}

/// Reduces |a|. The rest is NaN if `a` is not finite.
RTK_INLINE rtk_angle rtk_reduce_angle(rtk_f32 a)
{
    rtk_f32 size = rtk_abs_f32(a);
    rtk_u64 turns = rtk_turns(rtk_bits_f32(size));
    rtk_u32 upper = (rtk_u32)(turns >> 32), lower = (rtk_u32)turns;
    // The signed part of a right angle, in three exact pieces: its first 30 bits can cancel.
    rtk_f32 first = (rtk_f32)((rtk_i32)(upper << 2) >> 10) * 0x1p-22f;
    rtk_f32 second = (rtk_f32)(rtk_i32)((upper & 0xFFu) << 12 | lower >> 20) * 0x1p-42f;
    rtk_f32 third = (rtk_f32)(rtk_i32)(lower & 0xFFFFFu) * 0x1p-62f;
    rtk_pair part = rtk_pair_sum(first, second);
    rtk_pair halves = rtk_pair_split(part.high);
    // Times pi/2, whose first 12 bits give an exact product.
    rtk_f32 small = rtk_mul_add(halves.high, 0x1.fb5444p-12f,
                                rtk_mul_f32(halves.low + (part.low + third), 0x1.921fb6p0f));
    rtk_pair rest = rtk_pair_sum(halves.high * 0x1.92p0f, small);

    rtk_bool reduced = size >= 0.5f;
    rtk_angle angle;
    angle.quadrant = (upper + 0x20000000u) >> 30 & (0u - reduced);
    angle.rest.high = rtk_pick(reduced, rest.high, size) + (size - size);
    angle.rest.low = rtk_pick(reduced, rest.low, 0.0f);
    return angle;
}

/// The sine of an angle, in a pair whose high half is the rounded sum.
RTK_INLINE rtk_pair rtk_sine(rtk_pair rest, rtk_u32 quadrant)
{
    rtk_f32 r = rest.high, z = r * r;
    // (sin(r) / r - 1) / z and (cos(r) - 1 + z / 2) / z^2, for z in [0, 0.62].
    rtk_f32 odd = rtk_mul_add(0x1.6db8acp-19f, z, -0x1.a01396p-13f);
    odd = rtk_mul_add(rtk_mul_add(odd, z, 0x1.11110ep-7f), z, -0x1.555556p-3f);
    rtk_f32 even =
        rtk_mul_add(rtk_mul_add(0x1.9bd314p-16f, z, -0x1.6c12c8p-10f), z, 0x1.555554p-5f);
    rtk_pair bend = rtk_pair_sum(1.0f, rtk_mul_f32(-0.5f, z));
    rtk_f32 sine_tail = rtk_mul_add(r * z, odd, rtk_mul_f32(rest.low, bend.high));
    rtk_f32 cosine_tail = bend.low + (rtk_mul_f32(z * z, even) - rtk_mul_f32(r, rest.low));
    rtk_pair sum = rtk_pair_sum(rtk_pick(quadrant & 1, bend.high, r),
                                rtk_pick(quadrant & 1, cosine_tail, sine_tail));
    return rtk_pair_make(rtk_flip_sign(sum.high, quadrant << 30),
                         rtk_flip_sign(sum.low, quadrant << 30));
}

RTK_INLINE rtk_f32 rtk_sin_f32(rtk_f32 a)
{
    rtk_angle angle = rtk_reduce_angle(a);
    return rtk_flip_sign(rtk_sine(angle.rest, angle.quadrant).high, rtk_bits_f32(a));
}

RTK_INLINE rtk_f32 rtk_cos_f32(rtk_f32 a)
{
    rtk_angle angle = rtk_reduce_angle(a);
    return rtk_sine(angle.rest, angle.quadrant + 1).high;
}

RTK_INLINE rtk_f32 rtk_tan_f32(rtk_f32 a)
{
    rtk_angle angle = rtk_reduce_angle(a);
    rtk_pair ratio = rtk_pair_divide(rtk_sine(angle.rest, angle.quadrant),
                                     rtk_sine(angle.rest, angle.quadrant + 1));
    return rtk_flip_sign(ratio.high + ratio.low, rtk_bits_f32(a));
}

RTK_INLINE rtk_f32 rtk_atan2_f32(rtk_f32 y, rtk_f32 x)
{
    rtk_u32 rise = rtk_bits_f32(y) & ~RTK_F32_SIGN, run = rtk_bits_f32(x) & ~RTK_F32_SIGN;
    rtk_u32 least = rtk_min_u32(rise, run), most = rtk_max_u32(rise, run);
    // Scaling the longer side to about 1 keeps the pair arithmetic in range.
    rtk_f32 scale = rtk_unpack_f32((254 - rtk_min_u32(most >> 23, 253)) << 23);
    rtk_bool infinite = most == RTK_F32_INFINITY;
    rtk_f32 a = rtk_pick(infinite, rtk_pick(least == most, 1.0f, 0.0f),
                         rtk_mul_f32(rtk_unpack_f32(least), scale));
    rtk_f32 b = rtk_pick(infinite | (most == 0), 1.0f, rtk_unpack_f32(most) * scale);

    // Above 1/2, atan(a / b) = pi/4 + atan((a - b) / (a + b)), and the subtraction is exact.
    rtk_bool turned = a + a > b;
    rtk_pair slope = rtk_pair_divide(rtk_pair_make(a - rtk_pick(turned, b, 0.0f), 0.0f),
                                     rtk_pair_sum(b, rtk_pick(turned, a, 0.0f)));
    rtk_f32 t = slope.high, z = rtk_mul_f32(t, t);
    // (atan(t) / t - 1) / z, for z in [0, 1/4].
    rtk_f32 series =
        rtk_mul_add(rtk_mul_add(0x1.5a2b0ep-5f, z, -0x1.51538ap-4f), z, 0x1.c2d782p-4f);
    series = rtk_mul_add(rtk_mul_add(series, z, -0x1.247348p-3f), z, 0x1.9998f2p-3f);
    series = rtk_mul_add(series, z, -0x1.555556p-2f);
    // The low half of a tiny slope has underflowed.
    rtk_f32 tail =
        rtk_mul_add(t * z, series, rtk_mul_f32(rtk_pick(z > 0.0f, slope.low, 0.0f), 1.0f - z));

    // Mirror in the diagonal and in the y axis. The first 21 bits of pi/4 multiply exactly.
    rtk_u32 steep = 0u - (rise > run), left = 0u - (rtk_bits_f32(x) >> 31);
    rtk_u32 eighths = rtk_blend(steep, 2 - turned, turned);
    rtk_f32 base = (rtk_f32)(rtk_i32)rtk_blend(left, 4 - eighths, eighths);
    rtk_pair sum = rtk_pair_sum(base * 0x1.921fbp-1f, rtk_flip_sign(t, steep ^ left));
    rtk_f32 small = sum.low + rtk_mul_add(base, 0x1.5110b4p-23f, rtk_flip_sign(tail, steep ^ left));
    return rtk_flip_sign(sum.high + small, rtk_bits_f32(y));
}

#endif
