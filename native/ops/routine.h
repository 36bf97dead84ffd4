// A routine is a function of one item, written once in the subset that C11 and OpenCL C 1.2 share.
// A header holds any number of them, and includes no other header that holds some:
//
//     typedef struct { RTK_GLOBAL float *length; RTK_GLOBAL const float *rate; } grow_buffers;
//     typedef struct { float dt; } grow_values;
//
//     RTK_EACH_ITEM(rtk_grow, grow_buffers, grow_values, 4)
//     {
//         b->length[i] += b->rate[i] * b->length[i] * v->dt;
//     }
//
// A `_simd.c` file of two lines compiles them for the processor, and names the header to devices:
//
//     #define RTK_ROUTINES "colony/growth.h"
//     #include RTK_ROUTINES
//
// Any other file that includes the header can call `rtk_grow(engine, count, &buffers, &values)`.
//
// The buffers are pointers into device memory, and nothing else; one that is not followed may be
// null, but a routine cannot test for that. The values are 32-bit and 64-bit scalars, and arrays
// and structs of them. The two take at most RTK_MAX_ARGUMENT_BYTES. No item may write what another
// reads or writes, except through the atomic functions below. Divide floats and take their roots
// with rtk_div_f32 and rtk_sqrt_f32, which a device can replace when its own are inexact.
#ifndef RTK_OPS_ROUTINE_H
#define RTK_OPS_ROUTINE_H

#include "ops.h"

#define RTK_MAX_ARGUMENT_BYTES 960

/// For a routine that needs none; pass null.
typedef struct rtk_no_values {
    rtk_u32 unused;
} rtk_no_values;

#define RTK_ITEM_FUNCTION(name, buffers, values)                                                   \
    RTK_INLINE void name##_item(const buffers *b, const values *v __attribute__((unused)),         \
                                rtk_u32 i __attribute__((unused)))

#if RTK_OPENCL

#define RTK_GLOBAL __global
typedef uchar rtk_u8;

#define rtk_atomic_min(at, value) ((void)atomic_min(at, (rtk_u32)(value)))
#define rtk_atomic_max(at, value) ((void)atomic_max(at, (rtk_u32)(value)))
#define rtk_atomic_add(at, value) ((void)atomic_add(at, (rtk_u32)(value)))

// A device's memory is one buffer, and what the host holds as a pointer is an offset into it.
#define RTK_EACH_ITEM(name, buffers, values, cost)                                                 \
    RTK_ITEM_FUNCTION(name, buffers, values);                                                      \
    typedef struct {                                                                               \
        rtk_u64 offsets[sizeof(buffers) / 8];                                                      \
        values v;                                                                                  \
    } name##_arguments;                                                                            \
    __kernel void name(__global char *memory, rtk_u32 count, name##_arguments arguments)           \
    {                                                                                              \
        union {                                                                                    \
            buffers b;                                                                             \
            __global char *pointers[sizeof(buffers) / 8];                                          \
        } bound;                                                                                   \
        _Pragma("unroll") for (rtk_u32 k = 0; k < sizeof(buffers) / 8; k++)                        \
        {                                                                                          \
            bound.pointers[k] = memory + arguments.offsets[k];                                     \
        }                                                                                          \
        if (get_global_id(0) < count) {                                                            \
            name##_item(&bound.b, &arguments.v, (rtk_u32)get_global_id(0));                        \
        }                                                                                          \
    }                                                                                              \
    RTK_ITEM_FUNCTION(name, buffers, values)

#else

#include <stdatomic.h>

#include "core/isa.h"
#include "retick/unstable/compute.h"

#define RTK_GLOBAL
typedef uint8_t rtk_u8;

// None of these returns the old value, so the order of the items cannot show.
RTK_INLINE void rtk_atomic_min(rtk_u32 *at, rtk_u32 value)
{
    _Atomic rtk_u32 *word = (_Atomic rtk_u32 *)at;
    rtk_u32 seen = atomic_load_explicit(word, memory_order_relaxed);
    while (value < seen && !atomic_compare_exchange_weak(word, &seen, value)) {
    }
}

RTK_INLINE void rtk_atomic_max(rtk_u32 *at, rtk_u32 value)
{
    _Atomic rtk_u32 *word = (_Atomic rtk_u32 *)at;
    rtk_u32 seen = atomic_load_explicit(word, memory_order_relaxed);
    while (value > seen && !atomic_compare_exchange_weak(word, &seen, value)) {
    }
}

RTK_INLINE void rtk_atomic_add(rtk_u32 *at, rtk_u32 value)
{
    atomic_fetch_add_explicit((_Atomic rtk_u32 *)at, value, memory_order_relaxed);
}

#ifdef RTK_ROUTINES

// clang warns of each loop that it is told about and cannot vectorise.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#define RTK_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define RTK_INDEPENDENT _Pragma("GCC ivdep")
#endif

#define RTK_EACH_ITEM(name, buffers, values, cost)                                                 \
    _Static_assert(sizeof(buffers) / sizeof(void *) * 8 + sizeof(values) <=                        \
                       RTK_MAX_ARGUMENT_BYTES,                                                     \
                   "a device passes no more than this to a kernel");                               \
    RTK_ITEM_FUNCTION(name, buffers, values);                                                      \
    static void name##_loop(const void *b, const void *v, rtk_u32 begin, rtk_u32 end)              \
    {                                                                                              \
        const buffers own_b = *(const buffers *)b;                                                 \
        const values own_v = *(const values *)v;                                                   \
        RTK_INDEPENDENT for (rtk_u32 i = begin; i < end; i++)                                      \
        {                                                                                          \
            name##_item(&own_b, &own_v, i);                                                        \
        }                                                                                          \
    }                                                                                              \
    const rtk_routine RTK_ISA_SYMBOL(name) = {#name,          RTK_ROUTINES, sizeof(buffers),       \
                                              sizeof(values), cost,         name##_loop};          \
    RTK_ITEM_FUNCTION(name, buffers, values)

#else

#define RTK_EACH_ITEM(name, buffers, values, cost)                                                 \
    RTK_ISA_DECLARE(rtk_routine, name);                                                            \
    RTK_ROUTINE void name(rtk_engine *engine, rtk_u32 count, const buffers *b, const values *v)    \
    {                                                                                              \
        rtk_isa isa = rtk_compute_isa(engine);                                                     \
        rtk_compute_run(engine, RTK_ISA_SELECT(isa, name), count, b, v);                           \
    }                                                                                              \
    RTK_ITEM_FUNCTION(name, buffers, values)

#endif
#endif
#endif
