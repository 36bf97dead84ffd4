#include "core/space.h"

#include <string.h>

#include "core/sort.h"
#include "core/space_kernels.h"
#include "core/space_metric.h"

// A table of every cell in the bounding box is kept while it is no larger than this allows.
#define CELLS_PER_ROW 8
#define EXTRA_CELLS 4096

// The arrays of a space, all in one block whose size depends on the number of rows alone.
typedef struct arrays {
    rtk_entity *entities;
    uint32_t *origins, *slots;
    uint32_t *axes[3];
    int32_t *cells[3]; // in the sources' order
    uint64_t *spare;
    uint32_t *table; // the starts, or else the cells in index order
} arrays;

static void *take(char **memory, size_t count, size_t item_size)
{
    void *start = *memory;
    *memory += count * item_size;
    return start;
}

static size_t row_size(uint32_t dimensions)
{
    return 2 * sizeof(uint64_t) + (2 + 2 * dimensions + CELLS_PER_ROW) * sizeof(uint32_t);
}

static arrays lay_out(const rtk_space *space)
{
    char *memory = space->memory;
    arrays a = {0};
    a.entities = take(&memory, space->capacity, sizeof *a.entities);
    a.spare = take(&memory, space->capacity, sizeof *a.spare);
    a.origins = take(&memory, space->capacity, sizeof *a.origins);
    a.slots = take(&memory, space->capacity, sizeof *a.slots);
    for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
        a.axes[axis] = take(&memory, space->capacity, sizeof(uint32_t));
        a.cells[axis] = take(&memory, space->capacity, sizeof(int32_t));
    }
    a.table = take(&memory, 0, sizeof *a.table);
    return a;
}

static bool reserve(rtk_heap *heap, rtk_space *space, size_t rows)
{
    if (rows + RTK_SPACE_PADDING <= space->capacity) {
        return true;
    }
    // Whole multiples of 128 bytes, as executors expect of a column.
    size_t capacity = rtk_grown(space->capacity, rows + rows / 16 + RTK_SPACE_PADDING);
    capacity = (capacity + 31) / 32 * 32;
    rtk_space_release(heap, space);
    size_t size = row_size(space->def.dimensions);
    space->memory =
        rtk_allocate(heap, capacity + (EXTRA_CELLS + 2) * sizeof(uint32_t) / size + 1, size);
    space->capacity = space->memory == NULL ? 0 : capacity;
    return space->memory != NULL;
}

// The sources' rows end to end: an axis, or else the ids. Copied to `spare` only if need be.
static const void *joined(const rtk_space_source *sources, uint32_t source_count, int axis,
                          uint32_t rows, void *spare)
{
    size_t item_size = axis < 0 ? sizeof(rtk_entity) : sizeof(uint32_t);
    char *end = spare;
    for (uint32_t i = 0; i < source_count; i++) {
        const void *column = axis < 0 ? (const void *)sources[i].entities : sources[i].axes[axis];
        if (sources[i].rows == rows) {
            return column;
        }
        if (sources[i].rows > 0) {
            memcpy(take(&end, sources[i].rows, item_size), column, sources[i].rows * item_size);
        }
    }
    return spare;
}

static void gather_ids(const arrays *a, const rtk_entity *ids, uint32_t count)
{
    for (uint32_t row = 0; row < count; row++) {
        a->entities[row] = ids[a->origins[row]];
    }
}

static void gather(void *restrict to, const void *restrict from, const uint32_t *restrict origins,
                   uint32_t count)
{
    for (size_t row = 0; row < count; row++) {
        memcpy((char *)to + 4 * row, (const char *)from + 4 * (size_t)origins[row], 4);
    }
}

static uint64_t width(const rtk_space_axis *axis)
{
    return axis->high < axis->low ? 0 : (uint64_t)((int64_t)axis->high - axis->low + 1);
}

// The cells in the bounding box, or 0 if there are too many for a table.
static uint32_t dense_cells(const rtk_space *space)
{
    uint64_t most = (uint64_t)space->count * CELLS_PER_ROW + EXTRA_CELLS, cells = 1;
    for (uint32_t axis = 0; axis < 3; axis++) {
        cells *= width(&space->bounds[axis]);
        if (cells > most || cells > INT32_MAX) {
            return 0;
        }
    }
    return (uint32_t)cells;
}

// A counting sort by cell, and then by id within each cell where the sources are out of order.
static void order_dense(rtk_space *space, const arrays *a, const rtk_entity *ids, uint32_t cells)
{
    const uint32_t count = space->count;
    uint32_t *places = a->slots, *starts = a->table;
    memset(places, 0, count * sizeof *places);
    for (uint32_t axis = space->def.dimensions; axis-- > 0;) {
        const int32_t *restrict along = a->cells[axis];
        uint32_t low = (uint32_t)space->bounds[axis].low;
        uint32_t size = (uint32_t)width(&space->bounds[axis]);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t place = places[i] * size + ((uint32_t)along[i] - low);
            bool lost = (along[i] == RTK_NO_CELL) | (places[i] == cells);
            places[i] = lost ? cells : place;
        }
    }
    memset(starts, 0, (cells + 2) * sizeof *starts);
    for (uint32_t i = 0; i < count; i++) {
        starts[places[i]]++;
    }
    for (uint32_t cell = 0, total = 0; cell < cells + 2; cell++) {
        starts[cell] = total += starts[cell];
    }
    bool ascending = true;
    for (uint32_t i = count; i-- > 0;) {
        a->origins[--starts[places[i]]] = i;
        ascending &= ids[i] >= ids[i - (i > 0)];
    }
    gather_ids(a, ids, count);
    for (uint32_t cell = 0; !ascending && cell <= cells; cell++) {
        uint32_t start = starts[cell], size = starts[cell + 1] - start;
        if (size > 1) {
            rtk_sort(a->entities + start, a->origins + start, size, a->spare, a->slots);
        }
    }
    space->placed = starts[cells];
    space->starts = starts;
}

static uint64_t biased(int32_t cell)
{
    return (uint32_t)cell ^ 0x80000000u;
}

// Stable sorts from the least significant key to the most. Leaves junk in place of the ids.
static void order_sparse(rtk_space *space, const arrays *a, const rtk_entity *ids)
{
    const uint32_t count = space->count, dimensions = space->def.dimensions;
    uint64_t *keys = a->entities;
    space->placed = count;
    for (uint32_t i = 0; i < count; i++) {
        bool lost = false;
        for (uint32_t axis = 0; axis < dimensions; axis++) {
            lost |= a->cells[axis][i] == RTK_NO_CELL;
        }
        for (uint32_t axis = 0; lost && axis < dimensions; axis++) {
            a->cells[axis][i] = RTK_NO_CELL;
        }
        space->placed -= lost;
        keys[i] = ids[i];
        a->origins[i] = i;
    }
    rtk_sort(keys, a->origins, count, a->spare, a->slots);
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        // Counting from the lowest cell leaves the high digits constant, so the sort skips them.
        uint64_t low = biased(space->bounds[axis].low);
        for (uint32_t row = 0; row < count; row++) {
            keys[row] = biased(a->cells[axis][a->origins[row]]) - low;
        }
        rtk_sort(keys, a->origins, count, a->spare, a->slots);
    }
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        int32_t *cells = (int32_t *)a->table + (size_t)axis * count;
        gather(cells, a->cells[axis], a->origins, count);
        space->cells[axis] = cells;
    }
    space->starts = NULL;
}

static void locate(rtk_space *space, const arrays *a, const rtk_space_source *sources,
                   uint32_t source_count)
{
    const rtk_space_kernels *kernels = RTK_ISA_SELECT(space->isa, rtk_space_kernels);
    space->side = rtk_space_number(space->def.scalar, space->def.radius);
    space->inverse_side = 1 / space->side;
    space->straight = __builtin_inff();
    space->bounds[2] = (rtk_space_axis){0};
    for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
        double size = rtk_space_number(space->def.scalar, space->def.wrap[axis]);
        space->bounds[axis] = (rtk_space_axis){size, size, RTK_CELL_LIMIT, -RTK_CELL_LIMIT};
        // A shade under half the size, squared; or nothing, where that would underflow.
        double straight = size < 0x1p-60 ? -1 : size < 0x1p60 ? 0.24 * size * size : 0x1p117;
        if (size > 0 && straight < space->straight) {
            space->straight = (float)straight;
        }
        int32_t *cells = a->cells[axis];
        for (uint32_t i = 0; i < source_count; i++) {
            kernels->locate(space, axis, sources[i].axes[axis], sources[i].rows, cells);
            cells += sources[i].rows;
        }
    }
}

bool rtk_space_build(rtk_heap *heap, rtk_space *space, const rtk_space_source *sources,
                     uint32_t source_count)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < source_count; i++) {
        count += sources[i].rows;
    }
    if (!reserve(heap, space, count)) {
        return false;
    }
    const arrays a = lay_out(space);
    space->count = count;
    locate(space, &a, sources, source_count);

    const rtk_entity *ids = joined(sources, source_count, -1, count, a.spare);
    uint32_t cells = dense_cells(space);
    if (cells > 0) {
        order_dense(space, &a, ids, cells);
    } else {
        order_sparse(space, &a, ids);
        gather_ids(&a, joined(sources, source_count, -1, count, a.spare), count);
    }
    for (uint32_t row = 0; row < count; row++) {
        a.slots[row] = (uint32_t)a.entities[row];
    }
    memset(a.slots + count, 0, RTK_SPACE_PADDING * sizeof *a.slots);
    for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
        gather(a.axes[axis], joined(sources, source_count, (int)axis, count, a.spare), a.origins,
               count);
        memset(a.axes[axis] + count, 0, RTK_SPACE_PADDING * sizeof(uint32_t));
        space->axes[axis] = a.axes[axis];
    }
    space->origins = a.origins;
    space->entities = a.entities;
    space->slots = a.slots;
    return true;
}

void rtk_space_release(const rtk_heap *heap, rtk_space *space)
{
    rtk_release(heap, space->memory);
    *space = (rtk_space){.def = space->def, .isa = space->isa};
}

void rtk_space_bind(const rtk_space *space, rtk_binding *binding)
{
    binding->keys = space->entities;
    for (uint32_t axis = 0; axis < 3; axis++) {
        binding->wrap[axis] = axis < space->def.dimensions ? space->def.wrap[axis] : 0;
    }
    binding->fill = rtk_space_fill;
    binding->source = space;
}
