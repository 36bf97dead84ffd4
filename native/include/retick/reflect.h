/// Reading a program back from an engine, whoever built it. Pointers live until it shuts down.
#ifndef RETICK_REFLECT_H
#define RETICK_REFLECT_H

#include "retick/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The engine's settings, with `threads` and `isa` resolved. `seed` is the one it was created with.
RTK_API rtk_status rtk_engine_describe(rtk_engine *engine, rtk_engine_def *def);

typedef struct rtk_type_description {
    const char *name;
    rtk_kind kind;
    uint32_t field_count;
    uint32_t dimensions; ///< of a grid that was added, else 0
    uint32_t shape[3];
    rtk_edges edges;
    bool has_space;
    uint32_t space_field;
    uint32_t space_radius; ///< the bits of a real, as is each wrap
    uint32_t space_wrap[3];
    uint64_t reserved[4];
} rtk_type_description;

RTK_API rtk_status rtk_type_describe(rtk_engine *engine, rtk_type type,
                                     rtk_type_description *description);
/// Returns false if no type has that name.
RTK_API bool rtk_type_find(const rtk_engine *engine, const char *name, rtk_type *type);

/// `initial` is never null.
RTK_API rtk_status rtk_field_describe(rtk_engine *engine, rtk_type type, uint32_t field,
                                      rtk_field_def *def);

typedef struct rtk_system_description {
    const char *name;
    uint32_t after_count;
    uint32_t every;
    double budget_ms;
    const void *plan; ///< null for a callback system
    size_t plan_size;
    bool callback_missing; ///< it came from a file, and no callback was attached since
    uint64_t digest;       ///< of its plan without source locations, or of its access
    uint32_t version;      ///< of a kernel, else 0
    uint64_t reserved[4];
} rtk_system_description;

/// Systems are numbered from 0 in order of registration, which a file makes that of the schedule.
RTK_API uint32_t rtk_system_count(const rtk_engine *engine);
RTK_API rtk_status rtk_system_describe(rtk_engine *engine, uint32_t system,
                                       rtk_system_description *description);
/// One of the names that a system runs after; null beyond the last.
RTK_API const char *rtk_system_after(const rtk_engine *engine, uint32_t system, uint32_t index);
/// Whether a system uses a type; if so, `writes` (which may be null) tells whether in place.
RTK_API bool rtk_system_uses(const rtk_engine *engine, uint32_t system, rtk_type type,
                             bool *writes);

/// Gives a callback system its code, or other code. Files hold none, so an engine that was loaded
/// refuses to step, outside a player, until each such system has it. Allowed between ticks.
RTK_API rtk_status rtk_system_attach(rtk_engine *engine, const char *name,
                                     rtk_status (*callback)(void *user, rtk_engine *engine),
                                     void *user);

/// What two runs must share for the inputs of one to mean anything to the other.
typedef struct rtk_identity {
    uint64_t seed; ///< the one that the engine was created with
    uint32_t tick_rate_hz;
    rtk_math math;
    uint64_t schema; ///< a digest of the types' names, kinds and fields, and the grids' shapes
    uint64_t config; ///< a digest of entity_budget, churn_budget and deterministic
} rtk_identity;

RTK_API rtk_status rtk_engine_identify(rtk_engine *engine, rtk_identity *identity);

/// Replaces the state of `to` with that of `from`, as restoring a snapshot does, but asks only for
/// the same schema and math: the systems may differ. The message of a failure is in `to`.
RTK_API rtk_status rtk_engine_copy_state(rtk_engine *to, rtk_engine *from);

#ifdef __cplusplus
}
#endif

#endif
