// Copies of the state in memory. Within one engine, a column that is unchanged is never copied.
#include <stdio.h>
#include <string.h>

#include "core/entities.h"
#include "core/restore.h"
#include "record/replace.h"

// Types are saved by their rank in order of name, which equal programs agree on.
typedef struct saved_table {
    rtk_type_set ranks;
    enum {
        FREE_LIST,
        COMPONENTS,
        STORE
    } role;
    uint32_t rows;
} saved_table;

typedef struct saved_column {
    rtk_buffer values;
    const rtk_column *source; // only ever compared
    uint64_t version;
} saved_column;

struct rtk_snapshot {
    rtk_heap heap;
    rtk_memory *engine;
    rtk_memory *program;
    uint64_t digest;
    uint64_t tick, seed;
    bool stopped;
    uint32_t slot_count;
    rtk_buffer slots; // they hold table numbers, so they serve only the same engine
    rtk_buffer tables, columns;
    uint32_t table_count;
    size_t column_count;
    size_t owned_columns; // those beyond column_count keep their memory for reuse
};

static uint64_t version_of_values(const rtk_column *column)
{
    return column->version == column->restored_version ? column->original_version : column->version;
}

static bool holds(const saved_column *saved, const rtk_column *column)
{
    return saved->source == column && saved->version == version_of_values(column);
}

static saved_table describe(const rtk_engine *engine, const rtk_table *table)
{
    saved_table saved = {.role = table == engine->world.free_list ? FREE_LIST : COMPONENTS,
                         .rows = table->rows};
    for (uint32_t rank = 0; rank < engine->schema.count; rank++) {
        rtk_type type = engine->schema.by_name[rank];
        rtk_set_put(&saved.ranks, rank, rtk_set_has(&table->types, type));
        saved.role = table == engine->world.stores[type].table ? STORE : saved.role;
    }
    return saved;
}

// Returns null when memory runs out.
static rtk_table *find(rtk_engine *engine, const saved_table *saved)
{
    rtk_type_set types = {0};
    for (uint32_t rank = 0; rank < engine->schema.count; rank++) {
        rtk_type type = engine->schema.by_name[rank];
        rtk_set_put(&types, type, rtk_set_has(&saved->ranks, rank));
        if (saved->role == STORE && rtk_set_has(&types, type)) {
            return engine->world.stores[type].table;
        }
    }
    return saved->role == FREE_LIST ? engine->world.free_list : rtk_table_for(engine, &types);
}

static bool make_room(rtk_snapshot *snapshot, rtk_engine *engine)
{
    rtk_heap *heap = &engine->heap;
    size_t table_count = 0, at_column = 0;
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL; table_count++) {
        if (!rtk_buffer_reserve(heap, &snapshot->columns, at_column + table->column_count,
                                sizeof(saved_column))) {
            return false;
        }
        saved_column *columns = snapshot->columns.data;
        for (uint32_t i = 0; i < table->column_count; i++, at_column++) {
            if (at_column == snapshot->owned_columns) {
                columns[snapshot->owned_columns++] = (saved_column){0};
            }
            if (!rtk_buffer_reserve(heap, &columns[at_column].values, table->rows,
                                    table->columns[i].row_size)) {
                return false;
            }
        }
    }
    return rtk_buffer_reserve(heap, &snapshot->tables, table_count, sizeof(saved_table)) &&
           rtk_buffer_reserve(heap, &snapshot->slots, engine->world.slot_count,
                              sizeof(rtk_location));
}

static void save(rtk_snapshot *snapshot, const rtk_engine *engine)
{
    const rtk_world *world = &engine->world;
    saved_column *columns = snapshot->columns.data;
    size_t count = 0;
    bool moved = snapshot->slot_count != world->slot_count;
    snapshot->table_count = 0;
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        saved_table described = describe(engine, table);
        ((saved_table *)snapshot->tables.data)[snapshot->table_count++] = described;
        for (uint32_t i = 0; i < table->column_count; i++, count++) {
            rtk_column *column = &table->columns[i];
            if (count >= snapshot->column_count || !holds(&columns[count], column)) {
                memcpy(columns[count].values.data, rtk_column_read(table, column),
                       table->rows * column->row_size);
                columns[count].source = column;
                columns[count].version = version_of_values(column);
                moved = moved || (i == 0 && described.role != STORE);
            }
        }
    }
    if (moved && world->slot_count > 0) {
        memcpy(snapshot->slots.data, world->slots.data, world->slot_count * sizeof(rtk_location));
    }
    snapshot->column_count = count;
    snapshot->digest = engine->digest;
    snapshot->tick = world->tick;
    snapshot->seed = world->seed;
    snapshot->stopped = world->stopped;
    snapshot->slot_count = world->slot_count;
}

// Observers of every kind may take one, but a half-run tick is not a state.
static rtk_status admit(rtk_engine *engine)
{
    bool whole = engine != NULL && engine->phase != RTK_PHASE_SYSTEM && !engine->failed;
    return rtk_admit(engine, whole ? RTK_READS : RTK_CHANGES, "take a snapshot");
}

rtk_status rtk_snapshot_update(rtk_snapshot *snapshot, rtk_engine *engine)
{
    RTK_TRY(admit(engine));
    if (snapshot == NULL || snapshot->engine != engine->identity) {
        return rtk_refuse(engine, "the snapshot is null or another engine's; create a new one");
    }
    if (!make_room(snapshot, engine)) {
        return rtk_no_memory(engine, "a snapshot");
    }
    RTK_TRY(rtk_program_seal(engine));
    rtk_memory *program = rtk_program_keep(engine);
    if (program == NULL) {
        return rtk_no_memory(engine, "a snapshot");
    }
    if (program != snapshot->program) {
        rtk_memory_release(snapshot->program);
        rtk_memory_retain(snapshot->program = program);
    }
    save(snapshot, engine);
    return RTK_OK;
}

rtk_status rtk_snapshot_create(rtk_engine *engine, rtk_snapshot **out)
{
    RTK_TRY(admit(engine));
    if (out == NULL) {
        return rtk_refuse(engine, "there is no place for the snapshot; pass one");
    }
    rtk_snapshot *snapshot = rtk_allocate(&engine->heap, 1, sizeof *snapshot);
    if (snapshot == NULL) {
        return rtk_no_memory(engine, "a snapshot");
    }
    *snapshot = (rtk_snapshot){.heap = engine->heap, .engine = engine->identity};
    rtk_memory_retain(engine->identity);
    rtk_status status = rtk_snapshot_update(snapshot, engine);
    if (status == RTK_OK) {
        *out = snapshot;
    } else {
        rtk_snapshot_destroy(snapshot);
    }
    return status;
}

void rtk_snapshot_destroy(rtk_snapshot *snapshot)
{
    if (snapshot == NULL) {
        return;
    }
    rtk_heap heap = snapshot->heap;
    for (size_t i = 0; i < snapshot->owned_columns; i++) {
        rtk_buffer_release(&heap, &((saved_column *)snapshot->columns.data)[i].values);
    }
    rtk_buffer_release(&heap, &snapshot->columns);
    rtk_buffer_release(&heap, &snapshot->tables);
    rtk_buffer_release(&heap, &snapshot->slots);
    rtk_memory_release(snapshot->engine);
    rtk_memory_release(snapshot->program);
    rtk_release(&heap, snapshot);
}

static rtk_status prepare(const rtk_snapshot *snapshot, rtk_engine *engine)
{
    uint64_t digest;
    RTK_TRY(rtk_program_digest(engine, &digest));
    if (digest != snapshot->digest && snapshot->engine != engine->identity) {
        return rtk_refuse(engine,
                          "the snapshot is of program %016" PRIx64 ", and this engine's is "
                          "%016" PRIx64 "; give it the same types, systems, grids, spaces, tick "
                          "rate, math and entity budget",
                          snapshot->digest, digest);
    }
    bool reserved = rtk_buffer_reserve(&engine->heap, &engine->world.slots, snapshot->slot_count,
                                       sizeof(rtk_location));
    const saved_table *tables = snapshot->tables.data;
    for (uint32_t i = 0; i < snapshot->table_count && reserved; i++) {
        rtk_table *table = find(engine, &tables[i]);
        reserved = table != NULL && rtk_table_reserve(table, tables[i].rows);
    }
    return reserved ? rtk_program_seal(engine) : rtk_no_memory(engine, "the snapshot's state");
}

// Returns whether the first column changed.
static bool restore_table(rtk_table *table, uint32_t rows, const saved_column *saved, bool own)
{
    if (table->rows != rows) {
        rtk_table_truncate(table, 0);
        rtk_table_append(table, rows);
    }
    bool first_changed = table->column_count > 0 && !(own && holds(saved, table->columns));
    for (uint32_t i = 0; i < table->column_count; i++) {
        rtk_column *column = &table->columns[i];
        if (own && holds(&saved[i], column)) {
            continue;
        }
        column->on_host = true; // all of it is replaced, so there is nothing to download
        memcpy(rtk_column_write(table, column, 0, rows), saved[i].values.data,
               rows * column->row_size);
        if (own) {
            column->restored_version = column->version;
            column->original_version = saved[i].version;
        }
    }
    return first_changed;
}

// Returns whether any entity may have moved.
static bool restore_tables(const rtk_snapshot *snapshot, rtk_engine *engine)
{
    const saved_table *tables = snapshot->tables.data;
    const saved_column *columns = snapshot->columns.data;
    bool moved = snapshot->slot_count != engine->world.slot_count;
    rtk_table *table;
    for (uint32_t i = 0; i < snapshot->table_count; i++, columns += table->column_count) {
        table = find(engine, &tables[i]);
        table->incoming = tables[i].rows;
        bool changed =
            restore_table(table, tables[i].rows, columns, snapshot->engine == engine->identity);
        moved = moved || (changed && tables[i].role != STORE);
    }
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        rtk_table_truncate(table, table->incoming);
        table->incoming = 0;
    }
    return moved;
}

rtk_status rtk_snapshot_restore(const rtk_snapshot *snapshot, rtk_engine *engine)
{
    RTK_TRY(rtk_admit(engine, RTK_RECOVERS, "restore a snapshot"));
    if (snapshot == NULL) {
        return rtk_refuse(engine, "the snapshot is null; pass one from rtk_snapshot_create()");
    }
    RTK_TRY(rtk_restore_admit(engine, snapshot->tick));
    RTK_TRY(prepare(snapshot, engine));
    if (snapshot->engine == engine->identity) {
        RTK_TRY(rtk_program_reinstate(engine, snapshot->program));
    }

    bool moved = restore_tables(snapshot, engine);
    rtk_world *world = &engine->world;
    world->tick = snapshot->tick;
    world->seed = snapshot->seed;
    world->stopped = snapshot->stopped;
    world->slot_count = snapshot->slot_count;
    if (snapshot->engine != engine->identity) {
        rtk_entities_relocate(engine);
    } else if (moved && world->slot_count > 0) {
        memcpy(world->slots.data, snapshot->slots.data, world->slot_count * sizeof(rtk_location));
    }
    rtk_restore_finish(engine);
    return RTK_OK;
}

rtk_status rtk_snapshot_encode(const rtk_snapshot *snapshot, void *buffer, size_t capacity,
                               size_t *size, char *message, size_t message_size)
{
    message_size = message == NULL ? 0 : message_size;
    if (snapshot == NULL) {
        snprintf(message, message_size,
                 "the snapshot is null; pass one from rtk_snapshot_create()");
        return RTK_ERR_INVALID_ARGUMENT;
    }
    rtk_engine *engine = NULL;
    rtk_status status = rtk_program_open(snapshot->program, snapshot->heap.allocator, &engine,
                                         message, message_size);
    if (status == RTK_OK) {
        status = rtk_snapshot_restore(snapshot, engine);
        if (status == RTK_OK) {
            status = rtk_checkpoint_encode(engine, NULL, buffer, capacity, size);
        }
        if (status != RTK_OK) {
            snprintf(message, message_size, "%s", engine->message);
        }
    }
    rtk_engine_destroy(engine);
    return status;
}
