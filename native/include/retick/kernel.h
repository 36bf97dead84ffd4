/// Kernels: systems written in C, and plugins, which hand them to `retick` and to `rtk-play`.
///
/// A file holds a kernel's name and version, but neither its code nor what it wrote: a replay runs
/// it again. So a kernel must compute from the world alone, and keep nothing between ticks.
#ifndef RETICK_KERNEL_H
#define RETICK_KERNEL_H

#include "retick/values.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rtk_kernel_def {
    uint32_t size;
    const char *name;
    uint32_t version; ///< from 1; raise it whenever the kernel's results change
    /// The types that it reads, parted by commas, with `mut` before those that it writes in place:
    /// "mut Ball, Wind". Null for none.
    const char *uses;
    /// Runs once a tick on the stepping thread, with the floating-point mode pinned. Any status but
    /// RTK_OK fails the tick, with the message of the call that gave it.
    rtk_status (*run)(void *user, rtk_engine *engine);
    void *user;
    const char *const *after; ///< names of systems that run earlier
    uint32_t after_count;
    uint32_t every;   ///< runs on the ticks whose index is a multiple of this
    double budget_ms; ///< never affects results
    uint64_t reserved[4];
} rtk_kernel_def;

RTK_API rtk_kernel_def rtk_kernel_def_default(void);

/// Adds a kernel. If the program has one of that name already, as when it comes from a file, this
/// gives it its code instead, and is refused unless `version`, `uses` and `every` are the same.
RTK_API rtk_status rtk_kernel_add(rtk_engine *engine, const rtk_kernel_def *def);

/// Sets the engine's message, and gives the RTK_ERR_SYSTEM_FAILED for a kernel to return.
RTK_API rtk_status rtk_kernel_fail(rtk_engine *engine, const char *message);

/// 64 random bits that follow from the seed, the tick, the running kernel's name, the slot of
/// `entity` (which may be 0) and `draw`. They are 0 outside a kernel.
RTK_API uint64_t rtk_kernel_random(const rtk_engine *engine, rtk_entity entity, uint32_t draw);

/// As rtk_world_spawn(), from inside a kernel. This and the next five check and copy their values
/// at once, and take effect in order when the kernel ends; one whose entity has gone by then does
/// nothing.
RTK_API rtk_status rtk_defer_spawn(rtk_engine *engine, const rtk_value *values, uint32_t count);
RTK_API rtk_status rtk_defer_despawn(rtk_engine *engine, rtk_entity entity);
RTK_API rtk_status rtk_defer_add(rtk_engine *engine, rtk_entity entity, const rtk_value *values,
                                 uint32_t count);
RTK_API rtk_status rtk_defer_remove(rtk_engine *engine, rtk_entity entity, const char *name);
/// Sends an event to one entity, or with a `target` of 0, to all.
RTK_API rtk_status rtk_defer_event(rtk_engine *engine, rtk_entity target, const char *name,
                                   const void *data, size_t size);
/// Sets the stop flag.
RTK_API rtk_status rtk_defer_stop(rtk_engine *engine);

/// A plugin is a shared library that defines this function:
///
///     RTK_PLUGIN_API rtk_status retick_plugin(rtk_engine *engine)
///
/// It calls rtk_type_declare() and rtk_kernel_add(), and changes no state, so that the same call
/// serves a new program and a replay.
typedef rtk_status rtk_plugin(rtk_engine *engine);

#ifdef __cplusplus
}
#endif

#ifdef __cplusplus
#define RTK_PLUGIN_LINKAGE extern "C"
#endif
#ifndef RTK_PLUGIN_LINKAGE
#define RTK_PLUGIN_LINKAGE
#endif
#ifdef _WIN32
#define RTK_PLUGIN_API RTK_PLUGIN_LINKAGE __declspec(dllexport)
#else
#define RTK_PLUGIN_API RTK_PLUGIN_LINKAGE RTK_API
#endif

#endif
