// One work-item's walk over neighbours or events. It seeks through the sorted cells, so its cost
// follows the rows that are there, however wide the radius or the world.
#ifndef RTK_CORE_GPU_QUERY_H
#define RTK_CORE_GPU_QUERY_H

#include "core/bisect.h"
#include "core/gpu/cells.h"
#include "core/gpu/launch.h"
#include "ops/distance.h"

#define RTK_NEAREST_BATCH 8u

typedef struct rtk_gpu_space {
    rtk_bool fixed;
    rtk_u32 dimensions, count, side, wrap[3];
    RTK_GLOBAL const rtk_u64 *entities, *plane, *layer;
    RTK_GLOBAL const rtk_u32 *extent, *axes[3];
} rtk_gpu_space;

/// The cells to visit along one axis: first..stop, and resume..last, which may be the same.
typedef struct rtk_cell_span {
    rtk_u32 first, stop, resume, last;
} rtk_cell_span;

typedef struct rtk_within {
    rtk_u32 at, point[3];
    rtk_entity self;
    rtk_u64 square, distance; ///< of the radius, and to the row that was found last
    rtk_cell_span spans[3];
} rtk_within;

// `near` ends the stretch from the axis's start, and `far` starts the one up to its end.
RTK_INLINE rtk_cell_span rtk_span_round(rtk_u32 near, rtk_u32 far)
{
    rtk_cell_span span = {0, near, far, 2 * RTK_MIDDLE_CELL};
    return span;
}

RTK_INLINE rtk_cell_span rtk_span_straight(rtk_u32 first, rtk_u32 last)
{
    rtk_cell_span span = {first, last, first, last};
    return span;
}

RTK_INLINE rtk_u32 rtk_cell_fx(rtk_i64 raw, rtk_u32 side)
{
    return rtk_cell_of(1, (rtk_u32)rtk_saturate(raw), side);
}

RTK_ROUTINE rtk_cell_span rtk_span_fx(rtk_u32 point, rtk_u32 radius, rtk_u32 side, rtk_u32 wrap)
{
    rtk_i64 centre = (rtk_fx)rtk_wrapped(1, point, wrap), size = wrap;
    rtk_i64 from = centre - radius, to = centre + radius;
    if (size == 0 || (from >= 0 && to < size)) {
        return rtk_span_straight(rtk_cell_fx(from, side), rtk_cell_fx(to, side));
    }
    return rtk_span_round(rtk_cell_fx(from < 0 ? to : to - size, side),
                          rtk_cell_fx(from < 0 ? from + size : from, side));
}

// The margins cover the rounding of the offset, of its square, and of the sums here.
RTK_ROUTINE rtk_cell_span rtk_span_f32(rtk_u32 point, rtk_u32 radius, rtk_u32 side, rtk_u32 wrap,
                                       rtk_u32 extent)
{
    rtk_f32 size = rtk_unpack_f32(wrap), reach = rtk_unpack_f32(radius);
    rtk_f32 outer = wrap == 0 ? 0.0f : rtk_unpack_f32(rtk_max_u32(wrap, extent));
    // A square can overflow, which takes in everybody, or underflow, which takes in the tiny.
    reach = reach > 0x1p63f ? rtk_unpack_f32(RTK_F32_INFINITY) : reach * 0x1.0001p0f + 0x1p-62f;
    reach += rtk_abs_f32(rtk_unpack_f32(point)) * 0x1p-20f + outer * 0x1p-18f;
    rtk_f32 centre = rtk_unpack_f32(rtk_wrapped(0, point, wrap));
    rtk_f32 from = centre - reach, to = centre + reach;
    if (wrap == 0 || (from > 0.0f && to < size)) {
        return rtk_span_straight(rtk_cell_f32(rtk_bits_f32(from), side),
                                 rtk_cell_f32(rtk_bits_f32(to), side));
    }
    if (!(to - from < size)) {
        return rtk_span_straight(0, 2 * RTK_MIDDLE_CELL);
    }
    return rtk_span_round(rtk_cell_f32(rtk_bits_f32(from <= 0.0f ? to : to - size), side),
                          rtk_cell_f32(rtk_bits_f32(from <= 0.0f ? from + size : from), side));
}

/// The first cell of a span from `cell` on, or RTK_NONE.
RTK_INLINE rtk_u32 rtk_span_next(rtk_cell_span span, rtk_u32 cell)
{
    return cell <= span.stop   ? rtk_max_u32(cell, span.first)
           : cell <= span.last ? rtk_max_u32(cell, span.resume)
                               : RTK_NONE;
}

RTK_INLINE rtk_bool rtk_can_find_any(const rtk_gpu_space *space, const rtk_u32 *point,
                                     rtk_u32 radius)
{
    rtk_bool can =
        space->fixed ? (rtk_fx)radius >= 0 : radius <= RTK_F32_INFINITY || radius == RTK_F32_SIGN;
    for (rtk_u32 axis = 0; axis < space->dimensions; axis++) {
        can &= rtk_is_placed(space->fixed, point[axis]);
    }
    return can && space->count > 0;
}

RTK_INLINE void rtk_within_open(const rtk_gpu_space *space, rtk_within *walk, rtk_entity self,
                                rtk_u32 x, rtk_u32 y, rtk_u32 z, rtk_u32 radius)
{
    walk->point[0] = x;
    walk->point[1] = y;
    walk->point[2] = z;
    walk->self = self;
    walk->at = space->count;
    if (!rtk_can_find_any(space, walk->point, radius)) {
        return;
    }
    walk->at = 0;
    radius &= ~RTK_F32_SIGN;
    walk->square = rtk_radius_square(space->fixed, radius);
    for (rtk_u32 axis = 0; axis < space->dimensions; axis++) {
        rtk_u32 point = walk->point[axis], wrap = space->wrap[axis];
        walk->spans[axis] = space->fixed
                                ? rtk_span_fx(point, radius, space->side, wrap)
                                : rtk_span_f32(point, radius, space->side, wrap, *space->extent);
    }
}

// The first row after `at` whose cell is not before the given one.
RTK_INLINE rtk_u32 rtk_seek(const rtk_gpu_space *space, rtk_u32 at, rtk_u64 layer, rtk_u64 plane)
{
    rtk_u32 low = at + 1, count = space->count - low;
    while (count > 0) {
        rtk_u32 middle = count / 2;
        rtk_u64 its = space->dimensions == 3 ? space->layer[low + middle] : 0;
        rtk_bool below = (its < layer) | ((its == layer) & (space->plane[low + middle] < plane));
        low += below ? middle + 1 : 0;
        count = below ? count - middle - 1 : middle;
    }
    return low;
}

/// The walk's next row, or RTK_NONE.
RTK_INLINE rtk_u32 rtk_within_next(const rtk_gpu_space *space, rtk_within *walk)
{
    const rtk_bool deep = space->dimensions == 3;
    while (walk->at < space->count) {
        const rtk_u32 row = walk->at;
        const rtk_u64 plane = space->plane[row], layer = deep ? space->layer[row] : 0;
        rtk_u32 x = rtk_span_next(walk->spans[0], (rtk_u32)plane);
        rtk_u32 y = rtk_span_next(walk->spans[1], (rtk_u32)(plane >> 32));
        rtk_u32 z = deep ? rtk_span_next(walk->spans[2], (rtk_u32)layer) : 0;
        if (x == (rtk_u32)plane && y == plane >> 32 && z == layer && x != RTK_LOST_CELL) {
            walk->at++;
            walk->distance = 0;
            for (rtk_u32 axis = 0; axis < space->dimensions; axis++) {
                walk->distance = rtk_distance_add(space->fixed, walk->distance, walk->point[axis],
                                                  space->axes[axis][row], space->wrap[axis]);
            }
            if (walk->distance <= walk->square && space->entities[row] != walk->self) {
                return row;
            }
            continue;
        }
        // Carry from each axis whose span has ended into the next.
        if (x == RTK_NONE && y == plane >> 32 && y != RTK_NONE) {
            y = rtk_span_next(walk->spans[1], y + 1);
        }
        if (y == RTK_NONE && z == layer && z != RTK_NONE) {
            z = deep ? rtk_span_next(walk->spans[2], z + 1) : RTK_NONE;
        }
        if (z == RTK_NONE) {
            break;
        }
        y = z == layer ? y : walk->spans[1].first;
        x = z == layer && y == plane >> 32 ? x : walk->spans[0].first;
        walk->at = rtk_seek(space, row, z, (rtk_u64)y << 32 | x);
    }
    walk->at = space->count;
    return RTK_NONE;
}

/// The nearest rows are found a batch at a time, by widening a search within a radius.
typedef struct rtk_nearest {
    rtk_u32 at, count, left;
    rtk_u32 point[3], radius, most;
    rtk_entity self, last_id;
    rtk_u64 last_distance;
    rtk_u32 rows[RTK_NEAREST_BATCH];
} rtk_nearest;

RTK_INLINE void rtk_nearest_open(const rtk_gpu_space *space, rtk_nearest *walk, rtk_entity self,
                                 rtk_u32 x, rtk_u32 y, rtk_u32 z, rtk_u32 radius, rtk_i32 limit)
{
    walk->point[0] = x;
    walk->point[1] = y;
    walk->point[2] = z;
    walk->self = self;
    walk->at = walk->count = 0;
    walk->last_id = walk->last_distance = 0;
    walk->left = limit > 0 && rtk_can_find_any(space, walk->point, radius) ? (rtk_u32)limit : 0;
    walk->most = radius & ~RTK_F32_SIGN;
    walk->radius = rtk_min_u32(space->side, walk->most);
}

RTK_INLINE rtk_bool rtk_ranks_before(rtk_u64 distance, rtk_entity id, rtk_u64 other_distance,
                                     rtk_entity other_id)
{
    return distance < other_distance || (distance == other_distance && id < other_id);
}

// Takes the rows that follow the last batch, and returns how many lie within the radius in all.
RTK_INLINE rtk_u32 rtk_nearest_select(const rtk_gpu_space *space, rtk_nearest *walk)
{
    const rtk_u32 wanted = rtk_min_u32(walk->left, RTK_NEAREST_BATCH);
    rtk_u64 distances[RTK_NEAREST_BATCH], ids[RTK_NEAREST_BATCH];
    rtk_u32 count = 0, seen = 0;
    rtk_within search;
    rtk_within_open(space, &search, walk->self, walk->point[0], walk->point[1], walk->point[2],
                    walk->radius);
    for (rtk_u32 row; (row = rtk_within_next(space, &search)) != RTK_NONE; seen++) {
        const rtk_entity id = space->entities[row];
        if (!rtk_ranks_before(walk->last_distance, walk->last_id, search.distance, id) ||
            (count == wanted &&
             !rtk_ranks_before(search.distance, id, distances[count - 1], ids[count - 1]))) {
            continue;
        }
        rtk_u32 at = count < wanted ? count++ : count - 1;
        for (; at > 0 && rtk_ranks_before(search.distance, id, distances[at - 1], ids[at - 1]);
             at--) {
            distances[at] = distances[at - 1];
            ids[at] = ids[at - 1];
            walk->rows[at] = walk->rows[at - 1];
        }
        distances[at] = search.distance;
        ids[at] = id;
        walk->rows[at] = row;
    }
    walk->at = 0;
    walk->count = count;
    walk->left = count < wanted && walk->radius == walk->most ? 0 : walk->left - count;
    if (count > 0) {
        walk->last_distance = distances[count - 1];
        walk->last_id = ids[count - 1];
    }
    return seen;
}

RTK_INLINE rtk_u32 rtk_nearest_next(const rtk_gpu_space *space, rtk_nearest *walk)
{
    while (walk->at == walk->count && walk->left > 0) {
        rtk_u32 seen = rtk_nearest_select(space, walk);
        if (walk->count < RTK_NEAREST_BATCH) {
            walk->radius = seen + 1 >= space->count
                               ? walk->most
                               : rtk_widened(space->fixed, walk->radius, walk->most);
        }
    }
    return walk->at < walk->count ? walk->rows[walk->at++] : RTK_NONE;
}

typedef struct rtk_gpu_inbox {
    rtk_u32 first, count;
    rtk_bool addressed;
    RTK_GLOBAL const rtk_u64 *targets, *slots;
    RTK_GLOBAL const rtk_u32 *rows;
} rtk_gpu_inbox;

typedef struct rtk_mail {
    rtk_u32 to_all, to_self;
    rtk_entity self;
} rtk_mail;

RTK_INLINE void rtk_mail_open(const rtk_gpu_inbox *inbox, rtk_mail *walk, rtk_entity self)
{
    walk->self = self;
    walk->to_all = 0;
    walk->to_self = inbox->addressed && self != 0
                        ? rtk_count_below(inbox->slots, inbox->count, rtk_inbox_slot(self))
                        : inbox->count;
}

/// Merges the events sent to all with those sent to this entity, by row.
RTK_INLINE rtk_u32 rtk_mail_next(const rtk_gpu_inbox *inbox, rtk_mail *walk)
{
    if (!inbox->addressed) {
        return walk->to_all < inbox->count ? inbox->first + walk->to_all++ : RTK_NONE;
    }
    rtk_u32 own = RTK_NONE;
    while (walk->to_self < inbox->count &&
           inbox->slots[walk->to_self] == rtk_inbox_slot(walk->self)) {
        // The slot may have had another holder.
        if (inbox->targets[inbox->rows[walk->to_self]] == walk->self) {
            own = inbox->rows[walk->to_self];
            break;
        }
        walk->to_self++;
    }
    rtk_u32 shared = walk->to_all < inbox->count && inbox->slots[walk->to_all] == 0
                         ? inbox->rows[walk->to_all]
                         : RTK_NONE;
    walk->to_all += shared < own;
    walk->to_self += own < shared;
    return rtk_min_u32(shared, own);
}

#endif
