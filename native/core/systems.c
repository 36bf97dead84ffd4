// Registering systems.
#include <string.h>

#include "core/digest.h"
#include "core/program.h"
#include "core/totals.h"
#include "core/types.h"

#define DEFAULT_BUDGET_MS 1.5

rtk_system_def rtk_system_def_default(void)
{
    return (rtk_system_def){
        .size = sizeof(rtk_system_def), .every = 1, .budget_ms = DEFAULT_BUDGET_MS};
}

uint32_t rtk_system_find(const rtk_engine *engine, const char *name)
{
    for (uint32_t i = 0; i < engine->system_count; i++) {
        if (strcmp(engine->systems[i]->name, name) == 0) {
            return i;
        }
    }
    return RTK_NONE;
}

static void destroy_system(rtk_engine *engine, rtk_system *system)
{
    if (system->kernel != NULL) {
        system->device->operations->discard(system->device, system->kernel);
    }
    rtk_plan_destroy(&engine->heap, system->plan);
    rtk_release(&engine->heap, system->plan_bytes);
    rtk_release(&engine->heap, system->after);
    rtk_release(&engine->heap, system->bindings);
    rtk_release(&engine->heap, system->total_offsets);
    rtk_release(&engine->heap, system);
}

void rtk_systems_destroy(rtk_engine *engine)
{
    while (engine->system_count > 0) {
        destroy_system(engine, engine->systems[--engine->system_count]);
    }
    rtk_memory_release(engine->kept_program);
    engine->kept_program = NULL;
}

static rtk_status take_dependencies(rtk_engine *engine, rtk_system *system,
                                    const rtk_system_def *def)
{
    const char *error = NULL;
    if (def->after_count > RTK_MAX_SYSTEMS || (def->after_count > 0 && def->after == NULL)) {
        rtk_refuse(engine, "system '%s' runs after %" PRIu32 " others; name at most %d",
                   system->name, def->after_count, RTK_MAX_SYSTEMS);
        error = "too_many";
    } else if ((system->after = rtk_allocate(&engine->heap, def->after_count, sizeof(rtk_name))) ==
               NULL) {
        return rtk_no_memory(engine, "a system");
    }
    for (uint32_t i = 0; i < def->after_count && error == NULL; i++) {
        if (rtk_take_name(engine, system->after[i], def->after[i], "a system in `after`") !=
            RTK_OK) {
            error = "empty_token";
        }
        for (uint32_t j = 0; j < i && error == NULL; j++) {
            if (strcmp(system->after[i], system->after[j]) == 0) {
                rtk_refuse(engine, "system '%s' names '%s' twice in `after`; name it once",
                           system->name, system->after[i]);
                error = "duplicate_token";
            }
        }
    }
    system->after_count = def->after_count;
    return error == NULL ? RTK_OK
                         : RTK_REFUSED(engine, "system", "dep_spec_invalid",
                                       rtk_text("name", system->name), rtk_text("error", error));
}

static rtk_status take_settings(rtk_engine *engine, rtk_system *system, const rtk_system_def *def)
{
    if (rtk_take_name(engine, system->name, def->name, "a system") != RTK_OK) {
        return RTK_REFUSED(engine, "system", "name_invalid", rtk_text("name", ""));
    }
    const rtk_log_field name = rtk_text("name", system->name);
    if ((def->plan == NULL) == (def->callback == NULL) ||
        (def->access_count > 0 && (def->access == NULL || def->plan != NULL)) ||
        (def->version != 0 && def->plan != NULL)) {
        rtk_refuse(engine,
                   "system '%s' has nothing or too much to run; give it a plan, or else a "
                   "callback and its access",
                   system->name);
        return RTK_REFUSED(engine, "system", "run_invalid", name);
    }
    if (!(def->budget_ms > 0)) {
        rtk_refuse(engine, "system '%s' has budget_ms %g; use a time above 0", system->name,
                   def->budget_ms);
        return RTK_REFUSED(engine, "system", "budget_invalid", name);
    }
    if (def->every == 0) {
        return rtk_refuse(engine, "system '%s' has every=0; use 1 or more", system->name);
    }
    RTK_TRY(take_dependencies(engine, system, def));
    uint32_t existing = rtk_system_find(engine, system->name);
    if (existing != RTK_NONE) {
        rtk_refuse(engine, "a system named '%s' was added already; give this one another name",
                   system->name);
        return RTK_REFUSED(engine, "system", "duplicate", name,
                           rtk_number("existing_system_id", existing + 1));
    }
    if (engine->system_count == RTK_MAX_SYSTEMS) {
        rtk_refuse(engine, "'%s' would be one more than the %d systems allowed; merge some",
                   system->name, RTK_MAX_SYSTEMS);
        RTK_LOG(engine, RTK_LEVEL_WARN, "system", "budget_exhausted", engine->message, name,
                rtk_number("systems", RTK_MAX_SYSTEMS));
        return RTK_ERR_BUDGET_EXHAUSTED;
    }
    system->name_hash = rtk_mix_text(0, system->name);
    system->every = def->every;
    system->budget_ms = def->budget_ms;
    return RTK_OK;
}

static rtk_status take_callback(rtk_engine *engine, rtk_system *system, const rtk_system_def *def)
{
    const rtk_schema *schema = &engine->schema;
    for (uint32_t i = 0; i < def->access_count; i++) {
        rtk_access access = def->access[i];
        if (access.type >= schema->count) {
            rtk_refuse(engine, "system '%s' uses type %" PRIu32 "; register it first", system->name,
                       access.type);
            return RTK_REFUSED(engine, "system", "io_unregistered", rtk_text("name", system->name));
        }
        const rtk_type_info *info = &schema->types[access.type];
        if (rtk_set_has(&system->reads, access.type)) {
            rtk_refuse(engine, "system '%s' lists '%s' twice; list it once", system->name,
                       info->name);
            return RTK_REFUSED(engine, "system", "io_duplicate", rtk_text("name", system->name),
                               rtk_number("component_id", access.type));
        }
        if (access.writes && (info->kind == RTK_INPUT || info->kind == RTK_EVENT)) {
            return rtk_refuse(engine, "system '%s' writes '%s', which is %s; only read it",
                              system->name, info->name, rtk_kind_name(info->kind));
        }
        rtk_set_put(&system->reads, access.type, true);
        rtk_set_put(&system->writes, access.type, access.writes);
    }
    for (uint32_t rank = 0; rank < schema->count; rank++) {
        rtk_type type = schema->by_name[rank];
        if (rtk_set_has(&system->reads, type)) {
            system->digest = rtk_mix(rtk_mix_text(system->digest, schema->types[type].name),
                                     rtk_set_has(&system->writes, type));
        }
    }
    if (def->version != 0) {
        system->digest = rtk_mix(system->digest, def->version);
    }
    system->version = def->version;
    system->callback = def->callback;
    system->user = def->user;
    return RTK_OK;
}

static rtk_status take_plan(rtk_engine *engine, rtk_system *system, const rtk_system_def *def)
{
    char cause[RTK_MESSAGE_SIZE / 2];
    rtk_status status = rtk_plan_create(&engine->heap, &engine->schema, def->plan, def->plan_size,
                                        &system->plan, cause, sizeof cause);
    if (status != RTK_OK) {
        return rtk_fail(engine, status, "the plan of system '%s' is refused: %s", system->name,
                        cause);
    }
    const rtk_plan *plan = system->plan;
    system->digest = rtk_mix_bytes(0, def->plan, plan->code_size);
    for (const rtk_use *use = plan->uses; use < plan->uses + plan->use_count; use++) {
        rtk_set_put(&system->reads, use->type, true);
        if (use->kind == RTK_USE_OWN || use->kind == RTK_USE_WITH) {
            rtk_set_put(&system->required, use->type, true);
        } else if (use->kind == RTK_USE_WITHOUT) {
            rtk_set_put(&system->excluded, use->type, true);
        }
        for (uint32_t i = 0; i < engine->schema.types[use->type].column_count; i++) {
            if (use->touches[i] & ~RTK_TOUCH_READ) {
                rtk_set_put(&system->writes, use->type, true);
            }
        }
    }
    system->plan_bytes = rtk_duplicate(&engine->heap, def->plan, def->plan_size);
    system->plan_size = def->plan_size;
    system->bindings = rtk_allocate_zeroed(&engine->heap, plan->use_count, sizeof(rtk_binding));
    system->device = plan->order == RTK_ORDER_PARALLEL ? engine->device : engine->cpu;
    system->kernel = system->device->operations->build(system->device, plan, NULL, 0);
    if (system->plan_bytes == NULL || system->bindings == NULL || system->kernel == NULL) {
        return rtk_no_memory(engine, "a system");
    }
    return rtk_totals_lay_out(engine, system);
}

rtk_status rtk_system_add(rtk_engine *engine, const rtk_system_def *def)
{
    if (rtk_admit(engine, RTK_REGISTERS, "add a system") != RTK_OK) {
        if (engine != NULL && engine->sealed && !engine->shut_down) {
            RTK_LOG(engine, RTK_LEVEL_WARN, "system", "schedule_stale", engine->message,
                    rtk_number("scheduled_systems", engine->system_count),
                    rtk_number("current_systems", engine->system_count + 1));
        }
        return RTK_ERR_INVALID_ARGUMENT;
    }
    RTK_TRY(rtk_check_def(engine, def, sizeof *def, "rtk_system_def"));
    rtk_system *system = rtk_allocate_zeroed(&engine->heap, 1, sizeof *system);
    if (system == NULL) {
        return rtk_no_memory(engine, "a system");
    }
    uint64_t floats = rtk_floats_pin();
    rtk_status status = take_settings(engine, system, def);
    if (status == RTK_OK) {
        status = (def->plan != NULL ? take_plan : take_callback)(engine, system, def);
    }
    rtk_floats_restore(floats);
    if (status == RTK_OK) {
        engine->systems[engine->system_count++] = system;
        status = rtk_profiler_enrol_systems(engine);
        engine->system_count -= status != RTK_OK;
    }
    if (status != RTK_OK) {
        destroy_system(engine, system);
    }
    return status;
}

rtk_status rtk_system_bind(rtk_engine *engine, const char *name, void (*code)(void),
                           size_t scratch_size)
{
    bool idle = engine != NULL && engine->phase != RTK_PHASE_SYSTEM;
    RTK_TRY(rtk_admit(engine, idle ? RTK_READS : RTK_CHANGES, "bind code"));
    uint32_t number = name == NULL ? RTK_NONE : rtk_system_find(engine, name);
    if (number == RTK_NONE || engine->systems[number]->plan == NULL) {
        return rtk_refuse(engine, "no system with a plan is named '%s'; add it first",
                          name == NULL ? "" : name);
    }
    rtk_system *system = engine->systems[number];
    rtk_device *device = system->device;
    uint64_t floats = rtk_floats_pin();
    rtk_kernel *kernel =
        device->operations->build(device, system->plan, (rtk_code *)code, scratch_size);
    rtk_floats_restore(floats);
    if (kernel == NULL) {
        return rtk_no_memory(engine, "a system");
    }
    device->operations->discard(device, system->kernel);
    system->kernel = kernel;
    system->code = code;
    system->scratch_size = scratch_size;
    return RTK_OK;
}
