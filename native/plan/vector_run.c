// Deals a part's rows into blocks, and runs the steps over each.
#include <string.h>

#include "plan/vector.h"

#define LINE_BYTES 64u
// Columns smaller than this stay in the second-level cache from one tick to the next.
#define CACHED_BYTES (512u << 10)
// A step that asks for more lines than this would only wait for them.
#define MOST_LINES_AHEAD 16u

static void end_rows_from(rtk_frame *frame, uint32_t row)
{
    for (uint32_t lane = 0; lane < frame->lane_count; lane++) {
        uint32_t bit = (uint32_t)(rtk_frame_row(frame, lane) >= row) << lane % RTK_CHUNK_LANES;
        frame->alive.words[lane / RTK_CHUNK_LANES] &= ~bit;
        frame->active.words[lane / RTK_CHUNK_LANES] &= ~bit;
    }
}

void rtk_frame_fault(rtk_frame *frame, uint32_t lane, const rtk_step *step, rtk_fault_kind kind,
                     uint64_t value)
{
    uint32_t row = rtk_frame_row(frame, lane);
    rtk_part_fault(frame->part, row, step->instruction, kind, value);
    if (row == frame->part->fault.row) {
        end_rows_from(frame, row);
    }
}

static inline void set_lanes(rtk_frame *frame, uint32_t count)
{
    frame->lane_count = count;
    frame->first = 0;
    frame->last = (count + RTK_CHUNK_LANES - 1) / RTK_CHUNK_LANES;
}

static inline void activate(rtk_frame *frame)
{
    if (frame->lane_count == RTK_BLOCK_ROWS) {
        memset(&frame->active, 0xFF, sizeof frame->active);
        memset(&frame->alive, 0xFF, sizeof frame->alive);
    } else {
        for (uint32_t chunk = 0, left = frame->lane_count; chunk < RTK_BLOCK_CHUNKS; chunk++) {
            uint32_t lanes = left < RTK_CHUNK_LANES ? left : RTK_CHUNK_LANES;
            frame->active.words[chunk] = frame->alive.words[chunk] =
                (uint32_t)(((uint64_t)1 << lanes) - 1);
            left -= lanes;
        }
    }
    frame->run = frame->repeats = 0;
    frame->next_check = RTK_ITERATION_LIMIT;
}

static inline void run_steps(const rtk_step *step, rtk_frame *frame)
{
    while (step != NULL) {
        step = step->code(step, frame);
    }
}

// A block reads each column in one burst, too short for the processor to see coming, and then
// computes with the memory idle. Asking for a few of the next block's lines at each step overlaps
// the two.
static void run_steps_fetching(const rtk_step *step, rtk_frame *frame, uint32_t lines_per_step)
{
    const rtk_vector_program *program = frame->program;
    for (uint32_t i = 0, lines = 0; i < program->window_count; i++) {
        size_t size = (size_t)frame->lane_count * program->windows[i].item_size;
        uintptr_t next = (uintptr_t)frame->bases[RTK_BASE_WINDOWS + i] + size;
        for (size_t offset = 0; offset < size; offset += LINE_BYTES) {
            __builtin_prefetch((const void *)(next + offset), 0, 2);
            if (++lines == lines_per_step) {
                lines = 0;
                step = step != NULL ? step->code(step, frame) : NULL;
            }
        }
    }
    run_steps(step, frame);
}

// 0 if fetching ahead would not pay.
static uint32_t lines_per_step(const rtk_vector_program *program, uint32_t lanes, uint32_t rows)
{
    if ((uint64_t)rows * program->window_bytes < CACHED_BYTES) {
        return 0;
    }
    size_t lines = lanes * program->window_bytes / LINE_BYTES;
    size_t share = lines / (program->step_count - program->body) + 1;
    return share <= MOST_LINES_AHEAD ? (uint32_t)share : 0;
}

void rtk_vector_run(const rtk_vector_program *program, const rtk_launch *launch, rtk_part *part,
                    uint32_t begin, uint32_t end)
{
    char *scratch = part->scratch;
    rtk_frame *frame = part->scratch;
    frame->scopes = (void *)(scratch + program->scopes_offset);
    frame->program = program;
    frame->launch = launch;
    frame->part = part;
    frame->runners = (rtk_mask){0};
    frame->bases[RTK_BASE_LANES] = scratch + program->lanes_offset;
    frame->bases[RTK_BASE_UNIFORMS] = scratch + program->uniforms_offset;
    frame->bases[RTK_BASE_CONSTANTS] = program->constants;
    set_lanes(frame, RTK_CHUNK_LANES);
    activate(frame);
    run_steps(program->steps, frame);

    // Long blocks save dispatches, but short ones spread the fetching more evenly.
    const uint32_t fewer = program->lanes < RTK_BLOCK_ROWS ? program->lanes : RTK_BLOCK_ROWS;
    const uint32_t lines = lines_per_step(program, fewer, end);
    const uint32_t lanes = lines > 0 ? fewer : program->lanes;
    for (uint32_t count; begin < end; begin += count) {
        count = end - begin < lanes ? end - begin : lanes;
        set_lanes(frame, count);
        frame->first_row = begin;
        frame->rows = part->rows != NULL ? part->rows + begin : NULL;
        if (!program->straight) {
            activate(frame);
        }
        if (!program->straight && part->fault.row != RTK_NONE) {
            if (part->rows == NULL && begin >= part->fault.row) {
                return;
            }
            end_rows_from(frame, part->fault.row);
        }
        for (uint32_t i = 0; i < program->window_count; i++) {
            const rtk_window *window = &program->windows[i];
            char *column = launch->bindings[window->use].columns[window->column];
            frame->bases[RTK_BASE_WINDOWS + i] = column + (size_t)begin * window->item_size;
        }
        if (lines > 0) {
            run_steps_fetching(program->steps + program->body, frame, lines);
        } else {
            run_steps(program->steps + program->body, frame);
        }
    }
}
