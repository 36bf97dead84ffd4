#include "record/state_check.h"

#include <string.h>

#include "core/commands.h"
#include "core/entities.h"
#include "ops/ops.h"

// With as many ids as slots, and each in a slot of its own, every slot has exactly one.
static rtk_status check_ids(rtk_engine *engine)
{
    const rtk_world *world = &engine->world;
    if (world->slot_count == 0) {
        return RTK_OK;
    }
    uint8_t *taken = memset(world->slots.data, 0, world->slot_count);
    for (uint32_t i = 0; i <= world->table_count; i++) {
        const rtk_table *table =
            i < world->table_count ? rtk_table_numbered(engine, i) : world->free_list;
        const rtk_entity *ids = rtk_table_keys(table, 0);
        for (uint32_t row = 0; row < table->rows; row++) {
            uint32_t slot = (uint32_t)ids[row];
            const char *fault = ids[row] >> 32 == 0         ? "has generation 0"
                                : slot >= world->slot_count ? "names a slot beyond the last"
                                : taken[slot]++ > 0         ? "shares its slot with another"
                                                            : NULL;
            if (fault != NULL) {
                return rtk_refuse(engine, "entity %" PRIu64 " %s", ids[row], fault);
            }
        }
    }
    return RTK_OK;
}

static bool ascends_below(const uint64_t *keys, uint32_t count, uint64_t end)
{
    for (uint32_t i = 0; i < count; i++) {
        if (keys[i] >= end || (i > 0 && keys[i] < keys[i - 1])) {
            return false;
        }
    }
    return true;
}

static rtk_status check_queue(rtk_engine *engine, rtk_type type)
{
    const rtk_type_info *info = &engine->schema.types[type];
    const rtk_table *table = engine->world.stores[type].table;
    if (info->kind == RTK_EVENT && !ascends_below(rtk_table_keys(table, 1), table->rows,
                                                  engine->world.tick * RTK_MAX_SYSTEMS)) {
        return rtk_refuse(engine, "the stamps of '%s' are unsorted, or in the future", info->name);
    }
    if (info->kind == RTK_INPUT &&
        !ascends_below(rtk_table_keys(table, 0), table->rows, RTK_MAX_PLAYER + 1)) {
        return rtk_refuse(engine, "the players of '%s' are unsorted, or too high", info->name);
    }
    return RTK_OK;
}

static bool is_canonical(rtk_scalar scalar, const void *values, size_t count)
{
    uint64_t odd = 0;
    if (scalar == RTK_BOOL) {
        for (const uint8_t *bits = values, *end = bits + count; bits < end; bits++) {
            odd |= *bits > 1;
        }
    } else if (scalar == RTK_F32) {
        for (const uint32_t *bits = values, *end = bits + count; bits < end; bits++) {
            odd |= rtk_pack_f32(rtk_unpack_f32(*bits)) ^ *bits;
        }
    } else if (scalar == RTK_F64) {
        for (const uint64_t *bits = values, *end = bits + count; bits < end; bits++) {
            odd |= rtk_pack_f64(rtk_unpack_f64(*bits)) ^ *bits;
        }
    }
    return odd == 0;
}

static rtk_status check_values(rtk_engine *engine, const rtk_table *table, rtk_type type)
{
    const rtk_type_info *info = &engine->schema.types[type];
    for (uint32_t i = 0; i < info->column_count; i++) {
        rtk_column *column = rtk_table_column(table, type, i);
        uint64_t floats = rtk_floats_pin();
        bool canonical = is_canonical(column->scalar, rtk_column_read(table, column),
                                      (size_t)table->rows * column->length);
        rtk_floats_restore(floats);
        if (!canonical) {
            return rtk_refuse(engine, "%s.%s holds a %s that is not canonical", info->name,
                              info->fields[info->columns[i].field].name,
                              column->scalar == RTK_BOOL ? "bool" : "NaN");
        }
    }
    return RTK_OK;
}

rtk_status rtk_state_check(rtk_engine *engine)
{
    RTK_TRY(check_ids(engine));
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        RTK_TRY(check_queue(engine, type));
        const rtk_table *table;
        for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
            if (rtk_set_has(&table->types, type)) {
                RTK_TRY(check_values(engine, table, type));
            }
        }
    }
    return RTK_OK;
}
