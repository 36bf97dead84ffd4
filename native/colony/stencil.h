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
typedef struct rtk_span {
    rtk_u32 first;
    float lower, upper;
    rtk_bool inside;
} rtk_span;

/// Corner 4x + 2y + z lies that many sites beyond `first` on each axis.
typedef struct rtk_stencil {
    rtk_u32 first;
    float weights[8];
    rtk_bool has_fluid;
} rtk_stencil;

RTK_INLINE rtk_span rtk_span_at(const rtk_lattice *grid, rtk_u32 axis, float position)
{
    rtk_span span = {0, 1.0f, 0.0f, 1};
    rtk_u32 size = grid->shape[axis];
    if (size == 1 && grid->beyond != RTK_BEYOND_LOST) {
        return span;
    }
    // In pairs of floats, so that a far origin costs no precision and the edge is found exactly.
    float offset = position - grid->origin[axis], taken = offset - position;
    float lost = (position - (offset - taken)) - (grid->origin[axis] + taken);
    rtk_pair at =
        rtk_pair_divide(rtk_pair_make(offset, lost), rtk_pair_make(grid->spacing[axis], 0.0f));
    at = rtk_abs_f32(at.high) < 0x1p30f ? rtk_pair_sum(at.high, at.low)
                                        : rtk_pair_make(at.high, 0.0f);

    float last = (float)(rtk_max_u32(size, 2) - 2);
    float first = (float)(rtk_i32)rtk_min_f32(last, rtk_max_f32(0.0f, at.high));
    first -= ((first > 0.0f) & (first == at.high) & (at.low < 0.0f)) ? 1.0f : 0.0f;
    span.first = (rtk_u32)(rtk_i32)first;
    span.upper = (at.high - first) + at.low;
    span.lower = (first + 1.0f - at.high) - at.low;
    span.inside = (span.lower >= 0.0f) & (span.upper >= 0.0f);
    if (!span.inside) {
        rtk_bool before = span.upper < 0.0f;
        float edge =
            1.0f + (grid->beyond == RTK_BEYOND_LOST ? (before ? span.upper : span.lower) : 0.0f);
        edge = rtk_max_f32(0.0f, edge);
        span.lower = before ? edge : 0.0f;
        span.upper = before ? 0.0f : edge;
    }
    span.upper = size == 1 ? 0.0f : span.upper;
    return span;
}

RTK_INLINE rtk_u32 rtk_corner_offset(const rtk_lattice *grid, rtk_u32 corner)
{
    return (corner >> 2) * grid->strides[0] + (corner >> 1 & 1) * grid->strides[1] +
           (corner & 1) * grid->strides[2];
}

// Keeps the fluid sites that shared faces join to the heaviest one, so nothing leaks through a
// wall.
RTK_ROUTINE void rtk_stencil_avoid(rtk_stencil *stencil, const rtk_lattice *grid,
                                   RTK_GLOBAL const rtk_u32 *solid)
{
    rtk_u32 fluid = 0, joined = 0;
    float heaviest = 0.0f, total = 0.0f;
    for (rtk_u32 corner = 0; corner < 8; corner++) {
        float weight = stencil->weights[corner];
        if (weight > 0.0f && !solid[stencil->first + rtk_corner_offset(grid, corner)]) {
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
    for (rtk_u32 corner = 0; corner < 8; corner++) {
        stencil->weights[corner] = joined >> corner & 1 ? stencil->weights[corner] : 0.0f;
        total += stencil->weights[corner];
    }
    stencil->has_fluid = joined != 0;
    total = joined != 0 ? total : 1.0f;
    for (rtk_u32 corner = 0; corner < 8; corner++) {
        stencil->weights[corner] = rtk_div_f32(stencil->weights[corner], total);
    }
}

RTK_INLINE rtk_stencil rtk_stencil_of(const rtk_lattice *grid, RTK_GLOBAL const rtk_u32 *solid,
                                      rtk_span x, rtk_span y, rtk_span z)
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
