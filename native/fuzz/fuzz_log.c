// Scans a log, plays it through any mismatch, and seeks in it.
#include "fuzz/fuzz.h"

// A spawn and the tick after it come in one step, so only an observer can get between them.
static void watch(void *user, rtk_engine *engine, const rtk_command *command)
{
    (void)user;
    (void)command;
    if (!ticks_quickly(engine)) {
        rtk_engine_interrupt(engine);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rtk_load_def def = def_for(data, size);
    rtk_file_describe(&def, NULL, NULL, 0);
    rtk_player *player;
    if (rtk_player_create(&def, true, &player, NULL, 0) != RTK_OK &&
        rtk_player_create(&def, false, &player, NULL, 0) != RTK_OK) {
        return 0;
    }
    rtk_engine *engine = rtk_player_engine(player);
    rtk_observer observer = rtk_observer_default();
    observer.command = watch;
    bool quick = rtk_engine_attach(engine, &observer) == RTK_OK && ticks_quickly(engine);
    uint64_t hash, ran = 1;
    for (int i = 0; i < 16 && ran > 0 && quick; i++) {
        rtk_player_step(player, 1, &hash, &ran);
        quick = ticks_quickly(engine);
    }
    const rtk_description *facts = rtk_player_describe(player);
    for (uint64_t ticks = 0; ticks <= 8 && quick; ticks += 4) {
        rtk_player_seek(player, facts->tick + 8 - ticks);
        require(rtk_engine_hash(engine, &hash) == RTK_OK);
    }
    rtk_player_destroy(player);
    return 0;
}
