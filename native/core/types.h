// Registering types, grids and spaces.
#ifndef RTK_CORE_TYPES_H
#define RTK_CORE_TYPES_H

#include "core/engine.h"

/// "a component", "an input" and so on.
const char *rtk_kind_name(rtk_kind kind);

/// Copies a name that is not null, empty or too long; `what` says whose it is.
rtk_status rtk_take_name(rtk_engine *engine, rtk_name to, const char *name, const char *what);

/// Refuses an unknown type, and one of another kind unless `kind` is 0.
rtk_status rtk_check_type(rtk_engine *engine, rtk_type type, rtk_kind kind);
rtk_status rtk_check_field(rtk_engine *engine, rtk_type type, uint32_t field);
/// Refuses all but a component's field that is one vector of reals.
rtk_status rtk_check_vector_field(rtk_engine *engine, rtk_type type, uint32_t field);

/// The bytes of one row's values for a field, as a host lays them out.
static inline size_t rtk_field_size(const rtk_field *field)
{
    return rtk_scalar_size(field->scalar) * field->width * field->length;
}

void rtk_store_drop_caches(rtk_engine *engine, rtk_store *store);
/// Releases the types numbered `count` and up.
void rtk_types_destroy(rtk_engine *engine, uint32_t count);

#endif
