// Failing a tick, with a message that says where and why.
#ifndef RTK_CORE_FAILURE_H
#define RTK_CORE_FAILURE_H

#include "core/engine.h"

/// Records that the running system failed at an instruction, which may be null, for an entity,
/// which may be 0. The engine's message must hold the cause. Returns `status`.
rtk_status rtk_fail_tick(rtk_engine *engine, rtk_status status, const rtk_instruction *at,
                         rtk_entity entity);

/// The same for an executor's fault, whose cause this words.
rtk_status rtk_fail_with_fault(rtk_engine *engine, const rtk_fault *fault, rtk_entity entity);

/// Likewise for a fault in one of the plan's own rows, which are `table`'s unless it runs once.
rtk_status rtk_fail_row(rtk_engine *engine, const rtk_fault *fault, const rtk_table *table);

#endif
