// What the core hands to an executor of a plan, be that the interpreter or emitted C, and the steps
// that all executors share. docs/plans.md gives the meaning of each instruction.
#ifndef RTK_OPS_LAUNCH_H
#define RTK_OPS_LAUNCH_H

#include <stddef.h>
#include <stdint.h>

#include "rows.h"

#define RTK_BLOCK_ROWS 256u
#define RTK_CURSOR_ROWS 64u

typedef enum rtk_each {
    RTK_EACH_ALL,
    RTK_EACH_WITHIN,
    RTK_EACH_NEAREST
} rtk_each;

/// One entity's place in an EACH loop. The core fills `rows` a batch at a time.
typedef struct rtk_cursor {
    uint32_t at, count;
    uint32_t started, finished;
    uint32_t mode;
    int32_t limit;
    uint32_t point[3], radius; ///< packed reals
    uint64_t self;
    uint64_t state[8];                   ///< the core's own, between batches
    uint32_t rows[RTK_CURSOR_ROWS + 16]; ///< with room for a vector store past the end
} rtk_cursor;

/// The data behind one of a plan's uses. Element `i` of row `r` is item r * length + i of a column.
/// Columns are aligned to 64 bytes and can be read and written up to a multiple of 256 bytes.
typedef struct rtk_binding {
    /// By column; for a lookup, by table * column_count + column. Only those that the plan reads or
    /// writes are valid. In a parallel plan, none that is written is also seen through another use.
    void *const *columns;
    uint32_t column_count;
    const uint8_t *has;            ///< lookup: by table, whether it holds the component
    const uint64_t *keys;          ///< space, events, inputs: by row
    int32_t shape[3];              ///< site, grid: 1 beyond the grid's dimensions
    uint32_t edges;                ///< site, grid: an rtk_edges
    uint32_t wrap[3];              ///< space: packed reals, 0 for an open axis
    const uint32_t *total_offsets; ///< total: by column, where element 0 starts in a part's totals
    void (*fill)(const struct rtk_binding *binding, rtk_cursor *cursor);
    const void *source;
} rtk_binding;

/// One run of a system over one table. Executors only read it.
typedef struct rtk_launch {
    const rtk_binding *bindings; ///< by use
    const uint64_t *entities;    ///< by own row; null unless the domain is entities
    const rtk_location *slots;
    uint32_t slot_count;
    const uint64_t *const *table_entities; ///< by table, then row
    int32_t shape[3];                      ///< of the grid, when the domain is sites
    uint64_t tick;
    uint64_t random_key;
} rtk_launch;

typedef struct rtk_fault {
    uint32_t kind;
    uint32_t row; ///< RTK_NONE while there is no fault
    uint32_t instruction;
    uint64_t value;
} rtk_fault;

/// One thread's share of a launch: rows[begin..end) if `rows` is not null, else the rows from
/// `begin` to `end`. In a parallel plan, `begin` is a multiple of RTK_BLOCK_ROWS, `end` is one too
/// or the last row's successor, and only a plan that uses a space is ever given `rows`.
typedef struct rtk_part {
    uint32_t begin, end;
    const uint32_t *rows;
    void *scratch; ///< aligned to 64 bytes, holding junk
    uint64_t *totals;
    uint64_t *queue;
    size_t queue_size, queue_capacity; ///< in words
    int (*grow)(struct rtk_part *part, size_t words);
    rtk_fault fault;
} rtk_part;

typedef void rtk_code(const rtk_launch *launch, rtk_part *part);

/// Ends `row` with a fault. A sequential plan then returns. A parallel plan must still finish
/// every lower row of its part, and may skip the higher ones.
static inline void rtk_part_fault(rtk_part *part, uint32_t row, uint32_t instruction,
                                  rtk_fault_kind kind, uint64_t value)
{
    if (row < part->fault.row) {
        part->fault = (rtk_fault){(uint32_t)kind, row, instruction, value};
    }
}

/// Queues an effect, and returns where its `count` operands go, each packed in a word; or faults
/// and returns null. Rows may queue in any order, as long as each row keeps its own.
static inline uint64_t *rtk_part_queue(rtk_part *part, uint32_t row, uint32_t instruction,
                                       size_t count)
{
    if (part->queue_capacity - part->queue_size <= count && !part->grow(part, count + 1)) {
        rtk_part_fault(part, row, instruction, RTK_FAULT_MEMORY, 0);
        return NULL;
    }
    uint64_t *record = part->queue + part->queue_size;
    part->queue_size += count + 1;
    record[0] = (uint64_t)row << 32 | instruction;
    return record + 1;
}

/// Whether `entity` is alive and has the lookup's component; if so, where.
static inline int rtk_find(const rtk_launch *launch, const rtk_binding *lookup, uint64_t entity,
                           rtk_location *location)
{
    if ((uint32_t)entity >= launch->slot_count) {
        return 0;
    }
    *location = launch->slots[(uint32_t)entity];
    return location->table != RTK_NONE && lookup->has[location->table] &&
           launch->table_entities[location->table][location->row] == entity;
}

static __attribute__((noinline, unused)) uint32_t rtk_site_beyond(const rtk_binding *grid,
                                                                  int32_t x, int32_t y, int32_t z,
                                                                  uint64_t *outside)
{
    return rtk_site_row(grid->shape, grid->edges, x, y, z, outside);
}

/// As rtk_site_row(). What edges need is out of line, so that a compiler will inline the rest.
RTK_INLINE uint32_t rtk_site(const rtk_binding *grid, int32_t x, int32_t y, int32_t z,
                             uint64_t *outside)
{
    const uint32_t width = (uint32_t)grid->shape[0], height = (uint32_t)grid->shape[1];
    if (__builtin_expect((uint32_t)x < width && (uint32_t)y < height &&
                             (z == 0 || (uint32_t)z < (uint32_t)grid->shape[2]),
                         1)) {
        return ((uint32_t)z * height + (uint32_t)y) * width + (uint32_t)x;
    }
    return rtk_site_beyond(grid, x, y, z, outside);
}

/// Starts an EACH loop for `self`, 0 outside the domain of entities. Absent operands are 0.
static inline void rtk_cursor_open(rtk_cursor *cursor, rtk_each mode, uint64_t self, uint32_t x,
                                   uint32_t y, uint32_t z, uint32_t radius, int32_t limit)
{
    cursor->at = cursor->count = cursor->started = cursor->finished = 0;
    cursor->mode = (uint32_t)mode;
    cursor->limit = limit;
    cursor->point[0] = x;
    cursor->point[1] = y;
    cursor->point[2] = z;
    cursor->radius = radius;
    cursor->self = self;
}

/// Replaces rows[0..count) with the next batch. Returns 0 at the loop's end.
static inline uint32_t rtk_cursor_fill(const rtk_binding *binding, rtk_cursor *cursor)
{
    cursor->at = cursor->count = 0;
    if (!cursor->finished) {
        binding->fill(binding, cursor);
        cursor->started = 1;
    }
    return cursor->count;
}

/// The loop's next row, or RTK_NONE at its end.
static inline uint32_t rtk_cursor_next(const rtk_binding *binding, rtk_cursor *cursor)
{
    if (cursor->at == cursor->count && rtk_cursor_fill(binding, cursor) == 0) {
        return RTK_NONE;
    }
    return cursor->rows[cursor->at++];
}

#endif
