#include "core/events.h"

#include <string.h>

#include "core/bisect.h"
#include "core/history.h"
#include "core/sort.h"

enum {
    TARGET,
    STAMP
};

static uint64_t stamp_of(uint64_t tick, uint32_t position)
{
    return tick * RTK_MAX_SYSTEMS + position;
}

// How many events were sent before the system at `position` ran, `ticks_ago`.
static uint32_t count_sent_before(const rtk_engine *engine, const rtk_table *table,
                                  uint32_t ticks_ago, uint32_t position)
{
    if (engine->world.tick < ticks_ago) {
        return 0;
    }
    return rtk_count_below(rtk_table_keys(table, STAMP), table->rows,
                           stamp_of(engine->world.tick - ticks_ago, position));
}

uint64_t rtk_events_stamp(const rtk_engine *engine)
{
    return stamp_of(engine->world.tick, engine->running->position);
}

bool rtk_events_send(rtk_engine *engine, rtk_type type, rtk_entity target, const uint64_t *words)
{
    rtk_table *table = engine->world.stores[type].table;
    if (!rtk_table_reserve(table, (uint64_t)table->rows + 1)) {
        return false;
    }
    uint32_t row = rtk_table_append(table, 1);
    rtk_table_put_key(table, TARGET, row, target);
    rtk_table_put_key(table, STAMP, row, rtk_events_stamp(engine));
    rtk_table_put_packed(table, type, row, words);
    return rtk_history_add_event(engine, type, engine->world.tick, target, words);
}

void rtk_events_expire(rtk_engine *engine)
{
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        rtk_store *store = &engine->world.stores[type];
        if (engine->schema.types[type].kind == RTK_EVENT) {
            rtk_table_drop_front(store->table,
                                 count_sent_before(engine, store->table, store->kept_ticks, 0));
        }
    }
}

void rtk_events_restamp(rtk_engine *engine, const int32_t places[RTK_MAX_SYSTEMS])
{
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        rtk_table *table = engine->world.stores[type].table;
        uint32_t rows = engine->schema.types[type].kind == RTK_EVENT ? table->rows : 0;
        uint32_t too_early = 0; // for any reader, being before the first tick
        for (uint32_t row = 0; row < rows; row++) {
            uint64_t stamp = rtk_table_keys(table, STAMP)[row];
            int64_t moved =
                (int64_t)stamp_of(stamp / RTK_MAX_SYSTEMS, 0) + places[stamp % RTK_MAX_SYSTEMS];
            rtk_table_put_key(table, STAMP, row, (uint64_t)moved);
            too_early += moved < 0;
        }
        if (too_early > 0) {
            rtk_table_drop_front(table, too_early);
        }
    }
}

void rtk_inputs_expire(rtk_engine *engine)
{
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        if (engine->schema.types[type].kind == RTK_INPUT) {
            rtk_table_truncate(engine->world.stores[type].table, 0);
        }
    }
}

static void fill_in_order(const rtk_binding *binding, rtk_cursor *cursor)
{
    const rtk_inbox *inbox = binding->source;
    uint32_t next = cursor->started ? (uint32_t)cursor->state[0] : 0;
    while (next < inbox->count && cursor->count < RTK_CURSOR_ROWS) {
        cursor->rows[cursor->count++] = inbox->first + next++;
    }
    cursor->state[0] = next;
    cursor->finished = next == inbox->count;
}

// Merges the events sent to all with those sent to this entity, by row.
static void fill_addressed(const rtk_binding *binding, rtk_cursor *cursor)
{
    const rtk_inbox *inbox = binding->source;
    if (!cursor->started) {
        cursor->state[0] = 0;
        uint32_t bit = (uint32_t)cursor->self & inbox->filter_mask;
        cursor->state[1] = cursor->self != 0 && inbox->filter[bit / 8] >> bit % 8 & 1
                               ? rtk_count_below(inbox->targets, inbox->count, cursor->self)
                               : inbox->count;
    }
    uint64_t *to_all = &cursor->state[0], *to_self = &cursor->state[1];
    while (cursor->count < RTK_CURSOR_ROWS) {
        uint32_t shared = *to_all < inbox->broadcasts ? inbox->rows[*to_all] : RTK_NONE;
        uint32_t own = *to_self < inbox->count && inbox->targets[*to_self] == cursor->self
                           ? inbox->rows[*to_self]
                           : RTK_NONE;
        if (shared == own) {
            cursor->finished = 1;
            return;
        }
        cursor->rows[cursor->count++] = shared < own ? shared : own;
        ++*(shared < own ? to_all : to_self);
    }
}

uint32_t rtk_events_seen(const rtk_engine *engine, rtk_type type)
{
    return count_sent_before(engine, engine->world.stores[type].table, engine->running->every,
                             engine->running->position);
}

bool rtk_events_bind(rtk_engine *engine, rtk_type type, rtk_binding *binding)
{
    const rtk_system *reader = engine->running;
    const rtk_table *table = engine->world.stores[type].table;
    rtk_inbox *inbox = &engine->world.stores[type].inbox;
    inbox->first = rtk_events_seen(engine, type);
    inbox->count = table->rows - inbox->first;
    binding->keys = rtk_table_keys(table, TARGET);
    binding->source = inbox;
    binding->fill = fill_in_order;
    if (reader->plan->domain == RTK_DOMAIN_ONCE || inbox->count == 0) {
        return true;
    }

    size_t count = inbox->count;
    if (!rtk_buffer_reserve(&engine->heap, &inbox->memory, count * 2,
                            sizeof(uint64_t) + sizeof(uint32_t))) {
        return false;
    }
    uint64_t *targets = inbox->memory.data;
    uint32_t *rows = (uint32_t *)(targets + count * 2);
    for (uint32_t i = 0; i < count; i++) {
        rows[i] = inbox->first + i;
        targets[i] = binding->keys[rows[i]];
    }
    rtk_sort(targets, rows, count, targets + count, rows + count);

    // The sort's spare keys have room for 64 bits an event; this takes 32 to 64.
    size_t filter_size = sizeof(uint64_t);
    while (filter_size * 2 <= count * sizeof(uint64_t) && filter_size <= UINT32_MAX / 16) {
        filter_size *= 2;
    }
    uint8_t *filter = memset(targets + count, 0, filter_size);
    inbox->filter_mask = (uint32_t)(filter_size * 8 - 1);
    for (size_t i = 0; i < count; i++) {
        uint32_t bit = (uint32_t)targets[i] & inbox->filter_mask;
        filter[bit / 8] |= (uint8_t)(1u << bit % 8);
    }
    inbox->filter = filter;
    inbox->targets = targets;
    inbox->rows = rows;
    inbox->broadcasts = rtk_count_below(targets, inbox->count, 1);
    binding->fill = fill_addressed;
    return true;
}

void rtk_inputs_bind(rtk_engine *engine, rtk_type type, rtk_binding *binding)
{
    rtk_store *store = &engine->world.stores[type];
    store->inbox.count = store->table->rows;
    binding->keys = rtk_table_keys(store->table, 0);
    binding->source = &store->inbox;
    binding->fill = fill_in_order;
}

rtk_table *rtk_input_current(rtk_engine *engine, rtk_type type)
{
    rtk_store *store = &engine->world.stores[type];
    if (store->table->rows > 0) {
        rtk_table_copy_row(store->current, 0, store->table, store->table->rows - 1);
    } else if (!store->current_is_initial) {
        rtk_table_put_initial(store->current, type, 0, 1);
    }
    store->current_is_initial = store->table->rows == 0;
    return store->current;
}
