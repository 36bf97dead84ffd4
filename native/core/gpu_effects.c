// Applying the records that a plan left on a device. They lie in row order, with holes. A scan
// gives each event its row and each command its turn, and a stable sort brings a site's deposits
// together.
#include "core/effects.h"
#include "core/events.h"
#include "core/gpu.h"
#include "core/gpu/routines.h"
#include "core/history.h"

// Beyond this many words a row, counting first is cheaper than leaving room for every effect.
#define MOST_WORDS_A_ROW 64
// An entry of the host's list is the record's number and tag, the entity, and then operands.
#define ENTRY_HEAD 3

typedef struct channel {
    const rtk_instruction *at; ///< the first that feeds it
    uint32_t count;
    uint32_t *ranks;
} channel;

typedef struct effects {
    rtk_engine *engine;
    rtk_gpu *gpu;
    const rtk_plan *plan;
    rtk_effect_buffers b;
    rtk_effect_values v;
    channel *channels;
    uint32_t channel_count;
    uint32_t entry_words; ///< 0 if nothing goes to the host
} effects;

void rtk_gpu_survey_effects(const rtk_plan *plan, rtk_gpu_kernel *kernel)
{
    uint32_t loop_end = 0;
    for (uint32_t i = 0; i < plan->instruction_count; i++) {
        const rtk_instruction *at = &plan->instructions[i];
        if (at->opcode == RTK_CODE_LOOP || at->opcode == RTK_CODE_EACH) {
            loop_end = rtk_max_u32(loop_end, at->link);
        } else if (at->opcode >= RTK_CODE_SPAWN) {
            kernel->effect_count++;
            kernel->counts |= i < loop_end;
            kernel->record_words = rtk_max_u32(kernel->record_words, 1 + at->operand_count);
        }
    }
    kernel->counts |= (uint64_t)kernel->effect_count * kernel->record_words > MOST_WORDS_A_ROW;
}

static bool is_event(const rtk_instruction *at)
{
    return at->opcode == RTK_CODE_EMIT_TO || at->opcode == RTK_CODE_EMIT_ALL;
}

static bool shares_channel(const rtk_instruction *a, const rtk_instruction *b)
{
    return is_event(a) == is_event(b) && a->immediates[0] == b->immediates[0] &&
           (is_event(a) || a->immediates[1] == b->immediates[1]);
}

static rtk_route route_of(effects *e, const rtk_instruction *at)
{
    rtk_route route = {RTK_HOST_CHANNEL, at->operand_count, at->opcode == RTK_CODE_EMIT_TO, 0};
    if (!is_event(at) && at->opcode != RTK_CODE_DEPOSIT) {
        uint32_t wanted = at->opcode == RTK_CODE_TRACE ? at->operand_count : 1;
        e->entry_words = rtk_max_u32(e->entry_words, ENTRY_HEAD + wanted);
        return route;
    }
    if (!is_event(at) && at->operands[1] != RTK_NONE) {
        const rtk_instruction *index = &e->plan->instructions[at->operands[1]];
        if (index->opcode != RTK_CODE_CONST || index->immediates[0] >= at->immediates[2]) {
            route.length = at->immediates[2];
            e->entry_words = rtk_max_u32(e->entry_words, ENTRY_HEAD + 2);
        }
    }
    route.channel = 1;
    while (route.channel < e->channel_count && !shares_channel(e->channels[route.channel].at, at)) {
        route.channel++;
    }
    if (route.channel == e->channel_count) {
        e->channels[e->channel_count++] = (channel){.at = at};
    }
    return route;
}

static rtk_status find_channels(effects *e, rtk_gpu_kernel *kernel)
{
    const rtk_plan *plan = e->plan;
    size_t channels_size = (kernel->effect_count + 1) * sizeof(channel);
    size_t routes_size = plan->instruction_count * sizeof(rtk_route);
    if (!rtk_buffer_reserve(&e->engine->heap, &e->gpu->words, channels_size + routes_size, 1)) {
        return rtk_no_memory(e->engine, "its commands and events");
    }
    e->channels = e->gpu->words.data;
    e->channels[e->channel_count++] = (channel){0};
    rtk_route *routes = (rtk_route *)(e->channels + kernel->effect_count + 1);
    for (uint32_t i = 0; i < plan->instruction_count; i++) {
        const rtk_instruction *at = &plan->instructions[i];
        routes[i] = at->opcode >= RTK_CODE_SPAWN ? route_of(e, at) : (rtk_route){0};
    }
    if (kernel->routes.data == NULL) {
        RTK_TRY(rtk_array_reserve(e->engine, &kernel->routes, routes_size, 1));
        rtk_compute_upload(e->engine, kernel->routes.data, routes, routes_size);
    }
    e->b.routes = kernel->routes.data;
    return RTK_OK;
}

static bool is_counted(const effects *e, uint32_t number)
{
    return number == RTK_HOST_CHANNEL ? e->entry_words > 0 : is_event(e->channels[number].at);
}

static void select_channel(effects *e, uint32_t number)
{
    e->v.channel = number;
    e->b.ranks = e->channels[number].ranks;
}

// The host sizes the tables, so it must wait for these counts.
static rtk_status count_channels(effects *e)
{
    const uint32_t records = e->v.record_count;
    size_t counted = 0;
    for (uint32_t i = 0; i < e->channel_count; i++) {
        counted += is_counted(e, i);
    }
    RTK_TRY(rtk_array_reserve(e->engine, &e->gpu->ranks, rtk_max_u64(counted, 1) * (records + 1),
                              sizeof(uint32_t)));
    uint32_t *ranks = e->gpu->ranks.data;
    for (uint32_t i = 0; i < e->channel_count; i++) {
        if (is_counted(e, i)) {
            e->channels[i].ranks = ranks;
            select_channel(e, i);
            rtk_gpu_mark_channel(e->engine, records, &e->b, &e->v);
            rtk_compute_scan(e->engine, ranks, records);
            rtk_gpu_fetch(e->gpu, &e->channels[i].count, ranks + records, sizeof *ranks);
            ranks += records + 1;
        }
    }
    return counted > 0 ? rtk_gpu_settle(e->engine) : RTK_OK;
}

static rtk_status list_commands(effects *e)
{
    size_t count = e->channels[RTK_HOST_CHANNEL].count, size = e->entry_words * sizeof(uint64_t);
    RTK_TRY(rtk_array_reserve(e->engine, &e->gpu->commands, count, size));
    if (!rtk_buffer_reserve(&e->engine->heap, &e->gpu->listed, count, size)) {
        return rtk_no_memory(e->engine, "its commands and events");
    }
    select_channel(e, RTK_HOST_CHANNEL);
    e->b.to = e->gpu->commands.data;
    e->v.length = e->entry_words;
    rtk_gpu_list_commands(e->engine, e->v.record_count, &e->b, &e->v);
    return rtk_compute_download(e->engine, e->gpu->listed.data, e->b.to, count * size);
}

// The engine has failed, so that nothing but a trace has any effect.
static void trace_until_fault(effects *e)
{
    uint32_t count = e->channels[RTK_HOST_CHANNEL].count;
    if (count == 0 || list_commands(e) != RTK_OK) {
        return;
    }
    const uint64_t *entry = e->gpu->listed.data;
    for (; count > 0 && entry[1] >> 32 <= e->gpu->failed_row; count--, entry += e->entry_words) {
        rtk_effect_apply(e->engine, entry + 1);
    }
}

// Fills the last `count` rows of a table of events, but for their stamps, which the host keeps.
static void deliver(effects *e, rtk_table *table, uint32_t count)
{
    e->v.limit = count;
    uint32_t operand = 0;
    for (uint32_t i = 0; i < table->column_count && count > 0; i += i == 0 ? 2 : 1) {
        rtk_column *column = &table->columns[i];
        e->b.to = (char *)column->device + (table->rows - count) * column->row_size;
        e->v.operand = i == 0 ? RTK_NONE : operand;
        e->v.size = (uint32_t)rtk_scalar_size(column->scalar);
        e->v.length = column->length;
        rtk_gpu_deliver(e->engine, e->v.record_count, &e->b, &e->v);
        operand += i == 0 ? 0 : column->length;
    }
}

static bool append_events(effects *e, rtk_table *table, uint32_t count, uint64_t stamp)
{
    if (!rtk_table_reserve(table, (uint64_t)table->rows + count)) {
        return false;
    }
    for (uint32_t i = 0; i < table->column_count && count > 0; i += i == 0 ? 2 : 1) {
        rtk_column_claim(table, &table->columns[i]);
    }
    uint32_t first = rtk_table_append(table, count);
    uint64_t *stamps = rtk_column_write(table, &table->columns[1], first, count);
    for (uint32_t i = 0; i < count; i++) {
        stamps[i] = stamp;
    }
    deliver(e, table, count);
    return true;
}

static rtk_status send_events(effects *e, uint32_t number)
{
    rtk_engine *engine = e->engine;
    const channel *sent = &e->channels[number];
    rtk_type type = e->plan->uses[sent->at->immediates[0]].type;
    rtk_store *store = &engine->world.stores[type];
    select_channel(e, number);
    uint32_t kept = rtk_history_admit_events(engine, type, sent->count);
    if (!append_events(e, store->table, sent->count, rtk_events_stamp(engine)) ||
        !append_events(e, store->history, kept, engine->world.tick)) {
        return rtk_no_memory(engine, "its events");
    }
    return RTK_OK;
}

static rtk_status deposit(effects *e, uint32_t number)
{
    rtk_engine *engine = e->engine;
    const rtk_instruction *at = e->channels[number].at;
    rtk_type type = e->plan->uses[at->immediates[0]].type;
    const rtk_table *grid = engine->world.stores[type].table;
    rtk_column *column = rtk_table_column(grid, type, at->immediates[1]);
    const uint32_t records = e->v.record_count;
    RTK_TRY(rtk_array_reserve(engine, &e->gpu->keys, records, sizeof(uint64_t)));
    e->b.ranks = e->gpu->ranks.data;
    e->b.keys = e->gpu->keys.data;
    e->b.to = rtk_column_place(grid, column, engine->device, true);
    e->b.failed = rtk_gpu_failed(e->gpu);
    e->v.channel = number;
    e->v.scalar = column->scalar;
    e->v.size = (uint32_t)rtk_scalar_size(column->scalar);
    e->v.length = column->length;
    rtk_gpu_key_deposits(engine, records, &e->b, &e->v);
    rtk_compute_sort(engine, e->b.keys, e->b.ranks, records, 64);
    (column->scalar == RTK_F64 ? rtk_gpu_deposit_f64 : rtk_gpu_deposit)(engine, records, &e->b,
                                                                        &e->v);
    return RTK_OK;
}

rtk_status rtk_gpu_apply_effects(rtk_engine *engine, uint32_t record_count)
{
    rtk_gpu *gpu = rtk_gpu_of(engine);
    rtk_gpu_kernel *kernel = (rtk_gpu_kernel *)engine->running->kernel;
    effects e = {.engine = engine,
                 .gpu = gpu,
                 .plan = engine->running->plan,
                 .b = {.tags = gpu->tags.data, .records = gpu->records.data},
                 .v = {.record_count = record_count, .record_words = kernel->record_words}};
    RTK_TRY(find_channels(&e, kernel));
    rtk_status status = count_channels(&e);
    if (status == RTK_ERR_SYSTEM_FAILED) {
        trace_until_fault(&e);
    }
    RTK_TRY(status);

    rtk_mark mark = rtk_profiler_begin(engine, RTK_ROW_COMMANDS);
    uint64_t applied = e.channels[RTK_HOST_CHANNEL].count;
    if (applied > 0 && (status = list_commands(&e)) == RTK_OK) {
        status = rtk_gpu_restructure(engine, gpu->listed.data, (uint32_t)applied, e.entry_words);
    }
    for (uint32_t i = 1; i < e.channel_count && status == RTK_OK; i++) {
        status = e.channels[i].count > 0 ? send_events(&e, i) : RTK_OK;
        applied += e.channels[i].count;
    }
    // These come last, since they reuse the memory of the ranks.
    for (uint32_t i = 1; i < e.channel_count && status == RTK_OK; i++) {
        status = is_counted(&e, i) ? RTK_OK : deposit(&e, i);
    }
    rtk_profiler_end(engine, mark, applied);
    return status;
}
