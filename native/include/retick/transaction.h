/// Transactions: several commands that take effect together, as one tick, or not at all.
#ifndef RETICK_TRANSACTION_H
#define RETICK_TRANSACTION_H

#include "retick/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RTK_MAX_TRANSACTIONS 8

/// Seals the program and opens a transaction: commands apply at once, but reach a log only if it
/// commits. Until it ends, nothing may step or restore the engine. Transactions nest.
RTK_API rtk_status rtk_transaction_begin(rtk_engine *engine);
/// Keeps the commands. The outermost transaction then runs one tick, unless the world is stopped.
RTK_API rtk_status rtk_transaction_commit(rtk_engine *engine);
/// Restores the state that the transaction began with. Shutting down does this too.
RTK_API rtk_status rtk_transaction_abort(rtk_engine *engine);

#ifdef __cplusplus
}
#endif

#endif
