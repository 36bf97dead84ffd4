#include "record/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/platform.h"
#include "core/xxh3.h"
#include "record/files.h"

#define SUFFIX_ROOM 48
#define FRAME_ROOM 16u
#define MAX_DRAFTS 1000

void rtk_output_fail(rtk_output *output, rtk_status status, const char *format, ...)
{
    if (output->status == RTK_OK) {
        output->status = status;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(output->message, sizeof output->message, format, arguments);
        va_end(arguments);
    }
}

static void fail_with_errno(rtk_output *output)
{
    rtk_output_fail(output, RTK_ERR_IO,
                    "cannot write '%.700s': %s; check that its folder exists, is writable and has "
                    "room",
                    output->path, strerror(errno));
}

static void fail_for_memory(rtk_output *output)
{
    rtk_output_fail(output, RTK_ERR_OUT_OF_MEMORY, "no memory to write a record; free some");
}

void rtk_output_open_memory(rtk_output *output, rtk_heap *heap, void *memory, size_t capacity)
{
    *output = (rtk_output){.pending = {.heap = heap},
                           .isa = rtk_isa_best(),
                           .max_size = memory == NULL ? UINT64_MAX : capacity,
                           .file = -1,
                           .folder = RTK_NO_FOLDER,
                           .memory = memory};
    // Room for a full buffer and the chunk that overfills it, so that a steady run never grows it.
    if (!rtk_buffer_reserve(heap, &output->pending.bytes, 2 * (RTK_CHUNK_SIZE + FRAME_ROOM), 1)) {
        fail_for_memory(output);
    }
}

static void open_sibling(rtk_output *output, size_t room)
{
    for (int i = 0; i < MAX_DRAFTS && output->file < 0 && (i == 0 || errno == EEXIST); i++) {
        snprintf(output->draft, room, "%s.%ld-%d.tmp", output->path, output->process, i);
        output->file = rtk_file_create(output->draft);
    }
    if (output->file < 0) {
        fail_with_errno(output);
    }
}

static void open_partial(rtk_output *output, size_t room)
{
    snprintf(output->draft, room, "%s.partial", output->path);
    output->file = rtk_file_claim(output->draft);
    if (output->file < 0 && errno == EWOULDBLOCK) {
        rtk_output_fail(output, RTK_ERR_IO,
                        "another run is recording to '%.700s'; give this one another path",
                        output->path);
    } else if (output->file < 0) {
        fail_with_errno(output);
    }
}

void rtk_output_open_file(rtk_output *output, rtk_heap *heap, const char *path, bool partial)
{
    rtk_output_open_memory(output, heap, NULL, 0);
    if (path == NULL || path[0] == '\0') {
        rtk_output_fail(output, RTK_ERR_INVALID_ARGUMENT, "the path is empty; name a file");
        return;
    }
    size_t room = strlen(path) + SUFFIX_ROOM;
    output->path = rtk_allocate(heap, 2, room);
    if (output->path == NULL || output->status != RTK_OK) {
        fail_for_memory(output);
        return;
    }
    strcpy(output->path, path);
    output->draft = output->path + room;
    output->process = rtk_process_id();
    output->folder = rtk_folder_hold();
    if (rtk_path_is_special(path)) {
        // Renaming would replace a device or a pipe, not write to it.
        rtk_output_fail(
            output, RTK_ERR_IO,
            "cannot write '%.700s': it is a folder or a special file; name a plain file", path);
    } else {
        (partial ? open_partial : open_sibling)(output, room);
    }
}

void rtk_output_flush(rtk_output *output)
{
    const uint8_t *bytes = output->pending.bytes.data;
    size_t left = output->pending.size;
    output->pending.size = 0;
    if (output->file >= 0 && output->process != rtk_process_id()) {
        rtk_output_fail(output, RTK_ERR_IO,
                        "a forked process cannot write to its parent's log; abort the recording in "
                        "the child");
        return;
    }
    if (output->memory != NULL && left > 0) {
        memcpy(output->memory + (output->size - left), bytes, left);
    }
    while (output->file >= 0 && left > 0) {
        int64_t written = rtk_file_write(output->file, bytes, left);
        if (written >= 0) {
            bytes += written;
            left -= (size_t)written;
        } else if (errno != EINTR) {
            output->size -= left;
            fail_with_errno(output);
            return;
        }
    }
}

void rtk_output_put(rtk_output *output, rtk_record_kind kind, const void *body, size_t size)
{
    if (output->status != RTK_OK) {
        return;
    }
    rtk_msg_writer *pending = &output->pending;
    size_t start = pending->size;
    rtk_msg_put_array(pending, 3);
    rtk_msg_put_uint(pending, kind);
    rtk_msg_put_bytes(pending, body, size);
    if (!pending->failed) {
        // Adding the offset exposes a record that was moved, repeated or follows a lost one.
        const char *record = (const char *)pending->bytes.data + start;
        rtk_msg_put_wide(pending,
                         rtk_xxh3(output->isa, record, pending->size - start) + output->size);
    }
    if (pending->failed) {
        fail_for_memory(output);
    } else if (pending->size - start > output->max_size - output->size) {
        rtk_output_fail(output, RTK_ERR_BUDGET_EXHAUSTED,
                        "the %s would pass its size cap of %" PRIu64 " bytes; raise the cap",
                        output->file < 0 ? "checkpoint" : "log", output->max_size);
    }
    if (output->status != RTK_OK) {
        pending->size = start;
        return;
    }
    output->size += pending->size - start;
    if (pending->size >= RTK_CHUNK_SIZE) {
        rtk_output_flush(output);
    }
}

static void put(void *output, rtk_record_kind kind, const void *body, size_t size)
{
    rtk_output_put(output, kind, body, size);
}

rtk_sink rtk_output_sink(rtk_output *output)
{
    return (rtk_sink){put, output};
}

void rtk_sink_send(rtk_sink sink, rtk_record_kind kind, rtk_msg_writer *body)
{
    if (!body->failed) {
        sink.put(sink.user, kind, body->bytes.data, body->size);
    }
    body->size = 0;
}

rtk_status rtk_output_publish(rtk_output *output)
{
    rtk_output_flush(output);
    if (output->status != RTK_OK || output->file < 0) {
        return output->status;
    }
    if (!rtk_file_publish(output->file, output->folder, output->draft, output->path)) {
        fail_with_errno(output);
        return output->status;
    }
    rtk_file_close(output->file);
    output->file = -1;
    return RTK_OK;
}

void rtk_output_close(rtk_output *output)
{
    if (output->file >= 0 && output->keeps_draft) {
        rtk_output_flush(output);
        rtk_file_sync(output->file);
    } else if (output->file >= 0) {
        rtk_file_remove(output->file, output->folder, output->draft);
    }
    if (output->file >= 0) {
        rtk_file_close(output->file);
    }
    rtk_folder_release(output->folder);
    rtk_release(output->pending.heap, output->path);
    rtk_buffer_release(output->pending.heap, &output->pending.bytes);
}
