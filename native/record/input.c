#include "record/input.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/engine.h"
#include "core/platform.h"
#include "core/xxh3.h"
#include "record/files.h"

#define WINDOW_SIZE (4 * (RTK_CHUNK_SIZE + 16))
#define PEEK_SIZE 96u
#define FRAME_HEAD_SIZE 7u
#define BASE_MEMORY_LIMIT (UINT64_C(1) << 30)

static const char *const kind_names[RTK_RECORD_KIND_COUNT] = {
    "header", "provenance", "program", "state", "data", "command",
    "change", "tick",       "failure", "index", "end",  "replacement"};

rtk_load_def rtk_load_def_default(void)
{
    return (rtk_load_def){.size = sizeof(rtk_load_def), .engine = rtk_engine_def_default()};
}

rtk_status rtk_input_fail(rtk_input *input, rtk_status status, const char *format, ...)
{
    char text[RTK_MESSAGE_SIZE - sizeof input->name];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    snprintf(input->message, sizeof input->message, "%s %s", input->name, text);
    return status;
}

rtk_status rtk_input_refuse(rtk_input *input, const char *format, ...)
{
    char cause[RTK_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT,
                          "is malformed in its %s record at byte %" PRIu64 ": %s",
                          kind_names[input->kind], input->offset, cause);
}

rtk_status rtk_input_misplaced(rtk_input *input)
{
    return rtk_input_refuse(input, "such a record does not belong there");
}

rtk_status rtk_input_too_large(rtk_input *input, const char *what)
{
    input->limit->reached = false;
    return rtk_input_fail(input, RTK_ERR_BUDGET_EXHAUSTED,
                          "needs more than the memory limit of %" PRIu64 " bytes (%s); raise the "
                          "limit if you trust the file",
                          input->limit->most, what);
}

rtk_status rtk_input_no_memory(rtk_input *input, const char *what)
{
    if (input->limit != NULL && input->limit->reached) {
        return rtk_input_too_large(input, what);
    }
    return rtk_input_fail(input, RTK_ERR_OUT_OF_MEMORY, "needs more memory than there is (%s)",
                          what);
}

rtk_status rtk_input_blame(rtk_input *input, rtk_status status, const char *cause)
{
    return status == RTK_OK                  ? RTK_OK
           : status == RTK_ERR_OUT_OF_MEMORY ? rtk_input_no_memory(input, cause)
                                             : rtk_input_refuse(input, "%s", cause);
}

rtk_status rtk_input_report(const rtk_input *input, rtk_status status, char *message, size_t size)
{
    if (status != RTK_OK && message != NULL) {
        snprintf(message, size, "%s", input->message);
    }
    return status;
}

static rtk_status fail_to_read(rtk_input *input, const char *cause)
{
    return rtk_input_fail(input, RTK_ERR_IO, "cannot be read: %s", cause);
}

// Brings in `size` bytes that lie within the file.
static rtk_status fetch(rtk_input *input, uint64_t offset, uint64_t size, const uint8_t **bytes)
{
    if (input->file < 0) {
        *bytes = input->memory + offset;
        return RTK_OK;
    }
    if (offset < input->window_offset ||
        offset + size > input->window_offset + input->window_size) {
        uint64_t wanted = input->size - offset < WINDOW_SIZE ? input->size - offset : WINDOW_SIZE;
        wanted = size > wanted ? size : wanted;
        input->window_offset = offset;
        input->window_size = 0;
        if (wanted > SIZE_MAX || !rtk_buffer_reserve(&input->heap, &input->window, wanted, 1)) {
            return rtk_input_no_memory(input, "a record");
        }
        while (input->window_size < wanted) {
            size_t done = input->window_size;
            int64_t count = rtk_file_read(input->file, (char *)input->window.data + done,
                                          (size_t)wanted - done, offset + done);
            if (count == 0 || (count < 0 && errno != EINTR)) {
                return fail_to_read(input, count == 0 ? "it has shrunk" : strerror(errno));
            }
            input->window_size += count < 0 ? 0 : (size_t)count;
        }
    }
    *bytes = (const uint8_t *)input->window.data + (offset - input->window_offset);
    return RTK_OK;
}

static rtk_status open_file(rtk_input *input, const char *path)
{
    snprintf(input->name, sizeof input->name, "'%.300s'", path);
    int64_t size;
    input->file = rtk_file_open(path, &size);
    if (input->file < 0) {
        return fail_to_read(input, strerror(errno));
    }
    if (size < 0) {
        return fail_to_read(input, "it is a folder or a special file");
    }
    input->size = (uint64_t)size;
    return RTK_OK;
}

// Re-encoding as text spoils the header's first bytes and keeps its words, perhaps as UTF-16.
static bool was_recoded(const uint8_t *bytes, size_t size)
{
    char letters[PEEK_SIZE + 1] = "";
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] != 0) {
            letters[count++] = (char)bytes[i];
        }
    }
    bool has_words = strstr(letters, RTK_CHECKPOINT_MAGIC "\1") != NULL ||
                     strstr(letters, RTK_LOG_MAGIC "\1") != NULL ||
                     strstr(letters, "LGRP\1") != NULL;
    return has_words && bytes[0] != RTK_RECORD_TAG && bytes[2] != 0xC4;
}

static rtk_status check_first_bytes(rtk_input *input)
{
    if (input->size == 0) {
        return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT, "is empty");
    }
    size_t size = input->size < PEEK_SIZE ? (size_t)input->size : PEEK_SIZE;
    const uint8_t *bytes;
    RTK_TRY(fetch(input, 0, size, &bytes));
    if (size >= 4 && memcmp(bytes, "LGRP", 4) == 0) {
        return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT,
                              "is a Laige log (LGRP), which holds no program or state; `retick "
                              "inspect` describes it");
    }
    if (bytes[0] != RTK_RECORD_TAG || (size > 1 && bytes[1] != RTK_RECORD_HEADER) ||
        (size > 2 && (bytes[2] < 0xC4 || bytes[2] > 0xC6))) {
        return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT, "%s",
                              was_recoded(bytes, size)
                                  ? "is a binary file that was saved as text, as by PowerShell's > "
                                    "or an editor; copy the original again as binary"
                                  : "is not a Retick checkpoint or log");
    }
    return RTK_OK;
}

rtk_status rtk_input_open(rtk_input *input, const rtk_load_def *def)
{
    *input = (rtk_input){.name = "the file", .file = -1, .isa = rtk_isa_best()};
    if (!RTK_DEF_IS_KNOWN(def) || !RTK_DEF_IS_KNOWN(&def->engine) ||
        (def->path == NULL) == (def->data == NULL) ||
        (def->engine.allocator.allocate == NULL) != (def->engine.allocator.release == NULL)) {
        return rtk_input_fail(input, RTK_ERR_INVALID_ARGUMENT,
                              "is not given; start from rtk_load_def_default(), and set a path or "
                              "data, and both functions of an allocator or neither");
    }
    input->memory = def->data;
    input->size = def->data_size;
    if (def->path != NULL) {
        RTK_TRY(open_file(input, def->path));
    }
    input->limit = rtk_limit_create(rtk_heap_make(def->engine.allocator).allocator,
                                    def->memory_limit != 0 ? def->memory_limit
                                                           : BASE_MEMORY_LIMIT + 8 * input->size);
    if (input->limit == NULL) {
        return rtk_input_no_memory(input, "a reader");
    }
    input->engine_def = def->engine;
    input->engine_def.allocator = rtk_limit_allocator(input->limit);
    input->heap = rtk_heap_make(input->engine_def.allocator);
    return check_first_bytes(input);
}

void rtk_input_close(rtk_input *input)
{
    if (input->file >= 0) {
        rtk_file_close(input->file);
    }
    rtk_buffer_release(&input->heap, &input->window);
    rtk_limit_release(input->limit);
}

static uint64_t big_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) {
        value = value << 8 | bytes[i];
    }
    return value;
}

// In binary data, one line feed in 256 follows a carriage return.
static const char *line_end_advice(rtk_input *input)
{
    uint64_t left = input->size - input->next, size = left < WINDOW_SIZE ? left : WINDOW_SIZE;
    const uint8_t *bytes;
    if (fetch(input, input->next, size, &bytes) != RTK_OK) {
        return "";
    }
    size_t feeds = 0, pairs = 0;
    for (size_t i = 1; i < size; i++) {
        feeds += bytes[i] == '\n';
        pairs += bytes[i] == '\n' && bytes[i - 1] == '\r';
    }
    return feeds > 0 && pairs == feeds
               ? "; its line feeds became CRLF, as in a transfer in text mode, so copy the "
                 "original again as binary"
               : "";
}

static rtk_status refuse_frame(rtk_input *input, const char *fault)
{
    return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT,
                          "is damaged: the record at byte %" PRIu64 " %s%s", input->next, fault,
                          line_end_advice(input));
}

rtk_status rtk_input_frame(rtk_input *input, unsigned *kind)
{
    uint64_t offset = input->next, left = offset < input->size ? input->size - offset : 0;
    if (left < FRAME_HEAD_SIZE) {
        return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT, "is cut short at byte %" PRIu64,
                              input->size);
    }
    const uint8_t *bytes;
    RTK_TRY(fetch(input, offset, FRAME_HEAD_SIZE, &bytes));
    if (bytes[0] != RTK_RECORD_TAG || bytes[1] > 0x7F || bytes[2] < 0xC4 || bytes[2] > 0xC6) {
        return refuse_frame(input, "does not begin as one does");
    }
    size_t head = 3 + ((size_t)1 << (bytes[2] - 0xC4));
    uint64_t size = head + big_endian(bytes + 3, head - 3);
    if (size + RTK_CHECKSUM_SIZE > left) {
        return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT,
                              "is cut short or damaged: the record at byte %" PRIu64
                              " claims %" PRIu64 " bytes, and only %" PRIu64 " are left%s",
                              offset, size + RTK_CHECKSUM_SIZE, left, line_end_advice(input));
    }
    RTK_TRY(fetch(input, offset, size + RTK_CHECKSUM_SIZE, &bytes));
    if (bytes[size] != 0xCF ||
        big_endian(bytes + size + 1, 8) != rtk_xxh3(input->isa, bytes, (size_t)size) + offset) {
        return refuse_frame(input, "fails its checksum");
    }
    *kind = bytes[1];
    input->offset = offset;
    input->next = offset + size + RTK_CHECKSUM_SIZE;
    input->bytes = bytes + head;
    input->byte_count = (size_t)size - head;
    return RTK_OK;
}

rtk_status rtk_input_next(rtk_input *input)
{
    unsigned kind = RTK_RECORD_OPTIONAL;
    while (kind >= RTK_RECORD_OPTIONAL) {
        RTK_TRY(rtk_input_frame(input, &kind));
    }
    if (kind >= RTK_RECORD_KIND_COUNT) {
        input->next = input->offset;
        return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT,
                              "has a record of the unknown kind %u at byte %" PRIu64
                              "; it needs a newer Retick",
                              kind, input->offset);
    }
    input->kind = (rtk_record_kind)kind;
    rtk_input_reread(input);
    return RTK_OK;
}

rtk_status rtk_input_expect(rtk_input *input, rtk_record_kind kind)
{
    RTK_TRY(rtk_input_next(input));
    return input->kind == kind
               ? RTK_OK
               : rtk_input_refuse(input, "the %s record belongs there", kind_names[kind]);
}

rtk_msg_reader *rtk_input_reread(rtk_input *input)
{
    rtk_msg_open(&input->body, input->bytes, input->byte_count);
    return &input->body;
}

rtk_status rtk_input_check(rtk_input *input)
{
    return rtk_msg_close(&input->body) ? RTK_OK : rtk_input_refuse(input, "%s", input->body.cause);
}
