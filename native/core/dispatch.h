// Running one system.
#ifndef RTK_CORE_DISPATCH_H
#define RTK_CORE_DISPATCH_H

#include "core/engine.h"

/// Runs `engine->running` and applies its effects. Any other status than RTK_OK leaves the engine
/// failed.
rtk_status rtk_dispatch(rtk_engine *engine);

/// Walks the tables that the running plan takes its rows from, from an `at` of 0.
const rtk_table *rtk_next_own_table(const rtk_engine *engine, uint32_t *at);
/// The key of the running system's draws in this tick.
uint64_t rtk_random_key(const rtk_engine *engine);

#endif
