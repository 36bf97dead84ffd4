#include "core/tick.h"

#include "core/commands.h"
#include "core/dispatch.h"
#include "core/entities.h"
#include "core/events.h"
#include "core/gpu.h"
#include "core/history.h"
#include "core/kernels.h"
#include "core/platform.h"
#include "core/present.h"
#include "core/probe.h"

rtk_step_def rtk_step_def_default(void)
{
    return (rtk_step_def){.size = sizeof(rtk_step_def), .ticks = 1};
}

void rtk_engine_interrupt(rtk_engine *engine)
{
    if (engine != NULL) {
        atomic_store(&engine->interrupted, true);
    }
}

static rtk_status run_schedule(rtk_engine *engine, bool presents)
{
    engine->churn = 0;
    engine->fill_warnings = 0;
    rtk_events_expire(engine);
    rtk_status status = RTK_OK;
    uint64_t now_ns = 0;
    engine->phase = RTK_PHASE_SYSTEM;
    for (uint32_t i = 0; i < engine->system_count && status == RTK_OK; i++) {
        engine->running = engine->schedule[i];
        if (engine->running->every == 1 || engine->world.tick % engine->running->every == 0) {
            rtk_mark mark = rtk_profiler_begin_system(engine, now_ns);
            status = rtk_dispatch(engine);
            rtk_profiler_end_system(engine, mark, &now_ns);
            if (engine->tape.probe != NULL && status == RTK_OK) {
                rtk_probe_system(engine);
            }
        }
    }
    if (engine->device->has_driver && status == RTK_OK) {
        status = rtk_gpu_end_tick(engine, presents || engine->observer_count > 0 ||
                                              engine->tape.operations != NULL);
    }
    engine->phase = RTK_PHASE_IDLE;
    if (status != RTK_OK && engine->tape.operations != NULL) {
        engine->tape.operations->tick_failed(engine, status);
    }
    return status;
}

static void refresh_views(rtk_engine *engine)
{
    rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        rtk_table_refresh_views(table);
    }
}

static rtk_status notify(rtk_engine *engine)
{
    rtk_status status = RTK_OK;
    engine->phase = RTK_PHASE_BETWEEN_TICKS;
    for (uint32_t i = 0; i < engine->observer_count && status == RTK_OK; i++) {
        const rtk_observer *observer = (rtk_observer *)engine->observers.data + i;
        if (observer->tick != NULL) {
            status = observer->tick(observer->user, engine);
            rtk_floats_pin();
        }
    }
    engine->phase = RTK_PHASE_IDLE;
    return status == RTK_OK ? RTK_OK
                            : rtk_fail(engine, status, "an observer ended the run with %s",
                                       rtk_status_name(status));
}

static rtk_status admit_tick(rtk_engine *engine)
{
    if (engine->missing_callbacks > 0) {
        RTK_TRY(rtk_kernels_admit(engine));
    }
    if (engine->missing_callbacks > 0 && engine->tape.stand_in == NULL) {
        rtk_system *const *system = engine->schedule;
        while (!rtk_lacks_code(*system)) {
            system++;
        }
        return rtk_refuse(engine,
                          "cannot step: '%s' is a host system, whose code no file holds; resume "
                          "with the model, or attach its callback",
                          (*system)->name);
    }
    return engine->tape.operations == NULL ? RTK_OK : engine->tape.operations->admit_tick(engine);
}

static rtk_status advance(rtk_engine *engine, const rtk_step_def *def, bool presents, uint64_t *ran)
{
    uint64_t allocations = engine->heap.allocations;
    for (uint32_t i = 0; i < def->input_count; i++) {
        RTK_TRY(rtk_world_submit(engine, &def->inputs[i]));
    }
    RTK_TRY(run_schedule(engine, presents));
    rtk_inputs_expire(engine);
    engine->world.tick++;
    engine->run.info.ticks += engine->run.active;
    ++*ran;
    rtk_history_measure(engine);
    if (!engine->device->shares_memory) {
        refresh_views(engine);
    }
    rtk_present_tick(engine, presents);
    rtk_profiler_count_tick(engine, allocations);
    if (engine->tape.operations == NULL) {
        return RTK_OK;
    }
    rtk_mark mark = rtk_profiler_begin(engine, RTK_ROW_RECORDING);
    rtk_status status = engine->tape.operations->tick(engine);
    rtk_profiler_end(engine, mark, 0);
    return status;
}

static rtk_status prepare_tick(rtk_engine *engine)
{
    RTK_TRY(admit_tick(engine));
    if (engine->device->has_driver) {
        RTK_TRY(rtk_gpu_prepare(engine));
    }
    return rtk_history_reserve_measurements(engine) ? RTK_OK
                                                    : rtk_no_memory(engine, "the measurements");
}

static rtk_status run_tick(rtk_engine *engine, const rtk_step_def *def, bool presents,
                           rtk_mark mark, uint64_t *ran)
{
    rtk_status status = prepare_tick(engine);
    status = status == RTK_OK ? advance(engine, def, presents, ran) : status;
    if (status != RTK_OK) {
        rtk_profiler_abandon(engine, mark);
        return status;
    }
    rtk_profiler_end_tick(engine, mark, !presents);
    return engine->observer_count > 0 ? notify(engine) : RTK_OK;
}

static bool must_end(rtk_engine *engine)
{
    rtk_run *run = &engine->run;
    bool interrupted = atomic_load_explicit(&engine->interrupted, memory_order_relaxed) &&
                       atomic_exchange(&engine->interrupted, false);
    engine->tape.interrupted = interrupted;
    if (!run->active) {
        return interrupted || engine->world.stopped;
    }
    run->info.finished = run->info.finished || interrupted || engine->world.stopped ||
                         (run->def.max_ticks != 0 && run->info.ticks >= run->def.max_ticks);
    return run->info.finished;
}

// Ending a step means waiting for the device, so a time limit ends it only where a wait was due.
static bool may_pause(const rtk_engine *engine)
{
    return !engine->device->has_driver || rtk_gpu_of(engine)->waited || !rtk_gpu_of(engine)->busy;
}

// A fault that is only now found takes back the ticks that were queued behind it.
static rtk_status settle(rtk_engine *engine, rtk_status status, uint64_t first_tick, uint64_t *ran)
{
    rtk_status settled = rtk_gpu_settle(engine);
    *ran = engine->world.tick - first_tick;
    return settled != RTK_OK && (status == RTK_OK || settled == RTK_ERR_SYSTEM_FAILED) ? settled
                                                                                       : status;
}

rtk_status rtk_run_ticks(rtk_engine *engine, const rtk_step_def *def, bool presents, uint64_t *ran)
{
    *ran = 0;
    if (!def->continues) {
        rtk_history_forget_events(engine);
    }
    uint64_t start = def->time_limit_ns != 0 && def->ticks > 1 ? rtk_now_ns() : 0;
    uint64_t floats = rtk_floats_pin(), first_tick = engine->world.tick;
    rtk_status status = RTK_OK;
    while (status == RTK_OK && !must_end(engine) && *ran < def->ticks) {
        if (*ran > 0 && def->time_limit_ns != 0 && rtk_now_ns() - start >= def->time_limit_ns &&
            may_pause(engine)) {
            break;
        }
        status = run_tick(engine, def, presents, rtk_profiler_begin_tick(engine, !presents), ran);
    }
    if (engine->device->has_driver) {
        status = settle(engine, status, first_tick, ran);
    }
    rtk_floats_restore(floats);
    if (*ran > 1 && engine->tape.operations != NULL) {
        engine->tape.operations->pause(engine);
    }
    if (status != RTK_OK && engine->run.active) {
        engine->run.info.status = status;
        engine->run.info.finished = true;
    }
    return status;
}

rtk_status rtk_run_one_tick(rtk_engine *engine, rtk_mark mark)
{
    const rtk_step_def def = rtk_step_def_default();
    rtk_history_forget_events(engine);
    uint64_t floats = rtk_floats_pin(), ran = 0;
    rtk_status status = run_tick(engine, &def, false, mark, &ran);
    rtk_floats_restore(floats);
    rtk_run *run = &engine->run;
    if (run->active && !run->info.finished) {
        run->info.status = status;
        run->info.finished = status != RTK_OK || engine->world.stopped ||
                             (run->def.max_ticks != 0 && run->info.ticks >= run->def.max_ticks);
    }
    return status;
}

rtk_status rtk_engine_step(rtk_engine *engine, const rtk_step_def *def, uint64_t *ran)
{
    uint64_t unwanted;
    ran = ran == NULL ? &unwanted : ran;
    *ran = 0;
    RTK_TRY(rtk_admit(engine, RTK_DRIVES, "step"));
    RTK_TRY(rtk_check_def(engine, def, sizeof *def, "rtk_step_def"));
    RTK_TRY(rtk_commands_prepare_feeds(engine, def->inputs, def->input_count));
    RTK_TRY(rtk_program_seal(engine));
    return rtk_run_ticks(engine, def, false, ran);
}
