/// An engine's life: create, step, hash, snapshot, shut down.
#ifndef RETICK_ENGINE_H
#define RETICK_ENGINE_H

#include "retick/world.h"

#ifdef __cplusplus
extern "C" {
#endif

/// What a `real` is.
typedef enum rtk_math {
    RTK_MATH_FPX16_16,
    RTK_MATH_FP32_PINNED
} rtk_math;

typedef struct rtk_engine_def {
    uint32_t size;
    uint32_t tick_rate_hz;  ///< 1 to 1,000
    uint32_t entity_budget; ///< reserved up front; 0 means no cap
    uint32_t churn_budget;  ///< adds and removes in a tick beyond which it warns; 0 means never
    uint64_t seed;
    bool deterministic;
    rtk_math math;
    uint32_t threads; ///< 1 to 256, or 0 for one per processor
    rtk_isa isa;
    bool separate_memory; ///< keeps two copies of the state, as a GPU does, to check a host's code
    rtk_allocator allocator;
    rtk_log_sink log;
    /// Sends every warning and error to `log`. Otherwise one that repeats within a second is only
    /// counted, and `<subsystem>/rate_limited` gives the count before the next or at shutdown.
    bool log_repeats;
    uint64_t reserved[8];
} rtk_engine_def;

RTK_API rtk_engine_def rtk_engine_def_default(void);

/// On failure, `message` (which may be null) receives the cause.
RTK_API rtk_status rtk_engine_create(const rtk_engine_def *def, rtk_engine **engine, char *message,
                                     size_t message_size);

/// Ends a run, finishes the observers, then releases the presentation, the world and the threads.
/// Later calls do nothing, and other functions then return RTK_ERR_INVALID_ARGUMENT or the last
/// counts. Refused from inside a tick or an observer.
RTK_API rtk_status rtk_engine_shutdown(rtk_engine *engine);

/// Shuts down and frees the engine. Accepts null. Not to be called from one of its callbacks.
RTK_API void rtk_engine_destroy(rtk_engine *engine);

/// The message of the latest call that failed.
RTK_API const char *rtk_engine_error(const rtk_engine *engine);

typedef struct rtk_engine_info {
    uint64_t tick; ///< completed ticks, and so the index of the next
    uint64_t seed;
    bool sealed;
    bool stopped;
    bool failed; ///< a tick failed: only reading, restoring and shutting down work
    bool shut_down;
    rtk_isa isa;
    uint32_t threads;
    uint64_t allocations; ///< calls of the allocator so far
    uint64_t uploaded_bytes;
    uint64_t downloaded_bytes;
    uint64_t reserved[8];
} rtk_engine_info;

RTK_API void rtk_engine_get_info(const rtk_engine *engine, rtk_engine_info *info);

/// Where a failed engine's tick failed. Strings live until it is restored or shut down.
typedef struct rtk_failure {
    uint64_t tick;
    const char *system; ///< empty outside any system
    rtk_entity entity;  ///< 0 if the system was not running for one
    const char *file;   ///< empty if unknown
    uint32_t line;
    uint64_t reserved[2];
} rtk_failure;

/// Returns false unless the engine is failed.
RTK_API bool rtk_engine_get_failure(const rtk_engine *engine, rtk_failure *failure);

typedef struct rtk_step_def {
    uint32_t size;
    uint64_t ticks;
    const rtk_command *inputs; ///< RTK_FEED commands, submitted before each of the ticks
    uint32_t input_count;
    uint64_t time_limit_ns; ///< returns early, between ticks, about this late; 0 means never
    bool continues;         ///< adds to the histories of events instead of starting them anew
    uint64_t reserved[4];
} rtk_step_def;

RTK_API rtk_step_def rtk_step_def_default(void);

/// Runs ticks flat out; fewer once the world is stopped, the time limit passes or the engine is
/// interrupted. `ran`, if not null, always receives the number completed. Systems write in place,
/// so a failure inside a tick leaves the engine failed.
RTK_API rtk_status rtk_engine_step(rtk_engine *engine, const rtk_step_def *def, uint64_t *ran);

/// Ends the step or run in progress at its next tick boundary, or else the next one at its start.
/// Any thread or signal handler may call it.
RTK_API void rtk_engine_interrupt(rtk_engine *engine);

/// The root of the tree hash over all state.
RTK_API rtk_status rtk_engine_hash(rtk_engine *engine, uint64_t *hash);

typedef struct rtk_snapshot rtk_snapshot;

/// Seals the program and copies the state. The snapshot may outlive the engine.
RTK_API rtk_status rtk_snapshot_create(rtk_engine *engine, rtk_snapshot **snapshot);

/// Makes a snapshot that this engine created hold its present state. It copies only the columns
/// that differ, and allocates only if the world has grown.
RTK_API rtk_status rtk_snapshot_update(rtk_snapshot *snapshot, rtk_engine *engine);

/// Accepts null.
RTK_API void rtk_snapshot_destroy(rtk_snapshot *snapshot);

/// Replaces the state of any engine with the same program, seals it and clears a failure.
/// Measurements of later ticks are dropped.
RTK_API rtk_status rtk_snapshot_restore(const rtk_snapshot *snapshot, rtk_engine *engine);

/// Any callback may be null. They may read the world, hash it and take snapshots.
typedef struct rtk_observer {
    uint32_t size;
    void (*command)(void *user, rtk_engine *engine, const rtk_command *command); ///< once applied
    /// After each completed tick. A status other than RTK_OK ends the step or run with it.
    rtk_status (*tick)(void *user, rtk_engine *engine);
    void (*finish)(void *user, rtk_engine *engine); ///< at shutdown, while the world is whole
    void *user;
    uint64_t reserved[4];
} rtk_observer;

RTK_API rtk_observer rtk_observer_default(void);

/// Observers are called in the order in which they were attached.
RTK_API rtk_status rtk_engine_attach(rtk_engine *engine, const rtk_observer *observer);

#ifdef __cplusplus
}
#endif

#endif
