// What only a C host can do: misuse, callback systems, observers of commands, and the C loop.
#include "core/entities.h"
#include "host.h"

#define REFUSED(call) assert((call) == RTK_ERR_INVALID_ARGUMENT)
#define ONE 65536

static rtk_engine *create(void)
{
    rtk_engine_def def = rtk_engine_def_default();
    rtk_engine *engine;
    OK(rtk_engine_create(&def, &engine, NULL, 0));
    return engine;
}

static int32_t x_of(rtk_engine *engine, rtk_entity entity)
{
    int32_t position[2];
    OK(rtk_world_read(engine, RTK_POSITION_2D, 0, &entity, 1, position));
    return position[0];
}

static void test_a_bad_def_is_explained(void)
{
    char message[200];
    rtk_engine *engine;
    rtk_engine_def def = rtk_engine_def_default();
    def.tick_rate_hz = 1001;
    REFUSED(rtk_engine_create(&def, &engine, message, sizeof message));
    assert(engine == NULL && strstr(message, "1001") != NULL);
    def = rtk_engine_def_default();
    def.size--;
    REFUSED(rtk_engine_create(&def, &engine, message, sizeof message));
    REFUSED(step(NULL, 1));
    rtk_engine_destroy(NULL);
}

static void count_command(void *user, rtk_engine *engine, const rtk_command *command)
{
    *(size_t *)user += command->count;
    REFUSED(spawn_points(engine, 1, NULL));
}

static void test_a_refused_command_changes_nothing_and_tells_nobody(void)
{
    rtk_engine *engine = create();
    size_t told = 0;
    rtk_observer observer = rtk_observer_default();
    observer.command = count_command;
    observer.user = &told;
    OK(rtk_engine_attach(engine, &observer));
    rtk_entity points[3];
    OK(spawn_points(engine, 3, points));
    uint64_t before = hash_of(engine);

    const int32_t zeros[2] = {0};
    const rtk_type unknown = 9;
    const rtk_entity twice[] = {points[0], points[0]},
                     stale[] = {points[0], points[1] + (1ull << 32)};
    const rtk_values no_field = {RTK_POSITION_2D, 1, zeros, 0}, no_data = {0},
                     narrow = {RTK_POSITION_2D, 0, zeros, 4};
    rtk_command bad[] = {
        command_on(RTK_WRITE, &position_type, points, 1),
        command_on(RTK_WRITE, &position_type, points, 1),
        command_on(RTK_WRITE, &position_type, points, 2),
        command_on(RTK_WRITE, NULL, points, 1),
        command_on(RTK_DESPAWN, NULL, twice, 2),
        command_on(RTK_DESPAWN, NULL, stale, 2),
        command_on(RTK_DESPAWN, NULL, NULL, 2),
        command_on(RTK_ADD, &unknown, points, 1),
        command_on(RTK_FEED, &position_type, NULL, 1),
        command_on((rtk_command_kind)0, NULL, NULL, 1),
        {.kind = RTK_STOP},
    };
    bad[0].values = &no_field;
    bad[1].values = &no_data;
    bad[2].values = &narrow;
    bad[0].value_count = bad[1].value_count = bad[2].value_count = 1;
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        REFUSED(rtk_world_submit(engine, &bad[i]));
    }
    assert(hash_of(engine) == before && told == 3);
    rtk_engine_destroy(engine);
}

static void test_a_command_may_take_a_view_of_the_world(void)
{
    rtk_engine *engine = create();
    OK(spawn_points(engine, 50, NULL));
    rtk_view ids;
    OK(rtk_world_view(engine, RTK_POSITION_2D, 0, RTK_FIELD_KEY, &ids));
    rtk_command command = command_on(RTK_DESPAWN, NULL, ids.data, ids.rows);
    OK(rtk_world_submit(engine, &command));
    assert(rtk_world_entity_count(engine) == 0);
    rtk_engine_destroy(engine);
}

static void test_a_generation_wraps_to_one(void)
{
    rtk_engine *engine = create();
    rtk_entity entity;
    OK(spawn_points(engine, 1, NULL));
    entity = UINT64_C(0xFFFFFFFF) << 32;
    rtk_table_put_key(rtk_table_numbered(engine, 0), 0, 0, entity);
    rtk_command command = command_on(RTK_DESPAWN, NULL, &entity, 1);
    OK(rtk_world_submit(engine, &command));
    OK(spawn_points(engine, 1, &entity));
    assert(entity == UINT64_C(1) << 32);
    rtk_engine_destroy(engine);
}

static rtk_status double_x(void *user, rtk_engine *engine)
{
    rtk_view view;
    OK(rtk_world_view(engine, RTK_POSITION_2D, 0, 0, &view));
    assert(view.writable);
    *(int32_t *)view.data *= 2;
    REFUSED(step(engine, 1));
    REFUSED(spawn_points(engine, 1, NULL));
    REFUSED(rtk_engine_shutdown(engine));
    return *(rtk_status *)user;
}

static void test_a_callback_writes_in_its_turn_and_can_fail_the_tick(void)
{
    rtk_engine *engine = create();
    rtk_status outcome = RTK_OK;
    rtk_system_def def = rtk_system_def_default();
    def.name = "double_x";
    def.after = (const char *[]){"drift"};
    def.after_count = 1;
    def.callback = double_x;
    def.user = &outcome;
    def.access = &(rtk_access){RTK_POSITION_2D, true};
    def.access_count = 1;
    OK(rtk_system_add(engine, &def));
    REFUSED(step(engine, 1));
    OK(add_drift(engine));
    rtk_entity point;
    OK(spawn_points(engine, 1, &point));
    OK(step(engine, 2));
    assert(x_of(engine, point) == 6 * ONE);

    rtk_snapshot *saved;
    OK(rtk_snapshot_create(engine, &saved));
    outcome = RTK_ERR_IO;
    assert(step(engine, 1) == RTK_ERR_IO);
    rtk_failure failure;
    assert(rtk_engine_get_failure(engine, &failure));
    assert(failure.tick == 2 && strcmp(failure.system, "double_x") == 0);
    REFUSED(step(engine, 1));
    outcome = RTK_OK;
    OK(rtk_snapshot_restore(saved, engine));
    OK(step(engine, 1));
    assert(x_of(engine, point) == 14 * ONE);
    rtk_snapshot_destroy(saved);
    rtk_engine_destroy(engine);
}

typedef struct fake_time {
    uint64_t now, oversleep;
} fake_time;

static uint64_t fake_now(void *user)
{
    return ((fake_time *)user)->now;
}

static void fake_sleep(void *user, uint64_t duration_ns)
{
    fake_time *time = user;
    time->now += duration_ns + time->oversleep;
    time->oversleep = 0;
}

static void test_a_run_keeps_exact_time_and_gives_up_a_stall_once(void)
{
    rtk_engine *engine = create();
    fake_time time = {.now = 7, .oversleep = 1000000000};
    rtk_run_def def = rtk_run_def_default();
    def.max_ticks = 544;
    OK(rtk_run_headless(engine, &def, &(rtk_clock){fake_now, fake_sleep, &time}));
    rtk_run_info info;
    rtk_run_get_info(engine, &info);
    // The stall makes 61 ticks due, of which 5 run; so the last is the 600th, due at 10 s.
    assert(info.ticks == 544 && info.dropped_ticks == 56 && info.dropped_frames == 1);
    assert(time.now == 7 + UINT64_C(10000000000));
    REFUSED(rtk_run_headless(engine, &def, NULL));
    OK(rtk_engine_shutdown(engine));
    rtk_engine_destroy(engine);
}

int main(void)
{
    test_a_bad_def_is_explained();
    test_a_refused_command_changes_nothing_and_tells_nobody();
    test_a_command_may_take_a_view_of_the_world();
    test_a_generation_wraps_to_one();
    test_a_callback_writes_in_its_turn_and_can_fail_the_tick();
    test_a_run_keeps_exact_time_and_gives_up_a_stall_once();
    return 0;
}
