#include "core/bindings.h"

#include <string.h>

#include "core/entities.h"
#include "core/events.h"
#include "core/gpu.h"
#include "core/neighbours.h"

bool rtk_system_matches(const rtk_system *system, const rtk_table *table)
{
    uint64_t misfits = 0;
    for (size_t i = 0; i < RTK_COUNT(table->types.words); i++) {
        misfits |= (system->required.words[i] & ~table->types.words[i]) |
                   (system->excluded.words[i] & table->types.words[i]);
    }
    return misfits == 0 && table->rows > 0;
}

static void place_columns(const rtk_system *system, const rtk_use *use, const rtk_table *table,
                          void **columns)
{
    uint32_t count = table->schema->types[use->type].column_count;
    for (uint32_t i = 0; i < count; i++) {
        if (use->touches[i]) {
            columns[i] = rtk_column_place(table, rtk_table_column(table, use->type, i),
                                          system->device, use->touches[i] & RTK_TOUCH_WRITE);
        }
    }
}

// A parallel plan sees other rows as they were, so it reads a copy of each column that it writes.
static bool place_other_rows(const rtk_system *system, const rtk_use *use, const rtk_table *table,
                             void **columns)
{
    place_columns(system, use, table, columns);
    const rtk_plan *plan = system->plan;
    if (plan->order != RTK_ORDER_PARALLEL || !rtk_system_matches(system, table)) {
        return true;
    }
    uint32_t count = table->schema->types[use->type].column_count;
    for (const rtk_use *own = plan->uses; own < plan->uses + plan->use_count; own++) {
        for (uint32_t i = 0; own->kind == RTK_USE_OWN && own->type == use->type && i < count; i++) {
            if (use->touches[i] && own->touches[i] & RTK_TOUCH_WRITE) {
                columns[i] = rtk_column_shadow(table, rtk_table_column(table, use->type, i));
                if (columns[i] == NULL) {
                    return false;
                }
            }
        }
    }
    return true;
}

static bool bind_lookup(rtk_engine *engine, const rtk_use *use, rtk_binding *binding,
                        void **columns, uint8_t *has, const uint64_t **table_entities)
{
    const rtk_system *system = engine->running;
    binding->has = has;
    for (uint32_t i = 0; i < engine->world.table_count; i++) {
        const rtk_table *table = rtk_table_numbered(engine, i);
        has[i] = table->rows > 0 && rtk_set_has(&table->types, use->type);
        if (has[i]) {
            table_entities[i] = rtk_column_place(table, table->columns, system->device, false);
            if (!place_other_rows(system, use, table,
                                  columns + (size_t)i * binding->column_count)) {
                return false;
            }
        }
    }
    return true;
}

static bool bind_store(rtk_engine *engine, const rtk_use *use, rtk_binding *binding, void **columns)
{
    const rtk_system *system = engine->running;
    const rtk_table *table = engine->world.stores[use->type].table;
    const bool remote = system->device->has_driver;
    switch (use->kind) {
    case RTK_USE_GRID:
        return place_other_rows(system, use, table, columns);
    case RTK_USE_SPACE:
        return (remote ? rtk_gpu_bind_space : rtk_neighbours_bind)(engine, use, binding, columns);
    case RTK_USE_EVENTS:
        place_columns(system, use, table, columns);
        return remote ? rtk_gpu_bind_inbox(engine, use, binding)
                      : rtk_events_bind(engine, use->type, binding);
    case RTK_USE_INPUTS:
        place_columns(system, use, table, columns);
        if (remote) {
            return rtk_gpu_bind_inbox(engine, use, binding);
        }
        rtk_inputs_bind(engine, use->type, binding);
        return true;
    case RTK_USE_INPUT:
        place_columns(system, use, rtk_input_current(engine, use->type), columns);
        return true;
    case RTK_USE_RESOURCE:
        place_columns(system, use, table, columns);
        return true;
    default:
        return true;
    }
}

bool rtk_bind_shared(rtk_engine *engine, rtk_launch *launch)
{
    const rtk_system *system = engine->running;
    const rtk_plan *plan = system->plan;
    size_t table_count = engine->world.table_count, pointer_count = 0, lookups = 0;
    for (const rtk_use *use = plan->uses; use < plan->uses + plan->use_count; use++) {
        lookups += use->kind == RTK_USE_LOOKUP;
        pointer_count += engine->schema.types[use->type].column_count *
                         (use->kind == RTK_USE_LOOKUP ? table_count : 1);
    }
    void **columns =
        rtk_scratch_reserve(engine, RTK_SCRATCH_POINTERS, pointer_count, sizeof *columns);
    const uint64_t **table_entities =
        rtk_scratch_reserve(engine, RTK_SCRATCH_HAS, table_count, sizeof *table_entities + lookups);
    if (columns == NULL || table_entities == NULL) {
        return false;
    }
    memset(columns, 0, pointer_count * sizeof *columns);
    uint8_t *has = (uint8_t *)(table_entities + table_count);
    launch->bindings = system->bindings;
    launch->slots = engine->world.slots.data;
    launch->slot_count = engine->world.slot_count;
    launch->table_entities = table_entities;

    for (uint32_t i = 0; i < plan->use_count; i++) {
        const rtk_use *use = &plan->uses[i];
        const rtk_type_info *info = &engine->schema.types[use->type];
        rtk_binding *binding = &system->bindings[i];
        binding->columns = columns;
        binding->column_count = info->column_count;
        binding->edges = info->edges;
        memcpy(binding->shape, info->shape, sizeof binding->shape);
        bool lookup = use->kind == RTK_USE_LOOKUP;
        if (lookup ? !bind_lookup(engine, use, binding, columns, has, table_entities)
                   : !bind_store(engine, use, binding, columns)) {
            return false;
        }
        has += lookup ? table_count : 0;
        columns += info->column_count * (lookup ? table_count : 1);
    }
    return true;
}

void rtk_bind_own(rtk_engine *engine, rtk_launch *launch, const rtk_table *table)
{
    const rtk_system *system = engine->running;
    if (system->plan->domain == RTK_DOMAIN_ENTITIES) {
        launch->entities = rtk_column_place(table, table->columns, system->device, false);
    }
    for (uint32_t i = 0; i < system->plan->use_count; i++) {
        if (system->plan->uses[i].kind == RTK_USE_OWN) {
            place_columns(system, &system->plan->uses[i], table,
                          (void **)system->bindings[i].columns);
            memcpy(launch->shape, system->bindings[i].shape, sizeof launch->shape);
        }
    }
}
