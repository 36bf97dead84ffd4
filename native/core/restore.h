// What comes before and after any replacement of the whole state.
#ifndef RTK_CORE_RESTORE_H
#define RTK_CORE_RESTORE_H

#include "core/engine.h"

/// Refuses a state of `tick` that the recorder could not follow.
rtk_status rtk_restore_admit(rtk_engine *engine, uint64_t tick);
/// Follows a state that is whole again, slots included.
void rtk_restore_finish(rtk_engine *engine);

#endif
