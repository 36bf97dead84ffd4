// A host's reading of a world.
#include <string.h>

#include "core/entities.h"
#include "core/types.h"

rtk_status rtk_world_list_entities(rtk_engine *engine, rtk_entity *out)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "read the world"));
    if (out == NULL && rtk_world_entity_count(engine) > 0) {
        return rtk_refuse(engine, "the output is null; give room for every entity");
    }
    for (uint32_t place = 0; place < engine->world.table_count; place++) {
        const rtk_table *table = rtk_table_sorted(engine, place);
        if (table->rows > 0) {
            memcpy(out, rtk_table_keys(table, 0), table->rows * sizeof *out);
            out += table->rows;
        }
    }
    return RTK_OK;
}

rtk_status rtk_world_list_free(rtk_engine *engine, const rtk_entity **ids, size_t *count)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "read the world"));
    if (ids == NULL || count == NULL) {
        return rtk_refuse(engine, "the ids or the count are null; give room for both");
    }
    *ids = rtk_table_keys(engine->world.free_list, 0);
    *count = engine->world.free_list->rows;
    return RTK_OK;
}

rtk_status rtk_world_read(rtk_engine *engine, rtk_type type, uint32_t field,
                          const rtk_entity *entities, size_t count, void *out)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "read the world"));
    RTK_TRY(rtk_check_type(engine, type, RTK_COMPONENT));
    RTK_TRY(rtk_check_field(engine, type, field));
    if (count > 0 && (entities == NULL || out == NULL)) {
        return rtk_refuse(engine, "the entities or the output are null; give room for %zu", count);
    }
    for (size_t i = 0; i < count; i++) {
        RTK_TRY(rtk_check_entity(engine, entities[i], type, "stale_entity_access"));
    }
    const rtk_field *info = &engine->schema.types[type].fields[field];
    size_t size = rtk_scalar_size(info->scalar);
    for (size_t i = 0; i < count; i++) {
        uint32_t row = 0;
        const rtk_table *table = rtk_locate(engine, entities[i], &row);
        rtk_column *lanes = rtk_table_field(table, type, field);
        char *to = (char *)out + i * rtk_field_size(info);
        for (uint32_t lane = 0; lane < info->width; lane++) {
            const char *from = rtk_column_read_rows(table, &lanes[lane], row, 1);
            rtk_copy_strided(to + lane * size, info->width * size, from, size, size, info->length);
        }
    }
    return RTK_OK;
}

uint32_t rtk_world_table_count(const rtk_engine *engine, rtk_type type)
{
    if (type >= rtk_type_count(engine)) {
        return 0;
    }
    if (engine->schema.types[type].kind != RTK_COMPONENT) {
        return 1;
    }
    uint32_t count = 0;
    for (uint32_t at = 0; rtk_next_table_with(engine, type, &at) != NULL;) {
        count++;
    }
    return count;
}

static rtk_table *find_table(const rtk_engine *engine, rtk_type type, uint32_t index)
{
    const rtk_store *store = &engine->world.stores[type];
    if (index == RTK_TABLE_HISTORY) {
        return store->history;
    }
    if (store->table != NULL) {
        return index == 0 ? store->table : NULL;
    }
    uint32_t at = 0;
    rtk_table *table = rtk_next_table_with(engine, type, &at);
    for (; table != NULL && index > 0; index--) {
        table = rtk_next_table_with(engine, type, &at);
    }
    return table;
}

rtk_status rtk_world_view(rtk_engine *engine, rtk_type type, uint32_t index, uint32_t field,
                          rtk_view *view)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "read the world"));
    RTK_TRY(rtk_check_type(engine, type, 0));
    const char *name = engine->schema.types[type].name;
    rtk_table *table = find_table(engine, type, index);
    if (table == NULL || view == NULL) {
        return rtk_refuse(engine,
                          "'%s' has no table %" PRIu32 ", or the view is null; count its "
                          "tables first",
                          name, index);
    }
    bool history = index == RTK_TABLE_HISTORY;
    if (history && engine->world.stores[type].history_overflowed) {
        return rtk_fail(engine, RTK_ERR_BUDGET_EXHAUSTED,
                        "the latest step made more '%s' events than are kept; step fewer ticks at "
                        "a time",
                        name);
    }
    bool is_key =
        (field == RTK_FIELD_KEY && table->key_count > 0) || (field == RTK_FIELD_TICK && history);
    if (!is_key) {
        RTK_TRY(rtk_check_field(engine, type, field));
    }
    rtk_column *lanes =
        is_key ? &table->columns[field == RTK_FIELD_TICK] : rtk_table_field(table, type, field);
    for (uint32_t lane = 0; lane < lanes->width; lane++) {
        rtk_column_read(table, &lanes[lane]);
    }
    bool writable = !is_key && !history && engine->phase == RTK_PHASE_SYSTEM &&
                    rtk_set_has(&engine->running->writes, type);
    *view = (rtk_view){lanes->host, table->rows, lanes->lane_stride, writable, lanes->memory};
    return RTK_OK;
}

rtk_status rtk_world_measure(rtk_engine *engine, rtk_type type, uint32_t every)
{
    RTK_TRY(rtk_admit(engine, RTK_CHANGES, "start measuring"));
    RTK_TRY(rtk_check_type(engine, type, RTK_RESOURCE));
    engine->world.stores[type].measure_every = every;
    return RTK_OK;
}
