// A module's direct reach into the tables that hold its state.
#include "core/entities.h"
#include "retick/module.h"

static rtk_type_set only(rtk_type type)
{
    rtk_type_set types = {0};
    rtk_set_put(&types, type, true);
    return types;
}

// Null for a component whose table has yet to be made.
static rtk_table *table_of(const rtk_module *module, rtk_type type)
{
    const rtk_engine *engine = rtk_module_engine(module);
    if (engine->world.stores[type].table != NULL) {
        return engine->world.stores[type].table;
    }
    const rtk_type_set types = only(type);
    return rtk_table_find(engine, &types);
}

static bool is_component(const rtk_module *module, rtk_type type)
{
    return rtk_module_engine(module)->schema.types[type].kind == RTK_COMPONENT;
}

uint32_t rtk_module_rows(rtk_module *module, rtk_type type)
{
    const rtk_table *table = table_of(module, type);
    return table == NULL ? 0 : table->rows;
}

rtk_status rtk_module_reserve(rtk_module *module, rtk_type type, uint64_t rows)
{
    rtk_engine *engine = rtk_module_engine(module);
    rtk_table *table = table_of(module, type);
    uint32_t present = table == NULL ? 0 : table->rows;
    if (is_component(module, type) && rows >= present) {
        const rtk_type_set types = only(type);
        return rtk_entities_reserve(engine, &types, rows - present, &table);
    }
    bool reserved = is_component(module, type)
                        ? rtk_entities_reserve_despawns(engine, present - (size_t)rows)
                        : rtk_table_reserve(table, rows);
    return reserved ? RTK_OK : rtk_no_memory(engine, engine->schema.types[type].name);
}

void rtk_module_resize(rtk_module *module, rtk_type type, uint32_t rows)
{
    rtk_engine *engine = rtk_module_engine(module);
    rtk_table *table = table_of(module, type);
    if (!is_component(module, type) && rows > table->rows) {
        rtk_table_append(table, rows - table->rows);
    } else if (!is_component(module, type)) {
        rtk_table_truncate(table, rows);
    } else if (rows > table->rows) {
        rtk_entities_spawn(engine, &table->types, rows - table->rows, &table);
    }
    while (table->rows > rows) {
        rtk_entity_despawn(engine, table, table->rows - 1);
    }
}

void rtk_module_remove(rtk_module *module, rtk_type type, uint32_t row)
{
    rtk_entity_despawn(rtk_module_engine(module), table_of(module, type), row);
}

const void *rtk_module_read(rtk_module *module, rtk_type type, uint32_t column)
{
    const rtk_table *table = table_of(module, type);
    return table == NULL ? NULL : rtk_column_read(table, rtk_table_column(table, type, column));
}

void *rtk_module_write(rtk_module *module, rtk_type type, uint32_t column, uint32_t row,
                       uint32_t count)
{
    const rtk_table *table = table_of(module, type);
    return table == NULL
               ? NULL
               : rtk_column_write(table, rtk_table_column(table, type, column), row, count);
}

void *rtk_module_place(rtk_module *module, rtk_type type, uint32_t column, bool writes)
{
    const rtk_table *table = table_of(module, type);
    return table == NULL ? NULL
                         : rtk_column_place(table, rtk_table_column(table, type, column),
                                            rtk_module_engine(module)->device, writes);
}

uint64_t rtk_module_stamp(rtk_module *module, rtk_type type, uint32_t column)
{
    const rtk_table *table = table_of(module, type);
    return table == NULL ? 1 : rtk_table_column(table, type, column)->version;
}
