// A C host's system for the models of faults.py. Built for WebAssembly, it flips one bit.
#include <retick/retick.h>
#include <string.h>

static rtk_status warm(void *user, rtk_engine *engine)
{
    (void)user;
    rtk_engine_info info;
    rtk_engine_get_info(engine, &info);
    rtk_query bodies = rtk_query_begin("mut Body.heat");
    while (rtk_query_next(engine, &bodies)) {
        float *heat = bodies.columns[0];
        for (size_t row = 0; row < bodies.rows; row++) {
            heat[row] += 0.25f;
        }
#ifdef __wasm__
        uint32_t bits;
        memcpy(&bits, &heat[3], sizeof bits);
        bits ^= info.tick == 136;
        memcpy(&heat[3], &bits, sizeof bits);
#endif
    }
    return bodies.status;
}

RTK_PLUGIN_API rtk_status retick_plugin(rtk_engine *engine)
{
    rtk_kernel_def kernel = rtk_kernel_def_default();
    kernel.name = "warm";
    kernel.version = 1;
    kernel.uses = "mut Body";
    kernel.run = warm;
    return rtk_kernel_add(engine, &kernel);
}
