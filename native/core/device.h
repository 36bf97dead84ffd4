// The seam between the core, which sequences a tick, and whatever executes it.
#ifndef RTK_CORE_DEVICE_H
#define RTK_CORE_DEVICE_H

#include "core/pool.h"
#include "plan/plan.h"
#include "retick/unstable/compute.h"

/// A leaf of the state hash covers this many bytes of a column.
#define RTK_LEAF_BYTES 16384u

typedef struct rtk_device rtk_device;
typedef struct rtk_kernel rtk_kernel;

/// A kernel to run over `count` rows, and what came of it.
typedef struct rtk_job {
    const rtk_launch *launch;
    uint32_t count;
    const uint32_t *rows; ///< the order of the rows; null for ascending
    uint64_t *totals;     ///< accumulators that the job adds to
    size_t total_words;
    /// Adds accumulators that the device kept apart to `totals`.
    void (*merge)(const struct rtk_job *job, const uint64_t *partial);
    const void *user;

    rtk_fault fault;              ///< the first by row
    const rtk_part *const *parts; ///< their queues hold the effects, until the next launch
    uint32_t part_count;
} rtk_job;

/// Operations run in order. Their results may be read once `wait` has returned.
typedef struct rtk_device_operations {
    void *(*allocate)(rtk_device *device, size_t size);
    void (*free)(rtk_device *device, void *memory);
    void (*upload)(rtk_device *device, void *to, const void *from, size_t size);
    void (*download)(rtk_device *device, void *to, const void *from, size_t size);
    void (*copy)(rtk_device *device, void *to, const void *from, size_t size);
    /// Runs `code` if that is not null. Returns null when memory runs out.
    rtk_kernel *(*build)(rtk_device *device, const rtk_plan *plan, rtk_code *code,
                         size_t scratch_size);
    void (*discard)(rtk_device *device, rtk_kernel *kernel);
    /// Returns false, having run nothing, when memory runs out.
    bool (*launch)(rtk_device *device, const rtk_kernel *kernel, rtk_job *job);
    void (*run)(rtk_device *device, const rtk_routine *routine, uint32_t count, const void *buffers,
                const void *values);
    /// Sets each of the host's `leaves` that is 0 to the XXH3-64 of its RTK_LEAF_BYTES of memory.
    void (*hash)(rtk_device *device, const void *memory, size_t size, uint64_t *leaves);
    void (*wait)(rtk_device *device);
    /// Fills the device's scratch memory with junk.
    void (*scramble)(rtk_device *device);
    void (*destroy)(rtk_device *device);
} rtk_device_operations;

struct rtk_device {
    const rtk_device_operations *operations;
    bool shares_memory; ///< kernels work on the host's columns, and nothing is ever transferred
    bool has_driver;    ///< it is an rtk_gpu, which runs plans its own way and not through `launch`
    bool keys_only;     ///< rows come, go and move in the tables' first columns alone
    rtk_status lost;    ///< why nothing that it holds can be trusted any more
    uint64_t uploaded_bytes, downloaded_bytes;
    rtk_status failure;      ///< of queued work, until it has been reported
    rtk_array *arrays;       ///< all that hold its memory
    rtk_array levels, spare; ///< for the primitives
};

/// The processor as a device. One that does not share memory exists to test the seam: it fills new
/// memory with junk and splits even the smallest job. Returns null when memory runs out.
rtk_device *rtk_cpu_create(rtk_heap *heap, rtk_pool *pool, uint32_t threads, rtk_isa isa,
                           bool shares_memory);

#endif
