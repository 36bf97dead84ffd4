// One value at a time, by name.
#include <string.h>

#include "core/entities.h"
#include "core/names.h"
#include "core/types.h"
#include "ops/ops.h"

// A write says which value a name means, for reading as well.
static rtk_status draft_write(rtk_engine *engine, rtk_draft *draft, rtk_entity entity,
                              const rtk_value *value)
{
    RTK_TRY(rtk_draft_fill(engine, draft, RTK_WRITE, entity, value, 1));
    const rtk_type_info *info = &engine->schema.types[draft->types[0]];
    if (info->kind == RTK_COMPONENT) {
        return rtk_check_entity(engine, entity, draft->types[0], "stale_entity_access");
    }
    if (info->kind != RTK_RESOURCE || entity != 0) {
        return rtk_refuse(engine,
                          "'%s' is %s; name a component with its entity or a resource with 0, or "
                          "use a query",
                          info->name, rtk_kind_name(info->kind));
    }
    return RTK_OK;
}

rtk_status rtk_world_get(rtk_engine *engine, rtk_entity entity, const char *name, void *data,
                         size_t size)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "read the world"));
    rtk_draft draft;
    RTK_TRY(draft_write(engine, &draft, entity, &(rtk_value){name, data, size}));
    uint32_t row = 0;
    const rtk_table *table =
        entity == 0 ? engine->world.stores[draft.types[0]].table : rtk_locate(engine, entity, &row);
    memset(data, 0, size);
    for (const rtk_values *to = draft.values; to < draft.values + draft.command.value_count; to++) {
        rtk_column *lanes = rtk_table_field(table, to->type, to->field);
        size_t scalar = rtk_scalar_size(lanes->scalar);
        for (uint32_t lane = 0; lane < lanes->width; lane++) {
            const char *from = rtk_column_read(table, &lanes[lane]);
            rtk_copy_strided((char *)to->data + lane * scalar, lanes->width * scalar,
                             from + row * lanes->row_size, scalar, scalar, lanes->length);
        }
    }
    return RTK_OK;
}

rtk_status rtk_world_set(rtk_engine *engine, rtk_entity entity, const char *name, const void *data,
                         size_t size)
{
    RTK_TRY(rtk_admit(engine, RTK_CHANGES, "change the world"));
    rtk_draft draft;
    RTK_TRY(draft_write(engine, &draft, entity, &(rtk_value){name, data, size}));
    return rtk_world_submit(engine, &draft.command);
}

static rtk_status submit(rtk_engine *engine, rtk_command how, rtk_entity entity,
                         const rtk_value *values, uint32_t count)
{
    RTK_TRY(rtk_admit(engine, RTK_CHANGES, "change the world"));
    rtk_draft draft;
    RTK_TRY(rtk_draft_fill(engine, &draft, how.kind, entity, values, count));
    draft.command.player = how.player;
    draft.command.spawned = how.spawned;
    return rtk_world_submit(engine, &draft.command);
}

rtk_status rtk_world_spawn(rtk_engine *engine, const rtk_value *values, uint32_t count,
                           rtk_entity *entity)
{
    return submit(engine, (rtk_command){.kind = RTK_SPAWN, .spawned = entity}, 0, values, count);
}

rtk_status rtk_world_despawn(rtk_engine *engine, rtk_entity entity)
{
    return submit(engine, (rtk_command){.kind = RTK_DESPAWN}, entity, NULL, 0);
}

rtk_status rtk_world_add(rtk_engine *engine, rtk_entity entity, const rtk_value *values,
                         uint32_t count)
{
    return submit(engine, (rtk_command){.kind = RTK_ADD}, entity, values, count);
}

rtk_status rtk_world_remove(rtk_engine *engine, rtk_entity entity, const char *name)
{
    return submit(engine, (rtk_command){.kind = RTK_REMOVE}, entity, &(rtk_value){.name = name}, 1);
}

rtk_status rtk_world_feed(rtk_engine *engine, uint32_t player, const char *name, const void *data,
                          size_t size)
{
    return submit(engine, (rtk_command){.kind = RTK_FEED, .player = player}, 0,
                  &(rtk_value){name, data, size}, 1);
}

int32_t rtk_fx_encode(double value)
{
    uint64_t floats = rtk_floats_pin();
    // Volatile, so that the arithmetic stays between the two calls.
    volatile double pinned = value;
    volatile int32_t raw = rtk_fx_from_f64(pinned);
    rtk_floats_restore(floats);
    return raw;
}

double rtk_fx_decode(int32_t raw)
{
    return rtk_f64_from_fx(raw);
}

rtk_status rtk_present_sample_floats(rtk_engine *engine, const rtk_entity *entities, size_t count,
                                     float *out)
{
    RTK_TRY(rtk_present_sample(engine, entities, count, out));
    const rtk_presentation *shown = &engine->presentation;
    size_t width = engine->schema.types[shown->type].fields[shown->field].width;
    for (size_t i = 0; i < count * width && engine->schema.real == RTK_FX; i++) {
        int32_t raw;
        memcpy(&raw, &out[i], sizeof raw);
        out[i] = rtk_f32_from_fx(raw);
    }
    return RTK_OK;
}
