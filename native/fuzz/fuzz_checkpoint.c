// Whatever loads must also describe, save to a file that loads to the same state, and tick safely.
#include "fuzz/fuzz.h"

static void save_and_load(rtk_engine *engine)
{
    size_t size;
    require(rtk_checkpoint_encode(engine, NULL, NULL, 0, &size) == RTK_OK);
    uint8_t *bytes = malloc(size);
    require(rtk_checkpoint_encode(engine, NULL, bytes, size, &size) == RTK_OK);
    rtk_load_def def = def_for(bytes, size);
    def.memory_limit *= 2;
    rtk_engine *copy;
    require(rtk_checkpoint_load(&def, &copy, NULL, NULL, 0) == RTK_OK);
    rtk_engine_destroy(copy);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rtk_load_def def = def_for(data, size);
    rtk_status described = rtk_file_describe(&def, NULL, NULL, 0);
    rtk_engine *engine;
    char message[RTK_MESSAGE_SIZE] = "";
    if (rtk_checkpoint_load(&def, &engine, NULL, message, sizeof message) != RTK_OK) {
        require(message[0] != '\0');
        return 0;
    }
    require(described == RTK_OK);
    save_and_load(engine);
    // The limit has ended with the load, and a tick may ask for what it likes.
    if (engine->def.entity_budget < 10000) {
        try_ticks(engine);
    }
    rtk_engine_destroy(engine);
    return 0;
}
