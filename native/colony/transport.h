// Routines over the levels of a signal grid: transport, reaction and the implicit solve.
//
// They all work on the change of a level over the step, and add it to the level last. So a uniform
// field stays exactly uniform, and a solve's residual is not swamped by the rounding of the levels.
#ifndef RTK_COLONY_TRANSPORT_H
#define RTK_COLONY_TRANSPORT_H

#include "ops/routine.h"

/// A site has this bit, shifted by the face, if the next site across that face is fluid.
#define RTK_OPEN_INNER 1u
/// And this one if the face is an open one of the grid itself.
#define RTK_OPEN_OUTER 0x100u

typedef struct rtk_transport_buffers {
    RTK_GLOBAL const float *levels; ///< of one signal, as is `out`
    RTK_GLOBAL float *out;
    RTK_GLOBAL const rtk_u32 *openings;
    RTK_GLOBAL const float *outflows; ///< by face, then site: outward velocity over spacing
    RTK_GLOBAL const rtk_u32 *list;   ///< of sites, for rtk_transport_listed
} rtk_transport_buffers;

/// A face adds gain * (the level beyond - the level) - drain * the level.
typedef struct rtk_face {
    rtk_i32 inner; ///< from a site to the next one across it
    rtk_i32 outer; ///< from an edge site to the one that stands beyond the grid; 0 for `outside`
    float outside;
    float inner_gain, outer_gain, drain; ///< without the velocity field's share
} rtk_face;

typedef struct rtk_transport_values {
    rtk_face faces[6];
    rtk_u32 site_count;
    rtk_u32 has_field;
    float time;
} rtk_transport_values;

typedef struct rtk_exchange {
    float gained, drain;
} rtk_exchange;

RTK_INLINE float rtk_outflow(const rtk_transport_buffers *b, const rtk_transport_values *v,
                             rtk_u32 site, rtk_u32 face)
{
    return (b->outflows + (rtk_u64)face * v->site_count)[site];
}

// Unless `careful`, it reads the next site even where there is none, and knows no `outer` site.
RTK_INLINE rtk_exchange rtk_exchange_across(rtk_exchange sum, const rtk_transport_buffers *b,
                                            const rtk_transport_values *v, rtk_u32 site,
                                            rtk_u32 face, rtk_bool has_field, rtk_bool careful)
{
    const rtk_face *f = &v->faces[face];
    RTK_GLOBAL const float *here = b->levels + site;
    rtk_bool inner = (b->openings[site] & RTK_OPEN_INNER << face) != 0;
    rtk_bool open = (b->openings[site] & (RTK_OPEN_INNER | RTK_OPEN_OUTER) << face) != 0;
    rtk_i32 offset = (inner | !careful) ? f->inner : open ? f->outer : 0;
    float beyond = rtk_pick(careful ? offset != 0 : inner, here[offset], f->outside);
    float gain = rtk_pick(inner, f->inner_gain, f->outer_gain), drain = f->drain;
    if (has_field) {
        drain = rtk_outflow(b, v, site, face);
        gain += rtk_max_f32(0.0f, -drain);
    }
    sum.gained += rtk_pick(open, rtk_mul_f32(gain, beyond - *here), 0.0f);
    sum.drain += rtk_pick(open, drain, 0.0f);
    return sum;
}

RTK_INLINE void rtk_transport_site(const rtk_transport_buffers *b, const rtk_transport_values *v,
                                   rtk_u32 site, rtk_bool has_field, rtk_bool careful)
{
    rtk_exchange sum = {0.0f, 0.0f};
    sum = rtk_exchange_across(sum, b, v, site, 0, has_field, careful);
    sum = rtk_exchange_across(sum, b, v, site, 1, has_field, careful);
    sum = rtk_exchange_across(sum, b, v, site, 2, has_field, careful);
    sum = rtk_exchange_across(sum, b, v, site, 3, has_field, careful);
    sum = rtk_exchange_across(sum, b, v, site, 4, has_field, careful);
    sum = rtk_exchange_across(sum, b, v, site, 5, has_field, careful);
    b->out[site] = v->time * rtk_mul_add(-sum.drain, b->levels[site], sum.gained);
}

/// These two vectorise. They need a margin of readable levels before and after their items, and are
/// wrong for a site that has an `outer` one; rtk_transport_listed then runs those.
RTK_EACH_ITEM(rtk_transport_still, rtk_transport_buffers, rtk_transport_values, 40)
{
    rtk_transport_site(b, v, i, 0, 0);
}

RTK_EACH_ITEM(rtk_transport_flowing, rtk_transport_buffers, rtk_transport_values, 60)
{
    rtk_transport_site(b, v, i, 1, 0);
}

RTK_EACH_ITEM(rtk_transport_listed, rtk_transport_buffers, rtk_transport_values, 400)
{
    rtk_transport_site(b, v, b->list[i], v->has_field, 1);
}

/// One, plus the share of its own level that transport takes from a site in `time`.
RTK_EACH_ITEM(rtk_transport_diagonal, rtk_transport_buffers, rtk_transport_values, 200)
{
    float leaving = 0.0f;
    for (rtk_u32 face = 0; face < 6; face++) {
        float own = v->faces[face].inner_gain + v->faces[face].drain;
        own += v->has_field ? rtk_max_f32(0.0f, rtk_outflow(b, v, i, face)) : 0.0f;
        leaving += b->openings[i] & (RTK_OPEN_INNER | RTK_OPEN_OUTER) << face ? own : 0.0f;
    }
    b->out[i] = rtk_mul_add(v->time, leaving, 1.0f);
}

typedef struct rtk_reaction_buffers {
    RTK_GLOBAL const float *levels, *source, *loss;
    RTK_GLOBAL float *out;
} rtk_reaction_buffers;

typedef struct rtk_reaction_values {
    float time;
    float source_weight; ///< 0 or 1
} rtk_reaction_values;

RTK_EACH_ITEM(rtk_react, rtk_reaction_buffers, rtk_reaction_values, 8)
{
    float rate = rtk_mul_add(-b->loss[i], b->levels[i], v->source_weight * b->source[i]);
    b->out[i] += rtk_mul_f32(v->time, rate);
}

typedef struct rtk_sum_buffers {
    RTK_GLOBAL const float *first, *second;
    RTK_GLOBAL float *out;
} rtk_sum_buffers;

typedef struct rtk_factor {
    float value;
} rtk_factor;

RTK_EACH_ITEM(rtk_add_scaled, rtk_sum_buffers, rtk_factor, 4)
{
    b->out[i] = rtk_mul_add(v->value, b->second[i], b->first[i]);
}

/// The larger size of `first` and of the sum.
RTK_EACH_ITEM(rtk_magnitudes, rtk_sum_buffers, rtk_no_values, 6)
{
    b->out[i] = rtk_max_f32(rtk_abs_f32(b->first[i] + b->second[i]), rtk_abs_f32(b->first[i]));
}

RTK_EACH_ITEM(rtk_squared_sums, rtk_sum_buffers, rtk_factor, 6)
{
    float scaled = v->value * (b->first[i] + b->second[i]);
    b->out[i] = scaled * scaled;
}

typedef struct rtk_sweep_buffers {
    RTK_GLOBAL const float *wanted; ///< the explicit change, which is the first residual
    RTK_GLOBAL const float *change, *diagonal;
    RTK_GLOBAL float *moved; ///< what `change` itself causes; replaced by the squared residual
    RTK_GLOBAL float *next;
} rtk_sweep_buffers;

/// One of Jacobi's sweeps. The factor keeps the squares within range.
RTK_EACH_ITEM(rtk_sweep, rtk_sweep_buffers, rtk_factor, 14)
{
    float residual = b->wanted[i] - b->change[i] + b->moved[i], scaled = v->value * residual;
    b->next[i] = b->change[i] + rtk_div_f32(residual, b->diagonal[i]);
    b->moved[i] = scaled * scaled;
}

typedef struct rtk_settle_buffers {
    RTK_GLOBAL const float *levels;
    RTK_GLOBAL float *change;   ///< replaced by the new level
    RTK_GLOBAL rtk_u32 *faults; ///< the item, if its level is not allowed; else all ones
} rtk_settle_buffers;

/// The factor is the lowest level that is allowed.
RTK_EACH_ITEM(rtk_settle, rtk_settle_buffers, rtk_factor, 10)
{
    // A site that gives away all that it has can miss zero by the rounding of its faces' terms.
    float level = b->levels[i] + b->change[i],
          rounding = rtk_mul_add(0x1p-20f, b->levels[i], 0x1p-126f);
    level = rtk_pick((level < v->value) & (-level <= rounding), 0.0f, level);
    b->change[i] = level;
    b->faults[i] = ((level >= v->value) & (level <= 0x1.fffffep127f)) ? RTK_U32_MAX : i;
}

#endif
