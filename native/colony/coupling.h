// Routines that join cells to a signal grid: sampling, scatter, and drift with the flow.
#ifndef RTK_COLONY_COUPLING_H
#define RTK_COLONY_COUPLING_H

#include "colony/stencil.h"

#define RTK_MOST_SUBSTEPS 100000u

/// Words that hold the lowest item to meet each fault, and start as all ones.
enum {
    RTK_POINT_OUTSIDE,
    RTK_POINT_SOLID,
    RTK_POINT_FAULTS
};

/// The spans of many points on one axis. The top bit of `first` is set for a point outside.
typedef struct rtk_spans {
    RTK_GLOBAL rtk_u32 *first;
    RTK_GLOBAL float *lower, *upper;
} rtk_spans;

typedef struct rtk_locate_buffers {
    RTK_GLOBAL const float *positions;
    rtk_spans spans;
} rtk_locate_buffers;

typedef struct rtk_axis {
    float origin, spacing;
    rtk_u32 size, beyond;
} rtk_axis;

RTK_EACH_ITEM(rtk_locate, rtk_locate_buffers, rtk_axis, 60)
{
    rtk_axis_span span = rtk_span_on(v->origin, v->spacing, v->size, v->beyond, b->positions[i]);
    b->spans.first[i] = span.first | (span.inside ^ 1) << 31;
    b->spans.lower[i] = span.lower;
    b->spans.upper[i] = span.upper;
}

RTK_INLINE rtk_axis_span rtk_span_of(rtk_spans spans, rtk_u32 point)
{
    rtk_u32 first = spans.first[point];
    rtk_axis_span span = {first & RTK_I32_MAX, spans.lower[point], spans.upper[point],
                          first >> 31 ^ 1};
    return span;
}

/// The low bits of a key are a stencil's first site, and the three above them its colour.
RTK_INLINE rtk_u32 rtk_site_bits(const rtk_lattice *grid)
{
    return (rtk_u32)rtk_top_bit(grid->site_count) + 1;
}

typedef struct rtk_sample_buffers {
    rtk_spans spans[3];
    RTK_GLOBAL const float *levels;
    RTK_GLOBAL const rtk_u32 *solid;
    RTK_GLOBAL float *samples; ///< by point, then signal
    RTK_GLOBAL float *weights; ///< by point, then corner
    RTK_GLOBAL rtk_u64 *keys;
    RTK_GLOBAL rtk_u32 *order, *faults;
} rtk_sample_buffers;

RTK_EACH_ITEM(rtk_sample, rtk_sample_buffers, rtk_lattice, 500)
{
    rtk_axis_span x = rtk_span_of(b->spans[0], i), y = rtk_span_of(b->spans[1], i);
    rtk_axis_span z = rtk_span_of(b->spans[2], i);
    rtk_stencil stencil = rtk_stencil_of(v, b->solid, x, y, z);
    if (v->beyond == RTK_BEYOND_REFUSED && !(x.inside & y.inside & z.inside)) {
        rtk_atomic_min(b->faults + RTK_POINT_OUTSIDE, i);
    } else if (!stencil.has_fluid) {
        rtk_atomic_min(b->faults + RTK_POINT_SOLID, i);
    }
    for (rtk_u32 signal = 0; signal < v->signal_count; signal++) {
        b->samples[(rtk_u64)i * v->signal_count + signal] =
            rtk_stencil_sample(&stencil, v, b->levels + signal * v->site_count);
    }
    for (rtk_u32 corner = 0; corner < 8; corner++) {
        b->weights[(rtk_u64)i * 8 + corner] = stencil.weights[corner];
    }
    rtk_u64 colour = (x.first & 1) << 2 | (y.first & 1) << 1 | (z.first & 1);
    b->keys[i] = colour << rtk_site_bits(v) | stencil.first;
    b->order[i] = i;
}

typedef struct rtk_scatter_buffers {
    RTK_GLOBAL const rtk_u64 *keys; ///< sorted, and `order` with them
    RTK_GLOBAL const rtk_u32 *order;
    RTK_GLOBAL const float *weights, *rates;
    RTK_GLOBAL float *change;
} rtk_scatter_buffers;

typedef struct rtk_scatter_values {
    rtk_lattice grid;
    rtk_u32 count, colour;
    float factor;
} rtk_scatter_values;

/// Of the cells that share a stencil, the first adds up all their rates, in slot order. Stencils of
/// one colour share no site, so a pass for each colour needs no atomic addition.
RTK_EACH_ITEM(rtk_scatter, rtk_scatter_buffers, rtk_scatter_values, 60)
{
    rtk_u64 key = b->keys[i], site = key - ((rtk_u64)v->colour << rtk_site_bits(&v->grid));
    if (site >= v->grid.site_count || (i > 0 && b->keys[i - 1] == key)) {
        return;
    }
    for (rtk_u32 signal = 0; signal < v->grid.signal_count; signal++) {
        float sums[8] = {0.0f};
        for (rtk_u32 at = i; at < v->count && b->keys[at] == key; at++) {
            rtk_u64 cell = b->order[at];
            float rate = b->rates[cell * v->grid.signal_count + signal];
            for (rtk_u32 corner = 0; corner < 8; corner++) {
                sums[corner] += rtk_mul_f32(b->weights[cell * 8 + corner], rate);
            }
        }
        RTK_GLOBAL float *first = b->change + signal * v->grid.site_count + site;
        for (rtk_u32 corner = 0; corner < 8; corner++) {
            first[rtk_corner_offset(&v->grid, corner)] += rtk_mul_f32(v->factor, sums[corner]);
        }
    }
}

typedef struct rtk_drift_buffers {
    RTK_GLOBAL const float *position[3], *direction[3], *length, *radius;
    RTK_GLOBAL const rtk_u8 *fixed;
    RTK_GLOBAL const float *velocities; ///< by site: x, y, z and 0, which load as one vector
    RTK_GLOBAL const rtk_u32 *solid;
    RTK_GLOBAL float *new_position[3], *new_direction[3];
    RTK_GLOBAL rtk_u32 *fault; ///< the lowest cell that needs too many substeps
} rtk_drift_buffers;

typedef struct rtk_drift_values {
    rtk_lattice grid;
    float dt, max_travel, max_rotation;
} rtk_drift_values;

/// A centre and an axis, or their rates of change.
typedef struct rtk_pose {
    float centre[3], axis[3];
} rtk_pose;

RTK_INLINE float rtk_inner_product(const float *a, const float *b)
{
    return rtk_mul_add(a[2], b[2], rtk_mul_add(a[1], b[1], rtk_mul_f32(a[0], b[0])));
}

RTK_INLINE float rtk_norm_of(const float *vector)
{
    return rtk_sqrt_f32(rtk_inner_product(vector, vector));
}

RTK_INLINE void rtk_flow_at(const rtk_drift_buffers *b, const rtk_lattice *grid,
                            const rtk_axis_span *spans, float *flow)
{
    rtk_stencil stencil = rtk_stencil_of(grid, b->solid, spans[0], spans[1], spans[2]);
    float sums[4] = {0.0f};
    for (rtk_u32 corner = 0; corner < 8; corner++) {
        rtk_u64 site = stencil.first + rtk_corner_offset(grid, corner);
        for (rtk_u32 k = 0; k < 4; k++) {
            sums[k] += rtk_mul_f32(stencil.weights[corner], b->velocities[4 * site + k]);
        }
    }
    for (rtk_u32 k = 0; k < 3; k++) {
        flow[k] = sums[k];
    }
}

// On one axis, the spans at a position, half a spacing ahead of it and half behind; and one unused,
// so that they fill a vector.
RTK_INLINE void rtk_spans_around(const rtk_lattice *grid, rtk_u32 axis, float position,
                                 rtk_axis_span *spans)
{
    const float reach = rtk_mul_f32(0.5f, grid->spacing[axis]);
    const float places[4] = {position, position + reach, position - reach, position};
    for (rtk_u32 k = 0; k < 4; k++) {
        spans[k] = rtk_span_at(grid, axis, places[k]);
    }
}

// Jeffery's equation, for a rod whose elongation is (ratio^2 - 1) / (ratio^2 + 1).
RTK_ROUTINE rtk_pose rtk_drift_rates(const rtk_drift_buffers *b, const rtk_drift_values *v,
                                     const rtk_pose *pose, float elongation)
{
    const rtk_lattice *grid = &v->grid;
    rtk_pose rates;
    rtk_axis_span around[3][4], spans[3];
    for (rtk_u32 k = 0; k < 3; k++) {
        rtk_spans_around(grid, k, pose->centre[k], around[k]);
        spans[k] = around[k][0];
    }
    rtk_flow_at(b, grid, spans, rates.centre);

    // The velocity's gradient times the axis, and its transpose times the axis.
    float along[3] = {0.0f}, across[3] = {0.0f};
    for (rtk_u32 k = 0; k < 3; k++) {
        if (grid->shape[k] > 1 && v->max_rotation > 0.0f) {
            float ahead[3], behind[3];
            spans[k] = around[k][1];
            rtk_flow_at(b, grid, spans, ahead);
            spans[k] = around[k][2];
            rtk_flow_at(b, grid, spans, behind);
            spans[k] = around[k][0];
            for (rtk_u32 row = 0; row < 3; row++) {
                float gradient = rtk_div_f32(ahead[row] - behind[row], grid->spacing[k]);
                along[row] += rtk_mul_f32(gradient, pose->axis[k]);
                across[k] += rtk_mul_f32(gradient, pose->axis[row]);
            }
        }
    }
    float stretch = rtk_inner_product(pose->axis, along);
    for (rtk_u32 k = 0; k < 3; k++) {
        float strain = rtk_mul_f32(0.5f, along[k] + across[k]);
        float spin = rtk_mul_f32(0.5f, along[k] - across[k]);
        rates.axis[k] = rtk_mul_add(elongation, rtk_mul_add(-stretch, pose->axis[k], strain), spin);
    }
    return rates;
}

RTK_INLINE rtk_pose rtk_pose_advance(rtk_pose pose, const rtk_pose *rates, float time)
{
    for (rtk_u32 k = 0; k < 3; k++) {
        pose.centre[k] += rtk_mul_f32(time, rates->centre[k]);
        pose.axis[k] += rtk_mul_f32(time, rates->axis[k]);
    }
    float scale = rtk_div_f32(1.0f, rtk_norm_of(pose.axis));
    for (rtk_u32 k = 0; k < 3; k++) {
        pose.axis[k] = rtk_mul_f32(pose.axis[k], scale);
    }
    return pose;
}

// The longest substep that these rates allow, up to `most`.
RTK_INLINE float rtk_drift_limit(const rtk_drift_values *v, const rtk_pose *rates, float most)
{
    float speed = rtk_norm_of(rates->centre), turn = rtk_norm_of(rates->axis);
    most = speed > 0.0f ? rtk_min_f32(most, rtk_div_f32(v->max_travel, speed)) : most;
    return turn > 0.0f ? rtk_min_f32(most, rtk_div_f32(v->max_rotation, turn)) : most;
}

RTK_EACH_ITEM(rtk_drift, rtk_drift_buffers, rtk_drift_values, 12000)
{
    rtk_pose pose;
    for (rtk_u32 k = 0; k < 3; k++) {
        pose.centre[k] = b->position[k][i];
        pose.axis[k] = b->direction[k][i];
    }
    float width = 2.0f * b->radius[i], inverse_ratio = rtk_div_f32(width, b->length[i] + width);
    float squared = rtk_mul_f32(inverse_ratio, inverse_ratio);
    float elongation = rtk_div_f32(1.0f - squared, 1.0f + squared);

    rtk_pair left = rtk_pair_make(b->fixed[i] ? 0.0f : v->dt, 0.0f);
    for (rtk_u32 substeps = 0; left.high > 0.0f && substeps < RTK_MOST_SUBSTEPS; substeps++) {
        rtk_pose rates = rtk_drift_rates(b, v, &pose, elongation), middle_rates;
        float time = rtk_drift_limit(v, &rates, left.high);
        for (;; time *= 0.5f) {
            rtk_pose middle = rtk_pose_advance(pose, &rates, 0.5f * time);
            middle_rates = rtk_drift_rates(b, v, &middle, elongation);
            if (!(time > 1.001f * rtk_drift_limit(v, &middle_rates, time))) {
                break;
            }
        }
        pose = rtk_pose_advance(pose, &middle_rates, time);
        rtk_pair rest = rtk_pair_sum(left.high, -time);
        left = rest.high > 0.0f ? rtk_pair_sum(rest.high, rest.low + left.low) : rest;
    }
    float unless_finite = 0.0f;
    for (rtk_u32 k = 0; k < 3; k++) {
        b->new_position[k][i] = pose.centre[k];
        b->new_direction[k][i] = pose.axis[k];
        unless_finite += 0.0f * pose.centre[k] + 0.0f * pose.axis[k];
    }
    if (left.high > 0.0f || unless_finite != 0.0f) {
        rtk_atomic_min(b->fault, i);
    }
}

#endif
