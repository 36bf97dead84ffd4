// Finding the contacts between cells through a uniform grid.
//
// The grid wraps around, so cells that lie far apart cost no empty bins. A pair is found by the
// cell of the longer reach, which looks as far as that takes, so one long cell coarsens nothing.
#ifndef RTK_COLONY_SEARCH_ROUTINES_H
#define RTK_COLONY_SEARCH_ROUTINES_H

#include "colony/rods.h"

/// Room for the contacts of one group of cells. A group that finds more searches a second time.
#define RTK_GROUP_ROOM 128u
#define RTK_CANDIDATES 160u

typedef struct rtk_bins {
    float origin[3], scale[3];
    rtk_u32 bits[3]; ///< an axis has 2^bits bins
} rtk_bins;

/// It never falls as `position` rises, whatever the rounding.
RTK_INLINE rtk_u32 rtk_bin_of(rtk_bins bins, rtk_u32 axis, float position)
{
    float place = rtk_mul_f32(position - bins.origin[axis], bins.scale[axis]);
    return (rtk_u32)(rtk_i32)rtk_min_f32(0x1p30f, rtk_max_f32(0.0f, place));
}

RTK_INLINE rtk_u32 rtk_wrapped(rtk_bins bins, rtk_u32 axis, rtk_u32 bin)
{
    return bin & ((1u << bins.bits[axis]) - 1);
}

RTK_INLINE rtk_u32 rtk_line_of(rtk_bins bins, rtk_u32 y, rtk_u32 z)
{
    return (rtk_wrapped(bins, 2, z) << bins.bits[1] | rtk_wrapped(bins, 1, y)) << bins.bits[0];
}

typedef struct rtk_bin_buffers {
    RTK_GLOBAL const rtk_body *bodies;
    RTK_GLOBAL const rtk_u32 *members;
    RTK_GLOBAL rtk_u32 *keys;
    RTK_GLOBAL float *x, *y, *z, *reach;
} rtk_bin_buffers;

RTK_EACH_ITEM(rtk_bin_bodies, rtk_bin_buffers, rtk_bins, 24)
{
    RTK_GLOBAL const float *centre = (RTK_GLOBAL const float *)(b->bodies + i);
    b->keys[i] = rtk_line_of(*v, rtk_bin_of(*v, 1, centre[1]), rtk_bin_of(*v, 2, centre[2])) |
                 rtk_wrapped(*v, 0, rtk_bin_of(*v, 0, centre[0]));
}

/// Lays the members' bounding spheres out for wide loads, which may run on into the ghosts.
RTK_EACH_ITEM(rtk_spread_members, rtk_bin_buffers, rtk_count_values, 10)
{
    rtk_body body = b->bodies[i < v->count ? b->members[i] : v->count];
    b->x[i] = RTK_LANE(body.centre, 0);
    b->y[i] = RTK_LANE(body.centre, 1);
    b->z[i] = RTK_LANE(body.centre, 2);
    b->reach[i] = RTK_LANE(body.axis, 3) + rtk_abs_f32(RTK_LANE(body.centre, 3));
}

typedef struct rtk_search_buffers {
    RTK_GLOBAL const rtk_body *bodies;
    RTK_GLOBAL const rtk_u64 *ids;
    RTK_GLOBAL const rtk_u32 *starts, *members;
    RTK_GLOBAL const float *x, *y, *z, *reach;
    rtk_known known;
    RTK_GLOBAL rtk_u32 *counts; ///< by group; scanned before the second launch
    RTK_GLOBAL rtk_u32 *rooms;
    RTK_GLOBAL rtk_u32 *ends, *tags; ///< where the new contacts go
} rtk_search_buffers;

typedef struct rtk_search_values {
    rtk_bins bins;
    rtk_contact_rules rules;
    rtk_u32 count, flat, skips_known, is_counted;
} rtk_search_values;

/// One group's pairs that await the exact test, and where its contacts go.
typedef struct rtk_finds {
    rtk_u32 owners[RTK_CANDIDATES + 2 * RTK_WIDTH], others[RTK_CANDIDATES + 2 * RTK_WIDTH];
    RTK_GLOBAL rtk_u32 *ends, *tags;
    rtk_u32 room, count;
} rtk_finds;

RTK_INLINE rtk_u32 rtk_test_pairs(RTK_GLOBAL const rtk_body *bodies, const rtk_u32 *first,
                                  const rtk_u32 *second, rtk_contact_rules rules, rtk_bool flat)
{
#define FIRST_CENTRE(lane) bodies[first[lane]].centre
#define FIRST_AXIS(lane) bodies[first[lane]].axis
#define SECOND_CENTRE(lane) bodies[second[lane]].centre
#define SECOND_AXIS(lane) bodies[second[lane]].axis
    return touching(pair_of(RTK_GATHER(FIRST_CENTRE), RTK_GATHER(FIRST_AXIS),
                            RTK_GATHER(SECOND_CENTRE), RTK_GATHER(SECOND_AXIS)),
                    rules, flat);
#undef FIRST_CENTRE
#undef FIRST_AXIS
#undef SECOND_CENTRE
#undef SECOND_AXIS
}

/// Moves bit k of each half to bit 2k, and those of the upper half one further.
RTK_INLINE rtk_u32 rtk_interleaved(rtk_u32 halves)
{
    halves = (halves | halves << 4) & 0x0F0F0F0Fu;
    halves = (halves | halves << 2) & 0x33333333u;
    halves = (halves | halves << 1) & 0x55555555u;
    return (halves | halves >> 15) & 0xFFFFu;
}

RTK_ROUTINE void rtk_settle_finds(const rtk_search_buffers *b, const rtk_search_values *v,
                                  rtk_finds *finds, rtk_u32 waiting)
{
    rtk_u32 *first = finds->owners, *second = finds->others;
    for (rtk_u32 k = 0; k < waiting; k++) {
        rtk_u32 owner = first[k], other = b->members[second[k]];
        rtk_u32 swap = (owner ^ other) & (0u - (b->ids[other] < b->ids[owner]));
        first[k] = owner ^ swap;
        second[k] = other ^ swap;
    }
    for (rtk_u32 k = 0; k < RTK_WIDTH; k++) {
        first[waiting + k] = second[waiting + k] = v->count;
    }
    // The tests come first, so that no branch below has to wait for one.
    rtk_u32 words[RTK_CANDIDATES / 16 + 2] = {0};
    for (rtk_u32 k = 0; k < waiting; k += RTK_WIDTH) {
        rtk_u32 halves = v->flat ? rtk_test_pairs(b->bodies, first + k, second + k, v->rules, 1)
                                 : rtk_test_pairs(b->bodies, first + k, second + k, v->rules, 0);
        words[k / 16] |= rtk_interleaved(halves) << k % 16 * 2;
    }
    words[waiting / 16] &= (1u << waiting % 16 * 2) - 1;
    rtk_u32 count = finds->count;
    for (rtk_u32 word = 0; word * 16 < waiting; word++) {
        for (rtk_u32 bits = words[word]; bits != 0; bits &= bits - 1) {
            rtk_u32 bit = lowest_bit(bits), k = word * 16 + bit / 2;
            if (v->skips_known && rtk_is_known(b->known, first[k], second[k], bit % 2)) {
                continue;
            }
            if (count < finds->room) {
                finds->ends[2 * count] = first[k];
                finds->ends[2 * count + 1] = second[k];
                finds->tags[count] = bit % 2;
            }
            count++;
        }
    }
    finds->count = count;
}

/// For each four bits, the places of those that are set, and then how many they are.
static RTK_CONSTANT rtk_u32 rtk_set_bits[16][8] = {
    {0, 0, 0, 0, 0}, {0, 0, 0, 0, 1}, {1, 0, 0, 0, 1}, {0, 1, 0, 0, 2},
    {2, 0, 0, 0, 1}, {0, 2, 0, 0, 2}, {1, 2, 0, 0, 2}, {0, 1, 2, 0, 3},
    {3, 0, 0, 0, 1}, {0, 3, 0, 0, 2}, {1, 3, 0, 0, 2}, {0, 1, 3, 0, 3},
    {2, 3, 0, 0, 2}, {0, 2, 3, 0, 3}, {1, 2, 3, 0, 3}, {0, 1, 2, 3, 4}};

/// Queues those of the members from `at` to `end` that member `own` has to test.
RTK_INLINE rtk_u32 rtk_scan_members(const rtk_search_buffers *b, const rtk_search_values *v,
                                    rtk_finds *finds, rtk_u32 waiting, rtk_u32 own, rtk_body body,
                                    float clearance, rtk_u32 at, rtk_u32 end)
{
    rtk_wide3 axis = vector_of(wide_of(RTK_LANE(body.axis, 0)), wide_of(RTK_LANE(body.axis, 1)),
                               wide_of(RTK_LANE(body.axis, 2)));
    rtk_wide half_length = wide_of(RTK_LANE(body.axis, 3)), own_reach = wide_of(b->reach[own]);
    rtk_u32 owner = b->members[own];
    for (; at < end; at += RTK_WIDTH) {
        rtk_wide3 offset = vector_of(wide_at(b->x + at) - wide_of(RTK_LANE(body.centre, 0)),
                                     wide_at(b->y + at) - wide_of(RTK_LANE(body.centre, 1)),
                                     wide_at(b->z + at) - wide_of(RTK_LANE(body.centre, 2)));
        rtk_wide3 gap =
            minus(offset, scaled(axis, within(inner(offset, axis, 0), -half_length, half_length)));
        rtk_wide reach = wide_at(b->reach + at), limit = reach + wide_of(clearance);
        rtk_u32 later = own < at ? ~0u : ~1u << rtk_min_u32(own - at, RTK_WIDTH);
        rtk_u32 bits = lanes_of(inner(gap, gap, 0) <= times(limit, limit)) &
                       (lanes_of(reach < own_reach) | (lanes_of(reach == own_reach) & later)) &
                       ~(~0u << rtk_min_u32(end - at, RTK_WIDTH));
        for (rtk_u32 lane = 0; lane < RTK_WIDTH; lane += 4) {
            RTK_CONSTANT rtk_u32 *places = rtk_set_bits[bits >> lane & 15];
            rtk_u32 *owners = finds->owners + waiting, *others = finds->others + waiting;
            for (rtk_u32 k = 0; k < 4; k++) {
                owners[k] = owner;
                others[k] = at + lane + places[k];
            }
            waiting += places[4];
        }
        if (waiting >= RTK_CANDIDATES) {
            rtk_settle_finds(b, v, finds, waiting);
            waiting = 0;
        }
    }
    return waiting;
}

RTK_INLINE rtk_u32 rtk_search_around(const rtk_search_buffers *b, const rtk_search_values *v,
                                     rtk_finds *finds, rtk_u32 waiting, rtk_u32 own)
{
    rtk_body body = b->bodies[b->members[own]];
    float reach = b->reach[own];
    // The last term covers the roundings by which the exact test may differ.
    float clearance = rtk_abs_f32(RTK_LANE(body.centre, 3)) + v->rules.margin;
    clearance += (reach + clearance) * 0x1p-10f;
    rtk_quad extent = quad_scaled(body.axis, RTK_LANE(body.axis, 3));
    float centre[3] = {RTK_LANE(body.centre, 0), RTK_LANE(body.centre, 1),
                       RTK_LANE(body.centre, 2)};
    float extents[3] = {RTK_LANE(extent, 0), RTK_LANE(extent, 1), RTK_LANE(extent, 2)};
    rtk_u32 low[3], spans[3];
    for (rtk_u32 axis = 0; axis < 3; axis++) {
        float distance_out = rtk_abs_f32(extents[axis]) + (reach + clearance);
        low[axis] = rtk_bin_of(v->bins, axis, centre[axis] - distance_out);
        spans[axis] =
            rtk_min_u32(rtk_bin_of(v->bins, axis, centre[axis] + distance_out) - low[axis] + 1,
                        1u << v->bins.bits[axis]);
    }
    rtk_u32 from = rtk_wrapped(v->bins, 0, low[0]);
    for (rtk_u32 left = spans[0], span; left > 0; left -= span, from = 0) {
        span = rtk_min_u32(left, (1u << v->bins.bits[0]) - from);
        for (rtk_u32 z = low[2]; z < low[2] + spans[2]; z++) {
            for (rtk_u32 y = low[1]; y < low[1] + spans[1]; y++) {
                RTK_GLOBAL const rtk_u32 *run = b->starts + rtk_line_of(v->bins, y, z) + from;
                waiting =
                    rtk_scan_members(b, v, finds, waiting, own, body, clearance, run[0], run[span]);
            }
        }
    }
    return waiting;
}

/// The first launch counts each group's contacts, and keeps those that fit its room. The second
/// puts them all in their places.
RTK_EACH_ITEM(rtk_search_pairs, rtk_search_buffers, rtk_search_values, RTK_SEARCH_GROUP * 600)
{
    rtk_finds finds;
    finds.ends = b->rooms + (rtk_u64)i * (3 * RTK_GROUP_ROOM);
    finds.tags = finds.ends + 2 * RTK_GROUP_ROOM;
    finds.room = RTK_GROUP_ROOM;
    finds.count = 0;
    if (v->is_counted) {
        rtk_u32 count = b->counts[i + 1] - b->counts[i];
        RTK_GLOBAL rtk_u32 *ends = b->ends + 2 * b->counts[i], *tags = b->tags + b->counts[i];
        if (count <= RTK_GROUP_ROOM) {
            for (rtk_u32 k = 0; k < 2 * count; k++) {
                ends[k] = finds.ends[k];
            }
            for (rtk_u32 k = 0; k < count; k++) {
                tags[k] = finds.tags[k];
            }
            return;
        }
        finds.ends = ends;
        finds.tags = tags;
        finds.room = count;
    }
    rtk_u32 waiting = 0, end = rtk_min_u32((i + 1) * RTK_SEARCH_GROUP, v->count);
    for (rtk_u32 own = i * RTK_SEARCH_GROUP; own < end; own++) {
        waiting = rtk_search_around(b, v, &finds, waiting, own);
    }
    rtk_settle_finds(b, v, &finds, waiting);
    if (!v->is_counted) {
        b->counts[i] = finds.count;
    }
}

typedef struct rtk_group_buffers {
    RTK_GLOBAL const rtk_u32 *keys;
    RTK_GLOBAL rtk_u64 *sorted;
    RTK_GLOBAL rtk_u32 *starts, *members;
} rtk_group_buffers;

RTK_EACH_ITEM(rtk_widen_keys, rtk_group_buffers, rtk_no_values, 2)
{
    b->sorted[i] = b->keys[i];
    b->members[i] = i;
}

/// Counts the sorted keys that are below `i`.
RTK_EACH_ITEM(rtk_find_starts, rtk_group_buffers, rtk_count_values, 100)
{
    rtk_u32 low = 0;
    for (rtk_u32 high = v->count; low < high;) {
        rtk_u32 middle = low + (high - low) / 2;
        low = b->sorted[middle] < i ? middle + 1 : low;
        high = b->sorted[middle] < i ? high : middle;
    }
    b->starts[i] = low;
}

/// Gives the keys from `count` on no members.
RTK_EACH_ITEM(rtk_end_starts, rtk_group_buffers, rtk_count_values, 1)
{
    b->starts[v->count + 1 + i] = b->starts[v->count];
}

typedef struct rtk_slot_buffers {
    RTK_GLOBAL const rtk_u32 *ends, *slots;
    RTK_GLOBAL rtk_u32 *result;
} rtk_slot_buffers;

/// Gives RTK_NOBODY for a ghost.
RTK_EACH_ITEM(rtk_list_slots, rtk_slot_buffers, rtk_count_values, 4)
{
    b->result[i] = b->ends[i] < v->count ? b->slots[b->ends[i]] : RTK_NOBODY;
}

#endif
