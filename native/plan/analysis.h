// What both executors want to know about a verified plan before they translate it.
#ifndef RTK_PLAN_ANALYSIS_H
#define RTK_PLAN_ANALYSIS_H

#include "plan/plan.h"

typedef struct rtk_fact {
    uint32_t scope;      ///< the innermost opener or ELSE around the instruction, or RTK_NONE
    uint32_t stretch;    ///< shared by instructions with no control flow and no SET between them
    uint32_t uses;       ///< how often needed instructions have it as an operand
    uint32_t first_user; ///< the lowest of those
    uint32_t origin;     ///< itself, or if it converts without changing a bit, whose bits it has
    bool needed;         ///< it is used, or does more than give a result
    bool uniform;        ///< one value for a whole launch, got without risk of a fault
    bool checks_index;
} rtk_fact;

/// One fact per instruction, for the caller to release. Null when memory runs out.
rtk_fact *rtk_analyse(rtk_heap *heap, const rtk_plan *plan);

/// Whether `source` is an OP or SELECT that could as well run at `user`, which alone needs it.
bool rtk_can_defer(const rtk_plan *plan, const rtk_fact *facts, uint32_t source, uint32_t user);

/// The same, if `user` is only the first to need it.
bool rtk_can_delay(const rtk_plan *plan, const rtk_fact *facts, uint32_t source, uint32_t user);

/// The number of elements that a GET, PUT, READ, WRITE or TOTAL chooses from.
uint32_t rtk_indexed_length(const rtk_plan *plan, const rtk_instruction *instruction);

/// The bits of a CONST, or of one element of a TABLE.
static inline uint64_t rtk_constant_bits(const rtk_instruction *instruction, size_t element)
{
    const uint32_t *halves = instruction->immediates + 2 * element;
    return (uint64_t)halves[1] << 32 | halves[0];
}

/// Whether an executor holds a scalar in 64 bits. It holds the others, bool too, in 32.
static inline bool rtk_is_wide(uint32_t type)
{
    return rtk_scalar_size((rtk_scalar)type) == 8;
}

/// Writes a TABLE's elements to `elements`, in the width that executors hold them.
void rtk_table_unpack(const rtk_instruction *table, void *elements);

#endif
