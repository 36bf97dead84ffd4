/// The profiler: where each tick goes. It is on from the start, allocates nothing while it
/// measures, and never reaches the state. Reading it works after shutdown too.
#ifndef RETICK_PROFILE_H
#define RETICK_PROFILE_H

#include "retick/loop.h"

#ifdef __cplusplus
extern "C" {
#endif

/// How many of its newest samples a row keeps.
#define RTK_TICK_WINDOW 512
#define RTK_FRAME_WINDOW 256
#define RTK_ROW_WINDOW 64
/// How many of the newest frames keep their accounts.
#define RTK_KEPT_FRAMES 32

/// Each thing that is timed has a row. Rows are numbered from 0, and keep their numbers.
typedef uint32_t rtk_row;

/// The rows of every engine. Those of systems and modules follow.
#define RTK_ROW_TICK 0       ///< from the inputs to the recorder, without the observers
#define RTK_ROW_FRAME 1      ///< rtk_run_frame(); a tick of rtk_engine_step() is a frame of its own
#define RTK_ROW_COMMANDS 2   ///< a host's commands, and applying those that a system queued
#define RTK_ROW_NEIGHBOURS 3 ///< building neighbour grids
#define RTK_ROW_HASHING 4
#define RTK_ROW_RECORDING 5
#define RTK_NO_ROW 0xFFFFFFFF

typedef enum rtk_row_kind {
    RTK_ROW_KIND_WHOLE, ///< a tick or a frame, with everything in it
    RTK_ROW_KIND_ENGINE,
    RTK_ROW_KIND_SYSTEM,
    RTK_ROW_KIND_MODULE
} rtk_row_kind;

/// Of the kept samples, sorted as v[1..count], percentile p is v[ceil(p * count / 100)].
/// All are 0 while `count` is.
typedef struct rtk_window_stats {
    uint32_t count;
    uint64_t min_ns, p50_ns, p95_ns, p99_ns, max_ns;
    uint64_t sum_ns;
} rtk_window_stats;

/// But for a tick's and a frame's, a row's time leaves out that of the rows inside it, so that no
/// time is counted twice.
typedef struct rtk_row_info {
    char name[128];
    rtk_row_kind kind;
    uint32_t system_id; ///< from 1 in order of registration; 0 unless it is a present system
    uint64_t runs;
    uint64_t items; ///< the entities, sites or the like of all its runs
    uint64_t total_ns, last_ns;
    uint64_t slowest_ns, slowest_tick; ///< of all its runs
    uint64_t device_ns;                ///< in all, as a device reported it
    double budget_ms;                  ///< of a system, rounded to 1/65536; else 0
    uint64_t warns;                    ///< runs over the budget, each a system/budget_overrun
    uint64_t errors; ///< runs of three budgets or more, each also a system/budget_critical
    rtk_window_stats window;
    uint64_t reserved[4];
} rtk_row_info;

/// What only a host can count.
typedef enum rtk_counter {
    RTK_COUNTER_DRAW_CALLS,
    RTK_COUNTER_TEXTURE_BINDS,
    RTK_COUNTER_NET_BYTES
} rtk_counter;

typedef struct rtk_profile_info {
    bool enabled;
    uint32_t row_count;
    uint64_t draw_calls, texture_binds, net_bytes;
    uint64_t entities_alive;
    uint64_t entities_total;  ///< spawned by this engine
    uint64_t entity_capacity; ///< the entity budget, or else the slots that there is room for
    /// Calls of the allocator by commands and ticks. The first tick, which sets up working memory,
    /// does not count.
    uint64_t sim_allocs;
    uint64_t other_ns;    ///< the time of all ticks that is in no other row
    uint64_t frame_count; ///< completed frames, timed or not
    uint64_t span_count;  ///< written since rtk_profile_trace()
    uint64_t reserved[8];
} rtk_profile_info;

/// Each count is that of this frame alone.
typedef struct rtk_frame_info {
    uint64_t index, tick_after;
    uint64_t duration_ns; ///< 0 if the profiler was off
    uint32_t ticks, sim_allocs, warns, errors;
    uint64_t reserved[2];
} rtk_frame_info;

RTK_API void rtk_profile_get_info(const rtk_engine *engine, rtk_profile_info *info);

/// Returns false if there is no such row.
RTK_API bool rtk_profile_get_row(const rtk_engine *engine, rtk_row row, rtk_row_info *info);

/// The row of a system or module with this name, or RTK_NO_ROW.
RTK_API rtk_row rtk_profile_find_row(const rtk_engine *engine, rtk_row_kind kind, const char *name);

/// Both copy the newest `capacity` or fewer, oldest first, and return how many.
RTK_API uint32_t rtk_profile_read_samples(const rtk_engine *engine, rtk_row row,
                                          uint64_t *samples_ns, uint32_t capacity);
RTK_API uint32_t rtk_profile_read_frames(const rtk_engine *engine, rtk_frame_info *frames,
                                         uint32_t capacity);

typedef struct rtk_memory_info {
    uint64_t rows;
    uint64_t used_bytes, reserved_bytes; ///< of the type's columns on the host
    uint64_t reserved[2];
} rtk_memory_info;

/// Refused after shutdown.
RTK_API rtk_status rtk_profile_get_memory(rtk_engine *engine, rtk_type type, rtk_memory_info *info);

/// While it is off no clock is read, no budget is judged and no counter is fed.
RTK_API void rtk_profile_enable(rtk_engine *engine, bool enabled);

/// Forgets all samples, frames and counters, as after a warm-up. Refused inside a tick.
RTK_API rtk_status rtk_profile_reset(rtk_engine *engine);

/// Replaces the clock, of which only `now_ns` is used; null gives the system's back. While a trace
/// is taken, the engine's threads call it too. It also times the log's repeats. Refused inside a
/// tick.
RTK_API rtk_status rtk_profile_set_clock(rtk_engine *engine, const rtk_clock *clock);

RTK_API void rtk_profile_count(rtk_engine *engine, rtk_counter counter, uint64_t amount);

/// Gives the row of kind RTK_ROW_KIND_MODULE with this name, for a module or a host to time its own
/// work in. It allocates only when the name is new.
RTK_API rtk_status rtk_profile_add_row(rtk_engine *engine, const char *name, rtk_row *row);

/// What rtk_profile_end() needs to know. Its fields are private.
typedef struct rtk_mark {
    uint64_t start_ns, nested_ns;
    rtk_row row, outer;
} rtk_mark;

/// These time one run of a module's row, on the thread that drives the engine, in a tick or outside
/// one. Pairs may nest. They do nothing for any other row.
RTK_API rtk_mark rtk_profile_begin(rtk_engine *engine, rtk_row row);
RTK_API void rtk_profile_end(rtk_engine *engine, rtk_mark mark, uint64_t items);

typedef enum rtk_span_kind {
    RTK_SPAN_RUN,   ///< one run of a row
    RTK_SPAN_TASK,  ///< one thread's piece of a run
    RTK_SPAN_DEVICE ///< device time, placed so that it ends when it was reported
} rtk_span_kind;

typedef struct rtk_span {
    uint64_t start_ns, duration_ns;
    uint64_t own_ns; ///< the duration without the rows inside it
    uint64_t tick;   ///< the index of the tick in progress, or else of the next
    rtk_row row;
    uint16_t kind;   ///< an rtk_span_kind
    uint16_t thread; ///< 0 is the one that drives the engine
} rtk_span;

/// From now on, writes span number n to spans[n % capacity] as it ends; null stops that. The memory
/// is the host's, and must last until then or until shutdown. Refused inside a tick.
RTK_API rtk_status rtk_profile_trace(rtk_engine *engine, rtk_span *spans, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
