// Deals a part's rows into blocks, and runs the steps over each.
#include "plan/vector.h"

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

static inline void activate(rtk_frame *frame, uint32_t count)
{
    rtk_mask mask;
    for (uint32_t chunk = 0; chunk < RTK_BLOCK_CHUNKS; chunk++) {
        mask.words[chunk] = chunk < count / RTK_CHUNK_LANES ? UINT32_MAX : 0;
    }
    frame->active = frame->alive = mask;
    if (count % RTK_CHUNK_LANES != 0) {
        uint32_t chunk = count / RTK_CHUNK_LANES, word = (1u << count % RTK_CHUNK_LANES) - 1;
        frame->active.words[chunk] = frame->alive.words[chunk] = word;
    }
    frame->lane_count = count;
    frame->first = 0;
    frame->last = (count + RTK_CHUNK_LANES - 1) / RTK_CHUNK_LANES;
    frame->run = frame->repeats = 0;
    frame->next_check = RTK_ITERATION_LIMIT;
}

static inline void run_steps(const rtk_step *step, rtk_frame *frame)
{
    do {
        step = step->code(step, frame);
    } while (step != NULL);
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
    activate(frame, RTK_CHUNK_LANES);
    run_steps(program->steps, frame);

    for (uint32_t count; begin < end; begin += count) {
        count = end - begin < program->lanes ? end - begin : program->lanes;
        activate(frame, count);
        frame->first_row = begin;
        frame->rows = part->rows != NULL ? part->rows + begin : NULL;
        if (part->fault.row != RTK_NONE) {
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
        run_steps(program->steps + program->body, frame);
    }
}
