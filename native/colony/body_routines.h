// Moving cells between their columns and the bodies, and changing them there.
#ifndef RTK_COLONY_BODY_ROUTINES_H
#define RTK_COLONY_BODY_ROUTINES_H

#include "colony/bodies.h"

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
    RTK_GLOBAL rtk_u32 *slots;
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
    rtk_body body = b->bodies[i];
    rtk_u32 slot = b->slots[i];
    b->x[slot] = RTK_LANE(body.centre, 0);
    b->y[slot] = RTK_LANE(body.centre, 1);
    b->z[slot] = RTK_LANE(body.centre, 2);
    b->axis_x[slot] = RTK_LANE(body.axis, 0);
    b->axis_y[slot] = RTK_LANE(body.axis, 1);
    b->axis_z[slot] = RTK_LANE(body.axis, 2);
    b->length[slot] = RTK_LANE(body.axis, 3) * 2.0f;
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

RTK_EACH_ITEM(rtk_survey_bodies, rtk_survey_buffers, rtk_count_values, RTK_SURVEY_GROUP * 24)
{
    rtk_u32 begin = i * RTK_SURVEY_GROUP, end = rtk_min_u32(begin + RTK_SURVEY_GROUP, v->count);
    rtk_quad low = b->bodies[begin].centre, high = low;
    rtk_u32 sizes = 0, tilted = 0;
    for (rtk_u32 at = begin; at < end; at++) {
        rtk_body body = b->bodies[at];
        float radius = rtk_abs_f32(RTK_LANE(body.centre, 3)), half_length = RTK_LANE(body.axis, 3);
        low = RTK_EACH_LANE(rtk_min_f32, low, body.centre);
        high = RTK_EACH_LANE(rtk_max_f32, high, body.centre);
        sizes += (rtk_bits_f32(half_length + radius) & ~RTK_F32_SIGN) >> RTK_SIZE_SHIFT;
        tilted |= rtk_bits_f32(RTK_LANE(body.axis, 2)) << 1;
        rtk_quad doubled = body.axis + body.axis;
        float nothing = quad_sum((body.centre - body.centre) + (doubled - doubled));
        if (!((nothing == 0.0f) & (radius > 0.0f) & (half_length >= 0.0f))) {
            rtk_atomic_min(&b->tally->bad, b->slots[at]);
        }
    }
    rtk_atomic_min(&b->tally->low[0], rtk_ordered(RTK_LANE(low, 0)));
    rtk_atomic_min(&b->tally->low[1], rtk_ordered(RTK_LANE(low, 1)));
    rtk_atomic_min(&b->tally->low[2], rtk_ordered(RTK_LANE(low, 2)));
    rtk_atomic_max(&b->tally->high[0], rtk_ordered(RTK_LANE(high, 0)));
    rtk_atomic_max(&b->tally->high[1], rtk_ordered(RTK_LANE(high, 1)));
    rtk_atomic_max(&b->tally->high[2], rtk_ordered(RTK_LANE(high, 2)));
    rtk_atomic_add(&b->tally->sizes, sizes / (end - begin));
    rtk_atomic_max(&b->tally->tilted, tilted);
}

typedef struct rtk_arrange_buffers {
    RTK_GLOBAL const rtk_body *loaded;
    RTK_GLOBAL const rtk_u64 *cell_ids;
    RTK_GLOBAL const float *length, *speed;
    RTK_GLOBAL rtk_u32 *members, *slots;
    RTK_GLOBAL rtk_body *bodies;
    RTK_GLOBAL rtk_u64 *ids;
    RTK_GLOBAL float *growth;
} rtk_arrange_buffers;

typedef struct rtk_arrange_values {
    rtk_u32 count, yields;
    float dt;
} rtk_arrange_values;

/// Puts the bodies in the order of the grid's members, and the ghosts after them. With `yields`,
/// `growth` takes each one's length before the tick, and what it has gained.
RTK_EACH_ITEM(rtk_arrange_bodies, rtk_arrange_buffers, rtk_arrange_values, 24)
{
    if (i >= v->count) {
        b->bodies[i].centre = RTK_QUAD(0.0f, 0.0f, 0.0f, -1.0f);
        b->bodies[i].axis = RTK_QUAD(1.0f, 0.0f, 0.0f, 1.0f);
        return;
    }
    rtk_u32 slot = b->members[i];
    b->members[i] = i;
    b->slots[i] = slot;
    b->bodies[i] = b->loaded[slot];
    b->ids[i] = b->cell_ids[slot];
    if (v->yields) {
        b->growth[2 * i] = b->length[slot];
        b->growth[2 * i + 1] = v->dt > 0.0f ? rtk_mul_f32(b->speed[slot], v->dt) : 0.0f;
    }
}

typedef struct rtk_move_buffers {
    RTK_GLOBAL const rtk_quad *solution;
    RTK_GLOBAL const rtk_u32 *slots;
    RTK_GLOBAL rtk_body *bodies;
    RTK_GLOBAL float *growth, *corrections;
} rtk_move_buffers;

typedef struct rtk_move_values {
    rtk_u32 flat, extends, yields;
    float max_rotation;
} rtk_move_values;

typedef struct rtk_correction {
    rtk_quad shift, turn;
    float stretch;
} rtk_correction;

RTK_INLINE rtk_correction rtk_correction_of(RTK_GLOBAL const rtk_quad *solution, rtk_u32 body,
                                            rtk_bool flat)
{
    rtk_quad level = solution[flat ? body : 2 * body];
    rtk_quad rising = flat ? quad_of(0.0f) : solution[2 * body + 1];
    rtk_correction made = {
        RTK_QUAD(RTK_LANE(level, 0), RTK_LANE(level, 1), RTK_LANE(rising, 2), 0.0f),
        RTK_QUAD(RTK_LANE(rising, 0), RTK_LANE(rising, 1), RTK_LANE(level, 2), 0.0f),
        RTK_LANE(level, 3)};
    return made;
}

/// Rodrigues' formula. The fourth lanes are zero.
RTK_INLINE rtk_quad rtk_turned(rtk_quad axis, rtk_quad turn, float limit)
{
    float size = rtk_sqrt_f32(quad_dot(turn, turn)), angle = rtk_min_f32(size, limit);
    if (!(size > 1e-12f && limit > 0.0f)) {
        return axis;
    }
    // Half the angle's sine gives all that is needed, without a cancellation in 1 - cos.
    float sine, fall;
    if (angle < 1.0f) {
        float part = rtk_sine(rtk_pair_make(angle * 0.5f, 0.0f), 0).high;
        fall = 2.0f * rtk_mul_f32(part, part);
        sine = rtk_mul_f32(2.0f * part, rtk_sqrt_f32(1.0f - 0.5f * fall));
    } else {
        sine = rtk_sin_f32(angle);
        fall = 1.0f - rtk_cos_f32(angle);
    }
    rtk_quad pole = quad_scaled(turn, rtk_div_f32(1.0f, size));
    rtk_quad sideways = quad_cross(pole, axis);
    return axis + (quad_scaled(sideways, sine) + quad_scaled(quad_cross(pole, sideways), fall));
}

RTK_EACH_ITEM(rtk_move_bodies, rtk_move_buffers, rtk_move_values, 100)
{
    rtk_body body = b->bodies[i];
    if (RTK_LANE(body.centre, 3) < 0.0f) {
        return;
    }
    rtk_correction change = rtk_correction_of(b->solution, i, v->flat);
    float half_length = RTK_LANE(body.axis, 3);
    if (v->yields) {
        b->growth[2 * i + 1] = rtk_max_f32(0.0f, b->growth[2 * i + 1] + change.stretch);
        half_length = (b->growth[2 * i] + b->growth[2 * i + 1]) * 0.5f;
    } else if (v->extends) {
        half_length += rtk_max_f32(0.0f, change.stretch) * 0.5f;
    }
    rtk_quad axis = rtk_turned(quad_point(body.axis), change.turn, v->max_rotation);
    axis = quad_scaled(axis, rtk_div_f32(1.0f, rtk_sqrt_f32(quad_dot(axis, axis))));
    b->bodies[i].centre = body.centre + change.shift;
    b->bodies[i].axis =
        RTK_QUAD(RTK_LANE(axis, 0), RTK_LANE(axis, 1), RTK_LANE(axis, 2), half_length);
}

RTK_EACH_ITEM(rtk_list_corrections, rtk_move_buffers, rtk_move_values, 16)
{
    rtk_correction change = rtk_correction_of(b->solution, i, v->flat);
    RTK_GLOBAL float *to = b->corrections + 7 * (rtk_u64)b->slots[i];
    to[0] = RTK_LANE(change.shift, 0);
    to[1] = RTK_LANE(change.shift, 1);
    to[2] = RTK_LANE(change.shift, 2);
    to[3] = RTK_LANE(change.turn, 0);
    to[4] = RTK_LANE(change.turn, 1);
    to[5] = RTK_LANE(change.turn, 2);
    to[6] = change.stretch;
}

#endif
