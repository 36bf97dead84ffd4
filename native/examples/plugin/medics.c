// A plugin for the arena scene: a system in C that heals soldiers who have stopped shooting.
//
//     cc -shared -fPIC medics.c $(retick config --cflags --libs) -o medics.so
//     retick run arena --ticks 600 --plugin medics.so --replay game.rtl
//     retick replay game.rtl --plugin medics.so
#include <retick/retick.h>

#define FULL_HEALTH 10

static rtk_status heal(void *user, rtk_engine *engine)
{
    (void)user;
    uint64_t healed = 0;
    rtk_query soldiers = rtk_query_begin("mut Body.health, Soldier.reload");
    while (rtk_query_next(engine, &soldiers)) {
        int32_t *health = soldiers.columns[0];
        const int32_t *reload = soldiers.columns[1];
        for (size_t row = 0; row < soldiers.rows; row++) {
            if (health[row] < FULL_HEALTH && reload[row] == 0 &&
                rtk_kernel_random(engine, soldiers.keys[row], 0) % 4 == 0) {
                health[row]++;
                healed++;
            }
        }
    }
    rtk_query medics = rtk_query_begin("mut Medics.healed");
    while (rtk_query_next(engine, &medics)) {
        *(uint64_t *)medics.columns[0] += healed;
    }
    return soldiers.status ? soldiers.status : medics.status;
}

RTK_PLUGIN_API rtk_status retick_plugin(rtk_engine *engine)
{
    const rtk_field_def healed = {.name = "healed", .scalar = RTK_U64, .width = 1, .length = 1};
    rtk_type_def medics = rtk_type_def_default();
    medics.name = "Medics";
    medics.kind = RTK_RESOURCE;
    medics.fields = &healed;
    medics.field_count = 1;
    rtk_status status = rtk_type_declare(engine, &medics, NULL);

    rtk_kernel_def kernel = rtk_kernel_def_default();
    kernel.name = "heal";
    kernel.version = 1;
    kernel.uses = "mut Body, Soldier, mut Medics";
    kernel.run = heal;
    return status ? status : rtk_kernel_add(engine, &kernel);
}
