// Creating an engine, and taking it apart in order.
#include "core/engine.h"

#include <stdio.h>

#include "core/compute.h"
#include "core/entities.h"
#include "core/platform.h"
#include "core/program.h"
#include "core/types.h"

#define MAX_TICK_RATE 1000

rtk_engine_def rtk_engine_def_default(void)
{
    return (rtk_engine_def){.size = sizeof(rtk_engine_def),
                            .tick_rate_hz = 60,
                            .churn_budget = 256,
                            .deterministic = true};
}

rtk_observer rtk_observer_default(void)
{
    return (rtk_observer){.size = sizeof(rtk_observer)};
}

static rtk_status check_settings(rtk_engine *engine)
{
    const rtk_engine_def *def = &engine->def;
    if (def->tick_rate_hz < 1 || def->tick_rate_hz > MAX_TICK_RATE) {
        rtk_refuse(engine, "tick_rate_hz is %" PRIu32 "; use 1 to %d", def->tick_rate_hz,
                   MAX_TICK_RATE);
        return RTK_REFUSED(engine, "config", "tick_rate_invalid",
                           rtk_number("tick_rate_hz", def->tick_rate_hz));
    }
    if (def->entity_budget > RTK_MAX_ROWS) {
        return rtk_refuse(engine, "entity_budget is %" PRIu32 "; use less, or 0 for no cap",
                          def->entity_budget);
    }
    if (def->math != RTK_MATH_FPX16_16 && def->math != RTK_MATH_FP32_PINNED) {
        return rtk_refuse(engine, "math is %d; use an rtk_math", (int)def->math);
    }
    if (def->threads > RTK_MAX_THREADS) {
        return rtk_refuse(engine, "threads is %" PRIu32 "; use 1 to %d", def->threads,
                          RTK_MAX_THREADS);
    }
    if (!rtk_isa_available(def->isa)) {
        return rtk_refuse(engine, "this processor lacks instruction set %d; use RTK_ISA_AUTO",
                          (int)def->isa);
    }
    return RTK_OK;
}

static rtk_status assemble(rtk_engine *engine)
{
    RTK_TRY(check_settings(engine));
    rtk_engine_def *def = &engine->def;
    if (def->threads == 0) {
        uint32_t processors = rtk_processor_count();
        def->threads = processors < RTK_MAX_THREADS ? processors : RTK_MAX_THREADS;
    }
    def->isa = def->isa == RTK_ISA_AUTO ? rtk_isa_best() : def->isa;
    engine->schema.real = def->math == RTK_MATH_FPX16_16 ? RTK_FX : RTK_F32;
    engine->world.seed = def->seed;
    engine->presentation = (rtk_presentation){.type = RTK_POSITION_2D, .epoch = 1};

    engine->pool = rtk_pool_create(&engine->heap, def->threads);
    if (engine->pool != NULL) {
        engine->cpu = rtk_cpu_create(&engine->heap, engine->pool, def->threads, def->isa, true);
    }
    engine->device = engine->cpu;
    if (engine->cpu != NULL && def->separate_memory) {
        engine->device = rtk_cpu_create(&engine->heap, engine->pool, def->threads, def->isa, false);
    }
    engine->identity = rtk_memory_create(&engine->heap, 0);
    if (engine->device == NULL || engine->identity == NULL) {
        return rtk_no_memory(engine, "an engine");
    }
    RTK_TRY(rtk_entities_create(engine));
    RTK_TRY(rtk_profiler_create(engine));

    const rtk_field_def position = {"position", engine->schema.real, 2, 1, NULL};
    const rtk_type_def built_in = {.size = sizeof built_in,
                                   .name = "Position2D",
                                   .kind = RTK_COMPONENT,
                                   .fields = &position,
                                   .field_count = 1};
    return rtk_type_register(engine, &built_in, NULL);
}

static rtk_status explain(char *message, size_t size, rtk_status status, const char *text)
{
    if (message != NULL) {
        snprintf(message, size, "%s", text);
    }
    return status;
}

rtk_status rtk_engine_create(const rtk_engine_def *def, rtk_engine **out, char *message,
                             size_t message_size)
{
    if (out == NULL || !RTK_DEF_IS_KNOWN(def)) {
        return explain(message, message_size, RTK_ERR_INVALID_ARGUMENT,
                       "pass a def from rtk_engine_def_default(), and a place for the engine");
    }
    *out = NULL;
    if ((def->allocator.allocate == NULL) != (def->allocator.release == NULL)) {
        return explain(message, message_size, RTK_ERR_INVALID_ARGUMENT,
                       "the allocator has only one of its functions; give both or neither");
    }
    rtk_heap heap = rtk_heap_make(def->allocator);
    rtk_engine *engine = rtk_allocate_zeroed(&heap, 1, sizeof *engine);
    if (engine == NULL) {
        return explain(message, message_size, RTK_ERR_OUT_OF_MEMORY,
                       "no memory for an engine; free some");
    }
    engine->def = *def;
    engine->heap = heap;
    rtk_status status = assemble(engine);
    if (status != RTK_OK) {
        explain(message, message_size, status, engine->message);
        rtk_engine_destroy(engine);
        return status;
    }
    *out = engine;
    return RTK_OK;
}

rtk_status rtk_engine_shutdown(rtk_engine *engine)
{
    if (engine != NULL && engine->shut_down) {
        return RTK_OK;
    }
    if (engine != NULL) {
        rtk_transactions_end(engine);
    }
    RTK_TRY(rtk_admit(engine, RTK_RECOVERS, "shut down"));
    rtk_run_end(engine, RTK_OK);
    engine->phase = RTK_PHASE_NOTIFYING;
    for (uint32_t i = 0; i < engine->observer_count; i++) {
        const rtk_observer *observer = (rtk_observer *)engine->observers.data + i;
        if (observer->finish != NULL) {
            observer->finish(observer->user, engine);
        }
    }
    engine->phase = RTK_PHASE_IDLE;
    if (engine->tape.operations != NULL) {
        engine->tape.operations->shut_down(engine);
    }
    rtk_profiler_shut_down(engine);
    rtk_log_flush(engine);
    engine->shut_down = true;

    rtk_heap *heap = &engine->heap;
    rtk_buffer_release(heap, &engine->observers);
    rtk_buffer_release(heap, &engine->presentation.records);
    rtk_buffer_release(heap, &engine->marks);
    for (int i = 0; i < RTK_SCRATCH_COUNT; i++) {
        rtk_buffer_release(heap, &engine->scratch[i]);
    }
    rtk_modules_destroy(engine);
    rtk_systems_destroy(engine);
    rtk_entities_destroy(engine);
    rtk_types_destroy(engine, 0);
    rtk_arrays_release(engine);
    if (engine->device != NULL && engine->device != engine->cpu) {
        engine->device->operations->destroy(engine->device);
    }
    if (engine->cpu != NULL) {
        engine->cpu->operations->destroy(engine->cpu);
    }
    engine->device = engine->cpu = NULL;
    rtk_pool_destroy(heap, engine->pool);
    rtk_memory_release(engine->identity);
    return RTK_OK;
}

void rtk_engine_destroy(rtk_engine *engine)
{
    if (rtk_engine_shutdown(engine) == RTK_OK) {
        rtk_profiler_destroy(engine);
        rtk_heap heap = engine->heap;
        rtk_release(&heap, engine);
    }
}

void rtk_engine_get_info(const rtk_engine *engine, rtk_engine_info *info)
{
    if (engine == NULL || info == NULL) {
        return;
    }
    const rtk_device *device = engine->device;
    *info = (rtk_engine_info){.tick = engine->world.tick,
                              .seed = engine->world.seed,
                              .sealed = engine->sealed,
                              .stopped = engine->world.stopped,
                              .failed = engine->failed,
                              .shut_down = engine->shut_down,
                              .isa = engine->def.isa,
                              .threads = engine->def.threads,
                              .allocations = engine->heap.allocations,
                              .uploaded_bytes = device == NULL ? 0 : device->uploaded_bytes,
                              .downloaded_bytes = device == NULL ? 0 : device->downloaded_bytes};
}

bool rtk_engine_get_failure(const rtk_engine *engine, rtk_failure *failure)
{
    if (engine == NULL || failure == NULL || !engine->failed || engine->shut_down) {
        return false;
    }
    *failure = engine->failure;
    return true;
}

rtk_status rtk_engine_attach(rtk_engine *engine, const rtk_observer *observer)
{
    RTK_TRY(rtk_admit(engine, RTK_RECOVERS, "attach an observer"));
    RTK_TRY(rtk_check_def(engine, observer, sizeof *observer, "rtk_observer"));
    if (!rtk_buffer_reserve(&engine->heap, &engine->observers, engine->observer_count + 1,
                            sizeof *observer)) {
        return rtk_no_memory(engine, "an observer");
    }
    ((rtk_observer *)engine->observers.data)[engine->observer_count++] = *observer;
    return RTK_OK;
}

rtk_status rtk_engine_drop_caches(rtk_engine *engine)
{
    RTK_TRY(rtk_admit(engine, RTK_CHANGES, "drop the caches"));
    rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        rtk_table_drop_caches(table);
    }
    for (rtk_type type = 0; type < engine->schema.count; type++) {
        rtk_store_drop_caches(engine, &engine->world.stores[type]);
    }
    for (int i = 0; i < RTK_SCRATCH_COUNT; i++) {
        rtk_buffer_scramble(&engine->scratch[i]);
    }
    rtk_arrays_release(engine);
    rtk_modules_drop_caches(engine);
    engine->cpu->operations->scramble(engine->cpu);
    engine->device->operations->scramble(engine->device);
    return RTK_OK;
}
