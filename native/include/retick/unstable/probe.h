/// For tools that test determinism: seeing inside a tick, and upsetting what must not matter.
#ifndef RETICK_PROBE_H
#define RETICK_PROBE_H

#include "retick/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Calls `probe` after each system that runs without failing; null stops that. It may read, hash
/// and save the world, which it finds as though the tick ended there with its inputs still queued.
RTK_API rtk_status rtk_engine_probe(rtk_engine *engine,
                                    void (*probe)(void *user, rtk_engine *engine,
                                                  const char *system),
                                    void *user);

/// Makes the next hash read all of the state, and not only what was written since the last.
RTK_API rtk_status rtk_engine_forget_hashes(rtk_engine *engine);

/// A value for rtk_floats_restore() that rounds upwards and flushes subnormals, as far as this
/// processor can.
RTK_API uint64_t rtk_floats_hostile(void);

/// Forgets every cache and fills scratch memory with junk. No later bit changes.
RTK_API rtk_status rtk_engine_drop_caches(rtk_engine *engine);

#ifdef __cplusplus
}
#endif

#endif
