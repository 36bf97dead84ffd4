// Arrays, routines and primitives on the engine's device.
#include "core/compute.h"

#include "core/primitives.h"
#include "core/sort.h"

static bool has_device(const rtk_engine *engine)
{
    return engine != NULL && engine->device != NULL;
}

// Whether work may be queued. If its arguments are not `whole`, that is the queue's failure.
static bool accepts(rtk_engine *engine, bool whole)
{
    if (!has_device(engine) || engine->device->failure != RTK_OK) {
        return false;
    }
    if (!whole) {
        engine->device->failure = rtk_refuse(
            engine, "an argument of an rtk_compute call is null or out of range; see compute.h");
    }
    return whole;
}

static void unlink_array(rtk_array *array)
{
    *array->previous = array->next;
    if (array->next != NULL) {
        array->next->previous = array->previous;
    }
}

rtk_status rtk_array_reserve(rtk_engine *engine, rtk_array *array, size_t count, size_t item_size)
{
    if (!has_device(engine)) {
        return rtk_admit(engine, RTK_READS, "reserve an array");
    }
    if (array == NULL || item_size == 0) {
        return rtk_refuse(engine, "the array is null, or its items have no size; give both");
    }
    if (array->data != NULL && count <= array->capacity / item_size) {
        return RTK_OK;
    }
    rtk_device *device = engine->device;
    size_t capacity = rtk_padded(rtk_grown(array->capacity, count * item_size + 1));
    void *data =
        count < SIZE_MAX / 4 / item_size ? device->operations->allocate(device, capacity) : NULL;
    if (data == NULL) {
        return rtk_no_memory(engine, "working data");
    }
    if (array->data != NULL) {
        device->operations->copy(device, data, array->data, array->capacity);
        rtk_array_release(engine, array);
    }
    *array = (rtk_array){data, capacity, device->arrays, &device->arrays};
    if (array->next != NULL) {
        array->next->previous = &array->next;
    }
    device->arrays = array;
    return RTK_OK;
}

void rtk_array_release(rtk_engine *engine, rtk_array *array)
{
    if (has_device(engine) && array != NULL && array->data != NULL) {
        engine->device->operations->free(engine->device, array->data);
        unlink_array(array);
        *array = (rtk_array){0};
    }
}

void rtk_arrays_release(rtk_engine *engine)
{
    while (engine->device != NULL && engine->device->arrays != NULL) {
        rtk_array_release(engine, engine->device->arrays);
    }
}

rtk_status rtk_device_check(rtk_engine *engine)
{
    rtk_status lost = engine->device == NULL ? RTK_OK : engine->device->lost;
    return lost == RTK_OK ? RTK_OK
                          : rtk_fail(engine, lost,
                                     "the device has failed, and the state that it held is lost; "
                                     "resume from the last checkpoint in a new engine");
}

bool rtk_compute_is_host(const rtk_engine *engine)
{
    return has_device(engine) && engine->device->shares_memory;
}

rtk_isa rtk_compute_isa(const rtk_engine *engine)
{
    return engine == NULL ? RTK_ISA_BASELINE : engine->def.isa;
}

void rtk_compute_upload(rtk_engine *engine, void *to, const void *from, size_t size)
{
    if (size > 0 && accepts(engine, to != NULL && from != NULL)) {
        rtk_device *device = engine->device;
        device->operations->upload(device, to, from, size);
        device->uploaded_bytes += device->shares_memory ? 0 : size;
    }
}

rtk_status rtk_compute_download(rtk_engine *engine, void *to, const void *from, size_t size)
{
    if (size > 0 && accepts(engine, to != NULL && from != NULL)) {
        rtk_device *device = engine->device;
        device->operations->download(device, to, from, size);
        device->downloaded_bytes += device->shares_memory ? 0 : size;
    }
    return rtk_compute_wait(engine);
}

rtk_status rtk_compute_wait(rtk_engine *engine)
{
    if (!has_device(engine)) {
        return rtk_admit(engine, RTK_READS, "wait for the device");
    }
    rtk_device *device = engine->device;
    device->operations->wait(device);
    rtk_status failure = device->failure;
    device->failure = RTK_OK;
    return device->lost ? rtk_device_check(engine) : failure;
}

void rtk_compute_copy(rtk_engine *engine, void *to, const void *from, size_t size)
{
    if (size > 0 && accepts(engine, to != NULL && from != NULL)) {
        engine->device->operations->copy(engine->device, to, from, size);
    }
}

void rtk_compute_fill(rtk_engine *engine, void *to, uint32_t word, size_t count)
{
    for (size_t done = 0; done < count && accepts(engine, to != NULL); done += RTK_I32_MAX) {
        uint32_t *first = (uint32_t *)to + done;
        rtk_fill_words(engine, (uint32_t)rtk_min_u64(count - done, RTK_I32_MAX),
                       &(rtk_words){.to = first}, &(rtk_word){word});
    }
}

void rtk_compute_run(rtk_engine *engine, const rtk_routine *routine, uint32_t count,
                     const void *buffers, const void *values)
{
    static const rtk_no_values none;
    bool whole = has_device(engine) && routine != NULL && buffers != NULL &&
                 (engine->device->has_driver ? routine->file != NULL : routine->loop != NULL);
    if (count > 0 && accepts(engine, whole)) {
        rtk_device *device = engine->device;
        device->operations->run(device, routine, count, buffers, values == NULL ? &none : values);
    }
}

// Null, with the device failed, when memory runs out.
static void *borrow(rtk_engine *engine, rtk_array *array, size_t count, size_t item_size)
{
    rtk_device *device = engine->device;
    if (device->failure == RTK_OK) {
        device->failure = rtk_array_reserve(engine, array, count, item_size);
    }
    return device->failure == RTK_OK ? array->data : NULL;
}

static uint32_t runs_of(uint32_t count, uint32_t size)
{
    return count <= size ? 1 : (count - 1) / size + 1;
}

// Room for the results of every level of a tree over `count` values.
static uint32_t *borrow_levels(rtk_engine *engine, uint32_t count)
{
    return borrow(engine, &engine->device->levels, count / (RTK_RUN / 2) + 16, sizeof(uint32_t));
}

static void scan_level(rtk_engine *engine, uint32_t *values, uint32_t count, uint32_t *sums)
{
    uint32_t runs = runs_of(count, RTK_RUN);
    rtk_scan_runs(engine, runs, &(rtk_words){values, runs == 1 ? values + count : sums},
                  &(rtk_word){count});
    if (runs > 1) {
        scan_level(engine, sums, runs, sums + runs + 1);
        rtk_scan_spread(engine, count + 1, &(rtk_words){sums, values}, &(rtk_word){count});
    }
}

void rtk_compute_scan(rtk_engine *engine, uint32_t *values, uint32_t count)
{
    if (!accepts(engine, values != NULL)) {
        return;
    }
    if (rtk_compute_is_host(engine)) {
        uint32_t sum = 0;
        for (uint32_t i = 0; i < count; i++) {
            uint32_t value = values[i];
            values[i] = sum;
            sum += value;
        }
        values[count] = sum;
        return;
    }
    uint32_t *sums = borrow_levels(engine, count);
    if (sums != NULL) {
        scan_level(engine, values, count, sums);
    }
}

void rtk_compute_reduce(rtk_engine *engine, rtk_reduction reduction, const void *values,
                        uint32_t count, void *result)
{
    if (!accepts(engine, (values != NULL || count == 0) && result != NULL &&
                             (uint32_t)reduction <= RTK_MAX_U32)) {
        return;
    }
    rtk_words level = {(uint32_t *)values, borrow_levels(engine, count)};
    while (level.to != NULL) {
        uint32_t runs = runs_of(count, RTK_RUN);
        level.to = runs == 1 ? result : level.to;
        (reduction == RTK_SUM_F32   ? rtk_sum_runs
         : reduction == RTK_MIN_U32 ? rtk_min_runs
                                    : rtk_max_runs)(engine, runs, &level, &(rtk_word){count});
        level = (rtk_words){level.to, runs == 1 ? NULL : level.to + runs};
        count = runs;
    }
}

void rtk_compute_sort(rtk_engine *engine, uint64_t *keys, uint32_t *values, uint32_t count,
                      uint32_t key_bits)
{
    if (count < 2 || key_bits == 0 || !accepts(engine, keys != NULL && values != NULL)) {
        return;
    }
    uint64_t *spare = borrow(engine, &engine->device->spare, count, sizeof *keys + sizeof *values);
    if (spare == NULL) {
        return;
    }
    uint32_t *spare_values = (uint32_t *)(spare + count);
    if (rtk_compute_is_host(engine)) {
        rtk_sort(keys, values, count, spare, spare_values);
        return;
    }
    // A merge sort's passes depend on the count alone, so the host need not know the keys' range.
    // Starting with runs twice as long saves a pass where an odd number would end in the spare.
    uint32_t passes = 1, width = RTK_SORT_RUN;
    for (uint64_t sorted = width; sorted < count; sorted *= 2) {
        passes++;
    }
    width <<= passes % 2;
    rtk_sort_runs(engine, count, &(rtk_sort_buffers){keys, spare, values, spare_values},
                  &(rtk_sort_pass){count, width});
    rtk_sort_buffers b = {spare, keys, spare_values, values};
    for (; b.keys != keys || width<count; width = width> UINT32_MAX / 2 ? UINT32_MAX : 2 * width) {
        rtk_merge_runs(engine, runs_of(count, RTK_MERGE_SHARE), &b, &(rtk_sort_pass){count, width});
        b = (rtk_sort_buffers){b.sorted_keys, b.keys, b.sorted_values, b.values};
    }
}
