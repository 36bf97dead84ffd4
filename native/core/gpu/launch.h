// What the core hands to the kernel of a plan, in the subset that C11 and OpenCL C 1.2 share.
#ifndef RTK_CORE_GPU_LAUNCH_H
#define RTK_CORE_GPU_LAUNCH_H

#include "ops/routine.h"
#include "ops/rows.h"

/// So many of a plan's needs travel with its launch. The rest are in memory, at `more`.
#define RTK_DIRECT_WORDS 96
/// The tag of a record that holds no effect.
#define RTK_NO_EFFECT RTK_U64_MAX

/// The host does not wait to learn of a fault: once there is one, every later kernel does nothing.
/// Launches take turns with the two words, so that none reads the one that it may write.
typedef struct rtk_gpu_status {
    rtk_u32 failed[2]; ///< the number of the launch that failed, or RTK_NONE
    rtk_u32 row;       ///< its first row that did
    rtk_u32 unused;
} rtk_gpu_status;

typedef struct rtk_gpu_fault {
    rtk_u64 value;
    rtk_u32 kind, instruction;
} rtk_gpu_fault;

/// A row's effects take the next records from starts[row] on, or from row * bound if `starts` is 0.
/// A record is the row's entity and then the operands. Its tag is the row, counted through all the
/// system's tables, in the high half and the instruction in the low half.
typedef struct rtk_gpu_launch {
    rtk_u64 tick, random_key;
    rtk_u64 status, faults; ///< an rtk_gpu_status, and an rtk_gpu_fault by row
    rtk_u64 entities, slots, more;
    rtk_u64 order; ///< the rows by turn, or 0 for ascending
    rtk_u64 starts, tags, records;
    rtk_u64 totals, scratch; ///< by work-item
    rtk_u32 rows, first_row, slot_count;
    rtk_u32 number;               ///< among the launches that can fail; it reads failed[number % 2]
    rtk_u32 item_step, turn_step; ///< turn k of item i is i * item_step + k * turn_step
    rtk_u32 turns;                ///< that an item takes
    rtk_u32 counts;               ///< it only counts each row's effects, into `starts`
    rtk_u32 bound, record_words, total_words;
    rtk_i32 shape[3];
} rtk_gpu_launch;

/// The words that describe the events or inputs that a system may see.
enum {
    RTK_INBOX_FIRST,
    RTK_INBOX_COUNT,
    RTK_INBOX_SLOTS, ///< ascending: 0 for an event sent to all, else rtk_inbox_slot() of its target
    RTK_INBOX_ROWS   ///< likewise. Inputs have neither.
};

RTK_INLINE rtk_u64 rtk_inbox_slot(rtk_entity target)
{
    return target == 0 ? 0 : (target & RTK_U32_MAX) + 1;
}

/// The words that describe a space. Its arrays are in index order, as core/space.h defines that.
enum {
    RTK_SPACE_COUNT,
    RTK_SPACE_SIDE,
    RTK_SPACE_PLANE,  ///< cell y in the high half and cell x in the low, by row
    RTK_SPACE_LAYER,  ///< cell z, by row
    RTK_SPACE_EXTENT, ///< one word: no coordinate outside a wrapping axis is larger
    RTK_SPACE_AXES
};

#define RTK_SOURCE_WORDS (RTK_SPACE_AXES + 3)

#endif
