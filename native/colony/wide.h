// Floats side by side, in the subset that C and OpenCL C share. A quad holds four numbers of one
// cell or row. A wide holds one number of each of RTK_WIDTH of them, so no result depends on that.
#ifndef RTK_COLONY_WIDE_H
#define RTK_COLONY_WIDE_H

#include "ops/routine.h"

#if RTK_OPENCL

#define RTK_WIDTH 4u
typedef float4 rtk_quad, rtk_wide;
typedef int4 rtk_mask;

#define RTK_QUAD(a, b, c, d) ((float4)(a, b, c, d))
#define RTK_LANE(vector, lane) ((vector).s##lane)
#define RTK_AS_MASK(value) as_int4(value)
#define RTK_AS_WIDE(value) as_float4(value)

#else

#ifdef __AVX2__
#include <immintrin.h>
#define RTK_WIDTH 8u
#else
#define RTK_WIDTH 4u
#endif

typedef float rtk_quad __attribute__((vector_size(16)));
typedef float rtk_wide __attribute__((vector_size(4 * RTK_WIDTH)));
typedef rtk_i32 rtk_mask __attribute__((vector_size(4 * RTK_WIDTH))); ///< each lane 0 or -1

#define RTK_QUAD(a, b, c, d) ((rtk_quad){a, b, c, d})
#define RTK_LANE(vector, lane) ((vector)[lane])
#define RTK_AS_MASK(value) ((rtk_mask)(value))
#define RTK_AS_WIDE(value) ((rtk_wide)(value))

#endif

/// A wide may instead hold this many whole quads.
#define RTK_QUADS (RTK_WIDTH / 4)

#define RTK_MIX(a, i, b, j, c, k, d, l)                                                            \
    RTK_QUAD(RTK_LANE(a, i), RTK_LANE(b, j), RTK_LANE(c, k), RTK_LANE(d, l))
#define RTK_EACH_LANE(operation, a, b)                                                             \
    RTK_QUAD(operation(RTK_LANE(a, 0), RTK_LANE(b, 0)), operation(RTK_LANE(a, 1), RTK_LANE(b, 1)), \
             operation(RTK_LANE(a, 2), RTK_LANE(b, 2)), operation(RTK_LANE(a, 3), RTK_LANE(b, 3)))

// A device may replace the scalar operations of ops/ with exact ones, so there they serve each
// lane.
#if RTK_OPENCL
#define RTK_PRODUCT(a, b) RTK_EACH_LANE(rtk_mul_f32, a, b)
#define RTK_QUOTIENT(a, b) RTK_EACH_LANE(rtk_div_f32, a, b)
#else
#define RTK_PRODUCT(a, b) ((a) * (b))
#define RTK_QUOTIENT(a, b) ((a) / (b))
#endif

RTK_INLINE rtk_quad quad_of(float value)
{
    return RTK_QUAD(value, value, value, value);
}

RTK_INLINE rtk_quad quad_times(rtk_quad a, rtk_quad b)
{
    return RTK_PRODUCT(a, b);
}

RTK_INLINE rtk_quad quad_scaled(rtk_quad a, float factor)
{
    return quad_times(a, quad_of(factor));
}

RTK_INLINE float quad_sum(rtk_quad a)
{
    return (RTK_LANE(a, 0) + RTK_LANE(a, 2)) + (RTK_LANE(a, 1) + RTK_LANE(a, 3));
}

RTK_INLINE float quad_dot(rtk_quad a, rtk_quad b)
{
    return quad_sum(quad_times(a, b));
}

/// The first three lanes, and a zero.
RTK_INLINE rtk_quad quad_point(rtk_quad a)
{
    return RTK_QUAD(RTK_LANE(a, 0), RTK_LANE(a, 1), RTK_LANE(a, 2), 0.0f);
}

/// Of two quad_point().
RTK_INLINE rtk_quad quad_cross(rtk_quad a, rtk_quad b)
{
    rtk_quad rolled = quad_times(a, RTK_MIX(b, 1, b, 2, b, 0, b, 3)) -
                      quad_times(RTK_MIX(a, 1, a, 2, a, 0, a, 3), b);
    return RTK_MIX(rolled, 1, rolled, 2, rolled, 0, rolled, 3);
}

RTK_INLINE rtk_wide times(rtk_wide a, rtk_wide b)
{
    return RTK_PRODUCT(a, b);
}

RTK_INLINE rtk_wide over(rtk_wide a, rtk_wide b)
{
    return RTK_QUOTIENT(a, b);
}

/// Four numbers of each of RTK_WIDTH cells or rows.
typedef struct rtk_wide4 {
    rtk_wide x, y, z, w;
} rtk_wide4;

#if RTK_WIDTH == 8

RTK_INLINE rtk_wide wide_of(float value)
{
    return _mm256_set1_ps(value);
}

RTK_INLINE rtk_wide root(rtk_wide a)
{
    return _mm256_sqrt_ps(a);
}

RTK_INLINE rtk_wide pick(rtk_mask which, rtk_wide yes, rtk_wide no)
{
    return _mm256_blendv_ps(no, yes, RTK_AS_WIDE(which));
}

/// `a`, unless `b` beats it.
RTK_INLINE rtk_wide lesser(rtk_wide a, rtk_wide b)
{
    return _mm256_min_ps(b, a);
}

RTK_INLINE rtk_wide greater(rtk_wide a, rtk_wide b)
{
    return _mm256_max_ps(b, a);
}

/// A bit for each lane.
RTK_INLINE rtk_u32 lanes_of(rtk_mask mask)
{
    return (rtk_u32)_mm256_movemask_ps(RTK_AS_WIDE(mask));
}

RTK_INLINE rtk_wide4 transposed(rtk_wide a, rtk_wide b, rtk_wide c, rtk_wide d)
{
    rtk_wide ab_low = _mm256_unpacklo_ps(a, b), ab_high = _mm256_unpackhi_ps(a, b);
    rtk_wide cd_low = _mm256_unpacklo_ps(c, d), cd_high = _mm256_unpackhi_ps(c, d);
    rtk_wide4 turned = {
        _mm256_shuffle_ps(ab_low, cd_low, 0x44), _mm256_shuffle_ps(ab_low, cd_low, 0xEE),
        _mm256_shuffle_ps(ab_high, cd_high, 0x44), _mm256_shuffle_ps(ab_high, cd_high, 0xEE)};
    return turned;
}

/// The quad_sum() of each quad, at that quad's place.
RTK_INLINE rtk_wide quad_sums(rtk_wide a, rtk_wide b, rtk_wide c, rtk_wide d)
{
    rtk_wide ab = _mm256_unpacklo_ps(a, b) + _mm256_unpackhi_ps(a, b);
    rtk_wide cd = _mm256_unpacklo_ps(c, d) + _mm256_unpackhi_ps(c, d);
    return _mm256_shuffle_ps(ab, cd, 0x44) + _mm256_shuffle_ps(ab, cd, 0xEE);
}

#define RTK_JOINED(quad, lane) _mm256_set_m128(quad(lane + 4), quad(lane))

/// Writes a wide's quads, `stride` apart.
RTK_INLINE void put_quads(rtk_quad *to, rtk_u32 stride, rtk_wide both)
{
    to[0] = _mm256_castps256_ps128(both);
    to[stride] = _mm256_extractf128_ps(both, 1);
}

/// Reads a wide's quads, `stride` apart.
RTK_INLINE rtk_wide quads_at(const rtk_quad *from, rtk_u32 stride)
{
    return _mm256_set_m128(from[stride], from[0]);
}

/// Fills quad k with from[places[k]].
RTK_INLINE rtk_wide quads_of(const float *from, const rtk_u32 *places)
{
    return _mm256_blend_ps(wide_of(from[places[0]]), wide_of(from[places[1]]), 0xF0);
}

/// Adds a wide's quads to `sum`, in order.
RTK_INLINE rtk_quad add_quads(rtk_quad sum, rtk_wide both)
{
    return sum + _mm256_castps256_ps128(both) + _mm256_extractf128_ps(both, 1);
}

#else

RTK_INLINE rtk_wide wide_of(float value)
{
    return quad_of(value);
}

RTK_INLINE rtk_wide root(rtk_wide a)
{
    return RTK_QUAD(rtk_sqrt_f32(RTK_LANE(a, 0)), rtk_sqrt_f32(RTK_LANE(a, 1)),
                    rtk_sqrt_f32(RTK_LANE(a, 2)), rtk_sqrt_f32(RTK_LANE(a, 3)));
}

RTK_INLINE rtk_wide pick(rtk_mask which, rtk_wide yes, rtk_wide no)
{
    return RTK_AS_WIDE((which & RTK_AS_MASK(yes)) | (~which & RTK_AS_MASK(no)));
}

RTK_INLINE rtk_wide lesser(rtk_wide a, rtk_wide b)
{
    return pick(b < a, b, a);
}

RTK_INLINE rtk_wide greater(rtk_wide a, rtk_wide b)
{
    return pick(b > a, b, a);
}

RTK_INLINE rtk_u32 lanes_of(rtk_mask mask)
{
#if !RTK_OPENCL && defined(__SSE__)
    return (rtk_u32)__builtin_ia32_movmskps(RTK_AS_WIDE(mask));
#else
    return (rtk_u32)((RTK_LANE(mask, 0) & 1) | (RTK_LANE(mask, 1) & 2) | (RTK_LANE(mask, 2) & 4) |
                     (RTK_LANE(mask, 3) & 8));
#endif
}

RTK_INLINE rtk_wide4 transposed(rtk_wide a, rtk_wide b, rtk_wide c, rtk_wide d)
{
    rtk_quad ab_low = RTK_MIX(a, 0, b, 0, a, 1, b, 1), ab_high = RTK_MIX(a, 2, b, 2, a, 3, b, 3);
    rtk_quad cd_low = RTK_MIX(c, 0, d, 0, c, 1, d, 1), cd_high = RTK_MIX(c, 2, d, 2, c, 3, d, 3);
    rtk_wide4 turned = {RTK_MIX(ab_low, 0, ab_low, 1, cd_low, 0, cd_low, 1),
                        RTK_MIX(ab_low, 2, ab_low, 3, cd_low, 2, cd_low, 3),
                        RTK_MIX(ab_high, 0, ab_high, 1, cd_high, 0, cd_high, 1),
                        RTK_MIX(ab_high, 2, ab_high, 3, cd_high, 2, cd_high, 3)};
    return turned;
}

RTK_INLINE rtk_wide quad_sums(rtk_wide a, rtk_wide b, rtk_wide c, rtk_wide d)
{
    rtk_quad ab = RTK_MIX(a, 0, b, 0, a, 1, b, 1) + RTK_MIX(a, 2, b, 2, a, 3, b, 3);
    rtk_quad cd = RTK_MIX(c, 0, d, 0, c, 1, d, 1) + RTK_MIX(c, 2, d, 2, c, 3, d, 3);
    return RTK_MIX(ab, 0, ab, 1, cd, 0, cd, 1) + RTK_MIX(ab, 2, ab, 3, cd, 2, cd, 3);
}

#define RTK_JOINED(quad, lane) quad(lane)

RTK_INLINE void put_quads(RTK_GLOBAL rtk_quad *to, rtk_u32 stride, rtk_wide only)
{
    (void)stride;
    *to = only;
}

RTK_INLINE rtk_wide quads_at(RTK_GLOBAL const rtk_quad *from, rtk_u32 stride)
{
    (void)stride;
    return *from;
}

RTK_INLINE rtk_wide quads_of(RTK_GLOBAL const float *from, RTK_GLOBAL const rtk_u32 *places)
{
    return wide_of(from[*places]);
}

RTK_INLINE rtk_quad add_quads(rtk_quad sum, rtk_wide only)
{
    return sum + only;
}

#endif

/// The quads `quad(0)` to `quad(RTK_WIDTH - 1)` side by side, where `quad` is a macro.
#define RTK_GATHER(quad)                                                                           \
    transposed(RTK_JOINED(quad, 0), RTK_JOINED(quad, 1), RTK_JOINED(quad, 2), RTK_JOINED(quad, 3))

/// Reads a quad for each lane, `stride` quads apart.
RTK_INLINE rtk_wide4 gather(RTK_GLOBAL const rtk_quad *from, rtk_u32 stride)
{
#define QUAD(lane) from[(lane) * stride]
    return RTK_GATHER(QUAD);
#undef QUAD
}

/// Writes a quad for each lane, `stride` quads apart.
RTK_INLINE void scatter(RTK_GLOBAL rtk_quad *to, rtk_u32 stride, rtk_wide x, rtk_wide y, rtk_wide z,
                        rtk_wide w)
{
    rtk_wide4 quads = transposed(x, y, z, w);
    put_quads(to, 4 * stride, quads.x);
    put_quads(to + stride, 4 * stride, quads.y);
    put_quads(to + 2 * stride, 4 * stride, quads.z);
    put_quads(to + 3 * stride, 4 * stride, quads.w);
}

/// From any address.
RTK_INLINE rtk_wide wide_at(RTK_GLOBAL const float *from)
{
#if RTK_OPENCL
    return vload4(0, from);
#else
    rtk_wide value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
#endif
}

RTK_INLINE rtk_mask mask_at(RTK_GLOBAL const rtk_u32 *from)
{
    return RTK_AS_MASK(wide_at((RTK_GLOBAL const float *)from));
}

typedef union rtk_lanes {
    rtk_wide wide;
    rtk_mask mask;
    float reals[RTK_WIDTH];
    rtk_u32 words[RTK_WIDTH];
} rtk_lanes;

/// To private memory.
RTK_INLINE void wide_put(float *to, rtk_wide value)
{
#if RTK_OPENCL
    vstore4(value, 0, to);
#else
    __builtin_memcpy(to, &value, sizeof value);
#endif
}

/// Writes the sums of `base` and each of four offsets to private memory.
RTK_INLINE void put_four(rtk_u32 *to, RTK_CONSTANT rtk_u32 *offsets, rtk_u32 base)
{
#if RTK_OPENCL
    vstore4(vload4(0, offsets) + base, 0, to);
#else
    rtk_u32 sums __attribute__((vector_size(16)));
    __builtin_memcpy(&sums, offsets, sizeof sums);
    sums += base;
    __builtin_memcpy(to, &sums, sizeof sums);
#endif
}

RTK_INLINE rtk_mask mask_of(rtk_u32 value)
{
    return RTK_AS_MASK(wide_of(0.0f)) + (rtk_i32)value;
}

RTK_INLINE rtk_mask counting_from(rtk_u32 first)
{
#if RTK_OPENCL
    return (int4)(0, 1, 2, 3) + (rtk_i32)first;
#elif RTK_WIDTH == 8
    return (rtk_mask){0, 1, 2, 3, 4, 5, 6, 7} + (rtk_i32)first;
#else
    return (rtk_mask){0, 1, 2, 3} + (rtk_i32)first;
#endif
}

RTK_INLINE rtk_wide magnitude(rtk_wide a)
{
    return RTK_AS_WIDE(RTK_AS_MASK(a) & 0x7FFFFFFF);
}

RTK_INLINE rtk_wide only_where(rtk_mask which, rtk_wide a)
{
    return RTK_AS_WIDE(RTK_AS_MASK(a) & which);
}

RTK_INLINE rtk_wide within(rtk_wide a, rtk_wide low, rtk_wide high)
{
    return lesser(greater(a, low), high);
}

RTK_INLINE rtk_u32 lowest_bit(rtk_u32 bits)
{
#if RTK_OPENCL
    return 31 - clz(bits & (0u - bits));
#else
    return (rtk_u32)__builtin_ctz(bits);
#endif
}

#endif
