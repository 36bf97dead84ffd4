#include "core/probe.h"

#include "core/entities.h"

rtk_status rtk_engine_probe(rtk_engine *engine,
                            void (*probe)(void *user, rtk_engine *engine, const char *system),
                            void *user)
{
    RTK_TRY(rtk_admit(engine, RTK_RECOVERS, "set a probe"));
    engine->tape.probe = probe;
    engine->tape.probe_user = user;
    return RTK_OK;
}

void rtk_probe_system(rtk_engine *engine)
{
    // Counting the tick makes this a state that a file can hold: its events lie in the past.
    engine->world.tick++;
    engine->phase = RTK_PHASE_NOTIFYING;
    engine->tape.probe(engine->tape.probe_user, engine, engine->running->name);
    rtk_floats_pin();
    engine->phase = RTK_PHASE_SYSTEM;
    engine->world.tick--;
}

rtk_status rtk_engine_forget_hashes(rtk_engine *engine)
{
    RTK_TRY(rtk_admit(engine, RTK_CHANGES, "forget the hashes"));
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        for (uint32_t i = 0; i < table->column_count; i++) {
            table->columns[i].all_leaves_stale = true;
            table->columns[i].hashed_version = table->columns[i].version - 1;
        }
    }
    return RTK_OK;
}
