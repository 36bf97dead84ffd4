// What a callback system changed, so that a log plays without its code.
#ifndef RTK_RECORD_CHANGES_H
#define RTK_RECORD_CHANGES_H

#include "core/engine.h"
#include "record/input.h"

/// Copies to `before` the columns that the running system may write.
void rtk_changes_remember(rtk_msg_writer *before, const rtk_engine *engine);
/// Sends a change record for each stretch of them that now differs.
void rtk_changes_encode(rtk_sink sink, rtk_msg_writer *body, const rtk_msg_writer *before,
                        const rtk_engine *engine);

typedef struct rtk_change {
    uint32_t position; ///< of the system, in the schedule
    uint32_t table, column;
    uint64_t offset;
    const uint8_t *bytes;
    size_t size;
} rtk_change;

/// Reads the latest record.
rtk_status rtk_change_decode(rtk_input *input, rtk_change *change);
/// Refuses one that the running system could not have made.
rtk_status rtk_change_apply(rtk_input *input, const rtk_change *change, rtk_engine *engine);

#endif
