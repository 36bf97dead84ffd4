// Folding values into a running XXH3-64: the inner nodes of the state hash, the program's digest
// and the keys of random numbers.
#ifndef RTK_CORE_DIGEST_H
#define RTK_CORE_DIGEST_H

#include <string.h>

#include "core/xxh3.h"

static inline uint64_t rtk_mix(uint64_t digest, uint64_t value)
{
    const uint64_t pair[2] = {digest, value};
    return rtk_xxh3(RTK_ISA_BASELINE, pair, sizeof pair);
}

static inline uint64_t rtk_mix_bytes(uint64_t digest, const void *bytes, size_t size)
{
    return rtk_mix(digest, rtk_xxh3(RTK_ISA_BASELINE, bytes, size));
}

static inline uint64_t rtk_mix_text(uint64_t digest, const char *text)
{
    return rtk_mix_bytes(digest, text, strlen(text));
}

#endif
