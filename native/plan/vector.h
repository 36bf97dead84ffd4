// The executor that takes a block of rows at a time, one row in each lane.
//
// A step does one thing to every lane. Lanes come in chunks of 32, and a mask has one word for
// each chunk. Arithmetic ignores the mask: it covers the chunks from the first to the last that
// has an active lane, and leaves junk in the others' lanes. Whatever reaches memory through a row
// or an index, or changes something that an inactive lane could see later, obeys the mask.
#ifndef RTK_PLAN_VECTOR_H
#define RTK_PLAN_VECTOR_H

#include "plan/plan.h"

#define RTK_CHUNK_LANES 32u
#define RTK_BLOCK_CHUNKS (RTK_BLOCK_ROWS / RTK_CHUNK_LANES)

typedef struct rtk_mask {
    uint32_t words[RTK_BLOCK_CHUNKS];
} rtk_mask;

/// Each window has a base too, from RTK_BASE_WINDOWS on.
enum {
    RTK_BASE_LANES,
    RTK_BASE_UNIFORMS,
    RTK_BASE_CONSTANTS,
    RTK_BASE_WINDOWS
};

/// Where a value's lanes are. One that is the same for all has a single chunk, and a stride of 0.
typedef struct rtk_place {
    uint32_t base;
    uint32_t offset; ///< in bytes
    uint32_t stride; ///< the bytes from one chunk to the next
} rtk_place;

/// An own column, seen from the block's first row.
typedef struct rtk_window {
    uint32_t use, column, item_size;
} rtk_window;

typedef struct rtk_step rtk_step;
typedef struct rtk_frame rtk_frame;

/// Returns the step to run next, or null after the last.
typedef const rtk_step *rtk_step_code(const rtk_step *step, rtk_frame *frame);

struct rtk_step {
    rtk_step_code *code;
    rtk_place result, a, b, c, d;
    uint32_t instruction;
    uint32_t number; ///< a length, a context, or a scope's depth
    int32_t jump;    ///< in steps from this one, or 0 if it never jumps
};

/// The lanes that an open scope holds back.
typedef struct rtk_scope {
    rtk_mask waiting; ///< they go on at its ELSE or END
    rtk_mask parked;  ///< they go on with this loop when the active ones have left it
} rtk_scope;

typedef struct rtk_vector_program {
    const rtk_plan *plan;
    rtk_step *steps; ///< those that compute the uniform values, then from `body` on, a block's
    uint32_t body, step_count;
    rtk_place *places; ///< by instruction
    rtk_window *windows;
    uint32_t window_count;
    size_t window_bytes; ///< for one row
    char *constants;
    uint32_t lanes; ///< 0 if even one chunk would need too much scratch
    bool straight;  ///< no step looks at a mask, so a block may be longer than a mask
    size_t scopes_offset, uniforms_offset, lanes_offset, scratch_size;
} rtk_vector_program;

/// The state of a run, which stands at the start of the scratch.
struct rtk_frame {
    uint32_t first, last; ///< no lane is active outside the chunks from `first` to before `last`
    rtk_mask active;
    rtk_mask alive; ///< the lanes that have a row and have not been ended by a fault
    rtk_scope *scopes;
    const rtk_vector_program *program;
    const rtk_launch *launch;
    rtk_part *part;
    const uint32_t *rows; ///< by lane, or null if they follow on from `first_row`
    uint32_t first_row, lane_count;

    /// A lane has iterated as often as its counter says, and `run` more times if it is in
    /// `runners`.
    rtk_mask runners;
    uint32_t run;
    uint32_t repeats;    ///< by any lanes of this block, up to the limit
    uint32_t next_check; ///< no lane can reach the limit in fewer repeats than this

    char *bases[];
};

/// Returns false when memory runs out. Release the program either way.
bool rtk_vector_translate(rtk_heap *heap, const rtk_plan *plan, rtk_isa isa,
                          rtk_vector_program *program);
void rtk_vector_release(const rtk_heap *heap, rtk_vector_program *program);

/// Runs from `begin` to `end`: the part's own range, or if it lists its rows, any piece of it.
void rtk_vector_run(const rtk_vector_program *program, const rtk_launch *launch, rtk_part *part,
                    uint32_t begin, uint32_t end);

/// Ends a lane with a fault, and with it every lane of a higher row.
void rtk_frame_fault(rtk_frame *frame, uint32_t lane, const rtk_step *step, rtk_fault_kind kind,
                     uint64_t value);

static inline uint32_t rtk_frame_row(const rtk_frame *frame, uint32_t lane)
{
    return frame->rows != NULL ? frame->rows[lane] : frame->first_row + lane;
}

static inline void *rtk_frame_chunk(const rtk_frame *frame, rtk_place place, size_t chunk)
{
    return frame->bases[place.base] + place.offset + chunk * place.stride;
}

static inline const rtk_instruction *rtk_step_instruction(const rtk_step *step,
                                                          const rtk_frame *frame)
{
    return &frame->program->plan->instructions[step->instruction];
}

/// The binding of the use that the step's instruction names first.
static inline const rtk_binding *rtk_step_binding(const rtk_step *step, const rtk_frame *frame)
{
    return &frame->launch->bindings[rtk_step_instruction(step, frame)->immediates[0]];
}

#endif
