// The loops of fusion.h. A step whose number is not 0 stores to a column, and so makes its NaNs
// canonical.
#include "ops/ops.h"
#include "plan/steps.h"

// Defines name_loop(), which is inlined into a copy for each setting of its flags. A and V are the
// types of a and b, and of c and d.
#define LOOP(name, A, V, expression, canonical_form)                                               \
    RTK_INLINE void name##_loop(const rtk_step *step, rtk_frame *frame, bool canonical,            \
                                bool same_b, bool same_c)                                          \
    {                                                                                              \
        const rtk_step copy = *step;                                                               \
        V *result = rtk_frame_chunk(frame, copy.result, frame->first);                             \
        const A *as = rtk_frame_chunk(frame, copy.a, frame->first);                                \
        const A *bs = rtk_frame_chunk(frame, copy.b, same_b ? 0 : frame->first);                   \
        const V *cs = rtk_frame_chunk(frame, copy.c, same_c ? 0 : frame->first);                   \
        const V *ds = rtk_frame_chunk(frame, copy.d, frame->first);                                \
        const A only_b = same_b ? *bs : 0;                                                         \
        const V only_c = same_c ? *cs : 0;                                                         \
        RTK_FOR_CHUNKS (chunk) {                                                                   \
            RTK_FOR_LANES (i) {                                                                    \
                A a = as[i], b = same_b ? only_b : bs[i];                                          \
                V c = same_c ? only_c : cs[i], d = ds[i], value = (expression);                    \
                (void)a, (void)d;                                                                  \
                result[i] = canonical ? (canonical_form) : value;                                  \
            }                                                                                      \
            result += RTK_CHUNK_LANES;                                                             \
            as = rtk_next_chunk(as, copy.a);                                                       \
            bs = rtk_next_chunk(bs, copy.b);                                                       \
            cs = rtk_next_chunk(cs, copy.c);                                                       \
            ds = rtk_next_chunk(ds, copy.d);                                                       \
        }                                                                                          \
    }

#define RUN(name, canonical)                                                                       \
    if (step->b.stride == 0) {                                                                     \
        if (step->c.stride == 0) {                                                                 \
            name##_loop(step, frame, canonical, true, true);                                       \
        } else {                                                                                   \
            name##_loop(step, frame, canonical, true, false);                                      \
        }                                                                                          \
    } else if (step->c.stride == 0) {                                                              \
        name##_loop(step, frame, canonical, false, true);                                          \
    } else {                                                                                       \
        name##_loop(step, frame, canonical, false, false);                                         \
    }

#define FUSED(name, A, V, expression, canonical_form)                                              \
    LOOP(name, A, V, expression, canonical_form)                                                   \
    RTK_STEP(name)                                                                                 \
    {                                                                                              \
        if (step->number != 0) {                                                                   \
            RUN(name, true)                                                                        \
        } else {                                                                                   \
            RUN(name, false)                                                                       \
        }                                                                                          \
        return step + 1;                                                                           \
    }

#define FLOATING(name, expression) FUSED(name, float, float, expression, rtk_canonical_f32(value))
#define CHOICE(name, A, test)                                                                      \
    FUSED(name, A, uint32_t, test(a, b) ? c : d,                                                   \
          rtk_bits_f32(rtk_canonical_f32(rtk_unpack_f32(value))))

FLOATING(sum, rtk_add_f32(b, c))
FLOATING(difference, rtk_sub_f32(b, c))
FLOATING(product, rtk_mul_f32(b, c))
FLOATING(product_plus, rtk_add_f32(rtk_mul_f32(a, b), c))
FLOATING(product_minus, rtk_sub_f32(rtk_mul_f32(a, b), c))
FLOATING(minus_product, rtk_sub_f32(c, rtk_mul_f32(a, b)))
FLOATING(products_plus, rtk_add_f32(rtk_mul_f32(a, b), rtk_mul_f32(d, c)))
FLOATING(products_minus, rtk_sub_f32(rtk_mul_f32(a, b), rtk_mul_f32(d, c)))
FLOATING(sum_times, rtk_mul_f32(rtk_add_f32(a, b), c))
FLOATING(difference_times, rtk_mul_f32(rtk_sub_f32(a, b), c))
FLOATING(product_times, rtk_mul_f32(rtk_mul_f32(a, b), c))
CHOICE(if_less, float, rtk_lt_f32)
CHOICE(if_less_int, int32_t, rtk_lt_i32)

LOOP(product_plus_int, uint32_t, uint32_t, rtk_add_u32(rtk_mul_u32(a, b), c), value)
RTK_STEP(product_plus_int)
{
    RUN(product_plus_int, false)
    return step + 1;
}

const rtk_fusion_steps RTK_ISA_SYMBOL(rtk_fusion_path) = {{
    [RTK_FUSION_SUM] = sum,
    [RTK_FUSION_DIFFERENCE] = difference,
    [RTK_FUSION_PRODUCT] = product,
    [RTK_FUSION_PRODUCT_PLUS] = product_plus,
    [RTK_FUSION_PRODUCT_MINUS] = product_minus,
    [RTK_FUSION_MINUS_PRODUCT] = minus_product,
    [RTK_FUSION_PRODUCTS_PLUS] = products_plus,
    [RTK_FUSION_PRODUCTS_MINUS] = products_minus,
    [RTK_FUSION_SUM_TIMES] = sum_times,
    [RTK_FUSION_DIFFERENCE_TIMES] = difference_times,
    [RTK_FUSION_PRODUCT_TIMES] = product_times,
    [RTK_FUSION_PRODUCT_PLUS_INT] = product_plus_int,
    [RTK_FUSION_IF_LESS] = if_less,
    [RTK_FUSION_IF_LESS_INT] = if_less_int,
}};
