/// Changing a world, which only commands do, and reading it.
#ifndef RETICK_WORLD_H
#define RETICK_WORLD_H

#include "retick/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/// One field's values for the rows of a command, laid out as rtk_field_def.initial is.
typedef struct rtk_values {
    rtk_type type;
    uint32_t field;
    const void *data;
    size_t stride; ///< bytes from one row to the next; 0 gives every row the same value
} rtk_values;

/// Fields without values take their initial value, but for RTK_WRITE, which leaves them alone.
typedef enum rtk_command_kind {
    RTK_SPAWN = 1, ///< makes `count` entities with the components `types`
    RTK_DESPAWN,   ///< removes `entities`, in the order given
    RTK_ADD,       ///< gives `entities` the components `types`, replacing any that they have
    RTK_REMOVE,    ///< takes the components `types` from those of `entities` that have them
    RTK_WRITE,     ///< sets fields of types[0]: for `entities` if it is a component, else for all
                   ///< `count` rows of the resource (1) or grid (its sites)
    RTK_FEED,      ///< queues `count` inputs of types[0] from `player` for the next tick
    RTK_RESEED,    ///< replaces the seed
    RTK_STOP,      ///< sets the stop flag
    RTK_CALL       ///< runs `call`, which is a module's own command
} rtk_command_kind;

typedef struct rtk_call rtk_call;

typedef struct rtk_command {
    uint32_t size;
    rtk_command_kind kind;
    size_t count;
    const rtk_entity *entities;
    const rtk_type *types;
    uint32_t type_count;
    const rtk_values *values;
    uint32_t value_count;
    uint32_t player;
    uint64_t seed;
    rtk_entity *spawned; ///< if not null, receives the `count` new ids
    const rtk_call *call;
    uint64_t reserved[4];
} rtk_command;

RTK_API rtk_command rtk_command_default(void);

/// The one door for changes: checks the whole command, applies all of it or none, and tells the
/// observers. An entity may appear only once in a command. Refused inside a tick.
RTK_API rtk_status rtk_world_submit(rtk_engine *engine, const rtk_command *command);

RTK_API size_t rtk_world_entity_count(const rtk_engine *engine);
RTK_API bool rtk_world_is_alive(const rtk_engine *engine, rtk_entity entity);
RTK_API bool rtk_world_has(const rtk_engine *engine, rtk_entity entity, rtk_type type);

/// Copies the rtk_world_entity_count() live ids to `out`, in row order.
RTK_API rtk_status rtk_world_list_entities(rtk_engine *engine, rtk_entity *out);

/// Copies one field of `count` entities to `out`, packed, laid out as rtk_field_def.initial is.
RTK_API rtk_status rtk_world_read(rtk_engine *engine, rtk_type type, uint32_t field,
                                  const rtk_entity *entities, size_t count, void *out);

/// In place of a field: the uint64_t column of each row's entity, an event's target (0 for all)
/// or an input's player.
#define RTK_FIELD_KEY 0xFFFFFFFF
/// In place of a field, in a history: the uint64_t column of each row's tick.
#define RTK_FIELD_TICK 0xFFFFFFFE
/// In place of a table: an event type's events of the latest step or frame, or a resource's
/// measurements. Histories are not state.
#define RTK_TABLE_HISTORY 0xFFFFFFFF

typedef struct rtk_memory rtk_memory;

/// Scalar `lane` of element `i` of row `r` is at
/// data + lane * lane_stride + (r * length + i) * (the scalar's size).
typedef struct rtk_view {
    void *data; ///< may be null when there are no rows
    size_t rows;
    size_t lane_stride;
    bool writable;      ///< only inside a callback system that declared the write
    rtk_memory *memory; ///< what `data` points into
} rtk_view;

/// How many tables hold `type`: those with rows for a component, in row order, else 1.
RTK_API uint32_t rtk_world_table_count(const rtk_engine *engine, rtk_type type);

/// A field of one of those tables, in place. It is valid until the next command, tick or restore.
RTK_API rtk_status rtk_world_view(rtk_engine *engine, rtk_type type, uint32_t table, uint32_t field,
                                  rtk_view *view);

/// Retained memory stays readable, even after the engine is destroyed, and shows live values until
/// the next change of structure. Any thread may release it. Both accept null.
RTK_API void rtk_memory_retain(rtk_memory *memory);
RTK_API void rtk_memory_release(rtk_memory *memory);

/// Appends a resource to its history after each tick that brings the tick count to a multiple of
/// `every`; 0 stops that.
RTK_API rtk_status rtk_world_measure(rtk_engine *engine, rtk_type type, uint32_t every);

#ifdef __cplusplus
}
#endif

#endif
