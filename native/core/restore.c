#include "core/restore.h"

#include "core/history.h"

rtk_status rtk_restore_admit(rtk_engine *engine, uint64_t tick)
{
    const rtk_tape_operations *tape = engine->tape.operations;
    return tape == NULL ? RTK_OK : tape->admit_restore(engine, tick);
}

void rtk_restore_finish(rtk_engine *engine)
{
    rtk_history_rewind(engine);
    engine->presentation.epoch++;
    engine->failed = false;
    if (engine->tape.operations != NULL) {
        engine->tape.operations->restored(engine);
    }
}
