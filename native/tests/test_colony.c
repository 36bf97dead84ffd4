// A colony from C: each allocation fails in turn, and junk in commands or state breaks nothing.
#include "host.h"

#define FOUNDERS 40

static rtk_engine *create(ledger *book, bool separate_memory)
{
    rtk_engine *engine = create_float_engine(book, separate_memory);
    ENDURE(rtk_colony_add(engine, 2, 0));

    float position[FOUNDERS][3], length[FOUNDERS];
    for (int i = 0; i < FOUNDERS; i++) {
        position[i][0] = (float)(i % 5) * 3.7f + (float)i * 0.01f;
        position[i][1] = (float)(i / 5) * 0.95f;
        position[i][2] = 0;
        length[i] = 3;
    }
    const rtk_cell_columns cells = {.count = FOUNDERS, .position = position[0], .length = length};
    ENDURE(rtk_colony_add_cells(engine, &cells));
    const rtk_constraint floor = {.shape = {0, 1, 0}, .coefficient = 1};
    const rtk_constraint post = {
        .kind = RTK_CONSTRAINT_CYLINDER, .origin = {4, 8, 0}, .shape = {1, 0, 1}, .coefficient = 1};
    ENDURE(rtk_colony_add_constraint(engine, &floor));
    ENDURE(rtk_colony_add_constraint(engine, &post));
    return engine;
}

static rtk_mechanics yielding(void)
{
    rtk_mechanics mechanics = rtk_mechanics_default();
    mechanics.growth = RTK_GROWTH_YIELDING;
    mechanics.frontier = 1;
    mechanics.passes = 4;
    return mechanics;
}

static uint64_t live_a_life(ledger *book, bool separate_memory)
{
    rtk_engine *engine = create(book, separate_memory);
    const rtk_mechanics plain = rtk_mechanics_default(), pressed = yielding();
    uint64_t ids[FOUNDERS];
    for (int i = 0; i < FOUNDERS; i++) {
        ids[i] = (uint64_t)i + 1;
    }
    rtk_mechanics_report report = {.wants_pairs = true};
    rtk_contact contacts[8];
    size_t count;
    ENDURE(rtk_transaction_begin(engine));
    ENDURE(rtk_colony_divide_cells(engine, ids, NULL, 20));
    ENDURE(rtk_colony_remove_cells(engine, ids + 20, 18));
    ENDURE(rtk_colony_step(engine, 0.1f));
    ENDURE(rtk_colony_relax(engine, &plain, NULL));
    OK(rtk_transaction_commit(engine));
    ENDURE(rtk_colony_step_yielding(engine, 0.05f, 2, &pressed, &report));
    ENDURE(rtk_colony_find_contacts(engine, &plain, false, contacts, 8, &count));
    assert(count > 8 && report.pair_count >= count);

    uint64_t hash = hash_of(engine);
    ENDURE(rtk_transaction_begin(engine));
    ENDURE(rtk_colony_divide_cells(engine, ids + 38, NULL, 2));
    OK(rtk_transaction_abort(engine));
    assert(hash_of(engine) == hash);
    ENDURE(rtk_transaction_begin(engine));
    rtk_engine_destroy(engine);
    assert(book->live_bytes == 0);
    return hash;
}

static void test_each_allocation_may_fail(bool separate_memory)
{
    ledger whole = {0};
    uint64_t expected = live_a_life(&whole, separate_memory);
    for (size_t call = 1; call <= whole.calls; call++) {
        assert(live_a_life(&(ledger){.failing_call = call}, separate_memory) == expected);
    }
}

static uint32_t draw(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*seed >> 32);
}

static uint32_t odd_word(uint64_t *seed)
{
    static const uint32_t words[] = {0,          1,          2,          3,          0x80000000,
                                     0x3F800000, 0x3F000000, 0xBF800000, 0x7F7FFFFF, 0xFF7FFFFF,
                                     0x7F800000, 0x7FC00000, 0x5E000000, 0x4B000000, 0x00800000};
    return words[draw(seed) % (sizeof words / sizeof *words)];
}

static void test_junk_in_a_command_is_refused_or_harmless(void)
{
    ledger book = {0};
    rtk_engine *engine = create(&book, false);
    const rtk_module_def *colony = rtk_module_built_in("colony");
    uint64_t seed = 1;
    for (int turn = 0; turn < 20000; turn++) {
        const rtk_operation *operation = &colony->operations[draw(&seed) % colony->operation_count];
        uint64_t bytes[RTK_MAX_ARGUMENTS][8];
        rtk_argument arguments[RTK_MAX_ARGUMENTS];
        for (uint32_t i = 0; i < operation->argument_count; i++) {
            static const size_t sizes[] = {0, 0, 0, 0, 0, 0, 4, 4, 8, 8, 8, 12, 48, 1};
            for (int k = 0; k < 8; k++) {
                bytes[i][k] =
                    odd_word(&seed) | (draw(&seed) % 2 ? 0 : (uint64_t)odd_word(&seed) << 32);
            }
            arguments[i] = (rtk_argument){bytes[i], sizes[draw(&seed) % 14]};
        }
        uint64_t before = hash_of(engine);
        const rtk_call call = {"colony", operation->name, arguments, operation->argument_count,
                               NULL};
        assert(rtk_module_call(engine, &call) == RTK_OK || hash_of(engine) == before);
    }
    rtk_engine_destroy(engine);
}

static void test_junk_in_the_cells_is_refused_or_harmless(bool separate_memory)
{
    ledger book = {0};
    rtk_engine *engine = create(&book, separate_memory);
    rtk_type cell;
    rtk_entity entities[FOUNDERS];
    rtk_snapshot *clean;
    assert(rtk_type_find(engine, "Cell", &cell));
    OK(rtk_world_list_entities(engine, entities));
    OK(rtk_snapshot_create(engine, &clean));
    rtk_mechanics mechanics = yielding();
    mechanics.max_iterations = 5;
    mechanics.require_convergence = 0;
    uint64_t seed = 2;
    for (int turn = 0; turn < 1500; turn++) {
        OK(rtk_snapshot_restore(clean, engine));
        for (int k = 0; k < 2; k++) {
            const uint32_t words[3] = {odd_word(&seed), odd_word(&seed), odd_word(&seed)};
            static const uint32_t fields[] = {1, 1, 2, 3, 4, 8};
            const rtk_values values = {cell, fields[draw(&seed) % 6], words, 0};
            rtk_command write = command_on(RTK_WRITE, &cell, entities + draw(&seed) % 38, 2);
            write.values = &values;
            write.value_count = 1;
            OK(rtk_world_submit(engine, &write));
        }
        uint64_t before = hash_of(engine);
        assert(rtk_colony_step_yielding(engine, 0.05f, 1, &mechanics, NULL) == RTK_OK ||
               hash_of(engine) == before);
    }
    rtk_snapshot_destroy(clean);
    rtk_engine_destroy(engine);
}

int main(void)
{
    for (int separate_memory = 0; separate_memory < 2; separate_memory++) {
        test_each_allocation_may_fail(separate_memory);
        test_junk_in_the_cells_is_refused_or_harmless(separate_memory);
    }
    test_junk_in_a_command_is_refused_or_harmless();
    return 0;
}
