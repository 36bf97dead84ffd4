// Copies of the state in memory.
#include <string.h>

#include "core/entities.h"
#include "core/history.h"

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

// The tables' columns follow `tables`, in order.
struct rtk_snapshot {
    rtk_heap heap;
    uint64_t digest;
    uint64_t tick, seed;
    bool stopped;
    uint32_t slot_count;
    uint32_t table_count;
    saved_table tables[];
};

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

rtk_status rtk_snapshot_create(rtk_engine *engine, rtk_snapshot **out)
{
    // Observers of every kind may take one, but a half-run tick is not a state.
    bool whole = engine != NULL && engine->phase != RTK_PHASE_SYSTEM && !engine->failed;
    RTK_TRY(rtk_admit(engine, whole ? RTK_READS : RTK_CHANGES, "take a snapshot"));
    if (out == NULL) {
        return rtk_refuse(engine, "there is no place for the snapshot; pass one");
    }
    size_t size = sizeof(rtk_snapshot);
    uint32_t table_count = 0;
    rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL; table_count++) {
        size += sizeof(saved_table);
        for (uint32_t i = 0; i < table->column_count; i++) {
            size += table->rows * table->columns[i].row_size;
        }
    }
    rtk_snapshot *snapshot = rtk_allocate(&engine->heap, size, 1);
    rtk_status status =
        snapshot == NULL ? rtk_no_memory(engine, "a snapshot") : rtk_program_seal(engine);
    if (status != RTK_OK) {
        rtk_release(&engine->heap, snapshot);
        return status;
    }
    const rtk_world *world = &engine->world;
    *snapshot = (rtk_snapshot){.heap = engine->heap,
                               .digest = engine->digest,
                               .tick = world->tick,
                               .seed = world->seed,
                               .stopped = world->stopped,
                               .slot_count = world->slot_count};
    char *bytes = (char *)&snapshot->tables[table_count];
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        snapshot->tables[snapshot->table_count++] = describe(engine, table);
        for (uint32_t i = 0; i < table->column_count; i++) {
            size_t column_size = table->rows * table->columns[i].row_size;
            memcpy(bytes, rtk_column_read(table, &table->columns[i]), column_size);
            bytes += column_size;
        }
    }
    *out = snapshot;
    return RTK_OK;
}

void rtk_snapshot_destroy(rtk_snapshot *snapshot)
{
    if (snapshot != NULL) {
        rtk_heap heap = snapshot->heap;
        rtk_release(&heap, snapshot);
    }
}

static rtk_status prepare(const rtk_snapshot *snapshot, rtk_engine *engine)
{
    uint64_t digest;
    RTK_TRY(rtk_program_digest(engine, &digest));
    if (digest != snapshot->digest) {
        return rtk_refuse(engine,
                          "the snapshot is of program %016" PRIx64 ", and this engine's is "
                          "%016" PRIx64 "; give it the same types, systems, grids, spaces, tick "
                          "rate, math and entity budget",
                          snapshot->digest, digest);
    }
    bool reserved = rtk_buffer_reserve(&engine->heap, &engine->world.slots, snapshot->slot_count,
                                       sizeof(rtk_location));
    for (uint32_t i = 0; i < snapshot->table_count && reserved; i++) {
        rtk_table *table = find(engine, &snapshot->tables[i]);
        reserved = table != NULL && rtk_table_reserve(table, snapshot->tables[i].rows);
    }
    return reserved ? rtk_program_seal(engine) : rtk_no_memory(engine, "the snapshot's state");
}

rtk_status rtk_snapshot_restore(const rtk_snapshot *snapshot, rtk_engine *engine)
{
    RTK_TRY(rtk_admit(engine, RTK_RECOVERS, "restore a snapshot"));
    if (snapshot == NULL) {
        return rtk_refuse(engine, "the snapshot is null; pass one from rtk_snapshot_create()");
    }
    RTK_TRY(prepare(snapshot, engine));

    rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        rtk_table_truncate(table, 0);
    }
    const char *bytes = (const char *)&snapshot->tables[snapshot->table_count];
    for (uint32_t i = 0; i < snapshot->table_count; i++) {
        table = find(engine, &snapshot->tables[i]);
        rtk_table_append(table, snapshot->tables[i].rows);
        for (uint32_t j = 0; j < table->column_count; j++) {
            size_t column_size = table->rows * table->columns[j].row_size;
            memcpy(table->columns[j].host, bytes, column_size);
            bytes += column_size;
        }
    }
    rtk_world *world = &engine->world;
    world->tick = snapshot->tick;
    world->seed = snapshot->seed;
    world->stopped = snapshot->stopped;
    world->slot_count = snapshot->slot_count;
    rtk_entities_relocate(engine);
    rtk_history_rewind(engine);
    engine->presentation.epoch++;
    engine->failed = false;
    return RTK_OK;
}
