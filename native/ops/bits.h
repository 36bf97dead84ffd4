// Bit patterns: casts, the canonical NaN, and the 64-bit form in which any scalar travels.
#ifndef RTK_OPS_BITS_H
#define RTK_OPS_BITS_H

#include "types.h"

#define RTK_F32_SIGN 0x80000000u
#define RTK_F32_INFINITY 0x7F800000u
#define RTK_F32_NAN 0x7FC00000u
#define RTK_F64_SIGN ((rtk_u64)1 << 63)
#define RTK_F64_INFINITY ((rtk_u64)0x7FF0 << 48)
#define RTK_F64_NAN ((rtk_u64)0x7FF8 << 48)

// `rtk_bits` shows a NaN's sign and payload, which differ between builds; `rtk_pack` hides them.
#define RTK_DEFINE_FLOAT_BITS(t, word, nan)                                                        \
    typedef union {                                                                                \
        rtk_##t value;                                                                             \
        word bits;                                                                                 \
    } rtk_##t##_view;                                                                              \
    RTK_INLINE word rtk_bits_##t(rtk_##t a)                                                        \
    {                                                                                              \
        rtk_##t##_view view;                                                                       \
        view.value = a;                                                                            \
        return view.bits;                                                                          \
    }                                                                                              \
    RTK_INLINE rtk_##t rtk_unpack_##t(rtk_u64 bits)                                                \
    {                                                                                              \
        rtk_##t##_view view;                                                                       \
        view.bits = (word)bits;                                                                    \
        return view.value;                                                                         \
    }                                                                                              \
    RTK_INLINE rtk_##t rtk_canonical_##t(rtk_##t a)                                                \
    {                                                                                              \
        return rtk_unpack_##t(a == a ? rtk_bits_##t(a) : nan);                                     \
    }                                                                                              \
    RTK_INLINE rtk_u64 rtk_pack_##t(rtk_##t a)                                                     \
    {                                                                                              \
        return a == a ? rtk_bits_##t(a) : nan;                                                     \
    }

RTK_DEFINE_FLOAT_BITS(f32, rtk_u32, RTK_F32_NAN)
#if RTK_HAS_F64
RTK_DEFINE_FLOAT_BITS(f64, rtk_u64, RTK_F64_NAN)
#endif

#define RTK_DEFINE_PACK(t, word)                                                                   \
    RTK_INLINE rtk_u64 rtk_pack_##t(rtk_##t a)                                                     \
    {                                                                                              \
        return (word)a;                                                                            \
    }                                                                                              \
    RTK_INLINE rtk_##t rtk_unpack_##t(rtk_u64 bits)                                                \
    {                                                                                              \
        return (rtk_##t)bits;                                                                      \
    }

RTK_DEFINE_PACK(i32, rtk_u32)
RTK_DEFINE_PACK(u32, rtk_u32)
RTK_DEFINE_PACK(i64, rtk_u64)
RTK_DEFINE_PACK(u64, rtk_u64)
RTK_DEFINE_PACK(fx, rtk_u32)
RTK_DEFINE_PACK(entity, rtk_u64)

RTK_INLINE rtk_u64 rtk_pack_bool(rtk_bool a)
{
    return a != 0;
}

RTK_INLINE rtk_bool rtk_unpack_bool(rtk_u64 bits)
{
    return bits != 0;
}

RTK_INLINE rtk_u32 rtk_blend(rtk_u32 mask, rtk_u32 set, rtk_u32 clear)
{
    return clear ^ ((set ^ clear) & mask);
}

RTK_INLINE rtk_f32 rtk_pick(rtk_bool first, rtk_f32 a, rtk_f32 b)
{
    // gcc turns a chain of plain selects into branches that it then cannot vectorise.
    return rtk_unpack_f32(rtk_blend(0u - first, rtk_bits_f32(a), rtk_bits_f32(b)));
}

/// `a` with its sign reversed if the top bit of `sign` is set.
RTK_INLINE rtk_f32 rtk_flip_sign(rtk_f32 a, rtk_u32 sign)
{
    return rtk_unpack_f32(rtk_bits_f32(a) ^ (sign & RTK_F32_SIGN));
}

/// The index of the highest set bit of `a`, which must not be zero.
RTK_INLINE rtk_i32 rtk_top_bit(rtk_u64 a)
{
#if RTK_OPENCL
    return 63 - (rtk_i32)clz(a);
#else
    return 63 - __builtin_clzll(a);
#endif
}

/// The high half of the 128-bit product.
RTK_INLINE rtk_u64 rtk_product_high(rtk_u64 a, rtk_u64 b)
{
#if RTK_OPENCL
    return mul_hi(a, b);
#elif defined(__SIZEOF_INT128__)
    return (rtk_u64)(((__uint128_t)a * b) >> 64);
#else
    rtk_u64 a_low = (rtk_u32)a, a_high = a >> 32, b_low = (rtk_u32)b, b_high = b >> 32;
    rtk_u64 first = a_high * b_low + (a_low * b_low >> 32);
    rtk_u64 second = a_low * b_high + (rtk_u32)first;
    return a_high * b_high + (first >> 32) + (second >> 32);
#endif
}

#endif
