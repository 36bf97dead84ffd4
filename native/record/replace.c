// Systems always travel as a program record, so a host's replacement, a log's and the return to a
// snapshot's program are all one operation.
#include "record/replace.h"

#include <stdio.h>
#include <string.h>

#include "core/events.h"
#include "core/program.h"
#include "core/types.h"
#include "record/program_codec.h"

typedef struct kept_program {
    size_t size;
    uint8_t bytes[];
} kept_program;

// All that an exchange may have to put back.
typedef struct roster {
    rtk_system *systems[RTK_MAX_SYSTEMS], *schedule[RTK_MAX_SYSTEMS];
    uint32_t count, missing_callbacks;
    uint64_t digest;
    uint32_t kept_ticks[RTK_MAX_TYPES];
} roster;

static kept_program *contents(rtk_memory *memory)
{
    return (kept_program *)(void *)((char *)memory + RTK_ALIGNMENT);
}

rtk_memory *rtk_program_keep(rtk_engine *engine)
{
    if (engine->kept_program == NULL) {
        rtk_msg_writer body = {.heap = &engine->heap};
        rtk_program_encode(&body, engine);
        if (!body.failed) {
            engine->kept_program = rtk_memory_create(body.heap, sizeof(kept_program) + body.size);
        }
        if (engine->kept_program != NULL) {
            contents(engine->kept_program)->size = body.size;
            memcpy(contents(engine->kept_program)->bytes, body.bytes.data, body.size);
        }
        rtk_buffer_release(body.heap, &body.bytes);
    }
    return engine->kept_program;
}

// The input needs no closing.
static void open_kept(rtk_input *input, rtk_limit *limit, rtk_memory *kept)
{
    *limit = (rtk_limit){.most = UINT64_MAX};
    *input = (rtk_input){.limit = limit,
                         .engine_def = rtk_engine_def_default(),
                         .name = "the program",
                         .size = UINT64_MAX,
                         .kind = RTK_RECORD_PROGRAM,
                         .bytes = contents(kept)->bytes,
                         .byte_count = contents(kept)->size};
    rtk_input_reread(input);
}

rtk_status rtk_program_open(rtk_memory *kept, rtk_allocator allocator, rtk_engine **engine,
                            char *message, size_t message_size)
{
    rtk_limit limit;
    rtk_input input;
    open_kept(&input, &limit, kept);
    input.engine_def.threads = 1;
    input.engine_def.allocator = allocator;
    rtk_description description = {0};
    return rtk_input_report(&input, rtk_program_decode(&input, &description, engine), message,
                            message_size);
}

static void swap_bytes(void *first, void *second, size_t size)
{
    for (uint8_t *a = first, *b = second, *end = a + size; a < end; a++, b++) {
        uint8_t held = *a;
        *a = *b;
        *b = held;
    }
}

static void swap_roster(rtk_engine *engine, roster *other)
{
    swap_bytes(engine->systems, other->systems, sizeof other->systems);
    swap_bytes(engine->schedule, other->schedule, sizeof other->schedule);
    swap_bytes(&engine->system_count, &other->count, sizeof other->count);
    swap_bytes(&engine->missing_callbacks, &other->missing_callbacks, sizeof(uint32_t));
    swap_bytes(&engine->digest, &other->digest, sizeof other->digest);
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        swap_bytes(&engine->world.stores[type].kept_ticks, &other->kept_ticks[type],
                   sizeof(uint32_t));
    }
}

static const rtk_system *find(rtk_system *const *systems, uint32_t count, const char *name)
{
    for (uint32_t i = 0; i < count; i++) {
        if (strcmp(systems[i]->name, name) == 0) {
            return systems[i];
        }
    }
    return NULL;
}

// Gives a new system the code that no record holds. `source` may be null.
static rtk_status inherit(rtk_engine *engine, rtk_system *system, const roster *old,
                          const rtk_engine *source)
{
    const rtk_system *before = find(old->systems, old->count, system->name);
    if (system->plan != NULL) {
        return before != NULL && before->code != NULL && before->digest == system->digest
                   ? rtk_system_bind(engine, system->name, before->code, before->scratch_size)
                   : RTK_OK;
    }
    if (!rtk_lacks_code(system)) {
        return RTK_OK;
    }
    const rtk_system *given =
        source == NULL ? NULL : find(source->systems, source->system_count, system->name);
    if (system->version != 0 || (before != NULL && before->version != 0)) {
        // Code of another version is of no use. rtk_kernel_add() gives the right one later.
        before = before != NULL && before->digest == system->digest ? before : NULL;
    }
    given = given != NULL && given->callback != NULL ? given : before;
    if (given != NULL && given->callback != NULL) {
        rtk_system_give_code(engine, system, given->callback, given->user);
        return RTK_OK;
    }
    return source == NULL || before != NULL || system->version != 0
               ? RTK_OK
               : rtk_refuse(engine,
                            "the new system '%s' is a host system, whose code no file holds; "
                            "attach its callback to the source first",
                            system->name);
}

// A pending event names its sender by a place in the schedule. One whose sender is gone counts as
// sent by the system before it, so that each reader still sees it once.
static void restamp_events(rtk_engine *engine, const roster *old)
{
    int32_t places[RTK_MAX_SYSTEMS], place = -1;
    for (uint32_t i = 0; i < RTK_MAX_SYSTEMS; i++) {
        const rtk_system *now =
            i < old->count ? find(engine->systems, engine->system_count, old->schedule[i]->name)
                           : NULL;
        place = now != NULL && (int32_t)now->position > place ? (int32_t)now->position : place;
        places[i] = place;
    }
    rtk_events_restamp(engine, places);
}

static rtk_status exchange(rtk_input *input, rtk_engine *engine, const rtk_engine *source,
                           bool is_command)
{
    roster other = {0};
    swap_roster(engine, &other);
    const rtk_phase phase = engine->phase;
    const bool failed = engine->failed;
    engine->phase = RTK_PHASE_IDLE;
    engine->sealed = engine->failed = false;
    rtk_status status = rtk_program_decode_systems(input, engine);
    for (uint32_t i = 0; i < engine->system_count && status == RTK_OK; i++) {
        status = inherit(engine, engine->systems[i], &other, source);
        if (status != RTK_OK) {
            snprintf(input->message, sizeof input->message, "%s", engine->message);
        }
    }
    engine->phase = phase;
    engine->sealed = true;
    engine->failed = failed;
    if (status == RTK_OK && is_command) {
        restamp_events(engine, &other);
    }
    if (status == RTK_OK) {
        swap_roster(engine, &other);
    }
    rtk_systems_destroy(engine);
    swap_roster(engine, &other);
    // Each system got its row as it was added, so this cannot fail.
    rtk_profiler_enrol_systems(engine);
    RTK_TRY(status);

    engine->edition++;
    engine->running = NULL;
    engine->failure.system = engine->failure.file = "";
    if (is_command && engine->tape.operations != NULL) {
        engine->tape.operations->replaced(engine);
    }
    return RTK_OK;
}

static rtk_status exchange_kept(rtk_engine *engine, rtk_memory *kept, const rtk_engine *source)
{
    rtk_limit limit;
    rtk_input input;
    open_kept(&input, &limit, kept);
    rtk_status status = exchange(&input, engine, source, source != NULL);
    return status == RTK_OK ? RTK_OK : rtk_fail(engine, status, "%s", input.message);
}

rtk_status rtk_program_reinstate(rtk_engine *engine, rtk_memory *kept)
{
    if (kept != engine->kept_program) {
        RTK_TRY(exchange_kept(engine, kept, NULL));
        rtk_memory_retain(engine->kept_program = kept);
    }
    return RTK_OK;
}

rtk_status rtk_program_read(rtk_input *input, rtk_engine *engine)
{
    rtk_memory *kept = rtk_program_keep(engine);
    bool has_it = kept != NULL && contents(kept)->size == input->byte_count &&
                  memcmp(contents(kept)->bytes, input->bytes, input->byte_count) == 0;
    return has_it ? RTK_OK : exchange(input, engine, NULL, false);
}

rtk_status rtk_replacement_play(rtk_input *input, rtk_engine *engine)
{
    return exchange(input, engine, NULL, true);
}

static bool are_alike(const rtk_field *ours, const rtk_field *theirs)
{
    return strcmp(ours->name, theirs->name) == 0 && ours->scalar == theirs->scalar &&
           ours->width == theirs->width && ours->length == theirs->length;
}

// Completes "the type T …", or returns null if the two are the same.
static const char *type_change(const rtk_engine *engine, rtk_type type, const rtk_engine *source)
{
    rtk_type other;
    const rtk_type_info *ours = &engine->schema.types[type];
    if (!rtk_type_find(source, ours->name, &other)) {
        return "is gone";
    }
    const rtk_type_info *theirs = &source->schema.types[other];
    if (ours->kind != theirs->kind) {
        return "is of another kind";
    }
    bool same_defaults = true;
    for (uint32_t i = 0; i < ours->field_count || i < theirs->field_count; i++) {
        const rtk_field *a = &ours->fields[i], *b = &theirs->fields[i];
        if (ours->field_count != theirs->field_count || !are_alike(a, b)) {
            return "has other fields";
        }
        same_defaults = same_defaults && memcmp(a->initial, b->initial, rtk_field_size(a)) == 0;
    }
    if (ours->dimensions != theirs->dimensions || ours->edges != theirs->edges ||
        memcmp(ours->shape, theirs->shape, sizeof ours->shape) != 0) {
        return "has another shape or other edges";
    }
    const rtk_index *a = &engine->world.stores[type].index, *b = &source->world.stores[other].index;
    if (a->field != b->field || a->space.def.radius != b->space.def.radius ||
        memcmp(a->space.def.wrap, b->space.def.wrap, sizeof a->space.def.wrap) != 0) {
        return "has another space";
    }
    return same_defaults ? NULL : "has other defaults";
}

#define RESTART "; only systems can change while a world runs, so restart it"

static rtk_status check_schema(rtk_engine *engine, const rtk_engine *source)
{
    const rtk_engine_def *ours = &engine->def, *theirs = &source->def;
    const char *setting = ours->math != theirs->math                     ? "math"
                          : ours->tick_rate_hz != theirs->tick_rate_hz   ? "tick_rate_hz"
                          : ours->entity_budget != theirs->entity_budget ? "entity_budget"
                                                                         : NULL;
    if (setting != NULL) {
        return rtk_refuse(engine, "the setting %s has changed" RESTART, setting);
    }
    for (rtk_type type = 0; type < source->schema.count; type++) {
        const char *name = source->schema.types[type].name;
        if (!rtk_type_find(engine, name, NULL)) {
            return rtk_refuse(engine, "the schema has changed: the type %s is new" RESTART, name);
        }
    }
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        const char *change = type_change(engine, type, source);
        if (change != NULL) {
            return rtk_refuse(engine, "the schema has changed: the type %s %s" RESTART,
                              engine->schema.types[type].name, change);
        }
    }
    return RTK_OK;
}

rtk_status rtk_program_admit(rtk_engine *engine, rtk_engine *source)
{
    RTK_TRY(rtk_admit(engine, RTK_CHANGES, "replace the program"));
    if (source == NULL || source == engine || source->shut_down) {
        return rtk_refuse(engine, "cannot take a program from that engine; give another one that "
                                  "has not shut down");
    }
    return check_schema(engine, source);
}

rtk_status rtk_program_replace(rtk_engine *engine, rtk_engine *source)
{
    RTK_TRY(rtk_program_admit(engine, source));
    rtk_status status = rtk_program_check_names(source);
    status = status == RTK_OK ? rtk_program_seal(source) : status;
    if (status != RTK_OK) {
        return rtk_fail(engine, status, "%s", source->message);
    }
    rtk_memory *kept = rtk_program_keep(source);
    if (kept == NULL) {
        return rtk_no_memory(engine, "the new program");
    }
    RTK_TRY(rtk_program_seal(engine));
    const uint64_t before = engine->digest;
    RTK_TRY(exchange_kept(engine, kept, source));
    RTK_LOG(engine, RTK_LEVEL_INFO, "system", "program_replaced", "the systems were replaced",
            rtk_number("tick", engine->world.tick), rtk_number("old_digest", before),
            rtk_number("new_digest", engine->digest));
    return RTK_OK;
}

uint64_t rtk_program_edition(const rtk_engine *engine)
{
    return engine == NULL ? 0 : engine->edition;
}
