#include "record/call_codec.h"

#include <string.h>

#define ITEMS 3
#define SHORT_ARRAY 0x90

typedef struct held_call {
    rtk_call call;
    char module[RTK_MAX_NAME + 1], operation[RTK_MAX_NAME + 1];
    rtk_argument arguments[RTK_MAX_ARGUMENTS];
    uint64_t words[];
} held_call;

void rtk_call_encode(rtk_msg_writer *writer, const rtk_call *call)
{
    rtk_msg_put_array(writer, ITEMS);
    rtk_msg_put_text(writer, call->module);
    rtk_msg_put_text(writer, call->operation);
    rtk_msg_put_array(writer, call->argument_count);
    for (uint32_t i = 0; i < call->argument_count; i++) {
        rtk_msg_put_bytes(writer, call->arguments[i].data, call->arguments[i].size);
    }
}

bool rtk_call_is_next(const rtk_msg_reader *reader)
{
    return reader->at < reader->end && *reader->at == (SHORT_ARRAY | ITEMS);
}

rtk_status rtk_call_decode(rtk_msg_reader *reader, rtk_heap *heap, rtk_buffer *scratch,
                           const rtk_call **call)
{
    size_t most = (size_t)(reader->end - reader->at) + RTK_MAX_ARGUMENTS * sizeof(uint64_t);
    if (!rtk_buffer_reserve(heap, scratch, sizeof(held_call) + most, 1)) {
        rtk_msg_refuse(reader, "no memory for a command");
        return RTK_ERR_OUT_OF_MEMORY;
    }
    held_call *held = scratch->data;
    reader->key = "a module's command";
    rtk_msg_expect_array(reader, ITEMS);
    rtk_msg_get_text(reader, held->module, sizeof held->module);
    rtk_msg_get_text(reader, held->operation, sizeof held->operation);
    uint32_t count = rtk_msg_get_array(reader, RTK_MAX_ARGUMENTS);
    uint64_t *next = held->words;
    for (uint32_t i = 0; i < count; i++) {
        size_t size;
        const uint8_t *bytes = rtk_msg_get_bytes(reader, &size);
        held->arguments[i] = (rtk_argument){size == 0 ? NULL : memcpy(next, bytes, size), size};
        next += (size + sizeof *next - 1) / sizeof *next;
    }
    held->call = (rtk_call){held->module, held->operation, held->arguments, count, NULL};
    *call = &held->call;
    return reader->failed ? RTK_ERR_MALFORMED_INPUT : RTK_OK;
}
