#include "record/command_codec.h"

#include <string.h>

#include "core/commands.h"
#include "core/types.h"
#include "record/call_codec.h"

static uint32_t rank_of(const rtk_schema *schema, rtk_type type)
{
    uint32_t rank = 0;
    while (schema->by_name[rank] != type) {
        rank++;
    }
    return rank;
}

void rtk_command_encode(rtk_msg_writer *writer, const rtk_engine *engine,
                        const rtk_command *command)
{
    if (command->kind == RTK_CALL) {
        rtk_call_encode(writer, command->call);
        return;
    }
    const rtk_schema *schema = &engine->schema;
    size_t count = command->kind == RTK_RESEED || command->kind == RTK_STOP ? 0 : command->count;
    rtk_msg_put_array(writer, 6);
    rtk_msg_put_uint(writer, command->kind);
    rtk_msg_put_uint(writer, count);
    rtk_msg_put_uint(writer, command->kind == RTK_FEED     ? command->player
                             : command->kind == RTK_RESEED ? command->seed
                                                           : 0);
    rtk_msg_put_bytes(writer, command->entities,
                      rtk_command_names_entities(engine, command) ? count * sizeof(rtk_entity) : 0);
    rtk_msg_put_array(writer, command->type_count);
    for (uint32_t i = 0; i < command->type_count; i++) {
        rtk_msg_put_uint(writer, rank_of(schema, command->types[i]));
    }
    uint32_t value_count = count == 0 ? 0 : command->value_count;
    rtk_msg_put_array(writer, value_count);
    for (uint32_t i = 0; i < value_count; i++) {
        const rtk_values *values = &command->values[i];
        size_t size = rtk_field_size(&schema->types[values->type].fields[values->field]);
        size_t rows = values->stride == 0 ? 1 : count;
        rtk_msg_put_array(writer, 3);
        rtk_msg_put_uint(writer, rank_of(schema, values->type));
        rtk_msg_put_uint(writer, values->field);
        uint8_t *to = rtk_msg_put_bytes(writer, NULL, rows * size);
        if (to != NULL) {
            rtk_copy_strided(to, size, values->data, values->stride, size, rows);
        }
    }
}

static rtk_type get_type(rtk_msg_reader *reader, const rtk_schema *schema)
{
    reader->key = "a type";
    return schema->by_name[rtk_msg_get_uint(reader, schema->count - 1)];
}

static void get_values(rtk_msg_reader *reader, const rtk_schema *schema, size_t count,
                       rtk_values *values)
{
    rtk_msg_expect_array(reader, 3);
    values->type = get_type(reader, schema);
    reader->key = "a field";
    values->field = (uint32_t)rtk_msg_get_uint(reader, RTK_MAX_FIELDS);
    size_t size;
    values->data = rtk_msg_get_bytes(reader, &size);
    const rtk_type_info *info = &schema->types[values->type];
    if (values->field >= info->field_count) {
        rtk_msg_refuse(reader, "'%s' has no field %" PRIu32, info->name, values->field);
        return;
    }
    size_t row_size = rtk_field_size(&info->fields[values->field]);
    values->stride = size == row_size ? 0 : row_size;
    if (size != row_size && size != (uint64_t)row_size * count) {
        rtk_msg_refuse(reader, "%zu bytes are not %zu values of %s.%s", size, count, info->name,
                       info->fields[values->field].name);
    }
}

rtk_status rtk_command_decode(rtk_msg_reader *reader, const rtk_engine *engine, rtk_heap *heap,
                              rtk_buffer *scratch, rtk_command *command)
{
    const rtk_schema *schema = &engine->schema;
    *command = rtk_command_default();
    reader->key = "a command";
    if (rtk_call_is_next(reader)) {
        command->kind = RTK_CALL;
        return rtk_call_decode(reader, heap, scratch, &command->call);
    }
    rtk_msg_expect_array(reader, 6);
    reader->key = "a command's kind";
    command->kind = (rtk_command_kind)rtk_msg_get_uint(reader, RTK_STOP);
    reader->key = "a command's count";
    command->count = (size_t)rtk_msg_get_uint(reader, RTK_MAX_ROWS);
    reader->key = "a command's player or seed";
    command->seed = rtk_msg_get_uint(reader, command->kind == RTK_RESEED ? UINT64_MAX : UINT32_MAX);
    command->player = command->kind == RTK_FEED ? (uint32_t)command->seed : 0;
    reader->key = "a command's list";
    size_t entities_size;
    const uint8_t *entities = rtk_msg_get_bytes(reader, &entities_size);
    rtk_type types[RTK_MAX_TYPES];
    command->type_count = rtk_msg_get_array(reader, RTK_MAX_TYPES);
    for (uint32_t i = 0; i < command->type_count; i++) {
        types[i] = get_type(reader, schema);
    }
    command->value_count = rtk_msg_get_array(reader, RTK_MAX_TYPES * RTK_MAX_FIELDS);
    if (entities_size != 0 && entities_size != (uint64_t)command->count * sizeof(rtk_entity)) {
        rtk_msg_refuse(reader, "%zu bytes are not %zu entities", entities_size, command->count);
    }
    if (reader->failed) {
        return RTK_ERR_MALFORMED_INPUT;
    }

    size_t values_size = command->value_count * sizeof(rtk_values);
    size_t types_size = command->type_count * sizeof(rtk_type);
    if (!rtk_buffer_reserve(heap, scratch, entities_size + values_size + types_size + 1, 1)) {
        rtk_msg_refuse(reader, "no memory for a command");
        return RTK_ERR_OUT_OF_MEMORY;
    }
    char *memory = scratch->data;
    command->entities = entities_size == 0 ? NULL : memcpy(memory, entities, entities_size);
    command->types = memcpy(memory + entities_size + values_size, types, types_size);
    rtk_values *values = (void *)(memory + entities_size);
    for (uint32_t i = 0; i < command->value_count && !reader->failed; i++) {
        get_values(reader, schema, command->count, &values[i]);
    }
    command->values = values;
    return reader->failed ? RTK_ERR_MALFORMED_INPUT : RTK_OK;
}
