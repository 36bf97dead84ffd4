#include "record/changes.h"

#include <string.h>

#include "core/entities.h"
#include "record/output.h"

// About what a record's frame costs, so that a smaller gap is not worth a second record.
#define BLOCK_SIZE 32u
#define MAX_STRETCH 32768u

// Walks the columns that the running system may write. It starts as zeros.
typedef struct walk {
    uint32_t at;
    const rtk_table *table;
    uint32_t table_count; ///< of those passed, with this one
    rtk_type type;
    uint32_t next;
} walk;

static rtk_column *next_column(const rtk_engine *engine, walk *self)
{
    for (;;) {
        if (self->table == NULL || self->type == engine->schema.count) {
            self->table = rtk_next_state_table(engine, &self->at);
            if (self->table == NULL) {
                return NULL;
            }
            self->table_count++;
            self->type = 0;
        }
        if (rtk_set_has(&engine->running->writes, self->type) &&
            rtk_set_has(&self->table->types, self->type) &&
            self->next < engine->schema.types[self->type].column_count) {
            return rtk_table_column(self->table, self->type, self->next++);
        }
        self->type++;
        self->next = 0;
    }
}

void rtk_changes_remember(rtk_msg_writer *before, const rtk_engine *engine)
{
    before->size = 0;
    walk columns = {0};
    for (rtk_column *column; (column = next_column(engine, &columns)) != NULL;) {
        size_t size = columns.table->rows * column->row_size;
        uint8_t *to = rtk_msg_extend(before, size);
        if (to != NULL) {
            memcpy(to, rtk_column_read(columns.table, column), size);
        }
    }
}

// The first block from `offset` that is changed, or that is not; else `end`.
static size_t find_block(const char *old, const char *now, size_t offset, size_t end, bool changed)
{
    for (; offset + BLOCK_SIZE <= end; offset += BLOCK_SIZE) {
        if ((memcmp(old + offset, now + offset, BLOCK_SIZE) != 0) == changed) {
            return offset;
        }
    }
    return (memcmp(old + offset, now + offset, end - offset) != 0) == changed ? offset : end;
}

void rtk_changes_encode(rtk_sink sink, rtk_msg_writer *body, const rtk_msg_writer *before,
                        const rtk_engine *engine)
{
    const char *old = before->bytes.data;
    walk columns = {0};
    for (rtk_column *column; (column = next_column(engine, &columns)) != NULL;) {
        const char *now = rtk_column_read(columns.table, column);
        size_t size = columns.table->rows * column->row_size;
        for (size_t begin, end = 0; (begin = find_block(old, now, end, size, true)) < size;) {
            end = find_block(old, now, begin,
                             size - begin < MAX_STRETCH ? size : begin + MAX_STRETCH, false);
            rtk_msg_put_array(body, 5);
            rtk_msg_put_uint(body, engine->running->position);
            rtk_msg_put_uint(body, columns.table_count - 1);
            rtk_msg_put_uint(body, (uint64_t)(column - columns.table->columns));
            rtk_msg_put_uint(body, begin);
            rtk_msg_put_bytes(body, now + begin, end - begin);
            rtk_sink_send(sink, RTK_RECORD_CHANGE, body);
        }
        old += size;
    }
}

rtk_status rtk_change_decode(rtk_input *input, rtk_change *change)
{
    rtk_msg_reader *body = rtk_input_reread(input);
    rtk_msg_expect_array(body, 5);
    change->position = (uint32_t)rtk_msg_get_uint(body, RTK_MAX_SYSTEMS - 1);
    change->table = (uint32_t)rtk_msg_get_uint(body, UINT32_MAX);
    change->column = (uint32_t)rtk_msg_get_uint(body, UINT32_MAX);
    change->offset = rtk_msg_get_uint(body, UINT64_MAX);
    change->bytes = rtk_msg_get_bytes(body, &change->size);
    return rtk_input_check(input);
}

rtk_status rtk_change_apply(rtk_input *input, const rtk_change *change, rtk_engine *engine)
{
    walk columns = {0};
    for (rtk_column *column; (column = next_column(engine, &columns)) != NULL;) {
        const rtk_table *table = columns.table;
        size_t size = table->rows * column->row_size;
        if (columns.table_count - 1 == change->table &&
            (size_t)(column - table->columns) == change->column && change->offset <= size &&
            change->size <= size - change->offset) {
            uint32_t first = (uint32_t)(change->offset / column->row_size);
            size_t skipped = (size_t)(change->offset % column->row_size);
            size_t rows = (skipped + change->size + column->row_size - 1) / column->row_size;
            if (change->size > 0) {
                memcpy((char *)rtk_column_write(table, column, first, (uint32_t)rows) + skipped,
                       change->bytes, change->size);
            }
            return RTK_OK;
        }
    }
    return rtk_input_refuse(input, "it lies outside what system '%s' may write",
                            engine->running->name);
}
