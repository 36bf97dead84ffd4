// Runs a scalar program. Each step jumps straight to the next one's code, which takes one branch
// where a switch takes two.
#include "plan/runtime.h"
#include "plan/scalar.h"

#define A slots[step->a]
#define B slots[step->b]
#define C slots[step->c]
#define RESULT slots[step->result]
#define ADDRESS(type) ((type *)(uintptr_t)A)

#define FROM_BOOL (rtk_bool)
#define FROM_I32 rtk_unpack_i32
#define FROM_U32 rtk_unpack_u32
#define FROM_I64 rtk_unpack_i64
#define FROM_U64 rtk_unpack_u64
#define FROM_FX rtk_unpack_fx
#define FROM_F32 rtk_unpack_f32
#define FROM_F64 rtk_unpack_f64
#define FROM_ENTITY rtk_unpack_entity

// A NaN keeps its payload until it is stored.
#define TO_BOOL (uint64_t)
#define TO_I32 rtk_pack_i32
#define TO_U32 rtk_pack_u32
#define TO_I64 rtk_pack_i64
#define TO_U64 rtk_pack_u64
#define TO_FX rtk_pack_fx
#define TO_F32 rtk_bits_f32
#define TO_F64 rtk_bits_f64
#define TO_ENTITY rtk_pack_entity

#define GO_TO(next)                                                                                \
    step = (next);                                                                                 \
    goto *labels[step->code]
#define GO_ON GO_TO(step + 1)
#define FAIL_IF(condition, kind, value)                                                            \
    if (condition) {                                                                               \
        rtk_part_fault(part, (uint32_t)slots[RTK_SLOT_ROW], step->instruction, kind, value);       \
        goto failed;                                                                               \
    }

#define TRANSFER(name, statement)                                                                  \
    code_##name##_ITEM : FAIL_IF(C >= step->number, RTK_FAULT_INDEX, C)                            \
    {                                                                                              \
        size_t item = (size_t)(B * step->number + C);                                              \
        statement;                                                                                 \
        GO_ON;                                                                                     \
    }                                                                                              \
    code_##name:                                                                                   \
    {                                                                                              \
        size_t item = (size_t)B;                                                                   \
        statement;                                                                                 \
        GO_ON;                                                                                     \
    }

#define OPERATE(name, R, call)                                                                     \
    code_##name:                                                                                   \
    {                                                                                              \
        uint64_t bits = TO_##R(call);                                                              \
        RESULT = bits;                                                                             \
        if (RTK_##R == RTK_BOOL && bits == step->jump_if) {                                        \
            GO_TO(steps + step->number);                                                           \
        }                                                                                          \
        GO_ON;                                                                                     \
    }

static uint64_t operand_bits(const rtk_scalar_program *program, const uint64_t *slots,
                             const rtk_instruction *instruction, uint32_t operand)
{
    if (operand >= instruction->operand_count || instruction->operands[operand] == RTK_NONE) {
        return 0;
    }
    uint32_t source = instruction->operands[operand];
    return rtk_canonical_bits(program->plan->instructions[source].type,
                              slots[program->slots[source]]);
}

static void open_cursor(const rtk_scalar_program *program, const rtk_launch *launch,
                        const uint64_t *slots, const rtk_scalar_step *step)
{
    const rtk_instruction *each = &program->plan->instructions[step->instruction];
    uint32_t operands[5];
    for (uint32_t i = 0; i < 5; i++) {
        operands[i] = (uint32_t)operand_bits(program, slots, each, i);
    }
    uint64_t self = rtk_row_value(launch, RTK_CONTEXT_ENTITY, (uint32_t)slots[RTK_SLOT_ROW]);
    rtk_cursor_open(ADDRESS(rtk_cursor), (rtk_each)each->immediates[1], self, operands[0],
                    operands[1], operands[2], operands[3], (int32_t)operands[4]);
}

static void add_to_total(const rtk_plan *plan, const rtk_launch *launch, rtk_part *part,
                         const uint64_t *slots, const rtk_scalar_step *step)
{
    const rtk_instruction *total = &plan->instructions[step->instruction];
    const rtk_accumulator *accumulator = rtk_accumulator_for(plan, total);
    uint32_t offset = launch->bindings[total->immediates[0]].total_offsets[total->immediates[1]];
    accumulator->add(part->totals + offset + A * accumulator->words, &B, 1);
}

static bool queue_effect(const rtk_scalar_program *program, rtk_part *part, const uint64_t *slots,
                         uint32_t at)
{
    const rtk_instruction *effect = &program->plan->instructions[at];
    uint64_t *words =
        rtk_part_queue(part, (uint32_t)slots[RTK_SLOT_ROW], at, effect->operand_count);
    for (uint32_t i = 0; words != NULL && i < effect->operand_count; i++) {
        words[i] = operand_bits(program, slots, effect, i);
    }
    return words != NULL;
}

static inline uint32_t site_of(const rtk_binding *grid, uint32_t x, uint32_t y, uint32_t z,
                               uint64_t *outside)
{
    uint32_t width = (uint32_t)grid->shape[0], height = (uint32_t)grid->shape[1];
    if (__builtin_expect(x < width && y < height && z == 0, 1)) {
        return y * width + x;
    }
    return rtk_site(grid, (int32_t)x, (int32_t)y, (int32_t)z, outside);
}

static void fill(const uint64_t *slots, const rtk_scalar_step *step)
{
    uint64_t value = B, *wide = ADDRESS(uint64_t);
    uint32_t length = step->number, *narrow = ADDRESS(uint32_t);
    if (step->c == sizeof *wide) {
        for (uint32_t i = 0; i < length; i++) {
            wide[i] = value;
        }
    } else {
        for (uint32_t i = 0; i < length; i++) {
            narrow[i] = (uint32_t)value;
        }
    }
}

void rtk_scalar_run(const rtk_scalar_program *program, const rtk_launch *launch, rtk_part *part,
                    uint32_t begin, uint32_t end)
{
    static const void *const labels[] = {
#define RTK_OP1(name, R, X) &&code_##name,
#define RTK_OP2(name, R, X, Y) &&code_##name,
#define RTK_OP3(name, R, X, Y, Z) &&code_##name,
#include "ops/table.h"
#undef RTK_OP1
#undef RTK_OP2
#undef RTK_OP3
#define LABEL(name) &&code_##name,
        RTK_SCALAR_CODES(LABEL)};

    const rtk_plan *plan = program->plan;
    const rtk_binding *bindings = launch->bindings;
    const rtk_scalar_step *const steps = program->steps, *step;
    uint64_t *const slots = (void *)((char *)part->scratch + program->slots_offset);
    uint32_t iterations = 0;
    rtk_location location;
    uint64_t outside = 0;

    slots[RTK_SLOT_ZERO] = 0;
    GO_TO(steps);

    // clang-format off
#define RTK_OP1(name, R, X) OPERATE(name, R, rtk_##name(FROM_##X(A)))
#define RTK_OP2(name, R, X, Y) OPERATE(name, R, rtk_##name(FROM_##X(A), FROM_##Y(B)))
#define RTK_OP3(name, R, X, Y, Z) OPERATE(name, R, rtk_##name(FROM_##X(A), FROM_##Y(B), FROM_##Z(C)))
#include "ops/table.h"

    TRANSFER(LOAD8, RESULT = ADDRESS(uint8_t)[item] != 0)
    TRANSFER(LOAD32, RESULT = ADDRESS(uint32_t)[item])
    TRANSFER(LOAD64, RESULT = ADDRESS(uint64_t)[item])
    TRANSFER(STORE8, ADDRESS(uint8_t)[item] = (uint8_t)RESULT)
    TRANSFER(STORE32, ADDRESS(uint32_t)[item] = (uint32_t)RESULT)
    TRANSFER(STORE64, ADDRESS(uint64_t)[item] = RESULT)
    TRANSFER(STORE_F32, ADDRESS(uint32_t)[item] = (uint32_t)rtk_canonical_bits(RTK_F32, RESULT))
    TRANSFER(STORE_F64, ADDRESS(uint64_t)[item] = rtk_canonical_bits(RTK_F64, RESULT))
    // clang-format on

code_CONSTANT:
    RESULT = (uint64_t)step->b << 32 | step->a;
    GO_ON;
code_LAUNCH_VALUE:
    RESULT = rtk_launch_value(plan, &plan->instructions[step->instruction], launch);
    GO_ON;
code_ROW_VALUE:
    RESULT = rtk_row_value(launch, (rtk_context)step->number, (uint32_t)slots[RTK_SLOT_ROW]);
    GO_ON;
code_COLUMN:
    RESULT =
        (uintptr_t)bindings[step->b].columns[A * bindings[step->b].column_count + step->number];
    GO_ON;
code_IN_SCRATCH:
    RESULT = (uintptr_t)((char *)part->scratch + step->number);
    GO_ON;
code_IN_TABLES:
    RESULT = (uintptr_t)(program->tables + step->number);
    GO_ON;
code_COPY:
    RESULT = A;
    GO_ON;
code_SELECT:
    RESULT = slots[A != 0 ? step->b : step->c];
    GO_ON;
code_FILL:
    fill(slots, step);
    GO_ON;
code_HAS:
    RESULT = (uint64_t)rtk_find(launch, &bindings[step->number], A, &location);
    GO_ON;
code_FIND:
    FAIL_IF(!rtk_find(launch, &bindings[step->number], A, &location), RTK_FAULT_MISSING, A)
    RESULT = location.row;
    slots[step->result + 1] = location.table;
    GO_ON;
code_KEY:
    RESULT = bindings[step->number].keys[A] & (step->b != 0 ? UINT64_MAX : UINT32_MAX);
    GO_ON;
code_SITE:
    RESULT = site_of(&bindings[step->number], (uint32_t)A, (uint32_t)B, (uint32_t)C, &outside);
    FAIL_IF(RESULT == RTK_NONE, RTK_FAULT_SITE, outside)
    GO_ON;
code_OPEN:
    open_cursor(program, launch, slots, step);
    GO_ON;
code_NEXT:
    RESULT = rtk_cursor_next(&bindings[step->b], ADDRESS(rtk_cursor));
    if (RESULT != RTK_NONE) {
        GO_ON;
    }
    GO_TO(steps + step->number);
code_BRANCH:
    if (A != step->jump_if) {
        GO_ON;
    }
    GO_TO(steps + step->number);
code_REPEAT:
    FAIL_IF(++iterations == RTK_ITERATION_LIMIT, RTK_FAULT_ITERATIONS, 0)
    GO_TO(steps + step->number);
code_JUMP:
    GO_TO(steps + step->number);
code_CHECK:
    FAIL_IF(A == 0, RTK_FAULT_CHECK, 0)
    GO_ON;
code_TOTAL:
    FAIL_IF(A >= step->number, RTK_FAULT_INDEX, A)
    add_to_total(plan, launch, part, slots, step);
    GO_ON;
code_EFFECT:
    if (queue_effect(program, part, slots, step->instruction)) {
        GO_ON;
    }
failed:
    if (plan->order != RTK_ORDER_PARALLEL) {
        return;
    }
code_NEXT_ROW:
    while (begin < end) {
        uint32_t row = part->rows != NULL ? part->rows[begin] : begin;
        begin++;
        if (row < part->fault.row) {
            slots[RTK_SLOT_ROW] = row;
            iterations = 0;
            GO_TO(steps + program->body);
        }
    }
}
