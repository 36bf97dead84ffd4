#include "plan/runtime.h"

#include "ops/total.h"

#define NUMBERS(X) X(i32, I32) X(u32, U32) X(i64, I64) X(u64, U64) X(fx, FX) X(f32, F32) X(f64, F64)

#define DEFINE_MODE(mode, t)                                                                       \
    static void total_##mode##_##t(uint64_t *words, const uint64_t *values, uint32_t count)        \
    {                                                                                              \
        for (uint32_t i = 0; i < count; i++) {                                                     \
            rtk_total_##mode##_##t(words, rtk_unpack_##t(values[i]));                              \
        }                                                                                          \
    }
#define DEFINE_MODES(t, T) DEFINE_MODE(add, t) DEFINE_MODE(min, t) DEFINE_MODE(max, t)
NUMBERS(DEFINE_MODES)

#define LIST_MODES(t, T)                                                                           \
    [RTK_##T] = {{total_add_##t, RTK_TOTAL_WORDS_add_##t},                                         \
                 {total_min_##t, RTK_TOTAL_WORDS_min_##t},                                         \
                 {total_max_##t, RTK_TOTAL_WORDS_max_##t}},
static const rtk_accumulator accumulators[][RTK_TOTAL_MAX + 1] = {NUMBERS(LIST_MODES)};

const rtk_accumulator *rtk_accumulator_for(const rtk_plan *plan, const rtk_instruction *total)
{
    return &accumulators[plan->instructions[total->operands[1]].type][total->immediates[3]];
}

uint64_t rtk_launch_value(const rtk_plan *plan, const rtk_instruction *instruction,
                          const rtk_launch *launch)
{
    if (instruction->opcode == RTK_CODE_CONTEXT) {
        return instruction->immediates[0] == RTK_CONTEXT_TICK ? launch->tick : launch->random_key;
    }
    uint32_t use = instruction->immediates[0], axis = instruction->immediates[1];
    switch (plan->uses[use].kind) {
    case RTK_USE_OWN:
        return (uint32_t)launch->shape[axis];
    case RTK_USE_GRID:
        return (uint32_t)launch->bindings[use].shape[axis];
    default:
        return launch->bindings[use].wrap[axis];
    }
}
