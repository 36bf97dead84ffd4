// The forms for vector lanes against the operations themselves. An argument of 1 tries every angle.
#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "ops/lanes.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static uint64_t tried, unsure;

#define CHECK(family, ...)                                                                         \
    do {                                                                                           \
        const bool is_near = rtk_##family##_is_near_fx(__VA_ARGS__);                               \
        assert(!is_near || rtk_##family##_near_fx(__VA_ARGS__) == rtk_##family##_fx(__VA_ARGS__)); \
        tried++;                                                                                   \
        unsure += !is_near;                                                                        \
    } while (0)

#define CHECK_OFFSET(family, t, a, b, size)                                                        \
    assert(!rtk_##family##_is_near_##t(a, b, size) ||                                              \
           rtk_pack_##t(rtk_##family##_near_##t(a, b, size)) ==                                    \
               rtk_pack_##t(rtk_offset_##t(a, b, size)))

static void check_floats(float a, float b, float size)
{
    CHECK_OFFSET(offset, f32, a, b, size);
    CHECK_OFFSET(seam_offset, f32, a, b, size);
    for (uint32_t step = 0; step < 3; step++) {
        const float about_half = rtk_unpack_f32(rtk_bits_f32(size / 2) + step - 1);
        CHECK_OFFSET(seam_offset, f32, 0.0f, about_half, size);
    }
}

static void check(int32_t a, int32_t b, int32_t c)
{
    assert(rtk_floordiv_wide_i32(a, b) == rtk_floordiv_i32(a, b));
    assert(rtk_mod_wide_i32(a, b) == rtk_mod_i32(a, b));
    assert(rtk_mod_wide_fx(a, b) == rtk_mod_fx(a, b));
    CHECK_OFFSET(offset, fx, a, b, c);
    CHECK_OFFSET(seam_offset, fx, a, b, c);
    check_floats((float)a, (float)b, (float)c);
    check_floats(rtk_unpack_f32((uint32_t)a), rtk_unpack_f32((uint32_t)b),
                 rtk_unpack_f32((uint32_t)c));
    CHECK(normalize2, a, b);
    CHECK(normalize3, a, b, c);
}

// Of any length from one bit to 32.
static int32_t draw(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (int32_t)(*state >> 32) >> (*state >> 27 & 31);
}

int main(int argc, char **argv)
{
    const int32_t edges[] = {0,         1,          -1,         2,         -2,         3,
                             -3,        -4,         65536,      1 << 30,   -(1 << 30), INT32_MAX,
                             INT32_MIN, -INT32_MAX, 0x7F800000, 0x7F7FFFFF};
    for (size_t i = 0, n = COUNT(edges); i < n * n * n; i++) {
        check(edges[i % n], edges[i / n % n], edges[i / n / n]);
    }
    uint64_t state = 1;
    for (int i = 0; i < 500000; i++) {
        const int32_t a = draw(&state), b = draw(&state);
        check(a, b, draw(&state));
    }
    for (int64_t a = INT32_MIN, step = argc > 1 ? atoi(argv[1]) : 4001; a <= INT32_MAX; a += step) {
        CHECK(sin, (int32_t)a);
        CHECK(cos, (int32_t)a);
    }
    assert(unsure > 0 && unsure < tried / 1000);
    return EXIT_SUCCESS;
}
