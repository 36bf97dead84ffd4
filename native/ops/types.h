// The scalar types, and the few things that C11 and OpenCL C 1.2 spell differently.
#ifndef RTK_OPS_TYPES_H
#define RTK_OPS_TYPES_H

// A device is judged by its self-test instead.
#if !defined(__OPENCL_VERSION__) &&                                                                \
    (defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) ||    \
     defined(__NO_SIGNED_ZEROS__) || __FINITE_MATH_ONLY__)
#error "Retick needs IEEE arithmetic: build without -ffast-math and the options that it implies"
#endif

#ifdef __OPENCL_VERSION__
#define RTK_OPENCL 1
#elif defined(__OPENCL_C_VERSION__)
#define RTK_OPENCL 1
#else
#define RTK_OPENCL 0
#endif

#if RTK_OPENCL

// Tests define this, to stand in for a compiler that ignores the standard's pragma.
#ifdef RTK_IGNORE_FP_CONTRACT
#pragma clang fp contract(fast)
#else
#pragma OPENCL FP_CONTRACT OFF
#endif
#if defined(cl_khr_fp64) && !defined(RTK_NO_F64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define RTK_HAS_F64 1
#endif

typedef int rtk_i32;
typedef uint rtk_u32;
typedef long rtk_i64;
typedef ulong rtk_u64;

#define RTK_CONSTANT __constant
#define RTK_SQRT_F32 sqrt
#define RTK_SQRT_F64 sqrt

#else

#include <stdint.h>

// Methods 16 and 32 widen only half floats.
#if (defined(__i386__) && !defined(__SSE2_MATH__)) ||                                              \
    (__FLT_EVAL_METHOD__ != 0 && __FLT_EVAL_METHOD__ != 16 && __FLT_EVAL_METHOD__ != 32)
#error "x87 arithmetic rounds differently: build with -msse2 -mfpmath=sse"
#endif
#if defined(__arm__) && defined(__ARM_NEON)
#error "32-bit NEON flushes subnormals: build for AArch64, or with -mfpu=vfp"
#endif

#ifndef RTK_NO_F64
#define RTK_HAS_F64 1
#endif

typedef int32_t rtk_i32;
typedef uint32_t rtk_u32;
typedef int64_t rtk_i64;
typedef uint64_t rtk_u64;

#define RTK_CONSTANT const
#define RTK_SQRT_F32 __builtin_sqrtf
#define RTK_SQRT_F64 __builtin_sqrt

#endif

/// Whether the f64 operations exist. Defining RTK_NO_F64 builds as for a device without them.
#ifndef RTK_HAS_F64
#define RTK_HAS_F64 0
#endif

/// Whether fx takes its exact short cuts through f64, which pay only on a CPU.
#define RTK_FAST_F64 (RTK_HAS_F64 && !RTK_OPENCL)

/// A loop vectorises only if every call in it is inlined.
#define RTK_INLINE static inline __attribute__((always_inline, unused))
/// For long functions that no compiler could vectorise anyway.
#define RTK_ROUTINE static inline __attribute__((unused))

/// Defines `rtk_<name>(a)` or `rtk_<name>(a, b)` as one expression.
#define RTK_DEFINE1(name, result, operand, expression)                                             \
    RTK_INLINE result rtk_##name(operand a)                                                        \
    {                                                                                              \
        return (result)(expression);                                                               \
    }
#define RTK_DEFINE2(name, result, operand, expression)                                             \
    RTK_INLINE result rtk_##name(operand a, operand b)                                             \
    {                                                                                              \
        return (result)(expression);                                                               \
    }

typedef rtk_u32 rtk_bool; ///< 0 or 1.
typedef rtk_i32 rtk_fx;   ///< Q16.16: the value times 65536.
typedef rtk_u64 rtk_entity;
typedef float rtk_f32;
#if RTK_HAS_F64
typedef double rtk_f64;
#endif

#define RTK_CTYPE_BOOL rtk_bool
#define RTK_CTYPE_I32 rtk_i32
#define RTK_CTYPE_U32 rtk_u32
#define RTK_CTYPE_I64 rtk_i64
#define RTK_CTYPE_U64 rtk_u64
#define RTK_CTYPE_FX rtk_fx
#define RTK_CTYPE_F32 rtk_f32
#define RTK_CTYPE_F64 rtk_f64
#define RTK_CTYPE_ENTITY rtk_entity

#define RTK_I32_MAX 0x7FFFFFFF
#define RTK_I32_MIN (-RTK_I32_MAX - 1)
#define RTK_U32_MAX 0xFFFFFFFFu
#define RTK_I64_MAX ((rtk_i64)0x7FFFFFFFFFFFFFFF)
#define RTK_I64_MIN (-RTK_I64_MAX - 1)
#define RTK_U64_MAX (~(rtk_u64)0)
#define RTK_FX_ONE 65536

#endif
