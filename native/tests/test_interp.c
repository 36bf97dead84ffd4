#include "plan/generator.h"
#include "plan/oracle.h"

static rtk_heap heap;

// Whether each row queued the same records in the same order.
static bool queues_agree(const stage *ours, const stage *theirs)
{
    if (ours->part.queue_size != theirs->part.queue_size) {
        return false;
    }
    size_t *next = calloc(ours->rows, sizeof *next), size;
    const uint64_t *wanted = theirs->part.queue, *got = ours->part.queue;
    // The oracle keeps each row's records together.
    for (size_t at = 0, row = RTK_NONE; at < theirs->part.queue_size; at += size) {
        size = 1 + (size_t)ours->plan->instructions[(uint32_t)wanted[at]].operand_count;
        if (row != wanted[at] >> 32) {
            row = wanted[at] >> 32;
            next[row] = at;
        }
    }
    bool same = true;
    for (size_t at = 0; same && at < ours->part.queue_size; at += size) {
        size = 1 + (size_t)ours->plan->instructions[(uint32_t)got[at]].operand_count;
        size_t *other = &next[got[at] >> 32];
        same = *other + size <= theirs->part.queue_size &&
               memcmp(got + at, wanted + *other, size * sizeof *got) == 0;
        *other += size;
    }
    free(next);
    return same;
}

static bool stages_agree(const stage *ours, const stage *theirs)
{
    const rtk_fault *fault = &ours->part.fault, *wanted = &theirs->part.fault;
    if (fault->row != wanted->row || fault->kind != wanted->kind ||
        fault->instruction != wanted->instruction || fault->value != wanted->value) {
        return false;
    }
    // After a fault, a parallel plan vouches only for the rows up to the one that failed.
    bool cut = fault->row != RTK_NONE && ours->plan->order == RTK_ORDER_PARALLEL;
    for (uint32_t use = 0; use < ours->plan->use_count; use++) {
        size_t rows = cut && use == OWN ? fault->row + 1 : ours->row_counts[use];
        for (uint32_t i = 0; i < TABLES * COLUMN_COUNT; i++) {
            if (ours->columns[use][i] != NULL &&
                memcmp(ours->columns[use][i], theirs->columns[use][i],
                       rows * row_size(i % COLUMN_COUNT)) != 0) {
                return false;
            }
        }
    }
    return cut || (memcmp(ours->totals, theirs->totals, sizeof ours->totals) == 0 &&
                   queues_agree(ours, theirs));
}

// Returns the kind of fault that the plan ends in.
static uint32_t compare_with_oracle(const rtk_plan *plan, uint32_t rows, uint64_t seed)
{
    stage *wanted = stage_create(plan, rows, seed);
    oracle_run(wanted);
    for (rtk_isa isa = RTK_ISA_BASELINE; isa <= RTK_ISA_AVX512; isa++) {
        if (!rtk_isa_available(isa)) {
            continue;
        }
        stage *got = stage_create(plan, rows, seed);
        interpret(&heap, got, isa);
        if (!stages_agree(got, wanted)) {
            fprintf(stderr, "seed %llu differs on path %d\n", (unsigned long long)seed, isa);
            abort();
        }
        stage_destroy(got);
    }
    uint32_t kind = wanted->part.fault.kind;
    stage_destroy(wanted);
    return kind;
}

static void test_random_plans_agree_with_the_oracle_on_every_path(uint64_t count)
{
    static const uint32_t sizes[] = {1, 31, 32, 33, 100, 256, 257, 300, 600, 1100};
    uint32_t opcodes[RTK_CODE_TRACE + 1] = {0}, faults[RTK_FAULT_MEMORY + 1] = {0};
    for (uint64_t seed = 0; seed < count; seed++) {
        builder b = generate(seed);
        rtk_plan *plan = load(&heap, &b);
        faults[compare_with_oracle(plan, sizes[seed % COUNT(sizes)], seed)]++;
        for (uint32_t at = 0; at < plan->instruction_count; at++) {
            opcodes[plan->instructions[at].opcode]++;
        }
        rtk_plan_destroy(&heap, plan);
    }
    for (uint32_t i = 0; i < COUNT(opcodes); i++) {
        assert(opcodes[i] > 0);
    }
    for (uint32_t kind = RTK_FAULT_CHECK; kind <= RTK_FAULT_SITE; kind++) {
        assert(faults[kind] > 0);
    }
    assert(faults[RTK_FAULT_NONE] > count / 2);
}

static void test_every_operation_agrees_with_the_oracle(void)
{
    for (uint32_t i = 0; i < 2 * RTK_OPERATION_COUNT; i++) {
        const rtk_signature *signature = &rtk_signatures[i / 2];
        builder plan = start(RTK_DOMAIN_ENTITIES, (rtk_order)(i % 2), false), *b = &plan;
        uint32_t operands[3];
        for (uint32_t j = 0; j < signature->operand_count; j++) {
            uint32_t type = signature->operands[j];
            uint32_t row =
                PUT(READ, I32, LIST(OWN, I32_ARRAY, 3), LIST(NONE, constant(b, RTK_I32, j)));
            uint32_t site = PUT(SITE, ROW, LIST(GRID), LIST(row, row, row));
            operands[j] = put(b, RTK_CODE_READ, type, LIST(j == 0 ? OWN : GRID, type - 1, 1),
                              LIST(j == 0 ? NONE : site, NONE));
        }
        uint32_t result = put(b, RTK_CODE_OP, signature->result, LIST(string(b, signature->name)),
                              (words){operands, signature->operand_count});
        PUT(WRITE, VOID, LIST(OWN, signature->result - 1u, 1), LIST(NONE, NONE, result));
        rtk_plan *loaded = load(&heap, b);
        // A grid's edges are drawn too, and some refuse these coordinates.
        for (uint64_t seed = i; compare_with_oracle(loaded, 300, seed) != RTK_FAULT_NONE; seed++) {
        }
        rtk_plan_destroy(&heap, loaded);
    }
}

// Every row has the same operands, so that no lane keeps its chunk from a shortcut.
static void test_remainders_agree_with_the_oracle_around_their_shortcut(void)
{
    static const int32_t numbers[] = {
        INT32_MIN, -INT32_MAX, -(1 << 30) - 1, -15,           -14,      -8, -7, -1, 0, 1, 6, 7,
        13,        14,         1 << 30,        INT32_MAX - 1, INT32_MAX};
    for (uint32_t i = 0; i < COUNT(numbers); i++) {
        builder plan = start(RTK_DOMAIN_ENTITIES, RTK_ORDER_PARALLEL, false), *b = &plan;
        uint32_t a = PUT(VARIABLE, I32, EMPTY, LIST(constant(b, RTK_I32, (uint32_t)numbers[i])));
        for (uint32_t j = 0; j < COUNT(numbers); j++) {
            uint32_t by = constant(b, RTK_I32, (uint32_t)numbers[j]);
            uint32_t whole = OP(mod_i32, I32, a, by);
            uint32_t fixed = OP(mod_fx, FX, OP(from_raw_i32, FX, a), OP(from_raw_i32, FX, by));
            uint32_t real = OP(mod_f32, F32, OP(f32_from_i32, F32, a), OP(f32_from_i32, F32, by));
            PUT(TRACE, VOID, LIST(0, 0, 0, 0), LIST(whole, fixed, real));
            for (uint32_t k = 0; k < COUNT(numbers); k++) {
                uint32_t from = OP(from_raw_i32, FX, a), to = OP(from_raw_i32, FX, by);
                uint32_t size = constant(b, RTK_FX, (uint32_t)numbers[k]);
                PUT(TRACE, VOID, LIST(0, 0), LIST(OP(offset_fx, FX, from, to, size)));
            }
        }
        rtk_plan *loaded = load(&heap, b);
        assert(compare_with_oracle(loaded, 33, i) == RTK_FAULT_NONE);
        rtk_plan_destroy(&heap, loaded);
    }
}

static void test_an_operation_sees_a_variable_as_it_was_at_that_moment(rtk_order order)
{
    builder plan = start(RTK_DOMAIN_ENTITIES, order, false), *b = &plan;
    uint32_t first = PUT(READ, I32, LIST(OWN, RTK_I32 - 1, 1), LIST(NONE, NONE));
    uint32_t variable = PUT(VARIABLE, I32, EMPTY, LIST(first));
    uint32_t negated = OP(neg_i32, I32, variable), converted = OP(u32_from_i32, U32, variable);
    PUT(SET, VOID, EMPTY, LIST(variable, constant(b, RTK_I32, 77)));
    PUT(WRITE, VOID, LIST(OWN, RTK_U32 - 1, 1), LIST(NONE, NONE, converted));
    PUT(TRACE, VOID, LIST(0, 0), LIST(PUT(VARIABLE, I32, EMPTY, LIST(negated))));
    rtk_plan *loaded = load(&heap, b);
    assert(compare_with_oracle(loaded, 40, 1) == RTK_FAULT_NONE);
    rtk_plan_destroy(&heap, loaded);
}

static void test_the_comparison_sees_one_wrong_bit(void)
{
    builder plan = start(RTK_DOMAIN_ENTITIES, RTK_ORDER_PARALLEL, false), *b = &plan;
    uint32_t number = PUT(READ, I32, LIST(OWN, RTK_I32 - 1, 1), LIST(NONE, NONE));
    PUT(TRACE, VOID, LIST(0, 0), LIST(number));
    rtk_plan *loaded = load(&heap, b);
    stage *ours = stage_create(loaded, 40, 1), *theirs = stage_create(loaded, 40, 1);
    interpret(&heap, ours, RTK_ISA_BASELINE);
    oracle_run(theirs);
    uint64_t *targets[] = {(uint64_t *)ours->columns[OWN][RTK_I32 - 1] + 19, &ours->totals[3],
                           &ours->part.queue[79], &ours->part.fault.value};
    for (uint32_t i = 0; i < COUNT(targets); i++) {
        assert(stages_agree(ours, theirs));
        *targets[i] ^= 1;
        assert(!stages_agree(ours, theirs));
        *targets[i] ^= 1;
    }
    stage_destroy(ours);
    stage_destroy(theirs);
    rtk_plan_destroy(&heap, loaded);
}

// Each row reaches a loop's END as often as its u32 says, and then stores the count in its i32.
static rtk_plan *counting_plan(rtk_order order)
{
    builder plan = start(RTK_DOMAIN_ENTITIES, order, false), *b = &plan;
    uint32_t rounds = PUT(READ, U32, LIST(OWN, RTK_U32 - 1, 1), LIST(NONE, NONE));
    uint32_t count = PUT(VARIABLE, U32, EMPTY, LIST(constant(b, RTK_U32, 0))), loop = MARK(LOOP);
    PUT(LEAVE, VOID, LIST(loop), LIST(OP(eq_u32, BOOL, count, rounds)));
    PUT(SET, VOID, EMPTY, LIST(count, OP(add_u32, U32, count, constant(b, RTK_U32, 1))));
    MARK(END);
    PUT(WRITE, VOID, LIST(OWN, RTK_I32 - 1, 1), LIST(NONE, NONE, OP(i32_from_u32, I32, count)));
    return load(&heap, b);
}

static rtk_isa best_path(void)
{
    rtk_isa isa = RTK_ISA_AVX512;
    while (!rtk_isa_available(isa)) {
        isa--;
    }
    return isa;
}

static void test_the_iteration_limit_is_exact(rtk_order order)
{
    rtk_plan *plan = counting_plan(order);
    stage *s = stage_create(plan, 2000, 1);
    uint32_t *rounds = s->columns[OWN][RTK_U32 - 1], *counts = s->columns[OWN][RTK_I32 - 1];
    for (uint32_t row = 0; row < s->rows; row++) {
        rounds[row] = row < 70 ? row : UINT32_MAX;
    }
    rounds[5] = rounds[40] = 300000; // long enough for the second to be parked
    rounds[69] = RTK_ITERATION_LIMIT - 1;
    rounds[70] = RTK_ITERATION_LIMIT;
    interpret(&heap, s, best_path());
    assert(s->part.fault.kind == RTK_FAULT_ITERATIONS && s->part.fault.row == 70);
    assert(plan->instructions[s->part.fault.instruction].opcode == RTK_CODE_END);
    assert(memcmp(counts, rounds, 70 * sizeof *counts) == 0);
    stage_destroy(s);
    rtk_plan_destroy(&heap, plan);
}

// Failing once for each of these blocks would take minutes.
static void test_an_endless_loop_over_listed_rows_fails_once(void)
{
    builder plan = start(RTK_DOMAIN_ENTITIES, RTK_ORDER_PARALLEL, true), *b = &plan;
    MARK(LOOP);
    MARK(END);
    rtk_plan *loaded = load(&heap, b);
    stage *s = stage_create(loaded, 1000000, 1);
    free(s->listed);
    s->part.rows = s->listed = junk(s->rows * sizeof *s->listed);
    for (uint32_t i = 0; i < s->rows; i++) {
        s->listed[i] = s->rows - 1 - i;
    }
    interpret(&heap, s, best_path());
    assert(s->part.fault.kind == RTK_FAULT_ITERATIONS && s->part.fault.row == 0);
    stage_destroy(s);
    rtk_plan_destroy(&heap, loaded);
}

static void test_a_full_queue_is_a_fault(rtk_order order)
{
    builder plan = start(RTK_DOMAIN_ENTITIES, order, false), *b = &plan;
    uint32_t stop = MARK(STOP);
    rtk_plan *loaded = load(&heap, b);
    stage *s = stage_create(loaded, 600, 1);
    s->most_queued = 0;
    interpret(&heap, s, RTK_ISA_BASELINE);
    assert(s->part.fault.kind == RTK_FAULT_MEMORY && s->part.fault.instruction == stop);
    assert(s->part.fault.row == 0 && s->part.queue_size == 0);
    stage_destroy(s);
    rtk_plan_destroy(&heap, loaded);
}

static void test_a_part_leaves_other_rows_alone(void)
{
    rtk_plan *plan = counting_plan(RTK_ORDER_PARALLEL);
    stage *s = stage_create(plan, 700, 1);
    uint32_t *rounds = s->columns[OWN][RTK_U32 - 1], *counts = s->columns[OWN][RTK_I32 - 1];
    for (uint32_t row = 0; row < s->rows; row++) {
        rounds[row] = row % 5;
        counts[row] = 99;
    }
    s->part.begin = RTK_BLOCK_ROWS;
    s->part.end = 2 * RTK_BLOCK_ROWS;
    interpret(&heap, s, best_path());
    for (uint32_t row = 0; row < s->rows; row++) {
        assert(counts[row] == (row / RTK_BLOCK_ROWS == 1 ? row % 5 : 99));
    }
    stage_destroy(s);
    rtk_plan_destroy(&heap, plan);
}

static void test_a_table_too_large_for_the_cache_gives_the_same_results(void)
{
    builder plan = start(RTK_DOMAIN_ENTITIES, RTK_ORDER_PARALLEL, false), *b = &plan;
    uint32_t value = PUT(READ, F64, LIST(OWN, RTK_F64 - 1, 1), LIST(NONE, NONE));
    PUT(IF, VOID, EMPTY, LIST(PUT(READ, BOOL, LIST(OWN, RTK_BOOL - 1, 1), LIST(NONE, NONE))));
    PUT(WRITE, VOID, LIST(OWN, RTK_F64 - 1, 1), LIST(NONE, NONE, OP(sqrt_f64, F64, value)));
    MARK(END);
    rtk_plan *loaded = load(&heap, b);
    assert(compare_with_oracle(loaded, 100001, 1) == RTK_FAULT_NONE);
    rtk_plan_destroy(&heap, loaded);
}

static size_t scratch_for(builder *b)
{
    rtk_plan *plan = load(&heap, b);
    stage *s = stage_create(plan, 2, 1);
    size_t size = interpret(&heap, s, RTK_ISA_BASELINE);
    stage_destroy(s);
    rtk_plan_destroy(&heap, plan);
    return size;
}

static void test_scratch_stays_near_one_rows_arrays(void)
{
    for (uint32_t length = 1; length <= RTK_PLAN_MAX_ELEMENTS; length *= 8) {
        builder plan = start(RTK_DOMAIN_ENTITIES, RTK_ORDER_PARALLEL, false), *b = &plan;
        uint32_t last = constant(b, RTK_I32, length - 1);
        PUT(PUT, VOID, EMPTY, LIST(PUT(ARRAY, I32, LIST(length), LIST(last)), last, last));
        assert(scratch_for(b) <= (1u << 20) + 4 * (size_t)length);
    }
}

static void test_a_long_chain_of_values_shares_its_registers(void)
{
    builder plan = start(RTK_DOMAIN_ENTITIES, RTK_ORDER_PARALLEL, false), *b = &plan;
    uint32_t value = PUT(READ, F32, LIST(OWN, RTK_F32 - 1, 1), LIST(NONE, NONE));
    for (uint32_t i = 0; i < 1000; i++) {
        value = OP(mul_f32, F32, value, OP(sqrt_f32, F32, value));
    }
    PUT(WRITE, VOID, LIST(OWN, RTK_F32 - 1, 1), LIST(NONE, NONE, value));
    assert(scratch_for(b) <= 32 * 1024);
}

static void test_the_deepest_scopes_run(rtk_order order)
{
    builder plan = start(RTK_DOMAIN_ENTITIES, order, false), *b = &plan;
    uint32_t id = PUT(CONTEXT, U32, LIST(RTK_CONTEXT_RANDOM_ID), EMPTY);
    for (uint32_t depth = 0; depth < RTK_PLAN_MAX_DEPTH; depth++) {
        uint32_t level = constant(b, RTK_U32, depth);
        PUT(IF, VOID, EMPTY, LIST(OP(lt_u32, BOOL, level, id)));
        PUT(WRITE, VOID, LIST(OWN, RTK_U32 - 1, 1), LIST(NONE, NONE, level));
    }
    for (uint32_t depth = 0; depth < RTK_PLAN_MAX_DEPTH; depth++) {
        MARK(END);
    }
    rtk_plan *loaded = load(&heap, b);
    assert(compare_with_oracle(loaded, 260, 1) == RTK_FAULT_NONE);
    rtk_plan_destroy(&heap, loaded);
}

// An argument gives another number of random plans.
int main(int argc, char **argv)
{
    heap = rtk_heap_make((rtk_allocator){0});
    test_the_comparison_sees_one_wrong_bit();
    test_every_operation_agrees_with_the_oracle();
    test_remainders_agree_with_the_oracle_around_their_shortcut();
    test_random_plans_agree_with_the_oracle_on_every_path(argc > 1 ? strtoull(argv[1], NULL, 10)
                                                                   : 1500);
    for (rtk_order order = RTK_ORDER_PARALLEL; order <= RTK_ORDER_ROWS; order++) {
        test_the_iteration_limit_is_exact(order);
        test_an_operation_sees_a_variable_as_it_was_at_that_moment(order);
        test_a_full_queue_is_a_fault(order);
        test_the_deepest_scopes_run(order);
    }
    test_an_endless_loop_over_listed_rows_fails_once();
    test_a_part_leaves_other_rows_alone();
    test_a_table_too_large_for_the_cache_gives_the_same_results();
    test_scratch_stays_near_one_rows_arrays();
    test_a_long_chain_of_values_shares_its_registers();
    return EXIT_SUCCESS;
}
