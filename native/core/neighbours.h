// Keeping a component's neighbour index in step with its tables.
#ifndef RTK_CORE_NEIGHBOURS_H
#define RTK_CORE_NEIGHBOURS_H

#include "core/engine.h"

/// Brings the index up to date, and sets `columns` to those that the plan reads, in its order.
bool rtk_neighbours_bind(rtk_engine *engine, const rtk_use *use, rtk_binding *binding,
                         void **columns);

/// The order in which the running parallel plan should take a table's rows so that one row's
/// neighbours are still in cache for the next. Null for row order, which gives the same result.
const uint32_t *rtk_neighbours_order(rtk_engine *engine, const rtk_table *table);

#endif
