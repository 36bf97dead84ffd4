// The eight sites around a point of a signal grid, and their weights.
#ifndef RTK_COLONY_STENCIL_H
#define RTK_COLONY_STENCIL_H

#include "ops/routine.h"

/// What a point beyond the outermost sites means.
enum {
    RTK_BEYOND_REFUSED,
    RTK_BEYOND_CLAMPED,
    RTK_BEYOND_LOST ///< the sites that are missing take their weights with them
};

typedef struct rtk_lattice {
    rtk_u32 shape[3];
    rtk_u32 strides[3]; ///< 0 on an axis of size 1
    float origin[3], spacing[3];
    rtk_u32 site_count, signal_count;
    rtk_u32 has_obstacles;
    rtk_u32 beyond;
} rtk_lattice;

/// Two neighbouring sites of one axis, which both exist unless its size is 1.
typedef struct rtk_axis_span {
    rtk_u32 first;
    float lower, upper;
    rtk_bool inside;
} rtk_axis_span;

/// Corner 4x + 2y + z lies that many sites beyond `first` on each axis.
typedef struct rtk_stencil {
    rtk_u32 first;
    float weights[8];
    rtk_bool has_fluid;
} rtk_stencil;

/// It has no branch, so that a loop over positions vectorises.
RTK_INLINE rtk_axis_span rtk_span_on(float origin, float spacing, rtk_u32 size, rtk_u32 beyond,
                                     float position)
{
    // In pairs of floats, so that a far origin costs no precision and the edge is found exactly.
    float offset = position - origin, taken = offset - position;
    float lost = (position - (offset - taken)) - (origin + taken);
    rtk_pair at = rtk_pair_divide(rtk_pair_make(offset, lost), rtk_pair_make(spacing, 0.0f));
    at = rtk_pair_sum(at.high, rtk_pick(rtk_abs_f32(at.high) < 0x1p30f, at.low, 0.0f));

    float last = (float)(rtk_i32)(rtk_max_u32(size, 2) - 2);
    float first =
        (float)(rtk_i32)rtk_pick(at.high > last, last, rtk_pick(at.high > 0.0f, at.high, 0.0f));
    first -= rtk_pick((first > 0.0f) & (first == at.high) & (at.low < 0.0f), 1.0f, 0.0f);
    float upper = (at.high - first) + at.low, lower = (first + 1.0f - at.high) - at.low;
    rtk_bool ignored = (size == 1) & (beyond != RTK_BEYOND_LOST);
    rtk_bool between = (lower >= 0.0f) & (upper >= 0.0f), before = at.high <= first;
    float edge = 1.0f + rtk_pick(beyond == RTK_BEYOND_LOST, rtk_pick(before, upper, lower), 0.0f);
    edge = rtk_pick(edge > 0.0f, edge, 0.0f);

    rtk_axis_span span;
    span.first = (rtk_u32)(rtk_i32)first;
    span.lower = rtk_pick(ignored, 1.0f, rtk_pick(between, lower, rtk_pick(before, edge, 0.0f)));
    span.upper = rtk_pick(size == 1, 0.0f, rtk_pick(between, upper, rtk_pick(before, 0.0f, edge)));
    span.inside = between | ignored;
    return span;
}

RTK_INLINE rtk_axis_span rtk_span_at(const rtk_lattice *grid, rtk_u32 axis, float position)
{
    return rtk_span_on(grid->origin[axis], grid->spacing[axis], grid->shape[axis], grid->beyond,
                       position);
}

RTK_INLINE rtk_u32 rtk_corner_offset(const rtk_lattice *grid, rtk_u32 corner)
{
    return (corner >> 2) * grid->strides[0] + (corner >> 1 & 1) * grid->strides[1] +
           (corner & 1) * grid->strides[2];
}

// A bit for each fluid corner that shared faces join to the heaviest, so nothing leaks through a
// wall.
RTK_ROUTINE rtk_u32 rtk_joined_corners(const rtk_stencil *stencil, rtk_u32 walls)
{
    rtk_u32 fluid = 0, joined = 0;
    float heaviest = 0.0f;
    for (rtk_u32 corner = 0; corner < 8; corner++) {
        float weight = stencil->weights[corner];
        if (weight > 0.0f && !(walls >> corner & 1)) {
            fluid |= 1u << corner;
            joined = weight > heaviest ? 1u << corner : joined;
            heaviest = rtk_max_f32(heaviest, weight);
        }
    }
    for (rtk_u32 before = 0; before != joined;) {
        before = joined;
        joined |= (before & 0x55) << 1 | (before & 0xAA) >> 1 | (before & 0x33) << 2 |
                  (before & 0xCC) >> 2 | before << 4 | before >> 4;
        joined &= fluid;
    }
    return joined;
}

RTK_INLINE void rtk_stencil_avoid(rtk_stencil *stencil, const rtk_lattice *grid,
                                  RTK_GLOBAL const rtk_u32 *solid)
{
    rtk_u32 walls = 0;
    for (rtk_u32 corner = 0; corner < 8; corner++) {
        walls |= solid[stencil->first + rtk_corner_offset(grid, corner)] << corner;
    }
    rtk_u32 joined = walls != 0 ? rtk_joined_corners(stencil, walls) : 0xFF;
    float total = 0.0f;
    for (rtk_u32 corner = 0; corner < 8; corner++) {
        stencil->weights[corner] = rtk_pick(joined >> corner & 1, stencil->weights[corner], 0.0f);
        total += stencil->weights[corner];
    }
    stencil->has_fluid = joined != 0;
    total = joined != 0 ? total : 1.0f;
    for (rtk_u32 corner = 0; corner < 8; corner++) {
        stencil->weights[corner] = rtk_div_f32(stencil->weights[corner], total);
    }
}

RTK_INLINE rtk_stencil rtk_stencil_of(const rtk_lattice *grid, RTK_GLOBAL const rtk_u32 *solid,
                                      rtk_axis_span x, rtk_axis_span y, rtk_axis_span z)
{
    rtk_stencil stencil;
    stencil.first =
        x.first * grid->strides[0] + y.first * grid->strides[1] + z.first * grid->strides[2];
    stencil.has_fluid = 1;
    for (rtk_u32 corner = 0; corner < 8; corner++) {
        stencil.weights[corner] =
            rtk_mul_f32((corner & 4 ? x.upper : x.lower) * (corner & 2 ? y.upper : y.lower),
                        corner & 1 ? z.upper : z.lower);
    }
    if (grid->has_obstacles) {
        rtk_stencil_avoid(&stencil, grid, solid);
    }
    return stencil;
}

/// `values` has one for each site.
RTK_INLINE float rtk_stencil_sample(const rtk_stencil *stencil, const rtk_lattice *grid,
                                    RTK_GLOBAL const float *values)
{
    float sum = 0.0f;
    for (rtk_u32 corner = 0; corner < 8; corner++) {
        sum += rtk_mul_f32(stencil->weights[corner],
                           values[stencil->first + rtk_corner_offset(grid, corner)]);
    }
    return sum;
}

#endif
