// What a plan queues: commands, events, deposits and traces. They wait until the system ends.
#ifndef RTK_CORE_EFFECTS_H
#define RTK_CORE_EFFECTS_H

#include "core/engine.h"

/// Takes over a finished job's effects, in row order, and none of a row after a failed one.
/// `table` gives the entities, if the rows have any. Returns false when memory runs out.
bool rtk_effects_collect(rtk_engine *engine, const rtk_job *job, const rtk_table *table);

/// Applies and forgets the collected effects. After a failure only the traces are delivered.
rtk_status rtk_effects_apply(rtk_engine *engine);

/// Applies one effect: a word with its instruction in the low half, its entity, and its operands.
rtk_status rtk_effect_apply(rtk_engine *engine, const uint64_t *effect);

#endif
