#include "core/failure.h"

#include <stdio.h>

rtk_status rtk_fail_tick(rtk_engine *engine, rtk_status status, const rtk_instruction *at,
                         rtk_entity entity)
{
    const rtk_system *system = engine->running;
    engine->failed = true;
    engine->failure = (rtk_failure){.tick = engine->world.tick,
                                    .system = system->name,
                                    .entity = entity,
                                    .file = at == NULL ? "" : at->file,
                                    .line = at == NULL ? 0 : at->line};
    char place[RTK_MESSAGE_SIZE / 4] = "", whom[48] = "";
    if (engine->failure.file[0] != '\0') {
        snprintf(place, sizeof place, "%.230s:%" PRIu32 ": ", at->file, at->line);
    }
    if (entity != 0) {
        snprintf(whom, sizeof whom, " for entity %" PRIu64, entity);
    }
    return rtk_fail(engine, status, "%ssystem '%s' failed at tick %" PRIu64 "%s: %s", place,
                    system->name, engine->world.tick, whom, engine->message);
}

static uint32_t array_length(const rtk_plan *plan, const rtk_instruction *at)
{
    if (at->opcode != RTK_CODE_GET && at->opcode != RTK_CODE_PUT) {
        return at->immediates[2];
    }
    const rtk_instruction *array = &plan->instructions[at->operands[0]];
    return array->opcode == RTK_CODE_ARRAY ? array->immediates[0] : array->immediate_count / 2;
}

static const rtk_type_info *type_used(const rtk_engine *engine, const rtk_instruction *at)
{
    return &engine->schema.types[engine->running->plan->uses[at->immediates[0]].type];
}

static rtk_status word_fault(rtk_engine *engine, const rtk_fault *fault, const rtk_instruction *at)
{
    const rtk_plan *plan = engine->running->plan;
    const rtk_status failed = RTK_ERR_SYSTEM_FAILED;
    switch (fault->kind) {
    case RTK_FAULT_CHECK:
        return rtk_fail(engine, failed, "%s", plan->strings[at->immediates[0]]);
    case RTK_FAULT_INDEX:
        return rtk_fail(engine, failed,
                        "index %" PRId32 " is out of range; keep it from 0 to %" PRIu32,
                        (int32_t)fault->value, array_length(plan, at) - 1);
    case RTK_FAULT_MISSING:
        return rtk_fail(engine, failed,
                        "it looked up entity %" PRIu64 ", which is not alive or has no %s; test "
                        "`entity in lookup` first",
                        fault->value, type_used(engine, at)->name);
    case RTK_FAULT_SITE:
        return rtk_fail(engine, failed,
                        "%c = %" PRId32 " is outside the grid %s; keep it from 0 to %" PRIu32
                        ", or give the grid edges that wrap or clamp",
                        "xyz"[fault->value >> 32], (int32_t)fault -> value,
                        type_used(engine, at) -> name,
                        type_used(engine, at) -> shape[fault->value >> 32] - 1);
    case RTK_FAULT_ITERATIONS:
        return rtk_fail(engine, failed,
                        "its loops reached the limit of %u iterations; make sure that they end, or "
                        "spread the work over ticks",
                        RTK_ITERATION_LIMIT);
    default:
        return rtk_no_memory(engine, "its commands and events");
    }
}

rtk_status rtk_fail_with_fault(rtk_engine *engine, const rtk_fault *fault, rtk_entity entity)
{
    const rtk_instruction *at = &engine->running->plan->instructions[fault->instruction];
    return rtk_fail_tick(engine, word_fault(engine, fault, at), at, entity);
}

rtk_status rtk_fail_row(rtk_engine *engine, const rtk_fault *fault, const rtk_table *table)
{
    const rtk_plan *plan = engine->running->plan;
    bool is_entity = plan->domain == RTK_DOMAIN_ENTITIES;
    rtk_status status =
        rtk_fail_with_fault(engine, fault, is_entity ? rtk_table_keys(table, 0)[fault->row] : 0);
    for (uint32_t i = 0; plan->domain == RTK_DOMAIN_SITES && i < plan->use_count; i++) {
        if (plan->uses[i].kind == RTK_USE_OWN) {
            const uint32_t *shape = engine->schema.types[plan->uses[i].type].shape;
            uint32_t site = fault->row;
            rtk_fail(engine, status, "%s (at site %" PRIu32 ", %" PRIu32 ", %" PRIu32 ")",
                     engine->message, site % shape[0], site / shape[0] % shape[1],
                     site / shape[0] / shape[1]);
        }
    }
    return status;
}
