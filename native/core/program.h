// Systems, their schedule, and the program's digest.
#ifndef RTK_CORE_PROGRAM_H
#define RTK_CORE_PROGRAM_H

#include "core/engine.h"

/// The system's number in order of registration, or RTK_NONE.
uint32_t rtk_system_find(const rtk_engine *engine, const char *name);
void rtk_systems_destroy(rtk_engine *engine);

#endif
