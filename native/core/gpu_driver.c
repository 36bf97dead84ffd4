// The device that a driver stands behind, and moving a world to it and back.
#include <string.h>

#include "core/compute.h"
#include "core/entities.h"
#include "core/gpu.h"
#include "core/gpu/routines.h"
#include "core/types.h"

typedef struct built_routine {
    const rtk_routine *routine;
    uint32_t kernel;
} built_routine;

static rtk_gpu *as_gpu(rtk_device *device)
{
    return (rtk_gpu *)device;
}

// Nothing that the device holds can be trusted once it has dropped any work.
static void queued(rtk_gpu *gpu, rtk_status status)
{
    gpu->busy = true;
    if (status != RTK_OK) {
        gpu->device.lost = status;
        rtk_device_check(gpu->engine);
    }
}

// A build, an allocation or a wait for all that is queued is no cost of the system that happens to
// need it. Its time goes to no row, so that it overruns no budget.
static rtk_mark begin_stall(rtk_engine *engine)
{
    const rtk_row_state *row = rtk_profiler_row(&engine->profiler, engine->profiler.current);
    return row != NULL && row->info.kind == RTK_ROW_KIND_SYSTEM
               ? rtk_profiler_begin(engine, engine->profiler.current)
               : (rtk_mark){.row = RTK_NO_ROW};
}

static void end_stall(rtk_engine *engine, rtk_mark begun)
{
    rtk_mark now = begin_stall(engine);
    if (begun.row != RTK_NO_ROW && now.start_ns > begun.start_ns) {
        engine->profiler.nested_ns += now.start_ns - begun.start_ns;
        engine->profiler.info.other_ns += now.start_ns - begun.start_ns;
    }
}

static void *gpu_allocate(rtk_device *device, size_t size)
{
    const rtk_driver *driver = &as_gpu(device)->driver;
    uint64_t address = 0;
    rtk_mark stall = begin_stall(as_gpu(device)->engine);
    bool allocated = !device->lost && driver->allocate(driver->user, size, &address) == RTK_OK;
    end_stall(as_gpu(device)->engine, stall);
    return allocated ? (void *)(uintptr_t)address : NULL;
}

static void gpu_free(rtk_device *device, void *memory)
{
    as_gpu(device)->driver.release(as_gpu(device)->driver.user, rtk_address(memory));
}

static void gpu_upload(rtk_device *device, void *to, const void *from, size_t size)
{
    rtk_gpu *gpu = as_gpu(device);
    if (!device->lost && size > 0) {
        queued(gpu, gpu->driver.upload(gpu->driver.user, rtk_address(to), from, size));
    }
}

static void gpu_download(rtk_device *device, void *to, const void *from, size_t size)
{
    rtk_gpu *gpu = as_gpu(device);
    if (!device->lost && size > 0) {
        queued(gpu, gpu->driver.download(gpu->driver.user, to, rtk_address(from), size));
    }
}

void rtk_gpu_fetch(rtk_gpu *gpu, void *to, const void *from, size_t size)
{
    gpu_download(&gpu->device, to, from, size);
    gpu->device.downloaded_bytes += size;
}

static void gpu_copy(rtk_device *device, void *to, const void *from, size_t size)
{
    rtk_gpu *gpu = as_gpu(device);
    if (!device->lost && size > 0) {
        queued(gpu, gpu->driver.copy(gpu->driver.user, rtk_address(to), rtk_address(from), size));
    }
}

static rtk_kernel *gpu_build(rtk_device *device, const rtk_plan *plan, rtk_code *code,
                             size_t scratch_size)
{
    (void)code;
    (void)scratch_size;
    rtk_gpu_kernel *kernel = rtk_allocate_zeroed(&as_gpu(device)->engine->heap, 1, sizeof *kernel);
    if (kernel != NULL) {
        rtk_gpu_survey_effects(plan, kernel);
    }
    return (rtk_kernel *)kernel;
}

static void gpu_discard(rtk_device *device, rtk_kernel *given)
{
    rtk_engine *engine = as_gpu(device)->engine;
    rtk_gpu_kernel *kernel = (rtk_gpu_kernel *)given;
    if (kernel != NULL) {
        rtk_array_release(engine, &kernel->more);
        rtk_array_release(engine, &kernel->routes);
        rtk_buffer_release(&engine->heap, &kernel->sent);
        rtk_release(&engine->heap, kernel);
    }
}

void rtk_gpu_enqueue(rtk_gpu *gpu, uint32_t kernel, uint32_t count, const void *arguments,
                     size_t size)
{
    const rtk_engine *engine = gpu->engine;
    if (!gpu->device.lost && gpu->device.failure == RTK_OK) {
        gpu->launches++;
        queued(gpu, gpu->driver.launch(gpu->driver.user, kernel, count, arguments, size,
                                       engine->profiler.current));
    }
}

static rtk_status find_routine(rtk_gpu *gpu, const rtk_routine *routine, uint32_t *kernel)
{
    for (uint32_t i = 0; i < gpu->routine_count; i++) {
        const built_routine *known = (built_routine *)gpu->routines.data + i;
        if (known->routine == routine) {
            *kernel = known->kernel;
            return RTK_OK;
        }
    }
    rtk_engine *engine = gpu->engine;
    if (!rtk_buffer_reserve(&engine->heap, &gpu->routines, gpu->routine_count + 1,
                            sizeof(built_routine))) {
        return rtk_no_memory(engine, "a routine");
    }
    rtk_mark stall = begin_stall(engine);
    uint64_t floats = rtk_floats_pin();
    rtk_status status =
        gpu->driver.build_routine(gpu->driver.user, routine->file, routine->name, kernel);
    rtk_floats_restore(floats);
    end_stall(engine, stall);
    if (status != RTK_OK) {
        return rtk_fail(engine, status, "the device could not build %s; run on the processor",
                        routine->name);
    }
    ((built_routine *)gpu->routines.data)[gpu->routine_count++] = (built_routine){routine, *kernel};
    return RTK_OK;
}

static void gpu_run(rtk_device *device, const rtk_routine *routine, uint32_t count,
                    const void *buffers, const void *values)
{
    uint32_t kernel;
    device->failure = find_routine(as_gpu(device), routine, &kernel);
    if (device->failure != RTK_OK) {
        return;
    }
    uint64_t words[RTK_MAX_ARGUMENT_BYTES / sizeof(uint64_t) + 1] = {0};
    size_t used = routine->buffers_size / sizeof(void *);
    for (size_t i = 0; i < used; i++) {
        void *pointer;
        memcpy(&pointer, (const char *)buffers + i * sizeof pointer, sizeof pointer);
        words[i] = rtk_address(pointer);
    }
    memcpy(words + used, values, routine->values_size);
    used += (routine->values_size + sizeof *words - 1) / sizeof *words;
    rtk_gpu_enqueue(as_gpu(device), kernel, count, words, used * sizeof *words);
}

static void gpu_hash(rtk_device *device, const void *memory, size_t size, uint64_t *leaves)
{
    rtk_gpu *gpu = as_gpu(device);
    uint32_t count = (uint32_t)((size + RTK_LEAF_BYTES - 1) / RTK_LEAF_BYTES);
    if (device->failure == RTK_OK) {
        device->failure = rtk_array_reserve(gpu->engine, &gpu->leaves, count, sizeof *leaves);
    }
    if (device->failure == RTK_OK) {
        rtk_gpu_hash(gpu->engine, count, &(rtk_leaf_buffers){memory, gpu->leaves.data},
                     &(rtk_leaf_sizes){size, RTK_LEAF_BYTES});
        rtk_gpu_fetch(gpu, leaves, gpu->leaves.data, count * sizeof *leaves);
    }
}

// Even a lost device is waited for, since a download may still be on its way into the host.
static void gpu_wait(rtk_device *device)
{
    rtk_gpu *gpu = as_gpu(device);
    if (gpu->busy) {
        gpu->waits++;
        gpu->waited = true;
        rtk_mark stall = begin_stall(gpu->engine);
        queued(gpu, gpu->driver.wait(gpu->driver.user, gpu->engine));
        end_stall(gpu->engine, stall);
        gpu->busy = false;
    }
}

// The arrays are empty by now, so what was derived into them is void.
static void gpu_scramble(rtk_device *device)
{
    rtk_gpu *gpu = as_gpu(device);
    gpu->slots_version = 0;
    for (rtk_type type = 0; type < RTK_MAX_TYPES; type++) {
        gpu->indexes[type].ids_version = gpu->indexes[type].version = 0;
    }
}

static void gpu_destroy(rtk_device *device)
{
    rtk_gpu *gpu = as_gpu(device);
    gpu_wait(device);
    rtk_buffer *buffers[] = {&gpu->routines, &gpu->risks,         &gpu->words,   &gpu->listed,
                             &gpu->touches,  &gpu->touch_by_slot, &gpu->changes, &gpu->planned};
    for (size_t i = 0; i < RTK_COUNT(buffers); i++) {
        rtk_buffer_release(&gpu->engine->heap, buffers[i]);
    }
    rtk_release(&gpu->engine->heap, gpu);
}

static const rtk_device_operations operations = {
    .allocate = gpu_allocate,
    .free = gpu_free,
    .upload = gpu_upload,
    .download = gpu_download,
    .copy = gpu_copy,
    .build = gpu_build,
    .discard = gpu_discard,
    .run = gpu_run,
    .hash = gpu_hash,
    .wait = gpu_wait,
    .scramble = gpu_scramble,
    .destroy = gpu_destroy,
};

rtk_driver rtk_driver_default(void)
{
    return (rtk_driver){.size = sizeof(rtk_driver)};
}

// Walks every table, empty or not, from an `at` of 0.
static rtk_table *next_table(const rtk_engine *engine, uint32_t *at)
{
    const rtk_world *world = &engine->world;
    while (*at <= world->table_count + 3 * engine->schema.count) {
        uint32_t place = (*at)++;
        if (place <= world->table_count) {
            return place == 0 ? world->free_list : rtk_table_numbered(engine, place - 1);
        }
        place -= world->table_count + 1;
        const rtk_store *store = &world->stores[place / 3];
        rtk_table *const tables[] = {store->table, store->history, store->current};
        if (tables[place % 3] != NULL) {
            return tables[place % 3];
        }
    }
    return NULL;
}

static bool is_parallel(const rtk_system *system)
{
    return system->plan != NULL && system->plan->order == RTK_ORDER_PARALLEL;
}

// All or nothing.
static bool move_systems(rtk_engine *engine, rtk_device *to)
{
    rtk_kernel *kernels[RTK_MAX_SYSTEMS] = {0};
    bool built = true;
    for (uint32_t i = 0; i < engine->system_count && built; i++) {
        const rtk_system *system = engine->systems[i];
        if (is_parallel(system)) {
            kernels[i] = to->operations->build(to, system->plan, (rtk_code *)system->code,
                                               system->scratch_size);
            built = kernels[i] != NULL;
        }
    }
    for (uint32_t i = 0; i < engine->system_count; i++) {
        rtk_system *system = engine->systems[i];
        if (kernels[i] != NULL && built) {
            system->device->operations->discard(system->device, system->kernel);
            system->device = to;
            system->kernel = kernels[i];
        } else if (kernels[i] != NULL) {
            to->operations->discard(to, kernels[i]);
        }
    }
    return built;
}

static void move_tables_home(rtk_engine *engine)
{
    rtk_table *table;
    for (uint32_t at = 0; (table = next_table(engine, &at)) != NULL;) {
        rtk_table_leave_device(table, engine->cpu);
    }
}

static rtk_status move_home(rtk_engine *engine)
{
    rtk_device *device = engine->device;
    if (device != engine->cpu) {
        rtk_table *table;
        for (uint32_t at = 0; (table = next_table(engine, &at)) != NULL;) {
            rtk_table_download(table);
        }
        RTK_TRY(rtk_device_check(engine));
        if (!move_systems(engine, engine->cpu)) {
            return rtk_no_memory(engine, "the systems");
        }
    }
    move_tables_home(engine);
    rtk_arrays_release(engine);
    engine->device = engine->cpu;
    if (device != engine->cpu) {
        device->operations->destroy(device);
    }
    return RTK_OK;
}

rtk_status rtk_engine_use_device(rtk_engine *engine, const rtk_driver *driver)
{
    bool idle = engine != NULL && engine->phase == RTK_PHASE_IDLE;
    RTK_TRY(rtk_admit(engine, idle ? RTK_READS : RTK_CHANGES, "move to another device"));
    if (driver == NULL) {
        return move_home(engine);
    }
    RTK_TRY(rtk_check_def(engine, driver, sizeof *driver, "rtk_driver"));
    if (!(driver->allocate && driver->release && driver->upload && driver->download &&
          driver->copy && driver->build_routine && driver->build_plan && driver->launch &&
          driver->wait)) {
        return rtk_refuse(engine, "the driver lacks a function; give all of them");
    }
    RTK_TRY(move_home(engine));
    rtk_gpu *gpu = rtk_allocate_zeroed(&engine->heap, 1, sizeof *gpu);
    if (gpu == NULL) {
        return rtk_no_memory(engine, "a device");
    }
    gpu->device = (rtk_device){.operations = &operations, .has_driver = true};
    gpu->engine = engine;
    gpu->driver = *driver;
    bool moved = true;
    rtk_table *table;
    for (uint32_t at = 0; moved && (table = next_table(engine, &at)) != NULL;) {
        moved = rtk_table_enter_device(table, &gpu->device);
    }
    if (!moved || !move_systems(engine, &gpu->device)) {
        move_tables_home(engine);
        gpu_destroy(&gpu->device);
        return rtk_no_memory(engine, "the world on the device");
    }
    engine->device = &gpu->device;
    return RTK_OK;
}

void rtk_engine_get_traffic(const rtk_engine *engine, rtk_traffic *traffic)
{
    if (traffic == NULL) {
        return;
    }
    *traffic = (rtk_traffic){0};
    if (engine != NULL && engine->device != NULL && engine->device->has_driver) {
        const rtk_gpu *gpu = rtk_gpu_of(engine);
        *traffic = (rtk_traffic){gpu->device.uploaded_bytes, gpu->device.downloaded_bytes,
                                 gpu->launches, gpu->waits};
    }
}
