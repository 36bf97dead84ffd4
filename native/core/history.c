#include "core/history.h"

// Bounds the memory of a long step whose events nobody reads. A first tick's are always kept.
#define MAX_EVENTS (1u << 20)

enum {
    TARGET,
    TICK
};

void rtk_history_forget_events(rtk_engine *engine)
{
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        if (engine->schema.types[type].kind == RTK_EVENT) {
            rtk_table_truncate(engine->world.stores[type].history, 0);
            engine->world.stores[type].history_overflowed = false;
        }
    }
}

static uint32_t append(rtk_table *history, rtk_entity target, uint64_t tick)
{
    uint32_t row = rtk_table_append(history, 1);
    rtk_table_put_key(history, TARGET, row, target);
    rtk_table_put_key(history, TICK, row, tick);
    return row;
}

uint32_t rtk_history_admit_events(rtk_engine *engine, rtk_type type, uint32_t count)
{
    rtk_store *store = &engine->world.stores[type];
    uint32_t rows = store->history->rows, room = rows < MAX_EVENTS ? MAX_EVENTS - rows : 0;
    if (count <= room || rows == 0 ||
        rtk_table_keys(store->history, TICK)[0] == engine->world.tick) {
        return count;
    }
    store->history_overflowed = true;
    return room;
}

bool rtk_history_add_event(rtk_engine *engine, rtk_type type, uint64_t tick, rtk_entity target,
                           const uint64_t *words)
{
    rtk_table *history = engine->world.stores[type].history;
    if (rtk_history_admit_events(engine, type, 1) == 0) {
        return true;
    }
    if (!rtk_table_reserve(history, (uint64_t)history->rows + 1)) {
        return false;
    }
    rtk_table_put_packed(history, type, append(history, target, tick), words);
    return true;
}

static bool is_due(const rtk_store *store, uint64_t tick)
{
    return store->measure_every != 0 && tick % store->measure_every == 0;
}

bool rtk_history_reserve_measurements(rtk_engine *engine)
{
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        rtk_store *store = &engine->world.stores[type];
        if (is_due(store, engine->world.tick + 1) &&
            !rtk_table_reserve(store->history, (uint64_t)store->history->rows + 1)) {
            return false;
        }
    }
    return true;
}

void rtk_history_measure(rtk_engine *engine)
{
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        rtk_store *store = &engine->world.stores[type];
        if (is_due(store, engine->world.tick)) {
            rtk_table_copy_row(store->history, append(store->history, 0, engine->world.tick),
                               store->table, 0);
        }
    }
}

void rtk_history_rewind(rtk_engine *engine)
{
    rtk_history_forget_events(engine);
    rtk_history_rewind_measurements(engine);
}

void rtk_history_rewind_measurements(rtk_engine *engine)
{
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        rtk_table *history = engine->world.stores[type].history;
        uint32_t rows = history == NULL ? 0 : history->rows;
        while (rows > 0 && rtk_table_keys(history, TICK)[rows - 1] > engine->world.tick) {
            rows--;
        }
        if (history != NULL) {
            rtk_table_truncate(history, rows);
        }
    }
}
