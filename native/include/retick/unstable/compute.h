/// Data-parallel work for modules, on whichever device the engine has: arrays, routines, and the
/// primitives that have one defined result. ops/routine.h shows how a routine is written.
///
/// A pointer into device memory can be offset and handed to these functions, but only a routine may
/// follow it. Work is queued, and runs in order. Once some has failed the rest is skipped, and
/// rtk_compute_download() and rtk_compute_wait() return the failure.
#ifndef RETICK_COMPUTE_H
#define RETICK_COMPUTE_H

#include "retick/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Device memory, aligned to 64 bytes. All zeros is an empty one. It is a cache: between ticks and
/// commands the engine may empty it, when it drops its caches or moves to another device. It must
/// stay at one address while it holds memory.
typedef struct rtk_array {
    void *data;
    size_t capacity;                    ///< in bytes
    struct rtk_array *next, **previous; ///< the engine's own
} rtk_array;

/// Makes room for `count` items, keeping the contents; new bytes hold junk.
RTK_API rtk_status rtk_array_reserve(rtk_engine *engine, rtk_array *array, size_t count,
                                     size_t item_size);
/// Empties it. Shutting the engine down empties every array that is left.
RTK_API void rtk_array_release(rtk_engine *engine, rtk_array *array);

/// Whether device memory is the host's own, so that the host may follow its pointers after all.
RTK_API bool rtk_compute_is_host(const rtk_engine *engine);
RTK_API rtk_isa rtk_compute_isa(const rtk_engine *engine);

/// `from` may be reused as soon as the call returns.
RTK_API void rtk_compute_upload(rtk_engine *engine, void *to, const void *from, size_t size);
/// Waits. On a GPU that costs as much as dozens of launches, so gather results and fetch them once.
RTK_API rtk_status rtk_compute_download(rtk_engine *engine, void *to, const void *from,
                                        size_t size);
RTK_API rtk_status rtk_compute_wait(rtk_engine *engine);
/// The ranges must not overlap.
RTK_API void rtk_compute_copy(rtk_engine *engine, void *to, const void *from, size_t size);
/// Sets `count` 32-bit words.
RTK_API void rtk_compute_fill(rtk_engine *engine, void *to, uint32_t word, size_t count);

/// What RTK_EACH_ITEM defines.
typedef struct rtk_routine {
    const char *name;
    const char *file; ///< what a device includes: a path under native/, or an absolute one
    uint32_t buffers_size, values_size;
    uint32_t cost; ///< operations an item, roughly; it decides when threads pay
    void (*loop)(const void *buffers, const void *values, uint32_t begin, uint32_t end);
} rtk_routine;

/// Runs a routine for each item below `count`, in any order and on any number of threads.
RTK_API void rtk_compute_run(rtk_engine *engine, const rtk_routine *routine, uint32_t count,
                             const void *buffers, const void *values);

/// Sorts pairs in place by ascending key; equal keys keep their order. Keys are below 2^`key_bits`.
RTK_API void rtk_compute_sort(rtk_engine *engine, uint64_t *keys, uint32_t *values, uint32_t count,
                              uint32_t key_bits);

/// Replaces each of `count` values with the sum of those before it, and puts the sum of all in
/// values[count]. Sums wrap.
RTK_API void rtk_compute_scan(rtk_engine *engine, uint32_t *values, uint32_t count);

typedef enum rtk_reduction {
    /// In each run of 256 values, lane j of 16 adds up those at j, j + 16 and so on, from +0. Then
    /// lane j takes in lane j + 8, j + 4, j + 2 and j + 1. The runs' sums are reduced likewise.
    RTK_SUM_F32,
    RTK_MIN_U32, ///< of nothing, 0xFFFFFFFF
    RTK_MAX_U32  ///< of nothing, 0. Floats that are not negative order as their bits do.
} rtk_reduction;

/// Puts in `result`, which is device memory too, the reduction of `count` 32-bit values.
RTK_API void rtk_compute_reduce(rtk_engine *engine, rtk_reduction reduction, const void *values,
                                uint32_t count, void *result);

#ifdef __cplusplus
}
#endif

#endif
