// Values by name, and queries.
#include <math.h>

#include "garden.h"

static void test_a_struct_goes_in_and_comes_out(void)
{
    rtk_engine *engine = make_garden(0);
    const plant given = {true, 77, {{-1, -2}, {-3, -4}, {-5, -6}}, 2.5f};
    rtk_entity entity;
    OK(rtk_world_spawn(engine, &(rtk_value){"Plant", &given, sizeof given}, 1, &entity));

    rtk_type type;
    uint32_t field;
    int32_t leaves[3][2];
    OK(rtk_field_find(engine, "Plant.leaves", &type, &field));
    OK(rtk_world_read(engine, type, field, &entity, 1, leaves));
    assert(field == 2 && memcmp(leaves, given.leaves, sizeof leaves) == 0);

    plant taken;
    OK(rtk_world_set(engine, entity, "Plant.age", &(uint64_t){78}, sizeof(uint64_t)));
    OK(rtk_world_get(engine, entity, "Plant", &taken, sizeof taken));
    assert(taken.watered && taken.age == 78 && taken.leaves[2][0] == -5 && taken.height == 2.5f);

    OK(rtk_world_add(engine, entity, &(rtk_value){"Plant.height", &(float){9}, sizeof(float)}, 1));
    OK(rtk_world_get(engine, entity, "Plant", &taken, sizeof taken));
    assert(!taken.watered && taken.leaves[2][0] == 5 && taken.height == 9);

    census counts;
    OK(rtk_world_set(engine, 0, "Census", &(census){3, 4}, sizeof counts));
    OK(rtk_world_get(engine, 0, "Census", &counts, sizeof counts));
    assert(counts.deaths == 3 && counts.ages == 4);

    OK(rtk_world_remove(engine, entity, "Plant"));
    assert(rtk_world_is_alive(engine, entity) && !rtk_world_has(engine, entity, type));
    OK(rtk_world_despawn(engine, entity));
    assert(!rtk_world_is_alive(engine, entity));
    rtk_engine_destroy(engine);
}

static void test_a_wrong_value_is_refused_by_name(void)
{
    rtk_engine *engine = make_garden(0);
    rtk_entity seed, gone;
    plant value = {0};
    OK(sow(engine, &seed));
    OK(sow(engine, &gone));
    OK(rtk_world_despawn(engine, gone));
    REFUSES(engine, rtk_world_get(engine, seed, "Plnat", &value, sizeof value), "Died, Plant, Pos");
    REFUSES(engine, rtk_field_find(engine, "Plant.hight", NULL, NULL), "leaves, height");
    REFUSES(engine, rtk_field_find(engine, "Plant", NULL, NULL), "is a type");
    REFUSES(engine, rtk_world_get(engine, seed, "Plant", &value, sizeof value), "Plant");
    REFUSES(engine, rtk_world_despawn(engine, gone), "alive");
    REFUSES(engine, rtk_world_set(engine, seed, "Census", &value, sizeof(census)), "with 0");
    REFUSES(engine, rtk_world_feed(engine, 0, "Rain", &value, 8), "takes 4 bytes");
    REFUSES(engine, rtk_world_feed(engine, 0, "Rain", NULL, 4), "null");
    REFUSES(engine, rtk_world_feed(engine, 0, "Plant", &value, sizeof value), "use an input");
    REFUSES(engine, rtk_world_remove(engine, seed, "Plant.age"), "whole component");
    const rtk_value twice[] = {{"Plant", &value, sizeof value}, {"Plant.age", &value.age, 8}};
    REFUSES(engine, rtk_world_spawn(engine, twice, 2, NULL), "twice");
    const rtk_field_def depth = {"depth", RTK_FX, 1, 1, NULL};
    REFUSES(engine, declare(engine, "Rain", RTK_INPUT, &depth, 1), "'depth', f32");
    REFUSES(engine, declare(engine, "Rain", RTK_EVENT, &depth, 1), "is an input");
    rtk_engine_destroy(engine);
}

static size_t count_rows(rtk_engine *engine, const char *terms)
{
    size_t rows = 0;
    rtk_query query = rtk_query_begin(terms);
    while (rtk_query_next(engine, &query)) {
        rows += query.rows;
    }
    return query.status == RTK_OK ? rows : SIZE_MAX;
}

static void test_a_query_gives_the_columns_of_each_matching_table(void)
{
    rtk_engine *engine = make_garden(2);
    const int32_t place[2] = {7, 8};
    const rtk_value both[] = {{"Position2D", place, sizeof place}, {.name = "Plant"}};
    rtk_entity entity;
    OK(rtk_world_spawn(engine, both, 2, &entity));
    OK(rtk_world_spawn(engine, both + 1, 1, NULL));
    assert(count_rows(engine, "Plant") == 2 &&
           count_rows(engine, " Plant.age , ! Position2D") == 1);
    assert(count_rows(engine, "!Plant") == 2 && count_rows(engine, "Plant, Seed") == 0);

    rtk_query query = rtk_query_begin("Position2D.position, Plant.leaves");
    assert(rtk_query_next(engine, &query) && query.rows == 1 && query.keys[0] == entity);
    assert(*(int32_t *)query.columns[0] == 7 && *(int32_t *)query.columns[1] == 8);
    assert(((int32_t *)query.columns[2])[1] == 3 && ((int32_t *)query.columns[3])[2] == 6);
    assert(!rtk_query_next(engine, &query) && query.status == RTK_OK);

    OK(rtk_world_feed(engine, 5, "Rain", &(float){1}, sizeof(float)));
    query = rtk_query_begin("Rain.depth");
    assert(rtk_query_next(engine, &query) && query.keys[0] == 5);
    OK(step(engine, LIFE_TICKS));
    assert(count_rows(engine, "Rain") == 0 && count_rows(engine, "Died.age") == 4);
    assert(count_rows(engine, "Census.ages") == 1);

    const char *const wrong[] = {
        NULL,      "",           "Plant,",     "mut Plant.age", "Plant, Census",
        "!Census", "!Plant.age", "Plant.age.x"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        assert(count_rows(engine, wrong[i]) == SIZE_MAX);
    }
    char wide[RTK_MAX_QUERY_COLUMNS * 16] = "Plant.age";
    for (int i = 0; i < RTK_MAX_QUERY_COLUMNS / 2; i++) {
        strcat(wide, ", Plant.leaves");
    }
    assert(count_rows(engine, wide) == SIZE_MAX && strstr(rtk_engine_error(engine), "columns"));
    rtk_engine_destroy(engine);
}

static void test_fixed_point_converts(void)
{
    assert(rtk_fx_encode(-1.5) == -98304 && rtk_fx_decode(-98304) == -1.5);
    assert(rtk_fx_encode(0.5 / 65536) == 0 && rtk_fx_encode(1.5 / 65536) == 2);
    assert(rtk_fx_encode(1e9) == INT32_MAX && rtk_fx_encode(NAN) == 0);

    rtk_engine *engine = make_garden(0);
    rtk_entity entity;
    OK(add_drift(engine));
    OK(spawn_points(engine, 1, &entity));
    rtk_run_def run = rtk_run_def_default();
    OK(rtk_run_begin(engine, &run, 0));
    OK(rtk_run_frame(engine, 1000000000 / 60 * 9 / 4));
    float place[2];
    OK(rtk_present_sample_floats(engine, &entity, 1, place));
    assert(place[0] == 1.25f && place[1] == 0);
    rtk_engine_destroy(engine);
}

int main(void)
{
    test_a_struct_goes_in_and_comes_out();
    test_a_wrong_value_is_refused_by_name();
    test_a_query_gives_the_columns_of_each_matching_table();
    test_fixed_point_converts();
    return 0;
}
