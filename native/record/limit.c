#include "record/limit.h"

rtk_limit *rtk_limit_create(rtk_allocator inner, uint64_t most)
{
    rtk_limit *limit = inner.allocate(inner.user, sizeof *limit);
    if (limit != NULL) {
        limit->inner = inner;
        atomic_init(&limit->held, 1);
        limit->most = most;
        limit->reached = false;
    }
    return limit;
}

static void let_go(rtk_limit *limit, size_t size)
{
    if (atomic_fetch_sub(&limit->held, size) == size) {
        limit->inner.release(limit->inner.user, limit, sizeof *limit);
    }
}

static void *allocate(void *user, size_t size)
{
    rtk_limit *limit = user;
    if (size > limit->most || atomic_load(&limit->held) > limit->most - size) {
        limit->reached = true;
        return NULL;
    }
    void *memory = limit->inner.allocate(limit->inner.user, size);
    if (memory != NULL) {
        atomic_fetch_add(&limit->held, size);
    }
    return memory;
}

static void release(void *user, void *memory, size_t size)
{
    rtk_limit *limit = user;
    limit->inner.release(limit->inner.user, memory, size);
    let_go(limit, size);
}

rtk_allocator rtk_limit_allocator(rtk_limit *limit)
{
    return (rtk_allocator){allocate, release, limit};
}

void rtk_limit_release(rtk_limit *limit)
{
    if (limit != NULL) {
        limit->most = UINT64_MAX;
        let_go(limit, 1);
    }
}
