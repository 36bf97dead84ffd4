// The primitives against plain loops, on the host's memory and on a device with its own.
#include "host.h"
#include "retick/unstable/compute.h"

#define MOST 70001

static uint64_t keys[MOST], sorted[MOST];
static uint32_t words[MOST + 1], results[MOST + 1];
static float floats[MOST];

static uint64_t scatter(uint64_t i)
{
    i = (i + 1) * 0x9E3779B97F4A7C15;
    return i ^ i >> 29;
}

static float sum_by_definition(float *values, uint32_t count)
{
    uint32_t runs = 0;
    for (uint32_t first = 0; first < count || runs == 0; first += 256) {
        float lanes[16] = {0};
        for (uint32_t i = first; i < count && i < first + 256; i++) {
            lanes[i % 16] += values[i];
        }
        for (uint32_t width = 8; width > 0; width /= 2) {
            for (uint32_t j = 0; j < width; j++) {
                lanes[j] += lanes[j + width];
            }
        }
        values[runs++] = lanes[0];
    }
    return runs == 1 ? values[0] : sum_by_definition(values, runs);
}

static void check_sort(rtk_engine *engine, uint64_t *a, uint32_t *b, uint32_t count, uint32_t bits)
{
    for (uint32_t i = 0; i < count; i++) {
        keys[i] = scatter(i) >> (64 - bits);
        words[i] = i;
    }
    rtk_compute_upload(engine, a, keys, count * sizeof *a);
    rtk_compute_upload(engine, b, words, count * sizeof *b);
    rtk_compute_sort(engine, a, b, count, bits);
    OK(rtk_compute_download(engine, sorted, a, count * sizeof *a));
    OK(rtk_compute_download(engine, results, b, count * sizeof *b));
    for (uint32_t i = 0; i < count; i++) {
        assert(results[i] < count && sorted[i] == keys[results[i]]);
        assert(i == 0 || sorted[i - 1] < sorted[i] ||
               (sorted[i - 1] == sorted[i] && results[i - 1] < results[i]));
    }
}

static void check_folds(rtk_engine *engine, uint32_t *a, uint32_t *b, uint32_t count)
{
    uint32_t least = UINT32_MAX, most = 0, sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        words[i] = (uint32_t)scatter(i);
        floats[i] = (float)(int32_t)words[i] / (float)(1u << i % 30);
        least = words[i] < least ? words[i] : least;
        most = words[i] > most ? words[i] : most;
    }
    rtk_compute_upload(engine, a, floats, count * sizeof *a);
    rtk_compute_reduce(engine, RTK_SUM_F32, a, count, b);
    rtk_compute_upload(engine, a, words, count * sizeof *a);
    rtk_compute_reduce(engine, RTK_MIN_U32, a, count, b + 1);
    rtk_compute_reduce(engine, RTK_MAX_U32, a, count, b + 2);
    OK(rtk_compute_download(engine, results, b, 3 * sizeof *b));
    float expected = sum_by_definition(floats, count);
    assert(memcmp(results, &expected, 4) == 0 && results[1] == least && results[2] == most);

    rtk_compute_scan(engine, a, count);
    OK(rtk_compute_download(engine, results, a, (count + 1) * sizeof *a));
    for (uint32_t i = 0; i <= count; sum += words[i++]) {
        assert(results[i] == sum);
    }
}

static void check(bool separate_memory, uint32_t threads)
{
    ledger book = {0};
    rtk_engine_def def = counted_def(&book);
    def.separate_memory = separate_memory;
    def.threads = threads;
    rtk_engine *engine;
    OK(rtk_engine_create(&def, &engine, NULL, 0));
    rtk_array a = {0}, b = {0};
    OK(rtk_array_reserve(engine, &a, 1, 4));
    rtk_compute_fill(engine, a.data, 7, 1);
    OK(rtk_array_reserve(engine, &a, MOST + 1, 8));
    OK(rtk_compute_download(engine, results, a.data, 4));
    assert(results[0] == 7);
    OK(rtk_array_reserve(engine, &b, MOST, 4));
    const uint32_t counts[] = {0, 1, 255, 256, 257, 513, 65536, MOST};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        check_sort(engine, a.data, b.data, counts[i], 3);
        check_sort(engine, a.data, b.data, counts[i], 17);
        check_sort(engine, a.data, b.data, counts[i], 64);
        check_folds(engine, a.data, b.data, counts[i]);
    }
    OK(rtk_engine_drop_caches(engine));
    assert(a.data == NULL && b.data == NULL);
    OK(rtk_array_reserve(engine, &a, 1, 4));
    rtk_engine_destroy(engine);
    assert(book.live_bytes == 0);
}

int main(void)
{
    check(false, 1);
    check(false, 3);
    check(true, 3);
    return EXIT_SUCCESS;
}
