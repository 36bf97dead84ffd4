// One vector loop for each operation.
#include "ops/ops.h"
#include "plan/steps.h"

#define RTK_OP1(name, R, A)                                                                        \
    RTK_MAP(step_##name, RTK_CTYPE_##R, RTK_CTYPE_##A, char, char, rtk_##name(a[i]))
#define RTK_OP2(name, R, A, B)                                                                     \
    RTK_MAP(step_##name, RTK_CTYPE_##R, RTK_CTYPE_##A, RTK_CTYPE_##B, char, rtk_##name(a[i], b[i]))
#define RTK_OP3(name, R, A, B, C)                                                                  \
    RTK_MAP(step_##name, RTK_CTYPE_##R, RTK_CTYPE_##A, RTK_CTYPE_##B, RTK_CTYPE_##C,               \
            rtk_##name(a[i], b[i], c[i]))
#include "ops/table.h"
#undef RTK_OP1
#undef RTK_OP2
#undef RTK_OP3

// A remainder takes a division, unless the dividend is within a period of where it belongs, as a
// position is that has just left its box. Chunks in which that holds for every lane take none.
#define SHORTCUT(name, t, is_near, near, ...)                                                      \
    RTK_STEP(shortcut_##name)                                                                      \
    {                                                                                              \
        RTK_FOR_CHUNKS (chunk) {                                                                   \
            rtk_##t *result = rtk_frame_chunk(frame, step->result, chunk);                         \
            const rtk_##t *a = rtk_frame_chunk(frame, step->a, chunk);                             \
            const rtk_##t *b = rtk_frame_chunk(frame, step->b, chunk);                             \
            const rtk_##t *c = rtk_frame_chunk(frame, step->c, chunk);                             \
            (void)c;                                                                               \
            uint32_t word = frame->program->straight ? UINT32_MAX : frame->active.words[chunk];    \
            uint32_t far = 0;                                                                      \
            RTK_FOR_LANES (i) {                                                                    \
                far |= (uint32_t)rtk_lane_is_set(word, i) & (is_near(__VA_ARGS__) ^ 1);            \
            }                                                                                      \
            if (far == 0) {                                                                        \
                RTK_FOR_LANES (i) {                                                                \
                    result[i] = near(__VA_ARGS__);                                                 \
                }                                                                                  \
            } else {                                                                               \
                RTK_FOR_BITS (i, word) {                                                           \
                    result[i] = rtk_##name(__VA_ARGS__);                                           \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        return step + 1;                                                                           \
    }

RTK_INLINE rtk_i32 mod_near_i32(rtk_i32 a, rtk_i32 b)
{
    return rtk_add_i32(a, a < 0 ? b : a >= b ? rtk_neg_i32(b) : 0);
}

RTK_INLINE rtk_bool mod_is_near_i32(rtk_i32 a, rtk_i32 b)
{
    return (b > 0) & ((rtk_u32)mod_near_i32(a, b) < (rtk_u32)b);
}

RTK_INLINE rtk_u32 distance(rtk_fx a, rtk_fx b)
{
    return b < a ? (rtk_u32)a - (rtk_u32)b : (rtk_u32)b - (rtk_u32)a;
}

RTK_INLINE rtk_fx offset_near_fx(rtk_fx a, rtk_fx b, rtk_fx size)
{
    rtk_u32 direct = distance(a, b), period = (rtk_u32)size;
    rtk_fx way = (rtk_fx)(direct - (direct > period / 2 ? period : 0));
    return b < a ? rtk_neg_i32(way) : way;
}

// A size of 0 stands for an open axis, where the limit is that of fx itself.
RTK_INLINE rtk_bool offset_is_near_fx(rtk_fx a, rtk_fx b, rtk_fx size)
{
    return (size >= 0) & (distance(a, b) < (rtk_u32)(size == 0 ? RTK_I32_MAX : size));
}

SHORTCUT(mod_f32, f32, rtk_mod_is_near_f32, rtk_mod_near_f32, a[i], b[i])
SHORTCUT(mod_i32, i32, mod_is_near_i32, mod_near_i32, a[i], b[i])
SHORTCUT(offset_fx, fx, offset_is_near_fx, offset_near_fx, a[i], b[i], c[i])

const rtk_operation_steps RTK_ISA_SYMBOL(rtk_operation_path) = {
    .shortcuts = {[RTK_OPERATION_mod_f32] = shortcut_mod_f32,
                  [RTK_OPERATION_mod_i32] = shortcut_mod_i32,
                  [RTK_OPERATION_mod_fx] = shortcut_mod_i32,
                  [RTK_OPERATION_offset_fx] = shortcut_offset_fx},
    .operations = {
#define RTK_OP1(name, R, A) step_##name,
#define RTK_OP2(name, R, A, B) step_##name,
#define RTK_OP3(name, R, A, B, C) step_##name,
#include "ops/table.h"
    }};
