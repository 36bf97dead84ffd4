// The tree hash over all state. docs/determinism.md defines it.
#include "core/digest.h"
#include "core/entities.h"

static size_t size_of_leaves(size_t size)
{
    return (size + RTK_LEAF_BYTES - 1) / RTK_LEAF_BYTES * sizeof(uint64_t);
}

// The leaves of the columns that only the device holds, for one wait in all.
static void hash_on_device(rtk_engine *engine)
{
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        for (rtk_column *c = table->columns; c < table->columns + table->column_count; c++) {
            if (!c->on_host && c->hashed_version != c->version) {
                size_t size = table->rows * c->row_size;
                memset(c->leaves, 0, size_of_leaves(size));
                engine->device->operations->hash(engine->device, c->device, size, c->leaves);
            }
        }
    }
}

static uint64_t hash_column(rtk_engine *engine, const rtk_table *table, rtk_column *column)
{
    if (column->hashed_version == column->version) {
        return column->hash;
    }
    size_t size = table->rows * column->row_size;
    size_t leaves_size = size_of_leaves(size);
    if (column->on_host) {
        if (column->all_leaves_stale) {
            memset(column->leaves, 0, leaves_size);
        }
        engine->cpu->operations->hash(engine->cpu, column->host, size, column->leaves);
    }
    column->all_leaves_stale = false;
    column->hash = rtk_xxh3(engine->def.isa, column->leaves, leaves_size);
    column->hashed_version = column->version;
    return column->hash;
}

static uint64_t hash_table(rtk_engine *engine, const rtk_table *table)
{
    uint64_t hash = rtk_mix(table->name_hash, table->rows);
    for (uint32_t i = 0; i < table->column_count; i++) {
        hash = rtk_mix(hash, hash_column(engine, table, &table->columns[i]));
    }
    return hash;
}

rtk_status rtk_engine_hash(rtk_engine *engine, uint64_t *out)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "hash the state"));
    if (out == NULL || engine->phase == RTK_PHASE_SYSTEM) {
        return rtk_refuse(engine, "cannot hash the state inside a system, or into null; hash it "
                                  "between ticks");
    }
    rtk_mark mark = rtk_profiler_begin(engine, RTK_ROW_HASHING);
    if (!engine->device->shares_memory) {
        hash_on_device(engine);
        rtk_status status = rtk_compute_wait(engine);
        if (status != RTK_OK) {
            rtk_profiler_end(engine, mark, 0);
            return status;
        }
    }
    const rtk_world *world = &engine->world;
    // The free list's length is here because its table has no name, like that of bare entities.
    const uint64_t header[] = {RTK_HASH_VERSION, world->tick,       world->seed,
                               world->stopped,   world->slot_count, world->free_list->rows};
    uint64_t hash = rtk_xxh3(engine->def.isa, header, sizeof header);
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        hash = rtk_mix(hash, hash_table(engine, table));
    }
    *out = hash;
    rtk_profiler_end(engine, mark, rtk_world_entity_count(engine));
    return RTK_OK;
}
