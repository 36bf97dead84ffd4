#include <assert.h>
#include <stdlib.h>

#include "core/sort.h"

#define MOST 3000

static void check(size_t count, uint64_t mask, uint64_t step)
{
    static uint64_t given[MOST], keys[MOST], spare_keys[MOST];
    static uint32_t values[MOST], spare_values[MOST];
    for (size_t i = 0; i < count; i++) {
        keys[i] = given[i] = (i * step ^ i * step >> 29) & mask;
        values[i] = (uint32_t)i;
    }
    rtk_sort(keys, values, count, spare_keys, spare_values);
    for (size_t i = 0; i < count; i++) {
        assert(values[i] < count && keys[i] == given[values[i]]);
        assert(i == 0 || keys[i - 1] < keys[i] ||
               (keys[i - 1] == keys[i] && values[i - 1] < values[i]));
    }
}

int main(void)
{
    const size_t counts[] = {0, 1, 2, 48, 49, MOST};
    const uint64_t masks[] = {0, 1, 0xFFF, 0x300000FFF0, 1ull << 63, UINT64_MAX};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        for (size_t j = 0; j < sizeof masks / sizeof *masks; j++) {
            check(counts[i], masks[j], 1);
            check(counts[i], masks[j], 0x9E3779B97F4A7C15);
        }
    }
    return EXIT_SUCCESS;
}
