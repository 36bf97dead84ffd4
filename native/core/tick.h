// Running ticks, for a step or a frame.
#ifndef RTK_CORE_TICK_H
#define RTK_CORE_TICK_H

#include "core/engine.h"

/// Runs the ticks of a checked def in a sealed engine, and keeps the accounts of a run in progress.
/// If `presents`, the presentation sees each of them.
rtk_status rtk_run_ticks(rtk_engine *engine, const rtk_step_def *def, bool presents, uint64_t *ran);

/// Runs the tick that a transaction began at `mark`, leaving any interrupt for later.
rtk_status rtk_run_one_tick(rtk_engine *engine, rtk_mark mark);

#endif
