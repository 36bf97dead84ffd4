// Chooses between the vector and the scalar executor.
#include "plan/interp.h"

#include "plan/scalar.h"
#include "plan/vector.h"

struct rtk_interp {
    rtk_vector_program vector; ///< in use if it has lanes
    rtk_scalar_program scalar;
    bool may_run_away; ///< the plan is parallel and has a LOOP
};

rtk_interp *rtk_interp_create(rtk_heap *heap, const rtk_plan *plan, rtk_isa isa)
{
    rtk_interp *interp = rtk_allocate_zeroed(heap, 1, sizeof *interp);
    if (interp == NULL) {
        return NULL;
    }
    bool parallel = plan->order == RTK_ORDER_PARALLEL;
    bool done = !parallel || rtk_vector_translate(heap, plan, isa, &interp->vector);
    if (done && interp->vector.lanes == 0) {
        rtk_vector_release(heap, &interp->vector);
        done = rtk_scalar_translate(heap, plan, &interp->scalar);
    }
    if (!done) {
        rtk_interp_destroy(heap, interp);
        return NULL;
    }
    for (uint32_t at = 0; parallel && at < plan->instruction_count; at++) {
        interp->may_run_away |= plan->instructions[at].opcode == RTK_CODE_LOOP;
    }
    return interp;
}

void rtk_interp_destroy(const rtk_heap *heap, rtk_interp *interp)
{
    if (interp != NULL) {
        rtk_vector_release(heap, &interp->vector);
        rtk_scalar_release(heap, &interp->scalar);
        rtk_release(heap, interp);
    }
}

size_t rtk_interp_scratch_size(const rtk_interp *interp)
{
    return interp->vector.lanes > 0 ? interp->vector.scratch_size : interp->scalar.scratch_size;
}

static void run(const rtk_interp *interp, const rtk_launch *launch, rtk_part *part, uint32_t begin,
                uint32_t end)
{
    if (begin == end) {
        return;
    }
    if (interp->vector.lanes > 0) {
        rtk_vector_run(&interp->vector, launch, part, begin, end);
    } else {
        rtk_scalar_run(&interp->scalar, launch, part, begin, end);
    }
}

void rtk_interp_run(const rtk_interp *interp, const rtk_launch *launch, rtk_part *part)
{
    uint32_t start = part->begin;
    if (part->rows != NULL && interp->may_run_away) {
        // Starting at the lowest row lets a loop that never ends fail once, not once a block.
        for (uint32_t i = part->begin; i < part->end; i++) {
            start = part->rows[i] < part->rows[start] ? i : start;
        }
    }
    run(interp, launch, part, start, part->end);
    run(interp, launch, part, part->begin, start);
}
