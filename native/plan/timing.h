// Decides where each value of a parallel plan is computed, and how long it must be kept.
#ifndef RTK_PLAN_TIMING_H
#define RTK_PLAN_TIMING_H

#include "plan/fusion.h"

typedef struct rtk_timing {
    uint32_t position; ///< the instruction that computes it: itself, unless it is deferred
    uint32_t last_use; ///< its register is free after this instruction
    uint32_t depth;    ///< how many scopes are around it
    rtk_fusion fusion;
    bool absorbed;   ///< by another's fusion
    bool all_active; ///< no lane of the block can be inactive here
    bool windowed;   ///< a READ or WRITE of an own column whose rows lie side by side
    bool in_place;   ///< such a READ, which needs no copy because no WRITE spoils it in time
    bool unmasked;   ///< a SET or WRITE that may as well change the inactive lanes
} rtk_timing;

/// One timing per instruction, for the caller to release. Null when memory runs out.
rtk_timing *rtk_time_plan(rtk_heap *heap, const rtk_plan *plan, const rtk_fact *facts);

static inline bool rtk_is_deferred(const rtk_timing *timings, uint32_t at)
{
    return timings[at].position != at;
}

#endif
