// The counter-based generator, and the draws that are made from 64 of its bits.
#ifndef RTK_OPS_RANDOM_H
#define RTK_OPS_RANDOM_H

#include "convert.h"
#include "exponential.h"
#include "fixed_functions.h"
#include "trigonometry.h"

typedef struct {
    rtk_u32 low, high;
} rtk_threefry;

RTK_INLINE rtk_threefry rtk_threefry_mix(rtk_threefry x, int turn)
{
    x.low += x.high;
    x.high = ((x.high << turn) | (x.high >> (32 - turn))) ^ x.low;
    return x;
}

/// Four rounds and the key injection that follows them, which is the `count`th.
RTK_INLINE rtk_threefry rtk_threefry_group(rtk_threefry x, rtk_u32 count, rtk_u32 low, rtk_u32 high)
{
    x = rtk_threefry_mix(x, count & 1 ? 13 : 17);
    x = rtk_threefry_mix(x, count & 1 ? 15 : 29);
    x = rtk_threefry_mix(x, count & 1 ? 26 : 16);
    x = rtk_threefry_mix(x, count & 1 ? 6 : 24);
    x.low += low;
    x.high += high + count;
    return x;
}

/// Threefry-2x32-20 (Salmon, Moraes, Dror and Shaw, 2011).
RTK_INLINE rtk_u64 rtk_random_bits(rtk_u64 key, rtk_u32 id, rtk_u32 draw)
{
    rtk_u32 first = (rtk_u32)key, second = (rtk_u32)(key >> 32);
    rtk_u32 parity = first ^ second ^ 0x1BD11BDAu;
    rtk_threefry x = {id + first, draw + second};
    x = rtk_threefry_group(x, 1, second, parity);
    x = rtk_threefry_group(x, 2, parity, first);
    x = rtk_threefry_group(x, 3, first, second);
    x = rtk_threefry_group(x, 4, second, parity);
    x = rtk_threefry_group(x, 5, parity, first);
    return (rtk_u64)x.high << 32 | x.low;
}

/// `bits * count / 2^64`, from 32-bit products, which vector units have.
RTK_INLINE rtk_u32 rtk_below_u32(rtk_u64 bits, rtk_u32 count)
{
    rtk_u64 low = (rtk_u64)(rtk_u32)bits * count, high = (rtk_u64)(rtk_u32)(bits >> 32) * count;
    return (rtk_u32)((high + (low >> 32)) >> 32);
}

#define RTK_DEFINE_INTEGERS(name, type, word, below)                                               \
    RTK_INLINE type rtk_##name(rtk_u64 bits, type low, type high)                                  \
    {                                                                                              \
        return (type)((word)low + below(bits, low < high ? (word)high - (word)low : 0));           \
    }

RTK_DEFINE_INTEGERS(integers_i32, rtk_i32, rtk_u32, rtk_below_u32)
RTK_DEFINE_INTEGERS(integers_u32, rtk_u32, rtk_u32, rtk_below_u32)
RTK_DEFINE_INTEGERS(integers_i64, rtk_i64, rtk_u64, rtk_product_high)
RTK_DEFINE_INTEGERS(integers_u64, rtk_u64, rtk_u64, rtk_product_high)
RTK_DEFINE_INTEGERS(uniform_fx, rtk_fx, rtk_u32, rtk_below_u32)

RTK_INLINE rtk_f32 rtk_top_24_bits(rtk_u64 bits)
{
    return (rtk_f32)(rtk_i32)((rtk_u32)(bits >> 32) >> 8);
}

RTK_INLINE rtk_f32 rtk_uniform_f32(rtk_u64 bits, rtk_f32 low, rtk_f32 high)
{
    rtk_f32 value = rtk_mul_add(rtk_top_24_bits(bits) * 0x1p-24f, high - low, low);
    // What rounds up to `high` makes good the half step that `low` lacks.
    return ((value >= low) & (value < high)) ? value : low;
}

RTK_INLINE rtk_bool rtk_chance_f32(rtk_u64 bits, rtk_f32 probability)
{
    // Compares 48 bits exactly, in two steps, so that rare events keep their rate.
    return rtk_top_24_bits(bits << 24) < (probability * 0x1p24f - rtk_top_24_bits(bits)) * 0x1p24f;
}

RTK_INLINE rtk_bool rtk_chance_fx(rtk_u64 bits, rtk_fx probability)
{
    return (rtk_i32)(bits >> 48) < probability;
}

// Box and Muller's method: sqrt(-2 log(u)) sin(angle), with u = (high word + 1/2) / 2^32 and the
// low word as the angle in 2^-32 turns.

RTK_INLINE rtk_f32 rtk_normal_f32(rtk_u64 bits)
{
    rtk_f32 u = ((rtk_f32)(rtk_u32)(bits >> 32) + 0.5f) * 0x1p-32f;
    rtk_u32 turns = (rtk_u32)bits;
    rtk_pair rest =
        rtk_pair_make(rtk_mul_f32((rtk_f32)(rtk_i32)(turns << 2), 0x1.921fb6p-32f), 0.0f);
    return rtk_mul_f32(rtk_sqrt_f32(-2.0f * rtk_logarithm(u)),
                       rtk_sine(rest, (turns + 0x20000000u) >> 30).high);
}

RTK_ROUTINE rtk_fx rtk_normal_fx(rtk_u64 bits)
{
    // -log2(u) in Q58, which is twice that in Q57; the radius is then in Q28.
    rtk_u64 halvings = ((rtk_u64)17 << 58) - (rtk_u64)rtk_log2_fx(bits >> 31 | 1);
    rtk_u64 radius = rtk_nearest_root(rtk_product_high(halvings, RTK_Q64_LN2) >> 1);
    return (rtk_fx)rtk_shorten(rtk_share(rtk_sine_fx(bits << 32), radius << 32), 41);
}

#endif
