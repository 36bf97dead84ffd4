// A colony's chemistry from C: each allocation fails in turn, and no damaged packet does harm.
#include <math.h>
#include <stddef.h>

#include "colony/chemistry_state.h"
#include "host.h"

enum {
    X = 5,
    Y = 3,
    SITES = X * Y,
    FACES = 3 * SITES + Y + X + SITES,
    CELLS = 70,
    STEPS = 4
};

// One species that leaks into a channel, which has a post in it.
typedef struct packet {
    uint32_t sizes[RTK_PART_COUNT];
    rtk_rate_head head;
    rtk_rate_instruction instructions[STEPS];
    uint32_t outputs[2];
    rtk_signal_grid grid;
    rtk_signal signal;
    uint32_t obstacles[SITES];
    float reaction[2 * SITES], faces[FACES], levels[SITES];
} packet;

#define WORDS(from, to) ((offsetof(packet, to) - offsetof(packet, from)) / sizeof(uint32_t))

static packet channel(void)
{
    packet p = {
        .sizes = {0, WORDS(head, grid), WORDS(grid, obstacles), SITES, 2 * SITES, FACES, SITES},
        .head = {.species_count = 1, .signal_count = 1, .instruction_count = STEPS},
        .instructions = {{.operation = RTK_RATE_SPECIES},
                         {.operation = RTK_RATE_SIGNAL},
                         {.operation = RTK_RATE_SUBTRACT, .operands = {1, 0}},
                         {.operation = RTK_RATE_CONSTANT, .value = 0.25f}},
        .outputs = {2, 3},
        .grid = {.signal_count = 1,
                 .shape = {X, Y, 1},
                 .spacing = {1, 1, 1},
                 .boundaries = {RTK_BOUNDARY_PERIODIC, RTK_BOUNDARY_PERIODIC},
                 .integration = RTK_BACKWARD_EULER,
                 .max_iterations = 50,
                 .relative_tolerance = 1e-6f},
        .signal = {.diffusion = 1},
        .obstacles = {[2 * Y] = 1}};
    for (int x = 0; x <= X; x++) {
        p.faces[x * Y + 2] = 1;
    }
    return p;
}

static rtk_engine *create(ledger *book, bool separate_memory)
{
    rtk_engine *engine = create_float_engine(book, separate_memory);
    float position[CELLS][3], length[CELLS];
    for (int i = 0; i < CELLS; i++) {
        position[i][0] = 0.05f * (float)i;
        position[i][1] = 0.5f + (float)(i % 4) * 0.4f;
        position[i][2] = 0;
        length[i] = 2;
    }
    const rtk_cell_columns cells = {.count = CELLS, .position = position[0], .length = length};
    ENDURE(rtk_colony_add(engine, 1, 0));
    ENDURE(rtk_colony_add_cells(engine, &cells));
    return engine;
}

static uint64_t secrete(ledger *book, bool separate_memory)
{
    rtk_engine *engine = create(book, separate_memory);
    packet p = channel();
    float samples[CELLS], total = 0;
    ENDURE(rtk_colony_step(engine, 0.1f));
    ENDURE(rtk_colony_set_chemistry(engine, &p, sizeof p));
    for (int i = 0; i < 2; i++) {
        ENDURE(rtk_colony_step(engine, 0.1f));
        ENDURE(rtk_colony_drift(engine, 0.1f, 0.1f));
    }
    ENDURE(rtk_colony_sample_signals(engine, NULL, CELLS, samples));
    ENDURE(rtk_colony_sample_signals(engine, (float[]){1, 2, 0}, 1, samples));
    ENDURE(rtk_colony_read_chemistry(engine, RTK_PART_LEVELS, p.levels, SITES));
    for (int i = 0; i < SITES; i++) {
        total += p.levels[i];
    }
    assert(fabsf(total - CELLS * 0.25f * 0.2f) < 1e-4f && samples[0] == p.levels[Y + 2]);
    uint64_t hash = hash_of(engine);
    rtk_engine_destroy(engine);
    assert(book->live_bytes == 0);
    return hash;
}

static void test_each_allocation_may_fail(bool separate_memory)
{
    ledger whole = {0};
    uint64_t expected = secrete(&whole, separate_memory);
    for (size_t call = 1; call <= whole.calls; call++) {
        assert(secrete(&(ledger){.failing_call = call}, separate_memory) == expected);
    }
}

static void test_any_word_of_a_packet_is_refused_or_harmless(bool separate_memory)
{
    static const uint32_t odd[] = {0,          1,          2,          14,         34,
                                   0x00800000, 0x4B000000, 0x7F7FFFFF, 0x7FC00000, 0x80000000,
                                   0xBF800000, 0xFF7FFFFF, 0xFFFFFFFF};
    ledger book = {0};
    rtk_engine *engine = create(&book, separate_memory);
    size_t refused = 0, stepped = 0;
    for (size_t word = 0; word < sizeof(packet) / sizeof *odd; word++) {
        for (size_t k = 0; k < sizeof odd / sizeof *odd; k++) {
            packet p = channel();
            float samples[CELLS];
            memcpy((char *)&p + word * sizeof *odd, &odd[k], sizeof *odd);
            OK(rtk_transaction_begin(engine));
            uint64_t before = hash_of(engine);
            if (rtk_colony_set_chemistry(engine, &p, sizeof p) == RTK_OK) {
                before = hash_of(engine);
                rtk_colony_sample_signals(engine, NULL, CELLS, samples);
                bool worked = rtk_colony_step(engine, 0.1f) == RTK_OK;
                assert(worked || hash_of(engine) == before);
                stepped += worked;
                OK(rtk_engine_drop_caches(engine));
                OK(rtk_colony_get_chemistry(engine, &(rtk_chemistry_info){0}));
            } else {
                assert(hash_of(engine) == before);
                refused++;
            }
            OK(rtk_transaction_abort(engine));
        }
    }
    assert(refused > 500 && stepped > 500);
    rtk_engine_destroy(engine);
}

// As a file may bring it, past the command's checks.
static void test_damaged_state_is_refused_before_it_is_used(void)
{
    ledger book = {0};
    rtk_engine *engine = create(&book, false);
    const packet p = channel();
    OK(rtk_colony_set_chemistry(engine, &p, sizeof p));
    OK(rtk_colony_step(engine, 0.1f));
    const rtk_colony *colony = rtk_module_self(engine, RTK_COLONY_NAME);
    rtk_type type = colony->chemistry->types[RTK_PART_GRID];
    ((rtk_signal_grid *)rtk_module_write(colony->module, type, 0, 0, 2))->shape[0] = 1000;
    assert(rtk_colony_step(engine, 0.1f) != RTK_OK && rtk_colony_drift(engine, 1, 1) != RTK_OK);
    assert(strstr(rtk_engine_error(engine), "stored chemistry is damaged") != NULL);
    OK(rtk_colony_set_chemistry(engine, &p, sizeof p));
    OK(rtk_colony_step(engine, 0.1f));
    rtk_engine_destroy(engine);
}

int main(void)
{
    for (int separate_memory = 0; separate_memory < 2; separate_memory++) {
        test_each_allocation_may_fail(separate_memory);
        test_any_word_of_a_packet_is_refused_or_harmless(separate_memory);
    }
    test_damaged_state_is_refused_before_it_is_used();
    return 0;
}
