// An allocator that caps the bytes which are live, so that no file can ask for more.
#ifndef RTK_RECORD_LIMIT_H
#define RTK_RECORD_LIMIT_H

#include <stdatomic.h>

#include "retick/base.h"

/// It frees itself once it is released and so is all that it allocated.
typedef struct rtk_limit {
    rtk_allocator inner;
    atomic_size_t held; ///< the live bytes, and 1 until it is released
    uint64_t most;
    bool reached;
} rtk_limit;

/// Returns null when memory runs out.
rtk_limit *rtk_limit_create(rtk_allocator inner, uint64_t most);
rtk_allocator rtk_limit_allocator(rtk_limit *limit);
/// Lifts the cap for whatever still allocates through it. Accepts null.
void rtk_limit_release(rtk_limit *limit);

#endif
