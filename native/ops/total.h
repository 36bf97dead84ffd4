// Accumulators whose result depends on neither the order of the terms nor how they were split.
//
// For each number type T, and M in add, min and max, a total is RTK_TOTAL_WORDS_M_T words that
// start as zero. `rtk_total_M_T` takes in a term, `rtk_total_merge_M_T` another total, and
// `rtk_total_result_M_T` gives the answer. A sum holds up to 2^31 terms.
#ifndef RTK_OPS_TOTAL_H
#define RTK_OPS_TOTAL_H

#include "ops.h"

#define RTK_TOTAL_WORDS_add_i32 1
#define RTK_TOTAL_WORDS_add_u32 1
#define RTK_TOTAL_WORDS_add_i64 1
#define RTK_TOTAL_WORDS_add_u64 1
#define RTK_TOTAL_WORDS_add_fx 1
#define RTK_TOTAL_WORDS_add_f32 10
#define RTK_TOTAL_WORDS_add_f64 67
#define RTK_TOTAL_WORDS_min_i32 1
#define RTK_TOTAL_WORDS_min_u32 1
#define RTK_TOTAL_WORDS_min_i64 1
#define RTK_TOTAL_WORDS_min_u64 1
#define RTK_TOTAL_WORDS_min_fx 1
#define RTK_TOTAL_WORDS_min_f32 1
#define RTK_TOTAL_WORDS_min_f64 1
#define RTK_TOTAL_WORDS_max_i32 1
#define RTK_TOTAL_WORDS_max_u32 1
#define RTK_TOTAL_WORDS_max_i64 1
#define RTK_TOTAL_WORDS_max_u64 1
#define RTK_TOTAL_WORDS_max_fx 1
#define RTK_TOTAL_WORDS_max_f32 1
#define RTK_TOTAL_WORDS_max_f64 1

/// A total of one word: `encode` makes a word of the term `a`, `combine` joins two words, and
/// `decode` makes the result of `word`.
#define RTK_DEFINE_TOTAL(name, type, combine, encode, decode)                                      \
    RTK_INLINE void rtk_total_##name(rtk_u64 *words, type a)                                       \
    {                                                                                              \
        words[0] = combine(words[0], encode);                                                      \
    }                                                                                              \
    RTK_INLINE void rtk_total_merge_##name(rtk_u64 *words, const rtk_u64 *other)                   \
    {                                                                                              \
        words[0] = combine(words[0], other[0]);                                                    \
    }                                                                                              \
    RTK_INLINE type rtk_total_result_##name(const rtk_u64 *words)                                  \
    {                                                                                              \
        rtk_u64 word = words[0];                                                                   \
        return (type)(decode);                                                                     \
    }

// An extreme is kept as its distance from the far end of the range, so that zero means empty.
#define RTK_DEFINE_WHOLE_TOTALS(t, lowest, highest, sum)                                           \
    RTK_DEFINE_TOTAL(add_##t, rtk_##t, rtk_add_u64, (rtk_u64)a, sum)                               \
    RTK_DEFINE_TOTAL(min_##t, rtk_##t, rtk_max_u64, ((rtk_u64)(highest)) - (rtk_u64)a,             \
                     ((rtk_u64)(highest)) - word)                                                  \
    RTK_DEFINE_TOTAL(max_##t, rtk_##t, rtk_max_u64, (rtk_u64)a - (rtk_u64)(lowest),                \
                     word + (rtk_u64)(lowest))

RTK_DEFINE_WHOLE_TOTALS(i32, RTK_I32_MIN, RTK_I32_MAX, word)
RTK_DEFINE_WHOLE_TOTALS(u32, 0, RTK_U32_MAX, word)
RTK_DEFINE_WHOLE_TOTALS(i64, RTK_I64_MIN, RTK_I64_MAX, word)
RTK_DEFINE_WHOLE_TOTALS(u64, 0, RTK_U64_MAX, word)
RTK_DEFINE_WHOLE_TOTALS(fx, RTK_I32_MIN, RTK_I32_MAX, rtk_saturate((rtk_i64)word))

/// What the float totals need to know of f32 or f64.
typedef struct {
    rtk_u64 sign;
    rtk_u64 infinity;
    rtk_u64 nan;
    rtk_i32 fraction_bits;
    rtk_i32 limbs;
} rtk_float_format;

RTK_INLINE rtk_float_format rtk_format_f32(void)
{
    rtk_float_format format = {RTK_F32_SIGN, RTK_F32_INFINITY, RTK_F32_NAN, 23,
                               RTK_TOTAL_WORDS_add_f32 - 1};
    return format;
}

RTK_INLINE rtk_float_format rtk_format_f64(void)
{
    rtk_float_format format = {RTK_F64_SIGN, RTK_F64_INFINITY, RTK_F64_NAN, 52,
                               RTK_TOTAL_WORDS_add_f64 - 1};
    return format;
}

/// A float's place in order, from 0 for minus infinity. -0 is below +0, and NaN is above all.
RTK_INLINE rtk_u64 rtk_rank(rtk_u64 bits, rtk_float_format format)
{
    rtk_u64 size = bits & ~format.sign;
    rtk_u64 rank = (bits & format.sign) ? format.infinity - size : format.infinity + 1 + size;
    return size > format.infinity ? RTK_U64_MAX : rank;
}

RTK_INLINE rtk_u64 rtk_unrank(rtk_u64 rank, rtk_float_format format)
{
    if (rank == RTK_U64_MAX) {
        return format.nan;
    }
    return rank > format.infinity ? rank - format.infinity - 1
                                  : (format.infinity - rank) | format.sign;
}

// A float sum is a long integer that counts smallest subnormals. Limb i is worth 2^(32 i) and has
// 31 spare bits, so carries can wait until the end. The word after the limbs notes infinite terms;
// a NaN counts as both.
#define RTK_SUM_PLUS_INFINITY 1u
#define RTK_SUM_MINUS_INFINITY 2u
#define RTK_SUM_NAN 3u

RTK_INLINE void rtk_sum_add(rtk_u64 *words, rtk_u64 bits, rtk_float_format format)
{
    rtk_u64 size = bits & ~format.sign;
    rtk_u64 direction = (bits & format.sign) ? RTK_U64_MAX : 1;
    if (size >= format.infinity) {
        words[format.limbs] |= size > format.infinity ? RTK_SUM_NAN
                               : direction == 1       ? RTK_SUM_PLUS_INFINITY
                                                      : RTK_SUM_MINUS_INFINITY;
        return;
    }
    rtk_u64 scale = rtk_max_u64(size >> format.fraction_bits, 1) - 1;
    rtk_u64 digits = size - (scale << format.fraction_bits);
    rtk_u64 upper = digits >> (32 - scale % 32);
    words[scale / 32] += direction * (rtk_u32)(digits << scale % 32);
    words[scale / 32 + 1] += direction * (rtk_u32)upper;
    if (format.fraction_bits > 32) {
        words[scale / 32 + 2] += direction * (upper >> 32);
    }
}

RTK_INLINE void rtk_sum_merge(rtk_u64 *words, const rtk_u64 *other, rtk_float_format format)
{
    for (rtk_i32 i = 0; i < format.limbs; i++) {
        words[i] += other[i];
    }
    words[format.limbs] |= other[format.limbs];
}

/// Writes the sum times `direction` as `limbs + 1` digits, and says whether that is negative.
RTK_ROUTINE rtk_bool rtk_sum_carry(const rtk_u64 *words, rtk_i32 limbs, rtk_u64 direction,
                                   rtk_u32 *digits)
{
    rtk_i64 carry = 0;
    for (rtk_i32 i = 0; i < limbs; i++) {
        rtk_u64 limb = words[i] * direction + (rtk_u64)carry;
        digits[i] = (rtk_u32)limb;
        carry = (rtk_i64)limb >> 32;
    }
    digits[limbs] = (rtk_u32)carry;
    return carry < 0;
}

/// The bits of the float nearest to the sum.
RTK_ROUTINE rtk_u64 rtk_sum_round(const rtk_u64 *words, rtk_float_format format)
{
    rtk_u64 special = words[format.limbs];
    if (special != 0) {
        return special == RTK_SUM_NAN
                   ? format.nan
                   : format.infinity | (special == RTK_SUM_MINUS_INFINITY ? format.sign : 0);
    }
    rtk_u32 digits[RTK_TOTAL_WORDS_add_f64];
    rtk_bool negative = rtk_sum_carry(words, format.limbs, 1, digits);
    if (negative) {
        rtk_sum_carry(words, format.limbs, RTK_U64_MAX, digits);
    }
    rtk_i32 top = format.limbs;
    while (top > 0 && digits[top] == 0) {
        top--;
    }
    rtk_i32 scale = rtk_max_i32(32 * top + rtk_top_bit(digits[top] | 1) - format.fraction_bits, 0);
    // Two more bits than fit: the half, and whether anything lies below it.
    rtk_u64 kept = 0;
    for (rtk_i32 i = 0; i <= top; i++) {
        rtk_u64 digit = digits[i];
        rtk_i32 shift = rtk_max_i32(32 * i - scale + 2, -32);
        kept |= shift >= 0 ? digit << shift : (digit >> -shift) | (digit << (64 + shift) != 0);
    }
    rtk_u64 rounded = (kept + 1 + ((kept >> 2) & 1)) >> 2;
    rtk_u64 size = rtk_min_u64(((rtk_u64)scale << format.fraction_bits) + rounded, format.infinity);
    return size | (negative ? format.sign : 0);
}

#define RTK_DEFINE_FLOAT_TOTALS(t)                                                                 \
    RTK_DEFINE_TOTAL(min_##t, rtk_##t, rtk_max_u64, rtk_rank(rtk_bits_##t(-a), rtk_format_##t()),  \
                     rtk_canonical_##t(-rtk_unpack_##t(rtk_unrank(word, rtk_format_##t()))))       \
    RTK_DEFINE_TOTAL(max_##t, rtk_##t, rtk_max_u64, rtk_rank(rtk_bits_##t(a), rtk_format_##t()),   \
                     rtk_unpack_##t(rtk_unrank(word, rtk_format_##t())))                           \
    RTK_INLINE void rtk_total_add_##t(rtk_u64 *words, rtk_##t a)                                   \
    {                                                                                              \
        rtk_sum_add(words, rtk_bits_##t(a), rtk_format_##t());                                     \
    }                                                                                              \
    RTK_INLINE void rtk_total_merge_add_##t(rtk_u64 *words, const rtk_u64 *other)                  \
    {                                                                                              \
        rtk_sum_merge(words, other, rtk_format_##t());                                             \
    }                                                                                              \
    RTK_INLINE rtk_##t rtk_total_result_add_##t(const rtk_u64 *words)                              \
    {                                                                                              \
        return rtk_unpack_##t(rtk_sum_round(words, rtk_format_##t()));                             \
    }

RTK_DEFINE_FLOAT_TOTALS(f32)
#if RTK_HAS_F64
RTK_DEFINE_FLOAT_TOTALS(f64)
#endif

#endif
