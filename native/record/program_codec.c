#include "record/program_codec.h"

#include <stdio.h>
#include <string.h>

#include "core/program.h"
#include "core/types.h"
#include "record/command_codec.h"

// An entity's share of the slots, the free list and one table's ids.
#define LEAST_ENTITY_SIZE 24u
// A program with modules has one more.
#define KEY_COUNT 14u

static rtk_status check_name(rtk_engine *engine, const char *name)
{
    return rtk_is_text(name, strlen(name))
               ? RTK_OK
               : rtk_refuse(engine, "the name '%s' is not UTF-8, which files need; rename it",
                            name);
}

rtk_status rtk_program_check_names(rtk_engine *engine)
{
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        const rtk_type_info *info = &engine->schema.types[type];
        RTK_TRY(check_name(engine, info->name));
        for (uint32_t i = 0; i < info->field_count; i++) {
            RTK_TRY(check_name(engine, info->fields[i].name));
        }
    }
    for (uint32_t i = 0; i < engine->system_count; i++) {
        RTK_TRY(check_name(engine, engine->systems[i]->name));
    }
    rtk_module_description module;
    for (uint32_t i = 0; rtk_module_describe(engine, i, &module); i++) {
        RTK_TRY(check_name(engine, module.name));
    }
    return RTK_OK;
}

static void put_numbers(rtk_msg_writer *body, const uint32_t *numbers, uint32_t count)
{
    rtk_msg_put_array(body, count);
    for (uint32_t i = 0; i < count; i++) {
        rtk_msg_put_uint(body, numbers[i]);
    }
}

static void put_type(rtk_msg_writer *body, const rtk_type_info *info, const rtk_index *index)
{
    rtk_msg_put_map(body, 5);
    rtk_msg_put_text(rtk_msg_put_key(body, "name"), info->name);
    rtk_msg_put_uint(rtk_msg_put_key(body, "kind"), info->kind);
    rtk_msg_put_array(rtk_msg_put_key(body, "fields"), info->field_count);
    for (const rtk_field *field = info->fields; field < info->fields + info->field_count; field++) {
        rtk_msg_put_array(body, 5);
        rtk_msg_put_text(body, field->name);
        rtk_msg_put_uint(body, field->scalar);
        rtk_msg_put_uint(body, field->width);
        rtk_msg_put_uint(body, field->length);
        rtk_msg_put_bytes(body, field->initial, rtk_field_size(field));
    }
    rtk_msg_put_key(body, "grid");
    if (info->dimensions == 0) {
        rtk_msg_put_nil(body);
    } else {
        rtk_msg_put_array(body, 2);
        put_numbers(body, info->shape, info->dimensions);
        rtk_msg_put_uint(body, info->edges);
    }
    rtk_msg_put_key(body, "space");
    if (!index->declared) {
        rtk_msg_put_nil(body);
    } else {
        rtk_msg_put_array(body, 3);
        rtk_msg_put_uint(body, index->field);
        rtk_msg_put_uint(body, index->space.def.radius);
        put_numbers(body, index->space.def.wrap, index->space.def.dimensions);
    }
}

static void put_system(rtk_msg_writer *body, const rtk_schema *schema, const rtk_system *system)
{
    rtk_msg_put_map(body, 6);
    rtk_msg_put_text(rtk_msg_put_key(body, "name"), system->name);
    rtk_msg_put_array(rtk_msg_put_key(body, "after"), system->after_count);
    for (uint32_t i = 0; i < system->after_count; i++) {
        rtk_msg_put_text(body, system->after[i]);
    }
    rtk_msg_put_uint(rtk_msg_put_key(body, "every"), system->every);
    rtk_msg_put_double(rtk_msg_put_key(body, "budget_ms"), system->budget_ms);
    rtk_msg_put_text(rtk_msg_put_key(body, "kind"), system->plan != NULL   ? "plan"
                                                    : system->version != 0 ? "kernel"
                                                                           : "callback");
    if (system->plan != NULL) {
        rtk_msg_put_bytes(rtk_msg_put_key(body, "plan"), system->plan_bytes, system->plan_size);
        return;
    }
    uint32_t count = 0;
    for (rtk_type type = 0; type < schema->count; type++) {
        count += rtk_set_has(&system->reads, type);
    }
    rtk_msg_put_key(body, system->version != 0 ? "kernel" : "access");
    if (system->version != 0) {
        rtk_msg_put_array(body, 2);
        rtk_msg_put_uint(body, system->version);
    }
    rtk_msg_put_array(body, count);
    for (uint32_t rank = 0; rank < schema->count; rank++) {
        if (rtk_set_has(&system->reads, schema->by_name[rank])) {
            rtk_msg_put_array(body, 2);
            rtk_msg_put_uint(body, rank);
            rtk_msg_put_bool(body, rtk_set_has(&system->writes, schema->by_name[rank]));
        }
    }
}

void rtk_program_encode(rtk_msg_writer *body, rtk_engine *engine)
{
    const rtk_engine_def *def = &engine->def;
    const rtk_schema *schema = &engine->schema;
    rtk_identity identity = {0};
    rtk_engine_identify(engine, &identity);
    rtk_msg_put_map(body, KEY_COUNT + (engine->modules.count > 0));
    rtk_msg_put_uint(rtk_msg_put_key(body, "version"), RTK_PROGRAM_VERSION);
    rtk_msg_put_uint(rtk_msg_put_key(body, "arithmetic_version"), RTK_ARITHMETIC_VERSION);
    rtk_msg_put_uint(rtk_msg_put_key(body, "hash_version"), RTK_HASH_VERSION);
    rtk_msg_put_wide(rtk_msg_put_key(body, "digest"), engine->digest);
    rtk_msg_put_wide(rtk_msg_put_key(body, "schema_digest"), identity.schema);
    rtk_msg_put_wide(rtk_msg_put_key(body, "config_digest"), identity.config);
    rtk_msg_put_uint(rtk_msg_put_key(body, "seed"), def->seed);
    rtk_msg_put_uint(rtk_msg_put_key(body, "tick_rate_hz"), def->tick_rate_hz);
    rtk_msg_put_uint(rtk_msg_put_key(body, "math"), def->math);
    rtk_msg_put_uint(rtk_msg_put_key(body, "entity_budget"), def->entity_budget);
    rtk_msg_put_uint(rtk_msg_put_key(body, "churn_budget"), def->churn_budget);
    rtk_msg_put_bool(rtk_msg_put_key(body, "deterministic"), def->deterministic);
    rtk_msg_put_array(rtk_msg_put_key(body, "types"), schema->count);
    for (uint32_t rank = 0; rank < schema->count; rank++) {
        rtk_type type = schema->by_name[rank];
        put_type(body, &schema->types[type], &engine->world.stores[type].index);
    }
    if (engine->modules.count > 0) {
        rtk_msg_put_array(rtk_msg_put_key(body, "modules"), engine->modules.count);
    }
    rtk_module_description module;
    for (uint32_t i = 0; rtk_module_describe(engine, i, &module); i++) {
        rtk_msg_put_array(body, 2);
        rtk_msg_put_text(body, module.name);
        rtk_msg_put_uint(body, module.version);
    }
    rtk_msg_put_array(rtk_msg_put_key(body, "systems"), engine->system_count);
    for (uint32_t i = 0; i < engine->system_count; i++) {
        put_system(body, schema, engine->schedule[i]);
    }
}

typedef struct decoder {
    rtk_input *input;
    rtk_msg_reader *body;
    rtk_description *description;
    rtk_engine *engine; ///< null when only describing
    uint64_t room;      ///< the bytes of the file that the grids so far leave for others
    bool has_modules;
    rtk_name previous_type;
    rtk_name names[RTK_MAX_FIELDS]; ///< of one type's fields, or of one system's dependencies
} decoder;

_Static_assert(RTK_MAX_SYSTEMS <= RTK_MAX_FIELDS, "`names` holds either");

static uint32_t get_u32(rtk_msg_reader *body)
{
    return (uint32_t)rtk_msg_get_uint(body, UINT32_MAX);
}

static uint32_t get_numbers(rtk_msg_reader *body, uint32_t numbers[3])
{
    uint32_t count = rtk_msg_get_array(body, 3);
    for (uint32_t i = 0; i < count; i++) {
        numbers[i] = get_u32(body);
    }
    return count;
}

static rtk_status check_so_far(decoder *self)
{
    return self->body->failed ? rtk_input_check(self->input) : RTK_OK;
}

static rtk_status blame(decoder *self, rtk_status status)
{
    return rtk_input_blame(self->input, status, self->engine->message);
}

static rtk_status get_settings(decoder *self)
{
    rtk_msg_reader *body = self->body;
    rtk_description *out = self->description;
    // The version comes before the count of keys is judged, since a newer one may have others.
    self->has_modules = rtk_msg_get_map(body, UINT32_MAX) > KEY_COUNT;
    out->program_version = get_u32(rtk_msg_key(body, "version"));
    RTK_TRY(check_so_far(self));
    if (out->program_version != RTK_PROGRAM_VERSION) {
        return rtk_input_fail(self->input, RTK_ERR_MALFORMED_INPUT,
                              "has program version %" PRIu32 ", and this Retick reads version %d; "
                              "use a newer Retick",
                              out->program_version, RTK_PROGRAM_VERSION);
    }
    rtk_msg_expect_map(rtk_input_reread(self->input), KEY_COUNT + self->has_modules);
    get_u32(rtk_msg_key(body, "version"));
    out->arithmetic_version = get_u32(rtk_msg_key(body, "arithmetic_version"));
    out->hash_version = get_u32(rtk_msg_key(body, "hash_version"));
    out->program_digest = rtk_msg_get_uint(rtk_msg_key(body, "digest"), UINT64_MAX);
    out->identity.schema = rtk_msg_get_uint(rtk_msg_key(body, "schema_digest"), UINT64_MAX);
    out->identity.config = rtk_msg_get_uint(rtk_msg_key(body, "config_digest"), UINT64_MAX);
    out->identity.seed = rtk_msg_get_uint(rtk_msg_key(body, "seed"), UINT64_MAX);
    out->identity.tick_rate_hz = get_u32(rtk_msg_key(body, "tick_rate_hz"));
    out->identity.math =
        (rtk_math)rtk_msg_get_uint(rtk_msg_key(body, "math"), RTK_MATH_FP32_PINNED);
    out->entity_budget = get_u32(rtk_msg_key(body, "entity_budget"));
    out->churn_budget = get_u32(rtk_msg_key(body, "churn_budget"));
    out->deterministic = rtk_msg_get_bool(rtk_msg_key(body, "deterministic"));
    return check_so_far(self);
}

static rtk_status create_engine(decoder *self, rtk_engine **engine)
{
    const rtk_description *facts = self->description;
    rtk_engine_def def = self->input->engine_def;
    if (def.threads > RTK_MAX_THREADS || !rtk_isa_available(def.isa)) {
        return rtk_input_fail(self->input, RTK_ERR_INVALID_ARGUMENT,
                              "cannot be run with %" PRIu32 " threads and instruction set %d; use "
                              "at most %d, and one that this processor has",
                              def.threads, (int)def.isa, RTK_MAX_THREADS);
    }
    def.tick_rate_hz = facts->identity.tick_rate_hz;
    def.entity_budget = facts->entity_budget;
    def.churn_budget = facts->churn_budget;
    def.seed = facts->identity.seed;
    def.deterministic = facts->deterministic;
    def.math = facts->identity.math;
    char cause[RTK_MESSAGE_SIZE / 2];
    if ((uint64_t)def.entity_budget * LEAST_ENTITY_SIZE > self->input->limit->most) {
        snprintf(cause, sizeof cause, "its entity_budget is %" PRIu32, def.entity_budget);
        return rtk_input_too_large(self->input, cause);
    }
    rtk_status status = rtk_engine_create(&def, engine, cause, sizeof cause);
    self->engine = *engine;
    return rtk_input_blame(self->input, status, cause);
}

// Returns the field's bytes in a row.
static size_t get_field(rtk_msg_reader *body, rtk_name name, rtk_field_def *field)
{
    rtk_msg_expect_array(body, 5);
    rtk_msg_get_text(body, name, sizeof(rtk_name));
    field->name = name;
    field->scalar = (rtk_scalar)rtk_msg_get_uint(body, RTK_ENTITY);
    field->width = (uint32_t)rtk_msg_get_uint(body, 3);
    field->length = (uint32_t)rtk_msg_get_uint(body, RTK_MAX_ARRAY_LENGTH);
    size_t size;
    field->initial = rtk_msg_get_bytes(body, &size);
    if (size != rtk_scalar_size(field->scalar) * field->width * field->length) {
        rtk_msg_refuse(body, "the initial value of the field '%s' has the wrong size", name);
    }
    return size;
}

static rtk_status add_type(decoder *self, const rtk_type_def *def, rtk_type *type)
{
    const rtk_type_info *built_in = &self->engine->schema.types[RTK_POSITION_2D];
    if (strcmp(def->name, built_in->name) != 0) {
        return blame(self, rtk_type_register(self->engine, def, type));
    }
    *type = RTK_POSITION_2D;
    const rtk_field_def *given = def->fields;
    const rtk_field *field = built_in->fields;
    if (def->kind != built_in->kind || def->field_count != 1 ||
        strcmp(given->name, field->name) != 0 || given->scalar != field->scalar ||
        given->width != field->width || given->length != field->length ||
        memcmp(given->initial, field->initial, rtk_field_size(field)) != 0) {
        return rtk_input_refuse(self->input, "%s is not the built-in type", def->name);
    }
    return RTK_OK;
}

static rtk_status get_grid(decoder *self, const char *name, rtk_type type, uint64_t row_size)
{
    uint32_t shape[3] = {1, 1, 1};
    rtk_msg_expect_array(self->body, 2);
    uint32_t dimensions = get_numbers(self->body, shape);
    rtk_edges edges = (rtk_edges)rtk_msg_get_uint(self->body, RTK_EDGES_CLAMP);
    RTK_TRY(check_so_far(self));
    uint64_t size = row_size;
    for (uint32_t axis = 0; axis < 3; axis++) {
        if (shape[axis] != 0 && size > self->room / shape[axis]) {
            return rtk_input_refuse(self->input,
                                    "the grid '%s' claims %" PRIu32 " x %" PRIu32 " x %" PRIu32
                                    " sites, more than the file holds, or the file is cut short",
                                    name, shape[0], shape[1], shape[2]);
        }
        size *= shape[axis];
    }
    self->room -= size;
    return self->engine == NULL
               ? RTK_OK
               : blame(self, rtk_grid_add(self->engine, type, shape, dimensions, edges));
}

static rtk_status get_space(decoder *self, rtk_type type)
{
    uint32_t wrap[3] = {0};
    rtk_msg_expect_array(self->body, 3);
    uint32_t field = get_u32(self->body);
    uint32_t radius = get_u32(self->body);
    get_numbers(self->body, wrap);
    RTK_TRY(check_so_far(self));
    return self->engine == NULL
               ? RTK_OK
               : blame(self, rtk_space_add(self->engine, type, field, &radius, wrap));
}

static rtk_status get_type(decoder *self)
{
    rtk_msg_reader *body = self->body;
    rtk_name name;
    rtk_field_def fields[RTK_MAX_FIELDS];
    rtk_type_def def = {.size = sizeof def, .name = name, .fields = fields};
    rtk_msg_expect_map(body, 5);
    rtk_msg_get_text(rtk_msg_key(body, "name"), name, sizeof name);
    if (strcmp(name, self->previous_type) <= 0) {
        rtk_msg_refuse(body, "the type '%s' is repeated, or out of the order of names", name);
    }
    strcpy(self->previous_type, name);
    def.kind = (rtk_kind)rtk_msg_get_uint(rtk_msg_key(body, "kind"), RTK_ARRAY);
    def.field_count = rtk_msg_get_array(rtk_msg_key(body, "fields"), RTK_MAX_FIELDS);
    uint64_t row_size = 0;
    for (uint32_t i = 0; i < def.field_count; i++) {
        row_size += get_field(body, self->names[i], &fields[i]);
    }
    RTK_TRY(check_so_far(self));
    rtk_type type = 0;
    if (self->engine != NULL) {
        RTK_TRY(add_type(self, &def, &type));
    }
    if (!rtk_msg_get_nil(rtk_msg_key(body, "grid"))) {
        RTK_TRY(get_grid(self, name, type, row_size));
    }
    return rtk_msg_get_nil(rtk_msg_key(body, "space")) ? RTK_OK : get_space(self, type);
}

// A system must have a callback to be added; this one is taken away at once.
static rtk_status placeholder(void *user, rtk_engine *engine)
{
    (void)user;
    (void)engine;
    return RTK_ERR_SYSTEM_FAILED;
}

static uint32_t get_access(decoder *self, rtk_access access[RTK_MAX_TYPES])
{
    uint32_t count = rtk_msg_get_array(self->body, RTK_MAX_TYPES);
    for (uint32_t i = 0; i < count; i++) {
        rtk_msg_expect_array(self->body, 2);
        uint64_t rank = rtk_msg_get_uint(self->body, self->description->type_count - 1);
        access[i].type = self->engine == NULL ? 0 : self->engine->schema.by_name[rank];
        access[i].writes = rtk_msg_get_bool(self->body);
    }
    return count;
}

static rtk_status get_system(decoder *self)
{
    rtk_msg_reader *body = self->body;
    rtk_name name, kind;
    const char *after[RTK_MAX_SYSTEMS];
    rtk_access access[RTK_MAX_TYPES];
    rtk_system_def def = {.size = sizeof def, .name = name, .after = after, .access = access};
    rtk_msg_expect_map(body, 6);
    rtk_msg_get_text(rtk_msg_key(body, "name"), name, sizeof name);
    def.after_count = rtk_msg_get_array(rtk_msg_key(body, "after"), RTK_MAX_SYSTEMS);
    for (uint32_t i = 0; i < def.after_count; i++) {
        rtk_msg_get_text(body, self->names[i], sizeof(rtk_name));
        after[i] = self->names[i];
    }
    def.every = get_u32(rtk_msg_key(body, "every"));
    def.budget_ms = rtk_msg_get_double(rtk_msg_key(body, "budget_ms"));
    rtk_msg_get_text(rtk_msg_key(body, "kind"), kind, sizeof kind);
    if (strcmp(kind, "plan") == 0) {
        def.plan = rtk_msg_get_bytes(rtk_msg_key(body, "plan"), &def.plan_size);
    } else if (strcmp(kind, "callback") == 0) {
        rtk_msg_key(body, "access");
        def.access_count = get_access(self, access);
        def.callback = placeholder;
        self->description->callback_count++;
    } else if (strcmp(kind, "kernel") == 0) {
        rtk_msg_expect_array(rtk_msg_key(body, "kernel"), 2);
        if ((def.version = get_u32(body)) == 0) {
            rtk_msg_refuse(body, "the kernel '%s' has version 0", name);
        }
        def.access_count = get_access(self, access);
        def.callback = placeholder;
        self->description->kernel_count++;
    } else {
        rtk_msg_refuse(body, "the system '%s' is of the unknown kind '%s'; it needs a newer Retick",
                       name, kind);
    }
    RTK_TRY(check_so_far(self));
    rtk_engine *engine = self->engine;
    if (engine != NULL) {
        RTK_TRY(blame(self, rtk_system_add(engine, &def)));
        engine->systems[engine->system_count - 1]->callback = NULL;
        engine->missing_callbacks += def.plan == NULL;
    }
    return RTK_OK;
}

static rtk_status seal(decoder *self)
{
    rtk_engine *engine = self->engine;
    const rtk_description *facts = self->description;
    rtk_identity identity;
    RTK_TRY(blame(self, rtk_program_seal(engine)));
    RTK_TRY(blame(self, rtk_engine_identify(engine, &identity)));
    if (engine->schema.count != facts->type_count) {
        return rtk_input_refuse(self->input, "the built-in type Position2D is missing");
    }
    // The digests of other versions were taken by other rules.
    bool same_rules = facts->arithmetic_version == RTK_ARITHMETIC_VERSION &&
                      facts->hash_version == RTK_HASH_VERSION;
    if (same_rules &&
        (engine->digest != facts->program_digest || identity.schema != facts->identity.schema ||
         identity.config != facts->identity.config)) {
        return rtk_input_refuse(self->input, "the program does not match its digests");
    }
    return RTK_OK;
}

static rtk_status get_modules(decoder *self)
{
    rtk_msg_reader *body = self->body;
    for (uint32_t left = rtk_msg_get_array(rtk_msg_key(body, "modules"), RTK_MAX_MODULES); left > 0;
         left--) {
        rtk_name name;
        rtk_msg_expect_array(body, 2);
        rtk_msg_get_text(body, name, sizeof name);
        uint32_t version = get_u32(body);
        RTK_TRY(check_so_far(self));
        if (self->engine != NULL) {
            RTK_TRY(blame(self, rtk_module_expect(self->engine, name, version)));
        }
    }
    return RTK_OK;
}

static rtk_status get_types(decoder *self)
{
    uint32_t count = rtk_msg_get_array(rtk_msg_key(self->body, "types"), RTK_MAX_TYPES);
    self->description->type_count = count;
    if (count == 0) {
        rtk_msg_refuse(self->body, "the built-in type Position2D is missing");
    }
    for (uint32_t i = 0; i < count; i++) {
        RTK_TRY(get_type(self));
    }
    return self->has_modules ? get_modules(self) : RTK_OK;
}

static rtk_status get_systems(decoder *self)
{
    uint32_t count = rtk_msg_get_array(rtk_msg_key(self->body, "systems"), RTK_MAX_SYSTEMS);
    self->description->system_count = count;
    for (uint32_t i = 0; i < count; i++) {
        RTK_TRY(get_system(self));
    }
    RTK_TRY(rtk_input_check(self->input));
    return self->engine == NULL ? RTK_OK : seal(self);
}

rtk_status rtk_program_decode(rtk_input *input, rtk_description *description, rtk_engine **engine)
{
    decoder self = {.input = input,
                    .body = &input->body,
                    .description = description,
                    .room = input->size - input->next};
    RTK_TRY(get_settings(&self));
    if (engine != NULL) {
        RTK_TRY(create_engine(&self, engine));
    }
    RTK_TRY(get_types(&self));
    return get_systems(&self);
}

rtk_status rtk_program_decode_systems(rtk_input *input, rtk_engine *engine)
{
    rtk_description description = {0};
    decoder self = {.input = input,
                    .body = rtk_input_reread(input),
                    .description = &description,
                    .room = UINT64_MAX};
    RTK_TRY(get_settings(&self));
    RTK_TRY(get_types(&self));
    RTK_TRY(check_so_far(&self));
    if (description.type_count != engine->schema.count) {
        return rtk_input_refuse(input, "it has other types than the first program");
    }
    // The engine keeps the settings that the program's digest leaves out.
    rtk_identity identity = {0};
    rtk_engine_identify(engine, &identity);
    description.identity.config = identity.config;
    self.engine = engine;
    return get_systems(&self);
}

uint64_t rtk_program_digest_in(const void *body, size_t size)
{
    rtk_msg_reader reader;
    rtk_msg_open(&reader, body, size);
    rtk_msg_get_map(&reader, UINT32_MAX);
    get_u32(rtk_msg_key(&reader, "version"));
    get_u32(rtk_msg_key(&reader, "arithmetic_version"));
    get_u32(rtk_msg_key(&reader, "hash_version"));
    return rtk_msg_get_uint(rtk_msg_key(&reader, "digest"), UINT64_MAX);
}
