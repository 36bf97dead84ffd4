// docs/plans.md followed to the letter, one row and one instruction at a time. It shares only the
// arithmetic and the helpers of ops/launch.h with the interpreter.
#ifndef RTK_TESTS_PLAN_ORACLE_H
#define RTK_TESTS_PLAN_ORACLE_H

#include "ops/ops.h"
#include "ops/total.h"
#include "stage.h"

#define LOWER_BOOL(prefix) prefix##_bool
#define LOWER_I32(prefix) prefix##_i32
#define LOWER_U32(prefix) prefix##_u32
#define LOWER_I64(prefix) prefix##_i64
#define LOWER_U64(prefix) prefix##_u64
#define LOWER_FX(prefix) prefix##_fx
#define LOWER_F32(prefix) prefix##_f32
#define LOWER_F64(prefix) prefix##_f64
#define LOWER_ENTITY(prefix) prefix##_entity
#define GIVEN(T, i) LOWER_##T(rtk_unpack)(given[i])
#define DEFINE_ORACLE(name, R, ...)                                                                \
    static uint64_t oracle_##name(const uint64_t *given)                                           \
    {                                                                                              \
        return LOWER_##R(rtk_pack)(rtk_##name(__VA_ARGS__));                                       \
    }
#define RTK_OP1(name, R, A) DEFINE_ORACLE(name, R, GIVEN(A, 0))
#define RTK_OP2(name, R, A, B) DEFINE_ORACLE(name, R, GIVEN(A, 0), GIVEN(B, 1))
#define RTK_OP3(name, R, A, B, C) DEFINE_ORACLE(name, R, GIVEN(A, 0), GIVEN(B, 1), GIVEN(C, 2))
#include "ops/table.h"
#undef RTK_OP1
#undef RTK_OP2
#undef RTK_OP3

static uint64_t (*const oracles[])(const uint64_t *) = {
#define RTK_OP1(name, R, A) oracle_##name,
#define RTK_OP2(name, R, A, B) oracle_##name,
#define RTK_OP3(name, R, A, B, C) oracle_##name,
#include "ops/table.h"
#undef RTK_OP1
#undef RTK_OP2
#undef RTK_OP3
};

#define TOTAL_MODE(T, t, number, name)                                                             \
    if (type == RTK_##T && mode == number) {                                                       \
        _Static_assert(3 * RTK_TOTAL_WORDS_##name##_##t <= TOTAL_WORDS, "the stage has room");     \
        rtk_total_##name##_##t(words + index * RTK_TOTAL_WORDS_##name##_##t,                       \
                               rtk_unpack_##t(bits));                                              \
    }
#define TOTAL_TYPE(T, t) TOTAL_MODE(T, t, 0, add) TOTAL_MODE(T, t, 1, min) TOTAL_MODE(T, t, 2, max)

static void oracle_total(uint64_t *words, uint32_t type, uint32_t mode, size_t index, uint64_t bits)
{
    TOTAL_TYPE(I32, i32)
    TOTAL_TYPE(U32, u32)
    TOTAL_TYPE(I64, i64)
    TOTAL_TYPE(U64, u64)
    TOTAL_TYPE(FX, fx)
    TOTAL_TYPE(F32, f32)
    TOTAL_TYPE(F64, f64)
}

typedef struct cell {
    uint64_t bits;
    uint64_t *elements;
    uint32_t length;
    rtk_cursor cursor;
} cell;

static uint64_t oracle_operand(const stage *s, const cell *cells, const rtk_instruction *now,
                               uint32_t i)
{
    if (i >= now->operand_count || now->operands[i] == RTK_NONE) {
        return 0;
    }
    uint64_t bits = cells[now->operands[i]].bits;
    uint32_t type = s->plan->instructions[now->operands[i]].type;
    if (type == RTK_F32 && (bits & 0x7FFFFFFF) > 0x7F800000) {
        return 0x7FC00000;
    }
    return type == RTK_F64 && bits << 1 > 0xFFE0000000000000 ? 0x7FF8000000000000 : bits;
}

// The END, or with `to_else` possibly the ELSE, of the scope that begins at `at`.
static uint32_t oracle_closer(const rtk_plan *plan, uint32_t at, bool to_else)
{
    for (uint32_t depth = 0;;) {
        rtk_opcode opcode = plan->instructions[++at].opcode;
        if (depth == 0 && (opcode == RTK_CODE_END || (to_else && opcode == RTK_CODE_ELSE))) {
            return at;
        }
        depth += opcode >= RTK_CODE_BLOCK && opcode <= RTK_CODE_IF;
        depth -= opcode == RTK_CODE_END;
    }
}

static uint32_t oracle_opener(const rtk_plan *plan, uint32_t at)
{
    for (uint32_t depth = 1; depth > 0;) {
        rtk_opcode opcode = plan->instructions[--at].opcode;
        depth += opcode == RTK_CODE_END;
        depth -= opcode >= RTK_CODE_BLOCK && opcode <= RTK_CODE_IF;
    }
    return at;
}

#define REQUIRE(condition, kind, value)                                                            \
    if (!(condition)) {                                                                            \
        rtk_part_fault(&s->part, row, at, RTK_FAULT_##kind, value);                                \
        return false;                                                                              \
    }

static bool oracle_row(stage *s, cell *cells, uint32_t row)
{
    const rtk_plan *plan = s->plan;
    const uint64_t self = s->entities != NULL ? s->entities[row] : 0;
    uint32_t iterations = 0;
    for (uint32_t at = 0; at < plan->instruction_count; at++) {
        const rtk_instruction *now = &plan->instructions[at];
        const uint32_t *numbers = now->immediates;
        const uint32_t use = now->immediate_count > 0 && numbers[0] < MOST_USES ? numbers[0] : 0;
        const rtk_binding *binding = &s->bindings[use];
        cell *result = &cells[at];
        rtk_location found;
        uint64_t given[5];
        for (uint32_t i = 0; i < COUNT(given); i++) {
            given[i] = oracle_operand(s, cells, now, i);
        }
        switch (now->opcode) {
        case RTK_CODE_CONST:
            result->bits = (uint64_t)numbers[1] << 32 | numbers[0];
            break;
        case RTK_CODE_OP:
            result->bits = oracles[now->link](given);
            break;
        case RTK_CODE_SELECT:
            result->bits = given[0] ? given[1] : given[2];
            break;
        case RTK_CODE_CONTEXT:
            result->bits = (uint64_t[]){self,
                                        s->launch.tick,
                                        s->launch.random_key,
                                        plan->domain == RTK_DOMAIN_SITES ? row : (uint32_t)self,
                                        row % 37,
                                        row / 37 % 3,
                                        row / 111}[numbers[0]];
            break;
        case RTK_CODE_VARIABLE:
            result->bits = given[0];
            break;
        case RTK_CODE_SET:
            cells[now->operands[0]].bits = given[1];
            break;
        case RTK_CODE_ARRAY:
        case RTK_CODE_TABLE: {
            bool table = now->opcode == RTK_CODE_TABLE;
            result->length = table ? now->immediate_count / 2 : numbers[0];
            if (result->elements == NULL) {
                result->elements = junk(result->length * sizeof(uint64_t));
            }
            for (size_t i = 0; i < result->length; i++) {
                result->elements[i] =
                    table ? (uint64_t)numbers[2 * i + 1] << 32 | numbers[2 * i] : given[0];
            }
            break;
        }
        case RTK_CODE_GET:
        case RTK_CODE_PUT: {
            cell *array = &cells[now->operands[0]];
            REQUIRE(given[1] < array->length, INDEX, given[1])
            if (now->opcode == RTK_CODE_PUT) {
                array->elements[given[1]] = given[2];
            }
            result->bits = array->elements[given[1]];
            break;
        }
        case RTK_CODE_READ:
        case RTK_CODE_WRITE: {
            REQUIRE(given[1] < numbers[2], INDEX, given[1])
            size_t size = rtk_scalar_size(columns[numbers[1]].scalar);
            size_t which = plan->uses[use].kind == RTK_USE_OWN ? row : (uint32_t)given[0];
            char *item = binding->columns[(given[0] >> 32) * COLUMN_COUNT + numbers[1]];
            item += (which * numbers[2] + given[1]) * size;
            if (now->opcode == RTK_CODE_WRITE) {
                memcpy(item, &given[2], size);
            }
            result->bits = 0;
            memcpy(&result->bits, item, size);
            break;
        }
        case RTK_CODE_HAS:
            result->bits = rtk_find(&s->launch, binding, given[0], &found) != 0;
            break;
        case RTK_CODE_FIND:
            REQUIRE(rtk_find(&s->launch, binding, given[0], &found), MISSING, given[0])
            result->bits = (uint64_t)found.table << 32 | found.row;
            break;
        case RTK_CODE_SITE:
            result->bits = rtk_site(binding, (int32_t)given[0], (int32_t)given[1],
                                    (int32_t)given[2], &given[3]);
            REQUIRE(result->bits != RTK_NONE, SITE, given[3])
            break;
        case RTK_CODE_EXTENT:
            result->bits = use == OWN    ? (uint32_t)s->launch.shape[numbers[1]]
                           : use == GRID ? (uint32_t)binding->shape[numbers[1]]
                                         : binding->wrap[numbers[1]];
            break;
        case RTK_CODE_KEY:
            result->bits = s->keys[given[0]] & (now->type == RTK_I32 ? UINT32_MAX : UINT64_MAX);
            break;
        case RTK_CODE_BLOCK:
        case RTK_CODE_LOOP:
            break;
        case RTK_CODE_EACH:
            rtk_cursor_open(&result->cursor, (rtk_each)numbers[1], self, (uint32_t)given[0],
                            (uint32_t)given[1], (uint32_t)given[2], (uint32_t)given[3],
                            (int32_t)given[4]);
            at = oracle_closer(plan, at, false) - 1;
            break;
        case RTK_CODE_IF:
            at = given[0] ? at : oracle_closer(plan, at, true);
            break;
        case RTK_CODE_ELSE:
            at = oracle_closer(plan, at, false);
            break;
        case RTK_CODE_END: {
            uint32_t opener = oracle_opener(plan, at);
            if (plan->instructions[opener].opcode == RTK_CODE_LOOP) {
                REQUIRE(++iterations < RTK_ITERATION_LIMIT, ITERATIONS, 0)
                at = opener;
            } else if (plan->instructions[opener].opcode == RTK_CODE_EACH) {
                cells[opener].bits = rtk_cursor_next(&s->bindings[EVENTS], &cells[opener].cursor);
                at = cells[opener].bits == RTK_NONE ? at : opener;
            }
            break;
        }
        case RTK_CODE_LEAVE:
            if (now->operands[0] == RTK_NONE || given[0]) {
                at = oracle_closer(plan, numbers[0], false);
            }
            break;
        case RTK_CODE_CHECK:
            REQUIRE(given[0], CHECK, 0)
            break;
        case RTK_CODE_TOTAL:
            REQUIRE(given[0] < numbers[2], INDEX, given[0])
            oracle_total(s->totals + s->total_offsets[numbers[1]], columns[numbers[1]].scalar,
                         numbers[3], given[0], given[1]);
            break;
        default: {
            uint64_t *record = rtk_part_queue(&s->part, row, at, now->operand_count);
            assert(record != NULL);
            for (uint32_t i = 0; i < now->operand_count; i++) {
                record[i] = oracle_operand(s, cells, now, i);
            }
        }
        }
    }
    return true;
}

static void oracle_run(stage *s)
{
    cell *cells = calloc(s->plan->instruction_count + 1, sizeof *cells);
    bool listed = s->listed != NULL && s->plan->order != RTK_ORDER_PARALLEL;
    for (uint32_t i = 0; i < s->rows && oracle_row(s, cells, listed ? s->listed[i] : i); i++) {
    }
    for (uint32_t i = 0; i < s->plan->instruction_count; i++) {
        free(cells[i].elements);
    }
    free(cells);
}

#endif
