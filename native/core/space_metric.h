// Distance in a space: the definition that every query's result is held to.
#ifndef RTK_CORE_SPACE_METRIC_H
#define RTK_CORE_SPACE_METRIC_H

#include "core/space.h"
#include "ops/ops.h"

/// A packed real in its raw units, exactly.
static inline double rtk_space_number(rtk_scalar scalar, uint32_t packed)
{
    return scalar == RTK_FX ? (double)rtk_unpack_fx(packed) : (double)rtk_unpack_f32(packed);
}

/// The square of a radius that is not negative or NaN, to compare with rtk_space_distance().
static inline uint64_t rtk_space_square(rtk_scalar scalar, uint32_t radius)
{
    if (scalar == RTK_FX) {
        return (uint64_t)radius * radius;
    }
    return rtk_pack_f32(rtk_mul_f32(rtk_unpack_f32(radius), rtk_unpack_f32(radius)));
}

/// An integer that orders as the squared distance from `point` to `row` does.
static inline uint64_t rtk_space_distance(const rtk_space *space, const uint32_t *point,
                                          uint32_t row)
{
    if (space->def.scalar == RTK_F32) {
        rtk_f32 sum = 0;
        for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
            rtk_f32 d = rtk_offset_f32(rtk_unpack_f32(point[axis]),
                                       ((const rtk_f32 *)space->axes[axis])[row],
                                       rtk_unpack_f32(space->def.wrap[axis]));
            sum = rtk_add_f32(sum, rtk_mul_f32(d, d));
        }
        return rtk_pack_f32(sum);
    }
    uint64_t sum = 0;
    for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
        rtk_fx from = rtk_unpack_fx(point[axis]), to = ((const rtk_fx *)space->axes[axis])[row];
        rtk_fx size = rtk_unpack_fx(space->def.wrap[axis]);
        int64_t d = size == 0 ? (int64_t)to - from : rtk_offset_fx(from, to, size);
        if (d > INT32_MAX || d < -INT32_MAX) {
            return UINT64_MAX; // beyond any radius, and the sum could overflow
        }
        sum += (uint64_t)(d * d);
    }
    return sum;
}

#endif
