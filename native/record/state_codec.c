#include "record/state_codec.h"

#include <string.h>

#include "core/entities.h"
#include "core/restore.h"
#include "record/output.h"
#include "record/state_check.h"

typedef enum role {
    FREE_LIST,
    COMPONENTS,
    STORE
} role;

uint64_t rtk_state_size(const rtk_engine *engine)
{
    uint64_t size = 0;
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        for (uint32_t i = 0; i < table->column_count; i++) {
            size += (uint64_t)table->rows * table->columns[i].row_size;
        }
    }
    return size;
}

static void put_table(rtk_msg_writer *body, const rtk_engine *engine, const rtk_table *table)
{
    role kind = table == engine->world.free_list ? FREE_LIST : COMPONENTS;
    uint32_t ranks[RTK_MAX_TYPES], count = 0;
    for (uint32_t rank = 0; rank < engine->schema.count; rank++) {
        rtk_type type = engine->schema.by_name[rank];
        if (rtk_set_has(&table->types, type)) {
            ranks[count++] = rank;
            kind = table == engine->world.stores[type].table ? STORE : kind;
        }
    }
    rtk_msg_put_array(body, 3);
    rtk_msg_put_uint(body, kind);
    rtk_msg_put_array(body, count);
    for (uint32_t i = 0; i < count; i++) {
        rtk_msg_put_uint(body, ranks[i]);
    }
    rtk_msg_put_uint(body, table->rows);
}

static void put_data(rtk_sink sink, rtk_msg_writer *body, const char *bytes, size_t size)
{
    while (size > 0 && !body->failed) {
        size_t part = size < RTK_CHUNK_SIZE - body->size ? size : RTK_CHUNK_SIZE - body->size;
        uint8_t *to = rtk_msg_extend(body, part);
        if (to != NULL) {
            memcpy(to, bytes, part);
        }
        bytes += part;
        size -= part;
        if (body->size == RTK_CHUNK_SIZE) {
            rtk_sink_send(sink, RTK_RECORD_DATA, body);
        }
    }
}

void rtk_state_encode(rtk_sink sink, rtk_msg_writer *body, rtk_engine *engine)
{
    const rtk_world *world = &engine->world;
    uint64_t hash = 0;
    rtk_engine_hash(engine, &hash);
    uint32_t table_count = 0;
    for (uint32_t at = 0; rtk_next_state_table(engine, &at) != NULL;) {
        table_count++;
    }
    rtk_msg_put_map(body, 8);
    rtk_msg_put_uint(rtk_msg_put_key(body, "tick"), world->tick);
    rtk_msg_put_uint(rtk_msg_put_key(body, "seed"), world->seed);
    rtk_msg_put_bool(rtk_msg_put_key(body, "stopped"), world->stopped);
    rtk_msg_put_uint(rtk_msg_put_key(body, "slots"), world->slot_count);
    rtk_msg_put_uint(rtk_msg_put_key(body, "entities"), rtk_world_entity_count(engine));
    rtk_msg_put_wide(rtk_msg_put_key(body, "hash"), hash);
    rtk_msg_put_uint(rtk_msg_put_key(body, "bytes"), rtk_state_size(engine));
    rtk_msg_put_array(rtk_msg_put_key(body, "tables"), table_count);
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        put_table(body, engine, table);
    }
    rtk_sink_send(sink, RTK_RECORD_STATE, body);

    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        for (rtk_column *column = table->columns; column < table->columns + table->column_count;
             column++) {
            put_data(sink, body, rtk_column_read(table, column), table->rows * column->row_size);
        }
    }
    if (body->size > 0) {
        rtk_sink_send(sink, RTK_RECORD_DATA, body);
    }
}

rtk_status rtk_state_read_head(rtk_input *input, rtk_state_head *head)
{
    rtk_msg_reader *body = &input->body;
    rtk_msg_expect_map(body, 8);
    head->tick = rtk_msg_get_uint(rtk_msg_key(body, "tick"), RTK_MAX_TICK);
    head->seed = rtk_msg_get_uint(rtk_msg_key(body, "seed"), UINT64_MAX);
    head->stopped = rtk_msg_get_bool(rtk_msg_key(body, "stopped"));
    head->slot_count = (uint32_t)rtk_msg_get_uint(rtk_msg_key(body, "slots"), RTK_MAX_ROWS);
    head->entity_count =
        (uint32_t)rtk_msg_get_uint(rtk_msg_key(body, "entities"), head->slot_count);
    head->hash = rtk_msg_get_uint(rtk_msg_key(body, "hash"), UINT64_MAX);
    head->data_size = rtk_msg_get_uint(rtk_msg_key(body, "bytes"), UINT64_MAX);
    rtk_msg_key(body, "tables");
    if (body->failed) {
        return rtk_input_check(input);
    }
    if (head->data_size > input->size - input->next) {
        return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT,
                              "is cut short or damaged: the state at byte %" PRIu64
                              " claims %" PRIu64 " bytes, and only %" PRIu64 " are left",
                              input->offset, head->data_size, input->size - input->next);
    }
    return RTK_OK;
}

// Reads a data record that holds at most `most` bytes.
static rtk_status next_data(rtk_input *input, uint64_t most)
{
    RTK_TRY(rtk_input_expect(input, RTK_RECORD_DATA));
    return input->byte_count > 0 && input->byte_count <= most
               ? RTK_OK
               : rtk_input_refuse(input, "it is empty, or holds more than its state claims");
}

rtk_status rtk_state_skip(rtk_input *input, const rtk_state_head *head)
{
    for (uint64_t left = head->data_size; left > 0; left -= input->byte_count) {
        RTK_TRY(next_data(input, left));
    }
    return RTK_OK;
}

typedef struct table_entry {
    role kind;
    rtk_type_set types;
    rtk_type last_type;
    uint32_t rows;
    uint64_t row_size;
} table_entry;

static table_entry get_table(rtk_msg_reader *body, const rtk_schema *schema)
{
    rtk_msg_expect_array(body, 3);
    table_entry entry = {.kind = (role)rtk_msg_get_uint(body, STORE)};
    uint32_t count =
        rtk_msg_get_array(body, entry.kind == COMPONENTS ? RTK_MAX_TYPES : entry.kind == STORE);
    uint32_t keys = entry.kind != STORE;
    for (uint32_t i = 0; i < count; i++) {
        rtk_type type = entry.last_type =
            schema->by_name[rtk_msg_get_uint(body, schema->count - 1)];
        const rtk_type_info *info = &schema->types[type];
        if ((info->kind == RTK_COMPONENT) != (entry.kind == COMPONENTS) ||
            rtk_set_has(&entry.types, type)) {
            rtk_msg_refuse(body, "'%s' does not belong in its table, or is there twice",
                           info->name);
        }
        rtk_set_put(&entry.types, type, true);
        keys += info->kind == RTK_EVENT ? 2 : info->kind == RTK_INPUT;
        for (uint32_t j = 0; j < info->column_count; j++) {
            entry.row_size += rtk_scalar_size(info->columns[j].scalar) * info->columns[j].length;
        }
    }
    entry.row_size += keys * sizeof(uint64_t);
    entry.rows = (uint32_t)rtk_msg_get_uint(body, RTK_MAX_ROWS);
    if (entry.rows == 0 || (entry.kind == STORE && count == 0)) {
        rtk_msg_refuse(body, "a table has no rows, or lacks its type");
    }
    return entry;
}

// The rows that a resource or a grid always has; 0 for the other kinds.
static uint32_t fixed_rows(const rtk_type_info *info)
{
    return info->kind == RTK_GRID ? info->shape[0] * info->shape[1] * info->shape[2]
                                  : info->kind == RTK_RESOURCE;
}

// Checks the list of tables against the head and the schema, before anything is allocated for it.
static rtk_status check_tables(rtk_input *input, const rtk_state_head *head,
                               const rtk_engine *engine)
{
    const rtk_schema *schema = &engine->schema;
    rtk_msg_reader *body = &input->body;
    uint64_t left = head->data_size, counted[STORE + 1] = {0};
    uint32_t stored[RTK_MAX_TYPES] = {0};
    for (uint32_t count = rtk_msg_get_array(body, UINT32_MAX); count > 0 && !body->failed;
         count--) {
        table_entry entry = get_table(body, schema);
        if (entry.row_size > 0 && entry.rows > left / entry.row_size) {
            rtk_msg_refuse(body,
                           "a table claims %" PRIu32 " rows, more than the state's bytes hold",
                           entry.rows);
        }
        left -= entry.rows * entry.row_size;
        counted[entry.kind] += entry.rows;
        if (entry.kind == STORE && stored[entry.last_type] != 0) {
            rtk_msg_refuse(body, "a table is listed twice");
        } else if (entry.kind == STORE) {
            stored[entry.last_type] = entry.rows;
        }
    }
    RTK_TRY(rtk_input_check(input));
    for (rtk_type type = 0; type < schema->count; type++) {
        const rtk_type_info *info = &schema->types[type];
        if ((info->kind == RTK_RESOURCE || info->kind == RTK_GRID) &&
            stored[type] != fixed_rows(info)) {
            return rtk_input_refuse(input, "'%s' has %" PRIu32 " rows, not %" PRIu32, info->name,
                                    stored[type], fixed_rows(info));
        }
    }
    if (left != 0 || counted[COMPONENTS] != head->entity_count ||
        counted[FREE_LIST] != head->slot_count - head->entity_count) {
        return rtk_input_refuse(input, "its tables do not add up to its slots, entities and bytes");
    }
    if (engine->def.entity_budget != 0 && head->entity_count > engine->def.entity_budget) {
        return rtk_input_refuse(input, "it has more entities than its entity_budget allows");
    }
    return RTK_OK;
}

// Returns null when memory runs out.
static rtk_table *find_table(rtk_engine *engine, const table_entry *entry)
{
    return entry->kind == FREE_LIST ? engine->world.free_list
           : entry->kind == STORE   ? engine->world.stores[entry->last_type].table
                                    : rtk_table_for(engine, &entry->types);
}

static void empty(rtk_engine *engine)
{
    rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        rtk_table_truncate(table, 0);
    }
    engine->world.slot_count = 0;
}

// Gives each table its rows, which hold junk. `list` is at the checked list of tables.
static rtk_status shape_tables(rtk_input *input, const rtk_msg_reader *list, rtk_engine *engine)
{
    rtk_msg_reader body = *list;
    for (uint32_t count = rtk_msg_get_array(&body, UINT32_MAX); count > 0; count--) {
        table_entry entry = get_table(&body, &engine->schema);
        rtk_table *table = find_table(engine, &entry);
        if (table == NULL || !rtk_table_reserve(table, entry.rows)) {
            return rtk_input_no_memory(input, engine->def.entity_budget != 0
                                                  ? "a table, which reserves the entity_budget"
                                                  : "a table");
        }
        if (table->rows > 0) {
            return rtk_input_refuse(input, "a table is listed twice");
        }
        rtk_table_append(table, entry.rows);
    }
    body = *list;
    uint32_t at = 0;
    for (uint32_t count = rtk_msg_get_array(&body, UINT32_MAX); count > 0; count--) {
        table_entry entry = get_table(&body, &engine->schema);
        const rtk_table *table = rtk_next_state_table(engine, &at);
        if (memcmp(&table->types, &entry.types, sizeof entry.types) != 0 ||
            (table == engine->world.free_list) != (entry.kind == FREE_LIST)) {
            return rtk_input_refuse(input, "its tables are out of order");
        }
    }
    return RTK_OK;
}

static rtk_status fill_tables(rtk_input *input, uint64_t unread, rtk_engine *engine)
{
    size_t held = 0;
    rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        for (uint32_t i = 0; i < table->column_count; i++) {
            char *to = rtk_column_write(table, &table->columns[i], 0, table->rows);
            for (size_t size = table->rows * table->columns[i].row_size; size > 0;) {
                if (held == 0) {
                    RTK_TRY(next_data(input, unread));
                    held = input->byte_count;
                    unread -= held;
                }
                size_t part = size < held ? size : held;
                memcpy(to, input->bytes + (input->byte_count - held), part);
                to += part;
                size -= part;
                held -= part;
            }
        }
    }
    return RTK_OK;
}

static rtk_status replace(rtk_input *input, const rtk_state_head *head, const rtk_msg_reader *list,
                          bool same_hash, rtk_engine *engine)
{
    uint64_t offset = input->offset;
    RTK_TRY(shape_tables(input, list, engine));
    RTK_TRY(fill_tables(input, head->data_size, engine));
    input->offset = offset;
    input->kind = RTK_RECORD_STATE;
    rtk_world *world = &engine->world;
    world->tick = head->tick;
    world->seed = head->seed;
    world->stopped = head->stopped;
    world->slot_count = head->slot_count;
    RTK_TRY(rtk_input_blame(input, rtk_state_check(engine), engine->message));
    rtk_entities_relocate(engine);
    uint64_t hash = head->hash;
    if (same_hash) {
        rtk_engine_hash(engine, &hash);
    }
    return hash == head->hash ? RTK_OK : rtk_input_refuse(input, "it does not match its hash");
}

// Leaves a world that is safe to read.
static void abandon(rtk_engine *engine)
{
    empty(engine);
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        uint32_t rows = fixed_rows(&engine->schema.types[type]);
        if (rows > 0) {
            rtk_table *table = engine->world.stores[type].table;
            rtk_table_put_initial(table, type, rtk_table_append(table, rows), rows);
        }
    }
    engine->failed = true;
    engine->failure = (rtk_failure){.tick = engine->world.tick, .system = "", .file = ""};
}

rtk_status rtk_state_load(rtk_input *input, const rtk_state_head *head, bool same_hash,
                          rtk_engine *engine)
{
    const rtk_msg_reader list = input->body;
    RTK_TRY(check_tables(input, head, engine));
    if (!rtk_buffer_reserve(&engine->heap, &engine->world.slots, head->slot_count,
                            sizeof(rtk_location))) {
        return rtk_input_no_memory(input, "the entities");
    }
    empty(engine);
    rtk_status status = replace(input, head, &list, same_hash, engine);
    if (status == RTK_OK) {
        rtk_restore_finish(engine);
    } else {
        abandon(engine);
    }
    return status;
}
