// A state record, and the data records that hold its columns.
#ifndef RTK_RECORD_STATE_CODEC_H
#define RTK_RECORD_STATE_CODEC_H

#include "core/engine.h"
#include "record/input.h"

typedef struct rtk_state_head {
    uint64_t tick, seed, hash;
    bool stopped;
    uint32_t slot_count, entity_count;
    uint64_t data_size;
} rtk_state_head;

/// The bytes of all the state's columns.
uint64_t rtk_state_size(const rtk_engine *engine);
/// Streams the state through `body`, which is marked failed if memory runs out.
void rtk_state_encode(rtk_sink sink, rtk_msg_writer *body, rtk_engine *engine);

/// Reads the latest record, a state, up to its tables. One of the next two must follow.
rtk_status rtk_state_read_head(rtk_input *input, rtk_state_head *head);
/// Passes over its data.
rtk_status rtk_state_skip(rtk_input *input, const rtk_state_head *head);
/// Puts it into a sealed engine of the file's schema, and checks all that a tick relies on, and the
/// hash if `same_hash`. There is no second copy to go back to, so a failure may leave the engine
/// empty and failed.
rtk_status rtk_state_load(rtk_input *input, const rtk_state_head *head, bool same_hash,
                          rtk_engine *engine);

#endif
