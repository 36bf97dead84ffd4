#include "core/present.h"

#include <string.h>

#include "core/entities.h"
#include "core/platform.h"
#include "core/types.h"
#include "ops/ops.h"

typedef struct record {
    rtk_entity entity;
    uint64_t epoch;
    uint32_t previous[3], current[3];
} record;

static uint32_t present_value(const rtk_table *table, rtk_column *lane, uint32_t row)
{
    uint32_t bits;
    memcpy(&bits, (const char *)rtk_column_read(table, lane) + row * sizeof bits, sizeof bits);
    return bits;
}

// Without memory for records, sampling gives present positions, which is no reason to fail a tick.
static bool cover_slots(rtk_engine *engine)
{
    rtk_presentation *shown = &engine->presentation;
    uint32_t count = engine->world.slot_count;
    if (count > shown->record_count) {
        if (!rtk_buffer_reserve(&engine->heap, &shown->records,
                                count > engine->def.entity_budget ? count
                                                                  : engine->def.entity_budget,
                                sizeof(record))) {
            return false;
        }
        memset((record *)shown->records.data + shown->record_count, 0,
               (count - shown->record_count) * sizeof(record));
        shown->record_count = count;
    }
    return true;
}

void rtk_present_tick(rtk_engine *engine, bool records)
{
    rtk_presentation *shown = &engine->presentation;
    uint64_t last_epoch = shown->epoch++;
    const rtk_table *table;
    for (uint32_t at = 0; records && (table = rtk_next_table_with(engine, shown->type, &at)) &&
                          cover_slots(engine);) {
        const rtk_entity *entities = rtk_table_keys(table, 0);
        rtk_column *lanes = rtk_table_field(table, shown->type, shown->field);
        for (uint32_t row = 0; row < table->rows; row++) {
            record *seen = (record *)shown->records.data + (uint32_t)entities[row];
            bool follows = seen->entity == entities[row] && seen->epoch == last_epoch;
            for (uint32_t lane = 0; lane < lanes->width; lane++) {
                uint32_t value = present_value(table, &lanes[lane], row);
                seen->previous[lane] = follows ? seen->current[lane] : value;
                seen->current[lane] = value;
            }
            seen->entity = entities[row];
            seen->epoch = shown->epoch;
        }
    }
}

void rtk_present_frame(rtk_engine *engine, uint64_t billionths)
{
    uint64_t floats = rtk_floats_pin();
    engine->presentation.alpha =
        (uint32_t)(engine->schema.real == RTK_FX
                       ? (billionths * 65536 + RTK_NS_PER_SECOND / 2) / RTK_NS_PER_SECOND
                       : rtk_pack_f32(rtk_div_f32(rtk_f32_from_u64(billionths), 1e9f)));
    rtk_floats_restore(floats);
}

rtk_status rtk_present_follow(rtk_engine *engine, rtk_type type, uint32_t field)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "change the presentation"));
    RTK_TRY(rtk_check_vector_field(engine, type, field));
    engine->presentation.type = type;
    engine->presentation.field = field;
    engine->presentation.epoch++;
    return RTK_OK;
}

void rtk_present_alpha(const rtk_engine *engine, void *alpha)
{
    if (engine != NULL && alpha != NULL) {
        memcpy(alpha, &engine->presentation.alpha, sizeof engine->presentation.alpha);
    }
}

#define LERP(t, a, b, alpha)                                                                       \
    rtk_pack_##t(rtk_add_##t(                                                                      \
        rtk_unpack_##t(a),                                                                         \
        rtk_mul_##t(rtk_sub_##t(rtk_unpack_##t(b), rtk_unpack_##t(a)), rtk_unpack_##t(alpha))))

rtk_status rtk_present_sample(rtk_engine *engine, const rtk_entity *entities, size_t count,
                              void *out)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "sample positions"));
    const rtk_presentation *shown = &engine->presentation;
    RTK_TRY(rtk_world_read(engine, shown->type, shown->field, entities, count, out));
    uint32_t width = engine->schema.types[shown->type].fields[shown->field].width;
    uint64_t floats = rtk_floats_pin();
    for (size_t i = 0; i < count; i++) {
        if ((uint32_t)entities[i] >= shown->record_count) {
            continue;
        }
        const record *seen = (const record *)shown->records.data + (uint32_t)entities[i];
        bool recorded = seen->entity == entities[i] && seen->epoch == shown->epoch;
        for (uint32_t lane = 0; recorded && lane < width; lane++) {
            uint32_t from = seen->previous[lane], to = seen->current[lane];
            uint32_t value =
                (uint32_t)(engine->schema.real == RTK_FX ? LERP(fx, from, to, shown->alpha)
                                                         : LERP(f32, from, to, shown->alpha));
            memcpy((char *)out + (i * width + lane) * sizeof value, &value, sizeof value);
        }
    }
    rtk_floats_restore(floats);
    return RTK_OK;
}
