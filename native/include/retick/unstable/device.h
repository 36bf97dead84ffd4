/// How a host lends an engine a device with memory of its own, such as a GPU. A driver only moves
/// bytes and launches kernels: the engine decides what runs, and in what order.
#ifndef RETICK_DEVICE_H
#define RETICK_DEVICE_H

#include "retick/profile.h"

#ifdef __cplusplus
extern "C" {
#endif

/// What a plan's kernel can ask to find in one of the 64-bit words that follow its launch.
typedef enum rtk_need_kind {
    RTK_NEED_COLUMN, ///< its address; through a lookup, that of the addresses by table
    RTK_NEED_KEYS,   ///< likewise; a table without the component has the address 0
    RTK_NEED_SHAPE,  ///< of a grid, along the axis `index`
    RTK_NEED_EDGES,
    RTK_NEED_WRAP,  ///< of a space, along the axis `index`
    RTK_NEED_TOTAL, ///< where the column's accumulators start, in words
    RTK_NEED_SOURCE ///< word `index` of a space's or an inbox's description
} rtk_need_kind;

typedef struct rtk_need {
    uint32_t kind, use, index;
} rtk_need;

/// A plan as a device has built it. `needs` must last as long as the driver.
typedef struct rtk_built_plan {
    uint32_t kernel;
    const rtk_need *needs;
    uint32_t need_count;
    uint64_t scratch_size; ///< bytes for each work-item
    bool can_fail;
} rtk_built_plan;

/// Addresses are offsets into the device's memory; 0 is never one. Work runs in the order in which
/// it is queued, and a download's bytes are there once `wait` has returned. A failure of anything
/// but `allocate` and the builds loses the device, and with it the state that only it held.
typedef struct rtk_driver {
    uint32_t size;
    void *user;
    bool prefers_runs; ///< a work-item should take adjacent rows, as a processor's core would
    /// Aligned to 64 bytes.
    rtk_status (*allocate)(void *user, uint64_t size, uint64_t *address);
    void (*release)(void *user, uint64_t address);
    /// `from` is reused as soon as it returns.
    rtk_status (*upload)(void *user, uint64_t to, const void *from, uint64_t size);
    rtk_status (*download)(void *user, void *to, uint64_t from, uint64_t size);
    rtk_status (*copy)(void *user, uint64_t to, uint64_t from, uint64_t size);
    rtk_status (*build_routine)(void *user, const char *file, const char *name, uint32_t *kernel);
    rtk_status (*build_plan)(void *user, const void *plan, size_t size, rtk_built_plan *built);
    /// A kernel takes the memory, `count` and `arguments`. Its time goes to the profiler's `row`.
    rtk_status (*launch)(void *user, uint32_t kernel, uint32_t count, const void *arguments,
                         size_t size, uint32_t row);
    /// It may call rtk_profile_add_device_time(), and nothing else of the engine.
    rtk_status (*wait)(void *user, rtk_engine *engine);
    uint64_t reserved[4];
} rtk_driver;

RTK_API rtk_driver rtk_driver_default(void);

/// Moves the world and its parallel plans to a device, or with null back to the processor. Allowed
/// between any two ticks; no bit changes. The driver is copied, and must work until the engine is
/// shut down or moved again. If the new device has no room, the engine is left on the processor.
RTK_API rtk_status rtk_engine_use_device(rtk_engine *engine, const rtk_driver *driver);

/// What has passed between the host and the present device.
typedef struct rtk_traffic {
    uint64_t uploaded_bytes, downloaded_bytes;
    uint64_t launches, waits;
} rtk_traffic;

RTK_API void rtk_engine_get_traffic(const rtk_engine *engine, rtk_traffic *traffic);

/// Adds time that a device spent for a row, whenever that becomes known.
RTK_API void rtk_profile_add_device_time(rtk_engine *engine, rtk_row row, uint64_t duration_ns);

#ifdef __cplusplus
}
#endif

#endif
