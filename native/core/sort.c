#include "core/sort.h"

#include <stdbool.h>
#include <string.h>

#define DIGIT_BITS 8
#define DIGITS (1u << DIGIT_BITS)
// Below this, clearing and summing the histograms costs more than moving items one by one.
#define FEW 48

static void insertion_sort(uint64_t *keys, uint32_t *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        uint64_t key = keys[i];
        uint32_t value = values[i];
        size_t at = i;
        for (; at > 0 && keys[at - 1] > key; at--) {
            keys[at] = keys[at - 1];
            values[at] = values[at - 1];
        }
        keys[at] = key;
        values[at] = value;
    }
}

static void sort_by_digit(const uint64_t *restrict keys, const uint32_t *restrict values,
                          size_t count, unsigned shift, uint64_t *restrict sorted_keys,
                          uint32_t *restrict sorted_values)
{
    size_t starts[DIGITS] = {0};
    for (size_t i = 0; i < count; i++) {
        starts[keys[i] >> shift & (DIGITS - 1)]++;
    }
    size_t total = 0;
    for (size_t digit = 0; digit < DIGITS; digit++) {
        size_t size = starts[digit];
        starts[digit] = total;
        total += size;
    }
    for (size_t i = 0; i < count; i++) {
        size_t at = starts[keys[i] >> shift & (DIGITS - 1)]++;
        sorted_keys[at] = keys[i];
        sorted_values[at] = values[i];
    }
}

void rtk_sort(uint64_t *keys, uint32_t *values, size_t count, uint64_t *spare_keys,
              uint32_t *spare_values)
{
    if (count <= FEW) {
        insertion_sort(keys, values, count);
        return;
    }
    uint64_t varying = 0;
    bool ascending = true;
    for (size_t i = 1; i < count; i++) {
        varying |= keys[i] ^ keys[i - 1];
        ascending &= keys[i] >= keys[i - 1];
    }
    if (ascending) {
        return;
    }
    bool in_spare = false;
    for (unsigned shift = 0; shift < 64;) {
        if ((varying >> shift & 1) == 0) {
            shift++;
            continue;
        }
        if (in_spare) {
            sort_by_digit(spare_keys, spare_values, count, shift, keys, values);
        } else {
            sort_by_digit(keys, values, count, shift, spare_keys, spare_values);
        }
        in_spare = !in_spare;
        shift += DIGIT_BITS;
    }
    if (in_spare) {
        memcpy(keys, spare_keys, count * sizeof *keys);
        memcpy(values, spare_values, count * sizeof *values);
    }
}
