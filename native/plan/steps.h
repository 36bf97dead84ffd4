// The code of the vector executor's steps, and the loops from which it is made.
#ifndef RTK_PLAN_STEPS_H
#define RTK_PLAN_STEPS_H

#include "core/isa.h"
#include "plan/fusion.h"
#include "plan/operations.h"
#include "plan/vector.h"

/// result = operation(a, b, c).
typedef struct rtk_operation_steps {
    rtk_step_code *operations[RTK_OPERATION_COUNT];
    rtk_step_code *shortcuts[RTK_OPERATION_COUNT]; ///< faster on common operands, or null
} rtk_operation_steps;

/// How a column holds a value. A register holds only the first two ways.
typedef enum rtk_storage {
    RTK_STORAGE_32,
    RTK_STORAGE_64,
    RTK_STORAGE_BOOL,
    RTK_STORAGE_F32,
    RTK_STORAGE_F64,
    RTK_STORAGE_COUNT
} rtk_storage;

typedef struct rtk_fusion_steps {
    rtk_step_code *kinds[RTK_FUSION_COUNT];
} rtk_fusion_steps;

typedef struct rtk_move_steps {
    rtk_step_code *copy[RTK_STORAGE_COUNT];  ///< result = a, stored that way
    rtk_step_code *blend[RTK_STORAGE_COUNT]; ///< the same, in the active lanes only
    rtk_step_code *widen;                    ///< from a column of bools
    rtk_step_code *select[2];
    rtk_step_code *fill[2];      ///< all `number` elements of a local array with a
    rtk_step_code *broadcast[2]; ///< the instruction's launch value
    rtk_step_code *rows;
    rtk_step_code *context;
    rtk_step_code *gather[RTK_STORAGE_BOOL + 1]; ///< row a of the instruction's column
} rtk_move_steps;

/// These keep the masks. One that leaves no lane active jumps to where the next lanes wait.
typedef struct rtk_control_steps {
    rtk_step_code *open, *branch, *other_branch, *close, *leave, *leave_all;
    rtk_step_code *next;   ///< the next row of the cursors at a; `number` as for `leave`
    rtk_step_code *again;  ///< jumps back if any lane is active
    rtk_step_code *repeat; ///< likewise, counting in the counters at a
    rtk_step_code *check;  ///< that a is true
    rtk_step_code *bounds; ///< that a is below `number`
    rtk_step_code *site;
    rtk_step_code *stop;
} rtk_control_steps;

/// These go lane by lane. An item is element b of row a, or of the array at a, of length `number`.
typedef struct rtk_lane_steps {
    rtk_step_code *read[RTK_STORAGE_BOOL + 1];
    rtk_step_code *look_up[RTK_STORAGE_BOOL + 1];
    rtk_step_code *write[RTK_STORAGE_COUNT]; ///< stores c
    rtk_step_code *get_constant[2], *get[2], *put[2];
    rtk_step_code *key[2];
    rtk_step_code *has, *find, *open_cursors, *total, *effect;
    rtk_step_code *costly[RTK_OPERATION_COUNT]; ///< those that no path vectorises, else null
} rtk_lane_steps;

RTK_ISA_DECLARE(rtk_operation_steps, rtk_operation_path);
RTK_ISA_DECLARE(rtk_fusion_steps, rtk_fusion_path);
RTK_ISA_DECLARE(rtk_move_steps, rtk_move_path);
RTK_ISA_DECLARE(rtk_control_steps, rtk_control_path);
extern const rtk_lane_steps rtk_lane_path;

#define RTK_STEP(name) static const rtk_step *name(const rtk_step *step, rtk_frame *frame)

/// A result may be in the very place of an operand, but never overlaps one otherwise.
#if defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed"
// Left alone, clang unrolls a chunk's loop into scalar code before its vectoriser sees it.
#define RTK_INDEPENDENT                                                                            \
    _Pragma("clang loop vectorize(assume_safety) interleave_count(2) unroll(disable)")
#else
#define RTK_INDEPENDENT _Pragma("GCC ivdep")
#endif

#define RTK_FOR_LANES(i) RTK_INDEPENDENT for (uint32_t i = 0; i < RTK_CHUNK_LANES; i++)

#define RTK_FOR_CHUNKS(chunk)                                                                      \
    for (uint32_t chunk = frame->first, last_ = frame->last; chunk < last_; chunk++)

/// Visits the lanes of a chunk whose bits were set in `word` when the loop began.
#define RTK_FOR_BITS(i, word)                                                                      \
    for (uint32_t left_ = (word), i; left_ != 0 && (i = (uint32_t)__builtin_ctz(left_), true);     \
         left_ &= left_ - 1)

static inline const void *rtk_next_chunk(const void *chunk, rtk_place place)
{
    return (const char *)chunk + place.stride;
}

/// Defines a step that sets each lane of the result to an expression of a[i], b[i] and c[i].
#define RTK_MAP(name, R, A, B, C, expression)                                                      \
    RTK_STEP(name)                                                                                 \
    {                                                                                              \
        const rtk_place at = step->a, bt = step->b, ct = step->c;                                  \
        R *result = rtk_frame_chunk(frame, step->result, frame->first);                            \
        const A *a = rtk_frame_chunk(frame, at, frame->first);                                     \
        const B *b = rtk_frame_chunk(frame, bt, frame->first);                                     \
        const C *c = rtk_frame_chunk(frame, ct, frame->first);                                     \
        RTK_FOR_CHUNKS (chunk) {                                                                   \
            RTK_FOR_LANES (i) {                                                                    \
                result[i] = (R)(expression);                                                       \
            }                                                                                      \
            result += RTK_CHUNK_LANES;                                                             \
            a = rtk_next_chunk(a, at);                                                             \
            b = rtk_next_chunk(b, bt);                                                             \
            c = rtk_next_chunk(c, ct);                                                             \
        }                                                                                          \
        return step + 1;                                                                           \
    }

/// Whether lane `i` has its bit in `word`, in a form that vectorises without variable shifts.
static inline bool rtk_lane_is_set(uint32_t word, uint32_t i)
{
#define RTK_FOUR_BITS(n) 1u << (n), 2u << (n), 4u << (n), 8u << (n)
    static const uint32_t bits[RTK_CHUNK_LANES] = {
        RTK_FOUR_BITS(0),  RTK_FOUR_BITS(4),  RTK_FOUR_BITS(8),  RTK_FOUR_BITS(12),
        RTK_FOUR_BITS(16), RTK_FOUR_BITS(20), RTK_FOUR_BITS(24), RTK_FOUR_BITS(28)};
    return (word & bits[i]) != 0;
}

#endif
