// Every allocation of an engine passes through its heap, which counts it.
#ifndef RTK_CORE_MEMORY_H
#define RTK_CORE_MEMORY_H

#include "retick/base.h"

#define RTK_ALIGNMENT 64

typedef struct rtk_heap {
    rtk_allocator allocator;
    uint64_t allocations;
} rtk_heap;

rtk_heap rtk_heap_make(rtk_allocator allocator);

/// Room for `count` items, aligned to RTK_ALIGNMENT and uninitialised. Null if it cannot be had.
void *rtk_allocate(rtk_heap *heap, size_t count, size_t item_size);
void *rtk_allocate_zeroed(rtk_heap *heap, size_t count, size_t item_size);
void *rtk_duplicate(rtk_heap *heap, const void *source, size_t size);
/// Accepts null.
void rtk_release(const rtk_heap *heap, void *memory);

/// Bytes that grow and keep their contents. All zeros is an empty one.
typedef struct rtk_buffer {
    void *data;
    size_t capacity;
} rtk_buffer;

bool rtk_buffer_grow(rtk_heap *heap, rtk_buffer *buffer, size_t count, size_t item_size);

/// Makes room for `count` items, with some to spare. On failure the buffer is as it was.
static inline bool rtk_buffer_reserve(rtk_heap *heap, rtk_buffer *buffer, size_t count,
                                      size_t item_size)
{
    return count <= buffer->capacity / item_size || rtk_buffer_grow(heap, buffer, count, item_size);
}

/// Fills it with junk.
void rtk_buffer_scramble(rtk_buffer *buffer);
void rtk_buffer_release(const rtk_heap *heap, rtk_buffer *buffer);

/// Copies `count` items of `size` bytes, which need no alignment.
void rtk_copy_strided(void *to, size_t to_stride, const void *from, size_t from_stride, size_t size,
                      size_t count);
/// Sets item i of `to` to item rows[i] of `from`.
void rtk_gather(void *to, const void *from, const uint32_t *rows, size_t size, size_t count);

/// The capacity to grow to from `capacity` when `needed` does not fit.
size_t rtk_grown(size_t capacity, size_t needed);

#endif
