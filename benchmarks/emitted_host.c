// A C host with a model's scripts compiled in. For each number that it reads, it runs that many
// ticks, one call each as a game would, and prints the hash.
#include <inttypes.h>
#include <stdio.h>

#include "model.h"

int main(int count, char **arguments)
{
    rtk_load_def file = rtk_load_def_default();
    file.path = count == 3 ? arguments[1] : NULL;
    file.engine.threads = 1;
    file.engine.isa = (rtk_isa)(count == 3 ? arguments[2][0] - '0' : 0);
    rtk_engine *engine;
    if (rtk_checkpoint_load(&file, &engine, NULL, NULL, 0) != RTK_OK) {
        return 2;
    }
    rtk_status status = model_bind(engine);
    const rtk_step_def step = rtk_step_def_default();
    for (unsigned ticks; status == RTK_OK && scanf("%u", &ticks) == 1;) {
        while (status == RTK_OK && ticks-- > 0) {
            status = rtk_engine_step(engine, &step, NULL);
        }
        uint64_t hash = 0;
        rtk_engine_hash(engine, &hash);
        printf("%" PRIu64 "\n", hash);
        fflush(stdout);
    }
    rtk_engine_destroy(engine);
    return status != RTK_OK;
}
