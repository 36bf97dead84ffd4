// The distances of ops/distance.h, over the host's index.
#ifndef RTK_CORE_SPACE_METRIC_H
#define RTK_CORE_SPACE_METRIC_H

#include "core/space.h"
#include "ops/distance.h"

/// A packed real in its raw units, exactly.
static inline double rtk_space_number(rtk_scalar scalar, uint32_t packed)
{
    return scalar == RTK_FX ? (double)rtk_unpack_fx(packed) : (double)rtk_unpack_f32(packed);
}

/// The square of a radius that is not negative or NaN, to compare with rtk_space_distance().
static inline uint64_t rtk_space_square(rtk_scalar scalar, uint32_t radius)
{
    return rtk_radius_square(scalar == RTK_FX, radius);
}

/// An integer that orders as the squared distance from `point` to `row` does.
static inline uint64_t rtk_space_distance(const rtk_space *space, const uint32_t *point,
                                          uint32_t row)
{
    uint64_t sum = 0;
    for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
        uint32_t to;
        __builtin_memcpy(&to, (const uint32_t *)space->axes[axis] + row, sizeof to);
        sum = rtk_distance_add(space->def.scalar == RTK_FX, sum, point[axis], to,
                               space->def.wrap[axis]);
    }
    return sum;
}

#endif
