// The vector interpreter: runs a verified plan over blocks of rows.
#ifndef RTK_PLAN_INTERP_H
#define RTK_PLAN_INTERP_H

#include "plan/plan.h"

typedef struct rtk_interp rtk_interp;

/// Translates `plan`, which must outlive the result, for an available instruction-set path (not
/// RTK_ISA_AUTO). Returns null when memory runs out.
rtk_interp *rtk_interp_create(rtk_heap *heap, const rtk_plan *plan, rtk_isa isa);
/// Accepts null.
void rtk_interp_destroy(const rtk_heap *heap, rtk_interp *interp);

/// The bytes that a part's scratch must have.
size_t rtk_interp_scratch_size(const rtk_interp *interp);

/// Allocates nothing. Threads may run different parts through one interpreter at once.
void rtk_interp_run(const rtk_interp *interp, const rtk_launch *launch, rtk_part *part);

#endif
