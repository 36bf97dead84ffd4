#include "plan/generator.h"
#include "plan/stage.h"

static rtk_heap heap;

static rtk_status try_bytes(const void *bytes, size_t size, rtk_plan **plan, char message[512])
{
    void *exact = memcpy(junk(size), bytes, size);
    message[0] = '\0';
    rtk_status status = rtk_plan_create(&heap, &schema, exact, size, plan, message, 512);
    free(exact);
    assert((status == RTK_OK) == (*plan != NULL) && (status == RTK_OK) == (message[0] == '\0'));
    return status;
}

static void expect_refusal(const void *bytes, size_t size, const char *cause)
{
    char message[512];
    rtk_plan *plan;
    if (try_bytes(bytes, size, &plan, message) != RTK_ERR_MALFORMED_INPUT ||
        strstr(message, cause) == NULL) {
        fprintf(stderr, "wanted \"%s\" and got \"%s\"\n", cause, message);
        abort();
    }
}

static void refuse(builder *b, const char *cause)
{
    words all = encode(b);
    expect_refusal(all.items, all.count * sizeof *all.items, cause);
    discard(b);
}

static void test_each_fault_of_encoding_is_refused(void)
{
    // The header; the string "Tag"; a with use; a STOP; the file "m"; the STOP's location.
    const uint32_t good[] = {0x504B5452, 1,  1, 0, 1, 3, 0x676154, 1,   1, 0,
                             1,          30, 0, 0, 0, 1, 1,        'm', 0, 7};
    static const struct {
        uint32_t at, word;
        const char *cause;
    } faults[] = {
        {0, 0x504B5453, "does not begin with RTKP"},
        {1, 2, "has version 2"},
        {2, 3, "no domain 3"},
        {2, 0, "its order must be by rows"},
        {3, 3, "no order 3"},
        {4, UINT32_MAX, "ends inside its strings"},
        {5, UINT32_MAX, "ends inside its strings"},
        {6, 0x670054, "not UTF-8"}, // a NUL
        {6, 0x678054, "not UTF-8"}, // a stray continuation
        {6, 0x67C254, "not UTF-8"}, // a missing one
        {6, 0xC26154, "not UTF-8"}, // cut short
        {6, 0x80C054, "not UTF-8"}, // overlong
        {6, 0x80A0ED, "not UTF-8"}, // a surrogate
        {6, 0xAC82E2, "unknown type '\xE2\x82\xAC'"},
        {6, 0x01676154, "not padded with zeros"},
        {7, 257, "257 uses, and the limit is 256"},
        {7, 256, "ends inside its uses"},
        {8, 12, "unknown kind 12"},
        {9, 1, "missing string 1"},
        {10, 262145, "the limit is 262144"},
        {10, 262144, "ends inside its instructions"},
        {11, 35, "unknown opcode 35"},
        {12, 11, "unknown type 11"},
        {13, UINT32_MAX, "ends inside its instructions"},
        {14, UINT32_MAX, "ends inside its instructions"},
        {15, UINT32_MAX, "ends inside its files"},
        {18, 1, "missing file 1"},
        {12, 2, "instruction 0 (STOP): its type is i32, and must be void (from m:7)"},
    };
    char message[512];
    rtk_plan *plan;
    assert(try_bytes(good, sizeof good, &plan, message) == RTK_OK);
    assert(plan->code_size == 15 * sizeof *good && plan->uses[0].type == 5);
    rtk_plan_destroy(&heap, plan);

    uint32_t bad[COUNT(good) + 1] = {0};
    for (uint32_t i = 0; i < COUNT(faults); i++) {
        memcpy(bad, good, sizeof good);
        bad[faults[i].at] = faults[i].word;
        expect_refusal(bad, sizeof good, faults[i].cause);
    }
    memcpy(bad, good, sizeof good);
    expect_refusal(bad, sizeof bad, "4 bytes follow its end");
    expect_refusal(bad, sizeof good + 1, "not a whole number of words");
    assert(rtk_plan_create(&heap, &schema, good, RTK_PLAN_MAX_BYTES + 4, &plan, message,
                           sizeof message) == RTK_ERR_MALFORMED_INPUT);
    assert(strstr(message, "the limit is 67108864") != NULL);
}

static void test_each_fault_of_uses_is_refused(void)
{
    static const char *const suited[] = {"Body", "Body", "Body", "Rules", "Push",  "Body",
                                         "Body", "Soil", "Hit",  "Push",  "Rules", "Body Hit"};
    for (uint32_t kind = 0; kind < COUNT(suited); kind++) {
        for (uint32_t type = 0; type < 5; type++) {
            builder b = {.domain = RTK_DOMAIN_ENTITIES};
            use(&b, RTK_USE_WITH, "Tag");
            use(&b, kind, schema.types[type].name);
            if (strstr(suited[kind], schema.types[type].name) != NULL) {
                rtk_plan_destroy(&heap, load(&heap, &b));
            } else {
                refuse(&b, "cannot be of");
            }
        }
    }
    static const struct {
        rtk_domain domain;
        rtk_use_kind kind;
        const char *type, *cause;
    } additions[] = {
        {RTK_DOMAIN_ENTITIES, RTK_USE_OWN, "Body", "use 11 (own of 'Body') repeats use 0"},
        {RTK_DOMAIN_SITES, RTK_USE_OWN, "Body", "cannot be of 'Body', which is a component"},
        {RTK_DOMAIN_SITES, RTK_USE_WITH, "Tag", "no filter"},
        {RTK_DOMAIN_SITES, RTK_USE_WITHOUT, "Tag", "no filter"},
        {RTK_DOMAIN_ONCE, RTK_USE_OWN, "Body", "has no own use"},
        {RTK_DOMAIN_ONCE, RTK_USE_WITHOUT, "Body", "no filter"},
    };
    for (uint32_t i = 0; i < COUNT(additions); i++) {
        builder b = start(additions[i].domain, RTK_ORDER_ROWS, false);
        use(&b, additions[i].kind, additions[i].type);
        refuse(&b, additions[i].cause);
    }
    refuse(&(builder){.domain = RTK_DOMAIN_ENTITIES}, "needs an own or a with use");
    refuse(&(builder){.domain = RTK_DOMAIN_SITES}, "exactly one own use");
}

// The instructions that every planted fault follows.
enum {
    YES,
    INT,
    REAL,
    WHO,
    VAR,
    ARRAY,
    TABLE,
    FOUND,
    SITE,
    NEXT
};

static builder preamble(void)
{
    builder plan = start(RTK_DOMAIN_ENTITIES, RTK_ORDER_PARALLEL, true), *b = &plan;
    constant(b, RTK_BOOL, 1);
    constant(b, RTK_I32, 0);
    constant(b, RTK_F32, 0);
    constant(b, RTK_ENTITY, 0);
    PUT(VARIABLE, I32, EMPTY, LIST(INT));
    PUT(ARRAY, I32, LIST(2), LIST(INT));
    PUT(TABLE, I32, LIST(1, 0), EMPTY);
    PUT(FIND, ROW, LIST(LOOKUP), LIST(WHO));
    PUT(SITE, ROW, LIST(GRID), LIST(INT, INT, NONE));
    return plan;
}

// Evaluates the arguments after `cause` in order, to add to the preamble.
#define PLANT(cause, ...) (*b = preamble(), (void)(__VA_ARGS__), refuse(b, cause))

static void test_each_fault_of_values_is_refused(builder *b)
{
    PLANT("bits 0x2 do not fit bool", constant(b, RTK_BOOL, 2));
    PLANT("do not fit i32", constant(b, RTK_I32, UINT64_MAX));
    PLANT("do not fit f32", constant(b, RTK_F32, 1ull << 32));
    PLANT("its type is row", constant(b, RTK_ROW, 0));
    PLANT("1 immediates, and needs 2", PUT(CONST, I32, LIST(0), EMPTY));
    PLANT("no operation 'launch'", OP(launch, I32, INT));
    PLANT("no string 99", PUT(OP, I32, LIST(99), LIST(INT)));
    PLANT("its type is u32, and must be i32", OP(neg_i32, U32, INT));
    PLANT("1 operands, and needs 2", OP(add_i32, I32, INT));
    PLANT("operand 1 is f32, and must be i32", OP(add_i32, I32, INT, REAL));
    PLANT("operand 0 is absent", OP(neg_i32, I32, NONE));
    PLANT("not an earlier instruction", OP(neg_i32, I32, NEXT));
    PLANT("is an array", OP(neg_i32, I32, ARRAY));
    PLANT("is an array", OP(neg_i32, I32, TABLE));
    PLANT("operand 0 is i32, and must be bool", PUT(SELECT, I32, EMPTY, LIST(INT, INT, INT)));
    PLANT("operand 2 is f32", PUT(SELECT, I32, EMPTY, LIST(YES, INT, REAL)));
    PLANT("its type is row", PUT(SELECT, ROW, EMPTY, LIST(YES, SITE, SITE)));
    PLANT("no context 7", PUT(CONTEXT, I32, LIST(7), EMPTY));
    PLANT("only a plan per site", PUT(CONTEXT, I32, LIST(RTK_CONTEXT_SITE_X), EMPTY));
    PLANT("must be i64", PUT(CONTEXT, I32, LIST(RTK_CONTEXT_TICK), EMPTY));
    PLANT("its type is row", PUT(VARIABLE, ROW, EMPTY, LIST(SITE)));
    PLANT("not a variable", PUT(SET, VOID, EMPTY, LIST(INT, INT)));
    PLANT("operand 1 is f32", PUT(SET, VOID, EMPTY, LIST(VAR, REAL)));
    PLANT("no elements", PUT(ARRAY, I32, LIST(0), LIST(INT)));
    PLANT("16777217 elements in all", PUT(ARRAY, I32, LIST(16777215), LIST(INT)));
    PLANT("4294967297 elements in all", PUT(ARRAY, I32, LIST(UINT32_MAX), LIST(INT)));
    PLANT("no elements", PUT(TABLE, I32, EMPTY, EMPTY));
    PLANT("3 immediates, and needs 4", PUT(TABLE, I32, LIST(0, 0, 0), EMPTY));
    PLANT("do not fit bool", PUT(TABLE, BOOL, LIST(1, 0, 2, 0), EMPTY));
    PLANT("not an array", PUT(GET, I32, EMPTY, LIST(VAR, INT)));
    PLANT("must be i32", PUT(GET, I64, EMPTY, LIST(ARRAY, INT)));
    PLANT("operand 1 is absent", PUT(GET, I32, EMPTY, LIST(TABLE, NONE)));
    PLANT("not a local array", PUT(PUT, VOID, EMPTY, LIST(TABLE, INT, INT)));
    PLANT("operand 2 is f32", PUT(PUT, VOID, EMPTY, LIST(ARRAY, INT, REAL)));
}

static void test_each_fault_of_access_is_refused(builder *b)
{
    PLANT("no use 12", PUT(READ, I32, LIST(12, 1, 1), LIST(NONE, NONE)));
    PLANT("use 7 (total of 'Rules')", PUT(READ, I32, LIST(TOTAL, 1, 1), LIST(NONE, NONE)));
    PLANT("'Body' has no column 14", PUT(READ, I32, LIST(OWN, 14, 1), LIST(NONE, NONE)));
    PLANT("has length 3, not 4", PUT(READ, I32, LIST(OWN, I32_ARRAY, 4), LIST(NONE, INT)));
    PLANT("operand 1 is absent", PUT(READ, I32, LIST(OWN, I32_ARRAY, 3), LIST(NONE, NONE)));
    PLANT("operand 1 is f32", PUT(READ, I32, LIST(OWN, I32_ARRAY, 3), LIST(NONE, REAL)));
    PLANT("must be bool", PUT(READ, I32, LIST(OWN, 0, 1), LIST(NONE, NONE)));
    PLANT("takes none", PUT(READ, I32, LIST(OWN, 1, 1), LIST(FOUND, NONE)));
    PLANT("operand 0 is absent", PUT(READ, I32, LIST(LOOKUP, 1, 1), LIST(NONE, NONE)));
    PLANT("must be row", PUT(READ, I32, LIST(GRID, 1, 1), LIST(INT, NONE)));
    PLANT("belongs to use 4, not use 3", PUT(READ, I32, LIST(LOOKUP, 1, 1), LIST(SITE, NONE)));
    PLANT("only a sequential", PUT(WRITE, VOID, LIST(RESOURCE, 1, 1), LIST(NONE, NONE, INT)));
    PLANT("only a sequential", PUT(WRITE, VOID, LIST(LOOKUP, 1, 1), LIST(FOUND, NONE, INT)));
    PLANT("only a sequential", PUT(WRITE, VOID, LIST(GRID, 1, 1), LIST(SITE, NONE, INT)));
    PLANT("use 2 (input", PUT(WRITE, VOID, LIST(INPUT, 1, 1), LIST(NONE, NONE, INT)));
    PLANT("operand 2 is f32", PUT(WRITE, VOID, LIST(OWN, 1, 1), LIST(NONE, NONE, REAL)));
    PLANT("use 0 (own", PUT(HAS, BOOL, LIST(OWN), LIST(WHO)));
    PLANT("must be entity", PUT(FIND, ROW, LIST(LOOKUP), LIST(INT)));
    PLANT("use 3 (lookup", PUT(SITE, ROW, LIST(LOOKUP), LIST(INT, INT, NONE)));
    PLANT("3 dimensions, and an earlier one gave 2",
          PUT(SITE, ROW, LIST(GRID), LIST(INT, INT, INT)));
    PLANT("no axis 3", PUT(EXTENT, I32, LIST(GRID, 3), EMPTY));
    PLANT("use 0 (own", PUT(EXTENT, I32, LIST(OWN, 0), EMPTY));
    PLANT("must be f32", PUT(EXTENT, FX, LIST(SPACE, 0), EMPTY));
    PLANT("use 4 (grid", PUT(KEY, ENTITY, LIST(GRID), LIST(SITE)));
    PLANT("belongs to use 3", PUT(KEY, ENTITY, LIST(EVENTS), LIST(FOUND)));
    PLANT("must be i32", PUT(EACH, ROW, LIST(INPUTS, 0), EMPTY),
          PUT(KEY, ENTITY, LIST(INPUTS), LIST(NEXT)));
    PLANT("use 1 (resource", PUT(TOTAL, VOID, LIST(RESOURCE, 1, 1, 0), LIST(NONE, INT)));
    PLANT("no mode 3", PUT(TOTAL, VOID, LIST(TOTAL, 1, 1, 3), LIST(NONE, INT)));
    PLANT("not a number", PUT(TOTAL, VOID, LIST(TOTAL, 0, 1, 0), LIST(NONE, YES)));
    PLANT("two modes", PUT(TOTAL, VOID, LIST(TOTAL, 1, 1, 0), LIST(NONE, INT)),
          PUT(TOTAL, VOID, LIST(TOTAL, 1, 1, 2), LIST(NONE, INT)));
}

static uint32_t nest(builder *b, uint32_t depth)
{
    return depth == 0 ? 0 : (MARK(BLOCK), nest(b, depth - 1));
}

static void test_each_fault_of_scopes_is_refused(builder *b)
{
    PLANT("instruction 9 (LOOP): its scope has no END", MARK(LOOP));
    PLANT("no scope is open", MARK(END));
    PLANT("no scope is open", MARK(ELSE));
    PLANT("not the first branch", MARK(BLOCK), MARK(ELSE));
    PLANT("not the first branch", PUT(IF, VOID, EMPTY, LIST(YES)), MARK(ELSE), MARK(ELSE));
    PLANT("must be bool", PUT(IF, VOID, EMPTY, LIST(INT)));
    PLANT("instruction 265 (BLOCK): scopes are more than 256 deep", nest(b, 257));
    PLANT("scope has ended", MARK(BLOCK), constant(b, RTK_I32, 0), MARK(END),
          OP(neg_i32, I32, NEXT + 1));
    PLANT("scope has ended", PUT(IF, VOID, EMPTY, LIST(YES)), constant(b, RTK_I32, 0), MARK(ELSE),
          OP(neg_i32, I32, NEXT + 1));
    PLANT("scope has ended", PUT(EACH, ROW, LIST(EVENTS, 0), EMPTY), MARK(END),
          PUT(KEY, ENTITY, LIST(EVENTS), LIST(NEXT)));
    PLANT("not an open", MARK(BLOCK), MARK(END), PUT(LEAVE, VOID, LIST(NEXT), LIST(NONE)));
    PLANT("not an open", PUT(IF, VOID, EMPTY, LIST(YES)), PUT(LEAVE, VOID, LIST(NEXT), LIST(NONE)));
    PLANT("not an open", PUT(LEAVE, VOID, LIST(INT), LIST(NONE)));
    PLANT("not an open", PUT(LEAVE, VOID, LIST(NONE), LIST(NONE)));
    PLANT("must be bool", MARK(BLOCK), PUT(LEAVE, VOID, LIST(NEXT), LIST(INT)));
    PLANT("no mode 3", PUT(EACH, ROW, LIST(SPACE, 3), EMPTY));
    PLANT("use 11 (space", PUT(EACH, ROW, LIST(SPACE, 0), EMPTY));
    PLANT("use 5 (events", PUT(EACH, ROW, LIST(EVENTS, 1), LIST(REAL, REAL, NONE, REAL)));
    PLANT("operand 3 is i32", PUT(EACH, ROW, LIST(SPACE, 1), LIST(REAL, REAL, NONE, INT)));
    PLANT("4 operands, and needs 5", PUT(EACH, ROW, LIST(SPACE, 2), LIST(REAL, REAL, NONE, REAL)));
    PLANT("operand 4 is f32", PUT(EACH, ROW, LIST(SPACE, 2), LIST(REAL, REAL, NONE, REAL, REAL)));
    PLANT("no string 99", PUT(CHECK, VOID, LIST(99), LIST(YES)));
}

static void test_each_fault_of_effects_is_refused(builder *b)
{
    uint32_t zeros[34] = {0};
    PLANT("'Tag' twice", PUT(SPAWN, VOID, LIST(TAG, TAG), EMPTY));
    PLANT("'Hit' is not a component", PUT(SPAWN, VOID, LIST(HIT), EMPTY));
    PLANT("use 0 (own", PUT(SPAWN, VOID, LIST(OWN), EMPTY));
    PLANT("too few operands for the values of 'Body'", PUT(SPAWN, VOID, LIST(BODY), LIST(YES)));
    PLANT("1 operands, and needs 0", PUT(SPAWN, VOID, LIST(TAG), LIST(YES)));
    PLANT("must be entity", PUT(DESPAWN, VOID, EMPTY, LIST(INT)));
    PLANT("0 operands, and needs 1", PUT(ADD, VOID, LIST(TAG), EMPTY));
    PLANT("2 operands, and needs 1", PUT(ADD, VOID, LIST(TAG), LIST(WHO, WHO)));
    PLANT("operand 2 is f32, and must be i32", PUT(ADD, VOID, LIST(BODY), LIST(WHO, YES, REAL)));
    PLANT("'Hit' is not a component", PUT(REMOVE, VOID, LIST(HIT), LIST(WHO)));
    PLANT("'Tag' is not an event", PUT(EMIT_TO, VOID, LIST(TAG), LIST(WHO)));
    PLANT("too few operands", PUT(EMIT_ALL, VOID, LIST(HIT), EMPTY));
    PLANT("not a number", PUT(DEPOSIT, VOID, LIST(GRID, RTK_ENTITY - 1, 1), LIST(SITE, NONE, WHO)));
    PLANT("belongs to use 3", PUT(DEPOSIT, VOID, LIST(GRID, 1, 1), LIST(FOUND, NONE, INT)));
    PLANT("the limit is 32", PUT(TRACE, VOID, ((words){zeros, 34}), ((words){zeros, 33})));
    PLANT("1 immediates, and needs 2", PUT(TRACE, VOID, LIST(0), LIST(INT)));
    PLANT("no string 99", PUT(TRACE, VOID, LIST(0, 99), LIST(INT)));
    PLANT("is row, and must be a scalar", PUT(TRACE, VOID, LIST(0, 0), LIST(SITE)));
}

// A mutant may loop to the limit or fill huge arrays, which is safe but would take minutes here.
static bool is_quick(const rtk_plan *plan)
{
    for (uint32_t at = 0; at < plan->instruction_count; at++) {
        const rtk_instruction *instruction = &plan->instructions[at];
        if (instruction->opcode == RTK_CODE_LOOP ||
            (instruction->opcode == RTK_CODE_ARRAY && instruction->immediates[0] > 100000)) {
            return false;
        }
    }
    return true;
}

// Returns whether the mutant was accepted and run.
static bool try_mutant(words all, uint64_t seed)
{
    char message[512];
    rtk_plan *plan;
    rtk_status status = try_bytes(all.items, all.count * sizeof *all.items, &plan, message);
    assert(status == RTK_OK || status == RTK_ERR_MALFORMED_INPUT);
    bool runs = status == RTK_OK && is_quick(plan);
    if (runs) {
        stage *s = stage_create(plan, 35, seed);
        interpret(&heap, s, RTK_ISA_BASELINE);
        stage_destroy(s);
    }
    rtk_plan_destroy(&heap, plan);
    return runs;
}

static void test_truncated_and_mutated_plans_are_refused_or_run_safely(void)
{
    uint32_t run = 0, tried = 0;
    for (uint64_t seed = 0, state = 1; tried < 30000; seed++) {
        builder b = generate(seed);
        words all = encode(&b);
        if (b.instruction_count < 100 && try_mutant(all, seed)) {
            for (size_t size = 0; size < all.count * sizeof *all.items; size += size < 64 ? 1 : 4) {
                expect_refusal(all.items, size, "the plan is malformed");
            }
            // Most changes to a location are harmless, and would only dilute the count.
            for (uint32_t at = 0; at < all.count - 2 * b.instruction_count; at++) {
                const uint32_t word = all.items[at], flipped = word ^ 1u << draw(&state, 32);
                const uint32_t others[] = {flipped, word + 1, word - 1, draw(&state, 35), NONE};
                for (uint32_t i = 0; i < COUNT(others); i++, tried++) {
                    all.items[at] = others[i];
                    run += others[i] != word && try_mutant(all, seed);
                }
                all.items[at] = word;
            }
        }
        discard(&b);
    }
    assert(run > 1000);
}

typedef struct ledger {
    uint32_t calls, failing;
    size_t held;
} ledger;

static void *allocate_or_fail(void *user, size_t size)
{
    ledger *account = user;
    if (account->calls++ == account->failing) {
        return NULL;
    }
    account->held += size;
    return malloc(size);
}

static void release(void *user, void *memory, size_t size)
{
    ((ledger *)user)->held -= size;
    free(memory);
}

static void test_each_failed_allocation_is_reported_and_leaks_nothing(builder *b)
{
    words all = encode(b);
    for (uint32_t failing = 0, calls = 1; failing < calls; failing++) {
        char message[512] = "";
        ledger account = {.failing = failing};
        rtk_heap frail = rtk_heap_make((rtk_allocator){allocate_or_fail, release, &account});
        rtk_plan *plan;
        rtk_interp *interp = NULL;
        rtk_status status =
            rtk_plan_create(&frail, &schema, all.items, all.count * sizeof *all.items, &plan,
                            message, sizeof message);
        if (status == RTK_OK) {
            interp = rtk_interp_create(&frail, plan, RTK_ISA_BASELINE);
        } else {
            assert(status == RTK_ERR_OUT_OF_MEMORY && strstr(message, "no memory") != NULL);
        }
        assert((interp == NULL) == (failing < account.calls));
        calls = interp == NULL ? failing + 2 : 0;
        rtk_interp_destroy(&frail, interp);
        rtk_plan_destroy(&frail, plan);
        assert(account.held == 0);
    }
    discard(b);
}

int main(void)
{
    builder plan, *b = &plan;
    heap = rtk_heap_make((rtk_allocator){0});
    plan = preamble();
    rtk_plan_destroy(&heap, load(&heap, b));

    test_each_fault_of_encoding_is_refused();
    test_each_fault_of_uses_is_refused();
    test_each_fault_of_values_is_refused(b);
    test_each_fault_of_access_is_refused(b);
    test_each_fault_of_scopes_is_refused(b);
    test_each_fault_of_effects_is_refused(b);
    test_truncated_and_mutated_plans_are_refused_or_run_safely();

    plan = preamble();
    test_each_failed_allocation_is_reported_and_leaks_nothing(b);
    // An array this long is translated twice: for blocks in vain, and then for rows.
    plan = preamble();
    PUT(PUT, VOID, EMPTY, LIST(PUT(ARRAY, I32, LIST(100000), LIST(INT)), INT, INT));
    test_each_failed_allocation_is_reported_and_leaks_nothing(b);
    return EXIT_SUCCESS;
}
