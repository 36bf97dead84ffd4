// Reading records from a file or from memory, and saying what is wrong with them.
#ifndef RTK_RECORD_INPUT_H
#define RTK_RECORD_INPUT_H

#include "record/format.h"
#include "record/limit.h"
#include "record/msgpack.h"

typedef struct rtk_input {
    rtk_limit *limit;
    rtk_heap heap;             ///< under the limit
    rtk_engine_def engine_def; ///< the host's part of it, with an allocator under the limit
    rtk_isa isa;
    char name[320]; ///< for messages

    int file; ///< -1 for memory
    const uint8_t *memory;
    uint64_t size;
    rtk_buffer window;
    uint64_t window_offset;
    size_t window_size;

    uint64_t next;   ///< the offset of the record to read next; a caller may move it
    uint64_t offset; ///< this and the rest are of the latest record
    rtk_record_kind kind;
    const uint8_t *bytes;
    size_t byte_count;
    rtk_msg_reader body;

    char message[RTK_MESSAGE_SIZE];
} rtk_input;

/// Checks the def and the first bytes. Whatever it returns, the input must be closed.
rtk_status rtk_input_open(rtk_input *input, const rtk_load_def *def);
void rtk_input_close(rtk_input *input);

/// Reads the next record of any kind, checks its checksum, and points `bytes` at its body.
rtk_status rtk_input_frame(rtk_input *input, unsigned *kind);
/// Reads the next record that is not optional, checks its checksum, and opens `body` on it.
rtk_status rtk_input_next(rtk_input *input);
/// The same, and refuses another kind.
rtk_status rtk_input_expect(rtk_input *input, rtk_record_kind kind);
/// Opens `body` again, at its start.
rtk_msg_reader *rtk_input_reread(rtk_input *input);
/// Closes `body`, and fails if it has.
rtk_status rtk_input_check(rtk_input *input);

// Each of these sets the message, and returns the status.

/// The text follows the file's name.
rtk_status rtk_input_fail(rtk_input *input, rtk_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/// Blames the latest record.
rtk_status rtk_input_refuse(rtk_input *input, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
rtk_status rtk_input_misplaced(rtk_input *input);
/// `what` is the thing that would pass the memory limit.
rtk_status rtk_input_too_large(rtk_input *input, const char *what);
rtk_status rtk_input_no_memory(rtk_input *input, const char *what);
/// Blames the latest record for an engine's refusal of what it holds. Passes RTK_OK through.
rtk_status rtk_input_blame(rtk_input *input, rtk_status status, const char *cause);

/// Copies the message for a host, if `status` is a failure.
rtk_status rtk_input_report(const rtk_input *input, rtk_status status, char *message, size_t size);

#endif
