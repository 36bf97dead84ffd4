// Queries as executors see them. The nearest rows are found by widening a search within a radius.
#include "core/space_kernels.h"
#include "core/space_metric.h"

// What a query for the nearest rows keeps in a cursor's state between batches.
enum {
    GIVEN,
    LAST_DISTANCE,
    LAST_ID,
    SEARCH_RADIUS
};

typedef struct rank {
    uint64_t distance;
    rtk_entity id;
} rank;

static bool precedes(rank a, rank b)
{
    return a.distance < b.distance || (a.distance == b.distance && a.id < b.id);
}

// Puts in the cursor the first `wanted` rows within `radius` that follow the previous batch.
// Returns how many rows lie within the radius in all.
static uint32_t select_nearest(const rtk_space *space, rtk_cursor *cursor, uint32_t radius,
                               uint32_t wanted, rank *ranks)
{
    const rtk_space_kernels *kernels = RTK_ISA_SELECT(space->isa, rtk_space_kernels);
    const rank last = {cursor->state[LAST_DISTANCE], cursor->state[LAST_ID]};
    const uint32_t *point = cursor->point;
    rtk_cursor search;
    rtk_cursor_open(&search, RTK_EACH_WITHIN, cursor->self, point[0], point[1], point[2], radius,
                    0);
    uint32_t count = 0, seen = 0;
    for (; !search.finished; search.started = 1) {
        kernels->within(space, &search, radius);
        seen += search.count;
        for (uint32_t i = 0; i < search.count; i++) {
            uint32_t row = search.rows[i];
            rank next = {rtk_space_distance(space, point, row), space->entities[row]};
            if (!precedes(last, next) || (count == wanted && !precedes(next, ranks[count - 1]))) {
                continue;
            }
            uint32_t at = count < wanted ? count++ : count - 1;
            for (; at > 0 && precedes(next, ranks[at - 1]); at--) {
                ranks[at] = ranks[at - 1];
                cursor->rows[at] = cursor->rows[at - 1];
            }
            ranks[at] = next;
            cursor->rows[at] = row;
        }
    }
    cursor->count = count;
    return seen;
}

static void nearest(const rtk_space *space, rtk_cursor *cursor, uint32_t most)
{
    uint64_t *state = cursor->state;
    if (!cursor->started) {
        state[GIVEN] = state[LAST_DISTANCE] = state[LAST_ID] = 0;
        state[SEARCH_RADIUS] = space->def.radius < most ? space->def.radius : most;
    }
    uint32_t left = (uint32_t)cursor->limit - (uint32_t)state[GIVEN];
    uint32_t wanted = left < RTK_CURSOR_ROWS ? left : RTK_CURSOR_ROWS;
    uint32_t radius = (uint32_t)state[SEARCH_RADIUS];
    rank ranks[RTK_CURSOR_ROWS];
    for (;;) {
        uint32_t seen = select_nearest(space, cursor, radius, wanted, ranks);
        if (cursor->count == wanted || radius == most) {
            break;
        }
        // With all but the caller found, an infinite radius would take a hundred more steps.
        radius = seen + 1 >= space->placed ? most
                                           : rtk_widened(space->def.scalar == RTK_FX, radius, most);
    }
    cursor->finished = cursor->count < wanted || wanted == left;
    if (!cursor->finished) {
        state[GIVEN] += wanted;
        state[LAST_DISTANCE] = ranks[wanted - 1].distance;
        state[LAST_ID] = ranks[wanted - 1].id;
        state[SEARCH_RADIUS] = radius;
    }
}

static bool can_find_any(const rtk_space *space, const rtk_cursor *cursor)
{
    const uint32_t exponent = 0x7F800000u;
    bool can = space->placed > 0 && rtk_space_number(space->def.scalar, cursor->radius) >= 0;
    for (uint32_t axis = 0; space->def.scalar == RTK_F32 && axis < space->def.dimensions; axis++) {
        can &= (cursor->point[axis] & exponent) != exponent;
    }
    return can && (cursor->mode != RTK_EACH_NEAREST || cursor->limit > 0);
}

void rtk_space_fill(const rtk_binding *binding, rtk_cursor *cursor)
{
    const rtk_space *space = binding->source;
    uint32_t radius = cursor->radius & INT32_MAX; // -0.0 is 0
    if (cursor->mode == RTK_EACH_GROUP) {
        rtk_group *group = (rtk_group *)(void *)cursor;
        group->waiting = can_find_any(space, cursor) ? group->waiting : 0;
        RTK_ISA_SELECT(space->isa, rtk_space_kernels)->within_group(space, group, radius);
    } else if (!can_find_any(space, cursor)) {
        cursor->count = 0;
        cursor->finished = 1;
    } else if (cursor->mode == RTK_EACH_NEAREST) {
        nearest(space, cursor, radius);
    } else {
        RTK_ISA_SELECT(space->isa, rtk_space_kernels)->within(space, cursor, radius);
    }
}
