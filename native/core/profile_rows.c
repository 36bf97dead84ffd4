// The profiler's rows: making them, and reading them back.
#include <stdio.h>
#include <string.h>

#include "core/entities.h"
#include "core/types.h"

#define MOST_ROWS 4096
#define BUDGET_STEPS_PER_MS 65536.0
#define LONGEST_BUDGET_MS 1e9

static rtk_status add_row(rtk_engine *engine, rtk_row_kind kind, const char *name,
                          uint32_t capacity, rtk_row *number)
{
    rtk_profiler *profiler = &engine->profiler;
    uint32_t count = profiler->info.row_count;
    if (count == MOST_ROWS) {
        return rtk_fail(engine, RTK_ERR_BUDGET_EXHAUSTED,
                        "the profiler has its %d rows already; use fewer names", MOST_ROWS);
    }
    rtk_row_state *row = NULL;
    if (rtk_buffer_reserve(&engine->heap, &profiler->rows, count + 1, sizeof row)) {
        row = rtk_allocate(&engine->heap, 1, sizeof *row + capacity * sizeof *row->samples);
    }
    if (row == NULL) {
        return rtk_no_memory(engine, "the profiler");
    }
    *row = (rtk_row_state){.info.kind = kind, .capacity = capacity};
    snprintf(row->info.name, sizeof row->info.name, "%s", name);
    ((rtk_row_state **)profiler->rows.data)[count] = row;
    *number = profiler->info.row_count++;
    return RTK_OK;
}

static rtk_status find_or_add_row(rtk_engine *engine, rtk_row_kind kind, const char *name,
                                  rtk_row *row)
{
    *row = rtk_profile_find_row(engine, kind, name);
    return *row != RTK_NO_ROW ? RTK_OK : add_row(engine, kind, name, RTK_ROW_WINDOW, row);
}

rtk_status rtk_profiler_create(rtk_engine *engine)
{
    static const char *const parts[] = {"commands", "neighbours", "hashing", "recording"};
    rtk_row row;
    engine->profiler.current = RTK_NO_ROW;
    RTK_TRY(add_row(engine, RTK_ROW_KIND_WHOLE, "tick", RTK_TICK_WINDOW, &row));
    RTK_TRY(add_row(engine, RTK_ROW_KIND_WHOLE, "frame", RTK_FRAME_WINDOW, &row));
    for (size_t i = 0; i < RTK_COUNT(parts); i++) {
        RTK_TRY(add_row(engine, RTK_ROW_KIND_ENGINE, parts[i], RTK_ROW_WINDOW, &row));
    }
    engine->profiler.info.enabled = true;
    return RTK_OK;
}

void rtk_profiler_shut_down(rtk_engine *engine)
{
    rtk_profile_info info;
    rtk_profile_get_info(engine, &info);
    engine->profiler.info = info;
    if (engine->profiler.spans != NULL) {
        rtk_profile_trace(engine, NULL, 0);
    }
}

void rtk_profiler_destroy(rtk_engine *engine)
{
    rtk_profiler *profiler = &engine->profiler;
    for (rtk_row row = 0; row < profiler->info.row_count; row++) {
        rtk_release(&engine->heap, rtk_profiler_row(profiler, row));
    }
    rtk_buffer_release(&engine->heap, &profiler->rows);
}

static void set_budget(rtk_row_state *row, double budget_ms)
{
    double bounded_ms = budget_ms < LONGEST_BUDGET_MS ? budget_ms : LONGEST_BUDGET_MS;
    uint64_t steps = (uint64_t)(bounded_ms * BUDGET_STEPS_PER_MS + 0.5);
    row->info.budget_ms = (double)(steps > 0 ? steps : 1) / BUDGET_STEPS_PER_MS;
    row->budget_ns = (uint64_t)(row->info.budget_ms * 1e6);
}

rtk_status rtk_profiler_enrol_systems(rtk_engine *engine)
{
    rtk_profiler *profiler = &engine->profiler;
    for (rtk_row row = 0; row < profiler->info.row_count; row++) {
        rtk_profiler_row(profiler, row)->info.system_id = 0;
    }
    rtk_status status = RTK_OK;
    uint64_t floats = rtk_floats_pin();
    for (uint32_t i = 0; i < engine->system_count; i++) {
        rtk_system *system = engine->systems[i];
        rtk_row_state *row = rtk_profiler_row(profiler, system->row);
        if (row == NULL || row->info.kind != RTK_ROW_KIND_SYSTEM ||
            strcmp(row->info.name, system->name) != 0) {
            rtk_status added =
                find_or_add_row(engine, RTK_ROW_KIND_SYSTEM, system->name, &system->row);
            status = status != RTK_OK ? status : added;
            row = rtk_profiler_row(profiler, system->row);
        }
        if (row != NULL) {
            row->info.system_id = i + 1;
            set_budget(row, system->budget_ms);
        }
    }
    rtk_floats_restore(floats);
    return status;
}

rtk_status rtk_profile_add_row(rtk_engine *engine, const char *name, rtk_row *row)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "add a row to the profiler"));
    rtk_name checked;
    RTK_TRY(rtk_take_name(engine, checked, name, "a row of the profiler"));
    if (row == NULL) {
        return rtk_refuse(engine, "the place for the row's number is null; give one");
    }
    return find_or_add_row(engine, RTK_ROW_KIND_MODULE, checked, row);
}

rtk_row rtk_profile_find_row(const rtk_engine *engine, rtk_row_kind kind, const char *name)
{
    uint32_t count = engine == NULL || name == NULL ? 0 : engine->profiler.info.row_count;
    for (rtk_row row = 0; row < count; row++) {
        const rtk_row_info *info = &rtk_profiler_row(&engine->profiler, row)->info;
        if (info->kind == kind && strcmp(info->name, name) == 0) {
            return row;
        }
    }
    return RTK_NO_ROW;
}

void rtk_profile_get_info(const rtk_engine *engine, rtk_profile_info *info)
{
    if (engine == NULL || info == NULL) {
        return;
    }
    *info = engine->profiler.info;
    if (!engine->shut_down && engine->world.free_list != NULL) {
        info->entities_alive = rtk_world_entity_count(engine);
        info->entity_capacity = engine->def.entity_budget != 0
                                    ? engine->def.entity_budget
                                    : engine->world.slots.capacity / sizeof(rtk_location);
    }
}

static uint32_t least(uint64_t count, uint32_t kept, uint32_t wanted)
{
    uint32_t most = kept < wanted ? kept : wanted;
    return count < most ? (uint32_t)count : most;
}

uint32_t rtk_profile_read_samples(const rtk_engine *engine, rtk_row number, uint64_t *samples_ns,
                                  uint32_t capacity)
{
    const rtk_row_state *row = engine == NULL ? NULL : rtk_profiler_row(&engine->profiler, number);
    if (row == NULL || samples_ns == NULL) {
        return 0;
    }
    uint32_t count = least(row->info.runs, row->capacity, capacity);
    for (uint32_t i = 0; i < count; i++) {
        samples_ns[i] = row->samples[(row->info.runs - count + i) % row->capacity];
    }
    return count;
}

uint32_t rtk_profile_read_frames(const rtk_engine *engine, rtk_frame_info *frames,
                                 uint32_t capacity)
{
    if (engine == NULL || frames == NULL) {
        return 0;
    }
    uint64_t total = engine->profiler.info.frame_count;
    uint32_t count = least(total, RTK_KEPT_FRAMES, capacity);
    for (uint32_t i = 0; i < count; i++) {
        frames[i] = engine->profiler.frames[(total - count + i) % RTK_KEPT_FRAMES];
    }
    return count;
}

// Shell's sort, because qsort may allocate.
static void sort_samples(uint64_t *samples, uint32_t count)
{
    static const uint32_t gaps[] = {121, 40, 13, 4, 1};
    for (const uint32_t *gap = gaps; gap < gaps + RTK_COUNT(gaps); gap++) {
        for (uint32_t i = *gap; i < count; i++) {
            uint64_t sample = samples[i];
            uint32_t at = i;
            for (; at >= *gap && samples[at - *gap] > sample; at -= *gap) {
                samples[at] = samples[at - *gap];
            }
            samples[at] = sample;
        }
    }
}

static uint64_t percentile(const uint64_t *sorted, uint32_t count, uint32_t percent)
{
    return sorted[(percent * count + 99) / 100 - 1];
}

bool rtk_profile_get_row(const rtk_engine *engine, rtk_row row, rtk_row_info *info)
{
    if (engine == NULL || info == NULL || row >= engine->profiler.info.row_count) {
        return false;
    }
    *info = rtk_profiler_row(&engine->profiler, row)->info;
    uint64_t samples[RTK_TICK_WINDOW];
    uint32_t count = rtk_profile_read_samples(engine, row, samples, RTK_TICK_WINDOW);
    if (count > 0) {
        sort_samples(samples, count);
        info->window = (rtk_window_stats){.count = count,
                                          .min_ns = samples[0],
                                          .p50_ns = percentile(samples, count, 50),
                                          .p95_ns = percentile(samples, count, 95),
                                          .p99_ns = percentile(samples, count, 99),
                                          .max_ns = samples[count - 1]};
        for (uint32_t i = 0; i < count; i++) {
            info->window.sum_ns += samples[i];
        }
    }
    return true;
}

rtk_status rtk_profile_get_memory(rtk_engine *engine, rtk_type type, rtk_memory_info *info)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "measure a type's memory"));
    if (type >= engine->schema.count || info == NULL) {
        return rtk_refuse(engine, "type %" PRIu32 " is not registered, or the info is null", type);
    }
    *info = (rtk_memory_info){0};
    const rtk_world *world = &engine->world;
    for (uint32_t i = 0; i <= world->table_count; i++) {
        const rtk_table *table =
            i < world->table_count ? rtk_table_numbered(engine, i) : world->stores[type].table;
        if (table == NULL || !rtk_set_has(&table->types, type)) {
            continue;
        }
        info->rows += table->rows;
        for (uint32_t column = 0; column < engine->schema.types[type].column_count; column++) {
            uint64_t row_size = rtk_table_column(table, type, column)->row_size;
            info->used_bytes += table->rows * row_size;
            info->reserved_bytes += table->capacity * row_size;
        }
    }
    return RTK_OK;
}

void rtk_profile_enable(rtk_engine *engine, bool enabled)
{
    if (engine != NULL) {
        engine->profiler.info.enabled = enabled;
    }
}

void rtk_profile_mute(rtk_engine *engine, rtk_row row, bool muted)
{
    if (engine != NULL && row < engine->profiler.info.row_count) {
        rtk_profiler_row(&engine->profiler, row)->muted = muted;
    }
}

rtk_status rtk_profiler_admit(rtk_engine *engine, const char *action)
{
    return rtk_admit(engine, engine != NULL && engine->profiler.in_tick ? RTK_RECOVERS : RTK_READS,
                     action);
}

rtk_status rtk_profile_reset(rtk_engine *engine)
{
    RTK_TRY(rtk_profiler_admit(engine, "reset the profiler"));
    rtk_profiler *profiler = &engine->profiler;
    rtk_profile_info *info = &profiler->info;
    for (rtk_row number = 0; number < info->row_count; number++) {
        rtk_row_info *row = &rtk_profiler_row(profiler, number)->info;
        row->runs = row->items = row->total_ns = row->last_ns = row->device_ns = 0;
        row->slowest_ns = row->slowest_tick = row->warns = row->errors = 0;
    }
    info->draw_calls = info->texture_binds = info->net_bytes = 0;
    info->sim_allocs = info->other_ns = info->frame_count = 0;
    return RTK_OK;
}

rtk_status rtk_profile_set_clock(rtk_engine *engine, const rtk_clock *clock)
{
    RTK_TRY(rtk_profiler_admit(engine, "set the profiler's clock"));
    if (clock != NULL && clock->now_ns == NULL) {
        return rtk_refuse(engine, "the clock has no now_ns; give it one, or pass a null clock");
    }
    engine->profiler.clock = clock == NULL ? (rtk_clock){0} : *clock;
    return RTK_OK;
}
