// What the core itself needs beside retick/compute.h.
#ifndef RTK_CORE_COMPUTE_H
#define RTK_CORE_COMPUTE_H

#include "core/engine.h"

/// Empties every rtk_array.
void rtk_arrays_release(rtk_engine *engine);

#endif
