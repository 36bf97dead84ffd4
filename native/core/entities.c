#include "core/entities.h"

#include <stdio.h>
#include <string.h>

#define GENERATION (UINT64_C(1) << 32)
#define FEW_TABLES 64u

static rtk_location *slots_of(const rtk_engine *engine)
{
    return engine->world.slots.data;
}

static rtk_status no_memory_for(rtk_engine *engine, uint64_t count)
{
    uint32_t budget = engine->def.entity_budget;
    return rtk_fail(engine, RTK_ERR_OUT_OF_MEMORY, "no memory for %" PRIu64 " entities; %s",
                    budget != 0 ? budget : count,
                    budget != 0 ? "lower entity_budget, which is reserved up front, or set it to 0"
                                : "spawn fewer, or make their components smaller");
}

rtk_status rtk_entities_create(rtk_engine *engine)
{
    rtk_world *world = &engine->world;
    uint32_t budget = engine->def.entity_budget;
    world->free_list =
        rtk_table_create(&engine->heap, engine->device, &engine->schema, &(rtk_type_set){0}, 1);
    if (world->free_list == NULL) {
        return rtk_no_memory(engine, "an engine");
    }
    if (!rtk_table_reserve(world->free_list, budget) ||
        !rtk_buffer_reserve(&engine->heap, &world->slots, budget, sizeof(rtk_location))) {
        return no_memory_for(engine, budget);
    }
    return RTK_OK;
}

void rtk_entities_destroy(rtk_engine *engine)
{
    rtk_world *world = &engine->world;
    for (uint32_t i = 0; i < world->table_count; i++) {
        rtk_table_destroy(rtk_table_numbered(engine, i));
    }
    rtk_table_destroy(world->free_list);
    rtk_buffer_release(&engine->heap, &world->slots);
    rtk_buffer_release(&engine->heap, &world->tables);
    rtk_buffer_release(&engine->heap, &world->sorted);
    world->free_list = NULL;
    world->table_count = world->slot_count = 0;
}

void rtk_entities_forget_tables(rtk_engine *engine, uint32_t type_count)
{
    rtk_world *world = &engine->world;
    rtk_table **sorted = world->sorted.data;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < world->table_count; i++) {
        rtk_table *table = sorted[i];
        rtk_type type = type_count;
        while (type < engine->schema.count && !rtk_set_has(&table->types, type)) {
            type++;
        }
        if (type < engine->schema.count) {
            rtk_table_destroy(table);
        } else {
            table->number = kept;
            sorted[kept] = ((rtk_table **)world->tables.data)[kept] = table;
            kept++;
        }
    }
    world->table_count = kept;
    rtk_entities_relocate(engine);
}

void rtk_entities_relocate(rtk_engine *engine)
{
    rtk_location *slots = slots_of(engine);
    for (uint32_t i = 0; i <= engine->world.table_count; i++) {
        bool live = i < engine->world.table_count;
        const rtk_table *table = live ? rtk_table_numbered(engine, i) : engine->world.free_list;
        const rtk_entity *entities = rtk_table_keys(table, 0);
        for (uint32_t row = 0; row < table->rows; row++) {
            slots[(uint32_t)entities[row]] = (rtk_location){live ? i : RTK_NONE, row};
        }
    }
}

rtk_table *rtk_next_table_with(const rtk_engine *engine, rtk_type type, uint32_t *at)
{
    while (*at < engine->world.table_count) {
        rtk_table *table = rtk_table_sorted(engine, (*at)++);
        if (table->rows > 0 && rtk_set_has(&table->types, type)) {
            return table;
        }
    }
    return NULL;
}

rtk_table *rtk_next_state_table(const rtk_engine *engine, uint32_t *at)
{
    const rtk_world *world = &engine->world;
    while (*at <= world->table_count + engine->schema.count) {
        uint32_t place = (*at)++;
        rtk_table *table = world->free_list;
        if (place > world->table_count) {
            table = world->stores[engine->schema.by_name[place - world->table_count - 1]].table;
        } else if (place > 0) {
            table = rtk_table_sorted(engine, place - 1);
        }
        if (table != NULL && table->rows > 0) {
            return table;
        }
    }
    return NULL;
}

static uint32_t next_rank(const rtk_schema *schema, const rtk_type_set *set, uint32_t rank)
{
    while (rank < schema->count && !rtk_set_has(set, schema->by_name[rank])) {
        rank++;
    }
    return rank;
}

// Compares two different sets as sorted lists of names.
static bool sorts_before(const rtk_schema *schema, const rtk_type_set *a, const rtk_type_set *b)
{
    for (uint32_t rank = 0;; rank++) {
        uint32_t in_a = next_rank(schema, a, rank), in_b = next_rank(schema, b, rank);
        if (in_a != in_b) {
            return in_a == schema->count || (in_a < in_b && in_b != schema->count);
        }
        rank = in_a;
    }
}

static void log_table(rtk_engine *engine, const rtk_table *table, const char *event,
                      const char *message)
{
    uint32_t components = 0;
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        components += rtk_set_has(&table->types, type);
    }
    RTK_LOG(engine, RTK_LEVEL_INFO, "ecs", event, message,
            rtk_number("archetype_id", table->number + 1), rtk_number("rows", table->capacity),
            rtk_number("components", components));
}

// How many tables sort before the one of `types`.
static uint32_t place_of(const rtk_engine *engine, const rtk_type_set *types)
{
    uint32_t low = 0, high = engine->world.table_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        const rtk_type_set *other = &rtk_table_sorted(engine, middle)->types;
        if (memcmp(other, types, sizeof *types) != 0 &&
            sorts_before(&engine->schema, other, types)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

rtk_table *rtk_table_find(const rtk_engine *engine, const rtk_type_set *types)
{
    const rtk_world *world = &engine->world;
    // A scan is the faster way through few tables, but a file may bring very many.
    uint32_t first = world->table_count > FEW_TABLES ? place_of(engine, types) : 0;
    for (uint32_t i = first; i < world->table_count && i - first < FEW_TABLES; i++) {
        if (memcmp(&rtk_table_sorted(engine, i)->types, types, sizeof *types) == 0) {
            return rtk_table_sorted(engine, i);
        }
    }
    return NULL;
}

rtk_table *rtk_table_for(rtk_engine *engine, const rtk_type_set *types)
{
    rtk_world *world = &engine->world;
    rtk_table *table = rtk_table_find(engine, types);
    if (table != NULL) {
        return table;
    }
    table = rtk_table_create(&engine->heap, engine->device, &engine->schema, types, 1);
    if (table == NULL || !rtk_table_reserve(table, engine->def.entity_budget) ||
        !rtk_buffer_reserve(&engine->heap, &world->tables, world->table_count + 1, sizeof table) ||
        !rtk_buffer_reserve(&engine->heap, &world->sorted, world->table_count + 1, sizeof table)) {
        rtk_table_destroy(table);
        return NULL;
    }
    rtk_table **sorted = world->sorted.data;
    uint32_t place = place_of(engine, types);
    memmove(&sorted[place + 1], &sorted[place], (world->table_count - place) * sizeof table);
    table->number = world->table_count++;
    ((rtk_table **)world->tables.data)[table->number] = table;
    sorted[place] = table;
    log_table(engine, table, "archetype_created", "a new set of components has a table");
    return table;
}

rtk_table *rtk_locate(const rtk_engine *engine, rtk_entity entity, uint32_t *row)
{
    if ((uint32_t)entity >= engine->world.slot_count) {
        return NULL;
    }
    rtk_location location = slots_of(engine)[(uint32_t)entity];
    if (location.table == RTK_NONE) {
        return NULL;
    }
    rtk_table *table = rtk_table_numbered(engine, location.table);
    *row = location.row;
    return rtk_table_keys(table, 0)[location.row] == entity ? table : NULL;
}

rtk_status rtk_check_entity(rtk_engine *engine, rtk_entity entity, rtk_type type, const char *event)
{
    uint32_t row;
    const rtk_table *table = rtk_locate(engine, entity, &row);
    if (table == NULL) {
        rtk_refuse(engine,
                   "entity %" PRIu64 " (slot %" PRIu32 ", generation %" PRIu64 ") is not alive: it "
                   "was despawned, or never spawned here; test that it is alive first",
                   entity, (uint32_t)entity, entity >> 32);
        return RTK_REFUSED(engine, "ecs", event, rtk_number("entity_id", (uint32_t)entity),
                           rtk_number("generation", entity >> 32));
    }
    if (type != RTK_NONE && !rtk_set_has(&table->types, type)) {
        return rtk_refuse(engine, "entity %" PRIu64 " has no %s; add the component first", entity,
                          engine->schema.types[type].name);
    }
    return RTK_OK;
}

size_t rtk_world_entity_count(const rtk_engine *engine)
{
    if (engine == NULL || engine->shut_down) {
        return 0;
    }
    return engine->world.slot_count - engine->world.free_list->rows;
}

bool rtk_world_is_alive(const rtk_engine *engine, rtk_entity entity)
{
    uint32_t row;
    return engine != NULL && rtk_locate(engine, entity, &row) != NULL;
}

bool rtk_world_has(const rtk_engine *engine, rtk_entity entity, rtk_type type)
{
    uint32_t row;
    const rtk_table *table = engine == NULL ? NULL : rtk_locate(engine, entity, &row);
    return table != NULL && type < engine->schema.count && rtk_set_has(&table->types, type);
}

static void warn_of_fill(rtk_engine *engine, uint64_t before, uint64_t after)
{
    const uint64_t budget = engine->def.entity_budget;
    for (unsigned i = 0, level = 25; level <= 100; i++, level *= 2) {
        uint64_t threshold = budget * level / 100;
        if (before < threshold && threshold <= after && !(engine->fill_warnings >> i & 1)) {
            engine->fill_warnings |= 1u << i;
            char event[32];
            snprintf(event, sizeof event, "entity_budget_%u", level);
            RTK_LOG(engine, RTK_LEVEL_WARN, "ecs", event,
                    "the world is filling its entity_budget; raise it, or set it to 0 for no cap",
                    rtk_number("entity_count", after), rtk_number("capacity", budget),
                    rtk_number("level", level));
        }
    }
}

void rtk_count_churn(rtk_engine *engine, uint64_t count)
{
    uint64_t budget = engine->def.churn_budget, before = engine->churn;
    engine->churn += count;
    if (budget != 0 && before <= budget && engine->churn > budget) {
        RTK_LOG(engine, RTK_LEVEL_WARN, "ecs", "churn_per_frame",
                "components are added and removed often; use a field instead, or raise "
                "churn_per_frame_budget",
                rtk_number("frame_churn", engine->churn), rtk_number("churn_budget", budget));
    }
}

rtk_status rtk_entities_reserve(rtk_engine *engine, const rtk_type_set *types, uint64_t count,
                                rtk_table **out)
{
    rtk_world *world = &engine->world;
    size_t alive = rtk_world_entity_count(engine);
    uint32_t budget = engine->def.entity_budget;
    if (count > (budget != 0 ? budget : RTK_MAX_ROWS) - alive) {
        return rtk_fail(engine, RTK_ERR_BUDGET_EXHAUSTED,
                        "cannot spawn %" PRIu64 " beside the %zu alive: %s %" PRIu32 "; %s", count,
                        alive, budget != 0 ? "entity_budget is" : "a world holds at most",
                        budget != 0 ? budget : RTK_MAX_ROWS,
                        budget != 0 ? "raise it, or set it to 0 for no cap" : "spawn fewer");
    }
    rtk_table *table = rtk_table_for(engine, types);
    uint32_t capacity = table == NULL ? 0 : table->capacity;
    if (table == NULL ||
        !rtk_buffer_reserve(&engine->heap, &world->slots, alive + (size_t)count,
                            sizeof(rtk_location)) ||
        !rtk_table_reserve(table, (uint64_t)table->rows + count)) {
        return no_memory_for(engine, alive + count);
    }
    if (capacity != 0 && capacity != table->capacity) {
        log_table(engine, table, "archetype_grow", "a table has grown");
    }

    engine->profiler.info.entities_total += count;
    *out = table;
    return RTK_OK;
}

rtk_status rtk_entities_spawn(rtk_engine *engine, const rtk_type_set *types, size_t count,
                              rtk_table **out)
{
    rtk_world *world = &engine->world;
    size_t alive = rtk_world_entity_count(engine);
    RTK_TRY(rtk_entities_reserve(engine, types, count, out));
    rtk_table *table = *out;
    uint32_t first = rtk_table_append(table, (uint32_t)count);
    rtk_entity *entities = rtk_column_read(table, &table->columns[0]);
    const rtk_entity *reusable = rtk_table_keys(world->free_list, 0);
    uint32_t left = world->free_list->rows;
    for (uint32_t row = first; row < table->rows; row++) {
        entities[row] = left > 0 ? reusable[--left] : GENERATION | world->slot_count++;
        slots_of(engine)[(uint32_t)entities[row]] = (rtk_location){table->number, row};
    }
    rtk_table_truncate(world->free_list, left);
    warn_of_fill(engine, alive, alive + count);
    return RTK_OK;
}

static void remove_row(rtk_engine *engine, rtk_table *table, uint32_t row)
{
    rtk_table_remove(table, row);
    if (row < table->rows) {
        slots_of(engine)[(uint32_t)rtk_table_keys(table, 0)[row]].row = row;
    }
}

bool rtk_entities_reserve_despawns(rtk_engine *engine, size_t count)
{
    return rtk_table_reserve(engine->world.free_list,
                             (uint64_t)engine->world.free_list->rows + count);
}

void rtk_entity_despawn(rtk_engine *engine, rtk_table *table, uint32_t row)
{
    rtk_entity entity = rtk_table_keys(table, 0)[row];
    rtk_entity next = entity + GENERATION;
    rtk_table *free_list = engine->world.free_list;
    rtk_table_put_key(free_list, 0, rtk_table_append(free_list, 1),
                      next < GENERATION ? next + GENERATION : next);
    slots_of(engine)[(uint32_t)entity].table = RTK_NONE;
    remove_row(engine, table, row);
}

uint32_t rtk_entity_move(rtk_engine *engine, rtk_table *from, uint32_t row, rtk_table *to)
{
    rtk_entity entity = rtk_table_keys(from, 0)[row];
    uint32_t new_row = rtk_table_append(to, 1);
    rtk_table_put_key(to, 0, new_row, entity);
    rtk_table_copy_row(to, new_row, from, row);
    remove_row(engine, from, row);
    slots_of(engine)[(uint32_t)entity] = (rtk_location){to->number, new_row};
    return new_row;
}
