// Conversions. Between integers they wrap; from a real to an integer they truncate and saturate,
// and NaN gives 0; to a real they round to the nearest value.
#ifndef RTK_OPS_CONVERT_H
#define RTK_OPS_CONVERT_H

#include "fixed.h"
#include "floating.h"

RTK_DEFINE1(bool_from_i32, rtk_bool, rtk_i32, a != 0)
RTK_DEFINE1(bool_from_u32, rtk_bool, rtk_u32, a != 0)
RTK_DEFINE1(bool_from_i64, rtk_bool, rtk_i64, a != 0)
RTK_DEFINE1(bool_from_u64, rtk_bool, rtk_u64, a != 0)
RTK_DEFINE1(bool_from_fx, rtk_bool, rtk_fx, a != 0)
RTK_DEFINE1(bool_from_f32, rtk_bool, rtk_f32, a != 0)

RTK_DEFINE1(i32_from_bool, rtk_i32, rtk_bool, a)
RTK_DEFINE1(i32_from_u32, rtk_i32, rtk_u32, a)
RTK_DEFINE1(i32_from_i64, rtk_i32, rtk_i64, a)
RTK_DEFINE1(i32_from_u64, rtk_i32, rtk_u64, a)
RTK_DEFINE1(u32_from_bool, rtk_u32, rtk_bool, a)
RTK_DEFINE1(u32_from_i32, rtk_u32, rtk_i32, a)
RTK_DEFINE1(u32_from_i64, rtk_u32, rtk_i64, a)
RTK_DEFINE1(u32_from_u64, rtk_u32, rtk_u64, a)
RTK_DEFINE1(i64_from_bool, rtk_i64, rtk_bool, a)
RTK_DEFINE1(i64_from_i32, rtk_i64, rtk_i32, a)
RTK_DEFINE1(i64_from_u32, rtk_i64, rtk_u32, a)
RTK_DEFINE1(i64_from_u64, rtk_i64, rtk_u64, a)
RTK_DEFINE1(u64_from_bool, rtk_u64, rtk_bool, a)
RTK_DEFINE1(u64_from_i32, rtk_u64, rtk_i32, a)
RTK_DEFINE1(u64_from_u32, rtk_u64, rtk_u32, a)
RTK_DEFINE1(u64_from_i64, rtk_u64, rtk_i64, a)
RTK_DEFINE1(f32_from_bool, rtk_f32, rtk_bool, (rtk_i32)a)
RTK_DEFINE1(f32_from_i32, rtk_f32, rtk_i32, a)
RTK_DEFINE1(f32_from_u32, rtk_f32, rtk_u32, a)
RTK_DEFINE1(f32_from_i64, rtk_f32, rtk_i64, a)
RTK_DEFINE1(f32_from_u64, rtk_f32, rtk_u64, a)

RTK_DEFINE1(i32_from_fx, rtk_i32, rtk_fx, a / RTK_FX_ONE)
RTK_DEFINE1(u32_from_fx, rtk_u32, rtk_fx, rtk_max_i32(a, 0) >> 16)
RTK_DEFINE1(i64_from_fx, rtk_i64, rtk_fx, a / RTK_FX_ONE)
RTK_DEFINE1(u64_from_fx, rtk_u64, rtk_fx, rtk_max_i32(a, 0) >> 16)
RTK_DEFINE1(f32_from_fx, rtk_f32, rtk_fx, (rtk_f32)a * 0x1p-16f)

RTK_DEFINE1(fx_from_bool, rtk_fx, rtk_bool, a << 16)
RTK_DEFINE1(fx_from_i32, rtk_fx, rtk_i32,
            a > 32767 ? RTK_I32_MAX : rtk_mul_i32(rtk_max_i32(a, -32768), RTK_FX_ONE))
RTK_DEFINE1(fx_from_u32, rtk_fx, rtk_u32, a > 32767 ? RTK_I32_MAX : a << 16)
RTK_DEFINE1(fx_from_i64, rtk_fx, rtk_i64, rtk_fx_from_i32(rtk_saturate(a)))
RTK_DEFINE1(fx_from_u64, rtk_fx, rtk_u64, a > 32767 ? RTK_I32_MAX : a << 16)

RTK_DEFINE1(u64_from_entity, rtk_u64, rtk_entity, a)
RTK_DEFINE1(raw_fx, rtk_i32, rtk_fx, a)
RTK_DEFINE1(from_raw_i32, rtk_fx, rtk_i32, a)

// C leaves a cast out of range undefined, so only values in [low, high) reach it. Masks take the
// place of selects here, which gcc would turn into branches.
#define RTK_DEFINE_TRUNCATE(t, from, word, low, high, highest)                                     \
    RTK_INLINE rtk_##t rtk_##t##_from_##from(rtk_##from a)                                         \
    {                                                                                              \
        rtk_##from held = a < (low) ? (low) : a;                                                   \
        word inside = (word)0 - (a < (high));                                                      \
        rtk_##t whole = (rtk_##t)rtk_unpack_##from(rtk_bits_##from(held) & inside);                \
        return whole | (((rtk_##t)0 - (a >= (high))) & (highest));                                 \
    }

RTK_DEFINE_TRUNCATE(i32, f32, rtk_u32, -0x1p31f, 0x1p31f, RTK_I32_MAX)
RTK_DEFINE_TRUNCATE(u32, f32, rtk_u32, 0.0f, 0x1p32f, RTK_U32_MAX)
RTK_DEFINE_TRUNCATE(i64, f32, rtk_u32, -0x1p63f, 0x1p63f, RTK_I64_MAX)
RTK_DEFINE_TRUNCATE(u64, f32, rtk_u32, 0.0f, 0x1p64f, RTK_U64_MAX)
RTK_DEFINE1(fx_from_f32, rtk_fx, rtk_f32, rtk_i32_from_f32(rtk_round_f32(a * 65536.0f)))

#if RTK_HAS_F64
RTK_DEFINE_TRUNCATE(i32, f64, rtk_u64, -0x1p31, 0x1p31, RTK_I32_MAX)
RTK_DEFINE_TRUNCATE(u32, f64, rtk_u64, 0.0, 0x1p32, RTK_U32_MAX)
RTK_DEFINE_TRUNCATE(i64, f64, rtk_u64, -0x1p63, 0x1p63, RTK_I64_MAX)
RTK_DEFINE_TRUNCATE(u64, f64, rtk_u64, 0.0, 0x1p64, RTK_U64_MAX)
RTK_DEFINE1(bool_from_f64, rtk_bool, rtk_f64, a != 0)
RTK_DEFINE1(fx_from_f64, rtk_fx, rtk_f64, rtk_saturate_f64(a * 65536.0))
RTK_DEFINE1(f32_from_f64, rtk_f32, rtk_f64, a)
RTK_DEFINE1(f64_from_bool, rtk_f64, rtk_bool, (rtk_i32)a)
RTK_DEFINE1(f64_from_i32, rtk_f64, rtk_i32, a)
RTK_DEFINE1(f64_from_u32, rtk_f64, rtk_u32, a)
RTK_DEFINE1(f64_from_i64, rtk_f64, rtk_i64, a)
RTK_DEFINE1(f64_from_u64, rtk_f64, rtk_u64, a)
RTK_DEFINE1(f64_from_f32, rtk_f64, rtk_f32, a)
RTK_DEFINE1(f64_from_fx, rtk_f64, rtk_fx, (rtk_f64)a * 0x1p-16)
#endif

#endif
