// Integer arithmetic. It wraps, so it is done unsigned, where overflow is defined.
#ifndef RTK_OPS_INTEGER_H
#define RTK_OPS_INTEGER_H

#include "types.h"

#define RTK_DEFINE_INTEGER(t, word, width)                                                         \
    RTK_DEFINE2(add_##t, rtk_##t, rtk_##t, (word)a + (word)b)                                      \
    RTK_DEFINE2(sub_##t, rtk_##t, rtk_##t, (word)a - (word)b)                                      \
    RTK_DEFINE2(mul_##t, rtk_##t, rtk_##t, ((word)a) * ((word)b))                                  \
    RTK_DEFINE1(neg_##t, rtk_##t, rtk_##t, 0 - (word)a)                                            \
    RTK_DEFINE2(and_##t, rtk_##t, rtk_##t, (a & b))                                                \
    RTK_DEFINE2(or_##t, rtk_##t, rtk_##t, a | b)                                                   \
    RTK_DEFINE2(xor_##t, rtk_##t, rtk_##t, a ^ b)                                                  \
    RTK_DEFINE1(not_##t, rtk_##t, rtk_##t, ~a)                                                     \
    RTK_DEFINE2(shl_##t, rtk_##t, rtk_##t, (word)a << (b & ((width) - 1)))                         \
    RTK_DEFINE2(shr_##t, rtk_##t, rtk_##t, a >> (b & ((width) - 1)))

RTK_DEFINE_INTEGER(i32, rtk_u32, 32)
RTK_DEFINE_INTEGER(u32, rtk_u32, 32)
RTK_DEFINE_INTEGER(i64, rtk_u64, 64)
RTK_DEFINE_INTEGER(u64, rtk_u64, 64)

#define RTK_DEFINE_UNSIGNED(t)                                                                     \
    RTK_DEFINE1(abs_##t, rtk_##t, rtk_##t, a)                                                      \
    RTK_DEFINE2(floordiv_##t, rtk_##t, rtk_##t, b == 0 ? 0 : a / b)                                \
    RTK_DEFINE2(mod_##t, rtk_##t, rtk_##t, b == 0 ? 0 : a % b)                                     \
    RTK_INLINE rtk_##t rtk_pow_##t(rtk_##t a, rtk_##t b)                                           \
    {                                                                                              \
        rtk_##t power = 1;                                                                         \
        for (; b != 0; b >>= 1, a *= a) {                                                          \
            power *= (b & 1) ? a : 1;                                                              \
        }                                                                                          \
        return power;                                                                              \
    }

RTK_DEFINE_UNSIGNED(u32)
RTK_DEFINE_UNSIGNED(u64)

// A divisor of -1 is set apart because the lowest value divided by it traps.
#define RTK_DEFINE_SIGNED(t, u)                                                                    \
    RTK_DEFINE1(abs_##t, rtk_##t, rtk_##t, a < 0 ? rtk_neg_##t(a) : a)                             \
    RTK_INLINE rtk_##t rtk_floordiv_##t(rtk_##t a, rtk_##t b)                                      \
    {                                                                                              \
        if (b == 0 || b == -1) {                                                                   \
            return rtk_mul_##t(a, b);                                                              \
        }                                                                                          \
        rtk_##t rest = a % b;                                                                      \
        return a / b - ((rest != 0) & ((rest ^ b) < 0));                                           \
    }                                                                                              \
    RTK_INLINE rtk_##t rtk_mod_##t(rtk_##t a, rtk_##t b)                                           \
    {                                                                                              \
        rtk_##t rest = b == 0 || b == -1 ? 0 : a % b;                                              \
        return rest + (((rest != 0) & ((rest ^ b) < 0)) ? b : 0);                                  \
    }                                                                                              \
    RTK_INLINE rtk_##t rtk_pow_##t(rtk_##t a, rtk_##t b)                                           \
    {                                                                                              \
        if (b < 0) {                                                                               \
            return a != 1 && a != -1 ? 0 : (b & 1) ? a : 1;                                        \
        }                                                                                          \
        return (rtk_##t)rtk_pow_##u((rtk_##u)a, (rtk_##u)b);                                       \
    }

RTK_DEFINE_SIGNED(i32, u32)
RTK_DEFINE_SIGNED(i64, u64)

/// The absolute value, which always fits the unsigned type.
RTK_DEFINE1(magnitude, rtk_u64, rtk_i64, rtk_abs_i64(a))

#endif
