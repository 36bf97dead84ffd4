// Running one system.
#ifndef RTK_CORE_DISPATCH_H
#define RTK_CORE_DISPATCH_H

#include "core/engine.h"

/// Runs `engine->running` and applies its effects. Any other status than RTK_OK leaves the engine
/// failed.
rtk_status rtk_dispatch(rtk_engine *engine);

#endif
