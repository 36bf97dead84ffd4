// Taking samples: the part of the profiler that runs in every tick.
#include <string.h>

#include "core/entities.h"
#include "core/platform.h"

#define NS_PER_MS 1e6
#define CRITICAL_BUDGETS 3

static const rtk_mark no_mark = {.row = RTK_NO_ROW};

static uint64_t read_clock(const rtk_profiler *profiler)
{
    const rtk_clock *clock = &profiler->clock;
    if (clock->now_ns == NULL) {
        return rtk_now_ns();
    }
    // The clock is host code, which may leave the floating-point mode changed.
    uint64_t floats = rtk_floats_pin();
    uint64_t now_ns = clock->now_ns(clock->user);
    rtk_floats_restore(floats);
    return now_ns;
}

uint64_t rtk_profiler_now_ns(const rtk_profiler *profiler)
{
    return read_clock(profiler);
}

static uint64_t less(uint64_t whole, uint64_t part)
{
    return whole > part ? whole - part : 0;
}

static void write_span(rtk_profiler *profiler, rtk_span span)
{
    profiler->spans[profiler->info.span_count++ % profiler->span_capacity] = span;
}

static void add_sample(rtk_row_state *row, uint64_t sample_ns, uint64_t items, uint64_t tick)
{
    rtk_row_info *info = &row->info;
    row->samples[info->runs++ & (row->capacity - 1)] = info->last_ns = sample_ns;
    info->total_ns += sample_ns;
    info->items += items;
    if (sample_ns >= info->slowest_ns) {
        info->slowest_ns = sample_ns;
        info->slowest_tick = tick;
    }
}

static rtk_mark open_run(rtk_profiler *profiler, rtk_row row, uint64_t now_ns)
{
    rtk_mark mark = {now_ns, profiler->nested_ns, row, profiler->current};
    profiler->current = row;
    return mark;
}

// Returns the part of the run that was in no other row.
static uint64_t close_run(rtk_profiler *profiler, rtk_mark mark, uint64_t now_ns, uint64_t items,
                          uint64_t tick)
{
    rtk_row_state *row = rtk_profiler_row(profiler, mark.row);
    uint64_t duration_ns = less(now_ns, mark.start_ns);
    uint64_t own_ns = less(duration_ns, profiler->nested_ns - mark.nested_ns);
    uint64_t sample_ns = row->info.kind == RTK_ROW_KIND_WHOLE ? duration_ns : own_ns;
    profiler->nested_ns = mark.nested_ns + duration_ns;
    profiler->current = mark.outer;
    add_sample(row, sample_ns, items, tick);
    if (profiler->spans != NULL) {
        write_span(profiler,
                   (rtk_span){mark.start_ns, duration_ns, own_ns, tick, mark.row, RTK_SPAN_RUN, 0});
    }
    return own_ns;
}

// The tick count has risen by the time that a tick is hashed and recorded.
static uint64_t present_tick(const rtk_engine *engine)
{
    return engine->profiler.in_tick ? engine->profiler.tick : engine->world.tick;
}

rtk_mark rtk_profiler_begin(rtk_engine *engine, rtk_row row)
{
    rtk_profiler *profiler = &engine->profiler;
    return profiler->info.enabled ? open_run(profiler, row, read_clock(profiler)) : no_mark;
}

void rtk_profiler_end(rtk_engine *engine, rtk_mark mark, uint64_t items)
{
    rtk_profiler *profiler = &engine->profiler;
    if (mark.row != RTK_NO_ROW) {
        close_run(profiler, mark, read_clock(profiler), items, present_tick(engine));
    }
}

void rtk_profiler_abandon(rtk_engine *engine, rtk_mark mark)
{
    engine->profiler.in_tick = false;
    if (mark.row != RTK_NO_ROW) {
        engine->profiler.current = mark.outer;
    }
}

// A plan's rows are counted as they are launched. A callback is taken to handle each entity that
// has all of the components that it names.
static uint64_t count_callback_items(const rtk_engine *engine)
{
    rtk_type_set wanted = {0};
    bool names_any = false;
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        bool is_wanted = rtk_set_has(&engine->running->reads, type) &&
                         engine->schema.types[type].kind == RTK_COMPONENT;
        rtk_set_put(&wanted, type, is_wanted);
        names_any = names_any || is_wanted;
    }
    uint64_t items = 0;
    for (uint32_t i = 0; i < engine->world.table_count && names_any; i++) {
        const rtk_table *table = rtk_table_numbered(engine, i);
        uint64_t lacking = 0;
        for (size_t word = 0; word < RTK_COUNT(wanted.words); word++) {
            lacking |= wanted.words[word] & ~table->types.words[word];
        }
        items += lacking == 0 ? table->rows : 0;
    }
    return items;
}

rtk_mark rtk_profiler_begin_system(rtk_engine *engine, uint64_t now_ns)
{
    rtk_profiler *profiler = &engine->profiler;
    const rtk_row_state *row = rtk_profiler_row(profiler, engine->running->row);
    if (!profiler->info.enabled || row == NULL || row->info.kind != RTK_ROW_KIND_SYSTEM) {
        return no_mark;
    }
    profiler->system_items = engine->running->plan == NULL ? count_callback_items(engine) : 0;
    return open_run(profiler, engine->running->row, now_ns != 0 ? now_ns : read_clock(profiler));
}

static rtk_log_field milliseconds(const char *name, double value)
{
    rtk_log_field field = {.name = name, .scalar = RTK_F64};
    memcpy(&field.bits, &value, sizeof value);
    return field;
}

static void log_overrun(rtk_engine *engine, rtk_row row, bool critical)
{
    rtk_row_info info;
    rtk_profile_get_row(engine, row, &info);
    const rtk_log_field fields[] = {rtk_text("system", info.name),
                                    rtk_number("id", info.system_id),
                                    milliseconds("measured_ms", (double)info.last_ns / NS_PER_MS),
                                    milliseconds("budget_ms", info.budget_ms),
                                    milliseconds("p99_ms", (double)info.window.p99_ns / NS_PER_MS),
                                    rtk_number("window_samples", info.window.count),
                                    rtk_number("tick", engine->world.tick)};
    rtk_log(engine, RTK_LEVEL_WARN, "system", "budget_overrun",
            "a system took longer than its budget; make it cheaper, or raise its budget_ms", fields,
            RTK_COUNT(fields));
    if (critical) {
        rtk_log(engine, RTK_LEVEL_ERROR, "system", "budget_critical",
                "a system took three times its budget or more; make it cheaper, or raise its "
                "budget_ms",
                fields, RTK_COUNT(fields));
    }
}

void rtk_profiler_end_system(rtk_engine *engine, rtk_mark mark, uint64_t *now_ns)
{
    rtk_profiler *profiler = &engine->profiler;
    if (mark.row == RTK_NO_ROW) {
        *now_ns = 0;
        return;
    }
    *now_ns = read_clock(profiler);
    uint64_t own_ns =
        close_run(profiler, mark, *now_ns, profiler->system_items, engine->world.tick);
    rtk_row_state *row = rtk_profiler_row(profiler, mark.row);
    if (own_ns > row->budget_ns) {
        bool critical = (double)own_ns >= CRITICAL_BUDGETS * row->info.budget_ms * NS_PER_MS;
        row->info.warns++;
        row->info.errors += critical;
        profiler->frame.warns++;
        profiler->frame.errors += critical;
        if (!row->muted && engine->def.log.write != NULL) {
            log_overrun(engine, mark.row, critical);
            *now_ns = 0;
        }
    }
}

static void keep_frame(rtk_engine *engine, uint64_t duration_ns)
{
    rtk_profiler *profiler = &engine->profiler;
    rtk_frame_info *kept = &profiler->frames[profiler->info.frame_count % RTK_KEPT_FRAMES];
    *kept = profiler->frame;
    kept->index = profiler->info.frame_count++;
    kept->tick_after = engine->world.tick;
    kept->duration_ns = duration_ns;
}

rtk_mark rtk_profiler_begin_tick(rtk_engine *engine, bool is_frame)
{
    rtk_profiler *profiler = &engine->profiler;
    if (is_frame) {
        profiler->frame = (rtk_frame_info){0};
    }
    profiler->in_tick = true;
    profiler->tick = engine->world.tick;
    return rtk_profiler_begin(engine, RTK_ROW_TICK);
}

void rtk_profiler_count_tick(rtk_engine *engine, uint64_t before)
{
    rtk_profiler *profiler = &engine->profiler;
    uint64_t calls = profiler->warm ? engine->heap.allocations - before : 0;
    profiler->warm = true;
    profiler->info.sim_allocs += calls;
    profiler->frame.sim_allocs += (uint32_t)calls;
}

void rtk_profiler_count_command(rtk_engine *engine, uint64_t before)
{
    if (!engine->profiler.in_tick) {
        engine->profiler.info.sim_allocs += engine->heap.allocations - before;
    }
}

void rtk_profiler_end_tick(rtk_engine *engine, rtk_mark mark, bool is_frame)
{
    rtk_profiler *profiler = &engine->profiler;
    uint64_t duration_ns = 0;
    profiler->in_tick = false;
    profiler->frame.ticks++;
    if (mark.row != RTK_NO_ROW) {
        uint64_t now_ns = read_clock(profiler);
        duration_ns = less(now_ns, mark.start_ns);
        profiler->info.other_ns += close_run(profiler, mark, now_ns, 0, profiler->tick);
        if (is_frame) {
            add_sample(rtk_profiler_row(profiler, RTK_ROW_FRAME), duration_ns, 1, profiler->tick);
        }
    }
    if (is_frame) {
        keep_frame(engine, duration_ns);
    }
}

rtk_mark rtk_profiler_begin_frame(rtk_engine *engine)
{
    engine->profiler.frame = (rtk_frame_info){0};
    return rtk_profiler_begin(engine, RTK_ROW_FRAME);
}

void rtk_profiler_end_frame(rtk_engine *engine, rtk_mark mark)
{
    rtk_profiler *profiler = &engine->profiler;
    uint64_t duration_ns = 0;
    if (mark.row != RTK_NO_ROW) {
        uint64_t now_ns = read_clock(profiler), ticks = profiler->frame.ticks;
        duration_ns = less(now_ns, mark.start_ns);
        close_run(profiler, mark, now_ns, ticks, less(engine->world.tick, ticks));
    }
    keep_frame(engine, duration_ns);
}

static bool is_module_row(const rtk_engine *engine, rtk_row number)
{
    const rtk_row_state *row = engine == NULL ? NULL : rtk_profiler_row(&engine->profiler, number);
    return row != NULL && row->info.kind == RTK_ROW_KIND_MODULE;
}

rtk_mark rtk_profile_begin(rtk_engine *engine, rtk_row row)
{
    return is_module_row(engine, row) ? rtk_profiler_begin(engine, row) : no_mark;
}

void rtk_profile_end(rtk_engine *engine, rtk_mark mark, uint64_t items)
{
    if (is_module_row(engine, mark.row)) {
        rtk_profiler_end(engine, mark, items);
    }
}

void rtk_profile_add_device_time(rtk_engine *engine, rtk_row number, uint64_t duration_ns)
{
    rtk_row_state *row = engine == NULL ? NULL : rtk_profiler_row(&engine->profiler, number);
    if (row == NULL || !engine->profiler.info.enabled) {
        return;
    }
    rtk_profiler *profiler = &engine->profiler;
    row->info.device_ns += duration_ns;
    if (profiler->spans != NULL) {
        write_span(profiler,
                   (rtk_span){less(read_clock(profiler), duration_ns), duration_ns, duration_ns,
                              present_tick(engine), number, RTK_SPAN_DEVICE, 0});
    }
}

void rtk_profile_count(rtk_engine *engine, rtk_counter counter, uint64_t amount)
{
    if (engine != NULL && engine->profiler.info.enabled) {
        rtk_profile_info *info = &engine->profiler.info;
        info->draw_calls += counter == RTK_COUNTER_DRAW_CALLS ? amount : 0;
        info->texture_binds += counter == RTK_COUNTER_TEXTURE_BINDS ? amount : 0;
        info->net_bytes += counter == RTK_COUNTER_NET_BYTES ? amount : 0;
    }
}

static void trace_task(void *watcher, rtk_task *task, void *user, uint32_t index, uint32_t thread)
{
    rtk_engine *engine = watcher;
    rtk_profiler *profiler = &engine->profiler;
    if (profiler->current == RTK_NO_ROW) {
        task(user, index, thread);
        return;
    }
    uint64_t start_ns = read_clock(profiler);
    task(user, index, thread);
    uint64_t duration_ns = less(read_clock(profiler), start_ns);
    rtk_pool_lock(engine->pool);
    write_span(profiler, (rtk_span){start_ns, duration_ns, duration_ns, present_tick(engine),
                                    profiler->current, RTK_SPAN_TASK, (uint16_t)thread});
    rtk_pool_unlock(engine->pool);
}

rtk_status rtk_profile_trace(rtk_engine *engine, rtk_span *spans, size_t capacity)
{
    RTK_TRY(rtk_profiler_admit(engine, "start or stop a trace"));
    if (spans != NULL && capacity == 0) {
        return rtk_refuse(engine, "a trace has room for no span; give a capacity of 1 or more");
    }
    rtk_profiler *profiler = &engine->profiler;
    profiler->spans = spans;
    profiler->span_capacity = capacity;
    if (spans != NULL) {
        profiler->info.span_count = 0;
    }
    rtk_pool_watch(engine->pool, spans == NULL ? NULL : trace_task, engine);
    return RTK_OK;
}
