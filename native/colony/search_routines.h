// Finding the contacts between cells through a uniform grid.
//
// The grid wraps around, so cells that lie far apart cost no empty bins. A pair is found by the
// cell of the longer reach, which looks as far as that takes, so one long cell coarsens nothing.
#ifndef RTK_COLONY_SEARCH_ROUTINES_H
#define RTK_COLONY_SEARCH_ROUTINES_H

#include "colony/rods.h"

/// The least room for the contacts of a group. One that finds more than fit searches a second time.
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

RTK_INLINE rtk_u32 rtk_key_of(rtk_bins bins, RTK_GLOBAL const rtk_body *body)
{
    RTK_GLOBAL const float *centre = (RTK_GLOBAL const float *)body;
    return rtk_line_of(bins, rtk_bin_of(bins, 1, centre[1]), rtk_bin_of(bins, 2, centre[2])) |
           rtk_wrapped(bins, 0, rtk_bin_of(bins, 0, centre[0]));
}

RTK_INLINE float rtk_reach_of(rtk_body body)
{
    return RTK_LANE(body.axis, 3) + rtk_abs_f32(RTK_LANE(body.centre, 3));
}

RTK_EACH_ITEM(rtk_bin_bodies, rtk_bin_buffers, rtk_bins, 24)
{
    b->keys[i] = rtk_key_of(*v, b->bodies + i);
}

/// Lays the members' bounding spheres out for wide loads, which may run on into the ghosts.
RTK_EACH_ITEM(rtk_spread_members, rtk_bin_buffers, rtk_count_values, 10)
{
    rtk_body body = b->bodies[i < v->count ? b->members[i] : v->count];
    b->x[i] = RTK_LANE(body.centre, 0);
    b->y[i] = RTK_LANE(body.centre, 1);
    b->z[i] = RTK_LANE(body.centre, 2);
    b->reach[i] = rtk_reach_of(body);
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
    rtk_u32 count, flat, skips_known, room, is_counted;
} rtk_search_values;

/// One group's pairs that await the exact test, and where its contacts go. A pair that waits is
/// RTK_SEARCH_GROUP * (the other member) + (the owner's place in the group).
typedef struct rtk_finds {
    rtk_u32 waiting[RTK_CANDIDATES + 2 * RTK_WIDTH];
    RTK_GLOBAL rtk_u32 *ends, *tags;
    rtk_u32 first_member, room, count;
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
    rtk_u32 first[RTK_CANDIDATES + 2 * RTK_WIDTH], second[RTK_CANDIDATES + 2 * RTK_WIDTH];
    RTK_GLOBAL const rtk_u32 *members = b->members, *owners = members + finds->first_member;
    for (rtk_u32 k = 0; k < waiting; k++) {
        rtk_u32 owner = owners[finds->waiting[k] % RTK_SEARCH_GROUP];
        rtk_u32 other = members[finds->waiting[k] / RTK_SEARCH_GROUP];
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
    rtk_u32 count = finds->count, room = finds->room, skips_known = v->skips_known;
    const rtk_known known = b->known;
    RTK_GLOBAL rtk_u32 *ends = finds->ends, *tags = finds->tags;
    for (rtk_u32 word = 0; word * 16 < waiting; word++) {
        for (rtk_u32 bits = words[word]; bits != 0; bits &= bits - 1) {
            rtk_u32 bit = lowest_bit(bits), k = word * 16 + bit / 2;
            if (skips_known && rtk_is_known(known, first[k], 2 * second[k] + bit % 2)) {
                continue;
            }
            if (count < room) {
                ends[2 * (rtk_u64)count] = first[k];
                ends[2 * (rtk_u64)count + 1] = second[k];
                tags[count] = bit % 2;
            }
            count++;
        }
    }
    finds->count = count;
}

/// A pair's code counts members in sixteens.
#define RTK_PLACES(a, b, c, d, count) {16 * a, 16 * b, 16 * c, 16 * d, count}

/// For each four bits, the places of those that are set, and then how many they are.
static RTK_CONSTANT rtk_u32 rtk_set_bits[16][8] = {
    RTK_PLACES(0, 0, 0, 0, 0), RTK_PLACES(0, 0, 0, 0, 1), RTK_PLACES(1, 0, 0, 0, 1),
    RTK_PLACES(0, 1, 0, 0, 2), RTK_PLACES(2, 0, 0, 0, 1), RTK_PLACES(0, 2, 0, 0, 2),
    RTK_PLACES(1, 2, 0, 0, 2), RTK_PLACES(0, 1, 2, 0, 3), RTK_PLACES(3, 0, 0, 0, 1),
    RTK_PLACES(0, 3, 0, 0, 2), RTK_PLACES(1, 3, 0, 0, 2), RTK_PLACES(0, 1, 3, 0, 3),
    RTK_PLACES(2, 3, 0, 0, 2), RTK_PLACES(0, 2, 3, 0, 3), RTK_PLACES(1, 2, 3, 0, 3),
    RTK_PLACES(0, 1, 2, 3, 4)};

/// The bins that each member of a group has to look into.
typedef struct rtk_windows {
    rtk_u32 low[3][RTK_SEARCH_GROUP], spans[3][RTK_SEARCH_GROUP];
    float clearance[RTK_SEARCH_GROUP]; ///< from its centreline to another's bounding sphere
} rtk_windows;

RTK_INLINE void rtk_open_windows(const rtk_search_buffers *b, const rtk_search_values *v,
                                 rtk_u32 first, rtk_windows *windows, rtk_bool flat)
{
    float extents[3][RTK_SEARCH_GROUP], radii[RTK_SEARCH_GROUP];
    for (rtk_u32 k = 0; k < RTK_SEARCH_GROUP; k += RTK_WIDTH) {
#define BODY(lane) b->bodies[b->members[rtk_min_u32(first + k + (lane), v->count - 1)]]
#define CENTRE(lane) BODY(lane).centre
#define AXIS(lane) BODY(lane).axis
        rtk_wide4 axis = RTK_GATHER(AXIS);
        wide_put(radii + k, magnitude(RTK_GATHER(CENTRE).w));
#undef BODY
#undef CENTRE
#undef AXIS
        wide_put(extents[0] + k, magnitude(times(axis.x, axis.w)));
        wide_put(extents[1] + k, magnitude(times(axis.y, axis.w)));
        wide_put(extents[2] + k, magnitude(times(axis.z, axis.w)));
    }
    RTK_GLOBAL const float *reach = b->reach + first;
    for (rtk_u32 k = 0; k < RTK_SEARCH_GROUP; k++) {
        // The last term covers the roundings by which the exact test may differ.
        float clearance = radii[k] + v->rules.margin;
        windows->clearance[k] = clearance + (reach[k] + clearance) * 0x1p-10f;
    }
    const rtk_bins bins = v->bins;
    for (rtk_u32 axis = 0; axis < (flat ? 2 : 3); axis++) {
        RTK_GLOBAL const float *centres = (axis == 0 ? b->x : axis == 1 ? b->y : b->z) + first;
        for (rtk_u32 k = 0; k < RTK_SEARCH_GROUP; k++) {
            float out = extents[axis][k] + (reach[k] + windows->clearance[k]);
            rtk_u32 low = rtk_bin_of(bins, axis, centres[k] - out);
            windows->low[axis][k] = low;
            windows->spans[axis][k] = rtk_min_u32(
                rtk_bin_of(bins, axis, centres[k] + out) - low + 1, 1u << bins.bits[axis]);
        }
    }
}

/// A member of the grid, as it tests others.
typedef struct rtk_seeker {
    rtk_wide3 centre, axis;
    rtk_wide half_length, clearance;
    rtk_mask reach, number;
} rtk_seeker;

/// A bit for each of the members from `at` on, and before `end`, that the seeker has to test.
RTK_INLINE rtk_u32 rtk_near_members(const rtk_search_buffers *b, const rtk_seeker *own, rtk_u64 at,
                                    rtk_mask numbers, rtk_mask end, rtk_bool flat)
{
    rtk_wide3 offset =
        minus(vector_of(wide_at(b->x + at), wide_at(b->y + at), wide_at(b->z + at)), own->centre);
    rtk_wide place = within(inner(offset, own->axis, flat), -own->half_length, own->half_length);
    rtk_wide3 gap = minus(offset, scaled(own->axis, place));
    rtk_wide reach = wide_at(b->reach + at), limit = reach + own->clearance;
    // Positive floats order as their bits do. Of two equal reaches, the earlier member's wins.
    rtk_mask is_owned = RTK_AS_MASK(reach) < own->reach - (numbers > own->number);
    return lanes_of((inner(gap, gap, flat) <= times(limit, limit)) & is_owned & (numbers < end));
}

RTK_INLINE void rtk_search_group(const rtk_search_buffers *given, const rtk_search_values *v,
                                 rtk_finds *finds, rtk_bool flat)
{
    const rtk_search_buffers b = *given;
    const rtk_bins bins = v->bins;
    const rtk_u32 first = finds->first_member,
                  count = rtk_min_u32(v->count - first, RTK_SEARCH_GROUP);
    rtk_windows windows;
    rtk_open_windows(&b, v, first, &windows, flat);
    rtk_u64 waiting = 0;
    for (rtk_u32 k = 0; k < count; k++) {
        RTK_GLOBAL const float *body = (RTK_GLOBAL const float *)(b.bodies + b.members[first + k]);
        const rtk_seeker own = {vector_of(wide_of(body[0]), wide_of(body[1]), wide_of(body[2])),
                                vector_of(wide_of(body[4]), wide_of(body[5]), wide_of(body[6])),
                                wide_of(body[7]),
                                wide_of(windows.clearance[k]),
                                RTK_AS_MASK(wide_of(b.reach[first + k])),
                                mask_of(first + k)};
        rtk_u32 from = rtk_wrapped(bins, 0, windows.low[0][k]);
        for (rtk_u32 left = windows.spans[0][k], span; left > 0; left -= span, from = 0) {
            span = rtk_min_u32(left, (1u << bins.bits[0]) - from);
            for (rtk_u32 z = 0; z < (flat ? 1 : windows.spans[2][k]); z++) {
                for (rtk_u32 y = windows.low[1][k], stop = y + windows.spans[1][k]; y < stop; y++) {
                    rtk_u32 bin = rtk_line_of(bins, y, flat ? 0 : windows.low[2][k] + z) + from;
                    rtk_u32 at = b.starts[bin], end = b.starts[bin + span];
                    do {
                        rtk_u32 bits =
                            rtk_near_members(&b, &own, at, counting_from(at), mask_of(end), flat);
                        for (rtk_u32 lane = 0; lane < RTK_WIDTH; lane += 4) {
                            RTK_CONSTANT rtk_u32 *places = rtk_set_bits[bits >> lane & 15];
                            put_four(finds->waiting + waiting, places,
                                     (at + lane) * RTK_SEARCH_GROUP + k);
                            waiting += places[4];
                        }
                        if (waiting >= RTK_CANDIDATES) {
                            rtk_settle_finds(given, v, finds, (rtk_u32)waiting);
                            waiting = 0;
                        }
                        at += RTK_WIDTH;
                    } while (at < end);
                }
            }
        }
    }
    rtk_settle_finds(given, v, finds, (rtk_u32)waiting);
}

/// The first launch counts each group's contacts, and keeps those that fit its room. The second
/// puts them all in their places.
RTK_EACH_ITEM(rtk_search_pairs, rtk_search_buffers, rtk_search_values, RTK_SEARCH_GROUP * 800)
{
    rtk_finds finds;
    finds.ends = b->rooms + (rtk_u64)i * 3 * v->room;
    finds.tags = finds.ends + 2 * v->room;
    finds.first_member = i * RTK_SEARCH_GROUP;
    finds.room = v->room;
    finds.count = 0;
    if (v->is_counted) {
        rtk_u32 count = b->counts[i + 1] - b->counts[i];
        RTK_GLOBAL rtk_u32 *ends = b->ends + 2 * b->counts[i], *tags = b->tags + b->counts[i];
        if (count <= v->room) {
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
    if (v->flat) {
        rtk_search_group(b, v, &finds, 1);
    } else {
        rtk_search_group(b, v, &finds, 0);
    }
    if (!v->is_counted) {
        b->counts[i] = finds.count;
    }
}

typedef struct rtk_near_buffers {
    RTK_GLOBAL const rtk_body *bodies, *anchors; ///< now, and when the pairs were listed
    RTK_GLOBAL const rtk_u32 *near;              ///< two bodies for each pair
    rtk_known known;
    RTK_GLOBAL rtk_u32 *seen; ///< the known contacts of a group of pairs, as touching() has them
    RTK_GLOBAL rtk_u32 *result;
} rtk_near_buffers;

typedef struct rtk_near_values {
    rtk_contact_rules rules;
    rtk_u32 count, flat, is_new;
} rtk_near_values;

/// Gives the bits of a bound on how far any point of a group's centrelines has moved.
RTK_EACH_ITEM(rtk_measure_drift, rtk_near_buffers, rtk_no_values, RTK_GROUP * 12)
{
    rtk_lanes most;
    most.wide = wide_of(0.0f);
    for (rtk_u64 at = i * RTK_GROUP, end = at + RTK_GROUP; at < end; at += RTK_WIDTH) {
        RTK_GLOBAL const rtk_quad *then = (RTK_GLOBAL const rtk_quad *)(b->anchors + at);
        RTK_GLOBAL const rtk_quad *now = (RTK_GLOBAL const rtk_quad *)(b->bodies + at);
        rtk_rod_pair pair =
            pair_of(gather(then, 2), gather(then + 1, 2), gather(now, 2), gather(now + 1, 2));
        rtk_wide3 swing = minus(scaled(pair.second.axis, pair.second.half_length),
                                scaled(pair.first.axis, pair.first.half_length));
        // The last term covers the error in the least distance between nearly parallel rods.
        most.wide = greater(most.wide, size_of(pair.offset, 0) + size_of(swing, 0) +
                                           times(pair.first.half_length, wide_of(0x1p-8f)));
    }
    for (rtk_u32 lane = 1; lane < RTK_WIDTH; lane++) {
        most.words[0] = rtk_max_u32(most.words[0], most.words[lane]);
    }
    b->result[i] = most.words[0];
}

/// Gives the contacts of a group of pairs that were not known, and notes that they now are.
RTK_EACH_ITEM(rtk_test_near, rtk_near_buffers, rtk_near_values, RTK_SEARCH_GROUP * 60)
{
    RTK_GLOBAL const rtk_u32 *near = b->near + 2 * (rtk_u64)i * RTK_SEARCH_GROUP;
    rtk_u32 first[RTK_SEARCH_GROUP], second[RTK_SEARCH_GROUP], bits = 0;
    for (rtk_u32 k = 0; k < RTK_SEARCH_GROUP; k++) {
        first[k] = near[2 * k];
        second[k] = near[2 * k + 1];
    }
    for (rtk_u32 k = 0; k < RTK_SEARCH_GROUP; k += RTK_WIDTH) {
        bits |= (v->flat ? rtk_test_pairs(b->bodies, first + k, second + k, v->rules, 1)
                         : rtk_test_pairs(b->bodies, first + k, second + k, v->rules, 0))
                << k;
    }
    rtk_u32 seen = v->is_new ? 0 : b->seen[i];
    for (rtk_u32 k = 0; v->is_new && k < RTK_SEARCH_GROUP; k++) {
        rtk_u32 is_padding = i * RTK_SEARCH_GROUP + k >= v->count;
        seen |= (is_padding | rtk_is_known(b->known, first[k], 2 * second[k])) << k;
        seen |= (is_padding | rtk_is_known(b->known, first[k], 2 * second[k] + 1)) << (16 + k);
    }
    b->result[i] = bits & ~seen;
    b->seen[i] = bits | seen;
}

typedef struct rtk_group_buffers {
    RTK_GLOBAL const rtk_u32 *keys;
    RTK_GLOBAL rtk_u64 *sorted;
    RTK_GLOBAL rtk_u32 *places,
        *firsts; ///< beside the sorted keys, and where each key begins there
    RTK_GLOBAL rtk_u32 *starts, *members;
} rtk_group_buffers;

typedef struct rtk_group_values {
    rtk_u32 count, is_padded, filler;
} rtk_group_values;

RTK_EACH_ITEM(rtk_widen_keys, rtk_group_buffers, rtk_no_values, 2)
{
    b->sorted[i] = b->keys[i];
    b->places[i] = i;
}

/// The length of the lists of two bodies that have so many sides.
RTK_INLINE rtk_u32 rtk_shared_length(rtk_u32 even, rtk_u32 odd)
{
    return (rtk_max_u32(even, odd) + 3) & ~3u;
}

RTK_INLINE rtk_u32 rtk_end_of_key(const rtk_group_buffers *b, rtk_u32 count, rtk_u32 at,
                                  rtk_u32 key)
{
    while (at < count && b->sorted[at] == key) {
        at++;
    }
    return at;
}

RTK_EACH_ITEM(rtk_size_groups, rtk_group_buffers, rtk_group_values, 100)
{
    rtk_u32 key = v->is_padded ? i & ~1u : i, first = 0;
    for (rtk_u32 high = v->count; first < high;) {
        rtk_u32 middle = first + (high - first) / 2;
        first = b->sorted[middle] < key ? middle + 1 : first;
        high = b->sorted[middle] < key ? high : middle;
    }
    rtk_u32 end = rtk_end_of_key(b, v->count, first, key);
    b->firsts[i] = key == i ? first : end;
    b->starts[i] = v->is_padded ? rtk_shared_length(end - first,
                                                    rtk_end_of_key(b, v->count, end, key + 1) - end)
                                : end - first;
}

RTK_EACH_ITEM(rtk_fill_groups, rtk_group_buffers, rtk_group_values, 30)
{
    for (rtk_u32 at = b->starts[i], from = b->firsts[i]; at < b->starts[i + 1]; at++, from++) {
        b->members[at] = from < v->count && b->sorted[from] == i ? b->places[from] : v->filler;
    }
}

typedef struct rtk_partner_buffers {
    rtk_known known;
    RTK_GLOBAL rtk_u32 *partners;
} rtk_partner_buffers;

/// The item after the last group writes what a look-up may read beyond the end.
RTK_EACH_ITEM(rtk_list_partners, rtk_partner_buffers, rtk_count_values, RTK_GROUP * 80)
{
    const rtk_known known = b->known;
    rtk_u32 at = known.starts[i * RTK_GROUP];
    if (i == v->count) {
        for (rtk_u32 k = 0; k < RTK_PARTNER_RUN; k++) {
            b->partners[at + k] = RTK_PADDING;
        }
        return;
    }
    for (rtk_u32 end = known.starts[(i + 1) * RTK_GROUP]; at < end; at++) {
        rtk_u32 side = known.sides[at], tag = known.tags[side / 2];
        b->partners[at] = tag + (2 * known.ends[side ^ 1] & (tag / RTK_WALL - 1));
    }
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
