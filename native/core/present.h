// The presentation snapshot: each entity's last two positions, for drawing between ticks. It only
// reads the world.
#ifndef RTK_CORE_PRESENT_H
#define RTK_CORE_PRESENT_H

#include "core/engine.h"

/// Follows a completed tick, or if not `records`, notes that what it holds is out of date.
void rtk_present_tick(rtk_engine *engine, bool records);

/// Sets alpha from how far the frame is into the next tick, in billionths of a tick.
void rtk_present_frame(rtk_engine *engine, uint64_t billionths);

#endif
