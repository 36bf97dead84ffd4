// Pointing the running plan's uses at the world's data, in its device's memory.
#ifndef RTK_CORE_BINDINGS_H
#define RTK_CORE_BINDINGS_H

#include "core/engine.h"

/// Whether the running system's rows include those of a component table.
bool rtk_system_matches(const rtk_system *system, const rtk_table *table);

/// Binds every use but the own ones, and fills in `launch`. Returns false when memory runs out.
bool rtk_bind_shared(rtk_engine *engine, rtk_launch *launch);

/// Binds the own uses to one table.
void rtk_bind_own(rtk_engine *engine, rtk_launch *launch, const rtk_table *table);

#endif
