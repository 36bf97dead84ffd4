// Vector loops that move values between registers and columns.
#include "plan/runtime.h"
#include "plan/steps.h"

RTK_MAP(copy_32, uint32_t, uint32_t, char, char, a[i])
RTK_MAP(copy_64, uint64_t, uint64_t, char, char, a[i])
RTK_MAP(copy_bool, uint8_t, uint32_t, char, char, a[i])
RTK_MAP(copy_f32, float, float, char, char, rtk_canonical_f32(a[i]))
RTK_MAP(copy_f64, double, double, char, char, rtk_canonical_f64(a[i]))
RTK_MAP(widen, uint32_t, uint8_t, char, char, a[i] != 0)

// Taking both values as arguments loads them whatever the condition, so this needs no branch.
static inline uint32_t choose_32(uint32_t condition, uint32_t yes, uint32_t no)
{
    return condition != 0 ? yes : no;
}

static inline uint64_t choose_64(uint32_t condition, uint64_t yes, uint64_t no)
{
    uint64_t all = 0 - (uint64_t)condition;
    return (yes & all) | (no & ~all);
}

RTK_MAP(select_32, uint32_t, uint32_t, uint32_t, uint32_t, choose_32(a[i], b[i], c[i]))
RTK_MAP(select_64, uint64_t, uint32_t, uint64_t, uint64_t, choose_64(a[i], b[i], c[i]))

// Written with masks of bits, since a compiler would turn a choice into a conditional store.
#define BLEND(name, R, A, expression)                                                              \
    RTK_STEP(name)                                                                                 \
    {                                                                                              \
        const rtk_place to = step->result, from = step->a;                                         \
        R *result = rtk_frame_chunk(frame, to, frame->first);                                      \
        const A *a = rtk_frame_chunk(frame, from, frame->first);                                   \
        RTK_FOR_CHUNKS (chunk) {                                                                   \
            uint32_t word = frame->active.words[chunk];                                            \
            RTK_FOR_LANES (i) {                                                                    \
                R all = (R)(0 - (R)rtk_lane_is_set(word, i));                                      \
                result[i] = (R)(((R)(expression) & all) | (result[i] & ~all));                     \
            }                                                                                      \
            result += RTK_CHUNK_LANES;                                                             \
            a = rtk_next_chunk(a, from);                                                           \
        }                                                                                          \
        return step + 1;                                                                           \
    }

BLEND(blend_32, uint32_t, uint32_t, a[i])
BLEND(blend_64, uint64_t, uint64_t, a[i])
BLEND(blend_bool, uint8_t, uint32_t, a[i])
BLEND(blend_f32, uint32_t, float, rtk_bits_f32(rtk_canonical_f32(a[i])))
BLEND(blend_f64, uint64_t, double, rtk_pack_f64(a[i]))

// A local array holds element 0 of every lane, then element 1, and so on.
#define FILL(name, T)                                                                              \
    RTK_STEP(name)                                                                                 \
    {                                                                                              \
        const size_t lanes = frame->program->lanes, length = step->number;                         \
        RTK_FOR_CHUNKS (chunk) {                                                                   \
            T *result = rtk_frame_chunk(frame, step->result, chunk);                               \
            const T *a = rtk_frame_chunk(frame, step->a, chunk);                                   \
            for (size_t element = 0; element < length; element++, result += lanes) {               \
                RTK_FOR_LANES (i) {                                                                \
                    result[i] = a[i];                                                              \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        return step + 1;                                                                           \
    }

FILL(fill_32, uint32_t)
FILL(fill_64, uint64_t)

#define BROADCAST(name, T)                                                                         \
    RTK_STEP(name)                                                                                 \
    {                                                                                              \
        T *result = rtk_frame_chunk(frame, step->result, 0);                                       \
        T value = (T)rtk_launch_value(frame->program->plan, rtk_step_instruction(step, frame),     \
                                      frame->launch);                                              \
        RTK_FOR_LANES (i) {                                                                        \
            result[i] = value;                                                                     \
        }                                                                                          \
        return step + 1;                                                                           \
    }

BROADCAST(broadcast_32, uint32_t)
BROADCAST(broadcast_64, uint64_t)

// The lanes of the active chunks that have a row.
typedef struct lane_range {
    uint32_t begin, count;
} lane_range;

static inline lane_range lanes_with_rows(const rtk_frame *frame)
{
    uint32_t begin = frame->first * RTK_CHUNK_LANES, end = frame->last * RTK_CHUNK_LANES;
    return (lane_range){begin, (end < frame->lane_count ? end : frame->lane_count) - begin};
}

RTK_STEP(rows)
{
    lane_range lanes = lanes_with_rows(frame);
    uint32_t *restrict result = rtk_frame_chunk(frame, step->result, frame->first);
    for (uint32_t i = 0; i < lanes.count; i++) {
        result[i] = rtk_frame_row(frame, lanes.begin + i);
    }
    return step + 1;
}

// Consecutive sites need a division only where a line of the grid begins.
static void coordinates(const rtk_launch *launch, rtk_context axis, uint32_t row, uint32_t count,
                        uint32_t *result)
{
    uint32_t width = (uint32_t)launch->shape[0], slope = axis == RTK_CONTEXT_SITE_X;
    while (count > 0) {
        uint32_t value = (uint32_t)rtk_row_value(launch, axis, row);
        uint32_t run = width - row % width < count ? width - row % width : count;
        for (uint32_t i = 0; i < run; i++) {
            result[i] = value + i * slope;
        }
        result += run;
        row += run;
        count -= run;
    }
}

RTK_STEP(context)
{
    const rtk_launch *launch = frame->launch;
    rtk_context which = (rtk_context)step->number;
    lane_range lanes = lanes_with_rows(frame);
    uint32_t row = frame->first_row + lanes.begin;
    void *result = rtk_frame_chunk(frame, step->result, frame->first);
    uint32_t *narrow = result;
    if (which == RTK_CONTEXT_ENTITY) {
        for (uint32_t i = 0; i < lanes.count; i++) {
            ((uint64_t *)result)[i] =
                rtk_row_value(launch, RTK_CONTEXT_ENTITY, rtk_frame_row(frame, lanes.begin + i));
        }
    } else if (frame->rows != NULL) {
        for (uint32_t i = 0; i < lanes.count; i++) {
            narrow[i] = (uint32_t)rtk_row_value(launch, which, frame->rows[lanes.begin + i]);
        }
    } else if (which != RTK_CONTEXT_RANDOM_ID) {
        coordinates(launch, which, row, lanes.count, narrow);
    } else if (launch->entities != NULL) {
        const uint64_t *entities = launch->entities + row;
        for (size_t i = 0; i < lanes.count; i++) {
            narrow[i] = (uint32_t)entities[i];
        }
    } else {
        return rows(step, frame);
    }
    return step + 1;
}

static inline bool are_consecutive(const uint32_t *row)
{
    if (row[RTK_CHUNK_LANES - 1] - row[0] != RTK_CHUNK_LANES - 1) {
        return false;
    }
    uint32_t differences = 0;
    RTK_FOR_LANES (i) {
        differences |= row[i] - i - row[0];
    }
    return differences == 0;
}

// A stencil over a grid reads consecutive rows nearly everywhere, which takes no gathering.
#define GATHER(name, R, T, suffix)                                                                 \
    RTK_STEP(name)                                                                                 \
    {                                                                                              \
        uint32_t number = rtk_step_instruction(step, frame)->immediates[1];                        \
        const T *column = rtk_step_binding(step, frame)->columns[number];                          \
        RTK_FOR_CHUNKS (chunk) {                                                                   \
            R *result = rtk_frame_chunk(frame, step->result, chunk);                               \
            const uint32_t *row = rtk_frame_chunk(frame, step->a, chunk);                          \
            uint32_t word = frame->active.words[chunk];                                            \
            if (word != UINT32_MAX) {                                                              \
                RTK_FOR_BITS (i, word) {                                                           \
                    result[i] = column[row[i]] suffix;                                             \
                }                                                                                  \
            } else if (are_consecutive(row)) {                                                     \
                const T *items = column + row[0];                                                  \
                RTK_FOR_LANES (i) {                                                                \
                    result[i] = items[i] suffix;                                                   \
                }                                                                                  \
            } else {                                                                               \
                for (uint32_t i = 0; i < RTK_CHUNK_LANES; i++) {                                   \
                    result[i] = column[row[i]] suffix;                                             \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        return step + 1;                                                                           \
    }

GATHER(gather_32, uint32_t, uint32_t, )
GATHER(gather_64, uint64_t, uint64_t, )
GATHER(gather_bool, uint32_t, uint8_t, != 0)

const rtk_move_steps RTK_ISA_SYMBOL(rtk_move_path) = {
    .copy = {copy_32, copy_64, copy_bool, copy_f32, copy_f64},
    .blend = {blend_32, blend_64, blend_bool, blend_f32, blend_f64},
    .widen = widen,
    .select = {select_32, select_64},
    .fill = {fill_32, fill_64},
    .broadcast = {broadcast_32, broadcast_64},
    .rows = rows,
    .context = context,
    .gather = {gather_32, gather_64, gather_bool},
};
