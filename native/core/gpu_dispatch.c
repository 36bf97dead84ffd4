// Queueing a parallel plan on a device, and learning later whether it failed.
#include <string.h>

#include "core/bindings.h"
#include "core/compute.h"
#include "core/dispatch.h"
#include "core/entities.h"
#include "core/failure.h"
#include "core/gpu.h"
#include "core/gpu/routines.h"
#include "core/history.h"

// This bounds the queue, and how long an interrupt can take.
#define MOST_QUIET_TICKS 128
// A plan with totals or large arrays has fewer work-items than rows, since each needs its own.
#define MOST_ITEMS 65536u
#define MOST_ITEMS_IN_RUNS 4096u
#define MOST_ITEM_BYTES (64u << 20)

_Static_assert(RTK_GPU_I32 == (int)RTK_I32 && RTK_GPU_F64 == (int)RTK_F64 &&
                   RTK_GPU_MAX == (int)RTK_TOTAL_MAX,
               "the routines repeat these numbers");

typedef struct arguments {
    rtk_gpu_launch launch;
    uint64_t words[RTK_DIRECT_WORDS];
} arguments;

// One run of a system.
typedef struct run {
    rtk_engine *engine;
    rtk_gpu *gpu;
    const rtk_system *system;
    rtk_gpu_kernel *kernel;
    rtk_launch bound;
    arguments arguments;
    uint32_t items; ///< 0 for one a row
    uint32_t record_count;
} run;

rtk_status rtk_gpu_prepare(rtk_engine *engine)
{
    rtk_gpu *gpu = rtk_gpu_of(engine);
    gpu->waited = false;
    for (uint32_t i = 0; i < engine->system_count; i++) {
        const rtk_system *system = engine->systems[i];
        rtk_gpu_kernel *kernel = (rtk_gpu_kernel *)system->kernel;
        if (system->device != &gpu->device || kernel->is_built) {
            continue;
        }
        rtk_status status = gpu->driver.build_plan(gpu->driver.user, system->plan_bytes,
                                                   system->plan_size, &kernel->built);
        rtk_floats_pin();
        if (status != RTK_OK) {
            return rtk_fail(engine, status,
                            "the device could not build system '%s'; run on the processor",
                            system->name);
        }
        kernel->is_built = true;
    }
    if (gpu->status.data == NULL) {
        RTK_TRY(rtk_array_reserve(engine, &gpu->status, 1, sizeof(rtk_gpu_status)));
        rtk_compute_upload(engine, gpu->status.data,
                           &(rtk_gpu_status){{RTK_NONE, RTK_NONE}, RTK_NONE, 0},
                           sizeof(rtk_gpu_status));
    }
    return rtk_device_check(engine);
}

const uint32_t *rtk_gpu_failed(const rtk_gpu *gpu)
{
    return (const uint32_t *)gpu->status.data + gpu->risk_count % 2;
}

static rtk_status fail_back_then(rtk_gpu *gpu, const rtk_gpu_risk *risk, uint32_t row)
{
    rtk_engine *engine = gpu->engine;
    rtk_gpu_fault fault;
    RTK_TRY(rtk_compute_download(engine, &fault, (rtk_gpu_fault *)gpu->faults.data + row,
                                 sizeof fault));
    rtk_array_release(engine, &gpu->status);
    gpu->failed_row = risk->first_row + row;
    engine->run.info.ticks -= engine->run.active ? engine->world.tick - risk->tick : 0;
    engine->world.tick = risk->tick;
    rtk_history_rewind_measurements(engine);

    const rtk_system *running = engine->running;
    engine->running = risk->system;
    rtk_status status = rtk_fail_row(
        engine, &(rtk_fault){fault.kind, row, fault.instruction, fault.value}, risk->table);
    engine->running = running;
    return status;
}

rtk_status rtk_gpu_settle(rtk_engine *engine)
{
    rtk_gpu *gpu = rtk_gpu_of(engine);
    rtk_gpu_status status = {{RTK_NONE, RTK_NONE}, RTK_NONE, 0};
    uint32_t latest = gpu->risk_count % 2;
    if (gpu->risk_count > 0) {
        rtk_gpu_fetch(gpu, &status, gpu->status.data, sizeof status);
    }
    uint32_t risk_count = gpu->risk_count;
    gpu->risk_count = gpu->quiet_ticks = 0;
    rtk_status waited = rtk_compute_wait(engine);
    if (!gpu->device.lost && status.failed[latest] < risk_count) {
        return fail_back_then(gpu, (rtk_gpu_risk *)gpu->risks.data + status.failed[latest],
                              status.row);
    }
    // Work was dropped, so the world is somewhere between two ticks.
    bool fails_tick = waited != RTK_OK && !engine->failed && engine->phase == RTK_PHASE_SYSTEM &&
                      engine->system_count > 0;
    return fails_tick ? rtk_fail_tick(engine, waited, NULL, 0) : waited;
}

rtk_status rtk_gpu_end_tick(rtk_engine *engine, bool is_watched)
{
    rtk_gpu *gpu = rtk_gpu_of(engine);
    gpu->quiet_ticks = gpu->waited ? 0 : gpu->quiet_ticks + 1;
    if (is_watched || gpu->quiet_ticks >= MOST_QUIET_TICKS || gpu->device.failure != RTK_OK ||
        gpu->device.lost) {
        return rtk_gpu_settle(engine);
    }
    return RTK_OK;
}

static uint64_t resolve(const run *r, const rtk_need *need)
{
    const rtk_binding *binding = &r->bound.bindings[need->use];
    switch (need->kind) {
    case RTK_NEED_COLUMN:
        return rtk_address(binding->columns[need->index]);
    case RTK_NEED_KEYS:
        return rtk_address(binding->keys);
    case RTK_NEED_SHAPE:
        return (uint32_t)binding->shape[need->index];
    case RTK_NEED_EDGES:
        return binding->edges;
    case RTK_NEED_WRAP:
        return binding->wrap[need->index];
    case RTK_NEED_TOTAL:
        return binding->total_offsets[need->index];
    default:
        return ((const uint64_t *)binding->source)[need->index];
    }
}

static uint64_t resolve_in_table(const run *r, const rtk_need *need, uint32_t table)
{
    const rtk_binding *binding = &r->bound.bindings[need->use];
    if (!binding->has[table]) {
        return 0;
    }
    return need->kind == RTK_NEED_KEYS
               ? rtk_address(r->bound.table_entities[table])
               : rtk_address(binding->columns[(size_t)table * binding->column_count + need->index]);
}

static bool is_by_table(const run *r, const rtk_need *need)
{
    return r->system->plan->uses[need->use].kind == RTK_USE_LOOKUP;
}

// What does not travel with the launch is uploaded only when it has changed.
static rtk_status meet_needs(run *r)
{
    rtk_gpu_kernel *kernel = r->kernel;
    const rtk_need *needs = kernel->built.needs;
    const uint32_t count = kernel->built.need_count, tables = r->engine->world.table_count;
    size_t at = count > RTK_DIRECT_WORDS ? count - RTK_DIRECT_WORDS : 0, size = at;
    for (uint32_t i = 0; i < count; i++) {
        size += is_by_table(r, &needs[i]) ? tables : 0;
    }
    kernel->sent_words = kernel->more.data == NULL ? 0 : kernel->sent_words;
    if (size > 0) {
        RTK_TRY(rtk_array_reserve(r->engine, &kernel->more, size, sizeof(uint64_t)));
    }
    if (!rtk_buffer_reserve(&r->engine->heap, &r->gpu->words, size, sizeof(uint64_t)) ||
        !rtk_buffer_reserve(&r->engine->heap, &kernel->sent, size, sizeof(uint64_t))) {
        return rtk_no_memory(r->engine, "its working data");
    }
    uint64_t *more = r->gpu->words.data;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t *word =
            i < RTK_DIRECT_WORDS ? &r->arguments.words[i] : &more[i - RTK_DIRECT_WORDS];
        if (!is_by_table(r, &needs[i])) {
            *word = resolve(r, &needs[i]);
            continue;
        }
        *word = rtk_address(kernel->more.data) + at * sizeof *more;
        for (uint32_t table = 0; table < tables; table++) {
            more[at++] = resolve_in_table(r, &needs[i], table);
        }
    }
    size_t bytes = size * sizeof *more;
    if (size > 0 && (size != kernel->sent_words || memcmp(more, kernel->sent.data, bytes) != 0)) {
        rtk_compute_upload(r->engine, kernel->more.data, more, bytes);
        memcpy(kernel->sent.data, more, bytes);
        kernel->sent_words = size;
    }
    r->arguments.launch.more = rtk_address(kernel->more.data);
    return RTK_OK;
}

static void enqueue(run *r, uint32_t items)
{
    uint32_t words = rtk_min_u32(rtk_max_u32(r->kernel->built.need_count, 1), RTK_DIRECT_WORDS);
    r->arguments.launch.number = r->gpu->risk_count;
    rtk_gpu_enqueue(r->gpu, r->kernel->built.kernel, items, &r->arguments,
                    sizeof(rtk_gpu_launch) + words * sizeof(uint64_t));
}

// A row keeps its scalars to itself until it ends, but writes its arrays in place.
static bool guard_arrays(run *r, const rtk_table *table, bool restores)
{
    const rtk_plan *plan = r->system->plan;
    for (const rtk_use *use = plan->uses; use < plan->uses + plan->use_count; use++) {
        uint32_t count =
            use->kind == RTK_USE_OWN ? table->schema->types[use->type].column_count : 0;
        for (uint32_t i = 0; i < count; i++) {
            rtk_column *column = rtk_table_column(table, use->type, i);
            if (!(use->touches[i] & RTK_TOUCH_WRITE) || column->length == 1) {
                continue;
            }
            if (restores) {
                rtk_compute_copy(r->engine, column->device, column->shadow,
                                 table->rows * column->row_size);
            } else if (rtk_column_shadow(table, column) == NULL) {
                return false;
            }
        }
    }
    return true;
}

// Runs the rows once without storing anything, and scans their counts of effects.
static rtk_status count_records(run *r, const rtk_table *table, uint32_t items, uint64_t *count)
{
    rtk_engine *engine = r->engine;
    rtk_gpu_launch *launch = &r->arguments.launch;
    RTK_TRY(rtk_array_reserve(engine, &r->gpu->starts, (size_t)table->rows + 1, sizeof(uint32_t)));
    if (!guard_arrays(r, table, false)) {
        return rtk_no_memory(engine, "its working data");
    }
    uint32_t *starts = r->gpu->starts.data, total = 0;
    rtk_compute_fill(engine, starts, 0, table->rows);
    launch->starts = rtk_address(starts);
    launch->counts = true;
    enqueue(r, items);
    launch->counts = false;
    guard_arrays(r, table, true);
    rtk_compute_scan(engine, starts, table->rows);
    RTK_TRY(rtk_compute_download(engine, &total, starts + table->rows, sizeof total));
    *count = total;
    return RTK_OK;
}

static rtk_status make_records(run *r, const rtk_table *table, uint32_t items)
{
    rtk_engine *engine = r->engine;
    rtk_gpu *gpu = r->gpu;
    rtk_gpu_launch *launch = &r->arguments.launch;
    uint64_t count = (uint64_t)table->rows * launch->bound, first = r->record_count;
    if (r->kernel->counts) {
        RTK_TRY(count_records(r, table, items, &count));
    }
    if (first + count >= RTK_I32_MAX) {
        return rtk_no_memory(engine, "its commands and events");
    }
    size_t record_size = launch->record_words * sizeof(uint64_t);
    RTK_TRY(rtk_array_reserve(engine, &gpu->tags, first + count, sizeof(uint64_t)));
    RTK_TRY(rtk_array_reserve(engine, &gpu->records, first + count, record_size));
    uint64_t *tags = (uint64_t *)gpu->tags.data + first;
    rtk_compute_fill(engine, tags, RTK_NONE, 2 * count);
    launch->tags = rtk_address(tags);
    launch->records = rtk_address(gpu->records.data) + first * record_size;
    r->record_count += (uint32_t)count;
    return RTK_OK;
}

static rtk_status launch_table(run *r, const rtk_table *table)
{
    rtk_engine *engine = r->engine;
    rtk_gpu *gpu = r->gpu;
    rtk_gpu_launch *launch = &r->arguments.launch;
    rtk_bind_own(engine, &r->bound, table);
    RTK_TRY(meet_needs(r));
    uint32_t items = r->items == 0 ? table->rows : rtk_min_u32(r->items, table->rows);
    launch->rows = table->rows;
    launch->turns = (table->rows - 1) / items + 1;
    launch->item_step = gpu->driver.prefers_runs ? launch->turns : 1;
    launch->turn_step = gpu->driver.prefers_runs ? 1 : items;
    launch->entities = rtk_address(r->bound.entities);
    launch->order = rtk_address(rtk_gpu_order(engine, table));
    memcpy(launch->shape, r->bound.shape, sizeof launch->shape);
    if (r->kernel->built.can_fail) {
        RTK_TRY(rtk_array_reserve(engine, &gpu->faults, table->rows, sizeof(rtk_gpu_fault)));
        launch->faults = rtk_address(gpu->faults.data);
        if (!rtk_buffer_reserve(&engine->heap, &gpu->risks, gpu->risk_count + 1,
                                sizeof(rtk_gpu_risk))) {
            return rtk_no_memory(engine, "its working data");
        }
    }
    if (r->kernel->effect_count > 0) {
        RTK_TRY(make_records(r, table, items));
    }
    enqueue(r, items);
    if (r->kernel->built.can_fail) {
        ((rtk_gpu_risk *)gpu->risks.data)[gpu->risk_count++] =
            (rtk_gpu_risk){engine->world.tick, r->system, table, launch->first_row};
    }
    launch->first_row += table->rows;
    engine->profiler.system_items += table->rows;
    return RTK_OK;
}

static rtk_status share_out_rows(run *r)
{
    const size_t total_words = r->system->total_words, scratch = r->kernel->built.scratch_size;
    if (total_words == 0 && scratch == 0) {
        return RTK_OK;
    }
    uint32_t rows = 1;
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_own_table(r->engine, &at)) != NULL;) {
        rows = rtk_max_u32(rows, table->rows);
    }
    uint32_t most = r->gpu->driver.prefers_runs ? MOST_ITEMS_IN_RUNS : MOST_ITEMS;
    uint32_t affordable = (uint32_t)(MOST_ITEM_BYTES / (total_words * sizeof(uint64_t) + scratch));
    r->items = rtk_max_u32(rtk_min_u32(rtk_min_u32(rows, most), affordable), 1);
    RTK_TRY(
        rtk_array_reserve(r->engine, &r->gpu->totals, r->items * total_words, sizeof(uint64_t)));
    RTK_TRY(rtk_array_reserve(r->engine, &r->gpu->scratch, r->items * scratch, 1));
    rtk_compute_fill(r->engine, r->gpu->totals.data, 0, 2 * r->items * total_words);
    r->arguments.launch.totals = rtk_address(r->gpu->totals.data);
    r->arguments.launch.scratch = rtk_address(r->gpu->scratch.data);
    return RTK_OK;
}

static void store_total(const run *r, uint32_t use, uint32_t number)
{
    const rtk_use *used = &r->system->plan->uses[use];
    const rtk_table *table = r->engine->world.stores[used->type].table;
    rtk_column *column = rtk_table_column(table, used->type, number);
    rtk_total_values v = {.offset = r->system->bindings[use].total_offsets[number],
                          .length = column->length,
                          .words = 1,
                          .stride = (uint32_t)r->system->total_words,
                          .items = r->items,
                          .scalar = column->scalar};
    while (!(used->touches[number] & RTK_TOUCH_TOTAL << v.mode)) {
        v.mode++;
    }
    if (v.mode == RTK_TOTAL_ADD && (column->scalar == RTK_F32 || column->scalar == RTK_F64)) {
        v.words = column->scalar == RTK_F32 ? RTK_TOTAL_WORDS_add_f32 : RTK_TOTAL_WORDS_add_f64;
    }
    const rtk_total_buffers b = {r->gpu->totals.data,
                                 rtk_column_place(table, column, &r->gpu->device, true),
                                 rtk_gpu_failed(r->gpu)};
    for (v.gap = 1; v.gap < v.items; v.gap *= RTK_TOTAL_FAN) {
        uint32_t groups = (v.items - 1) / v.gap / RTK_TOTAL_FAN + 1;
        rtk_gpu_merge_totals(r->engine, groups * v.length * v.words, &b, &v);
    }
    rtk_gpu_store_totals(r->engine, v.length, &b, &v);
}

static rtk_status launch_all(run *r)
{
    rtk_engine *engine = r->engine;
    const rtk_plan *plan = r->system->plan;
    RTK_TRY(share_out_rows(r));
    uint32_t at = 0;
    const rtk_table *table = rtk_next_own_table(engine, &at);
    bool bound = table == NULL || rtk_bind_shared(engine, &r->bound);
    for (uint32_t i = 0; i < plan->use_count && bound && table != NULL; i++) {
        bound = plan->uses[i].kind != RTK_USE_LOOKUP || rtk_gpu_locate_entities(engine);
    }
    if (!bound) {
        return rtk_no_memory(engine, "its working data");
    }
    r->arguments.launch.slots = rtk_address(r->gpu->slots.data);
    for (; table != NULL; table = rtk_next_own_table(engine, &at)) {
        RTK_TRY(launch_table(r, table));
    }
    for (uint32_t i = 0; i < plan->use_count; i++) {
        const rtk_use *use = &plan->uses[i];
        for (uint32_t column = 0;
             use->kind == RTK_USE_TOTAL && column < engine->schema.types[use->type].column_count;
             column++) {
            if (use->touches[column]) {
                store_total(r, i, column);
            }
        }
    }
    return RTK_OK;
}

rtk_status rtk_gpu_run(rtk_engine *engine)
{
    const rtk_system *system = engine->running;
    run r = {engine, rtk_gpu_of(engine), system, (rtk_gpu_kernel *)system->kernel, .items = 0};
    r.arguments.launch = (rtk_gpu_launch){.tick = engine->world.tick,
                                          .random_key = rtk_random_key(engine),
                                          .status = rtk_address(r.gpu->status.data),
                                          .slot_count = engine->world.slot_count,
                                          .bound = r.kernel->counts ? 0 : r.kernel->effect_count,
                                          .record_words = r.kernel->record_words,
                                          .total_words = (uint32_t)system->total_words};
    rtk_status status = launch_all(&r);
    if (status == RTK_OK && r.record_count > 0) {
        status = rtk_gpu_apply_effects(engine, r.record_count);
    }
    if (status == RTK_OK && r.gpu->device.failure == RTK_OK && !r.gpu->device.lost) {
        return engine->tape.probe != NULL ? rtk_gpu_settle(engine) : RTK_OK;
    }
    // A fault that came earlier is the one to report.
    rtk_status settled = rtk_gpu_settle(engine);
    return settled != RTK_OK ? settled
           : engine->failed  ? status
                             : rtk_fail_tick(engine, status, NULL, 0);
}
