// The f32 product, quotient and root for a device whose own cannot be trusted. The host defines
// RTK_GUARD_PRODUCTS, RTK_SOFT_DIVIDE or RTK_SOFT_ROOT when its self-test calls for one.
#ifndef RTK_OPS_FALLBACK_H
#define RTK_OPS_FALLBACK_H

#include "bits.h"

#ifdef RTK_GUARD_PRODUCTS
// No compiler can know that this is zero, so none can fuse a sum with the product behind it.
#if RTK_OPENCL
#define RTK_OPAQUE_ZERO ((rtk_u32)get_num_groups(1) - 1) // every launch has one dimension
#else
static volatile const rtk_u32 rtk_opaque_zero;
#define RTK_OPAQUE_ZERO rtk_opaque_zero
#endif
#define RTK_ROUNDED(t, product) rtk_unpack_##t(rtk_bits_##t(product) ^ RTK_OPAQUE_ZERO)
#else
#define RTK_ROUNDED(t, product) (product)
#endif

/// A finite float that is not zero, as `digits` from 2^23 to below 2^24, times 2^`scale`.
typedef struct {
    rtk_u64 digits;
    rtk_i32 scale;
} rtk_scaled;

RTK_INLINE rtk_scaled rtk_scaled_of(rtk_u32 size)
{
    rtk_i32 shift = size >> 23 == 0 ? 23 - rtk_top_bit(size) : 0;
    rtk_scaled a = {(size << shift & 0x7FFFFFu) | 0x800000u,
                    (size >> 23 == 0 ? 1 - shift : (rtk_i32)(size >> 23)) - 150};
    return a;
}

/// The bits of the float nearest to `digits` times 2^`scale`. There are 27 to 40 digits, of which
/// the last is set if any were cut off.
RTK_INLINE rtk_u32 rtk_round_digits(rtk_u64 digits, rtk_i32 scale)
{
    rtk_i32 cut = rtk_top_bit(digits) - 23;
    cut = scale + cut < -149 ? -149 - scale : cut;
    if (cut > 41) {
        return 0;
    }
    rtk_u64 kept = (digits + ((rtk_u64)1 << (cut - 1)) - 1 + (digits >> cut & 1)) >> cut;
    rtk_u64 bits = ((rtk_u64)(scale + cut + 149) << 23) + kept;
    return bits < RTK_F32_INFINITY ? (rtk_u32)bits : RTK_F32_INFINITY;
}

RTK_ROUTINE rtk_f32 rtk_soft_divide(rtk_f32 a, rtk_f32 b)
{
    rtk_u32 top = rtk_bits_f32(a) & ~RTK_F32_SIGN, bottom = rtk_bits_f32(b) & ~RTK_F32_SIGN;
    rtk_u32 sign = (rtk_bits_f32(a) ^ rtk_bits_f32(b)) & RTK_F32_SIGN;
    rtk_bool large = top == RTK_F32_INFINITY || bottom == 0;
    rtk_bool small = top == 0 || bottom == RTK_F32_INFINITY;
    if (top > RTK_F32_INFINITY || bottom > RTK_F32_INFINITY || (large && small)) {
        return rtk_unpack_f32(RTK_F32_NAN);
    }
    if (large || small) {
        return rtk_unpack_f32(sign | (large ? RTK_F32_INFINITY : 0));
    }
    rtk_scaled x = rtk_scaled_of(top), y = rtk_scaled_of(bottom);
    rtk_u64 whole = (x.digits << 28) / y.digits;
    whole |= whole * y.digits != x.digits << 28;
    return rtk_unpack_f32(sign | rtk_round_digits(whole, x.scale - y.scale - 28));
}

RTK_ROUTINE rtk_f32 rtk_soft_root(rtk_f32 a)
{
    rtk_u32 bits = rtk_bits_f32(a);
    if (bits << 1 == 0 || bits >= RTK_F32_INFINITY) {
        return rtk_unpack_f32(bits << 1 == 0 || bits == RTK_F32_INFINITY ? bits : RTK_F32_NAN);
    }
    rtk_scaled x = rtk_scaled_of(bits);
    rtk_i32 shift = 30 + (x.scale & 1);
    rtk_u64 square = x.digits << shift, root = 0;
    for (rtk_u64 bit = 1u << 27; bit != 0; bit >>= 1) {
        root |= (root | bit) * (root | bit) <= square ? bit : 0;
    }
    return rtk_unpack_f32(rtk_round_digits(root | (root * root != square), (x.scale - shift) / 2));
}

#endif
