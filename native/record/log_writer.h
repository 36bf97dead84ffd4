// Adding records to a log, while keeping its index and the counts for its end.
#ifndef RTK_RECORD_LOG_WRITER_H
#define RTK_RECORD_LOG_WRITER_H

#include "record/output.h"

typedef struct rtk_index_entry {
    uint64_t tick, offset;
} rtk_index_entry;

/// The index is a tree whose nodes are written as they fill, so only its right edge is in memory.
typedef struct rtk_log_writer {
    rtk_output output;
    rtk_msg_writer body;
    uint64_t tick, hash; ///< of the latest tick or first state; the caller sets those of the latter
    uint64_t keyframe_tick;
    uint64_t program_offset; ///< of the program that begins a keyframe, until its state comes
    uint64_t keyframe_count, command_count;
    bool tick_failed;
    rtk_index_entry nodes[RTK_INDEX_DEPTH][RTK_INDEX_WIDTH];
    uint32_t widths[RTK_INDEX_DEPTH];
} rtk_log_writer;

/// `writer` must be zeros. Its output holds any failure, here and below.
void rtk_log_writer_open(rtk_log_writer *writer, rtk_heap *heap, const char *path, bool partial);
/// Takes a record of any kind but index and end.
void rtk_log_writer_put(rtk_log_writer *writer, rtk_record_kind kind, const void *body,
                        size_t size);
/// Writes the rest of the index and the end, and publishes the file.
rtk_status rtk_log_writer_publish(rtk_log_writer *writer);
void rtk_log_writer_close(rtk_log_writer *writer);

/// The hash in the body of a tick record that is known to be good.
uint64_t rtk_tick_hash(const void *body, size_t size);

#endif
