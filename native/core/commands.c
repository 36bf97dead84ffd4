#include "core/commands.h"

#include <string.h>

#include "core/entities.h"
#include "core/types.h"

rtk_command rtk_command_default(void)
{
    return (rtk_command){.size = sizeof(rtk_command), .count = 1};
}

static const rtk_field *field_of(const rtk_engine *engine, const rtk_values *values)
{
    return &engine->schema.types[values->type].fields[values->field];
}

static rtk_type_set types_of(const rtk_command *command)
{
    rtk_type_set set = {0};
    for (uint32_t i = 0; i < command->type_count; i++) {
        rtk_set_put(&set, command->types[i], true);
    }
    return set;
}

bool rtk_command_names_entities(const rtk_engine *engine, const rtk_command *command)
{
    return command->kind == RTK_DESPAWN || command->kind == RTK_ADD ||
           command->kind == RTK_REMOVE ||
           (command->kind == RTK_WRITE &&
            engine->schema.types[command->types[0]].kind == RTK_COMPONENT);
}

static rtk_status check_types(rtk_engine *engine, const rtk_command *command)
{
    rtk_command_kind kind = command->kind;
    bool one = kind == RTK_WRITE || kind == RTK_FEED;
    if ((command->type_count > 0 && command->types == NULL) || (one && command->type_count != 1)) {
        return rtk_refuse(engine, "the command lists %" PRIu32 " types; give %s",
                          command->type_count, one ? "exactly one" : "that many, and not null");
    }
    rtk_kind wanted = kind == RTK_WRITE ? 0 : kind == RTK_FEED ? RTK_INPUT : RTK_COMPONENT;
    rtk_type_set seen = {0};
    for (uint32_t i = 0; i < command->type_count; i++) {
        rtk_type type = command->types[i];
        RTK_TRY(rtk_check_type(engine, type, wanted));
        if (rtk_set_has(&seen, type)) {
            return rtk_refuse(engine, "'%s' is given twice; give each component once",
                              engine->schema.types[type].name);
        }
        rtk_set_put(&seen, type, true);
    }
    return RTK_OK;
}

static bool has_bad_bool(const rtk_field *field, const rtk_values *values, size_t count)
{
    size_t rows = values->stride == 0 && count > 0 ? 1 : count;
    for (size_t row = 0; row < rows && field->scalar == RTK_BOOL; row++) {
        const uint8_t *bytes = (const uint8_t *)values->data + row * values->stride;
        for (size_t i = 0; i < rtk_field_size(field); i++) {
            if (bytes[i] > 1) {
                return true;
            }
        }
    }
    return false;
}

static rtk_status check_values(rtk_engine *engine, const rtk_command *command)
{
    bool takes_values = command->kind == RTK_SPAWN || command->kind == RTK_ADD ||
                        command->kind == RTK_WRITE || command->kind == RTK_FEED;
    if (command->value_count > 0 && (command->values == NULL || !takes_values)) {
        return rtk_refuse(engine, "the command's values are null, or its kind takes none; set "
                                  "value_count to 0");
    }
    rtk_type_set types = types_of(command);
    for (uint32_t i = 0; i < command->value_count; i++) {
        const rtk_values *values = &command->values[i];
        RTK_TRY(rtk_check_field(engine, values->type, values->field));
        const rtk_field *field = field_of(engine, values);
        const char *fault = NULL;
        for (uint32_t j = 0; j < i; j++) {
            if (field_of(engine, &command->values[j]) == field) {
                fault = "are given twice; give them once";
            }
        }
        if (!rtk_set_has(&types, values->type)) {
            fault = "belong to none of the command's types; list that type";
        } else if (values->data == NULL && command->count > 0) {
            fault = "are null; point at them";
        } else if (values->stride != 0 && values->stride < rtk_field_size(field)) {
            fault = "have a stride below a row's size; use at least that, or 0";
        } else if (has_bad_bool(field, values, command->count)) {
            fault = "hold a byte above 1; use 0 and 1";
        }
        if (fault != NULL) {
            return rtk_refuse(engine, "the values of %s.%s %s",
                              engine->schema.types[values->type].name, field->name, fault);
        }
    }
    return RTK_OK;
}

static rtk_status check_distinct(rtk_engine *engine, const rtk_entity *entities, size_t count)
{
    rtk_buffer *marks = &engine->marks;
    size_t cleared = marks->capacity;
    if (!rtk_buffer_reserve(&engine->heap, marks, engine->world.slot_count / 8 + 1, 1)) {
        return rtk_no_memory(engine, "a command");
    }
    uint8_t *bits = marks->data;
    memset(bits + cleared, 0, marks->capacity - cleared);
    size_t seen = 0;
    for (; seen < count; seen++) {
        uint32_t slot = (uint32_t)entities[seen];
        if (bits[slot / 8] >> slot % 8 & 1) {
            break;
        }
        bits[slot / 8] |= (uint8_t)(1u << slot % 8);
    }
    for (size_t i = 0; i < seen; i++) {
        bits[(uint32_t)entities[i] / 8] = 0;
    }
    if (seen < count) {
        return rtk_refuse(engine, "entity %" PRIu64 " is given twice; give each entity once",
                          entities[seen]);
    }
    return RTK_OK;
}

static rtk_status check_entities(rtk_engine *engine, const rtk_command *command)
{
    if (command->count > 0 && command->entities == NULL) {
        return rtk_refuse(engine, "the command's entities are null; point at %zu ids",
                          command->count);
    }
    rtk_type type = command->kind == RTK_WRITE ? command->types[0] : RTK_NONE;
    const char *event =
        command->kind == RTK_DESPAWN ? "stale_entity_destroy" : "stale_entity_access";
    for (size_t i = 0; i < command->count; i++) {
        RTK_TRY(rtk_check_entity(engine, command->entities[i], type, event));
    }
    return command->count > 1 ? check_distinct(engine, command->entities, command->count) : RTK_OK;
}

static rtk_status check_whole_write(rtk_engine *engine, const rtk_command *command)
{
    const rtk_type_info *info = &engine->schema.types[command->types[0]];
    uint32_t rows = engine->world.stores[command->types[0]].table->rows;
    if (info->kind != RTK_RESOURCE && info->kind != RTK_GRID) {
        return rtk_refuse(engine, "'%s' is %s; write a component, a resource or a grid", info->name,
                          rtk_kind_name(info->kind));
    }
    if (command->count != rows) {
        return rtk_refuse(engine, "'%s' has %" PRIu32 " rows, not %zu; write them all", info->name,
                          rows, command->count);
    }
    return RTK_OK;
}

static rtk_status check(rtk_engine *engine, const rtk_command *command)
{
    RTK_TRY(rtk_check_def(engine, command, sizeof *command, "rtk_command"));
    if (command->kind < RTK_SPAWN || command->kind > RTK_CALL) {
        return rtk_refuse(engine, "the command has kind %d; use an rtk_command_kind",
                          (int)command->kind);
    }
    RTK_TRY(check_types(engine, command));
    if (command->kind == RTK_CALL) {
        RTK_TRY(rtk_call_check(engine, command->call));
    }
    if (rtk_command_names_entities(engine, command)) {
        RTK_TRY(check_entities(engine, command));
    } else if (command->kind == RTK_WRITE) {
        RTK_TRY(check_whole_write(engine, command));
    } else if (command->kind == RTK_FEED &&
               (command->player > RTK_MAX_PLAYER || command->count > RTK_MAX_PLAYER)) {
        return rtk_refuse(engine, "%zu inputs come from player %" PRIu32 "; keep both below 2^31",
                          command->count, command->player);
    }
    return check_values(engine, command);
}

static bool is_in_world(const rtk_engine *engine, const void *pointer)
{
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        if (rtk_table_holds(table, pointer)) {
            return true;
        }
    }
    return false;
}

static size_t values_size(const rtk_engine *engine, const rtk_values *values, size_t count)
{
    return (count - 1) * values->stride + rtk_field_size(field_of(engine, values));
}

// A host may pass views of the world, which applying the command would change under it. If so,
// this points the command at copies.
static rtk_status stage(rtk_engine *engine, rtk_command *command)
{
    bool has_entities = rtk_command_names_entities(engine, command);
    bool aliased = has_entities && is_in_world(engine, command->entities);
    for (uint32_t i = 0; i < command->value_count; i++) {
        aliased = aliased || is_in_world(engine, command->values[i].data);
    }
    if (!aliased || command->count == 0) {
        return RTK_OK;
    }
    size_t entities_size = has_entities ? command->count * sizeof(rtk_entity) : 0;
    size_t size = entities_size + command->value_count * sizeof(rtk_values);
    size_t total = size;
    for (uint32_t i = 0; i < command->value_count; i++) {
        total += values_size(engine, &command->values[i], command->count);
    }
    char *memory = rtk_scratch_reserve(engine, RTK_SCRATCH_STAGING, total, 1);
    if (memory == NULL) {
        return rtk_no_memory(engine, "a command");
    }
    if (has_entities) {
        command->entities = memcpy(memory, command->entities, entities_size);
    }
    rtk_values *copies = (rtk_values *)(void *)(memory + entities_size);
    for (uint32_t i = 0; i < command->value_count; i++) {
        copies[i] = command->values[i];
        size_t bytes = values_size(engine, &copies[i], command->count);
        copies[i].data = memcpy(memory + size, copies[i].data, bytes);
        size += bytes;
    }
    command->values = copies;
    return RTK_OK;
}

static bool is_given(const rtk_command *command, rtk_type type, uint32_t field)
{
    for (uint32_t i = 0; i < command->value_count; i++) {
        if (command->values[i].type == type && command->values[i].field == field) {
            return true;
        }
    }
    return false;
}

// Gives `count` rows of a table the values of the command's rows from `first`.
static void put_rows(const rtk_command *command, size_t first, rtk_table *table, uint32_t row,
                     uint32_t count)
{
    for (uint32_t i = 0; i < command->type_count && command->kind != RTK_WRITE; i++) {
        rtk_type type = command->types[i];
        const rtk_type_info *info = &table->schema->types[type];
        for (uint32_t field = 0; field < info->field_count; field++) {
            if (!is_given(command, type, field)) {
                rtk_table_put(table, type, field, row, count, info->fields[field].initial, 0);
            }
        }
    }
    for (uint32_t i = 0; i < command->value_count && count > 0; i++) {
        const rtk_values *values = &command->values[i];
        rtk_table_put(table, values->type, values->field, row, count,
                      (const char *)values->data + first * values->stride, values->stride);
    }
}

// Writes runs of adjacent rows in one go.
static void put_entities(rtk_engine *engine, const rtk_command *command)
{
    for (size_t first = 0; first < command->count;) {
        uint32_t row = 0, run = 1;
        rtk_table *table = rtk_locate(engine, command->entities[first], &row);
        const rtk_entity *entities = rtk_table_keys(table, 0);
        while (first + run < command->count && row + run < table->rows &&
               entities[row + run] == command->entities[first + run]) {
            run++;
        }
        put_rows(command, first, table, row, run);
        first += run;
    }
}

static rtk_status spawn(rtk_engine *engine, const rtk_command *command)
{
    rtk_type_set types = types_of(command);
    rtk_table *table;
    RTK_TRY(rtk_entities_spawn(engine, &types, command->count, &table));
    uint32_t first = table->rows - (uint32_t)command->count;
    put_rows(command, 0, table, first, (uint32_t)command->count);
    if (command->spawned != NULL && command->count > 0) {
        memcpy(command->spawned, rtk_table_keys(table, 0) + first,
               command->count * sizeof(rtk_entity));
    }
    return RTK_OK;
}

static rtk_status despawn(rtk_engine *engine, const rtk_command *command)
{
    if (!rtk_entities_reserve_despawns(engine, command->count)) {
        return rtk_no_memory(engine, "the list of free ids");
    }
    for (size_t i = 0; i < command->count; i++) {
        uint32_t row = 0;
        rtk_table *table = rtk_locate(engine, command->entities[i], &row);
        rtk_entity_despawn(engine, table, row);
    }
    return RTK_OK;
}

// Where an add or a remove sends the rows of `from`; it remembers its last answer.
typedef struct route {
    const rtk_table *from;
    rtk_table *to;
    uint32_t churn;
} route;

static rtk_table *follow(rtk_engine *engine, const rtk_command *command, route *last,
                         const rtk_table *from)
{
    if (last->from != from) {
        rtk_type_set types = from->types;
        bool adds = command->kind == RTK_ADD;
        last->churn = 0;
        for (uint32_t i = 0; i < command->type_count; i++) {
            last->churn += adds || rtk_set_has(&types, command->types[i]);
            rtk_set_put(&types, command->types[i], adds);
        }
        last->from = from;
        last->to = rtk_table_for(engine, &types);
    }
    return last->to;
}

static bool reserve_moves(rtk_engine *engine, const rtk_command *command)
{
    route last = {0};
    bool reserved = true;
    for (size_t i = 0; i < command->count && reserved; i++) {
        uint32_t row;
        const rtk_table *from = rtk_locate(engine, command->entities[i], &row);
        rtk_table *to = follow(engine, command, &last, from);
        reserved = to != NULL;
        if (reserved && to != from) {
            to->incoming++;
        }
    }
    for (uint32_t i = 0; i < engine->world.table_count; i++) {
        rtk_table *table = rtk_table_numbered(engine, i);
        reserved = reserved && rtk_table_reserve(table, (uint64_t)table->rows + table->incoming);
        table->incoming = 0;
    }
    return reserved;
}

static rtk_status add_or_remove(rtk_engine *engine, const rtk_command *command)
{
    if (!reserve_moves(engine, command)) {
        return rtk_no_memory(engine, "the entities' new table");
    }
    route last = {0};
    uint64_t churn = 0;
    for (size_t i = 0; i < command->count; i++) {
        uint32_t row = 0;
        rtk_table *from = rtk_locate(engine, command->entities[i], &row);
        rtk_table *to = follow(engine, command, &last, from);
        if (to != from) {
            rtk_entity_move(engine, from, row, to);
        }
        churn += last.churn;
    }
    if (command->kind == RTK_ADD) {
        put_entities(engine, command);
    }
    rtk_count_churn(engine, churn);
    return RTK_OK;
}

static rtk_status feed(rtk_engine *engine, const rtk_command *command)
{
    rtk_table *table = engine->world.stores[command->types[0]].table;
    if (!rtk_table_reserve(table, (uint64_t)table->rows + command->count)) {
        return rtk_no_memory(engine, "the inputs");
    }
    uint32_t row = table->rows, count = (uint32_t)command->count;
    while (row > 0 && rtk_table_keys(table, 0)[row - 1] > command->player) {
        row--;
    }
    rtk_table_insert(table, row, count);
    for (uint32_t i = 0; i < count; i++) {
        rtk_table_put_key(table, 0, row + i, command->player);
    }
    put_rows(command, 0, table, row, count);
    return RTK_OK;
}

static rtk_status apply(rtk_engine *engine, const rtk_command *command)
{
    switch (command->kind) {
    case RTK_SPAWN:
        return spawn(engine, command);
    case RTK_DESPAWN:
        return despawn(engine, command);
    case RTK_ADD:
    case RTK_REMOVE:
        return add_or_remove(engine, command);
    case RTK_FEED:
        return feed(engine, command);
    case RTK_WRITE:
        if (rtk_command_names_entities(engine, command)) {
            put_entities(engine, command);
        } else {
            put_rows(command, 0, engine->world.stores[command->types[0]].table, 0,
                     (uint32_t)command->count);
        }
        break;
    case RTK_CALL:
        return rtk_call_apply(engine, command->call);
    case RTK_RESEED:
        engine->world.seed = command->seed;
        break;
    case RTK_STOP:
        engine->world.stopped = true;
        break;
    }
    return RTK_OK;
}

rtk_status rtk_world_submit(rtk_engine *engine, const rtk_command *given)
{
    RTK_TRY(rtk_admit(engine, RTK_CHANGES, "change the world"));
    RTK_TRY(check(engine, given));
    rtk_command command = *given;
    RTK_TRY(stage(engine, &command));
    uint64_t floats = rtk_floats_pin();
    uint64_t allocations = engine->heap.allocations;
    rtk_mark mark = rtk_profiler_begin(engine, RTK_ROW_COMMANDS);
    rtk_status status = apply(engine, &command);
    rtk_profiler_end(engine, mark, command.count);
    rtk_profiler_count_command(engine, allocations);
    rtk_phase phase = engine->phase;
    engine->phase = RTK_PHASE_NOTIFYING;
    if (status == RTK_OK && engine->tape.operations != NULL) {
        mark = rtk_profiler_begin(engine, RTK_ROW_RECORDING);
        engine->tape.operations->command(engine, &command);
        rtk_profiler_end(engine, mark, 0);
    }
    for (uint32_t i = 0; i < engine->observer_count && status == RTK_OK; i++) {
        const rtk_observer *observer = (rtk_observer *)engine->observers.data + i;
        if (observer->command != NULL) {
            observer->command(observer->user, engine, &command);
        }
    }
    engine->phase = phase;
    rtk_floats_restore(floats);
    return status;
}

rtk_status rtk_commands_prepare_feeds(rtk_engine *engine, const rtk_command *commands,
                                      uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        RTK_TRY(check(engine, commands == NULL ? NULL : &commands[i]));
        if (commands[i].kind != RTK_FEED) {
            return rtk_refuse(engine,
                              "input %" PRIu32 " of the step is not an RTK_FEED command; "
                              "submit other commands before it",
                              i);
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        engine->world.stores[commands[i].types[0]].table->incoming += (uint32_t)commands[i].count;
    }
    bool reserved = true;
    for (uint32_t i = 0; i < count; i++) {
        rtk_table *table = engine->world.stores[commands[i].types[0]].table;
        reserved = reserved && rtk_table_reserve(table, (uint64_t)table->rows + table->incoming);
        table->incoming = 0;
    }
    return reserved ? RTK_OK : rtk_no_memory(engine, "the inputs");
}

rtk_status rtk_command_check(rtk_engine *engine, const rtk_command *command)
{
    return check(engine, command);
}

rtk_status rtk_command_apply(rtk_engine *engine, const rtk_command *command)
{
    return apply(engine, command);
}
