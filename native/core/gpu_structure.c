// Spawning, despawning, adding and removing, while the components stay on a device.
//
// Which id a spawn gets, and which row fills a gap, follow from every command before it. So the
// host plays the commands on the ids alone, as it would on the processor, and notes where each
// entity that they touch began. The device then moves all those rows at once, each straight to its
// final place.
#include <string.h>

#include "core/effects.h"
#include "core/entities.h"
#include "core/gpu.h"
#include "core/gpu/routines.h"

typedef struct touch {
    rtk_entity entity;
    rtk_location origin; ///< its table is RTK_NONE if the entity is new
    uint32_t last_change;
} touch;

// A component whose values are now those from `word` on in the records.
typedef struct change {
    uint64_t word;
    rtk_type type;
    uint32_t previous;
} change;

typedef struct planner {
    rtk_engine *engine;
    rtk_gpu *gpu;
    touch *touches;
    uint32_t *touch_by_slot; ///< to be believed only where the touch agrees
    change *changes;
    uint32_t touch_count, change_count;
    rtk_move *moves;
    size_t move_count;
    uint64_t staged_words;
    uint32_t *first_columns; ///< by table
} planner;

static bool reserve(planner *p, const uint64_t *entries, uint32_t count, uint32_t entry_words)
{
    rtk_gpu *gpu = p->gpu;
    rtk_heap *heap = &p->engine->heap;
    size_t changes = 0, slots = (size_t)p->engine->world.slot_count + count;
    for (size_t i = 0; i < count; i++) {
        uint32_t instruction = (uint32_t)entries[i * entry_words + 1];
        changes += p->engine->running->plan->instructions[instruction].immediate_count;
    }
    if (slots > RTK_MAX_ROWS || changes >= RTK_NONE ||
        !rtk_buffer_reserve(heap, &gpu->touches, 2 * (size_t)count, sizeof(touch)) ||
        !rtk_buffer_reserve(heap, &gpu->changes, changes, sizeof(change)) ||
        !rtk_buffer_reserve(heap, &gpu->touch_by_slot, slots, sizeof(uint32_t))) {
        return false;
    }
    p->touches = gpu->touches.data;
    p->changes = gpu->changes.data;
    p->touch_by_slot = gpu->touch_by_slot.data;
    while (gpu->covered_slots < slots) {
        p->touch_by_slot[gpu->covered_slots++] = RTK_NONE;
    }
    return true;
}

static touch *note(planner *p, const rtk_table *table, uint32_t row, bool is_new)
{
    rtk_entity entity = rtk_table_keys(table, 0)[row];
    uint32_t *number = &p->touch_by_slot[(uint32_t)entity];
    if (*number >= p->touch_count || p->touches[*number].entity != entity) {
        *number = p->touch_count++;
        p->touches[*number] = (touch){entity, {is_new ? RTK_NONE : table->number, row}, RTK_NONE};
    }
    return &p->touches[*number];
}

static void note_values(planner *p, touch *noted, const rtk_instruction *at, uint64_t word)
{
    for (uint32_t i = 0; i < at->immediate_count; i++) {
        rtk_type type = p->engine->running->plan->uses[at->immediates[i]].type;
        p->changes[p->change_count] = (change){word, type, noted->last_change};
        noted->last_change = p->change_count++;
        const rtk_type_info *info = &p->engine->schema.types[type];
        for (uint32_t column = 0; column < info->column_count; column++) {
            word += info->columns[column].length;
        }
    }
}

static rtk_status play(planner *p, const uint64_t *entry)
{
    rtk_engine *engine = p->engine;
    const rtk_plan *plan = engine->running->plan;
    const rtk_instruction *at = &plan->instructions[(uint32_t)entry[1]];
    uint64_t operands = entry[0] * ((rtk_gpu_kernel *)engine->running->kernel)->record_words + 1;
    if (at->opcode == RTK_CODE_DESPAWN || at->opcode == RTK_CODE_ADD ||
        at->opcode == RTK_CODE_REMOVE) {
        uint32_t row;
        const rtk_table *table = rtk_locate(engine, entry[3], &row);
        if (table == NULL) {
            return RTK_OK;
        }
        note(p, table, table->rows - 1, false);
        touch *noted = note(p, table, row, false);
        if (at->opcode == RTK_CODE_ADD) {
            note_values(p, noted, at, operands + 1);
        }
    }
    RTK_TRY(rtk_effect_apply(engine, entry + 1));
    if (at->opcode == RTK_CODE_SPAWN && !engine->failed) {
        rtk_type_set types = {0};
        for (uint32_t i = 0; i < at->immediate_count; i++) {
            rtk_set_put(&types, plan->uses[at->immediates[i]].type, true);
        }
        const rtk_table *table = rtk_table_for(engine, &types);
        note_values(p, note(p, table, table->rows - 1, true), at, operands);
    }
    return RTK_OK;
}

// The first pass, in which `moves` is null, only counts.
static void add_move(planner *p, rtk_move move)
{
    if (p->moves != NULL) {
        p->moves[p->move_count] = move;
    }
    p->move_count++;
}

static void add_lift(planner *p, const touch *noted, uint32_t from_column, rtk_move move)
{
    const rtk_table *from = rtk_table_numbered(p->engine, noted->origin.table);
    move.from = p->staged_words << 32 | noted->origin.row;
    move.from_column = p->first_columns[from->number] + from_column;
    add_move(p, move);
    for (uint32_t i = 0; i < move.count; i++) {
        p->staged_words += from->columns[from_column + i].length;
    }
}

static void plan_moves(planner *p, const touch *noted)
{
    uint32_t row;
    const rtk_table *table = rtk_locate(p->engine, noted->entity, &row);
    if (table == NULL) {
        return;
    }
    const uint32_t first = p->first_columns[table->number];
    if (noted->origin.table == table->number && noted->last_change == RTK_NONE) {
        if (noted->origin.row != row) {
            add_lift(p, noted, 0, (rtk_move){0, 0, first, row, table->column_count});
        }
        return;
    }
    add_move(p, (rtk_move){noted->entity, RTK_FROM_ID, first, row, 1});
    for (rtk_type type = 0; type < p->engine->schema.count; type++) {
        uint32_t count = p->engine->schema.types[type].column_count;
        if (count == 0 || !rtk_set_has(&table->types, type)) {
            continue;
        }
        rtk_move move = {0, RTK_FROM_RECORD, first + table->first_column[type], row, count};
        uint32_t at = noted->last_change;
        while (at != RTK_NONE && p->changes[at].type != type) {
            at = p->changes[at].previous;
        }
        if (at != RTK_NONE) {
            move.from = p->changes[at].word;
            add_move(p, move);
        } else {
            add_lift(p, noted,
                     rtk_table_numbered(p->engine, noted->origin.table)->first_column[type], move);
        }
    }
}

static void plan_all_moves(planner *p)
{
    p->move_count = p->staged_words = 0;
    for (uint32_t i = 0; i < p->touch_count; i++) {
        plan_moves(p, &p->touches[i]);
    }
}

static rtk_status move_rows(planner *p)
{
    rtk_engine *engine = p->engine;
    rtk_gpu *gpu = p->gpu;
    const uint32_t tables = engine->world.table_count;
    p->first_columns = rtk_scratch_reserve(engine, RTK_SCRATCH_ORDER, tables, sizeof(uint32_t));
    if (p->first_columns == NULL) {
        return rtk_no_memory(engine, "its commands");
    }
    uint32_t column_count = 0;
    for (uint32_t i = 0; i < tables; i++) {
        p->first_columns[i] = column_count;
        column_count += rtk_table_numbered(engine, i)->column_count;
    }
    plan_all_moves(p);
    if (p->move_count == 0) {
        return RTK_OK;
    }
    size_t columns_size = column_count * sizeof(rtk_gpu_column);
    size_t size = columns_size + p->move_count * sizeof(rtk_move);
    if (p->move_count > RTK_MAX_ROWS || p->staged_words > RTK_MAX_ROWS ||
        !rtk_buffer_reserve(&engine->heap, &gpu->planned, size, 1)) {
        return rtk_no_memory(engine, "its commands");
    }
    RTK_TRY(rtk_array_reserve(engine, &gpu->moves, size, 1));
    RTK_TRY(rtk_array_reserve(engine, &gpu->staged, p->staged_words, sizeof(uint64_t)));
    rtk_gpu_column *described = gpu->planned.data;
    for (uint32_t i = 0; i < tables; i++) {
        const rtk_table *table = rtk_table_numbered(engine, i);
        for (const rtk_column *c = table->columns; c < table->columns + table->column_count; c++) {
            *described++ = (rtk_gpu_column){rtk_address(c->device),
                                            (uint32_t)rtk_scalar_size(c->scalar), c->length};
        }
    }
    p->moves = (rtk_move *)described;
    plan_all_moves(p);

    rtk_compute_upload(engine, gpu->moves.data, gpu->planned.data, size);
    const rtk_move_buffers b = {NULL,
                                (rtk_move *)((rtk_gpu_column *)gpu->moves.data + column_count),
                                gpu->moves.data, gpu->records.data, gpu->staged.data};
    if (p->staged_words > 0) {
        rtk_gpu_lift_rows(engine, (uint32_t)p->move_count, &b, NULL);
    }
    rtk_gpu_put_rows(engine, (uint32_t)p->move_count, &b, NULL);
    return RTK_OK;
}

// The device has the components of each table that a touched entity left or is in, and the moves
// bring its ids up to date.
static void hand_over(planner *p)
{
    rtk_engine *engine = p->engine;
    for (const touch *noted = p->touches; noted < p->touches + p->touch_count; noted++) {
        uint32_t row;
        rtk_table *table = rtk_locate(engine, noted->entity, &row);
        if (table != NULL) {
            table->incoming = 1;
        }
        if (noted->origin.table != RTK_NONE) {
            rtk_table_numbered(engine, noted->origin.table)->incoming = 1;
        }
    }
    for (uint32_t i = 0; i < engine->world.table_count; i++) {
        rtk_table *table = rtk_table_numbered(engine, i);
        if (table->incoming) {
            rtk_table_hand_over(table);
        }
        table->incoming = 0;
    }
}

rtk_status rtk_gpu_restructure(rtk_engine *engine, const uint64_t *entries, uint32_t count,
                               uint32_t entry_words)
{
    planner p = {.engine = engine, .gpu = rtk_gpu_of(engine)};
    if (!reserve(&p, entries, count, entry_words)) {
        return rtk_no_memory(engine, "its commands");
    }
    for (uint32_t i = 0; i < engine->world.table_count; i++) {
        rtk_table *table = rtk_table_numbered(engine, i);
        for (uint32_t column = 0; column < table->column_count; column++) {
            rtk_column_place(table, &table->columns[column], engine->device, false);
        }
    }
    rtk_status status = RTK_OK;
    engine->device->keys_only = true;
    for (size_t i = 0; i < count && status == RTK_OK; i++) {
        status = play(&p, entries + i * entry_words);
    }
    engine->device->keys_only = false;
    rtk_status moved = move_rows(&p);
    hand_over(&p);
    if (moved != RTK_OK) {
        // The ids have moved, and their components have not.
        for (uint32_t i = 0; i < engine->world.table_count; i++) {
            rtk_table_numbered(engine, i)->columns[0].on_device = false;
        }
    }
    return status != RTK_OK ? status : moved;
}
