// The modules of an engine's program, and its open transactions.
#ifndef RTK_CORE_MODULE_H
#define RTK_CORE_MODULE_H

#include "retick/profile.h"
#include "retick/transaction.h"
#include "retick/unstable/module.h"

typedef struct rtk_modules {
    rtk_module *list[RTK_MAX_MODULES]; ///< in order of name
    uint32_t count;
    uint32_t type_count; ///< the types below this may be a module's
} rtk_modules;

typedef struct rtk_transactions {
    rtk_snapshot *states[RTK_MAX_TRANSACTIONS]; ///< kept for the next ones
    size_t marks[RTK_MAX_TRANSACTIONS];         ///< the recorder's
    uint32_t depth;
    rtk_mark tick; ///< the profiler's: the outermost one's tick begins with it
} rtk_transactions;

/// Adds a module that a file names. It gets its code if that is the library's own.
rtk_status rtk_module_expect(rtk_engine *engine, const char *name, uint32_t version);
uint64_t rtk_modules_digest(const rtk_engine *engine, uint64_t digest);
void rtk_modules_drop_caches(rtk_engine *engine);
void rtk_modules_destroy(rtk_engine *engine);

/// Refuses a call that is not one of a module's commands, with as many arguments as that takes.
rtk_status rtk_call_check(rtk_engine *engine, const rtk_call *call);
/// Runs a call that has been checked.
rtk_status rtk_call_apply(rtk_engine *engine, const rtk_call *call);

/// Aborts those that are open.
void rtk_transactions_end(rtk_engine *engine);

#endif
