#include "core/totals.h"

#include <string.h>

#include "ops/total.h"

#define MAX_WORDS (1u << 27)

typedef struct accumulator {
    uint32_t words;
    void (*merge)(rtk_u64 *words, const rtk_u64 *other);
    rtk_u64 (*result)(const rtk_u64 *words);
} accumulator;

#define FOR_EACH_NUMBER(X)                                                                         \
    X(I32, i32) X(U32, u32) X(I64, i64) X(U64, u64) X(FX, fx) X(F32, f32) X(F64, f64)

#define RESULT(mode, t)                                                                            \
    static rtk_u64 result_##mode##_##t(const rtk_u64 *words)                                       \
    {                                                                                              \
        return rtk_pack_##t(rtk_total_result_##mode##_##t(words));                                 \
    }
#define RESULTS(T, t) RESULT(add, t) RESULT(min, t) RESULT(max, t)
FOR_EACH_NUMBER(RESULTS)

#define ENTRY(mode, t)                                                                             \
    {RTK_TOTAL_WORDS_##mode##_##t, rtk_total_merge_##mode##_##t, result_##mode##_##t}
#define ENTRIES(T, t) [RTK_##T] = {ENTRY(add, t), ENTRY(min, t), ENTRY(max, t)},
static const accumulator accumulators[][3] = {FOR_EACH_NUMBER(ENTRIES)};

// One column that a system totals into. `use` and `column` start at 0 and RTK_NONE.
typedef struct total {
    uint32_t use, column;
    rtk_type type;
    uint32_t length;
    const accumulator *kind;
} total;

static bool next_total(const rtk_engine *engine, const rtk_plan *plan, total *at)
{
    for (; at->use < plan->use_count; at->use++, at->column = RTK_NONE) {
        const rtk_use *use = &plan->uses[at->use];
        const rtk_type_info *info = &engine->schema.types[use->type];
        while (use->kind == RTK_USE_TOTAL && ++at->column < info->column_count) {
            for (int mode = RTK_TOTAL_ADD; mode <= RTK_TOTAL_MAX; mode++) {
                if (use->touches[at->column] & RTK_TOUCH_TOTAL << mode) {
                    at->type = use->type;
                    at->length = info->columns[at->column].length;
                    at->kind = &accumulators[info->columns[at->column].scalar][mode];
                    return true;
                }
            }
        }
    }
    return false;
}

rtk_status rtk_totals_lay_out(rtk_engine *engine, rtk_system *system)
{
    const rtk_plan *plan = system->plan;
    size_t starts[RTK_MAX_TYPES], count = 0;
    for (uint32_t i = 0; i < plan->use_count; i++) {
        if (plan->uses[i].kind == RTK_USE_TOTAL) {
            starts[plan->uses[i].type] = count;
            count += engine->schema.types[plan->uses[i].type].column_count;
        }
    }
    system->total_offsets = rtk_allocate_zeroed(&engine->heap, count, sizeof(uint32_t));
    if (system->total_offsets == NULL) {
        return rtk_no_memory(engine, "a system");
    }
    for (total at = {.column = RTK_NONE}; next_total(engine, plan, &at);) {
        uint32_t *offsets = system->total_offsets + starts[at.type];
        system->bindings[at.use].total_offsets = offsets;
        offsets[at.column] = (uint32_t)system->total_words;
        system->total_words += (size_t)at.length * at.kind->words;
        if (system->total_words > MAX_WORDS) {
            return rtk_refuse(engine,
                              "the totals of system '%s' need over 1 GiB a thread; total "
                              "into shorter arrays, or deposit into a grid",
                              system->name);
        }
    }
    return RTK_OK;
}

void rtk_totals_merge(const rtk_job *job, const uint64_t *partial)
{
    const rtk_engine *engine = job->user;
    size_t offset = 0;
    for (total at = {.column = RTK_NONE}; next_total(engine, engine->running->plan, &at);) {
        for (uint32_t i = 0; i < at.length; i++, offset += at.kind->words) {
            at.kind->merge(job->totals + offset, partial + offset);
        }
    }
}

void rtk_totals_store(rtk_engine *engine, const rtk_system *system, const uint64_t *totals)
{
    for (total at = {.column = RTK_NONE}; next_total(engine, system->plan, &at);) {
        const rtk_table *table = engine->world.stores[at.type].table;
        rtk_column *column = rtk_table_column(table, at.type, at.column);
        char *elements = rtk_column_write(table, column, 0, 1);
        size_t size = rtk_scalar_size(column->scalar);
        for (uint32_t i = 0; i < at.length; i++, totals += at.kind->words) {
            rtk_u64 bits = at.kind->result(totals);
            memcpy(elements + i * size, &bits, size);
        }
    }
}
