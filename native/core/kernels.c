#include "core/kernels.h"

#include <string.h>

#include "core/commands.h"
#include "core/digest.h"
#include "core/entities.h"
#include "core/events.h"
#include "core/failure.h"
#include "core/names.h"
#include "core/program.h"
#include "core/types.h"
#include "ops/ops.h"

// An event is drafted as an input is, and no input can be deferred.
#define DEFERRED_EVENT RTK_FEED

// It is followed by its rtk_values, its types, and then each value's bytes or an event's words.
typedef struct deferred {
    rtk_command_kind kind;
    uint32_t type_count, value_count;
    rtk_entity entity;
    uint64_t size;
} deferred;

rtk_kernel_def rtk_kernel_def_default(void)
{
    return (rtk_kernel_def){.size = sizeof(rtk_kernel_def),
                            .version = 1,
                            .every = 1,
                            .budget_ms = rtk_system_def_default().budget_ms};
}

static rtk_status parse_uses(rtk_engine *engine, const char *uses, rtk_type_set *reads,
                             rtk_type_set *writes)
{
    for (const char *rest = uses != NULL && uses[0] != '\0' ? uses : NULL; rest != NULL;) {
        rtk_term term;
        RTK_TRY(rtk_term_take(engine, &rest, &term));
        rtk_set_put(reads, term.path.type, true);
        if (term.writes) {
            rtk_set_put(writes, term.path.type, true);
        }
    }
    return RTK_OK;
}

static rtk_status give_code(rtk_engine *engine, rtk_system *system, const rtk_kernel_def *def,
                            const rtk_type_set *reads, const rtk_type_set *writes)
{
    if (system->version != def->version) {
        return rtk_refuse(engine,
                          "the program has version %" PRIu32 " of kernel '%s', and this code is "
                          "version %" PRIu32 "; use the code that the program was made with",
                          system->version, system->name, def->version);
    }
    if (system->every != def->every || memcmp(&system->reads, reads, sizeof *reads) != 0 ||
        memcmp(&system->writes, writes, sizeof *writes) != 0) {
        return rtk_refuse(engine,
                          "the program's kernel '%s' has other `uses` or another `every` than this "
                          "code; use the code that the program was made with",
                          system->name);
    }
    rtk_system_give_code(engine, system, def->run, def->user);
    return RTK_OK;
}

rtk_status rtk_kernel_add(rtk_engine *engine, const rtk_kernel_def *def)
{
    bool idle = engine != NULL && engine->phase != RTK_PHASE_SYSTEM;
    RTK_TRY(rtk_admit(engine, idle ? RTK_READS : RTK_CHANGES, "add a kernel"));
    RTK_TRY(rtk_check_def(engine, def, sizeof *def, "rtk_kernel_def"));
    if (def->name == NULL || def->run == NULL || def->version == 0) {
        return rtk_refuse(engine, "the kernel lacks a name, a function or a version from 1; give "
                                  "it all three");
    }
    rtk_type_set reads = {0}, writes = {0};
    RTK_TRY(parse_uses(engine, def->uses, &reads, &writes));
    uint32_t known = rtk_system_find(engine, def->name);
    if (known != RTK_NONE && engine->systems[known]->version != 0) {
        return give_code(engine, engine->systems[known], def, &reads, &writes);
    }
    if (known == RTK_NONE && engine->sealed) {
        return rtk_refuse(engine,
                          "the program is sealed, and has no kernel '%.127s'; add it before the "
                          "first tick, and load a checkpoint with `unsealed` to add to it",
                          def->name);
    }
    rtk_access access[RTK_MAX_TYPES];
    rtk_system_def system = {.size = sizeof system,
                             .name = def->name,
                             .after = def->after,
                             .after_count = def->after_count,
                             .every = def->every,
                             .budget_ms = def->budget_ms,
                             .callback = def->run,
                             .user = def->user,
                             .access = access,
                             .version = def->version};
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        if (rtk_set_has(&reads, type)) {
            access[system.access_count++] = (rtk_access){type, rtk_set_has(&writes, type)};
        }
    }
    return rtk_system_add(engine, &system);
}

rtk_status rtk_kernels_admit(rtk_engine *engine)
{
    for (uint32_t i = 0; i < engine->system_count; i++) {
        const rtk_system *system = engine->systems[i];
        if (system->version != 0 && rtk_lacks_code(system)) {
            return rtk_refuse(engine,
                              "cannot step: '%s' is a kernel, whose code no file holds; load the "
                              "plugin that has its version %" PRIu32 " (--plugin LIB), or call "
                              "rtk_kernel_add()",
                              system->name, system->version);
        }
    }
    return RTK_OK;
}

rtk_status rtk_kernel_fail(rtk_engine *engine, const char *message)
{
    return engine == NULL
               ? RTK_ERR_INVALID_ARGUMENT
               : rtk_fail(engine, RTK_ERR_SYSTEM_FAILED, "%s", message == NULL ? "" : message);
}

static bool is_in_kernel(const rtk_engine *engine)
{
    return engine != NULL && engine->phase == RTK_PHASE_SYSTEM && engine->running->version != 0;
}

uint64_t rtk_kernel_random(const rtk_engine *engine, rtk_entity entity, uint32_t draw)
{
    if (!is_in_kernel(engine)) {
        return 0;
    }
    const rtk_world *world = &engine->world;
    uint64_t key = rtk_mix(rtk_mix(world->seed, engine->running->name_hash), world->tick);
    return rtk_random_bits(key, entity == 0 ? RTK_NONE : (uint32_t)entity, draw);
}

static size_t in_words(size_t size)
{
    return (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
}

static size_t head_size(const rtk_command *command)
{
    return in_words(sizeof(deferred) + command->value_count * sizeof(rtk_values) +
                    command->type_count * sizeof(rtk_type));
}

static size_t value_size(const rtk_engine *engine, const rtk_values *values)
{
    return rtk_field_size(&engine->schema.types[values->type].fields[values->field]);
}

// Queues a command without its values' bytes, and returns where `size` of those go; else null.
static void *enqueue(rtk_engine *engine, const rtk_draft *draft, size_t size)
{
    const rtk_command *command = &draft->command;
    size_t whole = head_size(command) + in_words(size);
    char *queue =
        rtk_scratch_reserve(engine, RTK_SCRATCH_DEFERRED, engine->deferred_size + whole, 1);
    if (queue == NULL) {
        return NULL;
    }
    deferred *head = (deferred *)(void *)(queue + engine->deferred_size);
    engine->deferred_size += whole;
    *head =
        (deferred){command->kind, command->type_count, command->value_count, draft->entity, whole};
    rtk_values *values = memcpy(head + 1, draft->values, command->value_count * sizeof *values);
    memcpy(values + command->value_count, draft->types, command->type_count * sizeof(rtk_type));
    return (char *)head + head_size(command);
}

static rtk_status admit(rtk_engine *engine)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "defer a change"));
    return is_in_kernel(engine)
               ? RTK_OK
               : rtk_refuse(engine, "cannot defer a change outside a kernel; make it at once, as "
                                    "with rtk_world_spawn()");
}

static rtk_status defer(rtk_engine *engine, rtk_command_kind kind, rtk_entity entity,
                        const rtk_value *values, uint32_t count)
{
    RTK_TRY(admit(engine));
    rtk_draft draft;
    RTK_TRY(rtk_draft_fill(engine, &draft, kind, entity, values, count));
    RTK_TRY(rtk_command_check(engine, &draft.command));
    size_t size = 0;
    for (uint32_t i = 0; i < draft.command.value_count; i++) {
        size += in_words(value_size(engine, &draft.values[i]));
    }
    char *bytes = enqueue(engine, &draft, size);
    if (bytes == NULL) {
        return rtk_no_memory(engine, "a deferred change");
    }
    for (uint32_t i = 0; i < draft.command.value_count; i++) {
        memcpy(bytes, draft.values[i].data, value_size(engine, &draft.values[i]));
        bytes += in_words(value_size(engine, &draft.values[i]));
    }
    return RTK_OK;
}

rtk_status rtk_defer_spawn(rtk_engine *engine, const rtk_value *values, uint32_t count)
{
    return defer(engine, RTK_SPAWN, 0, values, count);
}

rtk_status rtk_defer_despawn(rtk_engine *engine, rtk_entity entity)
{
    return defer(engine, RTK_DESPAWN, entity, NULL, 0);
}

rtk_status rtk_defer_add(rtk_engine *engine, rtk_entity entity, const rtk_value *values,
                         uint32_t count)
{
    return defer(engine, RTK_ADD, entity, values, count);
}

rtk_status rtk_defer_remove(rtk_engine *engine, rtk_entity entity, const char *name)
{
    return defer(engine, RTK_REMOVE, entity, &(rtk_value){.name = name}, 1);
}

rtk_status rtk_defer_stop(rtk_engine *engine)
{
    return defer(engine, RTK_STOP, 0, NULL, 0);
}

static uint64_t packed(rtk_scalar scalar, const char *bytes)
{
    uint64_t word = 0;
    memcpy(&word, bytes, rtk_scalar_size(scalar));
    return scalar == RTK_F32    ? rtk_pack_f32(rtk_unpack_f32(word))
           : scalar == RTK_F64  ? rtk_pack_f64(rtk_unpack_f64(word))
           : scalar == RTK_BOOL ? word != 0
                                : word;
}

rtk_status rtk_defer_event(rtk_engine *engine, rtk_entity target, const char *name,
                           const void *data, size_t size)
{
    RTK_TRY(admit(engine));
    rtk_draft draft;
    RTK_TRY(
        rtk_draft_fill(engine, &draft, DEFERRED_EVENT, target, &(rtk_value){name, data, size}, 1));
    RTK_TRY(rtk_check_type(engine, draft.types[0], RTK_EVENT));
    const rtk_type_info *info = &engine->schema.types[draft.types[0]];
    size_t word_count = 0;
    for (uint32_t i = 0; i < info->column_count; i++) {
        word_count += info->columns[i].length;
    }
    uint64_t *words = enqueue(engine, &draft, word_count * sizeof *words);
    if (words == NULL) {
        return rtk_no_memory(engine, "a deferred event");
    }
    // The draft has the values of one field, or of all in order.
    const rtk_values *given = draft.values, *end = given + draft.command.value_count;
    for (uint32_t i = 0; i < info->field_count; i++) {
        const rtk_field *field = &info->fields[i];
        const char *bytes = given < end && given->field == i ? given++->data : field->initial;
        for (size_t lane = 0; lane < field->width; lane++) {
            for (size_t element = 0; element < field->length; element++) {
                size_t at = (element * field->width + lane) * rtk_scalar_size(field->scalar);
                *words++ = packed(field->scalar, bytes + at);
            }
        }
    }
    return RTK_OK;
}

static rtk_status apply(rtk_engine *engine, deferred *head)
{
    rtk_values *values = (rtk_values *)(head + 1);
    rtk_command command = rtk_command_default();
    command.kind = head->kind;
    command.entities = &head->entity;
    command.values = values;
    command.value_count = head->value_count;
    command.types = (const rtk_type *)(values + head->value_count);
    command.type_count = head->type_count;
    const char *bytes = (const char *)head + head_size(&command);
    if (head->kind == DEFERRED_EVENT) {
        return rtk_events_send(engine, command.types[0], head->entity, (const void *)bytes)
                   ? RTK_OK
                   : rtk_no_memory(engine, "its events");
    }
    for (uint32_t i = 0; i < head->value_count; i++) {
        values[i].data = bytes;
        bytes += in_words(value_size(engine, &values[i]));
    }
    bool is_gone = head->entity != 0 && !rtk_world_is_alive(engine, head->entity);
    return is_gone ? RTK_OK : rtk_command_apply(engine, &command);
}

rtk_status rtk_kernel_finish(rtk_engine *engine, rtk_status status)
{
    if (status != RTK_OK && engine->message[0] == '\0') {
        rtk_fail(engine, status, "it returned %s", rtk_status_name(status));
    }
    char *queue = engine->scratch[RTK_SCRATCH_DEFERRED].data;
    for (size_t at = 0; at < engine->deferred_size && status == RTK_OK;) {
        deferred *head = (deferred *)(void *)(queue + at);
        at += (size_t)head->size;
        status = apply(engine, head);
    }
    engine->deferred_size = 0;
    return status == RTK_OK ? RTK_OK : rtk_fail_tick(engine, status, NULL, 0);
}
