#ifndef RTK_CORE_PROBE_H
#define RTK_CORE_PROBE_H

#include "core/engine.h"

/// Shows the state that the running system has left to the engine's probe.
void rtk_probe_system(rtk_engine *engine);

#endif
