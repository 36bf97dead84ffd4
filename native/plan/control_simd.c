// Steps that decide which lanes are active: branches, loops and checks.
#include <string.h>

#include "plan/steps.h"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

// A block that has repeated this often may never end. Its loops then go on with one chunk at a
// time, so that the lowest row reaches the limit soon and spares the others.
#define LONG_RUN (RTK_ITERATION_LIMIT / 64)

// One bit for each of a chunk's bools.
static inline uint32_t pack(const uint32_t *bools)
{
    uint32_t word = 0;
#if defined(__AVX512F__)
    for (uint32_t i = 0; i < RTK_CHUNK_LANES; i += 16) {
        __m512i lanes = _mm512_loadu_si512(bools + i);
        word |= (uint32_t)_mm512_test_epi32_mask(lanes, lanes) << i;
    }
#elif defined(__AVX2__)
    for (uint32_t i = 0; i < RTK_CHUNK_LANES; i += 8) {
        __m256i signs = _mm256_slli_epi32(_mm256_loadu_si256((const void *)(bools + i)), 31);
        word |= (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(signs)) << i;
    }
#elif defined(__SSE2__)
    for (uint32_t i = 0; i < RTK_CHUNK_LANES; i += 4) {
        __m128i signs = _mm_slli_epi32(_mm_loadu_si128((const void *)(bools + i)), 31);
        word |= (uint32_t)_mm_movemask_ps(_mm_castsi128_ps(signs)) << i;
    }
#else
    for (uint32_t i = 0; i < RTK_CHUNK_LANES; i++) {
        word |= (bools[i] & 1) << i;
    }
#endif
    return word;
}

// Narrows the frame to the chunks with an active lane, and returns whether there is any.
static inline bool focus(rtk_frame *frame)
{
    uint32_t chunks = 0;
    for (uint32_t chunk = 0; chunk < RTK_BLOCK_CHUNKS; chunk++) {
        chunks |= (uint32_t)(frame->active.words[chunk] != 0) << chunk;
    }
    if (chunks == 0) {
        frame->first = frame->last = 0;
        return false;
    }
    frame->first = (uint32_t)__builtin_ctz(chunks);
    frame->last = 32 - (uint32_t)__builtin_clz(chunks);
    return true;
}

static inline const rtk_step *go_on(const rtk_step *step, rtk_frame *frame)
{
    return focus(frame) ? step + 1 : step + step->jump;
}

// Makes active those of `lanes` that no fault has ended while they waited.
static inline void wake(rtk_frame *frame, rtk_mask lanes)
{
    for (uint32_t chunk = 0; chunk < RTK_BLOCK_CHUNKS; chunk++) {
        frame->active.words[chunk] |= lanes.words[chunk] & frame->alive.words[chunk];
    }
}

static inline void hold(rtk_frame *frame, rtk_mask *held, uint32_t chunk, uint32_t lanes)
{
    held->words[chunk] |= frame->active.words[chunk] & lanes;
    frame->active.words[chunk] &= ~lanes;
}

RTK_STEP(open_scope)
{
    frame->scopes[step->number] = (rtk_scope){0};
    return step + 1;
}

RTK_STEP(branch)
{
    rtk_mask *waiting = &frame->scopes[step->number].waiting;
    *waiting = (rtk_mask){0};
    RTK_FOR_CHUNKS (chunk) {
        hold(frame, waiting, chunk, ~pack(rtk_frame_chunk(frame, step->a, chunk)));
    }
    return go_on(step, frame);
}

RTK_STEP(other_branch)
{
    rtk_mask *waiting = &frame->scopes[step->number].waiting, others = *waiting;
    *waiting = frame->active;
    frame->active = (rtk_mask){0};
    wake(frame, others);
    return go_on(step, frame);
}

RTK_STEP(close_scope)
{
    wake(frame, frame->scopes[step->number].waiting);
    return go_on(step, frame);
}

RTK_STEP(leave)
{
    rtk_mask *waiting = &frame->scopes[step->number].waiting;
    RTK_FOR_CHUNKS (chunk) {
        hold(frame, waiting, chunk, pack(rtk_frame_chunk(frame, step->a, chunk)));
    }
    return go_on(step, frame);
}

RTK_STEP(leave_all)
{
    RTK_FOR_CHUNKS (chunk) {
        hold(frame, &frame->scopes[step->number].waiting, chunk, UINT32_MAX);
    }
    return step + step->jump;
}

RTK_STEP(next)
{
    const rtk_binding *binding = rtk_step_binding(step, frame);
    RTK_FOR_CHUNKS (chunk) {
        uint32_t *rows = rtk_frame_chunk(frame, step->result, chunk);
        rtk_cursor *cursors = rtk_frame_chunk(frame, step->a, chunk);
        uint32_t finished = 0;
        RTK_FOR_BITS (i, frame->active.words[chunk]) {
            rows[i] = rtk_cursor_next(binding, &cursors[i]);
            finished |= (uint32_t)(rows[i] == RTK_NONE) << i;
        }
        hold(frame, &frame->scopes[step->number].waiting, chunk, finished);
    }
    return go_on(step, frame);
}

RTK_STEP(again)
{
    return focus(frame) ? step + step->jump : step + 1;
}

// Moves the current run of repeats into its lanes' counters, which a block's first call clears.
static void settle(const rtk_step *step, rtk_frame *frame)
{
    uint32_t run = frame->run, chunks = frame->program->lanes / RTK_CHUNK_LANES;
    for (uint32_t chunk = 0; chunk < chunks; chunk++) {
        uint32_t *counters = rtk_frame_chunk(frame, step->a, chunk);
        uint32_t word = frame->runners.words[chunk], kept = frame->repeats == 0 ? 0 : UINT32_MAX;
        RTK_FOR_LANES (i) {
            counters[i] = (counters[i] & kept) + (rtk_lane_is_set(word, i) ? run : 0);
        }
    }
    frame->run = 0;
}

static void enforce_limit(const rtk_step *step, rtk_frame *frame)
{
    const uint32_t *counters = rtk_frame_chunk(frame, step->a, 0);
    uint32_t highest = 0;
    settle(step, frame);
    for (uint32_t chunk = 0; chunk < RTK_BLOCK_CHUNKS; chunk++) {
        RTK_FOR_BITS (i, frame->alive.words[chunk]) {
            uint32_t lane = chunk * RTK_CHUNK_LANES + i;
            if (counters[lane] == RTK_ITERATION_LIMIT) {
                rtk_frame_fault(frame, lane, step, RTK_FAULT_ITERATIONS, 0);
            } else if (counters[lane] > highest) {
                highest = counters[lane];
            }
        }
    }
    frame->next_check = RTK_ITERATION_LIMIT - highest;
}

static void park_all_but_lowest(rtk_frame *frame, rtk_mask *parked)
{
    uint32_t lowest_row = RTK_NONE, kept = 0;
    RTK_FOR_CHUNKS (chunk) {
        RTK_FOR_BITS (i, frame->active.words[chunk]) {
            uint32_t row = rtk_frame_row(frame, chunk * RTK_CHUNK_LANES + i);
            kept = row < lowest_row ? chunk : kept;
            lowest_row = row < lowest_row ? row : lowest_row;
        }
    }
    RTK_FOR_CHUNKS (chunk) {
        hold(frame, parked, chunk, chunk == kept ? 0 : UINT32_MAX);
    }
    focus(frame);
}

RTK_STEP(repeat)
{
    rtk_mask *parked = &frame->scopes[step->number].parked;
    if (focus(frame)) {
        if (frame->repeats == 0 || memcmp(&frame->runners, &frame->active, sizeof(rtk_mask)) != 0) {
            settle(step, frame);
            frame->runners = frame->active;
        }
        frame->run++;
        frame->repeats += frame->repeats < RTK_ITERATION_LIMIT;
        if (--frame->next_check == 0) {
            enforce_limit(step, frame);
            focus(frame);
        }
    }
    if (frame->first == frame->last) {
        wake(frame, *parked);
        *parked = (rtk_mask){0};
        if (!focus(frame)) {
            return step + 1;
        }
    }
    if (frame->repeats > LONG_RUN && frame->last - frame->first > 1) {
        park_all_but_lowest(frame, parked);
    }
    return step + step->jump;
}

RTK_STEP(check)
{
    RTK_FOR_CHUNKS (chunk) {
        uint32_t passed = pack(rtk_frame_chunk(frame, step->a, chunk));
        RTK_FOR_BITS (i, frame->active.words[chunk] & ~passed) {
            rtk_frame_fault(frame, chunk * RTK_CHUNK_LANES + i, step, RTK_FAULT_CHECK, 0);
        }
    }
    return step + 1;
}

RTK_STEP(bounds)
{
    const uint32_t length = step->number;
    RTK_FOR_CHUNKS (chunk) {
        const uint32_t *index = rtk_frame_chunk(frame, step->a, chunk);
        uint32_t outside[RTK_CHUNK_LANES];
        RTK_FOR_LANES (i) {
            outside[i] = index[i] >= length;
        }
        RTK_FOR_BITS (i, frame->active.words[chunk] & pack(outside)) {
            rtk_frame_fault(frame, chunk * RTK_CHUNK_LANES + i, step, RTK_FAULT_INDEX, index[i]);
        }
    }
    return step + 1;
}

RTK_STEP(site)
{
    const rtk_binding *grid = rtk_step_binding(step, frame);
    const uint32_t width = (uint32_t)grid->shape[0], height = (uint32_t)grid->shape[1],
                   depth = (uint32_t)grid->shape[2];
    RTK_FOR_CHUNKS (chunk) {
        uint32_t *rows = rtk_frame_chunk(frame, step->result, chunk);
        const uint32_t *x = rtk_frame_chunk(frame, step->a, chunk);
        const uint32_t *y = rtk_frame_chunk(frame, step->b, chunk);
        const uint32_t *z = rtk_frame_chunk(frame, step->c, chunk);
        uint32_t outside[RTK_CHUNK_LANES];
        RTK_FOR_LANES (i) {
            outside[i] = (x[i] >= width) | (y[i] >= height) | (z[i] >= depth);
            rows[i] = (z[i] * height + y[i]) * width + x[i];
        }
        RTK_FOR_BITS (i, frame->active.words[chunk] & pack(outside)) {
            uint64_t value = 0;
            rows[i] = rtk_site(grid, (int32_t)x[i], (int32_t)y[i], (int32_t)z[i], &value);
            if (rows[i] == RTK_NONE) {
                rtk_frame_fault(frame, chunk * RTK_CHUNK_LANES + i, step, RTK_FAULT_SITE, value);
            }
        }
    }
    return step + 1;
}

RTK_STEP(stop)
{
    (void)step;
    (void)frame;
    return NULL;
}

const rtk_control_steps RTK_ISA_SYMBOL(rtk_control_path) = {
    .open = open_scope,
    .branch = branch,
    .other_branch = other_branch,
    .close = close_scope,
    .leave = leave,
    .leave_all = leave_all,
    .next = next,
    .again = again,
    .repeat = repeat,
    .check = check,
    .bounds = bounds,
    .site = site,
    .stop = stop,
};
