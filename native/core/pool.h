// A thread pool that survives fork. Its threads start when they are first needed.
#ifndef RTK_CORE_POOL_H
#define RTK_CORE_POOL_H

#include "core/memory.h"

#define RTK_MAX_THREADS 256

typedef struct rtk_pool rtk_pool;

/// `thread` is below the pool's thread count, and no two running tasks share one.
typedef void rtk_task(void *user, uint32_t index, uint32_t thread);

/// `threads` counts the caller. Returns null when memory runs out.
rtk_pool *rtk_pool_create(rtk_heap *heap, uint32_t threads);
/// Accepts null.
void rtk_pool_destroy(const rtk_heap *heap, rtk_pool *pool);

/// Runs tasks 0 to `count` - 1, started in that order, and returns when all are done.
void rtk_pool_run(rtk_pool *pool, uint32_t count, rtk_task *task, void *user);

/// Calls `task` with the arguments after it, so that the profiler can time each.
typedef void rtk_task_watcher(void *watcher, rtk_task *task, void *user, uint32_t index,
                              uint32_t thread);
/// Passes the tasks of runs that use several threads through `watch`; null stops that.
void rtk_pool_watch(rtk_pool *pool, rtk_task_watcher *watch, void *watcher);

/// Lets tasks take turns at something shared.
void rtk_pool_lock(rtk_pool *pool);
void rtk_pool_unlock(rtk_pool *pool);

#endif
