/// Many engines of one program, stepped and read in one call on shared threads.
///
/// The engines stay the host's, and must outlive the batch. Between its calls each can be used as
/// usual. Unless they are few, give them one thread each. With more than one thread in the batch,
/// their allocators, log sinks and kernels are called from several at once; an engine with callback
/// systems or observers always runs on the calling thread. A `mask` has a bool for each engine, and
/// null means all.
#ifndef RETICK_BATCH_H
#define RETICK_BATCH_H

#include "retick/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rtk_batch rtk_batch;

/// The engines must be distinct, and have the same program with its types registered in the same
/// order. `threads` is 1 to 256, or 0 for one per processor. The batch takes its memory from the
/// first engine's allocator. On failure, `message` (which may be null) receives the cause.
RTK_API rtk_status rtk_batch_create(rtk_engine *const *engines, uint32_t count, uint32_t threads,
                                    rtk_batch **batch, char *message, size_t message_size);
/// Accepts null.
RTK_API void rtk_batch_destroy(rtk_batch *batch);

/// The message of the latest call that failed.
RTK_API const char *rtk_batch_error(const rtk_batch *batch);

/// As rtk_engine_step() on each engine, but each input feeds one value: the row of its `values`
/// whose number is the engine's. One engine's failure stops no other; the status is that of the
/// first to fail, whose number `failed` receives. `ran` receives each one's ticks. Both may be
/// null.
RTK_API rtk_status rtk_batch_step(rtk_batch *batch, const rtk_step_def *def, const bool *mask,
                                  uint64_t *ran, uint32_t *failed);

/// Restores a snapshot into each engine, and then gives it its own of `seeds`, or if that is null
/// the seed that it had. Failures are as above.
RTK_API rtk_status rtk_batch_reset(rtk_batch *batch, const rtk_snapshot *snapshot, const bool *mask,
                                   const uint64_t *seeds, uint32_t *failed);

typedef enum rtk_batch_fact {
    RTK_BATCH_TICK,
    RTK_BATCH_SEED,
    RTK_BATCH_STOPPED,
    RTK_BATCH_FAILED,
    RTK_BATCH_HASH
} rtk_batch_fact;

/// Writes one number for each engine.
RTK_API rtk_status rtk_batch_get(rtk_batch *batch, rtk_batch_fact fact, uint64_t *out);

/// Writes each engine's number of rows of a type.
RTK_API rtk_status rtk_batch_count(rtk_batch *batch, rtk_type type, uint64_t *out);

/// Copies each engine's first `rows` rows of a type, in row order, with zeros for those that it
/// lacks. `fields` has an array for each field, or null to pass over it, laid out as
/// rtk_world_read() does, engine after engine. `entities`, if not null, receives a component's ids.
RTK_API rtk_status rtk_batch_read(rtk_batch *batch, rtk_type type, uint32_t rows,
                                  void *const *fields, rtk_entity *entities);

#ifdef __cplusplus
}
#endif

#endif
