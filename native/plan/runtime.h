// Work that is the same whether a plan runs by blocks or by rows.
#ifndef RTK_PLAN_RUNTIME_H
#define RTK_PLAN_RUNTIME_H

#include "ops/ops.h"
#include "plan/plan.h"

typedef struct rtk_accumulator {
    void (*add)(uint64_t *words, const uint64_t *packed_values, uint32_t count);
    uint32_t words; ///< per element
} rtk_accumulator;

/// The accumulator of a TOTAL instruction.
const rtk_accumulator *rtk_accumulator_for(const rtk_plan *plan, const rtk_instruction *total);

/// The packed result of an EXTENT, or of a CONTEXT that is the same for all rows.
uint64_t rtk_launch_value(const rtk_plan *plan, const rtk_instruction *instruction,
                          const rtk_launch *launch);

/// The packed result of any other CONTEXT.
static inline uint64_t rtk_row_value(const rtk_launch *launch, rtk_context which, uint32_t row)
{
    switch (which) {
    case RTK_CONTEXT_ENTITY:
        return launch->entities != NULL ? launch->entities[row] : 0;
    case RTK_CONTEXT_RANDOM_ID:
        return launch->entities != NULL ? (uint32_t)launch->entities[row] : row;
    case RTK_CONTEXT_SITE_X:
        return row % (uint32_t)launch->shape[0];
    case RTK_CONTEXT_SITE_Y:
        return row / (uint32_t)launch->shape[0] % (uint32_t)launch->shape[1];
    default:
        return row / (uint32_t)launch->shape[0] / (uint32_t)launch->shape[1];
    }
}

/// The zero-extended `bits` of a scalar, with any NaN made the canonical one.
static inline uint64_t rtk_canonical_bits(uint32_t type, uint64_t bits)
{
    return type == RTK_F32   ? rtk_pack_f32(rtk_unpack_f32(bits))
           : type == RTK_F64 ? rtk_pack_f64(rtk_unpack_f64(bits))
                             : bits;
}

#endif
