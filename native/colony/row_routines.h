// The rows of the mechanics' matrix, one for each contact; and the search for contacts with walls.
//
// A body's seven unknowns are two quads: x, y, the turn about z and the length; then the turns
// about x and y, z, and a zero. A flat colony has only the first. A row has a side for each of its
// two bodies, which holds a factor for each unknown.
#ifndef RTK_COLONY_ROW_ROUTINES_H
#define RTK_COLONY_ROW_ROUTINES_H

#include "colony/rods.h"
#include "colony/walls.h"

typedef struct rtk_row_buffers {
    RTK_GLOBAL const rtk_body *bodies;
    RTK_GLOBAL const rtk_u32 *slots;
    RTK_GLOBAL const rtk_wall *walls;
    rtk_known known;
    RTK_GLOBAL rtk_quad *matrix;
    RTK_GLOBAL float *targets;
    RTK_GLOBAL rtk_contact_record *records;
    RTK_GLOBAL rtk_tally *tally;
} rtk_row_buffers;

typedef struct rtk_row_values {
    rtk_contact_rules rules, wall_rules;
    rtk_u32 count; ///< of cells
    rtk_u32 flat;
    rtk_u32 stays; ///< a contact that has opened is still a row
} rtk_row_values;

RTK_INLINE rtk_rod_pair rtk_pair_at(const rtk_row_buffers *b, rtk_u32 row)
{
    RTK_GLOBAL const rtk_u32 *ends = b->known.ends + 2 * (rtk_u64)row;
#define FIRST_CENTRE(lane) b->bodies[ends[2 * (lane)]].centre
#define FIRST_AXIS(lane) b->bodies[ends[2 * (lane)]].axis
#define SECOND_CENTRE(lane) b->bodies[ends[2 * (lane) + 1]].centre
#define SECOND_AXIS(lane) b->bodies[ends[2 * (lane) + 1]].axis
    return pair_of(RTK_GATHER(FIRST_CENTRE), RTK_GATHER(FIRST_AXIS), RTK_GATHER(SECOND_CENTRE),
                   RTK_GATHER(SECOND_AXIS));
#undef FIRST_CENTRE
#undef FIRST_AXIS
#undef SECOND_CENTRE
#undef SECOND_AXIS
}

RTK_INLINE void rtk_put_wides(RTK_GLOBAL rtk_quad *to, rtk_wide4 wides)
{
    RTK_GLOBAL rtk_wide *place = (RTK_GLOBAL rtk_wide *)to;
    place[0] = wides.x;
    place[1] = wides.y;
    place[2] = wides.z;
    place[3] = wides.w;
}

RTK_INLINE void rtk_put_sides(RTK_GLOBAL rtk_quad *to, rtk_rod rod, rtk_wide3 arm, rtk_wide3 normal,
                              rtk_wide weight, rtk_bool flat)
{
    rtk_wide3 push = scaled(normal, only_where(rod.moves, weight)), turn = outer(arm, push);
    rtk_wide reach = rod.half_length + rod.radius;
    rtk_wide stretch =
        over(times(inner(rod.axis, arm, flat), inner(rod.axis, push, flat)), reach + reach);
    rtk_put_wides(to, transposed(push.x, push.y, turn.z, stretch));
    if (!flat) {
        rtk_put_wides(to + RTK_WIDTH, transposed(turn.x, turn.y, push.z, wide_of(0)));
    }
}

RTK_INLINE void rtk_put_rows(const rtk_row_buffers *b, const rtk_row_values *v, rtk_u32 row,
                             rtk_bool flat)
{
    rtk_rod_pair pair = rtk_pair_at(b, row);
    rtk_mask tags = mask_at(b->known.tags + row);
    rtk_touch touch = touch_of(pair, tags == 1, v->rules, flat);
    rtk_wide weight = only_where(tags >= 0, touch.weight);
    weight = v->stays ? weight : only_where(touch.separation < wide_of(v->rules.margin), weight);
    RTK_GLOBAL rtk_quad *to = b->matrix + (rtk_u64)row * (flat ? 2 : 4);
    rtk_put_sides(to, pair.first, touch.point, touch.normal, weight, flat);
    rtk_put_sides(to + (flat ? 1 : 2) * RTK_WIDTH, pair.second, minus(touch.point, pair.offset),
                  touch.normal, -weight, flat);
    *(RTK_GLOBAL rtk_wide *)(b->targets + row) = times(weight, touch.separation);

    rtk_mask deep = -touch.separation > lesser(pair.first.radius, pair.second.radius);
    for (rtk_u32 bits = lanes_of(deep & (tags >= 0)); bits != 0; bits &= bits - 1) {
        rtk_atomic_min(&b->tally->squashed, b->slots[b->known.ends[2 * (row + lowest_bit(bits))]]);
    }
}

/// Gives the rows of walls and of padding zeros.
RTK_EACH_ITEM(rtk_make_rows, rtk_row_buffers, rtk_row_values, RTK_GROUP * 100)
{
    for (rtk_u32 row = i * RTK_GROUP; row < (i + 1) * RTK_GROUP; row += RTK_WIDTH) {
        if (v->flat) {
            rtk_put_rows(b, v, row, 1);
        } else {
            rtk_put_rows(b, v, row, 0);
        }
    }
}

/// A contact with a wall, from the cell's centre.
typedef struct rtk_wall_contact {
    rtk_quad arm, normal;
    float separation, weight;
} rtk_wall_contact;

RTK_ROUTINE rtk_wall_contact rtk_wall_contact_at(const rtk_row_buffers *b, const rtk_row_values *v,
                                                 rtk_u32 row)
{
    rtk_u32 tag = b->known.tags[row], place = tag % 4, first = b->known.ends[2 * row];
    const rtk_wall wall = b->walls[(tag - RTK_WALL) / 4];
    rtk_body body = b->bodies[first];
    rtk_wall_touch touch = wall_touch_of(&wall, body, v->wall_rules);
    rtk_bool both_ends = touch.active == 3;
    if (v->stays) {
        touch.active = 1u << place;
        both_ends = place != RTK_INTERIOR && rtk_is_known(b->known, first, tag ^ 1);
    }
    float t = place == RTK_INTERIOR ? touch.interior : (float)place;
    float radius = rtk_abs_f32(RTK_LANE(body.centre, 3));
    rtk_line line = line_of(&wall, body);
    rtk_slope slope =
        wall_slope(&wall, line.start + quad_scaled(line.span, t), v->wall_rules.epsilon);
    rtk_wall_contact contact = {
        quad_scaled(line.span, t - 0.5f) - quad_scaled(slope.up, radius), quad_of(0.0f) - slope.up,
        slope.height - radius,
        touch.active >> place & 1 ? rtk_mul_f32(wall.coefficient, both_ends ? RTK_HALF_ROOT : 1.0f)
                                  : 0.0f};
    return contact;
}

RTK_INLINE rtk_bool rtk_is_wall_row(const rtk_row_buffers *b, const rtk_row_values *v, rtk_u32 row)
{
    return b->known.tags[row] >= RTK_WALL && b->known.ends[2 * row] < v->count;
}

/// Notes in the tally a push that a flat matrix cannot hold.
RTK_EACH_ITEM(rtk_make_wall_rows, rtk_row_buffers, rtk_row_values, 20)
{
    if (!rtk_is_wall_row(b, v, i)) {
        return;
    }
    rtk_wall_contact contact = rtk_wall_contact_at(b, v, i);
    rtk_body body = b->bodies[b->known.ends[2 * i]];
    float radius = RTK_LANE(body.centre, 3);
    rtk_quad push = quad_scaled(contact.normal, radius > 0.0f ? contact.weight : 0.0f);
    rtk_quad turn = quad_cross(contact.arm, push), axis = quad_point(body.axis);
    float stretch = rtk_div_f32(rtk_mul_f32(quad_dot(axis, contact.arm), quad_dot(axis, push)),
                                2.0f * (RTK_LANE(body.axis, 3) + rtk_abs_f32(radius)));
    RTK_GLOBAL rtk_quad *to = b->matrix + rtk_place_of_side(2 * i, v->flat);
    to[0] = RTK_QUAD(RTK_LANE(push, 0), RTK_LANE(push, 1), RTK_LANE(turn, 2), stretch);
    if (!v->flat) {
        to[RTK_WIDTH] = RTK_QUAD(RTK_LANE(turn, 0), RTK_LANE(turn, 1), RTK_LANE(push, 2), 0.0f);
    } else if (RTK_LANE(push, 2) != 0.0f) {
        rtk_atomic_max(&b->tally->tilted, 1);
    }
    b->targets[i] = rtk_mul_f32(contact.weight, contact.separation);
}

RTK_INLINE float rtk_lane_of(rtk_wide value, rtk_u32 lane)
{
    rtk_lanes lanes;
    lanes.wide = value;
    return lanes.reals[lane];
}

RTK_INLINE rtk_quad rtk_vector_in(rtk_wide3 value, rtk_u32 lane)
{
    return RTK_QUAD(rtk_lane_of(value.x, lane), rtk_lane_of(value.y, lane),
                    rtk_lane_of(value.z, lane), 0.0f);
}

/// Describes each contact for a host.
RTK_EACH_ITEM(rtk_record_contacts, rtk_row_buffers, rtk_row_values, 300)
{
    rtk_u32 first = b->known.ends[2 * i], tag = b->known.tags[i], lane = i % RTK_WIDTH;
    rtk_wall_contact contact;
    if (tag >= RTK_WALL) {
        contact = rtk_wall_contact_at(b, v, i);
    } else {
        rtk_touch touch =
            touch_of(rtk_pair_at(b, i - lane), mask_at(b->known.tags + i - lane) == 1, v->rules, 0);
        contact.arm = rtk_vector_in(touch.point, lane);
        contact.normal = rtk_vector_in(touch.normal, lane);
        contact.separation = rtk_lane_of(touch.separation, lane);
        contact.weight = rtk_lane_of(touch.weight, lane);
    }
    rtk_quad point = b->bodies[first].centre + contact.arm, normal = contact.normal;
    rtk_contact_record record = {b->slots[first],
                                 tag >= RTK_WALL ? (tag - RTK_WALL) / 4
                                                 : b->slots[b->known.ends[2 * i + 1]],
                                 tag % 4,
                                 {RTK_LANE(point, 0), RTK_LANE(point, 1), RTK_LANE(point, 2)},
                                 {RTK_LANE(normal, 0), RTK_LANE(normal, 1), RTK_LANE(normal, 2)},
                                 contact.separation,
                                 contact.weight};
    b->records[i] = record;
}

typedef struct rtk_wall_search_buffers {
    RTK_GLOBAL const rtk_body *bodies;
    RTK_GLOBAL const rtk_wall *walls;
    rtk_known known;
    RTK_GLOBAL rtk_u32 *counts;      ///< by body; scanned before the second launch
    RTK_GLOBAL rtk_u32 *ends, *tags; ///< where the new contacts go
} rtk_wall_search_buffers;

typedef struct rtk_wall_search_values {
    rtk_contact_rules rules;
    rtk_u32 count, wall_count, skips_known, is_counted;
} rtk_wall_search_values;

/// The first launch counts each body's contacts, and the second puts them in their places.
RTK_EACH_ITEM(rtk_search_walls, rtk_wall_search_buffers, rtk_wall_search_values, 150)
{
    rtk_u32 found = v->is_counted ? b->counts[i] : 0;
    if (v->is_counted && found == b->counts[i + 1]) {
        return;
    }
    rtk_body body = b->bodies[i];
    for (rtk_u32 number = 0; number < v->wall_count; number++) {
        const rtk_wall wall = b->walls[number];
        rtk_u32 places =
            is_clear_of(&wall, body, v->rules) ? 0 : wall_touch_of(&wall, body, v->rules).active;
        for (; places != 0; places &= places - 1) {
            rtk_u32 tag = RTK_WALL + 4 * number + lowest_bit(places);
            if (v->skips_known && rtk_is_known(b->known, i, tag)) {
                continue;
            }
            if (v->is_counted) {
                b->ends[2 * found] = i;
                b->ends[2 * found + 1] = v->count;
                b->tags[found] = tag;
            }
            found++;
        }
    }
    if (!v->is_counted) {
        b->counts[i] = found;
    }
}

#endif
