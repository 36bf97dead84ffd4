// The small records of a log, read alike by the player and by a scan. Each reads the latest one.
#ifndef RTK_RECORD_LOG_READER_H
#define RTK_RECORD_LOG_READER_H

#include "record/input.h"

typedef struct rtk_log_end {
    uint64_t root; ///< the offset of the index
    uint64_t tick, hash;
    uint64_t keyframe_count, command_count;
    bool tick_failed;
} rtk_log_end;

rtk_status rtk_read_tick(rtk_input *input, uint64_t *hash);
rtk_status rtk_read_failure(rtk_input *input, uint32_t *position, rtk_status *status);
rtk_status rtk_read_end(rtk_input *input, rtk_log_end *end);
/// Passes over a keyframe, from its program or its state. It must be of the tick before it.
rtk_status rtk_skip_keyframe(rtk_input *input, uint64_t tick, uint64_t hash);

/// Descends the index, and reads the first record of the last keyframe at or before `tick`.
rtk_status rtk_find_keyframe(rtk_input *input, uint64_t root, uint64_t tick, uint64_t *found);

#endif
