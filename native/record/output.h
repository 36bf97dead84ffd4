// Framing records, and getting them to a file or to memory. An output remembers its first failure
// and does nothing after it.
#ifndef RTK_RECORD_OUTPUT_H
#define RTK_RECORD_OUTPUT_H

#include "record/format.h"
#include "record/msgpack.h"

typedef struct rtk_output {
    rtk_msg_writer pending;
    rtk_isa isa;
    uint64_t size; ///< with what is pending
    uint64_t max_size;

    int file;         ///< -1 for memory
    int folder;       ///< the working folder when it was opened, which the host may leave
    long process;     ///< that opened it
    char *path;       ///< where the file is published
    char *draft;      ///< where it is written
    bool keeps_draft; ///< even if it is never published
    uint8_t *memory;  ///< null to count the bytes and drop them

    rtk_status status;
    char message[RTK_MESSAGE_SIZE];
} rtk_output;

void rtk_output_open_memory(rtk_output *output, rtk_heap *heap, void *memory, size_t capacity);
/// Writes to a new sibling of `path`, or if `partial` to `path` + ".partial", which it locks.
void rtk_output_open_file(rtk_output *output, rtk_heap *heap, const char *path, bool partial);

void rtk_output_put(rtk_output *output, rtk_record_kind kind, const void *body, size_t size);
rtk_sink rtk_output_sink(rtk_output *output);
/// Hands what is pending to the system, so that it outlives the process.
void rtk_output_flush(rtk_output *output);
/// Flushes; then syncs a file, renames it and syncs its folder.
rtk_status rtk_output_publish(rtk_output *output);
void rtk_output_close(rtk_output *output);

/// Fails the output, unless it has failed already.
void rtk_output_fail(rtk_output *output, rtk_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/// Sends what `body` holds as a record, unless memory ran out for it, and empties it.
void rtk_sink_send(rtk_sink sink, rtk_record_kind kind, rtk_msg_writer *body);

#endif
