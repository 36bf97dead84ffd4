// How the rest of the core feeds the profiler.
#ifndef RTK_CORE_PROFILE_H
#define RTK_CORE_PROFILE_H

#include "core/memory.h"
#include "retick/profile.h"

/// `info.window` is filled only in the copy that a host gets.
typedef struct rtk_row_state {
    rtk_row_info info;
    uint64_t budget_ns;
    bool muted;
    uint32_t capacity; ///< a power of two; run n is in samples[n % capacity]
    uint64_t samples[];
} rtk_row_state;

typedef struct rtk_profiler {
    rtk_profile_info info; ///< its counts of live entities and room are set only at shutdown
    rtk_buffer rows;       ///< pointers to rtk_row_state
    rtk_clock clock;
    rtk_row current;
    uint64_t nested_ns;    ///< rises by the duration of each run that ends
    uint64_t system_items; ///< the rows that the running system has been launched over
    bool warm;             ///< a tick has run
    bool in_tick;
    uint64_t tick;        ///< the index of the one in progress
    rtk_frame_info frame; ///< the one in progress
    rtk_frame_info frames[RTK_KEPT_FRAMES];
    rtk_span *spans;
    size_t span_capacity;
} rtk_profiler;

static inline rtk_row_state *rtk_profiler_row(const rtk_profiler *profiler, rtk_row row)
{
    return row < profiler->info.row_count ? ((rtk_row_state **)profiler->rows.data)[row] : NULL;
}

/// The host's clock, or else the system's.
uint64_t rtk_profiler_now_ns(const rtk_profiler *profiler);

rtk_status rtk_profiler_create(rtk_engine *engine);
/// Keeps what is read from the world, which is about to go.
void rtk_profiler_shut_down(rtk_engine *engine);
void rtk_profiler_destroy(rtk_engine *engine);

/// Refuses a call inside a tick, and after shutdown.
rtk_status rtk_profiler_admit(rtk_engine *engine, const char *action);

/// Gives each of the engine's systems the row of its name, so that a replaced system keeps its
/// samples. Call it whenever they change. If memory runs out, those without a row go untimed.
rtk_status rtk_profiler_enrol_systems(rtk_engine *engine);

/// As rtk_profile_begin() and rtk_profile_end(), for any row.
rtk_mark rtk_profiler_begin(rtk_engine *engine, rtk_row row);
void rtk_profiler_end(rtk_engine *engine, rtk_mark mark, uint64_t items);
/// Ends a tick or a frame that failed, which leaves no sample.
void rtk_profiler_abandon(rtk_engine *engine, rtk_mark mark);

/// Times the running system. `now_ns` carries one clock reading from each system to the next; it is
/// 0 before the first.
rtk_mark rtk_profiler_begin_system(rtk_engine *engine, uint64_t now_ns);
void rtk_profiler_end_system(rtk_engine *engine, rtk_mark mark, uint64_t *now_ns);

/// Counts the allocator's calls since it had made `before`, as those of a tick or of a command.
void rtk_profiler_count_tick(rtk_engine *engine, uint64_t before);
void rtk_profiler_count_command(rtk_engine *engine, uint64_t before);

rtk_mark rtk_profiler_begin_tick(rtk_engine *engine, bool is_frame);
void rtk_profiler_end_tick(rtk_engine *engine, rtk_mark mark, bool is_frame);

rtk_mark rtk_profiler_begin_frame(rtk_engine *engine);
void rtk_profiler_end_frame(rtk_engine *engine, rtk_mark mark);

#endif
