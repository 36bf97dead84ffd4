// The entity allocator and the component tables. Room is reserved first, so that changes cannot
// fail.
#ifndef RTK_CORE_ENTITIES_H
#define RTK_CORE_ENTITIES_H

#include "core/engine.h"

rtk_status rtk_entities_create(rtk_engine *engine);
void rtk_entities_destroy(rtk_engine *engine);
/// Destroys the tables, all empty, that hold a type numbered `type_count` or up.
void rtk_entities_forget_tables(rtk_engine *engine, uint32_t type_count);

static inline rtk_table *rtk_table_numbered(const rtk_engine *engine, uint32_t number)
{
    return ((rtk_table **)engine->world.tables.data)[number];
}

/// The component table at `place` in row order.
static inline rtk_table *rtk_table_sorted(const rtk_engine *engine, uint32_t place)
{
    return ((rtk_table **)engine->world.sorted.data)[place];
}

/// Walks the tables that have `type` and rows, in row order, from an `at` of 0. Null at the end.
rtk_table *rtk_next_table_with(const rtk_engine *engine, rtk_type type, uint32_t *at);
/// Likewise for all that is state: the free list, the component tables, then the rest by name.
rtk_table *rtk_next_state_table(const rtk_engine *engine, uint32_t *at);

/// The table of a set of components, made if need be. Returns null when memory runs out.
rtk_table *rtk_table_for(rtk_engine *engine, const rtk_type_set *types);

/// The same, but null if it has not been made.
rtk_table *rtk_table_find(const rtk_engine *engine, const rtk_type_set *types);

/// A live entity's table, and its row; null for any other id.
rtk_table *rtk_locate(const rtk_engine *engine, rtk_entity entity, uint32_t *row);
/// Refuses an entity that is not alive, logging `event`, and one that lacks `type` unless that is
/// RTK_NONE.
rtk_status rtk_check_entity(rtk_engine *engine, rtk_entity entity, rtk_type type,
                            const char *event);

/// Makes room for the spawn below, after which it cannot fail.
rtk_status rtk_entities_reserve(rtk_engine *engine, const rtk_type_set *types, uint64_t count,
                                rtk_table **table);
/// Adds `count` entities to the table of `types`, as its last rows, whose values are still junk.
rtk_status rtk_entities_spawn(rtk_engine *engine, const rtk_type_set *types, size_t count,
                              rtk_table **table);
bool rtk_entities_reserve_despawns(rtk_engine *engine, size_t count);
void rtk_entity_despawn(rtk_engine *engine, rtk_table *table, uint32_t row);
/// Moves a row to the end of another table that has room, and returns its row there. The values of
/// the components that it gains are junk.
uint32_t rtk_entity_move(rtk_engine *engine, rtk_table *from, uint32_t row, rtk_table *to);
/// Derives the slots from the tables. There must be room for `slot_count` of them.
void rtk_entities_relocate(rtk_engine *engine);

/// Counts adds and removes against the churn budget.
void rtk_count_churn(rtk_engine *engine, uint64_t count);

#endif
