// The parts of the neighbour index that are compiled once per instruction-set path.
#ifndef RTK_CORE_SPACE_KERNELS_H
#define RTK_CORE_SPACE_KERNELS_H

#include "core/isa.h"
#include "core/space.h"
#include "core/space_group.h"

#define RTK_CELL_LIMIT (1 << 30)
/// The cell of a coordinate that is not finite.
#define RTK_NO_CELL INT32_MAX
/// Queries load whole vectors, so a column can be read this many rows past its end.
#define RTK_SPACE_PADDING 16

typedef struct rtk_space_kernels {
    /// Finds the cells of `count` coordinates along one axis, and widens `bounds` to hold them.
    void (*locate)(const rtk_space *space, uint32_t axis, const void *coordinates, uint32_t count,
                   int32_t *cells, rtk_space_axis *bounds);
    /// Finds the buckets of the rows from `begin` to `end`; `lost` for one that lacks a cell.
    void (*place)(const rtk_space *space, int32_t *const *cells, uint32_t begin, uint32_t end,
                  uint32_t lost, uint32_t *buckets);
    /// Continues a query for the rows within `radius`, whatever the cursor's own radius is.
    void (*within)(const rtk_space *space, rtk_cursor *cursor, uint32_t radius);
    void (*within_group)(const rtk_space *space, rtk_group *group, uint32_t radius);
} rtk_space_kernels;

RTK_ISA_DECLARE(rtk_space_kernels, rtk_space_kernels);

/// What a query does to fill a cursor.
void rtk_space_fill(const rtk_binding *binding, rtk_cursor *cursor);

#endif
