#include <stdatomic.h>
#include <string.h>

#include "core/device.h"
#include "core/xxh3.h"
#include "plan/interp.h"

// Several parts a thread even out rows of unequal cost and threads of unequal speed.
#define PARTS_PER_THREAD 8
// Instructions times rows that repay handing a part to another thread: some five microseconds.
#define WORK_PER_PART 200000
#define LOOP_WEIGHT 16
#define LEAVES_PER_TASK 32
#define ITEMS_PER_LINE 16
#define JUNK 0xA5

struct rtk_kernel {
    rtk_interp *interp;
    rtk_code *code;
    size_t scratch_size;
    uint64_t row_cost;
    bool sequential;
};

typedef struct cpu_device cpu_device;

// Aligned so that threads never write to one cache line.
typedef struct cpu_part {
    _Alignas(RTK_ALIGNMENT) rtk_part part;
    rtk_buffer queue;
    cpu_device *cpu;
} cpu_part;

typedef struct cpu_thread {
    _Alignas(RTK_ALIGNMENT) rtk_buffer scratch;
    rtk_buffer totals;
    bool has_totals;
} cpu_thread;

struct cpu_device {
    rtk_device device;
    rtk_heap *heap;
    rtk_pool *pool;
    rtk_isa isa;
    uint32_t thread_count;
    cpu_thread *threads;
    cpu_part *parts;
    const rtk_part **part_list;

    const rtk_kernel *kernel;
    rtk_job *job;
    atomic_uint failed_part;
};

static cpu_device *as_cpu(rtk_device *device)
{
    return (cpu_device *)device;
}

static void *cpu_allocate(rtk_device *device, size_t size)
{
    void *memory = rtk_allocate(as_cpu(device)->heap, size, 1);
    return memory == NULL || device->shares_memory ? memory : memset(memory, JUNK, size);
}

static void cpu_free(rtk_device *device, void *memory)
{
    rtk_release(as_cpu(device)->heap, memory);
}

static void cpu_copy(rtk_device *device, void *to, const void *from, size_t size)
{
    (void)device;
    memcpy(to, from, size);
}

static void cpu_discard(rtk_device *device, rtk_kernel *kernel)
{
    if (kernel != NULL) {
        rtk_interp_destroy(as_cpu(device)->heap, kernel->interp);
        rtk_release(as_cpu(device)->heap, kernel);
    }
}

static uint64_t estimate_row_cost(const rtk_plan *plan)
{
    for (uint32_t i = 0; i < plan->instruction_count; i++) {
        rtk_opcode opcode = plan->instructions[i].opcode;
        if (opcode == RTK_CODE_LOOP || opcode == RTK_CODE_EACH) {
            return (uint64_t)plan->instruction_count * LOOP_WEIGHT;
        }
    }
    return plan->instruction_count;
}

static rtk_kernel *cpu_build(rtk_device *device, const rtk_plan *plan, rtk_code *code,
                             size_t scratch_size)
{
    cpu_device *cpu = as_cpu(device);
    rtk_kernel *kernel = rtk_allocate(cpu->heap, 1, sizeof *kernel);
    if (kernel == NULL) {
        return NULL;
    }
    *kernel = (rtk_kernel){.code = code,
                           .scratch_size = scratch_size,
                           .row_cost = estimate_row_cost(plan),
                           .sequential = plan->order != RTK_ORDER_PARALLEL};
    if (code == NULL) {
        kernel->interp = rtk_interp_create(cpu->heap, plan, cpu->isa);
        if (kernel->interp == NULL) {
            cpu_discard(device, kernel);
            return NULL;
        }
        kernel->scratch_size = rtk_interp_scratch_size(kernel->interp);
    }
    return kernel;
}

static int grow_queue(rtk_part *part, size_t words)
{
    cpu_part *owner = (cpu_part *)part;
    cpu_device *cpu = owner->cpu;
    rtk_pool_lock(cpu->pool);
    bool grown =
        rtk_buffer_reserve(cpu->heap, &owner->queue, part->queue_size + words, sizeof(uint64_t));
    rtk_pool_unlock(cpu->pool);
    part->queue = owner->queue.data;
    part->queue_capacity = owner->queue.capacity / sizeof(uint64_t);
    return grown;
}

static uint32_t first_row(const rtk_job *job, uint32_t index)
{
    uint64_t blocks = ((uint64_t)job->count + RTK_BLOCK_ROWS - 1) / RTK_BLOCK_ROWS;
    uint64_t row = blocks * index / job->part_count * RTK_BLOCK_ROWS;
    return row < job->count ? (uint32_t)row : job->count;
}

static void run_part(void *user, uint32_t index, uint32_t thread_number)
{
    cpu_device *cpu = user;
    const rtk_job *job = cpu->job;
    cpu_thread *thread = &cpu->threads[thread_number];
    rtk_part *part = &cpu->parts[index].part;
    part->begin = index == 0 ? 0 : first_row(job, index);
    part->end = index + 1 == job->part_count ? job->count : first_row(job, index + 1);
    part->rows = job->rows;
    part->scratch = thread->scratch.data;
    part->totals = thread_number == 0 ? job->totals : thread->totals.data;
    part->queue_size = 0;
    part->fault = (rtk_fault){.row = RTK_NONE};
    if (job->rows == NULL && atomic_load(&cpu->failed_part) < index) {
        return;
    }
    if (thread_number != 0 && job->total_words > 0 && !thread->has_totals) {
        memset(part->totals, 0, job->total_words * sizeof(uint64_t));
        thread->has_totals = true;
    }
    if (cpu->kernel->code != NULL) {
        cpu->kernel->code(job->launch, part);
    } else {
        rtk_interp_run(cpu->kernel->interp, job->launch, part);
    }
    if (part->fault.row != RTK_NONE) {
        atomic_store(&cpu->failed_part, index);
    }
}

static uint32_t count_parts(const cpu_device *cpu, const rtk_kernel *kernel, uint32_t rows)
{
    if (kernel->sequential || cpu->thread_count == 1) {
        return 1;
    }
    uint64_t parts = ((uint64_t)rows + RTK_BLOCK_ROWS - 1) / RTK_BLOCK_ROWS;
    uint64_t worthwhile = rows * kernel->row_cost / WORK_PER_PART;
    if (cpu->device.shares_memory && worthwhile < parts) {
        parts = worthwhile;
    }
    uint32_t most = cpu->thread_count * PARTS_PER_THREAD;
    return parts > most ? most : parts < 1 ? 1 : (uint32_t)parts;
}

static bool cpu_launch(rtk_device *device, const rtk_kernel *kernel, rtk_job *job)
{
    cpu_device *cpu = as_cpu(device);
    job->part_count = count_parts(cpu, kernel, job->count);
    job->parts = cpu->part_list;
    uint32_t threads = job->part_count > 1 ? cpu->thread_count : 1;
    for (uint32_t i = 0; i < threads; i++) {
        cpu_thread *thread = &cpu->threads[i];
        thread->has_totals = false;
        if (!rtk_buffer_reserve(cpu->heap, &thread->scratch, kernel->scratch_size, 1) ||
            (i > 0 &&
             !rtk_buffer_reserve(cpu->heap, &thread->totals, job->total_words, sizeof(uint64_t)))) {
            return false;
        }
    }
    cpu->kernel = kernel;
    cpu->job = job;
    atomic_store_explicit(&cpu->failed_part, RTK_NONE, memory_order_relaxed);
    rtk_pool_run(cpu->pool, job->part_count, run_part, cpu);

    job->fault = job->parts[0]->fault;
    for (uint32_t i = 1; i < job->part_count; i++) {
        if (job->parts[i]->fault.row < job->fault.row) {
            job->fault = job->parts[i]->fault;
        }
    }
    for (uint32_t i = 1; i < threads; i++) {
        if (cpu->threads[i].has_totals) {
            job->merge(job, cpu->threads[i].totals.data);
        }
    }
    return true;
}

typedef struct routine_job {
    const rtk_routine *routine;
    const void *buffers, *values;
    uint32_t count, share;
} routine_job;

static void run_share(void *user, uint32_t index, uint32_t thread)
{
    (void)thread;
    const routine_job *job = user;
    uint32_t begin = index * job->share;
    uint32_t end = job->count - begin < job->share ? job->count : begin + job->share;
    job->routine->loop(job->buffers, job->values, begin, end);
}

static void cpu_run(rtk_device *device, const rtk_routine *routine, uint32_t count,
                    const void *buffers, const void *values)
{
    cpu_device *cpu = as_cpu(device);
    uint64_t most = cpu->thread_count == 1 ? 1 : cpu->thread_count * PARTS_PER_THREAD;
    uint64_t shares =
        device->shares_memory ? (uint64_t)count * routine->cost / WORK_PER_PART : most;
    shares = shares < most ? shares : most;
    uint64_t floats = rtk_floats_pin();
    if (shares < 2) {
        routine->loop(buffers, values, 0, count);
    } else {
        uint32_t share = (uint32_t)(count / shares / ITEMS_PER_LINE + 1) * ITEMS_PER_LINE;
        routine_job job = {routine, buffers, values, count, share};
        rtk_pool_run(cpu->pool, (count - 1) / share + 1, run_share, &job);
    }
    rtk_floats_restore(floats);
}

typedef struct hash_job {
    rtk_isa isa;
    const char *memory;
    size_t size;
    uint64_t *leaves;
} hash_job;

static void hash_leaves(void *user, uint32_t index, uint32_t thread)
{
    (void)thread;
    const hash_job *job = user;
    size_t leaf = (size_t)index * LEAVES_PER_TASK;
    for (size_t end = leaf + LEAVES_PER_TASK; leaf < end && leaf * RTK_LEAF_BYTES < job->size;
         leaf++) {
        if (job->leaves[leaf] == 0) {
            size_t left = job->size - leaf * RTK_LEAF_BYTES;
            job->leaves[leaf] = rtk_xxh3(job->isa, job->memory + leaf * RTK_LEAF_BYTES,
                                         left < RTK_LEAF_BYTES ? left : RTK_LEAF_BYTES);
        }
    }
}

static void cpu_hash(rtk_device *device, const void *memory, size_t size, uint64_t *leaves)
{
    const size_t task_bytes = (size_t)LEAVES_PER_TASK * RTK_LEAF_BYTES;
    hash_job job = {as_cpu(device)->isa, memory, size, leaves};
    uint32_t tasks = (uint32_t)((size + task_bytes - 1) / task_bytes);
    rtk_pool_run(as_cpu(device)->pool, tasks, hash_leaves, &job);
}

// Every operation of this device is over when it returns.
static void cpu_wait(rtk_device *device)
{
    (void)device;
}

static void cpu_scramble(rtk_device *device)
{
    cpu_device *cpu = as_cpu(device);
    for (uint32_t i = 0; i < cpu->thread_count; i++) {
        rtk_buffer_scramble(&cpu->threads[i].scratch);
        rtk_buffer_scramble(&cpu->threads[i].totals);
    }
    for (uint32_t i = 0; i < cpu->thread_count * PARTS_PER_THREAD; i++) {
        rtk_buffer_scramble(&cpu->parts[i].queue);
    }
}

static void cpu_destroy(rtk_device *device)
{
    cpu_device *cpu = as_cpu(device);
    for (uint32_t i = 0; i < cpu->thread_count; i++) {
        rtk_buffer_release(cpu->heap, &cpu->threads[i].scratch);
        rtk_buffer_release(cpu->heap, &cpu->threads[i].totals);
    }
    for (uint32_t i = 0; i < cpu->thread_count * PARTS_PER_THREAD; i++) {
        rtk_buffer_release(cpu->heap, &cpu->parts[i].queue);
    }
    rtk_release(cpu->heap, cpu->threads);
    rtk_release(cpu->heap, cpu->parts);
    rtk_release(cpu->heap, cpu->part_list);
    rtk_release(cpu->heap, cpu);
}

static const rtk_device_operations operations = {
    .allocate = cpu_allocate,
    .free = cpu_free,
    .upload = cpu_copy,
    .download = cpu_copy,
    .copy = cpu_copy,
    .build = cpu_build,
    .discard = cpu_discard,
    .launch = cpu_launch,
    .run = cpu_run,
    .hash = cpu_hash,
    .wait = cpu_wait,
    .scramble = cpu_scramble,
    .destroy = cpu_destroy,
};

rtk_device *rtk_cpu_create(rtk_heap *heap, rtk_pool *pool, uint32_t threads, rtk_isa isa,
                           bool shares_memory)
{
    cpu_device *cpu = rtk_allocate_zeroed(heap, 1, sizeof *cpu);
    if (cpu == NULL) {
        return NULL;
    }
    uint32_t parts = threads * PARTS_PER_THREAD;
    cpu->device = (rtk_device){.operations = &operations, .shares_memory = shares_memory};
    cpu->heap = heap;
    cpu->pool = pool;
    cpu->isa = isa;
    cpu->threads = rtk_allocate_zeroed(heap, threads, sizeof *cpu->threads);
    cpu->parts = rtk_allocate_zeroed(heap, parts, sizeof *cpu->parts);
    cpu->part_list = rtk_allocate(heap, parts, sizeof *cpu->part_list);
    if (cpu->threads == NULL || cpu->parts == NULL || cpu->part_list == NULL) {
        cpu_destroy(&cpu->device);
        return NULL;
    }
    cpu->thread_count = threads;
    for (uint32_t i = 0; i < parts; i++) {
        cpu->parts[i].cpu = cpu;
        cpu->parts[i].part.grow = grow_queue;
        cpu->part_list[i] = &cpu->parts[i].part;
    }
    return &cpu->device;
}
