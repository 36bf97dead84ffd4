#include "core/dispatch.h"

#include "core/bindings.h"
#include "core/digest.h"
#include "core/effects.h"
#include "core/entities.h"
#include "core/failure.h"
#include "core/gpu.h"
#include "core/kernels.h"
#include "core/neighbours.h"
#include "core/totals.h"
#include "ops/ops.h"

static rtk_status run_out_of_memory(rtk_engine *engine)
{
    return rtk_fail_tick(engine, rtk_no_memory(engine, "its working data"), NULL, 0);
}

const rtk_table *rtk_next_own_table(const rtk_engine *engine, uint32_t *at)
{
    const rtk_system *system = engine->running;
    if (system->plan->domain == RTK_DOMAIN_SITES) {
        const rtk_use *use = system->plan->uses;
        while (use->kind != RTK_USE_OWN) {
            use++;
        }
        return (*at)++ == 0 ? engine->world.stores[use->type].table : NULL;
    }
    while (*at < engine->world.table_count) {
        const rtk_table *table = rtk_table_sorted(engine, (*at)++);
        if (rtk_system_matches(system, table)) {
            return table;
        }
    }
    return NULL;
}

// `table` is null for a plan that runs once.
static rtk_status launch_rows(rtk_engine *engine, rtk_launch *launch, const rtk_table *table,
                              const uint32_t *rows, uint32_t count)
{
    const rtk_system *system = engine->running;
    if (table != NULL) {
        rtk_bind_own(engine, launch, table);
    }
    engine->profiler.system_items += table != NULL ? count : 0;
    rtk_job job = {.launch = launch,
                   .count = count,
                   .rows = rows,
                   .totals = engine->scratch[RTK_SCRATCH_TOTALS].data,
                   .total_words = system->total_words,
                   .merge = rtk_totals_merge,
                   .user = engine};
    if (!system->device->operations->launch(system->device, system->kernel, &job)) {
        return run_out_of_memory(engine);
    }
    system->device->operations->wait(system->device);
    const rtk_table *entities = system->plan->domain == RTK_DOMAIN_ENTITIES ? table : NULL;
    if (!rtk_effects_collect(engine, &job, entities)) {
        return run_out_of_memory(engine);
    }
    if (job.fault.row == RTK_NONE) {
        return RTK_OK;
    }
    return rtk_fail_row(engine, &job.fault, table);
}

// Fisher and Yates's shuffle of all the rows, numbered through their tables in row order.
static rtk_status launch_shuffled(rtk_engine *engine, rtk_launch *launch)
{
    uint32_t count = 0;
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_own_table(engine, &at)) != NULL;) {
        count += table->rows;
    }
    uint32_t *order = rtk_scratch_reserve(engine, RTK_SCRATCH_ORDER, count, sizeof *order);
    if (order == NULL) {
        return run_out_of_memory(engine);
    }
    uint64_t key = rtk_mix_text(launch->random_key, "order");
    for (uint32_t i = 0; i < count; i++) {
        order[i] = rtk_integers_u32(rtk_random_bits(key, i, 0), 0, i + 1);
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = order[i];
        order[i] = order[other];
        order[other] = i;
    }

    for (uint32_t begin = 0, end = 0; begin < count; begin = end) {
        uint32_t first = 0;
        for (uint32_t at = 0;
             order[begin] - first >= (table = rtk_next_own_table(engine, &at))->rows;) {
            first += table->rows;
        }
        while (end < count && order[end] - first < table->rows) {
            order[end++] -= first;
        }
        RTK_TRY(launch_rows(engine, launch, table, order + begin, end - begin));
    }
    return RTK_OK;
}

uint64_t rtk_random_key(const rtk_engine *engine)
{
    return rtk_mix(rtk_mix(engine->world.seed, engine->running->name_hash), engine->world.tick);
}

static rtk_status launch_all(rtk_engine *engine)
{
    const rtk_system *system = engine->running;
    const rtk_plan *plan = system->plan;
    uint32_t at = 0;
    const rtk_table *table = NULL;
    if (plan->domain != RTK_DOMAIN_ONCE && (table = rtk_next_own_table(engine, &at)) == NULL) {
        return RTK_OK;
    }
    rtk_launch launch = {.tick = engine->world.tick, .random_key = rtk_random_key(engine)};
    if (!rtk_bind_shared(engine, &launch)) {
        return run_out_of_memory(engine);
    }
    if (plan->domain == RTK_DOMAIN_ONCE) {
        return launch_rows(engine, &launch, NULL, NULL, 1);
    }
    if (plan->order == RTK_ORDER_RANDOM) {
        return launch_shuffled(engine, &launch);
    }
    for (; table != NULL; table = rtk_next_own_table(engine, &at)) {
        const uint32_t *rows =
            plan->order == RTK_ORDER_PARALLEL ? rtk_neighbours_order(engine, table) : NULL;
        RTK_TRY(launch_rows(engine, &launch, table, rows, table->rows));
    }
    return RTK_OK;
}

static rtk_status run_plan(rtk_engine *engine)
{
    const rtk_system *system = engine->running;
    uint64_t *totals = NULL;
    if (system->total_words > 0) {
        totals =
            rtk_scratch_reserve(engine, RTK_SCRATCH_TOTALS, system->total_words, sizeof *totals);
        if (totals == NULL) {
            return run_out_of_memory(engine);
        }
        memset(totals, 0, system->total_words * sizeof *totals);
    }
    rtk_status status = launch_all(engine);
    if (status == RTK_OK && totals != NULL) {
        rtk_totals_store(engine, system, totals);
    }
    rtk_status applied = rtk_effects_apply(engine);
    return status != RTK_OK ? status : applied;
}

static rtk_status run_callback(rtk_engine *engine)
{
    const rtk_system *system = engine->running;
    const rtk_tape *tape = &engine->tape;
    if (system->version != 0) {
        engine->message[0] = '\0';
    } else if (tape->operations != NULL) {
        tape->operations->before_callback(engine);
    }
    rtk_status status = rtk_lacks_code(system) ? tape->stand_in(tape->player, engine)
                                               : system->callback(system->user, engine);
    rtk_floats_pin();
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        for (rtk_type type = 0; type < engine->schema.count; type++) {
            if (rtk_set_has(&system->writes, type) && rtk_set_has(&table->types, type)) {
                for (uint32_t i = 0; i < engine->schema.types[type].column_count; i++) {
                    rtk_column_normalise(table, rtk_table_column(table, type, i));
                }
            }
        }
    }
    if (system->version != 0) {
        return rtk_kernel_finish(engine, status);
    }
    if (tape->operations != NULL) {
        tape->operations->after_callback(engine);
    }
    if (status == RTK_OK) {
        return RTK_OK;
    }
    rtk_fail(engine, status, "its callback returned %s", rtk_status_name(status));
    return rtk_fail_tick(engine, status, NULL, 0);
}

rtk_status rtk_dispatch(rtk_engine *engine)
{
    if (engine->device->has_driver) {
        if (engine->running->device == engine->device) {
            return rtk_gpu_run(engine);
        }
        // What the host does cannot be taken back, so it must know that nothing has failed.
        if (rtk_gpu_of(engine)->risk_count > 0) {
            RTK_TRY(rtk_gpu_settle(engine));
        }
    }
    return engine->running->plan != NULL ? run_plan(engine) : run_callback(engine);
}
