// A launch with seeded data for any plan over the test schema. Each block of memory has the least
// size that the executor contract allows, so that AddressSanitizer sees any step outside.
#ifndef RTK_TESTS_PLAN_STAGE_H
#define RTK_TESTS_PLAN_STAGE_H

#include "builder.h"
#include "plan/interp.h"

enum {
    OTHER_ROWS = 60, // of anything but the own table; a grid is 5 by 4 by 3
    SLOTS = 46,      // entities drawn at random have slots up to 47
    TABLES = 3,
    TOTAL_WORDS = 3 * 128, // per column
    MOST_USES = 16
};

typedef struct stage {
    const rtk_plan *plan;
    uint32_t rows;
    rtk_launch launch;
    rtk_part part;
    rtk_binding bindings[MOST_USES];
    void *columns[MOST_USES][TABLES * COLUMN_COUNT];
    uint32_t row_counts[MOST_USES];
    uint64_t *entities, keys[OTHER_ROWS], table_rows[TABLES][OTHER_ROWS];
    const uint64_t *table_entities[TABLES];
    rtk_location slots[SLOTS];
    uint32_t total_offsets[COLUMN_COUNT];
    uint64_t totals[COLUMN_COUNT * TOTAL_WORDS];
    uint32_t *listed;
    size_t most_queued;
} stage;

static inline void *junk(size_t size)
{
    void *memory = NULL;
    assert(posix_memalign(&memory, RTK_ALIGNMENT, size) == 0);
    return memset(memory, 0xA5, size);
}

static inline size_t row_size(uint32_t column)
{
    return columns[column].length * rtk_scalar_size(columns[column].scalar);
}

static inline void *draw_column(uint64_t *state, uint32_t column, uint32_t rows, size_t padding)
{
    size_t size = rtk_scalar_size(columns[column].scalar);
    char *items = junk((rows * row_size(column) + padding - 1) / padding * padding);
    for (size_t i = 0; i < (size_t)rows * columns[column].length; i++) {
        memcpy(items + i * size, &(uint64_t){draw_scalar(state, columns[column].scalar)}, size);
    }
    return items;
}

// Gives each caller and each query its own few rows, in batches of up to three.
static inline void fill_cursor(const rtk_binding *binding, rtk_cursor *cursor)
{
    (void)binding;
    if (!cursor->started) {
        cursor->state[0] = cursor->self + cursor->point[0] + 3 * (uint64_t)cursor->point[1] +
                           5 * (uint64_t)cursor->point[2] + 7 * (uint64_t)cursor->radius +
                           11 * (uint64_t)cursor->limit + cursor->mode;
        cursor->state[1] = draw(&cursor->state[0], 6);
    }
    for (; cursor->state[1] > 0 && cursor->count < 3; cursor->state[1]--) {
        cursor->rows[cursor->count++] = draw(&cursor->state[0], OTHER_ROWS);
    }
    cursor->finished = cursor->state[1] == 0;
}

static inline int grow_queue(rtk_part *part, size_t more)
{
    const stage *s = (const void *)((char *)part - offsetof(stage, part));
    if (part->queue_size + more > s->most_queued) {
        return 0;
    }
    part->queue_capacity = 2 * part->queue_size + more;
    part->queue = realloc(part->queue, part->queue_capacity * sizeof *part->queue);
    return part->queue != NULL;
}

static inline void bind_use(stage *s, uint32_t number, uint64_t *state)
{
    static const uint8_t has[TABLES] = {1, 0, 1};
    const rtk_use *use = &s->plan->uses[number];
    bool single = use->kind == RTK_USE_RESOURCE || use->kind == RTK_USE_INPUT;
    s->row_counts[number] = use->kind == RTK_USE_OWN ? s->rows : single ? 1 : OTHER_ROWS;
    for (uint32_t i = 0; i < schema.types[use->type].column_count; i++) {
        if ((use->touches[i] & (RTK_TOUCH_READ | RTK_TOUCH_WRITE)) == 0) {
            continue;
        }
        for (uint32_t table = 0; table < (use->kind == RTK_USE_LOOKUP ? TABLES : 1); table += 2) {
            s->columns[number][table * COLUMN_COUNT + i] =
                draw_column(state, i, s->row_counts[number], use->kind == RTK_USE_OWN ? 256 : 1);
        }
    }
    s->bindings[number] = (rtk_binding){.columns = s->columns[number],
                                        .column_count = COLUMN_COUNT,
                                        .has = has,
                                        .keys = s->keys,
                                        .shape = {5, 4, 3},
                                        .edges = draw(state, 8) == 0 ? 0 : 1 + draw(state, 2),
                                        .wrap = {0x40000000, 0, 0x40400000},
                                        .total_offsets = s->total_offsets,
                                        .fill = fill_cursor};
}

static inline void shuffle_rows(stage *s, uint64_t *state)
{
    s->part.rows = s->listed = junk(s->rows * sizeof *s->listed);
    for (uint32_t i = 0; i < s->rows; i++) {
        uint32_t other = draw(state, i + 1);
        s->listed[i] = s->listed[other];
        s->listed[other] = i;
    }
}

static inline stage *stage_create(const rtk_plan *plan, uint32_t rows, uint64_t state)
{
    stage *s = calloc(1, sizeof *s);
    assert(s != NULL && plan->use_count <= MOST_USES);
    s->plan = plan;
    s->rows = rows = plan->domain == RTK_DOMAIN_ONCE ? 1 : rows;
    s->most_queued = SIZE_MAX;
    bool may_list = plan->order == RTK_ORDER_RANDOM;
    for (uint32_t i = 0; i < plan->use_count; i++) {
        bind_use(s, i, &state);
        may_list |= plan->uses[i].kind == RTK_USE_SPACE && plan->order == RTK_ORDER_PARALLEL;
    }
    for (uint32_t i = 0; i < OTHER_ROWS; i++) {
        s->keys[i] = draw_scalar(&state, RTK_ENTITY);
    }
    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        uint32_t table = slot % 9 == 4 ? 1 : slot % 2 * 2, row = OTHER_ROWS - 1 - slot;
        s->slots[slot] = (rtk_location){slot == 7 ? RTK_NONE : table, row};
        s->table_rows[table][row] = (uint64_t)(slot == 8 ? 2 : 1) << 32 | slot;
        s->table_entities[table] = s->table_rows[table];
    }
    for (uint32_t i = 0; i < COLUMN_COUNT; i++) {
        s->total_offsets[i] = i * TOTAL_WORDS;
    }
    if (plan->domain == RTK_DOMAIN_ENTITIES) {
        s->entities = junk(rows * sizeof *s->entities);
        for (uint32_t i = 0; i < rows; i++) {
            s->entities[i] = (uint64_t)1 << 32 | (rows - i);
        }
    }
    s->launch = (rtk_launch){s->bindings,       s->entities, s->slots, SLOTS,
                             s->table_entities, {37, 3, 9},  5,        0x0123456789ABCDEF};
    s->part = (rtk_part){
        .end = rows, .totals = s->totals, .grow = grow_queue, .fault = {.row = RTK_NONE}};
    if (may_list && draw(&state, 4) != 0) {
        shuffle_rows(s, &state);
    }
    return s;
}

static inline void stage_destroy(stage *s)
{
    for (uint32_t use = 0; use < MOST_USES; use++) {
        for (uint32_t i = 0; i < TABLES * COLUMN_COUNT; i++) {
            free(s->columns[use][i]);
        }
    }
    free(s->entities);
    free(s->listed);
    free(s->part.queue);
    free(s);
}

// Returns the scratch's size.
static inline size_t interpret(rtk_heap *heap, stage *s, rtk_isa isa)
{
    rtk_interp *interp = rtk_interp_create(heap, s->plan, isa);
    assert(interp != NULL);
    size_t size = rtk_interp_scratch_size(interp);
    uint64_t allocations = heap->allocations;
    s->part.scratch = junk(size);
    rtk_interp_run(interp, &s->launch, &s->part);
    assert(heap->allocations == allocations);
    free(s->part.scratch);
    rtk_interp_destroy(heap, interp);
    return size;
}

#endif
