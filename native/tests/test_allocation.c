// Each allocation fails in turn, and a steady tick makes none.
#include "host.h"

#define POINTS 3000

// A call that ran out of memory must have changed nothing, and must work when it is repeated.
#define SURVIVE(call)                                                                              \
    do {                                                                                           \
        uint64_t before = hash_of(engine);                                                         \
        rtk_status status = (call);                                                                \
        if (status != RTK_OK) {                                                                    \
            assert(status == RTK_ERR_OUT_OF_MEMORY && hash_of(engine) == before);                  \
            assert(strstr(rtk_engine_error(engine), "memory") != NULL);                            \
            OK(call);                                                                              \
        }                                                                                          \
    } while (0)

static rtk_status register_type(rtk_engine *engine, const char *name, rtk_kind kind, rtk_type *type)
{
    const rtk_field_def fields[] = {{"flag", RTK_BOOL, 1, 1, NULL}, {"path", RTK_FX, 2, 5, NULL}};
    const rtk_type_def def = {
        .size = sizeof def, .name = name, .kind = kind, .fields = fields, .field_count = 2};
    return rtk_type_register(engine, &def, type);
}

static uint64_t live_a_life(ledger *book, bool separate_memory)
{
    rtk_engine_def def = counted_def(book);
    def.threads = 3;
    def.separate_memory = separate_memory;
    rtk_engine *engine;
    rtk_status created = rtk_engine_create(&def, &engine, NULL, 0);
    if (created != RTK_OK) {
        assert(created == RTK_ERR_OUT_OF_MEMORY && book->live_bytes == 0);
        OK(rtk_engine_create(&def, &engine, NULL, 0));
    }
    rtk_type mark, order, land, score;
    SURVIVE(register_type(engine, "Mark", RTK_COMPONENT, &mark));
    SURVIVE(register_type(engine, "Order", RTK_INPUT, &order));
    SURVIVE(register_type(engine, "Land", RTK_GRID, &land));
    SURVIVE(register_type(engine, "Score", RTK_RESOURCE, &score));
    SURVIVE(rtk_grid_add(engine, land, (uint32_t[]){9, 7}, 2, RTK_EDGES_WRAP));
    SURVIVE(add_drift(engine));
    rtk_observer observer = rtk_observer_default();
    SURVIVE(rtk_engine_attach(engine, &observer));

    static rtk_entity points[POINTS];
    SURVIVE(spawn_points(engine, 10, NULL));
    SURVIVE(spawn_points(engine, POINTS, points));
    rtk_command commands[] = {
        command_on(RTK_ADD, &mark, points, 900),
        command_on(RTK_REMOVE, &position_type, points + 800, 200),
        command_on(RTK_DESPAWN, NULL, points + 950, 100),
        command_on(RTK_FEED, &order, NULL, 3),
    };
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        SURVIVE(rtk_world_submit(engine, &commands[i]));
    }
    rtk_snapshot *saved;
    SURVIVE(rtk_snapshot_create(engine, &saved));
    OK(rtk_world_measure(engine, score, 1));
    rtk_status stepped = step(engine, 3);
    assert(stepped == RTK_OK || stepped == RTK_ERR_OUT_OF_MEMORY);
    SURVIVE(rtk_snapshot_restore(saved, engine));
    if (step(engine, 3) != RTK_OK) {
        OK(rtk_snapshot_restore(saved, engine));
        OK(step(engine, 3));
    }
    uint64_t hash = hash_of(engine);
    rtk_engine_destroy(engine);
    rtk_snapshot_destroy(saved);
    assert(book->live_bytes == 0);
    return hash;
}

static void test_any_allocation_may_fail(bool separate_memory)
{
    ledger whole = {0};
    uint64_t expected = live_a_life(&whole, separate_memory);
    assert(whole.calls > 50);
    for (size_t call = 1; call <= whole.calls; call++) {
        assert(live_a_life(&(ledger){.failing_call = call}, separate_memory) == expected);
    }
}

static void test_a_steady_tick_allocates_nothing(void)
{
    ledger book = {0};
    rtk_engine_def def = counted_def(&book);
    def.threads = 2;
    rtk_engine *engine;
    OK(rtk_engine_create(&def, &engine, NULL, 0));
    OK(add_drift(engine));
    OK(spawn_points(engine, 300000, NULL));
    rtk_run_def run = rtk_run_def_default();
    OK(rtk_run_begin(engine, &run, 0));
    OK(rtk_run_frame(engine, 20000000));
    size_t calls = book.calls;
    for (uint64_t frame = 2; frame < 12; frame++) {
        OK(rtk_run_frame(engine, frame * 20000000));
        hash_of(engine);
    }
    assert(book.calls == calls);
    OK(spawn_points(engine, 1, NULL));
    assert(book.calls > calls);
    rtk_engine_destroy(engine);
}

static void test_a_budget_is_reserved_up_front(void)
{
    ledger book = {0};
    rtk_engine_def def = counted_def(&book);
    def.entity_budget = 5000;
    rtk_engine *engine;
    OK(rtk_engine_create(&def, &engine, NULL, 0));
    OK(spawn_points(engine, 1, NULL));
    size_t calls = book.calls;
    OK(spawn_points(engine, 4999, NULL));
    assert(spawn_points(engine, 1, NULL) == RTK_ERR_BUDGET_EXHAUSTED && book.calls == calls);
    rtk_engine_destroy(engine);
}

int main(void)
{
    test_any_allocation_may_fail(false);
    test_any_allocation_may_fail(true);
    test_a_steady_tick_allocates_nothing();
    test_a_budget_is_reserved_up_front();
    return 0;
}
