// A device behind a driver. The world stays in its memory, and the host queues work without waiting
// until it must know an outcome. core/gpu/ holds the code that such a device compiles.
#ifndef RTK_CORE_GPU_H
#define RTK_CORE_GPU_H

#include "core/engine.h"
#include "core/gpu/launch.h"
#include "retick/unstable/device.h"

/// A system's plan as the device runs it.
typedef struct rtk_gpu_kernel {
    bool is_built;
    rtk_built_plan built;
    rtk_array more;  ///< the needs that do not travel with a launch, and the lookups' tables
    rtk_buffer sent; ///< what `more` holds
    size_t sent_words;
    rtk_array routes;

    uint32_t effect_count; ///< its instructions that are effects
    bool counts;           ///< a row's records are counted first, rather than `effect_count`
    uint32_t record_words;
} rtk_gpu_kernel;

/// A type's neighbour index or inbox.
typedef struct rtk_gpu_index {
    uint64_t words[RTK_SOURCE_WORDS];
    uint64_t ids_version, version;
    rtk_array by_id, origins, plane, layer, extent, entities, axes[3], columns;
} rtk_gpu_index;

/// A launch that may have failed.
typedef struct rtk_gpu_risk {
    uint64_t tick;
    const rtk_system *system;
    const rtk_table *table;
    uint32_t first_row;
} rtk_gpu_risk;

typedef struct rtk_gpu {
    rtk_device device;
    rtk_engine *engine;
    rtk_driver driver;
    uint64_t launches, waits;
    bool busy;            ///< something is queued
    bool waited;          ///< in this tick
    uint32_t quiet_ticks; ///< in a row, without a wait
    rtk_buffer routines;
    uint32_t routine_count;

    rtk_buffer risks;
    uint32_t risk_count;
    uint32_t failed_row; ///< of the latest fault, counted through its system's tables
    rtk_array status, faults, leaves, slots, totals, scratch;
    uint64_t slots_version;
    rtk_array starts, tags, records, ranks, keys, commands, moves, staged;
    rtk_buffer words, listed, touches, touch_by_slot, changes, planned;
    uint32_t covered_slots; ///< of `touch_by_slot`
    rtk_gpu_index indexes[RTK_MAX_TYPES];
} rtk_gpu;

static inline rtk_gpu *rtk_gpu_of(const rtk_engine *engine)
{
    return (rtk_gpu *)engine->device;
}

static inline uint64_t rtk_address(const void *memory)
{
    return (uintptr_t)memory;
}

/// Queues a download, whose bytes are there after the next wait.
void rtk_gpu_fetch(rtk_gpu *gpu, void *to, const void *from, size_t size);
void rtk_gpu_enqueue(rtk_gpu *gpu, uint32_t kernel, uint32_t count, const void *arguments,
                     size_t size);

/// Builds the plans that are new to the device, so that no tick is left half run by a failed build.
rtk_status rtk_gpu_prepare(rtk_engine *engine);
/// Queues the running system.
rtk_status rtk_gpu_run(rtk_engine *engine);
/// Waits for all that is queued. If a row has failed meanwhile, the engine goes back to that tick
/// and is failed.
rtk_status rtk_gpu_settle(rtk_engine *engine);
/// Ends a tick's schedule. `is_watched` says that the host is about to look at the world.
rtk_status rtk_gpu_end_tick(rtk_engine *engine, bool is_watched);
/// The word that says whether any launch so far has failed.
const uint32_t *rtk_gpu_failed(const rtk_gpu *gpu);

/// As their namesakes in neighbours.h and events.h; `source` points to the words of launch.h.
bool rtk_gpu_bind_space(rtk_engine *engine, const rtk_use *use, rtk_binding *binding,
                        void **columns);
bool rtk_gpu_bind_inbox(rtk_engine *engine, const rtk_use *use, rtk_binding *binding);
/// The order in which the running plan best takes a table's rows, or null.
const uint32_t *rtk_gpu_order(const rtk_engine *engine, const rtk_table *table);
/// Brings the device's map of slots up to date.
bool rtk_gpu_locate_entities(rtk_engine *engine);

/// Sets the fields of a kernel that describe its effects.
void rtk_gpu_survey_effects(const rtk_plan *plan, rtk_gpu_kernel *kernel);
/// Applies the running system's records; or if a row has failed, logs the traces up to it.
rtk_status rtk_gpu_apply_effects(rtk_engine *engine, uint32_t record_count);
/// Applies `count` of the host's effects, as rtk_gpu_list_commands gave them.
rtk_status rtk_gpu_restructure(rtk_engine *engine, const uint64_t *entries, uint32_t count,
                               uint32_t entry_words);

#endif
