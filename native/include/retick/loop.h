/// The fixed-tick loop, and positions interpolated for display. Times are monotonic nanoseconds.
#ifndef RETICK_LOOP_H
#define RETICK_LOOP_H

#include "retick/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rtk_run_def {
    uint32_t size;
    uint64_t max_ticks;          ///< 0 runs until stopped or interrupted
    uint32_t frame_budget_ticks; ///< the most that one frame runs; further due ticks are dropped
    uint64_t reserved[4];
} rtk_run_def;

RTK_API rtk_run_def rtk_run_def_default(void);

typedef struct rtk_run_info {
    uint64_t ticks;
    uint64_t frames;
    uint64_t dropped_ticks;
    uint64_t dropped_frames;
    uint64_t next_due_ns; ///< when the next tick falls due
    bool finished;        ///< the target is met, or the run was stopped, interrupted or failed
    rtk_status status;
    uint64_t reserved[4];
} rtk_run_info;

/// Logs engine/run_started and seals the program. Tick n of the run falls due n / rate seconds
/// after `now_ns`. From here until rtk_run_end(), the ticks of rtk_engine_step() count towards
/// the target too, which is how a run goes flat out.
RTK_API rtk_status rtk_run_begin(rtk_engine *engine, const rtk_run_def *def, uint64_t now_ns);

/// Runs the ticks that are due at `now_ns`, never beyond the target, and sets the interpolation.
/// Inputs that were fed go to the first tick that runs.
RTK_API rtk_status rtk_run_frame(rtk_engine *engine, uint64_t now_ns);

/// Logs engine/run_finished, with `status` unless the run has failed by itself. Does nothing
/// outside a run.
RTK_API void rtk_run_end(rtk_engine *engine, rtk_status status);

/// The accounts of the current or latest run. It works after shutdown too.
RTK_API void rtk_run_get_info(const rtk_engine *engine, rtk_run_info *info);

typedef struct rtk_clock {
    uint64_t (*now_ns)(void *user);
    void (*sleep_ns)(void *user, uint64_t duration_ns);
    void *user;
} rtk_clock;

/// Begins a run, paces its frames by `clock` (null for the system's), and shuts the engine down,
/// whether the run failed or not.
RTK_API rtk_status rtk_run_headless(rtk_engine *engine, const rtk_run_def *def,
                                    const rtk_clock *clock);

/// Makes the presentation follow a vector field of a component, instead of Position2D.
RTK_API rtk_status rtk_present_follow(rtk_engine *engine, rtk_type type, uint32_t field);

/// How far the latest frame lies between the last two ticks, 0 to 1, as one raw real.
RTK_API void rtk_present_alpha(const rtk_engine *engine, void *alpha);

/// Writes each entity's vector to `out`, as raw reals: between its values after the last two
/// ticks that frames ran, or its present value if no such tick has seen it.
RTK_API rtk_status rtk_present_sample(rtk_engine *engine, const rtk_entity *entities, size_t count,
                                      void *out);

#ifdef __cplusplus
}
#endif

#endif
