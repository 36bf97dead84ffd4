#include "retick/reflect.h"

#include "core/digest.h"
#include "core/entities.h"
#include "core/program.h"
#include "core/restore.h"
#include "core/types.h"

static rtk_status admit(rtk_engine *engine, const void *out)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "describe the program"));
    return out != NULL ? RTK_OK : rtk_refuse(engine, "there is no place for the answer; pass one");
}

rtk_status rtk_engine_describe(rtk_engine *engine, rtk_engine_def *def)
{
    RTK_TRY(admit(engine, def));
    *def = engine->def;
    return RTK_OK;
}

rtk_status rtk_type_describe(rtk_engine *engine, rtk_type type, rtk_type_description *description)
{
    RTK_TRY(admit(engine, description));
    RTK_TRY(rtk_check_type(engine, type, 0));
    const rtk_type_info *info = &engine->schema.types[type];
    const rtk_index *index = &engine->world.stores[type].index;
    *description = (rtk_type_description){.name = info->name,
                                          .kind = info->kind,
                                          .field_count = info->field_count,
                                          .dimensions = info->dimensions,
                                          .edges = info->edges,
                                          .has_space = index->declared,
                                          .space_field = index->field,
                                          .space_radius = index->space.def.radius};
    memcpy(description->shape, info->shape, sizeof info->shape);
    memcpy(description->space_wrap, index->space.def.wrap, sizeof description->space_wrap);
    return RTK_OK;
}

bool rtk_type_find(const rtk_engine *engine, const char *name, rtk_type *type)
{
    for (rtk_type i = 0; name != NULL && i < rtk_type_count(engine); i++) {
        if (strcmp(engine->schema.types[i].name, name) == 0) {
            if (type != NULL) {
                *type = i;
            }
            return true;
        }
    }
    return false;
}

rtk_status rtk_field_describe(rtk_engine *engine, rtk_type type, uint32_t field, rtk_field_def *def)
{
    RTK_TRY(admit(engine, def));
    RTK_TRY(rtk_check_field(engine, type, field));
    const rtk_field *found = &engine->schema.types[type].fields[field];
    *def = (rtk_field_def){found->name, found->scalar, found->width, found->length, found->initial};
    return RTK_OK;
}

uint32_t rtk_system_count(const rtk_engine *engine)
{
    return engine == NULL ? 0 : engine->system_count;
}

rtk_status rtk_system_describe(rtk_engine *engine, uint32_t number,
                               rtk_system_description *description)
{
    RTK_TRY(admit(engine, description));
    if (number >= engine->system_count) {
        return rtk_refuse(engine, "there is no system %" PRIu32 "; use a number below %" PRIu32,
                          number, engine->system_count);
    }
    const rtk_system *system = engine->systems[number];
    *description = (rtk_system_description){.name = system->name,
                                            .after_count = system->after_count,
                                            .every = system->every,
                                            .budget_ms = system->budget_ms,
                                            .plan = system->plan_bytes,
                                            .plan_size = system->plan_size,
                                            .callback_missing = rtk_lacks_code(system),
                                            .digest = system->digest,
                                            .version = system->version};
    return RTK_OK;
}

const char *rtk_system_after(const rtk_engine *engine, uint32_t system, uint32_t index)
{
    return system < rtk_system_count(engine) && index < engine->systems[system]->after_count
               ? engine->systems[system]->after[index]
               : NULL;
}

bool rtk_system_uses(const rtk_engine *engine, uint32_t system, rtk_type type, bool *writes)
{
    bool uses = system < rtk_system_count(engine) && type < engine->schema.count &&
                rtk_set_has(&engine->systems[system]->reads, type);
    if (writes != NULL) {
        *writes = uses && rtk_set_has(&engine->systems[system]->writes, type);
    }
    return uses;
}

rtk_status rtk_system_attach(rtk_engine *engine, const char *name,
                             rtk_status (*callback)(void *user, rtk_engine *engine), void *user)
{
    bool idle = engine != NULL && engine->phase != RTK_PHASE_SYSTEM;
    RTK_TRY(rtk_admit(engine, idle ? RTK_READS : RTK_CHANGES, "attach a callback"));
    uint32_t number = name == NULL ? RTK_NONE : rtk_system_find(engine, name);
    if (number == RTK_NONE || engine->systems[number]->plan != NULL ||
        engine->systems[number]->version != 0 || callback == NULL) {
        return rtk_refuse(engine,
                          "no callback system is named '%s', or the callback is null; list the "
                          "systems with rtk_system_describe()",
                          name == NULL ? "" : name);
    }
    rtk_system_give_code(engine, engine->systems[number], callback, user);
    return RTK_OK;
}

static uint64_t schema_digest(const rtk_schema *schema)
{
    uint64_t digest = 0;
    for (uint32_t rank = 0; rank < schema->count; rank++) {
        const rtk_type_info *info = &schema->types[schema->by_name[rank]];
        const uint32_t facts[] = {info->kind,     info->field_count, info->dimensions,
                                  info->shape[0], info->shape[1],    info->shape[2]};
        digest = rtk_mix_bytes(rtk_mix_text(digest, info->name), facts, sizeof facts);
        for (uint32_t i = 0; i < info->field_count; i++) {
            const rtk_field *field = &info->fields[i];
            // A real counts as 0, so that a change of math alone is not blamed on the schema.
            const uint32_t shape[] = {field->scalar == schema->real ? 0 : field->scalar,
                                      field->width, field->length};
            digest = rtk_mix_bytes(rtk_mix_text(digest, field->name), shape, sizeof shape);
        }
    }
    return digest;
}

rtk_status rtk_engine_identify(rtk_engine *engine, rtk_identity *identity)
{
    RTK_TRY(admit(engine, identity));
    const rtk_engine_def *def = &engine->def;
    const uint32_t config[] = {def->entity_budget, def->churn_budget, def->deterministic};
    *identity = (rtk_identity){.seed = def->seed,
                               .tick_rate_hz = def->tick_rate_hz,
                               .math = def->math,
                               .schema = schema_digest(&engine->schema),
                               .config = rtk_mix_bytes(0, config, sizeof config)};
    return RTK_OK;
}

// The table of `to` that matches one of `from`. Returns null when memory runs out.
static rtk_table *counterpart(rtk_engine *to, const rtk_engine *from, const rtk_table *table)
{
    rtk_type_set types = {0};
    for (uint32_t rank = 0; rank < to->schema.count; rank++) {
        rtk_type ours = to->schema.by_name[rank], theirs = from->schema.by_name[rank];
        if (table == from->world.stores[theirs].table) {
            return to->world.stores[ours].table;
        }
        rtk_set_put(&types, ours, rtk_set_has(&table->types, theirs));
    }
    return table == from->world.free_list ? to->world.free_list : rtk_table_for(to, &types);
}

static rtk_status prepare_copy(rtk_engine *to, rtk_engine *from)
{
    if (from == NULL || from == to || from->shut_down || from->failed ||
        from->phase == RTK_PHASE_SYSTEM) {
        return rtk_refuse(to, "cannot copy a state from that engine; give another one that is "
                              "between ticks, and neither failed nor shut down");
    }
    bool same_math = to->def.math == from->def.math;
    if (!same_math || schema_digest(&to->schema) != schema_digest(&from->schema)) {
        return rtk_refuse(to,
                          "cannot take a state of another %s; give the engine the same math, "
                          "types, fields and grids",
                          same_math ? "schema" : "math");
    }
    if (to->def.entity_budget != 0 && rtk_world_entity_count(from) > to->def.entity_budget) {
        return rtk_fail(to, RTK_ERR_BUDGET_EXHAUSTED,
                        "the state has %zu entities, and entity_budget is %" PRIu32 "; raise it",
                        rtk_world_entity_count(from), to->def.entity_budget);
    }
    RTK_TRY(rtk_restore_admit(to, from->world.tick));
    bool reserved = rtk_buffer_reserve(&to->heap, &to->world.slots, from->world.slot_count,
                                       sizeof(rtk_location));
    const rtk_table *source;
    for (uint32_t at = 0; reserved && (source = rtk_next_state_table(from, &at)) != NULL;) {
        rtk_table *table = counterpart(to, from, source);
        reserved = table != NULL && rtk_table_reserve(table, source->rows);
    }
    return reserved ? rtk_program_seal(to) : rtk_no_memory(to, "the state");
}

rtk_status rtk_engine_copy_state(rtk_engine *to, rtk_engine *from)
{
    RTK_TRY(rtk_admit(to, RTK_RECOVERS, "replace the state"));
    RTK_TRY(prepare_copy(to, from));
    rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(to, &at)) != NULL;) {
        rtk_table_truncate(table, 0);
    }
    const rtk_table *source;
    for (uint32_t at = 0; (source = rtk_next_state_table(from, &at)) != NULL;) {
        table = counterpart(to, from, source);
        rtk_table_append(table, source->rows);
        for (uint32_t i = 0; i < table->column_count; i++) {
            memcpy(rtk_column_write(table, &table->columns[i], 0, table->rows),
                   rtk_column_read(source, &source->columns[i]),
                   table->rows * table->columns[i].row_size);
        }
    }
    to->world.tick = from->world.tick;
    to->world.seed = from->world.seed;
    to->world.stopped = from->world.stopped;
    to->world.slot_count = from->world.slot_count;
    rtk_entities_relocate(to);
    rtk_restore_finish(to);
    return RTK_OK;
}
