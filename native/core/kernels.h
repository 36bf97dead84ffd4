// Running a kernel, and what it defers.
#ifndef RTK_CORE_KERNELS_H
#define RTK_CORE_KERNELS_H

#include "core/engine.h"

/// Refuses a tick while a kernel from a file lacks its code.
rtk_status rtk_kernels_admit(rtk_engine *engine);

/// Ends the running kernel, which returned `status`: applies what it deferred, or fails the tick.
rtk_status rtk_kernel_finish(rtk_engine *engine, rtk_status status);

#endif
