// sin, cos, tan, atan2, exp, log and pow for fx, in integers alone. They carry enough bits that
// even the largest result is right to its last one. Qn means an integer that counts 2^-n.
#ifndef RTK_OPS_FIXED_FUNCTIONS_H
#define RTK_OPS_FIXED_FUNCTIONS_H

#include "fixed.h"

// Chebyshev interpolants over [0, 1], in Q61, highest power first.

/// sin(u pi/2) / u in powers of u^2, to 43 bits.
static RTK_CONSTANT rtk_i64 rtk_sine_series[7] = {
    0x1D53ABDEB2,      -0x78A6E0AAE64,      0x150770F6A5A67,    -0x265A59365A3BEB,
    0x28CD78CDDA7A377, -0x14ABBCE624AD9889, 0x3243F6A888576830,
};

/// atan(t) / t in powers of t^2, to 25 bits.
static RTK_CONSTANT rtk_i64 rtk_atan_series[9] = {
    0x16A951257D3139,   -0x80DED21029057B,  0x159310067E55000,
    -0x262DD9482C97749, 0x365DB5F47351F67,  -0x48B15668042E430,
    0x665BBF1B044DD2C,  -0xAAAA4722DAE3EB6, 0x1FFFFFF6390D496D,
};

/// 2^f, to 45 bits.
static RTK_CONSTANT rtk_i64 rtk_exp2_series[10] = {
    0x4D7D047AE7,     0x2920A894FBE,     0x203B08B753EA,    0x142DC0E190284,    0xAEC53F861E3F1,
    0x4ECAA8589FA560, 0x1C6B08E45F07898, 0x7AFEF7FCFF3D1A1, 0x162E42FEFABC008E, 0x1FFFFFFFFFFF5976,
};

/// log2(1 + f) / f, to 55 bits.
static RTK_CONSTANT rtk_i64 rtk_log2_series[21] = {
    0x49F0367C8135,     -0x357735C3EC51F,   0x125C44593D839E,  -0x4013BB47A1AFA1,
    0xA0B7CB3680F1C7,   -0x137FED91E9BDC9F, 0x1EF805D5584B557, -0x2A3E699A98FD93C,
    0x33D1B59C99A1DB5,  -0x3B9DED47D7C0E64, 0x428BEC5075FBD8B, -0x49B76F3D8B46614,
    0x520B653F1DE2DD6,  -0x5C54083AA1C3D51, 0x6985BA800065997, -0x7B1C251BC6C9428,
    0x93BB62687D05EA6,  -0xB8AA3B285E9813F, 0xF6384EE1CBD0EF3, -0x171547652B828668,
    0x2E2A8ECA5705FC0C,
};

#define RTK_Q64_LN2 ((rtk_u64)0xB17217F7D1CF79ACu)
#define RTK_Q58_LOG2_E ((rtk_i64)0x5C551D94AE0BF86)
#define RTK_Q61_HALF_PI ((rtk_u64)0x3243F6A8885A308D)
#define RTK_QUARTER_TURN ((rtk_u64)1 << 62)

/// `a` times a fraction in Q64, rounded down.
RTK_INLINE rtk_i64 rtk_share(rtk_i64 a, rtk_u64 fraction)
{
    return (rtk_i64)(rtk_product_high((rtk_u64)a, fraction) - ((rtk_u64)(a >> 63) & fraction));
}

RTK_INLINE rtk_i64 rtk_series(RTK_CONSTANT rtk_i64 *terms, int count, rtk_u64 fraction)
{
    rtk_i64 sum = terms[0];
    for (int i = 1; i < count; i++) {
        sum = rtk_share(sum, fraction) + terms[i];
    }
    return sum;
}

/// Drops `bits` bits, rounding halves away from zero, so that odd functions stay odd.
RTK_INLINE rtk_i64 rtk_shorten(rtk_i64 a, int bits)
{
    return (a - (a < 0) + ((rtk_i64)1 << (bits - 1))) >> bits;
}

/// An angle in Q64 turns. The constants are the first 46 bits of 2/pi and the next 32.
RTK_INLINE rtk_u64 rtk_turns_fx(rtk_fx a)
{
    return (rtk_u64)a * 0x28BE60DB9391 + (rtk_u64)((a * (rtk_i64)0x054A7F09) >> 32);
}

/// The sine in Q61 of an angle in Q64 turns.
RTK_ROUTINE rtk_i64 rtk_sine_fx(rtk_u64 turns)
{
    rtk_u64 u = (turns & RTK_QUARTER_TURN) ? ~turns << 2 : turns << 2;
    rtk_i64 size = rtk_share(rtk_series(rtk_sine_series, 7, rtk_product_high(u, u)), u);
    return (turns >> 63) ? -size : size;
}

RTK_INLINE rtk_fx rtk_sin_fx(rtk_fx a)
{
    return (rtk_fx)rtk_shorten(rtk_sine_fx(rtk_turns_fx(a)), 45);
}

RTK_INLINE rtk_fx rtk_cos_fx(rtk_fx a)
{
    return (rtk_fx)rtk_shorten(rtk_sine_fx(rtk_turns_fx(a) + RTK_QUARTER_TURN), 45);
}

RTK_ROUTINE rtk_fx rtk_tan_fx(rtk_fx a)
{
    rtk_u64 turns = rtk_turns_fx(a);
    return rtk_ratio_fx(rtk_sine_fx(turns), rtk_sine_fx(turns + RTK_QUARTER_TURN));
}

RTK_ROUTINE rtk_fx rtk_atan2_fx(rtk_fx y, rtk_fx x)
{
    rtk_u64 rise = rtk_magnitude(y), run = rtk_magnitude(x);
    rtk_u64 slope = (rtk_min_u64(rise, run) << 32) / rtk_max_u64(rtk_max_u64(rise, run), 1);
    rtk_u64 t = rtk_min_u64(slope, RTK_U32_MAX);
    rtk_u64 angle = (rtk_u64)rtk_share(rtk_series(rtk_atan_series, 9, t * t), t << 32);
    angle = rise > run ? RTK_Q61_HALF_PI - angle : angle;
    angle = x < 0 ? 2 * RTK_Q61_HALF_PI - angle : angle;
    rtk_fx size = (rtk_fx)rtk_shorten((rtk_i64)angle, 45);
    return y < 0 ? -size : size;
}

/// log2(raw / 65536) in Q58, for `raw` from 1 to 2^47.
RTK_ROUTINE rtk_i64 rtk_log2_fx(rtk_u64 raw)
{
    rtk_i32 top = rtk_top_bit(raw);
    rtk_u64 fraction = raw << (63 - top) << 1;
    rtk_i64 part = rtk_share(rtk_series(rtk_log2_series, 21, fraction), fraction);
    return (top - 16) * ((rtk_i64)1 << 58) + (part >> 3);
}

/// The raw value of 2^(y * logarithm), not yet saturated; `logarithm` is in Q58, at most 16.
RTK_ROUTINE rtk_i64 rtk_exp2_fx(rtk_i64 logarithm, rtk_fx y)
{
    // In Q42.
    rtk_i64 exponent = rtk_share(y < 0 ? -logarithm : logarithm, rtk_magnitude(y) << 32);
    rtk_i64 whole = rtk_min_i64(exponent >> 42, 16);
    if (whole < -17) {
        return 0;
    }
    return rtk_shorten(rtk_series(rtk_exp2_series, 10, (rtk_u64)exponent << 22), 45 - (int)whole);
}

RTK_INLINE rtk_fx rtk_exp_fx(rtk_fx a)
{
    return rtk_saturate(rtk_exp2_fx(RTK_Q58_LOG2_E, a));
}

RTK_INLINE rtk_fx rtk_log_fx(rtk_fx a)
{
    if (a <= 0) {
        return RTK_I32_MIN;
    }
    return (rtk_fx)rtk_shorten(rtk_share(rtk_log2_fx((rtk_u64)a), RTK_Q64_LN2), 42);
}

RTK_ROUTINE rtk_fx rtk_pow_fx(rtk_fx x, rtk_fx y)
{
    if (x == 0) {
        return y == 0 ? RTK_FX_ONE : y > 0 ? 0 : RTK_I32_MAX;
    }
    if (x < 0 && rtk_floor_fx(y) != y) {
        return 0;
    }
    rtk_i64 size = rtk_exp2_fx(rtk_log2_fx(rtk_magnitude(x)), y);
    return rtk_saturate(x < 0 && (y & RTK_FX_ONE) ? -size : size);
}

#endif
