/// Reading and changing a world by name: one value at a time, or whole columns through a query.
///
/// A name is a type's, as "Body", or a field's, as "Body.position". A field's value is an array of
/// its scalars. A type's value is a C struct of its fields, in order and with no packing, as in the
/// header that `retick build --emit-c` writes. A `size` that is not the value's is refused.
#ifndef RETICK_VALUES_H
#define RETICK_VALUES_H

#include "retick/rollback.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The numbers behind a field's name, for the calls that take numbers. Either may be null.
RTK_API rtk_status rtk_field_find(rtk_engine *engine, const char *name, rtk_type *type,
                                  uint32_t *field);

/// Registers a type unless one has its name, and is refused if that one has another kind or other
/// fields. So it works on a new engine and on one from a file alike. `type` may be null.
RTK_API rtk_status rtk_type_declare(rtk_engine *engine, const rtk_type_def *def, rtk_type *type);

/// Copies a value of a component out of the world, or with an `entity` of 0, of a resource.
RTK_API rtk_status rtk_world_get(rtk_engine *engine, rtk_entity entity, const char *name,
                                 void *data, size_t size);

/// The reverse of rtk_world_get(). This and the next five each submit one command.
RTK_API rtk_status rtk_world_set(rtk_engine *engine, rtk_entity entity, const char *name,
                                 const void *data, size_t size);

/// Fields that no value gives take their initial value. Null `data`, of size 0, gives none.
typedef struct rtk_value {
    const char *name;
    const void *data;
    size_t size;
} rtk_value;

/// Makes one entity with the components that `values` name. `entity` may be null.
RTK_API rtk_status rtk_world_spawn(rtk_engine *engine, const rtk_value *values, uint32_t count,
                                   rtk_entity *entity);
RTK_API rtk_status rtk_world_despawn(rtk_engine *engine, rtk_entity entity);
/// Gives an entity the components that `values` name, replacing any that it has.
RTK_API rtk_status rtk_world_add(rtk_engine *engine, rtk_entity entity, const rtk_value *values,
                                 uint32_t count);
RTK_API rtk_status rtk_world_remove(rtk_engine *engine, rtk_entity entity, const char *name);

/// Queues one input from `player` for the next tick.
RTK_API rtk_status rtk_world_feed(rtk_engine *engine, uint32_t player, const char *name,
                                  const void *data, size_t size);
/// The same for a local player of a rollback session.
RTK_API rtk_status rtk_rollback_feed_value(rtk_rollback *session, uint32_t player, const char *name,
                                           const void *data, size_t size);

#define RTK_MAX_QUERY_COLUMNS 48

/// A walk over tables. Its pointers are valid until the next command, tick or restore.
typedef struct rtk_query {
    uint32_t size;
    rtk_status status; ///< why the walk ended: RTK_OK after the last table
    const char *terms;
    uint32_t place; ///< the engine's own
    size_t rows;
    /// By row: the entity, an event's target (0 for all) or an input's player. Null for a resource
    /// and for a grid.
    const uint64_t *keys;
    /// One for each field of the terms, or two or three for a vector. Element `i` of row `r` is
    /// item r * length + i. Only those of a `mut` term may be written.
    void *columns[RTK_MAX_QUERY_COLUMNS];
    uint64_t reserved[4];
} rtk_query;

/// Starts a walk. Commas part the `terms`, which must outlive it:
///
///     Body.position       the field's columns
///     mut Body.position   the same, to write; only in a system that declared the write
///     Soldier             only entities that have this component
///     !Base               only entities that do not
///
/// Instead of components, the terms may name one resource, grid, input or event. An input's rows
/// are those fed for the coming or running tick. An event's are those of the latest step or frame,
/// or inside a kernel, those that it has not seen yet.
RTK_API rtk_query rtk_query_begin(const char *terms);

/// Moves to the next matching table that has rows. Returns false at the end, and on a failure.
RTK_API bool rtk_query_next(rtk_engine *engine, rtk_query *query);

/// Q16.16 from a double: the nearest, ties to even, saturated, and 0 for NaN.
RTK_API int32_t rtk_fx_encode(double value);
RTK_API double rtk_fx_decode(int32_t raw);

/// As rtk_present_sample(), but as floats whatever the engine's math.
RTK_API rtk_status rtk_present_sample_floats(rtk_engine *engine, const rtk_entity *entities,
                                             size_t count, float *out);

#ifdef __cplusplus
}
#endif

#endif
