// Numbers held as the sum of two f32, for the steps that need more than 24 bits without f64 or a
// fused multiply-add. All assume that nothing overflows.
#ifndef RTK_OPS_PAIR_H
#define RTK_OPS_PAIR_H

#include "floating.h"

typedef struct {
    rtk_f32 high, low;
} rtk_pair;

RTK_INLINE rtk_pair rtk_pair_make(rtk_f32 high, rtk_f32 low)
{
    rtk_pair pair = {high, low};
    return pair;
}

/// The exact sum, if `large` is zero or no smaller than `small`.
RTK_INLINE rtk_pair rtk_pair_sum(rtk_f32 large, rtk_f32 small)
{
    rtk_f32 high = large + small;
    return rtk_pair_make(high, small - (high - large));
}

/// Halves of 12 bits each, any two of which multiply exactly.
RTK_INLINE rtk_pair rtk_pair_split(rtk_f32 a)
{
    rtk_f32 high = rtk_unpack_f32(rtk_bits_f32(a) & 0xFFFFF000u);
    return rtk_pair_make(high, a - high);
}

/// The exact product, by Dekker's method.
RTK_INLINE rtk_pair rtk_pair_product(rtk_f32 a, rtk_f32 b)
{
    rtk_pair x = rtk_pair_split(a), y = rtk_pair_split(b);
    rtk_f32 high = rtk_mul_f32(a, b);
    rtk_f32 low = rtk_mul_add(x.high, y.low, rtk_mul_add(x.high, y.high, -high));
    return rtk_pair_make(high, rtk_mul_add(x.low, y.low, rtk_mul_add(x.low, y.high, low)));
}

RTK_INLINE rtk_pair rtk_pair_multiply(rtk_pair a, rtk_pair b)
{
    rtk_pair product = rtk_pair_product(a.high, b.high);
    return rtk_pair_make(product.high,
                         product.low + rtk_mul_add(a.high, b.low, rtk_mul_f32(a.low, b.high)));
}

RTK_INLINE rtk_pair rtk_pair_divide(rtk_pair a, rtk_pair b)
{
    rtk_f32 high = rtk_div_f32(a.high, b.high);
    rtk_pair back = rtk_pair_product(high, b.high);
    rtk_f32 rest = a.high - back.high - back.low + a.low - rtk_mul_f32(high, b.low);
    return rtk_pair_make(high, rtk_div_f32(rest, b.high));
}

#endif
