// The fixed-tick loop. Due times are exact integers, so no error builds up however long it runs.
#include "core/platform.h"
#include "core/present.h"
#include "core/tick.h"

#define DEFAULT_FRAME_BUDGET 5

rtk_run_def rtk_run_def_default(void)
{
    return (rtk_run_def){.size = sizeof(rtk_run_def), .frame_budget_ticks = DEFAULT_FRAME_BUDGET};
}

// The ticks whose time has passed, whether they ran or were given up. A step's take no time.
static uint64_t spent_ticks(const rtk_run *run)
{
    return run->paced_ticks + run->info.dropped_ticks;
}

void rtk_run_get_info(const rtk_engine *engine, rtk_run_info *info)
{
    if (engine == NULL || info == NULL) {
        return;
    }
    uint64_t rate = engine->def.tick_rate_hz, next = spent_ticks(&engine->run) + 1;
    *info = engine->run.info;
    info->next_due_ns = engine->run.start_ns + next / rate * RTK_NS_PER_SECOND +
                        (next % rate * RTK_NS_PER_SECOND + rate - 1) / rate;
}

rtk_status rtk_run_begin(rtk_engine *engine, const rtk_run_def *def, uint64_t now_ns)
{
    RTK_TRY(rtk_admit(engine, RTK_DRIVES, "run"));
    RTK_TRY(rtk_check_def(engine, def, sizeof *def, "rtk_run_def"));
    if (engine->run.active) {
        return rtk_refuse(engine, "cannot run: a run is in progress; end it first");
    }
    engine->run = (rtk_run){.active = true, .def = *def, .start_ns = now_ns};
    RTK_LOG(engine, RTK_LEVEL_INFO, "engine", "run_started", "the run has started",
            rtk_number("tick_rate_hz", engine->def.tick_rate_hz),
            rtk_number("tick_target", def->max_ticks),
            rtk_number("frame_budget_ticks", def->frame_budget_ticks),
            rtk_number("seed", engine->world.seed),
            (rtk_log_field){"determinism", NULL, RTK_BOOL, engine->def.deterministic},
            rtk_text("math", engine->def.math == RTK_MATH_FPX16_16 ? "fpx16_16" : "fp32_pinned"));
    rtk_status status = def->frame_budget_ticks == 0 ? RTK_OK : rtk_program_seal(engine);
    if (def->frame_budget_ticks == 0) {
        rtk_refuse(engine, "frame_budget_ticks is 0, so no frame could run a tick; use 1 or more");
        status = RTK_REFUSED(engine, "loop", "catchup_invalid", rtk_number("max_catch_up", 0));
    }
    if (status != RTK_OK) {
        rtk_run_end(engine, status);
    }
    return status;
}

static void drop_ticks(rtk_engine *engine, uint64_t count)
{
    rtk_run *run = &engine->run;
    run->info.dropped_ticks += count;
    run->info.dropped_frames++;
    RTK_LOG(engine, RTK_LEVEL_WARN, "loop", "tick_dropped",
            "the run is behind the clock and gave ticks up; make ticks cheaper, or lower "
            "tick_rate_hz",
            rtk_number("dropped", count), rtk_number("total_dropped", run->info.dropped_ticks),
            rtk_number("max_catch_up", run->def.frame_budget_ticks),
            rtk_number("tick_rate_hz", engine->def.tick_rate_hz));
}

rtk_status rtk_run_frame(rtk_engine *engine, uint64_t now_ns)
{
    RTK_TRY(rtk_admit(engine, RTK_DRIVES, "run a frame"));
    rtk_run *run = &engine->run;
    if (!run->active) {
        return rtk_refuse(engine, "cannot run a frame outside a run; begin one first");
    }
    uint64_t rate = engine->def.tick_rate_hz;
    uint64_t elapsed = now_ns > run->start_ns ? now_ns - run->start_ns : 0;
    uint64_t scaled = elapsed % RTK_NS_PER_SECOND * rate;
    uint64_t due = elapsed / RTK_NS_PER_SECOND * rate + scaled / RTK_NS_PER_SECOND;
    uint64_t wanted = due > spent_ticks(run) ? due - spent_ticks(run) : 0;

    rtk_step_def step = rtk_step_def_default();
    step.ticks = wanted < run->def.frame_budget_ticks ? wanted : run->def.frame_budget_ticks;
    uint64_t ran;
    run->info.frames++;
    rtk_mark mark = rtk_profiler_begin_frame(engine);
    rtk_status status = rtk_run_ticks(engine, &step, true, &ran);
    if (status != RTK_OK) {
        rtk_profiler_abandon(engine, mark);
        return status;
    }
    run->paced_ticks += ran;
    if (wanted > ran && !run->info.finished) {
        drop_ticks(engine, wanted - ran);
    }
    uint64_t into_tick = due > spent_ticks(run) ? RTK_NS_PER_SECOND : scaled % RTK_NS_PER_SECOND;
    rtk_present_frame(engine, run->paced_ticks == 0 || due < spent_ticks(run) ? 0 : into_tick);
    rtk_profiler_end_frame(engine, mark);
    return RTK_OK;
}

void rtk_run_end(rtk_engine *engine, rtk_status status)
{
    if (engine == NULL || !engine->run.active || engine->phase != RTK_PHASE_IDLE) {
        return;
    }
    rtk_run_info *info = &engine->run.info;
    engine->run.active = false;
    info->finished = true;
    info->status = info->status == RTK_OK ? status : info->status;
    RTK_LOG(engine, RTK_LEVEL_INFO, "engine", "run_finished", "the run has finished",
            rtk_number("ticks", info->ticks), rtk_number("dropped_ticks", info->dropped_ticks),
            rtk_number("dropped_frames", info->dropped_frames),
            rtk_text("status", rtk_status_name(info->status)));
}

static uint64_t system_now(void *user)
{
    (void)user;
    return rtk_now_ns();
}

static void system_sleep(void *user, uint64_t duration_ns)
{
    (void)user;
    rtk_sleep_ns(duration_ns);
}

rtk_status rtk_run_headless(rtk_engine *engine, const rtk_run_def *def, const rtk_clock *clock)
{
    static const rtk_clock system_clock = {system_now, system_sleep, NULL};
    RTK_TRY(rtk_admit(engine, RTK_RECOVERS, "run"));
    clock = clock == NULL ? &system_clock : clock;
    RTK_TRY(rtk_check_def(engine, def, sizeof *def, "rtk_run_def"));
    if (clock->now_ns == NULL || clock->sleep_ns == NULL) {
        return rtk_refuse(engine, "the clock lacks a function; give both, or pass a null clock");
    }
    rtk_status status = rtk_run_begin(engine, def, clock->now_ns(clock->user));
    while (status == RTK_OK && !engine->run.info.finished) {
        rtk_run_info info;
        rtk_run_get_info(engine, &info);
        uint64_t now = clock->now_ns(clock->user);
        if (now < info.next_due_ns) {
            clock->sleep_ns(clock->user, info.next_due_ns - now);
            now = clock->now_ns(clock->user);
        }
        status = rtk_run_frame(engine, now);
    }
    rtk_run_end(engine, status);
    bool recording = engine->tape.info.active;
    rtk_engine_shutdown(engine);
    return status == RTK_OK && recording ? engine->tape.info.status : status;
}
