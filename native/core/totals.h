// A system's totals: where their accumulators lie, and storing them when it ends.
#ifndef RTK_CORE_TOTALS_H
#define RTK_CORE_TOTALS_H

#include "core/engine.h"

/// Sets the system's `total_words` and its bindings' `total_offsets`.
rtk_status rtk_totals_lay_out(rtk_engine *engine, rtk_system *system);
/// An rtk_job's `merge`, for a job whose `user` is the engine.
void rtk_totals_merge(const rtk_job *job, const uint64_t *partial);
void rtk_totals_store(rtk_engine *engine, const rtk_system *system, const uint64_t *totals);

#endif
