#include "core/xxh3.h"

#include "core/xxh3_simd.h"
#include "ops/bits.h"

#define PRIME32_2 0x85EBCA77u
#define PRIME32_3 0xC2B2AE3Du
#define PRIME64_1 0x9E3779B185EBCA87u
#define PRIME64_2 0xC2B2AE3D27D4EB4Fu
#define PRIME64_3 0x165667B19E3779F9u
#define PRIME64_4 0x85EBCA77C2B2AE63u
#define PRIME64_5 0x27D4EB2F165667C5u
#define PRIME_MIX_1 0x165667919E3779F9u
#define PRIME_MIX_2 0x9FB21C651E98DF25u

static const uint8_t secret[RTK_XXH3_SECRET_SIZE] = {
    0xB8, 0xFE, 0x6C, 0x39, 0x23, 0xA4, 0x4B, 0xBE, 0x7C, 0x01, 0x81, 0x2C, 0xF7, 0x21, 0xAD, 0x1C,
    0xDE, 0xD4, 0x6D, 0xE9, 0x83, 0x90, 0x97, 0xDB, 0x72, 0x40, 0xA4, 0xA4, 0xB7, 0xB3, 0x67, 0x1F,
    0xCB, 0x79, 0xE6, 0x4E, 0xCC, 0xC0, 0xE5, 0x78, 0x82, 0x5A, 0xD0, 0x7D, 0xCC, 0xFF, 0x72, 0x21,
    0xB8, 0x08, 0x46, 0x74, 0xF7, 0x43, 0x24, 0x8E, 0xE0, 0x35, 0x90, 0xE6, 0x81, 0x3A, 0x26, 0x4C,
    0x3C, 0x28, 0x52, 0xBB, 0x91, 0xC3, 0x00, 0xCB, 0x88, 0xD0, 0x65, 0x8B, 0x1B, 0x53, 0x2E, 0xA3,
    0x71, 0x64, 0x48, 0x97, 0xA2, 0x0D, 0xF9, 0x4E, 0x38, 0x19, 0xEF, 0x46, 0xA9, 0xDE, 0xAC, 0xD8,
    0xA8, 0xFA, 0x76, 0x3F, 0xE3, 0x9C, 0x34, 0x3F, 0xF9, 0xDC, 0xBB, 0xC7, 0xC7, 0x0B, 0x4F, 0x1D,
    0x8A, 0x51, 0xE0, 0x4B, 0xCD, 0xB4, 0x59, 0x31, 0xC8, 0x9F, 0x7E, 0xC9, 0xD9, 0x78, 0x73, 0x64,
    0xEA, 0xC5, 0xAC, 0x83, 0x34, 0xD3, 0xEB, 0xC3, 0xC5, 0x81, 0xA0, 0xFF, 0xFA, 0x13, 0x63, 0xEB,
    0x17, 0x0D, 0xDD, 0x51, 0xB7, 0xF0, 0xDA, 0x49, 0xD3, 0x16, 0x55, 0x26, 0x29, 0xD4, 0x68, 0x9E,
    0x2B, 0x16, 0xBE, 0x58, 0x7D, 0x47, 0xA1, 0xFC, 0x8F, 0xF8, 0xB8, 0xD1, 0x7A, 0xD0, 0x31, 0xCE,
    0x45, 0xCB, 0x3A, 0x8F, 0x95, 0x16, 0x04, 0x28, 0xAF, 0xD7, 0xFB, 0xCA, 0xBB, 0x4B, 0x40, 0x7E,
};

static uint64_t read32(const uint8_t *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static uint64_t key(size_t offset)
{
    return rtk_xxh3_read64(secret + offset);
}

static uint64_t rotate(uint64_t word, int turn)
{
    return word << turn | word >> (64 - turn);
}

static uint64_t fold(uint64_t a, uint64_t b)
{
    return (a * b) ^ rtk_product_high(a, b);
}

static uint64_t avalanche(uint64_t hash)
{
    hash = (hash ^ hash >> 37) * PRIME_MIX_1;
    return hash ^ hash >> 32;
}

static uint64_t avalanche_twice(uint64_t hash)
{
    hash = (hash ^ hash >> 33) * PRIME64_2;
    hash = (hash ^ hash >> 29) * PRIME64_3;
    return hash ^ hash >> 32;
}

static inline uint64_t mix16(const uint8_t *data, size_t offset)
{
    return fold(rtk_xxh3_read64(data) ^ key(offset), rtk_xxh3_read64(data + 8) ^ key(offset + 8));
}

static uint64_t hash_to_3(const uint8_t *data, size_t size)
{
    if (size == 0) {
        return avalanche_twice(key(56) ^ key(64));
    }
    uint64_t word =
        data[size - 1] | size << 8 | (uint32_t)data[0] << 16 | (uint32_t)data[size / 2] << 24;
    return avalanche_twice(word ^ read32(secret) ^ read32(secret + 4));
}

static uint64_t hash_to_8(const uint8_t *data, size_t size)
{
    uint64_t hash = (read32(data) << 32 | read32(data + size - 4)) ^ key(8) ^ key(16);
    hash = (hash ^ rotate(hash, 49) ^ rotate(hash, 24)) * PRIME_MIX_2;
    hash = (hash ^ ((hash >> 35) + size)) * PRIME_MIX_2;
    return hash ^ hash >> 28;
}

static uint64_t hash_to_16(const uint8_t *data, size_t size)
{
    uint64_t first = rtk_xxh3_read64(data) ^ key(24) ^ key(32);
    uint64_t last = rtk_xxh3_read64(data + size - 8) ^ key(40) ^ key(48);
    return avalanche(size + __builtin_bswap64(first) + last + fold(first, last));
}

static uint64_t hash_to_128(const uint8_t *data, size_t size)
{
    uint64_t hash = size * PRIME64_1;
    for (size_t i = 0; 32 * i < size; i++) {
        hash += mix16(data + 16 * i, 32 * i) + mix16(data + size - 16 * (i + 1), 32 * i + 16);
    }
    return avalanche(hash);
}

static uint64_t hash_to_240(const uint8_t *data, size_t size)
{
    uint64_t hash = size * PRIME64_1;
    for (size_t at = 0; at < 128; at += 16) {
        hash += mix16(data + at, at);
    }
    hash = avalanche(hash);
    for (size_t at = 128; at + 16 <= size; at += 16) {
        hash += mix16(data + at, at - 128 + 3);
    }
    return avalanche(hash + mix16(data + size - 16, 119));
}

static uint64_t hash_long(rtk_isa isa, const uint8_t *data, size_t size)
{
    uint64_t lanes[RTK_XXH3_LANES] = {PRIME32_3, PRIME64_1, PRIME64_2, PRIME64_3,
                                      PRIME64_4, PRIME32_2, PRIME64_5, RTK_XXH3_PRIME32_1};
    RTK_ISA_SELECT(isa, rtk_xxh3_path)->absorb(lanes, data, size, secret);
    uint64_t hash = size * PRIME64_1;
    for (size_t i = 0; i < RTK_XXH3_LANES; i += 2) {
        hash += fold(lanes[i] ^ key(11 + 8 * i), lanes[i + 1] ^ key(19 + 8 * i));
    }
    return avalanche(hash);
}

uint64_t rtk_xxh3(rtk_isa isa, const void *data, size_t size)
{
    if (size > 240) {
        return hash_long(isa, data, size);
    }
    if (size > 16) {
        return size > 128 ? hash_to_240(data, size) : hash_to_128(data, size);
    }
    if (size > 3) {
        return size > 8 ? hash_to_16(data, size) : hash_to_8(data, size);
    }
    return hash_to_3(data, size);
}
