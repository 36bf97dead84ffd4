#include "core/space.h"

#include <string.h>

#include "core/sort.h"
#include "core/space_box.h"
#include "core/space_kernels.h"
#include "core/space_metric.h"

#define ROWS_PER_TASK 8192
#define MOST_TASKS 32

// The arrays of a space, all in one block whose size depends on the number of rows alone.
typedef struct arrays {
    rtk_entity *entities;
    uint32_t *origins, *slots;
    uint32_t *axes[3];
    int32_t *cells[3]; // in the sources' order
    int32_t *sorted_cells[3];
    uint64_t *spare;
    uint32_t *starts;
} arrays;

// What the tasks of a build share. Each writes a range of its own.
typedef struct build {
    rtk_space *space;
    arrays a;
    const rtk_space_source *sources;
    uint32_t source_count;
    uint32_t tasks;
    uint32_t buckets; // the table's cells. One more holds the rows whose position is not finite.
    const rtk_entity *ids;
    const void *axes[3];
    rtk_space_axis bounds[MOST_TASKS][3];
} build;

static void *take(char **memory, size_t count, size_t item_size)
{
    void *start = *memory;
    *memory += count * item_size;
    return start;
}

static size_t row_size(uint32_t dimensions)
{
    return 2 * sizeof(uint64_t) + (2 + 3 * dimensions + RTK_CELLS_PER_ROW) * sizeof(uint32_t);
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
        a.sorted_cells[axis] = take(&memory, space->capacity, sizeof(int32_t));
    }
    a.starts = take(&memory, 0, sizeof *a.starts);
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
        rtk_allocate(heap, capacity + (RTK_EXTRA_CELLS + 2) * sizeof(uint32_t) / size + 1, size);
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

// Where a task's share of `count` items begins, and so where that of the task before it ends.
static uint32_t share(const build *b, uint32_t count, uint32_t task)
{
    return (uint32_t)((uint64_t)count * task / b->tasks);
}

static void locate_rows(void *user, uint32_t task, uint32_t thread)
{
    (void)thread;
    build *b = user;
    const rtk_space *space = b->space;
    const rtk_space_kernels *kernels = RTK_ISA_SELECT(space->isa, rtk_space_kernels);
    const uint32_t begin = share(b, space->count, task), end = share(b, space->count, task + 1);
    for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
        b->bounds[task][axis] = space->bounds[axis];
        for (uint32_t i = 0, first = 0; i < b->source_count; first += b->sources[i++].rows) {
            uint32_t from = rtk_max_u32(begin, first);
            uint32_t to = rtk_min_u32(end, first + b->sources[i].rows);
            if (from < to) {
                kernels->locate(space, axis,
                                (const uint32_t *)b->sources[i].axes[axis] + (from - first),
                                to - from, b->a.cells[axis] + from, &b->bounds[task][axis]);
            }
        }
    }
}

static void locate(rtk_pool *pool, build *b)
{
    rtk_space *space = b->space;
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
    }
    rtk_pool_run(pool, b->tasks, locate_rows, b);
    for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
        rtk_space_axis *all = &space->bounds[axis];
        for (uint32_t task = 0; task < b->tasks; task++) {
            const rtk_space_axis *some = &b->bounds[task][axis];
            all->extent = rtk_max_f64(all->extent, some->extent);
            all->low = rtk_min_i32(all->low, some->low);
            all->high = rtk_max_i32(all->high, some->high);
        }
    }
}

// Leaves each row's bucket in `slots`.
static void place_rows(void *user, uint32_t task, uint32_t thread)
{
    (void)thread;
    const build *b = user;
    const rtk_space *space = b->space;
    const uint32_t begin = share(b, space->count, task), end = share(b, space->count, task + 1);
    RTK_ISA_SELECT(space->isa, rtk_space_kernels)
        ->place(space, b->a.cells, begin, end, b->buckets, b->a.slots);
}

// A stable counting sort. Returns whether the sources' ids ascend, and so those of every bucket.
static bool sort_by_bucket(const build *b)
{
    const uint32_t count = b->space->count, buckets = b->buckets, *places = b->a.slots;
    uint32_t *starts = b->a.starts, *origins = b->a.origins;
    memset(starts, 0, (buckets + 2) * sizeof *starts);
    for (uint32_t i = 0; i < count; i++) {
        starts[places[i]]++;
    }
    for (uint32_t bucket = 0, total = 0; bucket < buckets + 2; bucket++) {
        starts[bucket] = total += starts[bucket];
    }
    bool ascending = true;
    for (uint32_t i = count; i-- > 0;) {
        origins[--starts[places[i]]] = i;
        ascending &= b->ids[i] >= b->ids[i - (i > 0)];
    }
    return ascending;
}

// Sorts a bucket's origins by keys that are in `entities`.
static void sort_bucket(const arrays *a, uint32_t start, uint32_t size)
{
    rtk_sort(a->entities + start, a->origins + start, size, a->spare + start, a->slots + start);
}

static void gather_ids(void *user, uint32_t task, uint32_t thread)
{
    (void)thread;
    const build *b = user;
    const uint32_t begin = share(b, b->space->count, task);
    rtk_gather(b->a.entities + begin, b->ids, b->a.origins + begin, sizeof *b->ids,
               share(b, b->space->count, task + 1) - begin);
}

static void sort_by_id(void *user, uint32_t task, uint32_t thread)
{
    (void)thread;
    const build *b = user;
    const uint32_t *starts = b->a.starts, end = share(b, b->buckets + 1, task + 1);
    for (uint32_t bucket = share(b, b->buckets + 1, task); bucket < end; bucket++) {
        if (starts[bucket + 1] - starts[bucket] > 1) {
            sort_bucket(&b->a, starts[bucket], starts[bucket + 1] - starts[bucket]);
        }
    }
}

// Stable sorts from the least significant axis to the most. Leaves junk in place of the ids.
static void sort_by_cell(const build *b, uint32_t bucket)
{
    const arrays *a = &b->a;
    const uint32_t start = a->starts[bucket], end = a->starts[bucket + 1];
    for (uint32_t axis = 0; end - start > 1 && axis < b->space->def.dimensions; axis++) {
        // Counting from the lowest cell leaves the high digits constant, so the sort skips them.
        const int64_t low = b->space->bounds[axis].low;
        for (uint32_t row = start; row < end; row++) {
            a->entities[row] = (uint64_t)(a->cells[axis][a->origins[row]] - low);
        }
        sort_bucket(a, start, end - start);
    }
}

// The buckets that hold many cells are the first and the last of each line of the table.
static void sort_strays(const build *b)
{
    const uint32_t width = rtk_box_width(&b->space->box, 0);
    for (uint32_t line = 0; line < b->buckets; line += width) {
        sort_by_cell(b, line);
        if (width > 1) {
            sort_by_cell(b, line + width - 1);
        }
    }
    for (uint32_t axis = 0; axis < b->space->def.dimensions; axis++) {
        rtk_gather(b->a.sorted_cells[axis], b->a.cells[axis], b->a.origins, sizeof(int32_t),
                   b->space->count);
    }
}

static void gather_rows(void *user, uint32_t task, uint32_t thread)
{
    const build *b = user;
    const arrays *a = &b->a;
    const uint32_t begin = share(b, b->space->count, task);
    const uint32_t end = share(b, b->space->count, task + 1);
    if (b->ids != NULL) {
        gather_ids(user, task, thread);
    }
    for (size_t row = begin; row < end; row++) {
        a->slots[row] = (uint32_t)a->entities[row];
    }
    for (uint32_t axis = 0; axis < b->space->def.dimensions; axis++) {
        rtk_gather(a->axes[axis] + begin, b->axes[axis], a->origins + begin, sizeof(uint32_t),
                   end - begin);
    }
}

// Sets `origins`; and `entities` too, if it leaves `ids` null.
static void order(rtk_pool *pool, build *b)
{
    rtk_space *space = b->space;
    b->buckets = rtk_space_choose_box(space, b->a.cells);
    rtk_pool_run(pool, b->tasks, place_rows, b);
    b->ids = joined(b->sources, b->source_count, -1, space->count, b->a.spare);
    if (!sort_by_bucket(b)) {
        rtk_pool_run(pool, b->tasks, gather_ids, b);
        rtk_pool_run(pool, b->tasks, sort_by_id, b);
        b->ids = NULL;
    }
    if (space->box.has_strays) {
        sort_strays(b);
        b->ids = joined(b->sources, b->source_count, -1, space->count, b->a.spare);
    }
}

bool rtk_space_build(rtk_heap *heap, rtk_pool *pool, rtk_space *space,
                     const rtk_space_source *sources, uint32_t source_count)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < source_count; i++) {
        count += sources[i].rows;
    }
    if (!reserve(heap, space, count)) {
        return false;
    }
    space->count = count;
    const arrays a = lay_out(space);
    build b = {.space = space,
               .a = a,
               .sources = sources,
               .source_count = source_count,
               .tasks = rtk_min_u32(rtk_max_u32(count / ROWS_PER_TASK, 1), MOST_TASKS)};
    locate(pool, &b);
    order(pool, &b);
    for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
        b.axes[axis] = joined(sources, source_count, (int)axis, count, a.cells[axis]);
        memset(a.axes[axis] + count, 0, RTK_SPACE_PADDING * sizeof(uint32_t));
        space->axes[axis] = a.axes[axis];
        space->cells[axis] = a.sorted_cells[axis];
    }
    rtk_pool_run(pool, b.tasks, gather_rows, &b);
    memset(a.slots + count, 0, RTK_SPACE_PADDING * sizeof *a.slots);
    space->placed = a.starts[b.buckets];
    space->starts = a.starts;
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
