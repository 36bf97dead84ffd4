#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

#include "core/platform.h"

// Stands just before each aligned block, so that callers need not remember sizes.
typedef struct block_header {
    void *base;
    size_t size;
} block_header;

static void *system_allocate(void *user, size_t size)
{
    (void)user;
    void *memory = malloc(size);
    if (memory != NULL) {
        rtk_prefer_huge_pages(memory, size);
    }
    return memory;
}

static void system_release(void *user, void *memory, size_t size)
{
    (void)user;
    (void)size;
    free(memory);
}

rtk_heap rtk_heap_make(rtk_allocator allocator)
{
    if (allocator.allocate == NULL) {
        allocator = (rtk_allocator){system_allocate, system_release, NULL};
    }
    return (rtk_heap){.allocator = allocator};
}

void *rtk_allocate(rtk_heap *heap, size_t count, size_t item_size)
{
    const size_t overhead = sizeof(block_header) + RTK_ALIGNMENT - 1;
    if (item_size != 0 && count > (SIZE_MAX / 2 - overhead) / item_size) {
        return NULL;
    }
    size_t size = count * item_size + overhead;
    heap->allocations++;
    char *base = heap->allocator.allocate(heap->allocator.user, size);
    if (base == NULL) {
        return NULL;
    }
    char *memory = base + overhead - ((uintptr_t)base + overhead) % RTK_ALIGNMENT;
    ((block_header *)(void *)memory)[-1] = (block_header){base, size};
    return memory;
}

void *rtk_allocate_zeroed(rtk_heap *heap, size_t count, size_t item_size)
{
    void *memory = rtk_allocate(heap, count, item_size);
    return memory == NULL ? NULL : memset(memory, 0, count * item_size);
}

void *rtk_duplicate(rtk_heap *heap, const void *source, size_t size)
{
    void *memory = rtk_allocate(heap, size, 1);
    return memory == NULL || size == 0 ? memory : memcpy(memory, source, size);
}

void rtk_release(const rtk_heap *heap, void *memory)
{
    if (memory != NULL) {
        block_header header = ((block_header *)memory)[-1];
        heap->allocator.release(heap->allocator.user, header.base, header.size);
    }
}

size_t rtk_grown(size_t capacity, size_t needed)
{
    // Doubling would waste up to half of a large world, so growth tapers to a sixteenth.
    const size_t most_doubled = (size_t)1 << 18;
    size_t step = capacity < most_doubled ? capacity : most_doubled;
    step = capacity / 16 > step ? capacity / 16 : step;
    size_t grown = capacity + (step < 16 ? 16 : step);
    return grown > needed ? grown : needed;
}

bool rtk_buffer_grow(rtk_heap *heap, rtk_buffer *buffer, size_t count, size_t item_size)
{
    size_t items = rtk_grown(buffer->capacity / item_size, count);
    void *data = rtk_allocate(heap, items, item_size);
    if (data == NULL) {
        return false;
    }
    if (buffer->capacity > 0) {
        memcpy(data, buffer->data, buffer->capacity);
    }
    rtk_release(heap, buffer->data);
    *buffer = (rtk_buffer){data, items * item_size};
    return true;
}

void rtk_buffer_scramble(rtk_buffer *buffer)
{
    if (buffer->capacity > 0) {
        memset(buffer->data, 0xFF, buffer->capacity);
    }
}

void rtk_buffer_release(const rtk_heap *heap, rtk_buffer *buffer)
{
    rtk_release(heap, buffer->data);
    *buffer = (rtk_buffer){0};
}

// With a constant size each memcpy is one move.
#define FOR_EACH_SIZE(size, count, copy)                                                           \
    do {                                                                                           \
        if ((size) == 4) {                                                                         \
            for (size_t i = 0; i < (count); i++) {                                                 \
                copy(4);                                                                           \
            }                                                                                      \
        } else if ((size) == 8) {                                                                  \
            for (size_t i = 0; i < (count); i++) {                                                 \
                copy(8);                                                                           \
            }                                                                                      \
        } else {                                                                                   \
            for (size_t i = 0; i < (count); i++) {                                                 \
                copy(size);                                                                        \
            }                                                                                      \
        }                                                                                          \
    } while (0)

void rtk_copy_strided(void *to, size_t to_stride, const void *from, size_t from_stride, size_t size,
                      size_t count)
{
#define COPY(n) memcpy((char *)to + i * to_stride, (const char *)from + i * from_stride, n)
    FOR_EACH_SIZE(size, count, COPY);
#undef COPY
}

void rtk_gather(void *to, const void *from, const uint32_t *rows, size_t size, size_t count)
{
#define COPY(n) memcpy((char *)to + i * (n), (const char *)from + (size_t)rows[i] * (n), n)
    FOR_EACH_SIZE(size, count, COPY);
#undef COPY
}
