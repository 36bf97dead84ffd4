// A module's direct reach into the tables that hold its state.
#include "core/entities.h"
#include "retick/unstable/module.h"

static rtk_type_set only(rtk_type type)
{
    rtk_type_set types = {0};
    rtk_set_put(&types, type, true);
    return types;
}

// Null if the type is not registered.
static const rtk_type_info *info_of(const rtk_module *module, rtk_type type)
{
    const rtk_engine *engine = rtk_module_engine(module);
    return engine != NULL && type < engine->schema.count ? &engine->schema.types[type] : NULL;
}

// Null too for a component whose table has yet to be made.
static rtk_table *table_of(const rtk_module *module, rtk_type type)
{
    if (info_of(module, type) == NULL) {
        return NULL;
    }
    const rtk_engine *engine = rtk_module_engine(module);
    if (engine->world.stores[type].table != NULL) {
        return engine->world.stores[type].table;
    }
    const rtk_type_set types = only(type);
    return rtk_table_find(engine, &types);
}

static rtk_column *column_of(const rtk_table *table, rtk_type type, uint32_t column)
{
    return table != NULL && column < table->schema->types[type].column_count
               ? rtk_table_column(table, type, column)
               : NULL;
}

static bool is_kind(const rtk_module *module, rtk_type type, rtk_kind kind)
{
    const rtk_type_info *info = info_of(module, type);
    return info != NULL && info->kind == kind;
}

uint32_t rtk_module_rows(rtk_module *module, rtk_type type)
{
    const rtk_table *table = table_of(module, type);
    return table == NULL ? 0 : table->rows;
}

rtk_status rtk_module_reserve(rtk_module *module, rtk_type type, uint64_t rows)
{
    bool is_component = is_kind(module, type, RTK_COMPONENT);
    if (!is_component && !is_kind(module, type, RTK_ARRAY)) {
        return rtk_module_fail(module, RTK_ERR_INVALID_ARGUMENT,
                               "the type has no rows to add or drop; give an array or a component");
    }
    rtk_engine *engine = rtk_module_engine(module);
    rtk_table *table = table_of(module, type);
    uint32_t present = table == NULL ? 0 : table->rows;
    if (is_component && rows >= present) {
        const rtk_type_set types = only(type);
        // They are counted when they are spawned.
        uint64_t spawned = engine->profiler.info.entities_total;
        rtk_status status = rtk_entities_reserve(engine, &types, rows - present, &table);
        engine->profiler.info.entities_total = spawned;
        return status;
    }
    bool reserved = is_component ? rtk_entities_reserve_despawns(engine, present - (size_t)rows)
                                 : rtk_table_reserve(table, rows);
    return reserved ? RTK_OK : rtk_no_memory(engine, engine->schema.types[type].name);
}

rtk_status rtk_module_resize(rtk_module *module, rtk_type type, uint32_t rows)
{
    RTK_TRY(rtk_module_reserve(module, type, rows));
    rtk_engine *engine = rtk_module_engine(module);
    rtk_table *table = table_of(module, type);
    bool is_array = is_kind(module, type, RTK_ARRAY);
    if (is_array && rows > table->rows) {
        rtk_table_append(table, rows - table->rows);
    } else if (is_array) {
        rtk_table_truncate(table, rows);
    } else if (rows > table->rows) {
        rtk_entities_spawn(engine, &table->types, rows - table->rows, &table);
    }
    while (table->rows > rows) {
        rtk_entity_despawn(engine, table, table->rows - 1);
    }
    return RTK_OK;
}

rtk_status rtk_module_remove(rtk_module *module, rtk_type type, uint32_t row)
{
    uint32_t rows = rtk_module_rows(module, type);
    if (!is_kind(module, type, RTK_COMPONENT) || row >= rows) {
        return rtk_module_fail(
            module, RTK_ERR_INVALID_ARGUMENT,
            "there is no such row to remove; give a component and one of its rows");
    }
    RTK_TRY(rtk_module_reserve(module, type, rows - 1));
    rtk_entity_despawn(rtk_module_engine(module), table_of(module, type), row);
    return RTK_OK;
}

const void *rtk_module_read(rtk_module *module, rtk_type type, uint32_t column)
{
    const rtk_table *table = table_of(module, type);
    rtk_column *found = column_of(table, type, column);
    return found == NULL ? NULL : rtk_column_read(table, found);
}

void *rtk_module_write(rtk_module *module, rtk_type type, uint32_t column, uint32_t row,
                       uint32_t count)
{
    const rtk_table *table = table_of(module, type);
    rtk_column *found = column_of(table, type, column);
    return found == NULL || (uint64_t)row + count > table->rows
               ? NULL
               : rtk_column_write(table, found, row, count);
}

void *rtk_module_place(rtk_module *module, rtk_type type, uint32_t column, bool writes)
{
    const rtk_table *table = table_of(module, type);
    rtk_column *found = column_of(table, type, column);
    return found == NULL
               ? NULL
               : rtk_column_place(table, found, rtk_module_engine(module)->device, writes);
}

uint64_t rtk_module_stamp(rtk_module *module, rtk_type type, uint32_t column)
{
    const rtk_type_info *info = info_of(module, type);
    if (info == NULL || column >= info->column_count) {
        return 0;
    }
    const rtk_table *table = table_of(module, type);
    return table == NULL ? 1 : rtk_table_column(table, type, column)->version;
}
