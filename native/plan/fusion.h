// Finds operations that one vector loop can do together. Loads and stores limit such a loop, so
// each value that stays in a processor register is time saved. Every operation rounds as it would
// alone.
#ifndef RTK_PLAN_FUSION_H
#define RTK_PLAN_FUSION_H

#include "plan/analysis.h"

/// These work on f32 unless they say otherwise. The arithmetic ones are fastest when b, c or both
/// are uniform.
typedef enum rtk_fusion_kind {
    RTK_FUSION_NONE,
    RTK_FUSION_SUM,              ///< b + c
    RTK_FUSION_DIFFERENCE,       ///< b - c
    RTK_FUSION_PRODUCT,          ///< b * c
    RTK_FUSION_PRODUCT_PLUS,     ///< a * b + c
    RTK_FUSION_PRODUCT_MINUS,    ///< a * b - c
    RTK_FUSION_MINUS_PRODUCT,    ///< c - a * b
    RTK_FUSION_PRODUCTS_PLUS,    ///< a * b + d * c
    RTK_FUSION_PRODUCTS_MINUS,   ///< a * b - d * c
    RTK_FUSION_SUM_TIMES,        ///< (a + b) * c
    RTK_FUSION_DIFFERENCE_TIMES, ///< (a - b) * c
    RTK_FUSION_PRODUCT_TIMES,    ///< a * b * c
    RTK_FUSION_PRODUCT_PLUS_INT, ///< a * b + c in i32 or u32
    RTK_FUSION_IF_LESS,          ///< a < b ? c : d, with c and d of any 32-bit type
    RTK_FUSION_IF_LESS_INT,      ///< likewise, comparing i32 or fx
    RTK_FUSION_COUNT
} rtk_fusion_kind;

/// Instructions, or RTK_NONE.
typedef struct rtk_fusion {
    rtk_fusion_kind kind;
    uint32_t a, b, c, d;
    uint32_t absorbed[2]; ///< the operands that need no step of their own
} rtk_fusion;

rtk_fusion rtk_fuse(const rtk_plan *plan, const rtk_fact *facts, uint32_t at);

#endif
