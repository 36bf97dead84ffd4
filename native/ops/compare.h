// Comparisons, min and max, and the logical operations.
#ifndef RTK_OPS_COMPARE_H
#define RTK_OPS_COMPARE_H

#include "types.h"

// As in Python, min and max keep `a` unless `b` beats it, which settles NaN and signed zeros.
#define RTK_DEFINE_ORDER(t)                                                                        \
    RTK_DEFINE2(eq_##t, rtk_bool, rtk_##t, a == b)                                                 \
    RTK_DEFINE2(ne_##t, rtk_bool, rtk_##t, a != b)                                                 \
    RTK_DEFINE2(lt_##t, rtk_bool, rtk_##t, a < b)                                                  \
    RTK_DEFINE2(le_##t, rtk_bool, rtk_##t, a <= b)                                                 \
    RTK_DEFINE2(min_##t, rtk_##t, rtk_##t, b < a ? b : a)                                          \
    RTK_DEFINE2(max_##t, rtk_##t, rtk_##t, b > a ? b : a)

RTK_DEFINE_ORDER(i32)
RTK_DEFINE_ORDER(u32)
RTK_DEFINE_ORDER(i64)
RTK_DEFINE_ORDER(u64)
RTK_DEFINE_ORDER(fx)
RTK_DEFINE_ORDER(f32)
RTK_DEFINE_ORDER(entity)
#if RTK_HAS_F64
RTK_DEFINE_ORDER(f64)
#endif

RTK_DEFINE2(eq_bool, rtk_bool, rtk_bool, a == b)
RTK_DEFINE2(ne_bool, rtk_bool, rtk_bool, a != b)
RTK_DEFINE2(and_bool, rtk_bool, rtk_bool, (a & b))
RTK_DEFINE2(or_bool, rtk_bool, rtk_bool, a | b)
RTK_DEFINE2(xor_bool, rtk_bool, rtk_bool, a ^ b)
RTK_DEFINE1(not_bool, rtk_bool, rtk_bool, a ^ 1u)

#endif
