// What the libFuzzer targets share. tools/fuzz builds them and makes their first inputs.
#ifndef RTK_FUZZ_FUZZ_H
#define RTK_FUZZ_FUZZ_H

#include <stdlib.h>
#include <string.h>

#include "core/entities.h"
#include "retick/unstable/chemistry.h"

#define MEMORY_LIMIT (32u << 20)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool promise)
{
    if (!promise) {
        abort();
    }
}

static inline rtk_load_def def_for(const uint8_t *data, size_t size)
{
    rtk_load_def def = rtk_load_def_default();
    def.data = data;
    def.data_size = size;
    def.memory_limit = MEMORY_LIMIT;
    def.engine.threads = 1;
    return def;
}

/// A good program may take long over a tick, which the fuzzer would report as a hang.
static inline bool ticks_quickly(const rtk_engine *engine)
{
    const rtk_table *table;
    for (uint32_t at = 0; (table = rtk_next_state_table(engine, &at)) != NULL;) {
        if (table->rows > 200) {
            return false;
        }
    }
    for (uint32_t i = 0; i < engine->system_count; i++) {
        const rtk_plan *plan = engine->systems[i]->plan;
        uint32_t loops = 0;
        for (uint32_t j = 0; plan != NULL && j < plan->instruction_count; j++) {
            rtk_opcode opcode = plan->instructions[j].opcode;
            loops += opcode == RTK_CODE_LOOP ? 3 : opcode == RTK_CODE_EACH;
        }
        if (loops > 2) {
            return false;
        }
    }
    return true;
}

static inline rtk_status do_nothing(void *user, rtk_engine *engine)
{
    (void)user;
    (void)engine;
    return RTK_OK;
}

/// A colony has no systems: its commands are what reads its state.
static inline void try_colony(rtk_engine *engine)
{
    rtk_mechanics mechanics = rtk_mechanics_default();
    rtk_colony_step(engine, 0.05f);
    rtk_colony_relax(engine, &mechanics, NULL);
    rtk_colony_drift(engine, 0.05f, 0.1f);
    mechanics.growth = RTK_GROWTH_YIELDING;
    rtk_colony_step_yielding(engine, 0.05f, 1, &mechanics, NULL);
}

static inline void try_ticks(rtk_engine *engine)
{
    if (engine->modules.count > 0 && ticks_quickly(engine)) {
        try_colony(engine);
    }
    for (uint32_t i = 0; i < engine->system_count; i++) {
        rtk_system_attach(engine, engine->systems[i]->name, do_nothing, NULL);
    }
    rtk_step_def def = rtk_step_def_default();
    for (int i = 0; i < 2 && ticks_quickly(engine); i++) {
        rtk_engine_step(engine, &def, NULL);
    }
    uint64_t hash;
    require(rtk_engine_hash(engine, &hash) == RTK_OK);
}

#endif
