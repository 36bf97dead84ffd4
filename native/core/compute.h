// What the core itself needs beside retick/unstable/compute.h.
#ifndef RTK_CORE_COMPUTE_H
#define RTK_CORE_COMPUTE_H

#include "core/engine.h"

/// Empties every rtk_array.
void rtk_arrays_release(rtk_engine *engine);

/// Fails if the device is lost, so that whatever was just read from it must not be used.
rtk_status rtk_device_check(rtk_engine *engine);

#endif
