// A world that is written in C alone: seeds sprout into plants, which grow, scatter seeds and die.
#ifndef RTK_TESTS_GARDEN_H
#define RTK_TESTS_GARDEN_H

#include "host.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        rtk_status tried = (call);                                                                 \
        if (tried != RTK_OK) {                                                                     \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

#define LIFE_TICKS 6

// Its members are in an order that needs padding.
typedef struct plant {
    bool watered;
    uint64_t age;
    int32_t leaves[3][2];
    float height;
} plant;

typedef struct census {
    uint64_t deaths, ages;
} census;

static inline rtk_status declare(rtk_engine *engine, const char *name, rtk_kind kind,
                                 const rtk_field_def *fields, uint32_t count)
{
    rtk_type_def def = rtk_type_def_default();
    def.name = name;
    def.kind = kind;
    def.fields = fields;
    def.field_count = count;
    return rtk_type_declare(engine, &def, NULL);
}

static inline rtk_status add_kernel(rtk_engine *engine, const char *name, const char *uses,
                                    uint32_t every, rtk_status (*run)(void *, rtk_engine *))
{
    rtk_kernel_def def = rtk_kernel_def_default();
    def.name = name;
    def.uses = uses;
    def.every = every;
    def.run = run;
    return rtk_kernel_add(engine, &def);
}

static inline rtk_status count_deaths(void *user, rtk_engine *engine)
{
    (void)user;
    rtk_query died = rtk_query_begin("Died.age");
    rtk_query totals = rtk_query_begin("mut Census.deaths, mut Census.ages");
    if (rtk_query_next(engine, &died) && rtk_query_next(engine, &totals)) {
        for (size_t row = 0; row < died.rows; row++) {
            ++*(uint64_t *)totals.columns[0];
            *(uint64_t *)totals.columns[1] += ((const uint64_t *)died.columns[0])[row];
        }
    }
    return died.status ? died.status : totals.status;
}

static inline rtk_status sprout(void *user, rtk_engine *engine)
{
    (void)user;
    rtk_query seeds = rtk_query_begin("Seed");
    while (rtk_query_next(engine, &seeds)) {
        for (size_t row = 0; row < seeds.rows; row++) {
            const float height = (float)(rtk_kernel_random(engine, seeds.keys[row], 0) % 100);
            const rtk_value value = {"Plant.height", &height, sizeof height};
            TRY(rtk_defer_add(engine, seeds.keys[row], &value, 1));
            TRY(rtk_defer_remove(engine, seeds.keys[row], "Seed"));
        }
    }
    return seeds.status;
}

static inline rtk_status grow(void *user, rtk_engine *engine)
{
    (void)user;
    rtk_query rain = rtk_query_begin("Rain.depth");
    float depth = rtk_query_next(engine, &rain) ? *(const float *)rain.columns[0] : 0;
    rtk_query plants = rtk_query_begin("mut Plant.age, mut Plant.height");
    while (rtk_query_next(engine, &plants)) {
        uint64_t *ages = plants.columns[0];
        float *heights = plants.columns[1];
        for (size_t row = 0; row < plants.rows; row++) {
            heights[row] = heights[row] * 1.1f + depth;
            if (++ages[row] == LIFE_TICKS) {
                const rtk_value seed[] = {{.name = "Seed"}, {.name = "Position2D"}};
                TRY(rtk_defer_event(engine, 0, "Died", &ages[row], sizeof *ages));
                TRY(rtk_defer_despawn(engine, plants.keys[row]));
                TRY(rtk_defer_despawn(engine, plants.keys[row]));
                TRY(rtk_defer_spawn(engine, seed, 2));
            }
        }
    }
    return plants.status;
}

/// An rtk_plugin.
static inline rtk_status add_garden(rtk_engine *engine)
{
    static const int32_t first_leaves[3][2] = {{1, 2}, {3, 4}, {5, 6}};
    const rtk_field_def plant_fields[] = {{"watered", RTK_BOOL, 1, 1, NULL},
                                          {"age", RTK_U64, 1, 1, NULL},
                                          {"leaves", RTK_FX, 2, 3, first_leaves},
                                          {"height", RTK_F32, 1, 1, NULL}};
    const rtk_field_def counts[] = {{"deaths", RTK_U64, 1, 1, NULL}, {"ages", RTK_U64, 1, 1, NULL}};
    TRY(declare(engine, "Seed", RTK_COMPONENT, NULL, 0));
    TRY(declare(engine, "Plant", RTK_COMPONENT, plant_fields, 4));
    TRY(declare(engine, "Rain", RTK_INPUT, &(rtk_field_def){"depth", RTK_F32, 1, 1, NULL}, 1));
    TRY(declare(engine, "Died", RTK_EVENT, &plant_fields[1], 1));
    TRY(declare(engine, "Census", RTK_RESOURCE, counts, 2));
    TRY(add_kernel(engine, "count_deaths", "Died, mut Census", 4, count_deaths));
    TRY(add_kernel(engine, "sprout", NULL, 1, sprout));
    return add_kernel(engine, "grow", "mut Plant, Rain", 1, grow);
}

static inline rtk_status sow(rtk_engine *engine, rtk_entity *entity)
{
    return rtk_world_spawn(engine, &(rtk_value){.name = "Seed"}, 1, entity);
}

static inline rtk_engine *make_garden(uint32_t seeds)
{
    rtk_engine_def def = rtk_engine_def_default();
    def.threads = 1;
    rtk_engine *engine;
    OK(rtk_engine_create(&def, &engine, NULL, 0));
    OK(add_garden(engine));
    while (seeds-- > 0) {
        OK(sow(engine, NULL));
    }
    return engine;
}

/// The call must be refused with `words` in its message, and leave the state as it was.
#define REFUSES(engine, call, words)                                                               \
    do {                                                                                           \
        uint64_t hash_before = hash_of(engine);                                                    \
        assert((call) != RTK_OK && strstr(rtk_engine_error(engine), words) != NULL);               \
        assert(hash_of(engine) == hash_before);                                                    \
    } while (0)

#endif
