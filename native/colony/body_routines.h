// Moving cells between their columns and the bodies, and changing them there.
#ifndef RTK_COLONY_BODY_ROUTINES_H
#define RTK_COLONY_BODY_ROUTINES_H

#include "colony/rods.h"

typedef struct rtk_step_values {
    float dt;
} rtk_step_values;

typedef struct rtk_product_buffers {
    RTK_GLOBAL const float *length, *rate;
    RTK_GLOBAL float *result;
} rtk_product_buffers;

RTK_EACH_ITEM(rtk_grow_cells, rtk_product_buffers, rtk_step_values, 4)
{
    b->result[i] = b->length[i] + rtk_mul_f32(rtk_mul_f32(b->rate[i], b->length[i]), v->dt);
}

RTK_EACH_ITEM(rtk_note_speeds, rtk_product_buffers, rtk_no_values, 2)
{
    b->result[i] = rtk_canonical_f32(rtk_mul_f32(b->rate[i], b->length[i]));
}

typedef struct rtk_check_buffers {
    RTK_GLOBAL const float *length;
    RTK_GLOBAL rtk_tally *tally;
} rtk_check_buffers;

RTK_EACH_ITEM(rtk_check_lengths, rtk_check_buffers, rtk_no_values, 2)
{
    if (!(b->length[i] >= 0.0f && b->length[i] <= 0x1.fffffep127f)) {
        rtk_atomic_min(&b->tally->bad, i);
    }
}

typedef struct rtk_load_buffers {
    RTK_GLOBAL float *x, *y, *z, *axis_x, *axis_y, *axis_z, *length;
    RTK_GLOBAL const float *radius, *speed;
    RTK_GLOBAL const rtk_u8 *fixed;
    RTK_GLOBAL rtk_body *bodies;
    RTK_GLOBAL rtk_u32 *slots;       ///< of each body
    RTK_GLOBAL const rtk_u32 *ranks; ///< the body of each slot
} rtk_load_buffers;

/// Makes bodies in slot order, lengthened by their speed for a time that may be 0.
RTK_EACH_ITEM(rtk_load_bodies, rtk_load_buffers, rtk_step_values, 12)
{
    float radius = rtk_max_f32(0.0f, b->radius[i]);
    float grown = b->length[i] + (v->dt > 0.0f ? rtk_mul_f32(b->speed[i], v->dt) : 0.0f);
    b->bodies[i].centre = RTK_QUAD(b->x[i], b->y[i], b->z[i], b->fixed[i] ? -radius : radius);
    b->bodies[i].axis = RTK_QUAD(b->axis_x[i], b->axis_y[i], b->axis_z[i], grown * 0.5f);
    b->slots[i] = i;
}

RTK_EACH_ITEM(rtk_store_bodies, rtk_load_buffers, rtk_no_values, 24)
{
    rtk_body body = b->bodies[b->ranks[i]];
    b->x[i] = RTK_LANE(body.centre, 0);
    b->y[i] = RTK_LANE(body.centre, 1);
    b->z[i] = RTK_LANE(body.centre, 2);
    b->axis_x[i] = RTK_LANE(body.axis, 0);
    b->axis_y[i] = RTK_LANE(body.axis, 1);
    b->axis_z[i] = RTK_LANE(body.axis, 2);
    b->length[i] = RTK_LANE(body.axis, 3) * 2.0f;
}

typedef struct rtk_survey_buffers {
    RTK_GLOBAL const rtk_body *bodies;
    RTK_GLOBAL const rtk_u32 *slots;
    RTK_GLOBAL rtk_tally *tally;
} rtk_survey_buffers;

#define RTK_SURVEY_GROUP 256u
/// A reach's exponent and three more bits: their mean over the cells is a geometric one.
#define RTK_SIZE_SHIFT 20

/// Bits that order as the floats do.
RTK_INLINE rtk_u32 rtk_ordered(float value)
{
    rtk_u32 bits = rtk_bits_f32(value + 0.0f);
    return bits >> 31 ? ~bits : bits | RTK_F32_SIGN;
}

RTK_INLINE float rtk_unordered(rtk_u32 bits)
{
    return rtk_unpack_f32(bits >> 31 ? bits & ~RTK_F32_SIGN : ~bits);
}

RTK_EACH_ITEM(rtk_survey_bodies, rtk_survey_buffers, rtk_count_values, RTK_SURVEY_GROUP * 12)
{
    // The last cell stands in for those that would fill the last eight.
    const rtk_u32 begin = i * RTK_SURVEY_GROUP, last = v->count - 1;
    const rtk_u32 end = rtk_min_u32(begin + RTK_SURVEY_GROUP, (last | 7) + 1);
    const rtk_wide zero = wide_of(0.0f), largest = wide_of(0x1.fffffep127f);
    rtk_lanes low[3], high[3], sizes, tilted;
    low[0].wide = low[1].wide = low[2].wide = largest;
    high[0].wide = high[1].wide = high[2].wide = -largest;
    sizes.wide = tilted.wide = zero;
    for (rtk_u32 at = begin; at < end; at += RTK_WIDTH) {
#define CENTRE(lane) b->bodies[rtk_min_u32(at + (lane), last)].centre
#define AXIS(lane) b->bodies[rtk_min_u32(at + (lane), last)].axis
        rtk_wide4 centre = RTK_GATHER(CENTRE), axis = RTK_GATHER(AXIS);
#undef CENTRE
#undef AXIS
        rtk_wide place[3] = {centre.x, centre.y, centre.z}, radius = magnitude(centre.w);
        rtk_wide reach = axis.w + radius,
                 nothing = (axis.x - axis.x) + (axis.y - axis.y) + (axis.z - axis.z);
        for (rtk_u32 k = 0; k < 3; k++) {
            low[k].wide = lesser(low[k].wide, place[k]);
            high[k].wide = greater(high[k].wide, place[k]);
            nothing += place[k] - place[k];
        }
        sizes.mask += RTK_AS_MASK(magnitude(reach)) >> RTK_SIZE_SHIFT;
        tilted.mask |= RTK_AS_MASK(magnitude(axis.z));
        rtk_mask valid =
            (nothing == zero) & (radius > zero) & (axis.w >= zero) & (reach + reach <= largest);
        for (rtk_u32 bits = lanes_of(~valid); bits != 0; bits &= bits - 1) {
            rtk_atomic_min(&b->tally->bad, b->slots[rtk_min_u32(at + lowest_bit(bits), last)]);
        }
    }
    for (rtk_u32 lane = 1; lane < RTK_WIDTH; lane++) {
        sizes.words[0] += sizes.words[lane];
        tilted.words[0] |= tilted.words[lane];
        for (rtk_u32 k = 0; k < 3; k++) {
            low[k].reals[0] = rtk_min_f32(low[k].reals[0], low[k].reals[lane]);
            high[k].reals[0] = rtk_max_f32(high[k].reals[0], high[k].reals[lane]);
        }
    }
    for (rtk_u32 k = 0; k < 3; k++) {
        rtk_atomic_min(&b->tally->low[k], rtk_ordered(low[k].reals[0]));
        rtk_atomic_max(&b->tally->high[k], rtk_ordered(high[k].reals[0]));
    }
    rtk_atomic_add(&b->tally->sizes, sizes.words[0] / (end - begin));
    rtk_atomic_max(&b->tally->tilted, tilted.words[0]);
}

typedef struct rtk_arrange_buffers {
    RTK_GLOBAL const rtk_body *loaded;
    RTK_GLOBAL const rtk_u64 *cell_ids;
    RTK_GLOBAL const float *length, *speed;
    RTK_GLOBAL rtk_u32 *members, *slots, *ranks;
    RTK_GLOBAL rtk_body *bodies;
    RTK_GLOBAL rtk_u64 *ids;
    RTK_GLOBAL float *growth, *gain;
} rtk_arrange_buffers;

typedef struct rtk_arrange_values {
    rtk_u32 count, yields;
    float dt;
} rtk_arrange_values;

/// Puts the bodies in the order of the grid's members, and the ghosts after them. With `yields`,
/// `growth` takes each one's length before the tick, and `gain` what it has grown since.
RTK_EACH_ITEM(rtk_arrange_bodies, rtk_arrange_buffers, rtk_arrange_values, 24)
{
    rtk_body body = {RTK_QUAD(0.0f, 0.0f, 0.0f, -1.0f), RTK_QUAD(1.0f, 0.0f, 0.0f, 1.0f)};
    rtk_u32 slot = 0;
    if (i < v->count) {
        slot = b->members[i];
        b->members[i] = i;
        b->slots[i] = slot;
        b->ranks[slot] = i;
        b->ids[i] = b->cell_ids[slot];
        body = b->loaded[slot];
    }
    b->bodies[i] = body;
    if (v->yields) {
        b->growth[i] = b->length[slot];
        b->gain[i] = v->dt > 0.0f ? rtk_mul_f32(b->speed[slot], v->dt) : 0.0f;
    }
}

typedef struct rtk_move_buffers {
    RTK_GLOBAL const rtk_quad *solution;
    RTK_GLOBAL const rtk_u32 *ranks;
    RTK_GLOBAL rtk_body *bodies;
    RTK_GLOBAL float *growth, *gain, *corrections;
} rtk_move_buffers;

typedef struct rtk_move_values {
    rtk_u32 flat, extends, yields;
    float max_rotation;
} rtk_move_values;

/// Taylor's series, which is right to the last bit or so up to half a radian.
RTK_INLINE rtk_wide small_sine(rtk_wide angle)
{
    rtk_wide square = times(angle, angle);
    rtk_wide sum = wide_of(0x1.111112p-7f) - times(square, wide_of(0x1.a01a02p-13f));
    sum = times(square, sum) - wide_of(0x1.555556p-3f);
    return angle + times(times(angle, square), sum);
}

/// Rodrigues' formula, by half the angle, which has no cancellation in 1 - cos.
RTK_INLINE rtk_wide3 rtk_turned(rtk_wide3 axis, rtk_wide3 turn, float limit)
{
    rtk_wide size = size_of(turn, 0), one = wide_of(1.0f);
    rtk_lanes angle, sine, cosine;
    angle.wide = times(lesser(size, wide_of(limit)), wide_of(0.5f));
    if (limit < 1.0f) {
        sine.wide = small_sine(angle.wide);
        cosine.wide = root(one - times(sine.wide, sine.wide));
    } else {
        for (rtk_u32 lane = 0; lane < RTK_WIDTH; lane++) {
            sine.reals[lane] = rtk_sin_f32(angle.reals[lane]);
            cosine.reals[lane] = rtk_cos_f32(angle.reals[lane]);
        }
    }
    rtk_wide3 pole = scaled(turn, over(sine.wide, size)), sideways = outer(pole, axis);
    sideways = scaled(sideways, wide_of(2.0f));
    rtk_wide3 turned = along(along(axis, sideways, cosine.wide), outer(pole, sideways), one);
    return pick_vector((size > wide_of(1e-12f)) & (angle.wide > wide_of(0.0f)), turned, axis);
}

RTK_EACH_ITEM(rtk_move_bodies, rtk_move_buffers, rtk_move_values, RTK_GROUP * 30)
{
    for (rtk_u64 at = i * RTK_GROUP, end = at + RTK_GROUP; at < end; at += RTK_WIDTH) {
        const rtk_wide zero = wide_of(0.0f);
        RTK_GLOBAL rtk_quad *bodies = (RTK_GLOBAL rtk_quad *)(b->bodies + at);
        rtk_wide4 centre = gather(bodies, 2), axis = gather(bodies + 1, 2);
        rtk_wide4 level, rising = {zero, zero, zero, zero};
        if (v->flat) {
            level = gather(b->solution + at, 1);
        } else {
            level = gather(b->solution + 2 * at, 2);
            rising = gather(b->solution + 2 * at + 1, 2);
        }
        rtk_wide half_length = axis.w;
        rtk_mask moves = centre.w > zero;
        if (v->yields) {
            rtk_wide gain = wide_at(b->gain + at);
            gain = pick(moves, greater(zero, gain + level.w), gain);
            *(RTK_GLOBAL rtk_wide *)(b->gain + at) = gain;
            half_length = times(wide_at(b->growth + at) + gain, wide_of(0.5f));
        } else if (v->extends) {
            half_length += times(greater(zero, level.w), wide_of(0.5f));
        }
        rtk_wide3 before = vector_of(axis.x, axis.y, axis.z);
        rtk_wide3 after =
            rtk_turned(before, vector_of(rising.x, rising.y, level.z), v->max_rotation);
        after = pick_vector(moves, scaled(after, over(wide_of(1.0f), size_of(after, 0))), before);
        scatter(bodies, 2, pick(moves, centre.x + level.x, centre.x),
                pick(moves, centre.y + level.y, centre.y),
                pick(moves, centre.z + rising.z, centre.z), centre.w);
        scatter(bodies + 1, 2, after.x, after.y, after.z, pick(moves, half_length, axis.w));
    }
}

RTK_EACH_ITEM(rtk_list_corrections, rtk_move_buffers, rtk_move_values, 16)
{
    rtk_u32 body = b->ranks[i];
    rtk_quad level = b->solution[v->flat ? body : 2 * body];
    rtk_quad rising = v->flat ? quad_of(0.0f) : b->solution[2 * body + 1];
    RTK_GLOBAL float *to = b->corrections + 7 * (rtk_u64)i;
    to[0] = RTK_LANE(level, 0);
    to[1] = RTK_LANE(level, 1);
    to[2] = RTK_LANE(rising, 2);
    to[3] = RTK_LANE(rising, 0);
    to[4] = RTK_LANE(rising, 1);
    to[5] = RTK_LANE(level, 2);
    to[6] = RTK_LANE(level, 3);
}

#endif
