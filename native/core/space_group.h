// Queries within one radius for a group of rows at once, which emitted code runs as vector lanes.
// Rows that are close in a space share most of their neighbours, so each is visited once for all.
#ifndef RTK_CORE_SPACE_GROUP_H
#define RTK_CORE_SPACE_GROUP_H

#include "ops/launch.h"

#define RTK_GROUP_LANES 16u
/// The cursor's mode, beside those of rtk_each.
#define RTK_EACH_GROUP 3u

/// Each lane sees the rows, in the order, that a cursor of its own would give it.
typedef struct rtk_group {
    rtk_cursor cursor;
    uint32_t points[3][RTK_GROUP_LANES]; ///< packed reals
    uint32_t slots[RTK_GROUP_LANES];     ///< of each lane's own entity
    uint32_t lanes[RTK_CURSOR_ROWS];     ///< by row of the batch, a bit for each lane that finds it
    uint32_t waiting, walking;           ///< the lanes that have not started, and not finished
    uint32_t at_seam; ///< a hint that some of the batch may lie across the seam of a wrapping axis
} rtk_group;

/// Starts the query for the lanes whose bits are set. The caller fills `points` and `slots`.
static inline void rtk_group_open(rtk_group *group, uint32_t lanes, uint32_t radius)
{
    rtk_cursor_open(&group->cursor, RTK_EACH_WITHIN, 0, 0, 0, 0, radius, 0);
    group->cursor.mode = RTK_EACH_GROUP;
    group->waiting = lanes;
    group->walking = group->at_seam = 0;
}

/// Replaces the cursor's batch with the next, which may be empty. Returns 0 at the end.
static inline int rtk_group_fill(const rtk_binding *space, rtk_group *group)
{
    if ((group->waiting | group->walking) == 0) {
        return 0;
    }
    space->fill(space, &group->cursor);
    return 1;
}

#endif
