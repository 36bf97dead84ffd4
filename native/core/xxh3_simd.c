// XXH3's loop for long inputs, over the widest vector that the path has.
#include "core/xxh3_simd.h"

#if defined(__AVX512F__)
#include <immintrin.h>
typedef uint64_t vector __attribute__((vector_size(64)));
#define MULTIPLY_LOW(a, b) ((vector)_mm512_mul_epu32((__m512i)(a), (__m512i)(b)))
#elif defined(__AVX2__)
#include <immintrin.h>
typedef uint64_t vector __attribute__((vector_size(32)));
#define MULTIPLY_LOW(a, b) ((vector)_mm256_mul_epu32((__m256i)(a), (__m256i)(b)))
#elif defined(__SSE2__)
#include <emmintrin.h>
typedef uint64_t vector __attribute__((vector_size(16)));
#define MULTIPLY_LOW(a, b) ((vector)_mm_mul_epu32((__m128i)(a), (__m128i)(b)))
#elif defined(__aarch64__) && defined(__ARM_NEON)
#include <arm_neon.h>
typedef uint64_t vector __attribute__((vector_size(16)));
#define MULTIPLY_LOW(a, b)                                                                         \
    ((vector)vmull_u32(vmovn_u64((uint64x2_t)(a)), vmovn_u64((uint64x2_t)(b))))
#else
typedef uint64_t vector __attribute__((vector_size(16)));
#define MULTIPLY_LOW(a, b) (((a) & UINT32_MAX) * ((b) & UINT32_MAX))
#endif

enum {
    STRIPE_SIZE = 64,
    BLOCK_STRIPES = (RTK_XXH3_SECRET_SIZE - STRIPE_SIZE) / 8,
    BLOCK_SIZE = BLOCK_STRIPES * STRIPE_SIZE,
    WIDTH = sizeof(vector) / sizeof(uint64_t),
    VECTORS = RTK_XXH3_LANES / WIDTH,
};

static inline vector load(const uint8_t *bytes)
{
    vector words;
    memcpy(&words, bytes, sizeof words);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    for (int i = 0; i < WIDTH; i++) {
        words[i] = __builtin_bswap64(words[i]);
    }
#endif
    return words;
}

static inline vector swap_pairs(vector words)
{
    vector swapped = words;
#pragma GCC unroll 8
    for (int i = 0; i < WIDTH; i++) {
        swapped[i] = words[i ^ 1];
    }
    return swapped;
}

// Each word also goes to its neighbour's lane. Addition commutes, so one swap serves all stripes.
static inline void add_stripes(vector *lanes, const uint8_t *data, size_t stripes,
                               const uint8_t *secret)
{
    vector plain[VECTORS] = {0};
#pragma GCC unroll 2
    for (size_t stripe = 0; stripe < stripes; stripe++) {
#pragma GCC unroll 4
        for (size_t i = 0; i < VECTORS; i++) {
            vector words = load(data + stripe * STRIPE_SIZE + i * sizeof(vector));
            vector keyed = words ^ load(secret + stripe * 8 + i * sizeof(vector));
            lanes[i] += MULTIPLY_LOW(keyed, keyed >> 32);
            plain[i] += words;
        }
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < VECTORS; i++) {
        lanes[i] += swap_pairs(plain[i]);
    }
}

static inline void scramble(vector *lanes, const uint8_t *secret)
{
    vector prime = (vector){0} + RTK_XXH3_PRIME32_1;
#pragma GCC unroll 4
    for (size_t i = 0; i < VECTORS; i++) {
        vector keyed = lanes[i] ^ (lanes[i] >> 47) ^ load(secret + i * sizeof(vector));
        lanes[i] = MULTIPLY_LOW(keyed, prime) + (MULTIPLY_LOW(keyed >> 32, prime) << 32);
    }
}

static void absorb(uint64_t words[RTK_XXH3_LANES], const uint8_t *data, size_t size,
                   const uint8_t secret[RTK_XXH3_SECRET_SIZE])
{
    const uint8_t *last_key = secret + RTK_XXH3_SECRET_SIZE - STRIPE_SIZE;
    vector lanes[VECTORS];
    memcpy(lanes, words, sizeof lanes);
    for (; size > BLOCK_SIZE; size -= BLOCK_SIZE, data += BLOCK_SIZE) {
        add_stripes(lanes, data, BLOCK_STRIPES, secret);
        scramble(lanes, last_key);
    }
    add_stripes(lanes, data, (size - 1) / STRIPE_SIZE, secret);
    add_stripes(lanes, data + size - STRIPE_SIZE, 1, last_key - 7);
    memcpy(words, lanes, sizeof lanes);
}

const rtk_xxh3_path RTK_ISA_SYMBOL(rtk_xxh3_path) = {absorb};
