// Steps that visit the active lanes one by one, because each goes to its own place in memory or
// costs too much to waste.
#include "plan/analysis.h"
#include "plan/runtime.h"
#include "plan/steps.h"

// Defines a step that runs `statement` for each active lane `i`, after `preparation`.
#define VISIT(name, R, A, C, preparation, statement)                                               \
    RTK_STEP(name)                                                                                 \
    {                                                                                              \
        preparation;                                                                               \
        RTK_FOR_CHUNKS (chunk) {                                                                   \
            R *result = rtk_frame_chunk(frame, step->result, chunk);                               \
            A *a = rtk_frame_chunk(frame, step->a, chunk);                                         \
            const uint32_t *b = rtk_frame_chunk(frame, step->b, chunk);                            \
            const C *c = rtk_frame_chunk(frame, step->c, chunk);                                   \
            (void)result, (void)b, (void)c;                                                        \
            RTK_FOR_BITS (i, frame->active.words[chunk]) {                                         \
                statement;                                                                         \
            }                                                                                      \
        }                                                                                          \
        return step + 1;                                                                           \
    }

#define COLUMNS                                                                                    \
    const size_t length = step->number;                                                            \
    const rtk_binding *binding = rtk_step_binding(step, frame);                                    \
    void *const *columns = binding->columns + rtk_step_instruction(step, frame)->immediates[1]
#define OWN_ITEM(T) ((T *)*columns)[a[i] * length + b[i]]
#define FOUND_ITEM(T)                                                                              \
    ((T *)columns[(size_t)a[i].table * binding->column_count])[a[i].row * length + b[i]]

VISIT(read_32, uint32_t, uint32_t, char, COLUMNS, result[i] = OWN_ITEM(uint32_t))
VISIT(read_64, uint64_t, uint32_t, char, COLUMNS, result[i] = OWN_ITEM(uint64_t))
VISIT(read_bool, uint32_t, uint32_t, char, COLUMNS, result[i] = OWN_ITEM(uint8_t) != 0)

VISIT(look_up_32, uint32_t, rtk_location, char, COLUMNS, result[i] = FOUND_ITEM(uint32_t))
VISIT(look_up_64, uint64_t, rtk_location, char, COLUMNS, result[i] = FOUND_ITEM(uint64_t))
VISIT(look_up_bool, uint32_t, rtk_location, char, COLUMNS, result[i] = FOUND_ITEM(uint8_t) != 0)

VISIT(write_32, char, uint32_t, uint32_t, COLUMNS, OWN_ITEM(uint32_t) = c[i])
VISIT(write_64, char, uint32_t, uint64_t, COLUMNS, OWN_ITEM(uint64_t) = c[i])
VISIT(write_bool, char, uint32_t, uint32_t, COLUMNS, OWN_ITEM(uint8_t) = (uint8_t)c[i])
VISIT(write_f32, char, uint32_t, float, COLUMNS, OWN_ITEM(float) = rtk_canonical_f32(c[i]))
VISIT(write_f64, char, uint32_t, double, COLUMNS, OWN_ITEM(double) = rtk_canonical_f64(c[i]))

#define LANES const size_t lanes = frame->program->lanes
VISIT(get_constant_32, uint32_t, uint32_t, char, , result[i] = a[b[i]])
VISIT(get_constant_64, uint64_t, uint64_t, char, , result[i] = a[b[i]])
VISIT(get_32, uint32_t, uint32_t, char, LANES, result[i] = a[b[i] * lanes + i])
VISIT(get_64, uint64_t, uint64_t, char, LANES, result[i] = a[b[i] * lanes + i])
VISIT(put_32, char, uint32_t, uint32_t, LANES, a[b[i] * lanes + i] = c[i])
VISIT(put_64, char, uint64_t, uint64_t, LANES, a[b[i] * lanes + i] = c[i])

#define KEYS const uint64_t *keys = rtk_step_binding(step, frame)->keys
VISIT(key_32, uint32_t, uint32_t, char, KEYS, result[i] = (uint32_t)keys[a[i]])
VISIT(key_64, uint64_t, uint32_t, char, KEYS, result[i] = keys[a[i]])

// The copies tell the compiler that no result changes them.
#define LOOKUP                                                                                     \
    const rtk_launch launch = *frame->launch;                                                      \
    const rtk_binding lookup = *rtk_step_binding(step, frame)
VISIT(has, uint32_t, uint64_t, char, LOOKUP,
      result[i] = (uint32_t)rtk_find(&launch, &lookup, a[i], &(rtk_location){0}))
VISIT(
    find, rtk_location, uint64_t, char, LOOKUP, if (!rtk_find(&launch, &lookup, a[i], &result[i])) {
        rtk_frame_fault(frame, chunk * RTK_CHUNK_LANES + i, step, RTK_FAULT_MISSING, a[i]);
    })

// clang-format off
#define COSTLY(UNARY, BINARY)                                                                      \
    BINARY(floordiv, i32) BINARY(floordiv, u32) BINARY(floordiv, i64) BINARY(floordiv, u64)        \
    BINARY(floordiv, fx) BINARY(floordiv, f32) BINARY(mod, u32) BINARY(mod, i64) BINARY(mod, u64)  \
    BINARY(pow, i32) BINARY(pow, u32) BINARY(pow, i64) BINARY(pow, u64) BINARY(pow, fx)            \
    BINARY(atan2, fx) UNARY(sin, fx, fx) UNARY(cos, fx, fx) UNARY(tan, fx, fx) UNARY(exp, fx, fx)  \
    UNARY(log, fx, fx) UNARY(normal, fx, u64)
// clang-format on

#define DEFINE_UNARY(name, t, operand)                                                             \
    VISIT(costly_##name##_##t, rtk_##t, rtk_##operand, char, , result[i] = rtk_##name##_##t(a[i]))
#define DEFINE_BINARY(name, t)                                                                     \
    VISIT(costly_##name##_##t, rtk_##t, rtk_##t, char, ,                                           \
          result[i] = rtk_##name##_##t(a[i], ((const rtk_##t *)(const void *)b)[i]))
COSTLY(DEFINE_UNARY, DEFINE_BINARY)

#define LIST_BINARY(name, t) [RTK_OPERATION_##name##_##t] = costly_##name##_##t,
#define LIST_UNARY(name, t, operand) LIST_BINARY(name, t)

static inline uint64_t packed(const rtk_frame *frame, const rtk_instruction *instruction,
                              uint32_t operand, uint32_t chunk, uint32_t i)
{
    if (operand >= instruction->operand_count || instruction->operands[operand] == RTK_NONE) {
        return 0;
    }
    uint32_t source = instruction->operands[operand];
    uint32_t type = frame->program->plan->instructions[source].type;
    const void *lanes = rtk_frame_chunk(frame, frame->program->places[source], chunk);
    return rtk_canonical_bits(type, rtk_is_wide(type) ? ((const uint64_t *)lanes)[i]
                                                      : ((const uint32_t *)lanes)[i]);
}

RTK_STEP(open_cursors)
{
    const rtk_instruction *each = rtk_step_instruction(step, frame);
    RTK_FOR_CHUNKS (chunk) {
        rtk_cursor *cursors = rtk_frame_chunk(frame, step->result, chunk);
        RTK_FOR_BITS (i, frame->active.words[chunk]) {
            uint32_t row = rtk_frame_row(frame, chunk * RTK_CHUNK_LANES + i), operands[5];
            for (uint32_t operand = 0; operand < 5; operand++) {
                operands[operand] = (uint32_t)packed(frame, each, operand, chunk, i);
            }
            rtk_cursor_open(&cursors[i], (rtk_each)each->immediates[1],
                            rtk_row_value(frame->launch, RTK_CONTEXT_ENTITY, row), operands[0],
                            operands[1], operands[2], operands[3], (int32_t)operands[4]);
        }
    }
    return step + 1;
}

RTK_STEP(total)
{
    const rtk_plan *plan = frame->program->plan;
    const rtk_instruction *instruction = rtk_step_instruction(step, frame);
    const rtk_accumulator *accumulator = rtk_accumulator_for(plan, instruction);
    const bool wide = rtk_is_wide(plan->instructions[instruction->operands[1]].type);
    uint64_t *words = frame->part->totals +
                      rtk_step_binding(step, frame)->total_offsets[instruction->immediates[1]];
    RTK_FOR_CHUNKS (chunk) {
        const uint32_t *index = rtk_frame_chunk(frame, step->a, chunk);
        const void *lanes = rtk_frame_chunk(frame, step->b, chunk);
        uint64_t values[RTK_CHUNK_LANES];
        uint32_t count = 0, element = 0;
        // Neighbouring lanes with the same index share a call.
        RTK_FOR_BITS (i, frame->active.words[chunk]) {
            if (index[i] != element && count > 0) {
                accumulator->add(words + (size_t)element * accumulator->words, values, count);
                count = 0;
            }
            element = index[i];
            values[count++] = wide ? ((const uint64_t *)lanes)[i] : ((const uint32_t *)lanes)[i];
        }
        if (count > 0) {
            accumulator->add(words + (size_t)element * accumulator->words, values, count);
        }
    }
    return step + 1;
}

RTK_STEP(effect)
{
    const rtk_instruction *instruction = rtk_step_instruction(step, frame);
    RTK_FOR_CHUNKS (chunk) {
        RTK_FOR_BITS (i, frame->active.words[chunk]) {
            uint32_t lane = chunk * RTK_CHUNK_LANES + i;
            uint64_t *words = rtk_part_queue(frame->part, rtk_frame_row(frame, lane),
                                             step->instruction, instruction->operand_count);
            if (words == NULL) {
                rtk_frame_fault(frame, lane, step, RTK_FAULT_MEMORY, 0);
                continue;
            }
            for (uint32_t operand = 0; operand < instruction->operand_count; operand++) {
                words[operand] = packed(frame, instruction, operand, chunk, i);
            }
        }
    }
    return step + 1;
}

const rtk_lane_steps rtk_lane_path = {
    .read = {read_32, read_64, read_bool},
    .look_up = {look_up_32, look_up_64, look_up_bool},
    .write = {write_32, write_64, write_bool, write_f32, write_f64},
    .get_constant = {get_constant_32, get_constant_64},
    .get = {get_32, get_64},
    .put = {put_32, put_64},
    .key = {key_32, key_64},
    .has = has,
    .find = find,
    .open_cursors = open_cursors,
    .total = total,
    .effect = effect,
    .costly = {COSTLY(LIST_UNARY, LIST_BINARY)},
};
