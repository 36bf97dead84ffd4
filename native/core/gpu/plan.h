// What a plan emitted as OpenCL C stands on. Its kernel has `memory`, `launch` and `item`, and
// each row has `row` and the label `row_end`.
#ifndef RTK_CORE_GPU_PLAN_H
#define RTK_CORE_GPU_PLAN_H

#include "core/gpu/launch.h"
#include "ops/total.h"

#define RTK_AT(type, address) ((__global type *)(memory + (address)))
#define RTK_STATUS RTK_AT(rtk_gpu_status, launch->status)
#define RTK_VECTORISE()

/// A loop looks this often whether a lower row has failed, which makes finishing it pointless.
#define RTK_TURNS_BETWEEN_LOOKS 65536u

/// Whether an earlier launch has failed. One that can fail itself passes the news on.
RTK_INLINE rtk_bool rtk_is_too_late(__global char *memory, const rtk_gpu_launch *launch,
                                    rtk_bool passes_on)
{
    rtk_u32 failed = RTK_STATUS->failed[launch->number % 2];
    if (passes_on && failed != RTK_NONE && get_global_id(0) == 0) {
        RTK_STATUS->failed[1 - launch->number % 2] = failed;
    }
    return failed != RTK_NONE;
}

/// `shared` is made of the values that all rows read. The test depends on them in a way that is
/// always 0, since PoCL vectorises no kernel that loads such a value behind a branch.
#define RTK_RETURN_IF_IDLE(passes_on, shared)                                                      \
    if ((item >= count) | rtk_is_too_late(memory, launch, passes_on) |                             \
        ((rtk_u32)(shared) & launch->counts >> 1)) {                                               \
        return;                                                                                    \
    }

RTK_INLINE void rtk_fault_row(__global char *memory, const rtk_gpu_launch *launch, rtk_u32 row,
                              rtk_u32 instruction, rtk_u32 kind, rtk_u64 value)
{
    rtk_gpu_fault fault = {value, kind, instruction};
    RTK_AT(rtk_gpu_fault, launch->faults)[row] = fault;
    atomic_min(&RTK_STATUS->row, row);
    if (!launch->counts) {
        atomic_min(&RTK_STATUS->failed[1 - launch->number % 2], launch->number);
    }
}

#define RTK_REQUIRE(condition, instruction, kind, value)                                           \
    if (!(condition)) {                                                                            \
        rtk_fault_row(memory, launch, (rtk_u32)row, instruction, kind, value);                     \
        goto row_end;                                                                              \
    }

#define RTK_GIVE_UP_IF_LATE(turns)                                                                 \
    if ((turns) % RTK_TURNS_BETWEEN_LOOKS == 0 && atomic_min(&RTK_STATUS->row, RTK_NONE) < row) {  \
        goto row_end;                                                                              \
    }

#define RTK_FOR_EACH_TURN(turn)                                                                    \
    for (size_t taken = 0, turn = item * launch->item_step;                                        \
         taken < launch->turns && turn < launch->rows; taken++, turn += launch->turn_step)

#define RTK_ROW_OF(turn) (launch->order == 0 ? (turn) : RTK_AT(rtk_u32, launch->order)[turn])

#define RTK_FIND_SITE()                                                                            \
    const rtk_i32 site_x = (rtk_u32)row % launch->shape[0];                                        \
    const rtk_i32 site_y = (rtk_u32)row / launch->shape[0] % launch->shape[1];                     \
    const rtk_i32 site_z = (rtk_u32)row / launch->shape[0] / launch->shape[1]

#define RTK_OPEN_RECORDS()                                                                         \
    rtk_u32 record = 0, records_end = 0;                                                           \
    if (launch->starts == 0) {                                                                     \
        record = (rtk_u32)row * launch->bound;                                                     \
        records_end = record + launch->bound;                                                      \
    } else if (!launch->counts) {                                                                  \
        record = RTK_AT(rtk_u32, launch->starts)[row];                                             \
        records_end = RTK_AT(rtk_u32, launch->starts)[row + 1];                                    \
    }

/// Tags the row's next record, and names it `words`.
#define RTK_RECORD(instruction)                                                                    \
    RTK_AT(rtk_u64, launch->tags)[record] = (launch->first_row + row) << 32 | (instruction);       \
    __global rtk_u64 *const words =                                                                \
        RTK_AT(rtk_u64, launch->records) + (size_t)record * launch->record_words

#define RTK_CLOSE_RECORDS()                                                                        \
    if (launch->counts) {                                                                          \
        RTK_AT(rtk_u32, launch->starts)[row] = record;                                             \
    }

/// Whether `entity` is alive and in one of the tables whose ids are at `keys`; if so, where.
RTK_INLINE rtk_bool rtk_gpu_find(__global char *memory, const rtk_gpu_launch *launch,
                                 __global const rtk_u64 *keys, rtk_entity entity,
                                 rtk_location *location)
{
    if ((rtk_u32)entity >= launch->slot_count) {
        return 0;
    }
    *location = RTK_AT(rtk_location, launch->slots)[(rtk_u32)entity];
    return location->table != RTK_NONE && keys[location->table] != 0 &&
           RTK_AT(rtk_entity, keys[location->table])[location->row] == entity;
}

/// Changes one of the work-item's own accumulators, by a statement that names it `words`.
#define RTK_IN_TOTAL(size, offset, statement)                                                      \
    {                                                                                              \
        __global rtk_u64 *kept =                                                                   \
            RTK_AT(rtk_u64, launch->totals) + item * launch->total_words + (offset);               \
        rtk_u64 words[size];                                                                       \
        for (rtk_u32 k = 0; k < (size); k++) {                                                     \
            words[k] = kept[k];                                                                    \
        }                                                                                          \
        statement;                                                                                 \
        for (rtk_u32 k = 0; k < (size); k++) {                                                     \
            kept[k] = words[k];                                                                    \
        }                                                                                          \
    }

#endif
