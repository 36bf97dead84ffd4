// Which cells of a space get a table. Queries elsewhere search the sorted rows, which is slower.
#ifndef RTK_CORE_SPACE_BOX_H
#define RTK_CORE_SPACE_BOX_H

#include "core/space.h"

// The most buckets that a table may have.
#define RTK_CELLS_PER_ROW 8
#define RTK_EXTRA_CELLS 4096

static inline uint32_t rtk_box_width(const rtk_space_box *box, uint32_t axis)
{
    return (uint32_t)box->high[axis] - (uint32_t)box->low[axis] + 1;
}

/// Sets `box` from `count`, `bounds` and the rows' cells, and returns its number of buckets. No
/// query's result depends on the choice.
uint32_t rtk_space_choose_box(rtk_space *space, int32_t *const *cells);

#endif
