#include "core/effects.h"

#include <string.h>

#include "core/entities.h"
#include "core/events.h"
#include "core/failure.h"
#include "core/sort.h"
#include "ops/ops.h"

#define MAX_TRACED 32
#define LOOK_AHEAD 24

// A collected effect is these words, then its operands.
enum {
    HEADER,
    ENTITY,
    OPERANDS
};

bool rtk_effects_collect(rtk_engine *engine, const rtk_job *job, const rtk_table *table)
{
    size_t queued = 0, count = 0;
    const rtk_plan *plan = engine->running->plan;
    for (uint32_t i = 0; i < job->part_count; i++) {
        const rtk_part *part = job->parts[i];
        for (size_t at = 0; at < part->queue_size; count++) {
            at += 1 + plan->instructions[(uint32_t)part->queue[at]].operand_count;
        }
        queued += part->queue_size;
    }
    if (count == 0) {
        return true;
    }
    size_t size = engine->effect_words + queued + count;
    uint64_t *words = rtk_scratch_reserve(engine, RTK_SCRATCH_EFFECTS, size, sizeof *words);
    uint32_t *starts = rtk_scratch_reserve(engine, RTK_SCRATCH_EFFECT_STARTS,
                                           engine->effect_count + count, sizeof *starts);
    uint64_t *rows =
        rtk_scratch_reserve(engine, RTK_SCRATCH_SORT, count, 2 * sizeof *rows + sizeof *starts);
    if (words == NULL || starts == NULL || rows == NULL || size > UINT32_MAX) {
        return false;
    }

    const rtk_entity *entities = table == NULL ? NULL : rtk_table_keys(table, 0);
    bool parallel = plan->order == RTK_ORDER_PARALLEL;
    starts += engine->effect_count;
    size_t kept = 0;
    for (uint32_t i = 0; i < job->part_count; i++) {
        const rtk_part *part = job->parts[i];
        for (size_t at = 0; at < part->queue_size;) {
            uint64_t header = part->queue[at++];
            uint32_t operand_count = plan->instructions[(uint32_t)header].operand_count;
            if (!parallel || header >> 32 <= job->fault.row) {
                uint64_t *effect = words + engine->effect_words;
                effect[HEADER] = header;
                effect[ENTITY] = entities == NULL ? 0 : entities[header >> 32];
                memcpy(effect + OPERANDS, part->queue + at, operand_count * sizeof *words);
                rows[kept] = header >> 32;
                starts[kept++] = (uint32_t)engine->effect_words;
                engine->effect_words += OPERANDS + operand_count;
            }
            at += operand_count;
        }
    }
    if (parallel) {
        rtk_sort(rows, starts, kept, rows + count, (uint32_t *)(rows + 2 * count));
    }
    engine->effect_count += kept;
    return true;
}

static rtk_type type_used(const rtk_engine *engine, const rtk_instruction *at, uint32_t immediate)
{
    return engine->running->plan->uses[at->immediates[immediate]].type;
}

static rtk_status spawn(rtk_engine *engine, const rtk_instruction *at, const uint64_t *operands)
{
    rtk_type_set types = {0};
    for (uint32_t i = 0; i < at->immediate_count; i++) {
        rtk_set_put(&types, type_used(engine, at, i), true);
    }
    rtk_table *table;
    RTK_TRY(rtk_entities_spawn(engine, &types, 1, &table));
    for (uint32_t i = 0; i < at->immediate_count; i++) {
        operands = rtk_table_put_packed(table, type_used(engine, at, i), table->rows - 1, operands);
    }
    return RTK_OK;
}

// Two rows may each decide to despawn one entity, so a dead one is no error.
static rtk_status restructure(rtk_engine *engine, const rtk_instruction *at,
                              const uint64_t *operands)
{
    uint32_t row;
    rtk_table *table = rtk_locate(engine, operands[0], &row);
    if (table == NULL) {
        return RTK_OK;
    }
    if (at->opcode == RTK_CODE_DESPAWN) {
        if (!rtk_entities_reserve_despawns(engine, 1)) {
            return rtk_no_memory(engine, "the list of free ids");
        }
        rtk_entity_despawn(engine, table, row);
        return RTK_OK;
    }
    bool adds = at->opcode == RTK_CODE_ADD;
    rtk_type type = type_used(engine, at, 0);
    bool moves = rtk_set_has(&table->types, type) != adds;
    if (moves) {
        rtk_type_set types = table->types;
        rtk_set_put(&types, type, adds);
        rtk_table *to = rtk_table_for(engine, &types);
        if (to == NULL || !rtk_table_reserve(to, (uint64_t)to->rows + 1)) {
            return rtk_no_memory(engine, "the entity's new table");
        }
        row = rtk_entity_move(engine, table, row, to);
        table = to;
    }
    if (adds) {
        rtk_table_put_packed(table, type, row, operands + 1);
    }
    rtk_count_churn(engine, adds || moves);
    return RTK_OK;
}

static uint64_t add_packed(rtk_scalar scalar, uint64_t a, uint64_t b)
{
    switch (scalar) {
    case RTK_FX:
        return rtk_pack_fx(rtk_add_fx(rtk_unpack_fx(a), rtk_unpack_fx(b)));
    case RTK_F32:
        return rtk_pack_f32(rtk_add_f32(rtk_unpack_f32(a), rtk_unpack_f32(b)));
    case RTK_F64:
        return rtk_pack_f64(rtk_add_f64(rtk_unpack_f64(a), rtk_unpack_f64(b)));
    default:
        return rtk_add_u64(a, b);
    }
}

// Returns false if the index is out of range.
static bool deposit(rtk_engine *engine, const rtk_instruction *at, const uint64_t *operands)
{
    rtk_type type = type_used(engine, at, 0);
    const rtk_table *table = engine->world.stores[type].table;
    rtk_column *column = rtk_table_column(table, type, at->immediates[1]);
    uint32_t index = at->operands[1] == RTK_NONE ? 0 : (uint32_t)operands[1];
    if (index >= column->length) {
        return false;
    }
    void *site = rtk_column_write(table, column, (uint32_t)operands[0], 1);
    if (rtk_scalar_size(column->scalar) == sizeof(uint64_t)) {
        uint64_t before, *element = (uint64_t *)site + index;
        memcpy(&before, element, sizeof before);
        uint64_t after = add_packed(column->scalar, before, operands[2]);
        memcpy(element, &after, sizeof after);
    } else {
        uint32_t before, *element = (uint32_t *)site + index;
        memcpy(&before, element, sizeof before);
        uint32_t after = (uint32_t)add_packed(column->scalar, before, operands[2]);
        memcpy(element, &after, sizeof after);
    }
    return true;
}

static void trace(rtk_engine *engine, const rtk_instruction *at, const uint64_t *effect)
{
    const rtk_plan *plan = engine->running->plan;
    enum {
        FIXED = 5
    };
    rtk_log_field fields[FIXED + MAX_TRACED] = {
        rtk_number("tick", engine->world.tick), rtk_text("system", engine->running->name),
        rtk_number("entity", effect[ENTITY]), rtk_text("file", at->file),
        rtk_number("line", at->line)};
    for (uint32_t i = 0; i < at->operand_count; i++) {
        fields[FIXED + i] =
            (rtk_log_field){.name = plan->strings[at->immediates[1 + i]],
                            .scalar = (rtk_scalar)plan->instructions[at->operands[i]].type,
                            .bits = effect[OPERANDS + i]};
    }
    rtk_log(engine, RTK_LEVEL_INFO, "script", "trace", plan->strings[at->immediates[0]], fields,
            FIXED + at->operand_count);
}

static rtk_status apply(rtk_engine *engine, const rtk_instruction *at, const uint64_t *effect)
{
    const uint64_t *operands = effect + OPERANDS;
    rtk_status status = RTK_OK;
    switch (at->opcode) {
    case RTK_CODE_SPAWN:
        status = spawn(engine, at, operands);
        break;
    case RTK_CODE_STOP:
        engine->world.stopped = true;
        break;
    case RTK_CODE_EMIT_TO:
    case RTK_CODE_EMIT_ALL: {
        bool addressed = at->opcode == RTK_CODE_EMIT_TO;
        if ((!addressed || operands[0] != 0) &&
            !rtk_events_send(engine, type_used(engine, at, 0), addressed ? operands[0] : 0,
                             operands + addressed)) {
            status = rtk_no_memory(engine, "its events");
        }
        break;
    }
    case RTK_CODE_DEPOSIT:
        if (!deposit(engine, at, operands)) {
            rtk_fault fault = {RTK_FAULT_INDEX, 0, (uint32_t)effect[HEADER], operands[1]};
            return rtk_fail_with_fault(engine, &fault, effect[ENTITY]);
        }
        break;
    default:
        status = restructure(engine, at, operands);
    }
    return status == RTK_OK ? RTK_OK : rtk_fail_tick(engine, status, at, effect[ENTITY]);
}

rtk_status rtk_effect_apply(rtk_engine *engine, const uint64_t *effect)
{
    const rtk_instruction *at = &engine->running->plan->instructions[(uint32_t)effect[HEADER]];
    if (at->opcode == RTK_CODE_TRACE) {
        trace(engine, at, effect);
        return RTK_OK;
    }
    return engine->failed ? RTK_OK : apply(engine, at, effect);
}

// Deposits land all over a grid, so on a large one each would wait for memory unless fetched ahead.
static const void *site_of(const rtk_engine *engine, const uint64_t *effect)
{
    const rtk_instruction *at = &engine->running->plan->instructions[(uint32_t)effect[HEADER]];
    if (at->opcode != RTK_CODE_DEPOSIT) {
        return effect;
    }
    rtk_type type = type_used(engine, at, 0);
    const rtk_column *column =
        rtk_table_column(engine->world.stores[type].table, type, at->immediates[1]);
    return column->host + (uint32_t)effect[OPERANDS] * column->row_size;
}

rtk_status rtk_effects_apply(rtk_engine *engine)
{
    const uint64_t *words = engine->scratch[RTK_SCRATCH_EFFECTS].data;
    const uint32_t *starts = engine->scratch[RTK_SCRATCH_EFFECT_STARTS].data;
    if (engine->effect_count == 0) {
        return RTK_OK;
    }
    rtk_status status = RTK_OK;
    rtk_mark mark = rtk_profiler_begin(engine, RTK_ROW_COMMANDS);
    for (size_t i = 0; i < engine->effect_count && status == RTK_OK; i++) {
        if (i + LOOK_AHEAD < engine->effect_count) {
            __builtin_prefetch(site_of(engine, words + starts[i + LOOK_AHEAD]), 1);
        }
        status = rtk_effect_apply(engine, words + starts[i]);
    }
    rtk_profiler_end(engine, mark, engine->effect_count);
    engine->effect_count = engine->effect_words = 0;
    return status;
}
