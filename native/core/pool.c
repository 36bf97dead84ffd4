#define _POSIX_C_SOURCE 200809L

#include "core/pool.h"

#include <stdatomic.h>

#include "core/platform.h"
#include "core/threads.h"

// Waking a sleeping thread costs about this long, so waiting this long awake at most doubles it.
#define SPIN_NS 50000

typedef struct worker {
    rtk_pool *pool;
    uint32_t number;
    rtk_thread thread;
} worker;

struct rtk_pool {
    uint32_t threads;
    uint32_t started; // workers that run in the process `owner`
    long owner;       // 0 before the first start
    rtk_mutex mutex;
    rtk_signal work, done;

    // Stable from the store to `unclaimed` until `unfinished` is 0.
    rtk_task *task;
    void *user;
    uint32_t count;
    rtk_task_watcher *watch;
    void *watcher;

    atomic_uint unclaimed, unfinished, sleepers;
    atomic_bool caller_sleeps, closing;
    worker workers[];
};

typedef bool condition(rtk_pool *pool);

static bool has_work(rtk_pool *pool)
{
    return atomic_load(&pool->unclaimed) > 0 || atomic_load(&pool->closing);
}

static bool is_done(rtk_pool *pool)
{
    return atomic_load(&pool->unfinished) == 0;
}

static bool spin_until(rtk_pool *pool, condition *holds)
{
    uint64_t deadline = 0;
    for (uint32_t turn = 1; !holds(pool); turn++) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
        if (turn % 64 == 0) {
            uint64_t now = rtk_now_ns();
            if (deadline == 0) {
                deadline = now + SPIN_NS;
            } else if (now > deadline) {
                return false;
            }
        }
    }
    return true;
}

static void sleep_until(rtk_pool *pool, rtk_signal *signal, condition *holds)
{
    rtk_mutex_lock(&pool->mutex);
    while (!holds(pool)) {
        rtk_signal_wait(signal, &pool->mutex);
    }
    rtk_mutex_unlock(&pool->mutex);
}

static void wake(rtk_pool *pool, rtk_signal *signal)
{
    rtk_mutex_lock(&pool->mutex);
    rtk_signal_broadcast(signal);
    rtk_mutex_unlock(&pool->mutex);
}

static void take_tasks(rtk_pool *pool, uint32_t thread)
{
    unsigned left = atomic_load(&pool->unclaimed);
    while (left > 0) {
        if (atomic_compare_exchange_weak(&pool->unclaimed, &left, left - 1)) {
            if (pool->watch != NULL) {
                pool->watch(pool->watcher, pool->task, pool->user, pool->count - left, thread);
            } else {
                pool->task(pool->user, pool->count - left, thread);
            }
            if (atomic_fetch_sub(&pool->unfinished, 1) == 1 && atomic_load(&pool->caller_sleeps)) {
                wake(pool, &pool->done);
            }
            left = atomic_load(&pool->unclaimed);
        }
    }
}

static RTK_THREAD_RESULT work(void *argument)
{
    worker *self = argument;
    rtk_pool *pool = self->pool;
    rtk_floats_pin();
    while (!atomic_load(&pool->closing)) {
        if (!spin_until(pool, has_work)) {
            atomic_fetch_add(&pool->sleepers, 1);
            sleep_until(pool, &pool->work, has_work);
            atomic_fetch_sub(&pool->sleepers, 1);
        }
        take_tasks(pool, self->number);
    }
    return 0;
}

// A forked child has none of its parent's threads, and inherits the mutex in whatever state they
// left it, so it starts afresh. Comparing process ids needs no global list of pools.
static void adopt(rtk_pool *pool)
{
    long process = rtk_process_id();
    if (pool->owner != process) {
        pool->owner = process;
        pool->started = 0;
        atomic_store(&pool->sleepers, 0);
        rtk_mutex_create(&pool->mutex);
        rtk_signal_create(&pool->work);
        rtk_signal_create(&pool->done);
    }
}

// Results do not depend on how many threads start, so a refusal only costs speed.
static void start_workers(rtk_pool *pool)
{
    while (pool->started < pool->threads - 1) {
        worker *next = &pool->workers[pool->started];
        *next = (worker){.pool = pool, .number = pool->started + 1};
        if (!rtk_thread_start(&next->thread, work, next)) {
            pool->threads = pool->started + 1;
            break;
        }
        pool->started++;
    }
}

rtk_pool *rtk_pool_create(rtk_heap *heap, uint32_t threads)
{
    rtk_pool *pool = rtk_allocate_zeroed(heap, 1, sizeof(rtk_pool) + threads * sizeof(worker));
    if (pool != NULL) {
        pool->threads = threads;
        adopt(pool);
    }
    return pool;
}

void rtk_pool_destroy(const rtk_heap *heap, rtk_pool *pool)
{
    if (pool == NULL) {
        return;
    }
    adopt(pool);
    atomic_store(&pool->closing, true);
    wake(pool, &pool->work);
    for (uint32_t i = 0; i < pool->started; i++) {
        rtk_thread_join(pool->workers[i].thread);
    }
    rtk_signal_destroy(&pool->done);
    rtk_signal_destroy(&pool->work);
    rtk_mutex_destroy(&pool->mutex);
    rtk_release(heap, pool);
}

void rtk_pool_run(rtk_pool *pool, uint32_t count, rtk_task *task, void *user)
{
    if (count <= 1 || pool->threads == 1) {
        for (uint32_t i = 0; i < count; i++) {
            task(user, i, 0);
        }
        return;
    }
    adopt(pool);
    if (pool->started == 0) {
        start_workers(pool);
    }
    pool->task = task;
    pool->user = user;
    pool->count = count;
    atomic_store(&pool->unfinished, count);
    atomic_store(&pool->unclaimed, count);
    if (atomic_load(&pool->sleepers) > 0) {
        wake(pool, &pool->work);
    }
    take_tasks(pool, 0);
    if (!spin_until(pool, is_done)) {
        atomic_store(&pool->caller_sleeps, true);
        sleep_until(pool, &pool->done, is_done);
        atomic_store(&pool->caller_sleeps, false);
    }
}

void rtk_pool_watch(rtk_pool *pool, rtk_task_watcher *watch, void *watcher)
{
    pool->watch = watch;
    pool->watcher = watcher;
}

void rtk_pool_lock(rtk_pool *pool)
{
    adopt(pool);
    rtk_mutex_lock(&pool->mutex);
}

void rtk_pool_unlock(rtk_pool *pool)
{
    rtk_mutex_unlock(&pool->mutex);
}
