// Sealing a program: ordering its systems, checking what they need, and taking its digest.
#include <stdio.h>

#include "core/digest.h"
#include "core/program.h"
#include "core/types.h"

static rtk_status check_dependencies(rtk_engine *engine)
{
    for (uint32_t i = 0; i < engine->system_count; i++) {
        const rtk_system *system = engine->systems[i];
        for (uint32_t j = 0; j < system->after_count; j++) {
            if (rtk_system_find(engine, system->after[j]) == RTK_NONE) {
                rtk_refuse(engine,
                           "system '%s' runs after '%s', which is missing; add that system, or "
                           "take it out of `after`",
                           system->name, system->after[j]);
                return RTK_REFUSED(
                    engine, "system", "dep_missing", rtk_text("system", system->name),
                    rtk_text("missing_dep", system->after[j]), rtk_number("position", j));
            }
        }
    }
    return RTK_OK;
}

// The first of a system's dependencies that has no place yet, or RTK_NONE.
static uint32_t waits_for(const rtk_engine *engine, uint32_t number)
{
    const rtk_system *system = engine->systems[number];
    for (uint32_t i = 0; i < system->after_count; i++) {
        uint32_t other = rtk_system_find(engine, system->after[i]);
        if (engine->systems[other]->position == RTK_NONE) {
            return other;
        }
    }
    return RTK_NONE;
}

static rtk_status refuse_cycle(rtk_engine *engine)
{
    uint32_t start = 0;
    while (engine->systems[start]->position != RTK_NONE) {
        start++;
    }
    bool seen[RTK_MAX_SYSTEMS] = {false};
    for (; !seen[start]; start = waits_for(engine, start)) {
        seen[start] = true;
    }
    char cycle[RTK_MESSAGE_SIZE / 2];
    size_t length = 0;
    uint32_t at = start;
    do {
        length += (size_t)snprintf(cycle + length, sizeof cycle - length, "%s%s",
                                   length > 0 ? "," : "", engine->systems[at]->name);
        at = waits_for(engine, at);
    } while (at != start && length < sizeof cycle);
    rtk_refuse(engine, "the systems %s run after one another in a cycle; take one out of `after`",
               cycle);
    return RTK_REFUSED(engine, "system", "dependency_cycle", rtk_text("cycle", cycle));
}

// Each place goes to the earliest registered system whose dependencies all have theirs.
static rtk_status order_systems(rtk_engine *engine)
{
    RTK_TRY(check_dependencies(engine));
    for (uint32_t i = 0; i < engine->system_count; i++) {
        engine->systems[i]->position = RTK_NONE;
    }
    for (uint32_t position = 0; position < engine->system_count; position++) {
        uint32_t next = 0;
        while (next < engine->system_count && (engine->systems[next]->position != RTK_NONE ||
                                               waits_for(engine, next) != RTK_NONE)) {
            next++;
        }
        if (next == engine->system_count) {
            return refuse_cycle(engine);
        }
        engine->schedule[position] = engine->systems[next];
        engine->systems[next]->position = position;
    }
    return RTK_OK;
}

static rtk_status check_use(rtk_engine *engine, const rtk_system *system, const rtk_use *use)
{
    const rtk_type_info *info = &engine->schema.types[use->type];
    const rtk_index *index = &engine->world.stores[use->type].index;
    if (use->kind == RTK_USE_SPACE && !index->declared) {
        return rtk_refuse(engine,
                          "system '%s' looks for neighbours among %s, which has no space; call "
                          "add_space(%s, \"<its position field>\", radius=...)",
                          system->name, info->name, info->name);
    }
    uint32_t dimensions =
        use->kind == RTK_USE_SPACE ? index->space.def.dimensions : info->dimensions;
    if (use->dimensions != 0 && use->dimensions != dimensions) {
        return rtk_refuse(engine,
                          "system '%s' gives %" PRIu32 " coordinates for %s, which was added with "
                          "%" PRIu32 "; make them agree",
                          system->name, use->dimensions, info->name, dimensions);
    }
    return RTK_OK;
}

static rtk_status check_needs(rtk_engine *engine, const rtk_system *system)
{
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        const rtk_type_info *info = &engine->schema.types[type];
        if (rtk_set_has(&system->reads, type) && info->kind == RTK_GRID && info->dimensions == 0) {
            return rtk_refuse(engine,
                              "system '%s' uses the grid %s, which has no shape; call "
                              "add_grid(%s, shape=...)",
                              system->name, info->name, info->name);
        }
    }
    for (uint32_t i = 0; system->plan != NULL && i < system->plan->use_count; i++) {
        RTK_TRY(check_use(engine, system, &system->plan->uses[i]));
    }
    return RTK_OK;
}

static uint64_t mix_type(uint64_t digest, const rtk_type_info *info, const rtk_index *index)
{
    const rtk_space_def *space = &index->space.def;
    const uint32_t facts[] = {info->kind,     info->field_count, info->dimensions, info->shape[0],
                              info->shape[1], info->shape[2],    info->edges,      index->field,
                              space->radius,  space->wrap[0],    space->wrap[1],   space->wrap[2]};
    digest = rtk_mix_bytes(rtk_mix_text(digest, info->name), facts, sizeof facts);
    for (const rtk_field *field = info->fields; field < info->fields + info->field_count; field++) {
        const uint32_t shape[] = {field->scalar, field->width, field->length};
        digest = rtk_mix_bytes(rtk_mix_text(digest, field->name), shape, sizeof shape);
        digest = rtk_mix_bytes(digest, field->initial, rtk_field_size(field));
    }
    return digest;
}

static uint64_t digest_of(const rtk_engine *engine)
{
    const uint32_t settings[] = {RTK_ARITHMETIC_VERSION, engine->def.tick_rate_hz,
                                 engine->def.math,       engine->def.entity_budget,
                                 engine->schema.count,   engine->system_count};
    uint64_t digest = rtk_mix_bytes(0, settings, sizeof settings);
    for (uint32_t rank = 0; rank < engine->schema.count; rank++) {
        rtk_type type = engine->schema.by_name[rank];
        digest = mix_type(digest, &engine->schema.types[type], &engine->world.stores[type].index);
    }
    for (uint32_t i = 0; i < engine->system_count; i++) {
        const rtk_system *system = engine->schedule[i];
        digest =
            rtk_mix(rtk_mix(rtk_mix(digest, system->name_hash), system->every), system->digest);
    }
    return rtk_modules_digest(engine, digest);
}

rtk_status rtk_program_digest(rtk_engine *engine, uint64_t *digest)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "take the program's digest"));
    if (digest == NULL) {
        return rtk_refuse(engine, "there is no place for the digest; pass one");
    }
    if (!engine->sealed) {
        RTK_TRY(order_systems(engine));
        engine->digest = digest_of(engine);
    }
    *digest = engine->digest;
    return RTK_OK;
}

static void keep_events_for(rtk_engine *engine, const rtk_system *system)
{
    for (rtk_type type = 0; system->version != 0 && type < engine->schema.count; type++) {
        rtk_store *store = &engine->world.stores[type];
        if (engine->schema.types[type].kind == RTK_EVENT && rtk_set_has(&system->reads, type) &&
            store->kept_ticks < system->every) {
            store->kept_ticks = system->every;
        }
    }
    for (uint32_t i = 0; system->plan != NULL && i < system->plan->use_count; i++) {
        const rtk_use *use = &system->plan->uses[i];
        rtk_store *store = &engine->world.stores[use->type];
        if (use->kind == RTK_USE_EVENTS && store->kept_ticks < system->every) {
            store->kept_ticks = system->every;
        }
    }
}

rtk_status rtk_program_seal(rtk_engine *engine)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "seal the program"));
    if (engine->sealed) {
        return RTK_OK;
    }
    RTK_TRY(rtk_program_digest(engine, &engine->digest));
    for (uint32_t i = 0; i < engine->system_count; i++) {
        RTK_TRY(check_needs(engine, engine->systems[i]));
    }
    for (uint32_t i = 0; i < engine->system_count; i++) {
        keep_events_for(engine, engine->systems[i]);
    }
    engine->sealed = true;
    return RTK_OK;
}
