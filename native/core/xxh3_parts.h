// XXH3-64 but for its vector loop, in the subset that C11 and OpenCL C 1.2 share.
#ifndef RTK_CORE_XXH3_PARTS_H
#define RTK_CORE_XXH3_PARTS_H

#include "ops/routine.h"

#define RTK_XXH3_SECRET_SIZE 192
#define RTK_XXH3_LANES 8

#define RTK_XXH3_PRIME32_1 0x9E3779B1u
#define RTK_XXH3_PRIME32_2 0x85EBCA77u
#define RTK_XXH3_PRIME32_3 0xC2B2AE3Du
#define RTK_XXH3_PRIME64_1 0x9E3779B185EBCA87u
#define RTK_XXH3_PRIME64_2 0xC2B2AE3D27D4EB4Fu
#define RTK_XXH3_PRIME64_3 0x165667B19E3779F9u
#define RTK_XXH3_PRIME64_4 0x85EBCA77C2B2AE63u
#define RTK_XXH3_PRIME64_5 0x27D4EB2F165667C5u
#define RTK_XXH3_PRIME_MIX_1 0x165667919E3779F9u
#define RTK_XXH3_PRIME_MIX_2 0x9FB21C651E98DF25u

static RTK_CONSTANT rtk_u8 rtk_xxh3_secret[RTK_XXH3_SECRET_SIZE] = {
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

RTK_ROUTINE rtk_u64 rtk_xxh3_read32(RTK_GLOBAL const rtk_u8 *bytes)
{
    return bytes[0] | (rtk_u32)bytes[1] << 8 | (rtk_u32)bytes[2] << 16 | (rtk_u32)bytes[3] << 24;
}

RTK_ROUTINE rtk_u64 rtk_xxh3_read64(RTK_GLOBAL const rtk_u8 *bytes)
{
#if RTK_OPENCL
    return as_ulong(vload8(0, bytes));
#else
    rtk_u64 word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
#endif
}

RTK_ROUTINE rtk_u64 rtk_xxh3_key32(size_t offset)
{
    RTK_CONSTANT rtk_u8 *bytes = rtk_xxh3_secret + offset;
    return bytes[0] | (rtk_u32)bytes[1] << 8 | (rtk_u32)bytes[2] << 16 | (rtk_u32)bytes[3] << 24;
}

RTK_ROUTINE rtk_u64 rtk_xxh3_key(size_t offset)
{
#if RTK_OPENCL
    return as_ulong(vload8(0, rtk_xxh3_secret + offset));
#else
    return rtk_xxh3_read64(rtk_xxh3_secret + offset);
#endif
}

RTK_ROUTINE rtk_u64 rtk_xxh3_swap_bytes(rtk_u64 word)
{
    word = (word & 0x00FF00FF00FF00FFu) << 8 | (word >> 8 & 0x00FF00FF00FF00FFu);
    word = (word & 0x0000FFFF0000FFFFu) << 16 | (word >> 16 & 0x0000FFFF0000FFFFu);
    return word << 32 | word >> 32;
}

RTK_ROUTINE rtk_u64 rtk_xxh3_rotate(rtk_u64 word, int turn)
{
    return word << turn | word >> (64 - turn);
}

RTK_ROUTINE rtk_u64 rtk_xxh3_fold(rtk_u64 a, rtk_u64 b)
{
    return (a * b) ^ rtk_product_high(a, b);
}

RTK_ROUTINE rtk_u64 rtk_xxh3_avalanche(rtk_u64 hash)
{
    hash = (hash ^ hash >> 37) * RTK_XXH3_PRIME_MIX_1;
    return hash ^ hash >> 32;
}

RTK_ROUTINE rtk_u64 rtk_xxh3_avalanche_twice(rtk_u64 hash)
{
    hash = (hash ^ hash >> 33) * RTK_XXH3_PRIME64_2;
    hash = (hash ^ hash >> 29) * RTK_XXH3_PRIME64_3;
    return hash ^ hash >> 32;
}

RTK_ROUTINE rtk_u64 rtk_xxh3_mix16(RTK_GLOBAL const rtk_u8 *data, size_t offset)
{
    return rtk_xxh3_fold(rtk_xxh3_read64(data) ^ rtk_xxh3_key(offset),
                         rtk_xxh3_read64(data + 8) ^ rtk_xxh3_key(offset + 8));
}

RTK_ROUTINE rtk_u64 rtk_xxh3_to_3(RTK_GLOBAL const rtk_u8 *data, size_t size)
{
    if (size == 0) {
        return rtk_xxh3_avalanche_twice(rtk_xxh3_key(56) ^ rtk_xxh3_key(64));
    }
    rtk_u64 word =
        data[size - 1] | size << 8 | (rtk_u32)data[0] << 16 | (rtk_u32)data[size / 2] << 24;
    return rtk_xxh3_avalanche_twice(word ^ rtk_xxh3_key32(0) ^ rtk_xxh3_key32(4));
}

RTK_ROUTINE rtk_u64 rtk_xxh3_to_8(RTK_GLOBAL const rtk_u8 *data, size_t size)
{
    rtk_u64 hash = (rtk_xxh3_read32(data) << 32 | rtk_xxh3_read32(data + size - 4)) ^
                   rtk_xxh3_key(8) ^ rtk_xxh3_key(16);
    hash = (hash ^ rtk_xxh3_rotate(hash, 49) ^ rtk_xxh3_rotate(hash, 24)) * RTK_XXH3_PRIME_MIX_2;
    hash = (hash ^ ((hash >> 35) + size)) * RTK_XXH3_PRIME_MIX_2;
    return hash ^ hash >> 28;
}

RTK_ROUTINE rtk_u64 rtk_xxh3_to_16(RTK_GLOBAL const rtk_u8 *data, size_t size)
{
    rtk_u64 first = rtk_xxh3_read64(data) ^ rtk_xxh3_key(24) ^ rtk_xxh3_key(32);
    rtk_u64 last = rtk_xxh3_read64(data + size - 8) ^ rtk_xxh3_key(40) ^ rtk_xxh3_key(48);
    return rtk_xxh3_avalanche(size + rtk_xxh3_swap_bytes(first) + last +
                              rtk_xxh3_fold(first, last));
}

RTK_ROUTINE rtk_u64 rtk_xxh3_to_128(RTK_GLOBAL const rtk_u8 *data, size_t size)
{
    rtk_u64 hash = size * RTK_XXH3_PRIME64_1;
    for (size_t i = 0; 32 * i < size; i++) {
        hash += rtk_xxh3_mix16(data + 16 * i, 32 * i) +
                rtk_xxh3_mix16(data + size - 16 * (i + 1), 32 * i + 16);
    }
    return rtk_xxh3_avalanche(hash);
}

RTK_ROUTINE rtk_u64 rtk_xxh3_to_240(RTK_GLOBAL const rtk_u8 *data, size_t size)
{
    rtk_u64 hash = size * RTK_XXH3_PRIME64_1;
    for (size_t at = 0; at < 128; at += 16) {
        hash += rtk_xxh3_mix16(data + at, at);
    }
    hash = rtk_xxh3_avalanche(hash);
    for (size_t at = 128; at + 16 <= size; at += 16) {
        hash += rtk_xxh3_mix16(data + at, at - 128 + 3);
    }
    return rtk_xxh3_avalanche(hash + rtk_xxh3_mix16(data + size - 16, 119));
}

RTK_ROUTINE rtk_u64 rtk_xxh3_short(RTK_GLOBAL const rtk_u8 *data, size_t size)
{
    if (size > 16) {
        return size > 128 ? rtk_xxh3_to_240(data, size) : rtk_xxh3_to_128(data, size);
    }
    if (size > 3) {
        return size > 8 ? rtk_xxh3_to_16(data, size) : rtk_xxh3_to_8(data, size);
    }
    return rtk_xxh3_to_3(data, size);
}

#define RTK_XXH3_FIRST_LANES                                                                       \
    {RTK_XXH3_PRIME32_3, RTK_XXH3_PRIME64_1, RTK_XXH3_PRIME64_2, RTK_XXH3_PRIME64_3,               \
     RTK_XXH3_PRIME64_4, RTK_XXH3_PRIME32_2, RTK_XXH3_PRIME64_5, RTK_XXH3_PRIME32_1}

RTK_ROUTINE rtk_u64 rtk_xxh3_merge(const rtk_u64 *lanes, size_t size)
{
    rtk_u64 hash = size * RTK_XXH3_PRIME64_1;
    for (size_t i = 0; i < RTK_XXH3_LANES; i += 2) {
        hash += rtk_xxh3_fold(lanes[i] ^ rtk_xxh3_key(11 + 8 * i),
                              lanes[i + 1] ^ rtk_xxh3_key(19 + 8 * i));
    }
    return rtk_xxh3_avalanche(hash);
}

RTK_ROUTINE void rtk_xxh3_add_stripe(rtk_u64 *lanes, RTK_GLOBAL const rtk_u8 *data, size_t offset)
{
    for (rtk_u32 i = 0; i < RTK_XXH3_LANES; i++) {
        rtk_u64 word = rtk_xxh3_read64(data + 8 * i), keyed = word ^ rtk_xxh3_key(offset + 8 * i);
        lanes[i ^ 1] += word;
        lanes[i] += (keyed & RTK_U32_MAX) * (keyed >> 32);
    }
}

/// Without vectors, as one work-item runs it.
RTK_ROUTINE rtk_u64 rtk_xxh3_plainly(RTK_GLOBAL const rtk_u8 *data, size_t size)
{
    if (size <= 240) {
        return rtk_xxh3_short(data, size);
    }
    rtk_u64 lanes[RTK_XXH3_LANES] = RTK_XXH3_FIRST_LANES;
    for (size_t stripe = 0; stripe < (size - 1) / 64; stripe++) {
        rtk_xxh3_add_stripe(lanes, data + 64 * stripe, 8 * (stripe % 16));
        for (rtk_u32 i = 0; stripe % 16 == 15 && i < RTK_XXH3_LANES; i++) {
            lanes[i] = (lanes[i] ^ lanes[i] >> 47 ^ rtk_xxh3_key(128 + 8 * i)) * RTK_XXH3_PRIME32_1;
        }
    }
    rtk_xxh3_add_stripe(lanes, data + size - 64, 121);
    return rtk_xxh3_merge(lanes, size);
}

#endif
