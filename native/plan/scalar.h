// The executor that takes one row at a time: for sequential plans, and for parallel ones whose
// local arrays are too large to have one per lane.
#ifndef RTK_PLAN_SCALAR_H
#define RTK_PLAN_SCALAR_H

#include "plan/operations.h"
#include "plan/plan.h"

/// Values live in 64-bit slots, zero-extended. Below, a, b, c and result name slots, and `number`
/// is the step's own. An item is element c of row b of the column at a, whose length is `number`.
#define RTK_SCALAR_CODES(X)                                                                        \
    X(CONSTANT)     /* b and a are the high and low halves */                                      \
    X(LAUNCH_VALUE) /* of the instruction */                                                       \
    X(ROW_VALUE)    /* of context `number` */                                                      \
    X(COLUMN)       /* the address of column `number` of use b, in table a */                      \
    X(IN_SCRATCH)   /* the address of byte `number` of the scratch */                              \
    X(IN_TABLES)    /* likewise, of the program's tables */                                        \
    X(COPY)                                                                                        \
    X(SELECT)                                                                                      \
    X(FILL)  /* sets `number` elements at a, of c bytes each, to b */                              \
    X(LOAD8) /* loads and stores take row b of a column of length 1 */                             \
    X(LOAD32)                                                                                      \
    X(LOAD64)                                                                                      \
    X(STORE8) /* stores take their value from `result` */                                          \
    X(STORE32)                                                                                     \
    X(STORE64)                                                                                     \
    X(STORE_F32)                                                                                   \
    X(STORE_F64)                                                                                   \
    X(LOAD8_ITEM)                                                                                  \
    X(LOAD32_ITEM)                                                                                 \
    X(LOAD64_ITEM)                                                                                 \
    X(STORE8_ITEM)                                                                                 \
    X(STORE32_ITEM)                                                                                \
    X(STORE64_ITEM)                                                                                \
    X(STORE_F32_ITEM)                                                                              \
    X(STORE_F64_ITEM)                                                                              \
    X(HAS)                                                                                         \
    X(FIND) /* gives the row, and the table in the next slot */                                    \
    X(KEY)  /* of row a; b tells whether it has 64 bits */                                         \
    X(SITE)                                                                                        \
    X(OPEN) /* the cursor at a */                                                                  \
    X(NEXT) /* jumps when the cursor at a, over use b, has no more rows */                         \
    X(JUMP)                                                                                        \
    X(BRANCH)                                                                                      \
    X(REPEAT)                                                                                      \
    X(CHECK)                                                                                       \
    X(TOTAL)                                                                                       \
    X(EFFECT)                                                                                      \
    X(NEXT_ROW)

/// These follow the operations, which are codes too.
typedef enum rtk_scalar_code {
    RTK_SCALAR_LAST_OPERATION = RTK_OPERATION_COUNT - 1,
#define RTK_SCALAR_ENUMERATOR(name) RTK_SCALAR_##name,
    RTK_SCALAR_CODES(RTK_SCALAR_ENUMERATOR)
} rtk_scalar_code;

enum {
    RTK_SLOT_ZERO,
    RTK_SLOT_ROW,
    RTK_FIRST_FREE_SLOT
};

enum {
    RTK_JUMP_IF_FALSE,
    RTK_JUMP_IF_TRUE,
    RTK_JUMP_NEVER
};

typedef struct rtk_scalar_step {
    uint16_t code;
    uint16_t jump_if; ///< for a BRANCH, and for any operation that gives a bool
    uint32_t result, a, b, c;
    uint32_t number; ///< for whatever jumps, the step to go to
    uint32_t instruction;
} rtk_scalar_step;

typedef struct rtk_scalar_program {
    const rtk_plan *plan;
    rtk_scalar_step *steps; ///< those that run once, a NEXT_ROW, the body, and another NEXT_ROW
    uint32_t body;
    uint32_t *slots; ///< by instruction
    char *tables;
    size_t slots_offset; ///< in the scratch, where arrays and cursors come first
    size_t scratch_size;
} rtk_scalar_program;

/// Returns false when memory runs out. Release the program either way.
bool rtk_scalar_translate(rtk_heap *heap, const rtk_plan *plan, rtk_scalar_program *program);
void rtk_scalar_release(const rtk_heap *heap, rtk_scalar_program *program);

/// Runs from `begin` to `end`, which lie within the part's own range.
void rtk_scalar_run(const rtk_scalar_program *program, const rtk_launch *launch, rtk_part *part,
                    uint32_t begin, uint32_t end);

#endif
