// What checkpoints and logs both begin with: a header, provenance, the program and a state.
#ifndef RTK_RECORD_HEAD_H
#define RTK_RECORD_HEAD_H

#include "core/engine.h"
#include "record/input.h"

/// A description with the memory that it points into.
typedef struct rtk_head {
    rtk_description description;
    uint64_t program_offset, state_offset;
    rtk_heap heap;
    rtk_note notes[RTK_MAX_NOTES];
    char *text;
    char damage[RTK_MESSAGE_SIZE];
} rtk_head;

/// Refuses an engine that has no whole state, and what a file could not hold.
rtk_status rtk_head_admit(rtk_engine *engine, const rtk_provenance *provenance, const char *action);
/// The engine must be sealed. `body` is marked failed if memory runs out.
void rtk_head_encode(rtk_sink sink, rtk_msg_writer *body, rtk_engine *engine,
                     const rtk_provenance *provenance, bool is_log);

/// Reads the header alone. Whatever it returns, the caller destroys `*head`, which may be null.
rtk_status rtk_head_begin(rtk_input *input, rtk_head **head);
/// Reads the rest, and builds an engine as rtk_program_decode() does. A checkpoint must end there.
rtk_status rtk_head_decode(rtk_input *input, rtk_head *head, rtk_engine **engine);
/// Gives the description to a host that wants it, after a success, and else destroys it.
void rtk_head_hand_over(rtk_head *head, rtk_status status, rtk_description **description);

#endif
