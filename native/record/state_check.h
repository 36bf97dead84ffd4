// What a tick takes for granted about a state, checked for one that came from a file.
#ifndef RTK_RECORD_STATE_CHECK_H
#define RTK_RECORD_STATE_CHECK_H

#include "core/engine.h"

/// The free list and the component tables must have `slot_count` rows in all. Overwrites the slots.
rtk_status rtk_state_check(rtk_engine *engine);

#endif
