// Systems, their schedule, and the program's digest.
#ifndef RTK_CORE_PROGRAM_H
#define RTK_CORE_PROGRAM_H

#include "core/engine.h"

/// The system's number in order of registration, or RTK_NONE.
uint32_t rtk_system_find(const rtk_engine *engine, const char *name);
void rtk_systems_destroy(rtk_engine *engine);

static inline void rtk_system_give_code(rtk_engine *engine, rtk_system *system,
                                        rtk_status (*callback)(void *user, rtk_engine *engine),
                                        void *user)
{
    engine->missing_callbacks -= rtk_lacks_code(system);
    system->callback = callback;
    system->user = user;
}

#endif
