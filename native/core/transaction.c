// Commands that count only together, as one tick.
#include "core/engine.h"
#include "core/tick.h"

uint32_t rtk_transaction_depth(const rtk_engine *engine)
{
    return engine == NULL ? 0 : engine->transactions.depth;
}

rtk_status rtk_transaction_begin(rtk_engine *engine)
{
    bool nested = rtk_transaction_depth(engine) > 0;
    RTK_TRY(rtk_admit(engine, nested ? RTK_CHANGES : RTK_DRIVES, "begin a transaction"));
    rtk_transactions *open = &engine->transactions;
    if (open->depth == RTK_MAX_TRANSACTIONS) {
        return rtk_refuse(engine, "%d transactions are open already; end one first",
                          RTK_MAX_TRANSACTIONS);
    }
    rtk_snapshot **state = &open->states[open->depth];
    RTK_TRY(*state == NULL ? rtk_snapshot_create(engine, state)
                           : rtk_snapshot_update(*state, engine));
    const rtk_tape_operations *tape = engine->tape.operations;
    if (!nested) {
        open->tick = rtk_profiler_begin_tick(engine, true);
        engine->profiler.in_tick = false; // until the commit, a host may still do what it likes
    }
    open->marks[open->depth++] = tape == NULL ? 0 : tape->mark(engine);
    return RTK_OK;
}

static rtk_status admit_end(rtk_engine *engine, const char *action)
{
    RTK_TRY(rtk_admit(engine, RTK_CHANGES, action));
    return engine->transactions.depth > 0
               ? RTK_OK
               : rtk_refuse(engine, "cannot %s: none is open; begin one first", action);
}

rtk_status rtk_transaction_commit(rtk_engine *engine)
{
    RTK_TRY(admit_end(engine, "commit a transaction"));
    if (--engine->transactions.depth > 0) {
        return RTK_OK;
    }
    if (engine->tape.operations != NULL) {
        engine->tape.operations->commit(engine);
    }
    if (engine->world.stopped) {
        rtk_profiler_abandon(engine, engine->transactions.tick);
        return RTK_OK;
    }
    engine->profiler.in_tick = true;
    return rtk_run_one_tick(engine, engine->transactions.tick);
}

rtk_status rtk_transaction_abort(rtk_engine *engine)
{
    RTK_TRY(admit_end(engine, "abort a transaction"));
    rtk_transactions *open = &engine->transactions;
    uint32_t depth = open->depth - 1;
    // To the recorder and to rtk_admit(), this is no restore: nothing has happened at all.
    const rtk_tape_operations *tape = engine->tape.operations;
    engine->tape.operations = NULL;
    open->depth = 0;
    rtk_status status = rtk_snapshot_restore(open->states[depth], engine);
    open->depth = depth;
    engine->tape.operations = tape;
    if (tape != NULL) {
        tape->rewind(engine, open->marks[depth]);
    }
    if (tape != NULL && depth == 0) {
        tape->commit(engine);
    }
    if (depth == 0) {
        rtk_profiler_abandon(engine, open->tick);
    }
    return status;
}

void rtk_transactions_end(rtk_engine *engine)
{
    rtk_transactions *open = &engine->transactions;
    if (open->depth > 0 && engine->phase == RTK_PHASE_IDLE) {
        open->depth = 1;
        rtk_transaction_abort(engine);
    }
    for (uint32_t i = 0; i < RTK_MAX_TRANSACTIONS && open->depth == 0; i++) {
        rtk_snapshot_destroy(open->states[i]);
        open->states[i] = NULL;
    }
}
