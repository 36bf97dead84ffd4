// Systems written in C: what they may do, and how files and replays treat them.
#include <stdio.h>

#include "garden.h"

#define LOG "test_kernels.rtl"

static void test_deferred_changes_and_events_follow_a_closed_form(void)
{
    rtk_engine *engine = make_garden(5);
    OK(step(engine, 101));
    // Deaths come at ticks 5, 11, ... and were last counted at the start of tick 100.
    census counts;
    OK(rtk_world_get(engine, 0, "Census", &counts, sizeof counts));
    assert(counts.deaths == 5 * 16 && counts.ages == counts.deaths * LIFE_TICKS);
    assert(rtk_world_entity_count(engine) == 5);
    rtk_engine_destroy(engine);
}

static void test_draws_differ_by_entity_and_by_seed(void)
{
    float heights[2][2];
    for (uint64_t seed = 0; seed < 2; seed++) {
        rtk_engine *engine = make_garden(2);
        rtk_command reseed = command_on(RTK_RESEED, NULL, NULL, 1);
        reseed.seed = seed;
        OK(rtk_world_submit(engine, &reseed));
        OK(step(engine, 1));
        rtk_query query = rtk_query_begin("Plant.height");
        assert(rtk_query_next(engine, &query));
        memcpy(heights[seed], query.columns[0], sizeof *heights);
        rtk_engine_destroy(engine);
    }
    assert(heights[0][0] != heights[0][1] && heights[0][0] != heights[1][0]);
}

static rtk_status stand_idle(void *user, rtk_engine *engine)
{
    (void)user;
    (void)engine;
    return RTK_OK;
}

static void test_a_replay_runs_the_kernels_again(void)
{
    rtk_engine *engine = make_garden(200);
    rtk_recorder_def recorder = rtk_recorder_def_default();
    recorder.path = LOG;
    OK(rtk_recorder_start(engine, &recorder));
    rtk_recorder_info before, after;
    rtk_recorder_get_info(engine, &before);
    OK(rtk_world_feed(engine, 0, "Rain", &(float){0.25f}, sizeof(float)));
    OK(step(engine, 40));
    rtk_recorder_get_info(engine, &after);
    assert(after.bytes - before.bytes < 40 * 40); // nothing of what the kernels wrote
    uint64_t last = hash_of(engine);
    rtk_engine_destroy(engine);

    rtk_load_def file = rtk_load_def_default();
    file.path = LOG;
    rtk_player *player;
    OK(rtk_player_create(&file, true, &player, NULL, 0));
    const rtk_description *facts = rtk_player_describe(player);
    assert(facts->kernel_count == 3 && facts->callback_count == 0);
    engine = rtk_player_engine(player);
    assert(rtk_player_step(player, 1, NULL, NULL) == RTK_ERR_INVALID_ARGUMENT);
    assert(strstr(rtk_player_error(player), "'count_deaths' is a kernel") != NULL);

    rtk_kernel_def later = rtk_kernel_def_default();
    later.name = "sprout";
    later.run = sprout;
    later.version = 2;
    REFUSES(engine, rtk_kernel_add(engine, &later), "version 1 of kernel 'sprout'");
    REFUSES(engine, add_kernel(engine, "grow", "Plant, Rain", 1, grow), "other `uses`");
    REFUSES(engine, add_kernel(engine, "weed", NULL, 1, grow), "no kernel 'weed'");
    REFUSES(engine, rtk_system_attach(engine, "grow", grow, NULL), "no callback system");

    OK(add_garden(engine));
    OK(rtk_player_step(player, 40, NULL, NULL));
    assert(hash_of(engine) == last);

    OK(add_kernel(engine, "sprout", NULL, 1, stand_idle));
    OK(rtk_player_seek(player, 0));
    assert(rtk_player_step(player, 40, NULL, NULL) == RTK_ERR_MISMATCH);
    rtk_player_destroy(player);
    remove(LOG);
}

static uint64_t digest_with_version(uint32_t version)
{
    rtk_engine *engine = make_garden(0);
    rtk_kernel_def def = rtk_kernel_def_default();
    def.name = "idle";
    def.run = stand_idle;
    def.version = version;
    uint64_t digest;
    OK(rtk_kernel_add(engine, &def));
    OK(rtk_program_digest(engine, &digest));
    rtk_engine_destroy(engine);
    return digest;
}

static void test_a_host_adds_to_a_program_from_a_file(void)
{
    rtk_engine_def def = rtk_engine_def_default();
    rtk_engine *built, *loaded;
    OK(rtk_engine_create(&def, &built, NULL, 0));
    OK(add_drift(built));
    OK(spawn_points(built, 10, NULL));
    static char bytes[8192];
    rtk_load_def file = rtk_load_def_default();
    file.data = bytes;
    OK(rtk_checkpoint_encode(built, NULL, bytes, sizeof bytes, &file.data_size));
    rtk_engine_destroy(built);

    OK(rtk_checkpoint_load(&file, &loaded, NULL, NULL, 0));
    REFUSES(loaded, add_garden(loaded), "`unsealed`");
    rtk_engine_destroy(loaded);

    file.unsealed = true;
    OK(rtk_checkpoint_load(&file, &loaded, NULL, NULL, 0));
    OK(rtk_engine_create(&def, &built, NULL, 0));
    OK(add_drift(built));
    OK(spawn_points(built, 10, NULL));
    rtk_engine *const both[] = {built, loaded};
    for (int i = 0; i < 2; i++) {
        OK(add_garden(both[i]));
        OK(sow(both[i], NULL));
        OK(step(both[i], 20));
    }
    assert(hash_of(loaded) == hash_of(built));
    rtk_engine_destroy(built);
    rtk_engine_destroy(loaded);
}

static rtk_status write_undeclared(void *user, rtk_engine *engine)
{
    (void)user;
    OK(rtk_defer_spawn(engine, &(rtk_value){.name = "Seed"}, 1));
    rtk_query query = rtk_query_begin("mut Plant.age");
    assert(!rtk_query_next(engine, &query));
    return query.status;
}

static rtk_status give_up(void *user, rtk_engine *engine)
{
    (void)user;
    return rtk_kernel_fail(engine, "the soil is gone");
}

static rtk_status end_the_run(void *user, rtk_engine *engine)
{
    (void)user;
    assert(sow(engine, NULL) != RTK_OK && rtk_defer_despawn(engine, 12345) != RTK_OK);
    assert(rtk_defer_event(engine, 0, "Rain", NULL, 0) != RTK_OK);
    return rtk_defer_stop(engine);
}

static void test_a_failure_names_its_cause_and_drops_what_was_deferred(void)
{
    rtk_engine *engine = make_garden(1);
    REFUSES(engine, rtk_defer_stop(engine), "outside a kernel");
    OK(add_kernel(engine, "last", "Plant", 1, write_undeclared));
    rtk_snapshot *start;
    OK(rtk_snapshot_create(engine, &start));
    assert(step(engine, 1) == RTK_ERR_INVALID_ARGUMENT && rtk_world_entity_count(engine) == 1);
    assert(strstr(rtk_engine_error(engine), "'last' did not declare 'mut Plant'") != NULL);

    OK(add_kernel(engine, "last", "Plant", 1, give_up));
    OK(rtk_snapshot_restore(start, engine));
    assert(step(engine, 1) == RTK_ERR_SYSTEM_FAILED);
    assert(strcmp(rtk_engine_error(engine), "system 'last' failed at tick 0: the soil is gone") ==
           0);

    OK(add_kernel(engine, "last", "Plant", 1, end_the_run));
    OK(rtk_snapshot_restore(start, engine));
    OK(step(engine, 5));
    rtk_engine_info info;
    rtk_engine_get_info(engine, &info);
    assert(info.stopped && info.tick == 1 && rtk_world_entity_count(engine) == 1);
    rtk_snapshot_destroy(start);
    rtk_engine_destroy(engine);
}

int main(void)
{
    test_deferred_changes_and_events_follow_a_closed_form();
    test_draws_differ_by_entity_and_by_seed();
    test_a_replay_runs_the_kernels_again();
    assert(digest_with_version(1) != digest_with_version(2));
    test_a_host_adds_to_a_program_from_a_file();
    test_a_failure_names_its_cause_and_drops_what_was_deferred();
    return 0;
}
