#include "core/neighbours.h"

#include <string.h>

#include "core/entities.h"

#define LEAST_ORDERED_ROWS 512
#define ROWS_PER_TASK 16384

static bool refresh(rtk_engine *engine, rtk_type type)
{
    rtk_index *index = &engine->world.stores[type].index;
    // Versions only rise, so their sum over all the tables, empty or not, changes when any does.
    uint64_t version = 1;
    for (uint32_t i = 0; i < engine->world.table_count; i++) {
        const rtk_table *table = rtk_table_numbered(engine, i);
        if (rtk_set_has(&table->types, type)) {
            const rtk_column *lanes = rtk_table_field(table, type, index->field);
            version += table->columns[0].version;
            for (uint32_t lane = 0; lane < lanes->width; lane++) {
                version += lanes[lane].version;
            }
        }
    }
    if (version == index->version) {
        return true;
    }
    rtk_space_source *sources = rtk_scratch_reserve(engine, RTK_SCRATCH_SOURCES,
                                                    engine->world.table_count, sizeof *sources);
    if (sources == NULL) {
        return false;
    }
    uint32_t count = 0;
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_table_with(engine, type, &at)) != NULL; count++) {
        rtk_column *lanes = rtk_table_field(table, type, index->field);
        sources[count] =
            (rtk_space_source){.entities = rtk_table_keys(table, 0), .rows = table->rows};
        for (uint32_t lane = 0; lane < lanes->width; lane++) {
            sources[count].axes[lane] = rtk_column_read(table, &lanes[lane]);
        }
    }
    rtk_mark mark = rtk_profiler_begin(engine, RTK_ROW_NEIGHBOURS);
    bool built = rtk_space_build(&engine->heap, engine->pool, &index->space, sources, count);
    rtk_profiler_end(engine, mark, index->space.count);
    // A lookup that writes may have raised its columns' versions already, ahead of its writes.
    const rtk_system *system = engine->running;
    bool lasts = system->plan->order == RTK_ORDER_PARALLEL || !rtk_set_has(&system->writes, type);
    index->version = built && lasts ? version : 0;
    return built;
}

// One column of all the tables that have the type, end to end. There is at least one row.
static const void *concatenate(rtk_engine *engine, rtk_type type, uint32_t column_number,
                               uint32_t rows)
{
    char *joined = NULL;
    size_t size = 0;
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_table_with(engine, type, &at)) != NULL;) {
        rtk_column *column = rtk_table_column(table, type, column_number);
        if (table->rows == rows) {
            return rtk_column_read(table, column);
        }
        joined = rtk_scratch_reserve(engine, RTK_SCRATCH_SOURCES, rows, column->row_size);
        if (joined == NULL) {
            return NULL;
        }
        memcpy(joined + size, rtk_column_read(table, column), table->rows * column->row_size);
        size += table->rows * column->row_size;
    }
    return joined;
}

typedef struct gathering {
    const rtk_space *space;
    char *to;
    const void *from;
    size_t row_size;
} gathering;

static void gather_some(void *user, uint32_t task, uint32_t thread)
{
    (void)thread;
    const gathering *job = user;
    size_t first = (size_t)task * ROWS_PER_TASK, left = job->space->count - first;
    rtk_gather(job->to + first * job->row_size, job->from, job->space->origins + first,
               job->row_size, left < ROWS_PER_TASK ? left : ROWS_PER_TASK);
}

static size_t row_size_of(const rtk_column_info *column)
{
    return rtk_scalar_size(column->scalar) * column->length;
}

bool rtk_neighbours_bind(rtk_engine *engine, const rtk_use *use, rtk_binding *binding,
                         void **columns)
{
    if (!refresh(engine, use->type)) {
        return false;
    }
    const rtk_type_info *info = &engine->schema.types[use->type];
    rtk_index *index = &engine->world.stores[use->type].index;
    const rtk_space *space = &index->space;
    rtk_space_bind(space, binding);

    size_t size = 0;
    for (uint32_t i = 0; i < info->column_count; i++) {
        if (use->touches[i] && info->columns[i].field != index->field) {
            size += rtk_padded(space->count * row_size_of(&info->columns[i]));
        }
    }
    if (!rtk_buffer_reserve(&engine->heap, &index->columns, size, 1)) {
        return false;
    }
    gathering job = {.space = space, .to = index->columns.data};
    for (uint32_t i = 0; i < info->column_count && space->count > 0; i++) {
        if (info->columns[i].field == index->field) {
            columns[i] = space->axes[info->columns[i].lane];
        } else if (use->touches[i]) {
            job.row_size = row_size_of(&info->columns[i]);
            job.from = concatenate(engine, use->type, i, space->count);
            if (job.from == NULL) {
                return false;
            }
            rtk_pool_run(engine->pool, (space->count - 1) / ROWS_PER_TASK + 1, gather_some, &job);
            columns[i] = job.to;
            job.to += rtk_padded(space->count * job.row_size);
        }
    }
    return true;
}

static const uint32_t *order_within(rtk_engine *engine, rtk_type type, const rtk_table *table)
{
    const rtk_space *space = &engine->world.stores[type].index.space;
    if (space->count == table->rows) {
        return space->origins;
    }
    uint32_t *rows =
        rtk_scratch_reserve(engine, RTK_SCRATCH_ORDER, (size_t)table->rows + 1, sizeof *rows);
    uint32_t first = 0;
    const rtk_table *earlier;
    for (uint32_t at = 0; (earlier = rtk_next_table_with(engine, type, &at)) != table;) {
        first += earlier->rows;
    }
    for (uint32_t i = 0, count = 0; rows != NULL && i < space->count; i++) {
        rows[count] = space->origins[i] - first;
        count += rows[count] < table->rows;
    }
    return rows;
}

const uint32_t *rtk_neighbours_order(rtk_engine *engine, const rtk_table *table)
{
    const rtk_plan *plan = engine->running->plan;
    for (uint32_t i = 0; i < plan->use_count && table->rows >= LEAST_ORDERED_ROWS; i++) {
        if (plan->uses[i].kind == RTK_USE_SPACE && rtk_set_has(&table->types, plan->uses[i].type)) {
            return order_within(engine, plan->uses[i].type, table);
        }
    }
    return NULL;
}
