// Checking code that was emitted ahead of time against a program, and binding it.
#include <string.h>

#include "core/contract.h"
#include "core/names.h"
#include "core/program.h"

#define AGAIN "run `retick build --emit-c` again, and use its checkpoint and its C together"

static rtk_status check_release(rtk_engine *engine, const rtk_emitted_def *def)
{
    if (def->release == NULL || def->is_exact[0] == NULL ||
        (def->type_count > 0 && def->types == NULL) ||
        (def->system_count > 0 && def->systems == NULL)) {
        return rtk_refuse(engine, "the emitted code is incomplete; " AGAIN);
    }
    if (strcmp(def->release, rtk_version()) != 0 || def->arithmetic != RTK_ARITHMETIC_VERSION ||
        def->contract_size != RTK_CONTRACT_SIZE) {
        return rtk_fail(engine, RTK_ERR_MISMATCH,
                        "the C was emitted by Retick %.32s, for another library than this one, %s; "
                        "with this one's `retick`, " AGAIN,
                        def->release, rtk_version());
    }
    return RTK_OK;
}

static rtk_status check_types(rtk_engine *engine, const rtk_emitted_def *def)
{
    for (uint32_t i = 0; i < def->type_count; i++) {
        const char *name = def->types[i].name == NULL ? "" : def->types[i].name;
        rtk_type type;
        if (!rtk_type_find(engine, name, &type) ||
            rtk_type_match(engine, &def->types[i], type) != RTK_OK) {
            return rtk_fail(engine, RTK_ERR_MISMATCH,
                            "the emitted C has a type '%.127s' that the program lacks, or has with "
                            "other fields; " AGAIN,
                            name);
        }
    }
    return RTK_OK;
}

static rtk_status check_systems(rtk_engine *engine, const rtk_emitted_def *def)
{
    bool emitted[RTK_MAX_SYSTEMS] = {false};
    for (uint32_t i = 0; i < def->system_count; i++) {
        const rtk_emitted_system *theirs = &def->systems[i];
        const char *name = theirs->name == NULL ? "" : theirs->name;
        uint32_t number = rtk_system_find(engine, name);
        if (number == RTK_NONE || engine->systems[number]->plan == NULL ||
            engine->systems[number]->digest != theirs->digest || theirs->code[0] == NULL) {
            return rtk_fail(engine, RTK_ERR_MISMATCH,
                            "the emitted C has a system '%.127s' that the program lacks, or has "
                            "with other code; " AGAIN,
                            name);
        }
        emitted[number] = true;
    }
    for (uint32_t i = 0; i < engine->system_count; i++) {
        if (engine->systems[i]->plan != NULL && !emitted[i]) {
            return rtk_fail(engine, RTK_ERR_MISMATCH,
                            "the emitted C lacks the program's system '%s'; " AGAIN,
                            engine->systems[i]->name);
        }
    }
    return RTK_OK;
}

// The widest path that the engine may use and the compiler got right, or -1.
static int choose_path(const rtk_engine *engine, const rtk_emitted_def *def)
{
    uint64_t floats = rtk_floats_pin();
    int path = (int)engine->def.isa - RTK_ISA_BASELINE;
    while (path >= 0 && (def->is_exact[path] == NULL || !def->is_exact[path]())) {
        path--;
    }
    rtk_floats_restore(floats);
    return path;
}

rtk_status rtk_emitted_bind(rtk_engine *engine, const rtk_emitted_def *def)
{
    bool idle = engine != NULL && engine->phase != RTK_PHASE_SYSTEM;
    RTK_TRY(rtk_admit(engine, idle ? RTK_READS : RTK_CHANGES, "bind code"));
    RTK_TRY(rtk_check_def(engine, def, sizeof *def, "rtk_emitted_def"));
    RTK_TRY(check_release(engine, def));
    RTK_TRY(check_types(engine, def));
    RTK_TRY(check_systems(engine, def));
    int path = choose_path(engine, def);
    if (path < 0) {
        return rtk_refuse(engine, "the compiler has fused or reordered the emitted arithmetic; "
                                  "build that file with -ffp-contract=off, and without fast math");
    }
    for (uint32_t i = 0; i < def->system_count; i++) {
        const rtk_emitted_system *system = &def->systems[i];
        RTK_TRY(rtk_system_bind(engine, system->name, system->code[path], system->scratch_size));
    }
    return RTK_OK;
}
