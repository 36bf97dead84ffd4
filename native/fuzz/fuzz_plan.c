// Verifies a plan against the types of the checkpoint that RTK_FUZZ_WORLD names, and runs any that
// passes on its state.
#include "fuzz/fuzz.h"
#include "record/limit.h"

static rtk_engine *world;

static void copy_type(rtk_engine *engine, rtk_type type)
{
    rtk_type_description facts;
    rtk_field_def fields[RTK_MAX_FIELDS];
    rtk_type_describe(world, type, &facts);
    for (uint32_t i = 0; i < facts.field_count; i++) {
        rtk_field_describe(world, type, i, &fields[i]);
    }
    rtk_type_def def = {.size = sizeof def,
                        .name = facts.name,
                        .kind = facts.kind,
                        .fields = fields,
                        .field_count = facts.field_count};
    require(type == RTK_POSITION_2D || rtk_type_register(engine, &def, NULL) == RTK_OK);
    if (facts.dimensions > 0) {
        rtk_grid_add(engine, type, facts.shape, facts.dimensions, facts.edges);
    }
    if (facts.has_space) {
        rtk_space_add(engine, type, facts.space_field, &facts.space_radius, facts.space_wrap);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (world == NULL) {
        rtk_load_def def = def_for(NULL, 0);
        def.path = getenv("RTK_FUZZ_WORLD");
        require(rtk_checkpoint_load(&def, &world, NULL, NULL, 0) == RTK_OK);
    }
    rtk_limit *limit = rtk_limit_create(rtk_heap_make((rtk_allocator){0}).allocator, MEMORY_LIMIT);
    rtk_engine_def def = world->def;
    def.allocator = rtk_limit_allocator(limit);
    rtk_engine *engine;
    require(rtk_engine_create(&def, &engine, NULL, 0) == RTK_OK);
    for (rtk_type type = 0; type < rtk_type_count(world); type++) {
        copy_type(engine, type);
    }
    rtk_system_def system = rtk_system_def_default();
    system.name = "fuzzed";
    system.plan = data;
    system.plan_size = size;
    if (rtk_system_add(engine, &system) == RTK_OK &&
        rtk_engine_copy_state(engine, world) == RTK_OK) {
        try_ticks(engine);
    }
    rtk_engine_destroy(engine);
    rtk_limit_release(limit);
    return 0;
}
