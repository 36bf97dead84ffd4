// A good colony command may ask for billions of rounds, which the fuzzer would report as a hang.
// The linker puts this in front of every module's command, to refuse those.
#include "core/module.h"
#include "fuzz/fuzz.h"

#define MOST_ROUNDS 8
#define MOST_ITERATIONS 100

rtk_status __real_rtk_call_apply(rtk_engine *engine, const rtk_call *call);
rtk_status __wrap_rtk_call_apply(rtk_engine *engine, const rtk_call *call);

static void copy_argument(const rtk_call *call, uint32_t index, void *to, size_t size)
{
    if (index < call->argument_count && call->arguments[index].size == size) {
        memcpy(to, call->arguments[index].data, size);
    }
}

static bool solves_quickly(rtk_engine *engine)
{
    rtk_chemistry_info info;
    uint32_t words[1024];
    if (rtk_colony_get_chemistry(engine, &info) != RTK_OK || info.signal_count == 0) {
        return true;
    }
    uint32_t size = info.sizes[RTK_PART_GRID];
    if (size > sizeof words / sizeof *words) {
        return false;
    }
    require(rtk_colony_read_chemistry(engine, RTK_PART_GRID, words, size) == RTK_OK);
    rtk_signal_grid grid;
    memcpy(&grid, words, sizeof grid);
    return grid.max_iterations <= MOST_ITERATIONS;
}

rtk_status __wrap_rtk_call_apply(rtk_engine *engine, const rtk_call *call)
{
    rtk_mechanics mechanics = {0};
    uint32_t ticks = 0;
    bool steps = strncmp(call->operation, "step", 4) == 0;
    if (steps || strcmp(call->operation, "relax") == 0) {
        copy_argument(call, 0, &mechanics, sizeof mechanics);
        copy_argument(call, 2, &ticks, sizeof ticks);
    }
    bool quick = mechanics.max_iterations <= MOST_ITERATIONS && mechanics.passes <= MOST_ROUNDS &&
                 ticks <= MOST_ROUNDS && (!steps || solves_quickly(engine));
    return quick ? __real_rtk_call_apply(engine, call) : rtk_refuse(engine, "it would take long");
}
