// What a host may look back on: the events of the latest step, and measurements. None is state.
#ifndef RTK_CORE_HISTORY_H
#define RTK_CORE_HISTORY_H

#include "core/engine.h"

void rtk_history_forget_events(rtk_engine *engine);
/// Adds an event from packed words.
bool rtk_history_add_event(rtk_engine *engine, rtk_type type, uint64_t tick, rtk_entity target,
                           const uint64_t *words);
/// Makes room for the measurements due after the running tick.
bool rtk_history_reserve_measurements(rtk_engine *engine);
/// Takes those measurements, once the tick count has risen.
void rtk_history_measure(rtk_engine *engine);
/// Drops what a restore has undone.
void rtk_history_rewind(rtk_engine *engine);

/// Drops only the measurements of later ticks.
void rtk_history_rewind_measurements(rtk_engine *engine);
/// How many of `count` events that are sent now the history keeps.
uint32_t rtk_history_admit_events(rtk_engine *engine, rtk_type type, uint32_t count);

#endif
