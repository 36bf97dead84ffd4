// What a rollback session asks of its engine's recorder. Without one, these do nothing.
#ifndef RTK_RECORD_RECORDER_H
#define RTK_RECORD_RECORDER_H

#include "retick/log.h"

/// Puts it in hold mode. Refused if it has written a state later than `confirmed_tick`.
rtk_status rtk_recorder_hold(rtk_engine *engine, uint64_t confirmed_tick);
/// As rtk_recorder_confirm().
rtk_status rtk_recorder_follow(rtk_engine *engine, uint64_t tick);

#endif
