// The core's one sort.
#ifndef RTK_CORE_SORT_H
#define RTK_CORE_SORT_H

#include <stddef.h>
#include <stdint.h>

/// Sorts pairs by ascending key, in place; equal keys keep their order. The spare arrays have room
/// for `count` items each, and are left holding junk.
void rtk_sort(uint64_t *keys, uint32_t *values, size_t count, uint64_t *spare_keys,
              uint32_t *spare_values);

#endif
