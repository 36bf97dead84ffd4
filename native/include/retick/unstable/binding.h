/// What the Python packages need beyond the calls of a host.
#ifndef RETICK_BINDING_H
#define RETICK_BINDING_H

#include "retick/batch.h"
#include "retick/profile.h"
#include "retick/unstable/chemistry.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Forgets the types numbered `count` and up, to undo their registration when the call that
/// needed them was refused. Refused if anything uses one of them.
RTK_API rtk_status rtk_type_truncate(rtk_engine *engine, uint32_t count);

/// Runs a plan through `code`, the function emitted for it, instead of the interpreter; null
/// goes back. `scratch_size` is the bytes that each call of it needs. Allowed between any two
/// ticks. The code must stay loaded while it is bound.
RTK_API rtk_status rtk_system_bind(rtk_engine *engine, const char *name, void (*code)(void),
                                   size_t scratch_size);

/// Refuses what rtk_program_replace() would for its state or schema, and replaces nothing.
RTK_API rtk_status rtk_program_admit(rtk_engine *engine, rtk_engine *source);

/// Gives a snapshot as the bytes of a checkpoint, with the program that it was taken under, as
/// rtk_checkpoint_encode() does. On failure, `message` (which may be null) receives the cause.
RTK_API rtk_status rtk_snapshot_encode(const rtk_snapshot *snapshot, void *buffer, size_t capacity,
                                       size_t *size, char *message, size_t message_size);

/// Gives the `count` ids that spawns will take before any new slot, the last first. They are valid
/// until the next command, tick or restore.
RTK_API rtk_status rtk_world_list_free(rtk_engine *engine, const rtk_entity **ids, size_t *count);

/// Puts another engine of the same program in the place of the one at `index`.
RTK_API rtk_status rtk_batch_put(rtk_batch *batch, uint32_t index, rtk_engine *engine);

/// A muted system's overruns are counted, but not logged.
RTK_API void rtk_profile_mute(rtk_engine *engine, rtk_row row, bool muted);

/// How many transactions are open.
RTK_API uint32_t rtk_transaction_depth(const rtk_engine *engine);

typedef struct rtk_colony_state {
    double time;
    uint64_t next_id, next_constraint_id;
    rtk_cell_columns cells; ///< in slot order, with ids
    size_t lineage_count;
    const uint64_t *children, *parents; ///< by ascending child
    size_t constraint_count;
    const rtk_constraint *constraints; ///< by ascending id
} rtk_colony_state;

/// Replaces all but the chemistry, with exactly these values.
RTK_API rtk_status rtk_colony_import(rtk_engine *engine, const rtk_colony_state *state);

/// What the latest refusal by a colony was about.
typedef enum rtk_colony_fault {
    RTK_COLONY_NO_FAULT,  ///< the engine refused, or memory ran out
    RTK_COLONY_BAD_VALUE, ///< a value out of range
    RTK_COLONY_BAD_INDEX, ///< an unknown cell, or a point outside the signal grid
    RTK_COLONY_BAD_STATE  ///< a call out of order, or a solver that failed
} rtk_colony_fault;

/// Returns the fault, and forgets it.
RTK_API rtk_colony_fault rtk_colony_take_fault(rtk_engine *engine);

/// Uses up an id, as MicroSimulator does for a cell that it refuses.
RTK_API rtk_status rtk_colony_skip_id(rtk_engine *engine);

/// Checks chemistry by itself, as a colony would. `message` has room for RTK_MESSAGE_SIZE bytes,
/// and after a refusal begins with the path that a JSON checkpoint has for what is wrong.
RTK_API rtk_status rtk_chemistry_check(const void *packet, size_t size, char *message);

#ifdef __cplusplus
}
#endif

#endif
