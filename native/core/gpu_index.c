// What a device derives from the world to find rows: neighbour indexes, inboxes and the slot map.
#include "core/entities.h"
#include "core/events.h"
#include "core/gpu.h"
#include "core/gpu/routines.h"

#define LEAST_ORDERED_ROWS 512

static bool reserve(rtk_engine *engine, rtk_array *array, size_t count, size_t item_size)
{
    return rtk_array_reserve(engine, array, count, item_size) == RTK_OK;
}

static void *placed(const rtk_table *table, rtk_column *column)
{
    return rtk_column_place(table, column, table->device, false);
}

bool rtk_gpu_locate_entities(rtk_engine *engine)
{
    rtk_gpu *gpu = rtk_gpu_of(engine);
    const rtk_world *world = &engine->world;
    // Versions only rise, so their sum changes when any does.
    uint64_t version = 1 + world->free_list->columns[0].version;
    for (uint32_t i = 0; i < world->table_count; i++) {
        version += rtk_table_numbered(engine, i)->columns[0].version;
    }
    if (version == gpu->slots_version) {
        return true;
    }
    if (!reserve(engine, &gpu->slots, world->slot_count, sizeof(rtk_location))) {
        return false;
    }
    rtk_compute_fill(engine, gpu->slots.data, RTK_NONE, 2 * (size_t)world->slot_count);
    for (uint32_t i = 0; i < world->table_count; i++) {
        const rtk_table *table = rtk_table_numbered(engine, i);
        rtk_gpu_locate(engine, table->rows,
                       &(rtk_slot_buffers){placed(table, table->columns), gpu->slots.data},
                       &(rtk_location){.table = i});
    }
    gpu->slots_version = gpu->device.failure == RTK_OK ? version : 0;
    return true;
}

// One column of all the tables that have the type, in index order. RTK_NONE names the ids.
static void gather(rtk_engine *engine, rtk_type type, uint32_t number, void *to)
{
    const rtk_gpu_index *index = &rtk_gpu_of(engine)->indexes[type];
    const rtk_table *table;
    for (uint32_t at = 0, first = 0; (table = rtk_next_table_with(engine, type, &at)) != NULL;
         first += table->rows) {
        rtk_column *column =
            number == RTK_NONE ? table->columns : rtk_table_column(table, type, number);
        uint32_t size = (uint32_t)rtk_scalar_size(column->scalar);
        rtk_gpu_gather(engine, (uint32_t)index->words[RTK_SPACE_COUNT],
                       &(rtk_gather_buffers){index->origins.data, placed(table, column), to},
                       &(rtk_gather_values){first, table->rows, size, column->length});
    }
}

static void find_cells(rtk_engine *engine, rtk_type type, const rtk_array *listed, bool of_layers)
{
    const rtk_gpu_index *index = &rtk_gpu_of(engine)->indexes[type];
    const rtk_index *declared = &engine->world.stores[type].index;
    const rtk_space_def *def = &declared->space.def;
    rtk_cell_buffers b = {.listed = listed->data,
                          .origins = index->origins.data,
                          .extent = index->extent.data,
                          .keys = of_layers ? index->layer.data : index->plane.data};
    rtk_cell_values v = {.fixed = def->scalar == RTK_FX,
                         .of_layers = of_layers,
                         .dimensions = def->dimensions,
                         .side = def->radius,
                         .wrap = {def->wrap[0], def->wrap[1], def->wrap[2]}};
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_table_with(engine, type, &at)) != NULL;) {
        for (uint32_t axis = 0; axis < def->dimensions; axis++) {
            b.axes[axis] = placed(table, rtk_table_field(table, type, declared->field) + axis);
        }
        v.rows = table->rows;
        rtk_gpu_find_cells(engine, (uint32_t)index->words[RTK_SPACE_COUNT], &b, &v);
        v.first += table->rows;
    }
}

static void order_by_id(rtk_engine *engine, rtk_type type, uint32_t count)
{
    const rtk_gpu_index *index = &rtk_gpu_of(engine)->indexes[type];
    uint64_t *keys = index->plane.data;
    uint32_t *rows = index->by_id.data;
    const rtk_table *table;
    for (uint32_t at = 0, first = 0; (table = rtk_next_table_with(engine, type, &at)) != NULL;
         first += table->rows) {
        rtk_gpu_list(engine, table->rows,
                     &(rtk_list_buffers){placed(table, table->columns), keys + first, rows + first},
                     &(rtk_list_values){.first = first});
    }
    rtk_compute_sort(engine, keys, rows, count, 64);
}

// Stable sorts from the least significant key to the most.
static bool build(rtk_engine *engine, rtk_type type, uint32_t count, bool has_new_ids)
{
    rtk_gpu_index *index = &rtk_gpu_of(engine)->indexes[type];
    const rtk_index *declared = &engine->world.stores[type].index;
    const uint32_t dimensions = declared->space.def.dimensions;
    bool reserved = reserve(engine, &index->by_id, count, sizeof(uint32_t)) &&
                    reserve(engine, &index->origins, count, sizeof(uint32_t)) &&
                    reserve(engine, &index->plane, count, sizeof(uint64_t)) &&
                    reserve(engine, &index->entities, count, sizeof(uint64_t)) &&
                    reserve(engine, &index->layer, dimensions == 3 ? count : 0, sizeof(uint64_t)) &&
                    reserve(engine, &index->extent, 1, sizeof(uint32_t));
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        reserved = reserved && reserve(engine, &index->axes[axis], count, sizeof(uint32_t));
        index->words[RTK_SPACE_AXES + axis] = rtk_address(index->axes[axis].data);
    }
    if (!reserved) {
        return false;
    }
    index->words[RTK_SPACE_COUNT] = count;
    index->words[RTK_SPACE_SIDE] = declared->space.def.radius;
    index->words[RTK_SPACE_PLANE] = rtk_address(index->plane.data);
    index->words[RTK_SPACE_LAYER] = rtk_address(index->layer.data);
    index->words[RTK_SPACE_EXTENT] = rtk_address(index->extent.data);

    if (has_new_ids) {
        order_by_id(engine, type, count);
    }
    rtk_compute_fill(engine, index->extent.data, 0, 1);
    find_cells(engine, type, &index->by_id, false);
    rtk_compute_sort(engine, index->plane.data, index->origins.data, count, 64);
    if (dimensions == 3) {
        find_cells(engine, type, &index->origins, true);
        rtk_compute_sort(engine, index->layer.data, index->origins.data, count, 32);
        find_cells(engine, type, &index->origins, false);
    }
    gather(engine, type, RTK_NONE, index->entities.data);
    uint32_t first_column = engine->schema.types[type].fields[declared->field].first_column;
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        gather(engine, type, first_column + axis, index->axes[axis].data);
    }
    return engine->device->failure == RTK_OK;
}

static bool refresh(rtk_engine *engine, rtk_type type)
{
    rtk_gpu_index *index = &rtk_gpu_of(engine)->indexes[type];
    uint64_t ids_version = 1, version = 0;
    uint32_t count = 0;
    for (uint32_t i = 0; i < engine->world.table_count; i++) {
        const rtk_table *table = rtk_table_numbered(engine, i);
        if (rtk_set_has(&table->types, type)) {
            const rtk_column *lanes =
                rtk_table_field(table, type, engine->world.stores[type].index.field);
            ids_version += table->columns[0].version;
            for (uint32_t lane = 0; lane < lanes->width; lane++) {
                version += lanes[lane].version;
            }
            count += table->rows;
        }
    }
    version += ids_version;
    if (version == index->version) {
        return true;
    }
    rtk_mark mark = rtk_profiler_begin(engine, RTK_ROW_NEIGHBOURS);
    bool built = build(engine, type, count, ids_version != index->ids_version);
    rtk_profiler_end(engine, mark, count);
    index->version = built ? version : 0;
    index->ids_version = built ? ids_version : 0;
    return built;
}

bool rtk_gpu_bind_space(rtk_engine *engine, const rtk_use *use, rtk_binding *binding,
                        void **columns)
{
    if (!refresh(engine, use->type)) {
        return false;
    }
    rtk_gpu_index *index = &rtk_gpu_of(engine)->indexes[use->type];
    const rtk_index *declared = &engine->world.stores[use->type].index;
    const rtk_type_info *info = &engine->schema.types[use->type];
    rtk_space_bind(&declared->space, binding);
    binding->keys = index->entities.data;
    binding->source = index->words;

    // The first pass measures, and the second gathers.
    for (int gathers = 0; gathers < 2; gathers++) {
        size_t size = 0;
        for (uint32_t i = 0; i < info->column_count; i++) {
            const rtk_column_info *column = &info->columns[i];
            if (column->field == declared->field) {
                columns[i] = index->axes[column->lane].data;
            } else if (use->touches[i]) {
                if (gathers) {
                    columns[i] = (char *)index->columns.data + size;
                    gather(engine, use->type, i, columns[i]);
                }
                size += rtk_padded(index->words[RTK_SPACE_COUNT] * column->length *
                                   rtk_scalar_size(column->scalar));
            }
        }
        if (!reserve(engine, &index->columns, size, 1)) {
            return false;
        }
    }
    return true;
}

const uint32_t *rtk_gpu_order(const rtk_engine *engine, const rtk_table *table)
{
    const rtk_plan *plan = engine->running->plan;
    for (const rtk_use *use = plan->uses; use < plan->uses + plan->use_count; use++) {
        const rtk_gpu_index *index = &rtk_gpu_of(engine)->indexes[use->type];
        if (use->kind == RTK_USE_SPACE && rtk_set_has(&table->types, use->type) &&
            index->words[RTK_SPACE_COUNT] == table->rows && table->rows >= LEAST_ORDERED_ROWS) {
            return index->origins.data;
        }
    }
    return NULL;
}

bool rtk_gpu_bind_inbox(rtk_engine *engine, const rtk_use *use, rtk_binding *binding)
{
    rtk_gpu_index *index = &rtk_gpu_of(engine)->indexes[use->type];
    const rtk_table *table = engine->world.stores[use->type].table;
    const bool of_events = use->kind == RTK_USE_EVENTS;
    const uint32_t first = of_events ? rtk_events_seen(engine, use->type) : 0;
    const uint32_t count = table->rows - first;
    binding->keys = placed(table, table->columns);
    binding->source = index->words;
    index->words[RTK_INBOX_FIRST] = first;
    index->words[RTK_INBOX_COUNT] = count;
    if (!of_events || count == 0) {
        return true;
    }
    if (!reserve(engine, &index->plane, count, sizeof(uint64_t)) ||
        !reserve(engine, &index->origins, count, sizeof(uint32_t))) {
        return false;
    }
    const rtk_list_buffers b = {binding->keys + first, index->plane.data, index->origins.data};
    rtk_gpu_list(engine, count, &b, &(rtk_list_values){first, true});
    rtk_compute_sort(engine, b.keys, b.rows, count, 33);
    index->words[RTK_INBOX_SLOTS] = rtk_address(b.keys);
    index->words[RTK_INBOX_ROWS] = rtk_address(b.rows);
    return true;
}
